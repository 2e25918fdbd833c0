/* Conversion goes through red, green and blue as floats from 0 to 255, and rounds once. */
#include <math.h>

#include "media/graph.h"

enum { CHANNEL_AXIS = 2 };

#define WHITE 255.0F
#define NO_CHROMA 128.0F
/* BT.601's shares of the luma. */
#define RED 0.299F
#define BLUE 0.114F
#define GREEN (1 - RED - BLUE)

typedef struct {
    npu_picture_term of[3];
} channels;

/* What the whole range of luma and of chroma is coded as. */
typedef struct {
    float black, luma_scale, chroma_scale;
} yuv_range;

static yuv_range range_of(gpnpu_pixel_format format)
{
    return format == GPNPU_PIXELS_YUV420 ? (yuv_range){16, 219 / WHITE, 224 / WHITE}
                                         : (yuv_range){0, 1, 1};
}

static npu_picture_term with(npu_graph *b, const char *type, npu_picture_term x, float value)
{
    return NPU_APPLY(b, type, x, npu_graph_number(b, value));
}

static npu_picture_term weighted_sum(npu_graph *b, channels x, const float weights[3], float offset)
{
    npu_picture_term sum = npu_graph_number(b, offset);
    for (int c = 0; c < 3; c++)
        if (weights[c] != 0)
            sum = NPU_APPLY(b, "Add", with(b, "Mul", x.of[c], weights[c]), sum);
    return sum;
}

static channels yuv_to_rgb(npu_graph *b, channels yuv, yuv_range range)
{
    float y = 1 / range.luma_scale;
    float u = 2 * (1 - BLUE) / range.chroma_scale, v = 2 * (1 - RED) / range.chroma_scale;
    const float rows[3][3] = {{y, 0, v}, {y, -u * BLUE / GREEN, -v * RED / GREEN}, {y, u, 0}};
    channels rgb;
    for (int c = 0; c < 3; c++) {
        float offset = -y * range.black - (rows[c][1] + rows[c][2]) * NO_CHROMA;
        npu_picture_term level = weighted_sum(b, yuv, rows[c], offset);
        rgb.of[c] = with(b, "Min", with(b, "Max", level, 0), WHITE);
    }
    return rgb;
}

static channels rgb_to_yuv(npu_graph *b, channels rgb, yuv_range range)
{
    float y = range.luma_scale;
    float u = range.chroma_scale / (2 * (1 - BLUE)), v = range.chroma_scale / (2 * (1 - RED));
    const float rows[3][3] = {{y * RED, y * GREEN, y * BLUE},
                              {-u * RED, -u * GREEN, u * (1 - BLUE)},
                              {v * (1 - RED), -v * GREEN, -v * BLUE}};
    channels yuv;
    for (int c = 0; c < 3; c++)
        yuv.of[c] = weighted_sum(b, rgb, rows[c], c ? NO_CHROMA : range.black);
    return yuv;
}

/* With the hue in sixths of a turn, a channel is full within one of its own hue, and least beyond
 * two. */
static channels hsv_to_rgb(npu_graph *b, channels hsv)
{
    npu_picture_term sixths = with(b, "Mul", hsv.of[0], 6 / WHITE);
    npu_picture_term chroma = NPU_APPLY(b, "Mul", with(b, "Mul", hsv.of[1], 1 / WHITE), hsv.of[2]);
    channels rgb;
    for (int c = 0; c < 3; c++) {
        npu_picture_term away =
            NPU_APPLY(b, "Abs", with(b, "Sub", sixths, c ? 2.0F * (float)c : 3));
        npu_picture_term lack =
            c ? with(b, "Sub", away, 1) : NPU_APPLY(b, "Sub", npu_graph_number(b, 2), away);
        lack = with(b, "Min", with(b, "Max", lack, 0), 1);
        rgb.of[c] = NPU_APPLY(b, "Sub", hsv.of[2], NPU_APPLY(b, "Mul", chroma, lack));
    }
    return rgb;
}

static channels rgb_to_hsv(npu_graph *b, channels rgb)
{
    const float tiny = 1e-6F; /* greys divide 0 by this */
    npu_picture_term most = npu_graph_apply(b, "Max", NPU_NAMES(rgb.of[0], rgb.of[1], rgb.of[2]));
    npu_picture_term chroma =
        NPU_APPLY(b, "Sub", most, NPU_APPLY(b, "Min", rgb.of[0], rgb.of[1], rgb.of[2]));
    npu_picture_term sixths = NULL, divisor = with(b, "Max", chroma, tiny);
    for (int c = 2; c >= 0; c--) {
        npu_picture_term lead = NPU_APPLY(b, "Sub", rgb.of[(c + 1) % 3], rgb.of[(c + 2) % 3]);
        npu_picture_term hue = with(b, "Add", NPU_APPLY(b, "Div", lead, divisor), 2.0F * (float)c);
        sixths = sixths ? NPU_APPLY(b, "Where", NPU_APPLY(b, "Equal", rgb.of[c], most), hue, sixths)
                        : hue;
    }
    npu_picture_term negative = with(b, "Less", sixths, 0);
    sixths = NPU_APPLY(b, "Where", negative, with(b, "Add", sixths, 6), sixths);
    npu_picture_term hue = with(b, "Mul", sixths, WHITE / 6);
    npu_picture_term saturation = NPU_APPLY(b, "Div", chroma, with(b, "Max", most, tiny));
    return (channels){{hue, with(b, "Mul", saturation, WHITE), most}};
}

/* Each chroma sample serves its four pixels. */
static npu_picture_term widen(npu_graph *b, npu_picture_term x, const npu_plane *plane,
                              const npu_plane *luma)
{
    x = NPU_APPLY(b, "Resize", x, "", "",
                  npu_graph_ints(b, NPU_DIMS(2 * plane->height, 2 * plane->width, 1)));
    return npu_graph_slice(b, npu_graph_slice(b, x, 0, 0, luma->height), 1, 0, luma->width);
}

/* The mean of each four pixels, or of those at an odd edge. */
static npu_picture_term halve(npu_graph *b, npu_picture_term x, const npu_plane *plane,
                              const npu_plane *luma)
{
    x = npu_graph_reshape(b, x, NPU_DIMS(1, 1, luma->height, luma->width));
    x = NPU_APPLY(b, "AveragePool", x);
    npu_set_dims(npu_latest(b), "kernel_shape", NPU_DIMS(2, 2));
    npu_set_dims(npu_latest(b), "strides", NPU_DIMS(2, 2));
    npu_set_dims(npu_latest(b), "pads", NPU_DIMS(0, 0, luma->height % 2, luma->width % 2));
    return npu_graph_reshape(b, x, NPU_DIMS(plane->height, plane->width, 1));
}

static npu_picture_term interleave(npu_graph *b, channels x, const npu_plane *plane)
{
    npu_picture_term planar = npu_graph_concat(b, 0, x.of[0], x.of[1], x.of[2]);
    planar = npu_graph_reshape(b, planar, NPU_DIMS(3, plane->height, plane->width));
    npu_picture_term pixels = NPU_APPLY(b, "Transpose", planar);
    npu_set_dims(npu_latest(b), "perm", NPU_DIMS(1, 2, 0));
    return pixels;
}

static channels read_rgb(npu_graph *b, const gpnpu_picture *picture)
{
    npu_planes layout = npu_picture_planes(b->scope, picture);
    npu_picture_term planes[NPU_MAX_PLANES];
    npu_graph_read(b, "source", &layout, planes);
    channels x;
    for (int c = 0; c < 3; c++) {
        int place = picture->format == GPNPU_PIXELS_BGR ? 2 - c : c;
        npu_picture_term bytes = planes[0];
        if (layout.count > 1 && c)
            bytes = widen(b, planes[c], &layout.planes[c], &layout.planes[0]);
        else if (layout.planes[0].channels > 1)
            bytes = npu_graph_slice(b, bytes, CHANNEL_AXIS, place, place + 1);
        x.of[c] = npu_graph_cast(b, bytes, NPU_F32);
    }
    if (layout.count > 1)
        return yuv_to_rgb(b, x, range_of(picture->format));
    return picture->format == GPNPU_PIXELS_HSV ? hsv_to_rgb(b, x) : x;
}

static void write_rgb(npu_graph *b, const gpnpu_picture *picture, channels x)
{
    npu_planes layout = npu_picture_planes(b->scope, picture);
    bool interleaved = layout.planes[0].channels > 1;
    if (!interleaved)
        x = rgb_to_yuv(b, x, range_of(picture->format));
    else if (picture->format == GPNPU_PIXELS_HSV)
        x = rgb_to_hsv(b, x);
    else if (picture->format == GPNPU_PIXELS_BGR)
        x = (channels){{x.of[2], x.of[1], x.of[0]}};
    for (int c = 0; c < 3; c++) {
        if (c && c < layout.count)
            x.of[c] = halve(b, x.of[c], &layout.planes[c], &layout.planes[0]);
        x.of[c] = npu_graph_round(b, x.of[c]);
    }
    if (interleaved)
        x.of[0] = interleave(b, x, &layout.planes[0]);
    npu_graph_write(b, &layout, x.of);
}

typedef struct {
    const gpnpu_picture *source;
    gpnpu_device_stream *stream;
    const gpnpu_picture *target; /* of a conversion; or else: */
    gpnpu_memory *tensor;
    const gpnpu_normalization *how;
} request;

static const char *build_conversion(npu_graph *b, const void *arguments)
{
    const request *call = arguments;
    if (call->source->format != call->target->format) {
        write_rgb(b, call->target, read_rgb(b, call->source));
        return "convert";
    }
    npu_planes layout = npu_picture_planes(b->scope, call->source);
    npu_picture_term planes[NPU_MAX_PLANES];
    npu_graph_read(b, "source", &layout, planes);
    npu_graph_write(b, &layout, planes);
    return "copy";
}

static void convert(npu_scope *scope, void *user)
{
    const request *call = user;
    const gpnpu_picture *source = call->source, *target = call->target;
    npu_check_picture(scope, source->memory->context, source, "the source");
    npu_check_picture(scope, source->memory->context, target, "the target");
    if (source->width != target->width || source->height != target->height)
        npu_throw(scope, NPU_ERR_INVALID, "the source is %s and the target %s; resize one first",
                  npu_picture_text(source).text, npu_picture_text(target).text);
    npu_graph_run(scope, build_conversion, call, source->memory, target->memory, call->stream);
}

gpnpu_status gpnpu_media_convert(const gpnpu_picture *target, const gpnpu_picture *source,
                                 gpnpu_device_stream *stream, gpnpu_error *err)
{
    return npu_picture_call(source, convert, &(request){source, stream, .target = target}, err);
}

static const char *build_normalization(npu_graph *b, const void *arguments)
{
    const request *call = arguments;
    const gpnpu_normalization *how = call->how;
    npu_planes layout = npu_picture_planes(b->scope, call->source);
    int64_t count = layout.planes[0].channels;
    float scales[3], offsets[3];
    for (int c = 0; c < count; c++) {
        scales[c] = 1 / (WHITE * how->std[c]);
        offsets[c] = -how->mean[c] / how->std[c];
        if (!isfinite(scales[c]) || !isfinite(offsets[c]) || !isfinite(how->std[c]))
            npu_throw(b->scope, NPU_ERR_INVALID,
                      "mean is %g and std %g; both must be finite, and std not 0", how->mean[c],
                      how->std[c]);
    }
    npu_picture_term planes[NPU_MAX_PLANES];
    npu_graph_read(b, "source", &layout, planes);
    npu_picture_term x = planes[0];
    npu_shape by_channel = how->channels_last ? NPU_DIMS(count) : NPU_DIMS(count, 1, 1);
    if (!how->channels_last) {
        x = NPU_APPLY(b, "Transpose", x);
        npu_set_dims(npu_latest(b), "perm", NPU_DIMS(CHANNEL_AXIS, 0, 1));
    }
    x = npu_graph_cast(b, x, NPU_F32);
    x = NPU_APPLY(b, "Mul", x, npu_graph_floats(b, by_channel, scales));
    x = NPU_APPLY(b, "Add", x, npu_graph_floats(b, by_channel, offsets));
    npu_build_output(b, npu_graph_cast(b, x, (npu_dtype)how->type), NPU_NO_TYPE, (npu_shape){0});
    return "normalize";
}

static void normalize(npu_scope *scope, void *user)
{
    const request *call = user;
    const gpnpu_picture *source = call->source;
    npu_check_picture(scope, source->memory->context, source, "the source");
    if (npu_picture_planes(scope, source).count > 1)
        npu_throw(scope, NPU_ERR_INVALID, "the source is %s; convert it to RGB to normalize it",
                  npu_picture_text(source).text);
    if (call->how->type != GPNPU_FLOAT32 && call->how->type != GPNPU_FLOAT16)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "a normalized picture is float32 or float16");
    npu_graph_run(scope, build_normalization, call, source->memory, call->tensor, call->stream);
}

gpnpu_status gpnpu_media_normalize(gpnpu_memory *target, const gpnpu_picture *source,
                                   const gpnpu_normalization *how, gpnpu_device_stream *stream,
                                   gpnpu_error *err)
{
    request call = {source, stream, .tensor = target, .how = how};
    return npu_picture_call(source, normalize, &call, err);
}
