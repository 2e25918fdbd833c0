#include "device/call.h"

#include "device/task.h"

static void enter(gpnpu_device *device)
{
    npu_retain(device);
    pthread_mutex_lock(&device->lock);
    device->depth++;
}

/* A callback may have closed it, so only the outermost call clears up. */
static void leave(gpnpu_device *device)
{
    if (device->closed && device->depth == 1) {
        npu_tasks_drop(device);
        for (size_t i = 0; i < NPU_CACHED_MODELS; i++) {
            npu_release(device->cache[i]);
            device->cache[i] = NULL;
        }
    }
    device->depth--;
    pthread_mutex_unlock(&device->lock);
    npu_release(device);
}

void gpnpu_device_close(gpnpu_device *device)
{
    if (!device)
        return;
    enter(device);
    device->closed = true;
    leave(device);
    npu_release(device);
}

typedef struct {
    const gpnpu_device *device;
    npu_api_body *body;
    void *user;
} device_call;

static void call_if_open(npu_scope *scope, void *user)
{
    const device_call *call = user;
    npu_check_open(scope, call->device);
    call->body(scope, call->user);
}

gpnpu_status npu_device_call(gpnpu_device *device, npu_api_body *body, void *user, gpnpu_error *err)
{
    enter(device);
    gpnpu_status status = npu_api_call(NULL, call_if_open, &(device_call){device, body, user}, err);
    leave(device);
    return status;
}

typedef struct {
    npu_device_maker *body;
    const void *arguments;
    void *made;
} making;

static void make(npu_scope *scope, void *user)
{
    making *call = user;
    call->made = npu_retain(call->body(scope, call->arguments));
}

void *npu_device_make(gpnpu_status *status, gpnpu_device *device, npu_device_maker *body,
                      const void *arguments, gpnpu_error *err)
{
    making call = {body, arguments, NULL};
    *status = npu_device_call(device, make, &call, err);
    return call.made;
}

gpnpu_device_state gpnpu_device_status(gpnpu_device *device)
{
    enter(device);
    gpnpu_device_state state = device->busy_streams ? GPNPU_DEVICE_BUSY : GPNPU_DEVICE_IDLE;
    if (device->failure.status)
        state = GPNPU_DEVICE_FAILED;
    leave(device);
    return state;
}
