/* Throws if a node cannot run. Unknown operators and attributes are listed all at once. */
#include <string.h>

#include "base/text.h"
#include "compiler/graph/limits.h"
#include "compiler/ops/table.h"
#include "compiler/passes/list.h"

/* Nodes that share a reason. */
typedef struct {
    const npu_node *first;
    size_t count;
} group;

static void refuse_unknown(const npu_graph *graph)
{
    npu_names seen = {0};
    NPU_VEC(group *) groups = {0};
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        if (!node->is_unknown)
            continue;
        void **place = npu_names_place(graph->scope, &seen, node->refusal.message);
        if (!*place)
            NPU_PUSH(graph->scope, &groups,
                     *place = npu_copy(graph->scope, &(group){node, 0}, 1, sizeof(group)));
        ((group *)*place)->count++;
    }
    npu_text text = {.scope = graph->scope};
    for (size_t i = 0; i < groups.count; i++) {
        const group *g = groups.items[i];
        npu_text_printf(&text, "%s%s (node '%.80s'", i ? ", " : "",
                        g->first->refusal.message + strlen(NPU_UNKNOWN_OPERATOR), g->first->label);
        if (g->count > 1)
            npu_text_printf(&text, " and %zu more", g->count - 1);
        npu_text_put(&text, ")");
    }
    if (groups.count)
        NPU_UNSUPPORTED(graph, "unsupported operator%s: %s", groups.count > 1 ? "s" : "",
                        text.data);
}

void npu_refuse(npu_compilation *c)
{
    /* Attention that is spelled out has no node yet, so that waits until it is recognized. */
    if (c->options.custom && !npu_custom_claims_attention(c->options.custom))
        npu_custom_check_all_used(c->options.custom, c->graph);
    refuse_unknown(c->graph);
    int64_t unrolled = 0;
    for (size_t n = 0; n < c->graph->nodes.count; n++) {
        const npu_node *node = c->graph->nodes.items[n];
        if (node->refusal.status)
            npu_node_throw_refusal(node);
        unrolled += node->repetitions;
        if (unrolled > NPU_MAX_UNROLLED)
            NPU_UNSUPPORTED(c,
                            "%s node '%s': the steps of such nodes are unrolled, and the limit is "
                            "%d in all",
                            node->type, node->label, NPU_MAX_UNROLLED);
    }
}
