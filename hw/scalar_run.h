/* A scalar run is instructions of the control core alone that follow one another in memory, and
 * that it may have gone through several times over. One event tells of them all, wherever passages
 * may be told. Recordings and traces hold the instructions' own events. */
#ifndef NPU_HW_SCALAR_RUN_H
#define NPU_HW_SCALAR_RUN_H

#include <string.h>

#include "hw/event.h"

enum { NPU_EVENT_SCALAR_RUN = NPU_EVENT_KINDS + 1 };

typedef struct {
    /* Of each instruction, if it does not jump. They must outlast their timing. */
    const npu_event *events;
    uint32_t count, repeats;
    bool jumps; /* the last one does */
} npu_scalar_run;

static inline void npu_set_scalar_run(npu_event *event, npu_scalar_run run)
{
    event->kind = NPU_EVENT_SCALAR_RUN;
    event->core = run.events->core;
    event->pc = run.events->pc;
    memcpy(&event->work, &run, sizeof run);
}

static inline npu_scalar_run npu_scalar_run_of(const npu_event *event)
{
    npu_scalar_run run;
    memcpy(&run, &event->work, sizeof run);
    return run;
}

static inline npu_event_kind npu_kind_in_run(const npu_scalar_run *run, uint32_t index)
{
    return run->jumps && index == run->count - 1 ? NPU_EVENT_JUMP : run->events[index].kind;
}

/* Gives `consume` the events that a run's event stands for. */
static inline npu_status npu_spell_out_run(const npu_event *event,
                                           npu_status (*consume)(void *, const npu_event *, size_t,
                                                                 npu_error *),
                                           void *user, npu_error *err)
{
    npu_scalar_run run = npu_scalar_run_of(event);
    npu_event last = run.events[run.count - 1];
    last.kind = npu_kind_in_run(&run, run.count - 1);
    for (uint32_t i = 0; i < run.repeats; i++) {
        NPU_TRY(consume(user, run.events, run.count - 1, err));
        NPU_TRY(consume(user, &last, 1, err));
    }
    return NPU_OK;
}

#endif
