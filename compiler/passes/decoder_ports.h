/* What each input of a decoder is for, as told by the nodes that it reaches. */
#ifndef NPU_COMPILER_PASSES_DECODER_PORTS_H
#define NPU_COMPILER_PASSES_DECODER_PORTS_H

#include "compiler/graph/node.h"

typedef enum {
    NPU_GIVES_TOKENS,
    NPU_GIVES_POSITIONS, /* of the new tokens, for each sample or for all */
    NPU_GIVES_MASK,      /* which of all the tokens are no padding */
    NPU_GIVES_LAST_KEYS, /* each sample's last position */
    NPU_GIVES_TOTAL,     /* the number of all the tokens */
    NPU_GIVES_BRANCH,    /* whether there is a past, in a model with a branch for either case */
    NPU_GIVES_CACHE,
    NPU_GIVES_NOTHING,
} npu_input_purpose;

typedef struct {
    npu_input_purpose *of;         /* by input */
    int64_t vocabulary, positions; /* these three are as in decoder.h */
    npu_ints end_tokens;
} npu_decoder_ports;

/* The graph must be in order, and needs no types. Throws unless it has tokens and a cache, and
 * every other input has one of those purposes. */
npu_decoder_ports npu_find_decoder_ports(const npu_graph *graph);

#endif
