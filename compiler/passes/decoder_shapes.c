/* Finds a decoder's ports, and gives them the shapes of a step that fills the cache. */
#include <inttypes.h>

#include "base/math.h"
#include "compiler/graph/build.h"
#include "compiler/graph/named_shape.h"
#include "compiler/graph/node.h"
#include "compiler/graph/order.h"
#include "compiler/passes/decoding.h"
#include "compiler/passes/inline.h"
#include "compiler/passes/list.h"

static npu_shape shape_for(const npu_compilation *c, const npu_edge *input,
                           npu_input_purpose purpose, int64_t past)
{
    const npu_decoding *d = c->decoding;
    int64_t tokens = c->options.decoding.tokens;
    npu_shape shape = input->declared->shape;
    if (purpose == NPU_GIVES_TOKENS || purpose == NPU_GIVES_POSITIONS)
        return shape.rank == 1 ? NPU_DIMS(tokens) : NPU_DIMS(d->batch, tokens);
    if (purpose == NPU_GIVES_MASK)
        return NPU_DIMS(d->batch, past + tokens);
    if (purpose == NPU_GIVES_CACHE)
        return NPU_DIMS(d->batch, npu_max(shape.dims[1], 1), past,
                        shape.dims[3] == NPU_OPEN ? npu_max(d->width, 1) : shape.dims[3]);
    shape.rank = shape.rank == NPU_OPEN ? 1 : shape.rank;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            purpose == NPU_GIVES_LAST_KEYS && !axis ? d->batch : npu_max(shape.dims[axis], 1);
    return shape;
}

/* The device's cache keeps every row, so nothing is evicted from it. */
static void keep_all_rows(const npu_graph *graph)
{
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++)
        if (npu_node_is(*node, "com.microsoft.GroupQueryAttention"))
            npu_take_attribute(*node, "sliding_window_cache");
}

/* For the graph's inputs, with that many rows of past. */
static void give_shapes(const npu_compilation *c, npu_compilation *to, int64_t past)
{
    npu_edges inputs = to->graph->inputs;
    npu_tensor *given = NPU_NEW(c->scope, npu_tensor, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        npu_input_purpose purpose = c->decoding->ports.of[i];
        given[i] = (npu_tensor){inputs.items[i]->name, NPU_I64,
                                .shape = shape_for(c, inputs.items[i], purpose, past)};
        int64_t value = purpose == NPU_GIVES_TOTAL ? past + c->options.decoding.tokens : 1;
        if ((purpose == NPU_GIVES_TOTAL || purpose == NPU_GIVES_BRANCH) &&
            npu_shape_count(&given[i].shape) == 1)
            given[i].data = npu_copy(c->scope, &value, 1, sizeof value);
    }
    keep_all_rows(to->graph);
    to->options.inputs = given;
    to->options.input_count = inputs.count;
}

/* The model as far as it can be inferred. */
static const npu_graph *inferred_with(const npu_compilation *c, int64_t past)
{
    npu_compilation other = {c->scope, c->source, c->options, .compile = c->compile};
    npu_inline_functions(&other);
    npu_select_ports(&other);
    npu_graph_order(other.graph);
    give_shapes(c, &other, past);
    npu_shape_inputs(&other);
    npu_infer(&other);
    return other.graph;
}

/* onnxruntime-genai leaves it open. The first attention's query has it. */
static int64_t find_head_width(const npu_compilation *c)
{
    const npu_graph *graph = inferred_with(c, 0);
    for (npu_node **at = graph->nodes.items; at < NPU_END(graph->nodes); at++) {
        const npu_node *node = *at;
        const npu_edge *query = npu_node_optional(node, 0);
        if (!npu_node_is(node,
                         "com.microsoft.GroupQueryAttention com.microsoft.MultiHeadAttention") ||
            !query || !query->type || query->shape.rank != 3)
            continue;
        int64_t heads = npu_attr_int(node, "num_heads", 0);
        heads += npu_node_optional(node, 1) ? 0 : 2 * npu_attr_int(node, "kv_num_heads", 0);
        return query->shape.dims[2] / npu_max(heads, 1);
    }
    return 0;
}

/* A built-in model has sizes for named dimensions, but is right for any. */
static void require_open_shape(const npu_edge *input, const npu_shape *needed)
{
    const npu_declaration *own = input->declared;
    for (int d = 0; d < own->shape.rank; d++)
        if (own->shape.dims[d] != NPU_OPEN && !own->names[d] &&
            own->shape.dims[d] != needed->dims[d])
            NPU_INVALID(input->graph,
                        "input '%s' has shape %s, and generation needs %s; export the model with "
                        "symbolic dimensions for the batch, the new tokens and the past",
                        input->name,
                        npu_named_shape_text(input->graph->scope, &own->shape, own->names),
                        npu_shape_text(needed).text);
}

static int64_t shorter_past(const npu_decoding *d)
{
    return d->growth.most > 1;
}

static int growth_of(void *user, const npu_edge *tensor, int axis);

/* A tensor that the passes added has such an axis from an operand. */
static int inherited_growth(void *user, const npu_edge *tensor, int axis)
{
    npu_edges inputs = tensor->producer ? tensor->producer->inputs : (npu_edges){0};
    for (npu_edge **x = inputs.items; x < NPU_END(inputs); x++) {
        int own = *x && !(*x)->is_fixed ? axis + (*x)->shape.rank - tensor->shape.rank : -1;
        if (own >= 0 && (*x)->shape.dims[own] == tensor->shape.dims[axis])
            return growth_of(user, *x, own);
    }
    return 0;
}

/* A size that has grown by as much as the past, between the shortest and the longest, is taken to
 * do so throughout. */
static int growth_of(void *user, const npu_edge *tensor, int axis)
{
    const npu_compilation *c = user;
    npu_decoding *d = c->decoding;
    if (tensor == d->growth.ones)
        return axis == 1;
    if (tensor->is_input)
        return tensor->shape.rank == 4 && axis == 2;
    if (!d->shorter)
        d->shorter = inferred_with(c, shorter_past(d));
    const npu_edge *same = npu_names_find(&d->shorter->by_name, tensor->name);
    if (!same || !(same->type || same->producer))
        return inherited_growth(user, tensor, axis);
    if (!same->type || same->shape.rank != tensor->shape.rank)
        return -1;
    int64_t grown = tensor->shape.dims[axis] - same->shape.dims[axis];
    return !grown ? 0 : grown == d->growth.most - shorter_past(d) ? 1 : -1;
}

void npu_shape_decoder(npu_compilation *c)
{
    int64_t tokens = c->options.decoding.tokens, capacity = c->options.decoding.capacity;
    if (!tokens)
        return;
    npu_decoding *d = c->decoding = NPU_NEW(c->scope, npu_decoding, 1);
    *d = (npu_decoding){npu_find_decoder_ports(c->graph), npu_max(c->options.batch_size, 1),
                        .growth = {capacity - tokens, .of = growth_of, .user = c}};
    int64_t positions = d->ports.positions;
    if (tokens < 0 || capacity < tokens)
        NPU_INVALID(c, "a cache of %" PRId64 " rows cannot take %" PRId64 " tokens", capacity,
                    tokens);
    if (positions && capacity > positions)
        NPU_INVALID(c, "%" PRId64 " tokens are more than the model's %" PRId64 " positions",
                    capacity, positions);
    npu_edges inputs = c->graph->inputs;
    for (size_t i = 0; i < inputs.count && !d->width; i++)
        if (d->ports.of[i] == NPU_GIVES_CACHE &&
            inputs.items[i]->declared->shape.dims[3] == NPU_OPEN)
            d->width = npu_max(find_head_width(c), 1);
    give_shapes(c, c, d->growth.most);
    for (size_t i = 0; i < inputs.count; i++)
        require_open_shape(inputs.items[i], &c->options.inputs[i].shape);
}
