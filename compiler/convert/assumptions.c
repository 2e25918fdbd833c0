#include "compiler/convert/assumptions.h"

#include <string.h>

#include "base/math.h"

static const struct {
    npu_ir_assumption assumption;
    const char *key;
} KEYS[] = {
    {NPU_IR_HALVES_FIT, "gpnpu.halves_fit"},
    {NPU_IR_SEEDED_RANGES, "gpnpu.seeded_ranges"},
};

unsigned npu_graph_assumptions(const npu_graph *graph)
{
    unsigned assumptions = 0;
    for (size_t i = 0; i < graph->header.metadata.count; i += 2)
        for (size_t k = 0; k < NPU_COUNT(KEYS); k++)
            if (strcmp(graph->header.metadata.items[i], KEYS[k].key) == 0)
                assumptions |= KEYS[k].assumption;
    return assumptions;
}

void npu_graph_assume(npu_graph *graph, unsigned assumptions)
{
    npu_string_list *metadata = &graph->header.metadata;
    metadata->capacity = metadata->count; /* so that a push copies the source's first */
    assumptions &= ~npu_graph_assumptions(graph);
    for (size_t k = 0; k < NPU_COUNT(KEYS); k++) {
        if (!(assumptions & KEYS[k].assumption))
            continue;
        NPU_PUSH(graph->scope, metadata, KEYS[k].key);
        NPU_PUSH(graph->scope, metadata, "true");
    }
}
