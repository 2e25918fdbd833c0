#include "compiler/backend/skyline.h"

#include "base/math.h"

npu_skyline npu_skyline_start(npu_scope *scope, int64_t bytes)
{
    npu_skyline skyline = {.scope = scope};
    NPU_PUSH(scope, &skyline.roofs, (npu_roof){0, 0});
    NPU_PUSH(scope, &skyline.roofs, (npu_roof){bytes, NPU_HELD});
    return skyline;
}

static void extend(npu_skyline *skyline, int64_t begin, int64_t free_from)
{
    size_t count = skyline->roofs.count;
    free_from = npu_max(free_from, skyline->horizon);
    if (!count || skyline->roofs.items[count - 1].free_from != free_from)
        NPU_PUSH(skyline->scope, &skyline->roofs, (npu_roof){begin, free_from});
}

void npu_skyline_set(npu_skyline *skyline, int64_t begin, int64_t bytes, int64_t free_from)
{
    __typeof__(skyline->roofs) old = skyline->roofs;
    skyline->roofs = skyline->spare;
    skyline->roofs.count = 0;
    skyline->spare = old;
    int64_t end = begin + bytes;
    for (size_t i = 0; i < old.count; i++) {
        npu_roof roof = old.items[i];
        int64_t roof_end = i + 1 < old.count ? old.items[i + 1].begin : INT64_MAX;
        if (roof.begin < begin)
            extend(skyline, roof.begin, roof.free_from);
        if (bytes && roof.begin <= begin && begin < roof_end)
            extend(skyline, begin, free_from);
        if (roof_end > end)
            extend(skyline, npu_max(roof.begin, end), roof.free_from);
    }
}

npu_roof npu_skyline_find(const npu_skyline *skyline, int64_t bytes, int64_t of_use_from)
{
    const npu_roof *roofs = skyline->roofs.items;
    npu_roof best = {0, NPU_HELD};
    for (size_t i = 0; i < skyline->roofs.count; i++) {
        int64_t free_from = npu_max(skyline->horizon, of_use_from);
        for (size_t j = i; j < skyline->roofs.count && roofs[j].begin < roofs[i].begin + bytes &&
                           free_from < best.free_from;
             j++)
            free_from = npu_max(free_from, roofs[j].free_from);
        if (free_from < best.free_from)
            best = (npu_roof){roofs[i].begin, free_from};
    }
    return best;
}
