/* MatMul, Softmax, MatMul, as PyTorch's exporters, optimum and TFLite write it, with any of these:
 *
 *   before the Softmax  factors; a Tanh that caps the scores; masks and biases, by Add or Sub;
 *                       Where and Max with a very low number
 *   after it            Where(IsNaN(p), 0, p)
 *   anywhere            casts between floats, Reshapes that fold heads into the batch, and pairs of
 *                       QuantizeLinear and DequantizeLinear, whose rounding is not reproduced
 *
 * Nothing is found if another node stands between or reads the scores or weights, if the scores'
 * codes are so coarse that they decide the result, if data decides a size, or if a node has a
 * custom kernel or a directive for its tile, placement or fusion. */
#include "compiler/attention/match.h"

#include <math.h>

#include "compiler/attention/operands.h"
#include "compiler/attention/readers.h"
#include "compiler/directives/directives.h"
#include "compiler/graph/node.h"

enum { LONGEST_CHAIN = 32 }; /* of nodes from the first product to the Softmax */

/* A score that is replaced by one from here down has no weight beside any that is not. */
#define NEGLIGIBLE (-1e4)
/* Codes of the scores are passed over only if their steps are at most this. Coarser ones change the
 * result by more than rounding does. */
#define FINE_STEP 0.5

typedef struct {
    npu_prover *p;
    npu_attention *a;
    npu_node *chain[LONGEST_CHAIN]; /* from the Softmax back */
    size_t through[LONGEST_CHAIN];  /* the input of each that the scores take */
    int length;
} matcher;

static npu_edge *result_of(const npu_node *node)
{
    return node->outputs.items[0];
}

static bool only_moves(const npu_node *node)
{
    return npu_passes_on(node) || npu_before_codes(node) ||
           (npu_is_plain(node, "QuantizeLinear") &&
            npu_before_codes(npu_only_reader(result_of(node)))) ||
           (npu_is_plain(node, "Reshape Unsqueeze Squeeze") && npu_keeps_matrices(node));
}

/* ---- From the Softmax to the first product ---- */

static bool leads_to_product(matcher *m, const npu_edge *scores, int depth)
{
    npu_node *node = scores->producer;
    if (!node || scores->is_constant || npu_reader_count(scores) != 1 || depth == LONGEST_CHAIN)
        return false;
    if (npu_is_plain(node, "MatMul")) {
        m->a->first = node;
        m->length = depth;
        return true;
    }
    bool takes_any = npu_is_plain(node, "Add Mul Max Where");
    if (!takes_any && !only_moves(node) && !npu_is_plain(node, "Div Sub Tanh"))
        return false;
    m->chain[depth] = node;
    for (size_t i = npu_node_is(node, "Where"); i < (takes_any ? node->inputs.count : 1); i++) {
        const npu_edge *input = node->inputs.items[i];
        m->through[depth] = i;
        size_t uses = 0;
        for (size_t k = 0; k < node->inputs.count; k++)
            uses += node->inputs.items[k] == input;
        if (uses == 1 && npu_edge_count(input) == npu_edge_count(scores) &&
            leads_to_product(m, input, depth + 1))
            return true;
    }
    return false;
}

static void add_masking(matcher *m, const npu_node *node, npu_masking masking)
{
    masking.scores = &result_of(node)->shape;
    NPU_PUSH(node->scope, &m->a->maskings, masking);
}

/* cap * tanh(scale * x / cap), where `softcap` is the factor so far after the Tanh. */
static bool take_factor(matcher *m, const npu_node *node, double factor)
{
    npu_attention *a = m->a;
    a->scale *= factor;
    a->softcap *= factor;
    if (a->maskings.count)
        add_masking(m, node, (npu_masking){NPU_SCALES, .number = factor});
    return true;
}

/* Whether nothing after the step at `depth` changes the scores' differences. */
static bool is_last_step(const matcher *m, int depth)
{
    while (depth-- > 0)
        if (!only_moves(m->chain[depth]))
            return false;
    return true;
}

/* Replacing a score is as good as adding to it, if the score would be lost in the sum. Where the
 * Softmax follows, any number that is low enough does as well as such a one. */
static bool take_replacement(matcher *m, int depth)
{
    const npu_node *node = m->chain[depth];
    size_t through = m->through[depth];
    bool is_where = npu_node_is(node, "Where");
    double number;
    if (node->inputs.count != 2U + is_where ||
        !npu_is_number(m->p, node->inputs.items[is_where ? 3 - through : 1 - through], &number))
        return false;
    bool is_alone = is_where && !m->a->maskings.count && is_last_step(m, depth);
    if (!(number <= (is_alone ? NEGLIGIBLE : NPU_ABSORBING)))
        return false;
    npu_masking masking = {NPU_RAISES, .number = fmin(number, NPU_ABSORBING)};
    if (is_where) {
        masking.kind = through == 1 ? NPU_KEEPS_IF : NPU_KEEPS_UNLESS;
        masking.with = node->inputs.items[0];
    }
    if (is_where || m->a->maskings.count)
        add_masking(m, node, masking);
    return true;
}

static bool take_step(matcher *m, int depth)
{
    npu_attention *a = m->a;
    const npu_node *node = m->chain[depth];
    double factor;
    if (npu_node_is(node, "Mul Div"))
        return npu_scaled_input(m->p, node, &factor) && take_factor(m, node, factor);
    if (npu_node_is(node, "Where Max"))
        return take_replacement(m, depth);
    if (npu_node_is(node, "Add Sub")) {
        add_masking(m, node,
                    (npu_masking){NPU_ADDS, node->inputs.items[!m->through[depth]],
                                  .number = npu_node_is(node, "Sub") ? -1 : 1});
    } else if (npu_node_is(node, "Tanh")) {
        if (a->softcap != 0 || a->maskings.count)
            return false;
        a->softcap = 1;
    }
    return true;
}

static bool has_fine_codes(const matcher *m)
{
    double later = 1, factor;
    for (int depth = 0; depth < m->length; depth++) {
        const npu_node *node = m->chain[depth];
        if (npu_scaled_input(m->p, node, &factor))
            later *= factor;
        if (npu_node_is(node, "QuantizeLinear") &&
            !(*npu_edge_reals(node->inputs.items[1], "a scale") * later <= FINE_STEP))
            return false;
    }
    return true;
}

static bool find_scores(matcher *m)
{
    npu_attention *a = m->a;
    if (!leads_to_product(m, a->softmax->inputs.items[0], 0) || !has_fine_codes(m))
        return false;
    NPU_PUSH(a->first->scope, &a->nodes, a->first);
    for (int depth = m->length; depth-- > 0;) {
        if (!take_step(m, depth))
            return false;
        NPU_PUSH(a->first->scope, &a->nodes, m->chain[depth]);
    }
    return true;
}

/* ---- From the Softmax to the second product ---- */

/* Where(IsNaN(weights), 0, weights), or NULL. */
static npu_node *guard_of(matcher *m, const npu_edge *weights)
{
    for (size_t n = 0; npu_reader_count(weights) == 2 && n < weights->consumers.count; n++) {
        npu_node *test = weights->consumers.items[n];
        npu_node *guard = npu_is_plain(test, "IsNaN") ? npu_only_reader(result_of(test)) : NULL;
        double zero;
        if (!guard || !npu_is_plain(guard, "Where") || guard->inputs.items[2] != weights ||
            !npu_is_number(m->p, guard->inputs.items[1], &zero) || zero != 0 ||
            !npu_shape_equal(&result_of(guard)->shape, &weights->shape))
            continue;
        NPU_PUSH(test->scope, &m->a->nodes, test);
        m->a->is_guarded = true;
        return guard;
    }
    return NULL;
}

static bool find_weighing(matcher *m)
{
    npu_attention *a = m->a;
    for (npu_node *node = a->softmax;;) {
        NPU_PUSH(node->scope, &a->nodes, node);
        const npu_edge *weights = result_of(node);
        npu_node *guard = guard_of(m, weights);
        node = guard ? guard : npu_only_reader(weights);
        if (!guard && npu_is_plain(node, "MatMul")) {
            NPU_PUSH(node->scope, &a->nodes, a->last = node);
            return node->inputs.items[0] == weights && node->inputs.items[1] != weights;
        }
        if (!guard && (!only_moves(node) || node->inputs.items[0] != weights))
            return false;
    }
}

/* ---- The whole ---- */

static int64_t matrices_of(const npu_shape *shape)
{
    return npu_shape_product(shape, 0, shape->rank - 2);
}

/* Any division of the matrices into samples and heads will do, if it keeps together those that
 * share keys. That of the keys leaves a cache in its own shape. */
static void divide_matrices(npu_attention *a, const npu_shape *scores)
{
    const npu_attention_operand *keys = &a->of[NPU_KEY];
    int64_t all = matrices_of(scores), batch = scores->rank > 3 ? scores->dims[0] : 1;
    if (keys->past || (scores->rank != 4 && keys->source->shape.rank == 4))
        batch = keys->source->shape.dims[0];
    if (all / batch % keys->repeats)
        batch = 1;
    a->scores = NPU_DIMS(batch, all / batch, scores->dims[scores->rank - 2],
                         scores->dims[scores->rank - 1]);
}

static bool is_directed(const npu_attention *a)
{
    for (npu_node **node = a->nodes.items; node < NPU_END(a->nodes); node++)
        if (((*node)->macs && npu_directive_for(*node, NPU_SETS_TILE)) ||
            (*node != a->last &&
             (npu_ends_fusion(*node) || npu_directive_for(*node, NPU_SETS_PLACEMENT))))
            return true;
    return false;
}

static bool match_spelled(npu_prover *p, npu_node *softmax, bool takes_cache, npu_attention *a)
{
    const npu_shape *scores = &result_of(softmax)->shape;
    matcher m = {p, .a = a};
    a->softmax = softmax;
    if (scores->rank < 2 || npu_shape_count(scores) <= 0 ||
        npu_node_own_axis(softmax, softmax->opset < 13 ? 1 : -1) != scores->rank - 1 ||
        !find_scores(&m) || !find_weighing(&m))
        return false;
    npu_edge *given[] = {a->first->inputs.items[0], a->first->inputs.items[1],
                         a->last->inputs.items[1]};
    int64_t repeats[NPU_ROLES];
    for (int role = 0; role < NPU_ROLES; role++) {
        const npu_shape *product = &result_of(role == NPU_VALUE ? a->last : a->first)->shape;
        repeats[role] = npu_matrix_repeats(&given[role]->shape, product);
        if (given[role]->shape.rank < 2 || !npu_edge_count(given[role]) || !repeats[role] ||
            npu_edge_is_counted(given[role]) || matrices_of(product) != matrices_of(scores))
            return false;
    }
    /* Two layers with a Softmax between them are no attention. */
    if (repeats[NPU_QUERY] != 1 || (given[NPU_KEY]->is_fixed && given[NPU_VALUE]->is_fixed) ||
        !npu_trace_operands(p, a, given, repeats, takes_cache))
        return false;
    divide_matrices(a, scores);
    return !is_directed(a);
}

static bool match_node(npu_prover *p, npu_node *node, bool takes_cache, npu_attention *a)
{
    const int64_t *q = npu_input_shape(node, NPU_QUERY)->dims;
    const int64_t *k = npu_input_shape(node, NPU_KEY)->dims;
    const npu_edge *past = npu_node_optional(node, NPU_ATTEND_PAST);
    if (!npu_edge_count(result_of(node)) || !k[2])
        return false;
    a->first = a->last = node;
    a->scale = npu_attr_float(node, "scale", 1 / sqrtf((float)q[3]));
    a->softcap = npu_attr_float(node, "softcap", 0);
    a->is_causal = npu_attr_int(node, "causal", 0);
    a->is_guarded = !npu_attr_int(node, "unguarded", 0);
    a->window = npu_attr_int(node, "window", 0);
    a->mask = npu_node_optional(node, NPU_ATTEND_MASK);
    npu_trace_operands(p, a, node->inputs.items, (int64_t[]){1, q[1] / k[1], q[1] / k[1]},
                       takes_cache);
    a->scores = NPU_DIMS(q[0], q[1], q[2], k[2]);
    if (past)
        a->scores.dims[3] = past->shape.dims[2] + (npu_attr_int(node, "shared", 0) ? 0 : k[2]);
    return q[1] % a->of[NPU_KEY].repeats == 0 &&
           (!a->of[NPU_KEY].past || a->of[NPU_KEY].past->shape.dims[0] == q[0]);
}

bool npu_match_attention(npu_prover *p, npu_node *node, bool takes_cache, npu_attention *a)
{
    *a = (npu_attention){.scale = 1};
    if (node->is_constant)
        return false;
    if (npu_is_plain(node, "Softmax"))
        return match_spelled(p, node, takes_cache, a);
    return npu_is_plain(node, "gpnpu.Attend") && match_node(p, node, takes_cache, a);
}
