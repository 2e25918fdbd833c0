/* A server: one process that accepts connections, and one more for each request. */
#ifndef NPU_REMOTE_SERVER_H
#define NPU_REMOTE_SERVER_H

#include "remote/cache.h"
#include "remote/protocol.h"

enum { NPU_MOST_CONNECTIONS = 256 };

typedef struct {
    const char *listen, *secret_file, *tracker, *key;
    int64_t jobs, time_limit, stall_limit; /* in seconds */
    int64_t size_limit, memory_limit, cache_size;
} npu_server_settings;

typedef struct {
    pid_t pid;
    int reports; /* a socket, which ends when the process does */
    bool has_reported;
} npu_worker;

struct gpnpu_server {
    npu_arena arena;
    npu_server_settings settings;

    /* From gpnpu_server_listen on: */
    const char *address;
    npu_security security;
    const npu_tls *hasher;
    int listener;
    int places; /* a file, of whose first `jobs` bytes a running request locks one */
    npu_image_cache cache;
    npu_worker workers[NPU_MOST_CONNECTIONS];
    size_t worker_count;

    npu_address tracker_address, advertised;
    npu_arena tracker_arena;
    npu_connection *tracker; /* NULL while it is out of reach */
    bool tracker_is_lost;
    int64_t next_offer_ms;
};

void npu_server_log(const gpnpu_options *options, const char *format, ...) NPU_PRINTF(2, 3);

/* All that a request's process does. It sets an alarm, uses up its copy of the server's cache, and
 * closes the connection. */
void npu_serve_request(gpnpu_server *server, const gpnpu_options *options, int connection,
                       int reports);

#endif
