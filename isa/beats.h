/* The beats in which PEs walk an inner space together, each from an address of its own. */
#ifndef NPU_ISA_BEATS_H
#define NPU_ISA_BEATS_H

#include "isa/banks.h"

/* An inner space, cut into runs and those into pieces. Only an address's place in its line matters
 * to the banks, since a move by whole lines only renames them. */
typedef struct {
    int64_t runs, runs_at[NPU_OCM_BANK_BYTES]; /* that start at each place */
    uint32_t places;                           /* a mask of those that have any */
    int64_t pieces, piece_bytes, last_bytes;   /* of a run */
    /* The least cycles of a beat, by whether its piece is a run's last. */
    int64_t least, least_of_last;
} npu_pieces;

/* `inner` is simplified. A run also ends after `most_bytes`, if that divides it. */
void npu_cut_pieces(npu_pieces *pieces, const npu_space *inner, int64_t element_bytes,
                    int64_t most_bytes, const npu_structure *structure);

/* What all the pieces take, for one set of PEs. */
typedef struct {
    uint32_t cycles, bus_cycles;
    uint16_t first, last; /* the bus cycles of those beats */
} npu_walk_cost;

/* Costs that are known. A zeroed one is empty. */
enum { NPU_WALK_MEMO_BITS = 10 };
typedef struct {
    struct {
        uint64_t key;
        npu_walk_cost cost;
    } known[1 << NPU_WALK_MEMO_BITS];
} npu_walk_memo;

/* The sets of PEs of one instruction. They share their groups, and differ in their lanes. */
typedef struct {
    const npu_pieces *pieces;
    const npu_space *lanes;
    npu_point_range groups;
    int64_t address, banks;
    npu_walk_memo *memo; /* may be NULL */
    /* The rest is for npu_walks_start to set. */
    int64_t period, stride; /* of the slowest lane dimension, in points and bytes */
    uint64_t shape, last_key;
    npu_walk_cost last_cost;
} npu_walks;

void npu_walks_start(npu_walks *walks);
npu_walk_cost npu_walk_of(npu_walks *walks, int64_t first_lane, int64_t lanes);

/* With `bus_cycles` for every beat. */
npu_walk_cost npu_walk_evenly(const npu_pieces *pieces, int64_t bus_cycles);

#endif
