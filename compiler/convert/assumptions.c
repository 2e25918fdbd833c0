#include "compiler/convert/assumptions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/math.h"
#include "base/text.h"
#include "compiler/directives/directives.h"

#define INPUTS_KEY "gpnpu.ranges_of_inputs"
#define OPERANDS_KEY "gpnpu.attention"
#define PORTS_KEY "gpnpu.quantized_io"
#define CACHE_KEY "gpnpu.kv_precision"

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

/* The count of the metadata if the key is absent. */
static size_t place_of(const npu_graph *graph, const char *key)
{
    size_t i = 0;
    while (i < graph->header.metadata.count && strcmp(graph->header.metadata.items[i], key) != 0)
        i += 2;
    return i;
}

/* Empty if the key is absent. */
static const char *value_of(const npu_graph *graph, const char *key)
{
    size_t place = place_of(graph, key);
    return place < graph->header.metadata.count ? graph->header.metadata.items[place + 1] : "";
}

uint64_t npu_graph_inputs_hash(const npu_graph *graph)
{
    return strtoull(value_of(graph, INPUTS_KEY), NULL, 16);
}

static npu_dtype type_of(const npu_graph *graph, const char *key)
{
    const char *name = value_of(graph, key);
    npu_precision named = npu_precision_named(name);
    if (*name && (!named.activations || named.weight_bits))
        NPU_INVALID(graph, "its metadata '%s' is '%s'; expected int8, fp16 or fp32", key, name);
    return named.activations;
}

static const char *key_for(const npu_graph *graph, const char *label)
{
    return npu_format(graph->scope, OPERANDS_KEY ":%s", label);
}

npu_dtype npu_graph_attention_operands(const npu_graph *graph, const npu_node *attention)
{
    const npu_node *origin = attention->whole ? attention->whole : attention;
    npu_dtype own = type_of(graph, key_for(graph, origin->label));
    for (size_t i = 0; !own && i < origin->merged.count; i++)
        own = type_of(graph, key_for(graph, origin->merged.items[i]));
    return own ? own : type_of(graph, OPERANDS_KEY);
}

npu_dtype npu_graph_kv_precision(const npu_graph *graph)
{
    return type_of(graph, CACHE_KEY);
}

static void set_value(npu_graph *graph, const char *key, const char *value)
{
    npu_string_list *metadata = &graph->header.metadata;
    size_t place = place_of(graph, key), count = metadata->count;
    /* The source's list stays as it is. */
    const char **items = NPU_NEW(graph->scope, const char *, count + 2);
    for (size_t i = 0; i < count; i++)
        items[i] = metadata->items[i];
    items[place] = key;
    items[place + 1] = value;
    *metadata = (npu_string_list){items, place < count ? count : count + 2, count + 2};
}

static void set_type(npu_graph *graph, const char *key, npu_dtype type)
{
    if (type)
        set_value(graph, key, npu_dtype_name(type));
}

bool npu_graph_has_quantized_io(const npu_graph *graph)
{
    return strcmp(value_of(graph, PORTS_KEY), "true") == 0;
}

void npu_graph_set_quantized_io(npu_graph *graph)
{
    set_value(graph, PORTS_KEY, "true");
    graph->header.hash = ~graph->header.hash;
}

void npu_graph_set_attention(npu_graph *graph, npu_dtype operands, npu_dtype kv_precision)
{
    set_type(graph, OPERANDS_KEY, operands);
    set_type(graph, CACHE_KEY, kv_precision);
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

void npu_graph_set_attention_at(npu_graph *graph, const npu_node *node, npu_dtype operands)
{
    set_type(graph, key_for(graph, (node->whole ? node->whole : node)->label), operands);
    graph->header.hash += operands * (node->index + 1);
}
