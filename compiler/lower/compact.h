/* Constants that are smaller than the tensors that they stand for: packed codes, and the scales and
 * zero points of blocks. Each has an ordinary storage for its whole tensor, which is made only if
 * something reads that. Products and gathers read the compact form instead. */
#ifndef NPU_COMPILER_LOWER_COMPACT_H
#define NPU_COMPILER_LOWER_COMPACT_H

#include "compiler/lower/value.h"

/* A constant's elements along `axis` each `block` times, of which the first `size` are kept. */
npu_value *npu_value_repeat_blocks(npu_lowering *l, npu_value *blocks, int axis, int64_t block,
                                   int64_t size);

/* How many adjacent elements of a storage one element of its compact form stands for. */
int64_t npu_compaction(const npu_storage *storage);

/* Whether a view goes through whole such runs along `axis`, and only along that. Its last may be
 * short. */
bool npu_view_is_in_runs(const npu_view *view, const npu_shape *shape, int axis, int64_t run);

/* The compact form of such a view, whose axis is that much shorter. Packed codes have the type that
 * holds one. */
npu_value *npu_value_compact(npu_lowering *l, const npu_value *view, int axis);

/* A constant view of codes as packed bytes, dense in that order. The order's last axis is first
 * filled out with zeros to `size`. */
npu_value *npu_value_pack(npu_lowering *l, npu_value *codes, npu_order order, int64_t size);

/* The reverse of npu_value_compact, along the last axis and on the device: `size` elements from
 * those of the compact form of `like`. */
npu_value *npu_value_expand(npu_lowering *l, npu_value *compact, const npu_storage *like,
                            int64_t size);

#endif
