/* Host threads that each do one share of every order, in sequence. The thread that posts does share
 * 0. A thread waits for the others only where orders meet in memory that all of them use. */
#ifndef NPU_SIM_HOST_CREW_H
#define NPU_SIM_HOST_CREW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { NPU_MOST_THREADS = 64, NPU_MOST_ORDER_BYTES = 2048 };

typedef struct npu_crew npu_crew;

/* Bytes of the host that any share of an order may use. */
typedef struct {
    const uint8_t *begin, *end;
    bool write;
} npu_common_bytes;

typedef void npu_share_task(void *worker, const void *details);

typedef struct {
    npu_share_task *task;
    void *const *workers; /* for each share; a share whose worker is NULL has nothing to do */
    const void *details;  /* copied */
    size_t size;
    npu_common_bytes common[3]; /* any may be empty */
} npu_crew_order;

/* `size` counts the caller. */
npu_status npu_crew_create(npu_crew **out, uint32_t size, npu_error *err);
void npu_crew_post(npu_crew *crew, const npu_crew_order *order);

/* These three accept NULL, which is the caller alone. */
uint32_t npu_crew_size(const npu_crew *crew);
/* Returns when every order is done. */
void npu_crew_finish(npu_crew *crew);
void npu_crew_free(npu_crew *crew);

#endif
