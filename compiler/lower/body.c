#include "compiler/lower/body.h"

#include "compiler/lower/compute.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/scatter.h"
#include "compiler/lower/step.h"
#include "compiler/lower/store.h"
#include "compiler/lower/view.h"
#include "compiler/lower/words.h"

npu_value *npu_body_capture(npu_lowering *l, npu_value *value)
{
    /* A copy, since computing it into memory changes a value. */
    return npu_copy(l->scope, npu_value_share(l, value), 1, sizeof *value);
}

static npu_value *new_stored(npu_lowering *l, npu_dtype type, const npu_shape *shape,
                             npu_order order)
{
    return npu_dtype_bytes(type) == 8 ? npu_words_interleaved(l, type, shape)
                                      : npu_value_new(l, type, shape, order);
}

static npu_value *new_variable(npu_lowering *l, npu_dtype type, const npu_shape *shape,
                               npu_order order)
{
    npu_value *value = new_stored(l, type, shape, order);
    npu_storage *storage = l->storages.items[l->storages.count - 1];
    storage->varies = storage->shared = storage->is_variable = true;
    return value;
}

static npu_value *as_stored(npu_lowering *l, npu_value *value)
{
    return npu_dtype_bytes(value->type) == 8 ? npu_words_widen(l, value) : value;
}

npu_value *npu_body_variable(npu_lowering *l, npu_value *first)
{
    npu_value *variable = new_variable(l, first->type, &first->shape, npu_order_of(l, first));
    npu_value_store(l, variable, as_stored(l, first));
    return variable;
}

static npu_ir_access element_of(npu_lowering *l, npu_value *value)
{
    const npu_view *view = npu_value_materialize(l, value)->term->view;
    return npu_access_of(l, view, &(npu_shape){0}, &(npu_walk){0});
}

static npu_step *emit_control(npu_lowering *l, npu_ir_op op, npu_value *pass, npu_value *condition)
{
    op.output = element_of(l, pass);
    op.inputs = NPU_NEW(l->scope, npu_ir_access, 1);
    if (condition)
        op.inputs[op.input_count++] = element_of(l, condition);
    return npu_step_emit(l, &op);
}

static npu_value *begin(npu_lowering *l, npu_ir_op op, npu_value *condition)
{
    npu_value *pass = new_variable(l, NPU_I32, &(npu_shape){0}, npu_order_row_major());
    npu_body body = {l->body, emit_control(l, op, pass, condition), .pass = pass};
    l->body = npu_copy(l->scope, &body, 1, sizeof body);
    return pass;
}

void npu_branch_begin(npu_lowering *l, npu_value *condition, bool wanted)
{
    begin(l, (npu_ir_op){.kind = NPU_IR_BEGIN, .passes = 1, .negates = !wanted}, condition);
}

npu_value *npu_loop_begin(npu_lowering *l, npu_value *condition, int32_t passes)
{
    return begin(l, (npu_ir_op){.kind = NPU_IR_BEGIN, .passes = passes}, condition);
}

npu_value *npu_routed_loop_begin(npu_lowering *l, npu_value *choice, int32_t choices,
                                 int32_t passes, int32_t even_passes)
{
    npu_ir_op op = {NPU_IR_BEGIN, .passes = passes, .choices = choices, .even_passes = even_passes};
    return begin(l, op, choice);
}

static bool reads_variable(npu_lowering *l, const npu_value *value)
{
    npu_term_list terms = npu_term_flatten(l, value->term);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i]->view && l->storages.items[terms.items[i]->view->storage]->is_variable)
            return true;
    return false;
}

/* An equal value that stays so when variables are set. */
static npu_value *settled(npu_lowering *l, npu_value *value)
{
    if (!reads_variable(l, value))
        return value;
    npu_value *copy = new_stored(l, value->type, &value->shape, npu_order_of(l, value));
    npu_value_store(l, copy, value);
    return copy;
}

void npu_body_end(npu_lowering *l, npu_value *const *variables, npu_value *const *next, int count,
                  npu_value *again)
{
    npu_body *body = l->body;
    int32_t passes = body->begin->op.passes;
    npu_value **values = NPU_NEW(l->scope, npu_value *, (size_t)count);
    for (int i = 0; i < count; i++)
        if (next[i]->term != variables[i]->term)
            values[i] = passes == 1 ? as_stored(l, next[i]) : settled(l, as_stored(l, next[i]));
    again = again ? settled(l, again) : NULL;
    for (int i = 0; i < count; i++)
        if (values[i])
            npu_value_store(l, variables[i], values[i]);
    const npu_ir_op *first = &body->begin->op;
    emit_control(l,
                 (npu_ir_op){NPU_IR_END, .passes = passes, .choices = first->choices,
                             .even_passes = first->even_passes},
                 body->pass, again);
    l->body = body->outer;
}

/* The steps from `first` on then come just before the current body. */
static void move_before_body(npu_lowering *l, size_t first)
{
    npu_step **steps = l->steps.items, *begin = l->body->begin;
    for (size_t s = first; s < l->steps.count; s++) {
        npu_step *moved = steps[s];
        size_t place = (size_t)begin->index;
        for (size_t at = s; at > place; at--) {
            steps[at] = steps[at - 1];
            steps[at]->index++;
        }
        steps[place] = moved;
        moved->index = (int32_t)place;
        moved->body = begin->body;
        moved->node = begin->node;
    }
}

static void scatter_row(npu_lowering *l, const npu_value *table, npu_value *row, npu_value *index)
{
    npu_shape shape = table->shape;
    shape.dims[0] = 1;
    npu_step_scatter(l, table, index, npu_value_reshape(l, row, &shape), 0);
}

npu_value *npu_loop_collect(npu_lowering *l, npu_value *row, npu_value *index, int64_t rows)
{
    npu_shape shape = row->shape;
    npu_shape_insert(l->scope, &shape, 0, rows);
    npu_value *table = new_variable(l, row->type, &shape, npu_order_row_major());
    if (!npu_value_count(table))
        return table;
    bool is_pair = npu_is_pair(table->term);
    npu_value *words[] = {is_pair ? npu_words_low(l, table) : table,
                          is_pair ? npu_words_high(l, table) : NULL};
    size_t first = l->steps.count;
    for (int i = 0; i <= is_pair; i++)
        npu_value_store(l, words[i],
                        npu_value_broadcast(l, npu_value_scalar(l, words[i]->type, 0), &shape));
    move_before_body(l, first);
    row = as_stored(l, row);
    scatter_row(l, words[0], is_pair ? npu_words_low(l, npu_value_share(l, row)) : row, index);
    if (is_pair)
        scatter_row(l, words[1], npu_words_high(l, row), index);
    return table;
}
