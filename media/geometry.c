/* Resize and crop are each a crop-and-paste that fills its target. */
#include "base/math.h"
#include "media/graph.h"

enum { ROWS, COLUMNS };
enum { ANTIALIAS_OPSET = 18 };

typedef struct {
    const gpnpu_picture *target, *source;
    gpnpu_box to, from;
    gpnpu_filter filter;
    gpnpu_device_stream *stream;
} paste;

typedef struct {
    int64_t start[2], size[2];
} plane_box;

static plane_box in_plane(gpnpu_box box, const npu_plane *plane)
{
    int step = plane->step;
    return (plane_box){{box.y / step, box.x / step},
                       {npu_ceil_div(box.height, step), npu_ceil_div(box.width, step)}};
}

static npu_picture_term along(npu_builder *builder, npu_picture_term x, plane_box box, int axis)
{
    return npu_graph_slice(builder, x, axis, box.start[axis], box.start[axis] + box.size[axis]);
}

/* The position is summed step by step, as in Pillow, so that a tie falls the same way. */
static npu_picture_term pick(npu_builder *builder, npu_picture_term x, int axis, int64_t from,
                             int64_t to)
{
    int32_t *indices = NPU_NEW(builder->scope, int32_t, (size_t)to);
    double step = (double)from / (double)to, position = step / 2;
    for (int64_t i = 0; i < to; i++) {
        indices[i] = (int32_t)npu_min((int64_t)position, from - 1);
        position += step;
    }
    x = NPU_APPLY(builder, "Gather", x,
                  npu_graph_constant(builder, NPU_I32, NPU_SHAPE(to), indices));
    npu_build_int(builder, "axis", axis);
    return x;
}

static npu_picture_term interpolate(npu_builder *builder, npu_picture_term x, int axis, int64_t to,
                                    gpnpu_filter filter)
{
    x = NPU_APPLY(builder, "Resize", x, "", "", npu_graph_ints(builder, NPU_SHAPE(to)));
    npu_build_ints(builder, "axes", axis, 1);
    npu_build_text(builder, "mode", filter == GPNPU_FILTER_BICUBIC ? "cubic" : "linear");
    npu_build_float(builder, "cubic_coeff_a", -0.5F);
    npu_build_int(builder, "antialias", filter != GPNPU_FILTER_LINEAR);
    npu_build_int(builder, "exclude_outside", 1);
    return x;
}

/* Columns are gathered a pixel at a time, so they are done while there are fewest rows. Pillow
 * mostly does them first and clips in between, which only bicubic's overshoot can show. */
static npu_picture_term resize(npu_builder *builder, npu_picture_term x, plane_box from,
                               plane_box to, gpnpu_filter filter)
{
    bool rows_first = to.size[ROWS] < from.size[ROWS] && filter != GPNPU_FILTER_BICUBIC;
    bool rounds_once = filter == GPNPU_FILTER_LINEAR;
    if (rounds_once)
        x = NPU_APPLY(builder, "DequantizeLinear", x, npu_graph_number(builder, 1));
    for (int pass = 0; pass < 2; pass++) {
        int axis = rows_first ? pass : 1 - pass;
        if (from.size[axis] == to.size[axis])
            continue;
        x = filter == GPNPU_FILTER_NEAREST ? pick(builder, x, axis, from.size[axis], to.size[axis])
                                           : interpolate(builder, x, axis, to.size[axis], filter);
    }
    return rounds_once ? npu_graph_round(builder, x) : x;
}

/* `middle`, with what `whole` has on either side of the box along one axis. */
static npu_picture_term surround(npu_builder *builder, npu_picture_term middle,
                                 npu_picture_term whole, int64_t length, plane_box box, int axis)
{
    int64_t start = box.start[axis], end = start + box.size[axis];
    npu_picture_term before = start ? npu_graph_slice(builder, whole, axis, 0, start) : NULL;
    npu_picture_term after =
        end < length ? npu_graph_slice(builder, whole, axis, end, length) : NULL;
    return npu_graph_concat(builder, axis, before, middle, after);
}

static const char *build_paste(npu_builder *builder, const void *arguments)
{
    const paste *call = arguments;
    npu_planes source = npu_picture_planes(builder->scope, call->source);
    npu_planes target = npu_picture_planes(builder->scope, call->target);
    npu_picture_term planes[NPU_MAX_PLANES], kept[NPU_MAX_PLANES] = {0};
    builder->opset = ANTIALIAS_OPSET;
    npu_graph_read(builder, "source", &source, planes);
    if (call->to.width < call->target->width || call->to.height < call->target->height)
        npu_graph_read(builder, "target", &target, kept);
    for (int i = 0; i < source.count; i++) {
        const npu_plane *plane = &target.planes[i];
        plane_box from = in_plane(call->from, plane), to = in_plane(call->to, plane);
        npu_picture_term x = along(builder, along(builder, planes[i], from, ROWS), from, COLUMNS);
        x = resize(builder, x, from, to, call->filter);
        if (kept[i]) {
            x = surround(builder, x, along(builder, kept[i], to, ROWS), plane->width, to, COLUMNS);
            x = surround(builder, x, kept[i], plane->height, to, ROWS);
        }
        planes[i] = x;
    }
    npu_graph_write(builder, &target, planes);
    return "crop_and_paste";
}

static void check_box(npu_scope *scope, gpnpu_box box, const gpnpu_picture *picture,
                      const char *what)
{
    npu_phrase text = npu_phrase_of("the box of %dx%d at %d, %d", (int)box.width, (int)box.height,
                                    (int)box.x, (int)box.y);
    if (box.x < 0 || box.y < 0 || box.width < 1 || box.height < 1 ||
        box.width > picture->width - box.x || box.height > picture->height - box.y)
        npu_throw(scope, NPU_ERR_INVALID, "%s is empty or not inside %s, which is %s", text.text,
                  what, npu_picture_text(picture).text);
    if (npu_picture_planes(scope, picture).count > 1 && (box.x % 2 || box.y % 2))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s splits the chroma of %s, which is %s; start it at an even x and y", text.text,
                  what, npu_picture_text(picture).text);
}

static void run_paste(npu_scope *scope, void *user)
{
    const paste *call = user;
    const gpnpu_context *context = call->source->memory->context;
    npu_check_picture(scope, context, call->source, "the source");
    npu_check_picture(scope, context, call->target, "the target");
    if (call->source->format != call->target->format)
        npu_throw(scope, NPU_ERR_INVALID, "the source is %s and the target %s; convert one first",
                  npu_picture_text(call->source).text, npu_picture_text(call->target).text);
    if ((unsigned)call->filter > GPNPU_FILTER_LINEAR)
        npu_throw(scope, NPU_ERR_INVALID, "the filter is %d; expected a gpnpu_filter",
                  (int)call->filter);
    check_box(scope, call->from, call->source, "the source");
    check_box(scope, call->to, call->target, "the target");
    npu_graph_run(scope, build_paste, call, call->source->memory, call->target->memory,
                  call->stream);
}

static gpnpu_box box_or_whole(const gpnpu_box *box, const gpnpu_picture *picture)
{
    return box ? *box : (gpnpu_box){0, 0, picture->width, picture->height};
}

gpnpu_status gpnpu_media_crop_and_paste(const gpnpu_picture *target, const gpnpu_box *to,
                                        const gpnpu_picture *source, const gpnpu_box *from,
                                        gpnpu_filter filter, gpnpu_device_stream *stream,
                                        gpnpu_error *err)
{
    paste call = {target, source, box_or_whole(to, target), box_or_whole(from, source),
                  filter, stream};
    return npu_picture_call(source, run_paste, &call, err);
}

gpnpu_status gpnpu_media_resize(const gpnpu_picture *target, const gpnpu_picture *source,
                                gpnpu_filter filter, gpnpu_device_stream *stream, gpnpu_error *err)
{
    return gpnpu_media_crop_and_paste(target, NULL, source, NULL, filter, stream, err);
}

gpnpu_status gpnpu_media_crop(const gpnpu_picture *target, const gpnpu_picture *source, int32_t x,
                              int32_t y, gpnpu_device_stream *stream, gpnpu_error *err)
{
    gpnpu_box from = {x, y, target->width, target->height};
    return gpnpu_media_crop_and_paste(target, NULL, source, &from, GPNPU_FILTER_NEAREST, stream,
                                      err);
}
