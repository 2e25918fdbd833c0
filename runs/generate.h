/* A generation's calls: the prefill's chunks, then a decode step for each further token. */
#ifndef NPU_RUNS_GENERATE_H
#define NPU_RUNS_GENERATE_H

#include "runs/tally.h"
#include "runtime/execute/trace.h"
#include "runtime/program.h"

typedef struct {
    gpnpu_program *program;
    const npu_hw *hw;
    const npu_binding *prompt; /* without data, it is seeded and nothing ends early */
    const gpnpu_options *options;
    npu_trace_recorder *recorder;
} npu_generation_request;

typedef struct {
    npu_tally *tally;
    int64_t skipped_steps, skipped_chunks, skipped_layers[NPU_PHASES];
    bool skipped_data;
    /* Of a full run. The outputs are the tokens, and perhaps the logits. */
    npu_tensor outputs[2];
    size_t output_count;
    npu_token_record *tokens;
    size_t token_count;
} npu_generated;

typedef struct {
    npu_phase phase;
    int64_t index;
    const npu_event_cache *events;
    size_t region_count;
} npu_logged_call;

/* The calls that were simulated, in no order. Start with only `arena`. */
typedef struct npu_call_log {
    npu_arena *arena;
    NPU_VEC(npu_logged_call) calls;
    int64_t counts[NPU_PHASES]; /* skipped ones included */
} npu_call_log;

/* Whether it may leave calls out. */
bool npu_may_skip_calls(const gpnpu_program *program, const gpnpu_options *options);

/* Executes it, or replays its trace. The result lives in the scope's arena. */
npu_generated npu_run_generation(npu_scope *scope, const npu_generation_request *request);

#endif
