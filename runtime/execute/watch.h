/* Watches a run as it is timed: its text, log, heartbeat, cycle limit and interruption. */
#ifndef NPU_RUNTIME_EXECUTE_WATCH_H
#define NPU_RUNTIME_EXECUTE_WATCH_H

#include "runtime/options/options.h"
#include "sim/timing/timing.h"

typedef struct {
    const npu_program *program;
    const gpnpu_options *options;
    npu_timing *timing;
    npu_event_sink timed;
    size_t core_count;
    uint64_t region_max_cycles, wave_max_cycles; /* the second while work-items run */
    int64_t next_heartbeat, next_poll_ms;
    /* For each stream: the bytes that this attempt has made, and the most that any has. */
    uint64_t made[GPNPU_LOG + 1], printed[GPNPU_LOG + 1];
} npu_watch;

/* The watch is zeroed, or has seen part of the same run, whose text it will not print again. */
void npu_watch_begin(npu_watch *watch, const npu_program *program, const npu_hw *hw,
                     npu_timing *timing, const gpnpu_options *options);

/* It passes the events on to the timing. */
npu_event_sink npu_watch_sink(npu_watch *watch);
npu_console npu_watch_console(npu_watch *watch);

#endif
