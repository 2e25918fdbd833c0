#include "compiler/onnx/graph.h"

#include <string.h>

#include "compiler/onnx/limits.h"

enum { UNNEEDED, NEEDED, OPEN, PLACED };

typedef struct {
    int32_t node;
    size_t next_input;
} frame;

typedef struct {
    npu_lowering *l;
    const Onnx__GraphProto *graph;
    uint8_t *state; /* of each node of the file */
    frame *stack;
} sorter;

static npu_binding *define(npu_lowering *l, const char *name, int32_t node)
{
    void **place = npu_names_place(l->scope, &l->tensors, npu_or_empty(name));
    if (*place && node != NPU_IR_NONE)
        NPU_INVALID(l, "tensor '%s' is defined twice; each needs a name of its own", name);
    if (!*place) {
        npu_binding fresh = {.defined_by = node, .producer = NPU_IR_NONE, .last_user = NPU_IR_NONE};
        *place = npu_copy(l->scope, &fresh, 1, sizeof fresh);
    }
    return *place;
}

void npu_graph_define(npu_lowering *l, const Onnx__GraphProto *graph, size_t first_node)
{
    if (first_node + graph->n_node > NPU_ONNX_MAX_NODES)
        NPU_UNSUPPORTED(l, "the graph has %zu nodes; the limit is %d", first_node + graph->n_node,
                        NPU_ONNX_MAX_NODES);
    for (size_t i = 0; i < graph->n_input; i++)
        define(l, graph->input[i]->name, NPU_IR_NONE);
    for (size_t i = 0; i < graph->n_initializer; i++)
        define(l, graph->initializer[i]->name, NPU_IR_NONE)->initializer = graph->initializer[i];
    for (size_t n = 0; n < graph->n_node; n++)
        for (size_t i = 0; i < graph->node[n]->n_output; i++)
            if (*graph->node[n]->output[i])
                define(l, graph->node[n]->output[i], (int32_t)(first_node + n));
}

static npu_binding *find(npu_lowering *l, const char *name)
{
    npu_binding *binding = npu_names_find(&l->tensors, npu_or_empty(name));
    if (binding)
        return binding;
    if (l->model->proto->graph->n_sparse_initializer)
        NPU_UNSUPPORTED(l, "tensor '%s' is undefined or sparse; store initializers dense",
                        npu_or_empty(name));
    NPU_INVALID(l, "tensor '%s' is used, but no input, initializer or node defines it",
                npu_or_empty(name));
}

static int32_t producer_of(const sorter *s, const char *name)
{
    return *name ? find(s->l, name)->defined_by : NPU_IR_NONE;
}

static void mark_needed(sorter *s, int32_t root)
{
    size_t depth = 0;
    if (root == NPU_IR_NONE || s->state[root] != UNNEEDED)
        return;
    s->state[root] = NEEDED;
    s->stack[depth++].node = root;
    while (depth) {
        const Onnx__NodeProto *node = s->graph->node[s->stack[--depth].node];
        for (size_t i = 0; i < node->n_input; i++) {
            int32_t producer = producer_of(s, node->input[i]);
            if (producer != NPU_IR_NONE && s->state[producer] == UNNEEDED) {
                s->state[producer] = NEEDED;
                s->stack[depth++].node = producer;
            }
        }
    }
}

static void append(npu_lowering *l, const Onnx__NodeProto *proto)
{
    int32_t index = (int32_t)l->nodes.count;
    npu_node node = {
        .proto = proto, .joined = NPU_IR_NONE, .producer = NPU_IR_NONE, .consumer = NPU_IR_NONE};
    for (size_t i = 0; i < proto->n_input; i++) {
        if (!*proto->input[i])
            continue;
        npu_binding *input = find(l, proto->input[i]);
        input->users += input->last_user != index;
        input->last_user = index;
        if (node.producer == NPU_IR_NONE)
            node.producer = input->producer;
        if (input->producer != NPU_IR_NONE &&
            l->nodes.items[input->producer].consumer == NPU_IR_NONE)
            l->nodes.items[input->producer].consumer = index;
    }
    for (size_t i = 0; i < proto->n_output; i++)
        if (*proto->output[i])
            find(l, proto->output[i])->producer = index;
    NPU_PUSH(l->scope, &l->nodes, node);
}

/* Depth first, so that a file already in order keeps it. */
static void place(sorter *s, int32_t root)
{
    size_t depth = 0;
    s->stack[depth++] = (frame){root, 0};
    s->state[root] = OPEN;
    while (depth) {
        frame *top = &s->stack[depth - 1];
        const Onnx__NodeProto *node = s->graph->node[top->node];
        if (top->next_input == node->n_input) {
            append(s->l, node);
            s->state[top->node] = PLACED;
            depth--;
            continue;
        }
        const char *input = node->input[top->next_input++];
        int32_t producer = producer_of(s, input);
        if (producer == NPU_IR_NONE || s->state[producer] == PLACED)
            continue;
        if (s->state[producer] == OPEN)
            NPU_INVALID(s->l, "the graph has a cycle: tensor '%s' depends on itself", input);
        s->state[producer] = OPEN;
        s->stack[depth++] = (frame){producer, 0};
    }
}

/* Named nodes go first, so that no made-up label takes a real one's place. */
static void label_nodes(npu_lowering *l)
{
    npu_names_claim(l->scope, &l->labels, "default");
    for (size_t n = 0; n < l->nodes.count; n++) {
        npu_node *node = &l->nodes.items[n];
        if (*npu_or_empty(node->proto->name))
            node->label = npu_names_claim(l->scope, &l->labels, node->proto->name);
    }
    for (size_t n = 0; n < l->nodes.count; n++) {
        npu_node *node = &l->nodes.items[n];
        if (!node->label)
            node->label = npu_names_claim(
                l->scope, &l->labels,
                npu_format(l->scope, "%s_%zu", npu_or_empty(node->proto->op_type), n));
    }
}

void npu_graph_resolve(npu_lowering *l)
{
    const Onnx__GraphProto *graph = l->model->proto->graph;
    if (!graph->n_output)
        NPU_INVALID(l, "the graph has no outputs");
    npu_graph_define(l, graph, 0);
    sorter s = {l, graph, NPU_NEW(l->scope, uint8_t, graph->n_node),
                NPU_NEW(l->scope, frame, graph->n_node)};
    for (size_t i = 0; i < graph->n_output; i++) {
        npu_binding *output = find(l, graph->output[i]->name);
        output->users++;
        NPU_PUSH(l->scope, &output->ports, (int32_t)i);
        mark_needed(&s, output->defined_by);
    }
    for (size_t n = 0; n < graph->n_node; n++)
        if (s.state[n] == NEEDED)
            place(&s, (int32_t)n);
    label_nodes(l);
}
