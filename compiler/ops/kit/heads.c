#include "compiler/ops/kit/heads.h"

#include <inttypes.h>

int64_t npu_head_width(const npu_node *node, const char *attribute, int64_t channels)
{
    int64_t heads = npu_attr_int(node, attribute, 0);
    if (heads < 1 || channels < 1 || channels % heads)
        NPU_INVALID(node, "'%s' is %" PRId64 "; expected a divisor of %" PRId64, attribute, heads,
                    channels);
    return channels / heads;
}

npu_edge *npu_part_split_heads(npu_node *whole, npu_edge *x, int64_t heads, int64_t width)
{
    x = NPU_OP(whole, "Reshape", x, NPU_LIST(whole, 0, 0, heads, width));
    return npu_part_transpose(whole, x, NPU_DIMS(0, 2, 1, 3));
}

npu_edge *npu_part_merge_heads(npu_node *whole, npu_edge *x)
{
    x = npu_part_transpose(whole, x, NPU_DIMS(0, 2, 1, 3));
    return NPU_OP(whole, "Reshape", x, NPU_LIST(whole, 0, 0, -1));
}

npu_edge *npu_part_whole(npu_node *whole, int64_t value)
{
    npu_node *part = npu_build_part(whole, "Constant", whole->inputs.items, 0, NULL);
    npu_set_int(part, "value_int", value);
    return npu_part_result(part);
}

npu_edge *npu_part_places(npu_node *whole, int64_t count)
{
    npu_edge *first = npu_part_whole(whole, 0);
    return npu_part_range(whole, first, npu_part_whole(whole, count));
}

npu_edge *npu_part_reshape(npu_node *whole, npu_edge *x, npu_shape shape)
{
    if (x->type && npu_shape_equal(&x->shape, &shape))
        return x;
    npu_node *part = NPU_PART(whole, "Reshape", NULL, x, npu_part_list(whole, shape));
    npu_set_int(part, "allowzero", 1);
    return npu_part_result(part);
}

npu_edge *npu_part_lengthen(npu_node *whole, npu_edge *x, int axis, int64_t count, float value)
{
    if (count <= 0)
        return x;
    npu_shape rest = x->shape;
    rest.dims[axis] = count;
    npu_edge *filling = npu_part_number(whole, x->type, value);
    return npu_part_concat(whole, x, NPU_OP(whole, "Expand", filling, npu_part_list(whole, rest)),
                           axis);
}

npu_edge *npu_part_and(npu_node *whole, npu_edge *x, npu_edge *y)
{
    return x && y ? NPU_OP(whole, "And", x, y) : x ? x : y;
}

npu_edge *npu_part_band(npu_node *whole, npu_edge *first, int64_t queries, int64_t keys,
                        int64_t left, int64_t right)
{
    npu_edge *key = npu_part_places(whole, keys), *seen = NULL;
    npu_edge *query =
        npu_part_reshape(whole, npu_part_places(whole, queries), NPU_DIMS(queries, 1));
    query = NPU_OP(whole, "Add", query, first);
    if (left >= 0)
        seen = NPU_OP(whole, "GreaterOrEqual", key,
                      NPU_OP(whole, "Sub", query, npu_part_whole(whole, left)));
    if (right >= 0) {
        npu_edge *latest = NPU_OP(whole, "Add", query, npu_part_whole(whole, right));
        seen = npu_part_and(whole, seen, NPU_OP(whole, "LessOrEqual", key, latest));
    }
    return seen;
}

void npu_refuse_attribute(const npu_node *node, const char *name)
{
    if (npu_attr_int(node, name, 0))
        NPU_UNSUPPORTED(node, "attribute '%s' is supported only as 0", name);
}

void npu_refuse_input(const npu_node *node, size_t input, const char *name)
{
    if (npu_node_optional(node, input))
        NPU_UNSUPPORTED(node, "input '%s' is not supported", name);
}
