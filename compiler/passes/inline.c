/* Copies the source, with the body of each function in the place of its call, in subgraphs too. A
 * QuadricCustomOp's `sub_graph` counts as a function. Nodes that have a kernel stay. A body's own
 * tensors and nodes get the names CALLER::NAME. */
#include "compiler/passes/inline.h"

#include "compiler/graph/node.h"
#include "compiler/ops/table.h"
#include "compiler/passes/functions.h"

typedef struct {
    npu_compilation *c;
    npu_names functions, prefixes;
    size_t copied;
    const npu_body_copy *body; /* if that is what it copies */
} inliner;

/* One graph that is being copied into another. */
typedef struct frame {
    inliner *in;
    const struct frame *outer;
    const npu_graph *from;
    npu_graph *to;
    npu_edge **copies; /* by the tensors of `from` */
    bool *is_bound;
    const char *prefix; /* NULL if it keeps its names */
    const npu_node *call;
    const npu_function *function;
    int depth;
} frame;

static const char *prefixed(const frame *f, const char *name)
{
    return f->prefix && *name ? npu_format(f->to->scope, "%s::%s", f->prefix, name) : name;
}

static void open_frame(frame *f, const npu_graph *from, npu_graph *to)
{
    f->from = from;
    f->to = to;
    f->copies = NPU_NEW(to->scope, npu_edge *, from->edges.count);
    f->is_bound = NPU_NEW(to->scope, bool, from->edges.count);
    f->depth++;
}

/* The first binding counts. */
static void bind(const frame *f, const npu_edge *edge, npu_edge *meaning)
{
    if (!edge || edge->graph != f->from || f->is_bound[edge->index])
        return;
    f->is_bound[edge->index] = true;
    f->copies[edge->index] = meaning;
}

/* An extra output may be waiting for a tensor of that name. */
static void adopt(npu_graph *graph, npu_edge *edge, const char *name)
{
    npu_edge *waiting = npu_names_find(&graph->by_name, name);
    if (waiting && (!waiting->is_output || waiting->type || npu_edge_is_defined(waiting)))
        waiting = NULL;
    if (waiting)
        *npu_names_place(graph->scope, &graph->by_name, name) = NULL;
    npu_graph_adopt_edge(graph, edge, name);
    for (size_t i = 0; waiting && i < graph->outputs.count; i++)
        if (graph->outputs.items[i] == waiting)
            graph->outputs.items[i] = edge;
}

static void copy_edges(const frame *f)
{
    for (size_t i = 0; i < f->from->edges.count; i++) {
        const npu_edge *edge = f->from->edges.items[i];
        if (f->is_bound[i])
            continue;
        npu_edge *copy = npu_copy(f->to->scope, edge, 1, sizeof *edge);
        copy->consumers = (npu_nodes){0};
        if (edge->elements)
            copy->elements = npu_ir_constant_copy(f->to->scope, edge->elements);
        copy->is_output = npu_edge_is_used(edge); /* until the graph is ordered again */
        copy->producer = NULL;
        adopt(f->to, copy, prefixed(f, edge->name));
        bind(f, edge, copy);
    }
}

/* A graph that a call passes as an attribute uses tensors that are copies already. */
static npu_edge *meaning_of(const frame *f, npu_edge *edge)
{
    const npu_body_copy *body = f->in->body;
    if (edge && body && body->capture && edge->graph == f->in->c->graph)
        return body->capture(edge, body->user);
    while (edge && f && f->from != edge->graph)
        f = f->outer;
    return edge && f ? f->copies[edge->index] : edge;
}

static npu_edges meanings_of(const frame *f, npu_edges edges)
{
    npu_edges copies = {NPU_NEW(f->to->scope, npu_edge *, edges.count), edges.count, edges.count};
    for (size_t i = 0; i < edges.count; i++)
        copies.items[i] = meaning_of(f, edges.items[i]);
    return copies;
}

static void copy_nodes(const frame *f);

static void copy_graph(frame f, const npu_graph *from, npu_graph *to)
{
    open_frame(&f, from, to);
    copy_edges(&f);
    copy_nodes(&f);
    to->inputs = meanings_of(&f, from->inputs);
    to->outputs = meanings_of(&f, from->outputs);
}

/* NULL for a reference to an attribute that the call lacks, and that has no default. */
static const npu_attribute *resolved(const frame *f, const npu_attribute *attribute)
{
    if (!attribute->reference || !f->call)
        return attribute;
    const npu_attribute *given = npu_attribute_named(f->call->attributes, attribute->reference);
    given = given ? given : npu_attribute_named(f->function->defaults, attribute->reference);
    return given && given->kind ? given : NULL;
}

static npu_node *copy_node(const frame *f, const npu_node *node)
{
    npu_scope *scope = f->to->scope;
    npu_node *copy = npu_node_new(f->to, node->domain, node->op_type, prefixed(f, node->name));
    copy->overload = node->overload;
    copy->choices = node->choices;
    copy->row = node->row;
    copy->whole = node->whole;
    copy->module = node->module || !f->call ? node->module : f->call->module;
    copy->inputs = meanings_of(f, node->inputs);
    copy->outputs = meanings_of(f, node->outputs);
    copy->attributes.capacity = node->attributes.count;
    copy->attributes.items = NPU_NEW(scope, npu_attribute, node->attributes.count);
    for (size_t i = 0; i < node->attributes.count; i++) {
        const npu_attribute *source = resolved(f, &node->attributes.items[i]);
        if (!source)
            continue;
        npu_attribute own = *source;
        own.name = node->attributes.items[i].name;
        if (own.kind == NPU_ATTRIBUTE_GRAPH) {
            frame inner = *f;
            inner.outer = f;
            copy_graph(inner, source->graph, own.graph = npu_subgraph_new(f->to, own.name));
        }
        NPU_PUSH(scope, &copy->attributes, own);
    }
    return copy;
}

static void add_identity(npu_graph *graph, npu_edge *from, npu_edge *to)
{
    npu_node *node = npu_node_new(graph, "", "Identity", "");
    NPU_PUSH(graph->scope, &node->inputs, from);
    NPU_PUSH(graph->scope, &node->outputs, to);
    NPU_PUSH(graph->scope, &graph->nodes, node);
}

static void expand(const frame *caller, const npu_node *call, const npu_function *function)
{
    npu_scope *scope = call->scope;
    const npu_graph *body = function->body;
    const char *name = npu_inlined_prefix(call);
    if (call->inputs.count > body->inputs.count || call->outputs.count > body->outputs.count)
        NPU_INVALID(call, "node '%s' has more inputs or outputs than its function", name);
    frame f = {caller->in, .prefix = npu_names_claim(scope, &caller->in->prefixes, name),
               .call = call, .function = function, .depth = caller->depth};
    open_frame(&f, body, caller->to);
    for (size_t i = 0; i < body->inputs.count; i++)
        if (i < call->inputs.count || (body->inputs.items[i] && !body->inputs.items[i]->is_weight))
            bind(&f, body->inputs.items[i], npu_node_optional(call, i));
    for (size_t i = 0; i < call->outputs.count; i++)
        if (call->outputs.items[i] && body->outputs.items[i] && !body->outputs.items[i]->is_weight)
            bind(&f, body->outputs.items[i], call->outputs.items[i]);
    copy_edges(&f);
    copy_nodes(&f);
    /* An output that is also an input, a weight or another output. */
    for (size_t i = 0; i < call->outputs.count; i++) {
        npu_edge *result = meaning_of(&f, body->outputs.items[i]);
        if (call->outputs.items[i] && result != call->outputs.items[i])
            add_identity(f.to, result, call->outputs.items[i]);
    }
}

static void copy_nodes(const frame *f)
{
    npu_scope *scope = f->to->scope;
    const npu_custom_ops *custom = f->in->c->options.custom;
    /* Again, since a graph that is passed as an attribute was measured only where it is written. */
    f->in->copied += f->from->nodes.count;
    npu_functions_check_progress(scope, f->depth - 1, f->in->copied);
    for (size_t n = 0; n < f->from->nodes.count; n++) {
        npu_node *node = copy_node(f, f->from->nodes.items[n]);
        const npu_attribute *inner = strcmp(node->op_type, "QuadricCustomOp") == 0
                                         ? npu_attribute_named(node->attributes, "sub_graph")
                                         : NULL;
        const npu_function *function = inner && inner->kind == NPU_ATTRIBUTE_GRAPH
                                           ? &(npu_function){.body = inner->graph}
                                           : npu_function_called(scope, &f->in->functions, node);
        if (function && !(custom && npu_custom_find(custom, node)))
            expand(f, node, function);
        else
            NPU_PUSH(scope, &f->to->nodes, node);
    }
}

/* Functions add the domains that only they use. An unknown opset of theirs counts too, so that it
 * is refused. */
static void merge_opsets(npu_graph *graph)
{
    npu_graph_header *header = &graph->header;
    npu_graph_header model = *header;
    npu_names places = {0};
    header->opsets.count = header->opsets.capacity = 0;
    for (size_t f = 0; f <= model.functions.count; f++) {
        const npu_graph_header *own = f ? &model.functions.items[f - 1].body->header : &model;
        for (const npu_opset *opset = own->opsets.items; opset < NPU_END(own->opsets); opset++) {
            void **place = npu_names_place(graph->scope, &places, opset->domain);
            if (!*place) {
                *place = npu_copy(graph->scope, &header->opsets.count, 1, sizeof(size_t));
                NPU_PUSH(graph->scope, &header->opsets, *opset);
            } else if (opset->version > npu_newest_opset(opset->domain)) {
                header->opsets.items[*(size_t *)*place] = *opset;
            }
        }
    }
}

void npu_inline_functions(npu_compilation *c)
{
    inliner in = {c, .functions = npu_functions_of(c->scope, c->source)};
    c->graph = npu_graph_new(c->scope, c->source->name, 0);
    c->graph->header = c->source->header;
    if (in.functions.count) {
        merge_opsets(c->graph);
        npu_functions_check_growth(c->scope, &in.functions, c->source);
    }
    copy_graph((frame){.in = &in}, c->source, c->graph);
}

npu_edges npu_copy_body(npu_compilation *c, const npu_body_copy *how, npu_nodes *nodes)
{
    const npu_graph *body = how->body;
    frame f = {&(inliner){c, .body = how}, .prefix = how->prefix};
    open_frame(&f, body, c->graph);
    for (size_t i = 0; i < body->inputs.count; i++)
        bind(&f, body->inputs.items[i], how->inputs[i]);
    for (size_t i = 0; i < body->edges.count; i++)
        if (how->weights[i])
            bind(&f, body->edges.items[i], how->weights[i]);
    copy_edges(&f);
    for (size_t i = 0; i < body->edges.count; i++)
        how->weights[i] = body->edges.items[i]->is_weight ? f.copies[i] : NULL;
    for (size_t n = 0; n < body->nodes.count; n++)
        NPU_PUSH(c->scope, nodes, copy_node(&f, body->nodes.items[n]));
    return meanings_of(&f, body->outputs);
}
