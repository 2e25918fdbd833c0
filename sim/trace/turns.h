/* How a producer of several cores' events shares its time between them. */
#ifndef NPU_SIM_TRACE_TURNS_H
#define NPU_SIM_TRACE_TURNS_H

#include "hw/event.h"

/* Gives the sink a batch of one core's events, and sets *stopped if that core has no more. */
typedef npu_status npu_turn_step(void *user, size_t core, npu_event_sink sink, bool *stopped,
                                 npu_error *err);

/* Steps each core until it stops or the sink is full of it, round and round until all have stopped.
 */
npu_status npu_take_turns(npu_turn_step *step, void *user, size_t core_count, npu_event_sink sink,
                          npu_error *err);

#endif
