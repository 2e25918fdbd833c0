#include "remote/connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

enum { POLL_MS = 20 };

static bool await(npu_connection *connection, short events)
{
    const gpnpu_options *options = connection->options;
    for (int64_t end = npu_now_ms() + connection->patience_ms; !connection->failure;) {
        if (options && options->poll && options->poll(options->poll_user))
            connection->failure = ECANCELED;
        else if (poll(&(struct pollfd){connection->fd, events, 0}, 1, POLL_MS) > 0)
            return true;
        else if (npu_now_ms() >= end)
            connection->failure = ETIMEDOUT;
    }
    return false;
}

/* Whether to try again after a call that moved nothing. */
static bool recover(npu_connection *connection, ssize_t result, short events)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return await(connection, events);
    connection->failure = result < 0 ? errno : EPIPE;
    return false;
}

static size_t send_some(void *user, const void *bytes, size_t size)
{
    npu_connection *connection = user;
    ssize_t moved;
    while ((moved = send(connection->fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT)) <= 0)
        if (!recover(connection, moved, POLLOUT))
            return 0;
    return (size_t)moved;
}

static size_t receive_some(void *user, void *bytes, size_t size)
{
    npu_connection *connection = user;
    ssize_t moved;
    while ((moved = recv(connection->fd, bytes, size, MSG_DONTWAIT)) <= 0)
        if (!recover(connection, moved, POLLIN))
            return 0;
    return (size_t)moved;
}

static _Noreturn void fail(npu_scope *scope, const npu_connection *connection)
{
    if (connection->failure == ECANCELED)
        npu_throw(scope, NPU_ERR_INTERRUPTED, "interrupted while waiting for %s", connection->peer);
    if (connection->failure == ETIMEDOUT)
        npu_throw(scope, NPU_ERR_HOST, "%s did not respond for %d s", connection->peer,
                  (int)(connection->patience_ms / 1000));
    if (connection->failure == EPIPE || connection->failure == ECONNRESET)
        npu_throw(scope, NPU_ERR_HOST, "%s closed the connection before the end", connection->peer);
    if (!connection->failure)
        npu_connection_malformed(scope, connection);
    npu_throw(scope, NPU_ERR_HOST, "cannot reach %s: %s", connection->peer,
              strerror(connection->failure));
}

void npu_connection_malformed(npu_scope *scope, const npu_connection *connection)
{
    npu_throw(scope, NPU_ERR_HOST, "%s sent a malformed message", connection->peer);
}

static void close_socket(void *user)
{
    npu_connection *connection = user;
    if (connection->fd >= 0)
        close(connection->fd);
    connection->fd = -1;
}

npu_connection *npu_connection_new(npu_scope *scope, const char *peer, const gpnpu_options *options)
{
    npu_connection *connection = NPU_NEW(scope, npu_connection, 1);
    npu_transport plain = {send_some, receive_some, connection};
    *connection = (npu_connection){-1, peer, NPU_PATIENCE_MS, options, 0, plain, plain};
    if (!npu_arena_defer(scope->arena, close_socket, connection))
        npu_throw_memory(scope);
    return connection;
}

void npu_connection_adopt(npu_connection *connection, int fd)
{
    close_socket(connection);
    connection->fd = fd;
    connection->failure = 0;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static bool try_connect(npu_connection *connection, const struct addrinfo *to)
{
    int fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        npu_connection_adopt(connection, fd);
    if (fd < 0 || (connect(fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS))
        connection->failure = errno;
    else if (await(connection, POLLOUT))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &connection->failure, &(socklen_t){sizeof(int)});
    return !connection->failure;
}

void npu_connection_connect(npu_scope *scope, npu_connection *connection, npu_address address,
                            bool anywhere)
{
    const struct addrinfo *each = npu_address_resolve(scope, address);
    for (; each && connection->failure != ECANCELED; each = each->ai_next)
        if ((anywhere || npu_is_loopback(each->ai_addr)) && try_connect(connection, each))
            return;
    if (!connection->failure)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is beyond loopback, so it needs the shared secret, which cannot be 'none'",
                  connection->peer);
    fail(scope, connection);
}

void npu_connection_secure(npu_scope *scope, npu_connection *connection, const npu_tls *tls,
                           void *context, bool as_server)
{
    void *session = tls->shake_hands(context, &connection->socket, as_server);
    if (!session && connection->failure)
        fail(scope, connection);
    if (!session)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s has another secret; if it is another user's or on another machine, give "
                  "both ends the same --secret-file",
                  connection->peer);
    if (!npu_arena_defer(scope->arena, tls->free_session, session))
        npu_throw_memory(scope);
    connection->stream = (npu_transport){tls->send, tls->receive, session};
}

void npu_connection_send(npu_scope *scope, npu_connection *connection, const void *bytes,
                         size_t size)
{
    for (size_t done = 0, moved; done < size; done += moved) {
        moved = connection->stream.send(connection->stream.user, (const char *)bytes + done,
                                        size - done);
        if (!moved)
            fail(scope, connection);
    }
}

void npu_connection_receive(npu_scope *scope, npu_connection *connection, void *bytes, size_t size)
{
    for (size_t done = 0, moved; done < size; done += moved) {
        moved =
            connection->stream.receive(connection->stream.user, (char *)bytes + done, size - done);
        if (!moved)
            fail(scope, connection);
    }
}
