/* The operator of the nodes that run users' kernels. */
#ifndef NPU_COMPILER_CUSTOM_OPERATOR_H
#define NPU_COMPILER_CUSTOM_OPERATOR_H

#include "compiler/lower/operator.h"

extern const npu_operator npu_custom_operator;

#endif
