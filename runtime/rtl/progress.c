#include "runtime/rtl/progress.h"

#include <string.h>

enum { FIRST_REPORT_MS = 5000, LONGEST_SILENCE_MS = 60000, QUOTED_BYTES = 600 };

typedef struct {
    npu_rtl_progress progress;
    int64_t next_report_ms;
    bool interrupted;
} follower;

void npu_rtl_say(const gpnpu_options *options, npu_phrase news)
{
    npu_phrase line = npu_phrase_of("rtl: %.180s\n", news.text);
    if (options->printer.write)
        options->printer.write(options->printer.user, GPNPU_LOG, line.text, strlen(line.text));
}

static bool follow(void *user, int64_t elapsed_ms)
{
    follower *job = user;
    const gpnpu_options *options = job->progress.options;
    if (elapsed_ms >= job->next_report_ms) {
        job->next_report_ms += elapsed_ms < LONGEST_SILENCE_MS ? elapsed_ms : LONGEST_SILENCE_MS;
        npu_rtl_say(options, job->progress.describe(job->progress.user));
    }
    job->interrupted = options->poll && options->poll(options->poll_user);
    return !job->interrupted;
}

npu_process_result npu_rtl_run_tool(npu_scope *scope, const npu_words *command, const char *task,
                                    npu_rtl_progress progress)
{
    follower job = {progress, .next_report_ms = FIRST_REPORT_MS};
    npu_process_result result = npu_process_follow(scope, command, follow, &job);
    if (job.interrupted)
        npu_throw(scope, NPU_ERR_INTERRUPTED, "interrupted while %s", task);
    if (result.status)
        npu_throw(scope, NPU_ERR_HOST, "%s failed with status %d: %.*s", task, result.status,
                  QUOTED_BYTES, (const char *)result.errors.data);
    return result;
}
