#include "sim/trace/turns.h"

#include "hw/hw.h"

/* A full sink stores these. Only a damaged trace overfills it, so there need not be many. */
enum { MOST_UNWANTED_BATCHES = 1024 };

npu_status npu_take_turns(npu_turn_step *step, void *user, size_t core_count, npu_event_sink sink,
                          npu_error *err)
{
    bool stopped[NPU_MAX_CORES] = {0};
    size_t running = core_count, unwanted = 0;
    size_t idle_turns = 0; /* after a whole round of these, the sink waits for a stopped core */
    for (size_t core = 0; running; core = (core + 1) % core_count, idle_turns++) {
        while (!stopped[core] &&
               (idle_turns > core_count || !sink.is_full || !sink.is_full(sink.user, core))) {
            unwanted += idle_turns > core_count;
            if (unwanted > MOST_UNWANTED_BATCHES)
                return npu_fail(err, NPU_ERR_INVALID,
                                "core %zu waits for a core whose events have ended", core);
            NPU_TRY(step(user, core, sink, &stopped[core], err));
            running -= stopped[core];
            idle_turns = 0;
        }
    }
    return NPU_OK;
}
