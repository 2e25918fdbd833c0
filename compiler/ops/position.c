/* Operators whose elements follow from their position. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static double integer_range_size(const npu_node *node)
{
    int64_t start = npu_node_int(node, 0, "start"), limit = npu_node_int(node, 1, "limit");
    int64_t step = npu_node_int(node, 2, "delta");
    uint64_t span =
        step > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t stride = step > 0 ? (uint64_t)step : 0 - (uint64_t)step;
    if (!step)
        NPU_INVALID(node, "its delta is 0");
    uint64_t count = (step > 0 ? start < limit : start > limit) ? (span - 1) / stride + 1 : 0;
    return (double)count;
}

static double float_range_size(const npu_node *node)
{
    double start = npu_node_real(node, 0, "start"), step = npu_node_real(node, 2, "delta");
    double count = ceil((npu_node_real(node, 1, "limit") - start) / step);
    if (!isfinite(count))
        NPU_INVALID(node, "its delta is 0, or a bound is not finite");
    return fmax(count, 0);
}

static void infer_range(npu_node *node)
{
    double count = npu_dtype_is_float(npu_input_type(node, 0)) ? float_range_size(node)
                                                               : integer_range_size(node);
    if (count > INT32_MAX)
        NPU_UNSUPPORTED(node, "it counts %.0f positions; the limit is %d", count, INT32_MAX);
    npu_give_shape(node, NPU_DIMS((int64_t)count));
}

static npu_value *lower_range(npu_lowering *l)
{
    const npu_node *node = l->node;
    npu_dtype type = npu_result(l)->type;
    int64_t count = npu_edge_count(npu_result(l));
    if (!npu_dtype_is_float(type))
        return npu_value_progression(l,
                                     (npu_progression){type, count, npu_node_int(node, 0, "start"),
                                                       npu_node_int(node, 2, "delta")});
    npu_value *steps = npu_value_positions(l, count, 0, 1);
    return npu_value_of(l, type, &steps->shape,
                        FMA(OP1(FROM_INT, steps->term), REAL(npu_node_real(node, 2, "delta")),
                            REAL(npu_node_real(node, 0, "start"))));
}

/* Compares each element's column with its row plus `k`. */
static npu_value *against_diagonal(npu_lowering *l, const npu_shape *shape, npu_value *k, int kind,
                                   bool column_first)
{
    npu_value *columns = npu_value_positions(l, shape->dims[shape->rank - 1], 1, 2);
    npu_value *rows = npu_value_positions(l, shape->dims[shape->rank - 2], 0, 2);
    npu_value *offset = npu_value_binary(l, NPU_IR_SUB, columns, rows);
    return npu_ops_compare(l, kind, column_first ? offset : k, column_first ? k : offset);
}

static npu_value *diagonal_number(npu_lowering *l, int64_t k)
{
    return npu_value_scalar(l, NPU_I32, (double)npu_min(npu_max(k, INT32_MIN), INT32_MAX));
}

static void infer_trilu(npu_node *node)
{
    npu_need_type(node, 1, NPU_I64);
    npu_give_shape(node, *npu_node_need_rank(node, 0, "its input", 2, NPU_MAX_RANK));
}

static npu_value *lower_trilu(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *k = diagonal_number(l, 0);
    if (l->inputs[1])
        k = npu_value_reshape(l, l->inputs[1], &(npu_shape){0});
    npu_value *is_cut =
        against_diagonal(l, &x->shape, k, NPU_IR_LT, npu_attr_int(l->node, "upper", 1));
    return npu_ops_where(l, is_cut, npu_value_scalar(l, x->type, 0), x);
}

static void infer_eye_like(npu_node *node)
{
    npu_give(node, 0, npu_attr_type(node, "dtype", npu_input_type(node, 0)),
             *npu_node_need_rank(node, 0, "its input", 2, 2));
}

static npu_value *lower_eye_like(npu_lowering *l)
{
    const npu_edge *y = npu_result(l);
    npu_value *k = diagonal_number(l, npu_attr_int(l->node, "k", 0));
    return npu_ops_cast(l, against_diagonal(l, &y->shape, k, NPU_IR_EQ, true), y->type);
}

static int hot_axis(const npu_node *node)
{
    return npu_node_axis(node, npu_attr_int(node, "axis", -1), npu_input_shape(node, 0)->rank + 1);
}

static void infer_one_hot(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    double depth = trunc(npu_node_real(node, 1, "depth"));
    if (!(depth >= 0 && depth <= INT32_MAX))
        NPU_INVALID(node, "its depth is negative, or above %d", INT32_MAX);
    npu_node_need_shape(node, 2, "input 'values'", NPU_DIMS(2));
    npu_shape_insert(node->scope, &shape, hot_axis(node), (int64_t)depth);
    npu_give(node, 0, npu_input_type(node, 2), shape);
}

static npu_value *lower_one_hot(npu_lowering *l)
{
    npu_value *indices = npu_ops_cast(l, l->inputs[0], NPU_I32), *values = l->inputs[2];
    int rank = indices->shape.rank + 1, axis = hot_axis(l->node);
    int64_t depth = npu_result(l)->shape.dims[axis];
    if (l->node->opset >= 11)
        indices = npu_ops_from_end(l, indices, depth);
    indices = npu_ops_unsqueeze(l, indices, axis);
    npu_value *is_hot =
        npu_ops_compare(l, NPU_IR_EQ, indices, npu_value_positions(l, depth, axis, rank));
    return npu_ops_where(l, is_hot, npu_value_slice(l, values, 0, 1, 1),
                         npu_value_slice(l, values, 0, 0, 1));
}

// clang-format off
const npu_operator npu_position_operators[] = {
    {"Range", infer_range, lower_range, {3, 3, NPU_NUMBERS, 3}, "stash_type", .traits = NPU_WIDE | NPU_KEEPS_TYPES},
    {"Trilu", infer_trilu, lower_trilu, {1, 2, NPU_ANY_TYPE, 1}, "upper", .traits = NPU_MOVES},
    {"EyeLike", infer_eye_like, lower_eye_like, {1, 1, NPU_ANY_TYPE, 1}, "dtype k", .described = 1},
    {"OneHot", infer_one_hot, lower_one_hot, {3, 3, NPU_NUMBERS, 1}, "axis", NPU_MOVES, .data = 1 << 2,
     .settings = 1 | 1 << 1},
    {0},
};
// clang-format on
