#include "compiler/ops/table.h"

#include <string.h>

#include "compiler/graph/build.h"

enum { NEWEST_ONNX_OPSET = 29 };

#define FAMILY(family) npu_##family##_operators,
static const npu_operator *const FAMILIES[] = {NPU_OPERATOR_FAMILIES(FAMILY)};

const npu_operator *npu_operator_named(const char *name)
{
    for (size_t f = 0; f < NPU_COUNT(FAMILIES); f++)
        for (const npu_operator *row = FAMILIES[f]; row->name; row++)
            if (row->name[0] == name[0] && strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

int64_t npu_newest_opset(const char *domain)
{
    return !*domain ? NEWEST_ONNX_OPSET : strcmp(domain, "com.microsoft") == 0 ? 1 : INT64_MAX;
}

npu_node *npu_part_inner(npu_node *whole, npu_edge *const *inputs, size_t count)
{
    const npu_operator *inner = npu_operator_named(whole->row->with.inner);
    npu_node *part = npu_build_part(whole, inner->name, inputs, count, NULL);
    for (npu_attribute *a = whole->attributes.items; a < NPU_END(whole->attributes); a++)
        if (npu_word_index(npu_or_empty(inner->attributes), a->name) != NPU_IR_NONE)
            NPU_PUSH(whole->scope, &part->attributes, *a);
    return part;
}
