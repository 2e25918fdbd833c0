/* Moves the items of a walk between the OCM and rows of words, for some of its PEs. */
#ifndef NPU_SIM_HOST_MOVER_H
#define NPU_SIM_HOST_MOVER_H

#include "sim/host/storage.h"

typedef struct {
    npu_pattern_walk walk;
    bool drain;
    uint32_t lrm_address, lrm_pitch;
    bool indexed;
    uint32_t index_address, index_limit;
    int32_t index_stride;
    uint32_t joined_groups; /* 0, or see npu_join_groups */
} npu_movement;

typedef struct {
    uint32_t *words;
    size_t pitch;
} npu_rows;

typedef struct {
    npu_rows rows;      /* the first PE's word 0 */
    npu_index_span pes; /* from a multiple of NPU_OCTET; the last octet is taken whole */
} npu_move_extent;

/* If each group's elements follow those of the group before, as channels do, lets the first group's
 * PEs move those of all, in long runs. Only for rows of the whole LRM. */
void npu_join_groups(npu_movement *flow, uint32_t pes);

/* Fails only if an index leads outside the OCM. */
npu_status npu_move(const npu_array_data *storage, const npu_movement *flow, npu_move_extent extent,
                    npu_error *err);

/* Gives `words` a row for each word of the inner elements, with a word in it for each group. Groups
 * that are not active have zeros. */
npu_rows npu_move_table(const npu_array_data *storage, const npu_pattern_walk *walk,
                        uint32_t *words);

static inline const uint8_t *npu_table_at(npu_rows table, uint32_t group, uint32_t address)
{
    return (const uint8_t *)(table.words + address / 4 * table.pitch + group) + address % 4;
}

#endif
