/* Where attention has its tiles, in the LRM and in the OCM. A block of the op has one pass or a
 * few. A tile of the inputs that move with the keys is used where it lies, or else loaded into a
 * slot. */
#ifndef NPU_COMPILER_BACKEND_ATTENTION_PLAN_H
#define NPU_COMPILER_BACKEND_ATTENTION_PLAN_H

#include "compiler/backend/blocking.h"
#include "compiler/ir/attention.h"

typedef struct {
    npu_dtype type; /* NPU_NO_TYPE if it is absent */
    bool is_loaded;
    int64_t offset;                   /* in a slot */
    int64_t strides[NPU_IR_MAX_DIMS]; /* in bytes of the OCM; for keys, on average */
    int64_t key_stride;               /* within a granule */
} npu_tiled_input;

typedef struct {
    npu_blocking blocking;
    int lane_bits, split_bits;
    bool is_folded;
    bool has_one_tile;       /* in every pass, whose sums then stay in the accumulators */
    int64_t granule;         /* the splits take turns with this many keys */
    int64_t tile, tile_keys; /* for a PE, and for all splits */
    int64_t piece;           /* of a query's depth, which the LRM holds at once */
    struct {
        int64_t query_scale, query, result, scores, value_scales, mask, end;
    } lrm;
    npu_tiled_input inputs[NPU_IR_ATTENTION_INPUTS];
    int64_t slots, slot_bytes, ocm_bytes;
    bool keeps_tiles; /* each has a slot, where the stream's later passes find it */
} npu_attention_plan;

static inline bool npu_moves_with_keys(int input)
{
    return input != NPU_IR_QUERY && input != NPU_IR_QUERY_SCALE && input != NPU_IR_LENGTH;
}

/* The slots and the copies of a block take at most `room` bytes. Throws if that cannot be. */
const npu_attention_plan *npu_plan_attention(npu_scope *scope, const npu_placed_op *placed,
                                             const npu_structure *structure, int64_t room);

#endif
