/* Gives a decoder the ports that decoder.h lists. Its other inputs are computed from those, and its
 * head runs on the last token alone. */
#include "compiler/graph/order.h"
#include "compiler/ops/kit/heads.h"
#include "compiler/passes/additions.h"
#include "compiler/passes/decoding.h"
#include "compiler/passes/list.h"

enum { LAST_KEYS = 5 };     /* the input of GroupQueryAttention */
enum { LONGEST_TAIL = 12 }; /* of nodes after the head */

typedef struct {
    npu_compilation *c;
    npu_decoding *d;
    int64_t tokens;
    npu_nodes nodes;
} decoding;

static npu_edge *new_input(npu_graph *graph, const char *name, npu_shape shape)
{
    npu_edge *input = npu_graph_new_edge(graph, name);
    npu_build_input(graph, input->name, NPU_I32, shape);
    input->name = name;
    input->type = NPU_I32;
    input->shape = shape;
    return input;
}

static npu_edge *count_up(npu_node *whole, int64_t count)
{
    return npu_part_cast(whole, npu_part_places(whole, count), NPU_I32);
}

static npu_edge *last_position(const decoding *f, npu_node *whole)
{
    npu_edge *others = npu_part_cast(whole, npu_part_whole(whole, f->tokens - 1), NPU_I32);
    return NPU_OP(whole, "Add", f->d->length, others);
}

static void compute(decoding *f, npu_node *whole, npu_edge *own, npu_edge *value)
{
    value = npu_part_cast(whole, value, own->type);
    if (own->shape.rank == 2 && own->shape.dims[1] == 1)
        value = npu_part_reshape(whole, value, NPU_DIMS(-1, 1));
    value = NPU_OP(whole, "Expand", value, npu_part_list(whole, own->shape));
    npu_add_parts_giving(f->c, whole, value, own, &f->nodes);
}

static void fill_input(decoding *f, npu_node *whole, npu_edge *input, npu_input_purpose purpose)
{
    npu_graph *graph = input->graph;
    switch (purpose) {
    case NPU_GIVES_TOKENS: compute(f, whole, input, graph->inputs.items[0]); break;
    case NPU_GIVES_POSITIONS:
        compute(f, whole, input, NPU_OP(whole, "Add", count_up(whole, f->tokens), f->d->length));
        break;
    case NPU_GIVES_MASK: {
        npu_edge *keys = count_up(whole, input->shape.dims[1]);
        compute(f, whole, input, NPU_OP(whole, "LessOrEqual", keys, last_position(f, whole)));
        if (f->d->growth.ones)
            NPU_UNSUPPORTED(graph, "generation cannot tell whether input '%s' or '%s' is the mask",
                            f->d->growth.ones->name, input->name);
        f->d->growth.ones = input;
        break;
    }
    case NPU_GIVES_LAST_KEYS: compute(f, whole, input, last_position(f, whole)); break;
    case NPU_GIVES_TOTAL:
    case NPU_GIVES_BRANCH:
        npu_set_weight(input, input->shape, npu_edge_elements(input, "an input"));
        input->is_input = false;
        break;
    case NPU_GIVES_CACHE: NPU_PUSH(graph->scope, &graph->inputs, input); break;
    case NPU_GIVES_NOTHING: input->is_input = false; break;
    }
}

/* GroupQueryAttention's lengths would be sums over the whole mask. */
static void keep_nodes(decoding *f, npu_node *whole)
{
    npu_nodes all = f->c->graph->nodes;
    bool *is_replaced = NPU_NEW(whole->scope, bool, all.count);
    for (size_t n = 0; n < all.count; n++) {
        if (!npu_node_is(all.items[n], "com.microsoft.GroupQueryAttention") || all.items[n]->custom)
            continue;
        npu_edge *last = all.items[n]->inputs.items[LAST_KEYS];
        if (!last->producer || last->producer->whole == whole || last->producer->outputs.count > 1)
            continue;
        is_replaced[last->producer->index] = true;
        compute(f, whole, last, last_position(f, whole));
    }
    for (size_t n = 0; n < all.count; n++)
        if (!is_replaced[n])
            NPU_PUSH(whole->scope, &f->nodes, all.items[n]);
}

/* ---- The head ---- */

/* [batch][token][channel], or with the first two as one axis. */
static bool has_rows(const decoding *f, const npu_edge *x)
{
    const int64_t *dims = x->shape.dims;
    return !x->is_fixed &&
           (x->shape.rank == 3 ? dims[0] == f->d->batch && dims[1] == f->tokens
                               : x->shape.rank == 2 && dims[0] == f->d->batch * f->tokens);
}

static bool is_alike_for_rows(const npu_edge *x)
{
    return !x || !x->shape.rank || npu_edge_count(x) == x->shape.dims[x->shape.rank - 1];
}

static bool is_head(const npu_node *node)
{
    bool is = npu_node_is(node, "MatMul MatMulInteger QLinearMatMul com.microsoft.MatMulNBits "
                                "com.microsoft.MatMulIntegerToFloat") ||
              (npu_node_is(node, "Gemm") && !npu_attr_int(node, "transA", 0) &&
               is_alike_for_rows(npu_node_optional(node, 2)));
    for (npu_edge **x = node->inputs.items + 1; is && x < NPU_END(node->inputs); x++)
        is = !*x || (*x)->is_constant || npu_edge_count(*x) == 1;
    return is;
}

/* Whether the head gives it, and only work on each row apart follows. */
static bool comes_from_head(const decoding *f, const npu_edge *x, int depth)
{
    const npu_node *node = x->producer;
    if (!node || node->custom || node->is_sized || !node->inputs.count || !has_rows(f, x) ||
        x != node->outputs.items[0] || depth == LONGEST_TAIL)
        return false;
    const npu_edge *first = node->inputs.items[0];
    if (is_head(node))
        return has_rows(f, first);
    if (npu_node_is(node, "Reshape"))
        return comes_from_head(f, first, depth + 1);
    if (node->row->infer &&
        !npu_node_is(node, "Cast Identity QuantizeLinear DequantizeLinear Clip Where"))
        return false;
    bool comes = false;
    for (npu_edge **in = node->inputs.items; in < NPU_END(node->inputs); in++) {
        if (!is_alike_for_rows(*in) && (!has_rows(f, *in) || (*in)->shape.rank != x->shape.rank))
            return false;
        comes = comes || (*in && comes_from_head(f, *in, depth + 1));
    }
    return comes;
}

static npu_shape last_row_shape(const decoding *f, const npu_edge *x)
{
    int64_t channels = x->shape.dims[x->shape.rank - 1];
    return x->shape.rank == 3 ? NPU_DIMS(f->d->batch, 1, channels)
                              : NPU_DIMS(f->d->batch, channels);
}

static npu_edge *cut_last_row(const decoding *f, npu_node *whole, npu_edge *x)
{
    npu_shape shape = last_row_shape(f, x);
    x = npu_part_reshape(whole, x, NPU_DIMS(f->d->batch, f->tokens, shape.dims[shape.rank - 1]));
    return npu_part_reshape(whole, npu_part_slice(whole, x, 1, f->tokens - 1, 1), shape);
}

/* `last` is by tensor, and has what was made for it. */
static npu_edge *last_row(decoding *f, npu_node *reader, npu_edge *x, npu_edge **last)
{
    if (last[x->index])
        return last[x->index];
    bool is_computed = comes_from_head(f, x, 0);
    npu_node *node = x->producer, *whole = npu_stand_in_for(is_computed ? node : reader);
    npu_edge *y;
    if (!is_computed) {
        y = cut_last_row(f, whole, x);
    } else if (npu_node_is(node, "Reshape")) {
        y = npu_part_reshape(whole, last_row(f, node, node->inputs.items[0], last),
                             last_row_shape(f, x));
    } else {
        npu_edge **inputs =
            npu_copy(node->scope, node->inputs.items, node->inputs.count, sizeof(npu_edge *));
        if (is_head(node))
            inputs[0] = cut_last_row(f, whole, inputs[0]);
        for (size_t i = 0; !is_head(node) && i < node->inputs.count; i++)
            if (!is_alike_for_rows(inputs[i]))
                inputs[i] = last_row(f, node, inputs[i], last);
        npu_node *part = npu_part_like(whole, node);
        part->inputs.items = inputs;
        y = npu_part_result(part);
    }
    npu_add_parts(f->c, whole, &f->nodes);
    return last[x->index] = y;
}

/* The widest output with a row for each token, or for the last. */
static npu_edge *find_logits(const decoding *f)
{
    npu_edge *best = NULL;
    npu_edges outputs = f->c->graph->outputs;
    for (npu_edge **at = outputs.items; at < NPU_END(outputs); at++) {
        npu_shape last = (*at)->shape.rank ? last_row_shape(f, *at) : NPU_DIMS(0);
        int64_t width = last.dims[last.rank - 1];
        if (npu_dtype_is_float((*at)->type) && 2 * width > f->d->ports.vocabulary &&
            (has_rows(f, *at) || npu_shape_equal(&(*at)->shape, &last)) &&
            (!best || width > best->shape.dims[best->shape.rank - 1]))
            best = *at;
    }
    if (!best)
        NPU_INVALID(f->c, "the model gives no logits: no output is [batch, tokens, vocabulary]");
    return best;
}

static npu_edge *named(npu_edge *tensor, const char *name)
{
    tensor->name = name;
    return tensor;
}

/* Only a present can be as long as the cache. */
static void choose_outputs(decoding *f)
{
    npu_graph *graph = f->c->graph;
    npu_edge *logits = find_logits(f);
    npu_node *whole = npu_stand_in_named(graph, "next_ids");
    if (f->tokens > 1 && has_rows(f, logits))
        logits = last_row(f, whole, logits, NPU_NEW(graph->scope, npu_edge *, graph->edges.count));
    logits =
        npu_part_cast(whole, npu_part_reshape(whole, logits, NPU_DIMS(f->d->batch, -1)), NPU_F32);
    npu_node *best = NPU_PART(whole, "ArgMax", NULL, logits);
    npu_set_int(best, "axis", 1);
    npu_set_int(best, "keepdims", 0);
    npu_edge *next = npu_part_cast(whole, npu_part_result(best), NPU_I32);
    npu_add_parts(f->c, whole, &f->nodes);
    npu_edges all = graph->outputs;
    graph->outputs = (npu_edges){0};
    NPU_PUSH(graph->scope, &graph->outputs, named(next, "next_ids"));
    NPU_PUSH(graph->scope, &graph->outputs, named(logits, "logits"));
    for (npu_edge **at = all.items; at < NPU_END(all); at++)
        for (size_t i = NPU_DECODER_PORTS; (*at)->shape.rank == 4 && i < graph->inputs.count; i++) {
            npu_shape present = graph->inputs.items[i]->shape;
            present.dims[2] += f->tokens;
            if (!npu_shape_equal(&(*at)->shape, &present) ||
                npu_node_is((*at)->producer, "Softmax"))
                continue;
            NPU_PUSH(graph->scope, &graph->outputs, *at);
            break;
        }
}

void npu_decode(npu_compilation *c)
{
    if (!c->decoding)
        return;
    npu_graph *graph = c->graph;
    decoding f = {c, c->decoding, .tokens = c->options.decoding.tokens};
    npu_edges inputs = graph->inputs;
    graph->inputs = (npu_edges){0};
    new_input(graph, "input_ids", NPU_DIMS(f.d->batch, f.tokens));
    f.d->growth.length = f.d->length = new_input(graph, "past_length", NPU_DIMS(1));
    npu_node *whole = npu_stand_in_named(graph, "positions");
    for (size_t i = 0; i < inputs.count; i++)
        fill_input(&f, whole, inputs.items[i], f.d->ports.of[i]);
    keep_nodes(&f, whole);
    choose_outputs(&f);
    graph->nodes = f.nodes;
    npu_graph_order(graph);
}
