#include "mem/dram_system.h"

#include <stdlib.h>

#include "base/math.h"
#include "mem/dram_controller.h"
#include "mem/requests.h"

/* Far enough from overflow to add any delay. */
#define MAX_CLOCKS ((int64_t)1 << 61)

enum { REQUEST = NPU_EXT_REQUEST_BYTES };

/* Whose a request is. */
typedef union {
    struct {
        uint32_t credit;
        uint16_t port, transfer; /* its place in the queue's ring */
    };
    uint64_t bits;
} request_tag;

typedef struct {
    int64_t served, first_end, last_end;
} transfer_progress;

/* Splits one queue's transfers into requests. Times are in the device's clocks. */
typedef struct {
    npu_dma_queue *queue;
    uint64_t started; /* transfers */
    npu_run_walk runs;
    uint64_t line;       /* of the next request: its address over its size */
    uint64_t lines_left; /* in this run; 0 if there is no request */
    size_t channel;      /* of the next request */
    uint64_t address;    /* of the next request, within its channel */
    int64_t issue;       /* of the transfer */
    int64_t *credits;    /* when each of the latest requests is done, as a ring */
    uint32_t credit;     /* that the next request needs */
    transfer_progress progress[NPU_DMA_QUEUE];
} dram_port;

/* Among the loads, or among the stores. */
typedef struct {
    size_t core;
    int64_t left;
    size_t asking; /* ports that have a request */
} dram_turn;

struct npu_dram_system {
    int64_t now;
    int64_t wake;       /* when a port that waits for a credit or for its issue is next ready */
    uint64_t unplanned; /* a bit for each channel */
    bool timed_one;
    int64_t hertz, core_hertz, latency, window, turn_length;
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
    system->latency = npu_clocks_in(hw->ext_latency_ns, system->hertz);
    system->window = hw->ext_requests_in_flight;
    system->turn_length = system->turns[0].left = system->turns[1].left = hw->ext_requests_per_turn;
    system->interleave_shift = npu_log2((uint64_t)device->channel_interleave_bytes / REQUEST);
    system->core_count = (size_t)hw->structure.num_cores;
    system->channel_count = (size_t)hw->dram_channels;
    for (size_t i = 0; i < system->channel_count; i++)
        npu_dram_controller_init(&system->channels[i], device,
                                 1 - npu_hw_sustained_gbps(hw, false) /
                                         npu_hw_peak_gbps(hw, false));
    for (size_t i = 0; i < 2 * system->core_count; i++) {
        system->ports[i].queue = &queues[i];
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
    if (system->channel_count > 1) {
        uint64_t piece = line >> system->interleave_shift;
        uint64_t round = piece / system->channel_count;
        port->channel = (piece + npu_dram_hash(round)) % system->channel_count;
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

/* False if the next request's channel has no room for it. */
static inline bool send(npu_dram_system *system, dram_port *port, size_t index)
{
    npu_dram_controller *channel = &system->channels[port->channel];
    bool write = index % 2;
    if (!npu_dram_has_room(channel, write))
        return false;
    request_tag tag = {
        {port->credit, (uint16_t)index, (uint16_t)((port->started - 1) % NPU_DMA_QUEUE)}};
    npu_dram_accept(channel, port->address, write, tag.bits);
    system->unplanned |= UINT64_C(1) << port->channel;
    port->credits[port->credit] = NPU_NEVER;
    port->credit = port->credit + 1 < system->window ? port->credit + 1 : 0;
    port->line++;
    if (--port->lines_left)
        route(system, port);
    else
        start_run(system, port);
    system->turns[write].asking -= !port->lines_left;
    return true;
}

static size_t next_core(const npu_dram_system *system, size_t core)
{
    return core + 1 < system->core_count ? core + 1 : 0;
}

/* The core whose turn it is has first claim on room in the channels, and the others follow in
 * order. The turn passes once it is used up, or if that core has no request ready. */
static inline void admit(npu_dram_system *system, bool write)
{
    dram_turn *turn = &system->turns[write];
    if (!turn->asking) { /* so the turn would pass all the way round */
        turn->left = system->turn_length;
        return;
    }
    size_t core = turn->core;
    for (size_t unvisited = system->core_count; unvisited; core = next_core(system, core)) {
        size_t index = 2 * core + write;
        dram_port *port = &system->ports[index];
        bool holds_turn = core == turn->core;
        int64_t ready;
        while ((ready = ready_at(port)) <= system->now && turn->left && send(system, port, index))
            turn->left -= holds_turn;
        if (ready > system->now)
            system->wake = npu_min(system->wake, ready);
        unvisited = turn->left ? unvisited - 1 : system->core_count;
        if (holds_turn && (!turn->left || ready > system->now)) {
            turn->core = next_core(system, core);
            turn->left = system->turn_length;
        }
    }
}

static void time_finished_transfers(npu_dram_system *system, dram_port *port)
{
    npu_dma_queue *queue = port->queue;
    while (queue->timed < queue->issued) {
        npu_transfer *transfer = npu_queued_transfer(queue, queue->timed);
        transfer_progress *progress = &port->progress[queue->timed % NPU_DMA_QUEUE];
        if (progress->served < transfer->requests)
            return;
        transfer->time.first_data =
            convert(progress->first_end, system->hertz, system->core_hertz) - 1;
        transfer->time.complete = convert(progress->last_end, system->hertz, system->core_hertz);
        *progress = (transfer_progress){0};
        queue->timed++;
        npu_skip_empty_transfers(queue);
        system->timed_one = true;
    }
}

static void execute(npu_dram_system *system, npu_dram_controller *channel)
{
    npu_dram_action action = channel->next.action;
    int64_t end = npu_dram_execute(channel) + system->latency;
    if (action == NPU_DRAM_PRECHARGE || action == NPU_DRAM_REFRESH)
        return;
    request_tag tag = {.bits = channel->next.request->tag};
    dram_port *port = &system->ports[tag.port];
    npu_transfer *transfer = &port->queue->ring[tag.transfer];
    if (action == NPU_DRAM_ACTIVATE) {
        transfer->activates++;
        return;
    }
    transfer_progress *progress = &port->progress[tag.transfer];
    port->credits[tag.credit] = progress->last_end = end;
    if (!progress->served++)
        progress->first_end = end;
    if (progress->served == transfer->requests)
        time_finished_transfers(system, port);
}

/* Does all that happens in the clock `now`, and returns the next in which something does. */
static int64_t step(npu_dram_system *system)
{
    for (size_t i = 0; i < system->channel_count; i++)
        if (system->channels[i].next.clock == system->now) {
            execute(system, &system->channels[i]);
            system->unplanned |= UINT64_C(1) << i;
        }
    system->wake = NPU_NEVER;
    for (int write = 0; write < 2; write++)
        admit(system, write);
    int64_t next = system->wake;
    for (size_t i = 0; i < system->channel_count; i++) {
        if (system->unplanned >> i & 1)
            npu_dram_plan(&system->channels[i], system->now);
        next = npu_min(next, system->channels[i].next.clock);
    }
    system->unplanned = 0;
    return next;
}

bool npu_dram_system_advance(npu_dram_system *system, int64_t limit, bool *timed)
{
    int64_t next = NPU_NEVER;
    for (size_t i = 0; i < 2 * system->core_count; i++) {
        dram_port *port = &system->ports[i];
        /* Empty transfers may have left the queue unseen. */
        port->started = port->started > port->queue->timed ? port->started : port->queue->timed;
        if (!port->lines_left) {
            start_run(system, port);
            system->turns[i % 2].asking += port->lines_left != 0;
        }
        if (ready_at(port) >= system->now)
            next = npu_min(next, ready_at(port));
    }
    for (size_t i = 0; i < system->channel_count; i++)
        next = npu_min(next, system->channels[i].next.clock);
    int64_t stop = convert(limit, system->core_hertz, system->hertz);
    for (system->timed_one = false; !system->timed_one; system->now++) {
        if (next > MAX_CLOCKS)
            return false;
        if (next >= stop)
            break;
        system->now = next;
        next = step(system);
    }
    *timed = system->timed_one;
    return convert(system->now, system->hertz, system->core_hertz) <= NPU_MAX_CYCLES;
}
