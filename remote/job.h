/* A run as a client sends it. Its image is the bytes of the program's segments, which a server
 * caches; the job is all the rest. */
#ifndef NPU_REMOTE_JOB_H
#define NPU_REMOTE_JOB_H

#include "base/bytes.h"
#include "base/file.h"
#include "runtime/execute/execution.h"

typedef struct {
    npu_bytes *pieces; /* which borrow from the program */
    size_t count;
    uint64_t size;
} npu_program_image;

npu_program_image npu_image_of_program(npu_scope *scope, const npu_program *program);

void npu_job_write(npu_writer *out, const npu_ready_run *job);

/* It borrows from the image. The caller checks the reader, and adds its own printer and so on. */
npu_ready_run npu_job_read(npu_scope *scope, npu_reader *in, npu_bytes image,
                           gpnpu_options *options);

#endif
