/* Fits an image to an input: its layout, its size and its numbers. */
#include "image/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "image/resize.h"

typedef struct {
    npu_scope *scope;
    const npu_image *image;
    const char *path;
    const npu_image_settings *settings;
    const npu_tensor *input;
    npu_tensor tensor;
    int64_t samples, channels, height, width;
    bool channels_last;
} fitting;

static _Noreturn void refuse(const fitting *f, const char *why)
{
    npu_throw(f->scope, NPU_ERR_INVALID, "%s: input '%s' is %s %s, %s", f->path, f->input->name,
              npu_dtype_name(f->input->type), npu_shape_text(&f->input->shape).text, why);
}

static bool counts_channels(int64_t size)
{
    return size == 1 || size == 3 || size == 4;
}

static bool has_channels_last(const fitting *f, const int64_t *last_three)
{
    npu_image_layout layout = f->settings->layout;
    bool first = counts_channels(last_three[0]), last = counts_channels(last_three[2]);
    if (layout == NPU_LAYOUT_AUTO && first != last)
        return last;
    if (layout == NPU_LAYOUT_AUTO && (first || last_three[0] < 0 || last_three[2] < 0))
        refuse(f, "so its layout is not clear; give --image-layout nchw or nhwc");
    int64_t channels = last_three[layout == NPU_CHANNELS_LAST ? 2 : 0];
    if (channels >= 0 && !counts_channels(channels))
        refuse(f, layout ? "which in that layout does not have 1, 3 or 4 channels"
                         : "which does not have an image's 1, 3 or 4 channels");
    return layout == NPU_CHANNELS_LAST;
}

static int64_t fix(int64_t *dim, int64_t otherwise)
{
    return *dim = *dim < 0 ? otherwise : *dim;
}

static void choose_shape(fitting *f)
{
    npu_shape *shape = &f->tensor.shape;
    if (shape->rank < 0)
        refuse(f, "so give it a shape with --shape");
    if (shape->rank < 2 || shape->rank > 4)
        refuse(f, "but an image needs a height and a width, and at most channels and a batch too");
    int64_t *end = shape->dims + shape->rank;
    f->samples = shape->rank == 4 ? fix(shape->dims, 1) : 1;
    f->channels_last = shape->rank > 2 && has_channels_last(f, end - 3);
    f->channels = shape->rank == 2 ? 1 : fix(f->channels_last ? end - 1 : end - 3, 3);
    f->height = fix(end - 2 - f->channels_last, f->image->height);
    f->width = fix(end - 1 - f->channels_last, f->image->width);
    if (npu_tensor_bytes(NPU_F64, shape) <= 0)
        refuse(f, "which holds no image");
}

static npu_image_window window(const fitting *f, int64_t size, int64_t wanted)
{
    const npu_image_settings *settings = f->settings;
    double across = (double)f->width / (double)f->image->width;
    double down = (double)f->height / (double)f->image->height;
    if (settings->fit == NPU_FIT_NONE && size != wanted)
        refuse(f, npu_format(f->scope,
                             "but the image is %" PRId64 " high and %" PRId64
                             " wide, and --image-resize is none",
                             f->image->height, f->image->width));
    if (settings->fit == NPU_FIT_PAD) {
        int64_t resized = npu_max(1, llrint((double)size * fmin(across, down)));
        return (npu_image_window){resized, -((wanted - resized) / 2), wanted};
    }
    if (settings->fit != NPU_FIT_CROP)
        return (npu_image_window){wanted, 0, wanted};
    /* As torchvision rounds: the side that decides first, and then the other. */
    double share = settings->crop_share > 0 ? settings->crop_share : 1, slack = 1e-9;
    double ratio = across > down
                       ? floor((double)f->width / share + slack) / (double)f->image->width
                       : floor((double)f->height / share + slack) / (double)f->image->height;
    int64_t resized = npu_max(wanted, (int64_t)((double)size * ratio + slack));
    return (npu_image_window){resized, llrint((double)(resized - wanted) / 2), wanted};
}

static double setting(const fitting *f, const npu_by_channel *list, int channel, double otherwise)
{
    if (list->count > 1 && list->count != f->channels)
        refuse(f, npu_format(f->scope, "but a scale, mean or std has %d channels", list->count));
    return list->count ? list->values[list->count > 1 ? channel : 0] : otherwise;
}

static void store(const fitting *f, int64_t index, double value)
{
    npu_dtype type = f->tensor.type;
    if (type == NPU_F32) {
        ((float *)f->tensor.data)[index] = (float)value;
        return;
    }
    int64_t whole = llrint(fmin(fmax(value, (double)npu_max(npu_dtype_min(type), INT32_MIN)),
                                (double)npu_min(npu_dtype_max(type), INT32_MAX)));
    npu_convert_elements((char *)f->tensor.data + index * npu_dtype_bytes(type), type, &whole,
                         NPU_I64, 1);
}

static void fill_channel(const fitting *f, int channel)
{
    const npu_image_settings *s = f->settings;
    bool is_float = f->tensor.type == NPU_F32;
    double scale = setting(f, &s->scale, channel, is_float ? 1.0 / UINT8_MAX : 1);
    double mean = setting(f, &s->mean, channel, f->tensor.type == NPU_I8 ? -INT8_MIN : 0);
    double std = setting(f, &s->std, channel, 1);
    if (is_float && !s->scale.count && mean > 1)
        refuse(f, npu_format(f->scope,
                             "so pixels are scaled to between 0 and 1, but the mean is %g; for "
                             "pixels up to 255, add --image-scale 1",
                             mean));
    int source = f->channels == 1           ? NPU_CHANNEL_LUMA
                 : s->is_bgr && channel < 3 ? 2 - channel
                                            : channel;
    const float *levels =
        npu_image_resample(f->scope, f->image, source, window(f, f->image->width, f->width),
                           window(f, f->image->height, f->height), s->filter);
    int64_t pixels = f->height * f->width;
    for (int64_t i = 0; i < pixels; i++)
        store(f, f->channels_last ? i * f->channels + channel : channel * pixels + i,
              (levels[i] * scale - mean) / std);
}

npu_tensor npu_image_tensor(npu_scope *scope, const npu_image *image, const char *path,
                            const npu_image_settings *settings, const npu_tensor *input)
{
    fitting f = {scope, image, path, settings, input, .tensor = *input};
    if (input->type == NPU_BOOL)
        refuse(&f, "which cannot hold pixels");
    choose_shape(&f);
    f.tensor.type = npu_dtype_is_float(input->type) ? NPU_F32 : input->type;
    size_t sample = (size_t)(f.channels * f.height * f.width * npu_dtype_bytes(f.tensor.type));
    f.tensor.data = npu_alloc(scope, (size_t)f.samples, sample);
    for (int channel = 0; channel < f.channels; channel++)
        fill_channel(&f, channel);
    for (size_t i = 1; i < (size_t)f.samples; i++)
        memcpy((char *)f.tensor.data + i * sample, f.tensor.data, sample);
    return f.tensor;
}
