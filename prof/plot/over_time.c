/* Power, external bandwidth and OCM occupancy against time. */
#include <math.h>

#include "base/math.h"
#include "prof/plot/panels.h"

enum { LEFT_MARGIN = 54, PANEL_GAP = 8 };
#define MEGABYTE 1048576.0

#define PART(name) (1u << NPU_ENERGY_##name)
const npu_energy_layer npu_energy_layers[NPU_ENERGY_LAYERS] = {
    {"Leakage", NPU_GREY, PART(LEAKAGE)},
    {"Control, clock", NPU_GREEN, PART(CONTROL) | PART(CLOCK)},
    {"MAC, ALU", NPU_BLUE, PART(MAC) | PART(ALU)},
    {"PE memory, links", NPU_YELLOW, PART(REGISTERS) | PART(LRM) | PART(LINKS)},
    {"OCM", NPU_ORANGE, PART(OCM)},
    {"External", NPU_VERMILION, PART(EXTERNAL)},
};

/* The first channels are the tops of the layers, in the unit of power; the last two are in GB/s. */
enum { LAYERS = NPU_ENERGY_LAYERS, READ = LAYERS, WRITE, CHANNELS };
typedef struct {
    double value[CHANNELS];
} sample;

typedef struct {
    npu_canvas *canvas;
    const npu_record *record;
    int core;
    npu_clock clock;
    npu_power_unit power;
    sample *samples; /* one for each bin */
    sample most;     /* that any panel of this figure shows */
} history;

npu_clock npu_clock_of(const npu_record *record)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    double per_cycle = 1 / record->hw.clock_ghz;
    size_t unit = 0;
    for (; unit + 1 < NPU_COUNT(units) && (double)record->metrics.cycles * per_cycle >= 2000;
         unit++)
        per_cycle /= 1000;
    return (npu_clock){units[unit], per_cycle};
}

npu_axis npu_time_axis(npu_scope *scope, npu_clock clock, double from_cycle, double to_cycle)
{
    return (npu_axis){.title = npu_format(scope, "Time (%s)", clock.unit),
                      .low = from_cycle * clock.per_cycle,
                      .high = to_cycle * clock.per_cycle,
                      .exact = true};
}

npu_power_unit npu_power_unit_for(double milliwatts)
{
    return milliwatts >= 1000 ? (npu_power_unit){"W", 1000} : (npu_power_unit){"mW", 1};
}

static double bin_start(const npu_record *record, size_t bin)
{
    return (double)npu_bin_start(record, bin);
}

static void add_power(sample *to, int part, double milliwatts)
{
    bool reached = false;
    for (int layer = 0; layer < LAYERS; layer++) {
        reached |= npu_energy_layers[layer].parts >> part & 1;
        to->value[layer] += reached ? milliwatts : 0;
    }
}

static sample *samples_of_complex(npu_scope *scope, const npu_record *record)
{
    sample *samples = NPU_NEW(scope, sample, record->timeline.bin_count);
    for (size_t i = 0; i < record->timeline.bin_count; i++) {
        const npu_bin *bin = &record->timeline.bins[i];
        double nanoseconds = npu_bin_nanoseconds(record, i);
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            add_power(&samples[i], part, bin->power_mw[part]);
        samples[i].value[READ] = (double)bin->ext_rd_bytes / nanoseconds;
        samples[i].value[WRITE] = (double)bin->ext_wr_bytes / nanoseconds;
    }
    return samples;
}

/* What a region's totals come to while a span of it is busy, if that unit is busy for it so many
 * cycles in all. */
static sample rates_in(const npu_record *record, const npu_span *span, double busy_cycles)
{
    const npu_region_record *region = npu_record_region(record, span);
    double nanoseconds = fmax(busy_cycles, 1) / record->hw.clock_ghz;
    sample rates = {0};
    if (span->unit == NPU_UNIT_REGION)
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            add_power(&rates, part, region->breakdown.energy_mj[part] * 1e9 / nanoseconds);
    if (span->unit == NPU_UNIT_DMA_LOAD)
        rates.value[READ] = (double)region->ext_rd_bytes / nanoseconds;
    if (span->unit == NPU_UNIT_DMA_STORE)
        rates.value[WRITE] = (double)region->ext_wr_bytes / nanoseconds;
    return rates;
}

/* The bins are of all cores. For one, a region's energy is spread over the time that it is current,
 * and its bytes over the time of its transfers. */
static sample *samples_of_core(npu_scope *scope, const npu_record *record, int core)
{
    const npu_timeline *timeline = &record->timeline;
    const npu_span *end = timeline->spans + timeline->span_count;
    sample *samples = NPU_NEW(scope, sample, timeline->bin_count);
    double *busy = NPU_NEW(scope, double, record->region_count *NPU_UNITS);
    for (const npu_span *span = timeline->spans; span < end; span++)
        busy[span->region * NPU_UNITS + span->unit] += span->core == core ? (double)span->busy : 0;
    for (const npu_span *span = timeline->spans; span < end; span++) {
        if (span->core != core || span->end == span->start || !timeline->bin_cycles)
            continue;
        sample rates = rates_in(record, span, busy[span->region * NPU_UNITS + span->unit]);
        double density = (double)span->busy / (double)(span->end - span->start);
        for (size_t bin = span->start / timeline->bin_cycles;
             bin < timeline->bin_count && bin_start(record, bin) < (double)span->end; bin++) {
            double overlap = fmin((double)span->end, bin_start(record, bin + 1)) -
                             fmax((double)span->start, bin_start(record, bin));
            double share =
                density * overlap / record->hw.clock_ghz / npu_bin_nanoseconds(record, bin);
            for (int i = 0; i < CHANNELS; i++)
                samples[bin].value[i] += rates.value[i] * share;
        }
    }
    return samples;
}

static void take_samples(history *h)
{
    const npu_record *record = h->record;
    int cores = (int)record->hw.structure.num_cores;
    bool whole = h->core == NPU_ALL_CORES || cores <= 1;
    for (int core = 0; core < (whole ? 1 : cores); core++) {
        sample *samples = whole ? samples_of_complex(h->canvas->scope, record)
                                : samples_of_core(h->canvas->scope, record, core);
        for (size_t bin = 0; bin < record->timeline.bin_count; bin++)
            for (int i = 0; i < CHANNELS; i++) {
                samples[bin].value[i] /= i < LAYERS ? h->power.milliwatts : 1;
                h->most.value[i] = fmax(h->most.value[i], samples[bin].value[i]);
            }
        if (core == 0 || core == h->core)
            h->samples = samples;
    }
}

static npu_frame begin_panel(const history *h, npu_box box, const char *heading,
                             const npu_legend *legend, npu_axis y, bool last)
{
    npu_canvas *canvas = h->canvas;
    canvas->role = "heading";
    npu_draw_row(canvas, &box, heading, NPU_HEADING_FONT);
    npu_legend_draw(canvas, legend, &box);
    npu_axis x = npu_time_axis(canvas->scope, h->clock, 0, (double)h->record->metrics.cycles);
    npu_frame frame = {.x = x, .y = y, .least_left = LEFT_MARGIN};
    frame.x.title = last ? x.title : NULL;
    npu_cut_bottom(&box, last ? 0 : PANEL_GAP);
    npu_frame_draw(canvas, &frame, box);
    return frame;
}

/* A staircase from zero to zero, filled or not as the pen says. */
static void draw_channel(const history *h, const npu_frame *frame, int channel, npu_pen pen)
{
    size_t bins = h->record->timeline.bin_count, count = 0;
    npu_point *points = NPU_NEW(h->canvas->scope, npu_point, 2 * bins + 2);
    for (size_t bin = 0; bin <= bins; bin++) {
        double time = bin_start(h->record, bin) * h->clock.per_cycle;
        double before = bin ? h->samples[bin - 1].value[channel] : 0;
        double after = bin < bins ? h->samples[bin].value[channel] : 0;
        if (before == after && bin && bin < bins)
            continue;
        points[count++] = npu_frame_place(frame, time, before);
        points[count++] = npu_frame_place(frame, time, after);
    }
    (pen.fill ? npu_draw_polygon : npu_draw_line)(h->canvas, points, count, pen);
}

static void draw_limit(const history *h, const npu_frame *frame, double limit, npu_color color)
{
    h->canvas->role = "limit";
    if (limit <= frame->y.high)
        npu_draw_segment(h->canvas, npu_frame_place(frame, frame->x.low, limit),
                         npu_frame_place(frame, frame->x.high, limit), NPU_DASHED(color));
}

static void draw_power(const history *h, npu_box box)
{
    npu_legend legend = {0};
    for (int i = LAYERS; i-- > 0;)
        npu_legend_add(
            h->canvas, &legend,
            (npu_key){.label = npu_energy_layers[i].label, .color = npu_energy_layers[i].color});
    bool by_region = h->core != NPU_ALL_CORES && h->record->hw.structure.num_cores > 1;
    npu_frame frame =
        begin_panel(h, box, by_region ? "Power, mean of each region" : "Power", &legend,
                    (npu_axis){.title = h->power.name, .high = h->most.value[LAYERS - 1]}, false);
    h->canvas->role = "power";
    for (int i = LAYERS; i-- > 0;)
        draw_channel(h, &frame, i, NPU_FILL(npu_energy_layers[i].color));
}

/* A limit far above the data would flatten it, so it is then only named. */
static double top_with(double most, double limit)
{
    return limit <= 4 * most || most == 0 ? fmax(most, limit) : most;
}

static void add_limit_key(const history *h, npu_legend *legend, const char *label, npu_color color,
                          bool on_scale)
{
    label = npu_format(h->canvas->scope, "%s%s", label, on_scale ? "" : " (off scale)");
    npu_legend_add(h->canvas, legend,
                   (npu_key){.label = label, .color = color, .kind = NPU_KEY_DASHED});
}

static void draw_bandwidth(const history *h, npu_box box)
{
    double read = h->record->hw.ext_rd_gbps, write = h->record->hw.ext_wr_gbps;
    double most = fmax(h->most.value[READ], h->most.value[WRITE]);
    double top = fmax(top_with(most, read), top_with(most, write));
    npu_color read_color = read == write ? NPU_INK : NPU_BLUE;
    npu_legend legend = {0};
    npu_legend_add(h->canvas, &legend, (npu_key){.label = "Read", .color = NPU_SKY});
    npu_legend_add(h->canvas, &legend,
                   (npu_key){.label = "Write", .color = NPU_VERMILION, .kind = NPU_KEY_LINE});
    const char *limit = npu_hw_shares_bus(&h->record->hw) ? "Limit of their sum" : "Limit";
    add_limit_key(h, &legend, read == write ? limit : "Read limit", read_color, read <= top);
    if (read != write)
        add_limit_key(h, &legend, "Write limit", NPU_VERMILION, write <= top);
    npu_frame frame = begin_panel(h, box, "External bandwidth", &legend,
                                  (npu_axis){.title = "GB/s", .high = top}, false);
    h->canvas->role = "read";
    draw_channel(h, &frame, READ, NPU_FILL(NPU_SKY));
    h->canvas->role = "write";
    draw_channel(h, &frame, WRITE, NPU_STROKE(NPU_VERMILION, 1.2));
    if (read <= top)
        draw_limit(h, &frame, read, read_color);
    if (write <= top && read != write)
        draw_limit(h, &frame, write, NPU_VERMILION);
}

static void draw_core_occupancy(const history *h, const npu_frame *frame, int core)
{
    const npu_timeline *timeline = &h->record->timeline;
    NPU_VEC(npu_point) points = {0};
    npu_scope *scope = h->canvas->scope;
    NPU_PUSH(scope, &points, npu_frame_place(frame, 0, 0));
    double end = 0;
    for (size_t i = 0; i < timeline->span_count; i++) {
        const npu_span *span = &timeline->spans[i];
        if (span->core != core || span->unit != NPU_UNIT_REGION)
            continue;
        double used = (double)npu_record_region(h->record, span)->ocm_bytes / MEGABYTE;
        NPU_PUSH(scope, &points, npu_frame_place(frame, end, used));
        end = (double)span->end * h->clock.per_cycle;
        NPU_PUSH(scope, &points, npu_frame_place(frame, end, used));
    }
    NPU_PUSH(scope, &points, npu_frame_place(frame, end, 0));
    h->canvas->role = "ocm";
    npu_draw_polygon(h->canvas, points.items, points.count, NPU_FILL(NPU_ORANGE));
}

static void draw_occupancy(const history *h, npu_box box)
{
    const npu_structure *structure = &h->record->hw.structure;
    double capacity = (double)structure->ocm_bytes / MEGABYTE, most = 0;
    for (size_t i = 0; i < h->record->region_count; i++)
        most = fmax(most, (double)h->record->regions[i].ocm_bytes / MEGABYTE);
    double top = top_with(most, capacity);
    bool all = h->core == NPU_ALL_CORES;
    npu_legend legend = {0};
    const char *label = all && structure->num_cores > 1 ? "Fullest core" : "Peak of each region";
    npu_legend_add(h->canvas, &legend, (npu_key){.label = label, .color = NPU_ORANGE});
    add_limit_key(h, &legend, "Capacity", NPU_INK, capacity <= top);
    npu_frame frame =
        begin_panel(h, box, "OCM occupancy", &legend, (npu_axis){.title = "MB", .high = top}, true);
    for (int core = 0; core < structure->num_cores; core++)
        if (all || core == h->core)
            draw_core_occupancy(h, &frame, core);
    if (capacity <= top)
        draw_limit(h, &frame, capacity, NPU_INK);
}

void npu_draw_over_time(npu_canvas *canvas, const npu_record *record, int core, npu_box box)
{
    history h = {.canvas = canvas,
                 .record = record,
                 .core = core,
                 .clock = npu_clock_of(record),
                 .power = npu_power_unit_for(record->metrics.power_mw)};
    take_samples(&h);
    double height = box.height;
    draw_power(&h, npu_cut_top(&box, 0.38 * height));
    draw_bandwidth(&h, npu_cut_top(&box, 0.3 * height));
    draw_occupancy(&h, box);
}
