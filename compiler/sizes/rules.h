/* How each operator takes sizes that are known only at run time. */
#ifndef NPU_COMPILER_SIZES_RULES_H
#define NPU_COMPILER_SIZES_RULES_H

#include <inttypes.h>

#include "compiler/sizes/numbers.h"

/* Adds the parts that give the node's outputs. */
typedef void npu_size_rule_fn(npu_sizing *s);

typedef struct {
    const char *types; /* separated by spaces */
    npu_size_rule_fn *apply;
    int sizes;   /* the set of inputs that hold sizes, which the network may compute */
    double fill; /* what a tail must hold to have no effect */
} npu_size_rule;

/* Each ends with an empty row. */
extern const npu_size_rule npu_place_rules[], npu_window_rules[], npu_reshaping_rules[],
    npu_moving_rules[], npu_indexing_rules[];

npu_size_rule_fn npu_size_elementwise;

/* Whether it is a Slice of a fixed length, at a start that a graph input gives. */
bool npu_slices_at_input(const npu_sizing *s);

/* x, whose sizes are `from`, with its elements in the same order under the sizes `to`. */
npu_edge *npu_regroup(const npu_sizing *s, npu_edge *x, const npu_sizes *from, const npu_sizes *to);

/* The int64 constants 0 to count - 1. */
npu_edge *npu_sizing_positions(const npu_sizing *s, int64_t count);

/* Gather, where a position outside the axis reads the nearest element. */
npu_edge *npu_pick(const npu_sizing *s, npu_edge *x, int axis, npu_edge *positions);

#endif
