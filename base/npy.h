/* NumPy's .npy files. */
#ifndef NPU_BASE_NPY_H
#define NPU_BASE_NPY_H

#include "base/file.h"
#include "base/tensor.h"

#include <stdbool.h>

bool npu_is_npy(npu_bytes file);

/* Formats 1 to 3, in either order and byte order. The tensor is row-major, aligned and in the
 * file's own type; it points into `file` or `arena`. Messages do not name the file. */
npu_status npu_npy_read(npu_tensor *tensor, npu_bytes file, npu_arena *arena, npu_error *err);

/* NumPy has no bfloat16, so that is written as float32. */
void npu_npy_write(FILE *stream, const npu_tensor *tensor);

#endif
