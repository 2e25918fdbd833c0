/* Finding a server that answers, among those that a tracker offers. */
#ifndef NPU_REMOTE_POOL_H
#define NPU_REMOTE_POOL_H

#include "remote/protocol.h"

/* Connects to a server and greets it, allowing it `patience_ms` for each step. */
npu_connection *npu_reach_server(npu_scope *scope, const gpnpu_options *options,
                                 npu_address address, npu_security security, int64_t patience_ms);

/* The same for a free server of the options' pool. It passes over those that are down, and waits
 * up to `wait_s` for another. */
npu_connection *npu_reach_pool(npu_scope *scope, const gpnpu_options *options,
                               npu_security security, int64_t wait_s);

#endif
