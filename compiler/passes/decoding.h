/* What the passes that make a decoder's form share. */
#ifndef NPU_COMPILER_PASSES_DECODING_H
#define NPU_COMPILER_PASSES_DECODING_H

#include "compiler/attention/element.h"
#include "compiler/passes/compilation.h"
#include "compiler/passes/decoder_ports.h"

typedef struct npu_decoding {
    npu_decoder_ports ports; /* of the model as it came */
    int64_t batch, width;    /* the second, of a head, is for caches that leave it open */
    npu_growth growth;
    npu_edge *length;         /* past_length */
    const npu_graph *shorter; /* the model with a shorter past, once it is needed */
} npu_decoding;

/* The ports before the caches. */
enum { NPU_DECODER_PORTS = 2 };

#endif
