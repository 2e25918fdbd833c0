#include "compiler/backend/band_cut.h"

#include "base/math.h"

static int32_t add_twin(const npu_bander *state, npu_workload *banded, int32_t of)
{
    npu_ir_buffer buffer = state->graph->buffers.items[of];
    buffer.kind = NPU_IR_TEMPORARY;
    NPU_PUSH(state->scope, &banded->graph.buffers, buffer);
    return (int32_t)banded->graph.buffers.count - 1;
}

/* Copies the op's share of a result from the band's own buffer to the whole one. */
static void add_copy_out(const npu_bander *state, npu_workload *banded, int32_t o, npu_range share,
                         int32_t from)
{
    const npu_ir_op *op = npu_band_op(state, o);
    npu_slice slice;
    npu_slice_copy(&slice, state->graph, op, NPU_OUTPUT, npu_outermost_dim(op), share);
    slice.inputs[0].buffer = from;
    npu_workload_add(state->scope, banded, &slice.op, state->work->epochs.items[o]);
}

/* `kept` counts the first op's rows that earlier bands have made, if it keeps them. */
static void add_band(const npu_bander *state, npu_workload *banded, const npu_band_run *ops,
                     int64_t index, const int32_t *pinned, int64_t *kept)
{
    npu_band_rows rows = npu_find_band(state, ops, index);
    bool keeps = npu_run_keeps_first(state, ops);
    if (keeps) {
        rows.rows[0].begin = *kept;
        *kept = npu_max(*kept, rows.rows[0].end);
    }
    int32_t own[NPU_LONGEST_RUN]; /* the band's buffer for each result that the run reads */
    for (int32_t o = ops->first; o < ops->end; o++) {
        const npu_ir_op *op = npu_band_op(state, o);
        int at = o - ops->first;
        own[at] = op->output.buffer;
        if ((at || !keeps) && (!npu_range_is_empty(rows.needed[at]) || ops->is_inside[at]))
            own[at] = add_twin(state, banded, own[at]);
        if (npu_range_is_empty(rows.rows[at]))
            continue;
        npu_slice slice;
        npu_slice_op(&slice, op, ops->dim[o - ops->first], rows.rows[at]);
        for (int i = 0; i < NPU_OPERANDS; i++) {
            int writer = (int)ops->writer[at][i];
            if (writer >= 0 && writer <= at)
                npu_slice_access(&slice, i)->buffer = own[writer];
        }
        if (npu_pinned_bytes(state, ops, o))
            slice.inputs[NPU_IR_B].buffer = pinned[at];
        npu_workload_add(state->scope, banded, &slice.op, state->work->epochs.items[o]);
        npu_range share = npu_own_share(state, ops, o, index);
        if (own[at] != op->output.buffer && !npu_range_is_empty(share))
            add_copy_out(state, banded, o, share, own[at]);
    }
}

void npu_cut_run(const npu_bander *state, npu_workload *banded, const npu_band_run *ops)
{
    int32_t pinned[NPU_LONGEST_RUN] = {0};
    for (int32_t o = ops->first; o < ops->end; o++) {
        if (!npu_pinned_bytes(state, ops, o))
            continue;
        npu_slice copy;
        npu_slice_copy(&copy, state->graph, npu_band_op(state, o), NPU_IR_B, -1, (npu_range){0, 0});
        pinned[o - ops->first] = add_twin(state, banded, copy.op.output.buffer);
        copy.op.output.buffer = pinned[o - ops->first];
        npu_workload_add(state->scope, banded, &copy.op, state->work->epochs.items[o]);
    }
    for (int64_t index = 0, kept = 0; index < ops->bands; index++)
        add_band(state, banded, ops, index, pinned, &kept);
}
