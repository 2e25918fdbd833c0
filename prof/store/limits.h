/* A condition as the parts that AND joins, to tell which a run misses and by how much. */
#ifndef NPU_PROF_STORE_LIMITS_H
#define NPU_PROF_STORE_LIMITS_H

#include "prof/store/formula.h"

typedef struct {
    const char *text;        /* as it was typed */
    const npu_formula *test; /* NULL if it needs the store, as a subquery does */
    /* Of <, <=, > or >=, the side that must be the less and the other; otherwise NULL. */
    const npu_formula *low, *high;
} npu_limit;

typedef NPU_VEC(npu_limit) npu_limits;

/* `where` may be NULL. A BETWEEN is two limits. */
npu_limits npu_read_limits(npu_scope *scope, const char *where);

/* One that needs the store counts as met. */
bool npu_limit_is_met(const npu_limit *limit, const npu_record *record);
bool npu_limits_are_met(npu_limits limits, const npu_record *record);

/* About the logarithm of the factor by which it is missed, and below 0 where it is met. */
double npu_limit_excess(const npu_limit *limit, const npu_record *record);

/* Whether it only asks that no deadline is missed. Its excess is then that of `deadline_use`. */
bool npu_limit_is_on_deadlines(const npu_limit *limit);

#endif
