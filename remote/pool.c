#include "remote/pool.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/math.h"
#include "remote/tracker.h"

/* A server that is only slow is tried again after a rest, with twice the patience. */
enum { FIRST_PATIENCE_MS = 1000, REST_MS = 2000, PAUSE_MS = 100 };

typedef struct {
    const char *address;
    int64_t patience_ms, rests_until_ms;
} candidate;

typedef struct {
    npu_scope *keeper; /* of what outlasts one attempt */
    const gpnpu_options *options;
    npu_security security;
    npu_address tracker;
    const char *key;
    int64_t give_up_ms;
    bool may_wait; /* the user asked to, or the pool is known: it is no mistyped name */
    NPU_VEC(candidate) candidates;
    candidate *tried;       /* by the latest attempt; or NULL */
    npu_connection *server; /* NULL until one has answered */
} search;

npu_connection *npu_reach_server(npu_scope *scope, const gpnpu_options *options,
                                 npu_address address, npu_security security, int64_t patience_ms)
{
    npu_connection *server = npu_connection_new(
        scope, npu_format(scope, "the server %s", npu_address_text(scope, address)), options);
    server->patience_ms = patience_ms;
    npu_connection_connect(scope, server, address, security.context);
    npu_greet(scope, server, security, false);
    server->patience_ms = NPU_PATIENCE_MS;
    return server;
}

static candidate *candidate_at(search *job, const char *address)
{
    for (size_t i = 0; i < job->candidates.count; i++)
        if (strcmp(job->candidates.items[i].address, address) == 0)
            return &job->candidates.items[i];
    NPU_PUSH(job->keeper, &job->candidates,
             (candidate){npu_format(job->keeper, "%s", address), FIRST_PATIENCE_MS, 0});
    return NPU_END(job->candidates) - 1;
}

static void attempt(npu_scope *scope, void *user)
{
    search *job = user;
    npu_connection *tracker =
        npu_tracker_connect(scope, job->tracker, NPU_PATIENCE_MS, job->options);
    npu_pool_state pool = npu_tracker_survey(scope, tracker, job->key);
    job->may_wait |= pool.is_known;
    if (!pool.has_server)
        npu_throw(scope, job->may_wait ? NPU_ERR_HOST : NPU_ERR_INVALID,
                  "%s has no server with the key '%s'; it has %s", tracker->peer, job->key,
                  pool.other_keys);
    int64_t left_ms = npu_round_up(npu_max(job->give_up_ms - npu_now_ms(), 1), 1000);
    npu_address address = npu_tracker_request(scope, tracker, job->key, left_ms);
    candidate *offered = candidate_at(job, npu_address_text(scope, address));
    if (npu_now_ms() < offered->rests_until_ms)
        return;
    job->tried = offered;
    job->server =
        npu_reach_server(scope, job->options, address, job->security, offered->patience_ms);
}

static void free_arena(void *arena)
{
    npu_arena_free(arena);
}

static void tell_of_wait(npu_scope *scope, const gpnpu_options *options, const char *cause)
{
    const char *line =
        npu_format(scope, "%s; waiting for another server\n", npu_api_printable(scope, cause));
    if (options->printer.write)
        options->printer.write(options->printer.user, GPNPU_LOG, line, strlen(line));
}

npu_connection *npu_reach_pool(npu_scope *scope, const gpnpu_options *options,
                               npu_security security, int64_t wait_s)
{
    search job = {scope,
                  options,
                  security,
                  .key = npu_tracker_key(scope, options->remote.key),
                  .give_up_ms = npu_now_ms() + wait_s * 1000,
                  .may_wait = options->remote.wait_s != 0};
    job.tracker = npu_tracker_address(scope, options->remote.tracker);
    npu_arena *arena = NPU_NEW(scope, npu_arena, 1);
    if (!npu_arena_defer(scope->arena, free_arena, arena))
        npu_throw_memory(scope);
    const char *cause = "";
    do {
        job.tried = NULL;
        npu_status status = npu_scope_run(arena, scope->err, attempt, &job);
        if (job.server)
            return job.server;
        npu_arena_free(arena);
        if (status == NPU_OK)
            continue;
        if (status != NPU_ERR_HOST || !job.may_wait)
            npu_check(scope, status);
        if (strcmp(cause, scope->err->message) != 0) {
            cause = npu_format(scope, "%s", scope->err->message);
            if (npu_now_ms() < job.give_up_ms)
                tell_of_wait(scope, options, cause);
        }
        if (job.tried) {
            job.tried->patience_ms = npu_min(2 * job.tried->patience_ms, NPU_PATIENCE_MS);
            job.tried->rests_until_ms = npu_now_ms() + REST_MS;
            /* Its silence must not use up the time in which a free one would have been found. */
            if (job.tried->patience_ms == 2 * FIRST_PATIENCE_MS)
                job.give_up_ms = npu_max(job.give_up_ms, npu_now_ms() + FIRST_PATIENCE_MS);
        } else {
            poll(NULL, 0, PAUSE_MS);
        }
        if (options->poll && options->poll(options->poll_user))
            npu_throw(scope, NPU_ERR_INTERRUPTED, "interrupted while waiting for a server");
    } while (npu_now_ms() < job.give_up_ms);
    npu_throw(scope, NPU_ERR_HOST, "no server was free for %d s, and --wait allows longer: %s",
              (int)wait_s, cause);
}
