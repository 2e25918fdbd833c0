#include "compiler/ops/kit/mean.h"

#include "compiler/lower/codes.h"
#include "compiler/lower/long_sum.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/reduce.h"
#include "compiler/lower/view.h"
#include "compiler/ops/kit/code_sums.h"
#include "compiler/ops/kit/formula.h"

/* Sums of this many bytes are exact as floats. */
enum { MAX_SUMMED_CODES = 1 << 16 };

npu_value *npu_ops_combine(npu_lowering *l, npu_value *x, const npu_window *window, unsigned axes,
                           npu_ir_term_kind kind, double pad)
{
    return window ? npu_value_slide(l, x, window, kind, pad) : npu_value_reduce(l, x, axes, kind);
}

/* Adds the codes' distances from the zero point, over `axes`, in parts that cannot wrap. */
static void add_distances(npu_lowering *l, npu_long_sum *total, npu_value *codes, unsigned axes,
                          double zero)
{
    npu_shape reduced = npu_shape_without(&codes->shape, ~axes);
    double largest = (double)npu_shape_count(&reduced) * (double)npu_code_reach(codes->type, zero);
    if (largest <= INT32_MAX) {
        npu_value *distances = npu_value_binary(l, NPU_IR_SUB, npu_ops_retype(l, codes, NPU_I32),
                                                npu_value_scalar(l, NPU_I32, zero));
        npu_long_sum_add(l, total, npu_value_reduce(l, distances, axes, NPU_IR_ADD));
        return;
    }
    int axis = 0;
    while (!(axes >> axis & 1) || codes->shape.dims[axis] == 1)
        axis++;
    int64_t size = codes->shape.dims[axis];
    int64_t stride = npu_long_sum_stride(size, largest / (double)size);
    for (int64_t start = 0; start < size; start += stride)
        add_distances(l, total,
                      npu_value_slice(l, codes, axis, start, npu_min(stride, size - start)), axes,
                      zero);
}

/* Floats would drift over so many terms. */
static npu_value *long_sum(npu_lowering *l, const npu_quantized *q, unsigned axes)
{
    npu_long_sum total = {0};
    add_distances(l, &total, q->codes, axes, q->zero);
    npu_value *y = npu_value_binary(l, NPU_IR_FMUL, npu_long_sum_total(l, &total),
                                    npu_value_scalar(l, NPU_F32, q->scale));
    return npu_ops_retype(l, y, q->type);
}

npu_value *npu_ops_sum(npu_lowering *l, npu_value *x, const npu_window *window, unsigned axes,
                       double taps)
{
    npu_quantized q;
    int64_t code_bytes = npu_quantized_match(l, &q, x) ? npu_dtype_bytes(q.codes->type) : 0;
    if ((code_bytes == 1 || code_bytes == 2) && !window && taps > MAX_SUMMED_CODES)
        return long_sum(l, &q, axes);
    if (code_bytes != 1 || taps < 1 || taps * UINT8_MAX > INT32_MAX)
        return npu_ops_combine(l, x, window, axes, NPU_IR_FADD, 0);
    npu_value *sums = window ? npu_sum_windows(l, x, window) : NULL;
    if (sums)
        return sums;
    sums = !window && x->shape.rank && axes >> (x->shape.rank - 1) & 1 ? npu_sum_rows(l, q.codes)
                                                                       : NULL;
    npu_value *total = npu_ops_combine(l, sums ? sums : q.codes, window, axes, NPU_IR_ADD, q.zero);
    total->type = NPU_I32;
    q.zero *= taps;
    return npu_quantized_value(l, &q, total);
}

npu_value *npu_ops_mean(npu_lowering *l, npu_value *x, unsigned axes)
{
    npu_shape reduced = npu_shape_without(&x->shape, ~axes);
    double taps = (double)npu_shape_count(&reduced);
    return npu_value_binary(l, NPU_IR_FMUL, npu_ops_sum(l, x, NULL, axes, taps),
                            npu_value_scalar(l, x->type, 1 / taps));
}

npu_value *npu_ops_shared_float(npu_lowering *l, npu_value *x)
{
    return npu_ops_retype(l, npu_value_share(l, x), NPU_F32);
}

/* The sum of the squares of (c - m) is exact in integers for the whole m nearest the mean,
 * and what is left of the mean takes a little off that. */
static npu_term *spread_of_codes(npu_lowering *l, npu_term *real_sum, npu_term *sum,
                                 npu_term *squares, int32_t count)
{
    npu_term *mean = OP1(TO_INT, OP1(FROUND, FMUL(real_sum, REAL(1.0 / count))));
    npu_term *rest = OP2(SUB, sum, OP2(MUL, mean, WHOLE(count)));
    npu_term *exact = OP1(FROM_INT, OP2(SUB, squares, OP2(MUL, mean, OP2(ADD, sum, rest))));
    npu_term *left = OP1(FROM_INT, rest);
    return FMA(FMUL(left, left), REAL(-1.0 / count), exact);
}

static npu_moments moments_of_codes(npu_lowering *l, const npu_quantized *q, unsigned axes,
                                    int32_t count)
{
    npu_value *reals =
        npu_quantized_value(l, &(npu_quantized){.scale = 1, .type = NPU_F32}, q->codes);
    /* Floats square and add in one instruction, and short sums of them are exact too. */
    double reach = (double)npu_code_reach(q->codes->type, 0);
    bool in_floats = count * reach * reach <= 0x1p24;
    npu_value *codes = in_floats ? reals : npu_ops_retype(l, q->codes, NPU_I32);
    npu_ir_term_kind add = in_floats ? NPU_IR_FADD : NPU_IR_ADD;
    npu_value *sum = npu_value_share(l, npu_value_reduce(l, codes, axes, add));
    npu_term *squares =
        npu_value_reduce(l, npu_value_binary(l, in_floats ? NPU_IR_FMUL : NPU_IR_MUL, codes, codes),
                         axes, add)
            ->term;
    npu_term *real_sum = in_floats ? sum->term : OP1(FROM_INT, sum->term);
    npu_term *spread = spread_of_codes(l, real_sum, in_floats ? OP1(TO_INT, sum->term) : sum->term,
                                       in_floats ? OP1(TO_INT, squares) : squares, count);
    npu_term *mean = FMA(real_sum, REAL(q->scale / count), REAL(-q->zero * q->scale));
    npu_value *mean_code = npu_value_of(l, NPU_F32, &sum->shape, FDIV(real_sum, REAL(count)));
    return (npu_moments){
        .mean = npu_value_of(l, NPU_F32, &sum->shape, mean),
        .centered = npu_value_binary(l, NPU_IR_FSUB, reals, npu_value_share(l, mean_code)),
        .variance =
            npu_value_of(l, NPU_F32, &sum->shape, FMUL(spread, REAL(q->scale * q->scale / count))),
        .unit = q->scale};
}

/* In two passes, since the mean of the squares less the square of the mean cancels. */
npu_moments npu_ops_moments(npu_lowering *l, npu_value *x, unsigned axes)
{
    x = npu_ops_shared_float(l, x);
    npu_quantized q;
    npu_shape reduced = npu_shape_without(&x->shape, ~axes);
    int64_t count = npu_shape_count(&reduced);
    if (npu_quantized_match(l, &q, x) && npu_dtype_bytes(q.codes->type) == 1 && count > 1 &&
        count <= INT32_MAX / (UINT8_MAX * UINT8_MAX))
        return moments_of_codes(l, &q, axes, (int32_t)count);
    npu_moments m = {.mean = npu_value_share(l, npu_ops_mean(l, x, axes)), .unit = 1};
    m.centered = npu_value_binary(l, NPU_IR_FSUB, x, m.mean);
    m.variance = npu_ops_mean(l, npu_value_binary(l, NPU_IR_FMUL, m.centered, m.centered), axes);
    return m;
}
