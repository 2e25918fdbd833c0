#include "compiler/backend/band_gain.h"

#include <math.h>

#include "base/math.h"
#include "compiler/backend/band_ports.h"
#include "compiler/backend/memo.h"

enum { MAX_BANDS = 256, LEAST_ROWS_TO_ROUND = 128, MOST_BANDS_TO_OVERLAP = 16 };

/* Bands do not pack the OCM perfectly, and their rows may have gaps. */
#define PACKING 1.15
/* Traffic of up to this share of an op's time is hidden, and weighs as it would at this rate. */
#define HIDING_SHARE 0.3
#define HIDDEN_BYTES_PER_CYCLE 64.0
/* The estimates of small kernels lack some of their start and end. */
#define BAND_OVERHEAD 150.0

static double peak_bytes(const npu_bander *state, const npu_band_run *ops,
                         const npu_band_rows *sample)
{
    int64_t changes[NPU_LONGEST_RUN + 1] = {0}, live = 0, peak = 0;
    for (int at = 0; at < ops->end - ops->first; at++) {
        npu_dtype type =
            state->graph->buffers.items[npu_band_op(state, ops->first + at)->output.buffer].type;
        int64_t bytes = (sample->needed[at].end - sample->needed[at].begin) * npu_dtype_bytes(type);
        changes[npu_max(at, ops->last_reader[at]) + 1] -= bytes;
        live += changes[at] + bytes;
        peak = npu_max(peak, live);
    }
    return (double)peak * PACKING;
}

/* Residents from outside the run are all held for the whole of it. */
static int64_t room_for_bands(const npu_bander *state, const npu_band_run *ops)
{
    int64_t held = state->resident[ops->first];
    for (int32_t o = ops->first; o < ops->end; o++) {
        int32_t buffer = npu_band_op(state, o)->output.buffer;
        held += npu_pinned_bytes(state, ops, o);
        if (state->homes[buffer].first_op == o && npu_stays_resident(state, buffer))
            held +=
                state->homes[buffer].bytes * (!ops->is_inside[o - ops->first] - (o == ops->first));
    }
    return state->limits.room - held;
}

/* Slow memory adds nothing to the weight of what the op's work hides. */
static double traffic_cycles(const npu_bander *state, double bytes, double work)
{
    double time = npu_estimate_transfers(state->costs, bytes, 0);
    double hidden = fmin(time, HIDING_SHARE * work);
    double fastest = bytes * (double)state->costs->structure->num_cores / HIDDEN_BYTES_PER_CYCLE;
    return NPU_TRAFFIC_WEIGHT * fmax(time - hidden, fmin(time, fastest));
}

typedef struct {
    double work;
    double bytes[NPU_OPERANDS];
} slice_cost;

/* With `d` of -1, of the whole op. */
static slice_cost cost_of(const npu_bander *state, int32_t o, int d, npu_range rows)
{
    const int64_t facts[] = {d, rows.begin, rows.end};
    uint64_t key = npu_key_with(state->keys[o], facts, sizeof facts);
    slice_cost cost;
    if (npu_memo_recall(state->costs->memo, key, &cost, sizeof cost))
        return cost;
    npu_slice slice;
    npu_slice_op(&slice, npu_band_op(state, o), d, rows);
    cost.work = npu_estimate_op(state->graph, &slice.op, state->costs);
    for (int i = 0; i < NPU_OPERANDS; i++)
        cost.bytes[i] =
            npu_op_access(&slice.op, i) ? (double)npu_needed_bytes(state->graph, &slice.op, i) : 0;
    npu_memo_keep(state->costs->memo, key, &cost, sizeof cost);
    return cost;
}

static slice_cost whole_cost(const npu_bander *state, int32_t o)
{
    return cost_of(state, o, -1, (npu_range){0, 0});
}

/* In the run, if there is one. `spared` is the bytes of its operands that it need not load. */
static double op_cycles(const npu_bander *state, const npu_band_run *ops, int32_t o,
                        const slice_cost *cost, double spared)
{
    double bytes = -spared;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        bool stays_in_band = ops && (i == NPU_OUTPUT ? ops->is_inside[o - ops->first]
                                                     : ops->writer[o - ops->first][i] >= 0);
        if (cost->bytes[i] > 0 && !stays_in_band &&
            !npu_stays_resident(state, npu_op_access(npu_band_op(state, o), i)->buffer))
            bytes += cost->bytes[i];
    }
    return cost->work + traffic_cycles(state, fmax(bytes, 0), cost->work);
}

static int64_t rows_of(const npu_bander *state, const npu_band_run *ops)
{
    return npu_band_op(state, ops->end - 1)->extent[ops->dim[ops->end - 1 - ops->first]];
}

/* Every band has a share of each result that leaves the run, so that one speaks for all. */
static int64_t most_bands(const npu_bander *state, const npu_band_run *ops)
{
    int64_t most = npu_min(MAX_BANDS, rows_of(state, ops));
    for (int at = 0; at < ops->end - ops->first; at++)
        if (!ops->is_inside[at])
            most = npu_min(most, npu_band_op(state, ops->first + at)->extent[ops->dim[at]]);
    return most;
}

/* How much less the run's first op waits, if all the bands' `work` goes on while its input comes.
 */
static double hidden_wait(const npu_bander *state, const npu_band_run *ops,
                          const npu_band_rows *sample, double bands, double work)
{
    const npu_ir_op *op = npu_band_op(state, ops->first);
    npu_range rows = sample->rows[0];
    double share = (double)(rows.end - rows.begin) / (double)op->extent[ops->dim[0]];
    double load = npu_input_cycles(state, op) - npu_landing_cycles(state, op);
    double own = whole_cost(state, ops->first).work;
    double loads = npu_run_keeps_first(state, ops) ? 1 : share * bands;
    double left = fmax((load - own) * share, load * loads - own / bands - work * (1 - 1 / bands));
    return fmin(state->waits[ops->first], load - own - left);
}

/* Likewise for its last op, if each band's output leaves during the `work` of the next. */
static double hidden_store(const npu_bander *state, const npu_band_run *ops, double bands,
                           double work)
{
    double others = work - whole_cost(state, ops->end - 1).work;
    return fmin(state->stores[ops->end - 1], others) * (1 - 1 / bands);
}

/* The cycles that the run saves. */
static double gain_with(const npu_bander *state, const npu_band_run *ops)
{
    int64_t rows = rows_of(state, ops);
    npu_band_rows sample = npu_find_band(state, ops, ops->bands / 2);
    if (npu_run_keeps_first(state, ops))
        sample.rows[0] =
            npu_share(npu_band_op(state, ops->first)->extent[ops->dim[0]], 0, ops->bands);
    /* The sample may be a row shorter or longer than the average. */
    npu_range share = npu_share(rows, ops->bands / 2, ops->bands);
    double bands = fmax((double)ops->bands, (double)rows / (double)(share.end - share.begin));
    double gain = 0, work = 0;
    for (int32_t o = ops->first; o < ops->end; o++) {
        const npu_ir_op *op = npu_band_op(state, o);
        if (state->alone[o] == 0) {
            slice_cost whole = whole_cost(state, o);
            state->alone[o] = op_cycles(state, NULL, o, &whole, 0);
        }
        gain += state->alone[o];
        if (npu_range_is_empty(sample.rows[o - ops->first]))
            continue;
        slice_cost cost = cost_of(state, o, ops->dim[o - ops->first], sample.rows[o - ops->first]);
        double times =
            o == ops->first && npu_run_keeps_first(state, ops)
                ? (double)op->extent[ops->dim[o - ops->first]] / (double)sample.rows[0].end
                : bands;
        double pinned = npu_pinned_bytes(state, ops, o) ? cost.bytes[NPU_IR_B] : 0;
        gain -= times * op_cycles(state, ops, o, &cost, pinned * (1 - 1 / bands));
        work += times * cost.work;
    }
    bool waits = state->waits[ops->first] > 0, stores = state->stores[ops->end - 1] > 0;
    double hidden = waits ? hidden_wait(state, ops, &sample, bands, work) : 0;
    hidden += stores ? hidden_store(state, ops, bands, work - fmax(hidden, 0)) : 0;
    return gain + hidden - (waits || stores ? BAND_OVERHEAD * bands * (ops->end - ops->first) : 0);
}

/* Takes so many bands if they save more than `gain`. Returns the better saving. */
static double try_bands(const npu_bander *state, npu_band_run *ops, int64_t bands, double gain)
{
    npu_band_run tried = *ops;
    tried.bands = bands;
    double other = gain_with(state, &tried);
    *ops = other > gain ? tried : *ops;
    return fmax(gain, other);
}

static uint64_t key_of_run(const npu_bander *state, const npu_band_run *ops)
{
    size_t count = (size_t)(ops->end - ops->first);
    uint64_t key =
        npu_key_with(NPU_MEMO_BANDS, state->spans + ops->first, count * sizeof *state->spans);
    key = npu_key_with(key, ops->writer, count * sizeof *ops->writer);
    return npu_key_with(key, ops->is_inside, count * sizeof *ops->is_inside);
}

/* That fit the room, or more than `most`. Each also needs its share of the bytes `ahead`. */
static int64_t fewest_bands(const npu_bander *state, npu_band_run ops, double room, double ahead,
                            int64_t most)
{
    const double facts[] = {room, ahead};
    uint64_t key = npu_key_with(key_of_run(state, &ops), facts, sizeof facts);
    if (npu_memo_recall(state->costs->memo, key, &ops.bands, sizeof ops.bands))
        return ops.bands;
    for (ops.bands = 2; ops.bands <= most; ops.bands += npu_max(1, ops.bands / 3)) {
        npu_band_rows sample = npu_find_band(state, &ops, ops.bands / 2);
        if (peak_bytes(state, &ops, &sample) + ahead / (double)ops.bands <= room)
            break;
    }
    npu_memo_keep(state->costs->memo, key, &ops.bands, sizeof ops.bands);
    return ops.bands;
}

double npu_run_gain(const npu_bander *state, npu_band_run *ops)
{
    int64_t rows = rows_of(state, ops), most = most_bands(state, ops);
    double room = (double)room_for_bands(state, ops);
    if (npu_run_keeps_first(state, ops))
        room -= (double)state->homes[npu_band_op(state, ops->first)->output.buffer].bytes;
    /* The next band's input needs a place too, and so does the last one's output. */
    double ahead = state->waits[ops->first] > 0
                       ? npu_input_bytes_of(state, npu_band_op(state, ops->first))
                       : 0;
    if (state->stores[ops->end - 1] > 0)
        ahead += npu_output_bytes_of(state, npu_band_op(state, ops->end - 1));
    ops->bands = fewest_bands(state, *ops, room, ahead, most);
    if (ops->bands > most)
        return 0;
    double gain = gain_with(state, ops);
    for (int64_t more = ops->bands;
         ahead > 0 && (more += more / 2) <= npu_min(most, MOST_BANDS_TO_OVERLAP);)
        gain = try_bands(state, ops, more, gain);
    /* Bands that divide the rows evenly often leave fewer lanes idle. */
    int64_t fewest = ops->bands;
    for (int64_t even = fewest + 1; state->spills && even <= npu_min(most, 2 * fewest); even++)
        if (rows % even == 0)
            gain = try_bands(state, ops, even, gain);
    int64_t rounder = npu_ceil_div(rows, 1LL << npu_log2((uint64_t)npu_ceil_div(rows, ops->bands)));
    if (rounder == ops->bands || rounder > most || rows < LEAST_ROWS_TO_ROUND)
        return gain;
    return try_bands(state, ops, rounder, gain);
}
