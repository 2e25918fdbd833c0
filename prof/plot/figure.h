/* The kinds of figure. Each draws within a box that is at least NPU_LEAST_SHARE of its natural size
 * each way, and throws if the runs or the columns do not suit it. */
#ifndef NPU_PROF_PLOT_FIGURE_H
#define NPU_PROF_PLOT_FIGURE_H

#include "prof/plot/axis.h"
#include "prof/plot/plot.h"

#define NPU_LEAST_SHARE 0.7

typedef struct {
    const npu_plot_settings *settings;
    const npu_record *const *records; /* at least one, and none that failed */
    size_t count;
} npu_figure;

void npu_draw_combined(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_per_core(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_roofline(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_timeline(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_sweep_lines(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_heat_map(npu_canvas *canvas, const npu_figure *figure, npu_box box);
void npu_draw_pareto(npu_canvas *canvas, const npu_figure *figure, npu_box box);

/* Checks that the runs suit the kind, and leaves out those that failed. */
npu_figure npu_figure_of(npu_scope *scope, const npu_plot_settings *settings, npu_plot_kind kind,
                         const npu_record *const *records, size_t count);

/* A scene with no shapes yet, of the size given or else of the kind's own times `zoom`. `box` is
 * where the figure goes. */
npu_scene npu_figure_page(npu_box *box, const npu_figure *figure, npu_plot_kind kind, int width,
                          int height, int zoom);

/* Writes the canvas's shapes on that page, in the format of the path's extension. */
void npu_figure_save(npu_canvas *canvas, npu_scene page, const char *path);

/* These cut the title off the top of the box. The user's replaces ours. */
void npu_draw_title(npu_canvas *canvas, const npu_figure *figure, npu_box *box, const char *title,
                    const char *note);
void npu_draw_run_title(npu_canvas *canvas, const npu_figure *figure, npu_box *box);

#endif
