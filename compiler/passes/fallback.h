/* Keeping, in a converted file, the branches that the given inputs did not choose. */
#ifndef NPU_COMPILER_PASSES_FALLBACK_H
#define NPU_COMPILER_PASSES_FALLBACK_H

#include "compiler/passes/compilation.h"

/* A graph, only for writing, that is `converted` while the inputs that decided it have their given
 * values, and otherwise the graph of `original`, which must have been put in order and no more. */
const npu_graph *npu_with_fallback(const npu_graph *converted, npu_compilation *original);

#endif
