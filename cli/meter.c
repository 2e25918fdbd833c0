#include "cli/meter.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24 };
#define ERASE_LINE "\r\x1b[K"
#define DRAW_SECONDS 0.1
#define LOG_SECONDS 15.0

/* There is one standard error, and so one meter. */
static struct {
    bool on_terminal, is_drawn;
    double due;
    char activity[32];
    double began; /* that activity, */
    uint64_t done_then;
} meter;

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void cli_meter_start(double quiet_seconds)
{
    meter.on_terminal = isatty(STDERR_FILENO);
    meter.began = seconds_now();
    meter.due = meter.began + (meter.on_terminal ? quiet_seconds : LOG_SECONDS);
}

static void print_line(const gpnpu_progress *progress, double seconds_each, const char *remark)
{
    static const char bar[BAR_WIDTH + 1] = "========================";
    double share = (double)progress->done / (double)progress->total;
    if (meter.on_terminal)
        fprintf(stderr, ERASE_LINE "[%-*.*s] ", BAR_WIDTH, (int)(BAR_WIDTH * share), bar);
    else
        fputs("gpnpu: progress: ", stderr);
    fprintf(stderr, "%s%s%" PRIu64 " of %" PRIu64 " %s%s", progress->activity,
            *progress->activity ? " " : "", progress->done, progress->total, progress->units,
            remark);
    long left = (long)(seconds_each * (double)(progress->total - progress->done) + 0.5);
    if (seconds_each > 0)
        fprintf(stderr, ", about %ld:%02ld left", left / 60, left % 60);
    fputs(meter.on_terminal ? "" : "\n", stderr);
    meter.is_drawn = meter.on_terminal;
}

void cli_meter_show(const gpnpu_progress *progress, uint64_t free_count, const char *remark)
{
    double now = seconds_now();
    if (strncmp(progress->activity, meter.activity, sizeof meter.activity - 1) != 0 ||
        progress->done < meter.done_then) {
        snprintf(meter.activity, sizeof meter.activity, "%s", progress->activity);
        meter.began = now;
        meter.done_then = progress->done;
    }
    bool completes_bar = meter.is_drawn && progress->done == progress->total;
    if ((now < meter.due && !completes_bar) || !progress->total)
        return;
    meter.due = now + (meter.on_terminal ? DRAW_SECONDS : LOG_SECONDS);
    uint64_t timed = progress->done - meter.done_then - free_count;
    print_line(progress, timed ? (now - meter.began) / (double)timed : 0, remark);
}

void cli_meter_erase(void)
{
    if (meter.is_drawn)
        fputs(ERASE_LINE, stderr);
    meter.is_drawn = false;
}
