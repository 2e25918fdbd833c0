/* SHA-256, and TLS with a pre-shared key, from OpenSSL. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

#include "remote/tls.h"

static const char identity[] = "gpnpu";

typedef struct {
    SSL_CTX *ssl;
    BIO_METHOD *method;
    npu_digest key;
} tls_context;

static bool sha256(npu_digest *out, const npu_bytes *pieces, size_t count)
{
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    bool ok = state && EVP_DigestInit_ex(state, EVP_sha256(), NULL);
    for (size_t i = 0; ok && i < count; i++)
        ok = EVP_DigestUpdate(state, pieces[i].data, pieces[i].size);
    ok = ok && EVP_DigestFinal_ex(state, out->bytes, NULL);
    EVP_MD_CTX_free(state);
    return ok;
}

static int write_transport(BIO *bio, const char *bytes, size_t size, size_t *moved)
{
    const npu_transport *transport = BIO_get_data(bio);
    *moved = transport->send(transport->user, bytes, size);
    return *moved != 0;
}

static int read_transport(BIO *bio, char *bytes, size_t size, size_t *moved)
{
    const npu_transport *transport = BIO_get_data(bio);
    *moved = transport->receive(transport->user, bytes, size);
    return *moved != 0;
}

static long control_transport(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static unsigned give_key(SSL *ssl, const char *name, unsigned char *key, unsigned room)
{
    const tls_context *context = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    if (!name || strcmp(name, identity) != 0 || room < sizeof context->key)
        return 0;
    memcpy(key, &context->key, sizeof context->key);
    return sizeof context->key;
}

static unsigned offer_key(SSL *ssl, const char *hint, char *name, unsigned name_room,
                          unsigned char *key, unsigned room)
{
    (void)hint;
    snprintf(name, name_room, "%s", identity);
    return give_key(ssl, name, key, room);
}

static void free_context(void *handle)
{
    tls_context *context = handle;
    SSL_CTX_free(context->ssl);
    BIO_meth_free(context->method);
    OPENSSL_clear_free(context, sizeof *context);
}

static void *create_context(const npu_digest *key)
{
    tls_context *context = OPENSSL_zalloc(sizeof *context);
    if (!context)
        return NULL;
    context->key = *key;
    SSL_CTX *ssl = context->ssl = SSL_CTX_new(TLS_method());
    BIO_METHOD *method = context->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, identity);
    if (!ssl || !method || !SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(ssl, "TLS_AES_128_GCM_SHA256") ||
        !SSL_CTX_set_num_tickets(ssl, 0) || !SSL_CTX_set_app_data(ssl, context)) {
        free_context(context);
        return NULL;
    }
    SSL_CTX_set_psk_server_callback(ssl, give_key);
    SSL_CTX_set_psk_client_callback(ssl, offer_key);
    BIO_meth_set_write_ex(method, write_transport);
    BIO_meth_set_read_ex(method, read_transport);
    BIO_meth_set_ctrl(method, control_transport);
    return context;
}

static void free_session(void *session)
{
    SSL_free(session);
    ERR_clear_error();
}

static void *shake_hands(void *handle, npu_transport *transport, bool as_server)
{
    const tls_context *context = handle;
    SSL *ssl = SSL_new(context->ssl);
    BIO *bio = ssl ? BIO_new(context->method) : NULL;
    if (bio) {
        BIO_set_data(bio, transport);
        BIO_set_init(bio, 1);
        SSL_set_bio(ssl, bio, bio);
        /* No authority is trusted, so a server's certificate cannot stand in for the key. */
        SSL_set_verify(ssl, as_server ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
        /* A session counts as reused exactly when the pre-shared key was. */
        if ((as_server ? SSL_accept(ssl) : SSL_connect(ssl)) == 1 && SSL_session_reused(ssl))
            return ssl;
    }
    free_session(ssl);
    return NULL;
}

static void rehearse(void *handle)
{
    const tls_context *context = handle;
    SSL *client = SSL_new(context->ssl), *server = SSL_new(context->ssl);
    BIO *client_end, *server_end;
    if (client && server && BIO_new_bio_pair(&client_end, 0, &server_end, 0)) {
        SSL_set_bio(client, client_end, client_end);
        SSL_set_bio(server, server_end, server_end);
        for (int flight = 0; flight < 2; flight++) {
            SSL_connect(client);
            SSL_accept(server);
        }
    }
    free_session(client);
    free_session(server);
}

static size_t send_some(void *session, const void *bytes, size_t size)
{
    size_t moved;
    return SSL_write_ex(session, bytes, size, &moved) ? moved : 0;
}

static size_t receive_some(void *session, void *bytes, size_t size)
{
    size_t moved;
    return SSL_read_ex(session, bytes, size, &moved) ? moved : 0;
}

NPU_MODULE_EXPORT const npu_tls gpnpu_module = {
    .header = {NPU_MODULE_ABI},
    .sha256 = sha256,
    .create_context = create_context,
    .free_context = free_context,
    .shake_hands = shake_hands,
    .free_session = free_session,
    .send = send_some,
    .receive = receive_some,
    .rehearse = rehearse,
};
