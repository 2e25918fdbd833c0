/* How a client and a server greet each other and frame messages. docs/formats.md has the order. */
#ifndef NPU_REMOTE_PROTOCOL_H
#define NPU_REMOTE_PROTOCOL_H

#include "base/bytes.h"
#include "remote/connection.h"

enum { NPU_PROTOCOL_VERSION = 1, NPU_SHORT_MESSAGE_BYTES = 1 << 16 };

typedef enum {
    NPU_MESSAGE_REQUEST = 1,
    NPU_MESSAGE_ACCEPTED,
    NPU_MESSAGE_IMAGE,
    NPU_MESSAGE_JOB,
    NPU_MESSAGE_RESULT,
    NPU_MESSAGE_FAILURE,
    NPU_MESSAGE_TEXT,
    NPU_MESSAGE_ALIVE,
} npu_message_kind;

typedef enum { NPU_ASK_CHECK, NPU_ASK_UPLOAD, NPU_ASK_RUN } npu_request_kind;

/* Without a secret, both are NULL. */
typedef struct {
    const npu_tls *tls;
    void *context;
} npu_security;

/* With the secret that npu_secret_find gives. */
npu_security npu_security_load(npu_scope *scope, const char *secret_file);
npu_digest npu_sha256(npu_scope *scope, const npu_tls *tls, const npu_bytes *pieces, size_t count);

/* Throws unless both ends speak one version, and have the same secret or both have none. */
void npu_greet(npu_scope *scope, npu_connection *connection, npu_security security, bool as_server);

/* Its bytes are freed with the scope's arena. */
npu_writer *npu_message_new(npu_scope *scope);
/* `body` may be NULL. */
void npu_message_send(npu_scope *scope, npu_connection *connection, npu_message_kind kind,
                      const npu_writer *body);
void npu_header_send(npu_scope *scope, npu_connection *connection, npu_message_kind kind,
                     uint64_t size);

typedef struct {
    npu_message_kind kind;
    uint64_t size;
} npu_header;

npu_header npu_header_receive(npu_scope *scope, npu_connection *connection);
/* Throws, before it allocates, for one of more than `most` bytes. */
npu_reader npu_body_receive(npu_scope *scope, npu_connection *connection, npu_header header,
                            uint64_t most);
/* Throws unless the reader has read all of a message without failing. */
void npu_message_end(npu_scope *scope, const npu_connection *connection, const npu_reader *in);

#endif
