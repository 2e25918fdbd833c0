/* A result against a parameter, with a line for each setting of the others. */
#include <math.h>
#include <string.h>

#include "prof/plot/grouping.h"
#include "prof/plot/kinds.h"
#include "prof/plot/limit_lines.h"

enum { MOST_DEFAULT_SERIES = 12, MOST_MARKED = 40 };

typedef struct {
    npu_canvas *canvas;
    const npu_variable *x, *y;
    npu_grouping series, points;
    npu_frame frame;
} lines;

/* The first parameter left, and as many more as keep the lines few. */
static npu_grouping default_series(npu_scope *scope, npu_grouping series, const npu_variable *x,
                                   npu_variables varying)
{
    npu_variables rest = npu_group_splitters(scope, npu_group_by(scope, &series, x), varying);
    for (size_t i = 0; i < rest.count; i++) {
        npu_grouping finer = npu_group_by(scope, &series, rest.items[i]);
        if (!i || finer.count <= MOST_DEFAULT_SERIES)
            series = finer;
    }
    return series;
}

static void choose(lines *l, const npu_figure *figure, npu_variables varying)
{
    npu_scope *scope = l->canvas->scope;
    const npu_plot_settings *settings = figure->settings;
    l->y = npu_variable_to_draw(scope, figure, settings->y ? settings->y : npu_rate_column(figure),
                                false);
    l->series = npu_group_all(scope, figure->count);
    if (settings->series)
        l->series =
            npu_group_by(scope, &l->series, npu_variable_of(scope, figure, settings->series));
    const npu_variable *best = npu_group_best_axis(scope, &l->series, varying);
    const char *x = settings->x ? settings->x : best ? best->name : "id";
    l->x = npu_variable_to_draw(scope, figure, x, true);
    if (!settings->series) {
        /* Against a result, such as area, every run has its own x, which splits nothing. */
        bool by_run = !l->x->is_parameter && best && strcmp(x, "id") != 0;
        l->series = default_series(scope, l->series, by_run ? best : l->x, varying);
    }
    l->points = npu_group_by(scope, &l->series, l->x);
}

static size_t first_run(const lines *l, size_t point)
{
    return l->points.runs[l->points.first[point]];
}

/* Points [first, past) are one series. */
static void draw_series(const lines *l, size_t first, size_t past, npu_key key)
{
    npu_canvas *canvas = l->canvas;
    npu_point *line = NPU_NEW(canvas->scope, npu_point, past - first);
    size_t count = 0;
    canvas->role = "range";
    for (size_t i = first; i < past; i++) {
        npu_spread y = npu_group_spread(canvas->scope, &l->points, i, l->y);
        double x = l->x->values[first_run(l, i)];
        if (isnan(x) || isnan(y.median))
            continue;
        line[count++] = npu_frame_place(&l->frame, x, y.median);
        if (y.most > y.least)
            npu_draw_segment(canvas, npu_frame_place(&l->frame, x, y.least),
                             npu_frame_place(&l->frame, x, y.most),
                             NPU_STROKE(npu_faded(key.color, 0.35), 3));
    }
    canvas->role = "line";
    if (!l->x->is_text && count > 1)
        npu_draw_line(canvas, line, count, NPU_STROKE(key.color, 1.7));
    canvas->role = "point";
    for (size_t i = 0; i < count && (count <= MOST_MARKED || l->x->is_text); i++)
        npu_draw_mark(canvas, key.mark, line[i], l->points.count > 200 ? 2.4 : 3.6, key.color);
}

static void draw_crosses(const lines *l, const npu_figure *figure)
{
    l->canvas->role = "beyond";
    for (size_t i = 0; i < l->points.count; i++) {
        if (!npu_group_is_beyond_curve(&l->points, i, figure))
            continue;
        double y = npu_group_spread(l->canvas->scope, &l->points, i, l->y).median;
        npu_draw_cross(l->canvas, npu_frame_place(&l->frame, l->x->values[first_run(l, i)], y),
                       l->points.count > 200 ? 3 : 5, NPU_INK);
    }
}

static npu_axis value_axis(const npu_variable *y)
{
    npu_axis axis = npu_variable_axis(y);
    if (!axis.log && !axis.listed && y->levels[0].value >= 0) {
        axis.low = 0;
        axis.exact = false;
    }
    return axis;
}

void npu_draw_sweep_lines(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    npu_scope *scope = canvas->scope;
    npu_variables varying = npu_varying_parameters(scope, figure);
    lines l = {.canvas = canvas};
    choose(&l, figure, varying);
    npu_draw_sweep_title(
        canvas, figure, &box,
        npu_format(scope, "%s against %s", l.y->label, npu_variable_words(scope, l.x)),
        npu_group_remark(scope, &l.points, varying, l.y, "median and range"));
    npu_series_legend(canvas, &l.series, l.x->is_text ? NPU_KEY_MARK : NPU_KEY_BOTH, &box);
    npu_legend crosses = {0};
    npu_legend_add_beyond_curve(canvas, &crosses, figure);
    npu_legend_draw(canvas, &crosses, &box);
    l.frame = (npu_frame){.x = npu_variable_axis(l.x), .y = value_axis(l.y)};
    npu_axis_reach_limits(&l.frame.x, figure, l.x);
    npu_axis_reach_limits(&l.frame.y, figure, l.y);
    npu_frame_draw(canvas, &l.frame, box);
    npu_draw_limits(&(npu_labeller){.canvas = canvas, .area = l.frame.area}, figure, &l.frame, l.x,
                    l.y);
    for (size_t group = 0, past = 0; group < l.series.count; group++) {
        size_t first = past;
        while (past < l.points.count && l.series.group_of[first_run(&l, past)] == group)
            past++;
        draw_series(&l, first, past, npu_series_key(&l.series, group, NPU_KEY_BOTH));
    }
    draw_crosses(&l, figure);
}
