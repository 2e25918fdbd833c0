/* Reading a surveyed node. The importer has checked it. */
#ifndef NPU_COMPILER_CONVERT_MESSAGE_H
#define NPU_COMPILER_CONVERT_MESSAGE_H

#include <string.h>

#include "compiler/onnx/survey.h"

/* Whether its type is one of the words, each of which has a space before and after it. */
static inline bool npu_node_is(const npu_survey_node *node, const char *types)
{
    size_t length = strlen(node->type);
    for (const char *at = types; length && (at = strstr(at + 1, node->type));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

/* NULL for an absent one. */
static inline const npu_survey_tensor *npu_node_operand(const npu_survey_node *node, size_t index)
{
    return index < node->proto->n_input ? node->inputs[index] : NULL;
}

static inline Onnx__AttributeProto *npu_find_attribute(const Onnx__NodeProto *node,
                                                       const char *name)
{
    for (size_t i = 0; i < node->n_attribute; i++)
        if (strcmp(npu_or_empty(node->attribute[i]->name), name) == 0)
            return node->attribute[i];
    return NULL;
}

static inline int64_t npu_int_or(const Onnx__NodeProto *node, const char *name, int64_t fallback)
{
    const Onnx__AttributeProto *attribute = npu_find_attribute(node, name);
    return attribute ? attribute->i : fallback;
}

static inline float npu_float_or(const Onnx__NodeProto *node, const char *name, float fallback)
{
    const Onnx__AttributeProto *attribute = npu_find_attribute(node, name);
    return attribute ? attribute->f : fallback;
}

/* Whether a string attribute is absent or has that value. */
static inline bool npu_string_defaults_to(const Onnx__NodeProto *node, const char *name,
                                          const char *value)
{
    const Onnx__AttributeProto *attribute = npu_find_attribute(node, name);
    return !attribute || (attribute->s.len == strlen(value) &&
                          memcmp(attribute->s.data, value, attribute->s.len) == 0);
}

#endif
