/* Running on a server. */
#ifndef NPU_REMOTE_CLIENT_H
#define NPU_REMOTE_CLIENT_H

#include "runtime/execute/execution.h"

/* Whether the options name a server or a pool. */
bool npu_is_remote(const gpnpu_options *options);

/* As npu_execute, on that server. */
npu_execution npu_execute_remotely(npu_scope *scope, const npu_ready_run *ready);

#endif
