/* The loop over one pass's tiles of keys: their loads, and the two products. */
#ifndef NPU_COMPILER_BACKEND_ATTENTION_TILES_H
#define NPU_COMPILER_BACKEND_ATTENTION_TILES_H

#include "compiler/backend/attention_lanes.h"

/* The words at NPU_REG_FRAME. */
enum {
    /* Two for each input: the low and high words of its address at the pass's first point. */
    NPU_FRAME_INPUTS,
    NPU_FRAME_SLOTS = NPU_FRAME_INPUTS + 2 * NPU_IR_ATTENTION_INPUTS,
    NPU_FRAME_POSITION, /* of the first query, with a length of 0 */
    NPU_FRAME_LOADED,   /* kept tiles before this key are in their slots */
    NPU_FRAME_PAUSES,   /* the loop stops before its last tile */
    NPU_FRAME_WORDS
};

/* Of an operand that moves with the queries, with `count` elements along `dim` for each. */
npu_pattern npu_query_pattern(const npu_pass_shape *pass, const npu_operand *operand,
                              npu_ir_attention_dim dim, int64_t count);

/* Sets the registers for the first tile, and starts its load. NPU_REG_USED has the length. */
void npu_emit_first_tile(const npu_pass_shape *pass);
/* `queries` is for a depth that the LRM cannot hold. */
void npu_emit_tile_loop(const npu_pass_shape *pass, const npu_operand *queries);

#endif
