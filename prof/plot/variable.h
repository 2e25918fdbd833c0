/* Columns of `runs` over the runs of a figure. */
#ifndef NPU_PROF_PLOT_VARIABLE_H
#define NPU_PROF_PLOT_VARIABLE_H

#include "prof/plot/figure.h"

typedef struct {
    const char *name, *label;
    const char *unit;  /* "" for none */
    const char *title; /* the label and the unit */
    bool is_parameter; /* something that the user sets, and no result */
    bool is_text, is_expression, higher_is_better;
    double scale;     /* from the column's own unit to that */
    double *values;   /* of each run, in the unit. NaN for null; a text's is its level */
    size_t *level_of; /* each run */
    npu_tick *levels; /* the distinct values in order, null last */
    size_t level_count;
} npu_variable;

typedef NPU_VEC(const npu_variable *) npu_variables;

const npu_variable *npu_variable_of(npu_scope *scope, const npu_figure *figure, const char *name);

/* The same for one that is drawn. Throws unless some run has a number there. */
const npu_variable *npu_variable_to_draw(npu_scope *scope, const npu_figure *figure,
                                         const char *name, bool may_be_text);

/* The result that a figure shows unless it is told another. */
const char *npu_rate_column(const npu_figure *figure);

/* The parameters that are not the same in every run. */
npu_variables npu_varying_parameters(npu_scope *scope, const npu_figure *figure);

/* Spans the values, logarithmically if they suggest it. A parameter has ticks at its values. */
npu_axis npu_variable_axis(const npu_variable *variable);

/* "8 MB". */
const char *npu_variable_text(npu_scope *scope, const npu_variable *variable, size_t run);

/* With what it is of, where the unit does not say: "8 MB OCM". */
const char *npu_variable_phrase(npu_scope *scope, const npu_variable *variable, size_t run);

#endif
