#include "compiler/convert/editor.h"

#include <math.h>
#include <string.h>

#include <xxhash.h>

#include "base/elements.h"
#include "compiler/graph/order.h"

enum { BLOCKED_IR_VERSION = 10 };

static npu_edge *declare_like(const npu_editor *editor, const npu_edge *old)
{
    npu_edge *edge = npu_graph_edge(editor->to, old->name);
    edge->declared = old->declared;
    edge->is_input = old->is_input;
    return edge;
}

npu_editor npu_editor_open(const npu_graph *graph, int64_t least, int64_t opset)
{
    npu_scope *scope = graph->scope;
    npu_editor editor = {scope, graph, .to = npu_graph_new(scope, graph->name, 0)};
    npu_graph_header *header = &editor.to->header;
    *header = graph->header;
    header->opsets.count = header->opsets.capacity = 0;
    int64_t own = npu_graph_opset(graph, "");
    /* Parts are in no older form. */
    for (size_t i = 0; i < graph->nodes.count; i++)
        least = graph->nodes.items[i]->whole ? opset : least;
    if (least >= NPU_BLOCKED_OPSET && header->ir_version < BLOCKED_IR_VERSION)
        header->ir_version = BLOCKED_IR_VERSION;
    NPU_PUSH(scope, &header->opsets, (npu_opset){"", own < least ? opset : own});
    for (const npu_opset *at = graph->header.opsets.items; at < NPU_END(graph->header.opsets); at++)
        if (*at->domain)
            NPU_PUSH(scope, &header->opsets, *at);
    for (size_t i = 0; i < graph->edges.count; i++)
        npu_names_claim(scope, &editor.tensor_names, graph->edges.items[i]->name);
    for (size_t i = 0; i < graph->nodes.count; i++)
        npu_names_claim(scope, &editor.node_names, graph->nodes.items[i]->label);
    for (size_t i = 0; i < graph->inputs.count; i++)
        NPU_PUSH(scope, &editor.to->inputs, declare_like(&editor, graph->inputs.items[i]));
    for (size_t i = 0; i < graph->outputs.count; i++)
        NPU_PUSH(scope, &editor.to->outputs, declare_like(&editor, graph->outputs.items[i]));
    return editor;
}

void npu_editor_hash(const npu_editor *editor, const void *bytes, size_t size)
{
    editor->to->header.hash = XXH3_64bits_withSeed(bytes, size, editor->to->header.hash);
}

static const char *claim(npu_scope *scope, npu_names *taken, const char *stem, const char *suffix)
{
    return npu_names_claim(scope, taken, npu_format(scope, "%s_%s", stem, suffix));
}

const char *npu_editor_name(npu_editor *editor, const char *stem, const char *suffix)
{
    return claim(editor->scope, &editor->tensor_names, stem, suffix);
}

const char *npu_editor_tensor(npu_editor *editor, const char *stem, const char *suffix,
                              npu_dtype type, npu_shape shape, const void *data)
{
    if (data)
        npu_editor_hash(editor, data, (size_t)npu_tensor_bytes(type, &shape));
    return npu_build_tensor(editor->to, npu_editor_name(editor, stem, suffix), type, shape, data);
}

const char *npu_editor_constant(npu_editor *editor, const char *name, npu_shape shape,
                                npu_ir_constant *elements)
{
    npu_set_weight(npu_graph_edge(editor->to, name), shape, elements);
    return name;
}

const char *npu_editor_node(npu_editor *editor, const char *type, const char *stem,
                            const char *const *inputs, const char *output)
{
    npu_build_node(editor->to, type, claim(editor->scope, &editor->node_names, stem, type), inputs,
                   output);
    return output;
}

const char *npu_editor_step(npu_editor *editor, const char *type, const char *stem,
                            const char *suffix, const char *const *inputs)
{
    return npu_editor_node(editor, type, stem, inputs, npu_editor_name(editor, stem, suffix));
}

const char *npu_editor_cast(npu_editor *editor, const char *stem, const char *input, npu_dtype type)
{
    const char *name =
        npu_editor_step(editor, "Cast", stem, npu_dtype_name(type), NPU_NAMES(input));
    npu_set_int(npu_latest(editor->to), "to", type);
    return name;
}

/* A file's nodes need names of their own. A part has its whole's only if it is the first product.
 */
static const char *name_of_copy(npu_editor *editor, const npu_node *node)
{
    if (!node->whole)
        return node->label;
    npu_node *const *product = node->whole->parts.items;
    while (*product != node && !(*product)->macs)
        product++;
    return *product == node && node->macs
               ? node->label
               : npu_names_claim(editor->scope, &editor->node_names,
                                 npu_format(editor->scope, "%s::%s", node->label, node->op_type));
}

npu_node *npu_editor_copy(npu_editor *editor, const npu_node *node)
{
    npu_node *copy =
        npu_node_new(editor->to, node->domain, node->op_type, name_of_copy(editor, node));
    copy->whole = node->whole;
    copy->overload = node->overload;
    copy->module = node->module;
    copy->custom = node->custom;
    copy->row = node->row;
    copy->choices = node->choices;
    for (size_t i = 0; i < node->attributes.count; i++)
        NPU_PUSH(editor->scope, &copy->attributes, node->attributes.items[i]);
    for (size_t i = 0; i < node->outputs.count; i++) {
        NPU_PUSH(editor->scope, &copy->outputs, NULL);
        /* Nothing else may say what a kernel gives. */
        if (node->custom && node->outputs.items[i])
            declare_like(editor, node->outputs.items[i]);
    }
    return copy;
}

void npu_editor_set_input(npu_node *copy, size_t index, const char *name)
{
    npu_set_input(copy, index, npu_graph_edge(copy->graph, name));
}

float npu_editor_fit_half(float value)
{
    if (value == 0 || !isfinite(value))
        return value;
    return copysignf(fabsf(value) > NPU_LARGEST_HALF ? INFINITY : fmaxf(fabsf(value), 0x1p-24F),
                     value);
}

/* What was added between the parts of a node is a part of it too. */
static void join_parts(const npu_graph *graph)
{
    npu_node **latest = NULL;
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        if (!(*node)->whole)
            continue;
        for (; latest && latest < node && (*latest)->whole == (*node)->whole; latest++)
            latest[1]->whole = (*node)->whole;
        latest = node;
    }
}

npu_graph *npu_editor_finish(npu_editor *editor)
{
    npu_graph *graph = editor->to;
    npu_graph_order(graph);
    join_parts(graph);
    bool has_kernel = false;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        has_kernel |= node->custom != NULL;
        for (size_t i = 0; i < node->inputs.count; i++)
            if (node->inputs.items[i])
                npu_editor_hash(editor, node->inputs.items[i]->name,
                                strlen(node->inputs.items[i]->name));
    }
    /* Only a node with a kernel may still call one. */
    if (!has_kernel)
        graph->header.functions.count = 0;
    npu_graph_hash_outputs(graph);
    return graph;
}
