/* Language models that keep a cache of keys and values. With `decoding` in its options, a
 * compilation gives any of them these ports, in this order:
 *
 *   in   input_ids int32 [batch, tokens]; past_length int32 [1]; the caches, of capacity - tokens
 * rows out  next_ids int32 [batch]; logits float32 [batch, vocabulary], of the last token; the
 * caches
 *
 * Only the first past_length rows of a cache are in use, and positions and masks follow from it. */
#ifndef NPU_COMPILER_PASSES_DECODER_H
#define NPU_COMPILER_PASSES_DECODER_H

#include "compiler/graph/node.h"

typedef struct {
    int64_t vocabulary;
    int64_t positions; /* 0 if the model does not limit them */
    npu_ints end_tokens;
} npu_decoder;

/* Needs no shapes, and reads no weights. Throws for a model that is no such decoder. */
npu_decoder npu_describe_decoder(npu_scope *scope, const npu_graph *source);

#endif
