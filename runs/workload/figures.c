/* Each figure is a mean over an entry's jobs, times its rate. So none depends on where the window
 * ends. */
#include "runs/workload/figures.h"

#include <math.h>
#include <string.h>

#include "base/math.h"
#include "runs/workload/draw.h"

typedef struct {
    npu_scope *scope;
    npu_record *record;
    const npu_timed_workload *timed;
    const npu_workload_file *workload;
    size_t cores;
    double cycles_per_ms;
    npu_schedule_power power;
    double core_loads[NPU_MAX_CORES];
    double *runs; /* of each entry, that a window has time for */
    npu_profile profile;
} accounts;

static double mean_cycles(const accounts *a, size_t entry)
{
    const npu_task_totals *totals = &a->timed->schedule.totals[entry];
    return (double)totals->cost.cycles / (double)totals->jobs;
}

static bool runs_on(const accounts *a, size_t entry, size_t core)
{
    return a->timed->tasks[entry].cores >> core & 1;
}

static double busiest_core(const accounts *a, size_t entry)
{
    double load = 0;
    for (size_t core = 0; core < a->cores; core++)
        load = fmax(load, runs_on(a, entry, core) ? a->core_loads[core] : 0);
    return load;
}

static const char *name_of(const accounts *a, size_t entry)
{
    const char *given = a->workload->entries[entry].name;
    return given ? npu_valid_utf8(a->scope, given) : a->timed->alone[entry].model;
}

static const char *distinct_name(const accounts *a, size_t entry)
{
    for (size_t i = 0; i < a->workload->count; i++)
        if (i != entry && strcmp(name_of(a, i), name_of(a, entry)) == 0)
            return npu_format(a->scope, "%s #%zu", name_of(a, entry), entry + 1);
    return name_of(a, entry);
}

static const char *cores_text(const accounts *a, size_t entry)
{
    npu_text text = {.scope = a->scope};
    for (size_t core = 0; core < a->cores; core++)
        if (runs_on(a, entry, core))
            npu_text_printf(&text, "%s%zu", text.size ? "," : "", core);
    return text.data;
}

/* On a core with more work than time the backlog only grows, so in the end every job is late. */
static npu_entry_record describe_entry(const accounts *a, size_t i)
{
    const npu_task_totals *totals = &a->timed->schedule.totals[i];
    const npu_workload_entry *entry = &a->workload->entries[i];
    const npu_record *alone = &a->timed->alone[i];
    double jobs = (double)totals->jobs;
    bool is_overloaded = busiest_core(a, i) > 1;
    double energy_mj = npu_region_energy(&a->power.models[i], &totals->cost.total).total_mj / jobs;
    return (npu_entry_record){
        .name = distinct_name(a, i),
        .model_path = alone->model_path,
        .precision = alone->precision,
        .cores = cores_text(a, i),
        .rate = entry->rate,
        .deadline_ms = entry->deadline_ms,
        .latency_ms = alone->metrics.latency_ms,
        .mean_run_ms = mean_cycles(a, i) / a->cycles_per_ms,
        .worst_response_ms =
            is_overloaded ? NAN : (double)totals->worst_response / a->cycles_per_ms,
        .missed_share = is_overloaded ? 1 : (double)totals->missed / jobs,
        .load = mean_cycles(a, i) / a->timed->tasks[i].period,
        .energy_mj = energy_mj,
        .power_mw = energy_mj * entry->rate / fmax(1, busiest_core(a, i)),
        .reload_bytes = (uint64_t)llround((double)totals->reload_bytes / jobs)};
}

static void measure_entries(accounts *a)
{
    size_t count = a->workload->count;
    const npu_periodic_task *tasks = a->timed->tasks;
    for (size_t i = 0; i < count; i++)
        for (size_t core = 0; core < a->cores; core++)
            a->core_loads[core] += runs_on(a, i, core) ? mean_cycles(a, i) / tasks[i].period : 0;
    a->runs = NPU_NEW(a->scope, double, count);
    a->record->entries = NPU_NEW(a->scope, npu_entry_record, count);
    a->record->entry_count = count;
    for (size_t i = 0; i < count; i++) {
        a->runs[i] = (double)a->profile.cycles / tasks[i].period / fmax(1, busiest_core(a, i));
        a->record->entries[i] = describe_entry(a, i);
    }
}

/* ---- The window as one run, with a region for each entry and one for idle time ---- */

static uint64_t scaled(uint64_t count, double factor)
{
    return (uint64_t)fmin((double)count * factor + 1e-3, 0x1p62);
}

static void sum_core(accounts *a, size_t core)
{
    npu_region_profile *regions = &a->profile.regions[core * a->profile.region_count];
    uint64_t left = a->profile.cycles;
    for (size_t i = 0; i < a->workload->count; i++) {
        const npu_task_totals *totals = &a->timed->schedule.totals[i];
        double factor = runs_on(a, i, core) * a->runs[i] / (double)totals->jobs /
                        __builtin_popcountll(a->timed->tasks[i].cores);
        for (int cause = 0; cause < NPU_CAUSES; cause++)
            left -= regions[i + 1].cycles[cause] = (uint64_t)npu_min(
                (int64_t)left, (int64_t)scaled(totals->cost.total.cycles[cause], factor));
        for (int counter = 0; counter < NPU_COUNTERS; counter++)
            regions[i + 1].activity.count[counter] =
                scaled(totals->cost.total.activity.count[counter], factor);
    }
    regions[0].cycles[NPU_CAUSE_SYNC] = left;
}

static void raise_to(uint64_t *most, uint64_t value)
{
    *most = value > *most ? value : *most;
}

static npu_program_info describe_window(const accounts *a)
{
    npu_program_info info = a->timed->program->timed.info;
    npu_region_info *regions = NPU_NEW(a->scope, npu_region_info, a->profile.region_count);
    info.regions = regions;
    info.region_count = a->profile.region_count;
    regions[0].name = "idle";
    for (size_t i = 0; i < a->workload->count; i++) {
        const npu_compile_summary *own = &a->timed->alone[i].compile;
        regions[i + 1] = (npu_region_info){
            a->record->entries[i].name,
            .precision = a->timed->program->entries[i].program.timed.info.precision,
            .macs = scaled(own->network_macs, a->runs[i]), .ocm_bytes = own->max_ocm_bytes};
        info.summary.network_macs += regions[i + 1].macs;
        info.summary.weight_bytes += own->weight_bytes;
        raise_to(&info.summary.max_ocm_bytes, own->max_ocm_bytes);
        raise_to(&info.summary.max_lrm_bytes, own->max_lrm_bytes);
        raise_to(&info.summary.max_temp_ext_bytes, own->max_temp_ext_bytes);
        raise_to(&info.summary.min_ocm_bytes, own->min_ocm_bytes);
    }
    return info;
}

static npu_energy region_energy(const accounts *a, const npu_region_record *region)
{
    if (region->index)
        return npu_region_energy(
            &a->power.models[region->index - 1],
            &a->profile.regions[region->core * a->profile.region_count + region->index]);
    npu_energy energy = {0};
    for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
        energy.total_mj += energy.mj[part] =
            a->power.idle[region->core].mw[part] * (double)region->cycles / a->cycles_per_ms / 1e3;
    return energy;
}

/* A run's energy would charge idle cores for their clocks. */
static void measure_energy(const accounts *a)
{
    npu_record *record = a->record;
    npu_metrics *metrics = &record->metrics;
    double *parts = record->breakdown.energy_mj;
    memset(parts, 0, sizeof record->breakdown.energy_mj);
    metrics->energy_mj = 0;
    for (size_t i = 0; i < record->region_count; i++) {
        npu_region_record *region = &record->regions[i];
        npu_energy energy = region_energy(a, region);
        metrics->energy_mj += region->energy_mj = energy.total_mj;
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            parts[part] += region->breakdown.energy_mj[part] = energy.mj[part];
    }
    double seconds = (double)metrics->cycles / a->cycles_per_ms / 1e3;
    metrics->power_mw = metrics->energy_mj / seconds;
    metrics->chip_power_mw = (metrics->energy_mj - parts[NPU_ENERGY_EXTERNAL]) / seconds;
    metrics->peak_power_mw = fmax(metrics->power_mw, npu_schedule_peak_mw(a->scope, &a->power));
    metrics->fps = 0;
    for (size_t i = 0; i < a->workload->count; i++)
        metrics->fps += a->runs[i] * (double)a->timed->alone[i].batch_size / seconds;
    metrics->fps_per_watt = 1e3 * metrics->fps / metrics->power_mw;
}

static void measure_deadlines(const accounts *a)
{
    npu_metrics *metrics = &a->record->metrics;
    metrics->latency_ms = 0;
    for (size_t i = 0; i < a->workload->count; i++) {
        const npu_entry_record *entry = &a->record->entries[i];
        double response = (double)a->timed->schedule.totals[i].worst_response;
        metrics->load = fmax(metrics->load, busiest_core(a, i));
        metrics->missed_deadlines += entry->missed_share > 0;
        metrics->deadline_use = fmax(metrics->deadline_use, response / a->timed->tasks[i].deadline);
        metrics->latency_ms = fmax(metrics->latency_ms, entry->worst_response_ms);
    }
    if (metrics->load > 1) {
        metrics->latency_ms = NAN;
        metrics->deadline_use = fmax(metrics->deadline_use, metrics->load);
    }
}

static bool has_notice(const npu_record *record, const char *notice)
{
    for (size_t i = 0; i < record->notices.count; i++)
        if (strcmp(record->notices.items[i], notice) == 0)
            return true;
    return false;
}

static void add_notices(const accounts *a)
{
    npu_record *record = a->record;
    const char *of_chip = a->power.models->warning;
    record->notices.count = 0;
    if (*of_chip)
        npu_record_add_notice(a->scope, record, of_chip);
    if (record->metrics.load > 1)
        npu_record_add_notice(a->scope, record,
                              "the work does not fit: a core has more of it than time");
    if (!a->timed->schedule.repeats)
        npu_record_add_notice(
            a->scope, record,
            npu_format(a->scope,
                       "the arrivals do not repeat within the %.4g s that were scheduled, so a "
                       "later response may be worse",
                       (double)record->metrics.cycles / a->cycles_per_ms / 1e3));
    for (size_t i = 0; i < a->workload->count; i++) {
        const npu_strings *own = &a->timed->alone[i].notices;
        for (size_t n = 0; n < own->count; n++)
            if (!has_notice(record, own->items[n]))
                npu_record_add_notice(
                    a->scope, record,
                    npu_format(a->scope, "%s: %s", record->entries[i].name, own->items[n]));
    }
}

void npu_measure_workload(npu_scope *scope, npu_record *record, const npu_timed_workload *timed)
{
    const npu_workload_file *workload = timed->program->model->workload;
    size_t cores = (size_t)record->hw.structure.num_cores, regions = workload->count + 1;
    accounts a = {scope,
                  record,
                  timed,
                  workload,
                  cores,
                  record->hw.clock_ghz * 1e6,
                  .power = {&record->hw, timed->coefficients, timed->tasks, timed->alone,
                            workload->count, .schedule = &timed->schedule},
                  .profile = {(uint64_t)npu_max(1, llround(timed->schedule.window)), cores, regions,
                              .regions = NPU_NEW(scope, npu_region_profile, cores * regions)}};
    npu_price_schedule(scope, &a.power);
    measure_entries(&a);
    for (size_t core = 0; core < cores; core++)
        sum_core(&a, core);
    npu_program_info info = describe_window(&a);
    npu_record_measure(scope, record, &info, &a.profile, timed->coefficients);
    measure_energy(&a);
    measure_deadlines(&a);
    record->timeline = npu_schedule_timeline(scope, &a.power, a.profile.cycles);
    add_notices(&a);
}
