/* When each instruction issued, for a log. */
#ifndef NPU_SIM_TIMING_ISSUE_H
#define NPU_SIM_TIMING_ISSUE_H

#include "hw/event.h"

typedef struct {
    const npu_event *event;
    int64_t cycle;
    int64_t stalled;   /* cycles before it in which nothing issued */
    const char *cause; /* the last thing that it waited for, if it did */
} npu_issue;

typedef struct {
    void (*issued)(void *user, const npu_issue *issue);
    void *user;
} npu_issue_observer;

#endif
