#include "mem/dram_controller.h"

#include "base/math.h"
#include "base/simd.h"
#include "hw/hw.h"

enum { MAX_OVERTAKES = 16, LONGEST_STREAK = 4 /* queues' worth */, CLOCK_PARTS = 1 << 16 };

#define NO_OFFER ((npu_dram_offer){NPU_NEVER, 0})

static npu_dram_bank *banks_end(npu_dram_controller *controller)
{
    return controller->banks + controller->bank_mask + 1;
}

static void set_gaps(npu_dram_controller *controller, int64_t latency)
{
    const npu_dram *device = &controller->device;
    int64_t data = controller->bursts * device->burst_clocks;
    for (int write = 0; write < 2; write++) {
        int64_t end = (write ? device->cwl : device->cl) + data;
        controller->gaps[write] = (npu_dram_gaps){
            .data = data,
            .same = npu_max(controller->bursts * device->tccd_s, data),
            .same_in_group = controller->bursts * device->tccd_l,
            .turn = end + (write ? device->twtr_s : device->trtrs - device->cwl),
            .turn_in_group = end + device->twtr_l,
            .precharge = write ? end + device->twr : data - device->burst_clocks + device->trtp,
            .done = end + latency};
    }
}

void npu_dram_controller_init(npu_dram_controller *controller, const npu_dram *device,
                              double background, int64_t latency)
{
    controller->column = controller->row = NO_OFFER;
    controller->device = *device;
    controller->bursts = NPU_EXT_REQUEST_BYTES / (device->bus_bits / 8 * device->burst_length);
    set_gaps(controller, latency);
    controller->group_shift = npu_log2((uint64_t)device->group_interleave_bytes);
    controller->bank_shift = npu_log2((uint64_t)device->row_bytes);
    controller->group_mask = (uint64_t)device->bank_groups - 1;
    controller->bank_mask = (uint64_t)(device->bank_groups * device->banks_per_group) - 1;
    controller->piece_mask =
        ((uint64_t)(device->row_bytes * device->bank_groups) - 1) >> controller->group_shift;
    controller->row_shift = controller->bank_shift + npu_log2(controller->bank_mask + 1);
    double request_parts = (double)(controller->bursts * device->burst_clocks * CLOCK_PARTS);
    controller->background_share = (int64_t)(request_parts * background / (1 - background));
    controller->refresh_at = device->trefi;
    for (size_t i = 0; i < NPU_COUNT(controller->recent_activates); i++)
        controller->recent_activates[i] = -device->tfaw;
    for (uint64_t i = 0; i <= controller->bank_mask; i++) {
        npu_dram_bank *bank = &controller->banks[i];
        bank->group = &controller->groups[i & controller->group_mask];
        bank->bit = UINT64_C(1) << i;
        for (int write = 0; write < 2; write++)
            bank->waiting[write].end = &bank->waiting[write].first;
    }
    for (npu_dram_request *ends = controller->by_age; ends < controller->by_age + 2; ends++)
        ends->older = ends->younger = ends;
    for (int64_t i = 0; i < 2 * device->queue_requests; i++) {
        controller->requests[i].next = controller->spare;
        controller->spare = &controller->requests[i];
    }
}

int64_t npu_dram_least_delay(const npu_dram_controller *controller)
{
    return npu_min(controller->gaps[false].done, controller->gaps[true].done);
}

/* ---- Offers. Each is worked out again only when something that it depends on changes. ---- */

/* One comparison, since the host could not foresee two. */
static NPU_ALWAYS_INLINE bool precedes(npu_dram_offer a, npu_dram_offer b)
{
    return ((unsigned __int128)(uint64_t)a.clock << 64 | a.rank) <
           ((unsigned __int128)(uint64_t)b.clock << 64 | b.rank);
}

static NPU_ALWAYS_INLINE npu_dram_offer better(npu_dram_offer a, npu_dram_offer b)
{
    uint64_t keeps = -(uint64_t)precedes(a, b);
    return (npu_dram_offer){npu_min(a.clock, b.clock), (a.rank & keeps) | (b.rank & ~keeps)};
}

static NPU_ALWAYS_INLINE int64_t earliest(const npu_dram_controller *controller, int action)
{
    return npu_max(controller->now + 1, controller->any.at[action]);
}

static NPU_ALWAYS_INLINE npu_dram_offer column_offer(const npu_dram_controller *controller,
                                                     const npu_dram_bank *bank, bool write)
{
    return (npu_dram_offer){
        npu_max(earliest(controller, write), npu_max(bank->column_at, bank->group->at[write])),
        bank->hit->rank};
}

static NPU_ALWAYS_INLINE npu_dram_offer row_offer(const npu_dram_controller *controller,
                                                  const npu_dram_bank *bank, bool write)
{
    int action = NPU_DRAM_ACTIVATE + bank->open;
    return (npu_dram_offer){
        npu_max(earliest(controller, action), npu_max(bank->row_at, bank->group->at[action])),
        bank->waiting[write].first->rank};
}

/* By age, since one of the oldest can mostly go as soon as any could. */
static NPU_ALWAYS_INLINE void choose_column(npu_dram_controller *controller, bool write)
{
    npu_dram_offer best = NO_OFFER;
    int64_t least = earliest(controller, write);
    const npu_dram_request *request = &controller->by_age[write];
    for (uint64_t unseen = controller->column_banks; unseen;) {
        request = request->younger;
        if (request->bank->hit != request)
            continue;
        if (request->bank->column_at <= least && request->bank->group->at[write] <= least) {
            best = (npu_dram_offer){least, request->rank};
            break;
        }
        best = better(column_offer(controller, request->bank, write), best);
        unseen &= ~request->bank->bit;
    }
    controller->column = best;
}

static NPU_ALWAYS_INLINE void choose_row(npu_dram_controller *controller, bool write)
{
    npu_dram_offer best = NO_OFFER;
    for (uint64_t banks = controller->row_banks; banks; banks &= banks - 1)
        best =
            better(row_offer(controller, &controller->banks[__builtin_ctzll(banks)], write), best);
    controller->row = best;
}

/* Sets an open bank's oldest hit, unless too many have passed its oldest request. */
static NPU_ALWAYS_INLINE void find_hit(npu_dram_bank *bank, npu_dram_line *line)
{
    bank->link = &line->first;
    for (bank->hit = line->first; bank->hit && bank->hit->row != bank->row; bank->hit = *bank->link)
        bank->link = &bank->hit->next;
    if (bank->overtakes >= MAX_OVERTAKES && bank->hit != line->first)
        bank->hit = NULL;
}

/* For a bank that has a request and is in neither mask. */
static NPU_ALWAYS_INLINE void add_offer(npu_dram_controller *controller, npu_dram_bank *bank,
                                        bool write)
{
    if (bank->open)
        find_hit(bank, &bank->waiting[write]);
    if (bank->hit) {
        controller->column_banks |= bank->bit;
        controller->column = better(column_offer(controller, bank, write), controller->column);
    } else {
        controller->row_banks |= bank->bit;
        controller->row = better(row_offer(controller, bank, write), controller->row);
    }
}

static void renew_offers(npu_dram_controller *controller)
{
    controller->column_banks = controller->row_banks = 0;
    controller->column = controller->row = NO_OFFER;
    for (npu_dram_bank *bank = controller->banks; bank < banks_end(controller); bank++) {
        bank->hit = NULL;
        if (bank->waiting[controller->writing].first)
            add_offer(controller, bank, controller->writing);
    }
}

/* Writes gather until their queue is nearly full, and then drain. */
static void choose_direction(npu_dram_controller *controller)
{
    bool writing = controller->writing;
    int64_t size = controller->device.queue_requests, writes = controller->queued[true];
    bool overdue = controller->streak[writing] >= LONGEST_STREAK * size;
    bool at_watermark = !writing && writes >= size - size / 5;
    if (overdue || !controller->queued[writing] || (at_watermark && !controller->was_overdue)) {
        controller->writing = !writing;
        controller->was_overdue = overdue;
        renew_offers(controller);
    }
}

/* ---- Commands ---- */

static NPU_ALWAYS_INLINE void delay(int64_t *clock, int64_t until)
{
    *clock = npu_max(*clock, until);
}

/* An idle channel is not simulated, so this may catch up with the last of many refreshes. */
static void refresh(npu_dram_controller *controller)
{
    const npu_dram *device = &controller->device;
    int64_t missed = (controller->now - controller->refresh_at) / device->trefi;
    int64_t due = controller->refresh_at + missed * device->trefi, start = due;
    for (npu_dram_bank *bank = controller->banks; bank < banks_end(controller); bank++)
        if (!bank->open)
            delay(&start, bank->row_at);
        else if (!missed)
            delay(&start, npu_max(due, bank->row_at) + device->trp);
    for (npu_dram_bank *bank = controller->banks; bank < banks_end(controller); bank++) {
        bank->open = false;
        bank->row_at = start + device->trfc;
    }
    controller->refresh_at = due + device->trefi;
    renew_offers(controller);
}

static NPU_ALWAYS_INLINE void activate(npu_dram_controller *controller, npu_dram_bank *bank,
                                       bool write)
{
    const npu_dram *device = &controller->device;
    const npu_dram_request *oldest = bank->waiting[write].first;
    int64_t now = controller->now, *recent = controller->recent_activates;
    oldest->tally->activates++;
    bank->open = true;
    bank->row = oldest->row;
    bank->overtakes = 0;
    bank->column_at = now + device->trcd;
    bank->row_at = now + device->tras;
    bank->group->at[NPU_DRAM_ACTIVATE] = now + device->trrd_l;
    recent[controller->activates++ % 4] = now;
    controller->any.at[NPU_DRAM_ACTIVATE] =
        npu_max(now + device->trrd_s, recent[controller->activates % 4] + device->tfaw);
}

static NPU_ALWAYS_INLINE void change_row(npu_dram_controller *controller, bool write)
{
    npu_dram_bank *bank = &controller->banks[controller->row.rank % NPU_MAX_DRAM_BANKS];
    if (bank->open) {
        bank->open = false;
        bank->row_at = controller->now + controller->device.trp;
    } else {
        activate(controller, bank, write);
        controller->row_banks &= ~bank->bit;
        add_offer(controller, bank, write);
    }
    choose_row(controller, write);
    if (controller->column.clock == controller->now) /* it lost a tie */
        choose_column(controller, write);
}

/* Other masters' bursts follow ours on the data bus. Returns their whole clocks. */
static NPU_ALWAYS_INLINE int64_t background_clocks(npu_dram_controller *controller)
{
    uint64_t debt = (uint64_t)(controller->background_debt + controller->background_share);
    controller->background_debt = debt % CLOCK_PARTS;
    return (int64_t)(debt / CLOCK_PARTS);
}

static NPU_ALWAYS_INLINE void move_data(npu_dram_controller *controller, npu_dram_bank *bank,
                                        bool write)
{
    const npu_dram_gaps *gaps = &controller->gaps[write];
    npu_dram_limits *any = &controller->any, *group = bank->group;
    int64_t now = controller->now, others = 0, same = gaps->same;
    if (controller->background_share) {
        others = background_clocks(controller);
        delay(&same, gaps->data + others);
    }
    any->at[write] = now + same;
    group->at[write] = now + gaps->same_in_group;
    delay(&any->at[!write], now + others + gaps->turn);
    if (write)
        delay(&group->at[NPU_DRAM_READ], now + gaps->turn_in_group);
    delay(&bank->row_at, now + gaps->precharge);
}

static NPU_ALWAYS_INLINE void dequeue(npu_dram_controller *controller, npu_dram_bank *bank,
                                      bool write)
{
    npu_dram_request *request = bank->hit;
    npu_dram_line *line = &bank->waiting[write];
    *bank->link = request->next;
    line->end = request->next ? line->end : bank->link;
    request->older->younger = request->younger;
    request->younger->older = request->older;
    request->next = controller->spare;
    controller->spare = request;
    bank->overtakes += bank->link != &line->first;
    controller->queued[write]--;
    controller->streak[write] += controller->queued[!write] > 0;
    controller->streak[!write] = 0;
}

static NPU_ALWAYS_INLINE void serve(npu_dram_controller *controller, bool write)
{
    npu_dram_bank *bank = &controller->banks[controller->column.rank % NPU_MAX_DRAM_BANKS];
    npu_dram_tally *tally = bank->hit->tally;
    int64_t done = *bank->hit->done = controller->now + controller->gaps[write].done;
    tally->served++;
    tally->first_done = npu_min(tally->first_done, done);
    delay(&tally->last_done, done);
    move_data(controller, bank, write);
    dequeue(controller, bank, write);
    find_hit(bank, &bank->waiting[write]);
    if (!bank->hit) {
        controller->column_banks &= ~bank->bit;
        if (bank->waiting[write].first)
            add_offer(controller, bank, write);
    }
    choose_column(controller, write);
    if (controller->row.clock == controller->now) /* it lost a tie */
        choose_row(controller, write);
}

static NPU_ALWAYS_INLINE int64_t next_clock(const npu_dram_controller *controller)
{
    int64_t clock = npu_min(controller->column.clock, controller->row.clock);
    if (__builtin_expect(clock >= controller->refresh_at, 0) && clock != NPU_NEVER)
        return npu_max(controller->now + 1, controller->refresh_at);
    return clock;
}

int64_t npu_dram_next_clock(npu_dram_controller *controller)
{
    if (controller->queued[!controller->writing])
        choose_direction(controller);
    return next_clock(controller);
}

/* Carries out the next command, unless it comes after that clock. */
static NPU_ALWAYS_INLINE bool step_in(npu_dram_controller *controller, int64_t until, bool write)
{
    int64_t clock = next_clock(controller);
    if (clock > until)
        return false;
    controller->now = clock;
    if (clock >= controller->refresh_at)
        refresh(controller);
    else if (precedes(controller->row, controller->column))
        change_row(controller, write);
    else
        serve(controller, write);
    return true;
}

/* The direction is chosen once all of a clock's requests have entered. */
static NPU_ALWAYS_INLINE bool step(npu_dram_controller *controller, int64_t until)
{
    if (controller->queued[!controller->writing] && controller->now < until)
        choose_direction(controller);
    return controller->writing ? step_in(controller, until, true)
                               : step_in(controller, until, false);
}

static NPU_ALWAYS_INLINE bool is_full(const npu_dram_controller *controller, bool write)
{
    return controller->queued[write] == controller->device.queue_requests;
}

void npu_dram_run(npu_dram_controller *controller, int64_t clock)
{
    while (step(controller, clock)) {
    }
}

int64_t npu_dram_make_room(npu_dram_controller *controller, bool write, int64_t end)
{
    while (is_full(controller, write))
        if (!step(controller, end - 1))
            return end;
    return controller->now;
}

/* ---- Arrivals ---- */

static NPU_ALWAYS_INLINE uint64_t bank_of(const npu_dram_controller *controller, uint64_t address)
{
    uint64_t group_mask = controller->group_mask;
    uint64_t piece = address >> controller->group_shift & controller->piece_mask;
    return ((piece + npu_dram_hash(piece & ~group_mask)) & group_mask) |
           (address >> controller->bank_shift & controller->bank_mask & ~group_mask);
}

static NPU_ALWAYS_INLINE npu_dram_request *enqueue(npu_dram_controller *controller,
                                                   uint64_t address, bool write)
{
    uint64_t number = bank_of(controller, address);
    npu_dram_request *request = controller->spare, *ends = &controller->by_age[write];
    controller->spare = request->next;
    request->next = NULL;
    request->older = ends->older;
    request->younger = ends;
    ends->older->younger = request;
    ends->older = request;
    request->bank = &controller->banks[number];
    request->row = address >> controller->row_shift;
    request->rank = controller->arrivals++ * NPU_MAX_DRAM_BANKS + number;
    npu_dram_line *line = &request->bank->waiting[write];
    *line->end = request;
    line->end = &request->next;
    controller->queued[write]++;
    return request;
}

/* Behind others, a request matters only if it saves the open row. */
static NPU_ALWAYS_INLINE void offer_for(npu_dram_controller *controller,
                                        const npu_dram_request *request, bool write)
{
    npu_dram_bank *bank = request->bank;
    if (bank->waiting[write].first != request) {
        if (request->row != bank->row || bank->hit || !bank->open)
            return;
        controller->row_banks &= ~bank->bit;
        choose_row(controller, write);
    }
    add_offer(controller, bank, write);
}

/* `one_way` says that the controller has only this direction's requests, and serves those. */
static NPU_ALWAYS_INLINE int64_t feed(npu_dram_controller *controller,
                                      const npu_dram_requests *requests, int64_t *now, int64_t end,
                                      bool write, bool one_way)
{
    int64_t clock = npu_max(*now, controller->now), *credit = requests->credits;
    const int64_t *credits_end = credit + requests->count;
    for (uint64_t address = requests->address; credit < credits_end;
         credit++, address += NPU_EXT_REQUEST_BYTES) {
        delay(&clock, *credit);
        if (clock >= end)
            break;
        int64_t until;
        do
            until = is_full(controller, write) ? end - 1 : clock;
        while (one_way ? step_in(controller, until, write) : step(controller, until));
        if (is_full(controller, write))
            break;
        controller->now = clock = npu_max(clock, controller->now);
        npu_dram_request *request = enqueue(controller, address, write);
        request->tally = requests->tally;
        request->done = credit;
        *credit = NPU_NEVER;
        if (one_way || write == controller->writing)
            offer_for(controller, request, write);
    }
    *now = clock;
    return credit - requests->credits;
}

int64_t npu_dram_feed(npu_dram_controller *controller, const npu_dram_requests *requests,
                      int64_t *now, int64_t end)
{
    if (!requests->write && !controller->writing && !controller->queued[true])
        return feed(controller, requests, now, end, false, true);
    return feed(controller, requests, now, end, requests->write, false);
}
