/* The operands of int8 products are quantized. So is each tensor on the way from one product to
 * another that would be in memory anyway. All else stays float, as softmax and layer normalization
 * need. */
#include "compiler/convert/plan.h"

#include <math.h>

#include "compiler/convert/half.h"
#include "compiler/convert/linear.h"
#include "compiler/convert/message.h"

static bool varies(const npu_survey_tensor *tensor)
{
    return tensor && !tensor->is_fixed && npu_dtype_is_float(tensor->type);
}

static size_t varying_inputs(const npu_survey_node *node)
{
    size_t count = 0;
    for (size_t i = 0; i < node->proto->n_input; i++)
        count += varies(node->inputs[i]);
    return count;
}

static bool only_moves(const npu_survey_node *node)
{
    if (npu_node_is(node, " Resize Upsample "))
        return npu_string_defaults_to(node->proto, "mode", "nearest") &&
               npu_float_or(node->proto, "extrapolation_value", 0) == 0;
    if (npu_node_is(node, " Pad "))
        return !npu_node_operand(node, 2) && npu_float_or(node->proto, "value", 0) == 0;
    if (npu_node_is(node, " Concat "))
        return varying_inputs(node) == node->proto->n_input;
    return npu_node_is(node, " Reshape Flatten Transpose Squeeze Unsqueeze Identity Dropout Slice "
                             "Split MaxPool GlobalMaxPool DepthToSpace SpaceToDepth Gather Tile ");
}

static npu_operator_class classify(const npu_survey_node *node)
{
    size_t varying = varying_inputs(node);
    if (!varying || !varies(node->outputs[0]))
        return NPU_OPERATOR_FLOAT;
    if (npu_node_is(node, " Conv ConvTranspose Gemm MatMul "))
        return node->macs && npu_dtype_is_float(node->mac_type) ? NPU_OPERATOR_LINEAR
                                                                : NPU_OPERATOR_FLOAT;
    if (only_moves(node))
        return NPU_OPERATOR_MOVING;
    if (npu_node_is(node, " AveragePool GlobalAveragePool ReduceMean Concat Resize Upsample Pad "))
        return NPU_OPERATOR_MIXING;
    if (varying == 1 &&
        (npu_node_is(node, " Add Mul ") ||
         (varies(node->inputs[0]) && npu_node_is(node, " Sub Div Relu Clip BatchNormalization "))))
        return NPU_OPERATOR_EPILOGUE;
    return npu_node_is(node, " Add Sub Mul Sum Max Min Sigmoid HardSigmoid HardSwish LeakyRelu "
                             "PRelu Tanh Elu Selu Gelu Mish ")
               ? NPU_OPERATOR_ELEMENTWISE
               : NPU_OPERATOR_FLOAT;
}

/* As opposed to a bias, a bound or a list of scales. */
static bool is_data(const npu_conversion *plan, const npu_survey_node *node, size_t input)
{
    npu_operator_class kind = plan->nodes[node->index].kind;
    size_t data_inputs = kind == NPU_OPERATOR_LINEAR ? 2 : 1;
    if (kind >= NPU_OPERATOR_ELEMENTWISE || npu_node_is(node, " Concat "))
        data_inputs = node->proto->n_input;
    return kind != NPU_OPERATOR_FLOAT && input < data_inputs && varies(node->inputs[input]);
}

static npu_tensor_plan *plan_of(const npu_conversion *plan, const npu_survey_tensor *tensor)
{
    return &plan->tensors[tensor->index];
}

static bool ends_fusion(const npu_conversion *plan, const npu_survey_tensor *tensor)
{
    const npu_directive *boundary = plan->choices[tensor->producer->index].by[NPU_SETS_BOUNDARY];
    return tensor->consumers.count > 1 || tensor->is_output || (boundary && boundary->is_boundary);
}

/* Forwards. */
static void mark_derived(npu_conversion *plan, const npu_survey_node *node)
{
    npu_operator_class kind = plan->nodes[node->index].kind;
    bool is_derived = kind != NPU_OPERATOR_FLOAT, follows_product = kind == NPU_OPERATOR_EPILOGUE;
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const npu_survey_tensor *input = node->inputs[i];
        if (!is_data(plan, node, i))
            continue;
        is_derived &= !input->producer || plan_of(plan, input)->is_derived;
        follows_product &= plan_of(plan, input)->is_in_epilogue && !ends_fusion(plan, input);
    }
    for (size_t i = 0; i < node->proto->n_output; i++) {
        if (!varies(node->outputs[i]))
            continue;
        plan_of(plan, node->outputs[i])->is_derived = is_derived || kind == NPU_OPERATOR_LINEAR;
        plan_of(plan, node->outputs[i])->is_in_epilogue =
            follows_product || kind == NPU_OPERATOR_LINEAR;
    }
}

static bool leads_to_codes(const npu_conversion *plan, const npu_survey_node *node)
{
    for (size_t i = 0; i < node->proto->n_output; i++) {
        const npu_tensor_plan *output = node->outputs[i] ? plan_of(plan, node->outputs[i]) : NULL;
        if (output && output->is_wanted && output->is_derived)
            return true;
    }
    return plan->nodes[node->index].kind == NPU_OPERATOR_LINEAR;
}

static bool is_stored_for(const npu_conversion *plan, const npu_survey_tensor *tensor,
                          npu_operator_class consumer)
{
    if (consumer < NPU_OPERATOR_ELEMENTWISE)
        return true;
    return tensor->producer &&
           (ends_fusion(plan, tensor) ||
            plan->nodes[tensor->producer->index].kind == NPU_OPERATOR_MOVING ||
            (plan_of(plan, tensor)->is_in_epilogue && consumer != NPU_OPERATOR_EPILOGUE));
}

/* Backwards. A node that has no part in it is left as it is. */
static void mark_quantized(npu_conversion *plan, const npu_survey_node *node)
{
    npu_node_plan *own = &plan->nodes[node->index];
    if (!leads_to_codes(plan, node)) {
        own->kind = NPU_OPERATOR_FLOAT;
        return;
    }
    for (size_t i = 0; i < node->proto->n_input; i++) {
        if (!is_data(plan, node, i))
            continue;
        npu_tensor_plan *input = plan_of(plan, node->inputs[i]);
        input->is_wanted = true;
        input->is_quantized |= is_stored_for(plan, node->inputs[i], own->kind);
    }
}

static npu_tensor_plan *leader_of(npu_tensor_plan *tensor)
{
    for (; tensor->group; tensor = tensor->group)
        if (tensor->group->group)
            tensor->group = tensor->group->group;
    return tensor;
}

static void share_ranges(npu_scope *scope, npu_conversion *plan, const npu_survey_tensor *tensor)
{
    const npu_survey_node *node = tensor->producer;
    if (!node || plan->nodes[node->index].kind != NPU_OPERATOR_MOVING) {
        NPU_PUSH(scope, &plan->sources, tensor);
        return;
    }
    for (size_t i = 0; i < node->proto->n_input; i++) {
        if (!is_data(plan, node, i))
            continue;
        npu_tensor_plan *own = leader_of(plan_of(plan, tensor));
        npu_tensor_plan *other = leader_of(plan_of(plan, node->inputs[i]));
        if (own != other)
            own->group = other;
    }
}

static void fold_normalization(npu_scope *scope, npu_conversion *plan, const npu_survey_node *node)
{
    const npu_survey_tensor *result = node->outputs[0];
    const npu_node_plan *own = &plan->nodes[node->index];
    bool rewrites = own->kind == NPU_OPERATOR_LINEAR ||
                    (own->precision == NPU_F16 && result && result->type != NPU_F16);
    if (!rewrites || ends_fusion(plan, result) || !result->consumers.count)
        return;
    const npu_survey_node *next = result->consumers.items[0];
    const npu_directive *const *by = plan->choices[next->index].by;
    /* A node that a directive names must still be there. */
    if (plan->nodes[next->index].precision != own->precision || by[NPU_SETS_BOUNDARY] ||
        by[NPU_SETS_PLACEMENT] || !npu_linear_can_fold(node, next))
        return;
    if (own->precision == NPU_F16 && !npu_linear_fits_half(scope, plan->survey, node, next))
        return;
    plan->nodes[node->index].normalization = next;
    plan->nodes[next->index].is_folded = true;
}

static void plan_int8(npu_scope *scope, npu_conversion *plan)
{
    const npu_survey *survey = plan->survey;
    for (size_t n = 0; n < survey->node_count; n++) {
        if (plan->nodes[n].precision == NPU_I8)
            plan->nodes[n].kind = classify(&survey->nodes[n]);
        mark_derived(plan, &survey->nodes[n]);
        plan->quantizes |= plan->nodes[n].kind == NPU_OPERATOR_LINEAR;
    }
    for (size_t n = survey->node_count; n-- > 0;)
        mark_quantized(plan, &survey->nodes[n]);
    for (size_t t = 0; t < survey->tensors.count; t++)
        if (plan->tensors[t].is_quantized)
            share_ranges(scope, plan, survey->tensors.items[t]);
}

static bool handles_codes(const npu_survey_node *node)
{
    return strstr(node->type, "uantize") || strstr(node->type, "QLinear") ||
           npu_node_is(node, " com.microsoft.QGemm ");
}

static bool has_integer_macs(const npu_survey_node *node)
{
    return node->macs && !node->is_custom && !npu_dtype_is_float(node->mac_type);
}

/* Constants are computed when compiling, and the others lack a 16-bit form or only pass values on.
 */
static bool keeps_types(const npu_survey_node *node)
{
    return node->is_constant || node->is_custom || handles_codes(node) || has_integer_macs(node) ||
           npu_node_is(node, " Cast Celu If IsInf NonMaxSuppression Range ");
}

static void refuse_quantized(npu_scope *scope, const npu_survey_node *node, const char *asker)
{
    npu_throw(scope, NPU_ERR_UNSUPPORTED,
              "%s: %s node '%s' is already quantized, and is not turned back into floats; give the "
              "float model",
              asker, node->type, node->label);
}

static npu_dtype choose_precision(npu_scope *scope, const npu_conversion *plan,
                                  const npu_survey_node *node, npu_dtype precision)
{
    const npu_directive *directive = plan->choices[node->index].by[NPU_SETS_PRECISION];
    precision = directive ? directive->precision : precision;
    if (npu_dtype_is_float(precision) && has_integer_macs(node))
        refuse_quantized(scope, node, directive ? directive->origin : "precision");
    return keeps_types(node) ? NPU_NO_TYPE : precision;
}

static bool takes_precision(const npu_conversion *plan, const npu_survey_node *node)
{
    const npu_node_plan *own = &plan->nodes[node->index];
    if (own->precision == NPU_I8)
        return own->kind != NPU_OPERATOR_FLOAT || own->is_folded;
    return has_integer_macs(node) || (own->precision && varying_inputs(node));
}

npu_conversion *npu_plan_conversion(npu_scope *scope, const npu_survey *survey,
                                    const npu_choices *choices, npu_dtype precision)
{
    npu_conversion *plan = NPU_NEW(scope, npu_conversion, 1);
    *plan = (npu_conversion){survey, choices, NPU_NEW(scope, npu_node_plan, survey->node_count),
                             .tensors = NPU_NEW(scope, npu_tensor_plan, survey->tensors.count)};
    for (size_t n = 0; n < survey->node_count; n++)
        plan->nodes[n].precision = choose_precision(scope, plan, &survey->nodes[n], precision);
    plan_int8(scope, plan);
    for (size_t n = 0; n < survey->node_count; n++)
        fold_normalization(scope, plan, &survey->nodes[n]);
    npu_half_spare_constants(scope, plan);
    for (size_t t = 0; t < survey->tensors.count; t++)
        if (npu_half_narrows(plan, survey->tensors.items[t]))
            plan->assumptions |= NPU_IR_HALVES_FIT;
    plan->changes = plan->quantizes;
    bool *works = NPU_NEW(scope, bool, survey->node_count);
    for (const npu_survey_node *node = survey->nodes; node < survey->nodes + survey->node_count;
         node++) {
        works[node->index] = takes_precision(plan, node);
        for (size_t i = 0; i < node->proto->n_input; i++)
            plan->changes |= node->inputs[i] &&
                             npu_conversion_input_type(plan, node, i) != node->inputs[i]->type;
    }
    npu_directives_require(
        scope, survey, choices, NPU_SETS_PRECISION, works,
        "fp16 and fp32 are for float arithmetic on numbers that they hold, and int8 is for "
        "Conv, ConvTranspose, Gemm, MatMul and the pools, views, sums and "
        "activations between those that are int8");
    return plan;
}

void npu_conversion_set_range(npu_conversion *plan, const npu_survey_tensor *source,
                              npu_interval range)
{
    npu_interval *shared = &leader_of(plan_of(plan, source))->range;
    *shared = (npu_interval){fmin(shared->low, range.low), fmax(shared->high, range.high)};
}

npu_interval npu_conversion_range(const npu_conversion *plan, const npu_survey_tensor *tensor)
{
    return leader_of(plan_of(plan, tensor))->range;
}

bool npu_conversion_reads_codes(const npu_conversion *plan, const npu_survey_node *node,
                                size_t input)
{
    const npu_survey_tensor *tensor = node->inputs[input];
    const npu_tensor_plan *own = plan_of(plan, tensor);
    if (!own->is_quantized || is_data(plan, node, input))
        return own->is_quantized;
    /* Then the floats are never stored. A shape does not care which it is given. */
    return tensor->type == NPU_F32 &&
           (node->is_constant || (own->is_derived && plan->nodes[node->index].precision == NPU_I8));
}

npu_dtype npu_conversion_input_type(const npu_conversion *plan, const npu_survey_node *node,
                                    size_t input)
{
    const npu_node_plan *own = &plan->nodes[node->index];
    npu_dtype type = node->inputs[input]->type;
    if (!own->precision || !npu_dtype_is_float(type) ||
        (input > 0 && npu_node_is(node, " Resize Upsample Dropout ")) ||
        (input < 2 && npu_node_is(node, " OneHot ")))
        return type;
    if (own->precision != NPU_I8)
        return own->precision;
    return own->kind == NPU_OPERATOR_FLOAT ? type : NPU_F32;
}
