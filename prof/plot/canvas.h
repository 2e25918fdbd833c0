/* Building a scene. Text may be anything that a user wrote: it is made printable here. */
#ifndef NPU_PROF_PLOT_CANVAS_H
#define NPU_PROF_PLOT_CANVAS_H

#include "base/text.h"
#include "prof/plot/painter.h"
#include "prof/plot/style.h"

typedef struct {
    double x, y, width, height;
} npu_box;

/* These cut a strip off a box, and give the strip. */
npu_box npu_cut_top(npu_box *box, double height);
npu_box npu_cut_bottom(npu_box *box, double height);
npu_box npu_cut_left(npu_box *box, double width);

bool npu_boxes_meet(npu_box a, npu_box b);

typedef struct {
    npu_scope *scope;
    const npu_painter_module *module;
    npu_painter *painter;
    NPU_VEC(npu_scene_shape) shapes;
    const char *role; /* of the shapes that follow */
} npu_canvas;

/* Loads the painter, which lasts as long as the scope's arena. */
npu_canvas npu_canvas_open(npu_scope *scope);

void npu_draw_line(npu_canvas *canvas, const npu_point *points, size_t count, npu_pen pen);
void npu_draw_segment(npu_canvas *canvas, npu_point from, npu_point to, npu_pen pen);
void npu_draw_polygon(npu_canvas *canvas, const npu_point *points, size_t count, npu_pen pen);
void npu_draw_box(npu_canvas *canvas, npu_box box, npu_pen pen);

/* Shapes tell series apart where colour cannot. */
typedef enum {
    NPU_MARK_CIRCLE,
    NPU_MARK_SQUARE,
    NPU_MARK_TRIANGLE,
    NPU_MARK_DIAMOND,
    NPU_MARK_WEDGE,
    NPU_MARK_ARROW,
    NPU_MARKS
} npu_mark;

void npu_draw_mark(npu_canvas *canvas, npu_mark mark, npu_point at, double radius, npu_color color);
void npu_draw_cross(npu_canvas *canvas, npu_point at, double radius, npu_color color);

/* `at` is halfway up the line of text. */
void npu_draw_text(npu_canvas *canvas, const char *text, npu_point at, npu_font font);
double npu_text_width(npu_canvas *canvas, const char *text, npu_font font);

/* The text, with an ellipsis in place of its middle if need be; "" if too little would be left. */
const char *npu_text_fit(npu_canvas *canvas, const char *text, npu_font font, double width);

typedef NPU_VEC(const char *) npu_lines;

/* A few lines that fit, broken after ", " or "; ". */
npu_lines npu_text_wrap(npu_canvas *canvas, const char *text, npu_font font, double width);

/* Draws a line of text that fits the box, and cuts it off the top. */
void npu_draw_row(npu_canvas *canvas, npu_box *box, const char *text, npu_font font);

/* The same, but text that is too wide is wrapped. */
void npu_draw_note(npu_canvas *canvas, npu_box *box, const char *text);

#endif
