/* A row for each design, with bars of where its cycles, energy and area go. */
#include <math.h>
#include <string.h>

#include "prof/plot/grouping.h"
#include "prof/plot/kinds.h"
#include "prof/plot/panels.h"

enum { MOST_PARTS = NPU_CAUSES, GUTTER = 6, LEGEND_HEIGHT = 52, TOTAL_GAP = 4 };

typedef struct {
    const char *label;
    npu_color color;
    double (*amount)(const npu_record *record, unsigned which);
    unsigned which;
} part;

typedef struct {
    const char *title;
    part parts[MOST_PARTS];
    size_t count;
} panel;

static double cycles_of(const npu_record *record, unsigned cause)
{
    return (double)record->breakdown.cycles[cause] / (double)record->hw.structure.num_cores;
}

static double sum_of(const double *amounts, unsigned bits)
{
    double sum = 0;
    for (; bits; bits &= bits - 1)
        sum += amounts[__builtin_ctz(bits)];
    return sum;
}

static double energy_of(const npu_record *record, unsigned components)
{
    return sum_of(record->breakdown.energy_mj, components);
}

static double area_of(const npu_record *record, unsigned components)
{
    const npu_metrics *metrics = &record->metrics;
    return components ? sum_of(record->area_mm2, components)
                      : fmax(metrics->system_area_mm2 - metrics->area_mm2, 0);
}

static panel cycles_panel(void)
{
    panel p = {.title = "Cycles"};
    for (npu_cause cause = 0; cause < NPU_CAUSES; cause++)
        p.parts[p.count++] =
            (part){npu_cause_label(cause), npu_cause_color(cause), cycles_of, cause};
    return p;
}

static panel energy_panel(void)
{
    panel p = {.title = "Energy (mJ)"};
    for (const npu_energy_layer *l = npu_energy_layers; l < npu_energy_layers + NPU_ENERGY_LAYERS;
         l++)
        p.parts[p.count++] = (part){l->label, l->color, energy_of, l->parts};
    return p;
}

#define AREA(name) (1u << NPU_AREA_##name)
static panel area_panel(bool with_interface)
{
    return (panel){
        "Area (mm²)",
        {{"Control", NPU_GREEN, area_of, AREA(CONTROL)},
         {"MAC, ALU", NPU_BLUE, area_of, AREA(MAC) | AREA(ALU)},
         {"PE memory, links", NPU_YELLOW, area_of, AREA(REGISTERS) | AREA(LRM) | AREA(LINKS)},
         {"OCM", NPU_ORANGE, area_of, AREA(OCM)},
         {"Memory interface", NPU_VERMILION, area_of, 0}},
        4 + with_interface};
}

static size_t choose_panels(npu_scope *scope, panel *panels, const npu_plot_settings *settings)
{
    const char *y = settings->y;
    size_t count = 0;
    if (!y || strcmp(y, "cycles") == 0)
        panels[count++] = cycles_panel();
    if (!y || strcmp(y, "energy_mj") == 0)
        panels[count++] = energy_panel();
    if (!y || strcmp(y, "area_mm2") == 0 || strcmp(y, "system_area_mm2") == 0)
        panels[count++] = area_panel(!y || strcmp(y, "area_mm2") != 0);
    if (!count || settings->series)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the kind 'stacked' takes no series, and for y only cycles, energy_mj, area_mm2 "
                  "or system_area_mm2");
    return count;
}

static double total_of(const panel *p, const npu_record *record)
{
    double total = 0;
    for (const part *each = p->parts; each < p->parts + p->count; each++)
        total += each->amount(record, each->which);
    return total;
}

/* Without the parts that no bar would show. */
static void draw_legend(npu_canvas *canvas, const npu_figure *figure, const panel *p, npu_box box)
{
    const double visible = 0.002;
    npu_legend legend = {0};
    for (const part *each = p->parts; each < p->parts + p->count; each++) {
        bool shows = false;
        for (size_t run = 0; run < figure->count; run++)
            shows |= each->amount(figure->records[run], each->which) >
                     visible * total_of(p, figure->records[run]);
        if (shows)
            npu_legend_add(canvas, &legend, (npu_key){.label = each->label, .color = each->color});
    }
    npu_legend_draw(canvas, &legend, &box);
}

/* Gives the area of its bars. */
static npu_box draw_panel(npu_canvas *canvas, const npu_figure *figure, const size_t *order,
                          const panel *p, npu_box box)
{
    draw_legend(canvas, figure, p, npu_cut_top(&box, LEGEND_HEIGHT));
    npu_frame frame = {.x = {.title = p->title}, .y = {.bare = true}};
    double room = npu_text_width(canvas, "0.000M", NPU_NOTE_FONT) / box.width;
    for (size_t run = 0; run < figure->count; run++)
        frame.x.high =
            fmax(frame.x.high, total_of(p, figure->records[run]) / fmax(0.9 - room, 0.3));
    frame.x.exact = true;
    npu_frame_draw(canvas, &frame, box);
    double pitch = frame.area.height / (double)figure->count, thickness = fmin(0.72 * pitch, 36);
    for (size_t row = 0; row < figure->count; row++) {
        double y = frame.area.y + ((double)row + 0.5) * pitch, sum = 0;
        for (const part *each = p->parts; each < p->parts + p->count; each++) {
            double left = npu_axis_place(&frame.x, sum);
            sum += each->amount(figure->records[order[row]], each->which);
            canvas->role = "part";
            npu_draw_box(
                canvas,
                (npu_box){left, y - thickness / 2, npu_axis_place(&frame.x, sum) - left, thickness},
                NPU_FILL(each->color));
        }
        canvas->role = "total";
        if (pitch >= 1.25 * NPU_NOTE_FONT.size)
            npu_draw_text(canvas, npu_short_number(sum, 3).text,
                          (npu_point){npu_axis_place(&frame.x, sum) + TOTAL_GAP, y}, NPU_NOTE_FONT);
    }
    return frame.area;
}

void npu_draw_stacks(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    npu_scope *scope = canvas->scope;
    if (figure->count > NPU_MOST_STACKS)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the kind 'stacked' draws at most %d runs, and there are %zu; choose some, as "
                  "with --where or --pareto",
                  NPU_MOST_STACKS, figure->count);
    panel panels[3];
    size_t count = choose_panels(scope, panels, figure->settings);
    npu_grouping rows = npu_group_all(scope, figure->count);
    npu_variables naming = npu_group_splitters(scope, rows, npu_varying_parameters(scope, figure));
    if (!naming.count)
        NPU_PUSH(scope, &naming, npu_variable_of(scope, figure, "id"));
    if (figure->settings->x)
        rows = npu_group_by(scope, &rows, npu_variable_of(scope, figure, figure->settings->x));
    for (size_t i = 0; i < naming.count; i++)
        rows = npu_group_by(scope, &rows, naming.items[i]);
    npu_draw_sweep_title(canvas, figure, &box,
                         count > 1 ? "Cycles, energy and area by design"
                                   : npu_format(scope, "%s by design", panels->title),
                         npu_format(scope, "rows give %s", npu_variables_label(scope, naming)));
    const char **names = NPU_NEW(scope, const char *, figure->count);
    npu_font font = npu_anchored(NPU_LABEL_FONT, NPU_END);
    double left = 0;
    for (size_t row = 0; row < figure->count; row++) {
        names[row] = npu_text_fit(canvas, npu_variables_text(scope, naming, rows.runs[row]), font,
                                  0.3 * box.width);
        left = fmax(left, npu_text_width(canvas, names[row], font));
    }
    npu_cut_left(&box, left);
    double width = (box.width + GUTTER) / (double)count;
    npu_box first = {0};
    for (size_t i = count; i--;)
        first = draw_panel(canvas, figure, rows.runs, &panels[i],
                           (npu_box){box.x + (double)i * width, box.y, width - GUTTER, box.height});
    double pitch = first.height / (double)figure->count;
    canvas->role = "design";
    for (size_t row = 0; row < figure->count; row += (size_t)ceil(1.25 * font.size / pitch))
        npu_draw_text(canvas, names[row],
                      (npu_point){first.x - 6, first.y + ((double)row + 0.5) * pitch}, font);
}
