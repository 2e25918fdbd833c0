/* What searches found for kernels, kept by their shapes. Equal layers, bands, cores and plans ask
 * the same questions many times. */
#ifndef NPU_COMPILER_BACKEND_MEMO_H
#define NPU_COMPILER_BACKEND_MEMO_H

#include "compiler/backend/mapping.h"

npu_memo *npu_memo_new(npu_scope *scope);

/* Each gives the place of a kernel's answer, which the caller must fill in unless it `is_known`. An
 * answer may depend on anything but the operands' addresses, the OCM's size and the cores. */
double *npu_memo_cycles(npu_memo *memo, const npu_kernel *kernel, const npu_structure *structure,
                        bool *is_known);
npu_mapping *npu_memo_mapping(npu_memo *memo, const npu_kernel *kernel,
                              const npu_structure *structure, bool *is_known);

#endif
