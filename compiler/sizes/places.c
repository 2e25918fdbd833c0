/* Operators that treat each place alone, or combine the places along some axes. */
#include "compiler/sizes/rules.h"

static npu_sizes broadcast(const npu_sizing *s, npu_sizes a, npu_sizes b)
{
    npu_sizes common = a.rank > b.rank ? a : b;
    for (int i = 1; i <= npu_min(a.rank, b.rank); i++)
        common.of[common.rank - i] = npu_size_broadcast(s, a.of[a.rank - i], b.of[b.rank - i]);
    return common;
}

/* A division, a power and the narrowing of 64 bits can all stop the run. */
static bool may_trap(const npu_node *node, const npu_edge *input)
{
    return !npu_dtype_is_float(input->type) &&
           (npu_node_is(node, "Div Mod Pow") ||
            (npu_dtype_bytes(input->type) == 8 &&
             !(node->row->traits & (NPU_MOVES | NPU_WIDE | NPU_CONVERTS))));
}

void npu_size_elementwise(npu_sizing *s)
{
    const npu_node *node = s->node;
    npu_sizes common = {0};
    if (npu_attr_int(node, "broadcast", 0) && NPU_ATTR(node, "axis", INT))
        npu_need_known_inputs(s, 0);
    for (size_t i = 0; i < node->inputs.count; i++)
        if (npu_reads_elements(node, i))
            common = broadcast(s, common, npu_input_sizes(s, i));
    for (size_t i = 0; i < node->inputs.count; i++) {
        if (!npu_reads_elements(node, i))
            continue;
        npu_sizes own = npu_input_sizes(s, i);
        npu_edge *x = npu_spread(s, s->inputs.items[i], &own, &common);
        for (int d = 0; d < own.rank; d++)
            if (!npu_dimension_is_number(own.of[d]))
                own.of[d] = common.of[d + common.rank - own.rank];
        bool spares = may_trap(node, x) ||
                      (npu_node_is(node, "Pow") && may_trap(node, node->inputs.items[0]));
        s->inputs.items[i] = npu_fill_tails(s, x, &own, spares ? ~0U : 0, 1);
    }
    npu_finish_on_bounds(s, common);
}

/* The first input's sizes stay, but for the axes whose bits are set, which must be known. */
static void keep_all_but(npu_sizing *s, unsigned axes)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    npu_need_known_axes(s, 0, axes);
    npu_need_known_inputs(s, 1);
    for (int d = 0; d < sizes.rank; d++)
        sizes.of[d] = axes >> d & 1 ? NULL : sizes.of[d];
    npu_finish_on_bounds(s, sizes);
}

static void keep_all(npu_sizing *s)
{
    keep_all_but(s, 0);
}

static void keep_all_but_channels(npu_sizing *s)
{
    keep_all_but(s, 1U << 1);
}

static void keep_batch(npu_sizing *s)
{
    keep_all_but(s, ~1U);
}

static void split(npu_sizing *s)
{
    keep_all_but(s, 1U << npu_node_own_axis(s->node, 0));
}

static void normalize_layer(npu_sizing *s)
{
    int axis = npu_node_own_axis(s->node, -1), rank = npu_input_shape(s->node, 0)->rank;
    for (size_t i = 1; i < s->inputs.count; i++)
        if (s->inputs.items[i] && s->inputs.items[i]->shape.rank > rank - axis)
            npu_need_known_inputs(s, 0);
    keep_all_but(s, ~0U << axis);
}

static void quantize(npu_sizing *s)
{
    bool has_one_scale = npu_edge_count(npu_node_input(s->node, 1)) == 1;
    keep_all_but(s, npu_attr_int(s->node, "block_size", 0) ? ~0U
                    : has_one_scale                        ? 0
                                                           : 1U << npu_node_own_axis(s->node, 1));
}

static void keep_with_fill(npu_sizing *s, unsigned axes)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    s->inputs.items[0] = npu_fill_tails(s, s->inputs.items[0], &sizes, axes, s->fill);
    keep_all(s);
}

static void softmax(npu_sizing *s)
{
    int axis = npu_node_own_axis(s->node, s->node->opset < 13 ? 1 : -1);
    keep_with_fill(s, (s->node->opset < 13 ? ~0U : 1U) << axis);
}

static void normalize_length(npu_sizing *s)
{
    keep_with_fill(s, 1U << npu_node_own_axis(s->node, -1));
}

static void running(npu_sizing *s)
{
    int axis =
        npu_node_axis(s->node, npu_node_int(s->node, 1, "axis"), npu_input_shape(s->node, 0)->rank);
    keep_with_fill(s, (unsigned)(npu_attr_int(s->node, "reverse", 0) != 0) << axis);
}

static npu_sizes reduced_sizes(const npu_sizing *s, unsigned axes)
{
    npu_sizes sizes = npu_input_sizes(s, 0), reduced = {0};
    for (int d = 0; d < sizes.rank; d++)
        if (!(axes >> d & 1) || npu_attr_int(s->node, "keepdims", 1))
            reduced.of[reduced.rank++] = axes >> d & 1 ? KNOWN(1) : sizes.of[d];
    return reduced;
}

static unsigned reduced_axes(const npu_sizing *s)
{
    npu_need_known_inputs(s, 1);
    return npu_node_is(s->node, "GlobalAveragePool GlobalMaxPool GlobalLpPool")
               ? ~3U
               : npu_reduced_axes(s->node);
}

static void reduce(npu_sizing *s)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    unsigned axes = reduced_axes(s);
    npu_edge *x = s->inputs.items[0];
    s->inputs.items[0] = npu_fill_tails(s, x, &sizes, may_trap(s->node, x) ? ~0U : axes, s->fill);
    npu_finish_on_bounds(s, reduced_sizes(s, axes));
}

/* Over the axes whose bits are set, which stay with size 1. */
static npu_edge *mean_over(const npu_sizing *s, npu_edge *x, const npu_sizes *sizes, unsigned axes)
{
    npu_shape listed = {0};
    npu_size count = KNOWN(1);
    for (int d = 0; d < sizes->rank; d++) {
        if (axes >> d & 1) {
            listed.dims[listed.rank++] = d;
            count = TIMES(count, sizes->of[d]);
        }
    }
    npu_dtype wide = npu_dtype_bytes(x->type) >= 4 ? x->type
                     : npu_dtype_is_float(x->type) ? NPU_F32
                                                   : NPU_I32;
    npu_edge *terms = CAST(npu_fill_tails(s, x, sizes, axes, 0), wide);
    npu_edge *sum = PART("ReduceSum", terms, npu_sizing_list(s, listed));
    return CAST(PART("Div", sum, CAST(SCALAR(GREATER(count, KNOWN(1))), wide)), x->type);
}

static bool is_counted_along(const npu_edge *x, unsigned axes)
{
    for (int d = 0; d < x->shape.rank; d++)
        if (axes >> d & 1 && x->counted[d])
            return true;
    return false;
}

static void mean(npu_sizing *s)
{
    unsigned axes = reduced_axes(s);
    npu_sizes sizes = npu_input_sizes(s, 0), reduced = reduced_sizes(s, axes);
    if (!is_counted_along(s->inputs.items[0], axes)) {
        reduce(s);
        return;
    }
    npu_node *y = NEW_PART("Reshape", mean_over(s, s->inputs.items[0], &sizes, axes),
                           npu_sizing_list(s, npu_sizes_bound(&reduced)));
    npu_finish_as(s, 0, npu_sizing_infer_with(s, y, "allowzero", 1), reduced);
}

static npu_edge *by_channel(const npu_sizing *s, size_t input, int rank)
{
    npu_shape shape = npu_shape_aligned(s->scope, *npu_input_shape(s->node, input), 0, rank - 1);
    return CAST(PART("Reshape", s->inputs.items[input], npu_sizing_list(s, shape)), NPU_F32);
}

static void normalize_instance(npu_sizing *s)
{
    npu_edge *x = s->inputs.items[0];
    if (!is_counted_along(x, ~3U)) {
        keep_all_but_channels(s);
        return;
    }
    npu_sizes sizes = npu_input_sizes(s, 0);
    npu_need_known_axes(s, 0, 1U << 1);
    npu_need_known_inputs(s, 1);
    npu_edge *y = CAST(x, NPU_F32);
    y = PART("Sub", y, mean_over(s, y, &sizes, ~3U));
    npu_edge *variance = mean_over(s, PART("Mul", y, y), &sizes, ~3U);
    npu_edge *epsilon = npu_sizing_scalar(s, NPU_F32, npu_attr_float(s->node, "epsilon", 1e-5F));
    npu_edge *deviation = PART("Sqrt", PART("Add", variance, epsilon));
    y = PART("Mul", y, PART("Div", by_channel(s, 1, sizes.rank), deviation));
    y = npu_node_optional(s->node, 2) ? PART("Add", y, by_channel(s, 2, sizes.rank)) : y;
    npu_finish_as(s, 0, CAST(y, x->type), sizes);
}

/* The tail can tie with the extreme only if all the real elements do. */
static void find_extreme(npu_sizing *s)
{
    int axis = npu_node_own_axis(s->node, 0);
    npu_sizes sizes = npu_input_sizes(s, 0);
    npu_size size = sizes.of[axis];
    s->inputs.items[0] = npu_fill_tails(s, s->inputs.items[0], &sizes, 1U << axis, s->fill);
    npu_edge *y = npu_on_bounds(s)->outputs.items[0];
    if (!npu_dimension_is_number(size)) {
        size = npu_dimension_checked(s->node, size, 1, size->most, "the size of its axis");
        y = PART("Min", y, SCALAR(npu_dimension_offset(size, -1)));
    }
    npu_finish_as(s, 0, y, reduced_sizes(s, 1U << axis));
}

/* Of equal elements the earlier wins, so the tail loses even to the worst. A NaN is the largest. */
static void top_k(npu_sizing *s)
{
    int axis = npu_node_own_axis(s->node, -1);
    npu_sizes sizes = npu_input_sizes(s, 0);
    npu_edge *x = s->inputs.items[0];
    npu_size k = KNOWN(npu_attr_int(s->node, "k", -1)), size = sizes.of[axis];
    if (s->node->opset >= 10) {
        npu_size_list listed = npu_node_numbers(s, "K", 1);
        if (listed.count != 1)
            NPU_INVALID(s, "input 'K' has %" PRId64 " elements; expected one", listed.count);
        k = npu_size_bounded(s, listed.items[0], size->most);
        s->inputs.items[1] = LIST(k->most);
    }
    if (!npu_dimension_is_number(size))
        sizes.of[axis] = npu_dimension_provided(s->node, size, GREATER(MINUS(k, size), KNOWN(0)),
                                                "its k exceeds the size of its axis");
    s->inputs.items[0] = npu_fill_tails(s, x, &sizes, may_trap(s->node, x) ? ~0U : 1U << axis,
                                        npu_attr_int(s->node, "largest", 1) ? -INFINITY : NAN);
    sizes.of[axis] = k;
    npu_finish_on_bounds(s, sizes);
}

/* Both tails are cleared, since either may hold a NaN. */
static void join_inner_axes(npu_sizing *s, int a_axis, int b_axis)
{
    int axes[] = {a_axis, b_axis};
    npu_size depth =
        npu_size_agreed(npu_input_sizes(s, 0).of[a_axis], npu_input_sizes(s, 1).of[b_axis]);
    for (size_t i = 0; i < NPU_COUNT(axes); i++) {
        npu_size own = npu_input_sizes(s, i).of[axes[i]];
        if (!npu_dtype_is_float(s->inputs.items[i]->type) && s->inputs.count > 2)
            npu_need_known_axes(s, i, 1U << axes[i]);
        s->inputs.items[i] = own == depth
                                 ? npu_fill_tail_with(s, s->inputs.items[i], axes[i], depth, NULL)
                                 : npu_conform(s, s->inputs.items[i], axes[i], own, depth);
    }
}

static void matmul(npu_sizing *s)
{
    npu_node_need_rank(s->node, 0, "its first input", 1, NPU_MAX_RANK);
    npu_node_need_rank(s->node, 1, "its second input", 1, NPU_MAX_RANK);
    npu_need_known_inputs(s, 2);
    npu_sizes a = npu_input_sizes(s, 0), b = npu_input_sizes(s, 1), stacks[] = {a, b};
    for (size_t i = 0; i < NPU_COUNT(stacks); i++)
        stacks[i].rank = (int)npu_max(stacks[i].rank - 2, 0);
    npu_sizes result = broadcast(s, stacks[0], stacks[1]);
    for (size_t i = 0; i < NPU_COUNT(stacks); i++)
        s->inputs.items[i] = npu_spread(s, s->inputs.items[i], &stacks[i], &result);
    join_inner_axes(s, a.rank - 1, stacks[1].rank);
    if (a.rank > 1)
        npu_sizes_append(s, &result, &a, a.rank - 2, a.rank - 1);
    if (b.rank > 1)
        npu_sizes_append(s, &result, &b, b.rank - 1, b.rank);
    npu_finish_on_bounds(s, result);
}

static void gemm(npu_sizing *s)
{
    npu_node_need_rank(s->node, 0, "a matrix", 2, 2);
    npu_node_need_rank(s->node, 1, "a matrix", 2, 2);
    int row = npu_attr_int(s->node, "transA", 0) != 0, column = !npu_attr_int(s->node, "transB", 0);
    npu_sizes result = {2, {npu_input_sizes(s, 0).of[row], npu_input_sizes(s, 1).of[column]}};
    join_inner_axes(s, !row, !column);
    if (npu_node_optional(s->node, 2)) {
        npu_node_need_rank(s->node, 2, "input 'C'", 0, 2);
        npu_sizes own = npu_input_sizes(s, 2);
        npu_edge **c = &s->inputs.items[2];
        *c = npu_spread(s, *c, &own, &result);
        for (int d = 0; d < own.rank; d++) {
            npu_size size = result.of[d + 2 - own.rank];
            if (!npu_dimension_is(own.of[d], 1) && !npu_dimension_is_number(size))
                *c = npu_fit_provided(s, *c, d, size, npu_broadcast_misfit(own.of[d], size));
        }
    }
    npu_finish_on_bounds(s, result);
}

static void expand(npu_sizing *s)
{
    npu_size_list listed = npu_node_numbers(s, "shape", 1);
    npu_sizes own = npu_input_sizes(s, 0), asked = {0};
    npu_check_rank(s->scope, (size_t)listed.count);
    for (; asked.rank < listed.count; asked.rank++) {
        int d = asked.rank + own.rank - (int)listed.count;
        bool is_bounded = d >= 0 && !npu_dimension_may_be(own.of[d], 1);
        asked.of[asked.rank] = npu_size_bounded(
            s, listed.items[asked.rank], is_bounded ? npu_max(own.of[d]->most, 1) : INT64_MAX);
    }
    npu_sizes common = broadcast(s, own, asked);
    npu_edge *x = npu_spread(s, s->inputs.items[0], &own, &common);
    npu_shape bounds = npu_sizes_bound(&common);
    for (int i = 1; i <= npu_min(own.rank, asked.rank); i++) {
        npu_size size = asked.of[asked.rank - i], known = own.of[own.rank - i];
        if (npu_dimension_is_number(size) && !npu_dimension_is(size, 1))
            bounds.dims[bounds.rank - i] = size->number;
        else if (npu_dimension_is_number(known) && !npu_dimension_is(known, 1))
            x = npu_fit_provided(s, x, own.rank - i, known, npu_broadcast_misfit(size, known));
    }
    s->inputs.items[0] = x;
    s->inputs.items[1] = npu_sizing_list(s, bounds);
    npu_finish_on_bounds(s, common);
}

// clang-format off
const npu_size_rule npu_place_rules[] = {
    {"Cast CastLike BitCast Where PRelu", .apply = npu_size_elementwise},
    {"Expand", expand, .sizes = 1 << 1},
    {"Dropout Trilu EyeLike RandomNormalLike RandomUniformLike Bernoulli", .apply = keep_all},
    {"BatchNormalization LRN", .apply = keep_all_but_channels},
    {"GroupNormalization DepthToSpace SpaceToDepth", .apply = keep_batch},
    {"LayerNormalization RMSNormalization", .apply = normalize_layer},
    {"InstanceNormalization", .apply = normalize_instance},
    {"LpNormalization", .apply = normalize_length},
    {"QuantizeLinear DequantizeLinear com.microsoft.QuantizeLinear com.microsoft.DequantizeLinear", .apply = quantize},
    {"Split", .apply = split},
    {"Softmax LogSoftmax Hardmax", softmax, .fill = -INFINITY},
    {"CumSum", running, .fill = 0},
    {"CumProd", running, .fill = 1},
    {"ReduceSum ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum GlobalLpPool", reduce, .fill = 0},
    {"ReduceProd", reduce, .fill = 1},
    {"ReduceMax ReduceLogSumExp GlobalMaxPool", reduce, .fill = -INFINITY},
    {"ReduceMin", reduce, .fill = INFINITY},
    {"ReduceMean GlobalAveragePool", .apply = mean},
    {"ArgMax", find_extreme, .fill = -INFINITY},
    {"ArgMin", find_extreme, .fill = INFINITY},
    {"TopK", top_k, .sizes = 1 << 1},
    {"MatMul MatMulInteger", .apply = matmul},
    {"Gemm", .apply = gemm},
    {0},
};
// clang-format on
