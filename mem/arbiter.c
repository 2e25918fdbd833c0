#include "mem/arbiter.h"

#include "base/math.h"

bool npu_arbiter_init(npu_arbiter *arbiter, const npu_hw *hw)
{
    *arbiter = (npu_arbiter){.queue_count = 2 * (size_t)hw->structure.num_cores,
                             .channel_count = npu_hw_shares_bus(hw) ? 1 : 2,
                             .turn = hw->ext_requests_per_turn};
    for (size_t q = 0; q < arbiter->queue_count; q++)
        if (!npu_channel_init(&arbiter->contenders[q].channel, hw, q % 2))
            return false;
    return true;
}

void npu_arbiter_free(npu_arbiter *arbiter)
{
    for (size_t q = 0; q < arbiter->queue_count; q++)
        npu_channel_free(&arbiter->contenders[q].channel);
}

typedef struct {
    int64_t start; /* INT64_MAX if no queue has a request */
    size_t queue;
    bool continues; /* the holder's turn */
} grant;

static int64_t ready_at(const npu_contender *contender, npu_dma_queue *queue)
{
    if (queue->timed == queue->issued)
        return INT64_MAX;
    return npu_max(npu_queued_transfer(queue, queue->timed)->cycle * NPU_CYCLE_TICKS,
                   npu_channel_credit_at(&contender->channel));
}

static grant next_grant(const npu_arbiter *arbiter, npu_dma_queue *queues, size_t index)
{
    const npu_shared_channel *channel = &arbiter->channels[index];
    const npu_contender *contenders = arbiter->contenders;
    size_t holder = channel->holder;
    if (channel->turn_left && ready_at(&contenders[holder], &queues[holder]) <= channel->free_at)
        return (grant){channel->free_at, holder, true};
    grant best = {INT64_MAX, index, false};
    for (size_t q = index; q < arbiter->queue_count; q += arbiter->channel_count) {
        int64_t start = npu_max(channel->free_at, ready_at(&contenders[q], &queues[q]));
        if (start < best.start ||
            (start == best.start &&
             contenders[q].channel.free_at < contenders[best.queue].channel.free_at))
            best = (grant){start, q, false};
    }
    return best;
}

/* Returns whether that was the last of a transfer. */
static bool serve(npu_arbiter *arbiter, npu_shared_channel *channel, npu_dma_queue *queue,
                  grant next)
{
    npu_contender *contender = &arbiter->contenders[next.queue];
    npu_transfer *transfer = npu_queued_transfer(queue, queue->timed);
    int64_t latency = contender->channel.latency;
    if (!contender->sent)
        transfer->time.first_data = (next.start + latency) / NPU_CYCLE_TICKS;
    int64_t turn = next.continues ? channel->turn_left : arbiter->turn;
    int64_t burst = npu_channel_burst(&contender->channel, next.start,
                                      npu_min(turn, transfer->requests - contender->sent));
    *channel = (npu_shared_channel){contender->channel.free_at, next.queue, turn - burst};
    contender->sent += burst;
    if (contender->sent < transfer->requests)
        return false;
    transfer->time.complete = npu_ceil_div(channel->free_at + latency, NPU_CYCLE_TICKS);
    contender->sent = 0;
    queue->timed++;
    npu_skip_empty_transfers(queue);
    return true;
}

/* The two channels advance together, because a load's end may let a store issue. */
bool npu_arbiter_advance(npu_arbiter *arbiter, npu_dma_queue *queues, int64_t limit, bool *timed)
{
    *timed = false;
    grant next[2] = {{.start = INT64_MAX}, {.start = INT64_MAX}};
    for (size_t c = 0; c < arbiter->channel_count; c++)
        next[c] = next_grant(arbiter, queues, c);
    for (;;) {
        size_t c = next[1].start < next[0].start;
        if (next[c].start > NPU_MAX_TICKS)
            return false;
        if (next[c].start / NPU_CYCLE_TICKS >= limit)
            return true;
        *timed = serve(arbiter, &arbiter->channels[c], &queues[next[c].queue], next[c]);
        if (*timed)
            return true;
        next[c] = next_grant(arbiter, queues, c);
    }
}
