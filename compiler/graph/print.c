#include "compiler/graph/print.h"

#include <inttypes.h>

#include "base/elements.h"
#include "compiler/graph/dimension.h"
#include "compiler/graph/node.h"

static void put_name(npu_text *text, const char *name)
{
    char shown[NPU_PRINTABLE_BYTES];
    while (*name) {
        name += npu_printable_character(shown, name);
        npu_text_put(text, shown);
    }
}

static void put_dimension(npu_text *text, const npu_dimension *dimension)
{
    npu_text_printf(text, "size%zu <= ", dimension->id);
}

static void put_type(npu_text *text, const npu_edge *edge)
{
    const npu_declaration *declared = edge->type ? NULL : edge->declared;
    if (!edge->type && !declared)
        return;
    const npu_shape *shape = declared ? &declared->shape : &edge->shape;
    npu_text_printf(text, ": %s[%s", npu_dtype_name(declared ? declared->type : edge->type),
                    shape->rank == NPU_OPEN ? "..." : "");
    for (int d = 0; d < shape->rank; d++) {
        npu_text_put(text, d ? ", " : "");
        if (edge->counted[d])
            put_dimension(text, edge->counted[d]);
        if (shape->dims[d] != NPU_OPEN)
            npu_text_printf(text, "%" PRId64, shape->dims[d]);
        else
            put_name(text, declared && declared->names[d] ? declared->names[d] : "?");
    }
    npu_text_put(text, "]");
}

static void put_tensor(npu_text *text, const npu_edge *edge)
{
    static const char *const HANDOVERS[] = {"", " shared", " stored"};
    npu_text_put(text, edge ? "%" : "_");
    if (!edge)
        return;
    put_name(text, edge->name);
    put_type(text, edge);
    npu_text_put(text, HANDOVERS[edge->handover]);
    for (int d = 0; edge->layout && d < edge->shape.rank; d++)
        npu_text_printf(text, "%s%d", d ? "" : " layout ", edge->layout->axes[d]);
}

static void put_names(npu_text *text, npu_edges edges)
{
    for (size_t i = 0; i < edges.count; i++) {
        npu_text_put(text, i ? ", " : "");
        npu_text_put(text, edges.items[i] ? "%" : "_");
        put_name(text, edges.items[i] ? edges.items[i]->name : "");
    }
}

/* A few elements are shown, since they are likely a shape or a scale. */
static void put_weight(npu_text *text, const npu_edge *edge)
{
    put_tensor(text, edge);
    if (!edge->elements || npu_edge_count(edge) > NPU_MAX_RANK)
        return;
    const void *bytes = npu_ir_constant_bytes(text->scope, edge->elements);
    for (int64_t i = 0; i < npu_edge_count(edge); i++) {
        npu_text_put(text, i ? ", " : " = ");
        if (npu_dtype_is_float(edge->type))
            npu_text_printf(text, "%g", npu_element_value(bytes, edge->type, i));
        else
            npu_text_printf(text, "%" PRId64, npu_element_integer(bytes, edge->type, i));
    }
}

static void begin_line(npu_text *text, size_t depth, const char *word)
{
    npu_text_put(text, "\n");
    npu_text_repeat(text, ' ', 2 * depth);
    npu_text_put(text, word);
}

static void put_body(npu_text *text, const npu_graph *graph, size_t depth);

static void put_attribute(npu_text *text, const npu_attribute *attribute, size_t depth)
{
    const char *value = attribute->reference ? npu_format(text->scope, "@%s", attribute->reference)
                                             : npu_attribute_text(text->scope, attribute);
    npu_text_put(text, " ");
    put_name(text, attribute->name);
    npu_text_put(text, "=");
    if (value) {
        put_name(text, value);
    } else if (attribute->kind == NPU_ATTRIBUTE_TENSOR) {
        put_weight(text, attribute->tensor);
    } else {
        npu_text_put(text, "{");
        put_body(text, attribute->graph, depth + 1);
        begin_line(text, depth, "}");
    }
}

static void put_node(npu_text *text, const npu_node *node, size_t depth)
{
    begin_line(text, depth, "");
    put_name(text, node->label ? node->label : *node->name ? node->name : "_");
    if (node->module) {
        npu_text_put(text, " in ");
        put_name(text, node->module);
    }
    npu_text_put(text, ": ");
    put_name(text, *node->domain ? node->type : node->op_type);
    npu_text_put(text, "(");
    put_names(text, node->inputs);
    npu_text_put(text, ")");
    for (size_t i = 0; i < node->attributes.count; i++)
        put_attribute(text, &node->attributes.items[i], depth);
    for (size_t i = 0; i < node->outputs.count; i++) {
        npu_text_put(text, i ? ", " : " -> ");
        put_tensor(text, node->outputs.items[i]);
    }
    if (node->refusal.status) {
        begin_line(text, depth + 1, "refused: ");
        put_name(text, node->refusal.message);
    }
}

static void put_body(npu_text *text, const npu_graph *graph, size_t depth)
{
    for (size_t i = 0; i < graph->inputs.count; i++) {
        begin_line(text, depth, "input ");
        put_tensor(text, graph->inputs.items[i]);
    }
    /* Until the nodes are in order, no consumer is listed. */
    for (size_t i = 0; i < graph->edges.count; i++) {
        const npu_edge *edge = graph->edges.items[i];
        if (edge->is_weight && (npu_edge_is_used(edge) || !graph->labels.count)) {
            begin_line(text, depth, "weight ");
            put_weight(text, edge);
        }
    }
    for (size_t n = 0; n < graph->nodes.count; n++)
        put_node(text, graph->nodes.items[n], depth);
    begin_line(text, depth, "output ");
    put_names(text, graph->outputs);
}

void npu_graph_print(npu_text *text, const npu_graph *graph)
{
    npu_text_put(text, "graph ");
    put_name(text, graph->name);
    put_body(text, graph, 1);
    npu_text_put(text, "\n");
}
