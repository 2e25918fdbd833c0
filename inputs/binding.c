/* Matching what a caller gives to a model's inputs. */
#include <inttypes.h>
#include <xxhash.h>

#include "base/elements.h"
#include "base/names.h"
#include "inputs/inputs.h"

enum { LISTED_INPUTS = 16 };

typedef struct {
    npu_scope *scope;
    const gpnpu_inputs *inputs;
    npu_binding *bindings;
    size_t count;
    npu_names by_name; /* of npu_binding */
} binder;

static const char *list_inputs(const binder *b)
{
    npu_text text = {.scope = b->scope};
    for (size_t i = 0; i < b->count && i < LISTED_INPUTS; i++)
        npu_text_printf(&text, "%s'%s'", i ? ", " : "", b->bindings[i].tensor.name);
    npu_text_put(&text, b->count > LISTED_INPUTS ? " and more" : "");
    return b->count ? text.data : "none";
}

static size_t find_input(const binder *b, const char *name)
{
    const npu_binding *found = npu_names_find(&b->by_name, name);
    if (found)
        return (size_t)(found - b->bindings);
    npu_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < b->count; i++)
        npu_suggest(&suggestion, b->bindings[i].tensor.name);
    if (suggestion.best)
        npu_throw(b->scope, NPU_ERR_INVALID, "the model has no input '%s'; did you mean '%s'?",
                  name, suggestion.best);
    npu_throw(b->scope, NPU_ERR_INVALID, "the model has no input '%s'; it has %s", name,
              list_inputs(b));
}

/* For each input, the shape or else the value that is given for it. */
static const npu_given **assign(const binder *b, bool shapes)
{
    const npu_given **chosen = NPU_NEW(b->scope, const npu_given *, b->count);
    const npu_given *first = b->inputs->given.items;
    size_t given_count = b->inputs->given.count, vacant = 0;
    for (size_t i = 0; i < given_count; i++) {
        const char *name = first[i].tensor.name;
        if (!name || (first[i].kind == NPU_GIVEN_SHAPE) != shapes)
            continue;
        size_t place = find_input(b, name);
        if (chosen[place])
            npu_throw(b->scope, NPU_ERR_INVALID, "input '%s' is given twice", name);
        chosen[place] = &first[i];
    }
    for (size_t i = 0; i < given_count; i++) {
        if (first[i].tensor.name || (first[i].kind == NPU_GIVEN_SHAPE) != shapes)
            continue;
        while (vacant < b->count && chosen[vacant])
            vacant++;
        if (vacant == b->count)
            npu_throw(b->scope, NPU_ERR_INVALID, "%s is one input too many; the model has %s",
                      first[i].origin, list_inputs(b));
        chosen[vacant] = &first[i];
    }
    return chosen;
}

static bool shape_fits(const npu_shape *shape, const npu_shape *wanted)
{
    if (wanted->rank >= 0 && shape->rank != wanted->rank)
        return false;
    for (int i = 0; i < wanted->rank; i++)
        if (wanted->dims[i] >= 0 && wanted->dims[i] != shape->dims[i])
            return false;
    return true;
}

/* NumPy makes float64 and int64 unasked, and has no bfloat16. */
static bool type_fits(npu_dtype type, npu_dtype wanted)
{
    if (type == NPU_F64 || type == NPU_F32)
        return npu_dtype_is_float(wanted);
    if (type == NPU_I64 || type == NPU_I32)
        return wanted == NPU_I64 || wanted == NPU_I32;
    return type == wanted;
}

/* Its size fixes no dimension: twice the bytes may be twice the batch, or a wider type. */
static npu_shape shape_of_raw(npu_scope *scope, const npu_given *raw, const npu_tensor *wanted)
{
    const npu_shape *shape = &wanted->shape;
    int64_t bytes = shape->rank < 0 ? -1 : npu_tensor_bytes(wanted->type, shape);
    if (bytes < 0)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: a raw file has no shape or type, and input '%s' is %s %s; give its shape "
                  "with --shape",
                  raw->origin, wanted->name, npu_dtype_name(wanted->type),
                  npu_shape_text(shape).text);
    if (raw->raw_bytes != (size_t)bytes)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s has %zu bytes, but input '%s' is %s %s, which takes %" PRId64, raw->origin,
                  raw->raw_bytes, wanted->name, npu_dtype_name(wanted->type),
                  npu_shape_text(shape).text, bytes);
    return *shape;
}

static void apply(const binder *b, npu_binding *binding, const npu_given *given)
{
    npu_scope *scope = b->scope;
    npu_tensor *wanted = &binding->tensor;
    npu_tensor found = given->tensor;
    if (given->kind == NPU_GIVEN_IMAGE)
        found = npu_image_tensor(scope, given->image, given->origin, &b->inputs->image, wanted);
    else if (given->kind != NPU_GIVEN_TENSOR)
        found.type = wanted->type;
    if (given->kind == NPU_GIVEN_RAW)
        found.shape = shape_of_raw(scope, given, wanted);
    if (!shape_fits(&found.shape, &wanted->shape))
        npu_throw(scope, NPU_ERR_INVALID, "%s is %s, but input '%s' needs the shape %s",
                  given->origin, npu_shape_text(&found.shape).text, wanted->name,
                  npu_shape_text(&wanted->shape).text);
    if (!type_fits(found.type, wanted->type))
        npu_throw(scope, NPU_ERR_INVALID, "%s has the type %s, but input '%s' needs %s",
                  given->origin, npu_dtype_name(found.type), wanted->name,
                  npu_dtype_name(wanted->type));
    found.name = wanted->name;
    *binding = (npu_binding){found, given->origin};
}

uint64_t npu_hash_input(uint64_t hash, const npu_tensor *value)
{
    int64_t bytes = value->data ? npu_tensor_bytes(value->type, &value->shape) : 0;
    return XXH3_64bits_withSeed(value->data, (size_t)bytes, hash);
}

npu_binding *npu_bind_inputs(npu_scope *scope, const gpnpu_inputs *inputs, const npu_tensor *wanted,
                             size_t count)
{
    binder b = {scope, inputs, NPU_NEW(scope, npu_binding, count), .count = count};
    for (size_t i = 0; i < count; i++)
        b.bindings[i].tensor = wanted[i];
    if (!inputs)
        return b.bindings;
    for (size_t i = count; i-- > 0;)
        *npu_names_place(scope, &b.by_name, wanted[i].name) = &b.bindings[i];
    const npu_given **shapes = assign(&b, true), **values = assign(&b, false);
    for (size_t i = 0; i < count; i++) {
        if (shapes[i])
            apply(&b, &b.bindings[i], shapes[i]);
        if (values[i])
            apply(&b, &b.bindings[i], values[i]);
    }
    return b.bindings;
}
