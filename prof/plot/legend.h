/* Legends, and labels beside points. */
#ifndef NPU_PROF_PLOT_LEGEND_H
#define NPU_PROF_PLOT_LEGEND_H

#include "prof/plot/canvas.h"

typedef enum {
    NPU_KEY_PATCH,
    NPU_KEY_LINE,
    NPU_KEY_DASHED,
    NPU_KEY_MARK,
    NPU_KEY_CROSS,
    NPU_KEY_BOTH
} npu_key_kind;

typedef struct {
    const char *label;
    npu_color color;
    npu_key_kind kind;
    npu_mark mark;
} npu_key;

typedef struct {
    const char *title;  /* NULL for none */
    size_t extra_parts; /* in each label beyond the first, which make it wider */
    NPU_VEC(npu_key) keys;
} npu_legend;

void npu_legend_add(npu_canvas *canvas, npu_legend *legend, npu_key key);

/* Cuts a few rows off the top of the box. If not all keys fit there, it shows an even sample and
 * says so. */
void npu_legend_draw(npu_canvas *canvas, const npu_legend *legend, npu_box *box);

/* Puts labels where they cover nothing. Set the first two members. */
typedef struct {
    npu_canvas *canvas;
    npu_box area;
    NPU_VEC(npu_box) taken;
} npu_labeller;

void npu_labeller_avoid_point(npu_labeller *labeller, npu_point at, double radius);
void npu_labeller_avoid_line(npu_labeller *labeller, const npu_point *points, size_t count);

/* Wraps a long text. Draws nothing if there is no room near the point. */
void npu_labeller_draw(npu_labeller *labeller, const char *text, npu_point at);

#endif
