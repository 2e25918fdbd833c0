/* What to say of a file that no front end reads. */
#ifndef NPU_COMPILER_FRONTEND_FOREIGN_FOREIGN_H
#define NPU_COMPILER_FRONTEND_FOREIGN_FOREIGN_H

#include "base/file.h"

/* For a model of a known format, what it is and how to convert it. Otherwise NULL. */
const char *npu_foreign_advice(const char *path, npu_bytes file);

/* The same for a folder. */
const char *npu_foreign_folder_advice(const char *path);

bool npu_is_lfs_pointer(npu_bytes file);

/* For any other file that is not what it was expected to be. */
const char *npu_what_is_wrong(npu_bytes file);

#endif
