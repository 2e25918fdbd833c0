/* Lowers a graph node by node. */
#include "compiler/onnx/import.h"

#include "compiler/ir/assemble.h"
#include "compiler/ir/tabulate.h"
#include "compiler/ir/verify.h"
#include "compiler/onnx/branches.h"
#include "compiler/onnx/contract.h"
#include "compiler/onnx/counted.h"
#include "compiler/onnx/finish.h"
#include "compiler/onnx/lower.h"
#include "compiler/onnx/operator.h"
#include "compiler/onnx/ports.h"
#include "compiler/onnx/weights.h"
#include "compiler/onnx/wide.h"

npu_value *npu_lower_binding(npu_lowering *l, npu_binding *binding, int position)
{
    if (!binding->value)
        binding->value = npu_weights_load(l, binding->initializer, position);
    return binding->value;
}

static void load_inputs(npu_lowering *l, const Onnx__NodeProto *proto)
{
    l->input_count = (int)proto->n_input;
    while (l->input_count && !*proto->input[l->input_count - 1])
        l->input_count--;
    l->inputs = NPU_NEW(l->scope, npu_value *, proto->n_input);
    for (int i = 0; i < l->input_count; i++)
        if (*proto->input[i])
            l->inputs[i] = npu_lower_binding(l, npu_names_find(&l->tensors, proto->input[i]), i);
}

/* NULL for an output that nothing uses. */
static npu_binding *used_output(npu_lowering *l, const Onnx__NodeProto *proto, int index)
{
    const char *name = proto->output[index];
    npu_binding *binding = *name ? npu_names_find(&l->tensors, name) : NULL;
    return binding && binding->users ? binding : NULL;
}

/* A quantization that alone reads the result still goes with it, and stores the codes. */
static void end_fusion(npu_lowering *l, const npu_binding *binding, npu_value *value)
{
    const npu_node *user =
        binding->last_user == NPU_IR_NONE ? NULL : &l->nodes.items[binding->last_user];
    if (binding->users == 1 && user &&
        strcmp(npu_or_empty(user->proto->op_type), "QuantizeLinear") == 0)
        return;
    npu_term_list terms = npu_term_flatten(l, npu_value_share(l, value)->term);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i]->view)
            l->storages.items[terms.items[i]->view->storage]->ends_fusion = true;
}

static void bind(npu_lowering *l, npu_binding *binding, npu_value *value, bool is_only_output)
{
    npu_node *node = &l->nodes.items[l->node];
    if (is_only_output)
        value = npu_contract_absorb(l, value);
    if (value->term->node != NPU_IR_NONE)
        node->joined = value->term->node == l->node ? NPU_IR_NONE : value->term->node;
    /* The dequantization of weights is part of the contraction that reads them. */
    node->folded &= npu_value_is_constant(l, value) && value->term->kind != NPU_TERM_DEQUANTIZE;
    if (binding->users > 1 || !is_only_output)
        npu_value_share(l, value);
    if (l->options->boundaries && npu_names_find(l->options->boundaries, node->label))
        end_fusion(l, binding, value);
    binding->value = value;
    binding->counted = l->counted;
    npu_ports_write(l, binding);
}

void npu_lower_node(npu_lowering *l, npu_node *node)
{
    const Onnx__NodeProto *proto = node->proto;
    load_inputs(l, proto);
    npu_operator_check(l);
    npu_counted_follow(l);
    l->output_count = (int)proto->n_output;
    l->outputs = NPU_NEW(l->scope, npu_value *, proto->n_output);
    l->outputs[0] = npu_wide_lower(l);
    int used = 0;
    for (int i = 0; i < l->output_count; i++)
        used += used_output(l, proto, i) != NULL;
    node->folded = true;
    for (int i = 0; i < l->output_count; i++) {
        npu_binding *binding = used_output(l, proto, i);
        if (binding && !l->outputs[i] && !l->is_trial)
            NPU_UNSUPPORTED(l, "its output %d ('%s') is not supported", i, proto->output[i]);
        if (binding && l->outputs[i])
            bind(l, binding, l->outputs[i], used == 1);
    }
}

/* Those that are an input or an initializer. */
static void write_remaining_outputs(npu_lowering *l)
{
    const Onnx__GraphProto *proto = l->model->proto->graph;
    for (size_t i = 0; i < proto->n_output; i++) {
        if (l->graph->outputs.items[i].name)
            continue;
        npu_binding *binding = npu_names_find(&l->tensors, npu_or_empty(proto->output[i]->name));
        npu_lower_binding(l, binding, NPU_IR_NONE);
        npu_ports_write(l, binding);
    }
}

void npu_lower_nodes(npu_lowering *l)
{
    npu_choose_branches(l);
    npu_graph_resolve(l);
    npu_operator_resolve_all(l);
    npu_ports_open(l);
    for (l->node = 0; (size_t)l->node < l->nodes.count; l->node++)
        npu_lower_node(l, &l->nodes.items[l->node]);
    l->node = NPU_IR_NONE;
}

static void lower_graph(npu_scope *scope, void *user)
{
    npu_lowering *l = user;
    l->scope = scope;
    npu_lower_nodes(l);
    write_remaining_outputs(l);
    npu_weights_hash_files(l);
    npu_finish_graph(l);
    npu_ir_assemble_outputs(scope, l->graph);
    npu_ir_tabulate(scope, l->graph);
    npu_ir_verify(scope, l->graph);
}

npu_lowering npu_lowering_of(npu_scope *scope, const npu_onnx_model *model,
                             const npu_onnx_options *options)
{
    static const npu_onnx_options DEFAULTS = {0};
    npu_lowering l = {.model = model,
                      .options = options ? options : &DEFAULTS,
                      .graph = NPU_NEW(scope, npu_ir_graph, 1),
                      .node = NPU_IR_NONE};
    l.graph->name = model->name;
    l.graph->hash = model->hash;
    return l;
}

void npu_lowering_check(npu_scope *scope, const npu_lowering *l, npu_status status)
{
    if (status == NPU_OK)
        return;
    if (l->node != NPU_IR_NONE) {
        const npu_node *node = &l->nodes.items[l->node];
        /* A survey goes on past operators that have no row. */
        const char *type = node->row ? node->row->name : npu_or_empty(node->proto->op_type);
        npu_error_context(scope->err, "%s node '%s'", type, node->label);
    }
    const npu_onnx_model *model = l->model;
    npu_check(scope,
              npu_error_context(scope->err, "'%s'", model->path ? model->path : model->name));
}

npu_ir_graph *npu_onnx_import(npu_scope *scope, const npu_onnx_model *model,
                              const npu_onnx_options *options)
{
    npu_lowering l = npu_lowering_of(scope, model, options);
    npu_lowering_check(scope, &l, npu_scope_run(scope->arena, scope->err, lower_graph, &l));
    return l.graph;
}
