/* Host threads that share the data of one instruction with the thread that simulates. */
#ifndef NPU_SIM_CREW_H
#define NPU_SIM_CREW_H

#include <stdint.h>

#include "base/error.h"

enum { NPU_MOST_THREADS = 64, NPU_CREW_GRAIN = 2000 };

typedef struct npu_crew npu_crew;

/* `size` counts the caller. Work of fewer than `grain` host cycles is not worth handing over. */
npu_status npu_crew_create(npu_crew **out, uint32_t size, int64_t grain, npu_error *err);
/* These three accept NULL, which is the caller alone. */
void npu_crew_free(npu_crew *crew);
uint32_t npu_crew_size(const npu_crew *crew);
/* Into how many shares to cut work of about this many host cycles. */
uint32_t npu_crew_shares(const npu_crew *crew, int64_t cycles);

/* Calls task(job, share) once for each share, and returns when all have. A share goes to the same
 * thread each time, whose cache has its data, unless that thread is late. */
void npu_crew_run(npu_crew *crew, uint32_t shares, void (*task)(const void *job, uint32_t share),
                  const void *job);

#endif
