/* One request, in a process of its own that ends with it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/math.h"
#include "remote/result.h"
#include "remote/server.h"

enum { ALIVE_PERIOD_MS = 1000, PLACE_POLL_MS = 10, GRACE_S = 5, BLOCK_BYTES = 1 << 20 };

typedef struct {
    gpnpu_server *server;
    const gpnpu_options *server_options;
    int connection, reports;
    npu_arena arena;
    npu_connection *client;
    bool is_greeted, is_lost;
    int64_t next_alive_ms, deadline_ms;

    npu_request_kind kind;
    npu_cached_image image;
    npu_bytes mapping; /* of the image */
    uint64_t job_bytes;

    npu_message_kind aside_kind;
    npu_writer aside;
} request;

static void send_aside(npu_scope *scope, void *user)
{
    request *job = user;
    npu_message_send(scope, job->client, job->aside_kind, &job->aside);
}

/* Sends `job->aside`, from where nothing may be thrown. */
static void flush_aside(request *job, npu_message_kind kind)
{
    npu_error err;
    job->aside_kind = kind;
    job->is_lost = job->is_lost || npu_scope_run(&job->arena, &err, send_aside, job) != NPU_OK;
    npu_writer_free(&job->aside);
}

/* Shows the client that the server lives, and learns whether the client does. */
static int should_stop(void *user)
{
    request *job = user;
    int64_t now = npu_now_ms();
    if (now >= job->next_alive_ms) {
        flush_aside(job, NPU_MESSAGE_ALIVE);
        job->next_alive_ms = now + ALIVE_PERIOD_MS;
    }
    return job->is_lost || (job->deadline_ms && now >= job->deadline_ms);
}

static void forward_text(void *user, int stream, const char *bytes, size_t size)
{
    request *job = user;
    for (size_t done = 0, part; done < size; done += part) {
        part = (size_t)npu_min((int64_t)(size - done), NPU_SHORT_MESSAGE_BYTES - 1);
        npu_put_u8(&job->aside, (uint8_t)stream);
        npu_put_bytes(&job->aside, bytes + done, part);
        flush_aside(job, NPU_MESSAGE_TEXT);
    }
}

static npu_header expect(npu_scope *scope, const request *job, npu_message_kind kind)
{
    npu_header header = npu_header_receive(scope, job->client);
    if (header.kind != kind)
        npu_connection_malformed(scope, job->client);
    return header;
}

static void read_request(npu_scope *scope, request *job)
{
    npu_reader in = npu_body_receive(scope, job->client, expect(scope, job, NPU_MESSAGE_REQUEST),
                                     NPU_SHORT_MESSAGE_BYTES);
    const char *version = npu_get_string(&in, scope->arena);
    if (!in.failed && strcmp(version, gpnpu_version()) != 0)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "it runs gpnpu %s and the client %.32s, whose results may differ; install the "
                  "same version at both ends",
                  gpnpu_version(), version);
    job->kind = (npu_request_kind)npu_get_bounded(&in, NPU_ASK_RUN);
    const void *digest = npu_get_bytes(&in, sizeof(npu_digest));
    job->image.size = npu_get_bounded(&in, INT64_MAX);
    job->job_bytes = npu_get_bounded(&in, INT64_MAX);
    npu_message_end(scope, job->client, &in);
    memcpy(&job->image.digest, digest, sizeof(npu_digest));
    uint64_t size = job->image.size + job->job_bytes;
    if (size > (uint64_t)job->server->settings.size_limit)
        npu_throw(scope, NPU_ERR_HOST, "the program and its inputs take %s; its --size-limit is %s",
                  npu_bytes_text((double)size).text,
                  npu_bytes_text((double)job->server->settings.size_limit).text);
}

static bool lock_a_place(const gpnpu_server *server)
{
    for (off_t place = 0; place < server->settings.jobs; place++) {
        struct flock lock = {.l_type = F_WRLCK, .l_start = place, .l_len = 1};
        if (fcntl(server->places, F_SETLK, &lock) == 0)
            return true;
    }
    return false;
}

/* The kernel frees the place however the process ends. The time limit starts here. */
static void await_place(npu_scope *scope, request *job)
{
    int64_t seconds = job->server->settings.time_limit;
    alarm(0);
    while (!lock_a_place(job->server)) {
        if (should_stop(job))
            npu_throw(scope, NPU_ERR_HOST, "it left while it waited");
        poll(NULL, 0, PLACE_POLL_MS);
    }
    job->deadline_ms = npu_now_ms() + seconds * 1000;
    alarm((unsigned)seconds + GRACE_S);
}

static void send_accepted(npu_scope *scope, const request *job, bool wants_image)
{
    npu_writer *answer = npu_message_new(scope);
    npu_put_u8(answer, wants_image);
    npu_message_send(scope, job->client, NPU_MESSAGE_ACCEPTED, answer);
}

static _Noreturn void fail_to_hold(npu_scope *scope)
{
    npu_throw(scope, NPU_ERR_HOST, "cannot hold the program in memory: %s", strerror(errno));
}

static void receive_image(npu_scope *scope, request *job)
{
    int fd = job->image.fd = memfd_create("gpnpu-program", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        fail_to_hold(scope);
    char *block = npu_alloc(scope, BLOCK_BYTES, 1);
    send_accepted(scope, job, true);
    if (expect(scope, job, NPU_MESSAGE_IMAGE).size != job->image.size)
        npu_connection_malformed(scope, job->client);
    for (int64_t left = (int64_t)job->image.size, part; left; left -= part) {
        part = npu_min(left, BLOCK_BYTES);
        npu_connection_receive(scope, job->client, block, (size_t)part);
        if (write(fd, block, (size_t)part) != part)
            fail_to_hold(scope);
    }
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0)
        fail_to_hold(scope);
}

static npu_bytes obtain_image(npu_scope *scope, request *job)
{
    npu_cached_image *image = &job->image;
    bool is_new = image->fd < 0;
    if (is_new)
        receive_image(scope, job);
    npu_bytes bytes = {mmap(NULL, image->size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, image->fd, 0),
                       image->size};
    if (bytes.data == MAP_FAILED)
        fail_to_hold(scope);
    job->mapping = bytes;
    if (is_new) {
        npu_digest found = npu_sha256(scope, job->server->hasher, &bytes, 1);
        if (memcmp(&found, &image->digest, sizeof found) != 0)
            npu_throw(scope, NPU_ERR_INVALID, "the program does not match its hash");
        npu_server_log(job->server_options, "%s uploaded a program of %s", job->client->peer,
                       npu_bytes_text((double)image->size).text);
    }
    npu_cache_report(job->reports, *image);
    send_accepted(scope, job, false);
    return bytes;
}

static void run_job(npu_scope *scope, request *job, npu_bytes image)
{
    gpnpu_options options = {.host_kernels = job->server_options->host_kernels,
                             .printer = {forward_text, job},
                             .poll = should_stop,
                             .poll_user = job};
    npu_reader in =
        npu_body_receive(scope, job->client, expect(scope, job, NPU_MESSAGE_JOB), job->job_bytes);
    npu_ready_run ready = npu_job_read(scope, &in, image, &options);
    npu_message_end(scope, job->client, &in);
    npu_execution result = npu_execute(scope, &ready);
    npu_writer *out = npu_message_new(scope);
    npu_result_write(out, &result, &ready);
    npu_message_send(scope, job->client, NPU_MESSAGE_RESULT, out);
}

static void serve(npu_scope *scope, void *user)
{
    request *job = user;
    gpnpu_server *server = job->server;
    alarm((unsigned)server->settings.stall_limit + GRACE_S);
    struct sockaddr_storage peer = {0};
    getpeername(job->connection, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    const char *name = npu_address_text(scope, npu_address_of(scope, &peer));
    job->client = npu_connection_new(scope, npu_format(scope, "the client %s", name), NULL);
    job->client->patience_ms = server->settings.stall_limit * 1000;
    npu_connection_adopt(job->client, job->connection);
    npu_greet(scope, job->client, server->security, true);
    job->is_greeted = true;
    job->next_alive_ms = npu_now_ms() + ALIVE_PERIOD_MS;
    read_request(scope, job);
    if (job->kind == NPU_ASK_CHECK) {
        send_accepted(scope, job, false);
        return;
    }
    job->image.fd = npu_cache_take(&server->cache, &job->image.digest, job->image.size);
    await_place(scope, job);
    npu_bytes image = obtain_image(scope, job);
    if (job->kind == NPU_ASK_RUN)
        run_job(scope, job, image);
}

/* Says which of the server's limits was met. */
static void explain(npu_error *err, const request *job)
{
    const npu_server_settings *settings = &job->server->settings;
    if (err->status == NPU_ERR_INTERRUPTED && job->is_lost)
        npu_fail(err, NPU_ERR_HOST, "%s left during its run", job->client->peer);
    else if (err->status == NPU_ERR_INTERRUPTED)
        npu_fail(err, NPU_ERR_FAULT, "the program did not end within its --time-limit of %d s",
                 (int)settings->time_limit);
    else if (err->status == NPU_ERR_HOST && strstr(err->message, "memory"))
        npu_error_context(err, "under its --memory-limit of %s",
                          npu_bytes_text((double)settings->memory_limit).text);
}

static void report_failure(request *job, npu_error *err)
{
    explain(err, job);
    npu_server_log(job->server_options, "a request failed: %s", err->message);
    if (!job->is_greeted)
        return;
    job->client->failure = 0;
    npu_put_varint(&job->aside, err->status);
    npu_put_string(&job->aside, err->message);
    flush_aside(job, NPU_MESSAGE_FAILURE);
    /* Closing with bytes unread would reset the connection, and lose that message. */
    char unread[1 << 16];
    shutdown(job->connection, SHUT_WR);
    while (poll(&(struct pollfd){job->connection, POLLIN, 0}, 1, ALIVE_PERIOD_MS) > 0 &&
           recv(job->connection, unread, sizeof unread, 0) > 0)
        continue;
}

void npu_serve_request(gpnpu_server *server, const gpnpu_options *options, int connection,
                       int reports)
{
    request job = {server, options, connection, .reports = reports, .image.fd = -1};
    npu_error err;
    locale_t previous = npu_enter_c_locale();
    if (npu_scope_run(&job.arena, &err, serve, &job) != NPU_OK)
        report_failure(&job, &err);
    npu_leave_c_locale(previous);
    npu_arena_free(&job.arena);
    if (job.mapping.data)
        munmap((void *)job.mapping.data, job.mapping.size);
    if (job.image.fd >= 0)
        close(job.image.fd);
}
