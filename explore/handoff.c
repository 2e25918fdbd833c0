#include "explore/handoff.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "explore/workers.h"
#include "prof/store/merge.h"

/* A shard that is killed loses what it has not handed in. Copying takes a twentieth of its time at
 * most. */
enum { COPY_PAUSE_SECONDS = 5, PAUSE_PER_COPY = 20 };

/* Each file is this line, and then a hexadecimal number on each line. */
#define HEADING "gpnpu-shard 1\n"

typedef NPU_VEC(uint64_t) numbers;

static void write_numbers(npu_scope *scope, const char *path, const uint64_t *items, size_t count)
{
    npu_text text = {.scope = scope};
    npu_text_put(&text, HEADING);
    for (size_t i = 0; i < count; i++)
        npu_text_printf(&text, "%" PRIx64 "\n", items[i]);
    npu_check(scope, npu_file_write(path, text.data, text.size, scope->err));
}

static numbers read_numbers(npu_scope *scope, const char *path)
{
    npu_bytes bytes;
    npu_check(scope, npu_file_map(&bytes, path, scope->arena, scope->err));
    npu_text text = {.scope = scope};
    npu_text_append(&text, bytes.data, bytes.size);
    const char *next = npu_text_string(&text);
    if (strncmp(next, HEADING, strlen(HEADING)) != 0)
        npu_throw(scope, NPU_ERR_INVALID, "'%s' was not written by this version of gpnpu", path);
    numbers found = {0};
    next += strlen(HEADING);
    for (char *end; *next; next = end + 1) {
        NPU_PUSH(scope, &found, strtoull(next, &end, 16));
        if (end == next || *end != '\n')
            npu_throw(scope, NPU_ERR_INVALID, "'%s' is damaged", path);
    }
    return found;
}

const char *npu_handoff_path(npu_scope *scope, const char *folder, size_t shard, const char *kind)
{
    return npu_format(scope, "%s/%zu.%s", folder, shard, kind);
}

void npu_handoff_write_known(npu_scope *scope, const char *folder, const npu_known_points *known)
{
    uint64_t *points = NPU_NEW(scope, uint64_t, known->count);
    for (size_t i = 0; i < known->count; i++)
        points[i] = known->entries[i].point;
    write_numbers(scope, npu_format(scope, "%s/known", folder), points, known->count);
}

typedef struct {
    gpnpu_sweep *sweep;
    npu_known_points known;
    const char *path, *store_path;
    uint64_t done, copied;
    time_t written_at, copy_due;
} reporter;

static void write_progress(npu_scope *scope, void *user)
{
    const reporter *r = user;
    write_numbers(scope, r->path, &r->done, 1);
}

/* A copy that fails stops nothing, since the last one must work. */
static void hand_in_when_due(reporter *r, size_t simulated)
{
    time_t start = time(NULL);
    if (simulated == r->copied || start < r->copy_due)
        return;
    npu_error ignored;
    npu_store_export(r->sweep->scratch, r->store_path, &ignored);
    r->copied = simulated;
    r->copy_due = start + COPY_PAUSE_SECONDS + PAUSE_PER_COPY * (time(NULL) - start);
}

/* At most once a second, to spare the file server. Progress that cannot be written stops nothing.
 */
static void report(const gpnpu_sweep_progress *progress, void *user)
{
    reporter *r = user;
    hand_in_when_due(r, progress->done - progress->reused);
    if (progress->done == r->done || time(NULL) == r->written_at)
        return;
    r->done = progress->done;
    npu_error ignored;
    npu_scope_run(NULL, &ignored, write_progress, r);
    r->written_at = time(NULL);
}

typedef struct {
    npu_store *into, *from;
    npu_unless unless;
} merger;

static void merge(npu_scope *scope, void *user)
{
    const merger *job = user;
    npu_merge_stores(scope, job->into, job->from, (npu_query){0}, job->unless);
}

void npu_handoff_merge(npu_scope *scope, npu_store *into, const char *folder, size_t shard,
                       npu_unless unless)
{
    const char *path = npu_handoff_path(scope, folder, shard, "db");
    if (access(path, F_OK) != 0)
        return;
    merger job = {into, .unless = unless};
    npu_check(scope, npu_store_open_unshared(&job.from, path, scope->err));
    npu_status status = npu_scope_run(NULL, scope->err, merge, &job);
    npu_store_close(job.from);
    npu_check(scope, status);
}

static void work(npu_scope *scope, void *user)
{
    reporter *r = user;
    npu_sweep_work(scope, r->sweep, r->sweep->scratch, &r->known, report, r);
}

void npu_handoff_work(npu_scope *scope, gpnpu_sweep *sweep, const char *folder)
{
    numbers elsewhere = read_numbers(scope, npu_format(scope, "%s/known", folder));
    npu_handoff_merge(scope, sweep->scratch, folder, sweep->shard, NPU_UNLESS_SAME_POINT);
    reporter r = {sweep, npu_list_known_points(scope, sweep->scratch, sweep->options.tag, false),
                  npu_handoff_path(scope, folder, sweep->shard, "progress"),
                  .store_path = npu_handoff_path(scope, folder, sweep->shard, "db")};
    npu_add_known_points(scope, &r.known, elsewhere.items, elsewhere.count);
    npu_status status = npu_scope_run(NULL, scope->err, work, &r);
    npu_error failure;
    if (npu_store_export(sweep->scratch, r.store_path, &failure) != NPU_OK && status == NPU_OK)
        npu_throw(scope, failure.status, "%s", failure.message);
    npu_check(scope, status);
    uint64_t *points = NPU_NEW(scope, uint64_t, sweep->point_count);
    for (size_t i = 0; i < sweep->point_count; i++)
        points[i] = sweep->points[i].identity;
    write_numbers(scope, npu_handoff_path(scope, folder, sweep->shard, "done"), points,
                  sweep->point_count);
    sweep->point_count = 0;
}

size_t npu_handoff_read_progress(npu_scope *scope, const char *folder, size_t shard)
{
    /* It never throws: on a network file system, a file that is being replaced may not be read. */
    FILE *file = fopen(npu_handoff_path(scope, folder, shard, "progress"), "re");
    if (!file)
        return 0;
    char text[64] = "";
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    return size > strlen(HEADING) ? strtoull(text + strlen(HEADING), NULL, 16) : 0;
}

bool npu_handoff_read_done(npu_scope *scope, gpnpu_sweep *sweep, const char *folder, size_t shard,
                           size_t shard_count)
{
    const char *path = npu_handoff_path(scope, folder, shard, "done");
    if (access(path, F_OK) != 0)
        return false;
    numbers points = read_numbers(scope, path);
    size_t expected = (sweep->point_count + shard_count - 1 - shard) / shard_count;
    if (points.count != expected)
        npu_throw(scope, NPU_ERR_INVALID, "shard %zu ran %zu points; expected %zu", shard,
                  points.count, expected);
    for (size_t i = 0; i < points.count; i++)
        sweep->points[shard + i * shard_count].identity = points.items[i];
    return true;
}
