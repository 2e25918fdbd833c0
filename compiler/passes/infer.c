/* Gives each node its operator, and each result its type and shape. A node with a body, or one on
 * sequences, gives way to others. A node that cannot run is only marked,
 * since no output may need it in the end. Its results are then as the source declares them. */
#include "compiler/passes/infer.h"

#include <inttypes.h>
#include <string.h>

#include "base/low_bit.h"
#include "base/math.h"
#include "base/text.h"
#include "compiler/custom/operator.h"
#include "compiler/graph/node.h"
#include "compiler/graph/order.h"
#include "compiler/lower/evaluate.h"
#include "compiler/ops/kit/infer.h"
#include "compiler/ops/table.h"
#include "compiler/passes/bodies.h"
#include "compiler/passes/reference.h"
#include "compiler/passes/weights.h"

typedef struct {
    npu_compilation *c;
    npu_node *node;
} inference;

/* NULL if it has a row that lists all its attributes. */
static const char *find_row(const npu_compilation *c, npu_node *node)
{
    if (node->row && node->row->traits & NPU_DELIMITS)
        return NULL;
    node->custom = c->options.custom ? npu_custom_find(c->options.custom, node) : NULL;
    node->row = node->custom ? &npu_custom_operator : npu_operator_named(node->type);
    if (!node->row)
        return node->type;
    for (size_t i = 0; !node->custom && i < node->attributes.count; i++) {
        const char *name = node->attributes.items[i].name;
        /* Before opset 6 that one was a hint about memory. */
        if (npu_word_index(npu_or_empty(node->row->attributes), name) == NPU_IR_NONE &&
            strcmp(name, "consumed_inputs") != 0)
            return npu_format(c->scope, "%s with attribute '%s'", node->type, name);
    }
    return NULL;
}

/* A later opset may give any operator another meaning. A kernel has its own. */
static int opset_of(const npu_node *node)
{
    int64_t version = npu_graph_opset(node->graph, node->domain);
    if (version < 1 && !*node->domain)
        NPU_INVALID(node, "the model names no opset for its operators; the file may be truncated");
    if (version > npu_newest_opset(node->domain) && !node->custom)
        NPU_UNSUPPORTED(node,
                        "the model or one of its functions has opset %" PRId64
                        " of %s, and the newest known is %" PRId64
                        "; export it with that one or an earlier one",
                        version, *node->domain ? node->domain : "ONNX",
                        npu_newest_opset(node->domain));
    return (int)npu_min(npu_max(version, 1), INT32_MAX);
}

static const char *types_text(npu_scope *scope, unsigned types)
{
    npu_text text = {.scope = scope};
    for (int type = 0; types >> type; type++)
        if (types >> type & 1)
            npu_text_printf(&text, "%s%s", text.size ? ", " : "", npu_dtype_name((npu_dtype)type));
    return npu_text_string(&text);
}

/* True for an Identity that does. Any other operator on tensors refuses one. */
static bool passes_sequence_on(npu_node *node)
{
    for (size_t i = 0;
         !(node->traits & (NPU_HAS_BODY | NPU_ON_SEQUENCES)) && i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        if (!input || !input->is_sequence)
            continue;
        npu_edge *output = node->outputs.items[0];
        if (!npu_node_is(node, "Identity") || !output)
            NPU_UNSUPPORTED(node, "'%s' is a sequence or an optional; %s", input->name,
                            node->traits & NPU_DELIMITS
                                ? "a body can change one only if its passes or its branch are "
                                  "known when compiling"
                                : "expected a tensor");
        output->is_sequence = true;
        output->is_optional = input->is_optional;
        output->items = input->items;
        node->traits = NPU_ON_SEQUENCES;
        return true;
    }
    return false;
}

static bool takes_low_bits(const npu_node *node)
{
    const npu_operator *row = node->row;
    return row->inputs.types & NPU_LOW_BIT_TYPES || node->traits & NPU_QUANTIZES ||
           !row->inputs.most ||
           (row->inputs.types == NPU_ANY_TYPE && (node->traits & NPU_MOVES || !row->lower));
}

static void refuse_low_bits(const npu_node *node, npu_edges edges)
{
    for (npu_edge **edge = edges.items; !takes_low_bits(node) && edge < NPU_END(edges); edge++)
        if (*edge && npu_dtype_is_low_bit((*edge)->type))
            NPU_UNSUPPORTED(node, "'%s' has type %s, which can only be moved, cast and dequantized",
                            (*edge)->name, npu_dtype_name((*edge)->type));
}

static void check_inputs(npu_node *node)
{
    const npu_operator *row = node->row;
    while (node->inputs.count && !node->inputs.items[node->inputs.count - 1])
        node->inputs.count--;
    int count = (int)node->inputs.count;
    if (count > row->inputs.most)
        NPU_INVALID(node, "it has %d inputs; expected at most %d", count, row->inputs.most);
    for (int i = 0; i < (row->inputs.alike == NPU_MANY ? npu_max(count, 1) : row->inputs.least);
         i++)
        npu_node_input(node, (size_t)i);
    refuse_low_bits(node, node->inputs);
    if (!row->inputs.least)
        return;
    npu_dtype type = node->inputs.items[0]->type;
    if (!(row->inputs.types >> (row->inputs.types == NPU_ANY_TYPE ? npu_dtype_holder(type) : type) &
          1))
        NPU_UNSUPPORTED(node, "input 0 has type %s; expected one of %s", npu_dtype_name(type),
                        types_text(node->scope, row->inputs.types));
    for (int i = 1; i < npu_min(count, row->inputs.alike); i++) {
        const npu_edge *input = node->inputs.items[i];
        if (input && input->type != type)
            NPU_INVALID(node, "input %d has type %s, but input 0 has %s; they must be the same", i,
                        npu_dtype_name(input->type), npu_dtype_name(type));
    }
}

static void mark_constants(npu_node *node)
{
    bool is_fixed = !node->custom;
    node->is_constant = !node->custom && !(node->traits & (NPU_DRAWS | NPU_DELIMITS)) &&
                        !(npu_node_output(node, 0) && npu_edge_is_counted(node->outputs.items[0]));
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        is_fixed &= !input || input->is_fixed;
        node->is_constant &= !npu_reads_elements(node, i) || input->is_constant;
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
        npu_edge *output = node->outputs.items[i];
        if (!output || !output->type)
            continue;
        output->is_constant = node->is_constant;
        output->is_fixed = is_fixed && node->is_constant;
    }
    if (node->is_constant)
        node->macs = 0;
}

static void follow_codes(const npu_node *node)
{
    const npu_node *codes = node->traits & NPU_DEQUANTIZES   ? node
                            : node->traits & NPU_KEEPS_RANGE ? node->inputs.items[0]->codes
                                                             : NULL;
    for (size_t i = 0; codes && i < node->outputs.count; i++)
        if (node->outputs.items[i])
            node->outputs.items[i]->codes = codes;
}

static void infer_node(npu_scope *scope, void *user);

static void infer_part(npu_node *part, void *compilation)
{
    infer_node(part->scope, &(inference){compilation, part});
}

static void infer_parts(npu_compilation *c, npu_node *node)
{
    for (size_t i = 0; i < node->parts.count; i++) {
        npu_node *part = node->parts.items[i];
        if (!part->is_inferred) {
            part->row = npu_operator_named(part->type);
            part->takes_bounds = node->takes_bounds;
            infer_part(part, c);
        }
        node->macs += part->macs;
        node->mac_type = part->macs ? part->mac_type : node->mac_type;
    }
}

static void infer_node(npu_scope *scope, void *user)
{
    (void)scope;
    npu_compilation *c = ((inference *)user)->c;
    npu_node *node = ((inference *)user)->node;
    npu_load_weights_of(c, node);
    node->opset = node->opset ? node->opset : opset_of(node);
    node->traits = node->row->traits;
    if (passes_sequence_on(node))
        return;
    check_inputs(node);
    if (node->custom)
        node->reference = npu_reference_of(c, node);
    npu_sizer sizer = {c->options.size_limits, infer_part, c};
    if (!npu_sizes_rewrite(&sizer, node))
        (node->row->infer ? node->row->infer : npu_infer_elementwise)(node);
    if (node->traits & (NPU_HAS_BODY | NPU_ON_SEQUENCES))
        return;
    infer_parts(c, node);
    refuse_low_bits(node, node->outputs);
    if (!node->is_sized)
        mark_constants(node);
    follow_codes(node);
    for (size_t i = 0; i < node->outputs.count; i++) {
        const npu_edge *output = node->outputs.items[i];
        if (npu_edge_is_used(output) && !output->type)
            NPU_UNSUPPORTED(node, "its output %zu ('%s') is not supported", i, output->name);
    }
    node->is_inferred = true;
    npu_sizes_follow(&sizer, node);
}

/* An open first dimension is taken for the batch. */
static void assume_results(npu_node *node)
{
    node->is_constant = false;
    node->macs = 0;
    for (size_t i = 0; i < node->outputs.count; i++) {
        npu_edge *output = node->outputs.items[i];
        if (!output)
            continue;
        npu_shape *shape = &output->shape;
        bool is_known = npu_edge_declared_shape(output, shape);
        if (is_known && shape->rank && shape->dims[0] == NPU_OPEN)
            shape->dims[0] = node->graph->batch_size;
        int64_t count = is_known ? npu_shape_count(shape) : -1;
        output->type = count >= 0 && count <= INT32_MAX ? output->declared->type : NPU_NO_TYPE;
        output->elements = NULL;
        output->is_constant = output->is_fixed = output->is_sequence = false;
    }
}

static void try_node(npu_compilation *c, npu_node *node)
{
    const char *unknown = find_row(c, node);
    node->is_unknown = unknown != NULL;
    for (size_t i = 0; !unknown && i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        node->is_unchecked |= input && !input->type && !input->is_weight && !input->is_sequence;
    }
    if (unknown)
        node->refusal = (npu_refusal){NPU_ERR_UNSUPPORTED,
                                      npu_format(c->scope, NPU_UNKNOWN_OPERATOR "%s", unknown)};
    else if (!node->is_unchecked)
        node->refusal = npu_refusal_of(c->scope, infer_node, &(inference){c, node});
}

void npu_infer_added(npu_compilation *c, npu_node *node)
{
    try_node(c, node);
    if (node->refusal.status)
        npu_node_throw_refusal(node);
}

static void infer_nodes(npu_compilation *c, npu_nodes *inferred, npu_nodes nodes);

static void open_body(npu_scope *scope, void *user)
{
    (void)scope;
    const inference *job = user;
    job->node->parts = npu_open_body(job->c, job->node, infer_nodes);
}

/* They become nodes like any other. */
static void infer_in_place_of(npu_compilation *c, npu_nodes *inferred, const npu_node *node)
{
    for (npu_node **part = node->parts.items; part < NPU_END(node->parts); part++) {
        (*part)->whole = NULL;
        (*part)->name = node->label;
        (*part)->label = part + 1 == NPU_END(node->parts) ? node->label : NULL;
        (*part)->outputs.items[0]->producer = *part;
    }
    npu_graph_label(c->graph, node->parts);
    infer_nodes(c, inferred, node->parts);
}

static void infer_nodes(npu_compilation *c, npu_nodes *inferred, npu_nodes nodes)
{
    for (size_t n = 0; n < nodes.count; n++) {
        npu_node *node = nodes.items[n];
        if (!node->is_inferred)
            try_node(c, node);
        if (node->traits & NPU_HAS_BODY && !node->refusal.status)
            node->refusal = npu_refusal_of(c->scope, open_body, &(inference){c, node});
        bool gives_way = node->traits & (NPU_HAS_BODY | NPU_ON_SEQUENCES) && !node->refusal.status;
        c->has_replaced |= gives_way;
        if (gives_way && node->traits & NPU_ON_SEQUENCES)
            infer_in_place_of(c, inferred, node);
        for (size_t i = 0; gives_way && node->traits & NPU_HAS_BODY && i < node->parts.count; i++)
            NPU_PUSH(c->scope, inferred, node->parts.items[i]);
        if (gives_way)
            continue;
        if (!node->is_inferred)
            assume_results(node);
        NPU_PUSH(c->scope, inferred, node);
    }
}

void npu_infer(npu_compilation *c)
{
    npu_graph *graph = c->graph;

    npu_nodes inferred = {0};
    graph->narrows_float64 = c->options.narrows_float64;
    graph->narrows_ports = c->options.narrows_ports;
    if (!graph->evaluate)
        npu_evaluator_attach(graph);
    infer_nodes(c, &inferred, graph->nodes);
    if (c->has_replaced) {
        graph->nodes = inferred;
        npu_graph_order(graph);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        if (graph->outputs.items[i]->is_sequence)
            NPU_UNSUPPORTED(
                c, "output '%s' is not a tensor; sequences and optionals work only inside a graph",
                graph->outputs.items[i]->name);
        npu_edge_need_defined(c->scope, graph->outputs.items[i]);
        npu_load_weight(c, graph->outputs.items[i], NULL, 0);
    }
}
