/* The loop over one pass's tiles of keys: their loads, and the two products. */
#ifndef NPU_COMPILER_BACKEND_ATTENTION_TILES_H
#define NPU_COMPILER_BACKEND_ATTENTION_TILES_H

#include "compiler/backend/attention_lanes.h"

/* Of an operand that moves with the queries, with `count` elements along `dim` for each. */
npu_pattern npu_query_pattern(const npu_pass_shape *pass, const npu_operand *operand,
                              npu_ir_attention_dim dim, int64_t count);

/* Sets the registers for the first tile, and starts its load. NPU_REG_USED has the length. */
void npu_emit_first_tile(const npu_pass_shape *pass);
/* `queries` is for a depth that the LRM cannot hold. */
void npu_emit_tile_loop(const npu_pass_shape *pass, const npu_operand *queries);

#endif
