/* The timing of one direction of external memory: a bandwidth, a latency, and a limit on the
 * requests in flight. */
#ifndef NPU_MEM_CHANNEL_H
#define NPU_MEM_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>

#include "base/event.h"
#include "base/hw.h"

/* No simulated time passes this, so that sums of times cannot overflow. */
#define NPU_MAX_CYCLES ((int64_t)1 << 46)

/* A request needs a credit, which returns when it completes. These return a period apart. */
typedef struct {
    int64_t first, count;
} npu_credit_run;

/* Times are in ticks, a fraction of a cycle. */
typedef struct {
    int64_t period; /* for which a request holds the channel */
    int64_t latency;
    int64_t window; /* all the credits */
    int64_t free_at;
    npu_credit_run *credits; /* a ring of `window` places, in order of return */
    int64_t head, length;
} npu_channel;

/* In cycles. The data arrives during [first_data, complete). */
typedef struct {
    int64_t first_data, complete;
} npu_transfer_time;

/* False if the host has no room. */
bool npu_channel_init(npu_channel *channel, const npu_hw *hw, double gbps);
void npu_channel_free(npu_channel *channel);

/* Queues a transfer that issues in `cycle`, behind all earlier ones. npu_transfer_bytes must accept
 * it. False if it might end after NPU_MAX_CYCLES. */
bool npu_channel_transfer(npu_channel *channel, int64_t cycle, const npu_dma_extent *extent,
                          npu_transfer_time *time);

#endif
