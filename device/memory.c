#include "device/memory.h"

#include <inttypes.h>
#include <string.h>

#include "device/call.h"

typedef struct {
    gpnpu_context *context;
    size_t size;
} allocation;

static void destroy_memory(void *object)
{
    const gpnpu_memory *memory = object;
    atomic_fetch_sub(&memory->context->device->memory_used, memory->size);
}

gpnpu_memory *npu_memory_new(npu_scope *scope, gpnpu_context *context, size_t size)
{
    gpnpu_device *device = context->device;
    size_t used = atomic_load(&device->memory_used);
    if ((double)used + (double)size > device->settings.memory_bytes)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the device has no room for %zu bytes, with %s of %s in use; free some, or raise "
                  "memory_size",
                  size, npu_bytes_text((double)used).text,
                  npu_bytes_text(device->settings.memory_bytes).text);
    gpnpu_memory *memory = NPU_NEW_COUNTED(scope, gpnpu_memory);
    memory->context = npu_hold(scope, memory, context);
    memory->bytes = npu_held_bytes(scope, memory, size);
    memory->size = size;
    memory->counted.destroy = destroy_memory;
    atomic_fetch_add(&device->memory_used, size);
    return memory;
}

static void *allocate(npu_scope *scope, const void *arguments)
{
    const allocation *call = arguments;
    return npu_memory_new(scope, call->context, call->size);
}

gpnpu_status gpnpu_memory_create(gpnpu_memory **out, gpnpu_context *context, size_t size,
                                 gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_device_make(&status, context->device, allocate, &(allocation){context, size}, err);
    return status;
}

void gpnpu_memory_free(gpnpu_memory *memory)
{
    npu_release(memory);
}

size_t gpnpu_memory_size(const gpnpu_memory *memory)
{
    return memory->size;
}

void npu_check_memory(npu_scope *scope, const gpnpu_context *context, const gpnpu_memory *memory,
                      uint64_t bytes, const char *what)
{
    if (!memory)
        npu_throw(scope, NPU_ERR_INVALID, "%s has no memory", what);
    npu_check_context(scope, context, memory->context, what);
    if (memory->size < bytes)
        npu_throw(scope, NPU_ERR_INVALID, "%s takes %" PRIu64 " bytes, but its memory has %zu",
                  what, bytes, memory->size);
}

double npu_link_nanoseconds(const gpnpu_device *device, size_t bytes)
{
    const npu_device_settings *link = &device->settings;
    return link->shares_memory ? 0 : link->pcie_latency_ns + (double)bytes / link->pcie_gbps;
}

typedef struct {
    npu_task task;
    void *to;
    const void *from;
    size_t size;
    gpnpu_memory *written; /* NULL for a read */
} copy_task;

static double start_copy(npu_scope *scope, npu_task *task)
{
    (void)scope;
    return npu_link_nanoseconds(task->device, ((copy_task *)task)->size);
}

static void finish_copy(npu_scope *scope, npu_task *task)
{
    (void)scope;
    const copy_task *copy = (copy_task *)task;
    if (copy->size)
        memmove(copy->to, copy->from, copy->size);
    if (copy->written)
        copy->written->is_written = true;
}

static const npu_task_kind to_device = {NPU_ENGINE_TO_DEVICE, start_copy, finish_copy};
static const npu_task_kind to_host = {NPU_ENGINE_TO_HOST, start_copy, finish_copy};

typedef struct {
    const npu_task_kind *kind;
    gpnpu_memory *memory;
    size_t offset, size;
    void *host;
    gpnpu_device_stream *stream;
} copy_request;

static void queue_copy(npu_scope *scope, void *user)
{
    const copy_request *call = user;
    gpnpu_memory *memory = npu_borrow(scope, call->memory);
    if (call->offset > memory->size || call->size > memory->size - call->offset)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a copy of %zu bytes at offset %zu does not fit in memory of %zu bytes",
                  call->size, call->offset, memory->size);
    if (call->size && !call->host)
        npu_throw(scope, NPU_ERR_INVALID, "a copy's host address is NULL");
    gpnpu_device_stream *stream = npu_begin_work(scope, memory->context, call->stream);
    copy_task *copy = npu_task_new(scope, sizeof *copy, call->kind, stream);
    npu_hold(scope, copy, memory);
    bool writes = call->kind == &to_device;
    void *host = call->host, *bytes = memory->bytes + call->offset;
    if (writes && call->size)
        host = memcpy(npu_held_bytes(scope, copy, call->size), host, call->size);
    copy->to = writes ? bytes : host;
    copy->from = writes ? host : bytes;
    copy->size = call->size;
    copy->written = writes ? memory : NULL;
    npu_task_queue(&copy->task);
    npu_end_work(scope, memory->context, call->stream);
}

void npu_memory_write(npu_scope *scope, gpnpu_memory *memory, const void *data, size_t size,
                      gpnpu_device_stream *stream)
{
    queue_copy(scope, &(copy_request){&to_device, memory, 0, size, (void *)data, stream});
}

gpnpu_status gpnpu_memory_write(gpnpu_memory *memory, size_t offset, const void *data, size_t size,
                                gpnpu_device_stream *stream, gpnpu_error *err)
{
    copy_request call = {&to_device, memory, offset, size, (void *)data, stream};
    return npu_device_call(memory->context->device, queue_copy, &call, err);
}

gpnpu_status gpnpu_memory_read(void *data, gpnpu_memory *memory, size_t offset, size_t size,
                               gpnpu_device_stream *stream, gpnpu_error *err)
{
    copy_request call = {&to_host, memory, offset, size, data, stream};
    return npu_device_call(memory->context->device, queue_copy, &call, err);
}

static void *share(npu_scope *scope, const void *arguments)
{
    gpnpu_memory *memory = (gpnpu_memory *)arguments;
    if (!memory->context->device->settings.shares_memory)
        npu_throw(scope, NPU_ERR_INVALID,
                  "an endpoint's memory cannot be mapped; copy it, or set mode to root_complex");
    memory->is_written = true;
    return memory;
}

gpnpu_status gpnpu_memory_map(void **out, gpnpu_memory *memory, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_device_make(&status, memory->context->device, share, memory, err) ? memory->bytes
                                                                                 : NULL;
    return status;
}

void gpnpu_memory_unmap(gpnpu_memory *memory)
{
    npu_release(memory);
}
