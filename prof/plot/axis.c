#include "prof/plot/axis.h"

#include <math.h>

enum { TICK = 4, GAP = 3, RIGHT_MARGIN = 16, TOP_MARGIN = 8, LISTED_WIDTH = 130, MOST_TICKS = 10 };

typedef struct {
    double divisor;
    const char *suffix;
} prefix;

static prefix prefix_for(double magnitude)
{
    static const char *const suffixes[] = {"", "k", "M", "G", "T", "P", "E"};
    int power = magnitude >= 1e4 ? (int)fmin(log10(magnitude) / 3, 6) : 0;
    return (prefix){pow(1000, power), suffixes[power]};
}

npu_phrase npu_short_number(double value, int digits)
{
    prefix unit = prefix_for(fabs(value));
    value /= unit.divisor;
    if (fabs(value) >= pow(10, digits - 1) && fabs(value) < 1e4)
        return npu_phrase_of("%.0f%s", value, unit.suffix);
    return npu_phrase_of("%.*g%s", digits, value, unit.suffix);
}

static double warp(const npu_axis *axis, double value)
{
    return axis->log ? log10(value) : value;
}

double npu_axis_share(const npu_axis *axis, double value)
{
    double low = warp(axis, axis->low), high = warp(axis, axis->high);
    return (warp(axis, value) - low) / (high - low);
}

double npu_axis_place(const npu_axis *axis, double value)
{
    return axis->start + npu_axis_share(axis, value) * (axis->end - axis->start);
}

void npu_axis_pad(npu_axis *axis, double share)
{
    double low = warp(axis, axis->low), high = warp(axis, axis->high);
    double margin = high > low ? share * (high - low) : axis->log || !low ? 0.3 : 0.1 * fabs(low);
    axis->low = axis->log ? pow(10, low - margin) : low - margin;
    axis->high = axis->log ? pow(10, high + margin) : high + margin;
}

static void add_tick(npu_canvas *canvas, npu_axis *axis, double value, const char *label)
{
    npu_tick tick = {value, npu_format(canvas->scope, "%s", label)};
    NPU_PUSH(canvas->scope, &axis->ticks, tick);
}

/* The least of 1, 2 or 5 times a power of ten that is at least `wanted`. */
static double round_step(double wanted)
{
    double power = pow(10, floor(log10(wanted))), digit = wanted / power - 1e-9;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static void add_linear_ticks(npu_canvas *canvas, npu_axis *axis, int intervals)
{
    double step = fmax(round_step((axis->high - axis->low) / intervals), axis->whole);
    if (!axis->exact) {
        axis->low = floor(axis->low / step + 1e-9) * step;
        axis->high = ceil(axis->high / step - 1e-9) * step;
    }
    prefix unit = prefix_for(fmax(fabs(axis->low), fabs(axis->high)));
    int decimals = (int)fmin(fmax(0, ceil(-log10(step / unit.divisor) - 1e-9)), 15);
    double first = ceil(axis->low / step - 1e-9);
    for (int i = 0; i <= intervals + 2 && first + i <= axis->high / step + 1e-9; i++) {
        double value = (first + i) * step;
        npu_phrase label = npu_phrase_of("%.*f%s", decimals, value / unit.divisor, unit.suffix);
        add_tick(canvas, axis, value, value ? label.text : "0");
    }
}

static void add_log_ticks(npu_canvas *canvas, npu_axis *axis, int intervals)
{
    static const int digits[] = {1, 2, 5};
    double decades = log10(axis->high / axis->low);
    int stride = (int)ceil(decades / intervals), each = 3 * decades <= intervals + 1 ? 3 : 1;
    for (int power = (int)floor(log10(axis->low)); power <= log10(axis->high) + 1e-9; power++) {
        for (int i = 0; i < each && power % stride == 0; i++) {
            double value = digits[i] * pow(10, power);
            prefix unit = prefix_for(axis->high >= 1e4 && power == 3 ? 1e4 : value);
            if (value >= axis->low && value <= axis->high)
                add_tick(canvas, axis, value,
                         npu_phrase_of("%g%s", value / unit.divisor, unit.suffix).text);
        }
    }
}

static bool is_across(const npu_axis *axis)
{
    return axis->end > axis->start;
}

static void add_listed_ticks(npu_canvas *canvas, npu_axis *axis, size_t stride)
{
    double slot = fabs(axis->end - axis->start) / (double)axis->listed_count * (double)stride;
    double room = is_across(axis) ? fmax(slot - 12, 80) : LISTED_WIDTH;
    for (size_t i = 0; i < axis->listed_count; i += stride)
        add_tick(canvas, axis, axis->listed[i].value,
                 npu_text_fit(canvas, axis->listed[i].label, NPU_LABEL_FONT, room));
}

static bool labels_are_apart(npu_canvas *canvas, const npu_axis *axis)
{
    double taken = -INFINITY;
    for (size_t i = 0; i < axis->ticks.count; i++) {
        const npu_tick *tick = &axis->ticks.items[i];
        double at = fabs(npu_axis_place(axis, tick->value) - axis->start);
        double extent = is_across(axis) ? npu_text_width(canvas, tick->label, NPU_LABEL_FONT) + 8
                                        : npu_line_height(NPU_LABEL_FONT);
        if (at - extent / 2 < taken)
            return false;
        taken = at + extent / 2;
    }
    return true;
}

static void choose_listed_ticks(npu_canvas *canvas, npu_axis *axis)
{
    size_t stride = 1 + (size_t)((double)axis->listed_count * 12 / fabs(axis->end - axis->start));
    do {
        axis->ticks.count = 0;
        add_listed_ticks(canvas, axis, stride);
        stride += 1 + stride / 8;
    } while (!labels_are_apart(canvas, axis));
}

static void make_range_usable(npu_axis *axis)
{
    if (!(fabs(axis->low) < 1e300) || (axis->log && axis->low < 1e-100))
        axis->low = axis->log ? 1 : 0;
    if (!(axis->high < 1e100 && axis->high - axis->low > 1e-13 * fmax(fabs(axis->low), 1e-80)))
        axis->high = axis->low + fmax(fabs(axis->low), 1);
}

void npu_axis_lay_out(npu_canvas *canvas, npu_axis *axis, double start, double end)
{
    make_range_usable(axis);
    axis->start = start;
    axis->end = end;
    axis->ticks.count = 0;
    if (axis->bare)
        return;
    if (axis->listed) {
        choose_listed_ticks(canvas, axis);
        return;
    }
    double low = axis->low, high = axis->high, spacing = is_across(axis) ? 55 : 26;
    for (int intervals = (int)fmin(fmax(fabs(end - start) / spacing, 3), MOST_TICKS); intervals > 0;
         intervals--) {
        axis->low = low;
        axis->high = high;
        axis->ticks.count = 0;
        (axis->log && high / low >= 10 ? add_log_ticks : add_linear_ticks)(canvas, axis, intervals);
        if (labels_are_apart(canvas, axis))
            return;
    }
    axis->ticks.count = 1;
}

double npu_widest_tick(npu_canvas *canvas, const npu_axis *axis)
{
    double widest = 0;
    for (size_t i = 0; i < axis->ticks.count; i++)
        widest = fmax(widest, npu_text_width(canvas, axis->ticks.items[i].label, NPU_LABEL_FONT));
    return widest;
}

npu_point npu_frame_place(const npu_frame *frame, double x, double y)
{
    return (npu_point){npu_axis_place(&frame->x, x), npu_axis_place(&frame->y, y)};
}

static void draw_ticks(npu_canvas *canvas, const npu_frame *frame, const npu_axis *axis,
                       npu_box box)
{
    npu_box area = frame->area;
    double bottom = area.y + area.height;
    bool across = is_across(axis);
    for (size_t i = 0; i < axis->ticks.count; i++) {
        const npu_tick *tick = &axis->ticks.items[i];
        double at = npu_axis_place(axis, tick->value);
        npu_point foot = across ? (npu_point){at, bottom} : (npu_point){area.x, at};
        npu_point far = across ? (npu_point){at, area.y} : (npu_point){area.x + area.width, at};
        npu_point tip = {foot.x - TICK * !across, foot.y + TICK * across};
        canvas->role = across ? "x-grid" : "y-grid";
        if (!axis->no_grid)
            npu_draw_segment(canvas, foot, far, NPU_STROKE(NPU_RULE, 0.75));
        canvas->role = "axis";
        npu_draw_segment(canvas, foot, tip, NPU_STROKE(NPU_GREY, 0.9));
        canvas->role = across ? "x-tick" : "y-tick";
        double half = npu_text_width(canvas, tick->label, NPU_LABEL_FONT) / 2;
        if (!across)
            npu_draw_text(canvas, tick->label, (npu_point){tip.x - GAP, at},
                          npu_anchored(NPU_LABEL_FONT, NPU_END));
        else if (at - half >= box.x && at + half <= box.x + box.width + GAP)
            npu_draw_text(canvas, tick->label, (npu_point){at, tip.y + 8},
                          npu_anchored(NPU_LABEL_FONT, NPU_MIDDLE));
    }
}

static void draw_titles(npu_canvas *canvas, const npu_frame *frame, npu_box box)
{
    npu_box area = frame->area;
    npu_font font = npu_anchored(NPU_AXIS_FONT, NPU_MIDDLE);
    double half = npu_line_height(font) / 2;
    canvas->role = "x-title";
    if (frame->x.title)
        npu_draw_text(canvas, npu_text_fit(canvas, frame->x.title, font, area.width),
                      (npu_point){area.x + area.width / 2, box.y + box.height - half}, font);
    canvas->role = "y-title";
    font.upright = true;
    if (frame->y.title)
        npu_draw_text(canvas, npu_text_fit(canvas, frame->y.title, font, area.height + TOP_MARGIN),
                      (npu_point){box.x + half - 2, area.y + area.height / 2}, font);
}

void npu_frame_draw(npu_canvas *canvas, npu_frame *frame, npu_box box)
{
    double title = npu_line_height(NPU_AXIS_FONT);
    npu_box area = box;
    npu_cut_top(&area, TOP_MARGIN);
    npu_cut_bottom(&area, TICK + 17 + (frame->x.title ? title : 0));
    area.height = fmax(area.height, 1);
    double bottom = area.y + area.height;
    npu_axis_lay_out(canvas, &frame->y, bottom, area.y);
    double widest = npu_widest_tick(canvas, &frame->y);
    npu_cut_left(&area, fmax(frame->least_left, (frame->y.title ? title : 0) + widest + TICK + 6));
    area.width = fmax(area.width - RIGHT_MARGIN, 1);
    npu_axis_lay_out(canvas, &frame->x, area.x, area.x + area.width);
    frame->area = area;

    draw_ticks(canvas, frame, &frame->x, box);
    draw_ticks(canvas, frame, &frame->y, box);
    canvas->role = "frame";
    npu_point spine[] = {{area.x, area.y}, {area.x, bottom}, {area.x + area.width, bottom}};
    npu_draw_line(canvas, spine, 3, NPU_STROKE(NPU_GREY, 0.9));
    draw_titles(canvas, frame, box);
}
