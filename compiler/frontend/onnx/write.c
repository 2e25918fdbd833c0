#include "compiler/frontend/onnx/write.h"

#include <xxhash.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/frontend/onnx/module_path.h"
#include "compiler/ir/packed.h"

enum { IR_VERSION = 8, LEAST_IR_VERSION = 7 };
enum { FIELD_BYTES = 16 }; /* at most, for the tag and the lengths around a tensor's data */

typedef struct {
    Onnx__TensorProto *message;
    npu_ir_constant *elements;
} pending_weight;

typedef struct {
    npu_scope *scope;
    NPU_VEC(pending_weight) pending; /* whose bytes are not yet made */
} writer;

#define NEW_MESSAGE(w, type, empty) ((type *)npu_copy((w)->scope, &(type)empty, 1, sizeof(type)))

static Onnx__TensorProto *write_weight(writer *w, const npu_edge *edge)
{
    if (!edge->elements)
        NPU_UNSUPPORTED(w, "tensor '%s' cannot be copied; store it in the model's own file",
                        edge->name);
    Onnx__TensorProto *message = NEW_MESSAGE(w, Onnx__TensorProto, ONNX__TENSOR_PROTO__INIT);
    message->name = (char *)edge->name;
    message->has_data_type = true;
    message->data_type = (int32_t)edge->type;
    message->n_dims = (size_t)edge->shape.rank;
    message->dims = (int64_t *)edge->shape.dims;
    npu_ir_constant *stored = npu_ir_constant_packed(w->scope, edge->elements);
    message->raw_data.len = (size_t)npu_packed_bytes(edge->type, npu_edge_count(edge));
    message->has_raw_data = npu_ir_constant_is_borrowed(stored);
    if (message->has_raw_data)
        message->raw_data.data = (uint8_t *)npu_ir_constant_bytes(w->scope, stored);
    else
        NPU_PUSH(w->scope, &w->pending,
                 (pending_weight){message, npu_ir_constant_copy(w->scope, stored)});
    return message;
}

static Onnx__TensorShapeProto *write_shape(writer *w, const npu_declaration *declared)
{
    Onnx__TensorShapeProto *message =
        NEW_MESSAGE(w, Onnx__TensorShapeProto, ONNX__TENSOR_SHAPE_PROTO__INIT);
    message->dim =
        NPU_NEW(w->scope, Onnx__TensorShapeProto__Dimension *, (size_t)declared->shape.rank);
    for (int d = 0; d < declared->shape.rank; d++) {
        Onnx__TensorShapeProto__Dimension dim = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT;
        if (declared->names[d] && declared->shape.dims[d] == NPU_OPEN) {
            dim.value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dim.dim_param = (char *)declared->names[d];
        } else if (declared->shape.dims[d] != NPU_OPEN) {
            dim.value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dim.dim_value = declared->shape.dims[d];
        }
        message->dim[message->n_dim++] = npu_copy(w->scope, &dim, 1, sizeof dim);
    }
    return message;
}

static Onnx__ValueInfoProto *write_declaration(writer *w, const npu_edge *edge)
{
    Onnx__ValueInfoProto *info = NEW_MESSAGE(w, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
    info->name = edge ? (char *)edge->name : "";
    if (!edge || !edge->declared)
        return info;
    Onnx__TypeProto__Tensor *tensor =
        NEW_MESSAGE(w, Onnx__TypeProto__Tensor, ONNX__TYPE_PROTO__TENSOR__INIT);
    tensor->has_elem_type = true;
    tensor->elem_type = (int32_t)edge->declared->type;
    tensor->shape = edge->declared->shape.rank == NPU_OPEN ? NULL : write_shape(w, edge->declared);
    info->type = NEW_MESSAGE(w, Onnx__TypeProto, ONNX__TYPE_PROTO__INIT);
    info->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    info->type->tensor_type = tensor;
    return info;
}

static Onnx__ValueInfoProto **write_ports(writer *w, npu_edges ports, size_t *count)
{
    Onnx__ValueInfoProto **infos = NPU_NEW(w->scope, Onnx__ValueInfoProto *, *count = ports.count);
    for (size_t i = 0; i < ports.count; i++)
        infos[i] = write_declaration(w, ports.items[i]);
    return infos;
}

static char **write_names(writer *w, npu_edges edges, size_t *count)
{
    char **names = NPU_NEW(w->scope, char *, *count = edges.count);
    for (size_t i = 0; i < edges.count; i++)
        names[i] = edges.items[i] ? (char *)edges.items[i]->name : "";
    return names;
}

static ProtobufCBinaryData *write_strings(writer *w, const npu_attribute *a)
{
    ProtobufCBinaryData *strings = NPU_NEW(w->scope, ProtobufCBinaryData, a->count);
    for (size_t i = 0; i < a->count; i++)
        strings[i] = (ProtobufCBinaryData){a->strings[i].size, (uint8_t *)a->strings[i].data};
    return strings;
}

static Onnx__GraphProto *write_graph(writer *w, const npu_graph *graph);

static Onnx__AttributeProto *write_attribute(writer *w, const npu_attribute *a)
{
    Onnx__AttributeProto *m = NEW_MESSAGE(w, Onnx__AttributeProto, ONNX__ATTRIBUTE_PROTO__INIT);
    m->name = (char *)a->name;
    m->has_type = true;
    m->type = (Onnx__AttributeProto__AttributeType)a->kind;
    m->ref_attr_name = (char *)a->reference;
    if (a->reference)
        return m;
    switch (a->kind) {
    case NPU_ATTRIBUTE_FLOAT: m->has_f = true, m->f = *a->floats; break;
    case NPU_ATTRIBUTE_INT: m->has_i = true, m->i = *a->ints; break;
    case NPU_ATTRIBUTE_STRING: m->has_s = true, m->s = *write_strings(w, a); break;
    case NPU_ATTRIBUTE_TENSOR: m->t = write_weight(w, a->tensor); break;
    case NPU_ATTRIBUTE_GRAPH: m->g = write_graph(w, a->graph); break;
    case NPU_ATTRIBUTE_FLOATS: m->n_floats = a->count, m->floats = (float *)a->floats; break;
    case NPU_ATTRIBUTE_INTS: m->n_ints = a->count, m->ints = (int64_t *)a->ints; break;
    case NPU_ATTRIBUTE_STRINGS: m->n_strings = a->count, m->strings = write_strings(w, a); break;
    default: NPU_UNSUPPORTED(w, "attribute '%s' is of a type that cannot be copied", a->name);
    }
    return m;
}

static Onnx__StringStringEntryProto **write_notes(writer *w, const char *const *pairs, size_t count)
{
    Onnx__StringStringEntryProto **notes = NPU_NEW(w->scope, Onnx__StringStringEntryProto *, count);
    for (size_t i = 0; i < count; i++) {
        notes[i] =
            NEW_MESSAGE(w, Onnx__StringStringEntryProto, ONNX__STRING_STRING_ENTRY_PROTO__INIT);
        notes[i]->key = (char *)pairs[2 * i];
        notes[i]->value = (char *)pairs[2 * i + 1];
    }
    return notes;
}

static char *unless_empty(const char *text)
{
    return *text ? (char *)text : NULL;
}

static Onnx__NodeProto **write_nodes(writer *w, npu_nodes nodes, size_t *count)
{
    Onnx__NodeProto **all = NPU_NEW(w->scope, Onnx__NodeProto *, *count = nodes.count);
    for (size_t n = 0; n < nodes.count; n++) {
        const npu_node *node = nodes.items[n];
        Onnx__NodeProto *m = all[n] = NEW_MESSAGE(w, Onnx__NodeProto, ONNX__NODE_PROTO__INIT);
        m->name = unless_empty(node->name);
        m->op_type = (char *)node->op_type;
        m->domain = unless_empty(node->domain);
        m->overload = unless_empty(node->overload);
        m->input = write_names(w, node->inputs, &m->n_input);
        m->output = write_names(w, node->outputs, &m->n_output);
        m->attribute = NPU_NEW(w->scope, Onnx__AttributeProto *, node->attributes.count);
        for (size_t i = 0; i < node->attributes.count; i++)
            m->attribute[m->n_attribute++] = write_attribute(w, &node->attributes.items[i]);
        if (node->module)
            m->metadata_props = write_notes(w, (const char *[]){NPU_MODULE_KEY, node->module},
                                            m->n_metadata_props = 1);
    }
    return all;
}

/* A graph that has been put in order says which of its weights are still used. */
static Onnx__GraphProto *write_graph(writer *w, const npu_graph *graph)
{
    Onnx__GraphProto *m = NEW_MESSAGE(w, Onnx__GraphProto, ONNX__GRAPH_PROTO__INIT);
    m->name = (char *)graph->name;
    m->node = write_nodes(w, graph->nodes, &m->n_node);
    m->input = write_ports(w, graph->inputs, &m->n_input);
    m->output = write_ports(w, graph->outputs, &m->n_output);
    m->initializer = NPU_NEW(w->scope, Onnx__TensorProto *, graph->edges.count);
    m->value_info = NPU_NEW(w->scope, Onnx__ValueInfoProto *, graph->edges.count);
    for (size_t i = 0; i < graph->edges.count; i++) {
        const npu_edge *edge = graph->edges.items[i];
        if (edge->is_weight && (npu_edge_is_used(edge) || !graph->labels.count))
            m->initializer[m->n_initializer++] = write_weight(w, edge);
        /* Nothing else could say what a kernel gives. */
        if (edge->producer && edge->producer->custom && edge->declared && !edge->is_output)
            m->value_info[m->n_value_info++] = write_declaration(w, edge);
    }
    return m;
}

static Onnx__OperatorSetIdProto **write_opsets(writer *w, const npu_graph *graph, size_t *count)
{
    *count = graph->header.opsets.count;
    Onnx__OperatorSetIdProto **all = NPU_NEW(w->scope, Onnx__OperatorSetIdProto *, *count);
    for (size_t i = 0; i < *count; i++) {
        all[i] = NEW_MESSAGE(w, Onnx__OperatorSetIdProto, ONNX__OPERATOR_SET_ID_PROTO__INIT);
        all[i]->domain = (char *)graph->header.opsets.items[i].domain;
        all[i]->has_version = true;
        all[i]->version = graph->header.opsets.items[i].version;
    }
    return all;
}

static Onnx__FunctionProto *write_function(writer *w, const npu_function *function)
{
    Onnx__FunctionProto *m = NEW_MESSAGE(w, Onnx__FunctionProto, ONNX__FUNCTION_PROTO__INIT);
    m->domain = (char *)function->domain;
    m->name = (char *)function->name;
    m->overload = unless_empty(function->overload);
    m->opset_import = write_opsets(w, function->body, &m->n_opset_import);
    m->input = write_names(w, function->body->inputs, &m->n_input);
    m->output = write_names(w, function->body->outputs, &m->n_output);
    m->node = write_nodes(w, function->body->nodes, &m->n_node);
    m->attribute = NPU_NEW(w->scope, char *, function->defaults.count);
    m->attribute_proto = NPU_NEW(w->scope, Onnx__AttributeProto *, function->defaults.count);
    for (const npu_attribute *a = function->defaults.items; a < NPU_END(function->defaults); a++) {
        if (a->kind)
            m->attribute_proto[m->n_attribute_proto++] = write_attribute(w, a);
        else
            m->attribute[m->n_attribute++] = (char *)a->name;
    }
    return m;
}

static const Onnx__ModelProto *write_model(writer *w, const npu_graph *graph)
{
    const npu_graph_header *header = &graph->header;
    Onnx__ModelProto *m = NEW_MESSAGE(w, Onnx__ModelProto, ONNX__MODEL_PROTO__INIT);
    m->has_ir_version = true;
    m->ir_version = header->ir_version ? npu_max(header->ir_version, LEAST_IR_VERSION) : IR_VERSION;
    m->opset_import = write_opsets(w, graph, &m->n_opset_import);
    m->producer_name = "gpnpu";
    m->doc_string = (char *)header->description;
    m->n_metadata_props = header->metadata.count / 2;
    m->metadata_props = write_notes(w, header->metadata.items, m->n_metadata_props);
    m->graph = write_graph(w, graph);
    m->functions = NPU_NEW(w->scope, Onnx__FunctionProto *, header->functions.count);
    for (size_t i = 0; i < header->functions.count; i++)
        m->functions[m->n_functions++] = write_function(w, &header->functions.items[i]);
    return m;
}

static npu_bytes pack(npu_scope *scope, const Onnx__ModelProto *model)
{
    uint8_t *bytes = npu_alloc(scope, onnx__model_proto__get_packed_size(model), 1);
    return (npu_bytes){bytes, onnx__model_proto__pack(model, bytes)};
}

npu_bytes npu_onnx_write(npu_scope *scope, const npu_graph *graph)
{
    writer w = {.scope = scope};
    const Onnx__ModelProto *model = write_model(&w, graph);
    size_t total = onnx__model_proto__get_packed_size(model);
    for (size_t i = 0; i < w.pending.count; i++)
        total += w.pending.items[i].message->raw_data.len + FIELD_BYTES;
    if (total > INT32_MAX)
        NPU_UNSUPPORTED(&w,
                        "'%s' takes %zu bytes, and an ONNX file holds at most 2GB; 'run' and "
                        "'compile' need no file",
                        graph->name, total);
    for (const pending_weight *weight = w.pending.items; weight < NPU_END(w.pending); weight++) {
        weight->message->has_raw_data = true;
        weight->message->raw_data.data = (uint8_t *)npu_ir_constant_bytes(scope, weight->elements);
    }
    return pack(scope, model);
}

uint64_t npu_onnx_hash(npu_scope *scope, const npu_graph *graph)
{
    npu_bytes file = pack(scope, write_model(&(writer){.scope = scope}, graph));
    return XXH3_64bits(file.data, file.size);
}
