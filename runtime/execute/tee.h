/* Copying a run's events as they go to the timing model. */
#ifndef NPU_RUNTIME_EXECUTE_TEE_H
#define NPU_RUNTIME_EXECUTE_TEE_H

#include "hw/event.h"

/* A run is worth finishing even if its copy is lost, so that failure is only noted. */
typedef struct {
    npu_event_sink timed, copy;
    npu_error copy_failure; /* its status is NPU_OK while the copy is whole */
    bool read_clock;        /* so the events hold only for this hardware */
} npu_tee;

npu_event_sink npu_tee_sink(npu_tee *tee);

#endif
