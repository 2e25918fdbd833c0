/* Where each buffer lives. A temporary stays in the OCM for its whole life if it fits. All else
 * lives in external memory, and passes through the rest of the OCM a block at a time. */
#ifndef NPU_COMPILER_BACKEND_PLACEMENT_H
#define NPU_COMPILER_BACKEND_PLACEMENT_H

#include "compiler/backend/homes.h"

/* Of the OCM, this much is always left for blocks. Tensors may have the rest. */
int64_t npu_block_reserve(const npu_structure *structure);

static inline int64_t npu_room_for_tensors(const npu_structure *structure)
{
    return structure->ocm_bytes - npu_block_reserve(structure);
}

typedef struct {
    npu_home *homes;             /* by buffer */
    const int64_t *resident_end; /* by op: the OCM from here to `staging_end` is free for blocks */
    int64_t staging_end;         /* weights that stay from frame to frame lie above it */
    uint64_t common_end;         /* of the external addresses that all cores agree on */
    uint64_t state_end;
    uint64_t spill_bytes;
    int64_t spill_traffic;
    int64_t peak_bytes;    /* of the temporaries in the OCM */
    int64_t min_ocm_bytes; /* for none to spill */
} npu_placement;

/* Temporaries take at most `room` of the OCM. What spills lies `spill_offset` bytes past the common
 * addresses. */
npu_placement npu_place_buffers(npu_scope *scope, const npu_ir_graph *graph,
                                const npu_structure *structure, int64_t room,
                                uint64_t spill_offset);

/* Moves into the OCM as many weights as fit beside the temporaries. */
void npu_keep_weights(npu_scope *scope, npu_placement *placement, const npu_ir_graph *graph,
                      const npu_structure *structure);

#endif
