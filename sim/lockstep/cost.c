#include "sim/lockstep/cost.h"

#include "base/math.h"
#include "sim/lockstep/sort.h"

enum { MAX_BANKS = 64 };

static uint32_t bus_width(const npu_lockstep *wave)
{
    return (uint32_t)npu_ocm_port_bytes(&wave->core->lanes.structure);
}

/* Beyond what the same bytes would take, were they contiguous. */
static uint16_t excess(uint32_t taken, const npu_lane_accesses *accesses, uint32_t unit_bytes)
{
    int64_t bytes = (int64_t)(accesses->count + accesses->unlisted) * accesses->bytes;
    return (uint16_t)npu_max(0, taken - npu_ceil_div(bytes, unit_bytes));
}

static uint32_t next_mark(npu_lockstep *wave)
{
    if (++wave->access_number == 0) {
        size_t lines = (size_t)wave->core->lanes.structure.ocm_bytes / NPU_OCM_BANK_BYTES;
        memset(wave->line_marks, 0, lines * sizeof *wave->line_marks);
        wave->access_number = 1;
    }
    return wave->access_number;
}

void npu_cost_local(npu_lockstep *wave, const npu_lane_accesses *accesses)
{
    uint32_t banks = (uint32_t)wave->core->lanes.structure.array_size;
    uint32_t mark = next_mark(wave), *marks = wave->line_marks, cycles = 0, lines = 0;
    uint16_t turns[MAX_BANKS] = {0};
    bool atomic = accesses->reads && accesses->writes;
    for (uint32_t i = 0, count = accesses->count; i < count; i++) {
        uint32_t line = accesses->offsets[i] / NPU_OCM_BANK_BYTES;
        if (atomic || marks[line] != mark) {
            marks[line] = mark;
            uint32_t turn = ++turns[line & (banks - 1)];
            cycles = turn > cycles ? turn : cycles;
            lines++;
        }
    }
    npu_wave_work *work = &wave->events->wave;
    work->ocm_lines += lines;
    work->unit = NPU_WAVE_LOCAL;
    work->bus_cycles += cycles;
    work->conflict_cycles += excess(cycles, accesses, bus_width(wave));
}

typedef struct {
    const uint32_t *numbers; /* distinct, in order */
    uint32_t count;
    uint32_t most_lanes; /* on one of them; counted only for an atomic */
} line_list;

static line_list find_lines(const npu_lockstep *wave, const npu_lane_accesses *accesses)
{
    uint32_t *lines = npu_wave_words(wave, NPU_ROW_LINES), count = 0;
    bool atomic = accesses->reads && accesses->writes, ordered = true;
    for (uint32_t i = 0, previous = 0; i < accesses->count; i++) {
        uint32_t line = lines[count] = accesses->offsets[i] / NPU_EXT_REQUEST_BYTES;
        count += atomic | !i | (line != previous);
        ordered &= line >= previous;
        previous = line;
    }
    if (!ordered)
        lines = npu_sort_words(lines, npu_wave_words(wave, NPU_ROW_SORTING), count);
    line_list list = {lines, 1, 1};
    for (uint32_t i = 1, lanes = 1; i < count; i++) {
        bool same = lines[i] == lines[list.count - 1];
        lanes = same ? lanes + 1 : 1;
        list.most_lanes = (uint32_t)npu_max(list.most_lanes, atomic ? lanes : 1);
        lines[list.count] = lines[i];
        list.count += !same;
    }
    return list;
}

void npu_cost_constant(npu_lockstep *wave, const npu_lane_accesses *accesses)
{
    npu_wave_work *work = &wave->events->wave;
    work->unit = NPU_WAVE_CONSTANT;
    work->steps += find_lines(wave, accesses).count - 1;
}

/* A burst is the longest run of equally spaced lines. */
static void add_bursts(npu_lockstep *wave, line_list lines, uint64_t base, npu_event_kind kind)
{
    for (uint32_t i = 0, count = 0; i < lines.count; i += count) {
        const uint32_t *line = lines.numbers + i;
        uint32_t spacing = i + 1 < lines.count ? line[1] - line[0] : 1;
        count = 1;
        while (i + count < lines.count && line[count] - line[count - 1] == spacing)
            count++;
        wave->events[wave->event_count++] =
            (npu_event){.kind = kind,
                        .core = wave->events->core,
                        .pc = wave->events->pc,
                        .dma = {.address = base + (uint64_t)line[0] * NPU_EXT_REQUEST_BYTES,
                                .run_bytes = NPU_EXT_REQUEST_BYTES,
                                .count = {1, 1, count},
                                .stride = {0, 0, spacing * NPU_EXT_REQUEST_BYTES}}};
        wave->loads += kind == NPU_EVENT_WAVE_LOAD;
    }
}

void npu_cost_global(npu_lockstep *wave, const npu_lane_accesses *accesses, uint64_t base)
{
    npu_wave_work *work = &wave->events->wave;
    line_list lines = find_lines(wave, accesses);
    uint32_t bytes = lines.count * NPU_EXT_REQUEST_BYTES;
    work->bus_cycles += npu_max(npu_ceil_div(bytes, bus_width(wave)), lines.most_lanes);
    work->ocm_lines += bytes / NPU_OCM_BANK_BYTES;
    work->excess_requests +=
        (accesses->reads + accesses->writes) * excess(lines.count, accesses, NPU_EXT_REQUEST_BYTES);
    if (accesses->reads)
        add_bursts(wave, lines, base, NPU_EVENT_WAVE_LOAD);
    if (accesses->reads && wave->events->writes)
        wave->loaded_by[wave->events->writes] = wave->loads;
    if (accesses->writes)
        add_bursts(wave, lines, base, NPU_EVENT_WAVE_STORE);
}
