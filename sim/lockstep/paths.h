/* Where a wave's work-items are in the code, and which of them run next. */
#ifndef NPU_SIM_LOCKSTEP_PATHS_H
#define NPU_SIM_LOCKSTEP_PATHS_H

#include "sim/lockstep/lane_set.h"

/* The lanes that are at one address, as deep in calls. */
typedef struct {
    uint32_t pc, depth;
    npu_lane_set *lanes;
} npu_path;

/* In order, with the one to run first at the end. No two are at one place. */
typedef struct {
    npu_path *items;
    uint32_t count;
} npu_path_list;

typedef struct {
    npu_path current; /* its lanes are NULL when none can run */
    npu_path_list waiting;
    npu_path_list parked; /* after a barrier */
    npu_lane_set *sets, **spare;
    uint32_t used_sets, spare_count;
} npu_paths;

/* False if the host has no room; they must be released even then. */
bool npu_paths_init(npu_paths *paths, uint32_t pes);
void npu_paths_release(npu_paths *paths);

/* A set to fill. It is then given back in a path. */
npu_lane_set *npu_paths_take_set(npu_paths *paths);

/* Adds a path to `waiting` or `parked`, joining one that is at its place. It may be empty. */
void npu_paths_add(npu_paths *paths, npu_path_list *list, npu_path path);

/* Makes the path that runs first current: the deepest, then the one at the lowest address. */
void npu_paths_choose(npu_paths *paths);

/* The address from which the current path, going straight on, no longer runs first. */
static inline uint32_t npu_paths_next_meeting(const npu_paths *paths)
{
    const npu_path_list *waiting = &paths->waiting;
    const npu_path *next = waiting->count ? &waiting->items[waiting->count - 1] : NULL;
    return next && next->depth == paths->current.depth ? next->pc : UINT32_MAX;
}

/* Lets the parked paths run. No other may be left. */
void npu_paths_unpark(npu_paths *paths);

#endif
