/* Every run as a point, with those that no other run of the series beats in both columns joined. */
#include <math.h>
#include <string.h>

#include "prof/plot/grouping.h"
#include "prof/plot/kinds.h"
#include "prof/plot/limit_lines.h"

enum { MOST_NAMED = 10 };

typedef struct {
    npu_canvas *canvas;
    const npu_figure *figure;
    const npu_variable *x, *y;
    npu_grouping series;
    NPU_VEC(size_t) front; /* runs, series by series, from the best x */
    npu_frame frame;
    npu_labeller labeller;
} pareto;

static void choose(pareto *p, const npu_figure *figure)
{
    npu_scope *scope = p->canvas->scope;
    const npu_plot_settings *settings = figure->settings;
    p->y = npu_variable_to_draw(scope, figure, settings->y ? settings->y : npu_rate_column(figure),
                                false);
    /* Runs of store 1 have no area of the system. */
    const char *area =
        isnan(figure->records[0]->metrics.system_area_mm2) ? "area_mm2" : "system_area_mm2";
    bool by_area =
        npu_variable_of(scope, figure, area)->level_count > 1 && !strstr(p->y->name, "area_mm2");
    const char *x = by_area                          ? area
                    : strcmp(p->y->name, "power_mw") ? "power_mw"
                                                     : npu_rate_column(figure);
    p->x = npu_variable_to_draw(scope, figure, settings->x ? settings->x : x, false);
    const npu_variable *series =
        npu_variable_of(scope, figure, settings->series ? settings->series : "model");
    p->series = npu_group_all(scope, figure->count);
    if (settings->series || series->level_count > 1)
        p->series = npu_group_by(scope, &p->series, series);
}

static double merit(const npu_variable *variable, size_t run)
{
    return variable->higher_is_better ? variable->values[run] : -variable->values[run];
}

static bool is_beyond_curve(const pareto *p, size_t run)
{
    return p->figure->records[run]->metrics.beyond_voltage_curve;
}

static void find_fronts(pareto *p)
{
    npu_scope *scope = p->canvas->scope;
    npu_grouping sorted = npu_group_by(scope, &p->series, p->x);
    size_t count = sorted.run_count;
    for (size_t i = 0; i < count; i++) {
        size_t run = sorted.runs[p->x->higher_is_better ? count - 1 - i : i];
        size_t *last = p->front.count ? &p->front.items[p->front.count - 1] : NULL;
        if (last && p->series.group_of[*last] != p->series.group_of[run])
            last = NULL;
        if (is_beyond_curve(p, run) || isnan(merit(p->x, run) + merit(p->y, run)) ||
            (last && merit(p->y, run) <= merit(p->y, *last)))
            continue;
        if (last && p->x->values[*last] == p->x->values[run])
            *last = run;
        else
            NPU_PUSH(scope, &p->front, run);
    }
}

static npu_point place(const pareto *p, size_t run)
{
    return npu_frame_place(&p->frame, p->x->values[run], p->y->values[run]);
}

static npu_key key_of(const pareto *p, size_t run)
{
    return npu_series_key(&p->series, p->series.group_of[run], NPU_KEY_BOTH);
}

static void draw_points(pareto *p)
{
    npu_canvas *canvas = p->canvas;
    for (size_t run = 0; run < p->series.run_count; run++) {
        npu_key key = key_of(p, run);
        canvas->role = is_beyond_curve(p, run) ? "beyond" : "point";
        if (is_beyond_curve(p, run))
            npu_draw_cross(canvas, place(p, run), 2.6, p->series.by.count ? key.color : NPU_GREY);
        else
            npu_draw_mark(canvas, key.mark, place(p, run), 2.6, npu_faded(key.color, 0.35));
        npu_labeller_avoid_point(&p->labeller, place(p, run), 2.6);
    }
    canvas->role = "line";
    for (size_t i = 1; i < p->front.count; i++) {
        size_t before = p->front.items[i - 1], run = p->front.items[i];
        npu_point from = place(p, before), to = place(p, run), step[] = {from, {to.x, from.y}, to};
        if (p->series.group_of[before] != p->series.group_of[run])
            continue;
        npu_draw_line(canvas, step, 3, NPU_STROKE(key_of(p, run).color, 1.5));
        npu_labeller_avoid_line(&p->labeller, step, 3);
    }
    canvas->role = "front";
    for (size_t i = 0; i < p->front.count; i++) {
        size_t run = p->front.items[i];
        npu_draw_mark(canvas, key_of(p, run).mark, place(p, run), 4, key_of(p, run).color);
        npu_labeller_avoid_point(&p->labeller, place(p, run), 5);
    }
}

static const char *direction(npu_scope *scope, const npu_variable *variable)
{
    return npu_format(scope, "%s %s", variable->higher_is_better ? "higher" : "lower",
                      npu_variable_words(scope, variable));
}

static bool differs_along_front(const pareto *p, const npu_variable *variable)
{
    for (size_t i = 1; i < p->front.count; i++)
        if (variable->level_of[p->front.items[i]] != variable->level_of[p->front.items[0]])
            return true;
    return false;
}

/* Gives the parameters for the labels. The note has those that the whole front shares. */
static npu_variables draw_title(const pareto *p, npu_box *box)
{
    npu_scope *scope = p->canvas->scope;
    npu_variables naming = {0};
    npu_variables varying =
        npu_group_splitters(scope, p->series, npu_varying_parameters(scope, p->figure));
    npu_text remark = {.scope = scope};
    npu_text_printf(&remark, "%zu on the front", p->front.count);
    for (size_t i = 0; i < varying.count && p->front.count; i++) {
        const npu_variable *each = varying.items[i];
        if (p->front.count == 1 || differs_along_front(p, each))
            NPU_PUSH(scope, &naming, each);
        else
            npu_text_printf(&remark, ", %s%s %s", i == naming.count ? "all with " : "",
                            npu_variable_words(scope, each),
                            npu_variable_text(scope, each, p->front.items[0]));
    }
    if (naming.count)
        npu_text_printf(&remark, "; labels give %s", npu_variables_label(scope, naming));
    const char *title =
        npu_format(scope, "Pareto front: %s, %s", direction(scope, p->y), direction(scope, p->x));
    npu_draw_sweep_title(p->canvas, p->figure, box, title, remark.data);
    return naming;
}

static void draw_legends(const pareto *p, npu_box *box)
{
    npu_canvas *canvas = p->canvas;
    npu_series_legend(canvas, &p->series, NPU_KEY_BOTH, box);
    npu_legend legend = {0};
    npu_color color = p->series.by.count ? NPU_INK : key_of(p, 0).color;
    size_t within = 0;
    for (size_t run = 0; run < p->figure->count; run++)
        within += !is_beyond_curve(p, run);
    if (p->front.count)
        npu_legend_add(canvas, &legend, (npu_key){"On the front", color, NPU_KEY_BOTH, 0});
    if (p->front.count < within)
        npu_legend_add(canvas, &legend,
                       (npu_key){"Other runs", npu_faded(color, 0.35), NPU_KEY_MARK, 0});
    npu_legend_add_beyond_curve(canvas, &legend, p->figure);
    npu_legend_draw(canvas, &legend, box);
}

void npu_draw_pareto(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    npu_scope *scope = canvas->scope;
    pareto p = {.canvas = canvas, .figure = figure};
    choose(&p, figure);
    find_fronts(&p);
    npu_variables naming = draw_title(&p, &box);
    draw_legends(&p, &box);

    p.frame = (npu_frame){.x = npu_variable_axis(p.x), .y = npu_variable_axis(p.y)};
    npu_axis_pad(&p.frame.y, 0.06); /* for the labels */
    if (!p.frame.y.log && p.y->levels[0].value > 0)
        p.frame.y.low = fmax(p.frame.y.low, 0);
    npu_axis_reach_limits(&p.frame.x, figure, p.x);
    npu_axis_reach_limits(&p.frame.y, figure, p.y);
    npu_frame_draw(canvas, &p.frame, box);
    p.labeller = (npu_labeller){.canvas = canvas, .area = p.frame.area};
    npu_draw_limits(&p.labeller, figure, &p.frame, p.x, p.y);
    draw_points(&p);
    size_t named = p.front.count < MOST_NAMED ? p.front.count : MOST_NAMED;
    for (size_t i = 0; i < named; i++) {
        size_t run = p.front.items[named > 1 ? i * (p.front.count - 1) / (named - 1) : 0];
        npu_labeller_draw(&p.labeller, npu_variables_text(scope, naming, run), place(&p, run));
    }
}
