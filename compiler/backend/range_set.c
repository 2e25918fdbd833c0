#include "compiler/backend/range_set.h"

#include "base/math.h"

/* The first range that ends at `address` or above. */
static uint32_t first_reaching(const npu_range_set *set, int64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = set->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (set->ranges[middle].end < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Most sets never hold a second range, so they start smaller than an NPU_VEC. */
static void grow(npu_scope *scope, npu_range_set *set)
{
    set->capacity = 2 * set->capacity + 1;
    npu_range *larger = NPU_NEW(scope, npu_range, set->capacity);
    for (uint32_t i = 0; i < set->count; i++)
        larger[i] = set->ranges[i];
    set->ranges = larger;
}

bool npu_range_set_add(npu_scope *scope, npu_range_set *set, npu_range range)
{
    uint32_t first = first_reaching(set, range.begin), end = first;
    for (; end < set->count && set->ranges[end].begin <= range.end; end++) {
        npu_range old = set->ranges[end];
        if (old.begin <= range.begin && range.end <= old.end)
            return false;
        range = (npu_range){npu_min(range.begin, old.begin), npu_max(range.end, old.end)};
    }
    if (end == first && set->count == set->capacity)
        grow(scope, set);
    if (end != first + 1)
        memmove(set->ranges + first + 1, set->ranges + end, (set->count - end) * sizeof range);
    set->ranges[first] = range;
    set->count = first + 1 + (set->count - end);
    return true;
}

int64_t npu_range_set_gap(const npu_range_set *set, int64_t from, int64_t bytes)
{
    for (uint32_t i = first_reaching(set, from + 1);
         i < set->count && set->ranges[i].begin - from < bytes; i++)
        from = set->ranges[i].end;
    return from;
}
