#include "compiler/sizes/sizes.h"

#include "compiler/lower/evaluate.h"
#include "compiler/sizes/rules.h"

static const npu_size_rule *rule_of(const npu_node *node)
{
    static const npu_size_rule ELEMENTWISE = {.apply = npu_size_elementwise};
    static const npu_size_rule *const FAMILIES[] = {npu_place_rules, npu_window_rules,
                                                    npu_reshaping_rules, npu_moving_rules,
                                                    npu_indexing_rules};
    for (size_t i = 0; !node->custom && i < NPU_COUNT(FAMILIES); i++)
        for (const npu_size_rule *rule = FAMILIES[i]; rule->types; rule++)
            if (npu_node_is(node, rule->types))
                return rule;
    return node->row->infer ? NULL : &ELEMENTWISE;
}

static bool is_computed(const npu_edge *edge)
{
    return !edge->is_constant && (edge->is_computed || (edge->is_input && edge->graph->outer));
}

static bool has_counted_input(const npu_node *node)
{
    for (size_t i = 0; i < node->inputs.count; i++)
        if (node->inputs.items[i] && npu_edge_is_counted(node->inputs.items[i]))
            return true;
    return false;
}

/* Most nodes are seen to meet no such size before their rule is looked for. */
static bool has_varying_list(const npu_node *node)
{
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        if (input && !input->is_constant && input->shape.rank <= 1)
            return true;
    }
    return false;
}

/* Without a limit, a size that follows from the given inputs is taken for a constant. */
static bool reads_sizes(const npu_sizing *s, const npu_size_rule *rule)
{
    bool has_limit = npu_limit_of(s->sizer, s->node, true);
    for (size_t i = 0; i < s->node->inputs.count; i++) {
        const npu_edge *input = s->node->inputs.items[i];
        if (input && npu_inputs_include(rule->sizes, i) &&
            (has_limit ? !input->is_constant : is_computed(input)))
            return true;
    }
    return npu_node_is(s->node, "Slice") && npu_slices_at_input(s);
}

static bool is_limited_selection(const npu_sizer *sizer, const npu_node *node)
{
    return npu_limit_of(sizer, node, false) &&
           npu_node_is(node, "NonZero Compress NonMaxSuppression");
}

/* Each of those parts then has a rule of its own. */
static bool has_sizeless_parts(const npu_node *node)
{
    return !node->row->lower && !npu_node_is(node, "com.microsoft.RotaryEmbedding") &&
           (node->row->with.inner || npu_node_is(node, "Unique"));
}

bool npu_sizes_rewrite(const npu_sizer *sizer, npu_node *node)
{
    bool is_counted = has_counted_input(node) || is_limited_selection(sizer, node);
    if (node->takes_bounds || !(is_counted || has_varying_list(node)))
        return false;
    const npu_size_rule *rule = rule_of(node);
    npu_sizing s = {node->scope, sizer, node, .fill = rule ? rule->fill : 0};
    if (!is_counted && !(rule && reads_sizes(&s, rule)))
        return false;
    if (!rule && has_sizeless_parts(node))
        return false;
    if (!rule) {
        npu_need_known_inputs(&s, 0);
        return false;
    }
    for (size_t i = 0; i < node->inputs.count; i++)
        NPU_PUSH(s.scope, &s.inputs, node->inputs.items[i]);
    rule->apply(&s);
    node->is_sized = true;
    node->is_constant = false;
    return true;
}

/* Such as the fixed dimensions that are picked from a Shape. */
static void fold_numbers(const npu_sizing *s, npu_edge *result)
{
    const npu_size *numbers = npu_numbers_of(s, result);
    int64_t count = npu_edge_count(result);
    for (int64_t i = 0; i < count; i++)
        if (!numbers || !npu_dimension_is_number(numbers[i]))
            return;
    if (!count)
        return;
    s->node->parts.count = 0;
    npu_edge *known = CAST(npu_sizing_tensor(s, result->shape, numbers), result->type);
    npu_node *last = NEW_PART("Identity", known);
    last->outputs.items[0] = result;
    npu_sizing_infer(s, last)->elements = npu_edge_elements(known, "a size");
    result->is_fixed = false;
    s->node->is_constant = true;
}

void npu_sizes_follow(const npu_sizer *sizer, npu_node *node)
{
    bool computes = !npu_is_computable(node), reads_numbers = false;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        computes |= npu_reads_elements(node, i) && is_computed(input);
        reads_numbers |= input && input->numbers && !input->is_constant;
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
        npu_edge *output = node->outputs.items[i];
        if (output)
            output->is_computed = computes || npu_edge_is_counted(output);
    }
    npu_edge *result = node->outputs.count == 1 ? node->outputs.items[0] : NULL;
    if (result && result->producer == node && !result->is_constant && !node->takes_bounds &&
        !node->custom && (reads_numbers || result->numbers))
        fold_numbers(&(npu_sizing){.scope = node->scope, sizer, node}, result);
}

static bool names_a_node(const char *pattern, const npu_graph *graph)
{
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        if (npu_node_matches(node, NULL, pattern, NULL))
            return true;
        for (size_t a = 0; a < node->attributes.count; a++) {
            const npu_attribute *attribute = &node->attributes.items[a];
            if (attribute->kind == NPU_ATTRIBUTE_GRAPH && attribute->graph &&
                names_a_node(pattern, attribute->graph))
                return true;
        }
    }
    return false;
}

void npu_sizes_check_limits(npu_size_limits limits, const npu_graph *graph)
{
    for (size_t i = 0; i < limits.count; i++)
        if (limits.items[i].pattern && !names_a_node(limits.items[i].pattern, graph))
            NPU_INVALID(graph, "max_size names '%s', and the model has no such node",
                        limits.items[i].pattern);
}
