/* The timeline in a window: what input does, and what is drawn over the figure. */
#include "prof/plot/viewer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prof/plot/panels.h"
#include "prof/plot/plot.h"
#include "prof/plot/tracks.h"
#include "prof/plot/window.h"
#include "prof/report/numbers.h"
#include "prof/report/table.h"

enum { TALLEST_WINDOW = 1000, LEAST_CYCLES = 16, CARD_PADDING = 7, CARD_WIDTH = 420 };
#define ZOOM_STEP 1.5
#define PAN_STEP 0.1

typedef struct {
    npu_figure figure;
    const npu_record *record;
    const char *path; /* NULL for a new name each time */
    npu_canvas blank;
    const npu_window_module *module;
    npu_host_window *window;
    int width, height;
    double scale; /* of the last frame */
    npu_tracks tracks;
    npu_point pointer; /* in pixels */
    bool dragging, closed;
    char status[512]; /* what the last save came to */
} viewer;

static double run_cycles(const viewer *v)
{
    return fmax((double)v->record->metrics.cycles, 1);
}

static npu_point pointer_place(const viewer *v)
{
    return (npu_point){v->pointer.x / v->scale, v->pointer.y / v->scale};
}

static void show_cycles(viewer *v, double from, double length)
{
    v->tracks.from = fmax(fmin(from, run_cycles(v) - length), 0);
    v->tracks.to = v->tracks.from + length;
}

static void pan(viewer *v, double share)
{
    double length = v->tracks.to - v->tracks.from;
    show_cycles(v, v->tracks.from + share * length, length);
}

/* The cycle at `share` of the width stays where it is. */
static void zoom(viewer *v, int steps, double share)
{
    double before = v->tracks.to - v->tracks.from;
    double after = fmin(fmax(before / pow(ZOOM_STEP, steps), LEAST_CYCLES), run_cycles(v));
    show_cycles(v, v->tracks.from + fmin(fmax(share, 0), 1) * (before - after), after);
}

static npu_canvas new_canvas(const viewer *v, npu_scope *scope)
{
    npu_canvas canvas = v->blank;
    canvas.scope = scope;
    return canvas;
}

/* Runs a frame's work in memory of its own. */
static npu_status attempt(viewer *v, void (*body)(npu_scope *, void *), npu_error *err)
{
    return npu_scope_run(NULL, err, body, v);
}

static const char *unused_name(npu_scope *scope)
{
    const char *name = "timeline.png";
    for (int number = 2; access(name, F_OK) == 0; number++)
        name = npu_format(scope, "timeline-%d.png", number);
    return name;
}

static void save(npu_scope *scope, void *user)
{
    viewer *v = user;
    const char *path = v->path ? v->path : unused_name(scope);
    npu_canvas canvas = new_canvas(v, scope);
    npu_box box;
    npu_scene page = npu_figure_page(&box, &v->figure, NPU_PLOT_TIMELINE, v->width, v->height, 1);
    npu_tracks tracks = v->tracks;
    npu_draw_tracks(&canvas, &v->figure, box, &tracks);
    npu_figure_save(&canvas, page, path);
    snprintf(v->status, sizeof v->status, "Saved %s", path);
}

static void respond(viewer *v, npu_input input)
{
    npu_box area = v->tracks.area;
    npu_error failure;
    switch (input.kind) {
    case NPU_INPUT_REDRAW: break;
    case NPU_INPUT_CLOSE: v->closed = true; break;
    case NPU_INPUT_RESIZE:
        v->width = (int)fmin(fmax(input.x, NPU_PLOT_LEAST_SIDE), NPU_PLOT_MOST_SIDE);
        v->height = (int)fmin(fmax(input.y, NPU_PLOT_LEAST_SIDE), NPU_PLOT_MOST_SIDE);
        break;
    case NPU_INPUT_POINTER:
        v->dragging &= input.x != -1 || input.y != -1;
        if (v->dragging)
            pan(v, (v->pointer.x - input.x) / v->scale / area.width);
        v->pointer = (npu_point){input.x, input.y};
        break;
    case NPU_INPUT_PRESS:
    case NPU_INPUT_RELEASE: v->dragging = input.kind == NPU_INPUT_PRESS; break;
    case NPU_INPUT_WHEEL:
        zoom(v, input.y, (pointer_place(v).x - area.x) / area.width);
        pan(v, input.x * PAN_STEP);
        break;
    case NPU_INPUT_ZOOM: zoom(v, input.y, 0.5); break;
    case NPU_INPUT_PAN: pan(v, input.x * PAN_STEP); break;
    case NPU_INPUT_RESET: show_cycles(v, 0, run_cycles(v)); break;
    case NPU_INPUT_SAVE:
        if (attempt(v, save, &failure) != NPU_OK)
            snprintf(v->status, sizeof v->status, "Not saved: %.480s", failure.message);
        break;
    }
}

typedef NPU_VEC(const char *) card_lines;

static card_lines describe(npu_scope *scope, const npu_record *record, const npu_span *span)
{
    const npu_region_record *region = npu_record_region(record, span);
    npu_clock clock = npu_clock_of(record);
    double cycles = fmax((double)region->cycles, 1);
    card_lines lines = {0};
#define ADD(...) NPU_PUSH(scope, &lines, npu_format(scope, __VA_ARGS__))
    ADD("%s cycles, %.4g %s, %.1f%% of the run", npu_count_text(region->cycles).text,
        cycles * clock.per_cycle, clock.unit, 100 * cycles / (double)record->metrics.cycles);
    for (npu_cause cause = 0; cause < NPU_CAUSES; cause++)
        if ((double)region->breakdown.cycles[cause] >= 0.005 * cycles)
            ADD("    %s %.0f%%", npu_cause_label(cause),
                100 * (double)region->breakdown.cycles[cause] / cycles);
    ADD("%s MACs, %.1f%% utilization", npu_short_number((double)region->macs, 4).text,
        100 * region->precision_utilization);
    ADD("%s read, %s written", npu_bytes_text((double)region->ext_rd_bytes).text,
        npu_bytes_text((double)region->ext_wr_bytes).text);
    ADD("%s mJ, %s of OCM", npu_figure_text(region->energy_mj).text,
        npu_bytes_text((double)region->ocm_bytes).text);
    if (span->unit != NPU_UNIT_REGION)
        ADD("Here: %s busy for %s of %s cycles", npu_unit_name(span->unit),
            npu_count_text(span->busy).text, npu_count_text(span->end - span->start).text);
#undef ADD
    return lines;
}

static void draw_card(npu_canvas *canvas, const viewer *v, const npu_span *span, npu_box page)
{
    const char *name = npu_text_fit(canvas, npu_record_region(v->record, span)->name,
                                    NPU_HEADING_FONT, CARD_WIDTH);
    card_lines lines = describe(canvas->scope, v->record, span);
    double width = npu_text_width(canvas, name, NPU_HEADING_FONT);
    for (size_t i = 0; i < lines.count; i++)
        width = fmax(width, npu_text_width(canvas, lines.items[i], NPU_LABEL_FONT));
    npu_point at = pointer_place(v);
    npu_box card = {at.x + 14, at.y + 14, width + 2 * CARD_PADDING,
                    npu_line_height(NPU_HEADING_FONT) + 2 * CARD_PADDING +
                        (double)lines.count * npu_line_height(NPU_LABEL_FONT)};
    if (card.x + card.width > page.x + page.width)
        card.x = fmax(at.x - 14 - card.width, 0);
    card.y = fmin(card.y, page.y + page.height - card.height);

    npu_draw_box(canvas, npu_tracks_span_box(&v->tracks, v->record, span),
                 NPU_STROKE(NPU_INK, 1.5));
    npu_draw_box(canvas, card, (npu_pen){.fill = NPU_WHITE, .stroke = NPU_GREY, .width = 1});
    npu_cut_top(&card, CARD_PADDING);
    npu_cut_left(&card, CARD_PADDING);
    npu_draw_row(canvas, &card, name, NPU_HEADING_FONT);
    for (size_t i = 0; i < lines.count; i++)
        npu_draw_row(canvas, &card, lines.items[i], NPU_LABEL_FONT);
}

static const char *window_title(npu_scope *scope, const viewer *v, const npu_span *hovered)
{
    npu_text title = {.scope = scope};
    npu_text_printf(&title, "gpnpu: cycles %.0f to %.0f", v->tracks.from, v->tracks.to);
    if (hovered) {
        const char *name = npu_record_region(v->record, hovered)->name;
        npu_text_put(&title, ", in ");
        npu_put_inert(&title, npu_shortened(scope, name, 80), NPU_STYLE_TEXT);
    }
    return title.data;
}

static void draw_frame(npu_scope *scope, void *user)
{
    viewer *v = user;
    npu_canvas canvas = new_canvas(v, scope);
    npu_box box;
    npu_scene scene = npu_figure_page(&box, &v->figure, NPU_PLOT_TIMELINE, v->width, v->height, 1);
    v->scale = scene.scale;
    npu_box footer = npu_cut_bottom(&box, npu_line_height(NPU_NOTE_FONT));
    npu_draw_tracks(&canvas, &v->figure, box, &v->tracks);
    npu_draw_row(&canvas, &footer,
                 npu_format(scope,
                            "Wheel, + or −: zoom.  Drag, ← or →: pan.  0: all.  S: save.  "
                            "Q: quit.    %s",
                            v->status),
                 NPU_NOTE_FONT);
    const npu_span *hovered =
        v->dragging ? NULL : npu_tracks_span_at(&v->tracks, v->record, pointer_place(v));
    if (hovered)
        draw_card(&canvas, v, hovered, box);

    scene.shapes = canvas.shapes.items;
    scene.shape_count = canvas.shapes.count;
    uint32_t *pixels = NPU_NEW(scope, uint32_t, (size_t)v->width * (size_t)v->height);
    const char *failure = canvas.module->paint(canvas.painter, &scene, pixels);
    if (!failure)
        failure = v->module->show(v->window, window_title(scope, v, hovered), pixels, v->width,
                                  v->height);
    if (failure)
        npu_throw(scope, NPU_ERR_HOST, "cannot draw the window: %s", failure);
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

static void connect_display(npu_scope *scope, void *user)
{
    npu_module_find(scope, NPU_MODULE_WINDOW); /* without which a display is of no use */
    if (!is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "there is no display to open a window on");
    viewer *v = user;
    v->module = npu_module_load(scope, NPU_MODULE_WINDOW);
    const char *failure =
        v->module->open(&v->window, "gpnpu", v->width, v->height, NPU_PLOT_LEAST_SIDE);
    if (failure)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "cannot open a window on the display: %s", failure);
}

static void open_window(npu_scope *scope, viewer *v)
{
    npu_error failure;
    if (attempt(v, connect_display, &failure) != NPU_OK)
        npu_throw(
            scope, failure.status,
            "%s; 'gpnpu plot --kind timeline -o timeline.png' draws the same figure in a file",
            failure.message);
    if (!npu_arena_defer(scope->arena, v->module->close, v->window))
        npu_throw_memory(scope);
}

void npu_plot_view(npu_scope *scope, const npu_plot_settings *settings, const npu_record *record,
                   const char *path)
{
    if (npu_plot_compares_runs(settings) || (settings->kind && settings->kind != NPU_PLOT_TIMELINE))
        npu_throw(scope, NPU_ERR_INVALID, "the viewer shows only the timeline");
    npu_plot_check(scope, settings, path ? path : "timeline.png");
    viewer v = {.figure = npu_figure_of(scope, settings, NPU_PLOT_TIMELINE, &record, 1),
                .record = record,
                .path = path,
                .pointer = {-1, -1}};
    npu_box box;
    npu_scene page =
        npu_figure_page(&box, &v.figure, NPU_PLOT_TIMELINE, settings->width, settings->height, 1);
    v.width = page.width;
    v.height = settings->height || page.height < TALLEST_WINDOW ? page.height : TALLEST_WINDOW;
    show_cycles(&v, 0, run_cycles(&v));
    open_window(scope, &v);
    v.blank = npu_canvas_open(scope);
    while (!v.closed) {
        npu_check(scope, attempt(&v, draw_frame, scope->err));
        /* One frame answers all the input that came while the last was drawn. */
        npu_input input;
        for (bool wait = true; !v.closed && v.module->next_input(&input, wait); wait = false)
            respond(&v, input);
    }
}
