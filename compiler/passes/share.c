#include "compiler/passes/share.h"

#include "compiler/lower/operator.h"
#include "compiler/passes/additions.h"

enum { FIRST_SHARED = 5, LAST_SHARED = 9 }; /* its inputs that are about positions */

/* `same` is by tensor: the first with that value, for those that follow from such inputs alone. */
static bool is_about_positions(const npu_node *part, npu_edge *const *same)
{
    bool is = part->outputs.count == 1;
    for (size_t i = 0; is && i < part->inputs.count; i++)
        is = !part->inputs.items[i] || same[part->inputs.items[i]->index];
    return is;
}

static const char *key_of(const npu_node *part)
{
    npu_text key = {.scope = part->scope};
    npu_text_put(&key, part->type);
    for (size_t i = 0; i < part->inputs.count; i++)
        npu_text_printf(&key, " %zu", part->inputs.items[i] ? part->inputs.items[i]->index + 1 : 0);
    for (const npu_attribute *a = part->attributes.items; a < NPU_END(part->attributes); a++)
        npu_text_printf(&key, " %s=%s", a->name, npu_or_empty(npu_attribute_text(part->scope, a)));
    return npu_text_string(&key);
}

void npu_share_positions(npu_graph *graph)
{
    npu_scope *scope = graph->scope;
    for (size_t n = 0; n < graph->nodes.count; n++)
        if (graph->nodes.items[n]->traits & NPU_DELIMITS)
            return;
    npu_edge **same = NPU_NEW(scope, npu_edge *, graph->edges.count);
    npu_names first = {0};
    npu_nodes shared = {0}, others = {0};
    npu_node *owner = NULL;
    for (npu_node **at = graph->nodes.items; at < NPU_END(graph->nodes); at++) {
        npu_node *part = *at;
        bool is_part = npu_node_is(part->whole, "com.microsoft.GroupQueryAttention");
        for (size_t i = FIRST_SHARED; is_part && i <= LAST_SHARED; i++) {
            npu_edge *given = npu_node_optional(part->whole, i);
            if (given)
                same[given->index] = given;
        }
        bool is_shared = is_part && is_about_positions(part, same);
        for (npu_edge **x = part->inputs.items; is_part && x < NPU_END(part->inputs); x++)
            *x = *x && same[(*x)->index] ? same[(*x)->index] : *x;
        NPU_PUSH(scope, is_shared ? &shared : &others, part);
        if (!is_shared)
            continue;
        void **earlier = npu_names_place(scope, &first, key_of(part));
        *earlier = *earlier ? *earlier : part->outputs.items[0];
        same[part->outputs.items[0]->index] = *earlier;
        if (!owner) {
            owner = npu_stand_in_named(graph, npu_format(scope, "%s::positions", part->label));
            NPU_PUSH(scope, &owner->merged, part->label);
        }
        part->whole = owner;
    }
    for (size_t n = 0; n < others.count; n++)
        NPU_PUSH(scope, &shared, others.items[n]);
    graph->nodes = shared;
}
