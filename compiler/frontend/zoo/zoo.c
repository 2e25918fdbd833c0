#include "compiler/frontend/zoo/zoo.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/math.h"
#include "base/text.h"
#include "compiler/frontend/onnx/write.h"
#include "compiler/frontend/zoo/networks.h"

enum { OPSET = 17 };

static const struct {
    npu_zoo_entry entry;
    void (*build)(npu_graph *);
    void (*build_sized)(npu_graph *, const npu_zoo_sizes *);
    npu_zoo_sizes sizes;
} MODELS[] = {
    {{"resnet18", "ResNet-18, 224x224, int8, seeded weights"}, .build = npu_build_resnet18},
    {{"resnet50", "ResNet-50 v1.5, 224x224, int8, seeded weights"}, .build = npu_build_resnet50},
    {{"mobilenetv2", "MobileNetV2, 224x224, int8, seeded weights"}, .build = npu_build_mobilenetv2},
    {{"mobilenetv1", "MobileNetV1, 224x224, int8, seeded weights"}, .build = npu_build_mobilenetv1},
    {{"vgg16", "VGG-16, 224x224, int8, seeded weights"}, .build = npu_build_vgg16},
    {{"inceptionv1", "GoogLeNet, 224x224, int8, seeded weights"}, .build = npu_build_inceptionv1},
    {{"yolov5n", "YOLOv5n, 640x640, int8, seeded weights"}, .build = npu_build_yolov5n},
    {{"yolov5s", "YOLOv5s, 640x640, int8, seeded weights"}, .build = npu_build_yolov5s},
    {{"yolov5s-relu", "YOLOv5s with ReLU for SiLU, 640x640, int8, seeded weights"},
     .build = npu_build_yolov5s_relu},
    {{"yolov5m", "YOLOv5m, 640x640, int8, seeded weights"}, .build = npu_build_yolov5m},
    {{"yolov8n", "YOLOv8n, 640x640, int8, seeded weights"}, .build = npu_build_yolov8n},
    {{"yolov8s", "YOLOv8s, 640x640, int8, seeded weights"}, .build = npu_build_yolov8s},
    {{"yolov8m", "YOLOv8m, 640x640, int8, seeded weights"}, .build = npu_build_yolov8m},
    {{"tiny-kws", "MLPerf Tiny's DS-CNN, 49x10, int8, seeded weights"},
     .build = npu_build_keyword_spotter},
    {{"tiny-vww", "MLPerf Tiny's MobileNetV1, 96x96, int8, seeded weights"},
     .build = npu_build_wake_words},
    {{"tiny-ad", "MLPerf Tiny's autoencoder, 640 features, int8, seeded weights"},
     .build = npu_build_autoencoder},
    {{"tiny-resnet8", "MLPerf Tiny's ResNet-8, 32x32, int8, seeded weights"},
     .build_sized = npu_build_resnet8,
     {.hidden = 16}},
    {{"vit-b16", "ViT-B/16, 224x224, int8, seeded weights"},
     .build_sized = npu_build_vit,
     {.layers = 12, .hidden = 768, .heads = 12, .mlp = 3072, .image = 224}},
    {{"bert-base", "BERT-base, 128 tokens, int8, seeded weights"},
     .build_sized = npu_build_bert,
     {.layers = 12, .hidden = 768, .heads = 12, .mlp = 3072, .vocab = 30522, .tokens = 128}},
    {{"llama-decode",
      "One Llama-style decode step, 156M parameters, 1024 cached tokens, int8, seeded weights"},
     .build_sized = npu_build_llama_decode,
     {.layers = 8,
      .hidden = 1024,
      .heads = 16,
      .kv_heads = 4,
      .mlp = 2816,
      .vocab = 32000,
      .context = 1024}},
    {{"llama-decode-1b",
      "One Llama-style decode step, 1.1B parameters, 1024 cached tokens, int8, seeded weights"},
     .build_sized = npu_build_llama_decode,
     {.layers = 22,
      .hidden = 2048,
      .heads = 32,
      .kv_heads = 4,
      .mlp = 5632,
      .vocab = 32000,
      .context = 1024}},
};

static const struct {
    const char *name;
    size_t offset;
    int64_t most;
} SIZES[] = {
#define SIZE_ROW(name, most) {#name, offsetof(npu_zoo_sizes, name), most},
    NPU_ZOO_SIZES(SIZE_ROW)};

const npu_zoo_entry *npu_zoo_at(size_t index)
{
    return index < NPU_COUNT(MODELS) ? &MODELS[index].entry : NULL;
}

static size_t find_model(npu_scope *scope, const char *name)
{
    npu_text names = {.scope = scope};
    for (size_t i = 0; i < NPU_COUNT(MODELS); i++) {
        if (npu_same_name(name, MODELS[i].entry.name))
            return i;
        npu_text_printf(&names, "%s%s", i ? ", " : "", MODELS[i].entry.name);
    }
    npu_throw(scope, NPU_ERR_INVALID, "the zoo has no model '%s'; it has %s", name,
              npu_text_string(&names));
}

static int64_t *size_at(const npu_zoo_sizes *sizes, size_t index)
{
    return (int64_t *)((const char *)sizes + SIZES[index].offset);
}

static size_t find_size(npu_scope *scope, const char *model, const npu_zoo_sizes *sizes,
                        const char *name)
{
    npu_text known = {.scope = scope};
    for (size_t i = 0; i < NPU_COUNT(SIZES); i++) {
        if (!*size_at(sizes, i))
            continue;
        if (npu_same_name(name, SIZES[i].name))
            return i;
        npu_text_printf(&known, "%s%s", known.size ? ", " : "", SIZES[i].name);
    }
    npu_throw(scope, NPU_ERR_INVALID, "zoo model '%s' has no size '%s'; it has %s", model, name,
              known.size ? npu_text_string(&known) : "none");
}

/* Gives the text up to the next of `separators`, and moves past that. */
static const char *next_word(npu_scope *scope, const char **text, const char *separators)
{
    size_t length = strcspn(*text, separators);
    const char *word = npu_format(scope, "%.*s", (int)length, *text);
    *text += length + ((*text)[length] != '\0');
    return word;
}

/* `setting` is NAME=VALUE. */
static void set_size(npu_scope *scope, const char *model, npu_zoo_sizes *sizes, const char *setting)
{
    size_t index = find_size(scope, model, sizes, next_word(scope, &setting, "="));
    char *end;
    int64_t value = strtoll(setting, &end, 10);
    if (*end || value < 1 || value > SIZES[index].most)
        npu_throw(scope, NPU_ERR_INVALID,
                  "zoo model '%s' was given %s='%s'; expected a whole number from 1 to %" PRId64,
                  model, SIZES[index].name, setting, SIZES[index].most);
    *size_at(sizes, index) = value;
}

/* Names the sizes that differ from the defaults, so that runs can be told apart. */
static const char *sized_name(npu_scope *scope, size_t model, const npu_zoo_sizes *sizes)
{
    const char *name = MODELS[model].entry.name;
    for (size_t i = 0; i < NPU_COUNT(SIZES); i++)
        if (*size_at(sizes, i) != *size_at(&MODELS[model].sizes, i))
            name = npu_format(scope, "%s-%s%" PRId64, name, SIZES[i].name, *size_at(sizes, i));
    return name;
}

npu_graph *npu_zoo_open(npu_scope *scope, const char *name)
{
    size_t model = find_model(scope, next_word(scope, &name, ":"));
    const npu_zoo_entry *entry = &MODELS[model].entry;
    npu_zoo_sizes sizes = MODELS[model].sizes;
    while (*name)
        set_size(scope, entry->name, &sizes, next_word(scope, &name, ":,"));
    const char *title = sized_name(scope, model, &sizes);
    npu_graph *graph = npu_graph_new(scope, title, OPSET);
    if (MODELS[model].build)
        MODELS[model].build(graph);
    else
        MODELS[model].build_sized(graph, &sizes);
    graph->header.description = title == entry->name ? entry->description : title;
    graph->header.hash = npu_onnx_hash(scope, graph);
    return graph;
}
