#include "compiler/ops/kit/lookup.h"

#include "compiler/ir/term.h"
#include "compiler/lower/compact.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/scatter.h"
#include "compiler/lower/small_float.h"
#include "compiler/lower/step.h"
#include "compiler/lower/wider.h"
#include "compiler/ops/kit/axes.h"

/* The result has the shape of `indices`, a view. `walk` leads from it to the data's other axes. */
typedef struct {
    const npu_shape *data;
    int axis;
    const npu_value *indices;
    const npu_walk *walk;
} lookup;

/* Reads each distinct element once: the result repeats where neither operand moves. */
static npu_term *look_up_elements(npu_lowering *l, const lookup *by, const npu_term *load)
{
    const npu_view *view = load->view, *indices = by->indices->term->view;
    npu_shape shape = by->indices->shape;
    npu_ir_op op = {.kind = NPU_IR_GATHER, .indexed_axis = by->axis, .input_count = 2};
    for (int d = 0; d < shape.rank; d++) {
        if (!indices->strides[d] && !(by->walk->step[d] && view->strides[by->walk->axis[d]]))
            shape.dims[d] = 1;
        npu_step_dim(l, &op, shape.dims[d], NPU_IR_PARALLEL);
    }
    npu_dtype stored = l->storages.items[view->storage]->buffer.type;
    npu_value *out = npu_value_new(l, stored, &shape, npu_order_row_major());
    npu_walk identity = npu_walk_identity(shape.rank);
    npu_ir_access inputs[] = {npu_access_of(l, view, by->data, by->walk),
                              npu_access_of(l, indices, &shape, &identity)};
    op.inputs = npu_copy(l->scope, inputs, NPU_COUNT(inputs), sizeof *inputs);
    op.output = npu_access_of(l, out->term->view, &shape, &identity);
    npu_step_emit(l, &op);
    view = npu_value_broadcast(l, out, &by->indices->shape)->term->view;
    return npu_term_load(l, view, npu_term_is_float(load));
}

static npu_term *look_up_view(npu_lowering *l, const lookup *by, const npu_term *load);

/* Whether each index picks the whole of the data's last axis, as the result's last. */
static bool takes_rows(const lookup *by)
{
    const npu_shape *shape = &by->indices->shape;
    int last = shape->rank - 1, axis = by->data->rank - 1;
    return last >= 0 && shape->rank < NPU_MAX_RANK && by->axis != axis &&
           by->walk->axis[last] == axis && by->walk->step[last] == 1 &&
           shape->dims[last] == by->data->dims[axis] && !by->indices->term->view->strides[last];
}

/* Fetches the compact form of the rows, and expands only those. */
static npu_value *look_up_rows(npu_lowering *l, const lookup *by, const npu_value *table)
{
    int last = by->indices->shape.rank - 1, axis = by->data->rank - 1;
    const npu_value *compact = npu_value_compact(l, table, axis);
    const npu_value *indices = npu_value_slice(l, by->indices, last, 0, compact->shape.dims[axis]);
    npu_term *rows =
        look_up_view(l, &(lookup){&compact->shape, by->axis, indices, by->walk}, compact->term);
    npu_value *found =
        npu_value_wrap(l, npu_term_is_float(rows) ? NPU_F32 : compact->type, &indices->shape, rows);
    return npu_value_expand(l, found, npu_value_storage(l, table), by->data->dims[axis]);
}

/* The same where the blocks lie along the indexed axis. */
static npu_value *look_up_blocks(npu_lowering *l, const lookup *by, const npu_value *table)
{
    const npu_value *compact = npu_value_compact(l, table, by->axis);
    npu_value *indices = npu_value_materialize(
        l, npu_value_binary(
               l, NPU_IR_DIVU, (npu_value *)by->indices,
               npu_value_scalar(l, NPU_I32, (double)npu_value_storage(l, table)->repeats)));
    return npu_value_wrap(
        l, NPU_F32, &indices->shape,
        look_up_view(l, &(lookup){&compact->shape, by->axis, indices, by->walk}, compact->term));
}

static npu_value *look_up_small_floats(npu_lowering *l, const lookup *by, const npu_view *decoded)
{
    npu_view view = *decoded;
    view.storage = l->storages.items[view.storage]->codes - 1;
    npu_value *codes = npu_value_wrap(l, NPU_U8, &by->indices->shape,
                                      look_up_view(l, by, npu_term_load(l, &view, false)));
    return npu_value_materialize(
        l, npu_value_decode(l, codes, npu_stored_type(l->storages.items[view.storage])));
}

/* A constant is looked up in the smallest form that it has. */
static npu_term *look_up_view(npu_lowering *l, const lookup *by, const npu_term *load)
{
    const npu_view *view = load->view;
    const npu_storage *storage = l->storages.items[view->storage];
    int64_t run = npu_compaction(storage);
    npu_value table = {storage->buffer.type, *by->data, .term = (npu_term *)load};
    npu_value *found = NULL;
    if (storage->codes)
        found = look_up_small_floats(l, by, view);
    else if (run > 1 && takes_rows(by) &&
             npu_view_is_in_runs(view, by->data, by->data->rank - 1, run))
        found = look_up_rows(l, by, &table);
    else if (storage->repeats && npu_view_is_in_runs(view, by->data, by->axis, run))
        found = look_up_blocks(l, by, &table);
    else if (run > 1)
        npu_explain_width(l, &table, "what each index picks is not a run of whole bytes or blocks");
    return found ? npu_term_load(l, found->term->view, npu_term_is_float(load))
                 : look_up_elements(l, by, load);
}

/* A table that is converted or dequantized is looked up as it is stored, and converted after. */
static npu_term *look_up_term(npu_lowering *l, const lookup *by, npu_term *term)
{
    npu_term *const *x = term->operands;
    if (term->kind == NPU_TERM_DEQUANTIZE) {
        npu_term *codes = look_up_view(l, by, x[0]), *zero = look_up_term(l, by, x[1]);
        return npu_term3(l, term->kind, codes, zero, look_up_term(l, by, x[2]));
    }
    if (term->view && term->view->strides[by->axis])
        return look_up_view(l, by, term);
    return npu_value_walk(l, &(npu_value){NPU_F32, *by->data, .term = term}, &by->indices->shape,
                          by->walk)
        ->term;
}

bool npu_ops_moves_along(npu_lowering *l, const npu_value *x, int axis, bool backwards)
{
    npu_term_list terms = npu_term_flatten(l, x->term);
    for (size_t i = 0; i < terms.count; i++) {
        int64_t stride = terms.items[i]->view ? terms.items[i]->view->strides[axis] : 0;
        if (backwards ? stride < 0 : stride != 0)
            return true;
    }
    return false;
}

static bool is_checked(const npu_lowering *l, const npu_value *indices)
{
    const npu_step *writer = npu_value_storage(l, indices)->last_writer;
    return writer && npu_ir_has_traps(&writer->op.result);
}

/* `indices` broadcasts to `shape`, the result's. */
static npu_value *look_up(npu_lowering *l, npu_value *data, int axis, npu_value *indices,
                          const npu_shape *shape, const npu_walk *walk)
{
    if (!npu_check_shape(l->scope, shape))
        return npu_value_broadcast(l, npu_value_scalar(l, data->type, 0), shape);
    if (npu_ops_moves_along(l, data, axis, true))
        data = npu_value_arrange(l, data, npu_order_row_major());
    npu_value_share(l, data);
    /* Every index gives the same element, but a check that nothing depends on would be dropped. */
    if (is_checked(l, npu_value_materialize(l, indices)) &&
        !npu_ops_moves_along(l, data, axis, false))
        data = npu_ops_copy(l, data);
    indices = npu_value_broadcast(l, indices, shape);
    lookup by = {&data->shape, axis, indices, walk};
    return npu_value_of(l, data->type, shape, look_up_term(l, &by, data->term));
}

npu_shape npu_gathered_shape(npu_scope *scope, npu_walk *walk, const npu_shape *data, int axis,
                             const npu_shape *indices, int batch)
{
    npu_shape shape = {0};
    for (int a = 0; a < data->rank; a++) {
        for (int d = batch; a == axis && d < indices->rank; d++)
            npu_shape_insert(scope, &shape, shape.rank, indices->dims[d]);
        if (a != axis) {
            npu_walk_move(walk, shape.rank, a, 1);
            npu_shape_insert(scope, &shape, shape.rank, data->dims[a]);
        }
    }
    return shape;
}

npu_value *npu_ops_gather_batched(npu_lowering *l, npu_value *data, npu_value *indices, int axis,
                                  int batch)
{
    npu_walk walk = {0};
    npu_shape shape =
        npu_gathered_shape(l->scope, &walk, &data->shape, axis, &indices->shape, batch);
    return look_up(l, data, axis, npu_value_align(l, indices, axis - batch, shape.rank), &shape,
                   &walk);
}

npu_value *npu_ops_gather(npu_lowering *l, npu_value *data, npu_value *indices, int axis)
{
    return npu_ops_gather_batched(l, data, indices, axis, 0);
}

npu_value *npu_ops_gather_elements(npu_lowering *l, npu_value *data, npu_value *indices, int axis)
{

    npu_walk walk = npu_walk_identity(data->shape.rank);
    walk.step[axis] = 0;
    return look_up(l, data, axis, indices, &indices->shape, &walk);
}

npu_value *npu_ops_scatter(npu_lowering *l, npu_value *data, npu_value *indices, npu_value *updates,
                           int axis)
{
    npu_value_materialize(l, indices);
    npu_value_materialize(l, updates);
    npu_value *y = npu_ops_copy(l, data);
    npu_step_scatter(l, y, indices, updates, axis);
    return y;
}
