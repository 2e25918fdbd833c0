#include "compiler/custom/tiler.h"

#include <string.h>
#include <xxhash.h>

#include "compiler/graph/node.h"
#include "compiler/lower/narrow.h"

static void add_tensors(npu_scope *scope, npu_ir_tiler *tiler, npu_edges edges)
{
    for (size_t i = 0; i < edges.count; i++) {
        const npu_edge *edge = edges.items[i];
        if (edge)
            NPU_PUSH(scope, &tiler->tensors,
                     (npu_tensor){npu_format(scope, "%s", edge->name), npu_narrow_type(edge->type),
                                  edge->shape, NULL});
    }
}

const npu_ir_tiler *npu_custom_tiler(const npu_node *node, uint64_t *hash)
{
    npu_scope *scope = node->scope;
    const char *function = npu_custom_function_name(node);
    npu_ir_tiler *tiler = npu_copy(scope, &node->custom->tiler, 1, sizeof *tiler);
    tiler->library = npu_format(scope, "%s", tiler->library);
    tiler->op_type = npu_format(scope, "%s", function ? function : node->op_type);
    add_tensors(scope, tiler, node->inputs);
    tiler->input_count = tiler->tensors.count;
    add_tensors(scope, tiler, node->outputs);
    for (const npu_attribute *a = node->attributes.items; a < NPU_END(node->attributes); a++) {
        npu_ir_attribute attribute = {npu_format(scope, "%s", a->name),
                                      npu_attribute_text(scope, a)};
        if (!attribute.value || (function && strcmp(attribute.name, "ccl_func_name") == 0))
            continue;
        NPU_PUSH(scope, &tiler->attributes, attribute);
        *hash = XXH3_64bits_withSeed(attribute.value, strlen(attribute.value), *hash);
    }
    return tiler;
}
