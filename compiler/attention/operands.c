/* An operand may pass a factor, a Transpose, an Expand or Tile that repeats it for a group of
 * heads, and a Concat with a past. That past is a cache if it is an input that is only joined to
 * the new rows, which then go only to this attention and to an output. */
#include "compiler/attention/operands.h"

#include "compiler/attention/readers.h"
#include "compiler/graph/node.h"

int64_t npu_matrix_repeats(const npu_shape *from, const npu_shape *to)
{
    int64_t repeats = 1;
    bool has_own = false;
    for (int d = to->rank - 3, own = from->rank - 3; d >= 0; d--, own--) {
        int64_t size = own < 0 ? 1 : from->dims[own];
        if (size != to->dims[d] && (has_own || size != 1))
            return 0;
        repeats *= size == to->dims[d] ? 1 : to->dims[d];
        has_own |= size > 1;
    }
    return repeats;
}

static bool swaps_last_axes(const npu_node *node)
{
    int rank = node->inputs.items[0]->shape.rank;
    npu_ints perm = npu_attr_ints(node, "perm");
    bool swaps = perm.count || rank == 2;
    for (int d = 0; swaps && d < perm.count; d++)
        swaps = npu_node_axis(node, perm.items[d], rank) == (d < rank - 2 ? d : 2 * rank - 3 - d);
    return swaps;
}

/* Returns the tensor before the source's producer, or NULL if that does more. */
static npu_edge *step_back(npu_prover *p, npu_attention_operand *x, npu_role role, bool skips_codes)
{
    npu_node *node = x->source->producer;
    if (!node || node->is_constant || !node->inputs.count)
        return NULL;
    npu_edge *before = node->inputs.items[0], *other;
    double factor;
    if (npu_passes_on(node) ||
        (npu_is_plain(node, "Reshape Unsqueeze Squeeze") && npu_keeps_matrices(node)))
        return before;
    if (npu_is_plain(node, "Transpose") && swaps_last_axes(node)) {
        x->is_transposed = !x->is_transposed;
        return before;
    }
    if (role != NPU_QUERY && npu_is_plain(node, "Expand Tile") && npu_keeps_matrices(node)) {
        int64_t repeats = npu_matrix_repeats(&before->shape, &x->source->shape);
        x->repeats *= repeats ? repeats : 1;
        return repeats ? before : NULL;
    }
    if (role != NPU_VALUE && (other = npu_scaled_input(p, node, &factor))) {
        x->scale *= factor;
        return other;
    }
    if (skips_codes && (other = npu_before_codes(node))) {
        NPU_PUSH(node->scope, &x->passed, before->producer);
        x->had_codes = true;
        return other;
    }
    return NULL;
}

static npu_attention_operand traced(npu_prover *p, npu_attention_operand x, npu_role role,
                                    bool skips_codes)
{
    for (npu_edge *before; (before = step_back(p, &x, role, skips_codes)); x.source = before)
        NPU_PUSH(before->graph->scope, &x.passed, x.source->producer);
    return x;
}

static bool converts(const npu_node *node)
{
    return npu_passes_on(node) || npu_is_plain(node, "QuantizeLinear") || npu_before_codes(node);
}

npu_edge *npu_past_port(npu_edge *past)
{
    while (npu_reader_count(past) == 1 && converts(past->producer))
        past = past->producer->inputs.items[0];
    return past->is_input && npu_reader_count(past) == 1 && npu_dtype_is_float(past->type) ? past
                                                                                           : NULL;
}

npu_edge *npu_present_port(npu_edge *present)
{
    while (converts(npu_only_reader(present)))
        present = npu_only_reader(present)->outputs.items[0];
    return present->is_output && npu_reader_count(present) == 1 ? present : NULL;
}

/* Whether the tensor goes to the attention, to one output, and nowhere else. */
static bool finds_present(const npu_attention *a, npu_attention_operand *x, npu_edge *tensor)
{
    if (tensor->is_output && x->present)
        return false;
    x->present = tensor->is_output ? tensor : x->present;
    for (npu_node **at = tensor->consumers.items; at < NPU_END(tensor->consumers); at++) {
        if (!npu_reads(*at, tensor) || *at == a->first || *at == a->last)
            continue;
        if (!(npu_nodes_include(x->passed, *at) || converts(*at)) ||
            !finds_present(a, x, (*at)->outputs.items[0]))
            return false;
    }
    return true;
}

static bool take_cache(npu_prover *p, const npu_attention *a, npu_attention_operand *x,
                       npu_role role)
{
    *x = traced(p, *x, role, true);
    npu_node *join = x->source->producer;
    if (x->is_transposed || !npu_is_plain(join, "Concat") || join->inputs.count != 2 ||
        x->source->shape.rank != 4 || npu_node_own_axis(join, 0) != 2 ||
        !(x->past = npu_past_port(join->inputs.items[0])) || !finds_present(a, x, x->source) ||
        !x->present || x->present->type != x->past->type ||
        !npu_shape_equal(&x->present->shape, &x->source->shape))
        return false;
    /* What lies between the two would be missing from the output. */
    for (const npu_edge *at = x->present; at != x->source; at = at->producer->inputs.items[0])
        if (!converts(at->producer))
            return false;
    NPU_PUSH(join->scope, &x->passed, join);
    x->source = join->inputs.items[1];
    return npu_edge_count(x->source) > 0;
}

static bool take_caches(npu_prover *p, npu_attention *a)
{
    npu_attention_operand keys = a->of[NPU_KEY], values = a->of[NPU_VALUE];
    if (!take_cache(p, a, &keys, NPU_KEY) || !take_cache(p, a, &values, NPU_VALUE) ||
        keys.past == values.past || keys.past->type != values.past->type ||
        keys.repeats != values.repeats)
        return false;
    for (int d = 0; d < 3; d++)
        if (keys.past->shape.dims[d] != values.past->shape.dims[d])
            return false;
    a->of[NPU_KEY] = keys;
    a->of[NPU_VALUE] = values;
    return true;
}

bool npu_trace_operands(npu_prover *p, npu_attention *a, npu_edge *const given[NPU_ROLES],
                        const int64_t repeats[NPU_ROLES], bool takes_cache)
{
    bool turns_keys = a->first != a->last;
    for (int role = 0; role < NPU_ROLES; role++)
        a->of[role] = (npu_attention_operand){given[role], role == NPU_KEY && turns_keys,
                                              repeats[role], .scale = 1};
    a->of[NPU_QUERY] = traced(p, a->of[NPU_QUERY], NPU_QUERY, false);
    if (!takes_cache || !take_caches(p, a)) {
        npu_attention_operand keys = traced(p, a->of[NPU_KEY], NPU_KEY, false);
        npu_attention_operand values = traced(p, a->of[NPU_VALUE], NPU_VALUE, false);
        if (keys.repeats == values.repeats) {
            a->of[NPU_KEY] = keys;
            a->of[NPU_VALUE] = values;
        }
    }
    for (const npu_attention_operand *x = a->of; x < a->of + NPU_ROLES; x++) {
        a->scale *= x->scale;
        for (size_t n = 0; n < x->passed.count; n++)
            if (npu_reader_count(x->passed.items[n]->outputs.items[0]) == 1 || x->past)
                NPU_PUSH(a->last->scope, &a->nodes, x->passed.items[n]);
    }
    return a->of[NPU_KEY].repeats == a->of[NPU_VALUE].repeats;
}
