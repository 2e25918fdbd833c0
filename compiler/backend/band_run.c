#include "compiler/backend/band_run.h"

#include "base/math.h"
#include "compiler/ir/access.h"

bool npu_stays_resident(const npu_bander *state, int32_t buffer)
{
    return state->homes[buffer].in_ocm &&
           (!state->spills || state->homes[buffer].bytes <= state->limits.room / 2);
}

static bool reads(const npu_ir_op *op, int32_t buffer)
{
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].buffer == buffer)
            return true;
    return false;
}

static int64_t needed_elements(const npu_bander *state, const npu_ir_op *op, int operand)
{
    return npu_needed_bytes(state->graph, op, operand) /
           npu_dtype_bytes(state->graph->buffers.items[npu_op_access(op, operand)->buffer].type);
}

/* The dimension that bands cut: the output's outermost. A map that only takes from the run follows
 * its input instead, so that it may transpose. */
static int band_dim(const npu_bander *state, const npu_band_run *ops, int at)
{
    const npu_ir_op *op = npu_band_op(state, ops->first + at);
    for (int i = 0; op->kind == NPU_IR_MAP && ops->last_reader[at] <= at && i < op->input_count;
         i++) {
        int d = ops->writer[at][i] >= 0 ? npu_outermost_of(op, &op->inputs[i]) : -1;
        if (d >= 0 && needed_elements(state, op, i) >= needed_elements(state, op, NPU_OUTPUT))
            return d;
    }
    return npu_outermost_dim(op);
}

int npu_writer_in(const npu_bander *state, int32_t first, int32_t end, int32_t buffer)
{
    for (int32_t o = first; o < end; o++)
        if (npu_band_op(state, o)->output.buffer == buffer)
            return o - first;
    return -1;
}

npu_band_run npu_run_of(const npu_bander *state, int32_t first, int32_t end)
{
    npu_band_run ops = {first, end, .bands = 1};
    for (int at = 0; at < end - first; at++) {
        const npu_ir_op *op = npu_band_op(state, first + at);
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_op_access(op, i);
            ops.writer[at][i] =
                (int8_t)(access ? npu_writer_in(state, first, end, access->buffer) : -1);
            if (i != NPU_OUTPUT && ops.writer[at][i] >= 0)
                ops.last_reader[ops.writer[at][i]] = (int8_t)at;
        }
        const npu_home *home = &state->homes[op->output.buffer];
        ops.is_inside[at] =
            state->graph->buffers.items[op->output.buffer].kind == NPU_IR_TEMPORARY &&
            home->first_op >= first && home->last_op < end;
    }
    for (int at = 0; at < end - first; at++) {
        ops.last_reader[at] = ops.last_reader[ops.writer[at][NPU_OUTPUT]];
        ops.dim[at] = (int8_t)band_dim(state, &ops, at);
    }
    return ops;
}

static bool uses_state(const npu_bander *state, const npu_ir_op *op)
{
    for (int i = 0; i < NPU_OPERANDS; i++)
        if (npu_op_access(op, i) &&
            state->graph->buffers.items[npu_op_access(op, i)->buffer].is_state)
            return true;
    return false;
}

bool npu_can_band(const npu_bander *state, int32_t index)
{
    const npu_ir_op *op = npu_band_op(state, index);
    int d = npu_outermost_dim(op);
    if (d < 0 || npu_has_wide_indices(state->graph, op) || reads(op, op->output.buffer) ||
        uses_state(state, op) ||
        state->graph->buffers.items[op->output.buffer].placement != NPU_IR_ANYWHERE)
        return false;
    npu_range span = npu_access_span(&op->output, 0);
    int64_t stride = npu_ir_stride(&op->output, d);
    return stride > 0 && span.end - span.begin <= op->extent[d] * stride;
}

bool npu_run_keeps_meaning(const npu_bander *state, const npu_band_run *ops)
{
    for (int32_t o = ops->first; o < ops->end; o++) {
        int32_t buffer = npu_band_op(state, o)->output.buffer;
        if (ops->is_inside[o - ops->first] || state->writers[buffer] == 1)
            continue;
        for (int32_t other = ops->first; other < ops->end; other++)
            if (other != o && (reads(npu_band_op(state, other), buffer) ||
                               npu_band_op(state, other)->output.buffer == buffer))
                return false;
    }
    return true;
}

bool npu_run_holds_together(const npu_band_run *ops)
{
    int64_t reach = 0;
    for (int at = 0; at + 1 < ops->end - ops->first; at++) {
        reach = npu_max(reach, ops->last_reader[at]);
        if (reach <= at)
            return false;
    }
    return true;
}

static npu_range rows_that_write(const npu_ir_op *op, int d, npu_range elements)
{
    int64_t first = op->output.offset;
    int64_t stride = npu_ir_stride(&op->output, d);
    if (npu_range_is_empty(elements) || elements.end <= first)
        return (npu_range){0, 0};
    return (npu_range){npu_max(0, elements.begin - first) / stride,
                       npu_min(op->extent[d], npu_ceil_div(elements.end - first, stride))};
}

npu_range npu_own_share(const npu_bander *state, const npu_band_run *ops, int32_t o, int64_t index)
{
    const npu_ir_op *op = npu_band_op(state, o);
    return ops->is_inside[o - ops->first]
               ? (npu_range){0, 0}
               : npu_share(op->extent[ops->dim[o - ops->first]], index, ops->bands);
}

bool npu_run_keeps_first(const npu_bander *state, const npu_band_run *ops)
{
    int32_t buffer = npu_band_op(state, ops->first)->output.buffer;
    return state->waits[ops->first] > 0 && ops->is_inside[0] && state->writers[buffer] == 1 &&
           state->homes[buffer].bytes <= state->limits.room / 3;
}

npu_band_rows npu_find_band(const npu_bander *state, const npu_band_run *ops, int64_t index)
{
    npu_band_rows found = {0};
    for (int32_t o = ops->end; o-- > ops->first;) {
        const npu_ir_op *op = npu_band_op(state, o);
        int d = ops->dim[o - ops->first];
        npu_range needed = found.needed[ops->writer[o - ops->first][NPU_OUTPUT]];
        npu_range rows =
            npu_range_hull(rows_that_write(op, d, needed), npu_own_share(state, ops, o, index));
        found.rows[o - ops->first] = rows;
        if (npu_range_is_empty(rows))
            continue;
        for (int i = 0; i < op->input_count; i++) {
            int writer = (int)ops->writer[o - ops->first][i];
            if (writer >= 0)
                found.needed[writer] =
                    npu_range_hull(found.needed[writer], npu_slice_span(op, i, d, rows));
        }
    }
    return found;
}

bool npu_can_pin(const npu_bander *state, const npu_ir_op *op)
{
    return op->kind == NPU_IR_CONTRACT && !op->inputs[NPU_IR_B].choice_stride &&
           state->graph->buffers.items[op->inputs[NPU_IR_B].buffer].kind == NPU_IR_CONSTANT &&
           op->role[npu_outermost_dim(op)] == NPU_IR_ROW;
}

int64_t npu_pinned_bytes(const npu_bander *state, const npu_band_run *ops, int32_t o)
{
    const npu_ir_op *op = npu_band_op(state, o);
    return ops->pins && npu_can_pin(state, op) ? state->homes[op->inputs[NPU_IR_B].buffer].bytes
                                               : 0;
}
