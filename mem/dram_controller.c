#include "mem/dram_controller.h"

#include "base/math.h"
#include "hw/hw.h"

enum { MAX_OVERTAKES = 16, LONGEST_STREAK = 4 /* queues' worth */, CLOCK_PARTS = 1 << 16 };

void npu_dram_controller_init(npu_dram_controller *controller, const npu_dram *device,
                              double background)
{
    controller->next.clock = NPU_NEVER;
    controller->device = *device;
    controller->bursts = NPU_EXT_REQUEST_BYTES / (device->bus_bits / 8 * device->burst_length);
    controller->group_shift = npu_log2((uint64_t)device->group_interleave_bytes);
    controller->bank_shift = npu_log2((uint64_t)device->row_bytes);
    controller->row_shift =
        npu_log2((uint64_t)(device->row_bytes * device->bank_groups * device->banks_per_group));
    double request_parts = (double)(controller->bursts * device->burst_clocks * CLOCK_PARTS);
    controller->background_share = (int64_t)(request_parts * background / (1 - background));
    controller->refresh_at = device->trefi;
    for (size_t i = 0; i < NPU_COUNT(controller->recent_activates); i++)
        controller->recent_activates[i] = -device->tfaw;
    for (int64_t i = 0; i < device->bank_groups * device->banks_per_group; i++)
        controller->banks[i].group = &controller->groups[i % device->bank_groups];
    for (int64_t i = 0; i < 2 * device->queue_requests; i++) {
        controller->requests[i].next = controller->spare;
        controller->spare = &controller->requests[i];
    }
}

void npu_dram_accept(npu_dram_controller *controller, uint64_t address, bool write, uint64_t tag)
{
    const npu_dram *device = &controller->device;
    uint64_t group_mask = (uint64_t)device->bank_groups - 1;
    uint64_t bank_mask = (uint64_t)(device->bank_groups * device->banks_per_group) - 1;
    uint64_t within_rows = address & ((uint64_t)(device->row_bytes * device->bank_groups) - 1);
    uint64_t piece = within_rows >> controller->group_shift;
    uint64_t bank = ((piece + npu_dram_hash(piece & ~group_mask)) & group_mask) |
                    (address >> controller->bank_shift & bank_mask & ~group_mask);
    npu_dram_request *request = controller->spare;
    controller->spare = request->next;
    *request =
        (npu_dram_request){NULL, address >> controller->row_shift, controller->arrivals++, tag};
    npu_dram_line *line = &controller->banks[bank].waiting[write];
    /* Behind others, a request matters only if it saves the open row. */
    if (!line->first || controller->banks[bank].wanted.action == NPU_DRAM_PRECHARGE)
        controller->changed_banks |= UINT64_C(1) << bank;
    *(line->first ? &line->last->next : &line->first) = request;
    line->last = request;
    controller->busy_banks[write] |= UINT64_C(1) << bank;
    controller->queued[write]++;
}

/* What the bank needs next: the oldest hit on its open row, or else its oldest request's row. */
static inline npu_dram_command bank_command(const npu_dram_bank *bank, int index, bool write)
{
    npu_dram_request *oldest = bank->waiting[write].first;
    if (!bank->open)
        return (npu_dram_command){bank->activate_at, NPU_DRAM_ACTIVATE, index, oldest, NULL};
    npu_dram_request *hit = oldest, *before = NULL;
    for (; hit && hit->row != bank->row; hit = hit->next)
        before = hit;
    if (!hit || (before && bank->overtakes >= MAX_OVERTAKES))
        return (npu_dram_command){bank->precharge_at, NPU_DRAM_PRECHARGE, index, oldest, NULL};
    return (npu_dram_command){bank->column_at, write ? NPU_DRAM_WRITE : NPU_DRAM_READ, index, hit,
                              before};
}

/* Writes gather until their queue is nearly full, and then drain. */
static void choose_direction(npu_dram_controller *controller)
{
    bool writing = controller->writing;
    int64_t size = controller->device.queue_requests, writes = controller->queued[true];
    if (!controller->queued[!writing])
        return;
    bool overdue = controller->streak[writing] >= LONGEST_STREAK * size;
    bool at_watermark = !writing && writes >= size - size / 5;
    if (overdue || !controller->queued[writing] || (at_watermark && !controller->was_overdue)) {
        controller->writing = !writing;
        controller->was_overdue = overdue;
        controller->changed_banks = UINT64_MAX;
    }
}

void npu_dram_plan(npu_dram_controller *controller, int64_t now)
{
    choose_direction(controller);
    bool write = controller->writing;
    uint64_t busy = controller->busy_banks[write];
    for (uint64_t banks = busy & controller->changed_banks; banks; banks &= banks - 1) {
        int index = __builtin_ctzll(banks);
        controller->banks[index].wanted = bank_command(&controller->banks[index], index, write);
    }
    controller->changed_banks = 0;

    const npu_dram_command *best = NULL;
    int64_t earliest = now + 1, best_clock = NPU_NEVER;
    for (uint64_t banks = busy; banks; banks &= banks - 1) {
        const npu_dram_bank *bank = &controller->banks[__builtin_ctzll(banks)];
        const npu_dram_command *wanted = &bank->wanted;
        int64_t clock = npu_max(wanted->clock, bank->group->at[wanted->action]);
        if (clock > best_clock)
            continue;
        clock = npu_max(clock, npu_max(earliest, controller->any.at[wanted->action]));
        if (!best || clock < best_clock ||
            (clock == best_clock && wanted->request->age < best->request->age)) {
            best = wanted;
            best_clock = clock;
        }
    }
    if (best && best_clock >= controller->refresh_at) {
        controller->next = (npu_dram_command){.clock = npu_max(earliest, controller->refresh_at),
                                              .action = NPU_DRAM_REFRESH};
        return;
    }
    if (best)
        controller->next = *best;
    controller->next.clock = best_clock;
}

static void delay(int64_t *clock, int64_t until)
{
    *clock = npu_max(*clock, until);
}

/* An idle channel is not simulated, so this may catch up with the last of many refreshes. */
static void refresh(npu_dram_controller *controller, int64_t now)
{
    const npu_dram *device = &controller->device;
    npu_dram_bank *end = controller->banks + device->bank_groups * device->banks_per_group;
    int64_t missed = (now - controller->refresh_at) / device->trefi;
    int64_t due = controller->refresh_at + missed * device->trefi, start = due;
    for (npu_dram_bank *bank = controller->banks; bank < end; bank++) {
        bool needs_precharge = bank->open && !missed;
        delay(&start,
              needs_precharge ? npu_max(due, bank->precharge_at) + device->trp : bank->activate_at);
    }
    for (npu_dram_bank *bank = controller->banks; bank < end; bank++) {
        bank->open = false;
        bank->activate_at = start + device->trfc;
    }
    controller->refresh_at = due + device->trefi;
    controller->changed_banks = UINT64_MAX;
}

static void activate(npu_dram_controller *controller, npu_dram_bank *bank, int64_t now)
{
    const npu_dram *device = &controller->device;
    bank->open = true;
    bank->row = controller->next.request->row;
    bank->overtakes = 0;
    bank->column_at = now + device->trcd;
    bank->precharge_at = now + device->tras;
    bank->group->at[NPU_DRAM_ACTIVATE] = now + device->trrd_l;
    int64_t *recent = controller->recent_activates;
    recent[controller->activates++ % 4] = now;
    controller->any.at[NPU_DRAM_ACTIVATE] =
        npu_max(now + device->trrd_s, recent[controller->activates % 4] + device->tfaw);
}

static void dequeue(npu_dram_controller *controller, npu_dram_bank *bank, bool write)
{
    npu_dram_request *request = controller->next.request, *before = controller->next.before;
    npu_dram_line *line = &bank->waiting[write];
    *(before ? &before->next : &line->first) = request->next;
    if (line->last == request)
        line->last = before;
    if (!line->first)
        controller->busy_banks[write] &= ~(UINT64_C(1) << controller->next.bank);
    request->next = controller->spare;
    controller->spare = request;
    bank->overtakes += before != NULL;
    controller->queued[write]--;
    controller->streak[write] += controller->queued[!write] > 0;
    controller->streak[!write] = 0;
}

/* Other masters' bursts follow ours on the data bus. Returns their whole clocks. */
static int64_t background_clocks(npu_dram_controller *controller)
{
    int64_t debt = controller->background_debt + controller->background_share;
    controller->background_debt = debt % CLOCK_PARTS;
    return debt / CLOCK_PARTS;
}

static int64_t transfer(npu_dram_controller *controller, npu_dram_bank *bank, int64_t now)
{
    npu_dram_action action = controller->next.action;
    bool write = action == NPU_DRAM_WRITE;
    const npu_dram *device = &controller->device;
    npu_dram_limits *any = &controller->any, *group = bank->group;
    int64_t data = controller->bursts * device->burst_clocks;
    int64_t end = now + (write ? device->cwl : device->cl) + data;
    int64_t others = background_clocks(controller);
    any->at[action] = now + npu_max(controller->bursts * device->tccd_s, data + others);
    group->at[action] = now + controller->bursts * device->tccd_l;
    if (write) {
        delay(&any->at[NPU_DRAM_READ], end + others + device->twtr_s);
        delay(&group->at[NPU_DRAM_READ], end + device->twtr_l);
        delay(&bank->precharge_at, end + device->twr);
    } else {
        delay(&any->at[NPU_DRAM_WRITE], end + others + device->trtrs - device->cwl);
        delay(&bank->precharge_at, now + data - device->burst_clocks + device->trtp);
    }
    dequeue(controller, bank, write);
    return end;
}

int64_t npu_dram_execute(npu_dram_controller *controller)
{
    int64_t now = controller->next.clock;
    npu_dram_bank *bank = &controller->banks[controller->next.bank];
    controller->changed_banks |= UINT64_C(1) << controller->next.bank;
    switch (controller->next.action) {
    case NPU_DRAM_ACTIVATE: activate(controller, bank, now); break;
    case NPU_DRAM_PRECHARGE:
        bank->open = false;
        bank->activate_at = now + controller->device.trp;
        break;
    case NPU_DRAM_READ:
    case NPU_DRAM_WRITE: return transfer(controller, bank, now);
    case NPU_DRAM_REFRESH: refresh(controller, now);
    }
    return now;
}
