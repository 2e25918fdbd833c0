/* The files that a caller's handles were made from. */
#ifndef NPU_RUNTIME_MODEL_SOURCES_H
#define NPU_RUNTIME_MODEL_SOURCES_H

#include <gpnpu.h>

#include "guard/sources.h"

/* Adds what those were made from. All but the options may be NULL. */
void npu_sources_gather(npu_scope *scope, npu_sources *sources, const gpnpu_model *model,
                        const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                        const gpnpu_options *options);

#endif
