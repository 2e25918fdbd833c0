/* Figures of runs, as docs/plots.md describes them. All of it needs the C locale. */
#ifndef NPU_PROF_PLOT_PLOT_H
#define NPU_PROF_PLOT_PLOT_H

#include "prof/plot/figure.h"

enum { NPU_PLOT_LEAST_SIDE = 100, NPU_PLOT_MOST_SIDE = 10000 };

/* Checks the value, and copies it into the scope's arena. */
void npu_plot_set(npu_scope *scope, npu_plot_settings *settings, const char *key,
                  const char *value);

/* Whether the settings ask for a kind that draws many runs. */
bool npu_plot_compares_runs(const npu_plot_settings *settings);

/* Throws for what is already known to be wrong. Loads and writes nothing. */
void npu_plot_check(npu_scope *scope, const npu_plot_settings *settings, const char *path);

void npu_plot_write(npu_scope *scope, const npu_plot_settings *settings,
                    const npu_record *const *records, size_t count, const char *path);

/* Checks that the runs suit the kind, and leaves out those that failed. */
npu_figure npu_figure_of(npu_scope *scope, const npu_plot_settings *settings, npu_plot_kind kind,
                         const npu_record *const *records, size_t count);

/* A scene with no shapes yet, of the size given or else of the kind's own times `zoom`. `box` is
 * where the figure goes. */
npu_scene npu_figure_page(npu_box *box, const npu_figure *figure, npu_plot_kind kind, int width,
                          int height, int zoom);

/* Writes the canvas's shapes on that page, in the format of the path's extension. */
void npu_figure_save(npu_canvas *canvas, npu_scene page, const char *path);

#endif
