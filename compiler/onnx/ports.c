#include "compiler/onnx/ports.h"

#include <inttypes.h>

#include "compiler/onnx/step.h"
#include "compiler/onnx/tensor.h"
#include "compiler/onnx/wide.h"

typedef struct {
    const Onnx__TensorShapeProto *declared;
    npu_tensor tensor;
    const npu_tensor *given; /* or NULL */
} input;

typedef NPU_VEC(input) input_list;

static input describe_input(npu_scope *scope, const Onnx__ValueInfoProto *info)
{
    input in = {.tensor.name = npu_or_empty(info->name)};
    if (!info->type || info->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "input '%s' is not a tensor; sequences, maps and optionals are not supported",
                  in.tensor.name);
    in.tensor.type = npu_onnx_type(scope, info->type->tensor_type->elem_type, in.tensor.name);
    in.declared = info->type->tensor_type->shape;
    in.tensor.shape.rank = NPU_ONNX_SYMBOLIC;
    if (!in.declared)
        return in;
    npu_onnx_check_rank(scope, in.declared->n_dim);
    in.tensor.shape.rank = (int)in.declared->n_dim;
    for (int d = 0; d < in.tensor.shape.rank; d++) {
        const Onnx__TensorShapeProto__Dimension *dim = in.declared->dim[d];
        bool known = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        in.tensor.shape.dims[d] = known && dim->dim_value >= 0 ? dim->dim_value : NPU_ONNX_SYMBOLIC;
    }
    return in;
}

/* Old files list their initializers as inputs too. */
static input_list list_inputs(npu_scope *scope, const Onnx__GraphProto *graph)
{
    npu_names taken = {0};
    for (size_t i = 0; i < graph->n_initializer; i++)
        *npu_names_place(scope, &taken, npu_or_empty(graph->initializer[i]->name)) = &taken;
    input_list inputs = {0};
    for (size_t i = 0; i < graph->n_input; i++) {
        void **place = npu_names_place(scope, &taken, npu_or_empty(graph->input[i]->name));
        if (!*place)
            NPU_PUSH(scope, &inputs, describe_input(scope, graph->input[i]));
        *place = &taken;
    }
    return inputs;
}

typedef struct {
    const Onnx__GraphProto *graph;
    input_list inputs;
} listing;

static void run_listing(npu_scope *scope, void *user)
{
    listing *job = user;
    job->inputs = list_inputs(scope, job->graph);
}

npu_tensor *npu_onnx_inputs(npu_scope *scope, const npu_onnx_model *model, size_t *count)
{
    listing job = {.graph = model->proto->graph};
    if (npu_scope_run(scope->arena, scope->err, run_listing, &job) != NPU_OK)
        npu_check(scope,
                  npu_error_context(scope->err, "'%s'", model->path ? model->path : model->name));
    npu_tensor *tensors = NPU_NEW(scope, npu_tensor, job.inputs.count);
    for (size_t i = 0; i < job.inputs.count; i++)
        tensors[i] = job.inputs.items[i].tensor;
    *count = job.inputs.count;
    return tensors;
}

static void fix_given_shapes(npu_lowering *l, const input_list *inputs)
{
    npu_names by_name = {0};
    const npu_tensor *given = l->options->inputs;
    for (size_t i = 0; i < l->options->input_count; i++)
        *npu_names_place(l->scope, &by_name, given[i].name) = (void *)&given[i];
    for (size_t i = 0; i < inputs->count; i++) {
        input *in = &inputs->items[i];
        in->given = npu_names_find(&by_name, in->tensor.name);
        if (in->given)
            in->tensor.shape = in->given->shape;
    }
}

/* NULL for a dimension without a name of its own. */
static const char *symbol_of(const input *in, int d)
{
    const Onnx__TensorShapeProto__Dimension *dim = in->declared ? in->declared->dim[d] : NULL;
    bool named = dim && dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    return named && *dim->dim_param && strcmp(dim->dim_param, "?") != 0 ? dim->dim_param : NULL;
}

static void fix_open_shape(npu_lowering *l, input *in, const npu_names *symbols)
{
    npu_shape *shape = &in->tensor.shape;
    if (shape->rank == NPU_ONNX_SYMBOLIC)
        NPU_INVALID(l, "input '%s' declares no shape; give it one with --shape or an input file",
                    in->tensor.name);
    for (int d = 0; d < shape->rank; d++) {
        if (shape->dims[d] != NPU_ONNX_SYMBOLIC)
            continue;
        const int64_t *known = symbol_of(in, d) ? npu_names_find(symbols, symbol_of(in, d)) : NULL;
        if (!known && d > 0)
            NPU_INVALID(l,
                        "input '%s' has shape %s, with symbolic dimensions; fix them with --shape "
                        "or an input file",
                        in->tensor.name, npu_shape_text(shape).text);
        shape->dims[d] = known ? *known : npu_max(l->options->batch_size, 1);
    }
}

/* A symbol that one input's given shape fixes has that value in the others too. */
static void fix_open_shapes(npu_lowering *l, const input_list *inputs)
{
    npu_names symbols = {0};
    for (size_t i = 0; i < inputs->count; i++) {
        input *in = &inputs->items[i];
        for (int d = 0; in->given && d < in->tensor.shape.rank; d++)
            if (symbol_of(in, d))
                *npu_names_place(l->scope, &symbols, symbol_of(in, d)) = &in->tensor.shape.dims[d];
    }
    for (size_t i = 0; i < inputs->count; i++)
        fix_open_shape(l, &inputs->items[i], &symbols);
}

/* The first dimension, if all the inputs with several agree on it. */
static int64_t batch_of(npu_lowering *l, const input_list *inputs)
{
    int64_t batch = 0, asked = l->options->batch_size;
    bool agree = true, has_asked = false;
    for (size_t i = 0; i < inputs->count; i++) {
        const npu_shape *shape = &inputs->items[i].tensor.shape;
        has_asked |= shape->rank > 0 && shape->dims[0] == asked;
        if (shape->rank > 1) {
            agree &= !batch || batch == shape->dims[0];
            batch = shape->dims[0];
        }
    }
    batch = agree ? npu_max(batch, 1) : 1;
    if (asked > 0 && asked != batch && !has_asked)
        NPU_INVALID(l,
                    "the batch size is fixed at %" PRId64 ", so it cannot be %" PRId64
                    "; export the model with a symbolic first dimension",
                    batch, asked);
    return asked > 0 ? asked : batch;
}

/* `written` is what an output will hold, and NULL for an input. */
static npu_value *open_port(npu_lowering *l, npu_ir_port *port, const npu_tensor *tensor,
                            const npu_value *written)
{
    npu_value *value = npu_wide_port(l, tensor->type, &tensor->shape, written);
    int32_t index = (int32_t)l->storages.count - 1;
    npu_storage *storage = l->storages.items[index];
    storage->buffer.name = tensor->name;
    storage->buffer.kind = written ? NPU_IR_OUTPUT : NPU_IR_INPUT;
    *port = (npu_ir_port){tensor->name, tensor->type, tensor->shape, .buffer = index};
    return value;
}

/* For declarations, a symbol has the size that it has in the first input with it. */
static void note_symbols(npu_lowering *l, const input *in)
{
    for (int d = 0; d < in->tensor.shape.rank; d++)
        if (symbol_of(in, d) && !npu_names_find(&l->symbols, symbol_of(in, d)))
            *npu_names_place(l->scope, &l->symbols, symbol_of(in, d)) =
                (void *)&in->tensor.shape.dims[d];
}

void npu_ports_open(npu_lowering *l)
{
    const Onnx__GraphProto *proto = l->model->proto->graph;
    input_list inputs = list_inputs(l->scope, proto);
    fix_given_shapes(l, &inputs);
    fix_open_shapes(l, &inputs);
    l->graph->batch_size = batch_of(l, &inputs);
    for (size_t i = 0; i < inputs.count; i++) {
        const input *in = &inputs.items[i];
        npu_binding *binding = npu_names_find(&l->tensors, in->tensor.name);
        NPU_PUSH(l->scope, &l->graph->inputs, (npu_ir_port){0});
        binding->value = open_port(l, &l->graph->inputs.items[i], &in->tensor, NULL);
        npu_storage *storage = l->storages.items[l->graph->inputs.items[i].buffer];
        storage->port = (int32_t)i;
        storage->given = in->given && in->given->data ? in->given : NULL;
        note_symbols(l, in);
    }
    for (size_t i = 0; i < proto->n_output; i++)
        NPU_PUSH(l->scope, &l->graph->outputs, (npu_ir_port){0});
}

static void write_count(npu_lowering *l, npu_ir_port *port, const npu_counted *counted)
{
    npu_ir_port own;
    npu_tensor tensor = {.name = npu_format(l->scope, "%s.count", port->name),
                         .type = NPU_I32,
                         .shape = counted->count->shape};
    npu_value_store(l, open_port(l, &own, &tensor, counted->count), counted->count);
    port->is_counted = true;
    port->counted_axis = counted->axis;
    port->count_buffer = own.buffer;
}

void npu_ports_write(npu_lowering *l, const npu_binding *binding)
{
    for (size_t i = 0; i < binding->ports.count; i++) {
        int32_t index = binding->ports.items[i];
        npu_tensor tensor = {.name = npu_or_empty(l->model->proto->graph->output[index]->name),
                             .type = binding->value->type,
                             .shape = binding->value->shape};
        npu_value *port = open_port(l, &l->graph->outputs.items[index], &tensor, binding->value);
        npu_value_store(l, port, binding->value);
        if (binding->counted.count)
            write_count(l, &l->graph->outputs.items[index], &binding->counted);
    }
}

static void list_declarations(npu_lowering *l, Onnx__ValueInfoProto *const *infos, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (infos[i]->type)
            *npu_names_place(l->scope, &l->declared, npu_or_empty(infos[i]->name)) = infos[i];
}

/* NULL unless the name is declared as a tensor. */
static const Onnx__TypeProto__Tensor *declaration_of(npu_lowering *l, const char *name)
{
    const Onnx__GraphProto *graph = l->model->proto->graph;
    if (!l->declared.count) {
        list_declarations(l, graph->value_info, graph->n_value_info);
        list_declarations(l, graph->output, graph->n_output);
        list_declarations(l, graph->input, graph->n_input);
    }
    const Onnx__ValueInfoProto *info = npu_names_find(&l->declared, name);
    bool is_tensor = info && info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    return is_tensor ? info->type->tensor_type : NULL;
}

static int64_t size_of(npu_lowering *l, const Onnx__TensorShapeProto__Dimension *dim)
{
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
        return dim->dim_value;
    if (dim->value_case != ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM)
        return NPU_ONNX_SYMBOLIC;
    const int64_t *size = npu_names_find(&l->symbols, dim->dim_param);
    return size ? *size : NPU_ONNX_SYMBOLIC;
}

bool npu_ports_declared(npu_lowering *l, npu_tensor *tensor)
{
    const Onnx__TypeProto__Tensor *type = declaration_of(l, tensor->name);
    if (!type || !npu_dtype_bytes((npu_dtype)type->elem_type))
        return false;
    tensor->type = (npu_dtype)type->elem_type;
    if (!type->shape || type->shape->n_dim > NPU_MAX_RANK)
        return false;
    tensor->shape.rank = (int)type->shape->n_dim;
    for (int d = 0; d < tensor->shape.rank; d++)
        tensor->shape.dims[d] = size_of(l, type->shape->dim[d]);
    return true;
}
