/* Operators that pick or place elements by their positions. */
#include <inttypes.h>

#include "compiler/frontend/tflite/operator.h"

static npu_edge *build_slice(npu_tflite_op *op)
{
    npu_edge *starts = npu_tflite_listed(op, 1), *sizes = npu_tflite_listed(op, 2);
    npu_edge *is_rest = NODE("Equal", sizes, LIST(-1));
    return NODE("Slice", OPERAND(0), starts,
                NODE("Where", is_rest, LIST(INT32_MAX), NODE("Add", starts, sizes)));
}

/* Python's x[a:b:c, None, ..., i]. Each list has an item for each axis that is sliced. */
typedef struct {
    npu_shape places, axes, steps;
    npu_shape open_starts, open_ends; /* the farthest position, or 0 where one is given */
    npu_shape is_single;
    npu_shape added, dropped; /* axes */
} subscript;

static void append(npu_shape *list, int64_t item)
{
    list->dims[list->rank++] = item;
}

static subscript read_subscript(const npu_tflite_op *op)
{
    enum { OPEN_START, OPEN_END, ELLIPSIS, NEW_AXIS, SINGLE };
    npu_shape steps = npu_tflite_ints(op, 3, "strides");
    subscript s = {0};
    int origin = 0;
    for (int i = 0; i < steps.rank; i++) {
        if (OPTION(ELLIPSIS) >> i & 1) {
            origin = steps.rank;
            continue;
        }
        if (OPTION(NEW_AXIS) >> i & 1) {
            append(&s.added, i - origin);
            continue;
        }
        bool is_single = OPTION(SINGLE) >> i & 1, is_forward = is_single || steps.dims[i] > 0;
        int64_t far = is_forward ? INT32_MAX : INT32_MIN;
        append(&s.places, i);
        append(&s.axes, i - origin);
        append(&s.steps, is_single ? 1 : steps.dims[i]);
        append(&s.open_starts, OPTION(OPEN_START) >> i & 1 ? -1 - far : 0);
        append(&s.open_ends, OPTION(OPEN_END) >> i & 1 && !is_single ? far : 0);
        append(&s.is_single, is_single);
        if (is_single)
            append(&s.dropped, i - origin);
    }
    return s;
}

static npu_edge *bounds(npu_tflite_op *op, npu_edge *given, npu_shape open)
{
    npu_edge *farthest = npu_tflite_list(op, open);
    return NODE("Where", NODE("Equal", farthest, LIST(0)), given, farthest);
}

static npu_edge *slice(npu_tflite_op *op, npu_edge *x, const subscript *s)
{
    enum { ENDS_ARE_LENGTHS = 5 };
    npu_edge *places = npu_tflite_list(op, s->places);
    npu_edge *starts = NODE("Gather", npu_tflite_listed(op, 1), places);
    npu_edge *ends = NODE("Gather", npu_tflite_listed(op, 2), places);
    ends = bounds(op, OPTION(ENDS_ARE_LENGTHS) ? NODE("Add", starts, ends) : ends, s->open_ends);
    starts = bounds(op, starts, s->open_starts);
    if (s->dropped.rank) {
        npu_edge *next = NODE("Add", starts, LIST(1));
        next = NODE("Where", NODE("Equal", starts, LIST(INT32_MIN)), LIST(1), next);
        next = NODE("Where", NODE("Equal", next, LIST(0)), LIST(INT32_MAX), next);
        ends = NODE("Where", CAST(npu_tflite_list(op, s->is_single), NPU_BOOL), next, ends);
    }
    return NODE("Slice", x, starts, ends, npu_tflite_list(op, s->axes),
                npu_tflite_list(op, s->steps));
}

static npu_edge *build_strided_slice(npu_tflite_op *op)
{
    subscript s = read_subscript(op);
    npu_edge *x = OPERAND(0);
    x = s.added.rank ? NODE("Unsqueeze", x, npu_tflite_list(op, s.added)) : x;
    x = s.axes.rank ? slice(op, x, &s) : x;
    return s.dropped.rank ? NODE("Squeeze", x, npu_tflite_list(op, s.dropped)) : x;
}

static npu_edge *build_reverse(npu_tflite_op *op)
{
    npu_edge *axes = npu_tflite_listed(op, 1), *count = NODE("Shape", axes);
    npu_edge *back = NODE("Expand", LIST(-1), count);
    return NODE("Slice", OPERAND(0), back, NODE("Expand", LIST(INT32_MIN), count), axes, back);
}

/* The graph's operator wants the two axes first. */
static npu_edge *build_reverse_sequence(npu_tflite_op *op)
{
    enum { TIME, BATCH };
    npu_shape order = NPU_DIMS(OPTION(TIME), OPTION(BATCH)), inverse = {0};
    inverse.rank = npu_tflite_rank(op, 0, 2);
    if (order.dims[0] == order.dims[1] || (uint64_t)order.dims[0] >= (uint64_t)inverse.rank ||
        (uint64_t)order.dims[1] >= (uint64_t)inverse.rank)
        NPU_INVALID(op, "its axes are not two of its input's");
    for (int d = 0; d < inverse.rank; d++)
        if (d != order.dims[0] && d != order.dims[1])
            append(&order, d);
    for (int d = 0; d < inverse.rank; d++)
        inverse.dims[order.dims[d]] = d;
    npu_edge *x = npu_tflite_transpose(op, OPERAND(0), order);
    return npu_tflite_transpose(op, NODE("ReverseSequence", x, CAST(OPERAND(1), NPU_I64)), inverse);
}

static npu_edge *indices_of(npu_tflite_op *op, size_t input, npu_dtype least)
{
    npu_tflite_tensor *tensor = npu_tflite_input(op, input);
    npu_edge *indices = npu_tflite_stored(op, tensor);
    return npu_dtype_bytes(tensor->type) < npu_dtype_bytes(least) ? CAST(indices, least) : indices;
}

static npu_edge *build_gather(npu_tflite_op *op)
{
    enum { AXIS, BATCH_AXES };
    int64_t axis = OPTION(AXIS), batch_axes = OPTION(BATCH_AXES);
    if (!batch_axes)
        return WITH(NODE("Gather", OPERAND(0), indices_of(op, 1, NPU_I32)), "axis", axis);
    axis += axis < 0 ? npu_tflite_rank(op, 0, 1) : 0;
    batch_axes += batch_axes < 0 ? npu_tflite_rank(op, 1, 1) : 0;
    if (axis != batch_axes)
        NPU_UNSUPPORTED(op, "an axis that does not follow its batch_dims");
    npu_edge *tuples = NODE("Unsqueeze", indices_of(op, 1, NPU_I64), LIST(-1));
    return WITH(NODE("GatherND", OPERAND(0), tuples), "batch_dims", batch_axes);
}

static npu_edge *build_gather_tuples(npu_tflite_op *op)
{
    return NODE("GatherND", OPERAND(0), indices_of(op, 1, NPU_I64));
}

static npu_edge *build_scatter_tuples(npu_tflite_op *op)
{
    npu_edge *zeros = NODE("Expand", npu_tflite_scalar(op, npu_tflite_input(op, 1)->type, 0),
                           npu_tflite_listed(op, 2));
    npu_edge *y = NODE("ScatterND", zeros, indices_of(op, 0, NPU_I64), OPERAND(1));
    npu_set_text(npu_latest(op->graph), "reduction", "add");
    return y;
}

static npu_edge *build_embedding(npu_tflite_op *op)
{
    npu_tflite_tensor table = *npu_tflite_input(op, 1);
    npu_edge *rows = OPERAND(1), *indices = indices_of(op, 0, NPU_I32);
    if (npu_tflite_has_codes(&table) && npu_tflite_output(op, 0)->type == NPU_F32) {
        /* As in a dynamic product, these are int8 and symmetric, whatever the file says. */
        rows = table.type == NPU_U8 ? CAST(rows, table.type = NPU_I8) : rows;
        table.zeros = NPU_NEW(op->scope, int64_t, (size_t)table.scale_count);
        rows = npu_tflite_dequantize(op, rows, &table);
    }
    return NODE("Gather", rows, indices);
}

/* A negative index is in no class. */
static npu_edge *build_one_hot(npu_tflite_op *op)
{
    enum { INDICES, DEPTH, ON, OFF };
    npu_dtype type = npu_tflite_input(op, INDICES)->type;
    npu_edge *indices = OPERAND(INDICES), *depth = OPERAND(DEPTH), *one = LIST(1);
    indices = NODE("Where", NODE("Less", indices, npu_tflite_scalar(op, type, 0)),
                   CAST(depth, type), indices);
    npu_edge *values =
        JOIN(0, NODE("Reshape", OPERAND(OFF), one), NODE("Reshape", OPERAND(ON), one));
    return WITH(NODE("OneHot", indices, depth, values), "axis", OPTION(0));
}

static npu_edge *build_nonzero(npu_tflite_op *op)
{
    return npu_tflite_transpose(op, npu_tflite_build_plain(op), NPU_DIMS(1, 0));
}

/* The one axis along which the update is shorter, as that of a cache of keys is. */
static int updated_axis(const npu_tflite_op *op)
{
    const npu_shape *whole = &npu_tflite_input(op, 0)->shape,
                    *part = &npu_tflite_input(op, 1)->shape;
    int axis = 0, count = 0;
    for (int d = npu_tflite_rank(op, 1, 1); d-- > 0;) {
        axis = whole->dims[d] != part->dims[d] ? d : axis;
        count += whole->dims[d] != part->dims[d];
    }
    if (count > 1)
        NPU_UNSUPPORTED(op, "an update that is shorter along %d axes", count);
    return axis;
}

/* The start is moved so that the update fits. */
static npu_edge *build_update_slice(npu_tflite_op *op)
{
    int axis = updated_axis(op);
    npu_shape line = {npu_tflite_rank(op, 1, 1), {1, 1, 1, 1, 1, 1, 1, 1}};
    int64_t length = npu_tflite_input(op, 1)->shape.dims[axis];
    npu_dtype type = npu_tflite_input(op, 2)->type;
    npu_edge *update = OPERAND(1);
    npu_edge *start = npu_tflite_clip(op, NODE("Gather", OPERAND(2), LIST(axis)), type, 0,
                                      (double)(npu_tflite_input(op, 0)->shape.dims[axis] - length));
    npu_edge *places =
        NODE("Range", npu_tflite_scalar(op, type, 0), npu_tflite_scalar(op, type, (double)length),
             npu_tflite_scalar(op, type, 1));
    line.dims[axis] = length;
    places = NODE("Reshape", NODE("Add", places, start), npu_tflite_list(op, line));
    places = NODE("Expand", places, NODE("Shape", update));
    op->fixes_shapes = true;
    return WITH(NODE("ScatterElements", OPERAND(0), places, update), "axis", axis);
}

static npu_edge *part_of_complex(npu_tflite_op *op, int part)
{
    if (!npu_tflite_input(op, 0)->is_complex)
        NPU_INVALID(op, "its input is not complex");
    return WITH(NODE("Gather", OPERAND(0), npu_tflite_scalar(op, NPU_I64, part)), "axis", -1);
}

static npu_edge *build_real_part(npu_tflite_op *op)
{
    return part_of_complex(op, 0);
}

static npu_edge *build_imaginary_part(npu_tflite_op *op)
{
    return part_of_complex(op, 1);
}

#define COMPLEX NPU_TFLITE_COMPLEX

// clang-format off
const npu_tflite_row npu_tflite_indexing_rows[] = {
    {"DYNAMIC_UPDATE_SLICE", build_update_slice,     "ScatterElements", 0,       0,  ""},
    {"EMBEDDING_LOOKUP",     build_embedding,        "Gather",          0,       0,  ""},
    {"GATHER",               build_gather,           "Gather GatherND", 0,       23, "ii"},
    {"GATHER_ND",            build_gather_tuples,    "GatherND",        0,       0,  ""},
    {"IMAG",                 build_imaginary_part,   "Gather",          COMPLEX, 0,  ""},
    {"ONE_HOT",              build_one_hot,          "OneHot",          0,       61, "i"},
    {"REAL",                 build_real_part,        "Gather",          COMPLEX, 0,  ""},
    {"REVERSE_SEQUENCE",     build_reverse_sequence, "ReverseSequence", 0,       87, "ii"},
    {"REVERSE_V2",           build_reverse,          "Slice",           0,       0,  ""},
    {"SCATTER_ND",           build_scatter_tuples,   "ScatterND",       0,       0,  ""},
    {"SLICE",                build_slice,            "Slice",           0,       0,  ""},
    {"STRIDED_SLICE",        build_strided_slice,    "Slice",           0,       32, "iiiiib"},
    {"WHERE",                build_nonzero,          "NonZero",         0,       0,  ""},
    {0},
};
// clang-format on
