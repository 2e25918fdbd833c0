#include "cli/progress.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/status.h"

enum { BAR_WIDTH = 24 };
#define ERASE_LINE "\r\x1b[K"

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void cli_progress_begin(cli_progress *progress)
{
    *progress =
        (cli_progress){.start_seconds = seconds_now(), .on_terminal = isatty(STDERR_FILENO)};
}

/* Points from the store take no time, so they say nothing of those to come. */
static void draw(const cli_progress *progress)
{
    static const char bar[BAR_WIDTH + 1] = "========================";
    int filled = (int)(BAR_WIDTH * progress->done / progress->total);
    fprintf(stderr, ERASE_LINE "[%-*.*s] %zu of %zu points", BAR_WIDTH, filled, bar, progress->done,
            progress->total);
    if (progress->failed)
        fprintf(stderr, ", %zu failed", progress->failed);
    size_t simulated = progress->done - progress->reused;
    if (simulated) {
        double each = (seconds_now() - progress->start_seconds) / (double)simulated;
        long left = (long)(each * (double)(progress->total - progress->done) + 0.5);
        fprintf(stderr, ", about %ld:%02ld left", left / 60, left % 60);
    }
}

void cli_progress_update(const gpnpu_sweep_progress *latest, void *user)
{
    cli_progress *progress = user;
    if (latest->first_failure && !progress->failed)
        snprintf(progress->first_failure, sizeof progress->first_failure, "%s",
                 latest->first_failure);
    if (latest->pending && strcmp(latest->pending, progress->pending) != 0) {
        snprintf(progress->pending, sizeof progress->pending, "%s", latest->pending);
        cli_progress_end(progress);
        cli_note("%s", latest->pending);
    }
    progress->total = latest->total;
    progress->done = latest->done;
    progress->reused = latest->reused;
    progress->failed = latest->failed;
    if (progress->on_terminal && progress->total)
        draw(progress);
}

void cli_progress_end(const cli_progress *progress)
{
    if (progress->on_terminal)
        fputs(ERASE_LINE, stderr);
}

void cli_progress_summarize(const cli_progress *progress)
{
    if (progress->reused)
        cli_note("%zu of %zu points were already in the store; --rerun simulates "
                 "them again",
                 progress->reused, progress->total);
    if (progress->failed)
        fprintf(stderr, "gpnpu: %zu of %zu points failed, the first because: %s\n",
                progress->failed, progress->total, progress->first_failure);
}
