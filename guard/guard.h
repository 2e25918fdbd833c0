/* Refusing a place to write at which something would be lost. */
#ifndef NPU_GUARD_GUARD_H
#define NPU_GUARD_GUARD_H

#include <gpnpu.h>

#include "guard/sources.h"

/* Throws if `path` is one of the sources, which may be NULL, or a store. Everything that writes at
 * a caller's path asks this first. */
void npu_guard_file(npu_scope *scope, const npu_sources *sources, const char *path);

/* Adds what those were made from. All but the options may be NULL. */
void npu_sources_gather(npu_scope *scope, npu_sources *sources, const gpnpu_model *model,
                        const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                        const gpnpu_options *options);

typedef struct {
    gpnpu_output_kind kind;
    const char *path, *place; /* as given; and with every link followed */
} npu_destination;

typedef NPU_VEC(npu_destination) npu_destinations;

/* For work with several outputs: guards one, and throws if it meets an earlier claim. */
void npu_guard_claim(npu_scope *scope, npu_destinations *claims, const npu_sources *sources,
                     gpnpu_output_kind kind, const char *path);

#endif
