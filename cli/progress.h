/* A sweep's progress. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <gpnpu.h>

typedef struct {
    size_t total, done, reused, failed, grid, estimated;
    char first_failure[sizeof((gpnpu_error *)0)->message];
    char pending[256]; /* the latest reason that was shown */
} cli_progress;

void cli_progress_begin(cli_progress *progress);
gpnpu_sweep_listener cli_progress_update;

/* Says how many points failed or came from the store, if any did. */
void cli_progress_summarize(const cli_progress *progress);

#endif
