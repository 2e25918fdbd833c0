/* Which node runs which kernel. */
#include "compiler/onnx/custom.h"

#include <fnmatch.h>
#include <string.h>

#include "compiler/onnx/operator.h"

const char *npu_custom_function_name(npu_scope *scope, const Onnx__NodeProto *node)
{
    if (strcmp(npu_or_empty(node->op_type), "QuadricCustomOp") != 0)
        return NULL;
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__AttributeProto *attribute = node->attribute[i];
        if (strcmp(npu_or_empty(attribute->name), "ccl_func_name") == 0 && attribute->s.len)
            return npu_format(scope, "%.*s", (int)attribute->s.len, attribute->s.data);
    }
    return NULL;
}

/* "Mish", or with its domain "com.example.Mish". */
static bool has_type(const Onnx__NodeProto *node, const char *type)
{
    const char *domain = npu_or_empty(node->domain), *own = npu_or_empty(node->op_type);
    size_t length = strlen(domain);
    return npu_same_name(type, own) ||
           (length && strncmp(type, domain, length) == 0 && type[length] == '.' &&
            npu_same_name(type + length + 1, own));
}

bool npu_custom_claims(const npu_custom_claim *claim, const Onnx__NodeProto *node,
                       const char *label)
{
    return (!claim->name || strcmp(claim->name, label) == 0) &&
           (!claim->pattern || strcmp(claim->pattern, label) == 0 ||
            fnmatch(claim->pattern, label, 0) == 0) &&
           (!claim->type || has_type(node, claim->type));
}

static const npu_custom_op *op_named(const npu_custom_ops *all, const char *name)
{
    for (size_t i = 0; name && i < all->ops.count; i++)
        if (strcmp(all->ops.items[i].name, name) == 0)
            return &all->ops.items[i];
    return NULL;
}

static const npu_custom_op *op_of_type(const npu_custom_ops *all, const Onnx__NodeProto *node)
{
    for (size_t i = 0; i < all->ops.count; i++)
        if (has_type(node, all->ops.items[i].name))
            return &all->ops.items[i];
    return NULL;
}

const npu_custom_op *npu_custom_find(npu_scope *scope, const npu_custom_ops *all,
                                     const Onnx__NodeProto *node, const char *label)
{
    bool is_claimed = false;
    for (size_t i = all->claims.count; i-- > 0;) {
        const npu_custom_claim *claim = &all->claims.items[i];
        if (!npu_custom_claims(claim, node, label))
            continue;
        if (claim->op)
            return op_named(all, claim->op);
        is_claimed = true;
    }
    const char *domain = npu_or_empty(node->domain);
    const npu_custom_op *op = is_claimed ? op_named(all, label) : NULL;
    op = op ? op : op_named(all, npu_custom_function_name(scope, node));
    if (!op && (is_claimed || (*domain && strcmp(domain, "ai.onnx") != 0)))
        op = op_of_type(all, node);
    return !op && is_claimed && all->ops.count == 1 ? all->ops.items : op;
}

bool npu_custom_resolve(npu_lowering *l, npu_node *node)
{
    const npu_custom_ops *all = l->options->custom;
    node->custom = all ? npu_custom_find(l->scope, all, node->proto, node->label) : NULL;
    if (!node->custom)
        return false;
    npu_operator row = {npu_operator_name(l, node->proto), npu_custom_lower,
                        .inputs = {NPU_MANY, NPU_ANY_TYPE, 0}};
    node->row = npu_copy(l->scope, &row, 1, sizeof row);
    return true;
}

static void check_claim(npu_lowering *l, const npu_custom_claim *claim)
{
    const char *typed = claim->name ? claim->name : claim->pattern ? claim->pattern : claim->type;
    npu_suggestion nearest = {.typed = typed};
    bool matched = false;
    if (claim->op && !op_named(l->options->custom, claim->op))
        NPU_INVALID(l, "%s: there is no custom op '%s'; define it with --custom-ops", claim->origin,
                    claim->op);
    for (const npu_node *node = l->nodes.items; node < NPU_END(l->nodes); node++) {
        if (!npu_custom_claims(claim, node->proto, node->label))
            continue;
        matched = true;
        if (!node->custom)
            NPU_INVALID(
                l,
                "%s: node '%s' has no kernel; give --custom-ops one named after the node or "
                "its type, or write NODE=OP. 'gpnpu analyze --stubs' prints a skeleton",
                claim->origin, node->label);
    }
    if (matched)
        return;
    for (const npu_node *node = l->nodes.items; node < NPU_END(l->nodes); node++)
        npu_suggest(&nearest,
                    typed == claim->type ? npu_or_empty(node->proto->op_type) : node->label);
    if (nearest.best && strcmp(nearest.best, typed) != 0)
        NPU_INVALID(l, "%s: no node matches '%s'; did you mean '%s'?", claim->origin, typed,
                    nearest.best);
    NPU_INVALID(l, "%s: no node matches '%s'; 'gpnpu analyze' lists the nodes", claim->origin,
                typed);
}

void npu_custom_check_all_used(npu_lowering *l)
{
    const npu_custom_ops *all = l->options->custom;
    for (size_t i = 0; all && i < all->claims.count; i++)
        check_claim(l, &all->claims.items[i]);
    for (size_t i = 0; all && i < all->ops.count; i++) {
        const npu_custom_op *op = &all->ops.items[i];
        bool used = false;
        for (size_t n = 0; n < l->nodes.count; n++)
            used |= l->nodes.items[n].custom == op;
        if (!used)
            NPU_INVALID(l,
                        "%s: '%s' binds no node; name it after a custom node's type or "
                        "ccl_func_name, or give it 'op_type' or 'nodes'",
                        op->origin, op->name);
    }
}
