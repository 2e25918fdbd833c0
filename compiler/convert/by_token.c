#include "compiler/convert/by_token.h"

#include "compiler/convert/smoothing.h"
#include "compiler/convert/weight_codes.h"
#include "compiler/graph/node.h"

/* What no normalization bounds is so many times smaller while it is float16, as is its product. A
 * language model's residual stream holds values of several 100,000. */
#define HEADROOM 16.0F

enum { LARGEST_CODE = 127 };

/* A tensor as products take it. Those that are planned alike share one. */
typedef struct operand {
    const npu_token_plan *like;
    const char *value;
    const char *row_scales; /* if the value is codes */
    float shrinkage;        /* that the product still has to undo */
    struct operand *next;
} operand;

typedef struct encoded {
    npu_code_format format;
    int axis;
    npu_weight_codes codes;
    struct encoded *next;
} encoded;

typedef struct {
    operand *operands;
    npu_ir_constant *smoothing;
    encoded *encodings;
} tensor_forms;

struct npu_token_writer {
    npu_editor *editor;
    const npu_conversion *plan;
    tensor_forms *tensors;
    const char *rotation;
};

npu_token_writer *npu_token_writer_new(npu_editor *editor, const npu_conversion *plan)
{
    npu_token_writer writer = {
        editor, plan, .tensors = NPU_NEW(editor->scope, tensor_forms, plan->graph->edges.count)};
    return npu_copy(editor->scope, &writer, 1, sizeof writer);
}

static npu_matrix matrix_of(const npu_token_plan *token)
{
    return npu_matrix_along(token->weight.tensor, token->weight.axis);
}

/* One serves all the products of a tensor. */
static npu_ir_constant *smoothing_of(npu_token_writer *w, const npu_edge *x)
{
    npu_scope *scope = w->editor->scope;
    npu_ir_constant **known = &w->tensors[x->index].smoothing;
    if (*known)
        return *known;
    NPU_VEC(npu_matrix) matrices = {0};
    for (npu_node **node = x->consumers.items; node < NPU_END(x->consumers); node++) {
        const npu_token_plan *token = w->plan->nodes[(*node)->index].token;
        if (token && token->smooths && (*node)->inputs.items[0] == x)
            NPU_PUSH(scope, &matrices, matrix_of(token));
    }
    npu_normalized norm = npu_normalization_before(x);
    npu_channel_sizes sizes = {w->plan->tensors[x->index].mean_squares, norm.gain, norm.shift};
    if (sizes.mean_squares)
        npu_editor_hash(w->editor, sizes.mean_squares,
                        (size_t)x->shape.dims[x->shape.rank - 1] * sizeof(double));
    return *known = npu_smoothing_of(scope, sizes, matrices.items, matrices.count);
}

/* To the nodes from `first` on that have none, so that reports count them with their layer. */
static void assign_module(const npu_editor *editor, size_t first, const char *module)
{
    for (npu_node **node = editor->to->nodes.items + first; node < NPU_END(editor->to->nodes);
         node++)
        (*node)->module = (*node)->module ? (*node)->module : module;
}

static void assign_stage(const npu_editor *editor, size_t first, const npu_node *product,
                         const char *stage)
{
    if (product->module)
        assign_module(editor, first, npu_format(editor->scope, "%s.%s", product->module, stage));
}

static const char *number(npu_editor *editor, const char *stem, const char *suffix, float value)
{
    return npu_editor_tensor(editor, stem, suffix, NPU_F32, (npu_shape){0}, &value);
}

static const char *times(npu_editor *editor, const char *stem, const char *value, float factor)
{
    return factor == 1 ? value
                       : npu_editor_step(editor, "Mul", stem, "scaled",
                                         NPU_NAMES(value, number(editor, stem, "factor", factor)));
}

static const char *rotation(npu_token_writer *w)
{
    enum { SIDE = NPU_ROTATED_CHANNELS };
    uint16_t halves[SIDE * SIDE];
    for (int i = 0; !w->rotation && i < SIDE * SIDE; i++)
        halves[i] = npu_float_to_f16(npu_rotation_element(i / SIDE, i % SIDE));
    if (!w->rotation)
        w->rotation = npu_editor_tensor(w->editor, "hadamard", "matrix", NPU_F16,
                                        NPU_DIMS(SIDE, SIDE), halves);
    return w->rotation;
}

/* The leading dimensions are copied, so they may be symbolic. */
static const char *with_channels(npu_editor *editor, const npu_edge *x, const char *value,
                                 npu_shape channels)
{
    int64_t sizes[NPU_MAX_RANK] = {0};
    for (int d = 0; d < channels.rank; d++)
        sizes[x->shape.rank - 1 + d] = channels.dims[d];
    const char *shape = npu_editor_tensor(editor, x->name, "shape", NPU_I64,
                                          NPU_DIMS(x->shape.rank - 1 + channels.rank), sizes);
    return npu_editor_step(editor, "Reshape", x->name, "reshaped", NPU_NAMES(value, shape));
}

static const char *rotate(npu_token_writer *w, const npu_edge *x, const char *value)
{
    npu_editor *editor = w->editor;
    int64_t depth = x->shape.dims[x->shape.rank - 1];
    value = with_channels(editor, x, npu_editor_cast(editor, x->name, value, NPU_F16),
                          NPU_DIMS(depth / NPU_ROTATED_CHANNELS, NPU_ROTATED_CHANNELS));
    value = npu_editor_step(editor, "MatMul", x->name, "rotated", NPU_NAMES(value, rotation(w)));
    return npu_editor_cast(editor, x->name, with_channels(editor, x, value, NPU_DIMS(depth)),
                           NPU_F32);
}

/* Each row's largest magnitude becomes the largest code. */
static void quantize_rows(npu_editor *editor, const char *stem, operand *x)
{
    const char *last =
        npu_editor_tensor(editor, stem, "axes", NPU_I64, NPU_DIMS(1), &(int64_t){-1});
    const char *most = npu_editor_step(editor, "Abs", stem, "magnitudes", NPU_NAMES(x->value));
    most = npu_editor_step(editor, "ReduceMax", stem, "largest", NPU_NAMES(most, last));
    most = npu_editor_step(editor, "Max", stem, "largest",
                           NPU_NAMES(most, number(editor, stem, "least", 0x1p-100F)));
    x->row_scales = times(editor, stem, most, x->shrinkage / LARGEST_CODE);
    const char *inverse =
        npu_editor_step(editor, "Div", stem, "inverse",
                        NPU_NAMES(number(editor, stem, "shrinkage", x->shrinkage), x->row_scales));
    const char *steps = npu_editor_step(editor, "Mul", stem, "steps", NPU_NAMES(x->value, inverse));
    const char *one = number(editor, stem, "scale", 1);
    const char *zero = npu_editor_tensor(editor, stem, "zero_point", NPU_I8, (npu_shape){0}, NULL);
    x->value =
        npu_editor_step(editor, "QuantizeLinear", stem, "quantized", NPU_NAMES(steps, one, zero));
    x->shrinkage = 1;
}

static bool takes_alike(const npu_token_plan *a, const npu_token_plan *b)
{
    return a->activations == b->activations && a->smooths == b->smooths && a->rotates == b->rotates;
}

static const operand *operand_of(npu_token_writer *w, const npu_node *node, const char *value)
{
    npu_editor *editor = w->editor;
    const npu_token_plan *token = w->plan->nodes[node->index].token;
    const npu_edge *tensor = node->inputs.items[0];
    size_t first = editor->to->nodes.count;
    const char *stem = tensor->name;
    operand **place = &w->tensors[tensor->index].operands;
    while (*place && !takes_alike((*place)->like, token))
        place = &(*place)->next;
    if (*place)
        return *place;
    operand *x = *place = NPU_NEW(editor->scope, operand, 1);
    bool is_half = token->activations == NPU_F16 || token->rotates;
    *x = (operand){token, .shrinkage = is_half && !token->is_normalized ? HEADROOM : 1};
    if (token->smooths) {
        npu_ir_constant *inverse =
            npu_smoothing_inverse(editor->scope, smoothing_of(w, tensor), 1 / x->shrinkage);
        const char *factors =
            npu_editor_constant(editor, npu_editor_name(editor, stem, "smoothing"),
                                NPU_DIMS(npu_ir_constant_count(inverse)), inverse);
        x->value = npu_editor_step(editor, "Mul", stem, "smoothed", NPU_NAMES(value, factors));
    } else {
        x->value = times(editor, stem, value, 1 / x->shrinkage);
    }
    if (token->rotates) {
        x->value = rotate(w, tensor, x->value);
        assign_stage(editor, first, node, "rotate");
    }
    if (token->activations == NPU_I8)
        quantize_rows(editor, stem, x);
    else if (token->activations == NPU_F16)
        x->value = npu_editor_cast(editor, stem, x->value, NPU_F16);
    assign_stage(editor, first, node, "quantize");
    return x;
}

static bool is_same_format(const npu_code_format *a, const npu_code_format *b)
{
    return a->bits == b->bits && a->block == b->block && a->scale_type == b->scale_type &&
           a->smoothing == b->smoothing && a->rotates == b->rotates;
}

static const npu_weight_codes *codes_of(npu_token_writer *w, const npu_node *node)
{
    const npu_token_plan *token = w->plan->nodes[node->index].token;
    bool has_wide_scales = token->activations == NPU_I8 && !token->block && !token->is_embedding;
    npu_code_format format = {token->bits, token->block, has_wide_scales ? NPU_F32 : NPU_F16,
                              token->smooths ? smoothing_of(w, node->inputs.items[0]) : NULL,
                              token->rotates};
    encoded **place = &w->tensors[token->weight.tensor->index].encodings;
    while (*place &&
           !((*place)->axis == token->weight.axis && is_same_format(&(*place)->format, &format)))
        place = &(*place)->next;
    if (!*place) {
        npu_matrix matrix = matrix_of(token);
        encoded made = {format, token->weight.axis,
                        .codes =
                            npu_add_weight_codes(w->editor, &matrix, token->weight.axis, format)};
        *place = npu_copy(w->editor->scope, &made, 1, sizeof made);
    }
    return &(*place)->codes;
}

/* Adds the copy, and gives its result as float32. */
static const char *add_copy(npu_editor *editor, const npu_node *node, npu_node *copy,
                            npu_dtype type)
{
    const char *name = npu_editor_name(editor, node->outputs.items[0]->name, "narrow");
    copy->outputs.items[0] = npu_graph_edge(editor->to, name);
    npu_editor_add(editor, node, copy, type);
    return type == NPU_F32 ? name : npu_editor_cast(editor, node->label, name, NPU_F32);
}

/* It would have to be float16 inside the product, and smaller by the headroom. */
static const char *take_bias(npu_editor *editor, const npu_node *node, npu_node *copy)
{
    bool is_grouped = npu_node_is(node, "GroupedMatMul");
    size_t input = is_grouped ? 3 : 2;
    const npu_edge *bias = npu_node_optional(copy, input);
    float beta = npu_attr_float(node, "beta", 1);
    npu_take_attribute(copy, "beta");
    copy->inputs.count = input;
    if (!bias || beta == 0)
        return NULL;
    return is_grouped ? npu_editor_step(editor, "Gather", node->label, "bias",
                                        NPU_NAMES(bias->name, copy->inputs.items[2]->name))
                      : times(editor, node->label, bias->name, beta);
}

static void replace_weight(npu_token_writer *w, const npu_node *node, npu_node *copy,
                           npu_dtype type)
{
    const npu_weight_codes *codes = codes_of(w, node);
    bool transposes_itself = !npu_node_is(node, "MatMul");
    npu_take_attribute(copy, "transB");
    if (transposes_itself)
        npu_set_int(copy, "transB", 1);
    npu_editor_set_input(
        copy, 1,
        npu_add_dequantized(w->editor, codes, transposes_itself ? codes->rank - 1 : 0, type));
}

static void write_product(npu_token_writer *w, const npu_node *node, npu_node *copy)
{
    npu_editor *editor = w->editor;
    const npu_token_plan *token = w->plan->nodes[node->index].token;
    const operand *x = operand_of(w, node, copy->inputs.items[0]->name);
    npu_dtype type = token->activations == NPU_F16 ? NPU_F16 : NPU_F32;
    const char *value = x->value;
    if (x->row_scales)
        value = npu_editor_step(
            editor, "Mul", node->label, "input",
            NPU_NAMES(npu_editor_cast(editor, node->label, value, NPU_F32), x->row_scales));
    npu_editor_set_input(copy, 0, value);

    if (!token->keeps_codes)
        replace_weight(w, node, copy, type);
    else if (type != NPU_F32)
        npu_editor_set_input(
            copy, 1, npu_editor_cast(editor, node->label, copy->inputs.items[1]->name, type));

    const char *bias = take_bias(editor, node, copy);
    npu_take_attribute(copy, "alpha");
    value = times(editor, node->label, add_copy(editor, node, copy, type),
                  x->shrinkage * npu_attr_float(node, "alpha", 1));
    if (bias)
        npu_editor_step(editor, "Add", node->label, "biased", NPU_NAMES(value, bias));
}

void npu_write_by_token(npu_token_writer *writer, const npu_node *node, npu_node *copy,
                        const char *result)
{
    npu_editor *editor = writer->editor;
    size_t first = editor->to->nodes.count;
    if (writer->plan->nodes[node->index].token->is_lookup) {
        npu_editor_set_input(copy, 0,
                             npu_add_dequantized(editor, codes_of(writer, node), 1, NPU_F16));
        add_copy(editor, node, copy, NPU_F16);
    } else {
        write_product(writer, node, copy);
    }
    npu_latest(editor->to)->outputs.items[0] = npu_graph_edge(editor->to, result);
    assign_module(editor, first, node->module);
}
