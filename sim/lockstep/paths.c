#include "sim/lockstep/paths.h"

#include <stdlib.h>
#include <string.h>

/* Besides a set for each path, an instruction works with this many. */
enum { WORKING_SETS = 3 };

bool npu_paths_init(npu_paths *paths, uint32_t pes)
{
    *paths = (npu_paths){.waiting.items = malloc(pes * sizeof(npu_path)),
                         .parked.items = malloc(pes * sizeof(npu_path)),
                         .sets = malloc((pes + WORKING_SETS) * sizeof(npu_lane_set)),
                         .spare = malloc((pes + WORKING_SETS) * sizeof(npu_lane_set *))};
    return paths->waiting.items && paths->parked.items && paths->sets && paths->spare;
}

void npu_paths_release(npu_paths *paths)
{
    free(paths->waiting.items);
    free(paths->parked.items);
    free(paths->sets);
    free(paths->spare);
}

npu_lane_set *npu_paths_take_set(npu_paths *paths)
{
    return paths->spare_count ? paths->spare[--paths->spare_count]
                              : &paths->sets[paths->used_sets++];
}

static void give_set(npu_paths *paths, npu_lane_set *set)
{
    paths->spare[paths->spare_count++] = set;
}

/* The lowest runs first. */
static uint64_t rank(const npu_path *path)
{
    return (uint64_t)~path->depth << 32 | path->pc;
}

void npu_paths_add(npu_paths *paths, npu_path_list *list, npu_path path)
{
    if (!path.lanes->count) {
        give_set(paths, path.lanes);
        return;
    }
    npu_path *end = list->items + list->count, *place = end;
    while (place > list->items && rank(place - 1) < rank(&path))
        place--;
    if (place > list->items && rank(place - 1) == rank(&path)) {
        npu_set_join(place[-1].lanes, path.lanes);
        give_set(paths, path.lanes);
        return;
    }
    memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
    *place = path;
    list->count++;
}

void npu_paths_choose(npu_paths *paths)
{
    npu_path_list *waiting = &paths->waiting;
    npu_path *current = &paths->current;
    if (current->lanes) {
        if (current->lanes->count &&
            (!waiting->count || rank(current) < rank(&waiting->items[waiting->count - 1])))
            return;
        npu_paths_add(paths, waiting, *current);
    }
    *current = waiting->count ? waiting->items[--waiting->count] : (npu_path){0};
}

void npu_paths_unpark(npu_paths *paths)
{
    npu_path_list empty = paths->waiting;
    paths->waiting = paths->parked;
    paths->parked = empty;
    npu_paths_choose(paths);
}
