#ifndef NPU_BASE_PROCESSORS_H
#define NPU_BASE_PROCESSORS_H

#include <sched.h>

/* How many of the host's processors this process may run on. */
static inline int npu_processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

#endif
