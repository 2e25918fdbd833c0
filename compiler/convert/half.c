#include "compiler/convert/half.h"

#include <math.h>

#include "base/elements.h"
#include "compiler/convert/editor.h"
#include "compiler/convert/structure.h"
#include "compiler/ir/constant.h"
#include "compiler/lower/operator.h"

/* From this size a number stands for infinity. */
#define LEAST_MASK 1e9
/* Below this a float16 has fewer than 8 bits. A sum or a bound can bear that, but not a factor. */
#define LEAST_FACTOR 0x1p-17
/* Rounding, or the next input, may give somewhat more than was seen. */
#define LARGEST_SAFE_RESULT (NPU_LARGEST_HALF / 2.0)

static bool is_wide_float(const npu_edge *tensor)
{
    return tensor && npu_dtype_is_float(tensor->type) && tensor->type != NPU_F16;
}

static bool has_half_operand(const npu_node_plan *own)
{
    return own->token && !own->token->is_lookup &&
           (own->token->activations == NPU_F16 || own->token->rotates);
}

bool npu_half_spare_node(npu_scope *scope, npu_conversion *plan, const npu_node *node)
{
    npu_node_plan *own = &plan->nodes[node->index];
    if (has_half_operand(own)) {
        own->token->rotates = false;
        own->token->activations = own->token->activations == NPU_I8 ? NPU_I8 : NPU_F32;
        NPU_PUSH(scope, &plan->beyond_half, node->label);
        return true;
    }
    if (own->precision != NPU_F16)
        return false;
    const npu_node *partner = own->is_folded ? node->inputs.items[0]->producer : own->normalization;
    *own = (npu_node_plan){0};
    NPU_PUSH(scope, &plan->beyond_half, node->label);
    if (partner)
        npu_half_spare_node(scope, plan, partner);
    return true;
}

/* Of the finite elements other than 0. */
typedef struct {
    double extreme; /* the one of the largest magnitude; or 0 */
    double least;   /* magnitude */
} spread;

static spread spread_of(npu_scope *scope, const npu_edge *tensor)
{
    npu_ir_constant *constant = npu_edge_elements((npu_edge *)tensor, "a constant");
    bool was_made = npu_ir_constant_is_made(constant);
    const void *elements = npu_ir_constant_bytes(scope, constant);
    npu_dtype type = npu_ir_constant_type(constant);
    spread found = {0, INFINITY};
    for (int64_t at = npu_ir_constant_count(constant); at-- > 0;) {
        double value = npu_element_value(elements, type, at), size = fabs(value);
        found.extreme = size > fabs(found.extreme) && isfinite(value) ? value : found.extreme;
        found.least = size < found.least && size > 0 ? size : found.least;
    }
    if (!was_made)
        npu_ir_constant_release(constant);
    return found;
}

/* A product's weight is read as it is stored, and a seeded one not at all. */
static spread spread_of_input(npu_scope *scope, const npu_node *node, size_t input)
{
    const npu_edge *stored = (input ? npu_matrix_of(node) : npu_embedding_of(node)).tensor;
    if (!stored || input > 1)
        return spread_of(scope, node->inputs.items[input]);
    double bound = npu_ir_constant_seeded_bound(npu_edge_elements((npu_edge *)stored, "a weight"));
    return bound > 0 ? (spread){bound, 0} : spread_of(scope, stored);
}

/* A small weight among larger ones hardly counts, but a small divisor counts most. */
static bool is_tiny_factor(const npu_node *node, size_t input, spread constant)
{
    bool multiplies =
        node->traits & NPU_PRODUCT ||
        npu_node_is(node, "Mul Div Pow PRelu Einsum BatchNormalization GroupNormalization "
                          "InstanceNormalization LayerNormalization RMSNormalization");
    double size = input && npu_node_is(node, "Div") ? constant.least : fabs(constant.extreme);
    return multiplies && input < 2 && size > 0 && size < LEAST_FACTOR;
}

/* As infinity it bounds no less. */
static bool is_open_bound(const npu_node *node, size_t input, double value)
{
    return npu_node_is(node, "Clip") && input && (input == 1 ? -value : value) >= LEAST_MASK;
}

/* The largest magnitude that is known to reach the node. */
static double largest_input(npu_scope *scope, const npu_conversion *plan, const npu_node *node,
                            const bool *holds_mask, bool *has_tiny_factor)
{
    const npu_node_plan *own = &plan->nodes[node->index];
    bool reads_constants = own->precision == NPU_F16 && !own->is_folded && !own->normalization;
    double largest = 0;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        if (!is_wide_float(input))
            continue;
        double value = holds_mask[input->index] ? LEAST_MASK : 0;
        if (reads_constants && input->is_constant) {
            spread constant = spread_of_input(scope, node, i);
            value = constant.extreme;
            *has_tiny_factor |= is_tiny_factor(node, i, constant);
        }
        if (!is_open_bound(node, i, value))
            largest = fmax(largest, fabs(value));
    }
    return largest;
}

void npu_half_spare_constants(npu_scope *scope, npu_conversion *plan)
{
    const npu_graph *graph = plan->graph;
    bool *holds_mask = NPU_NEW(scope, bool, graph->edges.count);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        bool has_tiny_factor = false;
        double largest = largest_input(scope, plan, node, holds_mask, &has_tiny_factor);
        if (largest > NPU_LARGEST_HALF || has_tiny_factor)
            npu_half_spare_node(scope, plan, node);
        for (size_t i = 0; i < node->outputs.count; i++)
            if (node->outputs.items[i])
                holds_mask[node->outputs.items[i]->index] =
                    largest >= LEAST_MASK && node->traits & (NPU_KEEPS_MASKS | NPU_MOVES);
    }
}

bool npu_half_narrows(const npu_conversion *plan, const npu_edge *tensor)
{
    if (!is_wide_float(tensor) || tensor->is_constant || !npu_conversion_keeps(plan, tensor))
        return false;
    bool narrows = tensor->is_output && tensor->producer &&
                   plan->nodes[tensor->producer->index].precision == NPU_F16;
    narrows |= tensor->producer && has_half_operand(&plan->nodes[tensor->producer->index]);
    for (size_t i = 0; i < tensor->consumers.count; i++)
        narrows |= has_half_operand(&plan->nodes[tensor->consumers.items[i]->index]) ||
                   plan->nodes[tensor->consumers.items[i]->index].precision == NPU_F16 ||
                   (tensor->producer && plan->nodes[tensor->producer->index].precision == NPU_F16);
    return narrows;
}

void npu_half_spare_tensor(npu_scope *scope, npu_conversion *plan, const npu_edge *tensor,
                           npu_interval range)
{
    if (fmax(-range.low, range.high) <= LARGEST_SAFE_RESULT)
        return;
    if (tensor->producer)
        npu_half_spare_node(scope, plan, tensor->producer);
    for (size_t i = 0; i < tensor->consumers.count; i++)
        npu_half_spare_node(scope, plan, tensor->consumers.items[i]);
}
