/* DRAM under random transfers and devices, against a model that goes through every clock and looks
 * at every request, by the rules of docs/dram.md. */
#include <stdlib.h>

#include "base/math.h"
#include "mem/dram_controller.h"
#include "mem/fabric.h"
#include "mem/requests.h"
#include "tests/unit/event_support.h"
#include "tests/unit/run_tests.h"

enum { CORES = 3, CHANNELS = 5, TRANSFERS = 12, MOST_REQUESTS = TRANSFERS * 400, QUEUE = 40 };

typedef struct {
    uint64_t address, row;
    int transfer, bank;
    bool write;
    int64_t issue, done, activates;
} naive_request;

typedef struct {
    naive_request requests[MOST_REQUESTS];
    int count, sent;
} naive_port;

typedef struct {
    bool open;
    uint64_t row;
    int overtakes;
    int64_t at[NPU_DRAM_ACTIONS];
} naive_bank;

typedef struct {
    naive_request *queues[2][QUEUE];
    int queued[2], streak[2];
    bool writing, was_overdue;
    naive_bank banks[NPU_MAX_DRAM_BANKS];
    int64_t any[NPU_DRAM_ACTIONS], groups[NPU_MAX_DRAM_GROUPS][NPU_DRAM_ACTIONS];
    int64_t activates[4], refresh_at;
} naive_channel;

static struct {
    npu_hw hw;
    int64_t hertz, latency, unserved;
    naive_port ports[2 * CORES];
    naive_channel channels[CHANNELS];
    int64_t holder[2], left[2];
} model;

static const npu_dram *const device = &model.hw.dram;

static void delay(int64_t *clock, int64_t until)
{
    *clock = npu_max(*clock, until);
}

static void refresh(naive_channel *channel, int64_t now)
{
    int64_t missed = (now - channel->refresh_at) / device->trefi;
    int64_t due = channel->refresh_at + missed * device->trefi, start = due;
    for (naive_bank *b = channel->banks; b < channel->banks + NPU_MAX_DRAM_BANKS; b++)
        delay(&start, b->open && !missed ? npu_max(due, b->at[NPU_DRAM_PRECHARGE]) + device->trp
                                         : b->at[NPU_DRAM_ACTIVATE]);
    for (int b = 0; b < device->bank_groups * device->banks_per_group; b++) {
        channel->banks[b].open = false;
        channel->banks[b].at[NPU_DRAM_ACTIVATE] = start + device->trfc;
    }
    channel->refresh_at = due + device->trefi;
}

static void activate(naive_channel *channel, naive_request *request, int64_t now)
{
    request->activates++;
    channel->banks[request->bank] = (naive_bank){
        true, request->row, 0, {now + device->trcd, now + device->trcd, 0, now + device->tras}};
    channel->groups[request->bank % device->bank_groups][NPU_DRAM_ACTIVATE] = now + device->trrd_l;
    memmove(channel->activates, channel->activates + 1, 3 * sizeof(int64_t));
    channel->activates[3] = now + device->tfaw;
    channel->any[NPU_DRAM_ACTIVATE] = npu_max(now + device->trrd_s, channel->activates[0]);
}

static void serve(naive_channel *channel, int place, int64_t now)
{
    bool write = channel->writing;
    naive_request **queue = channel->queues[write], *request = queue[place];
    int64_t bursts = 512 / (device->bus_bits * device->burst_length);
    int64_t data = bursts * device->burst_clocks, *any = channel->any;
    int64_t end = now + (write ? device->cwl : device->cl) + data;
    int64_t *group = channel->groups[request->bank % device->bank_groups];
    any[write] = now + bursts * device->tccd_s;
    group[write] = now + bursts * device->tccd_l;
    delay(&any[!write], write ? end + device->twtr_s : end + device->trtrs - device->cwl);
    delay(&group[NPU_DRAM_READ], write ? end + device->twtr_l : 0);
    delay(&channel->banks[request->bank].at[NPU_DRAM_PRECHARGE],
          write ? end + device->twr : now + data - device->burst_clocks + device->trtp);
    request->done = end + model.latency;
    model.unserved--;
    for (channel->queued[write]--; place < channel->queued[write]; place++)
        queue[place] = queue[place + 1];
    channel->streak[write] += channel->queued[!write] > 0;
    channel->streak[!write] = 0;
}

/* What a request's bank offers for it; NPU_DRAM_ACTIONS if nothing. */
static npu_dram_action action_for(const naive_channel *channel, int place, bool *overtakes)
{
    naive_request *const *queue = channel->queues[channel->writing];
    const naive_bank *bank = &channel->banks[queue[place]->bank];
    int oldest = -1, hit = -1;
    for (int i = channel->queued[channel->writing]; i-- > 0;) {
        oldest = queue[i]->bank == queue[place]->bank ? i : oldest;
        hit = oldest == i && queue[i]->row == bank->row ? i : hit;
    }
    *overtakes = hit != oldest;
    if (bank->open && hit >= 0 && (hit == oldest || bank->overtakes < 16))
        return place == hit ? (npu_dram_action)channel->writing : NPU_DRAM_ACTIONS;
    return place != oldest ? NPU_DRAM_ACTIONS : bank->open ? NPU_DRAM_PRECHARGE : NPU_DRAM_ACTIVATE;
}

static void command(naive_channel *channel, int64_t now)
{
    if (channel->queued[channel->writing] && now >= channel->refresh_at) {
        refresh(channel, now);
        return;
    }
    for (int place = 0; place < channel->queued[channel->writing]; place++) {
        naive_request *request = channel->queues[channel->writing][place];
        naive_bank *bank = &channel->banks[request->bank];
        bool overtakes;
        npu_dram_action action = action_for(channel, place, &overtakes);
        if (action == NPU_DRAM_ACTIONS || bank->at[action] > now || channel->any[action] > now ||
            channel->groups[request->bank % device->bank_groups][action] > now)
            continue;
        if (action == NPU_DRAM_ACTIVATE) {
            activate(channel, request, now);
        } else if (action == NPU_DRAM_PRECHARGE) {
            bank->open = false;
            bank->at[NPU_DRAM_ACTIVATE] = now + device->trp;
        } else {
            bank->overtakes += overtakes;
            serve(channel, place, now);
        }
        return;
    }
}

static void choose_direction(naive_channel *channel)
{
    int64_t size = device->queue_requests;
    bool writing = channel->writing, overdue = channel->streak[writing] >= 4 * size;
    bool drains = !writing && channel->queued[true] >= size - size / 5 && !channel->was_overdue;
    if (channel->queued[!writing] && (overdue || drains || !channel->queued[writing])) {
        channel->writing = !writing;
        channel->was_overdue = overdue;
    }
}

static bool is_ready(const naive_port *port, int64_t now)
{
    int64_t older = port->sent - model.hw.ext_requests_in_flight;
    return port->sent < port->count && port->requests[port->sent].issue <= now &&
           (older < 0 || port->requests[older].done <= now);
}

static bool enter(naive_port *port)
{
    naive_request *request = &port->requests[port->sent];
    uint64_t count = (uint64_t)model.hw.dram_channels, groups = (uint64_t)device->bank_groups;
    uint64_t size = (uint64_t)device->channel_interleave_bytes, piece = request->address / size;
    naive_channel *channel = &model.channels[(piece + npu_dram_hash(piece / count)) % count];
    if (channel->queued[request->write] == device->queue_requests)
        return false;
    uint64_t address = piece / count * size + request->address % size;
    uint64_t rows = (uint64_t)device->row_bytes * groups, each = (uint64_t)device->banks_per_group;
    piece = address % rows / (uint64_t)device->group_interleave_bytes;
    request->bank = (int)((piece + npu_dram_hash(piece - piece % groups)) % groups +
                          address / rows % each * groups);
    request->row = address / rows / each;
    channel->queues[request->write][channel->queued[request->write]++] = request;
    port->sent++;
    return true;
}

static void admit(bool write, int64_t now)
{
    int64_t cores = model.hw.structure.num_cores, *holder = &model.holder[write];
    for (int64_t core = *holder, unvisited = cores; unvisited; core = (core + 1) % cores) {
        naive_port *port = &model.ports[2 * core + write];
        while (is_ready(port, now) && model.left[write] && enter(port))
            model.left[write] -= core == *holder;
        unvisited = model.left[write] ? unvisited - 1 : cores;
        if (core == *holder && (!model.left[write] || !is_ready(port, now))) {
            *holder = (core + 1) % cores;
            model.left[write] = model.hw.ext_requests_per_turn;
        }
    }
}

static void run_model(void)
{
    model.left[0] = model.left[1] = model.hw.ext_requests_per_turn;
    for (int i = 0; i < CHANNELS; i++)
        model.channels[i].refresh_at = device->trefi;
    for (int64_t now = 0; model.unserved; now++) {
        for (int i = 0; i < model.hw.dram_channels; i++)
            command(&model.channels[i], now);
        admit(false, now);
        admit(true, now);
        for (int i = 0; i < model.hw.dram_channels; i++)
            choose_direction(&model.channels[i]);
    }
}

static int64_t convert(int64_t time, int64_t from_hertz, int64_t to_hertz)
{
    return npu_ceil_div(time * to_hertz, from_hertz);
}

static void choose_hardware(uint64_t *state)
{
    static const char *const presets[] = {"lpddr4-3200", "lpddr5-6400", "ddr4-2400", "hbm3"};
    memset(&model, 0, sizeof model);
    npu_hw *hw = &model.hw;
    *hw = npu_hw_default();
    hw->dram = *npu_dram_preset(presets[random_below(state, NPU_COUNT(presets))]);
    hw->dram_channels = 1 + random_below(state, CHANNELS);
    hw->structure.num_cores = one_in(state, 2) ? 1 : 1 + random_below(state, CORES);
    hw->ext_latency_ns = random_below(state, 1 << random_below(state, 9));
    hw->ext_requests_in_flight = 1 + random_below(state, 1 << (4 + random_below(state, 6)));
    hw->ext_requests_per_turn = 1 + random_below(state, 20);
    hw->dram.queue_requests = 1 + random_below(state, QUEUE);
    hw->dram.row_bytes >>= random_below(state, 3);
    hw->dram.group_interleave_bytes = 64 << random_below(state, 3);
    hw->dram.channel_interleave_bytes = 64 << random_below(state, 6);
    hw->dram.trefi /= 1 + random_below(state, 4);
    model.hertz = device->mtps * 1000000 * device->burst_clocks / device->burst_length;
    model.latency = npu_clocks_in(hw->ext_latency_ns, model.hertz);
}

static void issue(npu_fabric *fabric, int number, int64_t cycle, uint64_t *state)
{
    npu_dma_extent extent = {.address = random_below(state, 1 << (12 + random_below(state, 10))),
                             .run_bytes = random_below(state, 64 << random_below(state, 5)),
                             .count = {1, 1, 1 + random_below(state, 20)},
                             .stride = {0, 0, 64u << random_below(state, 12)}};
    npu_dma_queue *queue = npu_fabric_queue(fabric, number / 2, number % 2);
    naive_port *port = &model.ports[number];
    for (npu_run_walk runs = npu_run_walk_start(&extent); runs.left; npu_run_walk_step(&runs))
        for (uint64_t at = runs.address / 64 * 64; at < runs.address + runs.bytes; at += 64) {
            port->requests[port->count++] =
                (naive_request){.address = at,
                                .transfer = (int)queue->issued,
                                .write = number % 2,
                                .issue = convert(cycle, npu_core_hertz(&model.hw), model.hertz),
                                .done = NPU_NEVER};
            model.unserved++;
        }
    ck_assert(!npu_fabric_issue(fabric, queue, cycle, &extent, &(npu_error){0}));
}

/* Each core goes on until it waits for a transfer. Returns whether it does. */
static bool run_core(npu_fabric *fabric, int core, int64_t *now, npu_dma_queue **awaited,
                     uint64_t *state)
{
    npu_dma_queue *queues = npu_fabric_queue(fabric, core, false);
    for (;;) {
        if (*awaited && (*awaited)->timed < (*awaited)->issued)
            return true;
        for (uint64_t i = 0; *awaited && i < (*awaited)->issued; i++)
            delay(now, npu_queued_transfer(*awaited, i)->time.complete);
        if (queues[0].issued + queues[1].issued == TRANSFERS)
            return queues[0].timed + queues[1].timed < TRANSFERS;
        bool write = one_in(state, 3);
        *now += one_in(state, 2) ? 0 : random_below(state, 1 << random_below(state, 14));
        issue(fabric, 2 * core + write, *now, state);
        *awaited = one_in(state, 3) ? &queues[write] : NULL;
    }
}

static void compare(int seed, const naive_port *port, npu_dma_queue *queue)
{
    int64_t hertz = npu_core_hertz(&model.hw);
    for (const naive_request *r = port->requests, *end = r + port->count; r < end;) {
        int number = r->transfer;
        int64_t first = NPU_NEVER, last = 0, activates = 0;
        for (; r < end && r->transfer == number; r++) {
            first = npu_min(first, r->done);
            last = npu_max(last, r->done);
            activates += r->activates;
        }
        const npu_transfer *transfer = npu_queued_transfer(queue, (uint64_t)number);
        REQUIRE(seed, transfer->time.first_data == convert(first, model.hertz, hertz) - 1);
        REQUIRE(seed, transfer->time.complete == convert(last, model.hertz, hertz));
        REQUIRE(seed, transfer->activates == activates);
    }
}

START_TEST(every_transfer_ends_as_in_the_plain_model)
{
    for (int seed = 0; seed < 150; seed++) {
        uint64_t state = (uint64_t)seed;
        choose_hardware(&state);
        npu_fabric *fabric = npu_fabric_create(&model.hw);
        int64_t now[CORES] = {0};
        npu_dma_queue *awaited[CORES] = {0};
        for (bool waits = true, timed; waits;) {
            waits = false;
            for (int core = 0; core < model.hw.structure.num_cores; core++)
                waits |= run_core(fabric, core, &now[core], &awaited[core], &state);
            REQUIRE(seed,
                    !waits || !npu_fabric_advance(fabric, INT64_MAX, &timed, &(npu_error){0}));
        }
        run_model();
        for (int number = 0; number < 2 * model.hw.structure.num_cores; number++)
            compare(seed, &model.ports[number], npu_fabric_queue(fabric, number / 2, number % 2));
        npu_fabric_free(fabric);
    }
}
END_TEST

NPU_RUN_TESTS("dram_random", every_transfer_ends_as_in_the_plain_model)
