#include "sim/turns.h"

#include "base/hw.h"

npu_status npu_take_turns(npu_turn_step *step, void *user, size_t core_count, npu_event_sink sink,
                          npu_error *err)
{
    bool stopped[NPU_MAX_CORES] = {0};
    size_t running = core_count;
    size_t idle_turns = 0; /* after a whole round of these, the sink waits for a stopped core */
    for (size_t core = 0; running; core = (core + 1) % core_count, idle_turns++) {
        while (!stopped[core] &&
               (idle_turns > core_count || !sink.is_full || !sink.is_full(sink.user, core))) {
            NPU_TRY(step(user, core, sink, &stopped[core], err));
            running -= stopped[core];
            idle_turns = 0;
        }
    }
    return NPU_OK;
}
