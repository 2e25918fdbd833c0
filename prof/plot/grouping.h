/* Groups of runs that agree in some columns: the series, points and cells of a sweep's figures. */
#ifndef NPU_PROF_PLOT_GROUPING_H
#define NPU_PROF_PLOT_GROUPING_H

#include "prof/plot/legend.h"
#include "prof/plot/variable.h"

typedef struct {
    size_t run_count, count;
    size_t *group_of; /* each run */
    size_t *runs;     /* group by group, in order of the variables' levels */
    size_t *first;    /* in `runs`, of each group and of the end */
    npu_variables by;
} npu_grouping;

/* All runs in one group. */
npu_grouping npu_group_all(npu_scope *scope, size_t run_count);
npu_grouping npu_group_by(npu_scope *scope, const npu_grouping *groups, const npu_variable *also);

/* Splits the groups by each candidate in turn, and gives those that split any. */
npu_variables npu_group_splitters(npu_scope *scope, npu_grouping groups, npu_variables candidates);

/* The label, for the middle of a sentence. */
const char *npu_variable_words(npu_scope *scope, const npu_variable *variable);

/* "OCM size, clock", and a run's "8 MB, 1.7 GHz". */
const char *npu_variables_label(npu_scope *scope, npu_variables variables);
const char *npu_variables_text(npu_scope *scope, npu_variables variables, size_t run);

typedef struct {
    double least, median, most; /* NaN if no run has a value */
} npu_spread;

npu_spread npu_group_spread(npu_scope *scope, const npu_grouping *groups, size_t group,
                            const npu_variable *variable);

/* The colour and mark of a series, and a legend of them all unless there is just one. */
npu_key npu_series_key(const npu_grouping *series, size_t group, npu_key_kind kind);
void npu_series_legend(npu_canvas *canvas, const npu_grouping *series, npu_key_kind kind,
                       npu_box *box);

/* Whether a run of the group is beyond its voltage curve, which a cross marks. */
bool npu_group_is_beyond_curve(const npu_grouping *groups, size_t group, const npu_figure *figure);

/* Adds the key of that cross, if any run has one. */
void npu_legend_add_beyond_curve(npu_canvas *canvas, npu_legend *legend, const npu_figure *figure);

/* The note says what the runs share, then `remark` unless that is NULL, and the condition. A second
 * has the hardware that they share. */
void npu_draw_sweep_title(npu_canvas *canvas, const npu_figure *figure, npu_box *box,
                          const char *title, const char *remark);

/* "median over clock", if some of the groups hold runs that differ; else NULL. */
const char *npu_group_remark(npu_scope *scope, const npu_grouping *groups, npu_variables varying,
                             const npu_variable *value, const char *statistic);

/* Of those that split the groups, the one with the most levels, preferring numbers; or NULL. */
const npu_variable *npu_group_best_axis(npu_scope *scope, const npu_grouping *groups,
                                        npu_variables candidates);

#endif
