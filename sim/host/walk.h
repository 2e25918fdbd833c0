/* Stepping through the elements of a pattern at one tile, a line at a time. */
#ifndef NPU_SIM_HOST_WALK_H
#define NPU_SIM_HOST_WALK_H

#include "base/math.h"
#include "isa/geometry.h"
#include "mem/lrm.h"

typedef uint32_t npu_half_place __attribute__((vector_size(16)));

/* What a point of one space adds to an element's OCM offset and to its guards' coordinates. The
 * sums wrap, and are exact for an element that exists. */
typedef union {
    struct {
        uint32_t offset;
        uint32_t coordinates[NPU_PATTERN_GUARDS];
    };
    /* Places are added as whole vectors, because copying one would wait for narrower stores. */
    npu_half_place halves[2];
} npu_place;

/* Consecutive points along a space's last dimension. */
typedef struct {
    npu_place start;
    uint32_t count;
} npu_line;

/* Consecutive points of a space, which has at least one dimension. */
typedef struct {
    npu_space space;
    uint32_t first, count;
    npu_place origin;
} npu_walk_axis;

/* A pattern without the guards that cannot fail at this tile, and with dimensions merged. */
typedef struct {
    npu_walk_axis items, groups, inner;
    uint32_t element_bytes;
    uint32_t pad; /* repeated to fill the word */
    uint32_t lane_bits;
    uint32_t repeat_bits; /* a repeat is 1 << repeat_bits items on; others may have some of those */
    bool by_column;
    uint32_t guard_count;
    uint32_t limits[NPU_PATTERN_GUARDS];
} npu_pattern_walk;

/* The coverage must not be empty. */
void npu_walk_init(npu_pattern_walk *walk, const npu_pattern *pattern, npu_tile tile,
                   npu_coverage coverage, uint32_t ocm_offset);

/* Keeps what one of `shares` equal parts of the array has, each of `pes` PEs. False if it has none.
 */
bool npu_walk_narrow(npu_pattern_walk *walk, uint32_t pes, uint32_t share, uint32_t shares);

/* Treats each contiguous run of inner elements as one, if they always exist together. */
void npu_walk_join_runs(npu_pattern_walk *walk);

/* Whether it is certain that no two elements share a byte. */
bool npu_walk_is_disjoint(const npu_pattern_walk *walk);

/* These take `count` points from the axis's point `from`. The first returns how many lines. */
size_t npu_axis_lines(npu_line *lines, const npu_walk_axis *axis, uint32_t from, uint32_t count);
void npu_axis_places(npu_place *places, const npu_walk_axis *axis, uint32_t from, uint32_t count);
/* Field 0 of a place is its offset, and 1 + g is coordinate g. Writes up to 3 values more. */
void npu_axis_field(uint32_t *values, const npu_walk_axis *axis, uint32_t field, uint32_t from,
                    uint32_t count);

static inline const npu_pattern_dim *npu_axis_last(const npu_walk_axis *axis)
{
    return &axis->space.dims[axis->space.rank - 1];
}

/* The items of repeat `j` that are active. */
static inline uint32_t npu_walk_lanes(const npu_pattern_walk *walk, uint32_t j)
{
    return (uint32_t)npu_min(1 << walk->lane_bits, walk->items.count - (j << walk->repeat_bits));
}

static inline uint32_t npu_walk_repeats(const npu_pattern_walk *walk)
{
    return ((walk->items.count - 1) >> walk->repeat_bits) + 1;
}

/* The PEs that repeat `j` would reach, as a multicast. */
static inline npu_multicast npu_walk_multicast(const npu_pattern_walk *walk, uint32_t j)
{
    return (npu_multicast){.lane_bits = (uint8_t)walk->lane_bits,
                           .lanes = (uint16_t)npu_walk_lanes(walk, j),
                           .groups = (uint16_t)walk->groups.count};
}

/* A PE's lane or group is (pe >> shift) & mask. */
typedef struct {
    uint32_t shift, mask;
} npu_pe_field;

typedef struct {
    npu_pe_field lane, group;
} npu_pe_split;

static inline npu_pe_split npu_walk_split(const npu_pattern_walk *walk, uint32_t pes)
{
    uint32_t groups = pes >> walk->lane_bits;
    uint32_t group_bits = (uint32_t)npu_log2(groups);
    return (npu_pe_split){{walk->by_column ? group_bits : 0, (1u << walk->lane_bits) - 1},
                          {walk->by_column ? 0 : walk->lane_bits, groups - 1}};
}

static inline uint32_t npu_field_of(npu_pe_field field, uint32_t pe)
{
    return pe >> field.shift & field.mask;
}

/* One more than the last PE that is active in repeat `j`. */
static inline uint32_t npu_walk_pe_end(const npu_pattern_walk *walk, npu_pe_split split, uint32_t j)
{
    return ((npu_walk_lanes(walk, j) - 1) << split.lane.shift) +
           ((walk->groups.count - 1) << split.group.shift) + 1;
}

#endif
