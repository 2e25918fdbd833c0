#include "compiler/lower/node.h"

#include "base/low_bit.h"
#include "compiler/lower/absorb.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/operator.h"
#include "compiler/lower/wide.h"

/* No operator looks further for an input or output that is absent. */
enum { SHORTEST_LIST = 9 };

npu_lowering *npu_lowering_new(npu_graph *graph)
{
    npu_scope *scope = graph->scope;
    npu_lowering *l = NPU_NEW(scope, npu_lowering, 1);
    *l = (npu_lowering){scope, graph, NPU_NEW(scope, npu_ir_graph, 1), .origin = NPU_IR_NONE};
    for (size_t i = 0; i < graph->edges.count; i++)
        if (graph->edges.items[i]->is_weight)
            l->weight_count += (double)npu_edge_count(graph->edges.items[i]);
    return l;
}

npu_lowered *npu_lowered_of(npu_lowering *l, const npu_edge *edge)
{
    while (l->tensors.count <= edge->index)
        NPU_PUSH(l->scope, &l->tensors, NULL);
    npu_lowered **lowered = &l->tensors.items[edge->index];
    if (!*lowered)
        *lowered = npu_copy(l->scope, &(npu_lowered){.origin = NPU_IR_NONE}, 1, sizeof **lowered);
    return *lowered;
}

npu_value *npu_lower_edge(npu_lowering *l, const npu_edge *edge)
{
    npu_lowered *lowered = npu_lowered_of(l, edge);
    if (lowered->value)
        return lowered->value;
    lowered->value = npu_value_constant(l, edge->name, &edge->shape, edge->elements);
    if (lowered->value->term->view)
        npu_value_storage(l, lowered->value)->is_weight = true;
    return lowered->value;
}

static void link_origins(npu_lowering *l, int32_t producer)
{
    if (producer == NPU_IR_NONE || producer == l->origin)
        return;
    if (l->origins.items[producer].consumer == NPU_IR_NONE)
        l->origins.items[producer].consumer = l->origin;
    if (l->origins.items[l->origin].producer == NPU_IR_NONE)
        l->origins.items[l->origin].producer = producer;
}

static npu_value **new_list(npu_lowering *l, int count)
{
    return NPU_NEW(l->scope, npu_value *, (size_t)npu_max(count, SHORTEST_LIST));
}

static void load_inputs(npu_lowering *l)
{
    l->input_count = (int)l->node->inputs.count;
    l->inputs = new_list(l, l->input_count);
    l->count = NULL;
    for (int i = 0; i < l->input_count; i++) {
        const npu_edge *input = l->node->inputs.items[i];
        if (!npu_reads_elements(l->node, (size_t)i))
            continue;
        l->inputs[i] = npu_lower_edge(l, input);
        link_origins(l, npu_lowered_of(l, input)->origin);
    }
}

static void end_fusion(npu_lowering *l, const npu_value *value)
{
    npu_term_list terms = npu_term_flatten(l, value->term);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i]->view)
            l->storages.items[terms.items[i]->view->storage]->ends_fusion = true;
}

static void hand_over(npu_lowering *l, const npu_edge *edge, npu_value *value, bool is_only_result)
{
    if (!value || value->type != npu_dtype_holder(edge->type) ||
        !npu_shape_equal(&value->shape, &edge->shape))
        NPU_UNSUPPORTED(l, "internal error: '%s' is not the %s %s that was inferred", edge->name,
                        npu_dtype_name(edge->type), npu_shape_text(&edge->shape).text);
    npu_origin *origin = &l->origins.items[l->origin];
    if (is_only_result)
        value = npu_contract_absorb(l, value);
    if (value->term->node != NPU_IR_NONE)
        origin->joined = value->term->node == l->origin ? NPU_IR_NONE : value->term->node;
    /* The dequantization of weights is part of the contraction that reads them. */
    origin->folded &= npu_value_is_constant(l, value) && value->term->kind != NPU_TERM_DEQUANTIZE;
    if (edge->handover != NPU_FUSED)
        npu_value_share_as(l, value, edge->layout ? *edge->layout : npu_order_of(l, value));
    if (edge->handover == NPU_STORED)
        end_fusion(l, value);
    npu_lowered *lowered = npu_lowered_of(l, edge);
    *lowered = (npu_lowered){value, l->count, l->origin, .state = lowered->state};
}

static bool is_wanted(const npu_lowering *l, const npu_edge *output)
{
    return l->keeps_all ? output && output->type : npu_edge_is_used(output);
}

static void lower_current(npu_scope *scope, void *user)
{
    (void)scope;
    npu_lowering *l = user;
    npu_edges outputs = l->node->outputs;
    load_inputs(l);
    l->output_count = (int)outputs.count;
    l->outputs = new_list(l, l->output_count);
    npu_value *first = npu_wide_lower(l);
    l->outputs[0] = first;
    size_t wanted = 0;
    for (size_t i = 0; i < outputs.count; i++)
        wanted += is_wanted(l, outputs.items[i]);
    for (size_t i = 0; i < outputs.count; i++)
        if (is_wanted(l, outputs.items[i]))
            hand_over(l, outputs.items[i], l->outputs[i], wanted == 1);
}

void npu_lower_node(npu_lowering *l, npu_node *node)
{
    npu_node *origin = npu_node_origin(node);
    if (!l->origins.count || l->origins.items[l->origins.count - 1].node != origin)
        NPU_PUSH(l->scope, &l->origins,
                 (npu_origin){origin, NPU_IR_NONE, NPU_IR_NONE, NPU_IR_NONE, .folded = true});
    l->node = node;
    l->origin = (int32_t)l->origins.count - 1;
    origin->refusal = npu_refusal_of(l->scope, lower_current, l);
    if (origin->refusal.status)
        npu_node_throw_refusal(origin);
}
