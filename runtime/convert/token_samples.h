/* Samples for all of a decoder's inputs, from its token ids alone. */
#ifndef NPU_RUNTIME_CONVERT_TOKEN_SAMPLES_H
#define NPU_RUNTIME_CONVERT_TOKEN_SAMPLES_H

#include "compiler/passes/decoder_ports.h"
#include "runtime/convert/prepared.h"
#include "runtime/convert/series.h"

typedef struct {
    npu_scope *scope;
    const npu_prepared *prepared;
    npu_decoder_ports ports; /* `of` is NULL unless it is a decoder for any length */
    size_t tokens;           /* the input */
} npu_decoder_inputs;

npu_decoder_inputs npu_decoder_inputs_of(npu_scope *scope, const npu_prepared *prepared);

/* Makes each row of the tokens' samples a prompt, or several if it is long, and gives every other
 * input what goes with that. `series` is by input. */
void npu_complete_prompts(const npu_decoder_inputs *decoder, npu_series *series);

#endif
