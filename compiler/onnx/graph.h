/* The structure of an ONNX graph: who defines and who uses each tensor, and an order for the nodes.
 */
#ifndef NPU_COMPILER_ONNX_GRAPH_H
#define NPU_COMPILER_ONNX_GRAPH_H

#include "compiler/onnx/lowering.h"

/* What a tensor's name stands for. */
typedef struct {
    const Onnx__TensorProto *initializer;
    int32_t defined_by; /* a node's place in the file, or NPU_IR_NONE */
    int32_t producer;   /* that node's place in the lowering's order */
    int32_t users;      /* nodes and graph outputs */
    int32_t last_user;
    NPU_VEC(int32_t) ports; /* the graph outputs that it is */
    npu_value *value;
    npu_counted counted;
} npu_binding;

/* Adds the tensors that a graph defines, counting its nodes from `first_node`. */
void npu_graph_define(npu_lowering *l, const Onnx__GraphProto *graph, size_t first_node);

/* Fills in the lowering's nodes and tensors. Throws for an undefined or twice-defined tensor, or a
 * cycle. */
void npu_graph_resolve(npu_lowering *l);

#endif
