/* Rotary embedding as exporters write it is x * cos + Concat(-back half, front half) * sin, and the
 * Concat would go through memory. With the halves on an axis of their own it is a view, and the
 * whole is one op with the same results. */
#include "compiler/attention/readers.h"
#include "compiler/directives/directives.h"
#include "compiler/graph/order.h"
#include "compiler/ops/kit/heads.h"
#include "compiler/passes/additions.h"
#include "compiler/passes/list.h"

enum { BACK, NEGATION, FRONT, JOIN, ACROSS, STRAIGHT, SUM, NODES };

typedef struct {
    npu_node *nodes[NODES];
    npu_edge *x, *cosines, *sines;
} rotation;

/* The producer of an input, if it has that type and serves only this node. */
static npu_node *own_producer(const npu_node *node, size_t input, const char *type)
{
    const npu_edge *x = node ? node->inputs.items[input] : NULL;
    return x && npu_is_plain(x->producer, type) && !npu_ends_fusion(x->producer) &&
                   npu_only_reader(x) == node
               ? x->producer
               : NULL;
}

static bool is_half(npu_prover *p, const npu_node *slice, const npu_edge *x, int64_t which)
{
    npu_shape half = x->shape;
    int last = half.rank - 1;
    half.dims[last] /= 2;
    bool is =
        slice->inputs.items[0] == x && npu_shape_equal(&slice->outputs.items[0]->shape, &half);
    for (int d = 0; is && d <= last; d++)
        is = npu_element_is(npu_prove_slice_start(p, slice, d),
                            d == last ? (double)(which * half.dims[d]) : 0);
    return is;
}

static bool has_each_channel(const npu_edge *factors, const npu_shape *x)
{
    return factors->shape.rank &&
           factors->shape.dims[factors->shape.rank - 1] == x->dims[x->rank - 1];
}

static bool find_rotation(npu_prover *p, npu_node *sum, rotation *r)
{
    npu_node **n = r->nodes;
    n[SUM] = sum;
    n[STRAIGHT] = own_producer(sum, 0, "Mul");
    n[ACROSS] = own_producer(sum, 1, "Mul");
    n[JOIN] = own_producer(n[ACROSS], 0, "Concat");
    if (!n[STRAIGHT] || !n[JOIN] || n[JOIN]->inputs.count != 2)
        return false;
    n[NEGATION] = own_producer(n[JOIN], 0, "Neg");
    n[FRONT] = own_producer(n[JOIN], 1, "Slice");
    n[BACK] = own_producer(n[NEGATION], 0, "Slice");
    r->x = n[STRAIGHT]->inputs.items[0];
    r->cosines = n[STRAIGHT]->inputs.items[1];
    r->sines = n[ACROSS]->inputs.items[1];
    const npu_shape *shape = &r->x->shape;
    return n[FRONT] && n[BACK] && npu_dtype_is_float(r->x->type) && shape->rank &&
           shape->rank < NPU_MAX_RANK && npu_edge_count(r->x) &&
           npu_shape_equal(&sum->outputs.items[0]->shape, shape) &&
           npu_shape_equal(&n[JOIN]->outputs.items[0]->shape, shape) &&
           has_each_channel(r->cosines, shape) && has_each_channel(r->sines, shape) &&
           is_half(p, n[FRONT], r->x, 0) && is_half(p, n[BACK], r->x, 1);
}

static npu_edge *in_halves(npu_node *whole, npu_edge *x)
{
    npu_shape shape = x->shape;
    shape.dims[shape.rank - 1] /= 2;
    npu_shape_insert(whole->scope, &shape, shape.rank - 1, 2);
    return npu_part_reshape(whole, x, shape);
}

/* Exporters compute them transposed. With the channels last, all heads fetch a row together. */
static void lay_out_in_rows(npu_edge *factors)
{
    npu_order rows = npu_order_row_major();
    for (;; factors = factors->producer->inputs.items[0]) {
        factors->layout = npu_copy(factors->graph->scope, &rows, 1, sizeof rows);
        if (!npu_node_is(factors->producer, "Unsqueeze Cast Identity"))
            return;
    }
}

static void rotate(npu_compilation *c, const rotation *r, npu_nodes *nodes)
{
    npu_node *sum = r->nodes[SUM], *whole = npu_stand_in_for(sum);
    for (int i = 0; !sum->whole && i < NODES; i++)
        NPU_PUSH(c->scope, &sum->merged, npu_node_origin(r->nodes[i])->label);
    lay_out_in_rows(r->cosines);
    lay_out_in_rows(r->sines);
    npu_edge *x = in_halves(whole, r->x), *back = NPU_LIST(whole, -1);
    npu_edge *across =
        NPU_OP(whole, "Slice", x, back, NPU_LIST(whole, -3), NPU_LIST(whole, -2), back);
    npu_edge *signs = npu_part_reshape(whole, NPU_LIST(whole, -1, 1), NPU_DIMS(2, 1));
    across = NPU_OP(whole, "Mul", across, npu_part_cast(whole, signs, r->x->type));
    across = NPU_OP(whole, "Mul", across, in_halves(whole, r->sines));
    npu_edge *y =
        NPU_OP(whole, "Add", NPU_OP(whole, "Mul", x, in_halves(whole, r->cosines)), across);
    y = npu_part_reshape(whole, y, r->x->shape);
    y->producer->choices = sum->choices;
    npu_add_parts_giving(c, whole, y, sum->outputs.items[0], nodes);
}

void npu_join_rotations(npu_compilation *c)
{
    npu_graph *graph = c->graph;
    npu_prover *p = npu_prover_new(c->scope, NULL);
    npu_nodes nodes = {0};
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        rotation r;
        if (npu_is_plain(*node, "Add") && !(*node)->is_constant && find_rotation(p, *node, &r))
            rotate(c, &r, &nodes);
        else
            NPU_PUSH(c->scope, &nodes, *node);
    }
    if (nodes.count == graph->nodes.count)
        return;
    graph->nodes = nodes;
    npu_graph_order(graph);
}
