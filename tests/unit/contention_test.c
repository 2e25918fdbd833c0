/* Queues that share a channel, which the RTL does not have, against docs/timing.md followed one
 * request at a time. */
#include <math.h>

#include "base/math.h"
#include "mem/fabric.h"
#include "tests/unit/event_support.h"
#include "tests/unit/run_tests.h"

enum { TICKS = 65536, TRANSFERS = 12, MOST_REQUESTS = 70 << 5 };

typedef struct {
    int64_t count, sent, last_served;
    int64_t earliest[TRANSFERS * MOST_REQUESTS], done[TRANSFERS * MOST_REQUESTS]; /* ticks */
    int64_t last_request[TRANSFERS];
} naive_queue;

static naive_queue queues[NPU_MAX_DMA_QUEUES];

static int64_t divide_up(__int128 a, __int128 b)
{
    return (int64_t)((a + b - 1) / b);
}

static int64_t ready_at(const naive_queue *queue, int64_t in_flight)
{
    if (queue->sent == queue->count)
        return INT64_MAX;
    return npu_max(queue->earliest[queue->sent],
                   queue->sent < in_flight ? 0 : queue->done[queue->sent - in_flight]);
}

/* For every `step`th queue from `first`. */
static void serve(const npu_hw *hw, double gbps, int first, int step)
{
    int64_t hertz = llround(hw->clock_ghz * 1e9), in_flight = hw->ext_requests_in_flight;
    int64_t period = divide_up((__int128)64 * hertz * TICKS,
                               llround(gbps * 1e9) - llround(hw->ext_background_gbps * 1e9));
    int64_t latency = divide_up((__int128)hertz * llround(hw->ext_latency_ns * 1e3), 1000000000000);
    naive_queue *holder = NULL, *end = queues + 2 * hw->structure.num_cores;
    for (int64_t tick = 0, turn = 0; tick != INT64_MAX;) {
        if (!holder || turn == hw->ext_requests_per_turn || ready_at(holder, in_flight) > tick) {
            int64_t soonest = INT64_MAX;
            holder = NULL;
            turn = 0;
            for (naive_queue *queue = queues + first; queue < end; queue += step) {
                soonest = npu_min(soonest, ready_at(queue, in_flight));
                if (ready_at(queue, in_flight) <= tick &&
                    (!holder || queue->last_served < holder->last_served))
                    holder = queue;
            }
            tick = npu_max(tick, soonest);
        }
        if (holder) {
            holder->last_served = tick += period;
            holder->done[holder->sent++] = tick + latency * TICKS;
            turn++;
        }
    }
}

static void issue_transfers(npu_fabric *fabric, int number, uint32_t most_requests, uint64_t *state)
{
    naive_queue *queue = &queues[number];
    queue->count = queue->sent = queue->last_served = 0;
    for (int64_t i = 0, cycle = 0; i < TRANSFERS; i++) {
        uint32_t requests = 1 + random_below(state, most_requests);
        cycle += random_below(state, 1 << random_below(state, 12));
        npu_error err;
        npu_dma_extent extent = {.run_bytes = 64 * requests, .count = {1, 1, 1}};
        REQUIRE(number, !npu_fabric_issue(fabric, npu_fabric_queue(fabric, number / 2, number % 2),
                                          cycle, &extent, &err));
        while (requests--)
            queue->earliest[queue->count++] = cycle * TICKS;
        queue->last_request[i] = queue->count - 1;
    }
}

static void compare_queue(int seed, npu_fabric *fabric, int number)
{
    npu_dma_queue *queue = npu_fabric_queue(fabric, number / 2, number % 2);
    npu_error err;
    for (bool timed; queue->timed < TRANSFERS;)
        REQUIRE(seed, !npu_fabric_advance(fabric, INT64_MAX, &timed, &err));
    const naive_queue *naive = &queues[number];
    for (int i = 0; i < TRANSFERS; i++)
        REQUIRE(seed, npu_queued_transfer(queue, i)->time.complete ==
                          divide_up(naive->done[naive->last_request[i]], TICKS));
}

START_TEST(queues_take_their_turns)
{
    for (int seed = 0; seed < 500; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_hw hw = random_hw(&state);
        hw.structure.num_cores = 1 + seed % 8;
        hw.ext_gbps = seed % 3 ? 0 : hw.ext_rd_gbps;
        npu_fabric *fabric = npu_fabric_create(&hw);
        for (int number = 0; number < 2 * hw.structure.num_cores; number++)
            issue_transfers(fabric, number, MOST_REQUESTS >> seed % 7, &state);
        serve(&hw, hw.ext_rd_gbps, 0, seed % 3 ? 2 : 1);
        serve(&hw, hw.ext_wr_gbps, 1, 2);
        for (int number = 0; number < 2 * hw.structure.num_cores; number++)
            compare_queue(seed, fabric, number);
        npu_fabric_free(fabric);
    }
}
END_TEST

NPU_RUN_TESTS("contention", queues_take_their_turns)
