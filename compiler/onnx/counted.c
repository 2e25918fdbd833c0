#include "compiler/onnx/counted.h"

#include "compiler/onnx/graph.h"
#include "compiler/onnx/node.h"
#include "compiler/onnx/ops/index.h"

/* Where the counted axis of an input goes in the result, or NPU_IR_NONE. */
typedef int axis_rule(npu_lowering *l, int input, int axis);

static npu_counted counted_input(const npu_lowering *l, int input)
{
    const npu_binding *binding =
        npu_names_find(&l->tensors, l->nodes.items[l->node].proto->input[input]);
    return l->inputs[input] ? binding->counted : (npu_counted){0};
}

/* The inputs that are not counted must broadcast along the axis. */
static int through_broadcast(npu_lowering *l, int input, int axis)
{
    int from_end = l->inputs[input]->shape.rank - axis, rank = 0;
    for (int i = 0; i < l->input_count; i++) {
        const npu_shape *shape = l->inputs[i] ? &l->inputs[i]->shape : &(npu_shape){0};
        if (!counted_input(l, i).count && shape->rank >= from_end &&
            shape->dims[shape->rank - from_end] != 1)
            return NPU_IR_NONE;
        rank = (int)npu_max(rank, shape->rank);
    }
    return rank - from_end;
}

static int through_transpose(npu_lowering *l, int input, int axis)
{
    npu_ints order = npu_attr_ints(l, "perm");
    int rank = l->inputs[input]->shape.rank;
    for (int d = 0; d < order.count; d++)
        if (npu_node_axis(l, order.items[d], rank) == axis)
            return d;
    return rank - 1 - axis;
}

static int through_squeeze(npu_lowering *l, int input, int axis)
{
    npu_ints listed = npu_node_ints(l, "axes", 1);
    unsigned axes = npu_node_axes(l, listed, l->inputs[input]->shape.rank);
    return !listed.count || axes >> axis & 1 ? NPU_IR_NONE
                                             : axis - __builtin_popcount(axes & ((1U << axis) - 1));
}

static int through_unsqueeze(npu_lowering *l, int input, int axis)
{
    npu_ints listed = npu_node_ints(l, "axes", 1);
    int rank = (int)npu_min(l->inputs[input]->shape.rank + listed.count, NPU_MAX_RANK);
    unsigned axes = npu_node_axes(l, listed, rank);
    for (int d = 0; d <= axis; d++)
        axis += (int)(axes >> d & 1);
    return axis;
}

/* The -1 of the new shape must stand for that axis alone. */
static int through_reshape(npu_lowering *l, int input, int axis)
{
    const npu_shape *shape = &l->inputs[input]->shape;
    npu_ints dims = npu_node_ints(l, "shape", 1);
    double sides[2] = {1, 1};
    int open = NPU_IR_NONE;
    for (int d = 0; d < dims.count; d++) {
        open = dims.items[d] == -1 ? d : open;
        sides[open != NPU_IR_NONE] *= d == open ? 1 : (double)dims.items[d];
    }
    return sides[0] == (double)npu_shape_product(shape, 0, axis) &&
                   sides[1] == (double)npu_shape_product(shape, axis + 1, shape->rank)
               ? open
               : NPU_IR_NONE;
}

static int through_slice(npu_lowering *l, int input, int axis)
{
    npu_ints listed = npu_node_ints(l, "axes", 3);
    bool is_cut = listed.count ? npu_node_axes(l, listed, l->inputs[input]->shape.rank) >> axis & 1
                               : axis < npu_node_ints(l, "starts", 1).count;
    return is_cut ? NPU_IR_NONE : axis;
}

static int own_axis(npu_lowering *l)
{
    return npu_node_axis(l, npu_attr_int(l, "axis", 0), l->inputs[0]->shape.rank);
}

static int through_split(npu_lowering *l, int input, int axis)
{
    (void)input;
    return own_axis(l) == axis ? NPU_IR_NONE : axis;
}

static int through_concat(npu_lowering *l, int input, int axis)
{
    for (int i = 0; i < l->input_count; i++)
        if (!counted_input(l, i).count)
            return NPU_IR_NONE;
    return through_split(l, input, axis);
}

static int through_gather(npu_lowering *l, int input, int axis)
{
    int indexed = own_axis(l);
    if (input)
        return indexed + axis;
    return axis == indexed ? NPU_IR_NONE
                           : axis + (axis > indexed ? npu_node_input(l, 1)->shape.rank - 1 : 0);
}

static int through_gather_nd(npu_lowering *l, int input, int axis)
{
    return input && axis >= npu_attr_int(l, "batch_dims", 0) && axis < l->inputs[1]->shape.rank - 1
               ? axis
               : NPU_IR_NONE;
}

static const struct {
    const char *operators;
    int inputs; /* how many, from the first, may be counted */
    axis_rule *rule;
} RULES[] = {
    {"Abs Add And Cast Ceil Clip Div Equal Exp Floor Greater GreaterOrEqual Identity Less "
     "LessOrEqual Log Max Min Mod Mul Neg Not Or Pow Reciprocal Relu Round Sigmoid Sqrt Sub Tanh "
     "Where",
     NPU_MANY, through_broadcast},
    {"Transpose", 1, through_transpose},
    {"Squeeze", 1, through_squeeze},
    {"Unsqueeze", 1, through_unsqueeze},
    {"Reshape", 1, through_reshape},
    {"Slice", 1, through_slice},
    {"Split", 1, through_split},
    {"Concat", NPU_MANY, through_concat},
    {"Gather", 2, through_gather},
    {"GatherND", 2, through_gather_nd},
};

/* `before` is an earlier counted input, or NPU_IR_NONE. */
static int result_axis(npu_lowering *l, int input, int axis, int before)
{
    for (size_t i = 0; i < NPU_COUNT(RULES); i++) {
        if (npu_word_index(RULES[i].operators, npu_operator_current(l)->name) == NPU_IR_NONE ||
            input >= RULES[i].inputs)
            continue;
        /* Those rules look at every input, and give the same for inputs that line up. */
        if (RULES[i].inputs == NPU_MANY && before != NPU_IR_NONE &&
            l->inputs[input]->shape.rank - axis ==
                l->inputs[before]->shape.rank - counted_input(l, before).axis)
            return l->counted.axis;
        return RULES[i].rule(l, input, axis);
    }
    return NPU_IR_NONE;
}

void npu_counted_set(npu_lowering *l, int axis, npu_value *count)
{
    l->counted = (npu_counted){count, axis};
}

void npu_counted_follow(npu_lowering *l)
{
    l->counted = (npu_counted){0};
    for (int i = 0, before = NPU_IR_NONE; i < l->input_count; i++) {
        npu_counted given = counted_input(l, i);
        if (!given.count)
            continue;
        int axis = result_axis(l, i, given.axis, before);
        if (axis == NPU_IR_NONE ||
            (l->counted.count && (l->counted.count != given.count || l->counted.axis != axis)))
            NPU_UNSUPPORTED(l,
                            "the size of axis %d of input %d depends on data, and it needs that "
                            "size; make '%s' an output of the graph instead",
                            given.axis, i, l->nodes.items[l->node].proto->input[i]);
        npu_counted_set(l, axis, given.count);
        before = i;
    }
}

/* Whether each element lies before the count, or NULL if the shape has no counted axis. A node's
 * traps are on its inputs, broadcast; those of a Gather only on its indices. */
static npu_term *is_in_use(npu_lowering *l, const npu_shape *shape)
{
    bool gathers = strcmp(npu_operator_current(l)->name, "Gather") == 0;
    for (int i = gathers; i < l->input_count; i++) {
        npu_counted given = counted_input(l, i);
        if (!given.count)
            continue;
        const npu_shape *own = &l->inputs[i]->shape;
        int axis = given.axis + shape->rank - own->rank;
        if (axis < 0 || shape->dims[axis] != own->dims[given.axis])
            continue;
        npu_value *places = npu_ops_positions(l, shape->dims[axis], axis, shape->rank);
        npu_value *count = npu_value_reshape(l, given.count, &(npu_shape){0});
        npu_term *place = npu_value_term(l, places, shape);
        return OP2(LT, place, npu_value_term(l, count, shape));
    }
    return NULL;
}

static npu_term *find_trap_in_tail(npu_lowering *l, npu_term *root)
{
    npu_term_list terms = npu_term_flatten(l, root);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i]->traps_in_tail)
            return terms.items[i];
    return NULL;
}

void npu_counted_spare_tail(npu_lowering *l, npu_term *term, const npu_shape *shape)
{
    npu_term *trap = find_trap_in_tail(l, term);
    npu_term *used = trap ? is_in_use(l, shape) : NULL;
    for (; trap; trap = find_trap_in_tail(l, term)) {
        trap->traps_in_tail = false;
        /* A test of 0 passes, as does a divisor of 1. */
        if (used)
            trap->operands[1] = CHOOSE(used, trap->operands[1], WHOLE(trap->kind != NPU_IR_TRAP));
        if (used && trap->kind == NPU_IR_TRAP && trap->operands[2]->kind != NPU_IR_CONST)
            trap->operands[2] = CHOOSE(used, trap->operands[2], WHOLE(1));
    }
}
