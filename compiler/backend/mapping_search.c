#include "compiler/backend/mapping_search.h"

#include <math.h>

#include "base/math.h"
#include "isa/work.h"

/* Code does not depend on the hardware's latencies, so it is planned for the default ones. */
enum { STEP_LATENCY = 3, OCM_LATENCY = 8 };
/* To decode one MAC and its fill; to load a flow and locate its first item; and for which the array
 * is idle around a requantize. */
#define ISSUE_CYCLES 32.0
#define FLOW_START_CYCLES 4.0
#define REQUANT_CYCLES 10.0
/* For the call and the loop of an epilogue. */
#define EPILOGUE_CYCLES 25.0
/* The share of the hidden resources' time that shows anyway, because work comes in bursts. It also
 * breaks ties towards less data movement. */
#define IMPERFECT_OVERLAP 0.1

/* Shorter chunks must gain this much, to be worth their code. */
#define WORTHWHILE 0.998
/* They never gain this much. */
#define HOPELESS 1.3

enum { MIN_LRM_BYTES = 1024, SAMPLED_ITEMS = 7 };

/* For one full tile; but for the drain, of one chunk. */
typedef struct {
    double fill, drain; /* cycles of the flow engine */
    double stream, mac; /* cycles on the bus, and of the array */
} tile_cost;

typedef struct {
    const npu_array_contraction *contraction;
    npu_walk_memo *memo; /* NULL if bank conflicts are left out */
    npu_mapping best;
    double best_cycles;
} search;

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static int64_t tile_items(const npu_mapping *mapping)
{
    return npu_min(mapping->lane_points, mapping->repeat << mapping->lane_bits);
}

static int64_t tile_groups(const npu_mapping *mapping, const npu_array_contraction *contraction)
{
    return npu_min(mapping->group_points,
                   npu_pe_count(contraction->structure) >> mapping->lane_bits);
}

/* Of one sum of that many products. */
static int64_t steps_of(const npu_array_contraction *contraction, int64_t depth)
{
    int64_t block = contraction->atom.points;
    return contraction->is_scaled ? depth / block * (npu_ceil_div(block, contraction->width) + 1)
                                  : npu_ceil_div(depth, contraction->width);
}

/* An entry's place is taken from its request to its last step, and there are only a few. */
static double mac_cycles(double stepping, double fetching, double entries)
{
    double round_trips = stepping + fetching + entries * (OCM_LATENCY + 1);
    return larger(larger(stepping, fetching), round_trips / NPU_STREAM_ENTRIES);
}

static bool has_floats(const npu_array_contraction *contraction)
{
    return npu_dtype_is_float(contraction->kernel->operands[NPU_IR_A].type);
}

static int64_t step_latency(const npu_array_contraction *contraction)
{
    return STEP_LATENCY * (has_floats(contraction) ? contraction->width : 1);
}

static tile_cost ideal_cost(const npu_mapping *mapping, const npu_array_contraction *contraction)
{
    double per_byte = 1.0 / (double)npu_ocm_port_bytes(contraction->structure);
    double items = (double)tile_items(mapping);
    double groups = (double)tile_groups(mapping, contraction);
    double copies_of_a =
        larger(1, groups * (double)contraction->groups.points / (double)mapping->group_points);
    double fill = per_byte * items * (double)(mapping->item_bytes - 3) *
                  (contraction->a_is_shared ? 1 : copies_of_a);
    int64_t column_bytes = mapping->depth * npu_dtype_bits(contraction->stream_type) / 8;
    int fetching_bits = (int)npu_min(mapping->lane_bits, npu_log2(NPU_MOST_FETCHING_LANES));
    double entries = (double)((((mapping->columns - 1) >> fetching_bits) + 1) * column_bytes) /
                     (double)npu_max(NPU_OCM_BANK_BYTES, contraction->structure->macs_per_pe);
    double stream = larger(entries, per_byte * groups * (double)(mapping->columns * column_bytes));
    int64_t sums = mapping->repeat * mapping->windows * mapping->columns;
    int64_t round = has_floats(contraction) ? npu_max(sums, step_latency(contraction)) : sums;
    /* Where each PE has its own channel, a beat brings it one element. */
    double port = contraction->by_column ? (double)contraction->piece_bytes : NPU_FLOW_PORT_BYTES;
    return (tile_cost){
        .fill = larger(
            fill,
            (double)(mapping->repeat * (mapping->item_bytes - 3 * contraction->by_column)) / port),
        .drain = (double)mapping->result_bytes *
                 larger(per_byte * groups * items, (double)mapping->repeat / NPU_FLOW_PORT_BYTES),
        .stream = stream,
        .mac = mac_cycles((double)(round * steps_of(contraction, mapping->depth)), stream, entries),
    };
}

/* Where each PE has its own channel, the items whose lanes span two rows of pixels meet other banks
 * than the first does. */
static double flow_cycles(const search *state, const npu_mapping *mapping, npu_pattern *pattern)
{
    const npu_structure *structure = state->contraction->structure;
    int64_t all = npu_ceil_div(mapping->lane_points, 1LL << mapping->lane_bits);
    if (!state->contraction->by_column || !mapping->lane_bits || all == 1)
        return npu_estimate_flow(pattern, structure, state->memo);
    npu_event event;
    pattern->repeat = (uint32_t)npu_min(all, SAMPLED_ITEMS);
    npu_flow_work(&event, pattern, false, false,
                  &(npu_work_site){.structure = structure, .memo = state->memo});
    return (double)(event.work.steps - event.work.flow.locate - 2) / pattern->repeat *
           (double)mapping->repeat;
}

static tile_cost exact_cost(const search *state, const npu_mapping *mapping)
{
    const npu_array_contraction *contraction = state->contraction;
    npu_flow fill, drain;
    npu_mac_descriptor mac;
    npu_event event;
    npu_mapping_fill(&fill, mapping, contraction, 0);
    npu_mapping_results(&drain, mapping, contraction, NPU_OUTPUT);
    npu_mapping_mac(&mac, mapping, contraction, 0);
    npu_mac_work(&event, &mac,
                 &(npu_work_site){.structure = contraction->structure, .memo = state->memo});
    const npu_work *work = &event.work;
    double with_inputs = (double)mapping->result_bytes /
                         (double)(mapping->windows * mapping->columns * contraction->out_bytes);
    return (tile_cost){
        .fill = flow_cycles(state, mapping, &fill.pattern),
        .drain = flow_cycles(state, mapping, &drain.pattern) * with_inputs,
        .stream = work->bus_cycles,
        .mac = mac_cycles((double)npu_stepping_of(work, step_latency(contraction)).cycles,
                          work->stream.fetch_cycles, work->stream.entries),
    };
}

static double cycles_of(const npu_mapping *mapping, const npu_array_contraction *contraction,
                        tile_cost cost)
{
    double row_tiles = (double)mapping->row_tiles;
    double group_tiles = (double)mapping->group_tiles;
    /* The last tile of each kind, and the last chunk, may be short. */
    double full_rows = (double)npu_ceil_div(mapping->lane_points, 1LL << mapping->lane_bits) /
                       (double)mapping->repeat;
    double full_groups = (double)mapping->group_points / (double)tile_groups(mapping, contraction);
    double full_chunks = (double)contraction->depth / (double)mapping->depth;
    double sums = (double)(mapping->repeat * mapping->windows * mapping->columns);
    double fills = npu_mapping_keeps_a(mapping, contraction) ? 1 : group_tiles;
    double tiles = row_tiles * group_tiles, chunks = (double)mapping->chunks;
    double table = (double)(tile_groups(mapping, contraction) * mapping->columns * 8) /
                   (double)npu_ocm_port_bytes(contraction->structure);

    /* Only a plain integer `mac` follows another at once. */
    bool waits = contraction->is_scaled || has_floats(contraction);
    double idle = (waits ? chunks : 1) * (double)step_latency(contraction) + REQUANT_CYCLES +
                  (contraction->epilogue_length ? EPILOGUE_CYCLES : 0);
    double array =
        group_tiles * full_rows *
            (full_chunks * cost.mac + sums * (double)(1 + contraction->epilogue_length)) +
        tiles * idle;
    /* A flow stands still while a stream has the bus. */
    double on_bus = full_rows * (fills * full_chunks * cost.fill + full_groups * cost.drain) +
                    row_tiles * full_groups * (full_chunks * cost.stream + table) +
                    row_tiles * (fills * chunks + group_tiles) * FLOW_START_CYCLES;
    double issue = tiles * (chunks + 1) * ISSUE_CYCLES;
    double bound = larger(larger(array, on_bus), issue);
    return cost.fill + bound + cost.drain + IMPERFECT_OVERLAP * (array + on_bus + issue - bound);
}

/* With the bus used in full. INFINITY if the mapping is impossible. */
static double price(const search *state, npu_mapping *mapping)
{
    const npu_array_contraction *contraction = state->contraction;
    if (!npu_mapping_complete(mapping, contraction) ||
        (npu_kernel_is_partial(contraction->kernel) &&
         mapping->row_tiles * mapping->group_tiles > 1))
        return INFINITY;
    return cycles_of(mapping, contraction, ideal_cost(mapping, contraction));
}

/* With few channels, several lanes share the bus, and the order of rows decides in which banks. */
static double price_exactly(const search *state, npu_mapping *mapping)
{
    const npu_array_contraction *contraction = state->contraction;
    mapping->swaps_rows = false;
    double cycles = cycles_of(mapping, contraction, exact_cost(state, mapping));
    if (!contraction->by_column || !mapping->lane_bits || contraction->rows.count < 2 ||
        npu_kernel_is_partial(contraction->kernel))
        return cycles;
    mapping->swaps_rows = true;
    double swapped = cycles_of(mapping, contraction, exact_cost(state, mapping));
    mapping->swaps_rows = swapped < cycles;
    return fmin(cycles, swapped);
}

/* Shorter chunks start the pipeline sooner, so it tries less of the LRM for as long as that gains.
 */
static void consider(search *state, npu_mapping mapping)
{
    const npu_array_contraction *contraction = state->contraction;
    double longer = INFINITY;
    for (mapping.lrm_bytes = contraction->structure->lrm_bytes;
         mapping.lrm_bytes >= MIN_LRM_BYTES;) {
        double cycles = price(state, &mapping);
        if (cycles >= longer * WORTHWHILE)
            return;
        longer = cycles;
        if (state->memo && cycles < state->best_cycles)
            cycles = price_exactly(state, &mapping);
        if (cycles < state->best_cycles) {
            state->best = mapping;
            state->best_cycles = cycles;
        }
        if (longer > HOPELESS * state->best_cycles)
            return;
        int64_t used =
            mapping.repeat * (NPU_A_BUFFERS * mapping.item_bytes + 2 * mapping.result_bytes);
        mapping.lrm_bytes = 1LL << npu_log2((uint64_t)used - 1);
    }
}

/* The largest size of at most `most` that cuts `total` into equal parts, the last aside. */
static int64_t balanced(int64_t total, int64_t most)
{
    return npu_ceil_div(total, npu_ceil_div(total, most));
}

static void consider_rows(search *state, int lane_bits, int64_t columns)
{
    const npu_array_contraction *contraction = state->contraction;
    int64_t most = contraction->accumulators / columns;
    int64_t needed = npu_ceil_div(contraction->rows.points, 1LL << lane_bits);

    /* No mapping beats its MAC steps. */
    int64_t groups = contraction->groups.points * npu_ceil_div(contraction->column_count, columns);
    int64_t tiles = npu_ceil_div(groups, npu_pe_count(contraction->structure) >> lane_bits);
    int64_t steps = steps_of(contraction, contraction->depth) + 1;
    if ((double)tiles * (double)(needed * columns) * (double)steps >= state->best_cycles)
        return;

    for (int64_t limit = npu_min(most, needed); limit >= 1; limit /= 2)
        consider(state, (npu_mapping){lane_bits, balanced(needed, limit), 1, .columns = columns});
    if (contraction->strip < 0)
        return;
    int64_t length = contraction->kernel->extent[contraction->strip];
    for (int64_t windows = balanced(length, most); windows > 1;
         windows = balanced(length, windows * 3 / 4)) {
        int64_t strips = npu_ceil_div(
            contraction->rows.points / length * npu_ceil_div(length, windows), 1LL << lane_bits);
        int64_t repeat = contraction->by_column ? balanced(strips, most / windows) : 1;
        if (repeat > 1)
            consider(state, (npu_mapping){lane_bits, repeat, windows, .columns = columns});
        consider(state, (npu_mapping){lane_bits, 1, windows, .columns = columns});
    }
}

static void consider_columns(search *state, int lane_bits)
{
    const npu_array_contraction *contraction = state->contraction;
    int64_t count = contraction->column_count;
    if (contraction->whole_columns.count) {
        consider_rows(state, lane_bits, count);
        return;
    }
    int64_t groups = npu_pe_count(contraction->structure) >> lane_bits;
    int64_t each = npu_ceil_div(count, npu_max(1, groups / contraction->groups.points));
    for (int64_t limit = npu_min(each, contraction->accumulators); limit >= 1;) {
        int64_t columns = balanced(each, limit);
        consider_rows(state, lane_bits, columns);
        limit = npu_min(columns - 1, columns * 3 / 4);
    }
}

static search run_search(const npu_array_contraction *contraction, npu_walk_memo *memo)
{
    search state = {contraction, memo, .best_cycles = INFINITY};
    int pe_bits = npu_log2((uint64_t)npu_pe_count(contraction->structure));
    int widest = (int)npu_min(pe_bits, npu_log2((uint64_t)contraction->rows.points * 2 - 1));
    /* Square tiles come first: they are usually good, and so rule out the most. */
    int middle = (int)npu_min(widest, pe_bits / 2);
    for (int bits = middle; bits <= widest; bits++)
        consider_columns(&state, bits);
    for (int bits = middle; bits-- > 0;)
        consider_columns(&state, bits);
    return state;
}

npu_mapping npu_mapping_choose(const npu_array_contraction *contraction)
{
    return run_search(contraction, &(npu_walk_memo){0}).best;
}

npu_mapping npu_mapping_choose_chunks(const npu_array_contraction *contraction, npu_mapping shape)
{
    search state = {contraction, .best_cycles = INFINITY};
    consider(&state, shape);
    return state.best;
}

double npu_mapping_estimate(const npu_array_contraction *contraction)
{
    return run_search(contraction, NULL).best_cycles;
}
