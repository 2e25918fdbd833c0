/* A TreeEnsemble's attributes as one table, in which every step down a tree is alike. */
#ifndef NPU_COMPILER_OPS_KIT_FOREST_H
#define NPU_COMPILER_OPS_KIT_FOREST_H

#include "compiler/graph/node.h"

/* How a feature relates to a split, as bits. */
enum { NPU_BELOW = 1, NPU_AT = 2, NPU_ABOVE = 4, NPU_MISSING = 8 };

/* The words of a fork. A leaf is a fork that leads to itself. */
enum {
    NPU_FORK_FEATURE, /* of a leaf, 0 */
    NPU_FORK_NUMBER,  /* the bits of a float: the split, or a leaf's weight */
    NPU_FORK_TAKEN,   /* the relations that lead to the true branch; of a leaf, its target */
    NPU_FORK_TRUE,
    NPU_FORK_FALSE,
    NPU_FORK_WORDS,
};

typedef struct {
    int32_t words[NPU_FORK_WORDS];
} npu_fork;

typedef struct {
    NPU_VEC(npu_fork) forks;
    NPU_VEC(int32_t) roots;
    int64_t depth; /* the steps that bring every root to a leaf */
} npu_forest;

/* Throws unless every feature, branch and target exists, and no path is a circle. */
npu_forest npu_forest_read(const npu_node *node, int64_t features, int64_t targets);

#endif
