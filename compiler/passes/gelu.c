/* Before opset 20 exporters spell a GELU with five nodes or more: x / 2 * (1 + erf(x / √2)), or
 * the same with a tanh. The operator takes about a fifth fewer instructions. */
#include <math.h>

#include "compiler/attention/readers.h"
#include "compiler/directives/directives.h"
#include "compiler/graph/order.h"
#include "compiler/ops/kit/parts.h"
#include "compiler/passes/additions.h"
#include "compiler/passes/list.h"

enum { MOST_NODES = 9 };

typedef struct {
    npu_prover *prover;
    npu_node *nodes[MOST_NODES], *curve; /* the last of them first */
    int count;
} spelling;

/* The tensor's producer, if it has such a type and nothing else needs its result. */
static npu_node *take(spelling *s, const npu_edge *x, const char *types)
{
    if (!x || !npu_is_plain(x->producer, types) || !npu_only_reader(x) ||
        npu_ends_fusion(x->producer) || s->count == MOST_NODES)
        return NULL;
    return s->nodes[s->count++] = x->producer;
}

static bool is_near(double number, double wanted, npu_dtype type)
{
    return fabs(number / wanted - 1) <= (npu_dtype_bytes(type) == 2 ? 5e-4 : 1e-6);
}

static bool is_number(spelling *s, npu_edge *x, double wanted)
{
    double number;
    return npu_edge_count(x) == 1 && npu_is_number(s->prover, x, &number) && number == wanted;
}

/* What the node multiplies by that factor, or NULL. */
static npu_edge *scaled_by(spelling *s, const npu_node *node, double wanted)
{
    double factor;
    npu_edge *x = npu_scaled_input(s->prover, node, &factor);
    return x && is_near(factor, wanted, x->type) ? x : NULL;
}

static npu_edge *take_factor(spelling *s, const npu_edge *y, double wanted)
{
    npu_edge *x = y ? scaled_by(s, y->producer, wanted) : NULL;
    return x && take(s, y, "Mul Div") ? x : NULL;
}

/* NULL unless one of its two inputs is `x`. */
static npu_edge *other_than(const npu_node *node, const npu_edge *x)
{
    npu_edge *const *inputs = node ? node->inputs.items : NULL;
    return inputs && (inputs[0] == x || inputs[1] == x) ? inputs[inputs[0] == x] : NULL;
}

static bool take_cube(spelling *s, const npu_edge *y, const npu_edge *x)
{
    const npu_node *node = take(s, y, "Pow Mul");
    if (npu_node_is(node, "Pow"))
        return node->inputs.items[0] == x && is_number(s, node->inputs.items[1], 3);
    return other_than(take(s, other_than(node, x), "Mul"), x) == x;
}

/* Whether `y` is 1 + erf(x / √2), or its approximation. */
static bool take_gate(spelling *s, const npu_edge *y, const npu_edge *x)
{
    const npu_node *sum = take(s, y, "Add");
    size_t one = sum && sum->inputs.items[1]->is_constant;
    if (!sum || !is_number(s, sum->inputs.items[one], 1) ||
        !(s->curve = take(s, sum->inputs.items[!one], "Erf Tanh")))
        return false;
    const npu_edge *argument = s->curve->inputs.items[0];
    if (npu_node_is(s->curve, "Erf"))
        return take_factor(s, argument, M_SQRT1_2) == x;
    sum = take(s, take_factor(s, argument, M_2_SQRTPI * M_SQRT1_2), "Add");
    return take_cube(s, take_factor(s, other_than(sum, x), 0.044715), x);
}

/* The half may be taken of the product, of x or of the gate. Returns x, or NULL. */
static npu_edge *find_gelu(spelling *s, npu_node *last)
{
    for (int side = 0; side < 2; side++) {
        s->nodes[0] = last;
        s->count = 1;
        npu_edge *whole = scaled_by(s, last, 0.5);
        const npu_node *product = whole ? take(s, whole, "Mul") : last;
        if (!npu_node_is(product, "Mul"))
            return NULL;
        npu_edge *x = product->inputs.items[side], *gate = product->inputs.items[!side];
        npu_edge *doubled = whole ? NULL : take_factor(s, gate, 0.5);
        gate = doubled ? doubled : gate;
        x = whole || doubled ? x : take_factor(s, x, 0.5);
        if (x && take_gate(s, gate, x) &&
            npu_shape_equal(&x->shape, &last->outputs.items[0]->shape))
            return x;
    }
    return NULL;
}

static void replace(npu_compilation *c, const spelling *s, npu_edge *x, npu_nodes *nodes)
{
    npu_node *whole = npu_stand_in_for(s->curve), *gelu = NPU_PART(whole, "Gelu", NULL, x);
    for (int i = s->count; !s->curve->whole && i-- > 0;)
        NPU_PUSH(c->scope, &s->curve->merged, npu_node_origin(s->nodes[i])->label);
    npu_set_text(gelu, "approximate", npu_node_is(s->curve, "Tanh") ? "tanh" : "none");
    gelu->choices = s->nodes[0]->choices;
    npu_add_parts_giving(c, whole, gelu->outputs.items[0], s->nodes[0]->outputs.items[0], nodes);
}

void npu_join_gelus(npu_compilation *c)
{
    npu_graph *graph = c->graph;
    spelling s = {.prover = npu_prover_new(c->scope, NULL)};
    npu_nodes nodes = {0};
    bool changes = false;
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        bool may_end = npu_is_plain(*node, "Mul Div") && !(*node)->is_constant &&
                       npu_dtype_is_float((*node)->outputs.items[0]->type) &&
                       (*node)->outputs.items[0]->type != NPU_F64;
        npu_edge *x = may_end ? find_gelu(&s, *node) : NULL;
        if (x)
            replace(c, &s, x, &nodes);
        else
            NPU_PUSH(c->scope, &nodes, *node);
        changes |= x != NULL;
    }
    if (!changes)
        return;
    graph->nodes = nodes;
    npu_graph_order(graph);
}
