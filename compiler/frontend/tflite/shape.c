/* Operators that reshape, join, split, pad and fill. They move codes as they are. */
#include <inttypes.h>

#include "compiler/frontend/tflite/operator.h"

static npu_shape listed_option(const npu_tflite_op *op, int field)
{
    npu_flat_list list = npu_flat_items(op->options, field, NPU_I32);
    if (list.count > NPU_MAX_RANK)
        NPU_UNSUPPORTED(op, "%" PRId64 " axes", list.count);
    npu_shape values = {.rank = (int)list.count};
    for (int i = 0; i < values.rank; i++)
        values.dims[i] = npu_flat_int_at(list, i);
    return values;
}

static npu_edge *build_reshape(npu_tflite_op *op)
{
    const npu_tflite_tensor *given = npu_tflite_optional(op, 1);
    npu_shape option = listed_option(op, 0);
    /* Old files have the shape as an option, in which a lone 0 means a scalar. */
    option.rank -= option.rank == 1 && !option.dims[0];
    bool is_input = given && (given->shape.rank == 1 || !(given->elements || option.rank));
    npu_edge *shape = is_input ? npu_tflite_listed(op, 1) : npu_tflite_list(op, option);
    if (npu_tflite_input(op, 0)->is_complex)
        shape = JOIN(0, shape, LIST(2));
    return WITH(NODE("Reshape", OPERAND(0), shape), "allowzero", 1);
}

static npu_edge *build_squeeze(npu_tflite_op *op)
{
    npu_shape axes = listed_option(op, 0);
    for (int i = 0; npu_tflite_input(op, 0)->is_complex && i < axes.rank; i++)
        axes.dims[i] -= axes.dims[i] < 0;
    return NODE("Squeeze", OPERAND(0), axes.rank ? npu_tflite_list(op, axes) : NULL);
}

static npu_edge *build_with_list(npu_tflite_op *op)
{
    return NODE(op->row->main, OPERAND(0), npu_tflite_listed(op, 1));
}

static npu_edge *build_transpose(npu_tflite_op *op)
{
    npu_shape order = npu_tflite_ints(op, 1, "axes");
    for (int d = 0; d < order.rank; d++)
        order.dims[d] += order.dims[d] < 0 ? order.rank : 0;
    return order.rank ? npu_tflite_transpose(op, OPERAND(0), order) : OPERAND(0);
}

static bool have_same_codes(const npu_tflite_tensor *a, const npu_tflite_tensor *b)
{
    return !npu_tflite_has_codes(a) || !npu_tflite_has_codes(b) ||
           (a->scales[0] == b->scales[0] && a->zeros[0] == b->zeros[0]);
}

/* `new_axis` is NULL unless the parts are stacked. */
static npu_edge *join(npu_tflite_op *op, int64_t axis, npu_edge *new_axis)
{
    const npu_tflite_tensor *whole = npu_tflite_output(op, 0);
    npu_edge **parts = NPU_NEW(op->scope, npu_edge *, op->inputs.count);
    for (size_t i = 0; i < op->inputs.count; i++) {
        npu_tflite_tensor *part = npu_tflite_input(op, i);
        parts[i] = have_same_codes(part, whole)
                       ? OPERAND(i)
                       : npu_tflite_quantize(op, npu_tflite_real(op, part), whole);
        parts[i] = new_axis ? NODE("Unsqueeze", parts[i], new_axis) : parts[i];
    }
    return WITH(npu_tflite_node(op, "Concat", parts, op->inputs.count), "axis", axis);
}

static npu_edge *build_concatenation(npu_tflite_op *op)
{
    enum { AXIS, ACTIVATION };
    if (OPTION(ACTIVATION))
        NPU_UNSUPPORTED(op, "a fused activation");
    return join(op, OPTION(AXIS), NULL);
}

static npu_edge *build_pack(npu_tflite_op *op)
{
    enum { AXIS = 1 };
    return join(op, OPTION(AXIS), LIST(OPTION(AXIS)));
}

/* Gives a part for each output. */
static npu_edges split(npu_tflite_op *op, npu_edge *x, int64_t axis, npu_edge *sizes)
{
    return npu_tflite_split(op, x, axis, (int64_t)op->outputs.count, sizes);
}

static npu_edge *write_all(npu_tflite_op *op, npu_edges parts)
{
    for (size_t i = 0; i < parts.count; i++)
        npu_tflite_write(op, i, parts.items[i]);
    return NULL;
}

static npu_edge *build_split(npu_tflite_op *op)
{
    return write_all(op, split(op, OPERAND(1), npu_tflite_int(op, 0, "axes"), NULL));
}

/* A size of -1 is the rest. */
static npu_edge *build_split_by_sizes(npu_tflite_op *op)
{
    int64_t axis = npu_tflite_int(op, 2, "axes");
    npu_edge *x = OPERAND(0), *sizes = npu_tflite_listed(op, 1);
    npu_edge *whole = NODE("Gather", NODE("Shape", x), LIST(axis));
    npu_edge *rest = NODE("Sub", whole, NODE("Add", NODE("ReduceSum", sizes), LIST(1)));
    return write_all(
        op, split(op, x, axis, NODE("Where", NODE("Equal", sizes, LIST(-1)), rest, sizes)));
}

static npu_edge *build_unpack(npu_tflite_op *op)
{
    enum { AXIS = 1 };
    npu_edges parts = split(op, OPERAND(0), OPTION(AXIS), NULL);
    npu_edge *axes = LIST(OPTION(AXIS));
    for (size_t i = 0; i < parts.count; i++)
        npu_tflite_write(op, i, NODE("Squeeze", parts.items[i], axes));
    return NULL;
}

static npu_edge *build_pad(npu_tflite_op *op)
{
    npu_edge *fill = npu_tflite_optional(op, 2)
                         ? NODE("Reshape", OPERAND(2), npu_tflite_list(op, (npu_shape){0}))
                         : npu_tflite_zero(op, npu_tflite_output(op, 0));
    return NODE("Pad", OPERAND(0), npu_tflite_margins(op, 1), fill);
}

/* Unlike a reflection, this repeats the edge. */
static npu_edge *pad_symmetrically(npu_tflite_op *op, npu_edge *x)
{
    npu_edge *margins = npu_tflite_listed(op, 1), *back = LIST(-1);
    for (int d = 0, rank = npu_tflite_rank(op, 0, 1); d < rank; d++) {
        npu_edge *axis = LIST(d), *before = NODE("Gather", margins, LIST(2 * d));
        npu_edge *end = NODE("Sub", back, NODE("Gather", margins, LIST(2 * d + 1)));
        npu_edge *head = NODE("Slice", x, LIST(0), before, axis);
        x = JOIN(d, NODE("Slice", head, back, LIST(INT64_MIN), axis, back), x,
                 NODE("Slice", x, back, end, axis, back));
    }
    return x;
}

static npu_edge *build_mirror_pad(npu_tflite_op *op)
{
    enum { REFLECT, SYMMETRIC };
    if (OPTION(0) == SYMMETRIC)
        return pad_symmetrically(op, OPERAND(0));
    if (OPTION(0) != REFLECT)
        NPU_UNSUPPORTED(op, "mode %" PRId64, OPTION(0));
    npu_edge *y = NODE("Pad", OPERAND(0), npu_tflite_margins(op, 1));
    npu_set_text(npu_latest(op->graph), "mode", "reflect");
    return y;
}

static npu_edge *as_result(npu_tflite_op *op, npu_edge *integers)
{
    return CAST(integers, npu_tflite_output(op, 0)->type);
}

static npu_edge *build_shape(npu_tflite_op *op)
{
    npu_edge *shape = NODE("Shape", OPERAND(0));
    return as_result(
        op, npu_tflite_input(op, 0)->is_complex ? NODE("Slice", shape, LIST(0), LIST(-1)) : shape);
}

static npu_edge *build_rank(npu_tflite_op *op)
{
    return as_result(op, NODE("Size", NODE("Shape", OPERAND(0))));
}

static npu_edge *build_common_shape(npu_tflite_op *op)
{
    npu_edge *first = NODE("Expand", FLOAT(0), npu_tflite_listed(op, 0));
    return as_result(op, NODE("Shape", NODE("Expand", first, npu_tflite_listed(op, 1))));
}

static npu_edge *build_fill(npu_tflite_op *op)
{
    return NODE("Expand", OPERAND(1), npu_tflite_listed(op, 0));
}

static npu_edge *build_zeros(npu_tflite_op *op)
{
    return NODE("Expand", npu_tflite_zero(op, npu_tflite_output(op, 0)), NODE("Shape", OPERAND(0)));
}

#define COMPLEX NPU_TFLITE_COMPLEX

// clang-format off
const npu_tflite_row npu_tflite_shape_rows[] = {
    {"BROADCAST_ARGS", build_common_shape,     "Shape",      0,       0,  ""},
    {"BROADCAST_TO",   build_with_list,        "Expand",     0,       0,  ""},
    {"CONCATENATION",  build_concatenation,    "Concat",     0,       10, "ib"},
    {"EXPAND_DIMS",    build_with_list,        "Unsqueeze",  0,       0,  ""},
    {"FILL",           build_fill,             "Expand",     0,       0,  ""},
    {"MIRROR_PAD",     build_mirror_pad,       "Pad Concat", 0,       77, "b"},
    {"PACK",           build_pack,             "Concat",     0,       59, "ii"},
    {"PAD",            build_pad,              "Pad",        0,       0,  ""},
    {"PADV2",          build_pad,              "Pad",        0,       0,  ""},
    {"RANGE",          npu_tflite_build_plain, "Range",      0,       0,  ""},
    {"RANK",           build_rank,             "Size",       0,       0,  ""},
    {"RESHAPE",        build_reshape,          "Reshape",    COMPLEX, 17, "l"},
    {"SHAPE",          build_shape,            "Shape",      COMPLEX, 55, "b"},
    {"SPLIT",          build_split,            "Split",      0,       35, "i"},
    {"SPLIT_V",        build_split_by_sizes,   "Split",      0,       79, "i"},
    {"SQUEEZE",        build_squeeze,          "Squeeze",    COMPLEX, 30, "l"},
    {"TILE",           build_with_list,        "Tile",       0,       0,  ""},
    {"TRANSPOSE",      build_transpose,        "Transpose",  0,       0,  ""},
    {"UNPACK",         build_unpack,           "Split",      0,       64, "ii"},
    {"ZEROS_LIKE",     build_zeros,            "Expand",     0,       0,  ""},
    {0},
};
// clang-format on
