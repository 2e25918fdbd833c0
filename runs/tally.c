#include "runs/tally.h"

#include <math.h>

#include "base/math.h"
#include "sim/timing/bins.h"
#include "sim/timing/spans.h"

struct npu_tally {
    const npu_generation *generation;
    npu_program_info info;
    npu_region_info *regions; /* the info's */
    npu_profile sum;
    npu_overlap *overlaps;
    npu_bins bins;
    npu_span_list lanes[NPU_MAX_CORES][NPU_UNITS];
    npu_step_record *steps;
    size_t step_count;
    const char *bounds[NPU_PHASES]; /* of each one's latest call */
};

static npu_activity total_activity(const npu_profile *profile)
{
    npu_activity total = {0};
    for (size_t i = 0; i < profile->core_count * profile->region_count; i++)
        for (int counter = 0; counter < NPU_COUNTERS; counter++)
            total.count[counter] += profile->regions[i].activity.count[counter];
    return total;
}

void npu_call_measure(npu_call *call, int64_t context, const npu_hw *hw,
                      const npu_power_model *power)
{
    npu_activity total = total_activity(&call->profile);
    npu_roofline least = npu_least_roofline(hw, call->regions, call->profile.region_count);
    call->bound = least.bound;
    call->step = (npu_step_record){.context = (uint64_t)context,
                                   .cycles = call->profile.cycles,
                                   .ext_rd_bytes = total.count[NPU_COUNT_EXT_RD_BYTES],
                                   .ext_wr_bytes = total.count[NPU_COUNT_EXT_WR_BYTES],
                                   .energy_mj = npu_run_energy(power, &call->profile).total_mj,
                                   .roofline_cycles = least.cycles,
                                   .simulated = true};
}

static void free_lanes(void *user)
{
    npu_tally *tally = user;
    for (int core = 0; core < NPU_MAX_CORES; core++)
        for (int unit = 0; unit < NPU_UNITS; unit++)
            npu_spans_free(&tally->lanes[core][unit]);
}

npu_tally *npu_tally_new(npu_scope *scope, const npu_generation *generation,
                         const npu_program_info *info)
{
    size_t cores = (size_t)info->hw.structure.num_cores, count = info->region_count;
    npu_tally *tally = NPU_NEW(scope, npu_tally, 1);
    tally->generation = generation;
    tally->info = *info;
    tally->info.regions = tally->regions =
        npu_copy(scope, info->regions, count, sizeof *info->regions);
    tally->info.summary.network_macs = 0;
    for (size_t i = 0; i < count; i++) {
        tally->regions[i].macs = tally->regions[i].compulsory_bytes = 0;
        tally->regions[i].least = (npu_least_work){0};
    }
    tally->sum = (npu_profile){.core_count = cores,
                               .region_count = count,
                               .regions = NPU_NEW(scope, npu_region_profile, cores * count)};
    tally->overlaps = NPU_NEW(scope, npu_overlap, cores * count);
    tally->steps = NPU_NEW(scope, npu_step_record, (size_t)generation->new_tokens);
    bool room = npu_arena_defer(scope->arena, free_lanes, tally);
    for (size_t core = 0; core < cores; core++)
        for (int unit = 0; unit < NPU_UNITS; unit++)
            room = room && npu_spans_init(&tally->lanes[core][unit], unit, count);
    if (!room)
        npu_throw_memory(scope);
    return tally;
}

static uint32_t first_region(const npu_tally *tally, const npu_call *call)
{
    return call->phase == NPU_PREFILL ? 0 : (uint32_t)tally->generation->prefill_regions;
}

static void add_queue_time(npu_queue_time *sum, npu_queue_time part, uint64_t copies)
{
    sum->all += part.all * (double)copies;
    sum->during += part.during * (double)copies;
}

static void add_regions(npu_scope *scope, npu_tally *tally, const npu_call *call, uint64_t copies)
{
    const npu_profile *profile = &call->profile;
    const npu_overlap *overlaps = npu_measure_overlaps(scope, profile);
    size_t first = first_region(tally, call);
    for (size_t i = 0; i < profile->region_count; i++) {
        npu_region_info *region = &tally->regions[first + i];
        region->macs += copies * call->regions[i].macs;
        region->compulsory_bytes += copies * call->regions[i].compulsory_bytes;
        region->least.lane_operations += copies * call->regions[i].least.lane_operations;
        region->least.bus_bytes += copies * call->regions[i].least.bus_bytes;
        region->least.written_bytes += copies * call->regions[i].least.written_bytes;
        tally->info.summary.network_macs += copies * call->regions[i].macs;
    }
    for (size_t i = 0; i < profile->core_count * profile->region_count; i++) {
        size_t place =
            i / profile->region_count * tally->sum.region_count + first + i % profile->region_count;
        npu_region_profile *sum = &tally->sum.regions[place];
        for (int cause = 0; cause < NPU_CAUSES; cause++)
            sum->cycles[cause] += copies * profile->regions[i].cycles[cause];
        for (int counter = 0; counter < NPU_COUNTERS; counter++)
            sum->activity.count[counter] += copies * profile->regions[i].activity.count[counter];
        add_queue_time(&tally->overlaps[place].loads, overlaps[i].loads, copies);
        add_queue_time(&tally->overlaps[place].stores, overlaps[i].stores, copies);
    }
    tally->sum.cycles += copies * profile->cycles;
    tally->bounds[call->phase] = call->bound;
}

static void spread(npu_tally *tally, uint64_t start, uint64_t cycles, const npu_activity *activity,
                   uint64_t copies)
{
    for (int counter = 0; counter < NPU_COUNTERS && cycles; counter++)
        if (activity->count[counter])
            npu_bins_spread(&tally->bins, (int64_t)start, (int64_t)(start + cycles), counter,
                            copies * activity->count[counter]);
}

static void add_timeline(npu_tally *tally, const npu_call *call)
{
    const npu_profile *profile = &call->profile;
    uint64_t start = tally->sum.cycles;
    for (size_t i = 0; i < profile->bin_count; i++)
        spread(tally, start + i * profile->bin_cycles, npu_bin_cycles(profile, i),
               &profile->bins[i], 1);
    for (size_t i = 0; i < profile->span_count; i++) {
        npu_span span = profile->spans[i];
        span.start += start;
        span.end += start;
        span.region += first_region(tally, call);
        npu_spans_add_partly(&tally->lanes[span.core][span.unit], span);
    }
}

/* Copies have no detail: a span for each unit, which goes to the region of its longest. */
static void add_even_timeline(npu_tally *tally, const npu_call *call, uint64_t copies)
{
    const npu_profile *profile = &call->profile;
    uint64_t start = tally->sum.cycles, cycles = copies * profile->cycles;
    npu_activity total = total_activity(profile);
    spread(tally, start, cycles, &total, copies);
    const npu_span *end = profile->spans + profile->span_count;
    for (const npu_span *span = profile->spans; span < end;) {
        const npu_span *longest = span;
        uint64_t busy = 0;
        for (; span < end && span->core == longest->core && span->unit == longest->unit; span++) {
            busy += span->busy;
            longest = span->busy > longest->busy ? span : longest;
        }
        npu_spans_add_partly(&tally->lanes[longest->core][longest->unit],
                             (npu_span){start, start + cycles, copies * busy,
                                        first_region(tally, call) + longest->region, longest->unit,
                                        longest->core});
    }
}

/* The prefill's calls make one step. */
static void add_step(npu_tally *tally, npu_phase phase, npu_step_record part)
{
    if (phase == NPU_DECODE || !tally->step_count) {
        tally->steps[tally->step_count++] = part;
        return;
    }
    npu_step_record *step = &tally->steps[0];
    step->context = part.context;
    step->cycles += part.cycles;
    step->ext_rd_bytes += part.ext_rd_bytes;
    step->ext_wr_bytes += part.ext_wr_bytes;
    step->energy_mj += part.energy_mj;
    step->roofline_cycles += part.roofline_cycles;
    step->simulated &= part.simulated;
}

void npu_tally_add(npu_scope *scope, npu_tally *tally, const npu_call *call)
{
    add_timeline(tally, call);
    add_regions(scope, tally, call, 1);
    add_step(tally, call->phase, call->step);
}

/* Whole copies of the two ends keep every sum exact: causes to cycles, and regions to the run. */
static int64_t copies_of_later(int64_t count)
{
    return count / 2;
}

/* How much of the later end the first `done` of `count` calls hold. It rises as on a line. */
static double later_share(int64_t done, int64_t count)
{
    return (double)copies_of_later(count) *
           ((double)done * (double)(done + 1) / ((double)count * (double)(count + 1)));
}

static uint64_t count_between(uint64_t before, uint64_t after, int64_t i, int64_t count)
{
    double change = (double)after - (double)before;
    return before + (uint64_t)(llround(change * later_share(i + 1, count)) -
                               llround(change * later_share(i, count)));
}

void npu_tally_add_between(npu_scope *scope, npu_tally *tally, const npu_call *before,
                           const npu_call *after, int64_t count)
{
    const npu_call *ends[] = {before, after};
    const int64_t copies[] = {count - copies_of_later(count), copies_of_later(count)};
    for (size_t i = 0; i < NPU_COUNT(ends) && copies[i]; i++) {
        add_even_timeline(tally, ends[i], (uint64_t)copies[i]);
        add_regions(scope, tally, ends[i], (uint64_t)copies[i]);
    }
    const npu_step_record *a = &before->step, *b = &after->step;
    for (int64_t i = 0; i < count; i++)
        add_step(
            tally, before->phase,
            (npu_step_record){
                .context = a->context + (uint64_t)i + 1,
                .cycles = count_between(a->cycles, b->cycles, i, count),
                .ext_rd_bytes = count_between(a->ext_rd_bytes, b->ext_rd_bytes, i, count),
                .ext_wr_bytes = count_between(a->ext_wr_bytes, b->ext_wr_bytes, i, count),
                .energy_mj = a->energy_mj + (b->energy_mj - a->energy_mj) *
                                                (later_share(i + 1, count) - later_share(i, count)),
                .roofline_cycles =
                    count_between(a->roofline_cycles, b->roofline_cycles, i, count)});
}

int64_t npu_tally_context(const npu_tally *tally)
{
    return tally->step_count ? (int64_t)tally->steps[tally->step_count - 1].context : 0;
}

static void close_timeline(npu_scope *scope, npu_tally *tally)
{
    npu_profile *sum = &tally->sum;
    npu_bins_cover(&tally->bins, (int64_t)sum->cycles);
    sum->bins = tally->bins.bin;
    sum->bin_cycles = 1ULL << tally->bins.width_bits;
    sum->bin_count = (size_t)npu_ceil_div((int64_t)sum->cycles, (int64_t)sum->bin_cycles);
    NPU_VEC(npu_span) spans = {0};
    for (size_t core = 0; core < sum->core_count; core++)
        for (const npu_span_list *lane = tally->lanes[core]; lane < tally->lanes[core] + NPU_UNITS;
             lane++)
            for (size_t i = 0; i < lane->count; i++)
                NPU_PUSH(scope, &spans, lane->items[i]);
    sum->spans = spans.items;
    sum->span_count = spans.count;
}

/* No step can make up for another, so the roofline is the sum of theirs. */
static void measure_steps(const npu_tally *tally, npu_record *record)
{
    const npu_step_record *prefill = &tally->steps[0];
    npu_step_record decode = {0};
    for (size_t i = 1; i < tally->step_count; i++) {
        decode.cycles += tally->steps[i].cycles;
        decode.energy_mj += tally->steps[i].energy_mj;
        decode.roofline_cycles += tally->steps[i].roofline_cycles;
    }
    npu_metrics *metrics = &record->metrics;
    double tokens = (double)record->batch_size * (double)(tally->step_count - 1);
    metrics->ttft_ms = (double)prefill->cycles / record->hw.clock_ghz / 1e6;
    metrics->kv_bytes = tally->generation->kv_bytes;
    if (decode.cycles) {
        metrics->tokens_per_s = tokens * record->hw.clock_ghz * 1e9 / (double)decode.cycles;
        metrics->energy_per_token_mj = decode.energy_mj / tokens;
    }
    npu_roofline *roofline = &record->roofline;
    roofline->bound =
        tally->bounds[decode.roofline_cycles > prefill->roofline_cycles ? NPU_DECODE : NPU_PREFILL];
    roofline->cycles = prefill->roofline_cycles + decode.roofline_cycles;
    roofline->distance = (double)metrics->cycles / (double)roofline->cycles;
}

void npu_tally_measure(npu_scope *scope, npu_tally *tally, npu_record *record,
                       const npu_coefficients *coefficients)
{
    close_timeline(scope, tally);
    npu_record_measure_sum(scope, record, &tally->info, &tally->sum, tally->overlaps, coefficients);
    record->steps = tally->steps;
    record->step_count = tally->step_count;
    measure_steps(tally, record);
}
