#include "compiler/graph/build.h"

#include <string.h>
#include <xxhash.h>

#include "base/elements.h"
#include "compiler/graph/node.h"

npu_node *npu_build_node(npu_graph *graph, const char *op_type, const char *name,
                         const char *const *inputs, const char *output)
{
    npu_node *node = npu_node_new(graph, "", op_type, name);
    for (; *inputs; inputs++)
        NPU_PUSH(graph->scope, &node->inputs, npu_graph_edge(graph, *inputs));
    NPU_PUSH(graph->scope, &node->outputs, npu_graph_edge(graph, output));
    NPU_PUSH(graph->scope, &graph->nodes, node);
    return node;
}

void npu_set_input(npu_node *node, size_t index, npu_edge *input)
{
    while (node->inputs.count <= index)
        NPU_PUSH(node->scope, &node->inputs, NULL);
    node->inputs.items[index] = input;
}

void npu_set_numbers(npu_node *node, const char *name, npu_attribute_kind kind, const void *items,
                     size_t count)
{
    bool is_float = kind == NPU_ATTRIBUTE_FLOAT || kind == NPU_ATTRIBUTE_FLOATS;
    items = npu_copy(node->scope, items, count, is_float ? sizeof(float) : sizeof(int64_t));
    NPU_PUSH(node->scope, &node->attributes, (npu_attribute){name, kind, count, .items = items});
}

void npu_set_int(npu_node *node, const char *name, int64_t value)
{
    npu_set_numbers(node, name, NPU_ATTRIBUTE_INT, &value, 1);
}

void npu_set_float(npu_node *node, const char *name, float value)
{
    npu_set_numbers(node, name, NPU_ATTRIBUTE_FLOAT, &value, 1);
}

void npu_set_dims(npu_node *node, const char *name, npu_shape values)
{
    npu_set_numbers(node, name, NPU_ATTRIBUTE_INTS, values.dims, (size_t)values.rank);
}

void npu_set_text(npu_node *node, const char *name, const char *value)
{
    npu_scope *scope = node->scope;
    npu_bytes text = {(const uint8_t *)npu_format(scope, "%s", value), strlen(value)};
    NPU_PUSH(scope, &node->attributes,
             (npu_attribute){name, NPU_ATTRIBUTE_STRING, 1,
                             .items = npu_copy(scope, &text, 1, sizeof text)});
}

void npu_set_graph(npu_node *node, const char *name, npu_graph *graph)
{
    NPU_PUSH(node->scope, &node->attributes,
             (npu_attribute){name, NPU_ATTRIBUTE_GRAPH, 1, .graph = graph});
}

const npu_attribute *npu_take_attribute(npu_node *node, const char *name)
{
    npu_attribute *found = npu_attribute_named(node->attributes, name);
    if (!found)
        return NULL;
    const npu_attribute *copy = npu_copy(node->scope, found, 1, sizeof *found);
    node->attributes.count--;
    memmove(found, found + 1, (size_t)(NPU_END(node->attributes) - found) * sizeof *found);
    return copy;
}

void npu_set_weight(npu_edge *edge, npu_shape shape, npu_ir_constant *elements)
{
    edge->is_weight = edge->is_constant = edge->is_fixed = true;
    edge->type = npu_ir_constant_type(elements);
    edge->shape = shape;
    edge->elements = elements;
}

const char *npu_build_tensor(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape,
                             const void *data)
{
    npu_scope *scope = graph->scope;
    size_t size = (size_t)npu_tensor_bytes(type, &shape);
    const void *copy = data ? npu_copy(scope, data, size, 1) : npu_alloc(scope, size, 1);
    npu_set_weight(npu_graph_edge(graph, name), shape,
                   npu_ir_constant_borrow(scope, type, npu_shape_count(&shape), copy));
    return name;
}

npu_edge *npu_build_ints(npu_graph *graph, const char *stem, npu_shape shape, const int64_t *values)
{
    npu_edge *edge = npu_graph_new_edge(graph, npu_format(graph->scope, "%s::constant", stem));
    npu_build_tensor(graph, edge->name, NPU_I64, shape, values);
    return edge;
}

const char *npu_build_seeded(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape,
                             double low, double high)
{
    npu_set_weight(npu_graph_edge(graph, name), shape,
                   npu_ir_constant_seeded(graph->scope, type, npu_shape_count(&shape),
                                          graph->seeds_used++, low, high));
    return name;
}

static npu_edge *declare(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape)
{
    npu_edge *edge = npu_graph_edge(graph, name);
    npu_declaration declared = {type, shape, {0}};
    for (int d = 0; d < shape.rank; d++)
        declared.names[d] = shape.dims[d] == NPU_OPEN ? "batch" : NULL;
    if (type)
        edge->declared = npu_copy(graph->scope, &declared, 1, sizeof declared);
    return edge;
}

void npu_build_input(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape)
{
    npu_edge *input = declare(graph, name, type, shape);
    input->is_input = true;
    NPU_PUSH(graph->scope, &graph->inputs, input);
}

void npu_build_output(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape)
{
    NPU_PUSH(graph->scope, &graph->outputs, declare(graph, name, type, shape));
}

void npu_graph_hash_outputs(npu_graph *graph)
{
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const char *name = graph->outputs.items[i]->name;
        graph->header.hash = XXH3_64bits_withSeed(name, strlen(name), graph->header.hash);
    }
}

void npu_graph_add_outputs(npu_graph *graph, npu_string_list names)
{
    for (size_t i = 0; i < names.count; i++) {
        if (!*names.items[i])
            NPU_INVALID(graph, "an extra output needs the name of a tensor");
        npu_build_output(graph, npu_format(graph->scope, "%s", names.items[i]), NPU_NO_TYPE,
                         (npu_shape){0});
    }
    if (names.count)
        npu_graph_hash_outputs(graph);
}

npu_node *npu_build_part(npu_node *whole, const char *op_type, npu_edge *const *inputs,
                         size_t count, npu_edge *output)
{
    npu_scope *scope = whole->scope;
    const char *dot = strrchr(op_type, '.');
    const char *domain = dot ? npu_format(scope, "%.*s", (int)(dot - op_type), op_type) : "";
    op_type = dot ? dot + 1 : op_type;
    npu_node *part = npu_node_new(whole->graph, domain, op_type, whole->name);
    part->whole = npu_node_origin(whole);
    part->label = whole->label;
    part->module = whole->module;
    part->opset = NPU_BUILT_OPSET;
    part->inputs = (npu_edges){npu_copy(scope, inputs, count, sizeof(npu_edge *)), count, count};
    if (!output) {
        output = npu_graph_new_edge(whole->graph, npu_format(scope, "%s::%s%zu", whole->label,
                                                             op_type, whole->parts.count));
        output->producer = part; /* so that a later part's rule can ask for its elements */
    }
    output->producer = output->producer ? output->producer : part;
    NPU_PUSH(scope, &part->outputs, output);
    NPU_PUSH(scope, &whole->parts, part);
    return part;
}
