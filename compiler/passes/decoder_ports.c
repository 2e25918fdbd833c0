#include "compiler/passes/decoder_ports.h"

#include <stdlib.h>
#include <string.h>

#include "base/math.h"
#include "compiler/lower/operator.h"

/* What an input's numbers reach. */
typedef struct {
    bool is_summed, is_position, is_last_key, is_total, is_condition, is_cache;
    const npu_edge *table; /* the weight whose rows it picks */
    int64_t rows;
} uses;

/* What a tensor is made from: an input's numbers, or a weight that may be a table. */
typedef struct {
    uses *input;
    const npu_edge *weight;
    bool is_transposed;
} lineage;

typedef struct {
    npu_scope *scope;
    npu_names lineages; /* by tensor, in subgraphs too */
    uses ranges;        /* of positions that the model counts itself */
    int64_t angles;     /* the rows of a rotary table */
} search;

static lineage lineage_of(const search *s, const npu_node *node, size_t input)
{
    const npu_edge *tensor = npu_node_optional(node, input);
    if (!tensor || tensor->is_weight)
        return (lineage){.weight = tensor};
    const lineage *known = npu_names_find(&s->lineages, tensor->name);
    return known ? *known : (lineage){0};
}

static void hand_on(search *s, const npu_edge *tensor, lineage from)
{
    if (tensor && (from.input || from.weight))
        *npu_names_place(s->scope, &s->lineages, tensor->name) =
            npu_copy(s->scope, &from, 1, sizeof from);
}

static int64_t rows_of(lineage table)
{
    const npu_shape *shape = table.weight ? &table.weight->shape : NULL;
    return shape && shape->rank >= 2 ? shape->dims[table.is_transposed] : 0;
}

static int64_t tighter(int64_t limit, int64_t other)
{
    return limit && other ? npu_min(limit, other) : limit + other;
}

static void note_use(search *s, const npu_node *node, size_t i, uses *input)
{
    bool is_grouped = npu_node_is(node, "com.microsoft.GroupQueryAttention");
    lineage table = lineage_of(s, node, 0);
    if (i == 1 && npu_node_is(node, "Gather com.microsoft.GatherBlockQuantized") &&
        rows_of(table)) {
        input->table = input->table ? input->table : table.weight;
        input->rows = tighter(input->rows, rows_of(table));
    }
    input->is_summed |= npu_node_is(node, "CumSum ReduceSum");
    input->is_position |= npu_node_is(node, "Cos Sin") || (is_grouped && i == 9) ||
                          (npu_node_is(node, "RotaryEmbedding") && i == 3) ||
                          (npu_node_is(node, "com.microsoft.RotaryEmbedding") && i == 1);
    input->is_last_key |= is_grouped && i == 5;
    input->is_total |= is_grouped && i == 6;
    input->is_condition |= npu_node_is(node, "If");
    input->is_cache |=
        (npu_node_is(node, "Concat") && !i && node->inputs.count == 2) ||
        (npu_node_is(node, "Attention") && (i == 4 || i == 5)) ||
        (is_grouped && (i == 3 || i == 4)) ||
        (npu_node_is(node, "com.microsoft.MultiHeadAttention") && (i == 6 || i == 7));
}

static void note_angles(search *s, const npu_node *node)
{
    size_t table = npu_node_is(node, "com.microsoft.GroupQueryAttention")               ? 7
                   : npu_node_is(node, "com.microsoft.RotaryEmbedding")                 ? 2
                   : npu_node_is(node, "RotaryEmbedding") && npu_node_optional(node, 3) ? 1
                                                                                        : 0;
    if (table)
        s->angles = tighter(s->angles, rows_of(lineage_of(s, node, table)));
}

static lineage lineage_of_result(search *s, const npu_node *node)
{
    lineage first = lineage_of(s, node, 0);
    if (npu_node_is(node, "Constant")) {
        const npu_attribute *value = npu_attribute_named(node->attributes, "value");
        return (lineage){.weight =
                             value && value->kind == NPU_ATTRIBUTE_TENSOR ? value->tensor : NULL};
    }
    if (npu_node_is(node, "Range"))
        return (lineage){.input = &s->ranges};
    if (npu_node_is(node, "Cast Identity Reshape Unsqueeze Squeeze Slice Expand Flatten Tile "
                          "Transpose QuantizeLinear DequantizeLinear")) {
        first.is_transposed ^= npu_node_is(node, "Transpose");
        return first;
    }
    if (!npu_node_is(node, "Add Sub Mul Div MatMul Einsum Concat"))
        return (lineage){0};
    /* Two counts give a distance, which is no position. */
    lineage second = lineage_of(s, node, 1);
    if (first.input && second.input &&
        (first.input != second.input || !npu_node_is(node, "Concat")))
        return (lineage){0};
    return (lineage){.input = first.input ? first.input : second.input};
}

static void follow(search *s, const npu_graph *graph)
{
    for (npu_node **at = graph->nodes.items; at < NPU_END(graph->nodes); at++) {
        const npu_node *node = *at;
        for (size_t i = 0; i < node->inputs.count; i++) {
            uses *input = lineage_of(s, node, i).input;
            if (input)
                note_use(s, node, i, input);
        }
        note_angles(s, node);
        hand_on(s, npu_node_output(node, 0), lineage_of_result(s, node));
        for (const npu_attribute *a = node->attributes.items; a < NPU_END(node->attributes); a++)
            if (a->kind == NPU_ATTRIBUTE_GRAPH && a->graph)
                follow(s, a->graph);
    }
}

static bool is_width_of_an_output(const npu_graph *graph, int64_t size)
{
    for (npu_edge **output = graph->outputs.items; output < NPU_END(graph->outputs); output++) {
        const npu_declaration *declared = (*output)->declared;
        if (declared && declared->shape.rank == 3 && declared->shape.dims[2] == size)
            return true;
    }
    return false;
}

/* Learned positions are looked up too. The tokens' table has a row for each logit, or else is the
 * larger. */
static const uses *find_tokens(const npu_graph *graph, const uses *all)
{
    const uses *best = NULL;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const npu_declaration *declared = graph->inputs.items[i]->declared;
        if (!all[i].table || all[i].is_summed || !(NPU_INTEGERS >> declared->type & 1) ||
            declared->shape.rank != 2)
            continue;
        if (is_width_of_an_output(graph, all[i].rows))
            return &all[i];
        best = best && best->rows >= all[i].rows ? best : &all[i];
    }
    return best;
}

static bool is_cache(const npu_edge *input, const uses *own)
{
    return own->is_cache && input->declared->shape.rank == 4 &&
           npu_dtype_is_float(input->declared->type);
}

static npu_input_purpose purpose_of(const npu_edge *input, const uses *own, const uses *tokens)
{
    int rank = input->declared->shape.rank;
    bool is_whole = NPU_INTEGERS >> input->declared->type & 1;
    if (own == tokens)
        return NPU_GIVES_TOKENS;
    if (is_cache(input, own))
        return NPU_GIVES_CACHE;
    if (!npu_edge_is_used(input))
        return NPU_GIVES_NOTHING;
    if (own->is_condition && input->declared->type == NPU_BOOL)
        return NPU_GIVES_BRANCH;
    if (is_whole && !own->is_summed && (own->is_last_key || own->is_total))
        return own->is_total ? NPU_GIVES_TOTAL : NPU_GIVES_LAST_KEYS;
    bool is_position = own->is_position || own->table;
    if (rank == 2 && (own->is_summed || !is_position))
        return NPU_GIVES_MASK;
    if (is_whole && (rank == 1 || rank == 2) && own->table != tokens->table)
        return NPU_GIVES_POSITIONS;
    NPU_UNSUPPORTED(input->graph,
                    "generation cannot fill input '%s': it is not the tokens, their positions, a "
                    "mask of [batch, tokens] or a cache of [batch, heads, tokens, channels]",
                    input->name);
}

static npu_ints metadata_numbers(const npu_graph *graph, const char *key)
{
    NPU_VEC(int64_t) numbers = {0};
    npu_string_list all = graph->header.metadata;
    for (size_t i = 0; i + 1 < all.count; i += 2) {
        const char *at = strcmp(all.items[i], key) == 0 ? all.items[i + 1] : "";
        for (char *end; *(at += strcspn(at, "0123456789")); at = end)
            NPU_PUSH(graph->scope, &numbers, strtoll(at, &end, 10));
    }
    return (npu_ints){numbers.items, (int64_t)numbers.count};
}

npu_decoder_ports npu_find_decoder_ports(const npu_graph *graph)
{
    npu_edges inputs = graph->inputs;
    search s = {.scope = graph->scope};
    uses *all = NPU_NEW(s.scope, uses, inputs.count);
    for (size_t i = 0; i < inputs.count; i++)
        hand_on(&s, inputs.items[i], (lineage){.input = &all[i]});
    follow(&s, graph);
    bool has_cache = false;
    for (size_t i = 0; i < inputs.count; i++)
        has_cache |= is_cache(inputs.items[i], &all[i]);
    if (!has_cache)
        NPU_INVALID(graph, "the model has no cache ports: no input of [batch, heads, tokens, "
                           "channels] holds past keys or values. Export it with its past, as "
                           "optimum's --task text-generation-with-past does");
    const uses *tokens = find_tokens(graph, all);
    if (!tokens)
        NPU_INVALID(graph, "the model has no input of tokens: none of [batch, tokens] is looked up "
                           "in a table of embeddings");
    npu_decoder_ports ports = {NPU_NEW(s.scope, npu_input_purpose, inputs.count), tokens->rows,
                               tighter(s.angles, s.ranges.rows),
                               metadata_numbers(graph, "eos_token_id")};
    npu_ints limit = metadata_numbers(graph, "max_position_embeddings");
    ports.positions = tighter(ports.positions, limit.count ? *limit.items : 0);
    for (size_t i = 0; i < inputs.count; i++) {
        ports.of[i] = purpose_of(inputs.items[i], &all[i], tokens);
        if (ports.of[i] == NPU_GIVES_POSITIONS)
            ports.positions = tighter(ports.positions, all[i].rows);
    }
    return ports;
}
