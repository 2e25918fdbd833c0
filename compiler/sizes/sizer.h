/* What the rules for run-time sizes are given by the pass that calls them. */
#ifndef NPU_COMPILER_SIZES_SIZER_H
#define NPU_COMPILER_SIZES_SIZER_H

#include "compiler/graph/graph.h"

/* The user's bound for the sizes that nodes make. */
typedef struct {
    const char *pattern; /* of the nodes, or NULL for any whose sizes the graph does not bound */
    int64_t most;
} npu_size_limit;

typedef NPU_VEC(npu_size_limit) npu_size_limits;

typedef struct {
    npu_size_limits limits;
    void (*infer)(npu_node *part, void *user); /* of a part that has its row */
    void *user;
} npu_sizer;

#endif
