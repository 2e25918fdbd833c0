/* Only the first task of a stream can run. An engine goes to the task that has been first longest,
 * and a tie to the one that was queued first. Time jumps from one completion to the next. */
#include "device/task.h"

#include <math.h>

#include "base/math.h"
#include "mem/fabric.h"

gpnpu_device_stream *npu_stream_new(npu_scope *scope, gpnpu_context *context)
{
    gpnpu_device_stream *stream = NPU_NEW_COUNTED(scope, gpnpu_device_stream);
    stream->context = npu_hold(scope, stream, context);
    return stream;
}

gpnpu_device_stream *npu_begin_work(npu_scope *scope, gpnpu_context *context,
                                    gpnpu_device_stream *given)
{
    if (given) {
        npu_check_context(scope, context, given->context, "the stream");
        return given;
    }
    gpnpu_device_stream *stream = npu_stream_new(scope, context);
    npu_wait_for_context(scope, context);
    return stream;
}

void npu_end_work(npu_scope *scope, gpnpu_context *context, const gpnpu_device_stream *given)
{
    if (!given)
        npu_wait_for_context(scope, context);
}

void *npu_task_new(npu_scope *scope, size_t size, const npu_task_kind *kind,
                   gpnpu_device_stream *stream)
{
    npu_task *task = npu_counted_new(scope, size);
    task->kind = kind;
    task->device = stream->context->device;
    task->stream = npu_hold(scope, task, stream);
    return task;
}

void npu_task_queue(npu_task *task)
{
    gpnpu_device *device = task->device;
    gpnpu_device_stream *stream = task->stream;
    task->number = device->tasks_queued++;
    stream->context->unfinished++;
    if (stream->first) {
        stream->last->next = task;
    } else {
        task->ready = device->now;
        stream->first = task;
        stream->next_busy = device->busy_streams;
        device->busy_streams = stream;
    }
    stream->last = npu_retain(task);
}

/* Takes the first task off its stream, calls back and lets go of it. */
static void retire(npu_task *task, npu_status status)
{
    gpnpu_device *device = task->device;
    gpnpu_device_stream *stream = task->stream;
    task->finished = true;
    device->tasks_finished++;
    stream->context->unfinished--;
    if (device->running[task->place] == task)
        device->running[task->place] = NULL;
    stream->first = task->next;
    if (stream->first) {
        stream->first->ready = device->now;
    } else {
        gpnpu_device_stream **link = &device->busy_streams;
        while (*link != stream)
            link = &(*link)->next_busy;
        *link = stream->next_busy;
    }
    if (task->callback) {
        locale_t ours = uselocale(LC_GLOBAL_LOCALE);
        task->callback(task->user, (gpnpu_status)status);
        uselocale(ours);
    }
    npu_release(task);
}

void npu_tasks_drop(gpnpu_device *device)
{
    while (device->busy_streams)
        retire(device->busy_streams->first, NPU_ERR_INTERRUPTED);
}

static void call_start(npu_scope *scope, void *user)
{
    npu_task *task = user;
    /* Rounding error must not add a cycle. */
    double cycles = ceil(task->kind->start(scope, task) * task->device->hw.clock_ghz - 1e-6);
    if (cycles > (double)(NPU_MAX_CYCLES - task->start))
        npu_check(scope, npu_fail_too_long(scope->err));
    task->end = task->kind->engine == NPU_ENGINE_CORE ? INT64_MAX : task->start + (int64_t)cycles;
}

static void call_finish(npu_scope *scope, void *user)
{
    npu_task *task = user;
    task->kind->finish(scope, task);
}

/* A context keeps its first failure. */
static void take_step(npu_task *task, npu_api_body *step)
{
    npu_error failure, *kept = &task->stream->context->failure;
    task->skipped = npu_scope_run(&task->counted.arena, &failure, step, task) != NPU_OK;
    if (task->skipped && !kept->status)
        *kept = failure;
}

/* Sets the task's place to a free one of its engine, if it can start. */
static bool find_place(npu_task *task)
{
    const gpnpu_device *device = task->device;
    if (task->started || (task->awaited && !task->awaited->finished))
        return false;
    size_t first = task->kind->engine;
    size_t count = first == NPU_ENGINE_CORE ? (size_t)device->hw.structure.num_cores : 1;
    for (task->place = first; task->place < first + count; task->place++)
        if (!device->running[task->place])
            return true;
    task->place = first;
    return false;
}

static npu_task *next_to_start(const gpnpu_device *device)
{
    npu_task *best = NULL;
    for (gpnpu_device_stream *stream = device->busy_streams; stream; stream = stream->next_busy) {
        npu_task *task = stream->first;
        if (find_place(task) && (!best || task->ready < best->ready ||
                                 (task->ready == best->ready && task->number < best->number)))
            best = task;
    }
    return best;
}

static void start(npu_task *task)
{
    gpnpu_device *device = task->device;
    device->running[task->place] = task;
    task->started = true;
    task->start = task->end = device->now;
    task->skipped = task->stream->context->failure.status != NPU_OK;
    if (!task->skipped && task->kind->start)
        take_step(task, call_start);
}

static npu_task *next_to_finish(npu_scope *scope, gpnpu_device *device)
{
    npu_task *first = NULL;
    for (size_t place = 0; place < NPU_COUNT(device->running); place++) {
        npu_task *task = device->running[place];
        if (task && (!first || task->end < first->end))
            first = task;
    }
    npu_program_end end = {0};
    if (!first) /* a task awaits only one queued before it, so the oldest can always start */
        npu_throw(scope, NPU_ERR_FAULT, "deadlock: no queued work can start");
    if (npu_timing_advance(device->timing, first->end, &end, scope->err) != NPU_OK) {
        device->failure = *scope->err;
        npu_check(scope, device->failure.status);
    }
    if (end.found) {
        first = device->running[NPU_ENGINE_CORE + end.core];
        first->program = end;
        first->end = end.cycle;
    }
    return first;
}

static void finish_one(npu_scope *scope, gpnpu_device *device)
{
    if (device->failure.status)
        npu_throw(scope, device->failure.status, "the device has failed: %s",
                  device->failure.message);
    for (npu_task *task; (task = next_to_start(device));)
        start(task);
    npu_task *task = next_to_finish(scope, device);
    device->now = task->end;
    if (!task->skipped && task->kind->finish)
        take_step(task, call_finish);
    retire(task, task->stream->context->failure.status);
    npu_check_open(scope, device);
}

static void begin_wait(npu_scope *scope, gpnpu_context *context)
{
    if (context->device->depth > 1)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a callback cannot wait for its device; give the call a stream");
    npu_borrow(scope, context);
}

/* The context's other work is skipped first, so that none of it goes on with what is missing. */
static void report_failure(npu_scope *scope, gpnpu_context *context)
{
    if (!context->failure.status)
        return;
    while (context->unfinished)
        finish_one(scope, context->device);
    *scope->err = context->failure;
    context->failure.status = NPU_OK;
    npu_check(scope, scope->err->status);
}

bool npu_wait_for_task(npu_scope *scope, gpnpu_context *context, npu_task *awaited, bool poll)
{
    begin_wait(scope, context);
    if (awaited)
        npu_borrow(scope, awaited);
    for (bool more = true; more && awaited && !awaited->finished; more = !poll)
        finish_one(scope, context->device);
    report_failure(scope, context);
    return !awaited || awaited->finished;
}

void npu_wait_for_context(npu_scope *scope, gpnpu_context *context)
{
    begin_wait(scope, context);
    while (context->unfinished)
        finish_one(scope, context->device);
    report_failure(scope, context);
}
