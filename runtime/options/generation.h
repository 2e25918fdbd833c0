/* The options that make a run a generation. */
#ifndef NPU_RUNTIME_OPTIONS_GENERATION_H
#define NPU_RUNTIME_OPTIONS_GENERATION_H

#include "prof/record/record.h"

typedef NPU_VEC(int32_t) npu_token_list;

/* The places of a phase's ports. The cache's follow. */
enum { NPU_IDS_PORT, NPU_PAST_LENGTH_PORT };
enum { NPU_NEXT_IDS_PORT, NPU_LOGITS_PORT };

/* Zero is the default of each. */
typedef struct {
    NPU_VEC(npu_token_list) prompts;
    int64_t prompt_tokens, new_tokens, prefill_chunk;
    bool has_end_ids;
    npu_token_list end_ids;
    bool every_step, keeps_logits;

    /* No caller sets these. */
    struct {
        int64_t tokens, capacity, last_past;
    } stage;                    /* which of its two programs is being compiled */
    bool keeps_layers;          /* since its events are to be timed beside others */
    const npu_record *recalled; /* a stored generation, whose steps and tokens this one repeats */
    struct npu_call_log *log;   /* that keeps the events of its calls */
} npu_generation_settings;

static inline bool npu_generates(const npu_generation_settings *settings)
{
    return !settings->stage.tokens &&
           (settings->prompts.count || settings->prompt_tokens || settings->new_tokens ||
            settings->prefill_chunk || settings->has_end_ids || settings->every_step);
}

#endif
