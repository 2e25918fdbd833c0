#include "runs/sampling.h"

#include <math.h>

enum { FIRST_PARTS = 3, FEW_CALLS = 12, FEW_INSTRUCTIONS = 8000000 };

/* A cost that rises by at most this between two calls is then within 0.5%, however it rises. */
#define MOST_CHANGE 0.01
/* From the line between them, at a call that tests whether it only rises. */
#define MOST_DEVIATION 0.002
/* Where that call lies. No period of the tiles is in step with the golden ratio. */
#define PROBE 0.382

typedef struct {
    const npu_call_series *series;
    int64_t first, last;
    const npu_call *before, *after;
    int64_t *skipped;
} interval;

bool npu_is_long_series(const npu_call *first, int64_t count)
{
    const npu_profile *profile = &first->profile;
    double instructions = 0;
    for (size_t i = 0; i < profile->core_count * profile->region_count; i++)
        instructions += (double)profile->regions[i].activity.count[NPU_COUNT_INSTRUCTIONS];
    return count > FEW_CALLS && instructions * (double)count > FEW_INSTRUCTIONS;
}

static bool is_on_line(double before, double probe, double after, double along)
{
    return fabs(after - before) <= MOST_CHANGE * before &&
           fabs(before + along * (after - before) - probe) <= MOST_DEVIATION * probe;
}

static bool is_smooth(const npu_step_record *a, const npu_step_record *probe,
                      const npu_step_record *b, double along)
{
    return is_on_line((double)a->cycles, (double)probe->cycles, (double)b->cycles, along) &&
           is_on_line(a->energy_mj, probe->energy_mj, b->energy_mj, along) &&
           is_on_line((double)a->ext_rd_bytes, (double)probe->ext_rd_bytes, (double)b->ext_rd_bytes,
                      along);
}

static void skip(npu_scope *scope, void *user)
{
    const interval *gap = user;
    npu_tally_add_between(scope, gap->series->tally, gap->before, gap->after,
                          gap->last - gap->first - 1);
    *gap->skipped += gap->last - gap->first - 1;
}

/* Adds the calls between the interval's ends. */
static void refine(npu_scope *scope, void *user)
{
    const interval *whole = user;
    int64_t length = whole->last - whole->first;
    if (length < 2)
        return;
    interval left = *whole, right = *whole;
    left.last = right.first = whole->first + llround(PROBE * (double)length);
    npu_call probe = whole->series->simulate(scope, whole->series->user, left.last);
    left.after = right.before = &probe;
    bool smooth = is_smooth(&whole->before->step, &probe.step, &whole->after->step,
                            (double)(left.last - left.first) / (double)length);
    npu_check(scope, npu_scope_run(NULL, scope->err, smooth ? skip : refine, &left));
    npu_tally_add(scope, whole->series->tally, &probe);
    npu_check(scope, npu_scope_run(NULL, scope->err, smooth ? skip : refine, &right));
}

int64_t npu_sample_series(npu_scope *scope, const npu_call_series *series, const npu_call *first)
{
    npu_call ends[FIRST_PARTS + 1] = {*first};
    int64_t skipped = 0;
    interval part = {series, .skipped = &skipped};
    for (int i = 1; i <= FIRST_PARTS; i++) {
        part.first = part.last;
        part.last = (series->count - 1) * i / FIRST_PARTS;
        ends[i] = series->simulate(scope, series->user, part.last);
        part.before = &ends[i - 1];
        part.after = &ends[i];
        npu_check(scope, npu_scope_run(NULL, scope->err, refine, &part));
        npu_tally_add(scope, series->tally, &ends[i]);
    }
    return skipped;
}
