/* The built-in models as users name them: "zoo:NAME". */
#ifndef NPU_RUNTIME_MODEL_ZOO_H
#define NPU_RUNTIME_MODEL_ZOO_H

#include "api/api.h"

/* NULL unless the source names a built-in model. */
const char *npu_zoo_name(const char *source);

/* For a file that does not exist: throws if its name is that of a built-in model. */
void npu_hint_at_zoo(npu_scope *scope, const char *path);

#endif
