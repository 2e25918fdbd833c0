/* Reading by index. */
#include "base/text.h"
#include "compiler/ir/term.h"
#include "compiler/ops/index.h"

enum { MAX_INSPECTED_INDICES = 1 << 20 };

static npu_trap out_of_range(npu_lowering *l, const char *what, int64_t least, int64_t most)
{
    return (npu_trap){
        npu_format(l->scope, "%s ", what), NPU_SHOW_SIGNED,
        npu_format(l->scope, " is out of range; expected %" PRId64 " to %" PRId64, least, most)};
}

npu_term *npu_term_at_most(npu_lowering *l, npu_term *x, int64_t most, const char *what)
{
    return npu_term_trap(l, x, x, WHOLE(most + 1), out_of_range(l, what, 0, most));
}

/* NULL unless they are constants, few enough to read. */
static const int64_t *known_indices(npu_lowering *l, npu_value *indices, int64_t least,
                                    int64_t size)
{
    int64_t count = npu_value_count(indices);
    if (size > INT32_MAX)
        NPU_UNSUPPORTED(l, "it indexes %" PRId64 " positions; the limit is %d", size, INT32_MAX);
    if (count && !size)
        NPU_INVALID(l, "it indexes an empty axis");
    if (count > MAX_INSPECTED_INDICES || !npu_value_is_constant(l, indices))
        return NULL;
    const int64_t *known = npu_value_ints(l, indices, "its indices");
    for (int64_t i = 0; i < count; i++)
        if (known[i] < least || known[i] >= size)
            NPU_INVALID(l, "index %" PRId64 "%s", known[i],
                        out_of_range(l, "index", least, size - 1).after);
    return known;
}

npu_value *npu_ops_from_end(npu_lowering *l, npu_value *indices, int64_t size)
{
    npu_term *index = npu_value_term(l, indices, &indices->shape);
    return npu_value_of(l, NPU_I32, &indices->shape,
                        CHOOSE(OP2(LT, index, WHOLE(0)), OP2(ADD, index, WHOLE(size)), index));
}

npu_value *npu_ops_indices(npu_lowering *l, npu_value *indices, int64_t size)
{
    if (known_indices(l, indices, -size, size))
        return npu_ops_from_end(l, indices, size);
    npu_term *index = npu_value_term(l, indices, &indices->shape);
    npu_term *from_end = OP2(ADD, index, WHOLE(size));
    index = npu_term_trap(l, index, from_end, WHOLE(2 * size),
                          out_of_range(l, "index", -size, size - 1));
    /* As an unsigned number, a negative index is the larger of the two. */
    return npu_value_of(l, NPU_I32, &indices->shape, OP2(MINU, index, from_end));
}

npu_value *npu_ops_indices_from_start(npu_lowering *l, npu_value *indices, int64_t size)
{
    if (known_indices(l, indices, 0, size))
        return npu_ops_from_end(l, indices, size);
    npu_term *index = npu_value_term(l, indices, &indices->shape);
    return npu_value_of(l, NPU_I32, &indices->shape, npu_term_at_most(l, index, size - 1, "index"));
}

/* The result has the shape of `indices`, a view. `walk` leads from it to the data's other axes. */
typedef struct {
    const npu_shape *data;
    int axis;
    const npu_value *indices;
    const npu_walk *walk;
} lookup;

/* Reads each distinct element once: the result repeats where neither operand moves. */
static npu_term *look_up_view(npu_lowering *l, const lookup *by, const npu_term *load)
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

npu_value *npu_ops_copy(npu_lowering *l, const npu_value *x)
{
    if (npu_is_pair(x->term)) {
        npu_value *low = npu_ops_copy(l, npu_words_low(l, x));
        return npu_words_join(l, x->type, low, npu_ops_copy(l, npu_words_high(l, x)), NPU_ANY_PAIR);
    }
    npu_value *copy = npu_value_new(l, x->type, &x->shape, npu_order_row_major());
    npu_value_store(l, copy, x);
    return copy;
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

/* The data's axes, with `axis` replaced by those of the indices. The first `batch` are shared. */
static npu_shape gathered_shape(npu_scope *scope, npu_walk *walk, const npu_shape *data, int axis,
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

/* With batch dimensions, `axis` is the one after them. */
static npu_value *gather_batched(npu_lowering *l, npu_value *data, npu_value *indices, int axis,
                                 int batch)
{
    npu_walk walk = {0};
    npu_shape shape = gathered_shape(l->scope, &walk, &data->shape, axis, &indices->shape, batch);
    return look_up(l, data, axis, npu_value_align(l, indices, axis - batch, shape.rank), &shape,
                   &walk);
}

npu_value *npu_ops_gather(npu_lowering *l, npu_value *data, npu_value *indices, int axis)
{
    return gather_batched(l, data, indices, axis, 0);
}

/* NULL unless the indices are evenly spaced, which makes the result a view. */
static npu_value *gather_evenly(npu_lowering *l, npu_value *data, npu_value *indices, int axis)
{
    int64_t size = data->shape.dims[axis], count = npu_value_count(indices);
    const int64_t *known = known_indices(l, indices, -size, size);
    if (!known || !count)
        return NULL;
    int64_t first = (known[0] + size) % size, step = (known[count > 1] + size) % size - first;
    for (int64_t i = 0; i < count; i++)
        if ((known[i] + size) % size != first + i * step)
            return NULL;
    npu_walk walk = {0};
    npu_shape shape = gathered_shape(l->scope, &walk, &data->shape, axis, &indices->shape, 0);
    walk.origin[axis] = first;
    for (int d = 0; d < indices->shape.rank; d++)
        npu_walk_move(&walk, axis + d, axis,
                      step * npu_shape_product(&indices->shape, d + 1, indices->shape.rank));
    return npu_value_walk(l, data, &shape, &walk);
}

static void infer_gather(npu_node *node)
{
    npu_need_indices(node, 1);
    npu_give_shape(node, gathered_shape(node->scope, &(npu_walk){0}, npu_input_shape(node, 0),
                                        npu_node_own_axis(node, 0), npu_input_shape(node, 1), 0));
}

static int count_through_gather(const npu_node *node, int input, int axis)
{
    int indexed = npu_node_own_axis(node, 0);
    if (input)
        return indexed + axis;
    return axis == indexed ? NPU_IR_NONE
                           : axis + (axis > indexed ? npu_input_shape(node, 1)->rank - 1 : 0);
}

static npu_value *lower_gather(npu_lowering *l)
{
    npu_value *data = l->inputs[0], *indices = l->inputs[1];
    int axis = npu_node_own_axis(l->node, 0);
    npu_value *view = gather_evenly(l, data, indices, axis);
    return view
               ? view
               : npu_ops_gather(l, data, npu_ops_indices(l, indices, data->shape.dims[axis]), axis);
}

void npu_need_element_indices(const npu_node *node)
{
    const npu_shape *data = npu_input_shape(node, 0), *indices = npu_input_shape(node, 1);
    int axis = npu_node_own_axis(node, 0);
    npu_need_indices(node, 1);
    bool fits = indices->rank == data->rank;
    for (int d = 0; fits && d < data->rank; d++)
        fits = d == axis || indices->dims[d] <= data->dims[d];
    if (!fits)
        NPU_INVALID(node, "indices of shape %s do not fit data of shape %s off axis %d",
                    npu_shape_text(indices).text, npu_shape_text(data).text, axis);
}

static void infer_gather_elements(npu_node *node)
{
    npu_need_element_indices(node);
    npu_give_shape(node, *npu_input_shape(node, 1));
}

npu_value *npu_ops_gather_elements(npu_lowering *l, npu_value *data, npu_value *indices, int axis)
{

    npu_walk walk = npu_walk_identity(data->shape.rank);
    walk.step[axis] = 0;
    return look_up(l, data, axis, indices, &indices->shape, &walk);
}

static npu_value *lower_gather_elements(npu_lowering *l)
{
    npu_value *data = l->inputs[0];
    int axis = npu_node_own_axis(l->node, 0);
    npu_value *indices = npu_ops_indices(l, l->inputs[1], data->shape.dims[axis]);
    return npu_ops_gather_elements(l, data, indices, axis);
}

npu_shape npu_picked_shape(const npu_node *node, int first)
{
    const npu_shape *data = npu_input_shape(node, 0), *indices = npu_input_shape(node, 1);
    int last = indices->rank - 1;
    int64_t length = last < first ? 0 : indices->dims[last];
    bool fits = length >= 1 && length <= data->rank - first;
    for (int d = 0; fits && d < first; d++)
        fits = indices->dims[d] == data->dims[d];
    if (!fits)
        NPU_INVALID(node, "indices of shape %s do not fit data of shape %s",
                    npu_shape_text(indices).text, npu_shape_text(data).text);
    npu_need_indices(node, 1);
    if (npu_shape_product(data, first, first + (int)length) > INT32_MAX)
        NPU_UNSUPPORTED(node, "it indexes more than %d positions", INT32_MAX);
    npu_shape shape = npu_shape_without(indices, 1U << last);
    for (int d = first + (int)length; d < data->rank; d++)
        npu_shape_insert(node->scope, &shape, shape.rank, data->dims[d]);
    return shape;
}

npu_value *npu_ops_flat_indices(npu_lowering *l, const npu_shape *data, int first,
                                npu_value *indices)
{
    int last = indices->shape.rank - 1;
    int64_t length = indices->shape.dims[last];
    npu_value *flat = NULL;
    for (int i = 0; i < length; i++) {
        int64_t size = data->dims[first + i];
        npu_value *part = npu_ops_indices(l, npu_value_slice(l, indices, last, i, 1), size);
        if (flat)
            flat =
                npu_value_binary(l, NPU_IR_MUL, flat, npu_value_scalar(l, NPU_I32, (double)size));
        flat = flat ? npu_value_binary(l, NPU_IR_ADD, flat, part) : part;
    }
    return npu_ops_squeeze(l, flat, 1U << last);
}

npu_value *npu_ops_merge_axes(npu_lowering *l, npu_value *x, int first, int end)
{
    npu_shape shape = npu_shape_without(&x->shape, (1U << end) - (1U << first));
    npu_shape_insert(l->scope, &shape, first, npu_shape_product(&x->shape, first, end));
    return npu_value_reshape(l, x, &shape);
}

static int batch_axes(const npu_node *node)
{
    return npu_node_axis(node, npu_attr_int(node, "batch_dims", 0), npu_input_shape(node, 0)->rank);
}

static void infer_gather_nd(npu_node *node)
{
    npu_give_shape(node, npu_picked_shape(node, batch_axes(node)));
}

static int count_through_gather_nd(const npu_node *node, int input, int axis)
{
    return input && axis >= batch_axes(node) && axis < npu_input_shape(node, 1)->rank - 1
               ? axis
               : NPU_IR_NONE;
}

static npu_value *lower_gather_nd(npu_lowering *l)
{
    npu_value *data = l->inputs[0], *indices = l->inputs[1];
    int batch = batch_axes(l->node);
    npu_value *flat = npu_ops_flat_indices(l, &data->shape, batch, indices);
    int end = batch + (int)indices->shape.dims[flat->shape.rank];
    return gather_batched(l, npu_ops_merge_axes(l, data, batch, end), flat, batch, batch);
}

static npu_term *reversed_time(npu_lowering *l, npu_term *const *x)
{
    int axis =
        npu_node_axis(l->node, npu_attr_int(l->node, "time_axis", 0), l->inputs[0]->shape.rank);
    npu_term *time = x[0];
    npu_term *length = npu_term_at_most(l, x[1], l->inputs[0]->shape.dims[axis], "sequence length");
    return CHOOSE(OP2(LT, time, length), OP2(SUB, OP2(SUB, length, WHOLE(1)), time), time);
}

static void infer_reverse_sequence(npu_node *node)
{
    npu_need_type(node, 1, NPU_I64);
    npu_node_need_rank(node, 1, "input 'sequence_lens'", 1, 1);
    npu_infer_same(node);
}

static npu_value *lower_reverse_sequence(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *lengths = l->inputs[1];
    int rank = x->shape.rank;
    int time = npu_node_axis(l->node, npu_attr_int(l->node, "time_axis", 0), rank);
    int batch = npu_node_axis(l->node, npu_attr_int(l->node, "batch_axis", 1), rank);
    if (time == batch)
        NPU_INVALID(l, "its time and batch axes are both %d", time);
    npu_value *source = npu_ops_apply(l, NPU_I32, reversed_time,
                                      npu_value_positions(l, x->shape.dims[time], time, rank),
                                      npu_value_align(l, lengths, batch, rank), NULL);
    return npu_ops_gather_elements(l, x, npu_value_broadcast(l, source, &x->shape), time);
}

// clang-format off
const npu_operator npu_gather_operators[] = {
    {"Gather", infer_gather, lower_gather, {2, 2, NPU_ANY_TYPE, 1}, "axis", NPU_VIEW, .counts = count_through_gather},
    {"GatherElements", infer_gather_elements, lower_gather_elements, {2, 2, NPU_ANY_TYPE, 1}, "axis", .traits = NPU_MOVES},
    {"GatherND", infer_gather_nd, lower_gather_nd, {2, 2, NPU_ANY_TYPE, 1}, "batch_dims", NPU_MOVES,
     .counts = count_through_gather_nd},
    {"ReverseSequence", infer_reverse_sequence, lower_reverse_sequence, {2, 2, NPU_ANY_TYPE, 1}, "batch_axis time_axis",
     .traits = NPU_MOVES},
    {0},
};
// clang-format on
