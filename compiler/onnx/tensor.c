#include "compiler/onnx/tensor.h"

#include <inttypes.h>

#include "base/math.h"
#include "compiler/ir/verify.h"
#include "compiler/onnx/names.h"

static const char *const OTHER_TYPES[] = {
    [0] = "undefined",     [8] = "string",          [14] = "complex64",  [15] = "complex128",
    [17] = "float8e4m3fn", [18] = "float8e4m3fnuz", [19] = "float8e5m2", [20] = "float8e5m2fnuz",
    [21] = "uint4",        [22] = "int4",           [23] = "float4e2m1", [24] = "float8e8m0",
    [25] = "uint2",        [26] = "int2",
};

npu_dtype npu_onnx_type(npu_scope *scope, int64_t onnx_type, const char *name)
{
    bool listed = onnx_type >= 0 && onnx_type < (int64_t)NPU_COUNT(OTHER_TYPES);
    if (listed && npu_dtype_bytes((npu_dtype)onnx_type))
        return (npu_dtype)onnx_type;
    npu_throw(scope, NPU_ERR_UNSUPPORTED,
              "'%s' has type %s; floats of 16 to 64 bits, integers of 8 to 64 bits and bool work",
              name,
              listed ? OTHER_TYPES[onnx_type] : npu_format(scope, "number %" PRId64, onnx_type));
}

void npu_onnx_check_rank(npu_scope *scope, size_t rank)
{
    if (rank > NPU_MAX_RANK)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "a tensor has rank %zu; the limit is %d", rank,
                  NPU_MAX_RANK);
}

int64_t npu_onnx_check_shape(npu_scope *scope, const npu_shape *shape)
{
    /* Bounding an empty tensor's other dimensions too keeps every partial product in range. */
    int64_t bound = 1;
    for (int d = 0; d < shape->rank; d++) {
        if (shape->dims[d] < 0)
            npu_throw(scope, NPU_ERR_INVALID, "a tensor has the negative dimension %" PRId64,
                      shape->dims[d]);
        if (__builtin_mul_overflow(bound, npu_max(shape->dims[d], 1), &bound) ||
            bound > NPU_IR_MAX_ELEMENTS)
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "a tensor has shape %s; the limit is %" PRId64 " elements",
                      npu_shape_text(shape).text, NPU_IR_MAX_ELEMENTS);
    }
    return npu_shape_count(shape);
}

npu_tensor npu_onnx_describe(npu_scope *scope, const Onnx__TensorProto *proto)
{
    npu_tensor tensor = {.name = npu_or_empty(proto->name)};
    tensor.type = npu_onnx_type(scope, proto->data_type, tensor.name);
    if (proto->segment)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "tensor '%s' is in segments; save it whole",
                  tensor.name);
    npu_onnx_check_rank(scope, proto->n_dims);
    for (size_t d = 0; d < proto->n_dims; d++)
        tensor.shape.dims[tensor.shape.rank++] = proto->dims[d];
    npu_onnx_check_shape(scope, &tensor.shape);
    return tensor;
}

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

const void *npu_onnx_elements(npu_scope *scope, const Onnx__TensorProto *proto,
                              const npu_tensor *description)
{
    size_t count = (size_t)npu_shape_count(&description->shape);
    size_t width = (size_t)npu_dtype_bytes(description->type);
    list listed = list_of(proto, description->type);
    size_t size = proto->raw_data.len ? proto->raw_data.len : listed.count * width;
    if (size != count * width)
        npu_throw(scope, NPU_ERR_INVALID, "tensor '%s' holds %zu bytes, but %s %s takes %zu",
                  description->name, size, npu_dtype_name(description->type),
                  npu_shape_text(&description->shape).text, count * width);
    if (proto->raw_data.len)
        return proto->raw_data.data;
    if (count && listed.width == width)
        return listed.items;
    uint8_t *narrow = npu_alloc(scope, count, width);
    for (size_t i = 0; i < count; i++)
        memcpy(narrow + i * width, (const uint8_t *)listed.items + i * listed.width, width);
    return narrow;
}
