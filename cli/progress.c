#include "cli/progress.h"

#include <stdio.h>
#include <string.h>

#include "cli/meter.h"
#include "cli/status.h"

void cli_progress_begin(cli_progress *progress)
{
    *progress = (cli_progress){0};
    cli_meter_start(0);
}

void cli_progress_update(const gpnpu_sweep_progress *latest, void *user)
{
    cli_progress *progress = user;
    if (latest->first_failure && !progress->failed)
        snprintf(progress->first_failure, sizeof progress->first_failure, "%s",
                 latest->first_failure);
    if (latest->pending && strcmp(latest->pending, progress->pending) != 0) {
        snprintf(progress->pending, sizeof progress->pending, "%s", latest->pending);
        cli_note("%s", latest->pending);
    }
    progress->total = latest->total;
    progress->done = latest->done;
    progress->reused = latest->reused;
    progress->failed = latest->failed;
    progress->grid = latest->grid;
    progress->estimated = latest->estimated;
    char remark[48] = "";
    if (latest->failed)
        snprintf(remark, sizeof remark, ", %zu failed", latest->failed);
    cli_meter_show(&(gpnpu_progress){"", latest->done, latest->total,
                                     latest->grid ? "likely points" : "points"},
                   latest->reused, remark);
}

void cli_progress_summarize(const cli_progress *progress)
{
    if (progress->grid)
        cli_note(
            "the search tried %zu of %zu points; it ruled out %zu by bounds, and %zu by estimates",
            progress->done, progress->grid, progress->grid - progress->done - progress->estimated,
            progress->estimated);
    if (progress->reused)
        cli_note("%zu of %zu points were already in the store; --rerun simulates "
                 "them again",
                 progress->reused, progress->total);
    if (progress->failed)
        fprintf(stderr, "gpnpu: %zu of %zu points failed, the first because: %s\n",
                progress->failed, progress->total, progress->first_failure);
}
