#include "mem/channel.h"

#include <math.h>
#include <stdlib.h>

#include "base/math.h"

static int64_t ratio_up(__int128 numerator, int64_t denominator)
{
    return (int64_t)((numerator + denominator - 1) / denominator);
}

int64_t npu_clocks_in(double ns, int64_t hertz)
{
    /* Whole units first: in floating point 10 ns at 1.1 GHz is a little over 11 cycles. */
    return ratio_up((__int128)hertz * llround(ns * 1e3), 1000000000000);
}

int64_t npu_core_hertz(const npu_hw *hw)
{
    return llround(hw->clock_ghz * 1e9);
}

void npu_channel_forget_credits(npu_channel *channel)
{
    channel->credits[0] = (npu_credit_run){0, channel->window};
    channel->head = 0;
    channel->length = 1;
}

bool npu_channel_init(npu_channel *channel, const npu_hw *hw, bool write)
{
    __int128 hertz = npu_core_hertz(hw);
    int64_t bytes_per_second = llround(npu_hw_sustained_gbps(hw, write) * 1e9);
    *channel = (npu_channel){
        .period = ratio_up(hertz * NPU_EXT_REQUEST_BYTES * NPU_CYCLE_TICKS, bytes_per_second),
        .latency = npu_clocks_in(hw->ext_latency_ns, npu_core_hertz(hw)) * NPU_CYCLE_TICKS,
        .window = hw->ext_requests_in_flight,
        .credits = malloc((size_t)hw->ext_requests_in_flight * sizeof *channel->credits)};
    if (!channel->credits)
        return false;
    npu_channel_forget_credits(channel);
    return true;
}

void npu_channel_free(npu_channel *channel)
{
    free(channel->credits);
}

static npu_credit_run *credit_run(const npu_channel *channel, int64_t place)
{
    place += channel->head;
    return &channel->credits[place < channel->window ? place : place - channel->window];
}

static void take_credits(npu_channel *channel, int64_t count)
{
    npu_credit_run *oldest = credit_run(channel, 0);
    oldest->first += count * channel->period;
    oldest->count -= count;
    if (!oldest->count) {
        channel->head = credit_run(channel, 1) - channel->credits;
        channel->length--;
    }
}

static void return_credits(npu_channel *channel, npu_credit_run run)
{
    npu_credit_run *newest = channel->length ? credit_run(channel, channel->length - 1) : NULL;
    if (newest && newest->first + newest->count * channel->period == run.first)
        newest->count += run.count;
    else
        *credit_run(channel, channel->length++) = run;
}

static int64_t next_start(const npu_channel *channel)
{
    return npu_max(channel->free_at, npu_channel_credit_at(channel));
}

/* Once the first credit of a run is back, the others are back in time for an unbroken burst. */
int64_t npu_channel_burst(npu_channel *channel, int64_t start, int64_t most)
{
    int64_t burst = npu_min(most, credit_run(channel, 0)->count);
    take_credits(channel, burst);
    return_credits(channel, (npu_credit_run){start + channel->period + channel->latency, burst});
    channel->free_at = start + burst * channel->period;
    return burst;
}

bool npu_channel_allows_turns(const npu_channel *channel, int64_t start, int64_t turn,
                              int64_t interval)
{
    int64_t before = 0; /* requests */
    for (int64_t place = 0; place < channel->length;
         before += credit_run(channel, place++)->count) {
        int64_t wait = credit_run(channel, place)->first - start;
        if (wait > 0 &&
            wait > (__int128)(before / turn) * interval + before % turn * channel->period)
            return false;
    }
    return (__int128)(before / turn) * interval + before % turn * channel->period >=
           channel->period + channel->latency;
}

static void send(npu_channel *channel, int64_t requests)
{
    while (requests)
        requests -= npu_channel_burst(channel, next_start(channel), requests);
}

/* Within a transfer, each request starts this long after the one a window before it. */
static int64_t round_ticks(const npu_channel *channel)
{
    return npu_max(channel->window * channel->period, channel->period + channel->latency);
}

static void skip_rounds(npu_channel *channel, int64_t rounds)
{
    int64_t ticks = rounds * round_ticks(channel);
    for (int64_t place = 0; place < channel->length; place++)
        credit_run(channel, place)->first += ticks;
    channel->free_at += ticks;
}

bool npu_channel_transfer(npu_channel *channel, int64_t cycle, int64_t requests,
                          npu_transfer_time *time)
{
    channel->free_at = npu_max(channel->free_at, cycle * NPU_CYCLE_TICKS);
    int64_t rounds = requests / channel->window;
    if (channel->free_at + (__int128)(rounds + 3) * round_ticks(channel) > NPU_MAX_TICKS)
        return false;

    time->first_data = (next_start(channel) + channel->latency) / NPU_CYCLE_TICKS;
    if (rounds > 1) {
        send(channel, channel->window);
        skip_rounds(channel, rounds - 1);
        requests %= channel->window;
    }
    send(channel, requests);
    time->complete = npu_ceil_div(channel->free_at + channel->latency, NPU_CYCLE_TICKS);
    return true;
}
