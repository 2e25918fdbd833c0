/* The operands of int8 products are quantized. So is each tensor on the way from one product to
 * another that would be in memory anyway. All else stays float, as softmax and layer normalization
 * need. */
#include "compiler/convert/plan.h"

#include <math.h>

#include "compiler/convert/half.h"
#include "compiler/convert/linear.h"
#include "compiler/convert/token_plan.h"
#include "compiler/directives/apply.h"
#include "compiler/lower/operator.h"

static bool varies(const npu_edge *tensor)
{
    return tensor && !tensor->is_fixed && npu_dtype_is_float(tensor->type);
}

static size_t varying_inputs(const npu_node *node)
{
    size_t count = 0;
    for (size_t i = 0; i < node->inputs.count; i++)
        count += varies(node->inputs.items[i]);
    return count;
}

static npu_operator_class classify(const npu_node *node)
{
    size_t varying = varying_inputs(node);
    if (!varying || !varies(node->outputs.items[0]))
        return NPU_OPERATOR_FLOAT;
    if (node->traits & NPU_PRODUCT)
        return node->macs && npu_dtype_is_float(node->mac_type) ? NPU_OPERATOR_LINEAR
                                                                : NPU_OPERATOR_FLOAT;
    if (node->traits & NPU_KEEPS_RANGE)
        return NPU_OPERATOR_MOVING;
    if (node->traits & NPU_MIXES)
        return NPU_OPERATOR_MIXING;
    if (node->traits & NPU_EPILOGUE && varying == 1 &&
        (node->traits & NPU_COMMUTES || varies(node->inputs.items[0])))
        return NPU_OPERATOR_EPILOGUE;
    return node->traits & NPU_CHAINS ? NPU_OPERATOR_ELEMENTWISE : NPU_OPERATOR_FLOAT;
}

/* As opposed to a bias, a bound or a list of scales. */
static bool is_data(const npu_conversion *plan, const npu_node *node, size_t input)
{
    npu_operator_class kind = plan->nodes[node->index].kind;
    size_t data_inputs = kind == NPU_OPERATOR_LINEAR ? 2 : 1;
    if (kind >= NPU_OPERATOR_ELEMENTWISE || node->row->data == NPU_ALL_INPUTS)
        data_inputs = node->inputs.count;
    return kind != NPU_OPERATOR_FLOAT && input < data_inputs && varies(node->inputs.items[input]);
}

static npu_tensor_plan *plan_of(const npu_conversion *plan, const npu_edge *tensor)
{
    return &plan->tensors[tensor->index];
}

static bool ends_fusion(const npu_edge *tensor)
{
    return tensor->consumers.count > 1 || tensor->is_output || npu_ends_fusion(tensor->producer);
}

/* Forwards. */
static void mark_derived(npu_conversion *plan, const npu_node *node)
{
    npu_operator_class kind = plan->nodes[node->index].kind;
    bool is_derived = kind != NPU_OPERATOR_FLOAT, follows_product = kind == NPU_OPERATOR_EPILOGUE;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        if (!is_data(plan, node, i))
            continue;
        is_derived &= !input->producer || plan_of(plan, input)->is_derived;
        follows_product &= plan_of(plan, input)->is_in_epilogue && !ends_fusion(input);
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
        if (!varies(node->outputs.items[i]))
            continue;
        plan_of(plan, node->outputs.items[i])->is_derived =
            is_derived || kind == NPU_OPERATOR_LINEAR;
        plan_of(plan, node->outputs.items[i])->is_in_epilogue =
            follows_product || kind == NPU_OPERATOR_LINEAR;
    }
}

static bool leads_to_codes(const npu_conversion *plan, const npu_node *node)
{
    for (size_t i = 0; i < node->outputs.count; i++) {
        const npu_tensor_plan *output =
            node->outputs.items[i] ? plan_of(plan, node->outputs.items[i]) : NULL;
        if (output && output->is_wanted && output->is_derived)
            return true;
    }
    return plan->nodes[node->index].kind == NPU_OPERATOR_LINEAR;
}

static bool is_stored_for(const npu_conversion *plan, const npu_edge *tensor,
                          npu_operator_class consumer)
{
    if (consumer < NPU_OPERATOR_ELEMENTWISE)
        return true;
    return tensor->producer &&
           (ends_fusion(tensor) ||
            plan->nodes[tensor->producer->index].kind == NPU_OPERATOR_MOVING ||
            (plan_of(plan, tensor)->is_in_epilogue && consumer != NPU_OPERATOR_EPILOGUE));
}

#define DEAR_FUNCTIONS "Sigmoid Tanh Softplus Mish Gelu Erf Elu Selu Celu Swish HardSwish LeakyRelu"

/* The result of a product of which alone the tensor is a function, or NULL. */
static const npu_edge *activated(const npu_conversion *plan, const npu_edge *tensor, int steps,
                                 bool *is_dear)
{
    const npu_node *node = tensor->producer;
    if (plan_of(plan, tensor)->is_in_epilogue)
        return tensor;
    if (!node || !steps || plan->nodes[node->index].kind < NPU_OPERATOR_ELEMENTWISE)
        return NULL;
    *is_dear |= npu_node_is(node, DEAR_FUNCTIONS);
    const npu_edge *source = NULL;
    for (npu_edge **input = node->inputs.items; input < NPU_END(node->inputs); input++) {
        if (!*input || (!varies(*input) && npu_edge_count(*input) == 1))
            continue;
        const npu_edge *own = varies(*input) ? activated(plan, *input, steps - 1, is_dear) : NULL;
        if (!own || (source && own != source))
            return NULL;
        source = own;
    }
    return source;
}

/* As codes, a feature map's activation is a lookup in its product's epilogue. As a part of the
 * residual sum it would take several times as long. */
static bool is_activated_branch(const npu_conversion *plan, const npu_node *node, size_t input)
{
    enum { MOST_STEPS = 4, FEATURE_MAP_RANK = 4 };
    const npu_edge *tensor = node->inputs.items[input];
    bool is_dear = false;
    if (!npu_node_is(node, "Add") || varying_inputs(node) < 2 ||
        tensor->shape.rank < FEATURE_MAP_RANK ||
        !npu_shape_equal(&tensor->shape, &node->outputs.items[0]->shape))
        return false;
    const npu_edge *source = activated(plan, tensor, MOST_STEPS, &is_dear);
    return source && is_dear &&
           source != activated(plan, node->inputs.items[!input], MOST_STEPS, &is_dear);
}

/* Backwards. A node that has no part in it is left as it is. */
static void mark_quantized(npu_conversion *plan, const npu_node *node)
{
    npu_node_plan *own = &plan->nodes[node->index];
    if (!leads_to_codes(plan, node)) {
        own->kind = NPU_OPERATOR_FLOAT;
        return;
    }
    for (size_t i = 0; i < node->inputs.count; i++) {
        if (!is_data(plan, node, i))
            continue;
        npu_tensor_plan *input = plan_of(plan, node->inputs.items[i]);
        input->is_wanted = true;
        input->is_quantized |= is_stored_for(plan, node->inputs.items[i], own->kind) ||
                               is_activated_branch(plan, node, i);
    }
}

static npu_tensor_plan *leader_of(npu_tensor_plan *tensor)
{
    for (; tensor->group; tensor = tensor->group)
        if (tensor->group->group)
            tensor->group = tensor->group->group;
    return tensor;
}

static void share_ranges(npu_scope *scope, npu_conversion *plan, const npu_edge *tensor)
{
    const npu_node *node = tensor->producer;
    if (!node || plan->nodes[node->index].kind != NPU_OPERATOR_MOVING) {
        NPU_PUSH(scope, &plan->sources, tensor);
        return;
    }
    for (size_t i = 0; i < node->inputs.count; i++) {
        if (!is_data(plan, node, i))
            continue;
        npu_tensor_plan *own = leader_of(plan_of(plan, tensor));
        npu_tensor_plan *other = leader_of(plan_of(plan, node->inputs.items[i]));
        if (own != other)
            own->group = other;
    }
}

static void fold_normalization(npu_scope *scope, npu_conversion *plan, const npu_node *node)
{
    const npu_edge *result = node->outputs.items[0];
    const npu_node_plan *own = &plan->nodes[node->index];
    bool rewrites = own->kind == NPU_OPERATOR_LINEAR ||
                    (own->precision == NPU_F16 && result && result->type != NPU_F16);
    if (!rewrites || ends_fusion(result) || !result->consumers.count)
        return;
    const npu_node *next = result->consumers.items[0];

    /* A node that a directive names must still be there. */
    if (plan->nodes[next->index].precision != own->precision ||
        npu_directive_for(next, NPU_SETS_BOUNDARY) || npu_directive_for(next, NPU_SETS_PLACEMENT) ||
        !npu_linear_can_fold(node, next))
        return;
    if (own->precision == NPU_F16 && !npu_linear_fits_half(scope, node, next))
        return;
    plan->nodes[node->index].normalization = next;
    plan->nodes[next->index].is_folded = true;
}

static void quantize_outputs(npu_conversion *plan)
{
    for (size_t i = 0; i < plan->graph->outputs.count; i++) {
        const npu_edge *output = plan->graph->outputs.items[i];
        npu_tensor_plan *own = plan_of(plan, output);
        if (own->is_derived && output->type == NPU_F32)
            own->is_wanted = own->is_quantized = own->is_coded_output = true;
    }
}

static void plan_int8(npu_scope *scope, npu_conversion *plan)
{
    const npu_graph *graph = plan->graph;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        if (plan->nodes[n].precision == NPU_I8)
            plan->nodes[n].kind = classify(graph->nodes.items[n]);
        mark_derived(plan, graph->nodes.items[n]);
        plan->quantizes |= plan->nodes[n].kind == NPU_OPERATOR_LINEAR;
    }
    if (plan->quantizes && plan->request.quantizes_outputs)
        quantize_outputs(plan);
    for (size_t n = graph->nodes.count; n-- > 0;)
        mark_quantized(plan, graph->nodes.items[n]);
    for (size_t t = 0; t < graph->edges.count; t++)
        if (plan->tensors[t].is_quantized)
            share_ranges(scope, plan, graph->edges.items[t]);
}

static bool has_integer_macs(const npu_node *node)
{
    return node->macs && !node->custom && !npu_dtype_is_float(node->mac_type);
}

/* Constants are computed when compiling. */
static bool keeps_types(const npu_node *node)
{
    return node->is_constant || node->traits & NPU_KEEPS_TYPES || has_integer_macs(node);
}

static void refuse_quantized(npu_scope *scope, const npu_node *node, const char *asker)
{
    npu_throw(scope, NPU_ERR_UNSUPPORTED,
              "%s: %s node '%s' is already quantized, and is not turned back into floats; give the "
              "float model",
              asker, node->type, node->label);
}

static npu_node_plan choose_precision(npu_scope *scope, const npu_node *node,
                                      npu_precision precision)
{
    const npu_directive *directive = npu_directive_for(node, NPU_SETS_PRECISION);
    precision = directive ? directive->precision : precision;
    if (npu_dtype_is_float(precision.activations) && has_integer_macs(node))
        refuse_quantized(scope, node, directive ? directive->origin : "precision");
    if (keeps_types(node))
        return (npu_node_plan){0};
    return (npu_node_plan){precision.activations, .weight_bits = precision.weight_bits};
}

/* Plain int8 keeps fixed ranges where there is no attention, since they cost the device less. */
static bool goes_by_token(const npu_conversion *plan)
{
    bool has_int8 = false, has_width = false;
    for (size_t n = 0; n < plan->graph->nodes.count; n++) {
        has_int8 |= plan->nodes[n].precision == NPU_I8;
        has_width |= plan->nodes[n].weight_bits != 0;
    }
    return (has_width || (has_int8 && npu_has_attention(plan->graph))) &&
           !(has_int8 && plan->request.has_fixed_ranges) && npu_is_made_of_matrices(plan->graph);
}

static void plan_weights(npu_conversion *plan, const npu_node *node)
{
    npu_node_plan *own = &plan->nodes[node->index];
    plan->narrows_weights |= own->token != NULL;
    if (own->kind == NPU_OPERATOR_LINEAR && !own->weight_bits)
        own->weight_bits = 8;
    if (!own->weight_bits || classify(node) != NPU_OPERATOR_LINEAR ||
        !node->inputs.items[1]->is_fixed) {
        own->weight_bits = 0;
        return;
    }
    own->weight_block = npu_conversion_block(plan, node, &own->weight_bits, npu_linear_depth(node));
    plan->narrows_weights |= own->weight_block || own->precision == NPU_F16;
}

static void check_block_is_used(npu_scope *scope, const npu_conversion *plan)
{
    npu_precision asked = plan->request.precision;
    if (plan->request.weight_block && !plan->narrows_weights && !plan->quantizes &&
        asked.activations != NPU_I8 && !asked.weight_bits)
        npu_throw(scope, NPU_ERR_INVALID,
                  "weight_block is for quantized weights; add a precision such as w4a16");
}

/* A run is stored under the precision that was asked for, so that must not be wholly untrue. */
static void check_integer_products(npu_scope *scope, npu_conversion *plan)
{
    const npu_graph *graph = plan->graph;
    if (plan->request.precision.weight_bits != 4 && !plan->request.weight_block)
        return;
    const npu_node *first = NULL;
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        if (!has_integer_macs(*node))
            continue;
        first = first ? first : *node;
        NPU_PUSH(scope, &plan->widened[NPU_HAS_INTEGER_MACS], (*node)->label);
    }
    bool has_narrow_weights = plan->narrows_weights;
    for (npu_edge **tensor = graph->edges.items; tensor < NPU_END(graph->edges); tensor++)
        has_narrow_weights |= (*tensor)->type && npu_dtype_bits((*tensor)->type) <= 4;
    if (first && !has_narrow_weights)
        refuse_quantized(scope, first, plan->request.weight_block ? "weight_block" : "precision");
}

static bool takes_precision(const npu_conversion *plan, const npu_node *node)
{
    const npu_node_plan *own = &plan->nodes[node->index];
    if (own->token || (plan->is_by_token && npu_may_attend(node)))
        return true;
    if (own->precision == NPU_I8)
        return own->kind != NPU_OPERATOR_FLOAT || own->is_folded;
    return has_integer_macs(node) || (own->precision && varying_inputs(node));
}

npu_conversion *npu_plan_conversion(const npu_graph *graph, npu_conversion_request request)
{
    npu_scope *scope = graph->scope;
    npu_conversion *plan = NPU_NEW(scope, npu_conversion, 1);
    *plan =
        (npu_conversion){graph, NPU_NEW(scope, npu_node_plan, graph->nodes.count),
                         .tensors = NPU_NEW(scope, npu_tensor_plan, graph->edges.count), request};
    for (size_t n = 0; n < graph->nodes.count; n++)
        plan->nodes[n] = choose_precision(scope, graph->nodes.items[n], request.precision);
    plan->is_by_token = goes_by_token(plan);
    if (plan->is_by_token)
        npu_plan_tokens(plan);
    plan_int8(scope, plan);
    for (size_t n = 0; n < graph->nodes.count; n++)
        plan_weights(plan, graph->nodes.items[n]);
    check_block_is_used(scope, plan);
    check_integer_products(scope, plan);
    for (size_t n = 0; n < graph->nodes.count; n++)
        fold_normalization(scope, plan, graph->nodes.items[n]);
    npu_half_spare_constants(scope, plan);
    for (size_t t = 0; t < graph->edges.count; t++)
        if (npu_half_narrows(plan, graph->edges.items[t]))
            plan->assumptions |= NPU_IR_HALVES_FIT;
    plan->changes = plan->quantizes || plan->narrows_weights;
    bool *works = NPU_NEW(scope, bool, graph->nodes.count);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        works[node->index] = takes_precision(plan, node);
        for (size_t i = 0; i < node->inputs.count; i++)
            plan->changes |= node->inputs.items[i] && npu_conversion_input_type(plan, node, i) !=
                                                          node->inputs.items[i]->type;
    }
    npu_directives_require(
        scope, graph->nodes, NPU_SETS_PRECISION, works,
        "fp16 and fp32 are for float arithmetic on numbers that they hold, and int8 is for "
        "Conv, ConvTranspose, Gemm, MatMul and the pools, views, sums and "
        "activations between those that are int8; in a transformer, for products with weights, "
        "embeddings and attention");
    return plan;
}

void npu_conversion_set_range(npu_conversion *plan, const npu_edge *source, npu_interval range)
{
    npu_interval *shared = &leader_of(plan_of(plan, source))->range;
    *shared = (npu_interval){fmin(shared->low, range.low), fmax(shared->high, range.high)};
}

npu_interval npu_conversion_range(const npu_conversion *plan, const npu_edge *tensor)
{
    return leader_of(plan_of(plan, tensor))->range;
}

bool npu_conversion_reads_codes(const npu_conversion *plan, const npu_node *node, size_t input)
{
    const npu_edge *tensor = node->inputs.items[input];
    const npu_tensor_plan *own = plan_of(plan, tensor);
    if (!own->is_quantized || is_data(plan, node, input))
        return own->is_quantized;
    /* Then the floats are never stored. A shape does not care which it is given. */
    return tensor->type == NPU_F32 &&
           (node->is_constant || (own->is_derived && plan->nodes[node->index].precision == NPU_I8));
}

npu_dtype npu_conversion_input_type(const npu_conversion *plan, const npu_node *node, size_t input)
{
    const npu_node_plan *own = &plan->nodes[node->index];
    npu_dtype type = node->inputs.items[input]->type;
    if (own->token && npu_dtype_is_float(type))
        return NPU_F32;
    if (!own->precision || !npu_dtype_is_float(type) ||
        npu_inputs_include(node->row->settings, input))
        return type;
    if (own->precision != NPU_I8)
        return own->precision;
    return own->kind == NPU_OPERATOR_FLOAT ? type : NPU_F32;
}
