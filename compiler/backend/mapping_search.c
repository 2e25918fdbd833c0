#include "compiler/backend/mapping_search.h"

#include <math.h>

#include "base/math.h"

/* The control core's cycles to set up and issue one MAC with its fill. */
#define ISSUE_CYCLES 16.0
/* The share of the hidden resources' time that shows anyway, because work comes in bursts. It also
 * breaks ties towards less data movement. */
#define IMPERFECT_OVERLAP 0.1

/* Shorter chunks must gain this much, to be worth their code. */
#define WORTHWHILE 0.998

enum { MIN_LRM_BYTES = 1024 };

/* Bus cycles for one full tile; for the first two, of one chunk. */
typedef struct {
    double fill, stream, drain;
} bus_use;

typedef struct {
    const npu_array_contraction *contraction;
    bool exact;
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

static bus_use ideal_bus_use(const npu_mapping *mapping, const npu_array_contraction *contraction)
{
    double per_byte = 1.0 / (double)(contraction->structure->array_size * NPU_OCM_BANK_BYTES);
    double items = (double)tile_items(mapping);
    double groups = (double)tile_groups(mapping, contraction);
    double copies_of_a =
        larger(1, groups * (double)contraction->groups.points / (double)mapping->group_points);
    int64_t stream_bytes =
        mapping->columns * mapping->depth * npu_dtype_bits(contraction->stream_type) / 8;
    return (bus_use){
        .fill = per_byte * items * (double)(mapping->item_bytes - 3) *
                (contraction->a_is_shared ? 1 : copies_of_a),
        .stream = per_byte * groups * (double)stream_bytes,
        .drain = per_byte * groups * items * (double)mapping->result_bytes,
    };
}

static bus_use exact_bus_use(const npu_mapping *mapping, const npu_array_contraction *contraction)
{
    npu_flow flows[3];
    double cycles[3];
    npu_mapping_fill(&flows[0], mapping, contraction, 0);
    npu_mapping_stream(&flows[1], mapping, contraction, 0);
    npu_mapping_drain(&flows[2], mapping, contraction);
    for (int i = 0; i < 3; i++)
        cycles[i] = npu_flow_work(&flows[i].pattern, (npu_tile){0}, false, contraction->structure)
                        .bus_cycles;
    for (int input = NPU_IR_B_ZERO; contraction->is_scaled && input <= NPU_IR_B_SCALE; input++) {
        if (!contraction->kernel->operands[input].type)
            continue;
        npu_mapping_blocks(flows, mapping, contraction, input, 0);
        cycles[1] +=
            npu_flow_work(&flows->pattern, (npu_tile){0}, false, contraction->structure).bus_cycles;
    }
    return (bus_use){cycles[0], cycles[1], cycles[2]};
}

/* Of one sum of that many products. */
static int64_t steps_of(const npu_array_contraction *contraction, int64_t depth)
{
    int64_t block = contraction->atom.points;
    return contraction->is_scaled ? depth / block * (npu_ceil_div(block, contraction->width) + 1)
                                  : npu_ceil_div(depth, contraction->width);
}

static double cycles_of(const npu_mapping *mapping, const npu_array_contraction *contraction,
                        bus_use bus)
{
    double row_tiles = (double)mapping->row_tiles;
    double group_tiles = (double)mapping->group_tiles;
    /* The last tile of each kind, and the last chunk, may be short. */
    double full_rows = (double)mapping->lane_points / (double)tile_items(mapping);
    double full_groups = (double)mapping->group_points / (double)tile_groups(mapping, contraction);
    double full_chunks = (double)contraction->depth / (double)mapping->depth;
    double repeats = (double)npu_ceil_div(mapping->lane_points, 1LL << mapping->lane_bits);
    double steps = full_chunks * (double)steps_of(contraction, mapping->depth);
    double sums = (double)(mapping->windows * mapping->columns);
    double fills = npu_mapping_keeps_a(mapping, contraction) ? 1 : group_tiles;

    double fill = larger(bus.fill, (double)(mapping->repeat * mapping->item_bytes) / 4);
    double drain = larger(bus.drain, (double)(mapping->repeat * mapping->result_bytes) / 4);
    double table = (double)(tile_groups(mapping, contraction) * mapping->columns * 8) /
                   (double)(contraction->structure->array_size * NPU_OCM_BANK_BYTES);

    double array = group_tiles * repeats * sums * (steps + 1);
    double on_bus = full_rows * (fills * full_chunks * bus.fill + full_groups * bus.drain) +
                    row_tiles * full_groups * (full_chunks * bus.stream + table);
    double flows = full_rows * (fills * full_chunks * fill + group_tiles * drain);
    double issue = row_tiles * group_tiles * (double)(mapping->chunks + 1) * ISSUE_CYCLES;
    double bound = larger(larger(array, on_bus), larger(flows, issue));
    return fill + bound + drain + IMPERFECT_OVERLAP * (array + on_bus + flows + issue - bound);
}

/* With the bus used in full. INFINITY if the mapping is impossible. */
static double price(const search *state, npu_mapping *mapping)
{
    const npu_array_contraction *contraction = state->contraction;
    if (!npu_mapping_complete(mapping, contraction) ||
        (npu_kernel_is_partial(contraction->kernel) &&
         mapping->row_tiles * mapping->group_tiles > 1))
        return INFINITY;
    return cycles_of(mapping, contraction, ideal_bus_use(mapping, contraction));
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
        if (state->exact && cycles < state->best_cycles)
            cycles = cycles_of(&mapping, contraction, exact_bus_use(&mapping, contraction));
        if (cycles < state->best_cycles) {
            state->best = mapping;
            state->best_cycles = cycles;
        }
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
         windows = balanced(length, windows * 3 / 4))
        consider(state, (npu_mapping){lane_bits, 1, windows, .columns = columns});
}

static void consider_columns(search *state, int lane_bits)
{
    const npu_array_contraction *contraction = state->contraction;
    int64_t count = contraction->column_count;
    int64_t groups = npu_pe_count(contraction->structure) >> lane_bits;
    int64_t each = npu_ceil_div(count, npu_max(1, groups / contraction->groups.points));
    for (int64_t limit = npu_min(each, contraction->accumulators); limit >= 1;) {
        int64_t columns = balanced(each, limit);
        consider_rows(state, lane_bits, columns);
        limit = npu_min(columns - 1, columns * 3 / 4);
    }
}

static search run_search(const npu_array_contraction *contraction, bool exact)
{
    search state = {contraction, exact, .best_cycles = INFINITY};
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
    return run_search(contraction, true).best;
}

double npu_mapping_estimate(const npu_array_contraction *contraction)
{
    return run_search(contraction, false).best_cycles;
}
