/* The caller's choices about a plan. */
#ifndef NPU_COMPILER_BACKEND_OPTIONS_H
#define NPU_COMPILER_BACKEND_OPTIONS_H

#include <stdbool.h>

typedef struct {
    bool disable_prefetch;
    bool steady_state; /* keep weights in the OCM, and load them in a warm-up that is not timed */
} npu_backend_options;

#endif
