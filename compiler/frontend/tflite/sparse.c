#include "compiler/frontend/tflite/sparse.h"

#include <string.h>

#include "base/elements.h"
#include "compiler/graph/shape.h"

/* The fields of the sparsity, and of each level. */
enum { ORDER, BLOCKED_AXES, LEVELS };
enum { IS_COMPRESSED, DENSE_SIZE, SEGMENTS, INDICES = 4 };

typedef struct {
    npu_flat_list list;
    npu_dtype type;
} index_list;

/* The values are the leaves of a tree, with a level for each axis and for each axis of a block. */
typedef struct {
    int64_t size, stride;
    bool is_compressed;
    index_list segments, indices;
} tree_level;

typedef struct {
    npu_bytes values;
    size_t width, count;
    int depth;
    tree_level levels[2 * NPU_MAX_RANK];
} sparse_tree;

static void need(npu_scope *scope, bool is_sound)
{
    if (!is_sound)
        npu_throw(scope, NPU_ERR_INVALID, "the indices of a sparse tensor do not fit its shape");
}

static int64_t index_at(npu_scope *scope, index_list from, int64_t place)
{
    need(scope, place >= 0 && place < from.list.count);
    return npu_element_integer(from.list.items, from.type, place);
}

/* `branch` is its place in its level, and `offset` that of its first element. */
static void scatter(npu_scope *scope, const sparse_tree *tree, uint8_t *dense, int depth,
                    int64_t branch, int64_t offset)
{
    if (depth == tree->depth) {
        need(scope, (uint64_t)branch < tree->values.size / tree->width);
        memcpy(dense + (size_t)offset * tree->width,
               tree->values.data + (size_t)branch * tree->width, tree->width);
        return;
    }
    const tree_level *level = &tree->levels[depth];
    int64_t first = branch * level->size, end = first + level->size;
    if (level->is_compressed) {
        first = index_at(scope, level->segments, branch);
        end = index_at(scope, level->segments, branch + 1);
        need(scope, end - first <= level->size);
    }
    for (int64_t child = first; child < end; child++) {
        int64_t i = level->is_compressed ? index_at(scope, level->indices, child) : child - first;
        need(scope, i >= 0 && i < level->size && child <= UINT32_MAX);
        scatter(scope, tree, dense, depth + 1, child, offset + i * level->stride);
    }
}

static void fill(npu_scope *scope, void *elements, const void *context)
{
    const sparse_tree *tree = context;
    if (!tree->count)
        return;
    memset(elements, 0, tree->count * tree->width);
    scatter(scope, tree, elements, 0, 0, 0);
}

/* A union takes two fields: its kind, and a table with the list. */
static index_list read_indices(npu_flat_table level, int field)
{
    int64_t kind = npu_flat_int(level, field, NPU_U8);
    npu_dtype type = kind == 3 ? NPU_U8 : kind == 2 ? NPU_U16 : NPU_I32;
    return (index_list){npu_flat_lookup(npu_flat_child(level, field + 1), 0, type), type};
}

npu_ir_constant *npu_tflite_densify(npu_flat_table sparsity, npu_dtype type, npu_shape shape,
                                    npu_bytes values)
{
    npu_scope *scope = sparsity.file->scope;
    npu_flat_list order = npu_flat_items(sparsity, ORDER, NPU_I32);
    npu_flat_list blocked = npu_flat_items(sparsity, BLOCKED_AXES, NPU_I32);
    npu_flat_list levels = npu_flat_items(sparsity, LEVELS, NPU_U32);
    need(scope, blocked.count <= shape.rank && order.count == shape.rank + blocked.count);
    sparse_tree *tree = NPU_NEW(scope, sparse_tree, 1);
    *tree = (sparse_tree){values, (size_t)npu_dtype_bytes(type),
                          (size_t)npu_check_shape(scope, &shape), .depth = (int)order.count};
    int64_t strides[NPU_MAX_RANK];
    for (int d = 0; d < shape.rank; d++)
        strides[d] = npu_shape_product(&shape, d + 1, shape.rank);
    /* From the leaves up, each level takes its part of what is left of an axis. */
    for (int depth = tree->depth; depth-- > 0;) {
        npu_flat_table table = npu_flat_table_at(levels, depth, "sparse level");
        int64_t axis = npu_flat_int_at(order, depth);
        bool is_block = axis >= shape.rank && axis < order.count;
        axis = is_block ? npu_flat_int_at(blocked, axis - shape.rank) : axis;
        need(scope, axis >= 0 && axis < shape.rank);
        int64_t size = is_block ? npu_flat_int(table, DENSE_SIZE, NPU_I32) : shape.dims[axis];
        need(scope, size > 0 && shape.dims[axis] && shape.dims[axis] % size == 0);
        tree->levels[depth] =
            (tree_level){size, strides[axis], npu_flat_int(table, IS_COMPRESSED, NPU_U8),
                         read_indices(table, SEGMENTS), read_indices(table, INDICES)};
        shape.dims[axis] /= size;
        strides[axis] *= size;
    }
    return npu_ir_constant_computed(scope, type, (int64_t)tree->count, fill, tree);
}
