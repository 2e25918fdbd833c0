/* The name by which a server knows a program. */
#ifndef NPU_REMOTE_DIGEST_H
#define NPU_REMOTE_DIGEST_H

#include "remote/job.h"
#include "remote/tls.h"

/* Its SHA-256. */
npu_digest npu_image_digest(npu_scope *scope, const npu_program_image *image);

#endif
