#include "prof/plot/limit_lines.h"

#include <math.h>

/* Where the limit crosses the variable's axis, or NaN. Its other side must be the variable, in
 * whatever words: it has the same value in every run. */
static double crossing(const npu_limit *limit, const npu_figure *figure,
                       const npu_variable *variable, bool *is_ceiling)
{
    if (!limit->low || variable->is_text)
        return NAN;
    *is_ceiling = limit->low->columns.count > 0;
    const npu_formula *side = *is_ceiling ? limit->low : limit->high;
    const npu_formula *bound = *is_ceiling ? limit->high : limit->low;
    if (bound->columns.count || !side->columns.count ||
        (side->is_column && !npu_formula_is(side, variable->name)))
        return NAN;
    for (size_t run = 0; run < figure->count; run++) {
        double value = variable->scale * npu_formula_value(side, figure->records[run]);
        if (fabs(value - variable->values[run]) > 1e-9 * fabs(value))
            return NAN;
    }
    return variable->scale * npu_formula_value(bound, figure->records[0]);
}

void npu_axis_reach_limits(npu_axis *axis, const npu_figure *figure, const npu_variable *variable)
{
    /* One that is far off would squeeze the runs into a corner. */
    const double margin = 0.06, farthest = 2;
    for (size_t i = 0; i < figure->limits.count; i++) {
        bool is_ceiling;
        double at = crossing(&figure->limits.items[i], figure, variable, &is_ceiling);
        double share = npu_axis_share(axis, at);
        if (!(share > -farthest && share < 1 + farthest) ||
            (share >= margin && share <= 1 - margin))
            continue;
        npu_axis wider = {
            .low = fmin(axis->low, at), .high = fmax(axis->high, at), .log = axis->log};
        npu_axis_pad(&wider, margin);
        if (share > margin)
            axis->high = wider.high;
        else
            axis->low = axis->low >= 0 && at >= 0 ? fmax(wider.low, 0) : wider.low;
    }
}

static void draw_limit(npu_labeller *labeller, const npu_frame *frame, const char *text, double at,
                       bool is_upright, bool is_ceiling)
{
    npu_canvas *canvas = labeller->canvas;
    npu_box area = frame->area, beyond = area;
    npu_point ends[] = {{area.x, at}, {area.x + area.width, at}};
    npu_font font = {.size = NPU_NOTE_FONT.size, .color = NPU_VERMILION, .upright = is_upright};
    text = npu_text_fit(canvas, text, font, (is_upright ? area.height : area.width) / 2);
    double length = npu_text_width(canvas, text, font), side = is_ceiling ? 9 : -9;
    npu_point start = {area.x + 6, at - side};
    npu_box taken = {start.x, start.y - 7, length, 14};
    if (is_upright) {
        ends[0] = (npu_point){at, area.y};
        ends[1] = (npu_point){at, area.y + area.height};
        beyond.x = is_ceiling ? at : area.x;
        beyond.width = is_ceiling ? area.x + area.width - at : at - area.x;
        start = (npu_point){at + side, area.y + area.height - 24};
        taken = (npu_box){start.x - 7, start.y - length, 14, length};
    } else {
        beyond.y = is_ceiling ? area.y : at;
        beyond.height = is_ceiling ? at - area.y : area.y + area.height - at;
    }
    canvas->role = "excluded";
    npu_draw_box(canvas, beyond, NPU_FILL(npu_faded(NPU_VERMILION, 0.06)));
    canvas->role = "limit";
    npu_draw_line(canvas, ends, 2, NPU_DASHED(NPU_VERMILION));
    bool has_room = (is_upright ? beyond.width : beyond.height) >= 15;
    for (size_t i = 0; i < labeller->taken.count; i++)
        has_room &= !npu_boxes_meet(taken, labeller->taken.items[i]);
    if (!has_room)
        return;
    npu_draw_text(canvas, text, start, font);
    NPU_PUSH(canvas->scope, &labeller->taken, taken);
}

void npu_draw_limits(npu_labeller *labeller, const npu_figure *figure, const npu_frame *frame,
                     const npu_variable *x, const npu_variable *y)
{
    for (size_t i = 0; i < figure->limits.count; i++) {
        const npu_limit *limit = &figure->limits.items[i];
        for (int is_upright = 0; is_upright < 2; is_upright++) {
            const npu_axis *axis = is_upright ? &frame->x : &frame->y;
            bool is_ceiling = false;
            double at = crossing(limit, figure, is_upright ? x : y, &is_ceiling);
            if (at >= axis->low && at <= axis->high)
                draw_limit(labeller, frame, limit->text, npu_axis_place(axis, at), is_upright,
                           is_ceiling);
        }
    }
}
