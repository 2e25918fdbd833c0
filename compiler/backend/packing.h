/* Gives addresses to things that each live for a range of ops. */
#ifndef NPU_COMPILER_BACKEND_PACKING_H
#define NPU_COMPILER_BACKEND_PACKING_H

#include <stdint.h>

#include "base/scope.h"

typedef struct {
    int64_t bytes;
    int32_t first_op, last_op;
    double priority;
    int32_t buffer;  /* the caller's */
    int64_t address; /* -1 if it does not fit */
} npu_tenant;

/* By falling priority. */
void npu_sort_tenants(npu_tenant *tenants, size_t count);

/* Sorts them, and gives each the lowest address that is free for its whole life.
 * Returns the end of the highest. */
int64_t npu_pack(npu_scope *scope, npu_tenant *tenants, size_t count, size_t op_count,
                 int64_t limit);

/* By op: the end of the highest tenant that has an address then. */
const int64_t *npu_tenant_ceilings(npu_scope *scope, const npu_tenant *tenants, size_t count,
                                   size_t op_count);

#endif
