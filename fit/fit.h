/* Hardware that was fitted to measurements, and how well it predicts them. */
#ifndef NPU_FIT_FIT_H
#define NPU_FIT_FIT_H

#include "fit/lattice.h"

typedef enum {
    NPU_BY_BASE,
    NPU_BY_FIT,
    NPU_BY_OTHER_ROWS, /* simulated on hardware that was fitted without this row */
    NPU_BY_ROOFLINE,   /* which was fitted without it too */
    NPU_PREDICTIONS
} npu_prediction;

typedef struct {
    const char *model, *options;
    double measured_ms, predicted_ms[NPU_PREDICTIONS];
} npu_fit_row;

struct gpnpu_fit {
    npu_arena arena;
    npu_sources sources;
    npu_hw base, hw;
    const npu_hw_parameter *parameters[NPU_MOST_FITTED];
    size_t parameter_count;
    npu_fit_row *rows;
    size_t row_count;
};

#endif
