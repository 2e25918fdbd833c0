/* A stretch of a scope's work whose memory is given back when it is over. */
#ifndef NPU_BASE_SCRATCH_H
#define NPU_BASE_SCRATCH_H

#include "base/scope.h"

typedef struct {
    npu_scope *scope;
    npu_arena *lasting, *passing;
} npu_scratch;

/* From now on the scope allocates from an arena of its own. A throw leaves that to be freed with
 * the lasting one. */
npu_scratch npu_scratch_begin(npu_scope *scope);

/* What the scope allocates from now on lasts again, so results can be copied out. */
void npu_scratch_leave(npu_scratch scratch);

/* Leaves, and frees. */
void npu_scratch_end(npu_scratch scratch);

/* Replaces the items of an NPU_VEC with a copy that has no room to spare. */
#define NPU_COPY_ITEMS(scope, vec)                                                                 \
    ((vec)->items = npu_copy(scope, (vec)->items, (vec)->count, sizeof *(vec)->items),             \
     (vec)->capacity = (vec)->count)

#endif
