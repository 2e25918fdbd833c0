#include "compiler/convert/convert.h"

#include <math.h>

#include "base/elements.h"
#include "compiler/convert/assumptions.h"
#include "compiler/convert/by_token.h"
#include "compiler/convert/linear.h"
#include "compiler/graph/node.h"
#include "compiler/ir/constant.h"

/* The first in which Cast names a type by its number. */
enum { CAST_OPSET = 6, TYPES = NPU_I2 + 1 };

/* The names that a tensor has so far. */
typedef struct {
    const char *as[TYPES];
    npu_dtype made_as;
    const char *dequantized;
} forms;

typedef struct {
    npu_editor editor;
    const npu_conversion *plan;
    forms *tensors;
    npu_token_writer *tokens;
} converter;

typedef struct {
    npu_ir_constant *source;
    npu_dtype type;
} retyping;

static void fill_retyped(npu_scope *scope, void *elements, const void *context)
{
    const retyping *job = context;
    const void *source = npu_ir_constant_bytes(scope, job->source);
    npu_dtype from = npu_ir_constant_type(job->source);
    int64_t count = npu_ir_constant_count(job->source);
    if (job->type != NPU_F16)
        npu_convert_elements(elements, job->type, source, from, count);
    for (int64_t i = 0; job->type == NPU_F16 && i < count; i++)
        ((uint16_t *)elements)[i] =
            npu_float_to_f16(npu_editor_fit_half((float)npu_element_value(source, from, i)));
}

static void add_constant(converter *c, const npu_edge *tensor, npu_dtype type, const char *name)
{
    npu_scope *scope = c->editor.scope;
    npu_ir_constant *constant = npu_edge_elements((npu_edge *)tensor, "a constant");
    if (npu_ir_constant_type(constant) != type)
        constant = npu_ir_constant_computed(
            scope, type, npu_ir_constant_count(constant), fill_retyped,
            npu_copy(scope, &(retyping){constant, type}, 1, sizeof(retyping)));
    npu_editor_constant(&c->editor, name, tensor->shape, constant);
}

static const char *name_as(converter *c, const npu_edge *tensor, npu_dtype type)
{
    return type == tensor->type && !c->plan->tensors[tensor->index].is_coded_output
               ? tensor->name
               : npu_editor_name(&c->editor, tensor->name, npu_dtype_name(type));
}

/* The name of a tensor's value in that type, which is made the first time. */
static const char *value_as(converter *c, const npu_edge *tensor, npu_dtype type)
{
    forms *known = &c->tensors[tensor->index];
    if (!tensor->producer && !tensor->is_fixed) {
        known->made_as = tensor->type;
        known->as[tensor->type] = tensor->name;
    }
    if (known->as[type])
        return known->as[type];
    const char *name = known->as[type] = name_as(c, tensor, type);
    if (tensor->is_fixed) {
        add_constant(c, tensor, type, name);
    } else {
        npu_editor_node(&c->editor, "Cast", tensor->name, NPU_NAMES(known->as[known->made_as]),
                        name);
        npu_set_int(npu_latest(c->editor.to), "to", type);
    }
    return name;
}

static float scale_of(npu_interval range)
{
    double scale = (range.high - range.low) / UINT8_MAX;
    return scale == 0 ? 1 : (float)fmax(scale, 0x1p-60);
}

static const char *dequantized(converter *c, const npu_edge *tensor)
{
    npu_editor *editor = &c->editor;
    forms *known = &c->tensors[tensor->index];
    if (known->dequantized)
        return known->dequantized;
    npu_interval range = npu_conversion_range(c->plan, tensor);
    float step = scale_of(range);
    int8_t zero_point = (int8_t)lrint(fmin(INT8_MIN - range.low / step, INT8_MAX));
    const char *stem = tensor->name;
    const char *scale = npu_editor_tensor(editor, stem, "scale", NPU_F32, (npu_shape){0}, &step);
    const char *zero =
        npu_editor_tensor(editor, stem, "zero_point", NPU_I8, (npu_shape){0}, &zero_point);
    const char *value = value_as(c, tensor, NPU_F32);
    const char *codes =
        npu_editor_node(editor, "QuantizeLinear", stem, NPU_NAMES(value, scale, zero),
                        npu_editor_name(editor, stem, "quantized"));
    known->dequantized =
        npu_editor_node(editor, "DequantizeLinear", stem, NPU_NAMES(codes, scale, zero),
                        c->plan->tensors[tensor->index].is_coded_output
                            ? stem
                            : npu_editor_name(editor, stem, "dequantized"));
    return known->dequantized;
}

/* By codes, so that its floats are not even named. */
static bool is_replaced(const npu_node_plan *own, size_t input)
{
    return own->token ? !own->token->keeps_codes && input == !own->token->is_lookup
                      : own->weight_bits && input == 1;
}

/* Returns the type that its float results will have, or NPU_NO_TYPE for their old ones. */
static npu_dtype connect_inputs(converter *c, const npu_node *node, npu_node *copy)
{
    const npu_node_plan *own = &c->plan->nodes[node->index];
    npu_dtype result = own->precision == NPU_I8 ? NPU_F32 : own->precision;
    bool takes_floats = false;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        if (!input || is_replaced(own, i))
            continue;
        npu_dtype type = npu_conversion_input_type(c->plan, node, i);
        takes_floats |= type == result && (own->precision != NPU_I8 || own->kind);
        npu_editor_set_input(copy, i,
                             npu_conversion_reads_codes(c->plan, node, i)
                                 ? dequantized(c, input)
                                 : value_as(c, input, type));
    }
    return takes_floats ? result : NPU_NO_TYPE;
}

static npu_edge *define(converter *c, const npu_edge *tensor, npu_dtype float_type)
{
    forms *known = &c->tensors[tensor->index];
    known->made_as = float_type && npu_dtype_is_float(tensor->type) ? float_type : tensor->type;
    known->as[known->made_as] = name_as(c, tensor, known->made_as);
    return npu_graph_edge(c->editor.to, known->as[known->made_as]);
}

static void convert_node(converter *c, const npu_node *node)
{
    const npu_node_plan *own = &c->plan->nodes[node->index];
    /* A Constant becomes a weight where it is used. */
    if (own->is_folded || npu_node_is(node, "Constant"))
        return;

    npu_node *copy = npu_editor_copy(&c->editor, node);
    npu_dtype float_type = connect_inputs(c, node, copy);
    if (own->token) {
        npu_write_by_token(c->tokens, node, copy, define(c, node->outputs.items[0], NPU_F32)->name);
        return;
    }
    if (own->kind == NPU_OPERATOR_LINEAR)
        npu_linear_quantize(&c->editor, node, copy, own,
                            scale_of(npu_conversion_range(c->plan, node->inputs.items[0])));
    else if (own->normalization || own->weight_bits)
        npu_linear_to_half(&c->editor, node, copy, own);
    npu_edge *const *outputs = (own->normalization ? own->normalization : node)->outputs.items;
    for (size_t i = 0; i < copy->outputs.count; i++)
        if (outputs[i])
            copy->outputs.items[i] = define(c, outputs[i], float_type);
    const npu_edge *first = npu_node_optional(node, 0);
    npu_editor_add(&c->editor, node, copy,
                   first ? npu_conversion_input_type(c->plan, node, 0) : NPU_NO_TYPE);
    /* At once, so that lowering fuses the quantization with its producer. */
    for (size_t i = 0; i < copy->outputs.count; i++)
        if (outputs[i] && c->plan->tensors[outputs[i]->index].is_quantized)
            dequantized(c, outputs[i]);
}

static void expose(converter *c, const char *name)
{
    const npu_edge *tensor = npu_names_find(&c->plan->graph->by_name, name);
    if (!tensor || !npu_conversion_keeps(c->plan, tensor))
        npu_throw(c->editor.scope, NPU_ERR_INVALID, "the converted model has no tensor '%s'%s",
                  name,
                  tensor ? ": its node and the normalization after it are folded into one" : "");
    value_as(c, tensor, tensor->type);
    npu_build_output(c->editor.to, tensor->name, NPU_NO_TYPE, (npu_shape){0});
}

npu_graph *npu_convert(const npu_conversion *plan, npu_string_list extra_outputs)
{
    const npu_graph *graph = plan->graph;
    int opset = plan->narrows_weights ? NPU_BLOCKED_OPSET : NPU_PER_CHANNEL_OPSET;
    bool has_codes = plan->quantizes || plan->narrows_weights;
    converter c = {npu_editor_open(graph, has_codes ? opset : CAST_OPSET, opset), plan,
                   .tensors = NPU_NEW(graph->scope, forms, graph->edges.count)};
    c.tokens = npu_token_writer_new(&c.editor, plan);
    for (size_t n = 0; n < graph->nodes.count; n++)
        convert_node(&c, graph->nodes.items[n]);
    for (size_t t = 0; t < graph->edges.count; t++)
        if (graph->edges.items[t]->is_output)
            value_as(&c, graph->edges.items[t], graph->edges.items[t]->type);
    for (size_t i = 0; i < extra_outputs.count; i++)
        expose(&c, extra_outputs.items[i]);
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        const npu_directive *directive = npu_directive_for(*node, NPU_SETS_PRECISION);
        if (directive && plan->is_by_token && npu_may_attend(*node))
            npu_graph_set_attention_at(c.editor.to, *node, directive->precision.activations);
    }
    npu_graph_assume(c.editor.to, plan->assumptions, plan->inputs_hash);
    return npu_editor_finish(&c.editor);
}
