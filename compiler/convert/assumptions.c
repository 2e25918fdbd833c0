#include "compiler/convert/assumptions.h"

#include <string.h>

#include "base/text.h"

static const struct {
    npu_ir_assumption assumption;
    char *key;
} KEYS[] = {
    {NPU_IR_HALVES_FIT, "gpnpu.halves_fit"},
    {NPU_IR_SEEDED_RANGES, "gpnpu.seeded_ranges"},
};

unsigned npu_model_assumptions(const npu_onnx_model *model)
{
    unsigned assumptions = 0;
    for (size_t i = 0; i < model->proto->n_metadata_props; i++)
        for (size_t k = 0; k < sizeof KEYS / sizeof *KEYS; k++)
            if (strcmp(npu_or_empty(model->proto->metadata_props[i]->key), KEYS[k].key) == 0)
                assumptions |= KEYS[k].assumption;
    return assumptions;
}

void npu_model_assume(npu_scope *scope, npu_onnx_model *model, unsigned assumptions)
{
    Onnx__ModelProto *proto = (Onnx__ModelProto *)model->proto;
    NPU_VEC(Onnx__StringStringEntryProto *)
    entries = {proto->metadata_props, proto->n_metadata_props, proto->n_metadata_props};
    assumptions &= ~npu_model_assumptions(model);
    for (size_t k = 0; k < sizeof KEYS / sizeof *KEYS; k++) {
        Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
        entry.key = KEYS[k].key;
        entry.value = "true";
        if (assumptions & KEYS[k].assumption)
            NPU_PUSH(scope, &entries, npu_copy(scope, &entry, 1, sizeof entry));
    }
    proto->metadata_props = entries.items;
    proto->n_metadata_props = entries.count;
}
