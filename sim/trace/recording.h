/* All cores' events kept in memory, a few bytes each, to be timed under many kinds of hardware. */
#ifndef NPU_SIM_TRACE_RECORDING_H
#define NPU_SIM_TRACE_RECORDING_H

#include "hw/hw.h"
#include "sim/trace/event_codec.h"

/* A zeroed recording is empty and ready for use. */
typedef struct {
    npu_event_encoder cores[NPU_MAX_CORES];
    bool needs_no_driver; /* it is not a run of its own, but part of another */
} npu_recording;

/* Leaves it empty and usable. */
void npu_recording_free(npu_recording *recording);

npu_event_sink npu_recording_sink(npu_recording *recording);

/* Many threads may replay one recording at once. */
npu_status npu_recording_replay(const npu_recording *recording, npu_event_sink sink,
                                npu_error *err);

#endif
