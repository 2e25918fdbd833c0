/* Operators that read or make a shape, or give the same elements another. */
#include "compiler/sizes/rules.h"

static void give_numbers(npu_sizing *s, npu_shape shape, const npu_size *numbers)
{
    npu_finish_as(s, 0, npu_sizing_tensor(s, shape, numbers), (npu_sizes){0});
    npu_edge *result = npu_node_output(s->node, 0);
    if (!result)
        return;
    result->numbers =
        npu_copy(s->scope, numbers, (size_t)npu_shape_count(&shape), sizeof(npu_size));
    result->is_fixed = false;
}

static void shape(npu_sizing *s)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    int start = npu_clamp_axis(npu_attr_int(s->node, "start", 0), sizes.rank);
    int end = npu_clamp_axis(npu_attr_int(s->node, "end", sizes.rank), sizes.rank);
    give_numbers(s, NPU_DIMS(npu_max(end - start, 0)), sizes.of + start);
}

static void size(npu_sizing *s)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    give_numbers(s, (npu_shape){0}, (npu_size[]){npu_sizes_product(s, &sizes, 0, sizes.rank)});
}

static void constant_of_shape(npu_sizing *s)
{
    npu_size_list listed = npu_node_numbers(s, "shape", 0);
    npu_check_rank(s->scope, (size_t)listed.count);
    npu_sizes sizes = {.rank = (int)listed.count};
    for (int d = 0; d < sizes.rank; d++)
        sizes.of[d] = npu_size_bounded(s, listed.items[d], INT64_MAX);
    s->inputs.items[0] = npu_sizing_list(s, npu_sizes_bound(&sizes));
    npu_finish_on_bounds(s, sizes);
}

static npu_edge *with_shape(const npu_sizing *s, npu_edge *x, npu_shape shape)
{
    return npu_sizing_infer_with(s, NEW_PART("Reshape", x, npu_sizing_list(s, shape)), "allowzero",
                                 1);
}

npu_edge *npu_sizing_positions(const npu_sizing *s, int64_t count)
{
    return PART("Range", SCALAR(KNOWN(0)), SCALAR(KNOWN(count)), SCALAR(KNOWN(1)));
}

static npu_size whole_range_size(const npu_sizing *s, npu_size span, npu_size delta)
{
    if (npu_dimension_is(delta, 0))
        NPU_INVALID(s, "its delta is 0");
    npu_size sign = GREATER(LESSER(delta, KNOWN(1)), KNOWN(-1));
    npu_size stride = npu_dimension_checked(s->node, TIMES(delta, sign), 1, INT64_MAX / 4,
                                            "the size of its delta");
    span = GREATER(TIMES(span, sign), KNOWN(0));
    if (npu_dimension_is(stride, 1))
        return span;
    span = PLUS(LESSER(span, KNOWN(INT64_MAX / 2)), npu_dimension_offset(stride, -1));
    return npu_dimension_quotient(span, stride);
}

static void range(npu_sizing *s)
{
    npu_edge *x[3];
    const npu_size *numbers[3];
    npu_need_known_inputs(s, 0);
    for (size_t i = 0; i < NPU_COUNT(x); i++) {
        if (npu_edge_count(s->inputs.items[i]) != 1)
            NPU_INVALID(s, "input %zu has shape %s; expected one element", i,
                        npu_shape_text(&s->inputs.items[i]->shape).text);
        numbers[i] = npu_numbers_of(s, s->inputs.items[i]);
        x[i] = with_shape(s, s->inputs.items[i], (npu_shape){0});
    }
    npu_dtype type = x[0]->type, wide = type == NPU_F16 || type == NPU_BF16 ? NPU_F32 : type;
    npu_size count = numbers[0] && numbers[1] && numbers[2]
                         ? whole_range_size(s, MINUS(*numbers[1], *numbers[0]), *numbers[2])
                         : npu_dimension_element(PART("RangeSize", x[0], x[1], x[2]), 0);
    count = npu_size_bounded(s, count, INT64_MAX);
    npu_edge *steps =
        PART("Mul", CAST(npu_sizing_positions(s, count->most), wide), CAST(x[2], wide));
    npu_finish_as(s, 0, CAST(PART("Add", steps, CAST(x[0], wide)), type), (npu_sizes){1, {count}});
}

/* The next axis that is counted, from `first` on, or else the rank. */
static int next_counted(const npu_sizes *sizes, int first)
{
    while (first < sizes->rank && npu_dimension_is_number(sizes->of[first]))
        first++;
    return first;
}

/* Whether the bounds can be reshaped. Each counted axis and the known ones after it must then have
 * the same elements on both sides, in every run. */
static bool lines_up(const npu_sizing *s, const npu_sizes *from, const npu_sizes *to)
{
    for (int a = 0, b = 0, skip = 0; a < from->rank || b < to->rank; skip = 1) {
        int a_end = (int)npu_min(next_counted(from, a + skip), from->rank);
        int b_end = (int)npu_min(next_counted(to, b + skip), to->rank);
        if (npu_sizes_product(s, from, a, a_end) != npu_sizes_product(s, to, b, b_end))
            return false;
        a = a_end;
        b = b_end;
    }
    npu_shape old_bounds = npu_sizes_bound(from), new_bounds = npu_sizes_bound(to);
    return npu_shape_count(&old_bounds) == npu_shape_count(&new_bounds);
}

npu_edge *npu_regroup(const npu_sizing *s, npu_edge *x, const npu_sizes *from, const npu_sizes *to)
{
    npu_shape bounds = npu_sizes_bound(to);
    if (lines_up(s, from, to))
        return with_shape(s, x, bounds);
    npu_size surplus =
        MINUS(npu_sizes_product(s, from, 0, from->rank), npu_sizes_product(s, to, 0, to->rank));
    if (npu_dimension_is_number(surplus) && surplus->number)
        NPU_INVALID(s, "its new shape has another number of elements");
    /* From each new element's place among the real ones, to where that lies within the bounds. */
    npu_edge *place = SCALAR(npu_dimension_provided(
        s->node, KNOWN(0), surplus, "its new shape has another number of elements"));
    npu_check_shape(s->scope, &bounds);
    for (int d = 0; d < to->rank; d++) {
        npu_edge *along =
            with_shape(s, npu_sizing_positions(s, bounds.dims[d]),
                       npu_shape_aligned(s->scope, NPU_DIMS(bounds.dims[d]), d, to->rank));
        place = PART("Add", place,
                     PART("Mul", along, SCALAR(npu_sizes_product(s, to, d + 1, to->rank))));
    }
    npu_edge *source = place = CAST(place, NPU_I32);
    for (int d = 1; d < from->rank; d++) {
        if (npu_dimension_is_number(from->of[d]))
            continue;
        npu_size gap = TIMES(MINUS(KNOWN(x->shape.dims[d]), from->of[d]),
                             KNOWN(npu_shape_product(&x->shape, d + 1, from->rank)));
        npu_size period = GREATER(npu_sizes_product(s, from, d, from->rank), KNOWN(1));
        npu_edge *passed = PART("Div", place, CAST(SCALAR(period), NPU_I32));
        source = PART("Add", source, PART("Mul", passed, CAST(SCALAR(gap), NPU_I32)));
    }
    return npu_pick(s, with_shape(s, x, NPU_DIMS(npu_edge_count(x))), 0, source);
}

static void regroup(npu_sizing *s, npu_sizes to)
{
    npu_sizes from = npu_input_sizes(s, 0);
    npu_finish_as(s, 0, npu_regroup(s, s->inputs.items[0], &from, &to), to);
}

/* What a -1 stands for. Sizes that both sides have are cancelled, so that it stays simple. */
static npu_size open_size(const npu_sizing *s, npu_sizes from, npu_sizes others)
{
    for (int a = 0; a < from.rank; a++)
        for (int b = 0; b < others.rank; b++)
            if (from.of[a] == others.of[b])
                from.of[a] = others.of[b] = KNOWN(1);
    npu_size divisor = npu_sizes_product(s, &others, 0, others.rank);
    return npu_dimension_quotient(npu_sizes_product(s, &from, 0, from.rank),
                                  GREATER(divisor, KNOWN(1)));
}

static void reshape(npu_sizing *s)
{
    npu_size_list listed = npu_node_numbers(s, "shape", 1);
    npu_check_rank(s->scope, (size_t)listed.count);
    npu_sizes from = npu_input_sizes(s, 0), to = {.rank = (int)listed.count};
    bool copies_zero = !npu_attr_int(s->node, "allowzero", 0);
    int64_t room = npu_edge_count(s->inputs.items[0]);
    int open = NPU_IR_NONE;
    for (int d = 0; d < to.rank; d++) {
        to.of[d] = listed.items[d];
        if (npu_dimension_is(to.of[d], 0) && copies_zero)
            to.of[d] = from.of[npu_node_axis(s->node, d, from.rank)];
        if (npu_dimension_is(to.of[d], -1) && open == NPU_IR_NONE) {
            open = d;
            to.of[d] = KNOWN(1);
        }
        room /= npu_max(to.of[d]->least, 1);
    }
    for (int d = 0; d < to.rank; d++) {
        bool is_own = d < from.rank && to.of[d] == from.of[d];
        if (!is_own)
            to.of[d] = npu_size_bounded(s, to.of[d], room * npu_max(to.of[d]->least, 1));
        /* A 0 would stand for the old size, and the -1 would hide that. */
        if (!is_own && copies_zero && open != NPU_IR_NONE && d < from.rank && !to.of[d]->least)
            to.of[d] = npu_dimension_checked(s->node, to.of[d], 1, npu_max(to.of[d]->most, 1),
                                             "a size beside its -1");
    }
    if (open != NPU_IR_NONE)
        to.of[open] = open_size(s, from, to);
    regroup(s, to);
}

static void flatten(npu_sizing *s)
{
    npu_sizes from = npu_input_sizes(s, 0);
    int axis =
        npu_attr_int(s->node, "axis", 1) == from.rank ? from.rank : npu_node_own_axis(s->node, 1);
    regroup(s, (npu_sizes){2,
                           {npu_sizes_product(s, &from, 0, axis),
                            npu_sizes_product(s, &from, axis, from.rank)}});
}

/* Without a list, the rank would depend on the count. It is taken not to be 1. */
static void squeeze(npu_sizing *s)
{
    npu_sizes from = npu_input_sizes(s, 0), to = {0};
    npu_ints listed = npu_node_ints(s->node, "axes", 1);
    unsigned axes = npu_node_axes(s->node, listed, from.rank);
    npu_shape squeezed = {0};
    for (int d = 0; d < from.rank; d++) {
        npu_size size = from.of[d];
        if (listed.count ? axes >> d & 1 : size->most == 1) {
            s->inputs.items[0] = npu_conform(s, s->inputs.items[0], d, size, KNOWN(1));
            squeezed.dims[squeezed.rank++] = d;
            continue;
        }
        if (!listed.count && npu_dimension_may_be(size, 1)) {
            npu_size beyond_one = npu_dimension_offset(size, -1);
            npu_size is_one =
                MINUS(KNOWN(1), LESSER(GREATER(beyond_one, MINUS(KNOWN(0), beyond_one)), KNOWN(1)));
            size = npu_dimension_provided(s->node, size, is_one,
                                          "a size that depends on data is 1, which would change "
                                          "the rank of its result; give it 'axes'");
        }
        to.of[to.rank++] = size;
    }
    npu_edge *x = s->inputs.items[0];
    npu_finish_as(s, 0, squeezed.rank ? PART("Squeeze", x, npu_sizing_list(s, squeezed)) : x, to);
}

static void unsqueeze(npu_sizing *s)
{
    npu_sizes from = npu_input_sizes(s, 0), to = {0};
    npu_edge *y = npu_on_bounds(s)->outputs.items[0];
    unsigned axes = npu_node_axes(s->node, npu_node_ints(s->node, "axes", 1), y->shape.rank);
    for (int d = 0, next = 0; d < y->shape.rank; d++)
        to.of[d] = axes >> d & 1 ? NULL : from.of[next++];
    npu_finish_as(s, 0, y, to);
}

static void transpose(npu_sizing *s)
{
    npu_sizes from = npu_input_sizes(s, 0), to = from;
    npu_edge *y = npu_on_bounds(s)->outputs.items[0];
    npu_ints perm = npu_attr_ints(s->node, "perm");
    for (int d = 0; d < from.rank; d++)
        to.of[d] = from.of[perm.count ? npu_node_axis(s->node, perm.items[d], from.rank)
                                      : from.rank - 1 - d];
    npu_finish_as(s, 0, y, to);
}

const npu_size_rule npu_reshaping_rules[] = {
    {"Shape", .apply = shape},
    {"Size", .apply = size},
    {"ConstantOfShape", constant_of_shape, .sizes = 1},
    {"Range", range, .sizes = NPU_ALL_INPUTS},
    {"Reshape", reshape, .sizes = 1 << 1},
    {"Flatten", .apply = flatten},
    {"Squeeze", .apply = squeeze},
    {"Unsqueeze", .apply = unsqueeze},
    {"Transpose", .apply = transpose},
    {0},
};
