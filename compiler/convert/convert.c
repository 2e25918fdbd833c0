#include "compiler/convert/convert.h"

#include <math.h>

#include "base/elements.h"
#include "compiler/convert/assumptions.h"
#include "compiler/convert/linear.h"
#include "compiler/convert/message.h"
#include "compiler/ir/constant.h"

/* The first in which Cast names a type by its number, and the first with scales by channel. */
enum { CAST_OPSET = 6, PER_CHANNEL_OPSET = 13, TYPES = NPU_BF16 + 1 };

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

static void add_constant(converter *c, const npu_survey_tensor *tensor, npu_dtype type,
                         const char *name)
{
    npu_scope *scope = c->editor.scope;
    npu_ir_constant *constant = npu_survey_elements(scope, c->plan->survey, tensor);
    if (npu_ir_constant_type(constant) != type)
        constant = npu_ir_constant_computed(
            scope, type, npu_ir_constant_count(constant), fill_retyped,
            npu_copy(scope, &(retyping){constant, type}, 1, sizeof(retyping)));
    npu_build_constant(&c->editor.builder, name, tensor->shape, constant);
}

static const char *name_as(converter *c, const npu_survey_tensor *tensor, npu_dtype type)
{
    return type == tensor->type ? tensor->name
                                : npu_editor_name(&c->editor, tensor->name, npu_dtype_name(type));
}

/* The name of a tensor's value in that type, which is made the first time. */
static const char *value_as(converter *c, const npu_survey_tensor *tensor, npu_dtype type)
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
        npu_build_int(&c->editor.builder, "to", type);
    }
    return name;
}

static float scale_of(npu_interval range)
{
    double scale = (range.high - range.low) / UINT8_MAX;
    return scale == 0 ? 1 : (float)fmax(scale, 0x1p-60);
}

static const char *dequantized(converter *c, const npu_survey_tensor *tensor)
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
                        npu_editor_name(editor, stem, "dequantized"));
    return known->dequantized;
}

/* Returns the type that its float results will have, or NPU_NO_TYPE for their old ones. */
static npu_dtype connect_inputs(converter *c, const npu_survey_node *node, Onnx__NodeProto *copy)
{
    const npu_node_plan *own = &c->plan->nodes[node->index];
    npu_dtype result = own->precision == NPU_I8 ? NPU_F32 : own->precision;
    bool takes_floats = false;
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const npu_survey_tensor *input = node->inputs[i];
        if (!input)
            continue;
        npu_dtype type = npu_conversion_input_type(c->plan, node, i);
        takes_floats |= type == result && (own->precision != NPU_I8 || own->kind);
        copy->input[i] =
            (char *)(npu_conversion_reads_codes(c->plan, node, i) ? dequantized(c, input)
                                                                  : value_as(c, input, type));
    }
    return takes_floats ? result : NPU_NO_TYPE;
}

static char *define(converter *c, const npu_survey_tensor *tensor, npu_dtype float_type)
{
    forms *known = &c->tensors[tensor->index];
    known->made_as = float_type && npu_dtype_is_float(tensor->type) ? float_type : tensor->type;
    known->as[known->made_as] = name_as(c, tensor, known->made_as);
    return (char *)known->as[known->made_as];
}

/* The importer has put the chosen branch before it, and made its results the further inputs. */
static void pass_branch_on(converter *c, const npu_survey_node *node)
{
    if (!node->inputs[0]->is_constant)
        npu_throw(c->editor.scope, NPU_ERR_UNSUPPORTED,
                  "If node '%s': an input's value chooses its branch, and a converted model keeps "
                  "only one; make that input a constant",
                  node->label);
    for (size_t i = 0; i < node->proto->n_output; i++) {
        const npu_survey_tensor *result = node->inputs[1 + i];
        if (node->outputs[i])
            npu_editor_node(&c->editor, "Identity", node->label,
                            NPU_NAMES(value_as(c, result, result->type)),
                            define(c, node->outputs[i], NPU_NO_TYPE));
    }
}

static void convert_node(converter *c, const npu_survey_node *node)
{
    const npu_node_plan *own = &c->plan->nodes[node->index];
    /* A Constant becomes an initializer where it is used. */
    if (own->is_folded || npu_node_is(node, " Constant "))
        return;
    if (npu_node_is(node, " If ")) {
        pass_branch_on(c, node);
        return;
    }
    Onnx__NodeProto *copy = npu_editor_copy(&c->editor, node);
    npu_dtype float_type = connect_inputs(c, node, copy);
    if (own->kind == NPU_OPERATOR_LINEAR)
        npu_linear_quantize(&c->editor, node, copy, own->normalization,
                            scale_of(npu_conversion_range(c->plan, node->inputs[0])));
    else if (own->normalization)
        npu_linear_fold_to_half(&c->editor, node, copy, own->normalization);
    npu_survey_tensor *const *outputs = (own->normalization ? own->normalization : node)->outputs;
    for (size_t i = 0; i < copy->n_output; i++)
        if (outputs[i])
            copy->output[i] = define(c, outputs[i], float_type);
    const npu_survey_tensor *first = npu_node_operand(node, 0);
    npu_editor_add(&c->editor, node, copy,
                   first ? npu_conversion_input_type(c->plan, node, 0) : NPU_NO_TYPE);
    /* At once, so that the importer fuses the quantization with its producer. */
    for (size_t i = 0; i < copy->n_output; i++)
        if (outputs[i] && c->plan->tensors[outputs[i]->index].is_quantized)
            dequantized(c, outputs[i]);
}

static void expose(converter *c, const char *name)
{
    const npu_survey_tensor *tensor = npu_names_find(&c->plan->survey->by_name, name);
    if (!tensor || !npu_conversion_keeps(c->plan, tensor))
        npu_throw(c->editor.scope, NPU_ERR_INVALID, "the converted model has no tensor '%s'%s",
                  name,
                  tensor ? ": its node and the normalization after it are folded into one" : "");
    npu_build_result(&c->editor.builder, value_as(c, tensor, tensor->type));
}

npu_onnx_model *npu_convert(npu_scope *scope, const npu_conversion *plan,
                            const char *const *extra_outputs, size_t count)
{
    const npu_survey *survey = plan->survey;
    converter c = {npu_editor_open(scope, survey), plan,
                   NPU_NEW(scope, forms, survey->tensors.count)};
    if (c.editor.opset < (plan->quantizes ? PER_CHANNEL_OPSET : CAST_OPSET))
        c.editor.builder.opset = PER_CHANNEL_OPSET;
    for (size_t n = 0; n < survey->node_count; n++)
        convert_node(&c, &survey->nodes[n]);
    for (size_t t = 0; t < survey->tensors.count; t++)
        if (survey->tensors.items[t]->is_output)
            value_as(&c, survey->tensors.items[t], survey->tensors.items[t]->type);
    for (size_t i = 0; i < count; i++)
        expose(&c, extra_outputs[i]);
    npu_onnx_model *converted = npu_editor_finish(&c.editor);
    npu_model_assume(scope, converted, plan->assumptions);
    return converted;
}
