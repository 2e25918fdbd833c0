#include "compiler/custom/call.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/elements.h"
#include "compiler/custom/sizes.h"
#include "compiler/custom/tiler.h"
#include "compiler/graph/node.h"
#include "compiler/ir/convention.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/narrow.h"
#include "compiler/lower/step.h"
#include "compiler/lower/store.h"

enum { LOCAL_ALIGN = 128, MAX_LOCAL_BYTES = 1 << 28 };

typedef struct {
    npu_lowering *l;
    const npu_custom_op *op;
    npu_ir_call *call;
    const npu_signature *kernel;
    uint8_t *block;
    /* The node's inputs and outputs, without the absent ones, and then any workspace. */
    NPU_VEC(npu_value *) buffers;
    size_t input_count, tensor_count;
} binder;

/* A kernel takes whole dense buffers. */
static npu_value *whole(npu_lowering *l, npu_value *value)
{
    npu_value *dense = npu_value_arrange(l, value, npu_order_row_major());
    if (npu_value_storage(l, dense)->buffer.count == npu_value_count(dense))
        return dense;
    npu_value *copy = npu_value_new(l, dense->type, &dense->shape, npu_order_row_major());
    npu_value_store(l, copy, dense);
    return copy;
}

static npu_value *add_written(binder *b, npu_dtype type, const npu_shape *shape)
{
    npu_value *value = npu_value_varying(b->l, type, shape);
    npu_value_storage(b->l, value)->shared = true;
    NPU_PUSH(b->l->scope, &b->buffers, value);
    return value;
}

static void gather_tensors(binder *b)
{
    npu_lowering *l = b->l;
    for (int i = 0; i < l->input_count; i++)
        if (l->inputs[i])
            NPU_PUSH(l->scope, &b->buffers, whole(l, l->inputs[i]));
    b->input_count = b->buffers.count;
    for (int i = 0; i < l->output_count; i++) {
        const npu_edge *output = l->node->outputs.items[i];
        if (output)
            l->outputs[i] = add_written(b, output->type, &output->shape);
    }
    b->tensor_count = b->buffers.count;
}

static _Noreturn void refuse_parameter(const binder *b, const npu_parameter *parameter,
                                       const char *why)
{
    NPU_INVALID(b->l, "parameter '%s' of %s: %s", npu_parameter_text(b->l->scope, parameter),
                b->op->kernel->name, why);
}

static void bind_tensor(const binder *b, const npu_parameter *parameter, size_t index)
{
    bool is_input = index < b->input_count;
    npu_dtype type = npu_narrow_type(b->buffers.items[index]->type);
    const char *role = npu_format(b->l->scope, "it takes %s %zu", is_input ? "input" : "output",
                                  is_input ? index : index - b->input_count);
    if (parameter->type &&
        npu_custom_element_type(parameter->type) != npu_custom_element_type(type))
        refuse_parameter(
            b, parameter,
            npu_format(b->l->scope, "%s, which is %s on the device", role, npu_dtype_name(type)));
    if (is_input != (parameter->read_only || parameter->space == NPU_CONSTANT))
        refuse_parameter(
            b, parameter,
            npu_format(b->l->scope, "%s, so it must %sbe const", role, is_input ? "" : "not "));
    b->call->pointers[index] = parameter->offset;
}

static void bind_workspace(binder *b, const npu_parameter *parameter)
{
    if (!b->op->workspace && !b->op->tiler.run)
        refuse_parameter(b, parameter, "give its size in bytes as 'workspace'");
    int64_t bytes =
        b->op->workspace ? npu_size_of(b->l->node, b->op->workspace, "workspace", 0, INT32_MAX) : 0;
    if (b->call->on_control_core) {
        b->call->control.has_workspace = true;
        b->call->control.workspace_pointer = parameter->offset;
        b->call->control.workspace_bytes = (uint64_t)bytes;
        return;
    }
    b->call->pointers[b->buffers.count] = parameter->offset;
    add_written(b, NPU_U8, &(npu_shape){1, {bytes}});
}

/* By default, the dimensions of each input and output in turn. */
static void bind_tiling(const binder *b, const npu_parameter *parameter)
{
    npu_scope *scope = b->l->scope;
    const npu_formulas *given = &b->op->tiling;
    NPU_VEC(int32_t) words = {0};
    b->call->tiling_pointer = parameter->offset;
    b->call->control.has_tiling_pointer = true;
    if (b->op->tiler.run)
        return;
    if (parameter->type && parameter->type != NPU_I32 && parameter->type != NPU_U32)
        refuse_parameter(b, parameter, "it points to 32-bit integers, or to a struct of them");
    for (size_t i = 0; i < given->count; i++)
        NPU_PUSH(
            scope, &words,
            (int32_t)npu_size_of(b->l->node, given->items[i], "tiling", INT32_MIN, UINT32_MAX));
    for (size_t i = 0; !given->count && i < b->tensor_count; i++)
        for (int d = 0; d < b->buffers.items[i]->shape.rank; d++)
            NPU_PUSH(scope, &words, (int32_t)b->buffers.items[i]->shape.dims[d]);
    b->call->tiling = (const uint8_t *)words.items;
    b->call->tiling_bytes = (uint32_t)(words.count * sizeof *words.items);
}

/* NULL if 'arguments' has none. */
static const char *formula_for(const binder *b, const npu_parameter *parameter)
{
    for (size_t i = 0; i < b->op->arguments.count; i++)
        if (strcmp(b->op->arguments.items[i].name, parameter->name) == 0)
            return b->op->arguments.items[i].formula;
    return NULL;
}

static double real_of(const npu_node *node, const char *formula, const char *what)
{
    double value;
    const char *rest = npu_read_real(formula, &value);
    if (rest && !*rest)
        return value;
    const npu_attribute *attribute = npu_attribute_named(node->attributes, formula);
    if (attribute && attribute->kind == NPU_ATTRIBUTE_FLOAT)
        return *attribute->floats;
    return (double)npu_size_of(node, formula, what, INT64_MIN, INT64_MAX);
}

static void bind_scalar(const binder *b, const npu_parameter *parameter)
{
    npu_dtype type = parameter->type;
    const char *formula = formula_for(b, parameter);
    if (!type || parameter->width != 1)
        refuse_parameter(b, parameter, "only scalars are passed by value; use 'tiling'");
    if (!formula && !npu_attribute_named(b->l->node->attributes, parameter->name))
        refuse_parameter(b, parameter,
                         "the node has no attribute of that name; give its value in 'arguments'");
    formula = formula ? formula : parameter->name;
    if (type == NPU_F64) {
        double value = real_of(b->l->node, formula, parameter->name);
        memcpy(b->block + parameter->offset, &value, sizeof value);
        return;
    }
    uint64_t bits = npu_dtype_is_float(type)
                        ? npu_step_pad_bits(type, real_of(b->l->node, formula, parameter->name))
                        : (uint64_t)npu_size_of(b->l->node, formula, parameter->name,
                                                npu_dtype_min(type), npu_dtype_max(type));
    memcpy(b->block + parameter->offset, &bits,
           b->call->on_control_core ? parameter->size : (size_t)npu_dtype_bytes(type));
}

static int64_t bind_local(const binder *b, const npu_parameter *parameter, int64_t used)
{
    const char *formula = formula_for(b, parameter);
    if (!formula)
        refuse_parameter(b, parameter, "give its size in bytes in 'arguments'");
    int64_t offset = npu_round_up(used, LOCAL_ALIGN);
    uint32_t address = NPU_OCM_WINDOW + (uint32_t)offset;
    memcpy(b->block + parameter->offset, &address, sizeof address);
    return offset + npu_size_of(b->l->node, formula, parameter->name, 1, MAX_LOCAL_BYTES);
}

static void bind_parameters(binder *b)
{
    const npu_signature *kernel = b->kernel;
    int64_t local_bytes = kernel->local_bytes;
    size_t tensors = 0;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const npu_parameter *parameter = &kernel->parameters[i];
        if (parameter->space == NPU_BY_VALUE)
            bind_scalar(b, parameter);
        else if (parameter->space == NPU_LOCAL)
            local_bytes = bind_local(b, parameter, local_bytes);
        else if (strcmp(parameter->name, "workspace") == 0)
            bind_workspace(b, parameter);
        else if (strcmp(parameter->name, "tiling") == 0)
            bind_tiling(b, parameter);
        else if (tensors++ < b->tensor_count)
            bind_tensor(b, parameter, tensors - 1);
    }
    if (tensors != b->tensor_count)
        NPU_INVALID(b->l,
                    "%s takes %zu buffers besides 'workspace' and 'tiling', but the node has %zu "
                    "inputs and %zu outputs",
                    kernel->name, tensors, b->input_count, b->tensor_count - b->input_count);
    b->call->local_bytes =
        (uint32_t)npu_round_up(npu_min(local_bytes, INT32_MAX), NPU_OCM_BANK_BYTES);
}

/* By default there is a work-item for each element of the first output. */
static void set_range(const binder *b)
{
    const npu_custom_op *op = b->op;
    npu_ir_call *call = b->call;
    call->dims = (uint32_t)npu_max((int64_t)op->global.count, 1);
    for (uint32_t d = 0; d < NPU_RANGE_DIMS; d++) {
        int64_t global =
            d < op->global.count
                ? npu_size_of(b->l->node, op->global.items[d], "global", 1, UINT32_MAX)
            : d == 0 ? npu_min(npu_value_count(b->buffers.items[b->input_count]), UINT32_MAX)
                     : 1;
        int64_t required = op->kernel->required_size[d];
        int64_t local = d < op->local.count
                            ? npu_size_of(b->l->node, op->local.items[d], "local", 1, UINT32_MAX)
                            : required;
        if (required && local != required)
            NPU_INVALID(b->l,
                        "%s requires a local size of %" PRId64 " in dimension %u, not %" PRId64,
                        op->kernel->name, required, d, local);
        if (local && global % local)
            NPU_INVALID(b->l,
                        "the global size %" PRId64 " is not a multiple of the local size %" PRId64
                        ", in dimension %u; round_up(N, %" PRId64 ") makes it one",
                        global, local, d, local);
        call->global_size[d] = (uint32_t)global;
        call->local_size[d] = (uint32_t)local;
    }
}

static void set_blocks(const binder *b)
{
    const npu_custom_op *op = b->op;
    npu_ir_call *call = b->call;
    call->dims = call->global_size[0] = call->global_size[1] = call->global_size[2] = 1;
    if (op->blocks)
        call->global_size[0] =
            (uint32_t)npu_size_of(b->l->node, op->blocks, "blocks", 1, INT32_MAX);
    call->control.markers = op->markers;
    call->control.marker_count = op->marker_count;
    if (op->tiler.run)
        call->control.tiler = npu_custom_tiler(b->l->node, &b->l->ir->hash);
}

static npu_ir_access access_of(const npu_value *value)
{
    npu_ir_access access = {
        .buffer = value->term->view->storage, .rank = 1, .axes = {{npu_value_count(value), 1, 0}}};
    memset(access.axis, NPU_IR_NONE, sizeof access.axis);
    return access;
}

static npu_step *emit(const binder *b, npu_ir_call *call, size_t output, size_t first, size_t count)
{
    npu_ir_op op = {.kind = NPU_IR_CALL,
                    .output = access_of(b->buffers.items[output]),
                    .inputs = NPU_NEW(b->l->scope, npu_ir_access, count),
                    .input_count = (int32_t)count,
                    .call = call};
    for (size_t i = 0; i < count; i++)
        op.inputs[i] = access_of(b->buffers.items[first + i]);
    return npu_step_emit(b->l, &op);
}

/* Another kernel makes another model. */
static void mix_in(const binder *b, uint64_t macs)
{
    const npu_ir_call *call = b->call;
    const uint64_t facts[] = {b->op->hash,
                              call->entry,
                              call->local_bytes,
                              macs,
                              call->most_cores,
                              XXH3_64bits(call->global_size, sizeof call->global_size),
                              XXH3_64bits(call->local_size, sizeof call->local_size),
                              XXH3_64bits(call->block, call->block_bytes),
                              XXH3_64bits(call->tiling, call->tiling_bytes),
                              b->l->node->number};
    b->l->ir->hash = XXH3_64bits_withSeed(facts, sizeof facts, b->l->ir->hash);
}

static void bind(npu_scope *scope, void *user)
{
    binder *b = user;
    npu_lowering *l = b->l;
    (void)scope;
    b->call->reference = l->node->reference;
    gather_tensors(b);
    bind_parameters(b);
    (b->call->on_control_core ? set_blocks : set_range)(b);
    if (b->op->cores)
        b->call->most_cores = (uint32_t)npu_size_of(l->node, b->op->cores, "cores", 1, INT32_MAX);
    size_t first = b->input_count;
    for (size_t i = first + 1; i < b->buffers.count; i++)
        b->call->extras[b->call->extra_count++] = b->buffers.items[i]->term->view->storage;
    npu_step *step = emit(b, b->call, first, 0, first);
    step->macs = l->node->macs;
    for (size_t i = first + 1; i < b->tensor_count; i++)
        emit(b, NULL, i, first, 1);
    mix_in(b, step->macs);
}

npu_value *npu_custom_lower(npu_lowering *l)
{
    npu_scope *scope = l->scope;
    const npu_custom_op *op = l->node->custom;
    const npu_signature *kernel =
        op->kernel->on_control_core ? npu_ir_place_arguments(scope, op->kernel) : op->kernel;
    binder b = {l, op, NPU_NEW(scope, npu_ir_call, 1), kernel,
                .block = npu_alloc(scope, kernel->block_bytes, 1)};
    void **image = npu_names_place(scope, &l->images, op->name);
    *image = *image ? *image : npu_ir_image_copy(scope, &op->image);
    *b.call = (npu_ir_call){npu_format(scope, "%s", kernel->name),
                            *(const npu_ir_image *)*image,
                            kernel->entry,
                            .block = b.block,
                            .block_bytes = kernel->block_bytes,
                            .on_control_core = kernel->on_control_core};
    npu_check_in(scope, npu_scope_try(scope, bind, &b), op->origin);
    return l->outputs[0];
}
