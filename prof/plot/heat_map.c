/* A result as colour, over two parameters. */
#include <math.h>

#include "prof/plot/grouping.h"
#include "prof/plot/kinds.h"

enum { LEAST_SCALE_ROOM = 74, SCALE_WIDTH = 12, SCALE_STEPS = 64, MOST_PANELS = 4 };

typedef struct {
    npu_canvas *canvas;
    const npu_figure *figure;
    const npu_variable *x, *y, *value;
    npu_grouping panels, cells; /* a panel for each model, if there are a few */
    double *medians;            /* of each cell */
    npu_axis scale;
} heat_map;

/* Of y and series, the parameter goes up the side and the result gives the colour. */
static void choose_named(heat_map *map, const npu_figure *figure)
{
    npu_scope *scope = map->canvas->scope;
    const npu_plot_settings *settings = figure->settings;
    const char *side = settings->y, *value = settings->series;
    bool y_is_result = side && !npu_variable_of(scope, figure, side)->is_parameter;
    bool series_is_parameter = value && npu_variable_of(scope, figure, value)->is_parameter;
    if (side && value ? y_is_result && series_is_parameter : y_is_result || series_is_parameter) {
        side = settings->series;
        value = settings->y;
    }
    map->value =
        npu_variable_to_draw(scope, figure, value ? value : npu_rate_column(figure), false);
    map->x = settings->x ? npu_variable_of(scope, figure, settings->x) : NULL;
    map->y = side ? npu_variable_of(scope, figure, side) : NULL;
}

static void choose(heat_map *map, const npu_figure *figure, npu_variables varying)
{
    npu_scope *scope = map->canvas->scope;
    choose_named(map, figure);
    npu_grouping all = npu_group_all(scope, figure->count);
    npu_grouping rows = map->y ? npu_group_by(scope, &all, map->y) : all;
    map->x = map->x ? map->x : npu_group_best_axis(scope, &rows, varying);
    npu_grouping columns = map->x ? npu_group_by(scope, &all, map->x) : all;
    map->y = map->y ? map->y : npu_group_best_axis(scope, &columns, varying);
    if (!map->x || !map->y)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a heat map needs two parameters that vary apart, and these runs vary in %s; "
                  "choose more runs, name both x and y, or use the kind 'sweep'",
                  varying.count ? npu_variables_label(scope, varying) : "none");
    const npu_variable *model = npu_variable_of(scope, figure, "model");
    npu_grouping cells = npu_group_by(scope, &columns, map->y);
    bool by_model =
        model->level_count <= MOST_PANELS && npu_group_by(scope, &cells, model).count > cells.count;
    map->panels = by_model ? npu_group_by(scope, &all, model) : all;
    map->cells = by_model ? npu_group_by(scope, &cells, model) : cells;
}

static void measure(heat_map *map)
{
    npu_scope *scope = map->canvas->scope;
    npu_axis *scale = &map->scale;
    *scale = (npu_axis){.low = INFINITY, .high = -INFINITY, .exact = true};
    map->medians = NPU_NEW(scope, double, map->cells.count);
    for (size_t i = 0; i < map->cells.count; i++) {
        map->medians[i] = npu_group_spread(scope, &map->cells, i, map->value).median;
        scale->low = fmin(scale->low, map->medians[i]);
        scale->high = fmax(scale->high, map->medians[i]);
    }
    scale->log = scale->low > 0 && scale->high > 30 * scale->low;
    if (scale->high - scale->low <= 1e-4 * fabs(scale->high)) {
        scale->high = scale->low;
        npu_axis_pad(scale, 0);
    }
}

/* Every level gets the same room. */
static npu_axis cell_axis(npu_scope *scope, const npu_variable *variable)
{
    size_t count = variable->level_count;
    npu_tick *ticks = npu_copy(scope, variable->levels, count, sizeof *ticks);
    for (size_t i = 0; i < count; i++)
        ticks[i].value = (double)i + 0.5;
    return (npu_axis){.title = variable->title,
                      .high = (double)count,
                      .listed = ticks,
                      .listed_count = count,
                      .no_grid = true};
}

/* The scale will be no taller than this, and so have no finer ticks. */
static double scale_room(heat_map *map, double height)
{
    npu_axis_lay_out(map->canvas, &map->scale, height, 0);
    return fmax(LEAST_SCALE_ROOM, npu_widest_tick(map->canvas, &map->scale) + 28);
}

static void draw_scale(heat_map *map, npu_box area)
{
    npu_canvas *canvas = map->canvas;
    double left = area.x, bottom = area.y + area.height;
    npu_axis_lay_out(canvas, &map->scale, bottom, area.y);
    double widest = npu_widest_tick(canvas, &map->scale);
    canvas->role = "scale";
    /* Each step covers the next, so that no seam shows between them. */
    for (int step = SCALE_STEPS; step > 0; step--) {
        double height = area.height * step / SCALE_STEPS;
        npu_draw_box(canvas, (npu_box){left, bottom - height, SCALE_WIDTH, height},
                     NPU_FILL(npu_scale_color((step - 0.5) / SCALE_STEPS)));
    }
    for (size_t i = 0; i < map->scale.ticks.count; i++) {
        const npu_tick *tick = &map->scale.ticks.items[i];
        npu_point at = {left + SCALE_WIDTH, npu_axis_place(&map->scale, tick->value)};
        npu_draw_segment(canvas, at, (npu_point){at.x + 3, at.y}, NPU_STROKE(NPU_GREY, 0.9));
        npu_draw_text(canvas, tick->label, (npu_point){at.x + 5, at.y}, NPU_LABEL_FONT);
    }
    npu_font font = npu_anchored(NPU_AXIS_FONT, NPU_MIDDLE);
    font.upright = true;
    npu_draw_text(canvas, npu_text_fit(canvas, map->value->title, font, area.height),
                  (npu_point){left + SCALE_WIDTH + widest + 16, area.y + area.height / 2}, font);
}

static bool numbers_fit(const heat_map *map, npu_box cell, npu_font font)
{
    bool fit = cell.height >= npu_line_height(font);
    for (size_t i = 0; i < map->cells.count && fit; i++)
        fit = npu_text_width(map->canvas, npu_short_number(map->medians[i], 3).text, font) <=
              cell.width - 5;
    return fit;
}

static void draw_cells(const heat_map *map, size_t panel, const npu_frame *frame)
{
    npu_canvas *canvas = map->canvas;
    npu_box area = frame->area;
    npu_box cell = {.width = area.width / (double)map->x->level_count,
                    .height = area.height / (double)map->y->level_count};
    npu_font font = {.size = 10, .anchor = NPU_MIDDLE};
    bool numbered = numbers_fit(map, cell, font), roomy = fmin(cell.width, cell.height) > 8;
    for (size_t i = 0; i < map->cells.count; i++) {
        size_t run = map->cells.runs[map->cells.first[i]];
        if (isnan(map->medians[i]) || map->panels.group_of[run] != panel)
            continue;
        cell.x = npu_axis_place(&frame->x, (double)map->x->level_of[run]);
        cell.y = npu_axis_place(&frame->y, (double)map->y->level_of[run] + 1);
        npu_color color = npu_scale_color(npu_axis_share(&map->scale, map->medians[i]));
        canvas->role = "cell";
        npu_draw_box(canvas, cell,
                     (npu_pen){.fill = color, .stroke = roomy ? NPU_WHITE : color, .width = 0.6});
        font.color = npu_ink_on(color);
        if (numbered)
            npu_draw_text(canvas, npu_short_number(map->medians[i], 3).text,
                          (npu_point){cell.x + cell.width / 2, cell.y + cell.height / 2}, font);
        canvas->role = "beyond";
        double radius = fmin(3.5, fmin(cell.width, cell.height) / 5);
        if (npu_group_is_beyond_curve(&map->cells, i, map->figure))
            npu_draw_cross(canvas, (npu_point){cell.x + 2 * radius, cell.y + 2 * radius}, radius,
                           font.color);
    }
}

/* Gives the area of its cells. */
static npu_box draw_panel(const heat_map *map, size_t panel, npu_box box)
{
    npu_canvas *canvas = map->canvas;
    npu_scope *scope = canvas->scope;
    const npu_grouping *panels = &map->panels;
    canvas->role = "heading";
    if (panels->count > 1)
        npu_draw_row(canvas, &box,
                     npu_variables_text(scope, panels->by, panels->runs[panels->first[panel]]),
                     npu_anchored(NPU_HEADING_FONT, NPU_MIDDLE));
    npu_frame frame = {.x = cell_axis(scope, map->x), .y = cell_axis(scope, map->y)};
    npu_frame_draw(canvas, &frame, box);
    draw_cells(map, panel, &frame);
    return frame.area;
}

void npu_draw_heat_map(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    npu_scope *scope = canvas->scope;
    npu_variables varying = npu_varying_parameters(scope, figure);
    heat_map map = {.canvas = canvas, .figure = figure};
    choose(&map, figure, varying);
    measure(&map);
    const char *title =
        npu_format(scope, "%s by %s and %s", map.value->label, npu_variable_words(scope, map.x),
                   npu_variable_words(scope, map.y));
    npu_draw_sweep_title(canvas, figure, &box, title,
                         npu_group_remark(scope, &map.cells, varying, map.value, "median"));
    npu_legend crosses = {0};
    npu_legend_add_beyond_curve(canvas, &crosses, figure);
    npu_legend_draw(canvas, &crosses, &box);
    box.width -= scale_room(&map, box.height);
    size_t count = map.panels.count, columns = count > 1 ? 2 : 1, rows = (count + 1) / 2;
    npu_box first = {0}, last = {0};
    for (size_t i = 0; i < count; i++) {
        size_t row = i / columns, column = i % columns;
        npu_box cell = {box.x, box.y, box.width / (double)columns, box.height / (double)rows};
        cell.x += (double)column * cell.width;
        cell.y += (double)row * cell.height;
        last = draw_panel(&map, i, cell);
        first = i ? first : last;
    }
    draw_scale(&map,
               (npu_box){box.x + box.width, first.y, SCALE_WIDTH, last.y + last.height - first.y});
}
