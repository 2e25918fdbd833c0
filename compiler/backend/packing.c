#include "compiler/backend/packing.h"

#include <stdlib.h>

#include "base/math.h"

/* Placed tenants are listed in each stretch of this many ops that they live in. */
enum { STRETCH = 32 };

typedef NPU_VEC(const npu_tenant *) tenant_list;

static int by_priority(const void *left, const void *right)
{
    const npu_tenant *a = left;
    const npu_tenant *b = right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return (a->buffer > b->buffer) - (a->buffer < b->buffer);
}

void npu_sort_tenants(npu_tenant *tenants, size_t count)
{
    qsort(tenants, count, sizeof *tenants, by_priority);
}

static int by_address(const void *left, const void *right)
{
    const npu_tenant *a = *(const npu_tenant *const *)left;
    const npu_tenant *b = *(const npu_tenant *const *)right;
    return (a->address > b->address) - (a->address < b->address);
}

static int64_t lowest_gap(tenant_list *neighbours, int64_t bytes)
{
    if (neighbours->count)
        qsort(neighbours->items, neighbours->count, sizeof(const npu_tenant *), by_address);
    int64_t address = 0;
    for (size_t i = 0; i < neighbours->count && neighbours->items[i]->address - address < bytes;
         i++)
        address = npu_max(address, neighbours->items[i]->address + neighbours->items[i]->bytes);
    return address;
}

int64_t npu_pack(npu_scope *scope, npu_tenant *tenants, size_t count, size_t op_count,
                 int64_t limit)
{
    tenant_list *stretches = NPU_NEW(scope, tenant_list, op_count / STRETCH + 1);
    tenant_list neighbours = {0};
    int64_t end = 0;
    npu_sort_tenants(tenants, count);
    for (npu_tenant *tenant = tenants; tenant < tenants + count; tenant++) {
        int32_t first = tenant->first_op / STRETCH;
        int32_t last = tenant->last_op / STRETCH;
        neighbours.count = 0;
        for (int32_t s = first; s <= last; s++) {
            for (size_t i = 0; i < stretches[s].count; i++) {
                const npu_tenant *other = stretches[s].items[i];
                if (other->first_op <= tenant->last_op && tenant->first_op <= other->last_op &&
                    s == npu_max(first, other->first_op / STRETCH))
                    NPU_PUSH(scope, &neighbours, other);
            }
        }
        tenant->address = lowest_gap(&neighbours, tenant->bytes);
        if (tenant->address + tenant->bytes > limit) {
            tenant->address = -1;
            continue;
        }
        end = npu_max(end, tenant->address + tenant->bytes);
        for (int32_t s = first; s <= last; s++)
            NPU_PUSH(scope, &stretches[s], (const npu_tenant *)tenant);
    }
    return end;
}
