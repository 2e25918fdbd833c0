/* The rows' latencies as a function of the fitted parameters. They are simulated at fixed levels of
 * each, as needed, and interpolated between. No measurement bears on that, so the fits that leave
 * rows out can all share it. */
#ifndef NPU_FIT_LATTICE_H
#define NPU_FIT_LATTICE_H

#include "fit/measurements.h"

enum { NPU_MOST_FITTED = 8 };

/* A parameter's coordinate is its value if that is a delay, and otherwise the inverse. Latency is
 * then nearly linear in it. */
typedef struct {
    const npu_hw_parameter *parameter;
    bool is_inverse;
    bool is_added;    /* it only delays the start, so it needs no levels between its ends */
    bool is_optional; /* it keeps its start unless the rows clearly ask for more */
    double start;
    NPU_VEC(double) levels; /* rising */
} npu_fit_axis;

typedef struct {
    double at[NPU_MOST_FITTED];
} npu_fit_point;

typedef struct {
    npu_fit_point point;
    const npu_run_times *times; /* of each row; NULL if that hardware cannot run them */
} npu_lattice_node;

typedef struct {
    npu_scope *scope;
    npu_measurements *table;
    npu_hw base;
    const npu_run_times *base_times; /* of each row */
    npu_fit_axis axes[NPU_MOST_FITTED];
    size_t axis_count;
    NPU_VEC(npu_lattice_node) nodes;
} npu_lattice;

/* Simulates the base. */
npu_lattice npu_lattice_of(npu_scope *scope, npu_measurements *table, const npu_hw *base,
                           const npu_hw_parameter *const *parameters, size_t count);

npu_fit_point npu_lattice_start(const npu_lattice *lattice);

/* The nearest coordinate that the parameter can have. */
double npu_lattice_round(const npu_fit_axis *axis, double at);

/* Of each row, simulated at that very point. NULL if that hardware cannot run them. */
const npu_run_times *npu_lattice_times(npu_lattice *lattice, const npu_fit_point *point);

/* A row's latency, and how it grows with each coordinate. */
typedef struct {
    double ms, slope[NPU_MOST_FITTED];
} npu_fit_estimate;

/* Gives one for each row. False near hardware that cannot run them. */
bool npu_lattice_estimate(npu_lattice *lattice, const npu_fit_point *point, npu_fit_estimate *rows);

/* The base with the point's values, rounded as one would type them. */
npu_status npu_lattice_hardware(npu_hw *hw, const npu_lattice *lattice, const npu_fit_point *point,
                                npu_error *err);

#endif
