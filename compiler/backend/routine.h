/* Runs of steps that come more than once, as the blocks of an op and equal layers do, become
 * routines. What differs from call to call, such as the places of operands, is a parameter. */
#ifndef NPU_COMPILER_BACKEND_ROUTINE_H
#define NPU_COMPILER_BACKEND_ROUTINE_H

#include "compiler/backend/draft.h"

enum { NPU_MOST_PARAMETERS = 10 };

typedef struct {
    uint32_t body;    /* the template of a loop of one pass */
    uint32_t *values; /* of the first call */
    /* Values that change by the same amounts share a parameter. For each value: 1 + its parameter,
     * or 0 if it never changes. */
    uint8_t *parameter_of;
    uint32_t parameter_count;
    uint32_t passed[NPU_MOST_PARAMETERS]; /* which value each parameter is */
    uint32_t calls;
    uint32_t earlier; /* 1 + the last routine before it in its bucket */
    size_t start;     /* in the code; 0 until it is there */
} npu_routine;

/* A zeroed set is empty. */
typedef struct {
    NPU_VEC(npu_routine) all;
    uint32_t buckets[1021];
    NPU_VEC(uint8_t) spare;
} npu_routines;

/* Replaces the steps from `first` on by a call, if they are enough. It keeps all their values. */
void npu_gather_routine(npu_routines *routines, npu_draft *draft, size_t first);

/* Leaves only its parameters to each call, or puts the steps back where that is shorter. */
void npu_settle_calls(const npu_routines *routines, npu_draft *draft);

#endif
