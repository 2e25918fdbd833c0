#include "compiler/onnx/survey.h"

#include "compiler/ir/constant.h"
#include "compiler/onnx/branches.h"
#include "compiler/onnx/fold.h"
#include "compiler/onnx/lower.h"
#include "compiler/onnx/operator.h"
#include "compiler/onnx/ports.h"
#include "compiler/onnx/tensor.h"
#include "compiler/onnx/value.h"

typedef struct npu_surveyor {
    npu_lowering l;
    npu_survey *survey;
    bool tolerant;
} surveyor;

static npu_binding *binding_of(surveyor *s, const char *name)
{
    return npu_names_find(&s->l.tensors, name);
}

static void describe(surveyor *s, npu_survey_tensor *tensor, const npu_value *value)
{
    tensor->type = value->type;
    tensor->shape = value->shape;
    tensor->is_constant = npu_value_is_constant(&s->l, value);
}

static npu_survey_tensor *tensor_named(surveyor *s, const char *name)
{
    npu_scope *scope = s->l.scope;
    npu_survey_tensor *tensor = npu_names_find(&s->survey->by_name, name);
    if (tensor)
        return tensor;
    const npu_binding *binding = binding_of(s, name);
    tensor = NPU_NEW(scope, npu_survey_tensor, 1);
    *tensor =
        (npu_survey_tensor){name, s->survey->tensors.count, .is_output = binding->ports.count > 0};
    const Onnx__TensorProto *stored = binding->initializer;
    tensor->is_fixed = tensor->is_constant = stored != NULL;
    if (stored && npu_dtype_bytes((npu_dtype)stored->data_type)) {
        npu_tensor description = npu_onnx_describe(scope, stored);
        tensor->type = description.type;
        tensor->shape = description.shape;
    } else if (binding->value) {
        describe(s, tensor, binding->value);
    }
    *npu_names_place(scope, &s->survey->by_name, name) = tensor;
    NPU_PUSH(scope, &s->survey->tensors, tensor);
    return tensor;
}

static void connect(surveyor *s, npu_survey_node *node)
{
    const Onnx__NodeProto *proto = node->proto;
    node->inputs = NPU_NEW(s->l.scope, npu_survey_tensor *, proto->n_input);
    node->outputs = NPU_NEW(s->l.scope, npu_survey_tensor *, proto->n_output);
    for (size_t i = 0; i < proto->n_input; i++) {
        if (!*proto->input[i])
            continue;
        npu_survey_tensor *input = node->inputs[i] = tensor_named(s, proto->input[i]);
        size_t count = input->consumers.count;
        if (!count || input->consumers.items[count - 1] != node)
            NPU_PUSH(s->l.scope, &input->consumers, node);
        node->is_unchecked |= !input->type && !input->is_fixed;
    }
    for (size_t i = 0; i < proto->n_output; i++) {
        if (!*proto->output[i])
            continue;
        node->outputs[i] = tensor_named(s, proto->output[i]);
        node->outputs[i]->producer = node;
    }
}

static void note_results(surveyor *s, npu_survey_node *node)
{
    bool is_fixed = true;
    for (size_t i = 0; i < node->proto->n_input; i++)
        is_fixed &= !node->inputs[i] || node->inputs[i]->is_fixed;
    node->is_constant = true;
    for (size_t i = 0; i < node->proto->n_output; i++) {
        npu_survey_tensor *output = node->outputs[i];
        if (!output || !s->l.outputs[i])
            continue;
        describe(s, output, s->l.outputs[i]);
        output->is_fixed = is_fixed && output->is_constant;
        node->is_constant &= output->is_constant;
    }
}

static void lower(npu_scope *scope, void *user)
{
    surveyor *s = user;
    npu_lowering *l = &s->l;
    npu_survey_node *node = &s->survey->nodes[l->node];
    size_t first_step = l->steps.count;
    l->scope = scope;
    npu_lower_node(l, &l->nodes.items[l->node]);
    note_results(s, node);
    for (size_t i = first_step; i < l->steps.count && !node->is_constant; i++) {
        const npu_step *step = l->steps.items[i];
        node->macs += step->macs;
        if (step->macs)
            node->mac_type = l->storages.items[step->op.inputs[NPU_IR_A].buffer]->buffer.type;
    }
}

/* A symbolic first dimension is taken for the batch. */
static bool read_declaration(surveyor *s, npu_survey_tensor *tensor)
{
    npu_tensor declared = {.name = tensor->name};
    if (!npu_ports_declared(&s->l, &declared))
        return false;
    if (declared.shape.dims[0] < 0)
        declared.shape.dims[0] = s->l.graph->batch_size;
    if (npu_shape_count(&declared.shape) < 0)
        return false;
    tensor->type = declared.type;
    tensor->shape = declared.shape;
    return true;
}

static void assume_results(surveyor *s, const npu_survey_node *node)
{
    for (size_t i = 0; i < node->proto->n_output; i++) {
        npu_survey_tensor *output = node->outputs[i];
        if (!output || !read_declaration(s, output))
            continue;
        binding_of(s, output->name)->value = npu_value_varying(&s->l, output->type, &output->shape);
    }
}

static void survey_node(surveyor *s)
{
    npu_lowering *l = &s->l;
    npu_scope *scope = l->scope;
    npu_node *lowered = &l->nodes.items[l->node];
    npu_survey_node *node = &s->survey->nodes[l->node];
    *node = (npu_survey_node){lowered->proto, (size_t)l->node, lowered->label,
                              .type = npu_operator_name(l, lowered->proto)};
    connect(s, node);
    node->refusal = npu_operator_resolve(l, lowered);
    node->is_custom = lowered->custom != NULL;
    node->is_unchecked &= !node->refusal;
    if (!node->refusal && !node->is_unchecked) {
        npu_status status = npu_scope_run(scope->arena, scope->err, lower, s);
        l->scope = scope;
        if (status == NPU_OK)
            return;
        if (!s->tolerant || status == NPU_ERR_HOST)
            npu_check(scope, status);
        node->refusal = npu_format(scope, "%s", scope->err->message);
    }
    assume_results(s, node);
}

static void survey_graph(npu_scope *scope, void *user)
{
    surveyor *s = user;
    npu_lowering *l = &s->l;
    l->scope = scope;
    npu_choose_branches(l);
    npu_graph_resolve(l);
    if (!s->tolerant)
        npu_operator_resolve_all(l);
    npu_ports_open(l);
    const Onnx__GraphProto *graph = l->model->proto->graph;
    s->survey->model = l->model;
    s->survey->inputs = NPU_NEW(scope, npu_survey_tensor *, l->graph->inputs.count);
    for (size_t i = 0; i < l->graph->inputs.count; i++)
        s->survey->inputs[i] = tensor_named(s, l->graph->inputs.items[i].name);
    s->survey->nodes = NPU_NEW(scope, npu_survey_node, l->nodes.count);
    s->survey->node_count = l->nodes.count;
    for (l->node = 0; (size_t)l->node < l->nodes.count; l->node++)
        survey_node(s);
    l->node = NPU_IR_NONE;
    for (size_t i = 0; i < l->graph->inputs.count; i++)
        s->survey->inputs[i]->decides_shape = l->graph->inputs.items[i].fixed != NULL;
    for (size_t i = 0; i < graph->n_output; i++)
        tensor_named(s, npu_or_empty(graph->output[i]->name));
}

npu_survey *npu_onnx_survey(npu_scope *scope, const npu_onnx_model *model,
                            const npu_onnx_options *options, bool tolerant)
{
    surveyor *s = NPU_NEW(scope, surveyor, 1);
    *s = (surveyor){npu_lowering_of(scope, model, options), NPU_NEW(scope, npu_survey, 1),
                    .tolerant = tolerant};
    s->survey->surveyor = s;
    npu_lowering_check(scope, &s->l, npu_scope_run(scope->arena, scope->err, survey_graph, s));
    return s->survey;
}

npu_ir_constant *npu_survey_elements(npu_scope *scope, const npu_survey *survey,
                                     const npu_survey_tensor *tensor)
{
    npu_lowering *l = &survey->surveyor->l;
    l->scope = scope;
    npu_binding *binding = binding_of(survey->surveyor, tensor->name);
    return npu_value_elements(l, npu_lower_binding(l, binding, NPU_IR_NONE));
}
