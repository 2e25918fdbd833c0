#include "prof/plot/tracks.h"

#include <math.h>
#include <string.h>

#include "prof/plot/panels.h"

/* Narrower columns would beat against the rhythm of a loop. */
enum { COLUMN_WIDTH = 2, LEAST_ELIDED_NAME = 64 };

/* The track of regions is two rows high, for names set upright. */
enum { ROWS_A_CORE = NPU_UNITS + 1 };

static const npu_color unit_colors[NPU_UNITS] = {[NPU_UNIT_MAC] = NPU_BLUE,
                                                 [NPU_UNIT_ALU] = NPU_SKY,
                                                 [NPU_UNIT_FLOW] = NPU_ORANGE,
                                                 [NPU_UNIT_DMA_LOAD] = NPU_VERMILION,
                                                 [NPU_UNIT_DMA_STORE] = NPU_VERMILION};

static double cycle_at(const npu_tracks *tracks, double x)
{
    return tracks->from + (x - tracks->area.x) / tracks->area.width * (tracks->to - tracks->from);
}

/* From 0 to 1 across what is shown. */
static double share_of(const npu_tracks *tracks, uint64_t cycle)
{
    return fmin(fmax(((double)cycle - tracks->from) / (tracks->to - tracks->from), 0), 1);
}

static double track_pitch(const npu_tracks *tracks, const npu_record *record)
{
    return tracks->area.height / (double)(record->hw.structure.num_cores * ROWS_A_CORE);
}

static npu_box track_box(const npu_tracks *tracks, const npu_record *record, int core, int unit)
{
    double pitch = track_pitch(tracks, record);
    bool tall = unit == NPU_UNIT_REGION;
    int row = core * ROWS_A_CORE + (tall ? 0 : unit + 1);
    return (npu_box){tracks->area.x, tracks->area.y + (row + 0.1) * pitch, tracks->area.width,
                     (tall + 0.8) * pitch};
}

npu_box npu_tracks_span_box(const npu_tracks *tracks, const npu_record *record,
                            const npu_span *span)
{
    npu_box box = track_box(tracks, record, span->core, span->unit);
    double start = share_of(tracks, span->start);
    box.x += start * box.width;
    box.width *= share_of(tracks, span->end) - start;
    return box;
}

const npu_span *npu_tracks_span_at(const npu_tracks *tracks, const npu_record *record, npu_point at)
{
    if (!npu_boxes_meet(tracks->area, (npu_box){at.x, at.y, 0, 0}))
        return NULL;
    int row = (int)((at.y - tracks->area.y) / track_pitch(tracks, record));
    double cycle = cycle_at(tracks, at.x);
    const npu_span *current = NULL;
    for (size_t i = 0; i < record->timeline.span_count; i++) {
        const npu_span *span = &record->timeline.spans[i];
        if (span->core != row / ROWS_A_CORE || cycle < (double)span->start ||
            cycle >= (double)span->end)
            continue;
        if (span->unit + 1 == row % ROWS_A_CORE)
            return span;
        if (span->unit == NPU_UNIT_REGION)
            current = span;
    }
    return current;
}

static void draw_region(npu_canvas *canvas, const npu_region_record *region, npu_box box)
{
    npu_color color = npu_cause_color(npu_main_cause(&region->breakdown));
    canvas->role = "region";
    npu_draw_box(
        canvas, box,
        (npu_pen){.fill = color, .stroke = box.width > 3 ? NPU_WHITE : color, .width = 0.6});
    npu_font font = {.size = 10, .color = npu_ink_on(color), .anchor = NPU_MIDDLE};
    /* A narrow, tall span has more room upright. */
    font.upright = box.height > box.width;
    double length = fmax(box.width, box.height) - 6;
    if (fmin(box.width, box.height) < 1.25 * font.size)
        return;
    const char *name = npu_text_fit(canvas, region->name, font, length);
    if (length >= LEAST_ELIDED_NAME || strcmp(name, region->name) == 0)
        npu_draw_text(canvas, name, (npu_point){box.x + box.width / 2, box.y + box.height / 2},
                      font);
}

/* The height of each column is the share of its cycles in which the unit is busy. */
static void draw_columns(npu_canvas *canvas, const double *busy, size_t columns, npu_box box,
                         npu_color color)
{
    npu_point *points = NPU_NEW(canvas->scope, npu_point, 2 * columns + 2);
    size_t count = 0;
    double before = 0, bottom = box.y + box.height;
    for (size_t i = 0; i <= columns; i++) {
        double after = i < columns ? fmin(busy[i], 1) * box.height : 0;
        if (fabs(after - before) < 0.005 && i < columns)
            continue;
        double x = box.x + box.width * (double)i / (double)columns;
        points[count++] = (npu_point){x, bottom - before};
        points[count++] = (npu_point){x, bottom - after};
        before = after;
    }
    npu_draw_polygon(canvas, points, count, NPU_FILL(color));
}

/* Gives the share of the time shown in which the unit is busy. */
static double draw_track(npu_canvas *canvas, const npu_tracks *tracks, const npu_record *record,
                         int core, int unit)
{
    npu_box box = track_box(tracks, record, core, unit);
    size_t columns = (size_t)ceil(box.width / COLUMN_WIDTH);
    double *busy = NPU_NEW(canvas->scope, double, columns), total = 0;
    canvas->role = "lane";
    npu_draw_box(canvas, box, NPU_FILL(npu_faded(NPU_INK, 0.04)));
    for (size_t i = 0; i < record->timeline.span_count; i++) {
        const npu_span *span = &record->timeline.spans[i];
        if (span->core != core || span->unit != unit)
            continue;
        double start = share_of(tracks, span->start) * (double)columns;
        double end = share_of(tracks, span->end) * (double)columns;
        if (end <= start)
            continue;
        if (unit == NPU_UNIT_REGION)
            draw_region(canvas, npu_record_region(record, span),
                        npu_tracks_span_box(tracks, record, span));
        double density = (double)span->busy / (double)(span->end - span->start);
        for (size_t column = (size_t)start; (double)column < end; column++)
            busy[column] += density * (fmin(end, (double)column + 1) - fmax(start, (double)column));
        total += density * (end - start);
    }
    canvas->role = "busy";
    if (unit != NPU_UNIT_REGION)
        draw_columns(canvas, busy, columns, box, unit_colors[unit]);
    return total / (double)columns;
}

static void draw_core(npu_canvas *canvas, const npu_tracks *tracks, const npu_record *record,
                      int core)
{
    for (int unit = 0; unit < NPU_UNITS; unit++) {
        double busy = draw_track(canvas, tracks, record, core, unit);
        npu_box box = track_box(tracks, record, core, unit);
        npu_font font = npu_anchored(NPU_LABEL_FONT, NPU_END);
        npu_phrase label = npu_phrase_of("%s %.0f%%", npu_unit_name(unit), 100 * busy);
        if (unit == NPU_UNIT_REGION) {
            font.bold = true;
            label = record->hw.structure.num_cores > 1 ? npu_phrase_of("Core %d", core)
                                                       : npu_phrase_of("%s", npu_unit_name(unit));
        }
        canvas->role = "unit";
        npu_draw_text(canvas, label.text, (npu_point){box.x - 6, box.y + box.height / 2}, font);
    }
}

void npu_draw_tracks(npu_canvas *canvas, const npu_figure *figure, npu_box box, npu_tracks *tracks)
{
    const npu_record *record = figure->records[0];
    npu_draw_run_title(canvas, figure, &box);
    unsigned causes = 0;
    for (size_t i = 0; i < record->region_count; i++)
        if (record->regions[i].cycles)
            causes |= 1u << npu_main_cause(&record->regions[i].breakdown);
    npu_legend legend = {.title = "Height is the share of time busy. Regions are limited by:"};
    npu_legend_add_causes(canvas, &legend, causes);
    npu_legend_draw(canvas, &legend, &box);

    npu_frame frame = {
        .x = npu_time_axis(canvas->scope, npu_clock_of(record), tracks->from, tracks->to),
        .y = {.bare = true},
        .least_left = npu_text_width(canvas, "DMA store 100%", NPU_LABEL_FONT) + 8};
    npu_frame_draw(canvas, &frame, box);
    tracks->area = frame.area;
    for (int core = 0; core < record->hw.structure.num_cores; core++)
        draw_core(canvas, tracks, record, core);
}

void npu_draw_timeline(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    npu_tracks tracks = {.to = fmax((double)figure->records[0]->metrics.cycles, 1)};
    npu_draw_tracks(canvas, figure, box, &tracks);
}
