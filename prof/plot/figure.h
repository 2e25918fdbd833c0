/* What a figure shows, and its title. */
#ifndef NPU_PROF_PLOT_FIGURE_H
#define NPU_PROF_PLOT_FIGURE_H

#include "prof/plot/axis.h"
#include "prof/store/limits.h"

typedef enum {
    NPU_PLOT_AUTOMATIC,
    NPU_PLOT_COMBINED,
    NPU_PLOT_PER_CORE,
    NPU_PLOT_ROOFLINE,
    NPU_PLOT_TIMELINE,
    NPU_PLOT_CONTEXT,
    NPU_PLOT_SCHEDULE,
    NPU_PLOT_SWEEP, /* this and the rest draw many runs */
    NPU_PLOT_HEAT_MAP,
    NPU_PLOT_PARETO,
    NPU_PLOT_STACKED,
    NPU_PLOT_SEARCH,
    NPU_PLOT_KINDS
} npu_plot_kind;

/* Zero is the default of each. */
typedef struct {
    npu_plot_kind kind;
    const char *x, *y, *series; /* columns of `runs`, or expressions over them */
    const char *where, *goal;
    bool maximizes;
    const char *title;
    int width, height;
} npu_plot_settings;

typedef struct {
    const npu_plot_settings *settings;
    const npu_record *const *records; /* at least one, and none that failed */
    size_t count;
    npu_limits limits; /* of `where` */
} npu_figure;

enum { NPU_TITLE_GAP = 6 };

/* These cut the title off the top of the box. The user's replaces ours. */
void npu_draw_title(npu_canvas *canvas, const npu_figure *figure, npu_box *box, const char *title,
                    const char *note);
void npu_draw_run_title(npu_canvas *canvas, const npu_figure *figure, npu_box *box);

#endif
