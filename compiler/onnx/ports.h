/* The graph's inputs and outputs. */
#ifndef NPU_COMPILER_ONNX_PORTS_H
#define NPU_COMPILER_ONNX_PORTS_H

#include "compiler/onnx/graph.h"

/* Fixes the inputs' shapes and binds their values, and makes room for the outputs. */
void npu_ports_open(npu_lowering *l);

/* Writes a tensor's value to each graph output that it is. */
void npu_ports_write(npu_lowering *l, const npu_binding *binding);

/* Gives the tensor of that name the type and the shape that the file declares, as far as it does.
 * An unknown dimension is negative. False if it declares no shape. */
bool npu_ports_declared(npu_lowering *l, npu_tensor *tensor);

#endif
