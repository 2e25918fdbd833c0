/* Lowering a node to a call of its kernel. */
#ifndef NPU_COMPILER_CUSTOM_CALL_H
#define NPU_COMPILER_CUSTOM_CALL_H

#include "compiler/lower/operator.h"

npu_lower_fn npu_custom_lower;

#endif
