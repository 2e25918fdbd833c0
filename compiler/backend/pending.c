#include "compiler/backend/pending.h"

#include "base/math.h"
#include "compiler/backend/slice.h"

static const int DEPTH[NPU_LINES] = {1, NPU_FLOW_QUEUE, NPU_DMA_QUEUE, NPU_DMA_QUEUE};

void npu_claim_add(npu_claim *claim, npu_memory_level level, bool writes, int64_t address,
                   npu_range range)
{
    if (range.begin >= range.end)
        return;
    claim->parts[claim->count].level = level;
    claim->parts[claim->count].writes = writes;
    claim->parts[claim->count++].range = (npu_range){address + range.begin, address + range.end};
}

static bool conflict(const npu_claim *a, const npu_claim *b)
{
    for (int i = 0; i < a->count; i++)
        for (int j = 0; j < b->count; j++)
            if (a->parts[i].range.begin < b->parts[j].range.end &&
                b->parts[j].range.begin < a->parts[i].range.end &&
                a->parts[i].level == b->parts[j].level &&
                (a->parts[i].writes || b->parts[j].writes))
                return true;
    return false;
}

int npu_pending_count(const npu_pending *pending, npu_line line)
{
    return (int)(pending->lines[line].issued - pending->lines[line].done);
}

int npu_pending_allowed(const npu_pending *pending, npu_line line, const npu_claim *claim)
{
    int count = npu_pending_count(pending, line);
    if (line == NPU_LINE_LOAD && !conflict(&pending->loads, claim))
        return count;
    uint64_t latest = (uint64_t)pending->lines[line].issued - 1;
    int later = 0;
    while (later < count &&
           !conflict(&pending->lines[line].claims[(latest - later) % NPU_DMA_QUEUE], claim))
        later++;
    return later;
}

/* Every load that moves anything claims the same kinds of parts, in the same order. */
static void span_load(npu_claim *loads, const npu_claim *load)
{
    if (!loads->count)
        *loads = *load;
    for (int i = 0; i < load->count; i++)
        loads->parts[i].range = npu_range_hull(loads->parts[i].range, load->parts[i].range);
}

void npu_pending_waited(npu_pending *pending, npu_line line, int left)
{
    int64_t issued = pending->lines[line].issued;
    if (issued - left <= pending->lines[line].done)
        return;
    pending->lines[line].done = issued - left;
    if (line != NPU_LINE_LOAD)
        return;
    pending->loads.count = 0;
    for (int64_t i = issued - left; i < issued; i++)
        span_load(&pending->loads, &pending->lines[line].claims[i % NPU_DMA_QUEUE]);
}

void npu_pending_issued(npu_pending *pending, npu_line line, const npu_claim *claim)
{
    pending->lines[line].claims[pending->lines[line].issued++ % NPU_DMA_QUEUE] = *claim;
    if (line == NPU_LINE_LOAD)
        span_load(&pending->loads, claim);
    pending->lines[line].done =
        npu_max(pending->lines[line].done, pending->lines[line].issued - DEPTH[line]);
}
