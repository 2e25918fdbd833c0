/* What lane kernels share: records of operands in the LRM, loops over them, and tile sizes. */
#ifndef NPU_COMPILER_BACKEND_ITEMS_H
#define NPU_COMPILER_BACKEND_ITEMS_H

#include "compiler/backend/expression.h"

/* The most bytes that a load's immediate reaches. */
enum { NPU_MAX_RECORD_BYTES = 2048 };

/* Longer items are not worth several copies of their code, and so wait for their results. */
enum { NPU_LONGEST_INTERLEAVED = 256 };

/* The operands of one item, side by side, so that one pointer walks them all. */
typedef struct {
    unsigned operands, windowed; /* masks */
    int32_t offsets[NPU_OPERANDS];
    int64_t bytes;
} npu_item_record;

/* Those in `windowed` have `window` elements, and the others one. */
npu_item_record npu_item_record_of(const npu_kernel *kernel, unsigned operands, unsigned windowed,
                                   int64_t window);

/* Points the lane code at its point of the record that is `bytes` past NPU_REG_ITEM. */
void npu_item_record_select(npu_lane_code *code, const npu_item_record *record, int64_t bytes);

/* Calls `body` to emit the code for `count` records from `lrm`, as an unrolled loop. It gets the
 * record's distance from NPU_REG_ITEM, and emits about `length` instructions for one point. Unless
 * it is NULL, `last` takes its place for the last record. All of a kernel's loops have one `body`.
 * Items are interleaved, so their code must be as npu_interleave asks. */
typedef void npu_item_body(void *user, int64_t bytes);
void npu_emit_item_loop(npu_lane_code *code, int64_t lrm, int64_t count, int64_t pitch,
                        int64_t length, npu_item_body *body, npu_item_body *last, void *user);

/* How many of a PE's `items` go in one tile: at most `room`, and few enough that flows and
 * arithmetic overlap, for items of which the lesser of the two takes `cycles`. */
int64_t npu_items_per_tile(int64_t items, int64_t room, double cycles);

/* For an item of every PE, in tiles of `repeat`, windows aside. */
double npu_bus_cycles_per_item(const npu_kernel *kernel, const npu_structure *structure,
                               int64_t repeat);

/* A transpose has operands that are contiguous along different dimensions, and a tile must reach
 * along both to move long runs. Reorders the kernel's parallel dimensions for the least time on the
 * bus, and returns the items for a tile: `repeat`, or up to `room` if that is much better. */
int64_t npu_arrange_points(npu_kernel *kernel, const npu_structure *structure, int64_t repeat,
                           int64_t room);

/* Cuts a map into strips, if that takes the bus much less than `cycles` for a point of every PE. An
 * operand that does not move along a strip is then fetched once for all of it. */
void npu_arrange_strips(npu_kernel *kernel, const npu_structure *structure, double cycles);

/* Gives each item of a flow its strip, if the kernel has one and the operand moves along it. */
void npu_flow_add_strip(npu_flow *flow, const npu_kernel *kernel, const npu_operand *operand);

/* A flow in which every point of the parallel dimensions is an item, and all PEs are one group. */
void npu_flow_of_points(npu_flow *flow, const npu_kernel *kernel, const npu_operand *operand,
                        const npu_structure *structure, int64_t repeat, int64_t pitch);

#endif
