/* The copies of an op of many blocks take turns in a few places. Its code then repeats, and becomes
 * a loop, which it would not if each copy went wherever the OCM was free the soonest. */
#ifndef NPU_COMPILER_BACKEND_RING_H
#define NPU_COMPILER_BACKEND_RING_H

#include "compiler/backend/op_plan.h"
#include "compiler/backend/skyline.h"

enum { NPU_MOST_RING_PLACES = 16 };

typedef struct {
    int64_t address, pitch;
    int count; /* of places; 0 if the operand has no ring */
    int turn;  /* the place that was taken last */
    int64_t free_from[NPU_MOST_RING_PLACES];
} npu_ring;

/* Holds a ring in the skyline for each staged operand. False, with none held, if the op has few
 * blocks or the rings do not fit. */
bool npu_open_rings(npu_ring rings[NPU_OPERANDS], npu_skyline *skyline, const npu_placed_op *placed,
                    const npu_op_plan *plan);

/* The next place. */
npu_roof npu_ring_take(npu_ring *ring);

/* Gives the places back to the skyline. */
void npu_close_ring(npu_ring *ring, npu_skyline *skyline);

#endif
