#include "compiler/onnx/fold.h"

#include <inttypes.h>

#include "base/elements.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/interpret.h"
#include "compiler/ir/verify.h"
#include "compiler/onnx/access.h"
#include "compiler/onnx/contract.h"
#include "compiler/onnx/host.h"
#include "compiler/onnx/limits.h"

enum { MAX_FOLD_DEPTH = 32, MAX_READ_ELEMENTS = 1 << 22 };
/* Only arithmetic on shapes is done ahead for the given inputs, and never the network's own. */
enum { MAX_ASSUMED_ELEMENTS = 1 << 12, MAX_ASSUMED_DEPTH = 64 };

/* An op with buffers of its own: the output is buffer 0. They keep their 64-bit types. */
typedef struct {
    npu_ir_op op;
    npu_ir_access inputs[NPU_IR_MAX_INPUTS];
    npu_ir_buffer buffers[NPU_IR_MAX_INPUTS + 1];
    size_t buffer_count;
} lone_op;

typedef struct {
    lone_op *ops;
    size_t count;
} recipe;

typedef struct {
    npu_ir_constant *wide;
    const char *name;
} narrowing;

npu_dtype npu_fold_device_type(npu_dtype type)
{
    return type == NPU_I64 ? NPU_I32 : type == NPU_U64 ? NPU_U32 : type == NPU_F64 ? NPU_F32 : type;
}

static void narrow(npu_scope *scope, void *to, const void *from, const npu_ir_buffer *wide)
{
    npu_dtype type = npu_fold_device_type(wide->type);
    for (int64_t i = 0; i < wide->count; i++) {
        if (type == NPU_F32) {
            ((float *)to)[i] = (float)npu_element_value(from, wide->type, i);
            continue;
        }
        int64_t value = npu_host_int(wide->type, from, i);
        if (value < npu_dtype_min(type) || value > npu_dtype_max(type))
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "constant '%s' holds %" PRId64 ", but the device computes %s in 32 bits",
                      npu_or_empty(wide->name), value, npu_dtype_name(wide->type));
        npu_host_set_int(type, to, i, value);
    }
}

static void fill_narrow(npu_scope *scope, void *elements, const void *context)
{
    const narrowing *from = context;
    npu_ir_buffer wide = {.name = from->name,
                          .type = npu_ir_constant_type(from->wide),
                          .count = npu_ir_constant_count(from->wide)};
    narrow(scope, elements, npu_ir_constant_bytes(scope, from->wide), &wide);
}

npu_ir_constant *npu_fold_narrow(npu_scope *scope, npu_ir_constant *constant, const char *name)
{
    npu_dtype type = npu_fold_device_type(npu_ir_constant_type(constant));
    if (type == npu_ir_constant_type(constant))
        return constant;
    return npu_ir_constant_computed(
        scope, type, npu_ir_constant_count(constant), fill_narrow,
        npu_copy(scope, &(narrowing){constant, name}, 1, sizeof(narrowing)));
}

static void isolate(lone_op *lone, const npu_lowering *l, const npu_ir_op *op)
{
    lone->op = *op;
    lone->op.inputs = lone->inputs;
    lone->op.output.buffer = 0;
    lone->buffers[0] = l->storages.items[op->output.buffer]->buffer;
    lone->buffer_count = 1;
    for (int i = 0; i < op->input_count; i++) {
        int32_t storage = op->inputs[i].buffer;
        lone->inputs[i] = op->inputs[i];
        if (storage == op->output.buffer) {
            lone->inputs[i].buffer = 0;
        } else if (storage != NPU_IR_NONE) {
            lone->inputs[i].buffer = (int32_t)lone->buffer_count;
            lone->buffers[lone->buffer_count++] = l->storages.items[storage]->buffer;
        }
    }
}

static npu_ir_graph device_graph(npu_ir_buffer *buffers, const lone_op *lone)
{
    for (size_t i = 0; i < lone->buffer_count; i++) {
        buffers[i] = lone->buffers[i];
        buffers[i].type = npu_fold_device_type(buffers[i].type);
    }
    return (npu_ir_graph){.buffers = {buffers, lone->buffer_count, lone->buffer_count}};
}

void npu_fold_verify(npu_lowering *l, const npu_ir_op *op)
{
    lone_op lone;
    npu_ir_buffer buffers[NPU_COUNT(lone.buffers)];
    isolate(&lone, l, op);
    npu_ir_graph graph = device_graph(buffers, &lone);
    npu_ir_verify_op(l->scope, &graph, &lone.op);
}

static void run_in_32_bits(npu_scope *scope, const lone_op *lone, void **data)
{
    npu_ir_buffer buffers[NPU_COUNT(lone->buffers)];
    npu_ir_graph graph = device_graph(buffers, lone);
    void *output = data[0];
    for (size_t i = 0; i < lone->buffer_count; i++) {
        if (buffers[i].type == lone->buffers[i].type)
            continue;
        void *narrowed = NPU_NEW(scope, int32_t, (size_t)buffers[i].count);
        narrow(scope, narrowed, data[i], &lone->buffers[i]);
        data[i] = narrowed;
    }
    npu_ir_interpret_op(scope, &graph, &lone->op, data);
    for (int64_t i = 0; data[0] != output && i < buffers[0].count; i++)
        npu_host_set_int(lone->buffers[0].type, output, i,
                         npu_host_int(buffers[0].type, data[0], i));
}

static void fill_folded(npu_scope *scope, void *elements, const void *context)
{
    const recipe *from = context;
    const npu_ir_buffer *output = &from->ops[0].buffers[0];
    memset(elements, 0, (size_t)(output->count * npu_dtype_bytes(output->type)));
    for (const lone_op *lone = from->ops; lone < from->ops + from->count; lone++) {
        void *data[NPU_COUNT(lone->buffers)] = {elements};
        bool is_wide = npu_dtype_bytes(output->type) == 8;
        for (size_t i = 1; i < lone->buffer_count; i++) {
            data[i] = (void *)npu_ir_constant_bytes(scope, lone->buffers[i].constant);
            is_wide |= npu_dtype_bytes(lone->buffers[i].type) == 8;
        }
        if (!is_wide || !npu_host_map(&lone->op, lone->buffers, data))
            run_in_32_bits(scope, lone, data);
    }
}

typedef NPU_VEC(npu_storage *) storage_list;

/* Marks the storage and those that it derives from as ready. Gives the work that was not yet. */
static double mark_ready(npu_lowering *l, storage_list *marked, npu_storage *storage)
{
    if (!storage || storage->is_ready)
        return 0;
    storage->is_ready = true;
    NPU_PUSH(l->scope, marked, storage);
    double work = 0;
    for (const npu_step *step = storage->last_writer; step; step = step->earlier_writer) {
        double points = 1;
        for (int d = 0; d < step->op.rank; d++)
            points *= (double)step->op.extent[d];
        work += points;
        for (int i = 0; i < step->op.input_count; i++)
            if (step->op.inputs[i].buffer != NPU_IR_NONE)
                work += mark_ready(l, marked, l->storages.items[step->op.inputs[i].buffer]);
    }
    return (storage->last_writer ? work : (double)storage->buffer.count) +
           mark_ready(l, marked, storage->viewed);
}

/* A few bytes of a file can describe a constant that takes hours to compute. */
static void allow_work(npu_lowering *l, npu_storage *storage)
{
    storage_list marked = {0};
    double work = mark_ready(l, &marked, storage);
    double limit = NPU_ONNX_MAX_FOLD_WORK + NPU_ONNX_FOLD_WORK_PER_WEIGHT * l->weight_count;
    if (work <= limit)
        return;
    for (size_t i = 0; i < marked.count; i++)
        marked.items[i]->is_ready = false;
    NPU_UNSUPPORTED(l,
                    "a constant that is needed when compiling takes %.0f elements to compute; the "
                    "limit is %d, and %d more for each weight",
                    work, NPU_ONNX_MAX_FOLD_WORK, NPU_ONNX_FOLD_WORK_PER_WEIGHT);
}

npu_ir_constant *npu_fold_for_reading(npu_lowering *l, npu_storage *storage)
{
    npu_ir_constant *constant = npu_fold_storage(l, storage);
    allow_work(l, storage);
    return constant;
}

void npu_fold_limit_depth(npu_lowering *l, npu_storage *storage, int depth)
{
    storage->fold_depth = depth;
    if (depth < MAX_FOLD_DEPTH)
        return;
    npu_ir_constant_bytes(l->scope, npu_fold_for_reading(l, storage));
    storage->fold_depth = 0;
}

/* With room for each of the storage's writers. */
static recipe *blank_recipe(npu_lowering *l, const npu_storage *storage)
{
    recipe *writers = NPU_NEW(l->scope, recipe, 1);
    for (npu_step *step = storage->last_writer; step; step = step->earlier_writer)
        writers->count++;
    writers->ops = NPU_NEW(l->scope, lone_op, writers->count);
    return writers;
}

npu_ir_constant *npu_fold_storage(npu_lowering *l, npu_storage *storage)
{
    npu_ir_buffer *buffer = &storage->buffer;
    if (buffer->kind == NPU_IR_CONSTANT)
        return buffer->constant;
    recipe *writers = blank_recipe(l, storage);
    lone_op *lone = writers->ops + writers->count;
    int depth = 0;
    for (npu_step *step = storage->last_writer; step; step = step->earlier_writer) {
        npu_contract_finish(l, step);
        isolate(--lone, l, &step->op);
        step->removed = true;
        for (int i = 0; i < step->op.input_count; i++)
            if (step->op.inputs[i].buffer != NPU_IR_NONE)
                depth =
                    (int)npu_max(depth, l->storages.items[step->op.inputs[i].buffer]->fold_depth);
    }
    buffer->kind = NPU_IR_CONSTANT;
    buffer->constant = npu_ir_constant_computed(l->scope, buffer->type, buffer->count,
                                                writers->count ? fill_folded : NULL, writers);
    storage->shared = true;
    npu_fold_limit_depth(l, storage, depth + 1);
    return buffer->constant;
}

/* The graph then accepts no other value for the input. */
static npu_ir_constant *fix_input(npu_lowering *l, const npu_storage *storage)
{
    npu_ir_port *port = &l->graph->inputs.items[storage->port];
    int64_t count = storage->buffer.count;
    void *value = npu_alloc(l->scope, (size_t)count, (size_t)npu_dtype_bytes(port->type));
    if (npu_convert_elements(value, port->type, storage->given->data, storage->given->type, count) <
        count)
        NPU_INVALID(l, "input '%s' has a value outside its type, %s", port->name,
                    npu_dtype_name(port->type));
    port->fixed = value;
    npu_ir_constant *constant = npu_ir_constant_borrow(l->scope, port->type, count, value);
    return port->type == NPU_F64 ? npu_fold_narrow(l->scope, constant, port->name) : constant;
}

/* What a storage holds when the inputs have their given values. Its steps stay, for the device. */
static npu_ir_constant *assume(npu_lowering *l, npu_storage *storage, const char *what, int depth)
{
    if (!storage->varies)
        return npu_fold_for_reading(l, storage);
    if (!storage->assumed && storage->given)
        storage->assumed = fix_input(l, storage);
    if (storage->assumed)
        return storage->assumed;
    if (storage->buffer.kind == NPU_IR_INPUT)
        NPU_UNSUPPORTED(
            l, "%s must be a constant, or a graph input whose value is given; give '%s' one", what,
            storage->buffer.name);
    recipe *writers = blank_recipe(l, storage);
    lone_op *lone = writers->ops + writers->count;
    for (npu_step *step = storage->last_writer; step; step = step->earlier_writer) {
        isolate(--lone, l, &step->op);
        for (int i = 0; i < step->op.input_count; i++) {
            npu_storage *input = l->storages.items[step->op.inputs[i].buffer];
            if (step->op.kind == NPU_IR_CONTRACT || step->op.kind == NPU_IR_CALL ||
                depth == MAX_ASSUMED_DEPTH ||
                (input->varies && input->buffer.count > MAX_ASSUMED_ELEMENTS))
                NPU_UNSUPPORTED(l,
                                "%s must be a constant, or follow from a few given inputs; the "
                                "network computes it",
                                what);
            if (input != storage)
                lone->buffers[lone->inputs[i].buffer].constant = assume(l, input, what, depth + 1);
        }
    }
    allow_work(l, storage);
    storage->assumed =
        npu_ir_constant_computed(l->scope, storage->buffer.type, storage->buffer.count,
                                 writers->count ? fill_folded : NULL, writers);
    npu_ir_constant_bytes(l->scope, storage->assumed);
    return storage->assumed;
}

void npu_fold_check_fixed_inputs(npu_lowering *l)
{
    const npu_ir_graph *graph = l->graph;
    bool *is_read = NPU_NEW(l->scope, bool, graph->buffers.count);
    for (size_t n = 0; n < graph->ops.count; n++) {
        const npu_ir_op *op = &graph->ops.items[n];
        for (int i = 0; i < op->input_count; i++)
            if (op->inputs[i].buffer != NPU_IR_NONE)
                is_read[op->inputs[i].buffer] = true;
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const npu_ir_port *port = &graph->inputs.items[i];
        if (!port->fixed || !is_read[port->buffer])
            continue;
        npu_ir_constant *value = npu_ir_constant_borrow(l->scope, port->type,
                                                        npu_shape_count(&port->shape), port->fixed);
        npu_ir_constant_bytes(l->scope, npu_fold_narrow(l->scope, value, port->name));
    }
}

/* Where a value's elements are on the host. */
typedef struct {
    npu_dtype type;
    const void *bytes;
    npu_affine at;
    int64_t count;
} known;

static known find_elements(npu_lowering *l, npu_value *value, const char *what)
{
    known k = {.count = npu_value_count(value)};
    if (k.count > MAX_READ_ELEMENTS)
        NPU_UNSUPPORTED(l, "%s has %" PRId64 " elements; the limit is %d", what, k.count,
                        MAX_READ_ELEMENTS);
    if (!k.count)
        return k;
    npu_storage *storage = npu_value_storage(l, npu_value_materialize(l, value));
    k.type = storage->buffer.type;
    k.bytes = npu_ir_constant_bytes(l->scope, assume(l, storage, what, 0));
    k.at = npu_affine_of(value->term->view, &value->shape);
    return k;
}

const int64_t *npu_value_ints(npu_lowering *l, npu_value *value, const char *what)
{
    if (npu_dtype_is_float(value->type))
        NPU_INVALID(l, "%s has type %s; expected integers", what, npu_dtype_name(value->type));
    known k = find_elements(l, value, what);
    int64_t *numbers = NPU_NEW(l->scope, int64_t, (size_t)k.count);
    for (int64_t i = 0; i < k.count; i++)
        numbers[i] = npu_host_int(k.type, k.bytes, npu_affine_element(&k.at, i));
    return numbers;
}

const double *npu_value_reals(npu_lowering *l, npu_value *value, const char *what)
{
    known k = find_elements(l, value, what);
    double *numbers = NPU_NEW(l->scope, double, (size_t)k.count);
    for (int64_t i = 0; i < k.count; i++)
        numbers[i] = npu_element_value(k.bytes, k.type, npu_affine_element(&k.at, i));
    return numbers;
}
