/* Work in streams, and the passing of simulated time. */
#ifndef NPU_DEVICE_TASK_H
#define NPU_DEVICE_TASK_H

#include "device/device.h"

/* Each step is optional, and works in the task's arena. One that throws fails the context. */
typedef struct {
    npu_engine engine;
    /* Gives the nanoseconds that it takes. A task of a core starts its timing instead. */
    double (*start)(npu_scope *scope, npu_task *task);
    void (*finish)(npu_scope *scope, npu_task *task);
} npu_task_kind;

/* The first member of each kind's own. */
struct npu_task {
    npu_counted counted;
    const npu_task_kind *kind;
    gpnpu_device *device;
    gpnpu_device_stream *stream;
    npu_task *next;
    const npu_task *awaited; /* which must finish before this starts; or NULL */
    gpnpu_callback *callback;
    void *user;

    uint64_t number;
    size_t place;              /* in the device's `running` */
    int64_t ready, start, end; /* `ready` is when it came to the front of its stream */
    npu_program_end program;   /* of a task of a core */
    bool started, skipped, finished;
};

/* The stream to queue a call's tasks on. For NULL it waits for the context and makes one. */
gpnpu_device_stream *npu_begin_work(npu_scope *scope, gpnpu_context *context,
                                    gpnpu_device_stream *given);
/* Waits for those tasks if no stream was given. */
void npu_end_work(npu_scope *scope, gpnpu_context *context, const gpnpu_device_stream *given);

gpnpu_device_stream *npu_stream_new(npu_scope *scope, gpnpu_context *context);

/* A zeroed task of `size` bytes. Fill it in, and then queue it. */
void *npu_task_new(npu_scope *scope, size_t size, const npu_task_kind *kind,
                   gpnpu_device_stream *stream);
void npu_task_queue(npu_task *task);

/* Lets time pass until `awaited`, which may be NULL, has finished, or with `poll` only until any
 * task has. Then throws the context's failure, if there is one. Gives whether it has finished. */
bool npu_wait_for_task(npu_scope *scope, gpnpu_context *context, npu_task *awaited, bool poll);
void npu_wait_for_context(npu_scope *scope, gpnpu_context *context);

/* For a closed device. */
void npu_tasks_drop(gpnpu_device *device);

#endif
