/* A sweep's progress on a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <gpnpu.h>
#include <stdbool.h>

typedef struct {
    size_t total, done, reused, failed;
    char first_failure[sizeof((gpnpu_error *)0)->message];
    char pending[256]; /* the latest reason that was shown */
    double start_seconds;
    bool on_terminal;
} cli_progress;

void cli_progress_begin(cli_progress *progress);
gpnpu_sweep_listener cli_progress_update;
void cli_progress_end(const cli_progress *progress);

/* Says how many points failed or came from the store, if any did. */
void cli_progress_summarize(const cli_progress *progress);

#endif
