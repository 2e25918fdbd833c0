#include "compiler/passes/opening.h"

#include <string.h>

#include "compiler/graph/build.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/order.h"
#include "compiler/ops/kit/delimiters.h"
#include "compiler/passes/functions.h"
#include "compiler/passes/inline.h"

static npu_edge *add_output(npu_node *node, const char *name)
{
    npu_edge *output = npu_graph_new_edge(node->graph, name);
    output->producer = node;
    NPU_PUSH(node->scope, &node->outputs, output);
    return output;
}

void npu_nodes_claim_outputs(npu_nodes nodes)
{
    for (size_t n = 0; n < nodes.count; n++)
        for (size_t i = 0; i < nodes.items[n]->outputs.count; i++)
            if (nodes.items[n]->outputs.items[i])
                nodes.items[n]->outputs.items[i]->producer = nodes.items[n];
}

static npu_node *add_node(npu_opening *o, const char *type)
{
    npu_node *node =
        npu_node_new(o->c->graph, "", type, npu_format(o->scope, "%s::%s", o->node->label, type));
    NPU_PUSH(o->scope, &o->pending, node);
    return node;
}

npu_edge *npu_opening_add(npu_opening *o, const char *type, npu_edge *const *inputs, size_t count)
{
    npu_node *node = add_node(o, type);
    for (size_t i = 0; i < count; i++)
        NPU_PUSH(o->scope, &node->inputs, inputs[i]);
    return add_output(node, node->name);
}

npu_edge *npu_opening_with(npu_edge *result, const char *name, int64_t value)
{
    npu_set_int(result->producer, name, value);
    return result;
}

npu_edge *npu_opening_int(const npu_opening *o, int64_t value)
{
    return npu_build_ints(o->c->graph, o->node->label, (npu_shape){0}, &value);
}

npu_edge *npu_opening_true(npu_opening *o)
{
    npu_edge *edge =
        npu_graph_new_edge(o->c->graph, npu_format(o->scope, "%s::true", o->node->label));
    npu_build_tensor(o->c->graph, edge->name, NPU_BOOL, (npu_shape){0}, &(uint8_t){1});
    return edge;
}

npu_edge *npu_opening_reshape(npu_opening *o, npu_edge *x, npu_shape shape)
{
    return NPU_ADD(o, "Reshape", x,
                   npu_build_ints(o->c->graph, o->node->label, NPU_DIMS(shape.rank), shape.dims));
}

void npu_opening_give(npu_opening *o, size_t output, npu_edge *result)
{
    npu_edge *own = npu_node_output(o->node, output);
    if (!own)
        return;
    /* An earlier attempt may have described it. */
    own->type = NPU_NO_TYPE;
    memset(own->counted, 0, sizeof own->counted);
    npu_node *node = add_node(o, "Identity");
    node->name = o->node->label;
    node->label = output || o->enter ? NULL : o->node->label;
    NPU_PUSH(o->scope, &node->inputs, result);
    NPU_PUSH(o->scope, &node->outputs, own);
}

static npu_edge *capture(npu_edge *outer, void *user)
{
    return npu_opening_capture(user, outer);
}

npu_edges npu_opening_copy(npu_opening *o, const char *name, npu_edge *const *inputs)
{
    npu_compilation *c = o->c;
    npu_graph *body = NPU_ATTR(o->node, name, GRAPH)->graph;
    if (body != o->body) {
        npu_graph_order(body);
        o->body = body;
        o->weights = NPU_NEW(o->scope, npu_edge *, body->edges.count);
    }
    c->copied_nodes += body->nodes.count + 1;
    if (c->copied_nodes > NPU_MAX_NODES) {
        o->has_failed = true;
        NPU_UNSUPPORTED(o, "the model's bodies unroll to more than %d nodes", NPU_MAX_NODES);
    }
    const char *prefix =
        npu_format(o->scope, "%s#%zu", npu_inlined_prefix(o->node), ++c->bodies_opened);
    npu_body_copy how = {body, prefix, inputs, o->weights, o->enter ? capture : NULL, o};
    size_t first = o->pending.count;
    npu_edges outputs = npu_copy_body(c, &how, &o->pending);
    npu_nodes_claim_outputs(
        (npu_nodes){o->pending.items + first, .count = o->pending.count - first});
    for (size_t i = 0; i < outputs.count; i++)
        npu_edge_need_defined(o->scope, outputs.items[i]);
    return outputs;
}

bool npu_opening_infer(npu_opening *o)
{
    npu_nodes nodes = o->pending;
    o->pending = (npu_nodes){0};
    npu_nodes_claim_outputs(nodes);
    npu_graph_label(o->c->graph, nodes);
    o->infer(o->c, &o->inferred, nodes);
    for (; o->checked < o->inferred.count; o->checked++)
        o->has_failed |= !o->inferred.items[o->checked]->is_inferred;
    return !o->has_failed;
}

static npu_node *add_delimiter(npu_opening *o, const npu_operator *row)
{
    npu_node *node = add_node(o, row->name);
    node->row = row;
    node->type = o->node->type; /* as errors and reports call it */
    node->name = o->node->label;
    node->module = o->node->module;
    return node;
}

static npu_edge *pass_in(const npu_opening *o, npu_edge *outer)
{
    if (npu_edge_is_counted(outer))
        NPU_UNSUPPORTED(o, "the size of '%s' depends on data, so its body cannot take that tensor",
                        outer->name);
    NPU_PUSH(o->scope, &o->enter->inputs, outer);
    return add_output(o->enter, npu_format(o->scope, "%s::%s", o->node->label, outer->name));
}

void npu_opening_enter(npu_opening *o, npu_edge *condition, int64_t passes, npu_edges carried)
{
    const char *label = o->enter ? NULL : o->node->label;
    o->enter = add_delimiter(o, &npu_enter_operator);
    o->enter->label = label;
    o->captured = (npu_names){0};
    npu_set_int(o->enter, "passes", passes);
    npu_set_int(o->enter, "carried", (int64_t)carried.count);
    NPU_PUSH(o->scope, &o->enter->inputs, condition);
    add_output(o->enter, npu_format(o->scope, "%s::pass", o->node->label));
    for (size_t i = 0; i < carried.count; i++)
        pass_in(o, carried.items[i]);
}

npu_edge *npu_opening_capture(npu_opening *o, npu_edge *outer)
{
    /* A branch that is never taken may use what does not exist. */
    if (outer->is_constant || outer->is_weight || !(outer->type || outer->is_sequence))
        return outer;
    npu_edge *inner = npu_names_find(&o->captured, outer->name);
    if (inner)
        return inner;
    inner = outer->is_sequence ? npu_copy(o->scope, outer, 1, sizeof *outer) : pass_in(o, outer);
    inner->items = (npu_edges){0};
    for (size_t i = 0; i < outer->items.count; i++) {
        npu_edge *item = npu_opening_capture(o, outer->items.items[i]);
        NPU_PUSH(o->scope, &inner->items, item);
    }
    return *npu_names_place(o->scope, &o->captured, outer->name) = inner;
}

npu_node *npu_opening_leave(npu_opening *o, const npu_operator *row, npu_edges inputs,
                            size_t outputs)
{
    npu_node *node = add_delimiter(o, row);
    NPU_PUSH(o->scope, &node->inputs, o->enter->outputs.items[0]);
    for (size_t i = 0; i < inputs.count; i++)
        NPU_PUSH(o->scope, &node->inputs, inputs.items[i]);
    for (size_t i = 0; i < outputs; i++)
        add_output(node, npu_format(o->scope, "%s::result", o->node->label));
    return node;
}
