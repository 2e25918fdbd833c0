#include "compiler/zoo/zoo.h"

#include "base/math.h"
#include "base/text.h"
#include "compiler/zoo/networks.h"

static const struct {
    npu_zoo_entry entry;
    void (*build)(npu_builder *);
} MODELS[] = {
    {{"resnet18", "ResNet-18, 224x224, int8, seeded weights"}, npu_build_resnet18},
    {{"resnet50", "ResNet-50 v1.5, 224x224, int8, seeded weights"}, npu_build_resnet50},
    {{"mobilenetv2", "MobileNetV2, 224x224, int8, seeded weights"}, npu_build_mobilenetv2},
};

const npu_zoo_entry *npu_zoo_at(size_t index)
{
    return index < NPU_COUNT(MODELS) ? &MODELS[index].entry : NULL;
}

npu_onnx_model *npu_zoo_open(npu_scope *scope, const char *name)
{
    npu_text names = {.scope = scope};
    for (size_t i = 0; i < NPU_COUNT(MODELS); i++) {
        const npu_zoo_entry *entry = &MODELS[i].entry;
        if (npu_same_name(name, entry->name)) {
            npu_builder builder = {.scope = scope};
            MODELS[i].build(&builder);
            return npu_build_model(&builder, entry->name, entry->description);
        }
        npu_text_printf(&names, "%s%s", i ? ", " : "", entry->name);
    }
    npu_throw(scope, NPU_ERR_INVALID, "the zoo has no model '%s'; it has %s", name,
              npu_text_string(&names));
}

const void *npu_zoo_serialize(npu_scope *scope, const char *name, size_t *size)
{
    return npu_build_file(scope, npu_zoo_open(scope, name), size);
}
