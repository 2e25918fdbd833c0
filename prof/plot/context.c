/* A generation's decode rate against its context. */
#include <math.h>

#include "prof/plot/kinds.h"
#include "prof/plot/legend.h"

enum { MOST_MARKED = 40 };

static double rate_of(const npu_record *record, uint64_t cycles)
{
    return (double)record->batch_size * record->hw.clock_ghz * 1e9 / fmax((double)cycles, 1);
}

static npu_point *line_of(npu_canvas *canvas, const npu_frame *frame, const npu_record *record,
                          bool at_roofline)
{
    npu_point *line = NPU_NEW(canvas->scope, npu_point, record->step_count - 1);
    for (size_t i = 1; i < record->step_count; i++) {
        const npu_step_record *step = &record->steps[i];
        line[i - 1] =
            npu_frame_place(frame, (double)step->context,
                            rate_of(record, at_roofline ? step->roofline_cycles : step->cycles));
    }
    return line;
}

void npu_draw_context(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    const npu_record *record = figure->records[0];
    if (record->step_count < 2)
        npu_throw(canvas->scope, NPU_ERR_INVALID,
                  "the kind 'context' draws a generation's decode steps, and this run has none");
    const npu_step_record *steps = record->steps + 1;
    size_t count = record->step_count - 1, simulated = 0;
    npu_frame frame = {.x = {"Context (tokens)", (double)steps[0].context - 0.5,
                             (double)steps[count - 1].context + 0.5, .exact = true, .whole = true},
                       .y = {.title = "Decode rate (tokens/s)"}};
    for (size_t i = 0; i < count; i++) {
        frame.y.high = fmax(frame.y.high, 1.02 * fmax(rate_of(record, steps[i].cycles),
                                                      rate_of(record, steps[i].roofline_cycles)));
        simulated += steps[i].simulated;
    }
    npu_axis_pad(&frame.x, 0.02);
    npu_color color = npu_category_color(0);
    bool is_marked = simulated && simulated <= MOST_MARKED;
    npu_legend legend = {0};
    npu_legend_add(canvas, &legend, (npu_key){"Decode steps", color, .kind = NPU_KEY_LINE});
    if (is_marked && simulated < count)
        npu_legend_add(canvas, &legend, (npu_key){"Those simulated", color, .kind = NPU_KEY_MARK});
    npu_legend_add(canvas, &legend, (npu_key){"Roofline", NPU_INK, .kind = NPU_KEY_DASHED});
    npu_draw_run_title(canvas, figure, &box);
    npu_legend_draw(canvas, &legend, &box);
    npu_frame_draw(canvas, &frame, box);

    canvas->role = "roof";
    npu_draw_line(canvas, line_of(canvas, &frame, record, true), count, NPU_DASHED(NPU_INK));
    const npu_point *line = line_of(canvas, &frame, record, false);
    canvas->role = "line";
    npu_draw_line(canvas, line, count, NPU_STROKE(color, 1.7));
    canvas->role = "point";
    for (size_t i = 0; i < count && is_marked; i++)
        if (steps[i].simulated)
            npu_draw_mark(canvas, NPU_MARK_CIRCLE, line[i], 3, color);
}
