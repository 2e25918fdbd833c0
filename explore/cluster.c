#include "explore/cluster.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "explore/handoff.h"
#include "explore/slurm.h"

enum { DEFAULT_SHARDS = 16, DEFAULT_RETRIES = 2, TICK_NS = 100000000, LOG_TAIL_BYTES = 600 };
/* Asking loads the controller, so the pause grows with the time already waited. */
enum { SHORTEST_PAUSE_TICKS = 2, LONGEST_PAUSE_TICKS = 100, WAITED_PER_PAUSE = 10 };
enum { SILENCE_SECONDS = 300, CANCEL_SECONDS = 10 };
/* Every job is pending for a moment. */
enum { UNREMARKED_TICKS = 30 };

/* The user's words are its arguments, and never part of its text. */
static const char script_text[] =
    "#!/bin/sh\n"
    "folder=$1 shards=$2 program=$3 shard=$SLURM_ARRAY_TASK_ID\n"
    "shift 3\n"
    "export " NPU_HANDOFF_VARIABLE "=\"$folder\"\n"
    "exec \"$program\" sweep --shard \"$shard/$shards\" --no-db \\\n"
    "    --jobs \"${SLURM_CPUS_ON_NODE:-1}\" \"$@\" >/dev/null 2>>\"$folder/$shard.log\"\n";

typedef struct {
    gpnpu_sweep *sweep;
    npu_store *store;
    gpnpu_sweep_listener *listener;
    void *user;
    char folder[32];
    npu_known_points known; /* before the sweep */
    size_t shard_count, unfinished, submissions;
    bool *is_done;
    npu_slurm_job job;  /* while it may be active */
    npu_phrase pending; /* as npu_slurm_state has it */
    gpnpu_sweep_progress progress;
} campaign;

/* In an arena of its own, since a wait may last for days. */
static npu_status attempt(void (*body)(npu_scope *, void *), campaign *c, npu_error *err)
{
    return npu_scope_run(NULL, err, body, c);
}

static void tell(const campaign *c, const gpnpu_sweep_progress *progress)
{
    if (c->listener)
        c->listener(progress, c->user);
}

/* Where Slurm's own words on a shard go. It would expand the working folder's path as a pattern. */
static const char *log_pattern(npu_scope *scope, const campaign *c)
{
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here) || strpbrk(here, "%\\"))
        return "/dev/null";
    return npu_format(scope, "%s/%s/%%a.log", here, c->folder);
}

static void submit(npu_scope *scope, campaign *c)
{
    npu_text tasks = {.scope = scope};
    for (size_t shard = 0; shard < c->shard_count; shard++) {
        if (c->is_done[shard])
            continue;
        size_t first = shard;
        while (shard + 1 < c->shard_count && !c->is_done[shard + 1])
            shard++;
        npu_text_printf(&tasks, "%s%zu-%zu", tasks.size ? "," : "", first, shard);
    }
    const npu_cluster_settings *settings = &c->sweep->cluster;
    if (settings->throttle)
        npu_text_printf(&tasks, "%%%zu", settings->throttle);
    npu_words script = {0};
    NPU_WORDS(scope, &script, npu_format(scope, "%s/shard.sh", c->folder), c->folder,
              npu_format(scope, "%zu", c->shard_count));
    npu_words_add(scope, &script, settings->command.items, settings->command.count);
    npu_check(scope,
              npu_file_write(script.items[0], script_text, sizeof script_text - 1, scope->err));
    c->job = npu_slurm_submit(scope, &settings->sbatch, npu_text_string(&tasks),
                              log_pattern(scope, c), &script);
    c->submissions++;
}

static void ask_slurm(npu_scope *scope, void *user)
{
    campaign *c = user;
    npu_slurm_state state = npu_slurm_ask(scope, &c->job);
    c->pending = state.pending;
    if (!state.is_active)
        c->job = (npu_slurm_job){0};
}

static void read_shards(npu_scope *scope, void *user)
{
    campaign *c = user;
    /* Opening the folder makes an NFS client forget which files it found missing. */
    DIR *folder = opendir(c->folder);
    if (folder)
        closedir(folder);
    c->progress.done = 0;
    for (size_t shard = 0; shard < c->shard_count; shard++) {
        if (!c->is_done[shard]) {
            c->is_done[shard] =
                npu_handoff_read_done(scope, c->sweep, c->folder, shard, c->shard_count);
            c->unfinished -= c->is_done[shard];
        }
        if (c->is_done[shard])
            c->progress.done +=
                (c->sweep->point_count + c->shard_count - 1 - shard) / c->shard_count;
        else
            c->progress.done += npu_handoff_read_progress(scope, c->folder, shard);
    }
}

static void tick(void)
{
    nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
}

static void heed_interrupt(npu_scope *scope, const campaign *c)
{
    const gpnpu_options *options = &c->sweep->options;
    if (options->poll && options->poll(options->poll_user))
        npu_throw(scope, NPU_ERR_INTERRUPTED, "the sweep was interrupted");
}

static void await_job(npu_scope *scope, campaign *c)
{
    time_t answered = time(NULL);
    for (size_t ticks = 0, due = 0, pending_ticks = 0; *c->job.id; ticks++) {
        pending_ticks = *c->pending.text ? pending_ticks + 1 : 0;
        c->progress.pending = pending_ticks > UNREMARKED_TICKS ? c->pending.text : NULL;
        tell(c, &c->progress);
        tick();
        heed_interrupt(scope, c);
        if (ticks < due)
            continue;
        size_t pause = SHORTEST_PAUSE_TICKS + ticks / WAITED_PER_PAUSE;
        due = ticks + (pause < LONGEST_PAUSE_TICKS ? pause : LONGEST_PAUSE_TICKS);
        npu_status status = attempt(ask_slurm, c, scope->err);
        if (status == NPU_OK)
            answered = time(NULL);
        else if (time(NULL) - answered > SILENCE_SECONDS)
            npu_check(scope, status);
        npu_check(scope, attempt(read_shards, c, scope->err));
    }
}

static const char *last_logged(npu_scope *scope, const char *path)
{
    npu_bytes log;
    if (npu_file_map(&log, path, scope->arena, scope->err) != NPU_OK)
        return "it wrote no log; the nodes must share this folder";
    size_t end = log.size - (log.size && log.data[log.size - 1] == '\n'), start = end;
    while (start && log.data[start - 1] != '\n' && end - start < LOG_TAIL_BYTES)
        start--;
    return start == end ? "its log is empty"
                        : npu_format(scope, "its log ends: %.*s", (int)(end - start),
                                     (const char *)log.data + start);
}

static void run_shards(npu_scope *scope, void *user)
{
    campaign *c = user;
    const npu_cluster_settings *settings = &c->sweep->cluster;
    size_t tries = settings->tries ? settings->tries : 1 + DEFAULT_RETRIES;
    npu_handoff_write_known(scope, c->folder, &c->known);
    while (c->unfinished && c->submissions < tries) {
        heed_interrupt(scope, c);
        submit(scope, c);
        await_job(scope, c);
    }
    for (size_t shard = 0; shard < c->shard_count; shard++)
        if (!c->is_done[shard])
            npu_throw(scope, NPU_ERR_HOST,
                      "%zu of %zu shards did not finish in %zu %s. The first is shard %zu, and %s",
                      c->unfinished, c->shard_count, tries, tries == 1 ? "try" : "tries", shard,
                      last_logged(scope, npu_handoff_path(scope, c->folder, shard, "log")));
}

static void cancel(npu_scope *scope, void *user)
{
    campaign *c = user;
    npu_slurm_cancel(scope, &c->job);
    for (time_t start = time(NULL); *c->job.id && time(NULL) - start < CANCEL_SECONDS; tick())
        ask_slurm(scope, c);
}

/* Finds in the store each point that a shard has named, so that none is compiled here. */
static void adopt_points(npu_scope *scope, const campaign *c)
{
    gpnpu_sweep *sweep = c->sweep;
    npu_known_points stored = npu_list_known_points(scope, c->store, sweep->options.tag, false);
    for (size_t shard = 0; shard < c->shard_count; shard++) {
        for (size_t i = shard; c->is_done[shard] && i < sweep->point_count; i += c->shard_count) {
            npu_sweep_point *point = &sweep->points[i];
            point->id = npu_find_known_point(&stored, point->identity);
            if (!point->id)
                npu_throw(scope, NPU_ERR_HOST, "a point of shard %zu is in no store", shard);
            point->store = c->store;
        }
    }
}

typedef struct {
    int64_t id;
    const char *reason;
} failure;

typedef NPU_VEC(failure) failure_list;

static void collect_failure(npu_scope *scope, const npu_record *record, void *user)
{
    NPU_PUSH(scope, (failure_list *)user, (failure){(int64_t)record->id, record->error});
}

static int by_id(const void *first, const void *second)
{
    const failure *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

static void tell_totals(npu_scope *scope, campaign *c)
{
    const gpnpu_sweep *sweep = c->sweep;
    gpnpu_sweep_progress totals = {.total = sweep->point_count};
    gpnpu_error first_failure;
    failure_list failures = {0};
    npu_query query = {.tag = sweep->options.tag, .only_failed = true, .summary = true};
    npu_check(scope, npu_store_select(c->store, &query, collect_failure, &failures, scope->arena,
                                      scope->err));
    for (size_t i = 0; i < sweep->point_count; i++) {
        const npu_sweep_point *point = &sweep->points[i];
        if (!point->store)
            continue;
        failure wanted = {.id = point->id};
        const failure *failed =
            failures.count ? bsearch(&wanted, failures.items, failures.count, sizeof wanted, by_id)
                           : NULL;
        totals.done++;
        totals.reused += !failed && npu_find_known_point(&c->known, point->identity);
        if (failed)
            npu_count_failure(&totals, &first_failure, failed->reason);
    }
    tell(c, &totals);
}

static void gather(npu_scope *scope, void *user)
{
    campaign *c = user;
    /* A shard may have finished since the last look. */
    read_shards(scope, c);
    npu_unless unless = c->sweep->rerun ? NPU_UNLESS_SAME_RUN : NPU_UNLESS_SAME_POINT;
    for (size_t shard = 0; shard < c->shard_count; shard++)
        npu_handoff_merge(scope, c->store, c->folder, shard, unless);
    adopt_points(scope, c);
    tell_totals(scope, c);
}

/* Whatever ended the sweep, its job is cancelled and its finished points are kept. */
static void wind_up(npu_scope *scope, campaign *c, npu_error *outcome)
{
    npu_error later;
    if (*c->job.id && attempt(cancel, c, &later) != NPU_OK)
        npu_throw(scope, NPU_ERR_HOST, "job %s may still be running, in %s: %s", c->job.id,
                  c->folder, later.message);
    if (attempt(gather, c, &later) != NPU_OK)
        npu_throw(scope, later.status, "%s. 'gpnpu merge %s/*.db' recovers the points",
                  later.message, c->folder);
    bool shards_failed =
        c->submissions && outcome->status != NPU_OK && outcome->status != NPU_ERR_INTERRUPTED;
    if (shards_failed)
        npu_throw(scope, outcome->status, "%s. The logs are in %s", outcome->message, c->folder);
    if (!*c->job.id)
        npu_remove_folder(c->folder);
    *scope->err = *outcome;
    npu_check(scope, outcome->status);
}

void npu_sweep_work_on_cluster(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store,
                               const npu_known_points *known, gpnpu_sweep_listener *listener,
                               void *user)
{
    size_t shards = sweep->cluster.shards ? sweep->cluster.shards : DEFAULT_SHARDS;
    campaign c = {sweep, store ? store : sweep->scratch, listener,
                  user,  .folder = "gpnpu-slurm-XXXXXX", .progress.total = sweep->point_count};
    c.shard_count = c.unfinished = shards < sweep->point_count ? shards : sweep->point_count;
    c.is_done = NPU_NEW(scope, bool, c.shard_count);
    c.known = *known;
    if (!mkdtemp(c.folder))
        npu_check(scope, npu_fail_file(scope->err, errno, "make the shards' folder in", "."));
    npu_error outcome;
    outcome.status = attempt(run_shards, &c, &outcome);
    wind_up(scope, &c, &outcome);
}
