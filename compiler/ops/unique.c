/* Unique, as other operators: a stable sort, and the places where the sorted rows change. The
 * macros use the `node` of the function around them. */
#include "compiler/ops/kit/parts.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* Each is a sort. */
enum { MAX_COLUMNS = 256 };

#define NEW(type, ...) NPU_PART(node, type, NULL, __VA_ARGS__)
#define OF(type, ...) NPU_OP(node, type, __VA_ARGS__)
#define SCALAR(number) npu_part_number(node, NPU_I64, (float)(number))
#define LIST(number) NPU_LIST(node, number)

static npu_edge *with(npu_node *part, const char *attribute, int64_t value)
{
    npu_set_int(part, attribute, value);
    return part->outputs.items[0];
}

static npu_edge *rising_order(npu_node *node, npu_edge *list)
{
    npu_edge *length = OF("Shape", list);
    npu_node *sort = NEW("TopK", list, length);
    npu_edge *order =
        npu_graph_new_edge(node->graph, npu_format(node->scope, "%s::order", node->label));
    order->producer = sort;
    NPU_PUSH(node->scope, &sort->outputs, order);
    npu_set_int(sort, "largest", 0);
    return order;
}

static npu_edge *places_of(npu_node *node, npu_edge *list)
{
    return npu_part_range(node, SCALAR(0), npu_part_size(node, list, 0));
}

/* By the last column first. */
static npu_edge *order_of_rows(npu_node *node, npu_edge *rows, int64_t columns)
{
    npu_edge *order = NULL;
    for (int64_t c = columns - 1; c >= 0; c--) {
        npu_edge *keys = npu_part_pick(node, rows, 1, (int)c);
        npu_edge *next = rising_order(node, order ? OF("Gather", keys, order) : keys);
        order = order ? OF("Gather", order, next) : next;
    }
    return order;
}

/* 1 for each sorted row that is not like the one before it. */
static npu_edge *changes(npu_node *node, npu_edge *sorted, npu_edge *places)
{
    npu_edge *before = OF("Gather", sorted, OF("Max", OF("Sub", places, SCALAR(1)), SCALAR(0)));
    npu_edge *unlike = npu_part_cast(node, OF("Not", OF("Equal", sorted, before)), NPU_I32);
    npu_edge *differs = with(NEW("ReduceMax", unlike, LIST(1)), "keepdims", 0);
    return OF("Max", differs, npu_part_cast(node, OF("Equal", places, SCALAR(0)), NPU_I32));
}

static npu_edge *rows_along(npu_node *node, npu_edge *x, int axis)
{
    npu_shape perm = {.rank = x->shape.rank};
    for (int d = 0; d < perm.rank; d++)
        perm.dims[d] = d ? d - (d <= axis) : axis;
    return OF("Flatten", npu_part_transpose(node, x, perm));
}

static void infer_unique(npu_node *node)
{
    npu_edge *x = npu_node_input(node, 0);
    bool has_axis = NPU_ATTR(node, "axis", INT);
    int axis = has_axis ? npu_node_own_axis(node, 0) : 0;
    npu_shape row = npu_shape_without(&x->shape, has_axis ? 1U << axis : ~0U);
    int64_t columns = npu_shape_count(&row);
    if (columns < 1 || columns > MAX_COLUMNS)
        NPU_UNSUPPORTED(node, "it compares slices of %" PRId64 " elements; expected 1 to %d",
                        columns, MAX_COLUMNS);
    for (int d = 0; has_axis && d < x->shape.rank; d++)
        if (d != axis && x->counted[d])
            NPU_UNSUPPORTED(node, "the size of the slices that it compares depends on data");
    npu_edge *data = has_axis ? x : OF("Reshape", x, LIST(-1));
    npu_edge *rows = has_axis ? rows_along(node, x, axis) : OF("Unsqueeze", data, LIST(1));
    npu_edge *order = order_of_rows(node, rows, columns), *places = places_of(node, order);
    npu_edge *is_first = changes(node, OF("Gather", rows, order), places);
    npu_edge *starts = OF("Squeeze", OF("NonZero", is_first), LIST(0));
    npu_edge *bounds = npu_part_concat(node, starts, OF("Shape", order), 0);
    npu_edge *counts = OF("Sub", OF("Slice", bounds, LIST(1), LIST(INT64_MAX)), starts);
    npu_edge *totals = npu_part_cast(node, OF("CumSum", is_first, SCALAR(0)), NPU_I64);
    npu_edge *inverse = OF("ScatterElements", places, order, OF("Sub", totals, SCALAR(1)));
    npu_edge *firsts = OF("Gather", order, starts);
    if (!npu_attr_int(node, "sorted", 1)) {
        npu_edge *met = rising_order(node, firsts);
        firsts = OF("Gather", firsts, met);
        counts = OF("Gather", counts, met);
        inverse = OF("Gather", OF("ScatterElements", met, met, places_of(node, met)), inverse);
    }
    npu_edge *results[] = {with(NEW("Gather", data, firsts), "axis", axis), firsts, inverse,
                           counts};
    for (size_t i = 0; i < NPU_COUNT(results); i++)
        if (npu_node_output(node, i))
            NPU_PART(node, "Identity", node->outputs.items[i], results[i]);
}

const npu_operator npu_unique_operators[] = {
    {"Unique",
     infer_unique,
     NULL,
     {1, 1, NPU_NUMBERS, 1},
     "axis sorted",
     .traits = NPU_KEEPS_TYPES},
    {0},
};
