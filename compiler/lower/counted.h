/* Computing on the device the sizes that are known only at run time. */
#ifndef NPU_COMPILER_LOWER_COUNTED_H
#define NPU_COMPILER_LOWER_COUNTED_H

#include "compiler/lower/value.h"

/* An int64 scalar. The tensors that it comes from must have been lowered. */
npu_value *npu_lower_dimension(npu_lowering *l, const npu_dimension *dimension);

/* Gives an output's port its count, if it has a counted axis. NULL if it has none. */
npu_value *npu_lower_port_count(npu_lowering *l, npu_ir_port *port, const npu_edge *edge);

#endif
