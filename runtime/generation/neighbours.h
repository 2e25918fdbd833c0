/* What a decoder's graph says of it, and the files that exporters leave beside it. */
#ifndef NPU_RUNTIME_GENERATION_NEIGHBOURS_H
#define NPU_RUNTIME_GENERATION_NEIGHBOURS_H

#include "runtime/model/model.h"
#include "runtime/options/generation.h"

typedef struct {
    int64_t vocabulary;
    int64_t positions; /* 0 if nothing limits them */
    npu_token_list end_ids;
} npu_decoder_facts;

/* Throws if the model is no decoder with a cache. Adds the files that it reads to `sources`. */
npu_decoder_facts npu_learn_of_decoder(npu_scope *scope, const gpnpu_model *model,
                                       npu_sources *sources);

#endif
