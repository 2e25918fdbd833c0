/* What a contraction does with its sums, while that can still change. */
#ifndef NPU_COMPILER_LOWER_EPILOGUE_H
#define NPU_COMPILER_LOWER_EPILOGUE_H

#include "compiler/lower/access.h"

/* clamp(sum * scale[c] + bias[c], min, max), for each channel c */
struct npu_epilogue {
    unsigned channel_dims;
    int64_t channels;
    bool is_integer;
    double *scale, *bias;
    double min, max;
    double *b_zero;     /* NULL for floats */
    double largest_sum; /* in magnitude, that integer codes can give */
};

/* Reads, for each channel, the element of a constant that `access` reaches. False if it is no
 * constant, or varies along other dimensions. */
bool npu_epilogue_read(npu_lowering *l, double *numbers, const npu_epilogue *epilogue,
                       const npu_ir_op *op, const npu_ir_access *access);

/* `channels` copies of a number. */
double *npu_epilogue_table(npu_lowering *l, const npu_epilogue *epilogue, double number);

/* The bias as the IR adds it: before the scale. */
static inline double npu_epilogue_addend(const npu_epilogue *epilogue, int64_t channel)
{
    return epilogue->bias[channel] == 0 ? 0 : epilogue->bias[channel] / epilogue->scale[channel];
}

#endif
