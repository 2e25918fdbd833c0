/* The secret that a server shares with its clients. */
#ifndef NPU_REMOTE_SECRET_H
#define NPU_REMOTE_SECRET_H

#include "base/file.h"
#include "base/scope.h"

/* From `file`, or if that is NULL from the environment, or else the user's own, which is made on
 * first use. Its data is NULL if the user asks for none. */
npu_bytes npu_secret_find(npu_scope *scope, const char *file);

#endif
