/* A binary tree over the addresses, so that the work does not grow with the tensors that are live.
 */
#include "compiler/backend/skyline.h"

#include <stdbool.h>

#include "base/math.h"

struct npu_stretch {
    npu_stretch *halves;          /* two; NULL if all its bytes are free from one task */
    int64_t earliest, latest;     /* of the tasks from which they are free */
    int64_t lead, trail, longest; /* runs of bytes that are not held */
};

/* The addresses of a stretch. */
typedef struct {
    int64_t begin, end;
} bounds;

static bounds half_of(bounds whole, int half)
{
    int64_t middle = (whole.begin + whole.end) / 2;
    return half ? (bounds){middle, whole.end} : (bounds){whole.begin, middle};
}

static bool meet(bounds a, bounds b)
{
    return a.begin < b.end && b.begin < a.end;
}

static bool covers(bounds outer, bounds inner)
{
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

static npu_stretch level(int64_t bytes, int64_t free_from)
{
    int64_t run = free_from == NPU_HELD ? 0 : bytes;
    return (npu_stretch){NULL, free_from, free_from, run, run, run};
}

static void split(npu_skyline *skyline, npu_stretch *stretch, int64_t half_bytes)
{
    npu_stretch *halves = skyline->spare;
    if (halves)
        skyline->spare = halves->halves;
    else
        halves = NPU_NEW(skyline->scope, npu_stretch, 2);
    halves[0] = halves[1] = level(half_bytes, stretch->latest);
    stretch->halves = halves;
}

static void recycle(npu_skyline *skyline, npu_stretch *halves)
{
    if (!halves)
        return;
    recycle(skyline, halves[0].halves);
    recycle(skyline, halves[1].halves);
    halves->halves = skyline->spare;
    skyline->spare = halves;
}

static void summarize(npu_stretch *stretch, int64_t half_bytes)
{
    const npu_stretch *low = &stretch->halves[0], *high = &stretch->halves[1];
    stretch->earliest = npu_min(low->earliest, high->earliest);
    stretch->latest = npu_max(low->latest, high->latest);
    stretch->lead = low->lead + (low->lead == half_bytes ? high->lead : 0);
    stretch->trail = high->trail + (high->trail == half_bytes ? low->trail : 0);
    stretch->longest = npu_max(npu_max(low->longest, high->longest), low->trail + high->lead);
}

static void set(npu_skyline *skyline, npu_stretch *stretch, bounds own, bounds changed,
                int64_t free_from)
{
    int64_t bytes = own.end - own.begin;
    if (!covers(changed, own)) {
        if (!stretch->halves)
            split(skyline, stretch, bytes / 2);
        for (int half = 0; half < 2; half++)
            if (meet(half_of(own, half), changed))
                set(skyline, &stretch->halves[half], half_of(own, half), changed, free_from);
        summarize(stretch, bytes / 2);
        if (stretch->earliest != stretch->latest)
            return;
    }
    recycle(skyline, stretch->halves);
    *stretch = level(bytes, free_from);
}

void npu_skyline_set(npu_skyline *skyline, int64_t begin, int64_t bytes, int64_t free_from)
{
    bounds all = {0, skyline->bytes}, changed = {begin, begin + bytes};
    if (bytes && meet(all, changed))
        set(skyline, skyline->whole, all, changed, free_from);
}

npu_skyline npu_skyline_start(npu_scope *scope, int64_t bytes)
{
    npu_skyline skyline = {.scope = scope,
                           .whole = NPU_NEW(scope, npu_stretch, 1),
                           .bytes = 2LL << npu_log2((uint64_t)bytes)};
    *skyline.whole = level(skyline.bytes, NPU_HELD);
    npu_skyline_set(&skyline, 0, bytes, 0);
    return skyline;
}

static int64_t latest_in(const npu_stretch *stretch, bounds own, bounds asked)
{
    if (!meet(own, asked))
        return 0;
    if (!stretch->halves || covers(asked, own))
        return stretch->latest;
    return npu_max(latest_in(&stretch->halves[0], half_of(own, 0), asked),
                   latest_in(&stretch->halves[1], half_of(own, 1), asked));
}

int64_t npu_skyline_free_from(const npu_skyline *skyline, int64_t begin, int64_t bytes)
{
    bounds all = {0, skyline->bytes}, asked = {begin, begin + bytes};
    return npu_max(skyline->horizon, bytes ? latest_in(skyline->whole, all, asked) : 0);
}

/* For the lowest place that is free before a task. None starts below `begin`. */
typedef struct {
    int64_t begin, bytes, before;
} search;

/* True if the place ends within the stretch. */
static bool scan(search *s, const npu_stretch *stretch, bounds own)
{
    if (own.end <= s->begin)
        return false;
    if (stretch->latest < s->before)
        return own.end - s->begin >= s->bytes;
    if (stretch->earliest >= s->before) {
        s->begin = own.end;
        return false;
    }
    if (stretch->latest == NPU_HELD && stretch->longest < s->bytes &&
        own.begin + stretch->lead - s->begin < s->bytes)
        s->begin = npu_max(s->begin, own.end - stretch->trail);
    return scan(s, &stretch->halves[0], half_of(own, 0)) ||
           scan(s, &stretch->halves[1], half_of(own, 1));
}

npu_roof npu_skyline_find(const npu_skyline *skyline, int64_t bytes, int64_t of_use_from)
{
    return npu_skyline_find_above(skyline, 0, bytes, of_use_from);
}

npu_roof npu_skyline_find_above(const npu_skyline *skyline, int64_t floor, int64_t bytes,
                                int64_t of_use_from)
{
    int64_t soonest = npu_max(skyline->horizon, of_use_from);
    bounds all = {0, skyline->bytes};
    npu_roof best = {floor, bytes ? NPU_HELD : soonest};
    /* Where there is room to spare, this saves trying ever sooner places. */
    search at_once = {0, bytes, soonest + 1};
    if (bytes && scan(&at_once, skyline->whole, all))
        return (npu_roof){at_once.begin, soonest};
    while (best.free_from > soonest) {
        search s = {best.begin, bytes, best.free_from};
        if (!scan(&s, skyline->whole, all))
            break;
        best =
            (npu_roof){s.begin, npu_max(soonest, npu_skyline_free_from(skyline, s.begin, bytes))};
    }
    return best;
}
