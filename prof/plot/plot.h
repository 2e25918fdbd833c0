/* Figures of runs, as docs/plots.md describes them. All of it needs the C locale. */
#ifndef NPU_PROF_PLOT_PLOT_H
#define NPU_PROF_PLOT_PLOT_H

#include "prof/record/record.h"

typedef enum {
    NPU_PLOT_AUTOMATIC,
    NPU_PLOT_COMBINED,
    NPU_PLOT_PER_CORE,
    NPU_PLOT_ROOFLINE,
    NPU_PLOT_TIMELINE,
    NPU_PLOT_SWEEP, /* this and the rest draw many runs */
    NPU_PLOT_HEAT_MAP,
    NPU_PLOT_PARETO,
    NPU_PLOT_KINDS
} npu_plot_kind;

enum { NPU_PLOT_LEAST_SIDE = 100, NPU_PLOT_MOST_SIDE = 10000 };

/* Zero is the default of each. */
typedef struct {
    npu_plot_kind kind;
    const char *x, *y, *series; /* columns of `runs` */
    const char *title;
    int width, height;
} npu_plot_settings;

/* Checks the value, and copies it into the scope's arena. */
void npu_plot_set(npu_scope *scope, npu_plot_settings *settings, const char *key,
                  const char *value);

/* Whether the settings ask for a kind that draws many runs. */
bool npu_plot_compares_runs(const npu_plot_settings *settings);

/* Throws for what is already known to be wrong. Loads and writes nothing. */
void npu_plot_check(npu_scope *scope, const npu_plot_settings *settings, const char *path);

void npu_plot_write(npu_scope *scope, const npu_plot_settings *settings,
                    const npu_record *const *records, size_t count, const char *path);

/* Shows the timeline until the user closes it. Pictures are saved at `path`, or if that is NULL
 * under new names in the working folder. */
void npu_plot_view(npu_scope *scope, const npu_plot_settings *settings, const npu_record *record,
                   const char *path);

#endif
