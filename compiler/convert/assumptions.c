#include "compiler/convert/assumptions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/math.h"
#include "base/text.h"

#define INPUTS_KEY "gpnpu.ranges_of_inputs"

static const struct {
    npu_ir_assumption assumption;
    const char *key;
} KEYS[] = {
    {NPU_IR_HALVES_FIT, "gpnpu.halves_fit"},
    {NPU_IR_SEEDED_RANGES, "gpnpu.seeded_ranges"},
    {NPU_IR_SAME_INPUTS, INPUTS_KEY},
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

uint64_t npu_graph_inputs_hash(const npu_graph *graph)
{
    for (size_t i = 0; i < graph->header.metadata.count; i += 2)
        if (strcmp(graph->header.metadata.items[i], INPUTS_KEY) == 0)
            return strtoull(graph->header.metadata.items[i + 1], NULL, 16);
    return 0;
}

void npu_graph_assume(npu_graph *graph, unsigned assumptions, uint64_t inputs_hash)
{
    npu_string_list *metadata = &graph->header.metadata;
    metadata->capacity = metadata->count; /* so that a push copies the source's first */
    assumptions &= ~npu_graph_assumptions(graph);
    for (size_t k = 0; k < NPU_COUNT(KEYS); k++) {
        if (!(assumptions & KEYS[k].assumption))
            continue;
        NPU_PUSH(graph->scope, metadata, KEYS[k].key);
        NPU_PUSH(graph->scope, metadata,
                 KEYS[k].assumption == NPU_IR_SAME_INPUTS
                     ? npu_format(graph->scope, "%016" PRIx64, inputs_hash)
                     : "true");
    }
}
