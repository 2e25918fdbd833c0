/* The designs that a search tried: which limit each misses, and the best of those that miss none.
 */
#include <math.h>
#include <string.h>

#include "prof/plot/grouping.h"
#include "prof/plot/kinds.h"
#include "prof/plot/limit_lines.h"

typedef struct {
    npu_canvas *canvas;
    const npu_figure *figure;
    const npu_variable *goal, *x, *y;
    npu_variables varying; /* the parameters that tell the runs apart */
    size_t *verdicts;      /* of each run: the first limit that it misses, or else their count */
    size_t best;           /* SIZE_MAX if there is none */
    npu_frame frame;
} choice;

/* Up the side goes a figure that is limited, since that is what the goal trades against. */
static const char *default_y(const choice *c)
{
    const npu_limits *limits = &c->figure->limits;
    const char *found = NULL;
    for (size_t i = 0; i < limits->count; i++) {
        const npu_limit *limit = &limits->items[i];
        const npu_formula *side =
            limit->low && limit->low->columns.count ? limit->low : limit->high;
        if (side && side->is_column && !npu_formula_is(side, c->x->name) &&
            !npu_limit_is_on_deadlines(limit) && (!found || npu_formula_is(side, "power_mw")))
            found = side->columns.items[0]->name;
    }
    const char *rate = npu_rate_column(c->figure);
    return found ? found : strcmp(c->x->name, rate) != 0 ? rate : "power_mw";
}

static bool beats(const choice *c, size_t run, size_t other)
{
    double gain = c->goal->values[other] - c->goal->values[run];
    if (gain != 0)
        return (c->figure->settings->maximizes ? -gain : gain) > 0;
    return c->figure->records[run]->metrics.power_mw < c->figure->records[other]->metrics.power_mw;
}

static void judge(choice *c)
{
    const npu_figure *figure = c->figure;
    c->verdicts = NPU_NEW(c->canvas->scope, size_t, figure->count);
    c->best = SIZE_MAX;
    for (size_t run = 0; run < figure->count; run++) {
        size_t *verdict = &c->verdicts[run];
        while (*verdict < figure->limits.count &&
               npu_limit_is_met(&figure->limits.items[*verdict], figure->records[run]))
            ++*verdict;
        if (*verdict == figure->limits.count && !isnan(c->goal->values[run]) &&
            !figure->records[run]->metrics.beyond_voltage_curve &&
            (c->best == SIZE_MAX || beats(c, run, c->best)))
            c->best = run;
    }
}

static npu_key key_of(const choice *c, size_t verdict)
{
    static const npu_color colors[] = {NPU_SILVER, NPU_ORANGE, NPU_PURPLE, NPU_GREEN};
    if (verdict == c->figure->limits.count)
        return (npu_key){verdict ? "Meets every limit" : "Other designs", NPU_BLUE, NPU_KEY_MARK,
                         NPU_MARK_CIRCLE};
    const npu_limit *limit = &c->figure->limits.items[verdict];
    return (npu_key){npu_format(c->canvas->scope, "Misses %s",
                                npu_limit_is_on_deadlines(limit) ? "a deadline" : limit->text),
                     colors[verdict % (sizeof colors / sizeof *colors)], NPU_KEY_MARK,
                     1 + verdict % (NPU_MARKS - 1)};
}

static void draw_heading(const choice *c, npu_box *box)
{
    npu_canvas *canvas = c->canvas;
    npu_scope *scope = canvas->scope;
    const char *extreme = c->figure->settings->maximizes ? "Highest" : "Lowest";
    const char *title =
        c->best == SIZE_MAX
            ? "No design meets every limit"
            : npu_format(scope, "%s %s: %s", extreme, npu_variable_words(scope, c->goal),
                         npu_variable_text(scope, c->goal, c->best));
    npu_draw_sweep_title(canvas, c->figure, box, title, NULL);
    npu_text design = {.scope = scope};
    for (size_t i = 0; i < c->varying.count && c->best != SIZE_MAX; i++)
        npu_text_printf(&design, "%s%s", i ? ", " : "Best: ",
                        npu_variable_phrase(scope, c->varying.items[i], c->best));
    npu_font bold = NPU_LABEL_FONT;
    bold.bold = true;
    npu_lines lines = npu_text_wrap(canvas, npu_text_string(&design), bold, box->width);
    canvas->role = "best";
    for (size_t i = 0; i < lines.count && design.size; i++)
        npu_draw_row(canvas, box, lines.items[i], bold);
    npu_cut_top(box, 4);
    npu_legend legend = {.extra_parts = 2};
    for (size_t verdict = c->figure->limits.count + 1; verdict--;) {
        size_t run = 0;
        while (run < c->figure->count && c->verdicts[run] != verdict)
            run++;
        if (run < c->figure->count)
            npu_legend_add(canvas, &legend, key_of(c, verdict));
    }
    npu_legend_add_beyond_curve(canvas, &legend, c->figure);
    npu_legend_draw(canvas, &legend, box);
}

/* A search looks at the corners of its grid first, and those lie far from the best. */
static npu_axis axis_of(const choice *c, const npu_variable *variable)
{
    const double wide = 6;
    npu_axis axis = npu_variable_axis(variable);
    double low = variable->levels[0].value, high = low;
    for (size_t run = 0; run < c->figure->count; run++)
        high = fmax(high, variable->values[run]);
    if (!variable->is_parameter && low > 0 && high > wide * low) {
        axis = (npu_axis){variable->title, low, high, .log = true, .exact = true};
        npu_axis_pad(&axis, 0.05);
    }
    npu_axis_reach_limits(&axis, c->figure, variable);
    return axis;
}

static npu_point place(const choice *c, size_t run)
{
    return npu_frame_place(&c->frame, c->x->values[run], c->y->values[run]);
}

static void draw_best(const choice *c, npu_labeller *labeller)
{
    npu_canvas *canvas = c->canvas;
    npu_point at = place(c, c->best);
    canvas->role = "best";
    npu_draw_mark(canvas, NPU_MARK_CIRCLE, at, 7.5, NPU_INK);
    npu_draw_mark(canvas, NPU_MARK_CIRCLE, at, 6, NPU_WHITE);
    npu_draw_mark(canvas, NPU_MARK_CIRCLE, at, 4.2, NPU_BLUE);
    npu_labeller_draw(labeller,
                      npu_format(canvas->scope, "Best: %s, %s",
                                 npu_variable_text(canvas->scope, c->x, c->best),
                                 npu_variable_text(canvas->scope, c->y, c->best)),
                      at);
}

static bool is_no_worse(const npu_variable *variable, size_t run, size_t other)
{
    double more = variable->values[run] - variable->values[other];
    return variable->higher_is_better ? more >= 0 : more <= 0;
}

/* The designs that meet the limits and that none of those beats in both figures, by how they differ
 * from the best. */
static void name_alternatives(const choice *c, npu_labeller *labeller)
{
    enum { MOST_NAMED = 4 };
    npu_scope *scope = c->canvas->scope;
    size_t count = c->figure->count, met = c->figure->limits.count;
    for (size_t run = 0, named = 0; run < count && named < MOST_NAMED; run++) {
        bool is_beaten = run == c->best || c->verdicts[run] != met;
        for (size_t other = 0; other < count && !is_beaten; other++)
            is_beaten = other != run && c->verdicts[other] == met &&
                        is_no_worse(c->x, other, run) && is_no_worse(c->y, other, run);
        if (is_beaten)
            continue;
        npu_text changes = {.scope = scope};
        for (size_t i = 0; i < c->varying.count; i++)
            if (c->varying.items[i]->level_of[run] != c->varying.items[i]->level_of[c->best])
                npu_text_printf(&changes, "%s%s", changes.size ? ", " : "With ",
                                npu_variable_phrase(scope, c->varying.items[i], run));
        npu_labeller_draw(labeller, npu_text_string(&changes), place(c, run));
        named++;
    }
}

void npu_draw_search(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    npu_scope *scope = canvas->scope;
    const npu_plot_settings *settings = figure->settings;
    if (!settings->goal || settings->series)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the kind 'search' needs --minimize or --maximize, and takes no series");
    choice c = {canvas, figure, .goal = npu_variable_to_draw(scope, figure, settings->goal, false)};
    c.x = settings->x ? npu_variable_to_draw(scope, figure, settings->x, false) : c.goal;
    c.y = npu_variable_to_draw(scope, figure, settings->y ? settings->y : default_y(&c), false);
    c.varying = npu_group_splitters(scope, npu_group_all(scope, figure->count),
                                    npu_varying_parameters(scope, figure));
    judge(&c);
    draw_heading(&c, &box);
    c.frame = (npu_frame){.x = axis_of(&c, c.x), .y = axis_of(&c, c.y)};
    npu_frame_draw(canvas, &c.frame, box);
    npu_labeller labeller = {.canvas = canvas, .area = c.frame.area};
    npu_draw_limits(&labeller, figure, &c.frame, c.x, c.y);
    for (size_t verdict = 0; verdict <= figure->limits.count; verdict++) {
        npu_key key = key_of(&c, verdict);
        canvas->role = verdict == figure->limits.count ? "point" : "miss";
        for (size_t run = 0; run < figure->count; run++) {
            if (c.verdicts[run] != verdict)
                continue;
            if (figure->records[run]->metrics.beyond_voltage_curve)
                npu_draw_cross(canvas, place(&c, run), 3, NPU_INK);
            else
                npu_draw_mark(canvas, key.mark, place(&c, run), 3.4, key.color);
            npu_labeller_avoid_point(&labeller, place(&c, run), 3.4);
        }
    }
    if (c.best == SIZE_MAX)
        return;
    draw_best(&c, &labeller);
    name_alternatives(&c, &labeller);
}
