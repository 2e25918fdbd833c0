/* Outputs of one piece of work that would replace one another. */
#ifndef NPU_GUARD_CLAIMS_H
#define NPU_GUARD_CLAIMS_H

#include <gpnpu.h>

#include "guard/sources.h"

typedef struct {
    gpnpu_output_kind kind;
    const char *path, *place; /* as given; and with every link followed */
} npu_destination;

typedef NPU_VEC(npu_destination) npu_destinations;

/* For work with several outputs: guards one, and throws if it meets an earlier claim. */
void npu_guard_claim(npu_scope *scope, npu_destinations *claims, const npu_sources *sources,
                     gpnpu_output_kind kind, const char *path);

#endif
