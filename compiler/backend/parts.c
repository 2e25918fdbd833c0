#include "compiler/backend/parts.h"

static size_t parts_under(size_t number)
{
    return number & -number;
}

/* The period is the shortest stride within which the output leaves room for others. */
static npu_reach reach_of(const npu_part *part)
{
    const npu_ir_access *output = &part->split.op->output;
    npu_reach reach = {.span = part->span};
    for (int a = 0; a < output->rank; a++) {
        int64_t period = output->axes[a].stride;
        npu_range residues = npu_access_span(output, period);
        if (residues.end - residues.begin < period && (!reach.period || period < reach.period))
            reach = (npu_reach){part->span, period, residues};
    }
    return reach;
}

void npu_parts_add(npu_scope *scope, npu_parts *parts, npu_part part)
{
    size_t first = parts->count + 1 - parts_under(parts->count + 1);
    part.reach = reach_of(&part);
    for (size_t n = parts->count; n > first; n -= parts_under(n)) {
        const npu_reach *other = &parts->items[n - 1].reach;
        part.reach = (npu_reach){npu_range_hull(part.reach.span, other->span),
                                 part.reach.period == other->period ? other->period : 0,
                                 npu_range_hull(part.reach.residues, other->residues)};
    }
    NPU_PUSH(scope, parts, part);
}

size_t npu_parts_find(const npu_parts *parts, size_t count, npu_range span,
                      const npu_ir_access *output)
{
    while (count) {
        const npu_part *part = &parts->items[count - 1];
        const npu_reach *reach = &part->reach;
        if (!npu_ranges_meet(reach->span, span) ||
            (output && reach->period &&
             !npu_ranges_meet(reach->residues, npu_access_span(output, reach->period))))
            count -= parts_under(count);
        else if (npu_ranges_meet(part->span, span))
            break;
        else
            count--;
    }
    return count;
}

bool npu_are_interleaved(const npu_ir_access *a, const npu_ir_access *b)
{
    for (int axis = 0; axis < a->rank; axis++) {
        int64_t period = a->axes[axis].stride;
        if (period && !npu_ranges_meet(npu_access_span(a, period), npu_access_span(b, period)))
            return true;
    }
    return false;
}
