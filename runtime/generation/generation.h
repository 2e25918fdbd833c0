/* What a generation is asked to do, and the two programs that do it. */
#ifndef NPU_RUNTIME_GENERATION_GENERATION_H
#define NPU_RUNTIME_GENERATION_GENERATION_H

#include "inputs/inputs.h"
#include "runtime/model/model.h"
#include "runtime/options/options.h"

typedef enum { NPU_PREFILL, NPU_DECODE, NPU_PHASES } npu_phase;

typedef struct npu_generation {
    int64_t batch, prompt_tokens, new_tokens;
    int64_t chunk; /* the tokens of one call of the prefill */
    uint64_t kv_bytes;
    size_t prefill_regions; /* the decode's follow them */

    /* A trace has none of these. */
    int64_t vocabulary, asked_chunk; /* which may then have been shortened */
    const int32_t *prompt;           /* [batch][prompt_tokens]; NULL unless the options give it */
    npu_token_list end_ids;
    bool every_step;
} npu_generation;

/* Checks the request against the model. The sizes of the cache and the regions stay 0. Adds the
 * files that it reads to `sources`. */
npu_generation *npu_generation_plan(npu_scope *scope, const gpnpu_model *model,
                                    const gpnpu_inputs *inputs, const gpnpu_options *options,
                                    npu_sources *sources);

/* Halves a default chunk, if its activations spill and half of them would not. Says if it did. */
bool npu_generation_shorten_chunk(npu_generation *generation, const npu_program *prefill,
                                  const gpnpu_options *options);

/* The prefill alone makes the first token. */
static inline int npu_phase_count(const npu_generation *generation)
{
    return generation->new_tokens > 1 ? NPU_PHASES : 1;
}

/* Whether a generation may leave out steps and layers, and estimate them. */
static inline bool npu_may_skip_work(const gpnpu_options *options)
{
    return options->timing_only && !options->generation.every_step && !options->trace &&
           !options->log_instructions;
}

/* Those with which to compile one phase. They borrow from `options`. */
gpnpu_options *npu_phase_options(npu_scope *scope, const npu_generation *generation,
                                 npu_phase phase, const gpnpu_options *options);

/* The whole as one program without code, whose input is the prompt and whose regions are those of
 * the phases in turn. Completes `generation`. */
npu_program npu_generation_describe(npu_scope *scope, npu_generation *generation,
                                    const npu_program *const *phases);

/* What its trace keeps of it, and the generation of a model that is such a trace. */
npu_bytes npu_generation_notes(npu_scope *scope, const npu_generation *generation);
npu_generation *npu_generation_read(npu_scope *scope, const gpnpu_model *model);

/* Throws unless each is in the vocabulary. */
void npu_check_tokens(npu_scope *scope, const npu_generation *generation, const npu_tensor *ids,
                      const char *what);

#endif
