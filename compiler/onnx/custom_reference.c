/* What a node with a kernel would compute without it. */
#include "compiler/ir/constant.h"
#include "compiler/onnx/custom.h"
#include "compiler/onnx/inline.h"
#include "compiler/onnx/value.h"

/* A constant of this size may be a shape or a scale, whose value a lowering needs. */
enum { MAX_GIVEN_ELEMENTS = 4096 };

typedef struct {
    npu_onnx_model model;
    npu_onnx_options options;
    const npu_ir_graph *graph;
} lone_node;

#define COPY(scope, message) npu_copy(scope, message, 1, sizeof *(message))

static Onnx__ValueInfoProto *port_of(npu_scope *scope, char *name, npu_dtype type)
{
    Onnx__TypeProto__Tensor tensor = ONNX__TYPE_PROTO__TENSOR__INIT;
    tensor.has_elem_type = true;
    tensor.elem_type = (int32_t)type;
    Onnx__TypeProto kind = ONNX__TYPE_PROTO__INIT;
    kind.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    kind.tensor_type = COPY(scope, &tensor);
    Onnx__ValueInfoProto port = ONNX__VALUE_INFO_PROTO__INIT;
    port.name = name;
    port.type = type ? COPY(scope, &kind) : NULL;
    return COPY(scope, &port);
}

/* With the value of a small constant, in the widest type of its kind. */
static npu_tensor given_input(npu_lowering *l, const char *name, npu_value *value)
{
    npu_tensor tensor = {name, value->type, value->shape, NULL};
    if (npu_value_count(value) > MAX_GIVEN_ELEMENTS || !npu_value_is_constant(l, value))
        return tensor;
    bool is_float = npu_dtype_is_float(value->type);
    tensor.type = is_float ? NPU_F64 : NPU_I64;
    tensor.data = is_float ? (void *)npu_value_reals(l, value, "an input")
                           : (void *)npu_value_ints(l, value, "an input");
    return tensor;
}

/* Each input gets a name of its own, since a node may take one tensor twice. */
static Onnx__GraphProto *graph_of_node(npu_lowering *l, npu_onnx_options *options)
{
    npu_scope *scope = l->scope;
    Onnx__NodeProto *node = COPY(scope, l->nodes.items[l->node].proto);
    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    npu_tensor *given = NPU_NEW(scope, npu_tensor, node->n_input);
    graph.n_node = 1;
    graph.node = COPY(scope, &node);
    graph.input = NPU_NEW(scope, Onnx__ValueInfoProto *, node->n_input);
    graph.output = NPU_NEW(scope, Onnx__ValueInfoProto *, node->n_output);
    node->input = npu_copy(scope, node->input, node->n_input, sizeof *node->input);
    for (int i = 0; i < l->input_count; i++) {
        if (!l->inputs[i])
            continue;
        node->input[i] = npu_format(scope, "%s#%d", node->input[i], i);
        given[graph.n_input] = given_input(l, node->input[i], l->inputs[i]);
        graph.input[graph.n_input++] = port_of(scope, node->input[i], l->inputs[i]->type);
    }
    for (size_t i = 0; i < node->n_output; i++)
        if (*node->output[i])
            graph.output[graph.n_output++] = port_of(scope, node->output[i], NPU_NO_TYPE);
    *options = (npu_onnx_options){.inputs = given,
                                  .input_count = graph.n_input,
                                  .narrows_float64 = true,
                                  .narrows_ports = true};
    return COPY(scope, &graph);
}

static void import_alone(npu_scope *scope, void *user)
{
    lone_node *job = user;
    job->model.proto = npu_inline_functions(scope, job->model.proto, NULL);
    job->graph = npu_onnx_import(scope, &job->model, &job->options);
}

const npu_ir_graph *npu_custom_reference(npu_lowering *l)
{
    lone_node job = {.model = *l->model};
    Onnx__ModelProto *proto = COPY(l->scope, l->model->proto);
    proto->graph = graph_of_node(l, &job.options);
    if (l->model->nested) {
        proto->functions = l->model->nested->functions;
        proto->n_functions = l->model->nested->n_functions;
    }
    job.model.proto = proto;
    npu_error error;
    npu_status status = npu_scope_run(l->scope->arena, &error, import_alone, &job);
    if (status == NPU_ERR_HOST)
        npu_throw(l->scope, status, "%s", error.message);
    for (size_t i = 0; job.graph && i < job.graph->outputs.count; i++)
        if (job.graph->outputs.items[i].is_counted)
            return NULL;
    return job.graph;
}
