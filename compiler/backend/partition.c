#include "compiler/backend/partition.h"

#include <math.h>

#include "base/math.h"
#include "compiler/backend/estimate.h"

/* A store's latency, a barrier and a load's latency, at a typical clock. */
#define EXCHANGE_CYCLES 400.0

typedef struct {
    bool written, shared, overwritten;
    /* What each core has written, modulo a period in which the first writer's shares are apart. */
    int64_t period;
    npu_range writes[NPU_MAX_CORES];
    int32_t write_epoch, read_epoch;
} ownership;

typedef struct {
    const npu_ir_graph *graph;
    const npu_structure *structure;
    ownership *buffers;
} divider;

/* A core's part of an op that is split along `d`. A negative `d` gives it all to core 0. */
static bool slice_for(npu_slice *slice, const divider *state, const npu_ir_op *op, int d, int core)
{
    npu_range range = npu_share(d < 0 ? 1 : op->extent[d], core, state->structure->num_cores);
    if (npu_range_is_empty(range))
        return false;
    npu_slice_op(slice, op, d, range);
    return true;
}

static bool meets_other_cores(const divider *state, const npu_ir_access *access, int core)
{
    const ownership *owner = &state->buffers[access->buffer];
    npu_range span = npu_access_span(access, owner->period);
    for (int other = 0; owner->written && other < state->structure->num_cores; other++)
        if (other != core && npu_ranges_meet(span, owner->writes[other]))
            return true;
    return false;
}

static double split_cycles(const divider *state, const npu_ir_op *op, int d)
{
    double needed[NPU_IR_MAX_INPUTS] = {0};
    bool crosses[NPU_IR_MAX_INPUTS] = {false};
    double cycles = 0;
    npu_slice slice;
    for (int core = 0; core < state->structure->num_cores; core++) {
        if (!slice_for(&slice, state, op, d, core))
            continue;
        if (core == 0)
            cycles = npu_estimate_op(state->graph, &slice.op, state->structure);
        for (int i = 0; i < op->input_count; i++) {
            if (!npu_op_access(op, i))
                continue;
            needed[i] += (double)npu_needed_bytes(state->graph, &slice.op, i);
            crosses[i] |= meets_other_cores(state, &slice.inputs[i], core);
        }
    }
    for (int i = 0; i < op->input_count; i++) {
        if (!npu_op_access(op, i))
            continue;
        const npu_ir_buffer *buffer = &state->graph->buffers.items[op->inputs[i].buffer];
        bool external =
            buffer->kind != NPU_IR_TEMPORARY || state->buffers[op->inputs[i].buffer].shared;
        if (external || crosses[i])
            cycles += needed[i] / NPU_TYPICAL_BYTES_PER_CYCLE;
        if (!external && crosses[i])
            cycles += EXCHANGE_CYCLES + (double)(buffer->count * npu_dtype_bytes(buffer->type)) /
                                            NPU_TYPICAL_BYTES_PER_CYCLE;
    }
    return cycles;
}

static bool can_split(const npu_ir_op *op, int d)
{
    return op->extent[d] > 1 && npu_dim_stride(&op->output, d) != 0;
}

/* The batch is outermost, so where the cores divide it evenly, each gets whole samples. */
static int sample_dim(const divider *state, const npu_ir_op *op)
{
    int d = npu_outermost_dim(op);
    int64_t cores = state->structure->num_cores;
    return d >= 0 && state->graph->batch_size % cores == 0 && op->extent[d] % cores == 0 ? d : -1;
}

static int choose_split(const divider *state, const npu_ir_op *op)
{
    int best = sample_dim(state, op);
    if (best >= 0 || state->structure->num_cores == 1)
        return best;
    double best_cycles = split_cycles(state, op, -1);
    for (int d = 0; d < op->rank; d++) {
        double cycles = can_split(op, d) ? split_cycles(state, op, d) : INFINITY;
        if (cycles < best_cycles) {
            best = d;
            best_cycles = cycles;
        }
    }
    return best;
}

static void record_split(const divider *state, const npu_ir_op *op, int d)
{
    ownership *out = &state->buffers[op->output.buffer];
    if (!out->written && d >= 0) {
        const npu_ir_axis *axis = &op->output.axes[op->output.axis[d]];
        out->period = axis->size * axis->stride;
    }
    npu_range writes[NPU_MAX_CORES] = {0};
    npu_slice slice;
    for (int core = 0; core < state->structure->num_cores; core++) {
        if (!slice_for(&slice, state, op, d, core))
            continue;
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_slice_access(&slice, i);
            if (access && meets_other_cores(state, access, core)) {
                state->buffers[access->buffer].shared = true;
                out->overwritten |= i == NPU_OUTPUT;
            }
        }
        writes[core] = npu_access_span(&slice.op.output, out->period);
    }
    for (int core = 0; core < state->structure->num_cores; core++)
        out->writes[core] = npu_range_hull(out->writes[core], writes[core]);
    out->written = true;
}

static bool is_common(const divider *state, int32_t buffer)
{
    return state->structure->num_cores > 1 &&
           (state->buffers[buffer].shared ||
            state->graph->buffers.items[buffer].kind == NPU_IR_OUTPUT);
}

/* Epochs count from 1 here, so that 0 means never. */
static int32_t epoch_of(const divider *state, const npu_ir_op *op, int32_t epoch)
{
    ownership *out = &state->buffers[op->output.buffer];
    bool rewrites = out->overwritten || op->kind == NPU_IR_SCATTER;
    bool waits = is_common(state, op->output.buffer) &&
                 (out->read_epoch == epoch || (rewrites && out->write_epoch == epoch));
    for (int i = 0; i < op->input_count; i++)
        waits |= npu_op_access(op, i) && is_common(state, op->inputs[i].buffer) &&
                 state->buffers[op->inputs[i].buffer].write_epoch == epoch;
    epoch += waits;
    for (int i = 0; i < op->input_count; i++)
        if (npu_op_access(op, i))
            state->buffers[op->inputs[i].buffer].read_epoch = epoch;
    out->write_epoch = epoch;
    return epoch;
}

npu_workload *npu_partition(npu_scope *scope, const npu_ir_graph *graph,
                            const npu_structure *structure)
{
    divider state = {graph, structure, NPU_NEW(scope, ownership, graph->buffers.count)};
    int *splits = NPU_NEW(scope, int, graph->ops.count);
    for (size_t o = 0; o < graph->ops.count; o++) {
        splits[o] = choose_split(&state, &graph->ops.items[o]);
        record_split(&state, &graph->ops.items[o], splits[o]);
    }

    npu_workload *cores = NPU_NEW(scope, npu_workload, (size_t)structure->num_cores);
    for (int core = 0; core < structure->num_cores; core++) {
        cores[core] = npu_workload_start(scope, graph);
        for (size_t b = 0; b < graph->buffers.count; b++)
            if (state.buffers[b].shared)
                cores[core].graph.buffers.items[b].kind = NPU_IR_OUTPUT;
    }
    int32_t epoch = 1;
    for (size_t o = 0; o < graph->ops.count; o++) {
        epoch = epoch_of(&state, &graph->ops.items[o], epoch);
        npu_slice slice;
        for (int core = 0; core < structure->num_cores; core++)
            if (slice_for(&slice, &state, &graph->ops.items[o], splits[o], core))
                npu_workload_add(scope, &cores[core], &slice.op, epoch - 1);
    }
    for (int core = 0; core < structure->num_cores; core++) {
        cores[core].barriers = epoch - 1;
        npu_workload_trim(scope, &cores[core]);
    }
    return cores;
}
