/* Events as bytes, for traces and recordings. docs/formats.md has the layout. */
#ifndef NPU_SIM_EVENT_CODEC_H
#define NPU_SIM_EVENT_CODEC_H

#include "base/bytes.h"
#include "base/event.h"

/* What the next event is coded against. A run of events starts with a zeroed one. */
typedef struct {
    uint32_t pc;
    npu_event latest[NPU_EVENT_KINDS];
} npu_event_history;

/* Refuses an event whose kind or registers do not exist. */
npu_status npu_events_encode(npu_writer *writer, npu_event_history *history,
                             const npu_event *events, size_t count, npu_error *err);

/* Passes a whole run of events to the sink. */
npu_status npu_events_decode(const void *bytes, size_t size, npu_event_sink sink, npu_error *err);

#endif
