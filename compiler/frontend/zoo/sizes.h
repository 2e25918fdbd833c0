/* The sizes that a user may set, with their limits. A network has those with a default. */
#ifndef NPU_COMPILER_FRONTEND_ZOO_SIZES_H
#define NPU_COMPILER_FRONTEND_ZOO_SIZES_H

#include <stdint.h>

// clang-format off
#define NPU_ZOO_SIZES(X)                                                                           \
    X(layers, 256) X(hidden, 16384) X(heads, 256) X(kv_heads, 256) X(mlp, 65536) X(vocab, 262144)  \
    X(image, 2048) X(tokens, 16384) X(context, 1048576)
// clang-format on

typedef struct {
#define NPU_ZOO_SIZE(name, most) int64_t name;
    NPU_ZOO_SIZES(NPU_ZOO_SIZE)
#undef NPU_ZOO_SIZE
} npu_zoo_sizes;

#endif
