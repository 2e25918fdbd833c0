#include "compiler/convert/ranges.h"

#include <float.h>
#include <math.h>

#include "base/elements.h"
#include "base/json.h"
#include "base/math.h"
#include "base/simd.h"

typedef struct {
    const cJSON *root;
    npu_range_file *file;
    const char *tensor; /* being read */
} reading;

/* ONNX Runtime writes a number as {"data": [x], "dtype": ...}. */
static double read_bound(npu_scope *scope, const cJSON *item)
{
    if (npu_json_member(item, "data"))
        item = npu_json_member(item, "data");
    while (cJSON_IsArray(item) && cJSON_GetArraySize(item) == 1)
        item = item->child;
    double number = NAN;
    if (npu_json_number(&number, item, scope->err) != NPU_OK || !(fabs(number) <= FLT_MAX))
        npu_throw(scope, NPU_ERR_INVALID, "a bound is %s; expected one finite float32 number",
                  cJSON_IsString(item)   ? npu_format(scope, "'%s'", item->valuestring)
                  : cJSON_IsNumber(item) ? "too large"
                                         : npu_json_kind(item));
    return number;
}

static const cJSON *either_member(const cJSON *object, const char *first, const char *second)
{
    return npu_json_member(object, npu_json_member(object, first) ? first : second);
}

static npu_interval read_range(npu_scope *scope, const cJSON *item)
{
    const cJSON *low = either_member(item, "lowest", "min");
    const cJSON *high = either_member(item, "highest", "max");
    if (cJSON_IsArray(item) && cJSON_GetArraySize(item) == 2) {
        low = item->child;
        high = low->next;
    }
    if (!low || !high)
        npu_throw(scope, NPU_ERR_INVALID, "found %s that is no range; expected [min, max]",
                  npu_json_kind(item));
    npu_interval range = {read_bound(scope, low), read_bound(scope, high)};
    if (range.low > range.high)
        npu_throw(scope, NPU_ERR_INVALID, "its min %g is above its max %g", range.low, range.high);
    return range;
}

static void read_ranges(npu_scope *scope, void *user)
{
    reading *job = user;
    const cJSON *map = job->root;
    /* Many a model has a tensor named "data". */
    if (cJSON_IsString(npu_json_member(map, "CLS")) && npu_json_member(map, "data"))
        map = npu_json_member(map, "data");
    if (!cJSON_IsObject(map))
        npu_throw(scope, NPU_ERR_INVALID,
                  "found %s; expected an object that maps each tensor's name to [min, max]",
                  npu_json_kind(map));
    for (const cJSON *item = map->child; item; item = item->next) {
        job->tensor = item->string;
        npu_interval range = read_range(scope, item);
        void **place = npu_names_place(scope, &job->file->by_name, item->string);
        if (*place)
            npu_throw(scope, NPU_ERR_INVALID, "it is given twice");
        *place = npu_copy(scope, &range, 1, sizeof range);
        NPU_PUSH(scope, &job->file->names, item->string);
    }
}

const npu_range_file *npu_ranges_load(npu_scope *scope, const char *path)
{
    reading job = {.file = NPU_NEW(scope, npu_range_file, 1)};
    job.file->path = npu_format(scope, "%s", path);
    npu_check(scope, npu_json_load(&job.root, path, scope->arena, scope->err));
    if (npu_scope_run(scope->arena, scope->err, read_ranges, &job) == NPU_OK)
        return job.file;
    if (job.tensor)
        npu_error_context(scope->err, "tensor '%s'", job.tensor);
    npu_check(scope, npu_error_context(scope->err, "%s", path));
    return NULL;
}

/* A bin is the upper half of a float's bits, so it is within 1% of its values at any magnitude, and
 * one pass is enough. */
enum { BIN_SHIFT = 16, BINS = 1 << (32 - BIN_SHIFT) };
#define SIGN_BIT 0x80000000U

struct npu_observer {
    double percentile;
    float low, high;
    uint64_t count;
    uint64_t *bins; /* in order of value; NULL for the 100th percentile */
};

npu_observer *npu_observer_new(npu_scope *scope, double percentile)
{
    npu_observer observer = {percentile, INFINITY, -INFINITY,
                             .bins = percentile < 100 ? NPU_NEW(scope, uint64_t, BINS) : NULL};
    return npu_copy(scope, &observer, 1, sizeof observer);
}

static uint32_t rank_of(float value)
{
    uint32_t bits = npu_float_bits(value);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static float value_of(uint32_t rank)
{
    return npu_bits_float(rank & SIGN_BIT ? rank & ~SIGN_BIT : ~rank);
}

enum { GROUP = 16 };

/* Sets `*taken` to the elements that it has observed, which are none unless all are finite. */
NPU_VECTORIZED(observe_groups,
               (npu_observer * observer, const float *values, int64_t count, int64_t *taken),
               (observer, values, count, taken))
{
    float low[GROUP], high[GROUP], flaws[GROUP] = {0};
    for (int i = 0; i < GROUP; i++) {
        low[i] = observer->low;
        high[i] = observer->high;
    }
    for (int64_t at = 0; at + GROUP <= count; at += GROUP) {
        for (int i = 0; i < GROUP; i++) {
            low[i] = values[at + i] < low[i] ? values[at + i] : low[i];
            high[i] = values[at + i] > high[i] ? values[at + i] : high[i];
            flaws[i] += values[at + i] * 0;
        }
    }
    for (int i = 0; i < GROUP; i++)
        if (flaws[i] != 0)
            return;
    for (int i = 0; i < GROUP; i++) {
        observer->low = fminf(observer->low, low[i]);
        observer->high = fmaxf(observer->high, high[i]);
    }
    *taken = count / GROUP * GROUP;
    observer->count += (uint64_t)*taken;
}

bool npu_observe(npu_observer *observer, npu_dtype type, const void *elements, int64_t count)
{
    bool has_nan = false;
    int64_t taken = 0;
    if (type == NPU_F32 && !observer->bins)
        observe_groups(observer, elements, count, &taken);
    for (int64_t i = taken; i < count; i++) {
        float value = type == NPU_F32 ? ((const float *)elements)[i]
                                      : (float)npu_element_value(elements, type, i);
        if (!isfinite(value)) {
            has_nan |= isnan(value) != 0;
            continue;
        }
        observer->low = value < observer->low ? value : observer->low;
        observer->high = value > observer->high ? value : observer->high;
        observer->count++;
        if (observer->bins)
            observer->bins[rank_of(value) >> BIN_SHIFT]++;
    }
    return has_nan;
}

/* The first bin, from one end, that is not wholly among the values left out. */
static uint32_t first_kept(const npu_observer *observer, int bin, int step)
{
    double left_out = (double)observer->count * (100 - observer->percentile) / 200;
    for (uint64_t seen = observer->bins[bin]; (double)seen <= left_out; seen += observer->bins[bin])
        bin += step;
    return (uint32_t)bin << BIN_SHIFT;
}

npu_interval npu_observed_range(const npu_observer *observer)
{
    if (!observer->count)
        return (npu_interval){0, 0};
    if (!observer->bins)
        return (npu_interval){observer->low, observer->high};
    uint32_t top = first_kept(observer, BINS - 1, -1) | ((1U << BIN_SHIFT) - 1);
    return (npu_interval){fmaxf(observer->low, value_of(first_kept(observer, 0, 1))),
                          fminf(observer->high, value_of(top))};
}
