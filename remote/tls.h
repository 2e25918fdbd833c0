/* The table of the module that links OpenSSL. */
#ifndef NPU_REMOTE_TLS_H
#define NPU_REMOTE_TLS_H

#include "base/file.h"
#include "base/module.h"

typedef struct {
    uint8_t bytes[32];
} npu_digest;

/* Each waits until it has moved some bytes, and gives how many, or 0 on failure. */
typedef struct {
    size_t (*send)(void *user, const void *bytes, size_t size);
    size_t (*receive)(void *user, void *bytes, size_t size);
    void *user;
} npu_transport;

typedef struct {
    npu_module_header header;
    bool (*sha256)(npu_digest *out, const npu_bytes *pieces, size_t count);
    /* For TLS 1.3 with this pre-shared key and nothing else. NULL on failure. */
    void *(*create_context)(const npu_digest *key);
    void (*free_context)(void *context);
    /* NULL unless the peer proves that it has the key. The transport must outlive the session. */
    void *(*shake_hands)(void *context, npu_transport *transport, bool as_server);
    void (*free_session)(void *session);
    /* As a transport's, with the session as `user`. */
    size_t (*send)(void *session, const void *bytes, size_t size);
    size_t (*receive)(void *session, void *bytes, size_t size);
    /* Shakes hands with itself, so that a forked process finds OpenSSL ready. */
    void (*rehearse)(void *context);
} npu_tls;

#endif
