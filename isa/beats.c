#include "isa/beats.h"

#include <string.h>

#include "base/math.h"

enum { LINE = NPU_OCM_BANK_BYTES };

static void repeat_runs(npu_pieces *pieces, int64_t count, int64_t stride)
{
    pieces->runs *= count;
    int64_t period = LINE >> __builtin_ctzll((uint64_t)stride | LINE), before[LINE];
    int64_t rounds = count / period, extra = count % period;
    uint32_t places = pieces->places;
    memcpy(before, pieces->runs_at, sizeof before);
    memset(pieces->runs_at, 0, sizeof before);
    for (; places; places &= places - 1) {
        int from = __builtin_ctz(places);
        for (int64_t i = 0; i < period && i < count; i++) {
            int64_t place = (from + i * stride) & (LINE - 1);
            pieces->runs_at[place] += before[from] * (rounds + (i < extra));
            pieces->places |= 1u << place;
        }
    }
}

void npu_cut_pieces(npu_pieces *pieces, const npu_space *inner, int64_t element_bytes,
                    int64_t most_bytes, const npu_structure *structure)
{
    *pieces = (npu_pieces){.runs = 1, .runs_at = {1}, .places = 1};
    uint32_t rank = inner->rank;
    int64_t run_bytes = element_bytes;
    const npu_pattern_dim *fastest = rank ? &inner->dims[rank - 1] : NULL;
    if (fastest && fastest->stride == element_bytes && (!fastest->guard || fastest->step == 1))
        run_bytes *= inner->dims[--rank].count;
    if (run_bytes > most_bytes && run_bytes % most_bytes == 0) {
        repeat_runs(pieces, run_bytes / most_bytes, most_bytes);
        run_bytes = most_bytes;
    }
    for (uint32_t d = 0; d < rank; d++)
        repeat_runs(pieces, inner->dims[d].count, inner->dims[d].stride);
    int64_t most = npu_max(LINE, structure->macs_per_pe);
    pieces->pieces = npu_ceil_div(run_bytes, most);
    pieces->piece_bytes = npu_min(run_bytes, most);
    pieces->last_bytes = run_bytes - (pieces->pieces - 1) * most;
}

static uint32_t add_saturating(uint32_t sum, int64_t more)
{
    return (uint32_t)npu_min(sum + more, UINT32_MAX);
}

/* A beat overlaps its neighbour's time at the LRM, so one of a run's beats meets the last piece's.
 */
static void add_runs(npu_walk_cost *cost, const npu_pieces *pieces, int64_t runs, int64_t whole,
                     int64_t last)
{
    int64_t cycles = npu_max(whole, pieces->least_of_last);
    if (pieces->pieces > 1)
        cycles +=
            (pieces->pieces - 2) * npu_max(whole, pieces->least) + npu_max(last, pieces->least);
    if (!cost->cycles)
        cost->first = (uint16_t)whole;
    cost->last = (uint16_t)last;
    cost->cycles = add_saturating(cost->cycles, runs * cycles);
    cost->bus_cycles =
        add_saturating(cost->bus_cycles, runs * ((pieces->pieces - 1) * whole + last));
}

npu_walk_cost npu_walk_evenly(const npu_pieces *pieces, int64_t bus_cycles)
{
    npu_walk_cost cost = {0};
    add_runs(&cost, pieces, pieces->runs, bus_cycles, bus_cycles);
    return cost;
}

static npu_walk_cost count_beats(const npu_walks *walks, npu_point_range lanes, int64_t address)
{
    const npu_pieces *pieces = walks->pieces;
    npu_walk_cost cost = {0};
    for (uint32_t places = pieces->places; places; places &= places - 1) {
        int place = __builtin_ctz(places);
        int64_t whole = npu_beat_cycles(lanes, walks->groups, address + place, pieces->piece_bytes,
                                        walks->banks);
        int64_t last = pieces->last_bytes == pieces->piece_bytes
                           ? whole
                           : npu_beat_cycles(lanes, walks->groups, address + place,
                                             pieces->last_bytes, walks->banks);
        add_runs(&cost, pieces, pieces->runs_at[place], whole, last);
    }
    return cost;
}

static uint64_t mix(uint64_t hash, int64_t value)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ (uint64_t)value) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64) ^ 0x2545f4914f6cdd1d;
}

/* Returns the points of a step of the slowest dimension, whose count does not matter. */
static int64_t mix_space(uint64_t *hash, const npu_space *space)
{
    int64_t period = 1;
    *hash = mix(*hash,
                (int64_t)space->rank << 32 | (space->rank ? (uint32_t)space->dims[0].stride : 0));
    for (uint32_t d = 1; d < space->rank; d++) {
        period *= space->dims[d].count;
        *hash = mix(*hash, (int64_t)((uint64_t)space->dims[d].count << 32 |
                                     (uint32_t)space->dims[d].stride));
    }
    return period;
}

void npu_walks_start(npu_walks *walks)
{
    const npu_pieces *pieces = walks->pieces;
    npu_point_range *groups = &walks->groups;
    uint64_t shape =
        mix(1, pieces->pieces << 32 | pieces->piece_bytes << 24 | pieces->last_bytes << 16 |
                   pieces->least << 8 | pieces->least_of_last);
    for (uint32_t places = pieces->places; places; places &= places - 1)
        shape = mix(shape, pieces->runs_at[__builtin_ctz(places)] * LINE + __builtin_ctz(places));
    int64_t period = mix_space(&shape, groups->space);
    walks->address +=
        groups->space->rank ? groups->first / period * groups->space->dims[0].stride : 0;
    groups->first %= period;
    walks->period = mix_space(&shape, walks->lanes);
    walks->stride = walks->lanes->rank ? walks->lanes->dims[0].stride : 0;
    walks->shape = mix(shape, (groups->first << 16 | groups->count) << 8 | walks->banks);
    walks->last_key = 0;
}

npu_walk_cost npu_walk_of(npu_walks *walks, int64_t first_lane, int64_t lanes)
{
    npu_point_range points = {walks->lanes, first_lane % walks->period, lanes};
    int64_t place = (walks->address + first_lane / walks->period * walks->stride) & (LINE - 1);
    uint64_t key = mix(walks->shape, (points.first << 16 | lanes) * LINE + place) | 1;
    if (key == walks->last_key)
        return walks->last_cost;
    walks->last_key = key;
    if (!walks->memo)
        return walks->last_cost = count_beats(walks, points, place);
    __typeof__(*walks->memo->known) *known = &walks->memo->known[key >> (64 - NPU_WALK_MEMO_BITS)];
    if (known->key != key) {
        known->key = key;
        known->cost = count_beats(walks, points, place);
    }
    return walks->last_cost = known->cost;
}
