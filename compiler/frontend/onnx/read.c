#include "compiler/frontend/onnx/read.h"

#include <string.h>

#include "base/elements.h"
#include "base/low_bit.h"
#include "base/math.h"
#include "compiler/frontend/foreign/foreign.h"
#include "compiler/frontend/onnx/module_path.h"
#include "compiler/frontend/onnx/sparse.h"
#include "compiler/frontend/onnx/wire.h"

/* Writers put field 1 first: a model's IR version, or a tensor's dimensions, packed or not. */
bool npu_may_be_onnx(npu_bytes head)
{
    return head.data[0] == 0x08 || head.data[0] == 0x0A;
}

static const char *domain_of(const char *domain)
{
    return domain && strcmp(domain, "ai.onnx") != 0 ? domain : "";
}

/* The innermost of that name. One that is nowhere is added to the outermost graph, undefined. */
static npu_edge *edge_named(npu_graph *graph, const char *name)
{
    while (graph->outer && !npu_names_find(&graph->by_name, npu_or_empty(name)))
        graph = graph->outer;
    return npu_graph_edge(graph, npu_or_empty(name));
}

static npu_edges edges_named(npu_graph *graph, char *const *names, size_t count)
{
    npu_edges edges = {NPU_NEW(graph->scope, npu_edge *, count), count, count};
    for (size_t i = 0; i < count; i++)
        edges.items[i] = edge_named(graph, names[i]);
    return edges;
}

/* The earliest files give none. */
static npu_attribute_kind kind_of(const Onnx__AttributeProto *proto)
{
    return proto->type        ? (npu_attribute_kind)proto->type
           : proto->has_f     ? NPU_ATTRIBUTE_FLOAT
           : proto->has_s     ? NPU_ATTRIBUTE_STRING
           : proto->t         ? NPU_ATTRIBUTE_TENSOR
           : proto->g         ? NPU_ATTRIBUTE_GRAPH
           : proto->n_floats  ? NPU_ATTRIBUTE_FLOATS
           : proto->n_ints    ? NPU_ATTRIBUTE_INTS
           : proto->n_strings ? NPU_ATTRIBUTE_STRINGS
                              : NPU_ATTRIBUTE_INT;
}

static const npu_bytes *strings_of(npu_scope *scope, const ProtobufCBinaryData *items, size_t count)
{
    npu_bytes *strings = NPU_NEW(scope, npu_bytes, count);
    for (size_t i = 0; i < count; i++) {
        uint8_t *ended = NPU_NEW(scope, uint8_t, items[i].len + 1);
        if (items[i].len)
            memcpy(ended, items[i].data, items[i].len);
        strings[i] = (npu_bytes){ended, items[i].len};
    }
    return strings;
}

static void read_graph(npu_graph *graph, const Onnx__GraphProto *proto);

static npu_attribute read_attribute(npu_graph *graph, const Onnx__AttributeProto *proto)
{
    static const Onnx__TensorProto NO_TENSOR = ONNX__TENSOR_PROTO__INIT;
    npu_scope *scope = graph->scope;
    npu_attribute a = {npu_or_empty(proto->name), kind_of(proto), .count = 1};
    a.reference = *npu_or_empty(proto->ref_attr_name) ? proto->ref_attr_name : NULL;
    /* Only Constant has such an attribute, which stands for its dense one. */
    if (proto->sparse_tensor && strcmp(a.name, "sparse_value") == 0) {
        a = (npu_attribute){"value", NPU_ATTRIBUTE_TENSOR, 1,
                            .tensor = NPU_NEW(scope, npu_edge, 1)};
        a.tensor->name = proto->name;
        npu_onnx_read_sparse_weight(scope, a.tensor, proto->sparse_tensor);
        return a;
    }
    switch (a.kind) {
    case NPU_ATTRIBUTE_FLOAT: a.floats = &proto->f; break;
    case NPU_ATTRIBUTE_INT: a.ints = &proto->i; break;
    case NPU_ATTRIBUTE_STRING: a.strings = strings_of(scope, &proto->s, 1); break;
    case NPU_ATTRIBUTE_FLOATS: a.floats = proto->floats, a.count = proto->n_floats; break;
    case NPU_ATTRIBUTE_INTS: a.ints = proto->ints, a.count = proto->n_ints; break;
    case NPU_ATTRIBUTE_STRINGS:
        a.strings = strings_of(scope, proto->strings, a.count = proto->n_strings);
        break;
    case NPU_ATTRIBUTE_TENSOR:
        a.tensor = NPU_NEW(scope, npu_edge, 1);
        a.tensor->name = npu_or_empty(proto->t ? proto->t->name : NULL);
        npu_onnx_read_weight(scope, a.tensor, proto->t ? proto->t : &NO_TENSOR);
        break;
    case NPU_ATTRIBUTE_GRAPH:
        a.graph = npu_subgraph_new(graph, a.name);
        if (proto->g)
            read_graph(a.graph, proto->g);
        break;
    default: a.count = 0;
    }
    return a;
}

static npu_attributes read_attributes(npu_graph *graph, Onnx__AttributeProto *const *protos,
                                      size_t count)
{
    npu_attributes attributes = {NPU_NEW(graph->scope, npu_attribute, count), count, count};
    for (size_t i = 0; i < count; i++)
        attributes.items[i] = read_attribute(graph, protos[i]);
    return attributes;
}

static void read_nodes(npu_graph *graph, Onnx__NodeProto *const *protos, size_t count)
{
    /* First, since nodes come in any order, and these hide an outer graph's tensors. */
    for (size_t n = 0; graph->outer && n < count; n++)
        for (size_t i = 0; i < protos[n]->n_output; i++)
            npu_graph_edge(graph, protos[n]->output[i]);
    graph->nodes = (npu_nodes){NPU_NEW(graph->scope, npu_node *, count), count, count};
    for (size_t n = 0; n < count; n++) {
        const Onnx__NodeProto *proto = protos[n];
        npu_node *node = graph->nodes.items[n] =
            npu_node_new(graph, domain_of(proto->domain), npu_or_empty(proto->op_type),
                         npu_or_empty(proto->name));
        node->overload = npu_or_empty(proto->overload);
        node->module = npu_onnx_module_path(graph->scope, proto);
        node->inputs = edges_named(graph, proto->input, proto->n_input);
        node->outputs = edges_named(graph, proto->output, proto->n_output);
        node->attributes = read_attributes(graph, proto->attribute, proto->n_attribute);
    }
}

static void read_weights(npu_graph *graph, const Onnx__GraphProto *proto)
{
    for (size_t i = 0; i < proto->n_initializer; i++) {
        npu_edge *edge = npu_graph_edge(graph, npu_or_empty(proto->initializer[i]->name));
        if (edge)
            npu_onnx_read_weight(graph->scope, edge, proto->initializer[i]);
    }
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        const Onnx__TensorProto *values = proto->sparse_initializer[i]->values;
        npu_edge *edge = npu_graph_edge(graph, npu_or_empty(values ? values->name : NULL));
        if (edge)
            npu_onnx_read_sparse_weight(graph->scope, edge, proto->sparse_initializer[i]);
    }
}

static void declare(npu_graph *graph, Onnx__ValueInfoProto *const *infos, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        npu_edge *edge = npu_names_find(&graph->by_name, npu_or_empty(infos[i]->name));
        if (edge && !edge->is_input && infos[i]->type)
            npu_onnx_read_declaration(graph->scope, edge, infos[i]);
    }
}

static void read_graph(npu_graph *graph, const Onnx__GraphProto *proto)
{
    npu_scope *scope = graph->scope;
    read_weights(graph, proto);
    for (size_t i = 0; i < proto->n_input; i++) {
        npu_edge *input = npu_graph_edge(graph, npu_or_empty(proto->input[i]->name));
        if (!input)
            NPU_INVALID(graph, "input %zu of a graph has no name", i);
        /* Old files list their weights as inputs too. A subgraph's inputs go by their place. */
        if (!graph->outer && (input->is_weight || input->is_input))
            continue;
        input->is_input = !input->is_weight;
        npu_onnx_read_declaration(scope, input, proto->input[i]);
        NPU_PUSH(scope, &graph->inputs, input);
    }
    read_nodes(graph, proto->node, proto->n_node);
    for (size_t i = 0; i < proto->n_output; i++)
        NPU_PUSH(scope, &graph->outputs, edge_named(graph, proto->output[i]->name));
    declare(graph, proto->value_info, proto->n_value_info);
    declare(graph, proto->output, proto->n_output);
}

static void read_opsets(npu_graph *graph, Onnx__OperatorSetIdProto *const *imports, size_t count)
{
    npu_names seen = {0};
    npu_opset *opsets = NPU_NEW(graph->scope, npu_opset, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const char *domain = domain_of(imports[i]->domain);
        void **place = npu_names_place(graph->scope, &seen, domain);
        npu_opset *opset = *place = *place ? *place : &opsets[kept++];
        *opset = (npu_opset){domain, npu_max(opset->version, imports[i]->version)};
    }
    graph->header.opsets.items = opsets;
    graph->header.opsets.count = graph->header.opsets.capacity = kept;
}

static npu_function read_function(npu_scope *scope, const Onnx__FunctionProto *proto)
{
    npu_graph *body = npu_graph_new(scope, npu_or_empty(proto->name), 0);
    read_opsets(body, proto->opset_import, proto->n_opset_import);
    body->inputs = edges_named(body, proto->input, proto->n_input);
    read_nodes(body, proto->node, proto->n_node);
    body->outputs = edges_named(body, proto->output, proto->n_output);
    npu_function function = {
        domain_of(proto->domain), body->name, npu_or_empty(proto->overload), body,
        read_attributes(body, proto->attribute_proto, proto->n_attribute_proto)};
    for (size_t i = 0; i < proto->n_attribute; i++)
        NPU_PUSH(scope, &function.defaults, (npu_attribute){.name = proto->attribute[i]});
    return function;
}

static void read_header(npu_graph *graph, const Onnx__ModelProto *proto)
{
    npu_scope *scope = graph->scope;
    npu_graph_header *header = &graph->header;
    header->description = proto->doc_string;
    header->ir_version = proto->ir_version;
    read_opsets(graph, proto->opset_import, proto->n_opset_import);
    /* Files of IR version 2 and earlier had only one opset. */
    if (proto->ir_version <= 2 && !npu_graph_opset(graph, ""))
        NPU_PUSH(scope, &header->opsets, (npu_opset){"", 1});
    for (size_t i = 0; i < proto->n_functions; i++)
        NPU_PUSH(scope, &header->functions, read_function(scope, proto->functions[i]));
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        NPU_PUSH(scope, &header->metadata, npu_or_empty(proto->metadata_props[i]->key));
        NPU_PUSH(scope, &header->metadata, npu_or_empty(proto->metadata_props[i]->value));
    }
}

npu_graph *npu_onnx_read(npu_scope *scope, npu_contents file)
{
    const Onnx__ModelProto *proto = npu_onnx_unpack(scope, &onnx__model_proto__descriptor, file);
    if (!proto || !proto->graph)
        npu_throw(scope, NPU_ERR_INVALID, "not an ONNX model: %s", npu_what_is_wrong(file.bytes));
    npu_graph *graph = npu_graph_new(scope, "", 0);
    read_header(graph, proto);
    read_graph(graph, proto->graph);
    return graph;
}

typedef struct {
    npu_contents file;
    npu_tensor tensor;
} tensor_file;

static void parse_tensor(npu_scope *scope, void *user)
{
    tensor_file *job = user;
    const Onnx__TensorProto *proto =
        npu_onnx_unpack(scope, &onnx__tensor_proto__descriptor, job->file);
    if (!proto || !proto->has_data_type)
        npu_throw(scope, NPU_ERR_INVALID, "not an ONNX tensor: %s",
                  npu_what_is_wrong(job->file.bytes));
    npu_edge edge = {.name = npu_or_empty(proto->name)};
    npu_onnx_read_weight(scope, &edge, proto);
    if (edge.flaw.status)
        npu_throw(scope, edge.flaw.status, "%s", edge.flaw.message);
    if (edge.file)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "its data is external; save it in the tensor's file");
    npu_dtype type = npu_dtype_widened(edge.type);
    void *data = npu_alloc(scope, (size_t)npu_edge_count(&edge), (size_t)npu_dtype_bytes(type));
    npu_convert_elements(data, type, npu_ir_constant_bytes(scope, edge.elements), edge.type,
                         npu_edge_count(&edge));
    job->tensor = (npu_tensor){*edge.name ? edge.name : NULL, type, edge.shape, data};
}

npu_tensor npu_onnx_read_tensor(npu_scope *scope, const char *path)
{
    tensor_file job = {0};
    npu_file_kind kind = {"an ONNX file", .may_start = npu_may_be_onnx};
    npu_check(scope, npu_contents_read(&job.file, path, kind, scope->arena, scope->err));
    if (npu_scope_try(scope, parse_tensor, &job) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "'%s'", path));
    return job.tensor;
}
