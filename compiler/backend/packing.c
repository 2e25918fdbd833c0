#include "compiler/backend/packing.h"

#include <stdlib.h>

#include "base/math.h"
#include "compiler/backend/range_set.h"

enum { MAX_LEVELS = 32 };

/* The ops are the leaves of a binary tree, in which node n has the children 2n and 2n + 1. The
 * addresses that are taken merge into few ranges, however many tenants there are. */
typedef struct {
    npu_range_set throughout; /* by tenants that span these ops, but not all of the parent's */
    npu_range_set ever;       /* by those, and by any that begin or end here */
} period;

typedef struct {
    npu_tenant *tenants;
    size_t count, leaves;
    int64_t limit, end;
    period *periods;
} packer;

/* The fewest nodes whose ops make up a tenant's life. */
typedef struct {
    size_t nodes[2 * MAX_LEVELS];
    int count;
} cover;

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

static void find_cover(cover *life, const npu_tenant *tenant, size_t leaves)
{
    life->count = 0;
    for (size_t low = leaves + (size_t)tenant->first_op, end = leaves + (size_t)tenant->last_op + 1;
         low < end; low /= 2, end /= 2) {
        if (low % 2)
            life->nodes[life->count++] = low++;
        if (end % 2)
            life->nodes[life->count++] = --end;
    }
}

/* The end of the addresses from `from` on that are taken without a break, in `own` or throughout a
 * node above. Where the pieces alternate between those, `own` gets the whole, for the next time. */
static int64_t run_end(npu_scope *scope, const packer *p, npu_range_set *own, size_t node,
                       int64_t from)
{
    do
        node /= 2;
    while (node && !p->periods[node].throughout.count);
    int64_t end = npu_range_set_gap(own, from, 1);
    int rounds = 0;
    for (int64_t above = -1; node && end > above; rounds++) {
        above = run_end(scope, p, &p->periods[node].throughout, node, end);
        end = npu_range_set_gap(own, above, 1);
    }
    if (rounds > 1)
        npu_range_set_add(scope, own, (npu_range){from, end});
    return end;
}

/* `from`, if the tenant fits there, or else a higher address below which it does not. */
static int64_t next_candidate(const packer *p, const npu_tenant *tenant, const cover *life,
                              int64_t from)
{
    for (int i = 0; i < life->count; i++)
        from = npu_range_set_gap(&p->periods[life->nodes[i]].ever, from, tenant->bytes);
    for (size_t first = p->leaves + (size_t)tenant->first_op,
                last = p->leaves + (size_t)tenant->last_op;
         first; first /= 2, last /= 2) {
        from = npu_range_set_gap(&p->periods[first].throughout, from, tenant->bytes);
        if (last != first)
            from = npu_range_set_gap(&p->periods[last].throughout, from, tenant->bytes);
    }
    return from;
}

/* It stops looking once it is past the limit. */
static int64_t lowest_gap(npu_scope *scope, const packer *p, const npu_tenant *tenant,
                          const cover *life)
{
    for (int64_t address = 0;;) {
        int64_t next = next_candidate(p, tenant, life, address);
        if (next == address || next + tenant->bytes > p->limit)
            return next;
        address = next;
        for (int i = life->count; i-- > 0;)
            address = run_end(scope, p, &p->periods[life->nodes[i]].ever, life->nodes[i], address);
    }
}

static void take(npu_scope *scope, const packer *p, const npu_tenant *tenant, const cover *life)
{
    npu_range range = {tenant->address, tenant->address + tenant->bytes};
    const int32_t ends[] = {tenant->first_op, tenant->last_op};
    /* What another tenant gave a node, it gave all those above. */
    for (size_t i = 0; i < NPU_COUNT(ends); i++)
        for (size_t node = p->leaves + (size_t)ends[i];
             node && npu_range_set_add(scope, &p->periods[node].ever, range);)
            node /= 2;
    for (int i = 0; i < life->count; i++) {
        npu_range_set_add(scope, &p->periods[life->nodes[i]].throughout, range);
        npu_range_set_add(scope, &p->periods[life->nodes[i]].ever, range);
    }
}

static void pack(npu_scope *scope, void *user)
{
    packer *p = user;
    p->periods = NPU_NEW(scope, period, 2 * p->leaves);
    for (npu_tenant *tenant = p->tenants; tenant < p->tenants + p->count; tenant++) {
        cover life;
        find_cover(&life, tenant, p->leaves);
        tenant->address = lowest_gap(scope, p, tenant, &life);
        if (tenant->address + tenant->bytes > p->limit) {
            tenant->address = -1;
        } else if (tenant->bytes) {
            take(scope, p, tenant, &life);
            p->end = npu_max(p->end, tenant->address + tenant->bytes);
        }
    }
}

int64_t npu_pack(npu_scope *scope, npu_tenant *tenants, size_t count, size_t op_count,
                 int64_t limit)
{
    if (!count)
        return 0;
    npu_sort_tenants(tenants, count);
    packer p = {tenants, count, .leaves = (size_t)1 << npu_log2(2 * op_count - 1), .limit = limit};
    npu_arena scratch = {0};
    npu_status status = npu_scope_run(&scratch, scope->err, pack, &p);
    npu_arena_free(&scratch);
    npu_check(scope, status);
    return p.end;
}

const int64_t *npu_tenant_ceilings(npu_scope *scope, const npu_tenant *tenants, size_t count,
                                   size_t op_count)
{
    int64_t *ends = NPU_NEW(scope, int64_t, 2 * op_count);
    for (const npu_tenant *tenant = tenants; tenant < tenants + count; tenant++) {
        cover life;
        find_cover(&life, tenant, op_count);
        for (int i = 0; tenant->address >= 0 && i < life.count; i++)
            ends[life.nodes[i]] = npu_max(ends[life.nodes[i]], tenant->address + tenant->bytes);
    }
    for (size_t node = 2; node < 2 * op_count; node++)
        ends[node] = npu_max(ends[node], ends[node / 2]);
    return ends + op_count;
}
