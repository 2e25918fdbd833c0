#include "compiler/frontend/tflite/tensor.h"

#include <inttypes.h>
#include <math.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/frontend/tflite/sparse.h"
#include "compiler/ir/packed.h"

/* The fields of a tensor, of its quantization and of a buffer. */
enum { SHAPE, TYPE, BUFFER, NAME, QUANTIZATION, IS_VARIABLE, SPARSITY, SIGNATURE, HAS_RANK };
enum { EXTERNAL_BUFFER = 10 };
enum { SCALES = 2, ZEROS, DETAILS, AXIS = 6 };
enum { DATA, OFFSET, SIZE };

enum { COMPLEX64 = 8, INT4 = 17 };

// clang-format off
static const struct {
    npu_dtype type;
    const char *name; /* of one that gpnpu does not have */
} TYPES[] = {
    {NPU_F32, 0}, {NPU_F16, 0}, {NPU_I32, 0}, {NPU_U8, 0}, {NPU_I64, 0}, {0, "string"},
    {NPU_BOOL, 0}, {NPU_I16, 0}, [COMPLEX64] = {NPU_F32, 0}, {NPU_I8, 0}, {NPU_F64, 0},
    {0, "complex128"}, {NPU_U64, 0}, {0, "resource"}, {0, "variant"}, {NPU_U32, 0}, {NPU_U16, 0},
    [INT4] = {NPU_I8, 0}, {NPU_BF16, 0}, {0, "int2"}, {0, "uint4"}, {0, "float8"}, {0, "float8"},
};
// clang-format on

static void read_shape(npu_tflite_tensor *t, npu_flat_table table)
{
    npu_scope *scope = table.file->scope;
    npu_flat_list sizes = npu_flat_items(table, SHAPE, NPU_I32);
    npu_flat_list signature = npu_flat_items(table, SIGNATURE, NPU_I32);
    npu_check_rank(scope, (size_t)sizes.count + t->is_complex);
    t->shape.rank = t->signature.rank = (int)sizes.count;
    for (int d = 0; d < t->shape.rank; d++) {
        bool is_open = signature.count == sizes.count && npu_flat_int_at(signature, d) < 0;
        t->shape.dims[d] = npu_flat_int_at(sizes, d);
        t->signature.dims[d] = is_open ? NPU_OPEN : t->shape.dims[d];
    }
    if (npu_tensor_bytes(NPU_I64, &t->shape) < 0)
        npu_throw(scope, NPU_ERR_INVALID, "tensor '%s' has the impossible shape %s", t->name,
                  npu_shape_text(&t->shape).text);
    if (!sizes.count && !npu_flat_int(table, HAS_RANK, NPU_U8))
        t->signature.rank = NPU_OPEN;
}

static void read_quantization(npu_tflite_tensor *t, npu_flat_table table)
{
    npu_scope *scope = table.file->scope;
    if (npu_flat_int(table, DETAILS, NPU_U8))
        t->obstacle = "blockwise or custom quantization";
    npu_flat_list scales = npu_flat_items(table, SCALES, NPU_F32);
    npu_flat_list zeros = npu_flat_items(table, ZEROS, NPU_I64);
    /* A scale of 0 is how some writers say that there is none. */
    if (t->obstacle || npu_dtype_is_float(t->type) || !scales.count ||
        (scales.count == 1 && npu_element_value(scales.items, NPU_F32, 0) == 0))
        return;
    /* Old files give a bias the axis of its weights. */
    t->axis = scales.count > 1 && t->shape.rank > 1 ? (int)npu_flat_int(table, AXIS, NPU_I32) : 0;
    if ((zeros.count > 1 && zeros.count != scales.count) ||
        (scales.count > 1 &&
         (t->axis < 0 || t->axis >= t->shape.rank || t->shape.dims[t->axis] != scales.count)))
        npu_throw(scope, NPU_ERR_INVALID,
                  "tensor '%s' has shape %s, but %" PRId64 " scales and %" PRId64
                  " zero points along axis %d",
                  t->name, npu_shape_text(&t->shape).text, scales.count, zeros.count, t->axis);
    int64_t *points = NPU_NEW(scope, int64_t, (size_t)scales.count);
    t->scales = npu_copy(scope, scales.items, (size_t)scales.count, sizeof(float));
    t->zeros = points;
    t->scale_count = scales.count;
    for (int64_t i = 0; i < scales.count; i++) {
        if (zeros.count)
            points[i] = npu_element_integer(zeros.items, NPU_I64, zeros.count > 1 ? i : 0);
        if (!(t->scales[i] >= 0 && isfinite(t->scales[i])) || points[i] < npu_dtype_min(t->type) ||
            points[i] > npu_dtype_max(t->type))
            npu_throw(scope, NPU_ERR_INVALID,
                      "tensor '%s' has the scale %g and zero point %" PRId64
                      ", which are impossible for %s",
                      t->name, t->scales[i], points[i], npu_dtype_name(t->type));
    }
}

/* A model of over 2GB keeps its weights after the FlatBuffer. An offset of 1 is a placeholder. */
static npu_bytes bytes_of(npu_flat_table buffer)
{
    uint64_t offset = (uint64_t)npu_flat_int(buffer, OFFSET, NPU_I64);
    uint64_t size = (uint64_t)npu_flat_int(buffer, SIZE, NPU_I64);
    if (offset > 1)
        return (npu_bytes){npu_flat_span(buffer.file, offset, size), (size_t)size};
    npu_flat_list data = npu_flat_lookup(buffer, DATA, NPU_U8);
    return (npu_bytes){data.items, (size_t)data.count};
}

static void read_elements(npu_tflite_tensor *t, npu_flat_table table, npu_bytes bytes)
{
    npu_scope *scope = table.file->scope;
    bool is_packed = npu_flat_int(table, TYPE, NPU_U8) == INT4;
    int64_t count = npu_shape_count(&t->shape);
    int64_t size = is_packed ? npu_ceil_div(count, 2) : npu_tensor_bytes(t->type, &t->shape);
    if (t->is_complex || (is_packed && npu_flat_has(table, SPARSITY)))
        t->obstacle = t->is_complex ? "complex weights" : "sparse int4 weights";
    else if (npu_flat_has(table, SPARSITY))
        t->elements = npu_tflite_densify(npu_flat_child(table, SPARSITY), t->type, t->shape, bytes);
    else if (bytes.size < (uint64_t)size)
        npu_throw(scope, NPU_ERR_INVALID, "tensor '%s' holds %zu bytes, but %s %s takes %" PRId64,
                  t->name, bytes.size, is_packed ? "int4" : npu_dtype_name(t->type),
                  npu_shape_text(&t->shape).text, size);
    else
        t->elements =
            npu_ir_constant_stored(scope, is_packed ? NPU_I4 : t->type, count, bytes.data);
}

npu_tflite_tensor npu_tflite_read_tensor(npu_flat_table table, npu_flat_list buffers)
{
    npu_scope *scope = table.file->scope;
    size_t type = (size_t)npu_flat_int(table, TYPE, NPU_U8);
    npu_tflite_tensor t = {.name = npu_flat_text(table, NAME),
                           .type = type < NPU_COUNT(TYPES) ? TYPES[type].type : NPU_NO_TYPE,
                           .is_complex = type == COMPLEX64,
                           .is_state = npu_flat_int(table, IS_VARIABLE, NPU_U8)};
    read_shape(&t, table);
    if (type >= NPU_COUNT(TYPES))
        t.obstacle = npu_format(scope, "tensors of type %zu", type);
    else if (!t.type)
        t.obstacle = npu_format(scope, "%s tensors", TYPES[type].name);
    else if (npu_flat_int(table, EXTERNAL_BUFFER, NPU_U32))
        t.obstacle = "weights in another file";
    read_quantization(&t, npu_flat_child(table, QUANTIZATION));
    int64_t buffer = npu_flat_int(table, BUFFER, NPU_U32);
    npu_bytes bytes = {0};
    if (buffer)
        bytes = bytes_of(npu_flat_table_at(buffers, buffer, "buffer"));
    if (!t.obstacle && (bytes.size || npu_flat_has(table, SPARSITY)))
        read_elements(&t, table, bytes);
    else if (type == INT4 && !t.obstacle)
        t.obstacle = "int4 activations";
    return t;
}

int64_t npu_tflite_known_size(const npu_tflite_tensor *tensor, int axis)
{
    axis += axis < 0 ? tensor->shape.rank : 0;
    return axis >= 0 && axis < tensor->shape.rank ? tensor->signature.dims[axis] : NPU_OPEN;
}
