#include "compiler/convert/editor.h"

#include <math.h>
#include <string.h>

#include "base/math.h"
#include "compiler/onnx/inline.h"

enum { SPARE_INPUTS = 5, LEAST_IR_VERSION = 7 };

static bool is_default_domain(const Onnx__OperatorSetIdProto *opset)
{
    return !*npu_or_empty(opset->domain) || strcmp(opset->domain, "ai.onnx") == 0;
}

/* Old files list their initializers as inputs too. */
static void copy_ports(npu_editor *editor, const Onnx__GraphProto *graph)
{
    npu_names stored = {0};
    for (size_t i = 0; i < graph->n_initializer; i++)
        *npu_names_place(editor->scope, &stored, npu_or_empty(graph->initializer[i]->name)) =
            editor;
    for (size_t i = 0; i < graph->n_input; i++)
        if (!npu_names_find(&stored, npu_or_empty(graph->input[i]->name)))
            NPU_PUSH(editor->scope, &editor->builder.inputs, graph->input[i]);
    for (size_t i = 0; i < graph->n_output; i++)
        NPU_PUSH(editor->scope, &editor->builder.outputs, graph->output[i]);
}

npu_editor npu_editor_open(npu_scope *scope, const npu_survey *survey)
{
    const Onnx__ModelProto *proto = survey->model->proto;
    npu_editor editor = {scope, survey, {.scope = scope}, .opset = 1};
    for (size_t i = 0; i < proto->n_opset_import; i++)
        if (is_default_domain(proto->opset_import[i]))
            editor.opset = npu_max(editor.opset, proto->opset_import[i]->version);
    editor.builder.opset = editor.opset;
    for (size_t i = 0; i < survey->tensors.count; i++)
        npu_names_claim(scope, &editor.tensor_names, survey->tensors.items[i]->name);
    for (size_t i = 0; i < proto->graph->n_input; i++)
        npu_names_claim(scope, &editor.tensor_names, npu_or_empty(proto->graph->input[i]->name));
    for (size_t i = 0; i < survey->node_count; i++)
        npu_names_claim(scope, &editor.node_names, survey->nodes[i].label);
    copy_ports(&editor, proto->graph);
    return editor;
}

static const char *claim(npu_scope *scope, npu_names *taken, const char *stem, const char *suffix)
{
    return npu_names_claim(scope, taken, npu_format(scope, "%s_%s", stem, suffix));
}

const char *npu_editor_name(npu_editor *editor, const char *stem, const char *suffix)
{
    return claim(editor->scope, &editor->tensor_names, stem, suffix);
}

const char *npu_editor_tensor(npu_editor *editor, const char *stem, const char *suffix,
                              npu_dtype type, npu_shape shape, const void *data)
{
    return npu_build_tensor(&editor->builder, npu_editor_name(editor, stem, suffix), type, shape,
                            data);
}

const char *npu_editor_node(npu_editor *editor, const char *type, const char *stem,
                            const char *const *inputs, const char *output)
{
    npu_build_node(&editor->builder, type, claim(editor->scope, &editor->node_names, stem, type),
                   inputs, output);
    return output;
}

Onnx__NodeProto *npu_editor_copy(npu_editor *editor, const npu_survey_node *node)
{
    npu_scope *scope = editor->scope;
    Onnx__NodeProto *copy = npu_copy(scope, node->proto, 1, sizeof *copy);
    copy->name = (char *)node->label;
    copy->input = NPU_NEW(scope, char *, copy->n_input + SPARE_INPUTS);
    for (size_t i = 0; i < copy->n_input + SPARE_INPUTS; i++)
        copy->input[i] = i < copy->n_input ? node->proto->input[i] : "";
    copy->output = npu_copy(scope, copy->output, copy->n_output, sizeof *copy->output);
    copy->attribute = npu_copy(scope, copy->attribute, copy->n_attribute, sizeof(void *));
    return copy;
}

void npu_editor_set_input(Onnx__NodeProto *copy, size_t index, const char *name)
{
    copy->input[index] = (char *)name;
    copy->n_input = index < copy->n_input ? copy->n_input : index + 1;
}

float npu_editor_fit_half(float value)
{
    if (value == 0 || !isfinite(value))
        return value;
    return copysignf(fabsf(value) > NPU_LARGEST_HALF ? INFINITY : fmaxf(fabsf(value), 0x1p-24F),
                     value);
}

static bool is_needed(const npu_names *needed, const Onnx__NodeProto *node)
{
    for (size_t i = 0; i < node->n_output; i++)
        if (*node->output[i] && npu_names_find(needed, node->output[i]))
            return true;
    return false;
}

static void drop_unneeded(npu_editor *editor)
{
    npu_builder *builder = &editor->builder;
    npu_names needed = {0};
    for (size_t i = 0; i < builder->outputs.count; i++)
        *npu_names_place(editor->scope, &needed, npu_or_empty(builder->outputs.items[i]->name)) =
            editor;
    for (size_t n = builder->nodes.count; n-- > 0;) {
        const Onnx__NodeProto *node = builder->nodes.items[n];
        if (!is_needed(&needed, node))
            continue;
        for (size_t i = 0; i < node->n_input; i++)
            *npu_names_place(editor->scope, &needed, node->input[i]) = editor;
    }
    size_t kept = 0;
    for (size_t n = 0; n < builder->nodes.count; n++)
        if (is_needed(&needed, builder->nodes.items[n]))
            builder->nodes.items[kept++] = builder->nodes.items[n];
    builder->nodes.count = kept;
    kept = 0;
    for (size_t i = 0; i < builder->initializers.count; i++)
        if (npu_names_find(&needed, builder->initializers.items[i]->name))
            builder->initializers.items[kept++] = builder->initializers.items[i];
    builder->initializers.count = kept;
}

/* The builder's own messages are followed by their constants. One in an attribute is not. */
typedef struct {
    npu_names own;
    npu_onnx_supplier *supply;
} supplier;

static npu_ir_constant *supply(npu_scope *scope, const Onnx__TensorProto *message, void *user)
{
    const supplier *from = user;
    bool is_own = npu_names_find(&from->own, npu_or_empty(message->name)) == message;
    return is_own ? from->supply(scope, message, NULL) : NULL;
}

static void copy_header(const npu_editor *editor, Onnx__ModelProto *proto)
{
    const Onnx__ModelProto *old = editor->survey->model->proto;
    NPU_VEC(Onnx__OperatorSetIdProto *) opsets = {0};
    NPU_PUSH(editor->scope, &opsets, proto->opset_import[0]);
    for (size_t i = 0; i < old->n_opset_import; i++)
        if (!is_default_domain(old->opset_import[i]))
            NPU_PUSH(editor->scope, &opsets, old->opset_import[i]);
    proto->opset_import = opsets.items;
    proto->n_opset_import = opsets.count;
    proto->ir_version = npu_max(old->ir_version, LEAST_IR_VERSION);
    proto->metadata_props = old->metadata_props;
    proto->n_metadata_props = old->n_metadata_props;
}

/* Nodes with kernels keep their types, and need the file's declarations and functions. */
static void keep_for_custom_nodes(const npu_editor *editor, Onnx__ModelProto *proto)
{
    const npu_onnx_model *old = editor->survey->model;
    const Onnx__GraphProto *graph = old->proto->graph;
    NPU_VEC(Onnx__ValueInfoProto *) declared = {0};
    for (size_t i = 0; i < graph->n_value_info; i++) {
        const npu_survey_tensor *tensor =
            npu_names_find(&editor->survey->by_name, npu_or_empty(graph->value_info[i]->name));
        if (tensor && tensor->producer && tensor->producer->is_custom)
            NPU_PUSH(editor->scope, &declared, graph->value_info[i]);
    }
    proto->graph->value_info = declared.items;
    proto->graph->n_value_info = declared.count;
    for (size_t n = 0; old->nested && n < editor->survey->node_count; n++) {
        if (editor->survey->nodes[n].is_custom) {
            proto->functions = old->nested->functions;
            proto->n_functions = old->nested->n_functions;
        }
    }
}

npu_onnx_model *npu_editor_finish(npu_editor *editor)
{
    const npu_onnx_model *old = editor->survey->model;
    npu_builder *builder = &editor->builder;
    drop_unneeded(editor);
    for (size_t n = 0; n < builder->nodes.count; n++)
        npu_inline_close_branch(editor->scope, builder->nodes.items[n]);
    npu_onnx_model *model = npu_build_model(builder, old->name, old->proto->doc_string);
    copy_header(editor, (Onnx__ModelProto *)model->proto);
    keep_for_custom_nodes(editor, (Onnx__ModelProto *)model->proto);
    supplier *from = NPU_NEW(editor->scope, supplier, 1);
    from->supply = model->supply;
    for (size_t i = 0; i < builder->initializers.count; i++)
        *npu_names_place(editor->scope, &from->own, builder->initializers.items[i]->name) =
            builder->initializers.items[i];
    model->supply = supply;
    model->user = from;
    model->path = old->path;
    model->hash ^= old->hash;
    return model;
}
