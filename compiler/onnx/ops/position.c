/* Operators whose elements follow from their position. */
#include "base/elements.h"
#include "compiler/ir/constant.h"
#include "compiler/onnx/ops/index.h"

typedef struct {
    npu_dtype type;
    int64_t count, start, step;
} progression;

static void fill_progression(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    const progression *p = context;
    for (int64_t i = 0; i < p->count; i++)
        npu_set_element_integer(elements, p->type, i,
                                (int64_t)((uint64_t)p->start + (uint64_t)i * (uint64_t)p->step));
}

static npu_value *progression_of(npu_lowering *l, progression p)
{
    if (p.count > INT32_MAX)
        NPU_UNSUPPORTED(l, "it counts %" PRId64 " positions; the limit is %d", p.count, INT32_MAX);
    npu_ir_constant *constant = npu_ir_constant_computed(
        l->scope, p.type, p.count, fill_progression, npu_copy(l->scope, &p, 1, sizeof p));
    return npu_value_constant(l, NULL, &(npu_shape){1, {p.count}}, constant);
}

npu_value *npu_ops_positions(npu_lowering *l, int64_t count, int axis, int rank)
{
    return npu_value_align(l, progression_of(l, (progression){NPU_I32, count, 0, 1}), axis, rank);
}

static npu_value *integer_range(npu_lowering *l)
{
    int64_t start = npu_node_int(l, 0, "start"), limit = npu_node_int(l, 1, "limit");
    int64_t step = npu_node_int(l, 2, "delta");
    uint64_t span =
        step > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t stride = step > 0 ? (uint64_t)step : 0 - (uint64_t)step;
    if (!step)
        NPU_INVALID(l, "its delta is 0");
    uint64_t count = (step > 0 ? start < limit : start > limit) ? (span - 1) / stride + 1 : 0;
    return progression_of(l, (progression){l->inputs[0]->type,
                                           count > INT64_MAX ? INT64_MAX : (int64_t)count, start,
                                           step});
}

static npu_value *lower_range(npu_lowering *l)
{
    npu_dtype type = l->inputs[0]->type;
    if (!npu_dtype_is_float(type))
        return integer_range(l);
    double start = npu_node_real(l, 0, "start"), step = npu_node_real(l, 2, "delta");
    double count = ceil((npu_node_real(l, 1, "limit") - start) / step);
    if (!isfinite(count))
        NPU_INVALID(l, "its delta is 0, or a bound is not finite");
    npu_value *steps = npu_ops_positions(l, (int64_t)fmin(fmax(count, 0), 0x1p62), 0, 1);
    return npu_value_of(l, type, &steps->shape,
                        FMA(OP1(FROM_INT, steps->term), REAL(step), REAL(start)));
}

/* Compares each element's column with its row plus `k`. */
static npu_value *against_diagonal(npu_lowering *l, const npu_shape *shape, npu_value *k, int kind,
                                   bool column_first)
{
    npu_value *columns = npu_ops_positions(l, shape->dims[shape->rank - 1], 1, 2);
    npu_value *rows = npu_ops_positions(l, shape->dims[shape->rank - 2], 0, 2);
    npu_value *offset = npu_value_binary(l, NPU_IR_SUB, columns, rows);
    return npu_ops_compare(l, kind, column_first ? offset : k, column_first ? k : offset);
}

static npu_value *diagonal_number(npu_lowering *l, int64_t k)
{
    return npu_value_scalar(l, NPU_I32, (double)npu_min(npu_max(k, INT32_MIN), INT32_MAX));
}

static npu_value *lower_trilu(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *k = diagonal_number(l, 0);
    npu_node_need_rank(l, x, "its input", 2, NPU_MAX_RANK);
    if (npu_node_optional(l, 1))
        k = npu_value_reshape(l, npu_node_input_like(l, 1, NPU_I64), &(npu_shape){0});
    npu_value *is_cut = against_diagonal(l, &x->shape, k, NPU_IR_LT, npu_attr_int(l, "upper", 1));
    return npu_ops_where(l, is_cut, npu_value_scalar(l, x->type, 0), x);
}

static npu_value *lower_eye_like(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *k = diagonal_number(l, npu_attr_int(l, "k", 0));
    npu_node_need_rank(l, x, "its input", 2, 2);
    npu_dtype type = npu_onnx_type(l->scope, npu_attr_int(l, "dtype", x->type), "dtype");
    return npu_ops_cast(l, against_diagonal(l, &x->shape, k, NPU_IR_EQ, true), type);
}

static npu_value *lower_one_hot(npu_lowering *l)
{
    npu_value *indices = npu_ops_cast(l, l->inputs[0], NPU_I32), *values = npu_node_input(l, 2);
    int rank = indices->shape.rank + 1, axis = npu_node_axis(l, npu_attr_int(l, "axis", -1), rank);
    double depth = trunc(npu_node_real(l, 1, "depth"));
    if (!(depth >= 0 && depth <= INT32_MAX))
        NPU_INVALID(l, "its depth is negative, or above %d", INT32_MAX);
    if (values->shape.rank != 1 || values->shape.dims[0] != 2)
        NPU_INVALID(l, "input 'values' has shape %s; expected 2",
                    npu_shape_text(&values->shape).text);
    if (l->opset >= 11)
        indices = npu_ops_from_end(l, indices, (int64_t)depth);
    indices = npu_ops_unsqueeze(l, indices, axis);
    npu_value *is_hot =
        npu_ops_compare(l, NPU_IR_EQ, indices, npu_ops_positions(l, (int64_t)depth, axis, rank));
    return npu_ops_where(l, is_hot, npu_value_slice(l, values, 0, 1, 1),
                         npu_value_slice(l, values, 0, 0, 1));
}

static npu_value *lower_size(npu_lowering *l)
{
    progression count = {NPU_I64, 1, npu_value_count(l->inputs[0]), 0};
    return npu_ops_squeeze(l, progression_of(l, count), 1);
}

// clang-format off
const npu_operator npu_position_operators[] = {
    {"Range", lower_range, {3, NPU_NUMBERS, 3}, .attributes = "stash_type"},
    {"Trilu", lower_trilu, {2, NPU_ANY_TYPE, 1}, .attributes = "upper"},
    {"EyeLike", lower_eye_like, {1, NPU_ANY_TYPE, 1}, .attributes = "dtype k"},
    {"OneHot", lower_one_hot, {3, NPU_NUMBERS, 1}, .attributes = "axis"},
    {"Size", lower_size, {1, NPU_ANY_TYPE, 1}, .attributes = ""},
    {0},
};
// clang-format on
