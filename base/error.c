#include "base/error.h"

npu_status npu_vfail(npu_error *err, npu_status status, const char *format, va_list args)
{
    err->status = status;
    npu_vformat(err->message, sizeof err->message, format, args);
    return status;
}

npu_status npu_fail(npu_error *err, npu_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    npu_vfail(err, status, format, args);
    va_end(args);
    return status;
}

npu_status npu_fail_memory(npu_error *err)
{
    return npu_fail(err, NPU_ERR_HOST, "the host is out of memory");
}

npu_status npu_error_context(npu_error *err, const char *format, ...)
{
    npu_error cause = *err;
    npu_error context;
    va_list args;
    va_start(args, format);
    npu_vfail(&context, cause.status, format, args);
    va_end(args);
    return npu_fail(err, cause.status, "%s: %s", context.message, cause.message);
}
