#include "prof/plot/canvas.h"

#include <math.h>
#include <string.h>

#include "prof/report/table.h"

/* More characters than any line shows, and fewer than tell two names apart. */
enum { MOST_CHARACTERS = 400, LEAST_CHARACTERS = 4 };
enum { MOST_LINES = 4 };

npu_box npu_cut_top(npu_box *box, double height)
{
    npu_box strip = {box->x, box->y, box->width, height};
    box->y += height;
    box->height -= height;
    return strip;
}

npu_box npu_cut_bottom(npu_box *box, double height)
{
    box->height -= height;
    return (npu_box){box->x, box->y + box->height, box->width, height};
}

npu_box npu_cut_left(npu_box *box, double width)
{
    npu_box strip = {box->x, box->y, width, box->height};
    box->x += width;
    box->width -= width;
    return strip;
}

bool npu_boxes_meet(npu_box a, npu_box b)
{
    return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height &&
           b.y < a.y + a.height;
}

npu_canvas npu_canvas_open(npu_scope *scope)
{
    npu_canvas canvas = {
        .scope = scope, .module = npu_module_load(scope, NPU_MODULE_PAINTER), .role = ""};
    const char *failure = canvas.module->open(&canvas.painter);
    if (failure)
        npu_throw(scope, NPU_ERR_HOST, "cannot draw: %s", failure);
    if (!npu_arena_defer(scope->arena, canvas.module->close, canvas.painter))
        npu_throw_memory(scope);
    return canvas;
}

/* A store that was edited by hand can hold any number; what has no place is left out. */
static void add(npu_canvas *canvas, npu_scene_shape shape, const npu_point *points, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(fabs(points[i].x) + fabs(points[i].y) < 1e6))
            return;
    shape.role = canvas->role;
    shape.points = npu_copy(canvas->scope, points, count, sizeof *points);
    shape.point_count = count;
    if (count)
        NPU_PUSH(canvas->scope, &canvas->shapes, shape);
}

void npu_draw_line(npu_canvas *canvas, const npu_point *points, size_t count, npu_pen pen)
{
    add(canvas, (npu_scene_shape){.kind = NPU_SHAPE_LINE, .pen = pen}, points, count);
}

void npu_draw_segment(npu_canvas *canvas, npu_point from, npu_point to, npu_pen pen)
{
    npu_draw_line(canvas, (npu_point[]){from, to}, 2, pen);
}

void npu_draw_polygon(npu_canvas *canvas, const npu_point *points, size_t count, npu_pen pen)
{
    add(canvas, (npu_scene_shape){.kind = NPU_SHAPE_POLYGON, .pen = pen}, points, count);
}

void npu_draw_box(npu_canvas *canvas, npu_box box, npu_pen pen)
{
    double right = box.x + box.width, bottom = box.y + box.height;
    npu_point corners[] = {{box.x, box.y}, {right, box.y}, {right, bottom}, {box.x, bottom}};
    npu_draw_polygon(canvas, corners, 4, pen);
}

void npu_draw_mark(npu_canvas *canvas, npu_mark mark, npu_point at, double radius, npu_color color)
{
    /* Regular polygons of about the circle's area. */
    static const struct {
        size_t corners;
        double first_degrees, reach;
    } polygons[NPU_MARKS] = {{0},          {4, 45, 1.25}, {3, -90, 1.4},
                             {4, 0, 1.25}, {3, 90, 1.4},  {3, 0, 1.4}};
    npu_pen pen = {.fill = color, .stroke = NPU_WHITE, .width = 0.5};
    if (mark == NPU_MARK_CIRCLE) {
        add(canvas, (npu_scene_shape){.kind = NPU_SHAPE_CIRCLE, .pen = pen, .radius = radius}, &at,
            1);
        return;
    }
    npu_point points[4];
    size_t corners = polygons[mark].corners;
    for (size_t i = 0; i < corners; i++) {
        double angle = (polygons[mark].first_degrees + 360.0 * i / corners) * M_PI / 180;
        double reach = radius * polygons[mark].reach;
        points[i] = (npu_point){at.x + reach * cos(angle), at.y + reach * sin(angle)};
    }
    npu_draw_polygon(canvas, points, corners, pen);
}

void npu_draw_cross(npu_canvas *canvas, npu_point at, double radius, npu_color color)
{
    npu_point strokes[] = {{at.x - radius, at.y - radius},
                           {at.x + radius, at.y + radius},
                           at,
                           {at.x + radius, at.y - radius},
                           {at.x - radius, at.y + radius}};
    npu_draw_line(canvas, strokes, sizeof strokes / sizeof *strokes, NPU_STROKE(color, 1.2));
}

static const char *printable(npu_scope *scope, const char *text)
{
    npu_text shown = {.scope = scope};
    while (*text) {
        char character[NPU_PRINTABLE_BYTES];
        text += npu_printable_character(character, text);
        bool not_in_xml = !strcmp(character, "\xEF\xBF\xBE") || !strcmp(character, "\xEF\xBF\xBF");
        npu_text_put(&shown, not_in_xml ? "\uFFFD" : character);
    }
    return npu_text_string(&shown);
}

void npu_draw_text(npu_canvas *canvas, const char *text, npu_point at, npu_font font)
{
    *(font.upright ? &at.x : &at.y) += 0.35 * font.size;
    npu_scene_shape shape = {
        .kind = NPU_SHAPE_TEXT, .text = printable(canvas->scope, text), .font = font};
    if (*text)
        add(canvas, shape, &at, 1);
}

double npu_text_width(npu_canvas *canvas, const char *text, npu_font font)
{
    return canvas->module->text_width(canvas->painter, printable(canvas->scope, text), &font);
}

static bool continues_character(char byte)
{
    return (byte & 0xC0) == 0x80;
}

const char *npu_text_fit(npu_canvas *canvas, const char *text, npu_font font, double width)
{
    text = printable(canvas->scope, text);
    size_t length = 0;
    for (const char *byte = text; *byte && length < MOST_CHARACTERS; byte++)
        length += !continues_character(*byte);
    if (length < MOST_CHARACTERS && npu_text_width(canvas, text, font) <= width)
        return text;
    const char *best = "";
    for (size_t least = LEAST_CHARACTERS, past = length; least < past;) {
        size_t kept = (least + past) / 2;
        const char *shorter = npu_elided(canvas->scope, text, kept, "…");
        if (npu_text_width(canvas, shorter, font) <= width) {
            best = strcmp(shorter, "…") != 0 ? shorter : "";
            least = kept + 1;
        } else {
            past = kept;
        }
    }
    return best;
}

void npu_draw_row(npu_canvas *canvas, npu_box *box, const char *text, npu_font font)
{
    npu_box row = npu_cut_top(box, npu_line_height(font));
    npu_point at = {row.x + row.width * font.anchor / 2, row.y + row.height / 2};
    npu_draw_text(canvas, npu_text_fit(canvas, text, font, row.width), at, font);
}

/* The most of the text that fits, if that is all or ends with ',' or ';' before a space; or 0. */
static size_t fitting_clauses(npu_canvas *canvas, const char *text, npu_font font, double width)
{
    size_t fitting = 0, length = strlen(text);
    for (size_t end = 1; end <= length && end < MOST_CHARACTERS; end++) {
        if (end < length && !(text[end] == ' ' && strchr(",;", text[end - 1])))
            continue;
        if (npu_text_width(canvas, npu_format(canvas->scope, "%.*s", (int)end, text), font) > width)
            break;
        fitting = end;
    }
    return fitting;
}

npu_lines npu_text_wrap(npu_canvas *canvas, const char *text, npu_font font, double width)
{
    npu_lines lines = {0};
    while (lines.count + 1 < MOST_LINES) {
        size_t length = fitting_clauses(canvas, text, font, width);
        const char *comma = strstr(text, ", ");
        length = length || !comma ? length : (size_t)(comma - text) + 1;
        if (!length || !text[length])
            break;
        const char *line = npu_format(canvas->scope, "%.*s", (int)length, text);
        NPU_PUSH(canvas->scope, &lines, npu_text_fit(canvas, line, font, width));
        text += length + 1;
    }
    NPU_PUSH(canvas->scope, &lines, npu_text_fit(canvas, text, font, width));
    return lines;
}

void npu_draw_note(npu_canvas *canvas, npu_box *box, const char *text)
{
    npu_lines lines = npu_text_wrap(canvas, text, NPU_NOTE_FONT, box->width);
    for (size_t i = 0; i < lines.count; i++)
        npu_draw_row(canvas, box, lines.items[i], NPU_NOTE_FONT);
}
