/* The runs that no other beats in every one of some columns. */
#ifndef NPU_PROF_REPORT_PARETO_H
#define NPU_PROF_REPORT_PARETO_H

#include "prof/record/columns.h"

typedef struct {
    const npu_column *column;
    bool higher_is_better;
} npu_goal;

typedef NPU_VEC(npu_goal) npu_goals;

/* Reads numeric columns of `runs`, such as "fps,area_mm2". "min:" or "max:" before one overrides
 * its usual direction. */
npu_goals npu_read_goals(npu_scope *scope, const char *list);

/* For each record, whether no other of its model is as good in every goal and better in one. One
 * that failed, lacks a value or is beyond its voltage curve is not on the front, and beats none. */
bool *npu_pareto_front(npu_scope *scope, const npu_record *const *records, size_t count,
                       npu_goals goals);

#endif
