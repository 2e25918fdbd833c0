/* Sets of PEs, and host loops over a register of those in a set. */
#ifndef NPU_SIM_LOCKSTEP_LANE_SET_H
#define NPU_SIM_LOCKSTEP_LANE_SET_H

#include "sim/arithmetic/lane_kernels.h"

enum { NPU_MAX_LANES = 64 * 64 };

/* Only blocks [first, end) are meaningful, and neither end block is empty. */
typedef struct {
    uint32_t count, first, end;
    uint16_t bits[NPU_MAX_LANES / NPU_LANE_BLOCK];
} npu_lane_set;

typedef struct {
    uint32_t least, most;
} npu_word_range;

enum { NPU_LANE_GROUP = 8 };

/* So many neighbouring lanes, which load neighbouring words or all the same one. */
typedef struct {
    uint32_t offset;
    uint16_t lane;
    bool is_one_word;
} npu_lane_group;

typedef struct {
    /* Copies the set's words. */
    void (*commit)(uint32_t *to, const uint32_t *from, const npu_lane_set *set);
    npu_word_range (*range)(const uint32_t *words, const npu_lane_set *set);
    /* Moves the lanes whose word is at most `limit` out of `set`, to be all of `low`. */
    void (*split)(npu_lane_set *low, npu_lane_set *set, const uint32_t *words, uint32_t limit);
    /* Whether each of the set's words is `distance` above the other's. */
    bool (*are_apart)(const uint32_t *words, const uint32_t *others, uint32_t distance,
                      const npu_lane_set *set);
    void (*load_groups)(uint32_t *words, const uint8_t *memory, const npu_lane_group *groups,
                        size_t count);
} npu_set_kernels;

/* For kernels that npu_host_resolve gave. */
const npu_set_kernels *npu_set_kernels_for(npu_host_kernels host);

/* Lanes 0 to count - 1. */
void npu_set_fill(npu_lane_set *set, uint32_t count);
void npu_set_copy(npu_lane_set *to, const npu_lane_set *from);
bool npu_set_equals(const npu_lane_set *a, const npu_lane_set *b);
/* Neither is empty, and they are disjoint. */
void npu_set_join(npu_lane_set *to, const npu_lane_set *from);
/* Writes the lanes' numbers in order. */
void npu_set_list(uint32_t *lanes, const npu_lane_set *set);

static inline bool npu_set_has(const npu_lane_set *set, uint32_t lane)
{
    uint32_t block = lane / NPU_LANE_BLOCK;
    return block >= set->first && block < set->end && set->bits[block] >> lane % NPU_LANE_BLOCK & 1;
}

/* Of a set that is not empty. */
static inline uint32_t npu_set_lowest(const npu_lane_set *set)
{
    return set->first * NPU_LANE_BLOCK + (uint32_t)__builtin_ctz(set->bits[set->first]);
}

#endif
