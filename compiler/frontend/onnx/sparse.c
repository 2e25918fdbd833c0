#include "compiler/frontend/onnx/sparse.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    npu_edge *edge;
    const Onnx__SparseTensorProto *proto;
    /* Once it is read. */
    const uint8_t *values;
    int64_t *places;
    size_t listed, width, count;
} sparse_tensor;

static npu_edge read_list(npu_scope *scope, const char *name, const Onnx__TensorProto *proto)
{
    npu_edge list = {.name = name};
    if (!proto)
        npu_throw(scope, NPU_ERR_INVALID, "sparse tensor '%s' lacks its values or its indices",
                  name);
    npu_onnx_read_weight(scope, &list, proto);
    if (list.flaw.status)
        npu_throw(scope, list.flaw.status, "%s", list.flaw.message);
    if (list.file)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "sparse tensor '%s' is external; save it in the model's file", name);
    return list;
}

/* An index is a row-major position, or has a number for each axis. */
static int64_t *read_places(npu_scope *scope, const sparse_tensor *t, const npu_shape *shape)
{
    const char *name = t->edge->name;
    int64_t listed = (int64_t)t->listed;
    npu_edge indices = read_list(scope, name, t->proto->indices);
    npu_shape axes = indices.shape.rank == 1 ? NPU_DIMS((int64_t)t->count) : *shape;
    npu_shape expected = indices.shape.rank == 1 ? NPU_DIMS(listed) : NPU_DIMS(listed, axes.rank);
    if (npu_dtype_is_float(indices.type) || !npu_shape_equal(&indices.shape, &expected))
        npu_throw(scope, NPU_ERR_INVALID,
                  "sparse tensor '%s' has indices of %s %s; expected int64 %s", name,
                  npu_dtype_name(indices.type), npu_shape_text(&indices.shape).text,
                  npu_shape_text(&expected).text);
    const void *numbers = npu_ir_constant_bytes(scope, indices.elements);
    int64_t *places = NPU_NEW(scope, int64_t, t->listed);
    for (int64_t i = 0; i < listed * axes.rank; i++) {
        int64_t index = npu_element_integer(numbers, indices.type, i),
                size = axes.dims[i % axes.rank];
        if (index < 0 || index >= size)
            npu_throw(scope, NPU_ERR_INVALID,
                      "sparse tensor '%s' has the index %" PRId64 "; expected 0 to %" PRId64, name,
                      index, size - 1);
        places[i / axes.rank] = places[i / axes.rank] * size + index;
    }
    return places;
}

static void fill_dense(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    const sparse_tensor *t = context;
    memset(elements, 0, t->count * t->width);
    for (size_t i = 0; i < t->listed; i++)
        memcpy((uint8_t *)elements + (size_t)t->places[i] * t->width, t->values + i * t->width,
               t->width);
}

static void read_sparse(npu_scope *scope, void *user)
{
    sparse_tensor *t = user;
    npu_shape shape = {0};
    npu_check_rank(scope, t->proto->n_dims);
    for (size_t d = 0; d < t->proto->n_dims; d++)
        shape.dims[shape.rank++] = t->proto->dims[d];
    t->count = (size_t)npu_check_shape(scope, &shape);
    npu_edge values = read_list(scope, t->edge->name, t->proto->values);
    t->values = npu_ir_constant_bytes(scope, values.elements);
    t->listed = (size_t)npu_edge_count(&values);
    t->width = (size_t)npu_dtype_bytes(values.type);
    t->places = t->listed ? read_places(scope, t, &shape) : NULL;
    t->edge->type = values.type;
    t->edge->shape = shape;
    t->edge->elements =
        npu_ir_constant_computed(scope, values.type, (int64_t)t->count, fill_dense, t);
}

void npu_onnx_read_sparse_weight(npu_scope *scope, npu_edge *edge,
                                 const Onnx__SparseTensorProto *proto)
{
    sparse_tensor *t = NPU_NEW(scope, sparse_tensor, 1);
    *t = (sparse_tensor){.edge = edge, .proto = proto};
    *edge = (npu_edge){edge->name,        edge->graph,         edge->index,
                       .is_weight = true, .is_constant = true, .is_fixed = true};
    edge->flaw = npu_refusal_of(scope, read_sparse, t);
}
