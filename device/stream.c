/* Contexts, streams, callbacks and events. */
#include "device/call.h"
#include "device/task.h"

struct gpnpu_event {
    npu_counted counted;
    gpnpu_context *context;
    npu_task *recording; /* the latest; or NULL */
};

static const npu_task_kind marker = {.engine = NPU_ENGINE_NONE};

/* The arguments of any call here. */
typedef struct {
    gpnpu_device *device;
    gpnpu_context *context;
    gpnpu_device_stream *stream;
    gpnpu_event *event, *later;
    gpnpu_callback *callback;
    void *user;
    int *done; /* only a query has this */
    double *milliseconds;
} request;

static void *make_context(npu_scope *scope, const void *arguments)
{
    gpnpu_context *context = NPU_NEW_COUNTED(scope, gpnpu_context);
    context->device = npu_hold(scope, context, ((const request *)arguments)->device);
    return context;
}

gpnpu_status gpnpu_context_create(gpnpu_context **out, gpnpu_device *device, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_device_make(&status, device, make_context, &(request){.device = device}, err);
    return status;
}

void gpnpu_context_free(gpnpu_context *context)
{
    npu_release(context);
}

static void await_context(npu_scope *scope, void *context)
{
    npu_wait_for_context(scope, context);
}

gpnpu_status gpnpu_context_synchronize(gpnpu_context *context, gpnpu_error *err)
{
    return npu_device_call(context->device, await_context, context, err);
}

static void *make_stream(npu_scope *scope, const void *arguments)
{
    return npu_stream_new(scope, ((const request *)arguments)->context);
}

gpnpu_status gpnpu_stream_create(gpnpu_device_stream **out, gpnpu_context *context,
                                 gpnpu_error *err)
{
    gpnpu_status status;
    *out =
        npu_device_make(&status, context->device, make_stream, &(request){.context = context}, err);
    return status;
}

void gpnpu_stream_free(gpnpu_device_stream *stream)
{
    npu_release(stream);
}

/* Callbacks may queue more, and that is awaited too. */
static void await_stream(npu_scope *scope, void *user)
{
    const request *call = user;
    gpnpu_device_stream *stream = npu_borrow(scope, call->stream);
    bool poll = call->done != NULL;
    do
        npu_wait_for_task(scope, stream->context, stream->first ? stream->last : NULL, poll);
    while (stream->first && !poll);
    if (poll)
        *call->done = !stream->first;
}

gpnpu_status gpnpu_stream_synchronize(gpnpu_device_stream *stream, gpnpu_error *err)
{
    return gpnpu_stream_query(NULL, stream, err);
}

gpnpu_status gpnpu_stream_query(int *done, gpnpu_device_stream *stream, gpnpu_error *err)
{
    request call = {.stream = stream, .done = done};
    return npu_device_call(stream->context->device, await_stream, &call, err);
}

static void add_callback(npu_scope *scope, void *user)
{
    const request *call = user;
    npu_task *task = npu_task_new(scope, sizeof *task, &marker, call->stream);
    task->callback = call->callback;
    task->user = call->user;
    npu_task_queue(task);
}

gpnpu_status gpnpu_stream_add_callback(gpnpu_device_stream *stream, gpnpu_callback *callback,
                                       void *user, gpnpu_error *err)
{
    request call = {.stream = stream, .callback = callback, .user = user};
    return npu_device_call(stream->context->device, add_callback, &call, err);
}

static void destroy_event(void *event)
{
    npu_release(((gpnpu_event *)event)->recording);
}

static void *make_event(npu_scope *scope, const void *arguments)
{
    gpnpu_event *event = NPU_NEW_COUNTED(scope, gpnpu_event);
    event->counted.destroy = destroy_event;
    event->context = npu_hold(scope, event, ((const request *)arguments)->context);
    return event;
}

gpnpu_status gpnpu_event_create(gpnpu_event **out, gpnpu_context *context, gpnpu_error *err)
{
    gpnpu_status status;
    *out =
        npu_device_make(&status, context->device, make_event, &(request){.context = context}, err);
    return status;
}

void gpnpu_event_free(gpnpu_event *event)
{
    npu_release(event);
}

static void record(npu_scope *scope, void *user)
{
    const request *call = user;
    gpnpu_event *event = npu_borrow(scope, call->event);
    gpnpu_device_stream *stream = npu_begin_work(scope, event->context, call->stream);
    npu_task *task = npu_task_new(scope, sizeof *task, &marker, stream);
    npu_release(event->recording);
    event->recording = npu_retain(task);
    npu_task_queue(task);
    npu_end_work(scope, event->context, call->stream);
}

gpnpu_status gpnpu_event_record(gpnpu_event *event, gpnpu_device_stream *stream, gpnpu_error *err)
{
    request call = {.event = event, .stream = stream};
    return npu_device_call(event->context->device, record, &call, err);
}

static npu_task *recording_of(npu_scope *scope, const gpnpu_event *event)
{
    if (!event->recording)
        npu_throw(scope, NPU_ERR_INVALID, "the event was never recorded; record it on a stream");
    return event->recording;
}

static void await_event(npu_scope *scope, void *user)
{
    const request *call = user;
    bool done = npu_wait_for_task(scope, call->event->context, recording_of(scope, call->event),
                                  call->done != NULL);
    if (call->done)
        *call->done = done;
}

gpnpu_status gpnpu_event_synchronize(gpnpu_event *event, gpnpu_error *err)
{
    return gpnpu_event_query(NULL, event, err);
}

gpnpu_status gpnpu_event_query(int *done, gpnpu_event *event, gpnpu_error *err)
{
    request call = {.event = event, .done = done};
    return npu_device_call(event->context->device, await_event, &call, err);
}

static void queue_wait(npu_scope *scope, void *user)
{
    const request *call = user;
    npu_check_context(scope, call->stream->context, call->event->context, "the event");
    npu_task *task = npu_task_new(scope, sizeof *task, &marker, call->stream);
    task->awaited = npu_hold(scope, task, recording_of(scope, call->event));
    npu_task_queue(task);
}

gpnpu_status gpnpu_stream_wait_event(gpnpu_device_stream *stream, gpnpu_event *event,
                                     gpnpu_error *err)
{
    request call = {.stream = stream, .event = event};
    return npu_device_call(stream->context->device, queue_wait, &call, err);
}

static void measure(npu_scope *scope, void *user)
{
    const request *call = user;
    npu_check_context(scope, call->event->context, call->later->context, "the second event");
    const npu_task *start = recording_of(scope, call->event),
                   *end = recording_of(scope, call->later);
    if (!start->finished || !end->finished)
        npu_throw(scope, NPU_ERR_INVALID, "an event has not been reached; synchronize it first");
    *call->milliseconds = npu_device_milliseconds(start->device, end->end - start->end);
}

gpnpu_status gpnpu_event_elapsed_ms(double *out, gpnpu_event *start, gpnpu_event *end,
                                    gpnpu_error *err)
{
    request call = {.event = start, .later = end, .milliseconds = out};
    return npu_device_call(start->context->device, measure, &call, err);
}
