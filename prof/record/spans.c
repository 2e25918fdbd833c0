#include "prof/record/spans.h"

#include <inttypes.h>
#include <math.h>

static size_t regions_a_core(const npu_record *record)
{
    return record->region_count / (size_t)record->hw.structure.num_cores;
}

static bool is_consistent(const npu_record *record)
{
    int64_t cores = record->hw.structure.num_cores;
    if (cores < 1 || cores > NPU_MAX_CORES || record->region_count % (size_t)cores ||
        !(record->hw.clock_ghz > 0 && isfinite(record->hw.clock_ghz)))
        return false;
    size_t each = regions_a_core(record);
    for (size_t i = 0; i < record->region_count; i++) {
        const npu_region_record *region = &record->regions[i];
        if (region->index != i % each || region->core != i / each || !region->name)
            return false;
    }
    for (size_t i = 0; i < record->timeline.span_count; i++) {
        const npu_span *span = &record->timeline.spans[i];
        if (span->core >= cores || span->region >= each)
            return false;
    }
    return true;
}

void npu_record_check_timeline(npu_scope *scope, const npu_record *record)
{
    if (!record->region_count || !record->timeline.bin_count)
        npu_throw(scope, NPU_ERR_INVALID, "the run has no timeline: %s",
                  record->error ? "it failed"
                  : record->lost_details
                      ? npu_format(scope,
                                   "it is a point of a sweep, and cannot be simulated again: %s",
                                   record->lost_details)
                      : "only its summary is known");
    if (!is_consistent(record))
        npu_throw(scope, NPU_ERR_INVALID,
                  "run %" PRIu64 " is damaged: its timeline, regions and hardware disagree",
                  record->id);
}

const npu_region_record *npu_record_region(const npu_record *record, const npu_span *span)
{
    return &record->regions[span->core * regions_a_core(record) + span->region];
}

const char *npu_unit_name(npu_unit unit)
{
    static const char *const names[NPU_UNITS] = {"Region", "MAC",      "ALU",
                                                 "Flow",   "DMA load", "DMA store"};
    return names[unit];
}

uint64_t npu_bin_start(const npu_record *record, size_t bin)
{
    uint64_t start;
    bool beyond = __builtin_mul_overflow(bin, record->timeline.bin_cycles, &start);
    return beyond || start > record->metrics.cycles ? record->metrics.cycles : start;
}

double npu_bin_nanoseconds(const npu_record *record, size_t bin)
{
    uint64_t cycles = npu_bin_start(record, bin + 1) - npu_bin_start(record, bin);
    return fmax((double)cycles, 1) / record->hw.clock_ghz;
}
