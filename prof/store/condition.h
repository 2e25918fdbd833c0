/* A user's condition on runs, made into SQL that means what was typed.
 *
 * SQLite compares anything with anything: all text is greater than all numbers, and an unknown name
 * in double quotes is text. So this follows the type of each operand, converts 4MB to the unit of
 * the column that it meets, and finds comparisons that cannot be meant. Syntax and names are left
 * to SQLite. */
#ifndef NPU_PROF_STORE_CONDITION_H
#define NPU_PROF_STORE_CONDITION_H

#include "base/scope.h"

typedef struct {
    const char *sql;
    const char *fault; /* why it must be refused even if SQLite takes it; or NULL */
} npu_condition;

npu_condition npu_read_condition(npu_scope *scope, const char *typed);

#endif
