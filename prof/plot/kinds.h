/* The kinds of figure. Each draws within a box that is at least NPU_LEAST_SHARE of its natural size
 * each way, and throws if the runs or the columns do not suit it. */
#ifndef NPU_PROF_PLOT_KINDS_H
#define NPU_PROF_PLOT_KINDS_H

#include "prof/plot/figure.h"

#define NPU_LEAST_SHARE 0.7
enum { NPU_MOST_STACKS = 64 };

void npu_draw_combined(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_per_core(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_roofline(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_context(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_schedule(npu_canvas *canvas, const npu_figure *figure, npu_box box);

void npu_draw_sweep_lines(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_heat_map(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_pareto(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_stacks(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_search(npu_canvas *canvas, const npu_figure *figure, npu_box box);

#endif
