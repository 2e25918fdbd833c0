/* Ultralytics' YOLOv5 (6.0 and later) and YOLOv8 for COCO, with their layers' numbers as names.
 * They end at their heads' last convolutions, as vendors deploy them. */
#include "base/math.h"
#include "compiler/frontend/zoo/layers.h"
#include "compiler/frontend/zoo/networks.h"

enum { CLASSES = 80, LEVELS = 3, MOST_BOTTLENECKS = 6 };

typedef struct detector detector;
typedef npu_features stage(detector *d, npu_features x, int64_t channels, int bottlenecks,
                           bool shortcut);

struct detector {
    npu_graph *graph;
    npu_layer_output activation;
    int64_t widths[5]; /* at strides 2 to 32 */
    int depth;         /* bottlenecks in the shallowest stage */
    int layers;        /* so far */
};

static const char *next_layer(detector *d)
{
    return npu_format(d->graph->scope, "model.%d", d->layers++);
}

static const char *part_of(const detector *d, const char *name, const char *part)
{
    return npu_format(d->graph->scope, "%s.%s", name, part);
}

static npu_features conv(const detector *d, const char *name, npu_features x, int64_t channels,
                         int64_t kernel, int64_t stride)
{
    return npu_layer_conv(d->graph, name, x,
                          (npu_conv_layer){channels, kernel, stride, .output = d->activation});
}

static npu_features join(const detector *d, const char *name, npu_features a, npu_features b)
{
    return npu_layer_concat(d->graph, name, (npu_features[]){a, b}, 2);
}

static npu_features bottleneck(const detector *d, const char *stage_name, int number,
                               npu_features x, int64_t first_kernel, bool shortcut)
{
    const char *name = npu_format(d->graph->scope, "%s.m.%d", stage_name, number);
    npu_features y = conv(d, part_of(d, name, "cv1"), x, x.channels, first_kernel, 1);
    y = conv(d, part_of(d, name, "cv2"), y, x.channels, 3, 1);
    return shortcut ? npu_layer_add(d->graph, part_of(d, name, "add"), y, x, y.rectified) : y;
}

static npu_features c3(detector *d, npu_features x, int64_t channels, int bottlenecks,
                       bool shortcut)
{
    const char *name = next_layer(d);
    npu_features deep = conv(d, part_of(d, name, "cv1"), x, channels / 2, 1, 1);
    for (int i = 0; i < bottlenecks; i++)
        deep = bottleneck(d, name, i, deep, 1, shortcut);
    npu_features shallow = conv(d, part_of(d, name, "cv2"), x, channels / 2, 1, 1);
    return conv(d, part_of(d, name, "cv3"), join(d, part_of(d, name, "concat"), deep, shallow),
                channels, 1, 1);
}

static void split_in_two(npu_graph *graph, const char *name, npu_features x, npu_features halves[2])
{
    const char *outputs[] = {npu_qdq_node(graph, "Split", name, NPU_NAMES(x.name)),
                             npu_qdq_name(graph, name, "output_1")};
    npu_set_int(npu_latest(graph), "axis", 1);
    NPU_PUSH(graph->scope, &npu_latest(graph)->outputs, npu_graph_edge(graph, outputs[1]));
    x.channels /= 2;
    for (int i = 0; i < 2; i++) {
        x.name = npu_qdq_name(graph, outputs[i], "dequantized");
        halves[i] = npu_qdq_quantize(graph, outputs[i], x);
    }
}

static npu_features c2f(detector *d, npu_features x, int64_t channels, int bottlenecks,
                        bool shortcut)
{
    const char *name = next_layer(d);
    npu_features parts[2 + MOST_BOTTLENECKS];
    x = conv(d, part_of(d, name, "cv1"), x, channels, 1, 1);
    split_in_two(d->graph, part_of(d, name, "split"), x, parts);
    for (int i = 0; i < bottlenecks; i++)
        parts[i + 2] = bottleneck(d, name, i, parts[i + 1], 3, shortcut);
    x = npu_layer_concat(d->graph, part_of(d, name, "concat"), parts, 2 + (size_t)bottlenecks);
    return conv(d, part_of(d, name, "cv2"), x, channels, 1, 1);
}

static npu_features pyramid_pooling(detector *d, npu_features x)
{
    const char *name = next_layer(d);
    npu_features parts[4] = {conv(d, part_of(d, name, "cv1"), x, x.channels / 2, 1, 1)};
    for (int i = 1; i < 4; i++)
        parts[i] = npu_layer_max_pool(d->graph, npu_format(d->graph->scope, "%s.m.%d", name, i - 1),
                                      parts[i - 1], 5, 1, 1.2);
    npu_features all = npu_layer_concat(d->graph, part_of(d, name, "concat"), parts, 4);
    return conv(d, part_of(d, name, "cv2"), all, x.channels, 1, 1);
}

/* `depths` are in units of the detector's. Gives the maps at strides 8, 16 and 32. */
static void backbone(detector *d, stage *build_stage, int64_t first_kernel, const int depths[4],
                     npu_features maps[LEVELS])
{
    npu_features x =
        conv(d, next_layer(d), npu_layer_image(d->graph, 640), d->widths[0], first_kernel, 2);
    for (int i = 0; i < 4; i++) {
        x = conv(d, next_layer(d), x, d->widths[i + 1], 3, 2);
        x = maps[i ? i - 1 : 0] = build_stage(d, x, x.channels, depths[i] * d->depth, true);
    }
    maps[LEVELS - 1] = pyramid_pooling(d, x);
}

static npu_features upsample(detector *d, npu_features x)
{
    const char *name = next_layer(d);
    const char *scales = npu_build_tensor(d->graph, part_of(d, name, "scales"), NPU_F32,
                                          (npu_shape){1, {4}}, (float[]){1, 1, 2, 2});
    npu_qdq_node(d->graph, "Resize", name, NPU_NAMES(x.name, "", scales));
    npu_set_text(npu_latest(d->graph), "coordinate_transformation_mode", "asymmetric");
    npu_set_text(npu_latest(d->graph), "nearest_mode", "floor");
    x.side *= 2;
    return npu_qdq_finish(d->graph, x);
}

/* Down the pyramid and up again. */
static void neck(detector *d, stage *build_stage, bool narrows_first, npu_features maps[LEVELS])
{
    for (int i = LEVELS - 1; i > 0; i--) {
        if (narrows_first)
            maps[i] = conv(d, next_layer(d), maps[i], d->widths[i + 1], 1, 1);
        npu_features x = upsample(d, maps[i]);
        x = join(d, next_layer(d), x, maps[i - 1]);
        maps[i - 1] = build_stage(d, x, d->widths[i + 1], d->depth, false);
    }
    for (int i = 1; i < LEVELS; i++) {
        npu_features x = conv(d, next_layer(d), maps[i - 1], maps[i - 1].channels, 3, 2);
        x = join(d, next_layer(d), x, maps[i]);
        maps[i] = build_stage(d, x, d->widths[i + 2], d->depth, false);
    }
}

/* The output is named after its stride, as in "boxes8". */
static void predict(const detector *d, const char *name, const char *what, npu_features x,
                    int64_t channels)
{
    npu_graph *graph = d->graph;
    npu_features y = npu_qdq_features(channels, x.side, 4, false);
    npu_qdq_weighted(graph, "Conv", name, x, (npu_shape){4, {channels, x.channels, 1, 1}},
                     (double)x.channels, y.mean_square);
    y.name = npu_format(graph->scope, "%s%d", what, (int)(640 / x.side));
    npu_qdq_quantize(graph, npu_qdq_name(graph, name, "output"), y);
    npu_build_output(graph, y.name, NPU_F32, (npu_shape){4, {NPU_OPEN, channels, x.side, x.side}});
}

static void yolov5(detector *d)
{
    enum { ANCHORS = 3, BOX_AND_SCORE = 5 };
    npu_features maps[LEVELS];
    backbone(d, c3, 6, (const int[]){1, 2, 3, 1}, maps);
    neck(d, c3, true, maps);
    const char *head = next_layer(d);
    for (int i = 0; i < LEVELS; i++)
        predict(d, npu_format(d->graph->scope, "%s.m.%d", head, i), "stride", maps[i],
                (int64_t)ANCHORS * (BOX_AND_SCORE + CLASSES));
}

static void branch(const detector *d, const char *name, const char *what, npu_features x,
                   int64_t width, int64_t channels)
{
    x = conv(d, part_of(d, name, "0"), x, width, 3, 1);
    x = conv(d, part_of(d, name, "1"), x, width, 3, 1);
    predict(d, part_of(d, name, "2"), what, x, channels);
}

static void yolov8(detector *d)
{
    enum { BOX_BINS = 4 * 16 };
    npu_features maps[LEVELS];
    backbone(d, c2f, 3, (const int[]){1, 2, 2, 1}, maps);
    neck(d, c2f, false, maps);
    const char *head = next_layer(d);
    for (int i = 0; i < LEVELS; i++) {
        branch(d, npu_format(d->graph->scope, "%s.cv2.%d", head, i), "boxes", maps[i], BOX_BINS,
               BOX_BINS);
        branch(d, npu_format(d->graph->scope, "%s.cv3.%d", head, i), "classes", maps[i],
               npu_max(maps[0].channels, CLASSES), CLASSES);
    }
}

void npu_build_yolov5n(npu_graph *graph)
{
    yolov5(&(detector){graph, NPU_LAYER_SILU, {16, 32, 64, 128, 256}, .depth = 1});
}

void npu_build_yolov5s(npu_graph *graph)
{
    yolov5(&(detector){graph, NPU_LAYER_SILU, {32, 64, 128, 256, 512}, .depth = 1});
}

void npu_build_yolov5s_relu(npu_graph *graph)
{
    yolov5(&(detector){graph, NPU_LAYER_RELU, {32, 64, 128, 256, 512}, .depth = 1});
}

void npu_build_yolov5m(npu_graph *graph)
{
    yolov5(&(detector){graph, NPU_LAYER_SILU, {48, 96, 192, 384, 768}, .depth = 2});
}

void npu_build_yolov8n(npu_graph *graph)
{
    yolov8(&(detector){graph, NPU_LAYER_SILU, {16, 32, 64, 128, 256}, .depth = 1});
}

void npu_build_yolov8s(npu_graph *graph)
{
    yolov8(&(detector){graph, NPU_LAYER_SILU, {32, 64, 128, 256, 512}, .depth = 1});
}

void npu_build_yolov8m(npu_graph *graph)
{
    yolov8(&(detector){graph, NPU_LAYER_SILU, {48, 96, 192, 384, 576}, .depth = 2});
}
