#include "remote/channel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MS = 20 };

int64_t npu_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool await(npu_channel *channel, short events)
{
    const gpnpu_options *options = channel->options;
    for (int64_t end = npu_now_ms() + channel->patience_ms; !channel->failure;) {
        if (options && options->poll && options->poll(options->poll_user))
            channel->failure = ECANCELED;
        else if (poll(&(struct pollfd){channel->fd, events, 0}, 1, POLL_MS) > 0)
            return true;
        else if (npu_now_ms() >= end)
            channel->failure = ETIMEDOUT;
    }
    return false;
}

/* Whether to try again after a call that moved nothing. */
static bool recover(npu_channel *channel, ssize_t result, short events)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return await(channel, events);
    channel->failure = result < 0 ? errno : EPIPE;
    return false;
}

static size_t send_some(void *user, const void *bytes, size_t size)
{
    npu_channel *channel = user;
    ssize_t moved;
    while ((moved = send(channel->fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT)) <= 0)
        if (!recover(channel, moved, POLLOUT))
            return 0;
    return (size_t)moved;
}

static size_t receive_some(void *user, void *bytes, size_t size)
{
    npu_channel *channel = user;
    ssize_t moved;
    while ((moved = recv(channel->fd, bytes, size, MSG_DONTWAIT)) <= 0)
        if (!recover(channel, moved, POLLIN))
            return 0;
    return (size_t)moved;
}

static _Noreturn void fail(npu_scope *scope, const npu_channel *channel)
{
    if (channel->failure == ECANCELED)
        npu_throw(scope, NPU_ERR_INTERRUPTED, "interrupted while waiting for %s", channel->peer);
    if (channel->failure == ETIMEDOUT)
        npu_throw(scope, NPU_ERR_HOST, "%s did not respond for %d s", channel->peer,
                  (int)(channel->patience_ms / 1000));
    if (channel->failure == EPIPE || channel->failure == ECONNRESET)
        npu_throw(scope, NPU_ERR_HOST, "%s closed the connection before the end", channel->peer);
    if (!channel->failure)
        npu_channel_malformed(scope, channel);
    npu_throw(scope, NPU_ERR_HOST, "cannot reach %s: %s", channel->peer,
              strerror(channel->failure));
}

void npu_channel_malformed(npu_scope *scope, const npu_channel *channel)
{
    npu_throw(scope, NPU_ERR_HOST, "%s sent a malformed message", channel->peer);
}

static void close_socket(void *user)
{
    npu_channel *channel = user;
    if (channel->fd >= 0)
        close(channel->fd);
    channel->fd = -1;
}

npu_channel *npu_channel_new(npu_scope *scope, const char *peer, const gpnpu_options *options)
{
    npu_channel *channel = NPU_NEW(scope, npu_channel, 1);
    npu_transport plain = {send_some, receive_some, channel};
    *channel = (npu_channel){-1, peer, NPU_PATIENCE_MS, options, 0, plain, plain};
    if (!npu_arena_defer(scope->arena, close_socket, channel))
        npu_throw_memory(scope);
    return channel;
}

void npu_channel_adopt(npu_channel *channel, int fd)
{
    close_socket(channel);
    channel->fd = fd;
    channel->failure = 0;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static bool try_connect(npu_channel *channel, const struct addrinfo *to)
{
    int fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        npu_channel_adopt(channel, fd);
    if (fd < 0 || (connect(fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS))
        channel->failure = errno;
    else if (await(channel, POLLOUT))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &channel->failure, &(socklen_t){sizeof(int)});
    return !channel->failure;
}

void npu_channel_connect(npu_scope *scope, npu_channel *channel, npu_address address, bool anywhere)
{
    const struct addrinfo *each = npu_address_resolve(scope, address);
    for (; each && channel->failure != ECANCELED; each = each->ai_next)
        if ((anywhere || npu_is_loopback(each->ai_addr)) && try_connect(channel, each))
            return;
    if (!channel->failure)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is beyond loopback, so it needs the shared secret, which cannot be 'none'",
                  channel->peer);
    fail(scope, channel);
}

void npu_channel_secure(npu_scope *scope, npu_channel *channel, const npu_tls *tls, void *context,
                        bool as_server)
{
    void *session = tls->shake_hands(context, &channel->socket, as_server);
    if (!session && channel->failure)
        fail(scope, channel);
    if (!session)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s has another secret; if it is another user's or on another machine, give "
                  "both ends the same --secret-file",
                  channel->peer);
    if (!npu_arena_defer(scope->arena, tls->free_session, session))
        npu_throw_memory(scope);
    channel->stream = (npu_transport){tls->send, tls->receive, session};
}

void npu_channel_send(npu_scope *scope, npu_channel *channel, const void *bytes, size_t size)
{
    for (size_t done = 0, moved; done < size; done += moved) {
        moved = channel->stream.send(channel->stream.user, (const char *)bytes + done, size - done);
        if (!moved)
            fail(scope, channel);
    }
}

void npu_channel_receive(npu_scope *scope, npu_channel *channel, void *bytes, size_t size)
{
    for (size_t done = 0, moved; done < size; done += moved) {
        moved = channel->stream.receive(channel->stream.user, (char *)bytes + done, size - done);
        if (!moved)
            fail(scope, channel);
    }
}
