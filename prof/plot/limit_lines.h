/* The limits of a figure's condition that lie along its axes. */
#ifndef NPU_PROF_PLOT_LIMIT_LINES_H
#define NPU_PROF_PLOT_LIMIT_LINES_H

#include "prof/plot/legend.h"
#include "prof/plot/variable.h"

/* Widens the variable's axis to show them. */
void npu_axis_reach_limits(npu_axis *axis, const npu_figure *figure, const npu_variable *variable);

/* A line for each, with what lies beyond it shaded, on a frame that has been drawn. */
void npu_draw_limits(npu_labeller *labeller, const npu_figure *figure, const npu_frame *frame,
                     const npu_variable *x, const npu_variable *y);

#endif
