/* Products of integers, and the dynamic quantization that feeds them. */
#include "compiler/ops/integer.h"

#include "compiler/lower/long_sum.h"
#include "compiler/ops/index.h"

/* The operands of a product, and the zero points, which broadcast to them. */
typedef struct {
    npu_value *a, *b, *a_zero, *b_zero;
    npu_value *b_source; /* what B is a copy of, or NULL; a constant's totals cost nothing */
} operands;

static npu_value *as_int32(npu_lowering *l, npu_value *x)
{
    return npu_ops_retype(l, x, NPU_I32);
}

/* A list of them lies along `axis`. */
static npu_value *parameter_of(npu_lowering *l, npu_value *given, const npu_value *x, int axis)
{
    if (npu_value_count(npu_value_share(l, given)) == 1)
        return npu_value_reshape(l, given, &(npu_shape){0});
    return given->shape.rank == 1 ? npu_value_align(l, given, axis, x->shape.rank) : given;
}

static void need_codes(const npu_node *node, size_t input, size_t zero)
{
    npu_dtype type = npu_input_type(node, input);
    if (!(NPU_BYTES >> type & 1))
        NPU_UNSUPPORTED(node, "it multiplies %s; expected int8 or uint8", npu_dtype_name(type));
    npu_need_type(node, zero, type);
}

static npu_value *zero_at(npu_lowering *l, int input, const npu_value *x, int axis)
{
    return l->inputs[input] ? parameter_of(l, l->inputs[input], x, axis)
                            : npu_value_scalar(l, x->type, 0);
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

/* The MACs subtract only a constant from A. Any other zero point is taken from the sums, times the
 * total of B over `summed`, its reduced axes. Those totals line up with the result once the first
 * `skipped` of them are dropped. */
static npu_value *multiply(npu_lowering *l, npu_contraction *c, const operands *x, unsigned summed,
                           unsigned skipped)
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

static void infer_conv_integer(npu_node *node)
{
    npu_infer_conv_as(node, NPU_I32);
    need_codes(node, 0, 2);
    need_codes(node, 1, 3);
    if (npu_node_optional(node, 2) && npu_edge_count(node->inputs.items[2]) != 1)
        npu_node_need_rank(node, 2, "its input's zero point", 0, 0);
}

static npu_value *lower_conv_integer(npu_lowering *l)
{
    operands x = {.a = l->inputs[0], .b = l->inputs[1]};
    npu_contraction c = npu_ops_conv_loops(l, x.a, x.b);
    x.a_zero = zero_at(l, 2, x.a, 1);
    x.b_zero = zero_at(l, 3, x.b, 0);
    return multiply(l, &c, &x, (1U << x.b->shape.rank) - 2, 1U << 1);
}

static npu_value *multiply_matrices(npu_lowering *l, operands x)
{
    npu_contraction c = npu_ops_matmul_loops(l, x.a, x.b);
    if (x.a_zero->shape.rank)
        npu_value_broadcast(l, x.a_zero, &c.a.value->shape);
    if (x.a_zero->shape.rank && x.a_zero->shape.dims[x.a_zero->shape.rank - 1] != 1)
        NPU_INVALID(l, "the zero point of its first input varies within a row");
    npu_value *y = multiply(l, &c, &x, 1U << (c.b.value->shape.rank - 2), 0);
    return npu_ops_matmul_result(l, y, x.a, x.b);
}

/* The zero points are the input `zeros` and the next. */
static operands matrices_at(npu_lowering *l, int zeros)
{
    npu_value *a = l->inputs[0], *b = l->inputs[1];
    return (operands){a, b, zero_at(l, zeros, a, a->shape.rank - 2),
                      zero_at(l, zeros + 1, b, b->shape.rank - 1), NULL};
}

static void infer_matmul_integer(npu_node *node)
{
    need_codes(node, 0, 2);
    need_codes(node, 1, 3);
    npu_infer_matmul_as(node, NPU_I32);
}

static npu_value *lower_matmul_integer(npu_lowering *l)
{
    return multiply_matrices(l, matrices_at(l, 2));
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

/* Gives the codes, and sets their scale and zero point. */
static npu_value *quantize_dynamically(npu_lowering *l, npu_value *x, npu_value **scale,
                                       npu_value **zero)
{
    npu_value *least = extreme_of_all(l, npu_value_share(l, x), NPU_IR_FMINM);
    *scale = npu_value_share(
        l, npu_ops_apply(l, NPU_F32, range_scale, least, extreme_of_all(l, x, NPU_IR_FMAXM), NULL));
    *zero = npu_value_share(l, npu_ops_apply(l, NPU_U8, range_zero, least, *scale, NULL));
    return npu_quantize(l, x, *scale, *zero, NPU_U8);
}

static void infer_dynamic_quantize(npu_node *node)
{
    npu_give(node, 0, NPU_U8, *npu_input_shape(node, 0));
    npu_give(node, 1, NPU_F32, (npu_shape){0});
    npu_give(node, 2, NPU_U8, (npu_shape){0});
}

static npu_value *lower_dynamic_quantize(npu_lowering *l)
{
    npu_value *scale, *zero, *codes = quantize_dynamically(l, l->inputs[0], &scale, &zero);
    l->outputs[1] = scale;
    l->outputs[2] = zero;
    return codes;
}

static int64_t reach_of(npu_lowering *l, const npu_value *codes, npu_value *zero)
{
    if (zero->shape.rank || !npu_value_is_constant(l, zero))
        return UINT8_MAX;
    return npu_code_reach(codes->type, (double)*npu_value_ints(l, zero, "a zero point"));
}

/* The sums as float32. Unlike an int32 result, they must not wrap. */
static npu_value *real_product(npu_lowering *l, operands x)
{
    npu_contraction c = npu_ops_matmul_loops(l, x.a, x.b);
    int64_t depth = c.loops.extent[c.loops.rank - 1];
    double largest = (double)(reach_of(l, x.a, x.a_zero) * reach_of(l, x.b, x.b_zero));
    if ((double)depth * largest <= INT32_MAX)
        return npu_ops_cast(l, multiply_matrices(l, x), NPU_F32);
    npu_long_sum sum = {0};
    int64_t stride = npu_long_sum_stride(depth, largest);
    for (int64_t start = 0; start < depth; start += stride) {
        operands part = {.a_zero = x.a_zero, .b_zero = x.b_zero};
        int64_t count = npu_min(stride, depth - start);
        part.a = npu_value_slice(l, x.a, x.a->shape.rank - 1, start, count);
        part.b = npu_value_slice(l, x.b, (int)npu_max(x.b->shape.rank - 2, 0), start, count);
        npu_long_sum_add(l, &sum, multiply_matrices(l, part));
    }
    return npu_long_sum_total(l, &sum);
}

static npu_value *multiply_to_floats(npu_lowering *l, operands x, npu_value *a_scale,
                                     npu_value *b_scale, npu_value *bias)
{
    npu_value *y = npu_ops_retype(l, real_product(l, x), a_scale->type);
    npu_value *unit = npu_value_binary(l, NPU_IR_FMUL, a_scale,
                                       parameter_of(l, b_scale, x.b, x.b->shape.rank - 1));
    y = npu_value_binary(l, NPU_IR_FMUL, y, npu_value_broadcast(l, unit, &y->shape));
    return bias ? npu_value_binary(l, NPU_IR_FADD, y, bias) : y;
}

static void infer_matmul_to_floats(npu_node *node, size_t scale, size_t zero, size_t bias)
{
    need_codes(node, 1, zero);
    npu_node_input_like(node, scale, NPU_F32);
    npu_infer_matmul_as(node, NPU_F32);
    npu_need_type(node, bias, NPU_F32);
    npu_need_parameter(node, bias, &node->outputs.items[0]->shape, NPU_IR_NONE);
}

static void infer_matmul_integer_to_float(npu_node *node)
{
    need_codes(node, 0, 4);
    npu_node_input_like(node, 2, NPU_F32);
    infer_matmul_to_floats(node, 3, 5, 6);
}

static void infer_dynamic_quantize_matmul(npu_node *node)
{
    infer_matmul_to_floats(node, 2, 3, 4);
    node->mac_type = NPU_U8;
}

static npu_value *lower_matmul_integer_to_float(npu_lowering *l)
{
    operands x = matrices_at(l, 4);
    npu_value *scale = l->inputs[2];
    return multiply_to_floats(l, x, parameter_of(l, scale, x.a, x.a->shape.rank - 2), l->inputs[3],
                              l->inputs[6]);
}

npu_value *npu_ops_dynamic_matmul(npu_lowering *l, npu_value *a, npu_coded_matrix b,
                                  npu_value *bias)
{
    npu_value *scale;
    operands x = {.b = b.codes, .b_source = b.source};
    x.a = quantize_dynamically(l, a, &scale, &x.a_zero);
    x.b_zero = b.zero ? parameter_of(l, b.zero, x.b, x.b->shape.rank - 1)
                      : npu_value_scalar(l, x.b->type, 0);
    return multiply_to_floats(l, x, scale, b.scale, bias);
}

static npu_value *lower_dynamic_quantize_matmul(npu_lowering *l)
{
    npu_coded_matrix b = {l->inputs[1], l->inputs[2], l->inputs[3], NULL};
    return npu_ops_dynamic_matmul(l, l->inputs[0], b, l->inputs[4]);
}

// clang-format off
const npu_operator npu_integer_operators[] = {
    {"ConvInteger", infer_conv_integer, lower_conv_integer, {2, 4, NPU_BYTES, 1}, NPU_WINDOW_ATTRIBUTES " group",
     .traits = NPU_CONVOLVES | NPU_KEEPS_TYPES},
    {"MatMulInteger", infer_matmul_integer, lower_matmul_integer, {2, 4, NPU_BYTES, 1}, .traits = NPU_KEEPS_TYPES},
    {"DynamicQuantizeLinear", infer_dynamic_quantize, lower_dynamic_quantize, {1, 1, 1 << NPU_F32, 1},
     .traits = NPU_KEEPS_TYPES},
    {"com.microsoft.MatMulIntegerToFloat", infer_matmul_integer_to_float, lower_matmul_integer_to_float,
     {4, 7, NPU_BYTES, 1}, .traits = NPU_KEEPS_TYPES},
    {"com.microsoft.DynamicQuantizeMatMul", infer_dynamic_quantize_matmul, lower_dynamic_quantize_matmul,
     {3, 5, 1 << NPU_F32, 1}, .traits = NPU_KEEPS_TYPES},
    {0},
};
// clang-format on
