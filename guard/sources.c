#include "guard/sources.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guard/data_sets.h"

npu_source *npu_sources_add(npu_scope *scope, npu_sources *sources, const char *role,
                            const char *path)
{
    char here[PATH_MAX];
    path = *path && *path != '/' && getcwd(here, sizeof here)
               ? npu_format(scope, "%s/%s", here, path)
               : npu_format(scope, "%s", path);
    NPU_PUSH(scope, sources, (npu_source){role, path, false});
    return &sources->items[sources->count - 1];
}

void npu_sources_join(npu_scope *scope, npu_sources *sources, const npu_sources *more)
{
    for (const npu_source *each = more->items; each != NPU_END(*more); each++)
        npu_sources_add(scope, sources, each->role, each->path)->reads_expected =
            each->reads_expected;
}

typedef struct {
    struct stat wanted;
    const npu_source *source;
    const char *found;
} search;

static bool is_wanted(const search *job, const struct stat *about)
{
    return about->st_dev == job->wanted.st_dev && about->st_ino == job->wanted.st_ino;
}

static void search_folder(npu_scope *scope, search *job, const char *folder)
{
    npu_string_list files = npu_list_data_files(scope, folder);
    struct stat about;
    for (size_t i = 0; i < files.count && !job->found; i++)
        if ((job->source->reads_expected || npu_port_file_number(files.items[i], "output") < 0) &&
            stat(files.items[i], &about) == 0 && is_wanted(job, &about))
            job->found = files.items[i];
}

static void search_data(npu_scope *scope, void *user)
{
    search *job = user;
    search_folder(scope, job, job->source->path);
    npu_string_list sets = npu_list_data_sets(scope, job->source->path);
    for (size_t i = 0; i < sets.count; i++)
        search_folder(scope, job, sets.items[i]);
}

const npu_source *npu_sources_find(npu_scope *scope, const npu_sources *sources, const char *path)
{
    search job = {0};
    if (stat(path, &job.wanted) != 0 || !S_ISREG(job.wanted.st_mode))
        return NULL;
    for (job.source = sources->items; job.source != NPU_END(*sources); job.source++) {
        struct stat about;
        if (stat(job.source->path, &about) != 0)
            continue;
        if (is_wanted(&job, &about))
            return job.source;
        /* What cannot be listed is not read either. */
        if (S_ISDIR(about.st_mode) &&
            npu_scope_run(scope->arena, scope->err, search_data, &job) == NPU_ERR_HOST)
            npu_check(scope, NPU_ERR_HOST);
        if (job.found)
            return npu_copy(scope, &(npu_source){job.source->role, job.found, false}, 1,
                            sizeof(npu_source));
    }
    return NULL;
}
