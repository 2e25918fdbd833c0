/* The machine's timing: it turns events into cycles by the rules of docs/timing.md. */
#ifndef NPU_SIM_TIMING_TIMING_H
#define NPU_SIM_TIMING_TIMING_H

#include "base/arena.h"
#include "hw/event.h"
#include "hw/profile.h"
#include "sim/timing/issue.h"
#include "sim/trace/recording.h"

typedef struct npu_timing npu_timing;

/* Without `timeline` the profile has no spans or bins. The cycles are the same. */
npu_status npu_timing_create(npu_timing **out, const npu_hw *hw, size_t region_count, bool timeline,
                             npu_error *err);
void npu_timing_free(npu_timing *timing);

/* For all cores. The order in which their events arrive changes no cycle. */
npu_event_sink npu_timing_sink(npu_timing *timing);

/* Before it is given a recording's events. That saves time, and changes no result. */
void npu_timing_expect(npu_timing *timing, const npu_recording *recording);

/* How far a core has come. */
typedef struct {
    int64_t cycle;
    uint32_t region;
    uint64_t region_cycles; /* that it has spent there, over all its visits */
} npu_progress;

npu_progress npu_timing_progress(const npu_timing *timing, size_t core);
/* The same of the region in which any core has spent most, even if it has left it since. */
npu_progress npu_timing_longest_region(const npu_timing *timing);

/* Tells the observer of every instruction from now on. */
void npu_timing_observe(npu_timing *timing, npu_issue_observer observer);

/* Lets all work end. The profile's arrays belong to `arena`. */
npu_status npu_timing_finish(npu_timing *timing, npu_profile *profile, npu_arena *arena,
                             npu_error *err);

/* In place of one program's events from the sink, each core may run recorded programs of its own,
 * which contend for external memory by the same rules.
 *
 * This starts a recording, which must last until it ends, on idle cores: one bit for each of its
 * own. `cycle` is no earlier than where npu_timing_advance last stopped. */
npu_status npu_timing_start(npu_timing *timing, uint64_t cores, int64_t cycle,
                            const npu_recording *recording, size_t region_count, npu_error *err);

typedef struct {
    bool found;
    size_t core; /* the first of those that are idle again */
    int64_t cycle;
    npu_region_profile total; /* of all its cores and regions */
} npu_program_end;

/* Stops where the first of those programs ends, or in cycle `limit` if none has by then. After a
 * failure the timing can only be freed. */
npu_status npu_timing_advance(npu_timing *timing, int64_t limit, npu_program_end *end,
                              npu_error *err);

#endif
