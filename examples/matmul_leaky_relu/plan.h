/* The tiling bytes, which tiling.c writes on the host and kernel.c reads on the device. */
#ifndef PLAN_H
#define PLAN_H

#include <stdint.h>

enum {
    GROUP_ROWS = 8,        /* of C, that a group of PEs computes at a time */
    BLOCK_WORKSPACE = 4096 /* bytes for each block's descriptors */
};

/* Rows of A are an odd number of 16-byte lines apart in the OCM, and so start in different banks.
 */
#define A_PITCH(k) ((((k) + 7) / 8 | 1) * 16)

/* A block computes `block_rows` rows of one panel of `panel_columns` columns. */
typedef struct {
    uint32_t m, n, k;
    uint32_t lane_bits, groups; /* the array's split */
    uint32_t repeat;            /* columns for each PE */
    uint32_t panel_columns, panels, block_rows;
    float slope;
} plan;

#endif
