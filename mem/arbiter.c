#include "mem/arbiter.h"

#include "base/math.h"

enum { FIRST_TRY = 4 }; /* to skip rounds: after this many turns */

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

static int64_t requests_left(const npu_arbiter *arbiter, npu_dma_queue *queues, size_t q)
{
    return npu_queued_transfer(&queues[q], queues[q].timed)->requests - arbiter->contenders[q].sent;
}

/* No transfer of that channel ends before this tick. */
static int64_t earliest_end(const npu_arbiter *arbiter, npu_dma_queue *queues, size_t index,
                            int64_t start)
{
    if (start > NPU_MAX_TICKS)
        return NPU_MAX_TICKS;
    int64_t fewest = INT64_MAX;
    for (size_t q = index; q < arbiter->queue_count; q += arbiter->channel_count)
        if (queues[q].timed < queues[q].issued)
            fewest = npu_min(fewest, requests_left(arbiter, queues, q));
    __int128 end = start + (__int128)fewest * arbiter->contenders[index].channel.period;
    return end < NPU_MAX_TICKS ? (int64_t)end : NPU_MAX_TICKS;
}

/* Queues in the middle of long transfers, which wait for nothing but each other, take whole turns
 * in the same order. This passes such rounds at once, but for those after tick `until`. It leaves a
 * few before any transfer's end, during which the credits of those that it passed come back. */
static void skip_rounds(npu_arbiter *arbiter, npu_dma_queue *queues, size_t index, int64_t until)
{
    npu_shared_channel *channel = &arbiter->channels[index];
    int64_t now = channel->free_at, fewest = INT64_MAX, count = 0;
    uint64_t members = 0;
    for (size_t q = index; q < arbiter->queue_count; q += arbiter->channel_count) {
        if (!arbiter->contenders[q].sent) {
            until = npu_min(until, ready_at(&arbiter->contenders[q], &queues[q]));
            continue;
        }
        members |= UINT64_C(1) << q;
        count++;
        fewest = npu_min(fewest, requests_left(arbiter, queues, q));
    }
    const npu_channel *any = &arbiter->contenders[index].channel;
    if (!count || until <= now || fewest < 3 * arbiter->turn ||
        any->period > NPU_MAX_TICKS / count / arbiter->turn)
        return;
    int64_t turn_ticks = arbiter->turn * any->period, round = count * turn_ticks;
    int64_t rounds = npu_min((until - now) / round,
                             fewest / arbiter->turn - 2 - (any->period + any->latency) / round);
    if (rounds < 1)
        return;
    for (uint64_t rest = members; rest; rest &= rest - 1) {
        const npu_channel *own = &arbiter->contenders[__builtin_ctzll(rest)].channel;
        int64_t since = now - own->free_at;
        if (since >= round || since % turn_ticks ||
            !npu_channel_allows_turns(own, own->free_at - turn_ticks + round, arbiter->turn, round))
            return;
    }
    for (uint64_t rest = members; rest; rest &= rest - 1) {
        npu_contender *member = &arbiter->contenders[__builtin_ctzll(rest)];
        member->sent += rounds * arbiter->turn;
        member->channel.free_at += rounds * round;
        npu_channel_forget_credits(&member->channel);
    }
    channel->free_at += rounds * round;
}

/* The two channels advance together, because a load's end may let a store issue. */
bool npu_arbiter_advance(npu_arbiter *arbiter, npu_dma_queue *queues, int64_t limit, bool *timed)
{
    *timed = false;
    grant next[2] = {{.start = INT64_MAX}, {.start = INT64_MAX}};
    for (size_t c = 0; c < arbiter->channel_count; c++)
        next[c] = next_grant(arbiter, queues, c);
    /* A try costs a few turns, so each waits longer than the one before. */
    int64_t turns[2] = {0}, next_try[2] = {FIRST_TRY, FIRST_TRY};
    for (;;) {
        size_t c = next[1].start < next[0].start;
        if (next[c].start > NPU_MAX_TICKS)
            return false;
        if (next[c].start / NPU_CYCLE_TICKS >= limit)
            return true;
        *timed = serve(arbiter, &arbiter->channels[c], &queues[next[c].queue], next[c]);
        if (*timed)
            return true;
        if (!arbiter->channels[c].turn_left && ++turns[c] == next_try[c]) {
            next_try[c] += next_try[c] / 2;
            skip_rounds(arbiter, queues, c,
                        npu_min(npu_min(limit, NPU_MAX_CYCLES) * NPU_CYCLE_TICKS,
                                earliest_end(arbiter, queues, !c, next[!c].start)));
        }
        next[c] = next_grant(arbiter, queues, c);
    }
}
