/* Operators that move elements along an axis. Where a run-time size decides how far, each new place
 * computes the one that it reads. */
#include "compiler/sizes/rules.h"

enum { CONSTANT, EDGE, REFLECT, WRAP };

npu_edge *npu_pick(const npu_sizing *s, npu_edge *x, int axis, npu_edge *positions)
{
    x = npu_fit(s, x, axis, npu_max(x->shape.dims[axis], 1));
    npu_edge *last = npu_sizing_scalar(s, positions->type, (double)x->shape.dims[axis] - 1);
    positions = PART("Clip", positions, npu_sizing_scalar(s, positions->type, 0), last);
    return PART_ALONG(axis, "Gather", x, positions);
}

typedef struct {
    int axis;
    npu_size start, end;
    int64_t step;
} cut;

typedef NPU_VEC(cut) cuts;

static cuts cuts_of(const npu_sizing *s)
{
    npu_size_list starts = npu_node_numbers(s, "starts", 1), ends = npu_node_numbers(s, "ends", 2);
    npu_ints axes = npu_node_ints(s->node, "axes", 3), steps = npu_node_ints(s->node, "steps", 4);
    int rank = npu_input_shape(s->node, 0)->rank;
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        NPU_INVALID(s, "its starts, ends, axes and steps differ in length");
    npu_node_axes(s->node, axes, rank);
    cuts all = {0};
    for (int64_t i = 0; i < starts.count; i++) {
        cut c = {npu_node_axis(s->node, axes.count ? axes.items[i] : i, rank), starts.items[i],
                 ends.items[i],
                 steps.count ? npu_max(npu_min(steps.items[i], INT32_MAX), -INT32_MAX) : 1};
        if (!c.step)
            NPU_INVALID(s, "its step on axis %d is 0", c.axis);
        NPU_PUSH(s->scope, &all, c);
    }
    return all;
}

/* Whether it is an input's element, plus a number. If the input is given, it must be in the range.
 */
static bool is_input_within(npu_size start, int64_t most)
{
    bool is_sum = start->summands.count == 1 && start->summands.items->factor == 1;
    npu_size element = is_sum ? start->summands.items->of : start;
    if (element->kind != NPU_DIMENSION_ELEMENT || !element->edge->is_input)
        return false;
    const npu_tensor *given = element->edge->given;
    double value = given ? npu_element_value(given->data, given->type, element->number) +
                               (is_sum ? (double)start->number : 0)
                         : 0;
    return value >= 0 && value <= (double)most;
}

/* Such a cut keeps its length, so that the rest of the model has fixed shapes. */
static bool is_window(const npu_sizing *s, const cut *c)
{
    npu_size span = MINUS(c->end, c->start), size = npu_input_sizes(s, 0).of[c->axis];
    return c->step > 0 && npu_dimension_is_number(span) && npu_dimension_is_number(size) &&
           span->number > 0 && is_input_within(c->start, size->number - span->number);
}

static bool is_fixed(const cut *c)
{
    return npu_dimension_is_number(c->start) && npu_dimension_is_number(c->end);
}

bool npu_slices_at_input(const npu_sizing *s)
{
    for (size_t i = 1; i < s->node->inputs.count; i++) {
        const npu_edge *input = s->node->inputs.items[i];
        if (input && input->is_constant != (i > 2))
            return false;
    }
    cuts all = cuts_of(s);
    for (size_t i = 0; i < all.count; i++)
        if (!is_fixed(&all.items[i]) && !is_window(s, &all.items[i]))
            return false;
    return all.count > 0;
}

/* A negative one counts from the end. The result is not yet clamped to the axis. */
static npu_size from_start(const npu_sizing *s, npu_size position, npu_size size)
{
    if (position->most <= -INT32_MAX)
        return KNOWN(-1);
    position = GREATER(LESSER(position, KNOWN(INT32_MAX)), KNOWN(-INT32_MAX));
    npu_size sign = GREATER(LESSER(position, KNOWN(0)), KNOWN(-1));
    return MINUS(position, TIMES(sign, size));
}

/* Sets the first position, and gives how far it is from there to the end. */
static npu_size span_of(const npu_sizing *s, const cut *c, npu_size size, npu_size *first)
{
    npu_size start = from_start(s, c->start, size), end = from_start(s, c->end, size);
    npu_size length = MINUS(c->end, c->start), last = npu_dimension_offset(size, -1);
    if (is_window(s, c)) {
        *first =
            npu_dimension_checked(s->node, c->start, 0, size->number - length->number, "its start");
        return length;
    }
    if (c->step < 0) {
        *first = start == last ? last : LESSER(GREATER(start, KNOWN(0)), last);
        return GREATER(MINUS(*first, GREATER(end, KNOWN(-1))), KNOWN(0));
    }
    *first = GREATER(start, KNOWN(0));
    npu_size span = GREATER(MINUS(LESSER(end, size), *first), KNOWN(0));
    /* Ranges alone do not show that these are bounds. */
    if (length->least >= 0 && length->most < span->most)
        span = LESSER(span, length);
    if (c->start->most < 0 && c->start->least > -span->most)
        span = LESSER(span, KNOWN(-c->start->least));
    return span;
}

static void slice(npu_sizing *s)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    npu_edge *x = s->inputs.items[0];
    cuts all = cuts_of(s);
    for (size_t i = 0; i < all.count; i++) {
        const cut *c = &all.items[i];
        npu_size first, *size = &sizes.of[c->axis];
        if (is_fixed(c) && npu_dimension_is_number(*size)) {
            x = PART("Slice", x, LIST(c->start->number), LIST(c->end->number), LIST(c->axis),
                     LIST(c->step));
            *size = NULL;
            continue;
        }
        int64_t stride = c->step > 0 ? c->step : -c->step;
        npu_size span = span_of(s, c, *size, &first);
        *size = npu_size_bounded(
            s, npu_dimension_quotient(npu_dimension_offset(span, stride - 1), KNOWN(stride)),
            (*size)->most);
        if (c->step > 0 && npu_dimension_is_number(first)) {
            x = PART("Slice", x, LIST(first->number), LIST(INT64_MAX), LIST(c->axis),
                     LIST(c->step));
            continue;
        }
        npu_edge *steps =
            PART("Mul", npu_sizing_positions(s, (*size)->most), SCALAR(KNOWN(c->step)));
        x = npu_pick(s, x, c->axis, PART("Add", steps, SCALAR(first)));
    }
    npu_finish_as(s, 0, x, sizes);
}

/* Joins the bounds, and then closes the gaps that the tails leave. */
static void concat(npu_sizing *s)
{
    int axis = npu_node_own_axis(s->node, 1);
    npu_sizes result = npu_input_sizes(s, 0);
    for (size_t i = 1; i < s->inputs.count; i++) {
        npu_node_need_rank(s->node, i, "one of its inputs", result.rank, result.rank);
        npu_sizes own = npu_input_sizes(s, i);
        for (int d = 0; d < own.rank; d++)
            result.of[d] = d == axis ? PLUS(result.of[d], own.of[d])
                                     : npu_size_agreed(result.of[d], own.of[d]);
    }
    npu_edge *places = NULL, *sources = NULL;
    npu_size end = KNOWN(0);
    for (size_t i = 0; i < s->inputs.count; i++) {
        npu_sizes own = npu_input_sizes(s, i);
        for (int d = 0; d < own.rank; d++)
            if (d != axis)
                s->inputs.items[i] = npu_conform(s, s->inputs.items[i], d, own.of[d], result.of[d]);
        end = PLUS(end, own.of[axis]);
        if (npu_dimension_is_number(own.of[axis]) || i + 1 == s->inputs.count)
            continue;
        if (!places)
            sources = places = npu_sizing_positions(s, result.of[axis]->most);
        npu_edge *gap = SCALAR(MINUS(KNOWN(own.of[axis]->most), own.of[axis]));
        npu_edge *is_before = PART("Less", places, SCALAR(end));
        sources = PART("Where", is_before, sources, PART("Add", sources, gap));
    }
    npu_edge *y = npu_on_bounds(s)->outputs.items[0];
    npu_finish_as(s, 0, sources ? npu_pick(s, y, axis, sources) : y, result);
}

static npu_edge *modulo(const npu_sizing *s, npu_edge *x, npu_size period)
{
    return PART("Mod", x, SCALAR(GREATER(period, KNOWN(1))));
}

static void tile(npu_sizing *s)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    npu_size_list repeats = npu_node_numbers(s, "repeats", 1);
    npu_edge *x = s->inputs.items[0];
    if (repeats.count != sizes.rank)
        NPU_INVALID(s, "it has %" PRId64 " repeats; expected %d", repeats.count, sizes.rank);
    for (int d = 0; d < sizes.rank; d++) {
        npu_size size = sizes.of[d], times = repeats.items[d];
        if (npu_dimension_is(times, 1))
            continue;
        times = npu_dimension_checked(s->node, times, 0, INT32_MAX, "a number of repeats");
        sizes.of[d] = npu_size_bounded(s, TIMES(size, times), INT64_MAX);
        x = npu_pick(s, x, d, modulo(s, npu_sizing_positions(s, sizes.of[d]->most), size));
    }
    npu_finish_as(s, 0, x, sizes);
}

/* Where a place, counted from the first of `size` real ones, reads. */
static npu_edge *padded_source(const npu_sizing *s, npu_edge *place, npu_size size, int mode)
{
    npu_size last = npu_dimension_offset(size, -1), period = PLUS(last, last);
    if (mode == WRAP)
        return modulo(s, place, size);
    if (mode != REFLECT)
        return PART("Clip", place, SCALAR(KNOWN(0)), SCALAR(last));
    place = modulo(s, place, period);
    return PART("Min", place, PART("Sub", SCALAR(period), place));
}

/* What negative amounts crop goes first. Sets the new size. */
static npu_edge *pad_axis(const npu_sizing *s, npu_edge *x, int axis, npu_size *size,
                          npu_size before, npu_size after, npu_edge *fill)
{
    int mode = npu_attr_choice(s->node, "mode", "constant edge reflect wrap");
    npu_size old = *size, zero = KNOWN(0);
    before = npu_dimension_checked(s->node, before, -INT32_MAX, INT32_MAX, "an amount");
    after = npu_dimension_checked(s->node, after, -INT32_MAX, INT32_MAX, "an amount");
    *size = npu_size_bounded(s, PLUS(old, PLUS(before, after)), INT64_MAX);
    if (mode == CONSTANT && npu_dimension_is_number(before) && before->number >= 0) {
        x = after->most > 0 ? npu_fill_tail_with(s, x, axis, old, fill) : x;
        int64_t growth = npu_max((*size)->most - before->number - old->most, 0);
        return PART("Pad", x, LIST(before->number, growth), fill, LIST(axis));
    }
    npu_size kept = PLUS(old, PLUS(LESSER(before, zero), LESSER(after, zero)));
    if (mode != CONSTANT)
        kept = npu_dimension_checked(s->node, kept, 1, npu_max(old->most, 1),
                                     "the size of a padded axis");
    npu_edge *place =
        PART("Sub", npu_sizing_positions(s, (*size)->most), SCALAR(GREATER(before, zero)));
    npu_edge *source = padded_source(s, place, kept, mode);
    x = npu_pick(s, x, axis, PART("Sub", source, SCALAR(LESSER(before, zero))));
    if (mode != CONSTANT)
        return x;
    npu_edge *is_inside =
        PART("And", PART("GreaterOrEqual", place, SCALAR(zero)), PART("Less", place, SCALAR(kept)));
    npu_shape aligned = npu_shape_aligned(s->scope, place->shape, axis, x->shape.rank);
    is_inside = npu_sizing_infer_with(
        s, NEW_PART("Reshape", is_inside, npu_sizing_list(s, aligned)), "allowzero", 1);
    return PART("Where", is_inside, x, fill ? fill : npu_sizing_scalar(s, x->type, 0));
}

static void pad(npu_sizing *s)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    npu_size_list pads = npu_node_numbers(s, "pads", 1);
    npu_ints axes = npu_node_ints(s->node, "axes", 3);
    npu_edge *x = s->inputs.items[0], *fill = npu_node_optional(s->node, 2);
    int64_t count = axes.items ? axes.count : sizes.rank;
    npu_node_axes(s->node, axes, sizes.rank);
    npu_need_known_inputs(s, 1);
    if (pads.count != 2 * count)
        NPU_INVALID(s, "it has %" PRId64 " amounts for %" PRId64 " axes; expected 2 for each",
                    pads.count, count);
    fill = fill && npu_edge_count(fill) ? PART("Reshape", npu_node_input_like(s->node, 2, x->type),
                                               npu_sizing_list(s, (npu_shape){0}))
                                        : NULL;
    if (npu_attr_float(s->node, "value", 0) != 0)
        fill = npu_sizing_scalar(s, x->type, npu_attr_float(s->node, "value", 0));
    for (int64_t i = 0; i < count; i++) {
        int axis = npu_node_axis(s->node, axes.items ? axes.items[i] : i, sizes.rank);
        if (!npu_dimension_is(pads.items[i], 0) || !npu_dimension_is(pads.items[count + i], 0))
            x = pad_axis(s, x, axis, &sizes.of[axis], pads.items[i], pads.items[count + i], fill);
    }
    npu_finish_as(s, 0, x, sizes);
}

const npu_size_rule npu_moving_rules[] = {
    {"Slice", slice, .sizes = 1 << 1 | 1 << 2},
    {"Concat", .apply = concat},
    {"Tile", tile, .sizes = 1 << 1},
    {"Pad", pad, .sizes = 1 << 1},
    {0},
};
