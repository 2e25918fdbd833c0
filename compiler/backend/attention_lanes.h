/* Attention's lane code: the running softmax of each PE's query.
 *
 * A PE's result and its total of weights are both in units of e^reference. Each tile chooses the
 * reference anew, so that its weights are at most 1, or fill a uint8, and rescales the two. The one
 * division is at the end. */
#ifndef NPU_COMPILER_BACKEND_ATTENTION_LANES_H
#define NPU_COMPILER_BACKEND_ATTENTION_LANES_H

#include "compiler/backend/attention_pass.h"
#include "compiler/backend/attention_plan.h"

/* The control core's registers. The first eight last from one piece of the code to the next. */
enum {
    NPU_REG_FRAME = NPU_REG_CONSTANTS, /* the address of the pass's variables */
    NPU_REG_USED,                      /* how many keys there are */
    NPU_REG_POSITION,                  /* of the first query */
    NPU_REG_KEYS_END,                  /* after the last that any query sees */
    NPU_REG_KEY,                       /* the tile's first */
    NPU_REG_TILE_KEYS,                 /* how many it has */
    NPU_REG_BATCHES,                   /* how many of them a PE takes */
    NPU_REG_SLOT,                      /* where it is */
    NPU_REG_FREE,                      /* this one and the next, and those of items */
};

/* The words at NPU_REG_FRAME. */
enum {
    /* Two for each input: the low and high words of its address at the block's first point. */
    NPU_FRAME_INPUTS,
    NPU_FRAME_SLOTS = NPU_FRAME_INPUTS + 2 * NPU_IR_ATTENTION_INPUTS,
    NPU_FRAME_POSITION, /* of the first query, with a length of 0 */
    NPU_FRAME_ROW,      /* the first of the block's rows that the pass has */
    NPU_FRAME_LOADED,   /* kept tiles before this key are in their slots */
    NPU_FRAME_PAUSES,   /* the loop stops before its last tile */
    NPU_FRAME_WORDS
};

/* One shape of block. */
typedef struct {
    npu_emitter *emitter;
    const npu_ir_op *op;
    const npu_attention_plan *plan;
    const int64_t *extent;
    npu_dtype result_type;
} npu_pass_shape;

static inline int64_t npu_pass_extent(const npu_pass_shape *pass, npu_ir_attention_dim dim)
{
    return pass->extent[npu_ir_dim_of(pass->op, dim)];
}

static inline int64_t npu_lanes_of(const npu_pass_shape *pass)
{
    return npu_pass_lanes(pass->op, pass->extent, pass->plan->lane_bits, pass->plan->is_folded);
}

/* The groups that have one stream's queries. */
static inline int64_t npu_folds_of(const npu_pass_shape *pass)
{
    return npu_lanes_of(pass) >> pass->plan->lane_bits;
}

static inline int64_t npu_queries_of(const npu_pass_shape *pass)
{
    return npu_pass_queries(pass->op, pass->extent, npu_lanes_of(pass));
}

static inline bool npu_has_several_passes(const npu_pass_shape *pass)
{
    return npu_block_rows(pass->op, pass->extent) > npu_lanes_of(pass);
}

/* Whether the lanes apply the op's scale, since the requantize has a table. */
static inline bool npu_lanes_apply_scale(const npu_attention_plan *plan)
{
    return plan->inputs[NPU_IR_KEY_SCALE].type;
}

/* Whether a tile's reference may be only a bound on its weights. PEs that have no query then need
 * the values' scales too. */
static inline bool npu_bounds_weights(const npu_attention_plan *plan)
{
    return plan->inputs[NPU_IR_VALUE_SCALE].type && !plan->split_bits &&
           plan->tile > 4 * (int64_t)NPU_KEY_BATCH;
}

void npu_emit_softmax_start(const npu_pass_shape *pass);
/* Replaces a tile's scores by its weights. */
void npu_emit_softmax_tile(const npu_pass_shape *pass);
/* Adds the accumulators to `count` channels of the result. */
void npu_emit_softmax_sums(const npu_pass_shape *pass, int64_t first, int64_t count);
/* Leaves the result in its type, side by side. */
void npu_emit_softmax_end(const npu_pass_shape *pass);

#endif
