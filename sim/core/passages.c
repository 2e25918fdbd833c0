#include "sim/core/passages.h"

#include <xxhash.h>

#include "base/math.h"
#include "hw/passage.h"
#include "sim/arithmetic/operations.h"

enum { MOST_RANGES = 24 };
/* Accesses this near to each other are checked as one. */
enum { NEAR_BYTES = 32 };

/* LRM bytes [begin, end) from the value of a register of the control core. */
typedef struct {
    int32_t begin, end;
    uint8_t base, alignment;
    bool write;
} lrm_range;

/* An npu_passage follows it. */
typedef struct {
    size_t range_count;
    lrm_range ranges[MOST_RANGES];
    lrm_range last; /* what stays outstanding; empty unless the last instruction is an access */
} passage_checks;

static npu_passage *passage_after(passage_checks *checks)
{
    return (npu_passage *)(checks + 1);
}

/* False if there is no room. */
static bool add_range(passage_checks *checks, lrm_range more)
{
    lrm_range *range = checks->ranges, *end = range + checks->range_count;
    while (range < end &&
           (range->base != more.base || range->write != more.write ||
            more.begin > range->end + NEAR_BYTES || more.end < range->begin - NEAR_BYTES))
        range++;
    if (range == checks->ranges + MOST_RANGES)
        return false;
    if (range == end)
        checks->ranges[checks->range_count++] = more;
    range->begin = (int32_t)npu_min(range->begin, more.begin);
    range->end = (int32_t)npu_max(range->end, more.end);
    range->alignment = (uint8_t)npu_max(range->alignment, more.alignment);
    return true;
}

/* False if the instruction at `pc` cannot be in a passage. */
static bool add_instruction(npu_core *core, uint32_t pc, passage_checks *checks, npu_event *event)
{
    npu_decoded decoded;
    const npu_insn *insn = &decoded.insn;
    npu_error ignored;
    memset(event, 0, sizeof *event);
    if (npu_core_fetch(core, pc, &decoded, &ignored) != NPU_OK || !insn->on_lanes ||
        npu_lanes_trap_on_scalars(insn) ||
        (insn->rounding > NPU_RMM && insn->rounding != NPU_DYNAMIC) ||
        npu_lanes_work(&core->lanes, insn, &event->work, &ignored) != NPU_OK)
        return false;
    memcpy(event, decoded.event_head, NPU_EVENT_HEAD_BYTES);
    event->core = 0;
    lrm_range range = {0};
    if (npu_lanes_access_a_row(insn)) {
        int32_t bytes = (int32_t)npu_access_bytes(insn->op);
        range = (lrm_range){insn->imm, insn->imm + bytes, event->reads[0], (uint8_t)bytes,
                            npu_op_table[insn->op].immediate == NPU_IMM_STORE};
        if (insn->imm % bytes || !add_range(checks, range))
            return false;
    }
    checks->last = range;
    return true;
}

/* NULL if the host has no room. */
static __attribute__((noinline)) passage_checks *read_passage(npu_core *core)
{
    passage_checks checks = {0};
    npu_event events[NPU_MOST_PASSAGE_EVENTS];
    uint32_t count = 0;
    while (count < NPU_MOST_PASSAGE_EVENTS &&
           add_instruction(core, core->pc + count * NPU_LANE_INSTRUCTION_BYTES, &checks,
                           &events[count]))
        count++;
    passage_checks *kept =
        npu_id_map_add(&core->passages, core->pc, sizeof checks + npu_passage_bytes(count));
    if (!kept)
        return NULL;
    *kept = checks;
    npu_passage *passage = passage_after(kept);
    passage->count = count;
    passage->hash = XXH3_64bits(events, count * sizeof *events);
    memcpy(passage->events, events, count * sizeof *events);
    return kept;
}

static npu_access access_of(const npu_core *core, const lrm_range *range)
{
    uint32_t begin = (core->registers[range->base] + (uint32_t)range->begin) & NPU_WINDOW_MASK;
    return (npu_access){begin, begin + (uint32_t)(range->end - range->begin), NPU_IN_LRM,
                        range->write};
}

static bool cannot_fault(const npu_core *core, const passage_checks *checks)
{
    for (const lrm_range *range = checks->ranges; range < checks->ranges + checks->range_count;
         range++)
        if (core->registers[range->base] & (range->alignment - 1u) ||
            !npu_datapath_lanes_may_access(core->datapath, access_of(core, range)))
            return false;
    return npu_core_rounding(core) <= NPU_RMM;
}

bool npu_core_pass(npu_core *core, npu_event *event)
{
    if (core->pc > core->refused.first && core->pc < core->refused.end)
        return false;
    passage_checks *checks = npu_id_map_find(&core->passages, core->pc);
    if (!checks &&
        (core->passages.bytes > NPU_MOST_PASSAGE_BYTES || !(checks = read_passage(core))))
        return false;
    const npu_passage *passage = passage_after(checks);
    uint32_t end = core->pc + (uint32_t)passage->count * NPU_LANE_INSTRUCTION_BYTES;
    if (passage->count < NPU_FEWEST_PASSAGE_EVENTS || !cannot_fault(core, checks)) {
        core->refused.first = core->pc;
        core->refused.end = end;
        return false;
    }
    npu_datapath_lanes_passed(core->datapath, access_of(core, &checks->last));
    npu_set_passage(event, passage, core->pc, core->number);
    core->pc = end;
    core->retired += passage->count;
    return true;
}
