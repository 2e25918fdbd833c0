/* How attention lies over the array. A PE holds one query and its running result, and keys and
 * values are streamed past it. The lanes of a group have queries of one stream, from all the heads
 * that share it. With few queries, several groups split a stream's keys, and add up their results
 * at the end. A pass is the queries that the array holds at once. Where the heads do not divide the
 * lanes, a block has several passes, which cut between the heads of a query and so fill them. */
#ifndef NPU_COMPILER_BACKEND_ATTENTION_PASS_H
#define NPU_COMPILER_BACKEND_ATTENTION_PASS_H

#include "compiler/ir/attention.h"
#include "hw/hw.h"

/* A PE takes its keys in batches, which its lane code has unrolled. */
enum { NPU_KEY_BATCH = 16, NPU_MOST_TILE = 256 };

typedef struct {
    int64_t extent[NPU_IR_MAX_DIMS];
    int lane_bits;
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
int64_t npu_pass_queries(const npu_ir_op *op, const int64_t *extent, int lane_bits);

/* The lanes of a block's passes, counted by query and then by head. */
static inline int64_t npu_block_rows(const npu_ir_op *op, const int64_t *extent)
{
    return extent[npu_ir_dim_of(op, NPU_IR_HEADS)] * extent[npu_ir_dim_of(op, NPU_IR_QUERIES)];
}

/* The keys of one stream that a tile may have, so that a few fit the OCM. */
int64_t npu_most_tile_keys(const npu_ir_graph *graph, const npu_ir_op *op,
                           const npu_structure *structure);

/* NPU_NO_TYPE if the input is absent. */
npu_dtype npu_attention_type(const npu_ir_graph *graph, const npu_ir_op *op, int input);

#endif
