#include "prof/store/unmerged.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "prof/store/merge.h"

#define FOLDER_ENDING "-unmerged"
/* Of a sweep's points, which are needless if another has stored them meanwhile. */
#define POINTS_ENDING ".points.db"

/* Whoever catches up removes the empty folder, perhaps just as a file is to go in. */
enum { TRIES = 3 };

typedef struct {
    npu_lock_wait *wait;
    const npu_batch *batch;
    npu_store *store, *other;
    struct dirent **files;
    int file_count;
} errand;

static const char *folder_of(npu_scope *scope, const errand *job)
{
    return npu_format(scope, "%s" FOLDER_ENDING, job->wait->path);
}

static void write_batch(npu_scope *scope, void *user)
{
    errand *job = user;
    /* Copies, since their ids there are of no use to the caller. */
    npu_record **copies = NPU_NEW(scope, npu_record *, job->batch->count);
    for (size_t i = 0; i < job->batch->count; i++)
        copies[i] = npu_copy(scope, job->batch->records[i], 1, sizeof(npu_record));
    npu_check(scope, npu_store_open_scratch(&job->other, scope->err));
    npu_check(scope, npu_store_add_all(job->other, &(npu_batch){copies, .count = job->batch->count},
                                       scope->err));
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const char *folder = folder_of(scope, job);
    const char *path =
        npu_format(scope, "%s/%lld%09ld-%ld%s", folder, (long long)now.tv_sec, now.tv_nsec,
                   (long)getpid(), job->batch->unless ? POINTS_ENDING : ".db");
    npu_status status = NPU_ERR_HOST;
    for (int tries = 0; tries < TRIES && status != NPU_OK; tries++)
        if (npu_make_folder(folder, scope->err) == NPU_OK)
            status = npu_store_export(job->other, path, scope->err);
    npu_check(scope, status);
}

void npu_store_set_aside(npu_store *store, const npu_batch *batch, npu_error *err)
{
    errand job = {npu_store_wait(store), .batch = batch};
    if (job.wait->outcome != NPU_WAIT_TIMED_OUT && job.wait->outcome != NPU_WAIT_INTERRUPTED)
        return;
    npu_error cause = *err, ignored;
    if (npu_scope_run(NULL, &ignored, write_batch, &job) == NPU_OK)
        npu_fail(err, cause.status,
                 "%s. What was kept out is in '%s" FOLDER_ENDING
                 "', and is added when the store is next used",
                 cause.message, job.wait->path);
    npu_store_close(job.other);
}

static int is_store(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && npu_has_extension(entry->d_name, ".db");
}

static const char *path_of(npu_scope *scope, const errand *job, int index)
{
    return npu_format(scope, "%s/%s", folder_of(scope, job), job->files[index]->d_name);
}

static void gather_record(npu_scope *scope, const npu_record *record, void *scratch)
{
    npu_record copy = *record;
    npu_check(scope, npu_store_add(scratch, &copy, scope->err));
}

static void gather_file(npu_scope *scope, npu_store *scratch, const char *path)
{
    npu_store *file = NULL;
    npu_arena arena = {0};
    npu_status status = npu_store_open_unshared(&file, path, scope->err);
    if (status == NPU_OK)
        status = npu_store_select(file, &(npu_query){.with_failed = true}, gather_record, scratch,
                                  &arena, scope->err);
    npu_arena_free(&arena);
    npu_store_close(file);
    /* Another process may have merged it meanwhile. */
    if (access(path, F_OK) == 0)
        npu_check(scope, status);
}

/* All at once, since equal runs of one second look alike, and only one merge tells them apart. */
static void merge_kind(npu_scope *scope, errand *job, npu_unless unless)
{
    npu_store_close(job->other);
    npu_check(scope, npu_store_open_scratch(&job->other, scope->err));
    for (int i = 0; i < job->file_count; i++)
        if (!strstr(job->files[i]->d_name, POINTS_ENDING) == (unless == NPU_UNLESS_SAME_RUN))
            gather_file(scope, job->other, path_of(scope, job, i));
    npu_merge_stores(scope, job->store, job->other, (npu_query){0}, unless);
}

/* To merge a file twice adds nothing, so several processes may do this at once. */
static void merge_files(npu_scope *scope, void *user)
{
    errand *job = user;
    job->file_count = scandir(folder_of(scope, job), &job->files, is_store, alphasort);
    if (job->file_count <= 0)
        return;
    /* Whoever kept them out may still be there, and has been waited for once. */
    job->wait->reader_stays = true;
    merge_kind(scope, job, NPU_UNLESS_SAME_POINT);
    merge_kind(scope, job, NPU_UNLESS_SAME_RUN);
    for (int i = 0; i < job->file_count; i++)
        unlink(path_of(scope, job, i));
    rmdir(folder_of(scope, job));
}

static void tell_listener(const npu_lock_wait *wait, const npu_error *cause)
{
    npu_error notice;
    npu_fail(&notice, cause->status, "the runs in '%s" FOLDER_ENDING "' are not added yet: %s",
             wait->path, cause->message);
    if (wait->listener.call)
        wait->listener.call(wait->listener.user, notice.message);
}

npu_status npu_store_catch_up(npu_store *store, npu_error *err)
{
    errand job = {npu_store_wait(store), .store = store};
    npu_status status = npu_scope_run(NULL, err, merge_files, &job);
    npu_store_close(job.other);
    for (int i = 0; i < job.file_count; i++)
        free(job.files[i]);
    free(job.files);
    job.wait->reader_stays &= job.file_count <= 0 || npu_store_is_held(store);
    if (status == NPU_ERR_INTERRUPTED)
        return status;
    if (status != NPU_OK)
        tell_listener(job.wait, err);
    return NPU_OK;
}
