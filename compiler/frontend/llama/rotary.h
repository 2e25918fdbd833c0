/* The frequencies of rotary embeddings, by the rules that transformers has for each kind. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_ROTARY_H
#define NPU_COMPILER_FRONTEND_LLAMA_ROTARY_H

#include "compiler/frontend/llama/fields.h"
#include "compiler/frontend/llama/llama.h"

/* Without scaling. */
npu_rotary npu_rotary_plain(npu_scope *scope, int64_t pairs, double base);

/* Gives a decoder, which has its sizes, the rotary of a config's rope_scaling or rope_parameters.
 * Scaling may also give it more positions. */
void npu_rotary_read(npu_llama *decoder, npu_fields *config, const char *model_type,
                     double usual_base);

#endif
