#include "prof/plot/legend.h"

#include <math.h>

#include "base/math.h"

enum { MOST_ROWS = 4, MOST_KEYS = 32, PATCH = 10, LINE = 20, KEY_GAP = 5, ITEM_GAP = 13 };
enum { NEAREST_LABEL = 12, FARTHEST_LABEL = 96, LINE_ROOM = 2 };

void npu_legend_add(npu_canvas *canvas, npu_legend *legend, npu_key key)
{
    NPU_PUSH(canvas->scope, &legend->keys, key);
}

static double key_width(const npu_key *key)
{
    return key->kind == NPU_KEY_PATCH || key->kind == NPU_KEY_MARK || key->kind == NPU_KEY_CROSS
               ? PATCH
               : LINE;
}

static void draw_key(npu_canvas *canvas, const npu_key *key, npu_point at)
{
    double width = key_width(key);
    npu_pen pen =
        key->kind == NPU_KEY_DASHED ? NPU_DASHED(key->color) : NPU_STROKE(key->color, 1.8);
    if (key->kind == NPU_KEY_PATCH)
        npu_draw_box(canvas, (npu_box){at.x, at.y - width / 2, width, width}, NPU_FILL(key->color));
    else if (key->kind == NPU_KEY_CROSS)
        npu_draw_cross(canvas, (npu_point){at.x + width / 2, at.y}, 3.5, key->color);
    else if (key->kind != NPU_KEY_MARK)
        npu_draw_segment(canvas, at, (npu_point){at.x + width, at.y}, pen);
    if (key->kind == NPU_KEY_MARK || key->kind == NPU_KEY_BOTH)
        npu_draw_mark(canvas, key->mark, (npu_point){at.x + width / 2, at.y}, 3.8, key->color);
}

typedef struct {
    npu_canvas *canvas;
    npu_box box;
    double widest_label;
    double used; /* of the last row */
    int rows;
} flow;

/* `key` is NULL for plain text. */
static void put(flow *f, const npu_key *key, const char *text, npu_font font)
{
    double lead = key ? key_width(key) + KEY_GAP : 0;
    text =
        npu_text_fit(f->canvas, text, font, fmin(f->box.width - lead, key ? f->widest_label : 400));
    double width = lead + npu_text_width(f->canvas, text, font);
    if (!f->rows || f->used + width > f->box.width) {
        f->rows++;
        f->used = 0;
    }
    npu_point at = {f->box.x + f->used, f->box.y + (f->rows - 0.5) * npu_line_height(font)};
    if (key)
        draw_key(f->canvas, key, at);
    npu_draw_text(f->canvas, text, (npu_point){at.x + lead, at.y}, font);
    f->used += width + ITEM_GAP;
}

/* Gives the rows that it took. */
static int draw_sample(npu_canvas *canvas, const npu_legend *legend, npu_box box, size_t shown)
{
    flow f = {
        .canvas = canvas, .box = box, .widest_label = 280 * (1 + (double)legend->extra_parts)};
    size_t count = legend->keys.count;
    if (legend->title)
        put(&f, NULL, legend->title, NPU_NOTE_FONT);
    for (size_t i = 0; i < shown; i++) {
        const npu_key *key = &legend->keys.items[shown > 1 ? i * (count - 1) / (shown - 1) : 0];
        put(&f, key, key->label, NPU_LABEL_FONT);
    }
    if (shown < count)
        put(&f, NULL, npu_phrase_of("and %zu more", count - shown).text, NPU_NOTE_FONT);
    return f.rows;
}

void npu_legend_draw(npu_canvas *canvas, const npu_legend *legend, npu_box *box)
{
    double line = npu_line_height(NPU_LABEL_FONT);
    double most_rows = fmin(MOST_ROWS, fmax(2, 0.3 * box->height / line));
    size_t first_shape = canvas->shapes.count;
    canvas->role = "legend";
    for (size_t shown = (size_t)npu_min((int64_t)legend->keys.count, MOST_KEYS); shown; shown--) {
        canvas->shapes.count = first_shape;
        int rows = draw_sample(canvas, legend, *box, shown);
        if (rows <= most_rows || shown == 1) {
            npu_cut_top(box, rows * line);
            return;
        }
    }
}

void npu_labeller_avoid_point(npu_labeller *labeller, npu_point at, double radius)
{
    npu_box box = {at.x - radius, at.y - radius, 2 * radius, 2 * radius};
    NPU_PUSH(labeller->canvas->scope, &labeller->taken, box);
}

void npu_labeller_avoid_line(npu_labeller *labeller, const npu_point *points, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        npu_point from = points[i - 1];
        double dx = points[i].x - from.x, dy = points[i].y - from.y;
        int steps = 1 + (int)fmin(hypot(dx, dy) / 4, 2000);
        for (int step = 0; step <= steps; step++)
            npu_labeller_avoid_point(
                labeller, (npu_point){from.x + dx * step / steps, from.y + dy * step / steps},
                LINE_ROOM);
    }
}

static bool is_free(const npu_labeller *labeller, npu_box box)
{
    npu_box area = labeller->area;
    if (!(box.x >= area.x + 2 && box.x + box.width <= area.x + area.width && box.y >= area.y &&
          box.y + box.height <= area.y + area.height))
        return false;
    for (size_t i = 0; i < labeller->taken.count; i++)
        if (npu_boxes_meet(box, labeller->taken.items[i]))
            return false;
    return true;
}

/* Once clear of its own point, a leader may cross a line, but no other point or label. */
static bool leader_is_clear(const npu_labeller *labeller, npu_point at, npu_point side, int length)
{
    for (int step = NEAREST_LABEL; step < length; step += 2) {
        npu_box spot = {at.x + side.x * step, at.y + side.y * step, 0, 0};
        for (size_t i = 0; i < labeller->taken.count; i++) {
            npu_box box = labeller->taken.items[i];
            if (box.width > 2 * LINE_ROOM && npu_boxes_meet(box, spot))
                return false;
        }
    }
    return true;
}

void npu_labeller_draw(npu_labeller *labeller, const char *text, npu_point at)
{
    static const npu_point sides[] = {{1, 0},  {-1, 0}, {1, 1}, {-1, -1},
                                      {1, -1}, {-1, 1}, {0, 1}, {0, -1}};
    npu_canvas *canvas = labeller->canvas;
    npu_font font = {.size = 10, .color = NPU_INK, .anchor = NPU_MIDDLE};
    npu_lines lines = npu_text_wrap(canvas, text, font, fmin(190, labeller->area.width / 2));
    double width = 0, height = (double)lines.count * npu_line_height(font);
    for (size_t i = 0; i < lines.count; i++)
        width = fmax(width, npu_text_width(canvas, lines.items[i], font) + 4);
    for (int distance = NEAREST_LABEL; distance <= FARTHEST_LABEL && *lines.items[0];
         distance += NEAREST_LABEL) {
        for (size_t i = 0; i < NPU_COUNT(sides); i++) {
            npu_point side = sides[i], edge = {at.x + side.x * distance, at.y + side.y * distance};
            npu_point centre = {edge.x + side.x * width / 2, edge.y + side.y * height / 2};
            npu_box box = {centre.x - width / 2, centre.y - height / 2, width, height};
            if (!is_free(labeller, box) || !leader_is_clear(labeller, at, side, distance))
                continue;
            canvas->role = "label";
            npu_draw_segment(canvas, at, edge, NPU_STROKE(NPU_GREY, 0.5));
            npu_box rows = box;
            for (size_t line = 0; line < lines.count; line++)
                npu_draw_row(canvas, &rows, lines.items[line], font);
            npu_labeller_avoid_line(labeller, (npu_point[]){at, edge}, 2);
            NPU_PUSH(canvas->scope, &labeller->taken, box);
            return;
        }
    }
}
