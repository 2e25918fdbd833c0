/* The server's own process. It reads nothing that a client sends. */
#include "remote/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sanitizer.h"
#include "remote/tracker.h"

enum { POLL_MS = 50, OFFER_PERIOD_MS = 1000, TRACKER_PATIENCE_MS = 2000 };

void npu_server_log(const gpnpu_options *options, const char *format, ...)
{
    npu_error line;
    gpnpu_error printable;
    va_list args;
    va_start(args, format);
    npu_vfail(&line, NPU_ERR_HOST, format, args);
    va_end(args);
    npu_api_result(line.status, &line, &printable);
    size_t size = strlen(printable.message);
    printable.message[size++] = '\n';
    if (options->printer.write)
        options->printer.write(options->printer.user, GPNPU_LOG, printable.message, size);
}

static void close_files(gpnpu_server *server)
{
    if (server->listener >= 0)
        close(server->listener);
    server->listener = -1;
    npu_arena_free(&server->tracker_arena);
    for (size_t i = 0; i < server->worker_count; i++)
        close(server->workers[i].reports);
}

/* The only place that makes a listening socket, and so the one that guards its address. */
static void open_listener(npu_scope *scope, gpnpu_server *server)
{
    const char *text = server->settings.listen;
    const struct addrinfo *at =
        npu_address_resolve(scope, npu_address_parse(scope, text, "--listen"));
    if (!npu_is_loopback(at->ai_addr) && !server->security.context)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is beyond loopback, so the server needs a shared secret, which cannot be "
                  "'none'",
                  text);
    int fd = server->listener =
        socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, at->ai_addr, at->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)
        npu_throw(scope, NPU_ERR_HOST, "cannot listen on %s: %s", text, strerror(errno));
}

static void begin_listening(npu_scope *scope, void *user)
{
    gpnpu_server *server = user;
    npu_server_settings *settings = &server->settings;
    if (settings->tracker || settings->key) {
        server->tracker_address = npu_tracker_address(scope, settings->tracker);
        settings->key = npu_tracker_key(scope, settings->key);
    }
    server->cache.most_bytes = (uint64_t)settings->cache_size;
    if (server->places < 0 && (server->places = memfd_create("gpnpu-places", MFD_CLOEXEC)) < 0)
        npu_check(scope, npu_fail_file(scope->err, errno, "create", "a temporary file"));
    server->security = npu_security_load(scope, settings->secret_file);
    server->hasher = npu_module_load(scope, NPU_MODULE_TLS);
    npu_sha256(scope, server->hasher, NULL, 0); /* so that no request has to start OpenSSL */
    if (server->security.context)
        server->security.tls->rehearse(server->security.context);
    open_listener(scope, server);
    struct sockaddr_storage bound = {0};
    getsockname(server->listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    npu_address address = server->advertised = npu_address_of(scope, &bound);
    if (strcmp(address.host, "0.0.0.0") == 0 || strcmp(address.host, "::") == 0)
        server->advertised.host = NULL;
    server->address = npu_address_text(scope, address);
}

gpnpu_status gpnpu_server_listen(gpnpu_server *server, gpnpu_error *err)
{
    gpnpu_status status =
        server->address ? GPNPU_OK : npu_api_call(&server->arena, begin_listening, server, err);
    if (status != GPNPU_OK)
        close_files(server);
    return status;
}

const char *gpnpu_server_address(const gpnpu_server *server)
{
    return server->address;
}

static void join_pool(npu_scope *scope, void *user)
{
    gpnpu_server *server = user;
    server->tracker =
        npu_tracker_connect(scope, server->tracker_address, TRACKER_PATIENCE_MS, NULL);
    npu_tracker_register(scope, server->tracker, server->settings.key, server->advertised);
}

static void offer_places(npu_scope *scope, void *user)
{
    const gpnpu_server *server = user;
    npu_tracker_offer(scope, server->tracker, server->settings.key, server->advertised,
                      server->settings.jobs - (int64_t)server->worker_count);
}

/* Counting again every second also makes good an offer whose client never came. */
static void tend_tracker(gpnpu_server *server, const gpnpu_options *options)
{
    if (!server->tracker_address.host || npu_now_ms() < server->next_offer_ms)
        return;
    gpnpu_error err;
    bool is_new = !server->tracker;
    if ((!is_new || npu_api_call(&server->tracker_arena, join_pool, server, &err) == GPNPU_OK) &&
        npu_api_call(NULL, offer_places, server, &err) == GPNPU_OK) {
        if (is_new)
            npu_server_log(options, "registered as '%s' with %s", server->settings.key,
                           server->tracker->peer);
        server->tracker_is_lost = false;
    } else {
        if (!server->tracker_is_lost)
            npu_server_log(options, "%s; trying again every second", err.message);
        server->tracker_is_lost = true;
        server->tracker = NULL;
        npu_arena_free(&server->tracker_arena);
    }
    server->next_offer_ms = npu_now_ms() + OFFER_PERIOD_MS;
}

static bool limit_process(const npu_server_settings *settings)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGINT, SIG_IGN); /* the server ends its requests itself */
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    struct rlimit memory;
    getrlimit(RLIMIT_AS, &memory);
    /* A sanitizer's shadow takes terabytes of addresses. */
    if (!NPU_HAS_SHADOW && memory.rlim_cur > (rlim_t)settings->memory_limit)
        memory.rlim_cur = memory.rlim_max = (rlim_t)settings->memory_limit;
    return setrlimit(RLIMIT_AS, &memory) == 0;
}

static _Noreturn void become_worker(gpnpu_server *server, const gpnpu_options *options,
                                    int connection, int reports, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_files(server);
    if (!limit_process(&server->settings))
        npu_server_log(options, "cannot limit a request's memory: %s", strerror(errno));
    else if (getppid() == parent)
        npu_serve_request(server, options, connection, reports);
    _exit(0);
}

static void start_worker(gpnpu_server *server, const gpnpu_options *options, int connection)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0) {
        npu_server_log(options, "cannot take a request: %s", strerror(errno));
        return;
    }
    pid_t parent = getpid(), pid = fork();
    if (pid > 0) {
        server->workers[server->worker_count++] = (npu_worker){pid, pair[0], false};
    } else {
        if (pid < 0)
            npu_server_log(options, "cannot start a process for a request: %s", strerror(errno));
        close(pair[0]);
    }
    if (pid == 0)
        become_worker(server, options, connection, pair[1], parent);
    close(pair[1]);
}

/* Gives its status. One that is already ending keeps its own. */
static int end_worker(gpnpu_server *server, size_t place)
{
    npu_worker *worker = &server->workers[place];
    int status = 0;
    kill(worker->pid, SIGKILL);
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(worker->reports);
    *worker = server->workers[--server->worker_count];
    if (server->tracker)
        server->next_offer_ms = 0;
    return status;
}

/* Only a worker's first report counts, which it makes before it reads the job. */
static void hear_worker(gpnpu_server *server, const gpnpu_options *options, size_t place)
{
    npu_worker *worker = &server->workers[place];
    if (!worker->has_reported && npu_cache_accept(&server->cache, worker->reports)) {
        worker->has_reported = true;
        return;
    }
    int status = end_worker(server, place);
    if (WIFSIGNALED(status))
        npu_server_log(options, "a request %s: %s",
                       WTERMSIG(status) == SIGALRM ? "ran out of time" : "ended abnormally",
                       strsignal(WTERMSIG(status)));
}

static void take_turn(gpnpu_server *server, const gpnpu_options *options)
{
    size_t count = server->worker_count;
    struct pollfd files[NPU_MOST_CONNECTIONS + 1];
    for (size_t i = 0; i < count; i++)
        files[i] = (struct pollfd){server->workers[i].reports, POLLIN, 0};
    files[count] = (struct pollfd){count < NPU_MOST_CONNECTIONS ? server->listener : -1, POLLIN, 0};
    if (poll(files, count + 1, POLL_MS) <= 0)
        return;
    for (size_t i = count; i-- > 0;)
        if (files[i].revents)
            hear_worker(server, options, i);
    if (!files[count].revents)
        return;
    int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0) {
        poll(NULL, 0, POLL_MS); /* perhaps out of files, until a request ends */
        return;
    }
    start_worker(server, options, connection);
    close(connection);
}

gpnpu_status gpnpu_server_run(gpnpu_server *server, const gpnpu_options *options, gpnpu_error *err)
{
    options = npu_options_or_default(options);
    if (options->threads > 1) {
        npu_error cause;
        npu_fail(&cause, NPU_ERR_UNSUPPORTED,
                 "a server runs each request on one thread; drop the option threads");
        return npu_api_result(cause.status, &cause, err);
    }
    gpnpu_status status = gpnpu_server_listen(server, err);
    while (status == GPNPU_OK && !(options->poll && options->poll(options->poll_user))) {
        tend_tracker(server, options);
        take_turn(server, options);
    }
    while (server->worker_count)
        end_worker(server, 0);
    return status;
}

void gpnpu_server_free(gpnpu_server *server)
{
    if (!server)
        return;
    close_files(server);
    if (server->places >= 0)
        close(server->places);
    npu_cache_clear(&server->cache);
    npu_api_destroy(server);
}
