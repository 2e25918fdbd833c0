#include "explore/slurm.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOT_FOUND_STATUS = 127 };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

const char *npu_sbatch_option(npu_scope *scope, const char *typed)
{
    static const char *const reserved[] = {"array",    "chdir", "error",     "output", "open-mode",
                                           "parsable", "quiet", "test-only", "wait",   "wrap"};
    const char *name = starts_with(typed, "--") ? typed + 2 : typed;
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz-");
    if (!length || *name == '-' || (name[length] && name[length] != '='))
        npu_throw(scope, NPU_ERR_INVALID,
                  "found '%s'; expected one long option of sbatch, such as partition=short", typed);
    /* sbatch takes abbreviations. */
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
        if (strncmp(name, reserved[i], length) == 0)
            npu_throw(scope, NPU_ERR_INVALID,
                      "sbatch's --%s would keep the sweep from following its shards; leave it out",
                      reserved[i]);
    return npu_format(scope, "--%s", name);
}

/* Without the variables that would hide the job from squeue or scancel, or make sbatch wait. */
static npu_words begin_command(npu_scope *scope, const char *tool)
{
    npu_words words = {0};
    NPU_WORDS(scope, &words, "/usr/bin/env", "-u", "SBATCH_WAIT");
    for (char **each = environ; *each; each++)
        if (starts_with(*each, "SQUEUE_") || starts_with(*each, "SCANCEL_"))
            NPU_WORDS(scope, &words, "-u",
                      npu_format(scope, "%.*s", (int)strcspn(*each, "="), *each));
    NPU_WORDS(scope, &words, tool);
    return words;
}

typedef struct {
    const npu_words *command;
    npu_process_result result;
} invocation;

static void invoke(npu_scope *scope, void *user)
{
    invocation *call = user;
    call->result = npu_process_run(scope, call->command);
}

/* Ctrl-C reaches the tool too, and must not end it between making a job and naming it. */
static npu_process_result run_undisturbed(npu_scope *scope, const npu_words *command)
{
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    invocation call = {.command = command};
    npu_status status = npu_scope_run(scope->arena, scope->err, invoke, &call);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    npu_check(scope, status);
    return call.result;
}

static _Noreturn void refuse(npu_scope *scope, npu_status status, const char *tool,
                             const npu_process_result *result)
{
    if (result->status == NOT_FOUND_STATUS)
        npu_throw(scope, NPU_ERR_HOST,
                  "a sweep on Slurm needs %s, and the PATH has none; start it where jobs are "
                  "submitted",
                  tool);
    char *said = npu_format(scope, "%s", (const char *)result->errors.data);
    for (char *end = said; (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    npu_throw(scope, status, "%s failed with status %d: %s", tool, result->status, said);
}

/* sbatch prints "ID" or "ID;CLUSTER", perhaps among lines that a site adds. */
static npu_slurm_job read_job(npu_scope *scope, const char *output)
{
    npu_slurm_job job = {0};
    for (const char *line = output; *line; line += *line == '\n') {
        int digits = (int)strspn(line, "0123456789"), length = (int)strcspn(line, "\n");
        if (digits && (digits == length || line[digits] == ';')) {
            int start = digits + (digits < length);
            snprintf(job.id, sizeof job.id, "%.*s", digits, line);
            snprintf(job.cluster, sizeof job.cluster, "%.*s", length - start, line + start);
        }
        line += length;
    }
    if (!*job.id)
        npu_throw(scope, NPU_ERR_INVALID, "sbatch named no job; check the options given to it");
    return job;
}

/* sbatch does not say that an array is too long, or what the limit is. */
static _Noreturn void refuse_array(npu_scope *scope, const char *tasks)
{
    static const char *const limits[] = {"MaxArraySize", "max_array_tasks"};
    npu_words words = begin_command(scope, "scontrol");
    NPU_WORDS(scope, &words, "show", "config");
    const char *settings = (const char *)npu_process_run(scope, &words).output.data;
    npu_text found = {.scope = scope};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        const char *setting = strstr(settings, limits[i]),
                   *equals = setting ? strchr(setting, '=') : NULL;
        if (equals)
            npu_text_printf(&found, ", where %s is %ld", limits[i], strtol(equals + 1, NULL, 10));
    }
    npu_throw(
        scope, NPU_ERR_INVALID,
        "a job array of tasks %.*s is too long for this cluster%s; give fewer --shards, which "
        "then run more points each",
        (int)strcspn(tasks, "%"), tasks, npu_text_string(&found));
}

npu_slurm_job npu_slurm_submit(npu_scope *scope, const npu_words *options, const char *tasks,
                               const char *log, const npu_words *script)
{
    npu_words words = begin_command(scope, "sbatch");
    NPU_WORDS(scope, &words, "--parsable", "--job-name=gpnpu-sweep");
    npu_words_add(scope, &words, options->items, options->count);
    /* The repeated word is for a last option that lacks its value to swallow. */
    NPU_WORDS(scope, &words, "--parsable", "--open-mode=append",
              npu_format(scope, "--array=%s", tasks), npu_format(scope, "--output=%s", log),
              npu_format(scope, "--error=%s", log));
    npu_words_add(scope, &words, script->items, script->count);
    npu_process_result result = run_undisturbed(scope, &words);
    if (result.status && strstr((const char *)result.errors.data, "Invalid job array"))
        refuse_array(scope, tasks);
    if (result.status) {
        bool is_down = strstr((const char *)result.errors.data, "Unable to contact");
        refuse(scope, is_down ? NPU_ERR_HOST : NPU_ERR_INVALID, "sbatch", &result);
    }
    return read_job(scope, (const char *)result.output.data);
}

static npu_words begin_job_command(npu_scope *scope, const char *tool, const npu_slurm_job *job)
{
    npu_words words = begin_command(scope, tool);
    if (*job->cluster)
        NPU_WORDS(scope, &words, "--clusters", job->cluster);
    return words;
}

npu_slurm_state npu_slurm_ask(npu_scope *scope, const npu_slurm_job *job)
{
    npu_words words = begin_job_command(scope, "squeue", job);
    NPU_WORDS(scope, &words, "--all", "--noheader", "--format=task=%t %r", "--jobs", job->id);
    npu_process_result result = npu_process_run(scope, &words);
    /* Slurm forgets a job soon after its end. */
    if (result.status && !strstr((const char *)result.errors.data, "Invalid job id"))
        refuse(scope, NPU_ERR_HOST, "squeue", &result);
    static const char waiting[] = "task=PD ";
    npu_slurm_state state = {0};
    for (const char *task = (const char *)result.output.data; (task = strstr(task, "task="));
         task++) {
        if (!starts_with(task, waiting))
            return (npu_slurm_state){.is_active = true};
        const char *reason = task + strlen(waiting);
        state.is_active = true;
        if (!starts_with(reason, "None\n"))
            state.pending = npu_phrase_of("job %s is pending: %.*s", job->id,
                                          (int)strcspn(reason, "\n"), reason);
    }
    return state;
}

void npu_slurm_cancel(npu_scope *scope, const npu_slurm_job *job)
{
    npu_words words = begin_job_command(scope, "scancel", job);
    NPU_WORDS(scope, &words, "--quiet", job->id);
    npu_process_result result = run_undisturbed(scope, &words);
    if (result.status)
        refuse(scope, NPU_ERR_HOST, "scancel", &result);
}
