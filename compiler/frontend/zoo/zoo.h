/* Built-in models: well-known networks with seeded weights, built in code. */
#ifndef NPU_COMPILER_FRONTEND_ZOO_ZOO_H
#define NPU_COMPILER_FRONTEND_ZOO_ZOO_H

#include "compiler/graph/graph.h"

typedef struct {
    const char *name; /* without "zoo:" */
    const char *description;
} npu_zoo_entry;

/* NULL past the last. */
const npu_zoo_entry *npu_zoo_at(size_t index);

/* No weight is generated until its bytes are asked
 * for. The name may go on with sizes, as in "bert-base:tokens=64:layers=2". An unknown name throws,
 * with the names that would work. */
npu_graph *npu_zoo_open(npu_scope *scope, const char *name);

#endif
