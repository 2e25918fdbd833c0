#include "compiler/backend/partition.h"

#include <math.h>

#include "base/math.h"
#include "compiler/backend/call.h"
#include "compiler/backend/estimate.h"
#include "compiler/backend/exchange.h"
#include "compiler/ir/access.h"
#include "compiler/ir/body.h"
#include "compiler/ir/call.h"

/* Beside a store's latency and a load's: the two copies and the barrier. */
#define EXCHANGE_CYCLES 100.0

/* A common buffer has one copy, in external memory: a graph output, or a temporary of which one
 * core may overwrite what another wrote. Epochs count from 1 here, so that 0 means never. */
typedef struct {
    bool common, overwritten;
    int32_t write_epoch, read_epoch;
} sharing;

typedef struct {
    npu_ownership owners;
    const npu_costs *costs;
    sharing *buffers;
} divider;

static bool is_private(const divider *state, const npu_ir_op *op, int input)
{
    const npu_ir_access *access = npu_op_access(op, input);
    return access && !state->buffers[access->buffer].common &&
           state->owners.graph->buffers.items[access->buffer].kind == NPU_IR_TEMPORARY;
}

static double split_cycles(divider *state, npu_split split)
{
    const npu_ir_graph *graph = state->owners.graph;
    double cycles = 0;
    double bytes = 0;
    npu_slice slice;
    for (int core = 0; core < state->owners.cores; core++) {
        if (!npu_split_slice(&slice, split, core, state->owners.cores))
            continue;
        if (core == 0)
            cycles = npu_estimate_op(graph, &slice.op, state->costs);
        for (int i = 0; i < NPU_OPERANDS; i++)
            if (npu_op_access(split.op, i) && !is_private(state, split.op, i))
                bytes += (double)npu_needed_bytes(graph, &slice.op, i);
    }
    double exchanged = 0;
    for (int i = 0; i < split.op->input_count; i++)
        if (is_private(state, split.op, i))
            exchanged += npu_exchange_bytes(&state->owners, split, i);
    const npu_bandwidth *bandwidth = state->costs->bandwidth;
    return cycles + (exchanged > 0 ? EXCHANGE_CYCLES + 2 * bandwidth->latency : 0) +
           npu_transfer_cycles(bandwidth, split.dim < 0 ? 1 : state->owners.cores,
                               bytes + exchanged, 0);
}

/* Shares of a few bytes would waste most of every request when they are exchanged. */
static bool can_split(const divider *state, const npu_ir_op *op, int d)
{
    int64_t bytes = npu_ir_stride(&op->output, d) *
                    npu_dtype_bytes(state->owners.graph->buffers.items[op->output.buffer].type);
    return op->extent[d] > 1 && bytes != 0 &&
           (d == npu_outermost_dim(op) ||
            bytes * op->extent[d] >= (int64_t)state->owners.cores * NPU_EXT_REQUEST_BYTES);
}

/* The batch is outermost, so where the cores divide it evenly, each gets whole samples. */
static int sample_dim(const divider *state, const npu_ir_op *op)
{
    int d = npu_outermost_dim(op);
    int cores = state->owners.cores;
    return d >= 0 && state->owners.graph->batch_size % cores == 0 && op->extent[d] % cores == 0
               ? d
               : -1;
}

static npu_split choose_split(divider *state, const npu_ir_op *op)
{
    npu_split best = {op, sample_dim(state, op)};
    if (best.dim >= 0 || npu_ir_is_control(op))
        return best;
    double best_cycles = split_cycles(state, best);
    for (npu_split split = {op, 0}; split.dim < op->rank; split.dim++) {
        double cycles = can_split(state, op, split.dim) ? split_cycles(state, split) : INFINITY;
        if (cycles < best_cycles) {
            best = split;
            best_cycles = cycles;
        }
    }
    return best;
}

static bool must_wait(const divider *state, const npu_ir_op *op, int32_t epoch)
{
    const sharing *out = &state->buffers[op->output.buffer];
    bool rewrites = out->overwritten || op->kind == NPU_IR_SCATTER;
    bool waits =
        out->common && (out->read_epoch == epoch || (rewrites && out->write_epoch == epoch));
    for (int i = 0; i < op->input_count; i++) {
        const sharing *in = npu_op_access(op, i) ? &state->buffers[op->inputs[i].buffer] : NULL;
        waits |= in && in->common && in->write_epoch == epoch;
    }
    return waits;
}

/* Every core takes part in a control-core kernel's barrier, also one that has no block. */
static void add_call(divider *state, npu_workload *cores, const npu_ir_op *op, int32_t epoch)
{
    npu_ir_op own = *op;
    uint32_t sharers = npu_call_cores(op->call, state->costs->structure);
    uint32_t callers = op->call->on_control_core ? (uint32_t)state->owners.cores : sharers;
    for (uint32_t core = 0; core < callers; core++) {
        own.call = npu_copy(state->owners.scope, op->call, 1, sizeof *op->call);
        own.call->core = core;
        own.call->cores = sharers;
        npu_workload_add(state->owners.scope, &cores[core], &own, epoch);
    }
}

/* Returns the epoch in which the op runs. */
static int32_t add_op(divider *state, npu_workload *cores, npu_split split, int32_t epoch)
{
    const npu_ir_op *op = split.op;
    /* The order of the ops says nothing of what runs just before or after a body. */
    bool is_fenced = npu_ir_is_control(op) && state->owners.cores > 1;
    unsigned inputs = 0;
    for (int i = 0; i < op->input_count; i++)
        inputs |= is_private(state, op, i) ? 1u << i : 0;
    if (npu_exchange(&state->owners, cores, split, inputs, epoch - 1) ||
        must_wait(state, op, epoch) || is_fenced)
        epoch++;
    for (int i = 0; i < op->input_count; i++)
        if (npu_op_access(op, i))
            state->buffers[op->inputs[i].buffer].read_epoch = epoch;
    state->buffers[op->output.buffer].write_epoch = epoch;
    if (op->call)
        add_call(state, cores, op, epoch - 1);
    npu_slice slice;
    for (int core = 0; !op->call && core < state->owners.cores; core++)
        if (npu_split_slice(&slice, split, core, state->owners.cores))
            npu_workload_add(state->owners.scope, &cores[core], &slice.op, epoch - 1);
    npu_note_parts(&state->owners, split);
    return epoch + is_fenced;
}

static npu_workload *start_cores(divider *state)
{
    npu_ownership *owners = &state->owners;
    size_t buffers = owners->graph->buffers.count;
    owners->parts = NPU_NEW(owners->scope, npu_parts, buffers);
    npu_workload *cores = NPU_NEW(owners->scope, npu_workload, (size_t)owners->cores);
    for (int core = 0; core < owners->cores; core++) {
        cores[core] = npu_workload_start(owners->scope, owners->graph);
        for (size_t b = 0; b < buffers; b++) {
            npu_ir_buffer *buffer = &cores[core].graph.buffers.items[b];
            buffer->kind = state->buffers[b].common ? NPU_IR_OUTPUT : buffer->kind;
            buffer->is_rewritten = owners->cores > 1 && state->buffers[b].overwritten;
        }
    }
    return cores;
}

/* Choosing is a rehearsal, since a later op can make a buffer common. */
static npu_split *choose_splits(divider *state)
{
    const npu_ir_graph *graph = state->owners.graph;
    npu_split *splits = NPU_NEW(state->owners.scope, npu_split, graph->ops.count);
    npu_workload *rehearsal = start_cores(state);
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        sharing *out = &state->buffers[op->output.buffer];
        splits[o] = choose_split(state, op);
        if (op->kind == NPU_IR_SCATTER || npu_overwrites_others(&state->owners, splits[o]))
            out->common = out->overwritten = true;
        add_op(state, rehearsal, splits[o], 1);
    }
    return splits;
}

/* Who has which part of a buffer is known only while ops run once and in order. So one that enters
 * or leaves a body is common, unless only the first core ever uses it. */
static void share_across_bodies(const divider *state, const npu_split *splits)
{
    const npu_ir_graph *graph = state->owners.graph;
    struct {
        const npu_ir_op *body;
        bool is_used, crosses, is_spread, counts;
    } *uses = npu_alloc(state->owners.scope, graph->buffers.count, sizeof *uses);
    NPU_VEC(const npu_ir_op *) outer = {0};
    const npu_ir_op *body = NULL;
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        for (int i = 0; i < NPU_OPERANDS; i++) {
            if (!npu_op_access(op, i))
                continue;
            int32_t b = npu_op_access(op, i)->buffer;
            uses[b].crosses |= uses[b].is_used && uses[b].body != body;
            uses[b].is_spread |= splits[op - graph->ops.items].dim >= 0 || npu_ir_is_control(op);
            uses[b].counts |= npu_ir_is_control(op) && i == NPU_OUTPUT;
            uses[b].is_used = true;
            uses[b].body = body;
            if (uses[b].crosses && uses[b].is_spread && !uses[b].counts &&
                graph->buffers.items[b].kind == NPU_IR_TEMPORARY)
                state->buffers[b].common = state->buffers[b].overwritten = true;
        }
        if (op->kind == NPU_IR_BEGIN) {
            NPU_PUSH(state->owners.scope, &outer, body);
            body = op;
        } else if (op->kind == NPU_IR_END && outer.count) {
            body = outer.items[--outer.count];
        }
    }
}

/* All but those that may stay in the OCM. */
static void share_buffers_of_calls(const divider *state)
{
    const npu_ir_graph *graph = state->owners.graph;
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        if (!op->call)
            continue;
        int first =
            npu_call_takes_residents(graph, op, state->costs->structure) ? op->input_count + 1 : 0;
        for (int i = first; i < npu_ir_call_buffer_count(op); i++) {
            const npu_ir_buffer *buffer = &graph->buffers.items[npu_ir_call_buffer(op, i)];
            if (buffer->placement == NPU_IR_IN_OCM)
                npu_throw(state->owners.scope, NPU_ERR_UNSUPPORTED,
                          "a directive places the result of '%s' in the OCM, but the kernel %s "
                          "needs it in external memory",
                          buffer->name, op->call->name);
            state->buffers[npu_ir_call_buffer(op, i)].common |= buffer->kind == NPU_IR_TEMPORARY;
        }
    }
}

npu_workload *npu_partition(npu_scope *scope, const npu_ir_graph *graph, const npu_costs *costs)
{
    const npu_structure *structure = costs->structure;
    divider state = {{scope, graph, .cores = (int)structure->num_cores},
                     costs,
                     NPU_NEW(scope, sharing, graph->buffers.count)};
    bool alone = structure->num_cores == 1;
    for (size_t b = 0; b < graph->buffers.count; b++)
        state.buffers[b].common = !alone && graph->buffers.items[b].kind == NPU_IR_OUTPUT;
    share_buffers_of_calls(&state);
    const npu_split *splits = alone ? NULL : choose_splits(&state);
    if (splits)
        share_across_bodies(&state, splits);
    for (size_t b = 0; b < graph->buffers.count; b++) {
        state.buffers[b].read_epoch = state.buffers[b].write_epoch = 0;
        if (state.buffers[b].common && graph->buffers.items[b].placement == NPU_IR_IN_OCM)
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "a directive places the result of '%s' in the OCM, but the cores must share "
                      "it through external memory",
                      graph->buffers.items[b].name);
    }

    npu_workload *cores = start_cores(&state);
    int32_t epoch = 1;
    for (size_t o = 0; o < graph->ops.count; o++)
        epoch =
            add_op(&state, cores, alone ? (npu_split){&graph->ops.items[o], -1} : splits[o], epoch);
    for (int core = 0; core < structure->num_cores; core++) {
        cores[core].barriers = epoch - 1;
        npu_workload_trim(scope, &cores[core]);
    }
    return cores;
}
