/* Sequences and optionals inside a graph. Their items are known when compiling, so they cost
 * nothing. An optional is a sequence of at most one item. */
#include "compiler/graph/build.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MAX_ITEMS = 1 << 12 };

static npu_edges items_of(const npu_node *node)
{
    const npu_edge *sequence = npu_node_input(node, 0);
    if (!sequence->is_sequence)
        NPU_INVALID(node, "input 0 is a tensor; expected a sequence");
    return sequence->items;
}

static npu_edges *give_sequence(npu_node *node)
{
    npu_edge *sequence = node->outputs.items[0];
    sequence->is_sequence = true;
    sequence->items = (npu_edges){0};
    return &sequence->items;
}

static void add_item(npu_node *node, npu_edges *items, npu_edge *item)
{
    if (items->count == MAX_ITEMS)
        NPU_UNSUPPORTED(node, "its sequence has more than %d items", MAX_ITEMS);
    NPU_PUSH(node->scope, items, item);
}

static npu_edge *integers(npu_node *node, npu_shape values)
{
    return npu_build_ints(node->graph, node->label, NPU_DIMS(values.rank), values.dims);
}

static npu_edge *reshaped(npu_node *node, npu_edge *x, npu_shape shape)
{
    npu_node *part = NPU_PART(node, "Reshape", NULL, x, integers(node, shape));
    if (!npu_shape_count(&shape))
        npu_set_int(part, "allowzero", 1);
    return part->outputs.items[0];
}

/* `slots` is how many places there are. Without the input it is the last. */
static size_t position_of(const npu_node *node, size_t input, size_t count, size_t slots)
{
    int64_t given =
        npu_node_optional(node, input) ? npu_node_int(node, input, "position") : (int64_t)slots - 1;
    int64_t position = given < 0 ? given + (int64_t)count : given;
    if (position < 0 || position >= (int64_t)slots)
        NPU_INVALID(node, "position %" PRId64 " is outside its sequence of %zu", given, count);
    return (size_t)position;
}

static void infer_construct(npu_node *node)
{
    npu_edges *items = give_sequence(node);
    for (size_t i = 0; i < node->inputs.count; i++)
        add_item(node, items, npu_node_input(node, i));
}

static void infer_insert(npu_node *node)
{
    npu_edges old = items_of(node), *items = give_sequence(node);
    size_t position = position_of(node, 2, old.count, old.count + 1);
    for (size_t i = 0; i <= old.count; i++)
        add_item(node, items,
                 i == position ? npu_node_input(node, 1) : old.items[i - (i > position)]);
}

static void infer_erase(npu_node *node)
{
    npu_edges old = items_of(node), *items = give_sequence(node);
    size_t position = position_of(node, 1, old.count, old.count);
    for (size_t i = 0; i < old.count; i++)
        if (i != position)
            add_item(node, items, old.items[i]);
}

static npu_edge *joined(npu_node *node, int64_t axis, bool is_new, npu_edge *output)
{
    npu_edges items = items_of(node);
    npu_edge **parts = npu_copy(node->scope, items.items, items.count, sizeof(npu_edge *));
    if (!items.count)
        NPU_INVALID(node, "its sequence is empty");
    for (size_t i = 0; is_new && i < items.count; i++) {
        npu_shape shape = parts[i]->shape;
        npu_shape_insert(node->scope, &shape, npu_node_axis(node, axis, shape.rank + 1), 1);
        parts[i] = reshaped(node, parts[i], shape);
    }
    npu_node *concat = npu_build_part(node, "Concat", parts, items.count, output);
    npu_set_int(concat, "axis", axis);
    return concat->outputs.items[0];
}

static void infer_concat(npu_node *node)
{
    npu_attr_need(node, "axis");
    joined(node, npu_attr_int(node, "axis", 0), npu_attr_int(node, "new_axis", 0),
           node->outputs.items[0]);
}

static void infer_at(npu_node *node)
{
    npu_edges items = items_of(node);
    npu_edge *position = npu_node_input(node, 1), *result = node->outputs.items[0];
    bool are_alike = true;
    for (size_t i = 1; i < items.count; i++)
        are_alike &= npu_shape_equal(&items.items[i]->shape, &items.items[0]->shape);
    if (position->is_constant || !are_alike) {
        NPU_PART(node, "Identity", result,
                 items.items[position_of(node, 1, items.count, items.count)]);
        return;
    }
    npu_edge *all = joined(node, 0, true, NULL);
    NPU_PART(node, "Gather", result, all, reshaped(node, position, (npu_shape){0}));
}

static void infer_length(npu_node *node)
{
    int64_t count = (int64_t)items_of(node).count;
    NPU_PART(node, "Identity", node->outputs.items[0],
             npu_build_ints(node->graph, node->label, (npu_shape){0}, &count));
}

static void infer_split(npu_node *node)
{
    npu_edge *x = npu_node_input(node, 0), *split = npu_node_optional(node, 1);
    npu_edges *items = give_sequence(node);
    int axis = npu_node_own_axis(node, 0);
    const int64_t *sizes = split ? npu_edge_ints(split, "input 'split'") : NULL;
    int64_t size = x->shape.dims[axis], start = 0,
            listed = split && split->shape.rank ? npu_edge_count(split) : -1;
    for (int64_t i = 0; listed < 0 ? start < size : i < listed; i++) {
        int64_t count = listed >= 0 ? sizes[i] : npu_min(sizes ? *sizes : 1, size - start);
        if (count < (listed < 0) || count > size - start)
            break;
        npu_edge *item =
            NPU_PART(node, "Slice", NULL, x, integers(node, NPU_DIMS(start)),
                     integers(node, NPU_DIMS(start + count)), integers(node, NPU_DIMS(axis)))
                ->outputs.items[0];
        if (!split && !npu_attr_int(node, "keepdims", 1))
            item = reshaped(node, item, npu_shape_without(&x->shape, 1U << axis));
        add_item(node, items, item);
        start += count;
    }
    if (start != size || (listed >= 0 && (int64_t)items->count != listed))
        NPU_INVALID(node, "its parts do not add up to the %" PRId64 " elements of axis %d", size,
                    axis);
}

static void infer_has_element(npu_node *node)
{
    const npu_edge *x = npu_node_optional(node, 0);
    int64_t has = x && (!x->is_optional || x->items.count);
    npu_set_int(NPU_PART(node, "Cast", node->outputs.items[0],
                         npu_build_ints(node->graph, node->label, (npu_shape){0}, &has)),
                "to", NPU_BOOL);
}

static void infer_optional(npu_node *node)
{
    infer_construct(node);
    node->outputs.items[0]->is_optional = true;
}

static void infer_get_element(npu_node *node)
{
    npu_edge *x = npu_node_input(node, 0);
    if (x->is_optional && !x->items.count)
        NPU_INVALID(node, "its optional is empty");
    NPU_PART(node, "Identity", node->outputs.items[0], x->is_optional ? x->items.items[0] : x);
}

// clang-format off
#define ON_SEQUENCES(name, infer, most, attributes) \
    {name, infer, NULL, {0, most, 0, 0}, attributes, .traits = NPU_ON_SEQUENCES}

const npu_operator npu_sequence_operators[] = {
    ON_SEQUENCES("SequenceEmpty", infer_construct, 0, "dtype"),
    ON_SEQUENCES("SequenceConstruct", infer_construct, NPU_MANY, ""),
    ON_SEQUENCES("SequenceInsert", infer_insert, 3, ""),
    ON_SEQUENCES("SequenceErase", infer_erase, 2, ""),
    ON_SEQUENCES("SequenceAt", infer_at, 2, ""),
    ON_SEQUENCES("SequenceLength", infer_length, 1, ""),
    ON_SEQUENCES("SplitToSequence", infer_split, 2, "axis keepdims"),
    ON_SEQUENCES("ConcatFromSequence", infer_concat, 1, "axis new_axis"),
    ON_SEQUENCES("Optional", infer_optional, 1, "type"),
    ON_SEQUENCES("OptionalHasElement", infer_has_element, 1, ""),
    ON_SEQUENCES("OptionalGetElement", infer_get_element, 1, ""),
    {0},
};
// clang-format on
