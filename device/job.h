/* Jobs: runs of a model on whichever core is free. */
#ifndef NPU_DEVICE_JOB_H
#define NPU_DEVICE_JOB_H

#include "device/model.h"

struct gpnpu_device_job {
    npu_counted counted;
    gpnpu_context *context;
    gpnpu_device_model *model;
    gpnpu_memory **inputs, **outputs; /* an output's may be NULL */
    const npu_port **fed_by;          /* by input: the output that it keeps as state, or NULL */
    int64_t last_start;
    npu_program_end last_end;
};

typedef struct {
    gpnpu_context *context;
    gpnpu_device_model *model;
    gpnpu_memory *const *inputs, *const *outputs;
    size_t input_count, output_count;
} npu_job_binding;

/* The scope's arena keeps it. */
gpnpu_device_job *npu_device_job_new(npu_scope *scope, const npu_job_binding *binding);

/* As gpnpu_device_job_run. */
void npu_device_job_run(npu_scope *scope, gpnpu_device_job *job, gpnpu_device_stream *stream);

#endif
