/* From an op's accesses to the operands of one block: in place if the buffer is in the OCM, and
 * otherwise in a compact copy of what the block touches. */
#ifndef NPU_COMPILER_BACKEND_OPERANDS_H
#define NPU_COMPILER_BACKEND_OPERANDS_H

#include "compiler/backend/footprint.h"
#include "compiler/backend/kernel.h"
#include "compiler/backend/placement.h"

typedef struct {
    int64_t start[NPU_IR_MAX_DIMS], extent[NPU_IR_MAX_DIMS];
} npu_block;

/* How an op's operands in external memory reach it. */
typedef enum {
    NPU_STAGED,    /* through copies in the OCM */
    NPU_INDIRECT,  /* the same, but for the table of a gather or scatter; see indirect.h */
    NPU_DIRECT,    /* see direct.h */
    NPU_CALLED,    /* a kernel reaches them itself; see call.h */
    NPU_DISPLACED, /* see displaced.h */
    NPU_ATTENDED,  /* what moves with its keys comes a tile at a time; see attention.h */
} npu_route;

/* An op with the places of its buffers. */
typedef struct {
    const npu_ir_graph *graph;
    const npu_placement *placement; /* NULL to pretend that all are in the OCM */
    const npu_ir_op *op;
    npu_route route;
} npu_placed_op;

bool npu_operand_is_staged(const npu_placed_op *placed, int operand);

/* Of one that is staged. So is an output whose copy has elements that the op leaves as they are: a
 * scatter's, or one with the gaps between its results. */
bool npu_operand_is_loaded(const npu_placed_op *placed, int operand);

/* The operand's address is relative to the copy, if it is staged. With `at_most`, the footprint is
 * as large as that of any block of this size. */
void npu_block_operand(npu_operand *out, npu_footprint *footprint, const npu_placed_op *placed,
                       int operand, const npu_block *block, bool at_most);

/* The same for all operands. An indirect op's kernel lacks the table, and keeps the op's
 * dimensions. */
void npu_block_kernel(npu_kernel *kernel, npu_footprint footprints[NPU_OPERANDS],
                      const npu_placed_op *placed, const npu_block *block, bool at_most);

/* Shrinks a block until patterns can number its points, and returns by what factor. */
double npu_block_limit_points(npu_block *block, const npu_ir_op *op);

#endif
