#include "compiler/sizes/sizing.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/ops/table.h"
#include "compiler/sizes/parts.h"

/* A bound from here on is only that of a type, and no memory should be planned for it. */
enum { UNBOUNDED = 1 << 24 };

static npu_sizes sizes_of(const npu_edge *edge)
{
    npu_sizes sizes = {.rank = edge->shape.rank};
    for (int d = 0; d < sizes.rank; d++)
        sizes.of[d] = edge->counted[d] ? edge->counted[d]
                                       : npu_dimension_number(edge->graph, edge->shape.dims[d]);
    return sizes;
}

npu_sizes npu_input_sizes(const npu_sizing *s, size_t input)
{
    return sizes_of(npu_node_input(s->node, input));
}

npu_shape npu_sizes_bound(const npu_sizes *sizes)
{
    npu_shape shape = {.rank = sizes->rank};
    for (int d = 0; d < sizes->rank; d++)
        shape.dims[d] = sizes->of[d]->most;
    return shape;
}

npu_size npu_sizes_product(const npu_sizing *s, const npu_sizes *sizes, int first, int end)
{
    npu_size product = KNOWN(1);
    for (int d = first; d < end; d++)
        product = TIMES(product, sizes->of[d]);
    return product;
}

void npu_sizes_append(const npu_sizing *s, npu_sizes *sizes, const npu_sizes *from, int first,
                      int end)
{
    for (int d = first; d < end; d++) {
        npu_check_rank(s->scope, (size_t)sizes->rank + 1);
        sizes->of[sizes->rank++] = from->of[d];
    }
}

const npu_size_limit *npu_limit_of(const npu_sizer *sizer, const npu_node *node, bool or_general)
{
    const npu_size_limit *general = NULL;
    /* Of the parts of a Unique, only this one makes the size that the user sees. */
    if (node->whole && !npu_node_is(node, "NonZero"))
        return NULL;
    for (size_t i = sizer->limits.count; i-- > 0;) {
        const npu_size_limit *limit = &sizer->limits.items[i];
        if (limit->pattern && npu_node_matches(node, NULL, limit->pattern, NULL))
            return limit;
        general = general || limit->pattern || !or_general ? general : limit;
    }
    return general;
}

npu_size npu_size_bounded(const npu_sizing *s, npu_size value, int64_t most)
{
    if (npu_dimension_is_number(value) && value->number < 0)
        NPU_INVALID(s, "it is given the size %" PRId64 "; expected 0 or more", value->number);
    if (npu_dimension_is_number(value))
        return value;
    most = npu_min(most, npu_max(value->most, 0));
    const npu_size_limit *limit = npu_limit_of(s->sizer, s->node, most >= UNBOUNDED);
    npu_size earlier = npu_dimension_as_limited(value);
    if (earlier && most >= UNBOUNDED && !(limit && limit->pattern))
        return earlier;
    if (limit && limit->most < most)
        return npu_dimension_limited(s->node, value, limit->most);
    if (most >= UNBOUNDED && !limit)
        NPU_UNSUPPORTED(s, "a size of its result depends on data, and the graph does not bound it; "
                           "give the most that it can be with --max-size N or --max-size NODE=N "
                           "(in C and Python, the option 'max_size')");
    return npu_dimension_checked(s->node, value, 0, most, "its size");
}

npu_size npu_size_agreed(npu_size a, npu_size b)
{
    if (npu_dimension_is_number(a) || npu_dimension_is_number(b))
        return npu_dimension_is_number(a) ? a : b;
    return b->most < a->most ? b : a;
}

npu_size npu_size_broadcast(const npu_sizing *s, npu_size a, npu_size b)
{
    if (npu_dimension_is(a, 1) || npu_dimension_is(b, 1))
        return npu_dimension_is(a, 1) ? b : a;
    if (npu_dimension_is_number(a) || npu_dimension_is_number(b))
        return npu_size_agreed(a, b);
    return npu_dimension_broadcast(s->node, a, b);
}

npu_size npu_broadcast_misfit(npu_size from, npu_size to)
{
    return TIMES(npu_dimension_offset(from, -1), MINUS(from, to));
}

void npu_need_known_axes(const npu_sizing *s, size_t input, unsigned axes)
{
    const npu_edge *x = npu_node_optional(s->node, input);
    for (int d = 0; x && d < x->shape.rank; d++)
        if (axes >> d & 1 && x->counted[d])
            NPU_UNSUPPORTED(s,
                            "the size of axis %d of input %zu depends on data, and it needs that "
                            "size; make '%s' an output of the graph instead",
                            d, input, x->name);
}

void npu_need_known_inputs(const npu_sizing *s, size_t first)
{
    for (size_t i = first; i < s->node->inputs.count; i++)
        npu_need_known_axes(s, i, ~0U);
}

npu_node *npu_sizing_part(const npu_sizing *s, const char *type, npu_edge *const *inputs,
                          size_t count)
{
    npu_node *part = npu_build_part(s->node, type, inputs, count, NULL);
    part->takes_bounds = true;
    part->row = npu_operator_named(type);
    for (const npu_operator *row = npu_sizing_operators; row->name; row++)
        part->row = strcmp(row->name, type) == 0 ? row : part->row;
    return part;
}

npu_edge *npu_sizing_infer(const npu_sizing *s, npu_node *part)
{
    s->sizer->infer(part, s->sizer->user);
    return part->outputs.items[0];
}

npu_edge *npu_sizing_infer_with(const npu_sizing *s, npu_node *part, const char *name,
                                int64_t value)
{
    npu_set_int(part, name, value);
    return npu_sizing_infer(s, part);
}

static npu_edge *new_edge(const npu_sizing *s, const char *role)
{
    return npu_graph_new_edge(s->node->graph, npu_format(s->scope, "%s::%s%zu", s->node->label,
                                                         role, s->node->graph->edges.count));
}

npu_node *npu_sizing_clone(const npu_sizing *s, const npu_node *model, npu_edges inputs)
{
    npu_node *clone = npu_node_new(s->node->graph, model->domain, model->op_type, s->node->name);
    clone->whole = npu_node_origin(s->node);
    clone->label = s->node->label;
    clone->module = s->node->module;
    clone->row = model->row;
    clone->opset = model->opset;
    clone->attributes = model->attributes;
    clone->takes_bounds = true;
    for (size_t i = 0; i < inputs.count; i++)
        NPU_PUSH(s->scope, &clone->inputs, inputs.items[i]);
    for (size_t i = 0; i < model->outputs.count; i++) {
        npu_edge *output = i && !model->outputs.items[i] ? NULL : new_edge(s, model->op_type);
        NPU_PUSH(s->scope, &clone->outputs, output);
        if (output)
            output->producer = clone;
    }
    npu_sizing_infer(s, clone);
    return clone;
}

npu_node *npu_on_bounds(const npu_sizing *s)
{
    npu_node *copy = npu_sizing_clone(s, s->node, s->inputs);
    NPU_PUSH(s->scope, &s->node->parts, copy);
    s->node->traits = copy->traits;
    return copy;
}

npu_edge *npu_sizing_constant(const npu_sizing *s, npu_dtype type, npu_shape shape,
                              const void *elements)
{
    npu_edge *edge = new_edge(s, "constant");
    int64_t count = npu_shape_count(&shape);
    elements = npu_copy(s->scope, elements, (size_t)count, (size_t)npu_dtype_bytes(type));
    npu_set_weight(edge, shape, npu_ir_constant_borrow(s->scope, type, count, elements));
    return edge;
}

npu_edge *npu_sizing_list(const npu_sizing *s, npu_shape numbers)
{
    return npu_sizing_constant(s, NPU_I64, NPU_DIMS(numbers.rank), numbers.dims);
}

npu_edge *npu_sizing_scalar(const npu_sizing *s, npu_dtype type, double number)
{
    int64_t element = 0;
    npu_dtype held = type;
    if (!(s->node->row->traits & NPU_WIDE))
        held = type == NPU_I64 ? NPU_I32 : type == NPU_U64 ? NPU_U32 : type;
    if (npu_dtype_is_float(type))
        npu_convert_elements(&element, type, &number, NPU_F64, 1);
    else if (isfinite(number))
        npu_set_element_integer(&element, type, 0, (int64_t)number);
    else
        npu_set_element_integer(&element, type, 0,
                                number < 0        ? npu_dtype_min(held)
                                : held == NPU_U64 ? -1
                                                  : npu_dtype_max(held));
    return npu_sizing_constant(s, type, (npu_shape){0}, &element);
}

npu_edge *npu_sizing_tensor(const npu_sizing *s, npu_shape shape, const npu_size *elements)
{
    size_t count = (size_t)npu_shape_count(&shape);
    int64_t *numbers = NPU_NEW(s->scope, int64_t, count);
    npu_edges sources = {0};
    for (size_t i = 0; i < count; i++) {
        numbers[i] = elements[i]->number;
        npu_dimension_sources(elements[i], &sources);
    }
    if (!sources.count)
        return npu_sizing_constant(s, NPU_I64, shape, numbers);
    npu_node *part = npu_sizing_part(s, "Sizes", sources.items, sources.count);
    part->outputs.items[0]->shape = shape;
    part->outputs.items[0]->numbers = npu_copy(s->scope, elements, count, sizeof(npu_size));
    return npu_sizing_infer(s, part);
}

npu_edge *npu_fit(const npu_sizing *s, npu_edge *x, int axis, int64_t length)
{
    int64_t growth = length - x->shape.dims[axis];
    if (growth > 0)
        return PART("Pad", x, LIST(0, growth), NULL, LIST(axis));
    return growth ? PART("Slice", x, LIST(0), LIST(length), LIST(axis)) : x;
}

npu_edge *npu_fill_tail_with(const npu_sizing *s, npu_edge *x, int axis, npu_size size,
                             npu_edge *fill)
{
    if (npu_dimension_is(size, x->shape.dims[axis]))
        return x;
    return PART_ALONG(axis, "FillTail", x, SCALAR(size), fill);
}

npu_edge *npu_fill_tails(const npu_sizing *s, npu_edge *x, const npu_sizes *sizes, unsigned axes,
                         double fill)
{
    for (int d = 0; d < sizes->rank; d++)
        if (axes >> d & 1 && !npu_dimension_is_number(sizes->of[d]))
            x = npu_fill_tail_with(s, x, d, sizes->of[d],
                                   fill == 0 ? NULL : npu_sizing_scalar(s, x->type, fill));
    return x;
}

npu_edge *npu_fit_provided(const npu_sizing *s, npu_edge *x, int axis, npu_size size, npu_size zero)
{
    return npu_fill_tail_with(
        s, npu_fit(s, x, axis, size->most), axis,
        npu_dimension_provided(s->node, size, zero, "the sizes of its inputs do not agree"), NULL);
}

npu_edge *npu_conform(const npu_sizing *s, npu_edge *x, int axis, npu_size from, npu_size to)
{
    if (from == to || (npu_dimension_is_number(from) && npu_dimension_is_number(to)))
        return x;
    return npu_fit_provided(s, x, axis, to, MINUS(from, to));
}

npu_edge *npu_spread(const npu_sizing *s, npu_edge *x, const npu_sizes *from, const npu_sizes *to)
{
    for (int d = 0; d < from->rank; d++) {
        npu_size own = from->of[d], common = to->of[d + to->rank - from->rank];
        if (own == common || npu_dimension_is_number(own))
            continue;
        x = npu_dimension_is_number(common)
                ? npu_fit_provided(s, x, d, common, npu_broadcast_misfit(own, common))
                : npu_fit(s, x, d, common->most);
        if (npu_dimension_may_be(own, 1) && common->most > 1)
            x = PART_ALONG(d, "Spread", x, SCALAR(own));
    }
    return x;
}

void npu_finish_as(const npu_sizing *s, size_t output, npu_edge *y, npu_sizes sizes)
{
    npu_edge *result = npu_node_output(s->node, output);
    if (!result || !y->type)
        return;
    npu_edges inputs = {0};
    npu_sizes own = sizes_of(y);
    const npu_size_limit *limit = npu_limit_of(s->sizer, s->node, false);
    for (int d = 0; d < own.rank; d++) {
        npu_size size = sizes.of[d] ? sizes.of[d] : own.of[d];
        if (limit && !npu_dimension_is_number(size) && size->most > limit->most)
            size = npu_dimension_limited(s->node, size, limit->most);
        own.of[d] = npu_dimension_checked(s->node, size, 0, y->shape.dims[d], "its size");
        y = npu_fit(s, y, d, own.of[d]->most);
    }
    NPU_PUSH(s->scope, &inputs, y);
    for (int d = 0; d < own.rank; d++)
        npu_dimension_sources(own.of[d], &inputs);
    npu_node *part = npu_sizing_part(s, "Counted", inputs.items, inputs.count);
    part->outputs.items[0] = result;
    npu_sizing_infer(s, part);
    for (int d = 0; d < own.rank; d++)
        result->counted[d] = npu_dimension_is_number(own.of[d]) ? NULL : own.of[d];
}

void npu_finish_on_bounds(const npu_sizing *s, npu_sizes sizes)
{
    npu_edges results = npu_on_bounds(s)->outputs;
    for (size_t i = 0; i < results.count; i++)
        if (results.items[i])
            npu_finish_as(s, i, results.items[i], sizes);
}
