/* Folders of tensor files, as ONNX's test data lays them out. */
#ifndef NPU_GUARD_DATA_SETS_H
#define NPU_GUARD_DATA_SETS_H

#include <stdint.h>

#include "base/text.h"

bool npu_is_folder(const char *path);

/* The paths of the tensor and image files in a folder, with numbers in their order. */
npu_string_list npu_list_data_files(npu_scope *scope, const char *folder);

/* The folders in it that hold input_N or output_N files, and before them itself if it does. */
npu_string_list npu_list_data_sets(npu_scope *scope, const char *folder);

/* The N of a path whose file is named PREFIX_N, with any extension, or -1. */
int64_t npu_port_file_number(const char *path, const char *prefix);

#endif
