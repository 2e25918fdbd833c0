/* What a contraction does with its sums, while that can still change. */
#ifndef NPU_COMPILER_LOWER_EPILOGUE_H
#define NPU_COMPILER_LOWER_EPILOGUE_H

#include "compiler/lower/access.h"

/* clamp(sum * scale[c] + bias[c], min, max), for each channel c */
struct npu_epilogue {
    unsigned channel_dims;
    int64_t channels;
    bool is_integer;
    const double *scale, *bias;
    double min, max;
    double *b_zero;     /* NULL unless B has one for each channel */
    double largest_sum; /* in magnitude, that integer codes can give */
};

/* `channels` copies of a number. */
double *npu_epilogue_table(npu_lowering *l, const npu_epilogue *epilogue, double number);
/* The same, but perhaps shared with other epilogues. */
const double *npu_epilogue_uniform(npu_lowering *l, const npu_epilogue *epilogue, double number);

/* The bias as the IR adds it: before the scale. */
static inline double npu_epilogue_addend(const npu_epilogue *epilogue, int64_t channel)
{
    return epilogue->bias[channel] == 0 ? 0 : epilogue->bias[channel] / epilogue->scale[channel];
}

/* Gives a contraction its tables; it can then absorb nothing more. Does nothing to another step. */
void npu_epilogue_finish(npu_lowering *l, npu_step *step);

#endif
