/* The result of one point of a sweep. Threads may work on different points at once. */
#ifndef NPU_EXPLORE_POINT_H
#define NPU_EXPLORE_POINT_H

#include "explore/sweep.h"
#include "runs/run.h"

/* The program that several points share, which the first of them to need it compiles. */
typedef struct {
    pthread_mutex_t lock;
    bool is_shared;          /* by more than one point */
    npu_event_cache *events; /* may be NULL */
    gpnpu_program *program;  /* NULL until then */
    npu_error *failure;      /* or why it cannot be */
    bool is_identifier;      /* so its model owns it */
} npu_point_plan;

/* Leaves it as if it had never been compiled. */
void npu_point_plan_release(npu_point_plan *plan);

/* The first reason is kept in `first`. */
void npu_count_failure(gpnpu_sweep_progress *progress, gpnpu_error *first, const char *reason);

typedef struct {
    npu_arena arena;
    npu_sweep_point *point;
    npu_record record; /* with an id if the store already has it, and then without figures */
} npu_point_result;

/* Fails only when the host does, or when it is interrupted; any other failure is the record's
 * error. */
npu_status npu_evaluate_point(npu_point_result *result, const gpnpu_sweep *sweep,
                              npu_point_plan *plan, const npu_known_points *known, npu_error *err);

#endif
