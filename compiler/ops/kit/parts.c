#include "compiler/ops/kit/parts.h"

static void replace(npu_edges edges, const npu_edge *old, npu_edge *with)
{
    for (size_t i = 0; i < edges.count; i++)
        if (edges.items[i] == old)
            edges.items[i] = with;
}

void npu_part_gives(npu_node *whole, size_t output, npu_edge *result)
{
    npu_edge *own = npu_node_output(whole, output);
    for (size_t i = 0; own && i < whole->parts.count; i++) {
        replace(whole->parts.items[i]->inputs, result, own);
        replace(whole->parts.items[i]->outputs, result, own);
    }
}

static npu_node *add_constant(npu_node *whole)
{
    return npu_build_part(whole, "Constant", whole->inputs.items, 0, NULL);
}

npu_edge *npu_part_number(npu_node *whole, npu_dtype type, float value)
{
    npu_node *part = add_constant(whole);
    if (npu_dtype_is_float(type))
        npu_set_float(part, "value_float", value);
    else
        npu_set_int(part, "value_int", (int64_t)value);
    return type == NPU_F32 || type == NPU_I64 ? npu_part_result(part)
                                              : npu_part_cast(whole, npu_part_result(part), type);
}

npu_edge *npu_part_list(npu_node *whole, npu_shape values)
{
    npu_node *part = add_constant(whole);
    npu_set_dims(part, "value_ints", values);
    return npu_part_result(part);
}

npu_edge *npu_part_size(npu_node *whole, npu_edge *x, int axis)
{
    return npu_part_pick(whole, NPU_OP(whole, "Shape", x), 0, axis);
}

npu_edge *npu_part_range(npu_node *whole, npu_edge *first, npu_edge *end)
{
    return NPU_OP(whole, "Range", first, end, npu_part_number(whole, NPU_I64, 1));
}

static npu_edge *with_int(npu_node *part, const char *attribute, int64_t value)
{
    npu_set_int(part, attribute, value);
    return npu_part_result(part);
}

npu_edge *npu_part_cast(npu_node *whole, npu_edge *x, npu_dtype type)
{
    return with_int(NPU_PART(whole, "Cast", NULL, x), "to", type);
}

npu_edge *npu_part_transpose(npu_node *whole, npu_edge *x, npu_shape perm)
{
    npu_node *part = NPU_PART(whole, "Transpose", NULL, x);
    npu_set_dims(part, "perm", perm);
    return npu_part_result(part);
}

npu_edge *npu_part_slice(npu_node *whole, npu_edge *x, int axis, int64_t first, int64_t count)
{
    npu_edge *starts = NPU_LIST(whole, first), *ends = NPU_LIST(whole, first + count);
    return NPU_OP(whole, "Slice", x, starts, ends, NPU_LIST(whole, axis));
}

npu_edge *npu_part_pick(npu_node *whole, npu_edge *x, int axis, int index)
{
    npu_edge *at = npu_part_number(whole, NPU_I64, (float)index);
    return with_int(NPU_PART(whole, "Gather", NULL, x, at), "axis", axis);
}

npu_edge *npu_part_concat(npu_node *whole, npu_edge *a, npu_edge *b, int axis)
{
    return with_int(NPU_PART(whole, "Concat", NULL, a, b), "axis", axis);
}

npu_edge *npu_part_add(npu_node *whole, npu_edge *x, npu_edge *y)
{
    return y ? NPU_OP(whole, "Add", x, y) : x;
}
