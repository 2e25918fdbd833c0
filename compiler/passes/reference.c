#include "compiler/passes/reference.h"

#include "compiler/graph/build.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/node.h"

typedef struct {
    const npu_compilation *c;
    const npu_node *node;
    const npu_ir_graph *ir;
} lone_node;

/* A small constant may be a shape or a scale, so its value is given. */
static npu_tensor given_input(const char *name, npu_edge *input)
{
    npu_tensor tensor = {name, input->type, input->shape, NULL};
    if (input->is_constant && npu_edge_count(input) <= NPU_FEW_ELEMENTS)
        tensor.data = (void *)npu_ir_constant_elements(input->graph->scope,
                                                       npu_edge_elements(input, "an input"));
    return tensor;
}

/* Each input gets a name of its own, since a node may take one tensor twice. */
static void compile_alone(npu_scope *scope, void *user)
{
    lone_node *job = user;
    const npu_node *node = job->node;
    npu_graph *graph = npu_graph_new(scope, node->graph->name, 0);
    graph->header = job->c->source->header;
    npu_node *copy = npu_node_new(graph, node->domain, node->op_type, node->name);
    copy->overload = node->overload;
    copy->attributes = node->attributes;
    NPU_PUSH(scope, &graph->nodes, copy);
    npu_tensor *given = NPU_NEW(scope, npu_tensor, node->inputs.count);
    for (size_t i = 0; i < node->inputs.count; i++) {
        npu_edge *input = node->inputs.items[i];
        const char *name = input ? npu_format(scope, "%s#%zu", input->name, i) : "";
        if (input) {
            given[graph->inputs.count] = given_input(name, input);
            npu_build_input(graph, name, input->type, input->shape);
        }
        NPU_PUSH(scope, &copy->inputs, npu_graph_edge(graph, name));
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
        const char *name = node->outputs.items[i] ? node->outputs.items[i]->name : "";
        if (*name)
            npu_build_output(graph, name, NPU_NO_TYPE, (npu_shape){0});
        NPU_PUSH(scope, &copy->outputs, npu_graph_edge(graph, name));
    }
    job->ir = job->c->compile(scope, graph,
                              &(npu_compile_options){.inputs = given,
                                                     .input_count = graph->inputs.count,
                                                     .narrows_float64 = true,
                                                     .narrows_ports = true});
}

const npu_ir_graph *npu_reference_of(const npu_compilation *c, const npu_node *node)
{
    lone_node job = {c, node, NULL};
    if (node->captures.count || npu_refusal_of(c->scope, compile_alone, &job).status)
        return NULL;
    for (size_t i = 0; i < job.ir->outputs.count; i++)
        if (job.ir->outputs.items[i].is_counted)
            return NULL;
    return job.ir;
}
