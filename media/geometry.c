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

static npu_picture_term along(npu_graph *graph, npu_picture_term x, plane_box box, int axis)
{
    return npu_graph_slice(graph, x, axis, box.start[axis], box.start[axis] + box.size[axis]);
}

/* The position is summed step by step, as in Pillow, so that a tie falls the same way. */
static npu_picture_term pick(npu_graph *graph, npu_picture_term x, int axis, int64_t from,
                             int64_t to)
{
    int32_t *indices = NPU_NEW(graph->scope, int32_t, (size_t)to);
    double step = (double)from / (double)to, position = step / 2;
    for (int64_t i = 0; i < to; i++) {
        indices[i] = (int32_t)npu_min((int64_t)position, from - 1);
        position += step;
    }
    x = NPU_APPLY(graph, "Gather", x, npu_graph_constant(graph, NPU_I32, NPU_DIMS(to), indices));
    npu_set_int(npu_latest(graph), "axis", axis);
    return x;
}

static npu_picture_term interpolate(npu_graph *graph, npu_picture_term x, int axis, int64_t to,
                                    gpnpu_filter filter)
{
    x = NPU_APPLY(graph, "Resize", x, "", "", npu_graph_ints(graph, NPU_DIMS(to)));
    npu_set_dims(npu_latest(graph), "axes", NPU_DIMS(axis));
    npu_set_text(npu_latest(graph), "mode", filter == GPNPU_FILTER_BICUBIC ? "cubic" : "linear");
    npu_set_float(npu_latest(graph), "cubic_coeff_a", -0.5F);
    npu_set_int(npu_latest(graph), "antialias", filter != GPNPU_FILTER_LINEAR);
    npu_set_int(npu_latest(graph), "exclude_outside", 1);
    return x;
}

/* Columns are gathered a pixel at a time, so they are done while there are fewest rows. Pillow
 * mostly does them first and clips in between, which only bicubic's overshoot can show. */
static npu_picture_term resize(npu_graph *graph, npu_picture_term x, plane_box from, plane_box to,
                               gpnpu_filter filter)
{
    bool rows_first = to.size[ROWS] < from.size[ROWS] && filter != GPNPU_FILTER_BICUBIC;
    bool rounds_once = filter == GPNPU_FILTER_LINEAR;
    if (rounds_once)
        x = NPU_APPLY(graph, "DequantizeLinear", x, npu_graph_number(graph, 1));
    for (int pass = 0; pass < 2; pass++) {
        int axis = rows_first ? pass : 1 - pass;
        if (from.size[axis] == to.size[axis])
            continue;
        x = filter == GPNPU_FILTER_NEAREST ? pick(graph, x, axis, from.size[axis], to.size[axis])
                                           : interpolate(graph, x, axis, to.size[axis], filter);
    }
    return rounds_once ? npu_graph_round(graph, x) : x;
}

/* `middle`, with what `whole` has on either side of the box along one axis. */
static npu_picture_term surround(npu_graph *graph, npu_picture_term middle, npu_picture_term whole,
                                 int64_t length, plane_box box, int axis)
{
    int64_t start = box.start[axis], end = start + box.size[axis];
    npu_picture_term before = start ? npu_graph_slice(graph, whole, axis, 0, start) : NULL;
    npu_picture_term after = end < length ? npu_graph_slice(graph, whole, axis, end, length) : NULL;
    return npu_graph_concat(graph, axis, before, middle, after);
}

static const char *build_paste(npu_graph *graph, const void *arguments)
{
    const paste *call = arguments;
    npu_planes source = npu_picture_planes(graph->scope, call->source);
    npu_planes target = npu_picture_planes(graph->scope, call->target);
    npu_picture_term planes[NPU_MAX_PLANES], kept[NPU_MAX_PLANES] = {0};
    graph->header.opsets.items[0].version = ANTIALIAS_OPSET;
    npu_graph_read(graph, "source", &source, planes);
    if (call->to.width < call->target->width || call->to.height < call->target->height)
        npu_graph_read(graph, "target", &target, kept);
    for (int i = 0; i < source.count; i++) {
        const npu_plane *plane = &target.planes[i];
        plane_box from = in_plane(call->from, plane), to = in_plane(call->to, plane);
        npu_picture_term x = along(graph, along(graph, planes[i], from, ROWS), from, COLUMNS);
        x = resize(graph, x, from, to, call->filter);
        if (kept[i]) {
            x = surround(graph, x, along(graph, kept[i], to, ROWS), plane->width, to, COLUMNS);
            x = surround(graph, x, kept[i], plane->height, to, ROWS);
        }
        planes[i] = x;
    }
    npu_graph_write(graph, &target, planes);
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
