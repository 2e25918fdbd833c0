#include "compiler/lower/long_sum.h"

#include <math.h>

#include "compiler/lower/compute.h"
#include "compiler/lower/memory.h"

/* The halves of that many parts cannot overflow. */
enum { HALF_BITS = 16, MAX_PARTS = 1 << 15 };

int64_t npu_code_reach(npu_dtype type, double zero)
{
    return npu_max(npu_dtype_max(type) - (int64_t)zero, (int64_t)zero - npu_dtype_min(type));
}

int64_t npu_long_sum_stride(int64_t extent, double largest)
{
    int64_t most = npu_max(1, (int64_t)floor(INT32_MAX / largest));
    return npu_ceil_div(extent, npu_ceil_div(extent, most));
}

static npu_value *with_number(npu_lowering *l, int kind, npu_value *x, double number)
{
    return npu_value_binary(l, kind, x, npu_value_scalar(l, x->type, number));
}

void npu_long_sum_add(npu_lowering *l, npu_long_sum *sum, npu_value *part)
{
    if (sum->parts++ == MAX_PARTS)
        NPU_UNSUPPORTED(l, "its sum needs more than %d parts that fit 32 bits", MAX_PARTS);
    npu_value *upper = with_number(l, NPU_IR_SHR, npu_value_share(l, part), HALF_BITS);
    npu_value *lower = with_number(l, NPU_IR_AND, part, (1 << HALF_BITS) - 1);
    sum->upper = sum->upper ? npu_value_binary(l, NPU_IR_ADD, sum->upper, upper) : upper;
    sum->lower = sum->lower ? npu_value_binary(l, NPU_IR_ADD, sum->lower, lower) : lower;
}

static npu_value *as_float(npu_lowering *l, const npu_value *x)
{
    return npu_value_of(l, NPU_F32, &x->shape, npu_term1(l, NPU_IR_FROM_INT, x->term));
}

npu_value *npu_long_sum_total(npu_lowering *l, const npu_long_sum *sum)
{
    npu_value *upper = with_number(l, NPU_IR_FMUL, as_float(l, sum->upper), 1 << HALF_BITS);
    return npu_value_binary(l, NPU_IR_FADD, upper, as_float(l, sum->lower));
}
