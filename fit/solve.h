/* Finding the parameters that make simulated latencies nearest to measured ones. */
#ifndef NPU_FIT_SOLVE_H
#define NPU_FIT_SOLVE_H

#include "fit/lattice.h"

/* Minimizes the sum of squared relative errors. It always starts from the base, so that rows whose
 * `first` is `left_out` have no bearing on it. SIZE_MAX leaves out none, and is worth
 * further simulations to correct the interpolation. */
npu_fit_point npu_fit_solve(npu_lattice *lattice, size_t left_out);

#endif
