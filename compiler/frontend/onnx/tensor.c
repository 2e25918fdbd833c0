#include "compiler/frontend/onnx/tensor.h"

#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/graph/build.h"
#include "compiler/ir/packed.h"

typedef struct {
    npu_edge *edge;
    const Onnx__TensorProto *weight;
    const Onnx__ValueInfoProto *info;
} reading;

/* Narrow types are listed in wider fields. */
typedef struct {
    const void *items;
    size_t count, width;
} list;

static list list_of(const Onnx__TensorProto *proto, npu_dtype type)
{
    switch (type) {
    case NPU_F32: return (list){proto->float_data, proto->n_float_data, 4};
    case NPU_F64: return (list){proto->double_data, proto->n_double_data, 8};
    case NPU_I64: return (list){proto->int64_data, proto->n_int64_data, 8};
    case NPU_U32:
    case NPU_U64: return (list){proto->uint64_data, proto->n_uint64_data, 8};
    default: return (list){proto->int32_data, proto->n_int32_data, 4};
    }
}

static const void *elements_of(npu_scope *scope, const Onnx__TensorProto *proto,
                               const npu_edge *edge)
{
    size_t count = (size_t)npu_ceil_div(npu_edge_count(edge), npu_codes_per_byte(edge->type));
    size_t width = (size_t)npu_dtype_bytes(edge->type);
    list listed = list_of(proto, edge->type);
    size_t size = proto->raw_data.len ? proto->raw_data.len : listed.count * width;
    if (size != count * width)
        npu_throw(scope, NPU_ERR_INVALID, "tensor '%s' holds %zu bytes, but %s %s takes %zu",
                  edge->name, size, npu_dtype_name(edge->type), npu_shape_text(&edge->shape).text,
                  count * width);
    if (proto->raw_data.len)
        return proto->raw_data.data;
    if (count && listed.width == width)
        return listed.items;
    uint8_t *narrow = npu_alloc(scope, count, width);
    for (size_t i = 0; i < count; i++)
        memcpy(narrow + i * width, (const uint8_t *)listed.items + i * listed.width, width);
    return narrow;
}

static const char *external_field(const Onnx__TensorProto *proto, const char *key)
{
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (strcmp(npu_or_empty(proto->external_data[i]->key), key) == 0)
            return npu_or_empty(proto->external_data[i]->value);
    return "";
}

static void read_weight(npu_scope *scope, void *user)
{
    const reading *job = user;
    const Onnx__TensorProto *proto = job->weight;
    npu_edge *edge = job->edge;
    npu_dtype type = npu_check_type(scope, proto->data_type, edge->name);
    if (proto->segment)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "tensor '%s' is in segments; save it whole",
                  edge->name);
    npu_check_rank(scope, proto->n_dims);
    npu_shape shape = {0};
    for (size_t d = 0; d < proto->n_dims; d++)
        shape.dims[shape.rank++] = proto->dims[d];
    int64_t count = npu_check_shape(scope, &shape);
    edge->type = type;
    edge->shape = shape;
    if (proto->data_location != ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) {
        edge->elements =
            npu_ir_constant_stored(scope, type, count, elements_of(scope, proto, edge));
        return;
    }
    npu_weights_file file = {external_field(proto, "location"), external_field(proto, "offset"),
                             external_field(proto, "length")};
    edge->file = npu_copy(scope, &file, 1, sizeof file);
}

void npu_onnx_read_weight(npu_scope *scope, npu_edge *edge, const Onnx__TensorProto *proto)
{
    /* Of two with one name, the later counts. */
    *edge = (npu_edge){edge->name,        edge->graph,         edge->index,
                       .is_weight = true, .is_constant = true, .is_fixed = true};
    edge->flaw = npu_refusal_of(scope, read_weight, &(reading){edge, .weight = proto});
}

static void read_declaration(npu_scope *scope, void *user)
{
    const reading *job = user;
    const Onnx__TypeProto *type = job->info->type;
    const char *name = job->edge->name;
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "input '%s' is not a tensor; sequences, maps and optionals are not supported",
                  name);
    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    npu_declaration declared = {npu_check_type(scope, type->tensor_type->elem_type, name),
                                .shape.rank = NPU_OPEN};
    if (shape) {
        npu_check_rank(scope, shape->n_dim);
        declared.shape.rank = (int)shape->n_dim;
    }
    for (int d = 0; d < declared.shape.rank; d++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[d];
        bool is_number = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        bool is_name = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        declared.shape.dims[d] = is_number && dim->dim_value >= 0 ? dim->dim_value : NPU_OPEN;
        if (is_name && *dim->dim_param && strcmp(dim->dim_param, "?") != 0)
            declared.names[d] = dim->dim_param;
    }
    job->edge->declared = npu_copy(scope, &declared, 1, sizeof declared);
}

void npu_onnx_read_declaration(npu_scope *scope, npu_edge *edge, const Onnx__ValueInfoProto *info)
{
    npu_refusal flaw = npu_refusal_of(scope, read_declaration, &(reading){edge, .info = info});
    if (edge->is_input)
        edge->flaw = flaw;
}
