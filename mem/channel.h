/* External memory of fixed bandwidth, as one DMA queue sees it: a bandwidth, a latency, and a limit
 * on the requests in flight. */
#ifndef NPU_MEM_CHANNEL_H
#define NPU_MEM_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>

#include "hw/hw.h"

/* No simulated time passes this, so that sums of times cannot overflow. */
#define NPU_MAX_CYCLES ((int64_t)1 << 46)

enum { NPU_CYCLE_TICKS = 1 << 16 };

#define NPU_MAX_TICKS (NPU_MAX_CYCLES * NPU_CYCLE_TICKS)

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

int64_t npu_core_hertz(const npu_hw *hw);
/* Whole periods of a clock, rounded up. */
int64_t npu_clocks_in(double ns, int64_t hertz);

/* False if the host has no room. */
bool npu_channel_init(npu_channel *channel, const npu_hw *hw, bool write);
void npu_channel_free(npu_channel *channel);

/* Queues a transfer that issues in `cycle`, behind all earlier ones, on a channel that nothing else
 * uses. False if it might end after NPU_MAX_CYCLES. */
bool npu_channel_transfer(npu_channel *channel, int64_t cycle, int64_t requests,
                          npu_transfer_time *time);

/* The first tick at which the limit on requests in flight allows another. */
static inline int64_t npu_channel_credit_at(const npu_channel *channel)
{
    return channel->credits[channel->head].first;
}

/* Sends 1 to `most` requests back to back from `start`, which the limit must allow, and returns how
 * many. The limit may allow more. */
int64_t npu_channel_burst(npu_channel *channel, int64_t start, int64_t most);

/* Whether the limit allows turns of that many requests back to back, from `start` on and `interval`
 * ticks apart, for ever. */
bool npu_channel_allows_turns(const npu_channel *channel, int64_t start, int64_t turn,
                              int64_t interval);

/* For one whose credits are all known to be back before they are needed. */
void npu_channel_forget_credits(npu_channel *channel);

#endif
