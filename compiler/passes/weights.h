/* Finding the elements of weights that are in other files than the model's. */
#ifndef NPU_COMPILER_PASSES_WEIGHTS_H
#define NPU_COMPILER_PASSES_WEIGHTS_H

#include "compiler/passes/compilation.h"

/* Throws a tensor's flaw, or gives it its elements if it is such a weight. One that is made up has
 * to suit its use: as that input of `user`, which may be NULL. */
void npu_load_weight(npu_compilation *c, npu_edge *tensor, const npu_node *user, size_t position);

/* For a node's inputs and attributes. */
void npu_load_weights_of(npu_compilation *c, npu_node *node);

/* Mixes those files into the graph's hash. That reads them whole, so it comes after the passes that
 * may refuse the model. */
void npu_hash_weights_files(npu_compilation *c);

#endif
