#include "compiler/ops/kit/code_product.h"

#include "compiler/lower/known.h"
#include "compiler/lower/long_sum.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/quantize.h"
#include "compiler/lower/reduce.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/store.h"
#include "compiler/ops/kit/axes.h"
#include "compiler/ops/kit/cast.h"
#include "compiler/ops/kit/formula.h"
#include "compiler/ops/kit/product.h"

static npu_value *as_int32(npu_lowering *l, npu_value *x)
{
    return npu_ops_retype(l, x, NPU_I32);
}

npu_value *npu_code_parameter(npu_lowering *l, npu_value *given, const npu_value *x, int axis)
{
    if (npu_value_count(npu_value_share(l, given)) == 1)
        return npu_value_reshape(l, given, &(npu_shape){0});
    return given->shape.rank == 1 ? npu_value_align(l, given, axis, x->shape.rank) : given;
}

/* Stores a border of `fill` around A, so that its walk stays inside. */
static void store_border(npu_lowering *l, npu_contraction *c, npu_value *fill)
{
    npu_factor *a = &c->a;
    for (int axis = 0; axis < a->value->shape.rank; axis++) {
        int64_t last = a->walk.origin[axis];
        for (int d = 0; d < c->loops.rank; d++)
            last += a->walk.axis[d] == axis ? a->walk.step[d] * (c->loops.extent[d] - 1) : 0;
        npu_shape before = a->value->shape, after = before;
        before.dims[axis] = -a->walk.origin[axis];
        after.dims[axis] = npu_max(last + 1 - after.dims[axis], 0);
        npu_value *parts[] = {npu_value_broadcast(l, fill, &before), a->value,
                              npu_value_broadcast(l, fill, &after)};
        if (before.dims[axis] || after.dims[axis])
            a->value = npu_value_concat(l, parts, 3, axis);
        a->walk.origin[axis] = 0;
    }
}

npu_value *npu_multiply_codes(npu_lowering *l, npu_contraction *c, const npu_code_operands *x,
                              unsigned summed, unsigned skipped)
{
    if (!x->a_zero->shape.rank && npu_value_is_constant(l, x->a_zero)) {
        c->loops.contraction.a_zero = (int32_t)*npu_value_ints(l, x->a_zero, "a zero point");
        return npu_contract_integers(l, c, x->b_zero, NULL);
    }
    npu_value *b = npu_value_share(l, x->b_source ? x->b_source : c->b.value);
    b = npu_value_binary(l, NPU_IR_SUB, as_int32(l, b), x->b_zero);
    npu_value *totals = npu_ops_squeeze(l, npu_value_reduce(l, b, summed, NPU_IR_ADD), skipped);
    npu_value *negated = npu_value_binary(l, NPU_IR_SUB, npu_value_scalar(l, NPU_I32, 0), totals);
    npu_value *correction = npu_value_binary(l, NPU_IR_MUL, negated, x->a_zero);
    if (x->a_zero->shape.rank)
        return npu_value_binary(l, NPU_IR_ADD, npu_contract_integers(l, c, x->b_zero, NULL),
                                correction);
    store_border(l, c, x->a_zero);
    return npu_contract_integers(l, c, x->b_zero, correction);
}

npu_value *npu_multiply_code_matrices(npu_lowering *l, npu_code_operands x)
{
    npu_contraction c = npu_ops_matmul_loops(l, x.a, x.b);
    if (x.a_zero->shape.rank)
        npu_value_broadcast(l, x.a_zero, &c.a.value->shape);
    if (x.a_zero->shape.rank && x.a_zero->shape.dims[x.a_zero->shape.rank - 1] != 1)
        NPU_INVALID(l, "the zero point of its first input varies within a row");
    npu_value *y = npu_multiply_codes(l, &c, &x, 1U << (c.b.value->shape.rank - 2), 0);
    return npu_ops_matmul_result(l, y, x.a, x.b);
}

static npu_term *range_scale(npu_lowering *l, npu_term *const *x)
{
    npu_term *range = FSUB(OP2(FMAXM, x[1], REAL(0)), OP2(FMINM, x[0], REAL(0)));
    return CHOOSE(EQUAL(range, REAL(0)), REAL(1), FDIV(range, REAL(UINT8_MAX)));
}

static npu_term *range_zero(npu_lowering *l, npu_term *const *x)
{
    npu_term *zero = OP2(FMIN, OP2(FMAX, FDIV(FNEG(x[0]), x[1]), REAL(0)), REAL(UINT8_MAX));
    return OP1(TO_INT, OP1(FROUND, zero));
}

/* Row by row first, so that the whole array shares the work. */
static npu_value *extreme_of_all(npu_lowering *l, npu_value *x, npu_ir_term_kind combine)
{
    unsigned all = (1U << x->shape.rank) - 1;
    if (x->shape.rank > 1)
        x = npu_value_reduce(l, x, 1U << npu_order_of(l, x).axes[x->shape.rank - 1], combine);
    return npu_ops_squeeze(l, npu_value_reduce(l, x, all, combine), all);
}

npu_value *npu_quantize_dynamically(npu_lowering *l, npu_value *x, npu_value **scale,
                                    npu_value **zero)
{
    npu_value *least = extreme_of_all(l, npu_value_share(l, x), NPU_IR_FMINM);
    *scale = npu_value_share(
        l, npu_ops_apply(l, NPU_F32, range_scale, least, extreme_of_all(l, x, NPU_IR_FMAXM), NULL));
    *zero = npu_value_share(l, npu_ops_apply(l, NPU_U8, range_zero, least, *scale, NULL));
    return npu_quantize(l, x, *scale, *zero, NPU_U8);
}

static int64_t reach_of(npu_lowering *l, const npu_value *codes, npu_value *zero)
{
    if (zero->shape.rank || !npu_value_is_constant(l, zero))
        return UINT8_MAX;
    return npu_code_reach(codes->type, (double)*npu_value_ints(l, zero, "a zero point"));
}

/* The sums as float32. Unlike an int32 result, they must not wrap. */
static npu_value *real_product(npu_lowering *l, npu_code_operands x)
{
    npu_contraction c = npu_ops_matmul_loops(l, x.a, x.b);
    int64_t depth = c.loops.extent[c.loops.rank - 1];
    double largest = (double)(reach_of(l, x.a, x.a_zero) * reach_of(l, x.b, x.b_zero));
    if ((double)depth * largest <= INT32_MAX)
        return npu_ops_cast(l, npu_multiply_code_matrices(l, x), NPU_F32);
    npu_long_sum sum = {0};
    int64_t stride = npu_long_sum_stride(depth, largest);
    for (int64_t start = 0; start < depth; start += stride) {
        npu_code_operands part = {.a_zero = x.a_zero, .b_zero = x.b_zero};
        int64_t count = npu_min(stride, depth - start);
        part.a = npu_value_slice(l, x.a, x.a->shape.rank - 1, start, count);
        part.b = npu_value_slice(l, x.b, (int)npu_max(x.b->shape.rank - 2, 0), start, count);
        npu_long_sum_add(l, &sum, npu_multiply_code_matrices(l, part));
    }
    return npu_long_sum_total(l, &sum);
}

npu_value *npu_multiply_codes_to_floats(npu_lowering *l, npu_code_operands x, npu_value *a_scale,
                                        npu_value *b_scale, npu_value *bias)
{
    npu_value *y = npu_ops_retype(l, real_product(l, x), a_scale->type);
    npu_value *unit = npu_value_binary(l, NPU_IR_FMUL, a_scale,
                                       npu_code_parameter(l, b_scale, x.b, x.b->shape.rank - 1));
    y = npu_value_binary(l, NPU_IR_FMUL, y, npu_value_broadcast(l, unit, &y->shape));
    return bias ? npu_value_binary(l, NPU_IR_FADD, y, bias) : y;
}

npu_value *npu_ops_dynamic_matmul(npu_lowering *l, npu_value *a, npu_coded_matrix b,
                                  npu_value *bias)
{
    npu_value *scale;
    npu_code_operands x = {.b = b.codes, .b_source = b.source};
    x.a = npu_quantize_dynamically(l, a, &scale, &x.a_zero);
    x.b_zero = b.zero ? npu_code_parameter(l, b.zero, x.b, x.b->shape.rank - 1)
                      : npu_value_scalar(l, x.b->type, 0);
    return npu_multiply_codes_to_floats(l, x, scale, b.scale, bias);
}
