/* What a server measured and computed, as it sends it back. */
#ifndef NPU_REMOTE_RESULT_H
#define NPU_REMOTE_RESULT_H

#include "remote/job.h"

void npu_result_write(npu_writer *out, const npu_execution *result, const npu_ready_run *job);

/* Fails the reader for a result that cannot be this job's. */
npu_execution npu_result_read(npu_scope *scope, npu_reader *in, const npu_ready_run *job);

#endif
