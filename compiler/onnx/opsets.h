/* The opsets whose operators the importer knows. */
#ifndef NPU_COMPILER_ONNX_OPSETS_H
#define NPU_COMPILER_ONNX_OPSETS_H

#include <stdint.h>
#include <string.h>

/* A later one may give any operator another meaning. A domain without built-in operators has no
 * limit: its meaning is that of the user's kernels. */
static inline int64_t npu_newest_opset(const char *domain)
{
    if (!*domain || strcmp(domain, "ai.onnx") == 0)
        return 29;
    return strcmp(domain, "com.microsoft") == 0 ? 1 : INT64_MAX;
}

#endif
