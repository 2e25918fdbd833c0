#include "mem/dram_system.h"

#include <stdlib.h>

#include "base/math.h"
#include "mem/dram_controller.h"
#include "mem/requests.h"

/* Far enough from overflow to add any delay. */
#define MAX_CLOCKS ((int64_t)1 << 61)

enum { REQUEST = NPU_EXT_REQUEST_BYTES };

/* Splits one queue's transfers into requests. Times are in the device's clocks. */
typedef struct {
    npu_dma_queue *queue;
    uint64_t started; /* transfers */
    npu_run_walk runs;
    uint64_t line;       /* of the next request: its address over its size */
    uint64_t lines_left; /* in this run; 0 if there is no request */
    int64_t issue;       /* of the transfer */
    int64_t *credits;    /* when each of the latest requests is done, as a ring */
    int64_t credit;      /* that the next request needs */
    bool write;
    /* Of the next request: its channel, its address there, and the lines that follow there. */
    size_t channel;
    uint64_t address;
    int64_t lines_in_channel;
    npu_dram_tally tallies[NPU_DMA_QUEUE]; /* of the queue's transfers */
} dram_port;

/* Among the loads, or among the stores. */
typedef struct {
    size_t core;
    int64_t left;
    size_t asking;    /* ports that have a request */
    uint64_t awaited; /* a bit for each channel that has turned one away in this clock */
} dram_turn;

struct npu_dram_system {
    int64_t now;  /* all earlier clocks are done */
    int64_t wake; /* when a port that waits for a credit or for its issue is next ready */
    int64_t hertz, core_hertz, window, turn_length;
    int interleave_shift; /* in lines */
    size_t core_count, channel_count;
    dram_turn turns[2];
    dram_port ports[NPU_MAX_DMA_QUEUES];
    npu_dram_controller channels[];
};

npu_dram_system *npu_dram_system_create(const npu_hw *hw, npu_dma_queue *queues)
{
    const npu_dram *device = &hw->dram;
    npu_dram_system *system =
        calloc(1, sizeof *system + (size_t)hw->dram_channels * sizeof *system->channels);
    if (!system)
        return NULL;
    system->hertz = device->mtps * 1000000 * device->burst_clocks / device->burst_length;
    system->core_hertz = npu_core_hertz(hw);
    system->window = hw->ext_requests_in_flight;
    system->turn_length = system->turns[0].left = system->turns[1].left = hw->ext_requests_per_turn;
    system->interleave_shift = npu_log2((uint64_t)device->channel_interleave_bytes / REQUEST);
    system->core_count = (size_t)hw->structure.num_cores;
    system->channel_count = (size_t)hw->dram_channels;
    for (size_t i = 0; i < system->channel_count; i++)
        npu_dram_controller_init(&system->channels[i], device,
                                 1 - npu_hw_sustained_gbps(hw, false) / npu_hw_peak_gbps(hw, false),
                                 npu_clocks_in(hw->ext_latency_ns, system->hertz));
    for (size_t i = 0; i < 2 * system->core_count; i++) {
        system->ports[i].queue = &queues[i];
        system->ports[i].write = i % 2;
        system->ports[i].credits = calloc((size_t)system->window, sizeof(int64_t));
        if (!system->ports[i].credits) {
            npu_dram_system_free(system);
            return NULL;
        }
    }
    return system;
}

void npu_dram_system_free(npu_dram_system *system)
{
    for (size_t i = 0; system && i < NPU_MAX_DMA_QUEUES; i++)
        free(system->ports[i].credits);
    free(system);
}

/* The first edge of one clock at or after an edge of another, or one past MAX_CLOCKS. */
static int64_t convert(int64_t time, int64_t from_hertz, int64_t to_hertz)
{
    __int128 converted = ((__int128)time * to_hertz + from_hertz - 1) / from_hertz;
    return converted > MAX_CLOCKS ? MAX_CLOCKS + 1 : (int64_t)converted;
}

static inline void route(const npu_dram_system *system, dram_port *port)
{
    uint64_t line = port->line;
    port->lines_in_channel = (int64_t)port->lines_left;
    if (system->channel_count > 1) {
        uint64_t piece = line >> system->interleave_shift;
        uint64_t count = system->channel_count;
        bool is_power = !(count & (count - 1)); /* which spares two slow divisions */
        uint64_t round = is_power ? piece >> __builtin_ctzll(count) : piece / count;
        uint64_t place = piece + npu_dram_hash(round);
        port->channel = is_power ? place & (count - 1) : place % count;
        port->lines_in_channel = npu_min(
            port->lines_in_channel, (int64_t)(((piece + 1) << system->interleave_shift) - line));
        line -= (piece - round) << system->interleave_shift;
    }
    port->address = line * REQUEST;
}

/* Moves on to the next run, of this transfer or a later one, if there is one. */
static void start_run(const npu_dram_system *system, dram_port *port)
{
    while (!port->runs.left) {
        if (port->started == port->queue->issued)
            return;
        port->tallies[port->started % NPU_DMA_QUEUE] = NPU_DRAM_NOTHING_DONE;
        const npu_transfer *transfer = npu_queued_transfer(port->queue, port->started++);
        port->runs = npu_run_walk_start(&transfer->extent);
        port->issue = convert(transfer->cycle, system->core_hertz, system->hertz);
    }
    port->line = port->runs.address / REQUEST;
    port->lines_left = (port->runs.address % REQUEST + port->runs.bytes + REQUEST - 1) / REQUEST;
    npu_run_walk_step(&port->runs);
    route(system, port);
}

static int64_t ready_at(const dram_port *port)
{
    return port->lines_left ? npu_max(port->issue, port->credits[port->credit]) : NPU_NEVER;
}

/* Sends up to `most` requests of one channel, as npu_dram_feed does. False if it is held up. */
static inline bool send(npu_dram_system *system, dram_port *port, int64_t *most, int64_t *now,
                        int64_t end)
{
    npu_dram_requests requests = {
        port->address,
        npu_min(npu_min(*most, port->lines_in_channel), system->window - port->credit), port->write,
        port->credits + port->credit, &port->tallies[(port->started - 1) % NPU_DMA_QUEUE]};
    int64_t sent = npu_dram_feed(&system->channels[port->channel], &requests, now, end);
    *most -= sent;
    port->credit = port->credit + sent < system->window ? port->credit + sent : 0;
    port->line += (uint64_t)sent;
    port->lines_left -= (uint64_t)sent;
    port->address += (uint64_t)sent * REQUEST;
    port->lines_in_channel -= sent;
    if (!port->lines_left) {
        start_run(system, port);
        system->turns[port->write].asking -= !port->lines_left;
    } else if (!port->lines_in_channel) {
        route(system, port);
    }
    return sent == requests.count;
}

static size_t next_core(const npu_dram_system *system, size_t core)
{
    return core + 1 < system->core_count ? core + 1 : 0;
}

/* The core whose turn it is has first claim on room in the channels, and the others follow in
 * order. The turn passes once it is used up, or if that core has no request ready. */
static inline void admit(npu_dram_system *system, bool write, int64_t now)
{
    dram_turn *turn = &system->turns[write];
    turn->awaited = 0;
    if (!turn->asking) { /* so the turn would pass all the way round */
        turn->left = system->turn_length;
        return;
    }
    size_t core = turn->core;
    for (size_t unvisited = system->core_count; unvisited; core = next_core(system, core)) {
        dram_port *port = &system->ports[2 * core + write];
        bool holds_turn = core == turn->core;
        int64_t ready, unlimited = INT64_MAX;
        while ((ready = ready_at(port)) <= now && turn->left &&
               !(turn->awaited >> port->channel & 1))
            if (system->channels[port->channel].now > now || /* it has run on until it has room */
                (!send(system, port, holds_turn ? &turn->left : &unlimited, &(int64_t){now},
                       now + 1) &&
                 ready_at(port) <= now))
                turn->awaited |= UINT64_C(1) << port->channel;
        if (ready > now)
            system->wake = npu_min(system->wake, ready);
        unvisited = turn->left ? unvisited - 1 : system->core_count;
        if (holds_turn && (!turn->left || ready > now)) {
            turn->core = next_core(system, core);
            turn->left = system->turn_length;
        }
    }
}

static void await_room(npu_dram_system *system, bool write, int64_t end)
{
    for (uint64_t rest = system->turns[write].awaited; rest; rest &= rest - 1) {
        npu_dram_controller *channel = &system->channels[__builtin_ctzll(rest)];
        system->wake = npu_min(system->wake, system->turns[!write].asking
                                                 ? npu_dram_next_clock(channel)
                                                 : npu_dram_make_room(channel, write, end));
    }
}

static void admit_in_turn(npu_dram_system *system, int64_t now, int64_t end)
{
    for (; now < end; now = system->wake) {
        system->wake = end;
        for (int write = 0; write < 2; write++)
            admit(system, write, now);
        for (int write = 0; write < 2; write++)
            await_room(system, write, end);
    }
}

/* With no other port to let in, it need not stop in each clock. */
static void admit_alone(npu_dram_system *system, dram_port *port, int64_t now, int64_t end)
{
    do
        now = npu_max(now, port->issue);
    while (port->lines_left && send(system, port, &(int64_t){INT64_MAX}, &now, end));
}

/* Returns whether there was one. */
static bool time_finished_transfers(const npu_dram_system *system, dram_port *port)
{
    npu_dma_queue *queue = port->queue;
    uint64_t before = queue->timed;
    while (queue->timed < port->started) {
        npu_transfer *transfer = npu_queued_transfer(queue, queue->timed);
        const npu_dram_tally *tally = &port->tallies[queue->timed % NPU_DMA_QUEUE];
        if (tally->served < transfer->requests)
            break;
        transfer->activates = tally->activates;
        transfer->time.first_data =
            convert(tally->first_done, system->hertz, system->core_hertz) - 1;
        transfer->time.complete = convert(tally->last_done, system->hertz, system->core_hertz);
        queue->timed++;
        npu_skip_empty_transfers(queue);
    }
    return queue->timed > before;
}

/* Does clocks [now, end), which are too few for a request to be both served and done in them. So no
 * credit and no transfer can come as news, and a channel may lag until a request enters it.
 * Returns whether that timed a transfer. */
static bool pass_clocks(npu_dram_system *system, int64_t now, int64_t end)
{
    bool loads = system->turns[false].asking, stores = system->turns[true].asking;
    if (system->core_count == 1 && loads != stores)
        admit_alone(system, &system->ports[stores], now, end);
    else
        admit_in_turn(system, now, end);
    for (size_t i = 0; i < system->channel_count; i++)
        npu_dram_run(&system->channels[i], end - 1);
    system->now = end;
    bool timed = false;
    for (size_t i = 0; i < 2 * system->core_count; i++)
        timed |= time_finished_transfers(system, &system->ports[i]);
    return timed;
}

/* A port that was ready earlier waits for room, and so for a command. */
static int64_t next_clock(npu_dram_system *system)
{
    int64_t next = NPU_NEVER;
    for (size_t i = 0; i < 2 * system->core_count; i++)
        if (ready_at(&system->ports[i]) >= system->now)
            next = npu_min(next, ready_at(&system->ports[i]));
    for (size_t i = 0; i < system->channel_count; i++)
        next = npu_min(next, npu_dram_next_clock(&system->channels[i]));
    return next;
}

bool npu_dram_system_advance(npu_dram_system *system, int64_t limit, bool *timed)
{
    for (size_t i = 0; i < 2 * system->core_count; i++) {
        dram_port *port = &system->ports[i];
        /* Empty transfers may have left the queue unseen. */
        port->started = port->started > port->queue->timed ? port->started : port->queue->timed;
        if (!port->lines_left) {
            start_run(system, port);
            system->turns[i % 2].asking += port->lines_left != 0;
        }
    }
    int64_t stop = convert(limit, system->core_hertz, system->hertz);
    int64_t stretch = npu_dram_least_delay(system->channels);
    for (*timed = false; !*timed;) {
        int64_t next = next_clock(system);
        if (next > MAX_CLOCKS)
            return false;
        if (next >= stop)
            break;
        *timed = pass_clocks(system, next, npu_min(next + stretch, stop));
    }
    return convert(system->now, system->hertz, system->core_hertz) <= NPU_MAX_CYCLES;
}
