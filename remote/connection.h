/* A TCP connection on which no wait is endless. Failures are thrown, and name the peer. */
#ifndef NPU_REMOTE_CONNECTION_H
#define NPU_REMOTE_CONNECTION_H

#include "remote/address.h"
#include "remote/tls.h"
#include "runtime/options/options.h"

enum { NPU_PATIENCE_MS = 10000 };

/* It is closed when the arena in which it was made is freed. */
typedef struct {
    int fd;
    const char *peer;             /* "the server 127.0.0.1:9090" */
    int64_t patience_ms;          /* the longest silence */
    const gpnpu_options *options; /* whose interrupt function it heeds; or NULL */
    int failure;                  /* an errno; 0 if the socket has not failed */
    npu_transport socket, stream; /* the same, unless the stream is TLS over the socket */
} npu_connection;

/* A connection without a socket yet. */
npu_connection *npu_connection_new(npu_scope *scope, const char *peer,
                                   const gpnpu_options *options);
void npu_connection_adopt(npu_connection *connection, int fd);
/* Unless `anywhere`, refuses an address beyond loopback, for want of a secret. */
void npu_connection_connect(npu_scope *scope, npu_connection *connection, npu_address address,
                            bool anywhere);
void npu_connection_secure(npu_scope *scope, npu_connection *connection, const npu_tls *tls,
                           void *context, bool as_server);

void npu_connection_send(npu_scope *scope, npu_connection *connection, const void *bytes,
                         size_t size);
void npu_connection_receive(npu_scope *scope, npu_connection *connection, void *bytes, size_t size);

_Noreturn void npu_connection_malformed(npu_scope *scope, const npu_connection *connection);

#endif
