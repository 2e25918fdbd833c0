/* Parts that the operators of attention share. Heads are [batch][head][token][channel]. */
#ifndef NPU_COMPILER_OPS_KIT_HEADS_H
#define NPU_COMPILER_OPS_KIT_HEADS_H

#include "compiler/ops/kit/parts.h"

/* The channels of one head. Throws unless the attribute that counts heads divides `channels`. */
int64_t npu_head_width(const npu_node *node, const char *attribute, int64_t channels);

/* From and to [batch][token][channel]. */
npu_edge *npu_part_split_heads(npu_node *whole, npu_edge *x, int64_t heads, int64_t width);
npu_edge *npu_part_merge_heads(npu_node *whole, npu_edge *x);

/* An int64 scalar, exact at any size. */
npu_edge *npu_part_whole(npu_node *whole, int64_t value);
/* The whole numbers [0, count). */
npu_edge *npu_part_places(npu_node *whole, int64_t count);
npu_edge *npu_part_reshape(npu_node *whole, npu_edge *x, npu_shape shape);
/* x with `count` more elements of `value` at the end of an axis. */
npu_edge *npu_part_lengthen(npu_node *whole, npu_edge *x, int axis, int64_t count, float value);

/* Either may be NULL, for true. */
npu_edge *npu_part_and(npu_node *whole, npu_edge *x, npu_edge *y);
/* [..][query][key]: whether the key is at most `left` before the query and `right` after it, where
 * the first query is at `first`. -1 is no limit, and with none the result is NULL. */
npu_edge *npu_part_band(npu_node *whole, npu_edge *first, int64_t queries, int64_t keys,
                        int64_t left, int64_t right);

/* These throw unless the attribute is 0 or absent, or the input is absent. */
void npu_refuse_attribute(const npu_node *node, const char *name);
void npu_refuse_input(const npu_node *node, size_t input, const char *name);

#endif
