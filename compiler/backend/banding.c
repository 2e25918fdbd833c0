#include "compiler/backend/banding.h"

#include <math.h>

#include "base/math.h"
#include "compiler/backend/estimate.h"
#include "compiler/backend/memo.h"
#include "compiler/ir/access.h"

enum { MAX_RUN = 12, MAX_BANDS = 256, LEAST_ROWS_TO_ROUND = 128, MOST_BANDS_TO_OVERLAP = 16 };

/* Bands do not pack the OCM perfectly, and their rows may have gaps. */
#define PACKING 1.15
#define TRAFFIC_WEIGHT 2.0
/* Traffic of up to this share of an op's time is hidden, and weighs as it would at this rate. */
#define HIDING_SHARE 0.3
#define HIDDEN_BYTES_PER_CYCLE 64.0
/* A shorter wait, in cycles or as a share of the whole, is not worth the code of bands. */
#define LEAST_WAIT 2000.0
#define LEAST_WAIT_SHARE 0.02
#define LEAST_STORE_SHARE 0.005
/* Faster memory takes so much of the OCM's time that little else goes on during a load. */
#define LEAST_SLOWNESS 8.0
/* The estimates of small kernels lack some of their start and end. */
#define BAND_OVERHEAD 150.0

/* Ops [first, end) in `bands` bands. */
typedef struct {
    int32_t first, end;
    int64_t bands;
    bool pins; /* it loads its weights once, and holds them for all bands */
    /* By op, counted from the first, as are the ops that they name. */
    int8_t dim[MAX_RUN];                  /* that bands cut */
    int8_t writer[MAX_RUN][NPU_OPERANDS]; /* the first that writes the operand's buffer, or -1 */
    int8_t last_reader[MAX_RUN];          /* of its result; else the first */
    bool is_inside[MAX_RUN];              /* its result lives only in the run */
} run;

/* One band of a run: by op, the indices of its outermost dimension, and the elements of its result
 * that later ops of the run read. */
typedef struct {
    npu_range rows[MAX_RUN], needed[MAX_RUN];
} band;

typedef struct {
    npu_scope *scope;
    const npu_workload *work;
    const npu_ir_graph *graph;
    const npu_home *homes;
    const npu_costs *costs;
    int64_t room;
    int overlap;
    bool only_waits;
    bool spills;
    int32_t *writers;  /* by buffer: how many ops write it */
    int64_t *resident; /* by op: bytes that are expected to stay in the OCM while it runs */
    bool *can_band;    /* by op */
    uint64_t *keys;    /* by op, for the memo */
    double *alone;     /* by op: its cycles without banding; 0 until they are needed */
    double *waits;     /* by op: the cycles for which it would wait for inputs, if worth hiding */
    double *stores;    /* by op: the same for the store of an output */
} bander;

static const npu_ir_op *op_at(const bander *state, int32_t index)
{
    return &state->graph->ops.items[index];
}

/* Beside one that spills, one that takes half of the room would leave none for bands. */
static bool stays_resident(const bander *state, int32_t buffer)
{
    return state->homes[buffer].in_ocm &&
           (!state->spills || state->homes[buffer].bytes <= state->room / 2);
}

static bool reads(const npu_ir_op *op, int32_t buffer)
{
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].buffer == buffer)
            return true;
    return false;
}

static int64_t needed_elements(const bander *state, const npu_ir_op *op, int operand)
{
    return npu_needed_bytes(state->graph, op, operand) /
           npu_dtype_bytes(state->graph->buffers.items[npu_op_access(op, operand)->buffer].type);
}

/* The dimension that bands cut: the output's outermost. A map that only takes from the run follows
 * its input instead, so that it may transpose. */
static int band_dim(const bander *state, const run *ops, int at)
{
    const npu_ir_op *op = op_at(state, ops->first + at);
    for (int i = 0; op->kind == NPU_IR_MAP && ops->last_reader[at] <= at && i < op->input_count;
         i++) {
        int d = ops->writer[at][i] >= 0 ? npu_outermost_of(op, &op->inputs[i]) : -1;
        if (d >= 0 && needed_elements(state, op, i) >= needed_elements(state, op, NPU_OUTPUT))
            return d;
    }
    return npu_outermost_dim(op);
}

/* The first op of the run that writes the buffer, counted from the run's start, or -1. */
static int writer_in(const bander *state, int32_t first, int32_t end, int32_t buffer)
{
    for (int32_t o = first; o < end; o++)
        if (op_at(state, o)->output.buffer == buffer)
            return o - first;
    return -1;
}

static run run_of(const bander *state, int32_t first, int32_t end)
{
    run ops = {first, end, .bands = 1};
    for (int at = 0; at < end - first; at++) {
        const npu_ir_op *op = op_at(state, first + at);
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_op_access(op, i);
            ops.writer[at][i] =
                (int8_t)(access ? writer_in(state, first, end, access->buffer) : -1);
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

static bool uses_state(const bander *state, const npu_ir_op *op)
{
    for (int i = 0; i < NPU_OPERANDS; i++)
        if (npu_op_access(op, i) &&
            state->graph->buffers.items[npu_op_access(op, i)->buffer].is_state)
            return true;
    return false;
}

static bool can_band(const bander *state, int32_t index)
{
    const npu_ir_op *op = op_at(state, index);
    int d = npu_outermost_dim(op);
    if (d < 0 || op->kind == NPU_IR_SCATTER || reads(op, op->output.buffer) ||
        uses_state(state, op) ||
        state->graph->buffers.items[op->output.buffer].placement != NPU_IR_ANYWHERE)
        return false;
    npu_range span = npu_access_span(&op->output, 0);
    int64_t stride = npu_ir_stride(&op->output, d);
    return stride > 0 && span.end - span.begin <= op->extent[d] * stride;
}

/* Bands change the order of writes, which is harmless where there is one writer. */
static bool keeps_meaning(const bander *state, const run *ops)
{
    for (int32_t o = ops->first; o < ops->end; o++) {
        int32_t buffer = op_at(state, o)->output.buffer;
        if (ops->is_inside[o - ops->first] || state->writers[buffer] == 1)
            continue;
        for (int32_t other = ops->first; other < ops->end; other++)
            if (other != o && (reads(op_at(state, other), buffer) ||
                               op_at(state, other)->output.buffer == buffer))
                return false;
    }
    return true;
}

/* Whether something passes every point of it. Else its parts do as well apart. */
static bool holds_together(const run *ops)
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

static npu_range own_share(const bander *state, const run *ops, int32_t o, int64_t index)
{
    const npu_ir_op *op = op_at(state, o);
    return ops->is_inside[o - ops->first]
               ? (npu_range){0, 0}
               : npu_share(op->extent[ops->dim[o - ops->first]], index, ops->bands);
}

/* Whether the first op keeps its whole result, so that no row of its input is loaded twice. */
static bool keeps_first(const bander *state, const run *ops)
{
    int32_t buffer = op_at(state, ops->first)->output.buffer;
    return state->waits[ops->first] > 0 && ops->is_inside[0] && state->writers[buffer] == 1 &&
           state->homes[buffer].bytes <= state->room / 3;
}

/* Works back from the run's results to what they need. */
static band find_band(const bander *state, const run *ops, int64_t index)
{
    band found = {0};
    for (int32_t o = ops->end; o-- > ops->first;) {
        const npu_ir_op *op = op_at(state, o);
        int d = ops->dim[o - ops->first];
        npu_range needed = found.needed[ops->writer[o - ops->first][NPU_OUTPUT]];
        npu_range rows =
            npu_range_hull(rows_that_write(op, d, needed), own_share(state, ops, o, index));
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

static double peak_bytes(const bander *state, const run *ops, const band *sample)
{
    int64_t changes[MAX_RUN + 1] = {0}, live = 0, peak = 0;
    for (int at = 0; at < ops->end - ops->first; at++) {
        npu_dtype type =
            state->graph->buffers.items[op_at(state, ops->first + at)->output.buffer].type;
        int64_t bytes = (sample->needed[at].end - sample->needed[at].begin) * npu_dtype_bytes(type);
        changes[npu_max(at, ops->last_reader[at]) + 1] -= bytes;
        live += changes[at] + bytes;
        peak = npu_max(peak, live);
    }
    return (double)peak * PACKING;
}

/* Whether the op has weights that every band reads whole. */
static bool can_pin(const bander *state, const npu_ir_op *op)
{
    return op->kind == NPU_IR_CONTRACT && !op->inputs[NPU_IR_B].choice_stride &&
           state->graph->buffers.items[op->inputs[NPU_IR_B].buffer].kind == NPU_IR_CONSTANT &&
           op->role[npu_outermost_dim(op)] == NPU_IR_ROW;
}

static int64_t pinned_bytes(const bander *state, const run *ops, int32_t o)
{
    const npu_ir_op *op = op_at(state, o);
    return ops->pins && can_pin(state, op) ? state->homes[op->inputs[NPU_IR_B].buffer].bytes : 0;
}

/* Residents from outside the run are all held for the whole of it. */
static int64_t room_for_bands(const bander *state, const run *ops)
{
    int64_t held = state->resident[ops->first];
    for (int32_t o = ops->first; o < ops->end; o++) {
        int32_t buffer = op_at(state, o)->output.buffer;
        held += pinned_bytes(state, ops, o);
        if (state->homes[buffer].first_op == o && stays_resident(state, buffer))
            held +=
                state->homes[buffer].bytes * (!ops->is_inside[o - ops->first] - (o == ops->first));
    }
    return state->room - held;
}

/* Traffic weighs more than the time that it takes, since it is what banding is for, and costs most
 * of the energy. But slow memory adds nothing to the weight of what the op's work hides. */
static double traffic_cycles(const bander *state, double bytes, double work)
{
    double time = npu_estimate_transfers(state->costs, bytes, 0);
    double hidden = fmin(time, HIDING_SHARE * work);
    double fastest = bytes * (double)state->costs->structure->num_cores / HIDDEN_BYTES_PER_CYCLE;
    return TRAFFIC_WEIGHT * fmax(time - hidden, fmin(time, fastest));
}

typedef struct {
    double work;
    double bytes[NPU_OPERANDS];
} slice_cost;

/* With `d` of -1, of the whole op. */
static slice_cost cost_of(const bander *state, int32_t o, int d, npu_range rows)
{
    const int64_t facts[] = {d, rows.begin, rows.end};
    uint64_t key = npu_key_with(state->keys[o], facts, sizeof facts);
    slice_cost cost;
    if (npu_memo_recall(state->costs->memo, key, &cost, sizeof cost))
        return cost;
    npu_slice slice;
    npu_slice_op(&slice, op_at(state, o), d, rows);
    cost.work = npu_estimate_op(state->graph, &slice.op, state->costs);
    for (int i = 0; i < NPU_OPERANDS; i++)
        cost.bytes[i] =
            npu_op_access(&slice.op, i) ? (double)npu_needed_bytes(state->graph, &slice.op, i) : 0;
    npu_memo_keep(state->costs->memo, key, &cost, sizeof cost);
    return cost;
}

static slice_cost whole_cost(const bander *state, int32_t o)
{
    return cost_of(state, o, -1, (npu_range){0, 0});
}

/* In the run, if there is one. `spared` is the bytes of its operands that it need not load. */
static double op_cycles(const bander *state, const run *ops, int32_t o, const slice_cost *cost,
                        double spared)
{
    double bytes = -spared;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        bool stays_in_band = ops && (i == NPU_OUTPUT ? ops->is_inside[o - ops->first]
                                                     : ops->writer[o - ops->first][i] >= 0);
        if (cost->bytes[i] > 0 && !stays_in_band &&
            !stays_resident(state, npu_op_access(op_at(state, o), i)->buffer))
            bytes += cost->bytes[i];
    }
    return cost->work + traffic_cycles(state, fmax(bytes, 0), cost->work);
}

static int64_t rows_of(const bander *state, const run *ops)
{
    return op_at(state, ops->end - 1)->extent[ops->dim[ops->end - 1 - ops->first]];
}

/* Every band has a share of each result that leaves the run, so that one speaks for all. */
static int64_t most_bands(const bander *state, const run *ops)
{
    int64_t most = npu_min(MAX_BANDS, rows_of(state, ops));
    for (int at = 0; at < ops->end - ops->first; at++)
        if (!ops->is_inside[at])
            most = npu_min(most, op_at(state, ops->first + at)->extent[ops->dim[at]]);
    return most;
}

static double input_bytes(const bander *state, const npu_ir_op *op)
{
    double bytes = 0;
    for (int i = 0; i < op->input_count; i++)
        if (npu_op_access(op, i) &&
            state->graph->buffers.items[op->inputs[i].buffer].kind == NPU_IR_INPUT)
            bytes += (double)npu_needed_bytes(state->graph, op, i);
    return bytes;
}

static double load_cycles(const bander *state, const npu_ir_op *op)
{
    return npu_estimate_transfers(state->costs, input_bytes(state, op), 0);
}

/* Meanwhile no flow moves. */
static double landing_cycles(const bander *state, const npu_ir_op *op)
{
    return input_bytes(state, op) /
           (double)(state->costs->structure->array_size * NPU_OCM_BANK_BYTES);
}

/* How much less the run's first op waits, if all the bands' `work` goes on while its input comes.
 */
static double hidden_wait(const bander *state, const run *ops, const band *sample, double bands,
                          double work)
{
    const npu_ir_op *op = op_at(state, ops->first);
    npu_range rows = sample->rows[0];
    double share = (double)(rows.end - rows.begin) / (double)op->extent[ops->dim[0]];
    double load = load_cycles(state, op) - landing_cycles(state, op);
    double own = whole_cost(state, ops->first).work;
    double loads = keeps_first(state, ops) ? 1 : share * bands;
    double left = fmax((load - own) * share, load * loads - own / bands - work * (1 - 1 / bands));
    return fmin(state->waits[ops->first], load - own - left);
}

static double output_bytes(const bander *state, const npu_ir_op *op)
{
    return state->graph->buffers.items[op->output.buffer].kind == NPU_IR_OUTPUT
               ? (double)npu_needed_bytes(state->graph, op, NPU_OUTPUT)
               : 0;
}

/* Likewise for its last op, if each band's output leaves during the `work` of the next. */
static double hidden_store(const bander *state, const run *ops, double bands, double work)
{
    double others = work - whole_cost(state, ops->end - 1).work;
    return fmin(state->stores[ops->end - 1], others) * (1 - 1 / bands);
}

/* The cycles that the run saves. */
static double gain_with(const bander *state, const run *ops)
{
    int64_t rows = rows_of(state, ops);
    band sample = find_band(state, ops, ops->bands / 2);
    if (keeps_first(state, ops))
        sample.rows[0] = npu_share(op_at(state, ops->first)->extent[ops->dim[0]], 0, ops->bands);
    /* The sample may be a row shorter or longer than the average. */
    npu_range share = npu_share(rows, ops->bands / 2, ops->bands);
    double bands = fmax((double)ops->bands, (double)rows / (double)(share.end - share.begin));
    double gain = 0, work = 0;
    for (int32_t o = ops->first; o < ops->end; o++) {
        const npu_ir_op *op = op_at(state, o);
        if (state->alone[o] == 0) {
            slice_cost whole = whole_cost(state, o);
            state->alone[o] = op_cycles(state, NULL, o, &whole, 0);
        }
        gain += state->alone[o];
        if (npu_range_is_empty(sample.rows[o - ops->first]))
            continue;
        slice_cost cost = cost_of(state, o, ops->dim[o - ops->first], sample.rows[o - ops->first]);
        double times =
            o == ops->first && keeps_first(state, ops)
                ? (double)op->extent[ops->dim[o - ops->first]] / (double)sample.rows[0].end
                : bands;
        double pinned = pinned_bytes(state, ops, o) ? cost.bytes[NPU_IR_B] : 0;
        gain -= times * op_cycles(state, ops, o, &cost, pinned * (1 - 1 / bands));
        work += times * cost.work;
    }
    bool waits = state->waits[ops->first] > 0, stores = state->stores[ops->end - 1] > 0;
    double hidden = waits ? hidden_wait(state, ops, &sample, bands, work) : 0;
    hidden += stores ? hidden_store(state, ops, bands, work - fmax(hidden, 0)) : 0;
    return gain + hidden - (waits || stores ? BAND_OVERHEAD * bands * (ops->end - ops->first) : 0);
}

/* Gives the run the fewest bands that fit, or a few more if those fill the array's lanes better.
 * Returns the cycles that it saves. */
static double gain_of(const bander *state, run *ops)
{
    int64_t rows = rows_of(state, ops), most = most_bands(state, ops);
    double room = (double)room_for_bands(state, ops);
    if (keeps_first(state, ops))
        room -= (double)state->homes[op_at(state, ops->first)->output.buffer].bytes;
    /* The next band's input needs a place too, and so does the last one's output. */
    double ahead = state->waits[ops->first] > 0 ? input_bytes(state, op_at(state, ops->first)) : 0;
    if (state->stores[ops->end - 1] > 0)
        ahead += output_bytes(state, op_at(state, ops->end - 1));
    for (ops->bands = 2;; ops->bands += npu_max(1, ops->bands / 3)) {
        if (ops->bands > most)
            return 0;
        band sample = find_band(state, ops, ops->bands / 2);
        if (peak_bytes(state, ops, &sample) + ahead / (double)ops->bands <= room)
            break;
    }
    double gain = gain_with(state, ops);
    for (run more = *ops;
         ahead > 0 && (more.bands += more.bands / 2) <= npu_min(most, MOST_BANDS_TO_OVERLAP);) {
        double other = gain_with(state, &more);
        *ops = other > gain ? more : *ops;
        gain = fmax(gain, other);
    }
    run rounder = *ops;
    rounder.bands = npu_ceil_div(rows, 1LL << npu_log2((uint64_t)npu_ceil_div(rows, ops->bands)));
    if (rounder.bands == ops->bands || rounder.bands > most || rows < LEAST_ROWS_TO_ROUND)
        return gain;
    double other = gain_with(state, &rounder);
    *ops = other > gain ? rounder : *ops;
    return fmax(gain, other);
}

/* Whether the run's last op takes from it what would spill, or anything if the run would wait. */
static bool may_gain(const bander *state, int32_t first, int32_t end)
{
    const npu_ir_op *last = op_at(state, end - 1);
    bool waits = state->waits[first] > 0 || state->stores[end - 1] > 0;
    if (waits ? end - first > state->overlap : state->only_waits)
        return false;
    for (int i = 0; i < last->input_count; i++)
        if (writer_in(state, first, end, last->inputs[i].buffer) >= 0 &&
            (waits || !stays_resident(state, last->inputs[i].buffer)))
            return true;
    return false;
}

/* For each op, the run that ends with it in the best cover of the ops so far. */
static run *choose_runs(const bander *state, double *total_gain)
{
    int32_t count = (int32_t)state->graph->ops.count;
    const int32_t *epochs = state->work->epochs.items;
    run *best = NPU_NEW(state->scope, run, (size_t)count + 1);
    double *gains = NPU_NEW(state->scope, double, (size_t)count + 1);
    for (int32_t end = 1; end <= count; end++) {
        best[end] = (run){end - 1, end, .bands = 1};
        gains[end] = gains[end - 1];
        bool has_weights = false;
        for (int32_t first = end - 1; first >= npu_max(0, end - MAX_RUN) &&
                                      epochs[first] == epochs[end - 1] && state->can_band[first];
             first--) {
            has_weights |= can_pin(state, op_at(state, first));
            if (!may_gain(state, first, end))
                continue;
            run ops = run_of(state, first, end);
            if (!holds_together(&ops) || !keeps_meaning(state, &ops))
                continue;
            for (int pins = 0; pins <= has_weights; pins++) {
                ops.pins = pins;
                double gain = gains[first] + gain_of(state, &ops);
                if (gain > gains[end] && gain > gains[first]) {
                    best[end] = ops;
                    gains[end] = gain;
                }
            }
        }
    }
    *total_gain = gains[count];
    return best;
}

static int32_t add_twin(const bander *state, npu_workload *banded, int32_t of)
{
    npu_ir_buffer buffer = state->graph->buffers.items[of];
    buffer.kind = NPU_IR_TEMPORARY;
    NPU_PUSH(state->scope, &banded->graph.buffers, buffer);
    return (int32_t)banded->graph.buffers.count - 1;
}

/* Copies the op's share of a result from the band's own buffer to the whole one. */
static void add_copy_out(const bander *state, npu_workload *banded, int32_t o, npu_range share,
                         int32_t from)
{
    const npu_ir_op *op = op_at(state, o);
    npu_slice slice;
    npu_slice_copy(&slice, state->graph, op, NPU_OUTPUT, npu_outermost_dim(op), share);
    slice.inputs[0].buffer = from;
    npu_workload_add(state->scope, banded, &slice.op, state->work->epochs.items[o]);
}

/* `kept` counts the first op's rows that earlier bands have made, if it keeps them. */
static void add_band(const bander *state, npu_workload *banded, const run *ops, int64_t index,
                     const int32_t *pinned, int64_t *kept)
{
    band rows = find_band(state, ops, index);
    bool keeps = keeps_first(state, ops);
    if (keeps) {
        rows.rows[0].begin = *kept;
        *kept = npu_max(*kept, rows.rows[0].end);
    }
    int32_t own[MAX_RUN]; /* the band's buffer for each result that the run reads */
    for (int32_t o = ops->first; o < ops->end; o++) {
        const npu_ir_op *op = op_at(state, o);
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
        if (pinned_bytes(state, ops, o))
            slice.inputs[NPU_IR_B].buffer = pinned[at];
        npu_workload_add(state->scope, banded, &slice.op, state->work->epochs.items[o]);
        npu_range share = own_share(state, ops, o, index);
        if (own[at] != op->output.buffer && !npu_range_is_empty(share))
            add_copy_out(state, banded, o, share, own[at]);
    }
}

static void add_run(const bander *state, npu_workload *banded, const run *ops)
{
    int32_t pinned[MAX_RUN] = {0};
    for (int32_t o = ops->first; o < ops->end; o++) {
        if (!pinned_bytes(state, ops, o))
            continue;
        npu_slice copy;
        npu_slice_copy(&copy, state->graph, op_at(state, o), NPU_IR_B, -1, (npu_range){0, 0});
        pinned[o - ops->first] = add_twin(state, banded, copy.op.output.buffer);
        copy.op.output.buffer = pinned[o - ops->first];
        npu_workload_add(state->scope, banded, &copy.op, state->work->epochs.items[o]);
    }
    for (int64_t index = 0, kept = 0; index < ops->bands; index++)
        add_band(state, banded, ops, index, pinned, &kept);
}

static void take_stock(bander *state)
{
    size_t ops = state->graph->ops.count;
    state->writers = NPU_NEW(state->scope, int32_t, state->graph->buffers.count);
    state->resident = NPU_NEW(state->scope, int64_t, ops + 1);
    state->alone = NPU_NEW(state->scope, double, ops);
    state->can_band = NPU_NEW(state->scope, bool, ops);
    state->keys = NPU_NEW(state->scope, uint64_t, ops);
    for (int32_t b = 0; b < (int32_t)state->graph->buffers.count; b++) {
        const npu_home *home = &state->homes[b];
        if (stays_resident(state, b) && state->graph->buffers.items[b].kind == NPU_IR_TEMPORARY) {
            state->resident[home->first_op] += home->bytes;
            state->resident[home->last_op + 1] -= home->bytes;
        }
    }
    for (size_t o = 0; o < ops; o++) {
        state->resident[o + 1] += state->resident[o];
        state->writers[state->graph->ops.items[o].output.buffer]++;
        state->can_band[o] = can_band(state, (int32_t)o);
        state->keys[o] = npu_op_key(NPU_MEMO_SLICE, state->graph, op_at(state, (int32_t)o),
                                    state->costs->structure);
    }
}

/* Later ops hide the store of as much of an output as the OCM can hold meanwhile. Returns whether
 * any is left that is worth hiding. */
static bool find_stores(bander *state)
{
    const npu_ir_graph *graph = state->graph;
    double bus = (double)(state->costs->structure->array_size * NPU_OCM_BANK_BYTES);
    double held = npu_estimate_transfers(state->costs, 0, (double)state->room / 2), later = 0;
    bool any = false;
    for (size_t o = 0; o < graph->ops.count; o++) {
        double bytes = output_bytes(state, &graph->ops.items[o]);
        double store = npu_estimate_transfers(state->costs, 0, bytes) - bytes / bus;
        if (store > fmax(LEAST_WAIT, LEAST_SLOWNESS * bytes / bus) && can_band(state, (int32_t)o))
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
static double most_to_gain(const bander *state, double work)
{
    double weights = 0;
    for (size_t b = 0; b < state->graph->buffers.count; b++)
        if (state->graph->buffers.items[b].kind == NPU_IR_CONSTANT)
            weights += (double)state->homes[b].traffic / (double)state->costs->passes;
    double loading = npu_estimate_transfers(state->costs, weights, 0);
    return weights > (double)state->room && loading < 2 * work ? INFINITY : work - loading;
}

/* Returns whether any is to be hidden. */
static bool find_waits(bander *state, npu_decision *hides_waits)
{
    const npu_ir_graph *graph = state->graph;
    double work = 0, longest = 0;
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        double load = load_cycles(state, op) - landing_cycles(state, op);
        if (load > fmax(LEAST_WAIT, LEAST_SLOWNESS * landing_cycles(state, op)) &&
            can_band(state, (int32_t)o))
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

bool npu_band(npu_scope *scope, npu_workload *banded, const npu_workload *work,
              const npu_placement *placement, const npu_costs *costs, npu_band_limits limits,
              npu_decision *hides_waits)
{
    bander state = {scope,
                    work,
                    &work->graph,
                    placement->homes,
                    costs,
                    .room = limits.room,
                    .overlap = limits.overlap,
                    .only_waits = limits.only_waits,
                    .spills = placement->spill_traffic};
    state.waits = NPU_NEW(scope, double, work->graph.ops.count);
    state.stores = NPU_NEW(scope, double, work->graph.ops.count);
    bool hides_loads = hides_waits && *hides_waits != NPU_NO && find_waits(&state, hides_waits);
    bool hides_stores = hides_waits && find_stores(&state);
    if (!hides_loads && !hides_stores && (limits.only_waits || !state.spills))
        return false;
    take_stock(&state);
    double gain;
    const run *ending = choose_runs(&state, &gain);
    if (gain <= 0)
        return false;
    run *starting = NPU_NEW(scope, run, work->graph.ops.count);
    for (int32_t end = (int32_t)work->graph.ops.count; end > 0; end = ending[end].first)
        starting[ending[end].first] = ending[end];

    *banded = npu_workload_start(scope, &work->graph);
    banded->barriers = work->barriers;
    for (int32_t o = 0; o < (int32_t)work->graph.ops.count; o = starting[o].end) {
        if (starting[o].bands == 1)
            npu_workload_add(scope, banded, op_at(&state, o), work->epochs.items[o]);
        else
            add_run(&state, banded, &starting[o]);
    }
    npu_workload_trim(scope, banded);
    return true;
}
