/* From a profile's counts to a record's figures. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "hw/bandwidth.h"
#include "hw/bound.h"
#include "prof/record/record.h"

/* The cycles that each resource would need if nothing else held the work up. */
typedef enum { ROOF_MAC, ROOF_ALU, ROOF_EXT_READ, ROOF_EXT_WRITE, ROOF_EXT_REQUESTS, ROOFS } roof;

typedef struct {
    npu_scope *scope;
    const npu_hw *hw;
    npu_power_model power;
    double roofs[ROOFS]; /* summed over the regions so far */
} measurement;

static double ratio(double a, double b)
{
    return b > 0 ? a / b : 0;
}

static void set_external_roofs(double roofs[ROOFS], const npu_hw *hw, int64_t cores, uint64_t read,
                               uint64_t written)
{
    npu_bandwidth bandwidth = npu_bandwidth_of(hw);
    npu_transfer_roofs external =
        npu_transfer_roofs_of(&bandwidth, cores, (double)read, (double)written);
    roofs[ROOF_EXT_READ] = external.read;
    roofs[ROOF_EXT_WRITE] = external.write;
    roofs[ROOF_EXT_REQUESTS] = external.requests;
}

static npu_roofline roofline_of(const double roofs[ROOFS], uint64_t cycles,
                                const npu_breakdown *breakdown)
{
    static const char *const names[ROOFS] = {"mac", "alu", "ext_read", "ext_write", "ext_requests"};
    int lowest = 0, cause = 0;
    for (int i = 0; i < ROOFS; i++)
        lowest = roofs[i] > roofs[lowest] ? i : lowest;
    for (int i = 0; i < NPU_CAUSES; i++)
        cause = breakdown->cycles[i] > breakdown->cycles[cause] ? i : cause;
    uint64_t least = (uint64_t)ceil(fmin(roofs[lowest], (double)INT64_MAX));
    return (npu_roofline){.bound = least ? names[lowest] : "none",
                          .cycles = least,
                          .distance = least ? (double)cycles / (double)least : NAN,
                          .limited_by = cycles ? npu_cause_key(cause) : "none"};
}

npu_roofline npu_least_roofline(const npu_hw *hw, const npu_region_info *regions, size_t count)
{
    int64_t cores = hw->structure.num_cores;
    double roofs[ROOFS] = {[ROOF_MAC] = npu_bound_of(hw, cores, regions, count).macs};
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += regions[i].compulsory_bytes;
    set_external_roofs(roofs, hw, cores, bytes, 0);
    return roofline_of(roofs, 0, &(npu_breakdown){0});
}

static double lane_operations(const npu_activity *activity)
{
    const uint64_t *count = activity->count;
    return (double)(count[NPU_COUNT_REQUANTS] + count[NPU_COUNT_LANE_INT] +
                    count[NPU_COUNT_LANE_MULTIPLY] + count[NPU_COUNT_LANE_FLOAT] +
                    count[NPU_COUNT_LANE_SPECIAL]);
}

/* One core's part of a region's `total`, by its part of some counters. The parts sum exactly. */
static uint64_t share_of(uint64_t total, const npu_profile *profile,
                         const npu_region_record *region, int first_counter, int last_counter)
{
    unsigned __int128 before = 0, through = 0, all = 0;
    for (size_t core = 0; core < profile->core_count; core++) {
        const npu_region_profile *part =
            &profile->regions[core * profile->region_count + region->index];
        for (int counter = first_counter; counter <= last_counter; counter++)
            all += part->activity.count[counter];
        before = core < region->core ? all : before;
        through = core <= region->core ? all : through;
    }
    if (!all)
        return region->core ? 0 : total;
    return (uint64_t)(total * through / all - total * before / all);
}

static void describe_region(npu_scope *scope, npu_region_record *region,
                            const npu_region_info *info)
{
    region->name = npu_valid_utf8(scope, info->name);
    region->nodes = (npu_strings){NPU_NEW(scope, const char *, info->node_count), info->node_count};
    for (size_t i = 0; i < info->node_count; i++)
        region->nodes.items[i] = npu_valid_utf8(scope, info->nodes[i]);
    region->precision = npu_precision_name(info->precision);
    region->ocm_bytes = info->ocm_bytes;
}

static void measure_region(measurement *m, npu_region_record *region, npu_dtype precision,
                           const npu_region_profile *profile, const npu_overlap *overlap)
{
    const npu_structure *structure = &m->hw->structure;
    for (int i = 0; i < NPU_CAUSES; i++)
        region->cycles += region->breakdown.cycles[i] = profile->cycles[i];
    region->instructions = profile->activity.count[NPU_COUNT_INSTRUCTIONS];
    region->ext_rd_bytes = profile->activity.count[NPU_COUNT_EXT_RD_BYTES];
    region->ext_wr_bytes = profile->activity.count[NPU_COUNT_EXT_WR_BYTES];
    npu_energy energy = npu_region_energy(&m->power, profile);
    region->energy_mj = energy.total_mj;
    memcpy(region->breakdown.energy_mj, energy.mj, sizeof energy.mj);

    double macs = (double)region->macs, cycles = (double)region->cycles;
    double roofs[ROOFS] = {[ROOF_MAC] = macs / npu_peak_macs(structure, precision)};
    if (!region->macs)
        roofs[ROOF_ALU] = lane_operations(&profile->activity) / (double)npu_pe_count(structure);
    /* What moved under other regions took none of this one's time. */
    uint64_t read_during = npu_bytes_during(overlap->loads, region->ext_rd_bytes);
    region->prefetched_bytes = region->ext_rd_bytes - read_during;
    set_external_roofs(roofs, m->hw, 1, read_during,
                       npu_bytes_during(overlap->stores, region->ext_wr_bytes));
    region->mac_utilization = ratio(macs / npu_peak_macs(structure, NPU_I8), cycles);
    region->precision_utilization = ratio(roofs[ROOF_MAC], cycles);
    region->roofline = roofline_of(roofs, region->cycles, &region->breakdown);
    m->roofs[ROOF_MAC] += roofs[ROOF_MAC] / (double)structure->num_cores;
    m->roofs[ROOF_ALU] += roofs[ROOF_ALU] / (double)structure->num_cores;
}

static npu_bound_record record_bound(npu_bound bound)
{
    const double most = (double)INT64_MAX / 2;
    return (npu_bound_record){
        npu_bound_name(bound),   (uint64_t)fmin(npu_bound_cycles(bound), most),
        (uint64_t)bound.macs,    (uint64_t)bound.lanes,
        (uint64_t)bound.ocm_bus, (uint64_t)fmin(bound.external, most)};
}

/* Of one core's share. What moved while other regions ran took none of its time. */
static npu_bound_record bound_region(const npu_hw *hw, const npu_profile *profile,
                                     const npu_region_record *region, npu_region_info share)
{
    npu_least_work *least = &share.least;
    share.macs = region->macs;
    share.compulsory_bytes = region->compulsory_bytes > region->prefetched_bytes
                                 ? region->compulsory_bytes - region->prefetched_bytes
                                 : 0;
    least->lane_operations = share_of(least->lane_operations, profile, region, NPU_COUNT_REQUANTS,
                                      NPU_COUNT_LANE_SPECIAL);
    least->bus_bytes =
        share_of(least->bus_bytes, profile, region, NPU_COUNT_OCM_BYTES, NPU_COUNT_OCM_BYTES);
    least->written_bytes = share_of(least->written_bytes, profile, region, NPU_COUNT_EXT_WR_BYTES,
                                    NPU_COUNT_EXT_WR_BYTES);
    npu_bound bound = npu_bound_of(hw, 1, &share, 1);
    bound.external = fmin(bound.external, (double)region->cycles);
    return record_bound(bound);
}

static void measure_regions(measurement *m, npu_record *record, const npu_program_info *info,
                            const npu_profile *profile, const npu_overlap *overlaps)
{
    record->region_count = profile->core_count * profile->region_count;
    record->regions = NPU_NEW(m->scope, npu_region_record, record->region_count);
    for (size_t i = 0; i < record->region_count; i++) {
        npu_region_record *region = &record->regions[i];
        region->index = i % profile->region_count;
        region->core = i / profile->region_count;
        const npu_region_info *known = &info->regions[region->index];
        describe_region(m->scope, region, known);
        region->macs =
            share_of(known->macs, profile, region, NPU_COUNT_MAC_INT8, NPU_COUNT_MAC_FP32);
        region->compulsory_bytes = share_of(known->compulsory_bytes, profile, region,
                                            NPU_COUNT_EXT_RD_BYTES, NPU_COUNT_EXT_RD_BYTES);
        measure_region(m, region, known->precision, &profile->regions[i], &overlaps[i]);
        region->bound = bound_region(m->hw, profile, region, *known);
        record->metrics.instructions += region->instructions;
        for (int counter = 0; counter < NPU_COUNTERS; counter++)
            record->activity.count[counter] += profile->regions[i].activity.count[counter];
        record->metrics.ext_rd_bytes += region->ext_rd_bytes;
        record->metrics.ext_wr_bytes += region->ext_wr_bytes;
        for (int cause = 0; cause < NPU_CAUSES; cause++)
            record->breakdown.cycles[cause] += region->breakdown.cycles[cause];
    }
}

static void measure_speed(measurement *m, npu_record *record)
{
    npu_metrics *metrics = &record->metrics;
    const npu_structure *structure = &m->hw->structure;
    double cycles = (double)metrics->cycles, nanoseconds = cycles / m->hw->clock_ghz;
    metrics->latency_ms = nanoseconds / 1e6;
    metrics->fps = ratio((double)record->batch_size * 1e9, nanoseconds);
    metrics->ext_rd_gbps = ratio((double)metrics->ext_rd_bytes, nanoseconds);
    metrics->ext_wr_gbps = ratio((double)metrics->ext_wr_bytes, nanoseconds);
    double peak = npu_peak_macs(structure, NPU_I8) * (double)structure->num_cores;
    metrics->mac_utilization = ratio((double)record->compile.network_macs, cycles * peak);
    metrics->precision_utilization = ratio(m->roofs[ROOF_MAC], cycles);
    set_external_roofs(m->roofs, m->hw, structure->num_cores, metrics->ext_rd_bytes,
                       metrics->ext_wr_bytes);
    record->roofline = roofline_of(m->roofs, metrics->cycles, &record->breakdown);
}

static void measure_chip(npu_record *record, const npu_power_model *power)
{
    npu_metrics *metrics = &record->metrics;
    memcpy(record->area_mm2, power->area.mm2, sizeof record->area_mm2);
    metrics->area_mm2 = power->area.total_mm2;
    metrics->system_area_mm2 = power->area.system_mm2;
    metrics->supply_volts = power->voltage;
    metrics->beyond_voltage_curve = power->beyond_curve;
}

double npu_record_chip(npu_record *record, const npu_coefficients *coefficients)
{
    npu_power_model power;
    npu_power_model_init(&power, &record->hw, coefficients);
    measure_chip(record, &power);
    return power.leakage_mw + power.standby_mw;
}

static void measure_power(measurement *m, npu_record *record, const npu_profile *profile)
{
    npu_metrics *metrics = &record->metrics;
    npu_energy energy = npu_run_energy(&m->power, profile);
    memcpy(record->breakdown.energy_mj, energy.mj, sizeof energy.mj);
    metrics->energy_mj = energy.total_mj;
    metrics->power_mw = npu_power_mw(&m->power, energy.total_mj, metrics->cycles);
    metrics->chip_power_mw = npu_power_mw(&m->power, energy.chip_mj, metrics->cycles);
    metrics->peak_power_mw = npu_peak_power_mw(&m->power, profile);
    metrics->fps_per_watt = ratio(metrics->fps * 1e3, metrics->power_mw);
    measure_chip(record, &m->power);
    metrics->duty_cycle = metrics->duty_power_mw = NAN;
    if (record->settings.target_fps > 0) {
        double rate = record->settings.target_fps / (double)record->batch_size;
        const npu_compile_summary *uses = &record->compile;
        uint64_t kept =
            uses->weight_bytes < uses->max_ocm_bytes ? uses->weight_bytes : uses->max_ocm_bytes;
        npu_duty duty = npu_duty_at_rate(&m->power, &energy, metrics->cycles, rate,
                                         record->settings.steady_state ? kept : 0);
        metrics->duty_cycle = duty.duty_cycle;
        metrics->duty_power_mw = duty.power_mw;
    }
}

static npu_timeline timeline_of(measurement *m, const npu_profile *profile)
{
    npu_bin *bins = NPU_NEW(m->scope, npu_bin, profile->bin_count);
    for (size_t i = 0; i < profile->bin_count; i++) {
        npu_energy energy = npu_bin_energy(&m->power, profile, i);
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            bins[i].power_mw[part] =
                (float)npu_power_mw(&m->power, energy.mj[part], npu_bin_cycles(profile, i));
        bins[i].ext_rd_bytes = profile->bins[i].count[NPU_COUNT_EXT_RD_BYTES];
        bins[i].ext_wr_bytes = profile->bins[i].count[NPU_COUNT_EXT_WR_BYTES];
    }
    return (npu_timeline){profile->spans, profile->span_count, bins, profile->bin_count,
                          profile->bin_cycles};
}

/* It binds if it is below a bandwidth that is used, and the run waits for transfers. */
static void note_request_limit(measurement *m, npu_record *record)
{
    const npu_hw *hw = m->hw;
    const double noticeable_share = 0.01;
    int64_t cores = hw->structure.num_cores;
    double limit = npu_request_limit_gbps(hw, cores);
    bool mostly_writes = record->metrics.ext_wr_bytes > record->metrics.ext_rd_bytes;
    if (limit >= npu_hw_sustained_gbps(hw, mostly_writes) ||
        (double)record->breakdown.cycles[NPU_CAUSE_DATA_EXTERNAL] <
            noticeable_share * (double)record->metrics.cycles * (double)cores)
        return;
    npu_record_add_notice(
        m->scope, record,
        npu_format(m->scope,
                   "requests in flight, not bandwidth, limit external transfers to %.4g GBps; for "
                   "more, raise ext_requests_in_flight from %" PRId64 " or lower ext_latency",
                   limit, hw->ext_requests_in_flight));
}

static void add_notices(measurement *m, npu_record *record, const npu_program_info *info)
{
    if (info->precision == NPU_F32 && record->compile.network_macs)
        npu_record_add_notice(m->scope, record,
                              npu_phrase_of("this model runs in fp32, at one MAC a PE; with "
                                            "--precision int8 it runs %" PRId64
                                            " times as many MACs a cycle",
                                            m->hw->structure.macs_per_pe)
                                  .text);
    if (record->settings.timing_only && info->region_count && info->regions[0].decides_timing)
        npu_record_add_notice(m->scope, record,
                              "the timing depends on gathered indices or a kernel's data, so this "
                              "timing-only run computed them");
    bool assumes = false;
    for (size_t r = 0; record->settings.timing_only && r < info->region_count; r++)
        assumes |= info->regions[r].is_routed && !info->regions[r].decides_timing;
    if (assumes)
        npu_record_add_notice(m->scope, record,
                              "this timing-only run computed no router, and assumed that the "
                              "tokens spread evenly over as many experts as they can");
    const char *overrides = record->settings.power_coefficients;
    if (npu_hw_has_dram(m->hw) && overrides && strstr(overrides, "external_pj_per_bit"))
        npu_record_add_notice(m->scope, record,
                              "external_pj_per_bit does not apply to a DRAM device; set the "
                              "hardware's dram_pj_per_bit");
    note_request_limit(m, record);
    if (m->power.warning[0])
        npu_record_add_notice(m->scope, record, m->power.warning);
    if (record->metrics.duty_cycle > 1)
        npu_record_add_notice(m->scope, record,
                              npu_phrase_of("the target of %g fps is out of reach; this hardware "
                                            "gives %.4g",
                                            record->settings.target_fps, record->metrics.fps)
                                  .text);
}

void npu_record_measure(npu_scope *scope, npu_record *record, const npu_program_info *info,
                        const npu_profile *profile, const npu_coefficients *coefficients)
{
    npu_record_measure_sum(scope, record, info, profile, npu_measure_overlaps(scope, profile),
                           coefficients);
}

void npu_record_measure_sum(npu_scope *scope, npu_record *record, const npu_program_info *info,
                            const npu_profile *profile, const npu_overlap *overlaps,
                            const npu_coefficients *coefficients)
{
    measurement m = {.scope = scope, .hw = &record->hw};
    npu_power_model_init(&m.power, m.hw, coefficients);
    npu_gate_unused(&m.power, m.hw, &info->summary, profile);
    record->compile = info->summary;
    record->metrics.cycles = profile->cycles;
    measure_regions(&m, record, info, profile, overlaps);
    measure_speed(&m, record);
    record->metrics.idle_cores = (uint64_t)info->idle_cores;
    record->bound = record_bound(
        npu_bound_of(m.hw, m.hw->structure.num_cores, info->regions, info->region_count));
    measure_power(&m, record, profile);
    record->timeline = timeline_of(&m, profile);
    add_notices(&m, record, info);
}
