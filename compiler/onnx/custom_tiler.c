/* The question that a node puts to its kernel's tiling library. */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/units.h"
#include "compiler/onnx/custom.h"
#include "compiler/onnx/narrow.h"
#include "compiler/onnx/node.h"
#include "compiler/onnx/weights.h"

/* NULL for a tensor or a graph. */
static const char *text_of(npu_scope *scope, const Onnx__AttributeProto *attribute)
{
    npu_text list = {.scope = scope};
    switch (attribute->type) {
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT:
        return npu_format(scope, "%" PRId64, attribute->i);
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT:
        return npu_format(scope, "%s", npu_real_text(attribute->f).text);
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING:
        return npu_format(scope, "%.*s", (int)attribute->s.len,
                          npu_or_empty((const char *)attribute->s.data));
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS:
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS:
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRINGS: break;
    default: return NULL;
    }
    for (size_t i = 0; i < attribute->n_ints; i++)
        npu_text_printf(&list, "%s%" PRId64, i ? "," : "", attribute->ints[i]);
    for (size_t i = 0; i < attribute->n_floats; i++)
        npu_text_printf(&list, "%s%s", i ? "," : "", npu_real_text(attribute->floats[i]).text);
    for (size_t i = 0; i < attribute->n_strings; i++)
        npu_text_printf(&list, "%s%.*s", i ? "," : "", (int)attribute->strings[i].len,
                        npu_or_empty((const char *)attribute->strings[i].data));
    return npu_text_string(&list);
}

static void add_tensors(npu_scope *scope, npu_ir_tiler *tiler, npu_value *const *values,
                        char *const *names, size_t name_count)
{
    for (size_t i = 0; i < name_count; i++) {
        if (!*names[i])
            continue;
        const npu_value *value = values[tiler->tensors.count];
        npu_tensor tensor = {npu_format(scope, "%s", names[i]), npu_narrow_type(value->type),
                             value->shape, NULL};
        NPU_PUSH(scope, &tiler->tensors, tensor);
    }
}

const npu_ir_tiler *npu_custom_tiler(npu_lowering *l, npu_value *const *tensors)
{
    npu_scope *scope = l->scope;
    const npu_node *node = &l->nodes.items[l->node];
    const Onnx__NodeProto *proto = node->proto;
    const char *function = npu_custom_function_name(scope, proto);
    npu_ir_tiler *tiler = npu_copy(scope, &node->custom->tiler, 1, sizeof *tiler);
    tiler->library = npu_format(scope, "%s", tiler->library);
    tiler->op_type = function ? function : npu_format(scope, "%s", npu_or_empty(proto->op_type));
    add_tensors(scope, tiler, tensors, proto->input, proto->n_input);
    tiler->input_count = tiler->tensors.count;
    add_tensors(scope, tiler, tensors, proto->output, proto->n_output);
    for (size_t i = 0; i < proto->n_attribute; i++) {
        npu_ir_attribute attribute = {
            npu_format(scope, "%s", npu_or_empty(proto->attribute[i]->name)),
            text_of(scope, proto->attribute[i])};
        if (!attribute.value || (function && strcmp(attribute.name, "ccl_func_name") == 0))
            continue;
        NPU_PUSH(scope, &tiler->attributes, attribute);
        npu_weights_hash_files(l);
        l->graph->hash =
            XXH3_64bits_withSeed(attribute.value, strlen(attribute.value), l->graph->hash);
    }
    return tiler;
}
