#include "compiler/custom/custom_ops.h"

#include <string.h>

#include "base/text.h"
#include "compiler/graph/node.h"

const char *npu_custom_function_name(const npu_node *node)
{
    const npu_attribute *name = npu_attribute_named(node->attributes, "ccl_func_name");
    bool has_name = strcmp(node->op_type, "QuadricCustomOp") == 0 && name &&
                    name->kind == NPU_ATTRIBUTE_STRING && name->strings->size;
    return has_name ? (const char *)name->strings->data : NULL;
}

/* Functions are inlined before nodes have labels. */
static const char *label_of(const npu_node *node)
{
    return node->label ? node->label : node->name;
}

bool npu_custom_claims(const npu_custom_claim *claim, const npu_node *node)
{
    return npu_node_matches(node, claim->name, claim->pattern, claim->type);
}

bool npu_custom_claims_attention(const npu_custom_ops *all)
{
    for (size_t i = 0; all && i < all->claims.count; i++) {
        const npu_custom_claim *claim = &all->claims.items[i];
        if (!claim->name && !claim->pattern && strcmp(npu_or_empty(claim->type), "Attention") == 0)
            return true;
    }
    return false;
}

static const npu_custom_op *op_named(const npu_custom_ops *all, const char *name)
{
    for (size_t i = 0; name && i < all->ops.count; i++)
        if (strcmp(all->ops.items[i].name, name) == 0)
            return &all->ops.items[i];
    return NULL;
}

static const npu_custom_op *op_of_type(const npu_custom_ops *all, const npu_node *node)
{
    for (size_t i = 0; i < all->ops.count; i++)
        if (npu_node_matches(node, NULL, NULL, all->ops.items[i].name))
            return &all->ops.items[i];
    return NULL;
}

const npu_custom_op *npu_custom_find(const npu_custom_ops *all, const npu_node *node)
{
    /* A kernel is for a node of the user's, and not for a part of one that was converted. */
    if (node->whole)
        return NULL;
    bool is_claimed = false;
    for (size_t i = all->claims.count; i-- > 0;) {
        const npu_custom_claim *claim = &all->claims.items[i];
        if (!npu_custom_claims(claim, node))
            continue;
        if (claim->op)
            return op_named(all, claim->op);
        is_claimed = true;
    }
    const npu_custom_op *op = is_claimed ? op_named(all, label_of(node)) : NULL;
    op = op ? op : op_named(all, npu_custom_function_name(node));
    if (!op && (is_claimed || *node->domain))
        op = op_of_type(all, node);
    return !op && is_claimed && all->ops.count == 1 ? all->ops.items : op;
}

static void check_claim(const npu_custom_ops *all, const npu_graph *graph,
                        const npu_custom_claim *claim)
{
    const char *typed = claim->name ? claim->name : claim->pattern ? claim->pattern : claim->type;
    npu_suggestion nearest = {.typed = typed};
    bool matched = false;
    if (claim->op && !op_named(all, claim->op))
        NPU_INVALID(graph, "%s: there is no custom op '%s'; define it with --custom-ops",
                    claim->origin, claim->op);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        if (!npu_custom_claims(claim, node))
            continue;
        matched = true;
        if (!node->custom)
            NPU_INVALID(
                graph,
                "%s: node '%s' has no kernel; give --custom-ops one named after the node or "
                "its type, or write NODE=OP. 'gpnpu analyze --stubs' prints a skeleton",
                claim->origin, node->label);
    }
    if (matched)
        return;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        npu_suggest(&nearest, typed == claim->type ? node->op_type : node->label);
    }
    if (nearest.best && strcmp(nearest.best, typed) != 0)
        NPU_INVALID(graph, "%s: no node matches '%s'; did you mean '%s'?", claim->origin, typed,
                    nearest.best);
    NPU_INVALID(graph, "%s: no node matches '%s'; 'gpnpu analyze' lists the nodes", claim->origin,
                typed);
}

void npu_custom_check_all_used(const npu_custom_ops *all, const npu_graph *graph)
{
    for (size_t i = 0; i < all->claims.count; i++)
        check_claim(all, graph, &all->claims.items[i]);
    for (size_t i = 0; i < all->ops.count; i++) {
        const npu_custom_op *op = &all->ops.items[i];
        bool used = false;
        for (size_t n = 0; n < graph->nodes.count; n++)
            used |= graph->nodes.items[n]->custom == op;
        if (!used)
            NPU_INVALID(graph,
                        "%s: '%s' binds no node; name it after a custom node's type or "
                        "ccl_func_name, or give it 'op_type' or 'nodes'",
                        op->origin, op->name);
    }
}
