/* The timing model for a libFuzzer target: it gives up on long transfers, and checks its profile.
 */
#ifndef NPU_TESTS_FUZZ_BUDGET_H
#define NPU_TESTS_FUZZ_BUDGET_H

#include "mem/requests.h"
#include "sim/timing/timing.h"
#include "tests/fuzz/fuzz.h"

enum { FUZZ_MOST_REQUESTS = 1 << 13 };

typedef struct {
    npu_timing *timing;
    npu_event_sink sink;
    bool counts_requests; /* as it must where each costs the host time */
    int64_t requests;
    npu_profile profile;
} fuzz_timing;

static inline npu_status fuzz_timing_begin(fuzz_timing *timed, const npu_program_info *info,
                                           npu_error *err)
{
    NPU_TRY(npu_timing_create(&timed->timing, &info->hw, info->region_count, true, err));
    timed->sink = npu_timing_sink(timed->timing);
    timed->counts_requests |= info->hw.structure.num_cores > 1 || npu_hw_shares_bus(&info->hw);
    return NPU_OK;
}

static inline npu_status fuzz_consume(void *user, const npu_event *events, size_t count,
                                      npu_error *err)
{
    fuzz_timing *timed = user;
    uint64_t bytes;
    for (size_t i = 0; i < count && timed->counts_requests; i++)
        if (npu_is_transfer(events[i].kind) && npu_transfer_bytes(&events[i].dma, &bytes))
            timed->requests += npu_transfer_requests(&events[i].dma);
    if (timed->requests > FUZZ_MOST_REQUESTS)
        return npu_fail(err, NPU_ERR_INTERRUPTED, "too many requests");
    return timed->sink.consume(timed->sink.user, events, count, err);
}

static inline bool fuzz_is_full(const void *user, size_t core)
{
    const fuzz_timing *timed = user;
    return timed->sink.is_full(timed->sink.user, core);
}

static inline bool fuzz_cycle(void *user, size_t core, int64_t *cycle)
{
    const fuzz_timing *timed = user;
    return timed->sink.cycle(timed->sink.user, core, cycle);
}

static inline npu_event_sink fuzz_timing_sink(fuzz_timing *timed)
{
    return (npu_event_sink){fuzz_consume, timed, fuzz_is_full, fuzz_cycle};
}

/* Every cycle of every core must have one region and one cause. */
static inline npu_status fuzz_timing_finish(fuzz_timing *timed, npu_arena *arena, npu_error *err)
{
    const npu_profile *profile = &timed->profile;
    NPU_TRY(npu_timing_finish(timed->timing, &timed->profile, arena, err));
    for (size_t core = 0; core < profile->core_count; core++) {
        uint64_t cycles = 0;
        for (size_t region = 0; region < profile->region_count; region++)
            for (int cause = 0; cause < NPU_CAUSES; cause++)
                cycles += profile->regions[core * profile->region_count + region].cycles[cause];
        if (cycles != profile->cycles)
            abort();
    }
    return NPU_OK;
}

#endif
