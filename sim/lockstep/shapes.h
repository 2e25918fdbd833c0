/* A kernel's accesses have few shapes: the lanes' addresses keep their distances, and move
 * together. What follows from the distances alone is worked out once. */
#ifndef NPU_SIM_LOCKSTEP_SHAPES_H
#define NPU_SIM_LOCKSTEP_SHAPES_H

#include "sim/lockstep/lane_set.h"

/* What makes two accesses alike, besides the distances. */
typedef struct {
    const npu_lane_set *set;
    uint32_t bytes;
    const uint32_t *group_bases; /* for local memory, what each lane's work-group adds; or NULL */
} npu_shape_key;

typedef struct {
    npu_lane_set set;
    uint32_t bytes; /* 0 if it is vacant */
    const uint32_t *group_bases;
    uint64_t last_use;
    uint32_t anchor;     /* a lane with the least address */
    uint32_t *distances; /* from that, by lane; all are multiples of `bytes` */
    uint32_t span;       /* the greatest of them */
    /* The set's lanes in order, and their distances with the groups' bases. */
    uint32_t *lanes, *offsets;
    bool is_grouped; /* those are all in `groups` too */
    npu_lane_group *groups;
    /* Fewer offsets, in order, that touch the same lines of any memory wherever they are moved. */
    uint32_t *landmarks, landmark_count;
} npu_access_shape;

typedef struct npu_shapes npu_shapes;

/* NULL if the host has no room. */
npu_shapes *npu_shapes_create(uint32_t pes, const npu_set_kernels *sets);
/* Accepts NULL. */
void npu_shapes_free(npu_shapes *shapes);

/* For when the groups' bases change. */
void npu_shapes_forget(npu_shapes *shapes);

/* The shape of these addresses, until the next call. NULL if their distances are not aligned, or
 * if shapes have lately not repaid the work. */
const npu_access_shape *npu_shapes_find(npu_shapes *shapes, npu_shape_key key,
                                        const uint32_t *addresses);

#endif
