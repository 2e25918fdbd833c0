#include "compiler/frontend/onnx/module_path.h"

#include <string.h>

#include "base/names.h"

static const char *note_of(const Onnx__NodeProto *node, const char *key)
{
    for (size_t i = 0; i < node->n_metadata_props; i++)
        if (strcmp(npu_or_empty(node->metadata_props[i]->key), key) == 0)
            return npu_or_empty(node->metadata_props[i]->value);
    return "";
}

/* An item of a list of strings as Python prints it, counted from the last. Empty if there is none.
 */
static const char *item_from_end(npu_scope *scope, const char *list, int skipped)
{
    const char *open = list + strlen(list), *close = open;
    for (int i = 0; i <= skipped; i++) {
        close = memrchr(list, '\'', (size_t)(open - list));
        open = close ? memrchr(list, '\'', (size_t)(close - list)) : NULL;
        if (!open)
            return "";
    }
    return npu_format(scope, "%.*s", (int)(close - open - 1), open + 1);
}

/* Both of PyTorch's lists go from the whole model to the innermost module, and end with the
 * operation. */
const char *npu_onnx_module_path(npu_scope *scope, const Onnx__NodeProto *node)
{
    const char *scopes = note_of(node, "pkg.torch.onnx.name_scopes");
    if (!*scopes)
        return *note_of(node, NPU_MODULE_KEY) ? note_of(node, NPU_MODULE_KEY) : NULL;
    const char *operation = item_from_end(scope, scopes, 0);
    const char *module = item_from_end(scope, scopes, 1);
    const char *class = item_from_end(scope, note_of(node, "pkg.torch.onnx.class_hierarchy"), 1);
    if (!*module)
        return *operation ? operation : NULL;
    return strncmp(class, "torch.nn.", strlen("torch.nn.")) == 0
               ? module
               : npu_format(scope, "%s.%s", module, operation);
}
