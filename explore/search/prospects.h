/* What is known of each point of a search, and which are worth simulating next.
 *
 * A point is ruled out for certain if its hardware alone misses a limit or is no better than the
 * best so far, or if a point with more of everything was too slow. The others are estimated, and
 * the search ends when together they have little chance to beat the best by 1%. */
#ifndef NPU_EXPLORE_SEARCH_PROSPECTS_H
#define NPU_EXPLORE_SEARCH_PROSPECTS_H

#include "explore/search/space.h"
#include "prof/store/limits.h"

typedef struct {
    const npu_formula *figure;
    bool maximizes;
    npu_limits limits;
    bool has_workload; /* among the models */
} npu_search_goal;

typedef struct npu_prospects npu_prospects;

npu_prospects *npu_prospects_new(npu_scope *scope, const npu_search_space *space,
                                 const npu_search_goal *goal);

/* Once for each point whose hardware is possible, before the rest. The record has only the columns
 * for which npu_is_chip_column holds. */
void npu_prospects_describe(npu_prospects *prospects, size_t point, const npu_record *chip);

/* Up to `most` points, of different programs. 0 when the search is over. `is_compiled` has a flag
 * for each program, whose points then cost less. */
size_t npu_prospects_choose(npu_prospects *prospects, size_t *points, size_t most,
                            const bool *is_compiled);

/* The record may be of a failure. */
void npu_prospects_learn(npu_prospects *prospects, size_t point, const npu_record *record);

/* No point of that program can be run. */
void npu_prospects_drop_plan(npu_prospects *prospects, size_t plan);

typedef struct {
    size_t best;      /* SIZE_MAX while no point meets the limits */
    size_t plausible; /* points that it may yet simulate */
    size_t estimated; /* those neither simulated nor ruled out for certain */
} npu_search_standing;

npu_search_standing npu_prospects_standing(const npu_prospects *prospects);

#endif
