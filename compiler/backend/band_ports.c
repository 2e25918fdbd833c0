#include "compiler/backend/band_ports.h"

#include <math.h>

/* A shorter wait, in cycles or as a share of the whole, is not worth the code of bands. */
#define LEAST_WAIT 2000.0
#define LEAST_WAIT_SHARE 0.02
#define LEAST_STORE_SHARE 0.005
/* Faster memory takes so much of the OCM's time that little else goes on during a load. */
#define LEAST_SLOWNESS 8.0

double npu_input_bytes_of(const npu_bander *state, const npu_ir_op *op)
{
    double bytes = 0;
    for (int i = 0; i < op->input_count; i++)
        if (npu_op_access(op, i) &&
            state->graph->buffers.items[op->inputs[i].buffer].kind == NPU_IR_INPUT)
            bytes += (double)npu_needed_bytes(state->graph, op, i);
    return bytes;
}

double npu_input_cycles(const npu_bander *state, const npu_ir_op *op)
{
    return npu_estimate_transfers(state->costs, npu_input_bytes_of(state, op), 0);
}

double npu_landing_cycles(const npu_bander *state, const npu_ir_op *op)
{
    return npu_input_bytes_of(state, op) / (double)npu_ocm_port_bytes(state->costs->structure);
}

double npu_output_bytes_of(const npu_bander *state, const npu_ir_op *op)
{
    return state->graph->buffers.items[op->output.buffer].kind == NPU_IR_OUTPUT
               ? (double)npu_needed_bytes(state->graph, op, NPU_OUTPUT)
               : 0;
}

bool npu_find_store_waits(npu_bander *state)
{
    const npu_ir_graph *graph = state->graph;
    double bus = (double)npu_ocm_port_bytes(state->costs->structure);
    double held = npu_estimate_transfers(state->costs, 0, (double)state->limits.room / 2),
           later = 0;
    bool any = false;
    for (size_t o = 0; o < graph->ops.count; o++) {
        double bytes = npu_output_bytes_of(state, &graph->ops.items[o]);
        double store = npu_estimate_transfers(state->costs, 0, bytes) - bytes / bus;
        if (store > fmax(LEAST_WAIT, LEAST_SLOWNESS * bytes / bus) &&
            npu_can_band(state, (int32_t)o))
            state->stores[o] = store;
        any |= state->stores[o] > 0;
    }
    for (size_t o = graph->ops.count; any && o-- > 0;) {
        double own = npu_estimate_op(graph, &graph->ops.items[o], state->costs);
        /* The estimate of a map that transposes is far too long, as it lacks the gaps. */
        state->stores[o] -= fmin(own, state->stores[o] / 2) + fmin(later, held);
        later += own;
    }
    any = false;
    for (double *wait = state->stores; wait < state->stores + graph->ops.count; wait++) {
        *wait = *wait > fmax(LEAST_WAIT, LEAST_STORE_SHARE * later) ? *wait : 0;
        any |= *wait > 0;
    }
    return any;
}

/* Where the OCM holds all the weights, the bus is seldom idle before they have come. Hiding a wait
 * then gains only as much as the work outlasts them. */
static double most_to_gain(const npu_bander *state, double work)
{
    double weights = 0;
    for (size_t b = 0; b < state->graph->buffers.count; b++)
        if (state->graph->buffers.items[b].kind == NPU_IR_CONSTANT)
            weights += (double)state->homes[b].traffic / (double)state->costs->passes;
    double loading = npu_estimate_transfers(state->costs, weights, 0);
    return weights > (double)state->limits.room && loading < 2 * work ? INFINITY : work - loading;
}

bool npu_find_load_waits(npu_bander *state, npu_decision *hides_waits)
{
    const npu_ir_graph *graph = state->graph;
    double work = 0, longest = 0;
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        double load = npu_input_cycles(state, op) - npu_landing_cycles(state, op);
        if (load > fmax(LEAST_WAIT, LEAST_SLOWNESS * npu_landing_cycles(state, op)) &&
            npu_can_band(state, (int32_t)o))
            state->waits[o] = load - npu_estimate_op(graph, op, state->costs);
        longest = fmax(longest, state->waits[o]);
    }
    for (size_t o = 0; longest > LEAST_WAIT && o < graph->ops.count; o++)
        work += npu_estimate_op(graph, &graph->ops.items[o], state->costs) /
                (double)state->costs->passes;
    double least = fmax(LEAST_WAIT, LEAST_WAIT_SHARE * work);
    if (*hides_waits == NPU_UNDECIDED && longest > least)
        *hides_waits = most_to_gain(state, work) > least ? NPU_YES : NPU_NO;
    for (double *wait = state->waits; wait < state->waits + graph->ops.count; wait++)
        *wait = *hides_waits == NPU_YES && *wait > least ? *wait : 0;
    return *hides_waits == NPU_YES && longest > least;
}
