#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/math.h"
#include "image/image.h"
#include "image/tensor.h"

typedef struct {
    npu_scope *scope;
    const char *key, *value;
} assignment;

static _Noreturn void refuse(const assignment *job, const char *expected)
{
    npu_throw(job->scope, NPU_ERR_INVALID, "%s is '%s'; expected %s", job->key, job->value,
              expected);
}

/* `words` end with NULL. */
static int choose(const assignment *job, const char *const *words, const char *expected)
{
    for (int i = 0; words[i]; i++)
        if (npu_same_name(job->value, words[i]))
            return i;
    refuse(job, expected);
}

/* A number or a quotient such as 1/255, and what follows it. NULL if there is none. */
static const char *read_quotient(const char *text, double *value)
{
    double divisor = 1;
    text = npu_read_real(text + strspn(text, " "), value);
    if (text && *text == '/')
        text = npu_read_real(text + 1, &divisor);
    if (!text)
        return NULL;
    *value /= divisor;
    return isfinite(*value) ? text + strspn(text, " ") : NULL;
}

static npu_by_channel read_list(const assignment *job, bool may_be_zero)
{
    npu_by_channel list = {0};
    const char *next = job->value;
    do {
        next = read_quotient(next, &list.values[list.count]);
        if (next && !may_be_zero && list.values[list.count] == 0)
            refuse(job, "numbers other than 0");
    } while (++list.count < NPU_MAX_CHANNELS && next && *next == ',' && *++next);
    if (!next || *next || list.count == 2)
        refuse(job, "a number, or one for each channel, such as 1/255 or 0.485,0.456,0.406");
    return list;
}

static void set_fit(const assignment *job, npu_image_settings *settings)
{
    static const char expected[] = "stretch, crop, crop:SHARE (0.01 to 1), pad or none";
    static const char prefix[] = "crop:";
    double share = 0;
    bool has_share = strncmp(job->value, prefix, strlen(prefix)) == 0;
    const char *rest = has_share ? read_quotient(job->value + strlen(prefix), &share) : "";
    if (!rest || *rest || (has_share && !(share >= 0.01 && share <= 1)))
        refuse(job, expected);
    static const char *const fits[] = {"stretch", "crop", "pad", "none", NULL};
    settings->fit = has_share ? NPU_FIT_CROP : (npu_image_fit)choose(job, fits, expected);
    settings->crop_share = share;
}

void npu_image_set(npu_scope *scope, npu_image_settings *settings, const char *key,
                   const char *value)
{
    enum { RESIZE, FILTER, LAYOUT, CHANNELS, SCALE, MEAN, STD };
    static const char *const keys[] = {"image_resize",   "image_filter", "image_layout",
                                       "image_channels", "image_scale",  "image_mean",
                                       "image_std"};
    static const char *const filters[] = {"bilinear", "bicubic", "nearest", NULL};
    static const char *const layouts[] = {"auto", "nchw", "nhwc", NULL};
    static const char *const orders[] = {"rgb", "bgr", NULL};
    const assignment *job = &(assignment){scope, key, value};
    size_t which = 0;
    while (which < NPU_COUNT(keys) && !npu_same_name(key, keys[which]))
        which++;
    switch (which) {
    case RESIZE: set_fit(job, settings); break;
    case FILTER: settings->filter = choose(job, filters, "bilinear, bicubic or nearest"); break;
    case LAYOUT: settings->layout = choose(job, layouts, "nchw, nhwc or auto"); break;
    case CHANNELS: settings->is_bgr = choose(job, orders, "rgb or bgr"); break;
    case SCALE: settings->scale = read_list(job, false); break;
    case MEAN: settings->mean = read_list(job, true); break;
    case STD: settings->std = read_list(job, false); break;
    default: npu_check(scope, npu_fail_unknown_key(scope->err, key, keys, NPU_COUNT(keys))); return;
    }
    settings->first_set = settings->first_set ? settings->first_set : keys[which];
}
