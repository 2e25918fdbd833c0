/* Padding and cropping. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { CONSTANT, EDGE, REFLECT, WRAP };
enum { MAX_PAD_PARTS = 1 << 12 };

/* Negative amounts crop. */
typedef struct {
    int64_t before[NPU_MAX_RANK], after[NPU_MAX_RANK];
} margins;

/* Leaves the margins that are still to add. */
static npu_value *crop(npu_lowering *l, npu_value *x, margins *m)
{
    for (int d = 0; d < x->shape.rank; d++) {
        int64_t start = npu_max(-m->before[d], 0);
        int64_t count = x->shape.dims[d] - start + npu_min(m->after[d], 0);
        if (count < x->shape.dims[d])
            x = npu_value_slice(l, x, d, start, count);
        m->before[d] = npu_max(m->before[d], 0);
        m->after[d] = npu_max(m->after[d], 0);
    }
    return x;
}

/* One copy, whose reads outside x give the number. */
static npu_value *pad_by_access(npu_lowering *l, npu_value *x, const margins *m, double number)
{
    npu_quantized q;
    if (number == 0 && npu_quantized_match(l, &q, x))
        return npu_quantized_value(l, &q, pad_by_access(l, q.codes, m, q.zero));
    npu_ir_op op = {.kind = NPU_IR_MAP};
    npu_shape shape = x->shape;
    npu_walk out = npu_walk_identity(shape.rank), in = out;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] += m->before[d] + m->after[d];
        in.origin[d] = -m->before[d];
        npu_step_dim(l, &op, shape.dims[d], NPU_IR_PARALLEL);
    }
    npu_value *y = npu_value_new(l, x->type, &shape, npu_order_of(l, x));
    op.output = npu_access_of(l, y->term->view, &shape, &out);
    op.result = npu_step_read(l, &op, npu_value_materialize(l, x), &in);
    op.inputs[0].pad = npu_step_pad_bits(x->type, number);
    npu_step_emit(l, &op);
    return y;
}

/* The longest view that gives the padded axis from `position` on, counted from x's first element,
 * up to `end`. */
static npu_value *part_at(npu_lowering *l, npu_value *x, npu_value *fill, int mode, int axis,
                          int64_t position, int64_t end)
{
    npu_shape shape = x->shape;
    int64_t size = shape.dims[axis];
    if (position == 0 && size)
        return x;
    shape.dims[axis] = (position < 0 ? 0 : end) - position;
    if (mode == CONSTANT)
        return npu_value_broadcast(l, fill, &shape);
    if (!size)
        NPU_INVALID(l, "axis %d is empty, so only a constant can pad it", axis);
    if (mode == EDGE || size == 1)
        return npu_value_broadcast(l, npu_value_slice(l, x, axis, position < 0 ? 0 : size - 1, 1),
                                   &shape);
    int64_t period = mode == WRAP ? size : 2 * size - 2,
            phase = (position % period + period) % period;
    bool backwards = mode == REFLECT && phase >= size - 1;
    int64_t start = backwards ? phase - (size - 1) : phase;
    int64_t count = npu_min(size - (mode == REFLECT) - start, shape.dims[axis]);
    return npu_value_slice(l, backwards ? npu_ops_flip(l, x, 1U << axis) : x, axis, start, count);
}

static npu_value *pad_by_parts(npu_lowering *l, npu_value *x, const margins *m, npu_value *fill,
                               int mode)
{
    for (int d = 0; d < x->shape.rank; d++) {
        if (!m->before[d] && !m->after[d])
            continue;
        NPU_VEC(npu_value *) parts = {0};
        int64_t end = x->shape.dims[d] + m->after[d];
        npu_value_share(l, x);
        for (int64_t at = -m->before[d]; at < end;
             at += parts.items[parts.count - 1]->shape.dims[d]) {
            if (parts.count == MAX_PAD_PARTS)
                NPU_UNSUPPORTED(l, "it repeats axis %d more than %d times", d, MAX_PAD_PARTS);
            npu_value *part = part_at(l, x, fill, mode, d, at, end);
            NPU_PUSH(l->scope, &parts, part);
        }
        x = npu_value_concat(l, parts.items, (int)parts.count, d);
    }
    return x;
}

static npu_value *pad(npu_lowering *l, npu_value *x, margins m, npu_value *fill, int mode)
{
    x = crop(l, x, &m);
    int padded = 0;
    for (int d = 0; d < x->shape.rank; d++)
        padded += m.before[d] || m.after[d];
    if (mode == CONSTANT && padded && padded <= NPU_IR_MAX_PADDED_AXES && npu_value_count(x) &&
        !npu_value_is_constant(l, x) && npu_value_is_constant(l, fill)) {
        double number = *npu_value_reals(l, fill, "input 'constant_value'");
        if (npu_dtype_is_float(x->type) || (number >= INT32_MIN && number <= INT32_MAX))
            return pad_by_access(l, x, &m, number);
    }
    return pad_by_parts(l, x, &m, fill, mode);
}

/* The axis that item i of a list concerns. */
static int listed_axis(const npu_node *node, npu_ints axes, int64_t i)
{
    return npu_node_axis(node, axes.items ? axes.items[i] : i, node->inputs.items[0]->shape.rank);
}

static int64_t count_listed(const npu_node *node, npu_ints axes, npu_ints amounts, int each)
{
    int rank = node->inputs.items[0]->shape.rank;
    npu_node_axes(node, axes, rank);
    int64_t count = axes.items ? axes.count : rank;
    if (amounts.count != each * count)
        NPU_INVALID(node, "it has %" PRId64 " amounts for %" PRId64 " axes; expected %d for each",
                    amounts.count, count, each);
    for (int64_t i = 0; i < amounts.count; i++)
        if (amounts.items[i] < -INT32_MAX || amounts.items[i] > INT32_MAX)
            NPU_UNSUPPORTED(node, "it has the amount %" PRId64 "; the limit is %d",
                            amounts.items[i], INT32_MAX);
    return count;
}

static npu_value *fill_value(npu_lowering *l)
{
    npu_dtype type = l->inputs[0]->type;
    if (!l->inputs[2] || !npu_value_count(l->inputs[2]))
        return npu_ops_cast(l, npu_value_scalar(l, NPU_F32, npu_attr_float(l->node, "value", 0)),
                            type);
    return npu_value_reshape(l, l->inputs[2], &(npu_shape){0});
}

static int mode_of(const npu_node *node)
{
    return npu_attr_choice(node, "mode", "constant edge reflect wrap");
}

/* A crop that passes the whole axis goes on into the constants on its other side. */
static void crop_into_margin(int64_t *own, int64_t *other, int64_t size)
{
    int64_t excess = npu_max(-*own - size, 0);
    *own += excess;
    *other -= excess;
}

static margins pad_margins(const npu_node *node)
{
    npu_ints pads = npu_node_need_ints(node, "pads", 1), axes = npu_node_ints(node, "axes", 3);
    int64_t count = count_listed(node, axes, pads, 2);
    margins m = {0};
    for (int64_t i = 0; i < count; i++) {
        m.before[listed_axis(node, axes, i)] = pads.items[i];
        m.after[listed_axis(node, axes, i)] = pads.items[count + i];
    }
    const npu_shape *shape = npu_input_shape(node, 0);
    for (int d = 0; mode_of(node) == CONSTANT && d < shape->rank; d++) {
        crop_into_margin(&m.before[d], &m.after[d], shape->dims[d]);
        crop_into_margin(&m.after[d], &m.before[d], shape->dims[d]);
    }
    return m;
}

static margins centered_margins(const npu_node *node)
{
    npu_ints sizes = npu_node_need_ints(node, "shape", 1), axes = npu_attr_ints(node, "axes");
    margins m = {0};
    for (int64_t i = count_listed(node, axes, sizes, 1); i-- > 0;) {
        int axis = listed_axis(node, axes, i);
        int64_t growth = sizes.items[i] - npu_input_shape(node, 0)->dims[axis];
        m.before[axis] = growth / 2;
        m.after[axis] = growth - growth / 2;
    }
    return m;
}

static void give_padded(npu_node *node, margins m)
{
    npu_shape shape = *npu_input_shape(node, 0);
    for (int d = 0; d < shape.rank; d++) {
        if (shape.dims[d] + npu_min(m.before[d], 0) + npu_min(m.after[d], 0) < 0)
            NPU_INVALID(node, "it crops more than the %" PRId64 " elements of axis %d",
                        shape.dims[d], d);
        shape.dims[d] += m.before[d] + m.after[d];
    }
    npu_give_shape(node, shape);
}

static void infer_pad(npu_node *node)
{
    const npu_edge *fill = npu_node_optional(node, 2);
    give_padded(node, pad_margins(node));
    mode_of(node);
    if (fill && npu_edge_count(fill))
        npu_need_type(node, 2, npu_input_type(node, 0));
    /* An old Pad's value is a float of its own. */
    if (npu_attr_float(node, "value", 0) == 0)
        node->traits |= fill ? NPU_MOVES : NPU_VIEW;
}

static npu_value *lower_pad(npu_lowering *l)
{
    return pad(l, l->inputs[0], pad_margins(l->node), fill_value(l), mode_of(l->node));
}

static void infer_center_crop_pad(npu_node *node)
{
    give_padded(node, centered_margins(node));
}

static npu_value *lower_center_crop_pad(npu_lowering *l)
{
    return pad(l, l->inputs[0], centered_margins(l->node), fill_value(l), CONSTANT);
}

// clang-format off
const npu_operator npu_pad_operators[] = {
    {"Pad", infer_pad, lower_pad, {1, 4, NPU_ANY_TYPE, 1}, "mode pads value", NPU_MIXES | NPU_KEEPS_MASKS,
     .data = 1 | 1 << 2},
    {"CenterCropPad", infer_center_crop_pad, lower_center_crop_pad, {2, 2, NPU_ANY_TYPE, 1}, "axes", .traits = NPU_MOVES},
    {0},
};
// clang-format on
