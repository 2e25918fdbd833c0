/* A passage is lane instructions that follow one another in memory. Their events are the same each
 * time, so a timing-only run or a replay may tell of them all with one, which the timing model and
 * recordings take in their place. Traces hold no passages. */
#ifndef NPU_HW_PASSAGE_H
#define NPU_HW_PASSAGE_H

#include <string.h>

#include "hw/event.h"

enum { NPU_EVENT_PASSAGE = NPU_EVENT_KINDS };
enum {
    NPU_FEWEST_PASSAGE_EVENTS = 3,
    NPU_MOST_PASSAGE_EVENTS = 256,
    NPU_LANE_INSTRUCTION_BYTES = 8
};
/* Of all that a core or a replay keeps. Code that is met later goes an instruction at a time. */
enum { NPU_MOST_PASSAGE_BYTES = 16 << 20 };

/* It must outlast the timing of its events. */
typedef struct {
    uint64_t hash; /* of the events, whose addresses and core mean nothing */
    size_t count;
    npu_event events[];
} npu_passage;

static inline size_t npu_passage_bytes(size_t count)
{
    return sizeof(npu_passage) + count * sizeof(npu_event);
}

static inline void npu_set_passage(npu_event *event, const npu_passage *passage, uint32_t pc,
                                   uint8_t core)
{
    memset(event, 0, offsetof(npu_event, pc));
    event->kind = NPU_EVENT_PASSAGE;
    event->core = core;
    event->pc = pc;
    memcpy(&event->work, (const void *)&passage, sizeof(const void *));
}

static inline const npu_passage *npu_passage_of(const npu_event *event)
{
    const npu_passage *passage;
    memcpy((void *)&passage, &event->work, sizeof(const void *));
    return passage;
}

/* The events that a passage's event stands for. Returns how many. */
static inline size_t npu_spell_out(npu_event events[NPU_MOST_PASSAGE_EVENTS],
                                   const npu_event *event)
{
    const npu_passage *passage = npu_passage_of(event);
    for (size_t i = 0; i < passage->count; i++) {
        events[i] = passage->events[i];
        events[i].core = event->core;
        events[i].pc = event->pc + (uint32_t)i * NPU_LANE_INSTRUCTION_BYTES;
    }
    return passage->count;
}

#endif
