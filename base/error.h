/* How the library reports failure: a status and a message for the caller to show. */
#ifndef NPU_BASE_ERROR_H
#define NPU_BASE_ERROR_H

#include <stdarg.h>

#include "base/format.h"

typedef enum {
    NPU_OK,
    NPU_ERR_INVALID,     /* malformed or contradictory input */
    NPU_ERR_UNSUPPORTED, /* valid input that gpnpu cannot handle */
    NPU_ERR_FAULT,       /* the simulated program faulted */
    NPU_ERR_HOST,        /* the host ran out of memory or disk */
    NPU_ERR_INTERRUPTED, /* the caller asked to stop */
} npu_status;

typedef struct {
    npu_status status;
    char message[4096];
} npu_error;

/* Records the failure and returns `status`. */
npu_status npu_fail(npu_error *err, npu_status status, const char *format, ...) NPU_PRINTF(3, 4);
npu_status npu_vfail(npu_error *err, npu_status status, const char *format, va_list args)
    NPU_PRINTF(3, 0);
npu_status npu_fail_memory(npu_error *err);

/* Puts "CONTEXT: " before the recorded message and returns the recorded status. */
npu_status npu_error_context(npu_error *err, const char *format, ...) NPU_PRINTF(2, 3);

#define NPU_TRY(call)                                                                              \
    do {                                                                                           \
        npu_status tried_status = (call);                                                          \
        if (tried_status != NPU_OK)                                                                \
            return tried_status;                                                                   \
    } while (0)

#endif
