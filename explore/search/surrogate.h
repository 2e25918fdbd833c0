/* An estimate of one figure at every point, with its uncertainty, from the points that have been
 * simulated. It is a Gaussian process: a linear trend, a Matérn kernel with a length for each axis,
 * and a term for what is peculiar to each program. */
#ifndef NPU_EXPLORE_SEARCH_SURROGATE_H
#define NPU_EXPLORE_SEARCH_SURROGATE_H

#include "explore/search/space.h"

typedef struct npu_surrogate npu_surrogate;

npu_surrogate *npu_surrogate_new(npu_scope *scope, const npu_search_space *space);

/* `focus` is the value near which estimates matter. From time to time this also fits the kernel
 * again, to the likelihood of the values. */
void npu_surrogate_learn(npu_surrogate *surrogate, size_t point, double value, double focus);

typedef struct {
    double mean, deviation;
} npu_estimate;

/* Of the value less the focus. Far from that, only the sign and the ratio of the two are true. */
npu_estimate npu_surrogate_estimate(const npu_surrogate *surrogate, size_t point);

#endif
