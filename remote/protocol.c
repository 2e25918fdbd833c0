#include "remote/protocol.h"

#include <string.h>

#include "remote/secret.h"

enum { MAGIC_BYTES = 6, HEADER_BYTES = 9 };

npu_digest npu_sha256(npu_scope *scope, const npu_tls *tls, const npu_bytes *pieces, size_t count)
{
    npu_digest digest;
    if (!tls->sha256(&digest, pieces, count))
        npu_throw(scope, NPU_ERR_HOST, "OpenSSL cannot compute SHA-256");
    return digest;
}

npu_security npu_security_load(npu_scope *scope, const char *secret_file)
{
    static const uint8_t label[] = "gpnpu pre-shared key";
    npu_bytes pieces[] = {{label, sizeof label}, npu_secret_find(scope, secret_file)};
    if (!pieces[1].data)
        return (npu_security){0};
    npu_security security = {npu_module_load(scope, NPU_MODULE_TLS), NULL};
    npu_digest key = npu_sha256(scope, security.tls, pieces, 2);
    security.context = security.tls->create_context(&key);
    if (!security.context ||
        !npu_arena_defer(scope->arena, security.tls->free_context, security.context))
        npu_throw(scope, NPU_ERR_HOST, "OpenSSL cannot set up TLS 1.3");
    return security;
}

void npu_greet(npu_scope *scope, npu_connection *connection, npu_security security, bool as_server)
{
    bool secure = security.context;
    uint8_t ours[] = {'G', 'P', 'N', 'P', 'U', 'R', NPU_PROTOCOL_VERSION, secure};
    uint8_t theirs[sizeof ours];
    npu_connection_send(scope, connection, ours, sizeof ours);
    npu_connection_receive(scope, connection, theirs, sizeof theirs);
    if (memcmp(ours, theirs, MAGIC_BYTES) != 0)
        npu_throw(scope, NPU_ERR_HOST, "%s does not speak gpnpu's protocol", connection->peer);
    if (theirs[MAGIC_BYTES] != NPU_PROTOCOL_VERSION)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s speaks version %d of the protocol, and this gpnpu version %d; install the "
                  "same gpnpu at both ends",
                  connection->peer, theirs[MAGIC_BYTES], NPU_PROTOCOL_VERSION);
    if (theirs[MAGIC_BYTES + 1] != secure)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s has %s secret, and this end has %s; give both the same --secret-file or "
                  "GPNPU_RPC_SECRET",
                  connection->peer, secure ? "no" : "a", secure ? "one" : "none");
    if (secure)
        npu_connection_secure(scope, connection, security.tls, security.context, as_server);
}

static void free_message(void *writer)
{
    npu_writer_free(writer);
}

npu_writer *npu_message_new(npu_scope *scope)
{
    npu_writer *writer = NPU_NEW(scope, npu_writer, 1);
    if (!npu_arena_defer(scope->arena, free_message, writer))
        npu_throw_memory(scope);
    return writer;
}

void npu_header_send(npu_scope *scope, npu_connection *connection, npu_message_kind kind,
                     uint64_t size)
{
    uint8_t header[HEADER_BYTES] = {(uint8_t)kind};
    for (int i = 1; i < HEADER_BYTES; i++, size >>= 8)
        header[i] = (uint8_t)size;
    npu_connection_send(scope, connection, header, sizeof header);
}

void npu_message_send(npu_scope *scope, npu_connection *connection, npu_message_kind kind,
                      const npu_writer *body)
{
    if (body && body->failed)
        npu_throw_memory(scope);
    npu_header_send(scope, connection, kind, body ? body->size : 0);
    if (body)
        npu_connection_send(scope, connection, body->data, body->size);
}

npu_header npu_header_receive(npu_scope *scope, npu_connection *connection)
{
    uint8_t bytes[HEADER_BYTES];
    npu_connection_receive(scope, connection, bytes, sizeof bytes);
    npu_reader size = npu_reader_of(bytes + 1, sizeof bytes - 1);
    return (npu_header){(npu_message_kind)bytes[0], npu_get_u64(&size)};
}

npu_reader npu_body_receive(npu_scope *scope, npu_connection *connection, npu_header header,
                            uint64_t most)
{
    if (header.size > most)
        npu_throw(scope, NPU_ERR_HOST, "%s sent a message of %s, where at most %s fits",
                  connection->peer, npu_bytes_text((double)header.size).text,
                  npu_bytes_text((double)most).text);
    void *bytes = npu_alloc(scope, header.size, 1);
    npu_connection_receive(scope, connection, bytes, header.size);
    return npu_reader_of(bytes, header.size);
}

void npu_message_end(npu_scope *scope, const npu_connection *connection, const npu_reader *in)
{
    if (in->out_of_memory)
        npu_throw_memory(scope);
    if (in->failed || in->left)
        npu_connection_malformed(scope, connection);
}
