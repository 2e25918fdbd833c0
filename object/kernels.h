/* The kernels of a linked program, of either kind. */
#ifndef NPU_OBJECT_KERNELS_H
#define NPU_OBJECT_KERNELS_H

#include "object/signature.h"

npu_signature *npu_program_kernels(npu_scope *scope, const npu_program *program, size_t *count);

#endif
