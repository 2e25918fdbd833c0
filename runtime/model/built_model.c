#include "runtime/model/built_model.h"

#include <stdlib.h>
#include <string.h>

#include "base/elements.h"
#include "compiler/frontend/onnx/write.h"
#include "compiler/graph/build.h"
#include "compiler/graph/node.h"
#include "inputs/inputs.h"

typedef struct {
    npu_scope *scope;
    npu_graph *graph;
    const gpnpu_graph *given;
    bool copies_data;
    const char *part, *name; /* of what is being added, for a message */
} builder;

static void need(const builder *b, bool holds, const char *otherwise)
{
    if (!holds)
        NPU_INVALID(b, "%s", otherwise);
}

static const char *own(const builder *b, const char *text)
{
    return npu_format(b->scope, "%s", npu_or_empty(text));
}

/* Gives the name. */
static const char *begin(builder *b, const char *part, const char *name)
{
    b->part = part;
    return b->name = own(b, name);
}

static npu_tensor tensor_of(const builder *b, gpnpu_tensor view)
{
    need(b, view.dims || !view.rank, "a tensor has a rank, but NULL for its dims");
    view.data = ""; /* never read; the check wants some */
    return npu_tensor_of_view(b->scope, &view);
}

static void set_weight(const builder *b, npu_edge *edge, const gpnpu_tensor *view)
{
    npu_tensor t = tensor_of(b, *view);
    size_t size = (size_t)npu_tensor_bytes(t.type, &t.shape);
    const void *data = b->copies_data ? npu_copy(b->scope, view->data, size, 1) : view->data;
    npu_set_weight(edge, t.shape,
                   npu_ir_constant_borrow(b->scope, t.type, npu_shape_count(&t.shape), data));
}

static void add_tensor(builder *b, const gpnpu_tensor *view)
{
    npu_edge *edge = npu_graph_edge(b->graph, begin(b, "tensor", view->name));
    need(b, edge && !npu_edge_is_defined(edge), "each tensor needs a name of its own");
    npu_tensor tensor = tensor_of(b, *view);
    if (view->data)
        set_weight(b, edge, view);
    else
        npu_build_input(b->graph, edge->name, tensor.type, tensor.shape);
}

static void add_output(builder *b, const gpnpu_tensor *view)
{
    npu_edge *edge = npu_graph_edge(b->graph, begin(b, "output", view->name));
    need(b, edge, "it needs the name of a tensor");
    npu_tensor tensor = view->type && !edge->is_input ? tensor_of(b, *view) : (npu_tensor){0};
    npu_build_output(b->graph, edge->name, tensor.type, tensor.shape);
}

static const npu_bytes *texts_of(const builder *b, const char *const *given, size_t count)
{
    npu_bytes *texts = NPU_NEW(b->scope, npu_bytes, count);
    for (size_t i = 0; i < count; i++) {
        need(b, given[i], "an attribute's list of strings holds NULL");
        texts[i] = (npu_bytes){(const uint8_t *)own(b, given[i]), strlen(given[i])};
    }
    return texts;
}

static void add_attribute(const builder *b, npu_node *node, const gpnpu_operator_attribute *given)
{
    npu_attribute a = {own(b, given->name), (npu_attribute_kind)given->kind,
                       .count = given->kind < GPNPU_ATTRIBUTE_FLOATS ? 1 : given->count};
    if (!*a.name || npu_attribute_named(node->attributes, a.name) || (a.count && !given->values))
        NPU_INVALID(b, "attribute '%s' needs a name of its own and a value", a.name);
    switch (given->kind) {
    case GPNPU_ATTRIBUTE_FLOAT:
    case GPNPU_ATTRIBUTE_FLOATS:
    case GPNPU_ATTRIBUTE_INT:
    case GPNPU_ATTRIBUTE_INTS:
        npu_set_numbers(node, a.name, a.kind, given->values, a.count);
        return;
    case GPNPU_ATTRIBUTE_TEXT: npu_set_text(node, a.name, given->values); return;
    case GPNPU_ATTRIBUTE_TEXTS: a.strings = texts_of(b, given->values, a.count); break;
    case GPNPU_ATTRIBUTE_TENSOR:
        need(b, ((const gpnpu_tensor *)given->values)->data, "an attribute's tensor has no data");
        a.tensor = npu_copy(b->scope, &(npu_edge){.name = ""}, 1, sizeof(npu_edge));
        set_weight(b, a.tensor, given->values);
        break;
    default:
        NPU_INVALID(b, "attribute '%s' is of kind %d; expected a gpnpu_operator_attribute_kind",
                    a.name, (int)given->kind);
    }
    NPU_PUSH(b->scope, &node->attributes, a);
}

static void add_node(builder *b, const gpnpu_node *given)
{
    npu_graph *graph = b->graph;
    begin(b, "node", given->name ? given->name : given->type);
    const char *type = own(b, given->type), *dot = strrchr(type, '.');
    const char *domain = npu_format(b->scope, "%.*s", dot ? (int)(dot - type) : 0, type);
    npu_node *node = npu_node_new(graph, strcmp(domain, "ai.onnx") == 0 ? "" : domain,
                                  dot ? dot + 1 : type, own(b, given->name));
    need(b, *node->op_type, "it needs a type, such as \"Conv\"");
    need(b,
         (given->inputs || !given->input_count) && (given->outputs || !given->output_count) &&
             (given->attributes || !given->attribute_count),
         "it counts inputs, outputs or attributes whose list is NULL");
    if (!npu_graph_opset(graph, node->domain))
        NPU_PUSH(b->scope, &graph->header.opsets, (npu_opset){node->domain, 1});
    for (size_t i = 0; i < given->input_count; i++)
        NPU_PUSH(b->scope, &node->inputs, npu_graph_edge(graph, own(b, given->inputs[i])));
    for (size_t i = 0; i < given->output_count; i++)
        NPU_PUSH(b->scope, &node->outputs, npu_graph_edge(graph, own(b, given->outputs[i])));
    for (size_t i = 0; i < given->attribute_count; i++)
        add_attribute(b, node, &given->attributes[i]);
    NPU_PUSH(b->scope, &graph->nodes, node);
}

static void fill(npu_scope *scope, void *user)
{
    builder *b = user;
    const gpnpu_graph *given = b->given;
    b->scope = scope;
    b->graph->name = begin(b, "graph", given ? given->name : NULL);
    need(b, given && given->name, "it needs a name");
    need(b, given->opset >= 0, "its opset is negative");
    need(b,
         (given->tensors || !given->tensor_count) && (given->nodes || !given->node_count) &&
             (given->outputs || !given->output_count),
         "it counts tensors, nodes or outputs whose list is NULL");
    if (given->opset)
        b->graph->header.opsets.items[0].version = given->opset;
    /* The IR versions that ONNX pairs with later opsets than the writer's own. */
    b->graph->header.ir_version = given->opset > 20 ? 10 : given->opset > 18 ? 9 : 0;
    for (size_t i = 0; i < given->tensor_count; i++)
        add_tensor(b, &given->tensors[i]);
    for (size_t i = 0; i < given->node_count; i++)
        add_node(b, &given->nodes[i]);
    for (size_t i = 0; i < given->output_count; i++)
        add_output(b, &given->outputs[i]);
}

void npu_graph_fill(npu_graph *graph, const gpnpu_graph *given, bool copies_data)
{
    builder b = {.graph = graph, .given = given, .copies_data = copies_data, .name = ""};
    if (npu_scope_try(graph->scope, fill, &b) != NPU_OK)
        npu_check(b.scope, npu_error_context(b.scope->err, "%s '%s'", b.part, b.name));
}

static void hash(npu_scope *scope, void *graph)
{
    ((npu_graph *)graph)->header.hash = npu_onnx_hash(scope, graph);
}

void npu_model_set_built(npu_scope *scope, gpnpu_model *model, npu_graph *graph)
{
    /* In an arena of its own, since hashing copies the weights. */
    npu_check(scope, npu_scope_run(NULL, scope->err, hash, graph));
    model->source = graph->name;
    npu_model_set_graph(scope, model, graph);
}

static npu_graph *graph_of(npu_scope *scope, const gpnpu_graph *given)
{
    npu_graph *graph = npu_graph_new(scope, "", NPU_BUILT_OPSET);
    npu_graph_fill(graph, given, false);
    return graph;
}

static void make_model(npu_scope *scope, void *model, const void *given)
{
    npu_model_set_built(scope, model, graph_of(scope, given));
}

gpnpu_status gpnpu_model_of_graph(gpnpu_model **out, const gpnpu_graph *graph, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, make_model, graph, err);
    return status;
}

typedef struct {
    char **bytes;
    size_t *size;
    const gpnpu_graph *given;
} onnx_request;

static void make_onnx(npu_scope *scope, void *user)
{
    const onnx_request *job = user;
    npu_bytes file = npu_onnx_write(scope, graph_of(scope, job->given));
    if (!(*job->bytes = malloc(file.size)))
        npu_throw_memory(scope);
    memcpy(*job->bytes, file.data, *job->size = file.size);
}

gpnpu_status gpnpu_graph_to_onnx(char **bytes, size_t *size, const gpnpu_graph *graph,
                                 gpnpu_error *err)
{
    *bytes = NULL;
    *size = 0;
    return npu_api_call(NULL, make_onnx, &(onnx_request){bytes, size, graph}, err);
}
