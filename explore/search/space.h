/* The points of a grid as places in a space, with an axis for each thing that varies. */
#ifndef NPU_EXPLORE_SEARCH_SPACE_H
#define NPU_EXPLORE_SEARCH_SPACE_H

#include "base/scope.h"
#include "prof/record/record.h"

enum { NPU_MOST_SEARCH_AXES = 20 }; /* so many of two values make more than a sweep's points */
/* Its voltage, idle power and area, which are known before a point is simulated. */
enum { NPU_CHIP_FACTS = 3, NPU_PLACE_SIZE = NPU_MOST_SEARCH_AXES + NPU_CHIP_FACTS };

typedef enum {
    NPU_EFFECT_UNKNOWN,
    NPU_EFFECT_NONE,
    NPU_MORE_IS_FASTER,
    NPU_LESS_IS_FASTER,
    NPU_FASTER_IN_PROPORTION, /* at most */
} npu_speed_effect;

typedef struct {
    bool is_ordered; /* and not names, such as a DRAM's or a model's */
    npu_speed_effect effect;
    double log_span; /* from its least value to its most; 0 unless all are above 0 */
} npu_space_axis;

typedef struct {
    size_t point_count, plan_count, axis_count;
    npu_space_axis axes[NPU_MOST_SEARCH_AXES];
    float *places;   /* of each point: its axes, from 0 to 1 or a name's number; then its facts */
    size_t *plan_of; /* each point: the same for those that share a program */
} npu_search_space;

/* Adds an axis, unless it has only one value. A point's value is `values[point / stride % count]`,
 * and `key` is a sweep's, or NULL for names. */
void npu_space_add_axis(npu_scope *scope, npu_search_space *space, const char *key,
                        npu_strings values, size_t stride);

/* What other masters leave of a bandwidth grows faster than the bandwidth does. */
void npu_space_drop_proportions(npu_search_space *space);

/* Brings the facts, which were set as logarithms after the last axis was added, to 0 to 1. */
void npu_space_scale_facts(npu_search_space *space);

static inline float *npu_space_place(const npu_search_space *space, size_t point)
{
    return space->places + point * NPU_PLACE_SIZE;
}

static inline float npu_space_gap(const npu_search_space *space, size_t axis, const float *a,
                                  const float *b)
{
    return space->axes[axis].is_ordered ? a[axis] - b[axis] : a[axis] != b[axis];
}

/* The logarithm of the most by which `point` can be faster than `known`, by the rule that more is
 * never slower. Infinite where that tells nothing. */
double npu_most_speedup(const npu_search_space *space, size_t known, size_t point);

#endif
