#include "compiler/lower/evaluate.h"

#include "base/elements.h"
#include "compiler/graph/limits.h"
#include "compiler/ir/packed.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/known.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/node.h"
#include "compiler/lower/operator.h"

/* The graph then accepts no other value for the input. */
static void fix_input(npu_lowering *l, npu_edge *input, const char *what)
{
    const npu_tensor *given = input->given;
    if (!given)
        NPU_UNSUPPORTED(
            l, "%s must be a constant, or a graph input whose value is given; give '%s' one", what,
            input->name);
    if (npu_dtype_is_low_bit(input->type))
        NPU_UNSUPPORTED(l, "%s must be a constant, and cannot follow from the %s input '%s'", what,
                        npu_dtype_name(input->type), input->name);
    int64_t count = npu_edge_count(input);
    void *value = npu_alloc(l->scope, (size_t)count, (size_t)npu_dtype_bytes(input->type));
    if (npu_convert_elements(value, input->type, given->data, given->type, count) < count)
        NPU_INVALID(l, "input '%s' has a value outside its type, %s", input->name,
                    npu_dtype_name(input->type));
    input->elements = npu_ir_constant_borrow(l->scope, input->type, count, value);
    input->decides_shape = true;
}

static _Noreturn void refuse_computed(npu_lowering *l, const char *what)
{
    NPU_UNSUPPORTED(
        l, "%s must be a constant, or follow from a few given inputs; the network computes it",
        what);
}

bool npu_is_computable(const npu_node *node)
{
    bool is = node->is_inferred && !node->custom && !node->macs && !node->is_sized &&
              !(node->traits & NPU_DELIMITS);
    for (size_t i = 0; is && i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        is = !npu_reads_elements(node, i) || input->is_constant ||
             npu_edge_count(input) <= NPU_FEW_ELEMENTS;
    }
    return is;
}

static bool is_at_hand(npu_lowering *l, const npu_edge *edge)
{
    return edge->elements || npu_lowered_of(l, edge)->value;
}

/* Fusion is not decided yet, so every result is shared. */
static void lower_shared(npu_lowering *l, npu_node *node)
{
    for (size_t i = 0; i < node->parts.count; i++)
        lower_shared(l, node->parts.items[i]);
    if (node->row->lower)
        npu_lower_node(l, node);
    for (npu_edge **output = node->outputs.items; output < NPU_END(node->outputs); output++)
        if (*output && npu_lowered_of(l, *output)->value)
            npu_value_share(l, npu_lowered_of(l, *output)->value);
}

/* With a list of its own, since a chain of nodes may be longer than the stack is deep. */
static void reach(npu_lowering *l, npu_edge *wanted, const char *what)
{
    npu_edges pending = {0};
    NPU_PUSH(l->scope, &pending, wanted);
    while (pending.count) {
        size_t waiting = pending.count;
        npu_edge *edge = pending.items[waiting - 1];
        npu_node *node = edge->producer;
        if (!is_at_hand(l, edge) && edge->captured && !is_at_hand(l, edge->captured)) {
            NPU_PUSH(l->scope, &pending, edge->captured);
            continue;
        }
        if (edge->captured && !is_at_hand(l, edge))
            npu_lowered_of(l, edge)->value = npu_lower_edge(l, edge->captured);
        if (!is_at_hand(l, edge) && edge->is_input)
            fix_input(l, edge, what);
        if (is_at_hand(l, edge)) {
            pending.count--;
            continue;
        }
        if (npu_edge_is_counted(edge) || !npu_is_computable(node))
            refuse_computed(l, what);
        for (size_t i = node->inputs.count; i-- > 0;)
            if (npu_reads_elements(node, i) && !is_at_hand(l, node->inputs.items[i]))
                NPU_PUSH(l->scope, &pending, node->inputs.items[i]);
        if (pending.count == waiting) {
            lower_shared(l, node);
            pending.count--;
        }
    }
}

static npu_ir_constant *evaluate(npu_edge *edge, const char *what, void *evaluator)
{
    npu_lowering *l = evaluator;
    reach(l, edge, what);
    if (edge->elements)
        return edge->elements;
    npu_value *value = npu_lowered_of(l, edge)->value;
    if (!npu_value_is_constant(l, value))
        refuse_computed(l, what);
    value = npu_dtype_bytes(value->type) == 8 ? npu_words_widen(l, value) : value;
    return npu_ir_constant_held_as(l->scope, npu_value_elements(l, value), edge->type);
}

void npu_evaluator_attach(npu_graph *graph)
{
    npu_lowering *l = graph->evaluator = npu_lowering_new(graph);
    l->keeps_all = true;
    graph->evaluate = evaluate;
}
