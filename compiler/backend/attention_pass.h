/* How attention lies over the array. A PE holds one query and its running result, and keys and
 * values are streamed past it. The lanes of a group have queries of one stream, from all the heads
 * that share it. With few queries, several groups split a stream's keys, and add up their results
 * at the end. A pass is the queries that the array holds at once. Where the heads do not divide the
 * lanes, a block has several passes, which cut between the heads of a query and so fill them.
 * Queries that would fill no power of two, such as 197, are folded: several small groups have the
 * same stream. */
#ifndef NPU_COMPILER_BACKEND_ATTENTION_PASS_H
#define NPU_COMPILER_BACKEND_ATTENTION_PASS_H

#include "base/math.h"
#include "compiler/ir/attention.h"
#include "hw/hw.h"

/* A PE takes its keys in batches, which its lane code has unrolled. */
enum { NPU_KEY_BATCH = 16, NPU_MOST_TILE = 256 };

typedef struct {
    int64_t extent[NPU_IR_MAX_DIMS];
    int lane_bits;
    bool is_folded;
    double cycles; /* of all the op's passes */
} npu_attention_pass;

npu_attention_pass npu_choose_pass(const npu_ir_graph *graph, const npu_ir_op *op,
                                   const npu_structure *structure);

static inline double npu_attention_cycles(const npu_ir_graph *graph, const npu_ir_op *op,
                                          const npu_structure *structure)
{
    return npu_choose_pass(graph, op, structure).cycles;
}

/* Sets the fields of the op that are the back end's. */
void npu_choose_splits(npu_ir_op *op, const npu_ir_graph *graph, const npu_structure *structure);

/* The most queries that a pass of a block has any head of. */
int64_t npu_pass_queries(const npu_ir_op *op, const int64_t *extent, int64_t lanes);

/* The lanes of a block's passes, counted by query and then by head. */
static inline int64_t npu_block_rows(const npu_ir_op *op, const int64_t *extent)
{
    return extent[npu_ir_dim_of(op, NPU_IR_HEADS)] * extent[npu_ir_dim_of(op, NPU_IR_QUERIES)];
}

/* How many of those one pass has. */
static inline int64_t npu_pass_lanes(const npu_ir_op *op, const int64_t *extent, int lane_bits,
                                     bool is_folded)
{
    return npu_round_up(is_folded ? npu_block_rows(op, extent) : 1, (int64_t)1 << lane_bits);
}

/* The keys of one stream that a tile may have, so that a few fit the OCM. */
int64_t npu_most_tile_keys(const npu_ir_graph *graph, const npu_ir_op *op,
                           const npu_structure *structure);

/* NPU_NO_TYPE if the input is absent. */
npu_dtype npu_attention_type(const npu_ir_graph *graph, const npu_ir_op *op, int input);

#endif
