#include "device/device.h"

#include "base/json.h"

void npu_check_open(npu_scope *scope, const gpnpu_device *device)
{
    if (device->closed)
        npu_throw(scope, NPU_ERR_INVALID, "the device is closed; open another");
}

double npu_find_figure(npu_scope *scope, const char *key, const npu_named_number *figures,
                       size_t count)
{
    const char **keys = NPU_NEW(scope, const char *, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = figures[i].key;
        if (npu_same_name(key, keys[i]))
            return figures[i].value;
    }
    npu_check(scope, npu_fail_unknown_key(scope->err, key, keys, count));
    return 0;
}

double npu_device_milliseconds(const gpnpu_device *device, int64_t cycles)
{
    return (double)cycles / (device->hw.clock_ghz * 1e6);
}

void npu_check_context(npu_scope *scope, const gpnpu_context *context, const gpnpu_context *owner,
                       const char *what)
{
    if (owner != context)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s belongs to another context; make all that work together in one", what);
}
