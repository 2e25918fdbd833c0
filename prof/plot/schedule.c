/* A workload over time: when each model waits and runs, and the power that the chip draws. */
#include <math.h>

#include "prof/plot/kinds.h"
#include "prof/plot/panels.h"
#include "prof/report/numbers.h"

enum { POWER_HEIGHT = 150, LEAST_MARK_GAP = 7 };
#define LATE_COLOR NPU_VERMILION

typedef struct {
    npu_canvas *canvas;
    const npu_record *record;
    npu_clock clock;
    npu_frame frame;
} chart;

static double place_of(const chart *c, double cycle)
{
    return npu_axis_place(&c->frame.x,
                          fmin(cycle, (double)c->record->metrics.cycles) * c->clock.per_cycle);
}

static void draw_bar(const chart *c, double from, double to, npu_box lane, npu_color color)
{
    lane.x = place_of(c, from);
    lane.width = fmax(place_of(c, to) - lane.x, 0.8);
    npu_draw_box(c->canvas, lane, NPU_FILL(color));
}

/* An entry's jobs start in the order of their arrival, and each has a span on each of its cores. */
static void draw_jobs(const chart *c, size_t index, npu_box lane)
{
    const npu_record *record = c->record;
    const npu_entry_record *entry = &record->entries[index];
    double hertz = record->hw.clock_ghz * 1e9, period = hertz / entry->rate;
    double deadline = hertz * entry->deadline_ms / 1e3;
    npu_box running = {0, lane.y + 0.26 * lane.height, 0, 0.56 * lane.height};
    npu_box waiting = {0, lane.y + 0.44 * lane.height, 0, 0.2 * lane.height};
    int core = -1;
    for (int pass = 0; pass < 2; pass++) {
        double job = 0;
        for (size_t i = 0; i < record->timeline.span_count; i++) {
            const npu_span *span = &record->timeline.spans[i];
            if (span->region != index + 1 || (core >= 0 && span->core != core))
                continue;
            core = span->core;
            double arrival = round(job++ * period);
            bool is_late = (double)span->end - arrival > deadline;
            c->canvas->role = !pass ? "waiting" : is_late ? "late" : "running";
            if (pass)
                draw_bar(c, (double)span->start, (double)span->end, running,
                         is_late ? LATE_COLOR : NPU_BLUE);
            else if ((double)span->start > arrival)
                draw_bar(c, arrival, (double)span->start, waiting, NPU_SILVER);
        }
    }
    c->canvas->role = "arrival";
    bool has_room = place_of(c, period) - place_of(c, 0) >= LEAST_MARK_GAP;
    for (int k = 0; has_room && k * period < (double)record->metrics.cycles - 1; k++)
        npu_draw_mark(c->canvas, NPU_MARK_WEDGE,
                      (npu_point){place_of(c, k * period), running.y - 4}, 2.4, NPU_INK);
}

static const char *terms_text(npu_scope *scope, const npu_record *record, size_t index)
{
    const npu_entry_record *entry = &record->entries[index];
    bool several = record->hw.structure.num_cores > 1 && entry->cores;
    return npu_format(scope, "%g/s, %s load%s%s", entry->rate,
                      npu_percent_text(entry->load, 1).text, several ? ", on " : "",
                      several ? entry->cores : "");
}

static const char *response_text(npu_scope *scope, const npu_entry_record *entry)
{
    if (isnan(entry->worst_response_ms))
        return "falls ever further behind";
    return npu_format(scope, "worst %s ms of %s",
                      npu_short_number(entry->worst_response_ms, 3).text,
                      npu_short_number(entry->deadline_ms, 3).text);
}

static void draw_labels(const chart *c, size_t index, npu_box lane, double room)
{
    npu_canvas *canvas = c->canvas;
    const npu_entry_record *entry = &c->record->entries[index];
    const char *lines[] = {entry->name ? entry->name : "", response_text(canvas->scope, entry),
                           terms_text(canvas->scope, c->record, index)};
    const double step = 1.25 * NPU_NOTE_FONT.size;
    int count = (int)fmin(3, lane.height / step);
    canvas->role = "model";
    for (int i = 0; i < count; i++) {
        npu_font font = npu_anchored(i ? NPU_NOTE_FONT : NPU_LABEL_FONT, NPU_END);
        font.bold = !i;
        font.color = i == 1 && entry->missed_share > 0 ? LATE_COLOR : font.color;
        npu_draw_text(
            canvas, npu_text_fit(canvas, lines[i], font, room),
            (npu_point){lane.x - 8, lane.y + lane.height / 2 + (i - (count - 1) / 2.0) * step},
            font);
    }
}

static void draw_power(chart *c, npu_box box, double left)
{
    const npu_record *record = c->record;
    size_t bins = record->timeline.bin_count;
    npu_power_unit unit = npu_power_unit_for(record->metrics.power_mw);
    npu_point *outline = NPU_NEW(c->canvas->scope, npu_point, 2 * bins + 2);
    c->frame =
        (npu_frame){npu_time_axis(c->canvas->scope, c->clock, 0, (double)record->metrics.cycles),
                    {npu_format(c->canvas->scope, "Power (%s)", unit.name),
                     .high = record->metrics.power_mw / unit.milliwatts},
                    .least_left = left};
    for (size_t i = 0; i < bins; i++) {
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            outline[2 * i + 1].y += record->timeline.bins[i].power_mw[part] / unit.milliwatts;
        c->frame.y.high = fmax(c->frame.y.high, outline[2 * i + 1].y);
    }
    npu_frame_draw(c->canvas, &c->frame, box);
    for (size_t i = 0; i < bins; i++) {
        double y = npu_axis_place(&c->frame.y, outline[2 * i + 1].y);
        outline[2 * i + 1] = (npu_point){place_of(c, (double)npu_bin_start(record, i)), y};
        outline[2 * i + 2] = (npu_point){place_of(c, (double)npu_bin_start(record, i + 1)), y};
    }
    double floor = npu_axis_place(&c->frame.y, 0);
    outline[0] = (npu_point){outline[1].x, floor};
    outline[2 * bins + 1] = (npu_point){outline[2 * bins].x, floor};
    c->canvas->role = "power";
    npu_draw_polygon(c->canvas, outline, 2 * bins + 2, NPU_FILL(NPU_ORANGE));
    double mean = npu_axis_place(&c->frame.y, record->metrics.power_mw / unit.milliwatts);
    c->canvas->role = "mean";
    npu_draw_segment(c->canvas, (npu_point){outline[0].x, mean},
                     (npu_point){outline[2 * bins].x, mean}, NPU_DASHED(NPU_INK));
}

static void draw_heading(const chart *c, npu_box *box)
{
    npu_canvas *canvas = c->canvas;
    const npu_metrics *metrics = &c->record->metrics;
    canvas->role = "heading";
    npu_phrase missed = npu_phrase_of("%d of %zu models miss deadlines",
                                      (int)metrics->missed_deadlines, c->record->entry_count);
    npu_draw_row(canvas, box,
                 npu_format(canvas->scope,
                            "%s load; %s; %s mW on average; %s mm² with memory interface",
                            npu_percent_text(metrics->load, 1).text,
                            metrics->missed_deadlines ? missed.text : "every deadline met",
                            npu_figure_text(metrics->power_mw).text,
                            npu_short_number(metrics->system_area_mm2, 3).text),
                 NPU_HEADING_FONT);
    const npu_key keys[] = {{"Arrives", NPU_INK, NPU_KEY_MARK, NPU_MARK_WEDGE},
                            {"Waits", NPU_SILVER, .kind = NPU_KEY_PATCH},
                            {"Runs", NPU_BLUE, .kind = NPU_KEY_PATCH},
                            {"Runs and ends late", LATE_COLOR, .kind = NPU_KEY_PATCH},
                            {"Average power", NPU_INK, .kind = NPU_KEY_DASHED}};
    npu_legend legend = {0};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (keys[i].color != LATE_COLOR || metrics->missed_deadlines)
            npu_legend_add(canvas, &legend, keys[i]);
    npu_legend_draw(canvas, &legend, box);
}

void npu_draw_schedule(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    const npu_record *record = figure->records[0];
    if (!record->entry_count)
        npu_throw(canvas->scope, NPU_ERR_INVALID,
                  "the kind 'schedule' draws a workload, and this is a run of one model");
    chart c = {canvas, record, .clock = npu_clock_of(record)};
    npu_draw_run_title(canvas, figure, &box);
    draw_heading(&c, &box);
    double left = fmin(170, 0.25 * box.width);
    draw_power(&c, npu_cut_bottom(&box, fmin(POWER_HEIGHT, 0.45 * box.height)), left);
    double height = (box.height - 6) / (double)record->entry_count;
    for (size_t i = 0; i < record->entry_count; i++) {
        npu_box lane = {c.frame.area.x, box.y + (double)i * height, c.frame.area.width, height - 2};
        canvas->role = "lane";
        npu_draw_box(canvas, lane, NPU_FILL(NPU_WASH));
        draw_labels(&c, i, lane, lane.x - box.x - 8);
        draw_jobs(&c, i, lane);
    }
}
