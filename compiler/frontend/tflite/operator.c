#include "compiler/frontend/tflite/operator.h"

#include <inttypes.h>
#include <string.h>

#include "base/elements.h"
#include "compiler/graph/limits.h"

static npu_tflite_tensor *usable(const npu_tflite_op *op, npu_tflite_tensor *tensor)
{
    if (tensor && tensor->obstacle)
        NPU_UNSUPPORTED(op, "%s", tensor->obstacle);
    if (tensor && tensor->is_complex && !(op->row->traits & NPU_TFLITE_COMPLEX))
        NPU_UNSUPPORTED(op, "complex tensors");
    return tensor;
}

npu_tflite_tensor *npu_tflite_optional(const npu_tflite_op *op, size_t input)
{
    return input < op->inputs.count ? usable(op, op->inputs.items[input]) : NULL;
}

npu_tflite_tensor *npu_tflite_input(const npu_tflite_op *op, size_t input)
{
    npu_tflite_tensor *tensor = npu_tflite_optional(op, input);
    if (!tensor)
        NPU_INVALID(op, "it lacks input %zu", input);
    return tensor;
}

npu_tflite_tensor *npu_tflite_output(const npu_tflite_op *op, size_t output)
{
    if (output >= op->outputs.count || !op->outputs.items[output])
        NPU_INVALID(op, "it lacks output %zu", output);
    return usable(op, op->outputs.items[output]);
}

int64_t npu_tflite_option(const npu_tflite_op *op, int field)
{
    return npu_flat_int(op->options, field, op->row->fields[field] == 'i' ? NPU_I32 : NPU_U8);
}

static bool is_short_list(const npu_tflite_tensor *tensor)
{
    return tensor->elements && !npu_dtype_is_float(tensor->type) &&
           npu_shape_count(&tensor->shape) <= NPU_MAX_RANK;
}

npu_shape npu_tflite_ints(const npu_tflite_op *op, size_t input, const char *what)
{
    const npu_tflite_tensor *tensor = npu_tflite_input(op, input);
    if (!npu_shape_count(&tensor->shape))
        return (npu_shape){0};
    if (!tensor->elements)
        NPU_UNSUPPORTED(op, "computed %s", what);
    if (!is_short_list(tensor))
        NPU_INVALID(op, "its %s are %s %s; expected at most %d integers", what,
                    npu_dtype_name(tensor->type), npu_shape_text(&tensor->shape).text,
                    NPU_MAX_RANK);
    npu_shape values = {.rank = (int)npu_shape_count(&tensor->shape)};
    const void *bytes = npu_ir_constant_bytes(op->scope, tensor->elements);
    for (int i = 0; i < values.rank; i++)
        values.dims[i] = npu_element_integer(bytes, tensor->type, i);
    return values;
}

int64_t npu_tflite_int(const npu_tflite_op *op, size_t input, const char *what)
{
    npu_shape values = npu_tflite_ints(op, input, what);
    if (values.rank != 1)
        NPU_INVALID(op, "it has %d %s; expected one", values.rank, what);
    return values.dims[0];
}

int npu_tflite_rank(const npu_tflite_op *op, size_t input, int least)
{
    const npu_tflite_tensor *tensor = npu_tflite_input(op, input);
    if (tensor->shape.rank < least && tensor->signature.rank == NPU_OPEN)
        NPU_UNSUPPORTED(op, "an input of unknown rank");
    if (tensor->shape.rank < least)
        NPU_INVALID(op, "input %zu has rank %d; expected at least %d", input, tensor->shape.rank,
                    least);
    return tensor->shape.rank;
}

void npu_tflite_need_room(const npu_graph *graph, int64_t tensors)
{
    if ((int64_t)graph->edges.count + tensors > NPU_MAX_NODES)
        NPU_INVALID(graph, "the model comes to over %d tensors, which is the limit", NPU_MAX_NODES);
}

static npu_edge *new_edge(npu_tflite_op *op, const char *kind)
{
    npu_tflite_need_room(op->graph, 1);
    return npu_graph_new_edge(op->graph, npu_format(op->scope, "%.200s/%s", op->name, kind));
}

npu_edge *npu_tflite_node(npu_tflite_op *op, const char *type, npu_edge *const *inputs,
                          size_t count)
{
    npu_edge *y = new_edge(op, type);
    npu_node *node = npu_node_new(op->graph, "", type, y->name);
    for (size_t i = 0; i < count; i++)
        if (inputs[i])
            npu_set_input(node, i, inputs[i]);
    NPU_PUSH(op->scope, &node->outputs, y);
    NPU_PUSH(op->scope, &op->graph->nodes, node);
    return y;
}

npu_edge *npu_tflite_more(npu_tflite_op *op)
{
    npu_node *node = npu_latest(op->graph);
    npu_edge *y = new_edge(op, npu_format(op->scope, "%s:%zu", node->type, node->outputs.count));
    NPU_PUSH(op->scope, &node->outputs, y);
    return y;
}

npu_edges npu_tflite_split(npu_tflite_op *op, npu_edge *x, int64_t axis, int64_t count,
                           npu_edge *sizes)
{
    npu_edge *first = WITH(NODE("Split", x, sizes), "axis", axis);
    if (!sizes)
        WITH(first, "num_outputs", count);
    for (int64_t i = 1; i < count; i++)
        npu_tflite_more(op);
    return npu_latest(op->graph)->outputs;
}

npu_edge *npu_tflite_with(npu_tflite_op *op, npu_edge *y, const char *attribute, int64_t value)
{
    npu_set_int(npu_latest(op->graph), attribute, value);
    return y;
}

npu_edge *npu_tflite_weight(npu_tflite_op *op, npu_shape shape, npu_ir_constant *elements)
{
    npu_edge *edge = new_edge(op, npu_format(op->scope, "constant%zu", op->graph->edges.count));
    npu_set_weight(edge, shape, elements);
    return edge;
}

/* `values` are float64 or int64, whichever suits the type. */
static npu_ir_constant *constant_of(npu_tflite_op *op, npu_dtype type, const void *values,
                                    int64_t count)
{
    void *elements = npu_alloc(op->scope, (size_t)count, (size_t)npu_dtype_bytes(type));
    npu_convert_elements(elements, type, values, npu_dtype_is_float(type) ? NPU_F64 : NPU_I64,
                         count);
    return npu_ir_constant_borrow(op->scope, type, count, elements);
}

npu_edge *npu_tflite_scalar(npu_tflite_op *op, npu_dtype type, double value)
{
    bool is_float = npu_dtype_is_float(type);
    int64_t whole = is_float ? 0 : (int64_t)value;
    return npu_tflite_weight(op, (npu_shape){0},
                             constant_of(op, type, is_float ? (void *)&value : &whole, 1));
}

npu_edge *npu_tflite_list(npu_tflite_op *op, npu_shape values)
{
    return npu_tflite_weight(op, NPU_DIMS(values.rank),
                             constant_of(op, NPU_I64, values.dims, values.rank));
}

npu_edge *npu_tflite_listed(npu_tflite_op *op, size_t input)
{
    npu_tflite_tensor *tensor = npu_tflite_input(op, input);
    if (is_short_list(tensor) || !npu_shape_count(&tensor->shape))
        return npu_tflite_list(op, npu_tflite_ints(op, input, "sizes"));
    return NODE("Reshape", CAST(npu_tflite_stored(op, tensor), NPU_I64), LIST(-1));
}

npu_edge *npu_tflite_margins(npu_tflite_op *op, size_t input)
{
    npu_edge *pairs = NODE("Reshape", npu_tflite_listed(op, input), LIST(-1, 2));
    return NODE("Reshape", npu_tflite_transpose(op, pairs, NPU_DIMS(1, 0)), LIST(-1));
}

npu_edge *npu_tflite_zero(npu_tflite_op *op, const npu_tflite_tensor *tensor)
{
    return npu_tflite_scalar(op, tensor->type,
                             npu_tflite_has_codes(tensor) ? (double)tensor->zeros[0] : 0);
}

npu_edge *npu_tflite_transpose(npu_tflite_op *op, npu_edge *x, npu_shape order)
{
    npu_edge *y = NODE("Transpose", x);
    npu_set_dims(npu_latest(op->graph), "perm", order);
    return y;
}

static npu_edge *move_channels(npu_tflite_op *op, npu_edge *x, int rank, bool to_front)
{
    npu_shape order = {.rank = rank};
    for (int d = 1; d < rank; d++)
        order.dims[d] = to_front ? (d == 1 ? rank - 1 : d - 1) : (d == rank - 1 ? 1 : d + 1);
    return npu_tflite_transpose(op, x, order);
}

static npu_edge *edge_of(npu_tflite_op *op, npu_tflite_tensor *tensor)
{
    static const int64_t NO_STRIDES[NPU_MAX_RANK] = {0};
    if (tensor->is_written)
        return tensor->edge;
    npu_ir_constant *elements = tensor->elements;
    if (!elements && !tensor->is_state && npu_shape_count(&tensor->shape))
        NPU_INVALID(op, "it reads tensor '%s', which has no data, and which nothing writes before",
                    tensor->edge->name);
    npu_check_shape(op->scope, &tensor->shape);
    if (!elements) {
        const int64_t *zero = tensor->scale_count ? tensor->zeros : NO_STRIDES;
        elements = npu_ir_constant_view(op->scope, constant_of(op, tensor->type, zero, 1),
                                        &tensor->shape, NO_STRIDES, 0);
    }
    npu_set_weight(tensor->edge, tensor->shape, elements);
    tensor->is_written = true;
    return tensor->edge;
}

/* A weight that is only cast stays packed. */
npu_edge *npu_tflite_stored(npu_tflite_op *op, npu_tflite_tensor *tensor)
{
    npu_edge *x = edge_of(op, tensor);
    return x->is_weight && x->type == NPU_I4 ? CAST(x, NPU_I8) : x;
}

/* TFLite computes on wider integers as they are, whatever scale they have. */
bool npu_tflite_has_codes(const npu_tflite_tensor *tensor)
{
    return tensor->scale_count && npu_dtype_bytes(tensor->type) <= 2 && tensor->type != NPU_BOOL;
}

npu_dtype npu_tflite_real_type(const npu_tflite_tensor *tensor)
{
    return npu_tflite_has_codes(tensor) ? NPU_F32 : tensor->type;
}

static npu_shape shape_of_scales(const npu_tflite_tensor *tensor)
{
    return (npu_shape){tensor->scale_count > 1, {tensor->scale_count}};
}

npu_edge *npu_tflite_scales(npu_tflite_op *op, const npu_tflite_tensor *tensor)
{
    return npu_tflite_weight(
        op, shape_of_scales(tensor),
        npu_ir_constant_borrow(op->scope, NPU_F32, tensor->scale_count, tensor->scales));
}

static npu_edge *convert(npu_tflite_op *op, const char *type, npu_edge *x,
                         const npu_tflite_tensor *like)
{
    npu_edge *scales = npu_tflite_scales(op, like);
    npu_edge *zeros = npu_tflite_weight(
        op, shape_of_scales(like), constant_of(op, like->type, like->zeros, like->scale_count));
    npu_edge *y = NODE(type, x, scales, zeros);
    return like->scale_count > 1 ? WITH(y, "axis", like->axis) : y;
}

npu_edge *npu_tflite_dequantize(npu_tflite_op *op, npu_edge *codes, const npu_tflite_tensor *like)
{
    /* Only a bias is so wide, and it has no zero point. */
    if (like->type == NPU_I64)
        return NODE("Mul", CAST(codes, NPU_F32), npu_tflite_scales(op, like));
    return convert(op, "DequantizeLinear", codes, like);
}

npu_edge *npu_tflite_as_real(npu_tflite_op *op, npu_edge *x, const npu_tflite_tensor *like)
{
    return npu_tflite_has_codes(like) ? npu_tflite_dequantize(op, x, like) : x;
}

npu_edge *npu_tflite_real(npu_tflite_op *op, npu_tflite_tensor *tensor)
{
    return npu_tflite_as_real(op, npu_tflite_stored(op, tensor), tensor);
}

npu_edge *npu_tflite_quantize(npu_tflite_op *op, npu_edge *x, const npu_tflite_tensor *like)
{
    return npu_tflite_has_codes(like) ? convert(op, "QuantizeLinear", x, like) : x;
}

static int image_rank(const npu_tflite_op *op)
{
    return op->row->traits & NPU_TFLITE_VOLUME ? 5 : 4;
}

npu_edge *npu_tflite_operand(npu_tflite_op *op, size_t input)
{
    npu_tflite_tensor *tensor = npu_tflite_input(op, input);
    unsigned traits = op->row->traits;
    npu_edge *x = (traits & NPU_TFLITE_REAL ? npu_tflite_real : npu_tflite_stored)(op, tensor);
    return traits & NPU_TFLITE_IMAGE ? move_channels(op, x, image_rank(op), true) : x;
}

npu_edge *npu_tflite_build_plain(npu_tflite_op *op)
{
    npu_edge **operands = NPU_NEW(op->scope, npu_edge *, op->inputs.count);
    for (size_t i = 0; i < op->inputs.count; i++)
        operands[i] = OPERAND(i);
    return npu_tflite_node(op, op->row->main, operands, op->inputs.count);
}

npu_edge *npu_tflite_clip(npu_tflite_op *op, npu_edge *x, npu_dtype type, double low, double high)
{
    return NODE("Clip", x, npu_tflite_scalar(op, type, low), npu_tflite_scalar(op, type, high));
}

npu_edge *npu_tflite_activate(npu_tflite_op *op, npu_edge *x, npu_dtype type, int64_t activation)
{
    switch (activation) {
    case 0: return x;
    case NPU_TFLITE_RELU: return NODE("Relu", x);
    case NPU_TFLITE_RELU_N1_TO_1: return npu_tflite_clip(op, x, type, -1, 1);
    case NPU_TFLITE_RELU6: return npu_tflite_clip(op, x, type, 0, 6);
    case NPU_TFLITE_TANH: return NODE("Tanh", x);
    default: NPU_UNSUPPORTED(op, "activation %" PRId64, activation);
    }
}

static npu_edge *quantize_result(npu_tflite_op *op, npu_edge *y, const npu_tflite_tensor *result)
{
    npu_dtype type = npu_tflite_real_type(result);
    for (size_t i = 0; !npu_dtype_is_float(type) && type != NPU_BOOL && i < op->inputs.count; i++)
        if (op->inputs.items[i] && npu_tflite_has_codes(op->inputs.items[i]))
            NPU_UNSUPPORTED(op, "codes, and a result of plain %s", npu_dtype_name(type));
    if (op->row->traits & NPU_TFLITE_IMAGE && result->scale_count > 1)
        NPU_UNSUPPORTED(op, "a result that has several scales");
    return npu_tflite_quantize(op, y, result);
}

npu_edge *npu_tflite_finish(npu_tflite_op *op, npu_edge *y)
{
    const npu_tflite_row *row = op->row;
    const npu_tflite_tensor *result = npu_tflite_output(op, 0);
    const char *field = row->fields ? strchr(row->fields, 'A') : NULL;
    int64_t activation = field ? OPTION((int)(field - row->fields)) : 0;
    /* LiteRT's kernels only clamp, and pass over this one. */
    if (activation == NPU_TFLITE_TANH)
        NPU_UNSUPPORTED(op, "a fused tanh");
    y = npu_tflite_activate(op, y, npu_tflite_real_type(result), activation);
    if (row->traits & NPU_TFLITE_REAL)
        y = quantize_result(op, y, result);
    return row->traits & NPU_TFLITE_IMAGE ? move_channels(op, y, image_rank(op), false) : y;
}

void npu_tflite_write(npu_tflite_op *op, size_t output, npu_edge *y)
{
    npu_tflite_tensor *tensor = npu_tflite_output(op, output);
    npu_graph *graph = op->graph;
    npu_edges results =
        graph->nodes.count > op->first_node ? npu_latest(graph)->outputs : (npu_edges){0};
    /* Nothing reads a result of the latest node yet, so the tensor can take its place. */
    size_t place = results.count > 1 ? output : 0;
    if (place >= results.count || results.items[place] != y) {
        NODE("Identity", y);
        place = 0;
    }
    npu_latest(graph)->outputs.items[place] = tensor->edge;
}
