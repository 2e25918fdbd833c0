#include "runs/workload/draw.h"

#include <math.h>

#include "base/math.h"
#include "prof/record/spans.h"

enum { BINS = 256, READ = NPU_ENERGY_COMPONENTS, WRITTEN, AMOUNTS };

static double nanoseconds(const npu_schedule_power *power, double cycles)
{
    return cycles / power->hw->clock_ghz;
}

static double core_count(const npu_periodic_task *task)
{
    return __builtin_popcountll(task->cores);
}

/* ---- Between jobs ---- */

typedef struct {
    double idle_ns, asleep_ns, sleeps;
} pauses;

static void add_pause(pauses *sum, double ns, double shortest_sleep_ns, double wake_ns)
{
    sum->idle_ns += fmax(ns, 0);
    if (ns > shortest_sleep_ns) {
        sum->asleep_ns += ns - wake_ns;
        sum->sleeps++;
    }
}

/* Those in which none of some cores has a job. Arrivals are known, so waking is done in time. */
static pauses find_pauses(const npu_schedule_power *power, uint64_t cores, double shortest_sleep_ns,
                          double wake_ns)
{
    const npu_job_schedule *schedule = power->schedule;
    pauses sum = {0};
    int64_t first = -1, free_from = 0;
    for (const npu_scheduled_job *j = schedule->jobs.items; j != NPU_END(schedule->jobs); j++) {
        if (!(power->tasks[j->task].cores & cores))
            continue;
        if (first < 0)
            first = j->start;
        else
            add_pause(&sum, nanoseconds(power, (double)(j->start - free_from)), shortest_sleep_ns,
                      wake_ns);
        free_from = npu_max(free_from, j->end);
    }
    double window_ns = nanoseconds(power, schedule->window);
    if (first < 0)
        return (pauses){window_ns, .asleep_ns = window_ns};
    add_pause(&sum, nanoseconds(power, schedule->window + (double)(first - free_from)),
              shortest_sleep_ns, wake_ns);
    return sum;
}

static uint64_t retained_bytes(const npu_schedule_power *power, int core)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < power->count; i++)
        bytes += power->tasks[i].cores >> core & 1 ? (int64_t)power->tasks[i].kept_bytes : 0;
    return (uint64_t)npu_min(bytes, power->hw->structure.ocm_bytes);
}

/* A core sleeps through each pause that repays its waking, and memory through those of all. */
static void price_pauses(npu_schedule_power *power, const npu_power_model *chip)
{
    double cores = (double)chip->cores, awake_mw = chip->leakage_mw / cores;
    npu_idle memory = npu_idle_power(chip, 0);
    pauses of_all = find_pauses(power, UINT64_MAX, memory.wake_ns, memory.wake_ns);
    for (int core = 0; core < chip->cores; core++) {
        npu_idle idle = npu_idle_power(chip, retained_bytes(power, core));
        double saved_mw = awake_mw - idle.core_mw;
        double shortest_ns = saved_mw > 0 ? idle.wake_ns + 1e9 * idle.wake_mj / saved_mw : INFINITY;
        pauses own = find_pauses(power, 1ULL << core, shortest_ns, idle.wake_ns);
        double idle_ns = fmax(own.idle_ns, 1e-9), memory_asleep = of_all.asleep_ns / idle_ns;
        double *mw = power->idle[core].mw;
        mw[NPU_ENERGY_LEAKAGE] =
            awake_mw - (saved_mw * own.asleep_ns - 1e9 * idle.wake_mj * own.sleeps) / idle_ns;
        mw[NPU_ENERGY_EXTERNAL] =
            (chip->standby_mw - (chip->standby_mw - memory.external_mw) * fmin(memory_asleep, 1)) /
            cores;
    }
}

void npu_price_schedule(npu_scope *scope, npu_schedule_power *power)
{
    npu_power_model chip;
    npu_power_model_init(&chip, power->hw, power->coefficients);
    price_pauses(power, &chip);
    bool keeps_weights = false;
    for (size_t i = 0; i < power->count; i++)
        keeps_weights |= power->tasks[i].kept_bytes > 0;
    power->models = NPU_NEW(scope, npu_power_model, power->count);
    for (size_t i = 0; i < power->count; i++) {
        const npu_record *alone = &power->alone[i];
        power->models[i] = chip;
        /* It gates what it does alone, unless that memory may hold another's weights. */
        if ((!keeps_weights || power->count == 1) && alone->metrics.cycles)
            power->models[i].core_cycle_pj[NPU_ENERGY_LEAKAGE] =
                1e9 * alone->breakdown.energy_mj[NPU_ENERGY_LEAKAGE] /
                ((double)alone->metrics.cycles * core_count(&power->tasks[i]));
    }
}

/* ---- During one ---- */

/* Energy in mW × cycles, and bytes. */
typedef struct {
    double of[AMOUNTS];
} amounts;

/* A job spends what its run alone did, in the same order, however long it takes. */
typedef struct {
    const npu_record *alone;
    amounts *before; /* each of that run's bins, and its end; without what its cores draw anyway */
    npu_draw over_idle; /* what they draw anyway, less their idle power */
} job_shape;

static job_shape shape_of(npu_scope *scope, const npu_schedule_power *power, size_t task)
{
    const npu_record *alone = &power->alone[task];
    const npu_power_model *chip = &power->models[task];
    npu_power_model own;
    npu_power_model_init(&own, &alone->hw, power->coefficients);
    size_t bins = alone->timeline.bin_count;
    job_shape shape = {alone, .before = NPU_NEW(scope, amounts, bins + 1)};
    double scale = core_count(&power->tasks[task]) * power->hw->clock_ghz;
    for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++) {
        shape.over_idle.mw[part] = scale * chip->core_cycle_pj[part];
        for (int core = 0; core < chip->cores; core++)
            if (power->tasks[task].cores >> core & 1)
                shape.over_idle.mw[part] -= power->idle[core].mw[part];
    }
    for (size_t i = 0; i < bins; i++) {
        const npu_bin *bin = &alone->timeline.bins[i];
        double cycles = (double)(npu_bin_start(alone, i + 1) - npu_bin_start(alone, i));
        shape.before[i + 1] = shape.before[i];
        double *sum = shape.before[i + 1].of;
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            if (part != NPU_ENERGY_LEAKAGE)
                sum[part] += cycles * (bin->power_mw[part] - scale * own.core_cycle_pj[part]);
        sum[READ] += (double)bin->ext_rd_bytes;
        sum[WRITTEN] += (double)bin->ext_wr_bytes;
    }
    return shape;
}

static job_shape *shapes_of(npu_scope *scope, const npu_schedule_power *power)
{
    job_shape *shapes = NPU_NEW(scope, job_shape, power->count);
    for (size_t i = 0; i < power->count; i++)
        shapes[i] = shape_of(scope, power, i);
    return shapes;
}

/* Where a cycle of the job lies in its run alone, counted in that run's bins. */
static double place_in_run(const job_shape *shape, const npu_scheduled_job *job, double cycle)
{
    const npu_record *alone = shape->alone;
    double share = (cycle - (double)job->start) / (double)(job->end - job->start);
    double at = fmin(fmax(share, 0), 1) * (double)alone->metrics.cycles;
    size_t bin = (size_t)fmin(at / (double)alone->timeline.bin_cycles,
                              (double)alone->timeline.bin_count - 1);
    double from = (double)npu_bin_start(alone, bin);
    return (double)bin + (at - from) / ((double)npu_bin_start(alone, bin + 1) - from);
}

static double spent_before(const job_shape *shape, double place, int amount)
{
    size_t bin = (size_t)fmin(place, (double)shape->alone->timeline.bin_count - 1);
    double before = shape->before[bin].of[amount];
    return before + (shape->before[bin + 1].of[amount] - before) * (place - (double)bin);
}

/* What the job adds to an idle chip's amounts between two cycles. */
static void add_job(amounts *sum, const job_shape *shape, const npu_scheduled_job *job, double from,
                    double to)
{
    double cycles = fmin(to, (double)job->end) - fmax(from, (double)job->start);
    if (cycles <= 0 || !shape->alone->timeline.bin_count)
        return;
    double first = place_in_run(shape, job, from), last = place_in_run(shape, job, to);
    for (int i = 0; i < AMOUNTS; i++)
        sum->of[i] += spent_before(shape, last, i) - spent_before(shape, first, i) +
                      (i < NPU_ENERGY_COMPONENTS ? cycles * shape->over_idle.mw[i] : 0);
}

static amounts idle_amounts(const npu_schedule_power *power, double cycles)
{
    amounts sum = {0};
    for (int core = 0; core < power->hw->structure.num_cores; core++)
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            sum.of[part] += cycles * power->idle[core].mw[part];
    return sum;
}

/* ---- Over the window ---- */

static double peak_during(npu_scope *scope, const npu_schedule_power *power,
                          const job_shape *shapes, const npu_scheduled_job *job)
{
    const npu_job_schedule *schedule = power->schedule;
    NPU_VEC(const npu_scheduled_job *) beside = {0};
    NPU_PUSH(scope, &beside, job);
    for (const npu_scheduled_job *j = schedule->jobs.items; j != NPU_END(schedule->jobs); j++)
        if (j->task != job->task && j->start < job->end && j->end > job->start)
            NPU_PUSH(scope, &beside, j);
    const npu_record *alone = shapes[job->task].alone;
    double stretch = (double)(job->end - job->start) / (double)alone->metrics.cycles, peak = 0;
    for (size_t bin = 0; bin < alone->timeline.bin_count; bin++) {
        double from = (double)job->start + stretch * (double)npu_bin_start(alone, bin);
        double to = (double)job->start + stretch * (double)npu_bin_start(alone, bin + 1), mw = 0;
        amounts sum = idle_amounts(power, to - from);
        for (size_t i = 0; i < beside.count; i++)
            add_job(&sum, &shapes[beside.items[i]->task], beside.items[i], from, to);
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            mw += sum.of[part] / (to - from);
        peak = fmax(peak, mw);
    }
    return peak;
}

double npu_schedule_peak_mw(npu_scope *scope, const npu_schedule_power *power)
{
    const job_shape *shapes = shapes_of(scope, power);
    const npu_job_schedule *schedule = power->schedule;
    bool *seen_alone = NPU_NEW(scope, bool, power->count);
    double peak = 0;
    for (const npu_scheduled_job *j = schedule->jobs.items; j != NPU_END(schedule->jobs); j++) {
        if (!j->contended && seen_alone[j->task])
            continue;
        npu_scheduled_job job = *j;
        seen_alone[j->task] |= !j->contended;
        /* A reload comes before the run, and does not thin it out. */
        if (!j->contended)
            job.start = job.end - power->tasks[j->task].alone.cycles;
        peak = fmax(peak, peak_during(scope, power, shapes, &job));
    }
    return peak;
}

static void add_spans(npu_scope *scope, npu_timeline *timeline, const npu_schedule_power *power,
                      uint64_t cycles)
{
    const npu_job_schedule *schedule = power->schedule;
    NPU_VEC(npu_span) spans = {0};
    for (uint8_t core = 0; core < power->hw->structure.num_cores; core++) {
        for (const npu_scheduled_job *j = schedule->jobs.items; j != NPU_END(schedule->jobs); j++) {
            uint64_t start = (uint64_t)j->start, end = (uint64_t)npu_min(j->end, (int64_t)cycles);
            if (power->tasks[j->task].cores >> core & 1 && start < end)
                NPU_PUSH(scope, &spans,
                         (npu_span){start, end, end - start, (uint32_t)j->task + 1, NPU_UNIT_REGION,
                                    core});
        }
    }
    timeline->spans = spans.items;
    timeline->span_count = spans.count;
}

npu_timeline npu_schedule_timeline(npu_scope *scope, const npu_schedule_power *power,
                                   uint64_t cycles)
{
    const job_shape *shapes = shapes_of(scope, power);
    const npu_job_schedule *schedule = power->schedule;
    int64_t width = npu_ceil_div((int64_t)cycles, BINS),
            count = npu_ceil_div((int64_t)cycles, width);
    amounts *sums = NPU_NEW(scope, amounts, (size_t)count);
    for (const npu_scheduled_job *j = schedule->jobs.items; j != NPU_END(schedule->jobs); j++)
        for (int64_t bin = j->start / width; bin < count && bin * width < j->end; bin++)
            add_job(&sums[bin], &shapes[j->task], j, (double)(bin * width),
                    (double)npu_min((bin + 1) * width, (int64_t)cycles));
    npu_timeline timeline = {.bins = NPU_NEW(scope, npu_bin, (size_t)count),
                             .bin_count = (size_t)count,
                             .bin_cycles = (uint64_t)width};
    amounts idle = idle_amounts(power, 1);
    for (int64_t i = 0; i < count; i++) {
        double length = (double)npu_min(width, (int64_t)cycles - i * width);
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            timeline.bins[i].power_mw[part] =
                (float)fmax(0, idle.of[part] + sums[i].of[part] / length);
        timeline.bins[i].ext_rd_bytes = (uint64_t)llround(sums[i].of[READ]);
        timeline.bins[i].ext_wr_bytes = (uint64_t)llround(sums[i].of[WRITTEN]);
    }
    add_spans(scope, &timeline, power, cycles);
    return timeline;
}
