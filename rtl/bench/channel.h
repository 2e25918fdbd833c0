// One direction of external memory, a request at a time, as docs/timing.md describes it.
#ifndef NPU_RTL_BENCH_CHANNEL_H
#define NPU_RTL_BENCH_CHANNEL_H

#include <algorithm>
#include <deque>

#include "job.h"

constexpr uint64_t LINE_BYTES = 64;

// The requests of one client, in order. Each carries a word that only the client understands.
struct Requests {
    struct Started {
        uint64_t word, arrival;
    };

    bool has_arrived(uint64_t cycle) const
    {
        return !in_flight.empty() && in_flight.front().arrival <= cycle;
    }

    uint64_t take()
    {
        uint64_t word = in_flight.front().word;
        in_flight.pop_front();
        return word;
    }

    uint64_t most_in_flight = UINT64_MAX;
    std::deque<uint64_t> waiting;
    std::deque<Started> in_flight;
};

class Channel
{
  public:
    Channel(const npu_bench_job &job, uint64_t bytes_per_second)
        : period(divide_up(Wide(LINE_BYTES) * job.clock_hertz * CYCLE_TICKS, bytes_per_second)),
          latency(divide_up(Wide(job.latency_picoseconds) * job.clock_hertz, 1000000000000))
    {
    }

    // Starts as many of the client's requests as can start in this cycle.
    void serve(Requests &client, uint64_t cycle)
    {
        while (!client.waiting.empty() && client.in_flight.size() < client.most_in_flight &&
               free_tick < (cycle + 1) * CYCLE_TICKS) {
            free_tick = std::max(free_tick, cycle * CYCLE_TICKS) + period;
            client.in_flight.push_back(
                {client.waiting.front(), divide_up(free_tick, CYCLE_TICKS) + latency});
            client.waiting.pop_front();
        }
    }

  private:
    using Wide = unsigned __int128;
    static constexpr uint64_t CYCLE_TICKS = 65536;

    static uint64_t divide_up(Wide dividend, uint64_t divisor)
    {
        return uint64_t((dividend + divisor - 1) / divisor);
    }

    uint64_t period, latency, free_tick = 0;
};

#endif
