#include "compiler/ops/kit/extreme.h"

#include "compiler/lower/memory.h"
#include "compiler/lower/positions.h"
#include "compiler/lower/reduce.h"
#include "compiler/ops/kit/cast.h"
#include "compiler/ops/kit/elementary.h"
#include "compiler/ops/kit/formula.h"

npu_value *npu_ops_widen(npu_lowering *l, npu_value *x)
{
    if (npu_dtype_is_float(x->type))
        return npu_ops_retype(l, x, NPU_F32);
    return npu_dtype_bytes(x->type) < 4 ? npu_ops_retype(l, x, NPU_I32) : x;
}

/* Swaps the orders of signed and unsigned integers. */
static npu_value *flip_top_bit(npu_lowering *l, npu_value *x, npu_dtype type)
{
    npu_value *top = npu_value_scalar(l, NPU_I32, INT32_MIN);
    return npu_ops_retype(l, npu_value_binary(l, NPU_IR_XOR, x, top), type);
}

npu_value *npu_ops_extreme(npu_lowering *l, npu_value *x, unsigned axes, bool largest)
{
    if (npu_dtype_is_float(x->type))
        return npu_value_reduce(l, x, axes, largest ? NPU_IR_FMAXM : NPU_IR_FMINM);
    if (!npu_ops_is_unsigned(x->type) || npu_is_pair(x->term))
        return npu_value_reduce(l, x, axes, largest ? NPU_IR_MAX : NPU_IR_MIN);
    npu_value *y = npu_ops_extreme(l, flip_top_bit(l, x, NPU_I32), axes, largest);
    return npu_ops_cast(l, flip_top_bit(l, y, NPU_U32), x->type);
}

static npu_term *power_of_others(npu_lowering *l, npu_term *shifted)
{
    return CHOOSE(EQUAL(shifted, REAL(0)), REAL(0), npu_term_exp(l, shifted));
}

static npu_term *power_of_largest(npu_lowering *l, npu_term *shifted)
{
    return CHOOSE(EQUAL(shifted, REAL(0)), REAL(1), REAL(0));
}

static npu_term *log_of_powers(npu_lowering *l, npu_term *const *sums)
{
    return npu_term_log1p(l, FADD(sums[0], FSUB(sums[1], REAL(1))));
}

/* The largest's own power, 1, is summed apart. It would swallow all that a sure answer's result is
 * made of. */
npu_value *npu_ops_log_softmax(npu_lowering *l, npu_value *x, unsigned axes)
{
    x = npu_ops_widen(l, npu_value_share(l, x));
    npu_value *shifted = npu_value_binary(l, NPU_IR_FSUB, x, npu_ops_extreme(l, x, axes, true));
    npu_value *others =
        npu_value_reduce(l, npu_ops_map(l, power_of_others, shifted), axes, NPU_IR_FADD);
    npu_value *largest =
        npu_value_reduce(l, npu_ops_map(l, power_of_largest, shifted), axes, NPU_IR_FADD);
    npu_value *total =
        npu_value_share(l, npu_ops_apply(l, shifted->type, log_of_powers, others, largest, NULL));
    return npu_value_binary(l, NPU_IR_FSUB, shifted, total);
}

/* Where there is a NaN, it is the extreme. */
static npu_term *is_extreme(npu_lowering *l, npu_term *const *x)
{
    npu_term *equal = EQUAL(x[0], x[1]);
    return npu_term_is_float(x[0]) ? OP2(OR, equal, NOT(EQUAL(x[0], x[0]))) : equal;
}

npu_value *npu_ops_extreme_position(npu_lowering *l, npu_value *x, int axis, bool largest,
                                    bool last)
{
    int64_t size = x->shape.dims[axis];
    npu_value *best = npu_ops_extreme(l, npu_value_share(l, x), 1U << axis, largest);
    npu_value *is_best = npu_ops_apply(l, NPU_BOOL, is_extreme, x, best, NULL);
    npu_value *places = npu_value_positions(l, size, axis, x->shape.rank);
    npu_value *never = npu_value_scalar(l, NPU_I32, last ? 0 : (double)size);
    return npu_ops_extreme(l, npu_ops_where(l, is_best, places, never), 1U << axis, last);
}
