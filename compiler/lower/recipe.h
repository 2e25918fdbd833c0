/* The ops that write a storage, taken out of the graph so that the host can run them later. */
#ifndef NPU_COMPILER_LOWER_RECIPE_H
#define NPU_COMPILER_LOWER_RECIPE_H

#include "compiler/lower/lowering.h"

/* An op with buffers of its own: the output is buffer 0. */
typedef struct {
    npu_ir_op op;
    npu_ir_access inputs[NPU_IR_MAX_INPUTS];
    npu_ir_buffer buffers[NPU_IR_MAX_INPUTS + 1];
    size_t buffer_count;
    const npu_ir_graph *source; /* which has its traps */
} npu_lone_op;

typedef struct {
    npu_lone_op *ops;
    size_t count;
} npu_recipe;

/* With room for each of the storage's writers. */
npu_recipe *npu_recipe_blank(npu_lowering *l, const npu_storage *storage);

void npu_recipe_isolate(npu_lone_op *lone, const npu_lowering *l, const npu_ir_op *op);

/* A lazy constant that the ops fill. Every buffer that they read must have a constant by then. */
npu_ir_constant *npu_recipe_constant(npu_lowering *l, const npu_recipe *writers,
                                     const npu_ir_buffer *output);

/* Checks an op on storages against the IR's rules and limits. */
void npu_recipe_verify(npu_lowering *l, const npu_ir_op *op);

#endif
