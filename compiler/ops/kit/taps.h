/* Reading between an image's pixels, at positions that are computed. Each axis gives an index and
 * a weight for each of its taps, and their combinations are gathered at once. */
#ifndef NPU_COMPILER_OPS_KIT_TAPS_H
#define NPU_COMPILER_OPS_KIT_TAPS_H

#include "compiler/lower/value.h"

/* Both are [sample][point...][tap]. The index of a tap outside the image is -1. */
typedef struct {
    npu_value *indices, *weights;
} npu_taps;

/* Throws unless a float can count the positions of input 0, in its axes after the first two. */
void npu_need_positions(const npu_node *node);

/* The taps at whole positions of an axis of that size. Outside it the image is zero. */
npu_taps npu_taps_at(npu_lowering *l, const npu_shape *shape, npu_term *position, npu_term *weight,
                     int64_t size);

/* The two around each position, which is in pixels. They follow one another along the last axis. */
npu_taps npu_taps_linear(npu_lowering *l, npu_value *positions, int64_t size);

/* Each tap so far with each of the next axis, which has that size. Their points broadcast. */
npu_taps npu_taps_combine(npu_lowering *l, npu_taps outer, npu_taps inner, int64_t size);

/* From `x` as [sample][position][channel], each tap times its weight, as
 * [sample][point][tap][channel] with one axis of points. */
npu_value *npu_taps_read(npu_lowering *l, npu_value *x, npu_taps all);

/* Their sums, [sample][point][channel]. */
npu_value *npu_taps_sum(npu_lowering *l, npu_value *x, npu_taps all);

#endif
