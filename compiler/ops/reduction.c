/* Reductions over axes, and running ones along an axis. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MAX_FACTORS = 63 }; /* odd, so that neighbouring windows start in different banks */

static npu_value *narrowed(npu_lowering *l, npu_value *y, npu_dtype type)
{
    return npu_dtype_is_float(type) ? npu_ops_retype(l, y, type) : npu_ops_cast(l, y, type);
}

static npu_value *sum(npu_lowering *l, npu_value *x, unsigned axes)
{
    return npu_value_reduce(l, x, axes, npu_dtype_is_float(x->type) ? NPU_IR_FADD : NPU_IR_ADD);
}

static int64_t factor_count(const npu_value *x, unsigned axes)
{
    npu_shape reduced = npu_shape_without(&x->shape, ~axes);
    return npu_shape_count(&reduced);
}

/* The array cannot multiply across PEs, so a long product is taken in windows, one for each PE. */
static npu_value *product(npu_lowering *l, npu_value *x, unsigned axes)
{
    npu_ir_term_kind kind = npu_dtype_is_float(x->type) ? NPU_IR_FMUL : NPU_IR_MUL;
    for (int d = 0; !npu_is_pair(x->term) && d < x->shape.rank; d++) {
        while (axes >> d & 1 && x->shape.dims[d] > 1 && factor_count(x, axes) > MAX_FACTORS) {
            int64_t outputs = npu_ceil_div(x->shape.dims[d], MAX_FACTORS);
            int64_t taps = npu_ceil_div(x->shape.dims[d], outputs);
            struct npu_window_axis window = {taps, taps, 1, .outputs = outputs};
            x = npu_ops_slide_along(l, x, d, window, kind, 1);
        }
    }
    return npu_value_reduce(l, x, axes, kind);
}

static npu_value *with_number(npu_lowering *l, int kind, npu_value *x, int64_t number)
{
    npu_value *y = npu_value_of(l, x->type, &(npu_shape){0}, npu_pair_number(l, number));
    return npu_value_binary(l, kind, x, y);
}

/* For a sum that may pass 64 bits: a long division, of the sums of the high and the low words. */
static npu_value *long_mean(npu_lowering *l, npu_value *x, unsigned axes, int64_t count)
{
    bool is_signed = x->type == NPU_I64;
    npu_value_share(l, x);
    npu_value *low = npu_value_share(l, sum(l, with_number(l, NPU_IR_AND, x, UINT32_MAX), axes));
    npu_value *high = sum(l, with_number(l, is_signed ? NPU_IR_SHR : NPU_IR_SHRU, x, 32), axes);
    high = npu_value_share(
        l, npu_value_binary(l, NPU_IR_ADD, high, with_number(l, NPU_IR_SHRU, low, 32)));
    /* Both steps round towards zero, so a negative sum needs a low word of its own sign. */
    npu_value *borrow = with_number(l, NPU_IR_SHR, high, 63);
    npu_value *upper = npu_value_share(l, npu_value_binary(l, NPU_IR_SUB, high, borrow));
    npu_value *first = npu_value_share(l, with_number(l, NPU_IR_DIV, upper, count));
    npu_value *rest =
        npu_value_binary(l, NPU_IR_SUB, high, with_number(l, NPU_IR_MUL, first, count));
    rest = npu_value_binary(l, NPU_IR_ADD, with_number(l, NPU_IR_SHL, rest, 32),
                            with_number(l, NPU_IR_AND, low, UINT32_MAX));
    return npu_value_binary(l, NPU_IR_ADD, with_number(l, NPU_IR_SHL, first, 32),
                            with_number(l, NPU_IR_DIV, npu_value_share(l, rest), count));
}

static npu_value *mean(npu_lowering *l, npu_value *x, unsigned axes)
{
    if (npu_dtype_is_float(x->type))
        return npu_ops_mean(l, x, axes);
    npu_shape reduced = npu_shape_without(&x->shape, ~axes);
    int64_t count = npu_shape_count(&reduced);
    x = npu_ops_as_pairs(l, x);
    npu_bounds bounds = x->term->bounds;
    if (fmax(-bounds.least, bounds.most) * (double)count >= 0x1p62 ||
        (x->type == NPU_U64 && bounds.least < 0))
        return long_mean(l, x, axes, count);
    return with_number(l, NPU_IR_DIV, sum(l, x, axes), count);
}

static npu_value *maximum(npu_lowering *l, npu_value *x, unsigned axes)
{
    return npu_ops_extreme(l, x, axes, true);
}

static npu_value *minimum(npu_lowering *l, npu_value *x, unsigned axes)
{
    return npu_ops_extreme(l, x, axes, false);
}

static npu_term *magnitude(npu_lowering *l, npu_term *x)
{
    return npu_term_is_float(x) ? FABS(x) : OP2(MAX, x, OP2(SUB, WHOLE(0), x));
}

static npu_value *sum_of_magnitudes(npu_lowering *l, npu_value *x, unsigned axes)
{
    return sum(l, npu_ops_is_unsigned(x->type) ? x : npu_ops_map(l, magnitude, x), axes);
}

static npu_value *sum_of_squares(npu_lowering *l, npu_value *x, unsigned axes)
{
    int kind = npu_dtype_is_float(x->type) ? NPU_IR_FMUL : NPU_IR_MUL;
    return sum(l, npu_value_binary(l, kind, x, x), axes);
}

/* One of Newton's steps from the float's root leaves it at most 1 too high. */
static npu_term *whole_root(npu_lowering *l, npu_term *x)
{
    npu_term *guess =
        OP2(MAXU, npu_pair_from_float(l, OP1(FSQRT, OP1(FROM_UINT, x)), false), WHOLE(1));
    npu_term *root = OP2(SHRU, OP2(ADD, guess, OP2(DIVU, x, guess)), WHOLE(1));
    root = OP2(MINU, root, npu_pair_number(l, UINT32_MAX));
    return OP2(SUB, root, OP2(LTU, x, OP2(MUL, root, root)));
}

/* The same sum in floats shows whether the exact one has wrapped. */
static npu_term *unless_wrapped(npu_lowering *l, npu_term *const *sums)
{
    npu_term *low =
        npu_term_trap(l, npu_pair_low(sums[0]), FLT(REAL(0x1.fp63), sums[1]), WHOLE(1),
                      (npu_trap){"a sum of squares exceeds 64 bits", NPU_SHOW_NOTHING, ""});
    return npu_pair_of(l, low, npu_pair_high(l, sums[0]), NPU_ANY_PAIR);
}

static npu_value *length(npu_lowering *l, npu_value *x, unsigned axes)
{
    bool is_float = npu_dtype_is_float(x->type);
    x = is_float ? x : npu_value_share(l, x);
    npu_value *y = sum_of_squares(l, npu_ops_cast(l, x, NPU_F32), axes);
    if (is_float)
        return npu_value_of(l, NPU_F32, &y->shape, OP1(FSQRT, y->term));
    npu_value *exact = sum_of_squares(l, npu_ops_as_pairs(l, x), axes);
    exact = npu_ops_apply(l, exact->type, unless_wrapped, exact, y, NULL);
    npu_value *root = npu_ops_map(l, whole_root, npu_value_share(l, exact));
    return x->type == NPU_I32 ? with_number(l, NPU_IR_MIN, root, INT32_MAX) : root;
}

static npu_value *log_sum(npu_lowering *l, npu_value *x, unsigned axes)
{
    return npu_ops_map(l, npu_term_log, sum(l, npu_ops_cast(l, x, NPU_F32), axes));
}

static npu_term *finite_or_zero(npu_lowering *l, npu_term *x)
{
    return CHOOSE(FLT(FABS(x), REAL(INFINITY)), x, REAL(0));
}

static npu_term *power_of_gap(npu_lowering *l, npu_term *const *x)
{
    return npu_term_exp(l, FNEG(OP1(FROM_UINT, OP2(SUB, x[1], x[0]))));
}

static npu_term *plus_logarithm(npu_lowering *l, npu_term *const *x)
{
    return npu_term_add_real(l, x[0], x[1], l->inputs[0]->type == NPU_U64 ? NPU_U64 : NPU_I64);
}

/* Only the gaps to the largest go through floats. */
static npu_value *whole_log_sum_exp(npu_lowering *l, npu_value *x, unsigned axes)
{
    x = npu_value_share(l, npu_ops_as_pairs(l, x));
    npu_value *most = npu_value_share(l, maximum(l, x, axes));
    npu_value *powers = npu_ops_apply(l, NPU_F32, power_of_gap, x, most, NULL);
    npu_value *logarithm = npu_value_share(l, log_sum(l, powers, axes));
    return npu_ops_apply(l, x->type, plus_logarithm, most, logarithm, NULL);
}

static npu_value *log_sum_exp(npu_lowering *l, npu_value *x, unsigned axes)
{
    if (!npu_dtype_is_float(x->type) && npu_value_count(x))
        return whole_log_sum_exp(l, x, axes);
    x = npu_value_share(l, npu_ops_cast(l, x, NPU_F32));
    npu_value *most = npu_value_share(l, npu_ops_map(l, finite_or_zero, maximum(l, x, axes)));
    npu_value *powers = npu_ops_map(l, npu_term_exp, npu_value_binary(l, NPU_IR_FSUB, x, most));
    return npu_value_binary(l, NPU_IR_FADD, log_sum(l, powers, axes), most);
}

static npu_shape reduced_shape(const npu_node *node, unsigned axes)
{
    npu_shape shape = *npu_input_shape(node, 0);
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = axes >> d & 1 ? 1 : shape.dims[d];
    return npu_shape_without(&shape, npu_attr_int(node, "keepdims", 1) ? 0 : axes);
}

static void infer_reduce(npu_node *node)
{
    npu_give_shape(node, reduced_shape(node, npu_reduced_axes(node)));
}

static npu_value *lower_reduce(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_reducer_fn *reducer = l->node->row->with.reducer;
    unsigned axes = npu_reduced_axes(l->node);
    bool picks = reducer == maximum || reducer == minimum;
    npu_value *y = reducer(l, picks ? x : npu_ops_widen(l, x), axes);
    return npu_value_reshape(l, narrowed(l, y, x->type), &npu_result(l)->shape);
}

static void infer_position(npu_node *node)
{
    int axis = npu_node_own_axis(node, 0);
    if (!npu_input_shape(node, 0)->dims[axis])
        NPU_INVALID(node, "axis %d is empty", axis);
    npu_give(node, 0, NPU_I64, reduced_shape(node, 1U << axis));
}

static npu_value *position_of(npu_lowering *l, bool largest)
{
    npu_value *x = l->inputs[0];
    int axis = npu_node_own_axis(l->node, 0);

    npu_value *y = npu_ops_extreme_position(l, x, axis, largest,
                                            npu_attr_int(l->node, "select_last_index", 0));
    return npu_value_reshape(l, npu_ops_cast(l, y, NPU_I64), &npu_result(l)->shape);
}

static npu_value *lower_arg_max(npu_lowering *l)
{
    return position_of(l, true);
}

static npu_value *lower_arg_min(npu_lowering *l)
{
    return position_of(l, false);
}

static void infer_running(npu_node *node)
{
    npu_node_axis(node, npu_node_int(node, 1, "axis"), npu_input_shape(node, 0)->rank);
    npu_infer_same(node);
}

static npu_value *lower_running(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    int axis = npu_node_axis(l->node, npu_node_int(l->node, 1, "axis"), x->shape.rank);
    npu_value *y =
        npu_ops_running(l, npu_ops_widen(l, x), axis, npu_operator_kind(l, x->type),
                        npu_attr_int(l->node, "exclusive", 0), npu_attr_int(l->node, "reverse", 0));
    return narrowed(l, y, x->type);
}

static void infer_running_log_sum(npu_node *node)
{
    npu_node_own_axis(node, 0);
    npu_infer_same(node);
}

/* Equal infinities have no difference. */
static npu_term *log_add_exp(npu_lowering *l, npu_term *const *x)
{
    npu_term *gap = CHOOSE(EQUAL(x[0], x[1]), REAL(0), FABS(FSUB(x[0], x[1])));
    return FADD(OP2(FMAXM, x[0], x[1]), npu_term_log1p(l, npu_term_exp(l, FNEG(gap))));
}

static npu_value *lower_running_log_sum(npu_lowering *l)
{
    npu_value *y = npu_ops_widen(l, l->inputs[0]);
    int axis = npu_node_own_axis(l->node, 0);
    int64_t size = y->shape.dims[axis];
    for (int64_t span = 1; span < size; span *= 2) {
        npu_value *earlier = npu_value_slice(l, npu_value_share(l, y), axis, 0, size - span);
        npu_value *parts[] = {npu_value_slice(l, y, axis, 0, span),
                              npu_ops_apply(l, NPU_F32, log_add_exp, earlier,
                                            npu_value_slice(l, y, axis, span, size - span), NULL)};
        y = npu_value_concat(l, parts, NPU_COUNT(parts), axis);
    }
    return npu_ops_retype(l, y, l->inputs[0]->type);
}

// clang-format off
#define REDUCTION(name, types, function, traits) \
    {name, infer_reduce, lower_reduce, {1, 2, types, 1}, "axes keepdims noop_with_empty_axes", traits, \
     .with.reducer = (function)}
#define POSITION(name, lower) \
    {name, infer_position, lower, {1, 1, NPU_NUMBERS, 1}, "axis keepdims select_last_index", .traits = NPU_WIDE}
#define RUNNING(name) name, infer_running, lower_running, {2, 2, NPU_NUMBERS, 1}, "exclusive reverse", NPU_WIDE

const npu_operator npu_reduction_operators[] = {
    REDUCTION("ReduceSum", NPU_NUMBERS, sum, NPU_WIDE),
    REDUCTION("ReduceProd", NPU_NUMBERS, product, NPU_WIDE),
    REDUCTION("ReduceMean", NPU_NUMBERS, mean, NPU_WIDE | NPU_MIXES),
    REDUCTION("ReduceMax", NPU_ANY_TYPE, maximum, NPU_WIDE),
    REDUCTION("ReduceMin", NPU_ANY_TYPE, minimum, NPU_WIDE),
    REDUCTION("ReduceL1", NPU_NUMBERS, sum_of_magnitudes, NPU_WIDE),
    REDUCTION("ReduceL2", NPU_NUMBERS, length, NPU_WIDE),
    REDUCTION("ReduceSumSquare", NPU_NUMBERS, sum_of_squares, NPU_WIDE),
    REDUCTION("ReduceLogSum", NPU_NUMBERS, log_sum, NPU_WIDE),
    REDUCTION("ReduceLogSumExp", NPU_NUMBERS, log_sum_exp, NPU_WIDE),
    POSITION("ArgMax", lower_arg_max),
    POSITION("ArgMin", lower_arg_min),
    {RUNNING("CumSum"), NPU_KINDS(FADD, ADD, ADD)},
    {RUNNING("CumProd"), NPU_KINDS(FMUL, MUL, MUL)},
    {"LogCumSumExp", infer_running_log_sum, lower_running_log_sum, {1, 1, NPU_FLOATS, 1}, .attributes = "axis"},
    {0},
};
// clang-format on
