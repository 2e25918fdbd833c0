/* Reading values when compiling: constants, and what follows from inputs whose values are given. */
#include <inttypes.h>

#include "base/elements.h"
#include "compiler/ir/constant.h"
#include "compiler/onnx/access.h"
#include "compiler/onnx/fold.h"
#include "compiler/onnx/recipe.h"
#include "compiler/onnx/words.h"

enum { MAX_READ_ELEMENTS = 1 << 22 };
/* Only arithmetic on shapes is done ahead for the given inputs, and never the network's own. */
enum { MAX_ASSUMED_ELEMENTS = 1 << 12, MAX_ASSUMED_DEPTH = 64 };

static const void *given_as(npu_lowering *l, const npu_tensor *given, npu_dtype type)
{
    int64_t count = npu_shape_count(&given->shape);
    void *value = npu_alloc(l->scope, (size_t)count, (size_t)npu_dtype_bytes(type));
    if (npu_convert_elements(value, type, given->data, given->type, count) < count)
        NPU_INVALID(l, "input '%s' has a value outside its type, %s", given->name,
                    npu_dtype_name(type));
    return value;
}

/* The graph then accepts no other value for the input. */
static npu_ir_constant *fix_input(npu_lowering *l, const npu_storage *storage)
{
    npu_ir_port *port = &l->graph->inputs.items[storage->port];
    const npu_ir_buffer *buffer = &storage->buffer;
    bool has_pairs = buffer->count > npu_shape_count(&port->shape);
    port->fixed = given_as(l, storage->given, port->type);
    return npu_ir_constant_borrow(l->scope, buffer->type, buffer->count,
                                  has_pairs ? port->fixed
                                            : given_as(l, storage->given, buffer->type));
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
    npu_recipe *writers = npu_recipe_blank(l, storage);
    npu_lone_op *lone = writers->ops + writers->count;
    for (npu_step *step = storage->last_writer; step; step = step->earlier_writer) {
        npu_recipe_isolate(--lone, l, &step->op);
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
    npu_fold_allow_work(l, storage);
    storage->assumed = npu_recipe_constant(l, writers, &storage->buffer);
    npu_ir_constant_bytes(l->scope, storage->assumed);
    return storage->assumed;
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

static int64_t *integers_of(npu_lowering *l, npu_value *value, const char *what)
{
    if (npu_is_pair(value->term)) {
        int64_t *numbers = integers_of(l, npu_words_low(l, npu_value_materialize(l, value)), what);
        if (npu_pair_is_short(value->term))
            return numbers;
        const int64_t *high = integers_of(l, npu_words_high(l, value), what);
        for (int64_t i = npu_value_count(value); i-- > 0;)
            numbers[i] = (int64_t)((uint64_t)high[i] << 32 | (uint32_t)numbers[i]);
        return numbers;
    }
    known k = find_elements(l, value, what);
    int64_t *numbers = NPU_NEW(l->scope, int64_t, (size_t)k.count);
    for (int64_t i = 0; i < k.count; i++)
        numbers[i] = npu_element_integer(k.bytes, k.type, npu_affine_element(&k.at, i));
    return numbers;
}

const int64_t *npu_value_ints(npu_lowering *l, npu_value *value, const char *what)
{
    if (npu_dtype_is_float(value->type))
        NPU_INVALID(l, "%s has type %s; expected integers", what, npu_dtype_name(value->type));
    return integers_of(l, value->exact ? value->exact : value, what);
}

const double *npu_value_reals(npu_lowering *l, npu_value *value, const char *what)
{
    value = value->exact ? value->exact : value;
    const int64_t *bits = npu_is_pair(value->term) ? integers_of(l, value, what) : NULL;
    known k = bits ? (known){.count = npu_value_count(value)} : find_elements(l, value, what);
    double *numbers = NPU_NEW(l->scope, double, (size_t)k.count);
    for (int64_t i = 0; i < k.count; i++)
        numbers[i] = bits ? npu_element_value(bits, value->type, i)
                          : npu_element_value(k.bytes, k.type, npu_affine_element(&k.at, i));
    return numbers;
}

static void fill_joined(npu_scope *scope, void *elements, const void *context)
{
    npu_ir_constant *const *words = context;
    for (int64_t word = 0; word < 2; word++) {
        const int32_t *from = npu_ir_constant_elements(scope, words[word]);
        for (int64_t i = npu_ir_constant_count(words[word]); i-- > 0;)
            ((int32_t *)elements)[2 * i + word] = from[i];
    }
}

npu_ir_constant *npu_value_elements(npu_lowering *l, npu_value *value)
{
    if (npu_is_pair(npu_value_materialize(l, value)->term)) {
        npu_ir_constant *words[] = {npu_value_elements(l, npu_words_low(l, value)),
                                    npu_value_elements(l, npu_words_high(l, value))};
        return npu_ir_constant_computed(l->scope, value->type, npu_value_count(value), fill_joined,
                                        npu_copy(l->scope, words, 1, sizeof words));
    }
    const npu_view *view = value->term->view;
    return npu_ir_constant_view(l->scope, npu_fold_for_reading(l, npu_value_storage(l, value)),
                                &value->shape, view->strides, view->offset);
}
