#include "image/resize.h"

#include <math.h>

#include "base/math.h"

enum { ALPHA = 3 };

/* What one resized pixel is made of. */
typedef struct {
    int64_t first, count;
    float *weights;
} taps;

static double kernel(npu_image_filter filter, double x)
{
    x = fabs(x);
    if (filter == NPU_BILINEAR)
        return fmax(0, 1 - x);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/* Shrinking widens the kernel, so that every pixel counts. */
static taps taps_of(npu_scope *scope, int64_t index, int64_t size, int64_t resized,
                    npu_image_filter filter)
{
    double ratio = (double)size / (double)resized, width = fmax(ratio, 1);
    double centre = ((double)index + 0.5) * ratio;
    double support = width * (filter == NPU_BICUBIC ? 2 : 1);
    if (filter == NPU_NEAREST)
        return (taps){npu_min((int64_t)centre, size - 1), 1,
                      npu_copy(scope, &(float){1}, 1, sizeof(float))};
    taps t = {.first = npu_max((int64_t)(centre - support + 0.5), 0)};
    t.count = npu_min((int64_t)(centre + support + 0.5), size) - t.first;
    t.weights = NPU_NEW(scope, float, (size_t)t.count);
    double total = 0;
    for (int64_t i = 0; i < t.count; i++)
        total += t.weights[i] =
            (float)kernel(filter, ((double)(t.first + i) + 0.5 - centre) / width);
    for (int64_t i = 0; i < t.count; i++)
        t.weights[i] = (float)(t.weights[i] / total);
    return t;
}

static const taps *axis_taps(npu_scope *scope, int64_t size, npu_image_window window,
                             npu_image_filter filter)
{
    taps *all = NPU_NEW(scope, taps, (size_t)window.count);
    for (int64_t i = 0; i < window.count; i++)
        if (window.first + i >= 0 && window.first + i < window.resized)
            all[i] = taps_of(scope, window.first + i, size, window.resized, filter);
    return all;
}

/* An 8-bit image stays one after each step. */
static float settle(const npu_image *image, float level)
{
    level = fminf(fmaxf(level, 0), UINT8_MAX);
    return image->is_deep ? level : (float)(int)(level + 0.5F);
}

static float stored_level(const npu_image *image, int64_t pixel, int channel)
{
    const uint8_t *at = image->samples + ((pixel * image->channels + channel) << image->is_deep);
    return image->is_deep ? (float)(at[0] << 8 | at[1]) / 257 : (float)*at;
}

static float level_of(const npu_image *image, int64_t pixel, int channel)
{
    if (channel == ALPHA)
        return image->channels % 2 ? UINT8_MAX : stored_level(image, pixel, image->channels - 1);
    if (image->channels < 3)
        return stored_level(image, pixel, 0);
    if (channel != NPU_CHANNEL_LUMA)
        return stored_level(image, pixel, channel);
    return settle(image, 0.299F * stored_level(image, pixel, 0) +
                             0.587F * stored_level(image, pixel, 1) +
                             0.114F * stored_level(image, pixel, 2));
}

/* One row of the image, resized across. `wide` has room for the row as it is. */
static void narrow_row(float *narrow, float *wide, const npu_image *image, int channel, int64_t row,
                       const taps *across, int64_t count)
{
    for (int64_t i = 0; i < image->width; i++)
        wide[i] = level_of(image, row * image->width + i, channel);
    for (int64_t i = 0; i < count; i++) {
        float sum = 0;
        for (int64_t tap = 0; tap < across[i].count; tap++)
            sum += across[i].weights[tap] * wide[across[i].first + tap];
        narrow[i] = settle(image, sum);
    }
}

/* Each row goes straight into the sums that use it, so a tall image needs no memory of its own. */
float *npu_image_resample(npu_scope *scope, const npu_image *image, int channel, npu_image_window x,
                          npu_image_window y, npu_image_filter filter)
{
    float *levels = npu_alloc(scope, (size_t)y.count, (size_t)x.count * sizeof(float));
    const taps *across = axis_taps(scope, image->width, x, filter);
    const taps *down = axis_taps(scope, image->height, y, filter);
    float *wide = NPU_NEW(scope, float, (size_t)image->width);
    float *narrow = NPU_NEW(scope, float, (size_t)x.count);
    /* The resized rows from `first` up to `end` use this row. Padding has no taps. */
    for (int64_t row = 0, first = 0, end = 0; row < image->height; row++) {
        while (end < y.count && down[end].first <= row)
            end++;
        while (first < end && down[first].first + down[first].count <= row)
            first++;
        if (first < end)
            narrow_row(narrow, wide, image, channel, row, across, x.count);
        for (int64_t r = first; r < end && down[r].count; r++)
            for (int64_t i = 0; i < x.count; i++)
                levels[r * x.count + i] += down[r].weights[row - down[r].first] * narrow[i];
    }
    for (int64_t i = 0; i < y.count * x.count; i++)
        levels[i] = settle(image, levels[i]);
    return levels;
}
