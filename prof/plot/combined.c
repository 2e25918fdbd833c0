/* The combined figure, of the whole complex or of each core. */
#include "base/math.h"
#include "prof/plot/figure.h"
#include "prof/plot/kinds.h"
#include "prof/plot/panels.h"
#include "prof/report/numbers.h"
#include "prof/report/table.h"

enum { TILE_HEIGHT = 48, GUTTER = 18 };

static npu_phrase headline_text(double value)
{
    return value >= 1e-3 && value < 1e5 ? npu_figure_text(value) : npu_short_number(value, 3);
}

static void draw_headlines(npu_canvas *canvas, const npu_record *record, npu_box *box)
{
    const npu_metrics *metrics = &record->metrics;
    npu_clock clock = npu_clock_of(record);
    npu_power_unit power = npu_power_unit_for(metrics->power_mw);
    const struct {
        const char *label;
        double value;
    } tiles[] = {
        {npu_format(canvas->scope, "Latency (%s)", clock.unit),
         (double)metrics->cycles * clock.per_cycle},
        {"FPS", metrics->fps},
        {npu_format(canvas->scope, "Power (%s)", power.name), metrics->power_mw / power.milliwatts},
        {"Energy (mJ)", metrics->energy_mj},
        {"FPS/W", metrics->fps_per_watt},
        {"MAC use (%)", 100 * metrics->mac_utilization},
        {"Area (mm²)", metrics->area_mm2},
    };
    npu_box row = npu_cut_top(box, TILE_HEIGHT);
    const size_t count = NPU_COUNT(tiles);
    const double gap = 6, width = (row.width + gap) / (double)count - gap;
    canvas->role = "headline";
    for (size_t i = 0; i < count; i++) {
        npu_box tile = npu_cut_left(&row, width);
        npu_cut_left(&row, gap);
        npu_draw_box(canvas, tile, NPU_FILL(NPU_WASH));
        npu_cut_top(&tile, 3);
        npu_draw_row(canvas, &tile, headline_text(tiles[i].value).text,
                     npu_anchored(NPU_TITLE_FONT, NPU_MIDDLE));
        npu_draw_row(canvas, &tile, tiles[i].label, npu_anchored(NPU_NOTE_FONT, NPU_MIDDLE));
    }
    npu_cut_top(box, 10);
}

static void draw_panels(npu_canvas *canvas, const npu_record *record, int core, npu_box box)
{
    npu_draw_region_bars(canvas, record, core, npu_cut_left(&box, 0.46 * box.width));
    npu_cut_left(&box, GUTTER);
    npu_draw_over_time(canvas, record, core, box);
}

void npu_draw_combined(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    npu_draw_run_title(canvas, figure, &box);
    draw_headlines(canvas, figure->records[0], &box);
    draw_panels(canvas, figure->records[0], NPU_ALL_CORES, box);
}

void npu_draw_per_core(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    const npu_record *record = figure->records[0];
    npu_draw_run_title(canvas, figure, &box);
    draw_headlines(canvas, record, &box);
    int cores = (int)record->hw.structure.num_cores;
    int columns = cores > 1 ? 2 : 1, rows = (cores + 1) / 2;
    double width = (box.width + GUTTER) / columns, height = box.height / rows;
    for (int core = 0; core < cores; core++) {
        int row = core / columns, column = core % columns;
        npu_box cell = {box.x + column * width, box.y + row * height, width - GUTTER, height};
        npu_box banner = npu_cut_top(&cell, npu_line_height(NPU_HEADING_FONT));
        canvas->role = "core";
        npu_draw_box(canvas, banner, NPU_FILL(NPU_RULE));
        npu_draw_row(canvas, &banner, npu_phrase_of("Core %d", core).text,
                     npu_anchored(NPU_HEADING_FONT, NPU_MIDDLE));
        npu_cut_top(&cell, 3);
        draw_panels(canvas, record, core, cell);
    }
}
