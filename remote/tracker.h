/* Both sides of a pool that Apache TVM's RPC tracker keeps. */
#ifndef NPU_REMOTE_TRACKER_H
#define NPU_REMOTE_TRACKER_H

#include "remote/connection.h"

npu_connection *npu_tracker_connect(npu_scope *scope, npu_address tracker, int64_t patience_ms,
                                    const gpnpu_options *options);

typedef struct {
    bool has_server;
    bool is_known;          /* it has a server, or has had one */
    const char *other_keys; /* for a message, if it has no server */
} npu_pool_state;

npu_pool_state npu_tracker_survey(npu_scope *scope, npu_connection *tracker, const char *key);

/* Waits for a free server. */
npu_address npu_tracker_request(npu_scope *scope, npu_connection *tracker, const char *key,
                                int64_t wait_ms);

/* A NULL host stands for the address from which the tracker sees the server. */
void npu_tracker_register(npu_scope *scope, npu_connection *tracker, const char *key,
                          npu_address server);

/* Offers the server until the tracker holds `places` offers that no client has taken. */
void npu_tracker_offer(npu_scope *scope, npu_connection *tracker, const char *key,
                       npu_address server, int64_t places);

#endif
