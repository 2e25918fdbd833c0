/* A folder of output_N.npy. It lists those that gpnpu wrote, which alone may be replaced. */
#ifndef NPU_GUARD_OUTPUT_FOLDER_H
#define NPU_GUARD_OUTPUT_FOLDER_H

#include "base/tensor.h"
#include "guard/sources.h"

/* Whether writing the outputs may touch a file of this name. */
bool npu_is_output_folder_name(const char *name);

/* Throws if it has an output_N.npy that is one of the sources, or that gpnpu did not write. */
void npu_guard_output_folder(npu_scope *scope, const npu_sources *sources, const char *folder);

/* Guards it, and replaces all its outputs. None is put in place until all are written. */
void npu_write_output_folder(npu_scope *scope, const npu_sources *sources, const char *folder,
                             const npu_tensor *outputs, size_t count);

#endif
