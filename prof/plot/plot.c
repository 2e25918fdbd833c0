/* From settings and runs to a file. */
#include "prof/plot/plot.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/math.h"
#include "base/path.h"
#include "prof/plot/figure.h"
#include "prof/plot/kinds.h"
#include "prof/plot/svg.h"
#include "prof/plot/tracks.h"
#include "prof/plot/variable.h"
#include "prof/record/labels.h"
#include "prof/record/spans.h"

enum { MARGIN = 14, PNG_ZOOM = 2, PAINTING_BYTES = 32 << 20 };

static const struct {
    const char *name;
    void (*draw)(npu_canvas *canvas, const npu_figure *figure, npu_box box);
    int width, height;
} kinds[NPU_PLOT_KINDS] = {
    [NPU_PLOT_COMBINED] = {"combined", npu_draw_combined, 1000, 780},
    [NPU_PLOT_PER_CORE] = {"per-core", npu_draw_per_core, 1000, 780},
    [NPU_PLOT_ROOFLINE] = {"roofline", npu_draw_roofline, 720, 520},
    [NPU_PLOT_TIMELINE] = {"timeline", npu_draw_timeline, 1100, 480},
    [NPU_PLOT_CONTEXT] = {"context", npu_draw_context, 680, 480},
    [NPU_PLOT_SCHEDULE] = {"schedule", npu_draw_schedule, 1000, 260},
    [NPU_PLOT_SWEEP] = {"sweep", npu_draw_sweep_lines, 680, 480},
    [NPU_PLOT_HEAT_MAP] = {"heatmap", npu_draw_heat_map, 680, 480},
    [NPU_PLOT_PARETO] = {"pareto", npu_draw_pareto, 680, 480},
    [NPU_PLOT_STACKED] = {"stacked", npu_draw_stacks, 1100, 220},
    [NPU_PLOT_SEARCH] = {"search", npu_draw_search, 780, 540},
};

static npu_plot_kind find_kind(npu_scope *scope, const char *name)
{
    npu_text all = {.scope = scope};
    for (npu_plot_kind kind = NPU_PLOT_COMBINED; kind < NPU_PLOT_KINDS; kind++) {
        if (npu_same_name(name, kinds[kind].name))
            return kind;
        npu_text_printf(&all, "%s%s", all.size ? ", " : "", kinds[kind].name);
    }
    if (npu_same_name(name, "lines") || npu_same_name(name, "line"))
        return NPU_PLOT_SWEEP;
    if (npu_same_name(name, "bars"))
        return NPU_PLOT_STACKED;
    npu_throw(scope, NPU_ERR_INVALID, "found '%s'; expected one of %s", name, all.data);
}

static bool is_side(double pixels)
{
    return pixels >= NPU_PLOT_LEAST_SIDE && pixels <= NPU_PLOT_MOST_SIDE && pixels == floor(pixels);
}

static void set_size(npu_scope *scope, npu_plot_settings *settings, const char *text)
{
    double width = 0, height = 0;
    const char *rest = npu_read_real(text, &width);
    rest = rest && (*rest == 'x' || *rest == 'X') ? npu_read_real(rest + 1, &height) : NULL;
    if (!rest || *rest || !is_side(width) || !is_side(height))
        npu_throw(scope, NPU_ERR_INVALID,
                  "found '%s'; expected WxH in pixels, each from %d to %d, such as 1200x800", text,
                  NPU_PLOT_LEAST_SIDE, NPU_PLOT_MOST_SIDE);
    settings->width = (int)width;
    settings->height = (int)height;
}

static const char *figure_meant(npu_scope *scope, const char *typed)
{
    return npu_is_column_name(typed) ? npu_column_meant(scope, typed)
                                     : npu_read_figure(scope, typed)->text;
}

static void set_goal(npu_scope *scope, npu_plot_settings *settings, const char *typed,
                     bool maximizes)
{
    if (settings->goal)
        npu_throw(scope, NPU_ERR_INVALID, "a search has one goal");
    settings->goal = figure_meant(scope, typed);
    settings->maximizes = maximizes;
}

void npu_plot_set(npu_scope *scope, npu_plot_settings *settings, const char *key, const char *value)
{
    static const char *const keys[] = {"kind",     "x",        "y",     "series", "where",
                                       "minimize", "maximize", "title", "size"};
    if (npu_same_name(key, "kind"))
        settings->kind = find_kind(scope, value);
    else if (npu_same_name(key, "x"))
        settings->x = figure_meant(scope, value);
    else if (npu_same_name(key, "y"))
        settings->y = figure_meant(scope, value);
    else if (npu_same_name(key, "series"))
        settings->series = figure_meant(scope, value);
    else if (npu_same_name(key, "where"))
        settings->where = settings->where
                              ? npu_format(scope, "(%s\n) AND (%s\n)", settings->where, value)
                              : npu_format(scope, "%s", value);
    else if (npu_same_name(key, "minimize") || npu_same_name(key, "maximize"))
        set_goal(scope, settings, value, npu_same_name(key, "maximize"));
    else if (npu_same_name(key, "title"))
        settings->title = npu_format(scope, "%s", value);
    else if (npu_same_name(key, "size"))
        set_size(scope, settings, value);
    else
        npu_check(scope, npu_fail_unknown_key(scope->err, key, keys, NPU_COUNT(keys)));
}

static bool names_columns(const npu_plot_settings *settings)
{
    return settings->x || settings->y || settings->series;
}

bool npu_plot_compares_runs(const npu_plot_settings *settings)
{
    return settings->kind ? settings->kind >= NPU_PLOT_SWEEP
                          : names_columns(settings) || settings->goal;
}

void npu_plot_check(npu_scope *scope, const npu_plot_settings *settings, const char *path)
{
    if (!npu_has_extension(path, ".png") && !npu_has_extension(path, ".svg") &&
        !npu_has_extension(path, ".pdf"))
        npu_throw(scope, NPU_ERR_INVALID,
                  "cannot draw '%s': its name must end in .png, .svg or .pdf", path);
    const char *folder = npu_path_folder(scope, path);
    if (*folder && access(folder, F_OK) != 0)
        npu_check(scope, npu_fail_file(scope->err, errno, "write", path));
    if (names_columns(settings) && !npu_plot_compares_runs(settings))
        npu_throw(scope, NPU_ERR_INVALID,
                  "the kind '%s' takes no x, y or series; those are for the kinds of many runs",
                  kinds[settings->kind].name);
    npu_module_find(scope, NPU_MODULE_PAINTER);
}

static void check_single_run(npu_scope *scope, const npu_figure *figure, const char *kind)
{
    if (figure->count > 1)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the kind '%s' draws one run, and there are %zu; choose one, or the kind sweep, "
                  "heatmap or pareto",
                  kind, figure->count);
    npu_record_check_timeline(scope, figure->records[0]);
}

npu_figure npu_figure_of(npu_scope *scope, const npu_plot_settings *settings, npu_plot_kind kind,
                         const npu_record *const *records, size_t count)
{
    const npu_record **kept = NPU_NEW(scope, const npu_record *, count);
    npu_figure figure = {settings, kept, .limits = npu_read_limits(scope, settings->where)};
    for (size_t i = 0; i < count; i++)
        if (!records[i]->error && (!settings->goal || kind == NPU_PLOT_SEARCH ||
                                   npu_limits_are_met(figure.limits, records[i])))
            kept[figure.count++] = records[i];
    if (!figure.count)
        npu_throw(scope, NPU_ERR_INVALID, "there is no run to draw%s",
                  !count            ? ""
                  : settings->where ? "; none meets the condition"
                                    : "; all failed");
    if (kind < NPU_PLOT_SWEEP)
        check_single_run(scope, &figure, kinds[kind].name);
    return figure;
}

/* A larger page magnifies the figure. A smaller one first squeezes it, to keep the text legible. */
npu_scene npu_figure_page(npu_box *box, const npu_figure *figure, npu_plot_kind kind, int width,
                          int height, int zoom)
{
    int natural_width = kinds[kind].width, natural_height = kinds[kind].height;
    int cores = (int)figure->records[0]->hw.structure.num_cores;
    if (kind == NPU_PLOT_TIMELINE)
        natural_height += (cores - 1) * 180;
    if (kind == NPU_PLOT_STACKED)
        natural_height += (int)npu_min((int64_t)figure->count, NPU_MOST_STACKS) * 22;
    if (kind == NPU_PLOT_SCHEDULE)
        natural_height += (int)figure->records[0]->entry_count * 54;
    if (kind == NPU_PLOT_PER_CORE && cores > 1) {
        natural_width *= 2;
        natural_height += (cores - 1) / 2 * 660;
    }
    npu_scene page = {.width = width ? width : natural_width * zoom,
                      .height = height ? height : natural_height * zoom};
    double fit = fmin((double)page.width / natural_width, (double)page.height / natural_height);
    page.scale = fmax(fit, fmin(1, fit / NPU_LEAST_SHARE));
    *box = (npu_box){MARGIN, MARGIN - 4, page.width / page.scale - 2 * MARGIN,
                     page.height / page.scale - 2 * MARGIN + 8};
    return page;
}

void npu_figure_save(npu_canvas *canvas, npu_scene page, const char *path)
{
    npu_scope *scope = canvas->scope;
    page.shapes = canvas->shapes.items;
    page.shape_count = canvas->shapes.count;
    size_t pixels = npu_has_extension(path, ".png") ? (size_t)page.width * (size_t)page.height : 0;
    npu_module_check_room(scope, pixels * sizeof(uint32_t) + PAINTING_BYTES);
    npu_output file;
    npu_check(scope, npu_output_open(&file, path, scope->err));
    const char *failure = NULL;
    if (npu_has_extension(path, ".svg"))
        npu_svg_write(file.stream, &page);
    else if (npu_has_extension(path, ".pdf"))
        failure = canvas->module->write_pdf(canvas->painter, &page, file.stream);
    else
        failure = canvas->module->write_png(canvas->painter, &page, file.stream);
    if (failure) {
        npu_output_abandon(&file);
        npu_throw(scope, NPU_ERR_HOST, "cannot draw '%s': %s", path, failure);
    }
    npu_check(scope, npu_output_commit(&file, scope->err));
}

void npu_plot_write(npu_scope *scope, const npu_plot_settings *settings,
                    const npu_record *const *records, size_t count, const char *path)
{
    npu_plot_check(scope, settings, path);
    npu_plot_kind kind = settings->kind;
    if (kind == NPU_PLOT_AUTOMATIC)
        kind = settings->goal                         ? NPU_PLOT_SEARCH
               : count > 1 || names_columns(settings) ? NPU_PLOT_SWEEP
               : count && records[0]->entry_count     ? NPU_PLOT_SCHEDULE
               : count && records[0]->step_count > 1  ? NPU_PLOT_CONTEXT
                                                      : NPU_PLOT_COMBINED;
    npu_figure figure = npu_figure_of(scope, settings, kind, records, count);
    npu_box box;
    npu_scene page = npu_figure_page(&box, &figure, kind, settings->width, settings->height,
                                     npu_has_extension(path, ".png") ? PNG_ZOOM : 1);
    npu_canvas canvas = npu_canvas_open(scope);
    kinds[kind].draw(&canvas, &figure, box);
    npu_figure_save(&canvas, page, path);
}
