/* Axes with round ticks whose labels never meet. */
#ifndef NPU_PROF_PLOT_AXIS_H
#define NPU_PROF_PLOT_AXIS_H

#include "prof/plot/canvas.h"

typedef struct {
    double value;
    const char *label;
} npu_tick;

typedef struct {
    const char *title; /* NULL for none */
    double low, high;  /* of the data; a linear axis that is not exact grows to round numbers */
    bool log, exact;
    bool whole; /* no tick between whole numbers */
    bool bare;  /* the caller labels it; no ticks or grid */
    bool no_grid;
    const npu_tick *listed; /* the ticks to choose from, in order, in place of round numbers */
    size_t listed_count;

    double start, end; /* where `low` and `high` are on the canvas, once laid out */
    NPU_VEC(npu_tick) ticks;
} npu_axis;

/* From 0 at `low` to 1 at `high`. */
double npu_axis_share(const npu_axis *axis, double value);
double npu_axis_place(const npu_axis *axis, double value);

/* Leaves that share of the range free at each end. */
void npu_axis_pad(npu_axis *axis, double share);

/* Puts the axis between two places, and chooses its ticks. */
void npu_axis_lay_out(npu_canvas *canvas, npu_axis *axis, double start, double end);

/* The width of its longest label, once laid out. */
double npu_widest_tick(npu_canvas *canvas, const npu_axis *axis);

typedef struct {
    npu_axis x, y;
    double least_left; /* margin, to line panels up or to leave room for a bare axis's labels */
    npu_box area;      /* inside the axes, once drawn */
} npu_frame;

/* Draws the grid, the axes and their labels, all within the box. */
void npu_frame_draw(npu_canvas *canvas, npu_frame *frame, npu_box box);

npu_point npu_frame_place(const npu_frame *frame, double x, double y);

/* At most `digits` significant digits, with k, M or G from 10,000 on. */
npu_phrase npu_short_number(double value, int digits);

#endif
