/* How far long work has come: a bar on a terminal, and in a log a line now and then. */
#ifndef CLI_METER_H
#define CLI_METER_H

#include <gpnpu.h>
#include <stdint.h>

/* `free_count` of those done took no time, and so say nothing of the time that is left. `remark`
 * follows the count. Work that is soon over shows nothing, unless it is a sweep on a terminal. */
void cli_meter_show(const gpnpu_progress *progress, uint64_t free_count, const char *remark);

/* Starts the clock. On a terminal the bar appears after so long. */
void cli_meter_start(double quiet_seconds);

/* Takes the bar off the terminal. Whatever else prints there calls it first. */
void cli_meter_erase(void);

#endif
