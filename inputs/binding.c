/* Matching what a caller gives to a model's inputs. */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/elements.h"
#include "base/names.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/named_shape.h"
#include "inputs/inputs.h"

enum { LISTED_INPUTS = 16 };

typedef struct {
    npu_scope *scope;
    const gpnpu_inputs *inputs;
    npu_binding *bindings;
    size_t count;
    npu_names by_name;      /* of npu_binding */
    npu_names declarations; /* of npu_declaration, by input */
    npu_names is_dimension;
    npu_string_list dimensions; /* the same names, in order */
} binder;

static void read_declarations(binder *b, const npu_graph *source)
{
    for (npu_edge **in = source->inputs.items; in != NPU_END(source->inputs); in++) {
        const npu_declaration *declared = (*in)->declared;
        *npu_names_place(b->scope, &b->declarations, (*in)->name) = (void *)declared;
        for (int d = 0; declared && d < declared->shape.rank; d++) {
            const char *name = declared->names[d];
            if (!name || npu_names_find(&b->is_dimension, name))
                continue;
            *npu_names_place(b->scope, &b->is_dimension, name) = *in;
            NPU_PUSH(b->scope, &b->dimensions, name);
        }
    }
}

/* NULL if the input's dimensions have none. */
static const char *const *dimension_names(const binder *b, const npu_tensor *input)
{
    const npu_declaration *declared = npu_names_find(&b->declarations, input->name);
    return declared ? declared->names : NULL;
}

static const char *shape_text(const binder *b, const npu_tensor *input)
{
    return npu_named_shape_text(b->scope, &input->shape, dimension_names(b, input));
}

static const char *list_inputs(const binder *b)
{
    npu_text text = {.scope = b->scope};
    for (size_t i = 0; i < b->count && i < LISTED_INPUTS; i++)
        npu_text_printf(&text, "%s'%s'", i ? ", " : "", b->bindings[i].tensor.name);
    npu_text_put(&text, b->count > LISTED_INPUTS ? " and more" : "");
    return b->count ? text.data : "none";
}

/* A name of both is the input's, unless one number cannot be that input's shape. */
static bool names_dimension(const binder *b, const npu_given *given)
{
    const char *name = given->tensor.name;
    if (given->kind != NPU_GIVEN_SHAPE || !name || !npu_names_find(&b->is_dimension, name))
        return false;
    const npu_binding *input = npu_names_find(&b->by_name, name);
    return !input || (given->tensor.shape.rank == 1 && input->tensor.shape.rank != 1 &&
                      input->tensor.shape.rank != NPU_OPEN);
}

static const char *list_dimensions(const binder *b)
{
    npu_text text = {.scope = b->scope};
    for (size_t i = 0; i < b->dimensions.count && i < LISTED_INPUTS; i++)
        npu_text_printf(&text, "%s'%s'", i ? ", " : ", with the dimensions ",
                        b->dimensions.items[i]);
    npu_text_put(&text, b->dimensions.count > LISTED_INPUTS ? " and more" : "");
    return npu_text_string(&text);
}

static size_t find_input(const binder *b, const npu_given *given)
{
    const char *name = given->tensor.name;
    const npu_binding *found = npu_names_find(&b->by_name, name);
    if (found)
        return (size_t)(found - b->bindings);
    npu_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < b->count; i++)
        npu_suggest(&suggestion, b->bindings[i].tensor.name);
    bool may_be_size = given->kind == NPU_GIVEN_SHAPE && given->tensor.shape.rank == 1;
    for (size_t i = 0; may_be_size && i < b->dimensions.count; i++)
        npu_suggest(&suggestion, b->dimensions.items[i]);
    const char *kind = may_be_size ? "input or open dimension" : "input";
    if (suggestion.best)
        npu_throw(b->scope, NPU_ERR_INVALID, "the model has no %s '%s'; did you mean '%s'?", kind,
                  name, suggestion.best);
    npu_throw(b->scope, NPU_ERR_INVALID, "the model has no %s '%s'; it has %s%s", kind, name,
              list_inputs(b), may_be_size ? list_dimensions(b) : "");
}

/* For each input, the shape or else the value that is given for it. */
static const npu_given **assign(const binder *b, bool shapes)
{
    const npu_given **chosen = NPU_NEW(b->scope, const npu_given *, b->count);
    const npu_given *first = b->inputs->given.items;
    size_t given_count = b->inputs->given.count, vacant = 0;
    for (size_t i = 0; i < given_count; i++) {
        const char *name = first[i].tensor.name;
        if (!name || (first[i].kind == NPU_GIVEN_SHAPE) != shapes || names_dimension(b, &first[i]))
            continue;
        size_t place = find_input(b, &first[i]);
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
static npu_shape shape_of_raw(const binder *b, const npu_given *raw, const npu_tensor *wanted)
{
    npu_scope *scope = b->scope;
    const npu_shape *shape = &wanted->shape;
    int64_t bytes = shape->rank < 0 ? -1 : npu_tensor_bytes(wanted->type, shape);
    if (bytes < 0)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: a raw file has no shape or type, and input '%s' is %s %s; give its shape "
                  "with --shape",
                  raw->origin, wanted->name, npu_dtype_name(wanted->type), shape_text(b, wanted));
    if (raw->raw_bytes != (size_t)bytes)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s has %zu bytes, but input '%s' is %s %s, which takes %" PRId64, raw->origin,
                  raw->raw_bytes, wanted->name, npu_dtype_name(wanted->type),
                  npu_shape_text(shape).text, bytes);
    return *shape;
}

/* Names the first dimension that differs, if it has a name. */
static const char *name_difference(const binder *b, const npu_shape *found, const npu_tensor *input)
{
    const char *const *names = dimension_names(b, input);
    const int64_t *dims = input->shape.dims;
    for (int d = 0; names && found->rank == input->shape.rank && d < found->rank; d++)
        if (names[d] && dims[d] >= 0 && dims[d] != found->dims[d])
            return npu_format(b->scope, ", as dimension '%s' is %" PRId64, names[d], dims[d]);
    return "";
}

static void fix_dimension(const binder *b, const npu_given *given)
{
    const char *name = given->tensor.name;
    if (given->tensor.shape.rank != 1)
        npu_throw(b->scope, NPU_ERR_INVALID, "dimension '%s' is given %s; expected one number",
                  name, npu_shape_text(&given->tensor.shape).text);
    int64_t size = given->tensor.shape.dims[0];
    for (npu_binding *input = b->bindings; input < b->bindings + b->count; input++) {
        const char *const *names = dimension_names(b, &input->tensor);
        int64_t *dims = input->tensor.shape.dims;
        for (int d = 0; names && d < input->tensor.shape.rank; d++) {
            if (!names[d] || strcmp(names[d], name) != 0)
                continue;
            if (dims[d] >= 0 && dims[d] != size)
                npu_throw(b->scope, NPU_ERR_INVALID,
                          "dimension '%s' is already %" PRId64 ", so it cannot be %" PRId64, name,
                          dims[d], size);
            dims[d] = size;
            input->origin = given->origin;
        }
    }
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
        found.shape = shape_of_raw(b, given, wanted);
    if (!shape_fits(&found.shape, &wanted->shape))
        npu_throw(scope, NPU_ERR_INVALID, "%s is %s, but input '%s' needs the shape %s%s",
                  given->origin, npu_shape_text(&found.shape).text, wanted->name,
                  shape_text(b, wanted), name_difference(b, &found.shape, wanted));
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
    return npu_bind_graph_inputs(scope, inputs, wanted, count, NULL);
}

npu_binding *npu_bind_graph_inputs(npu_scope *scope, const gpnpu_inputs *inputs,
                                   const npu_tensor *wanted, size_t count, const npu_graph *source)
{
    binder b = {scope, inputs, NPU_NEW(scope, npu_binding, count), .count = count};
    for (size_t i = 0; i < count; i++)
        b.bindings[i].tensor = wanted[i];
    if (!inputs || !inputs->given.count)
        return b.bindings;
    for (size_t i = count; i-- > 0;)
        *npu_names_place(scope, &b.by_name, wanted[i].name) = &b.bindings[i];
    if (source)
        read_declarations(&b, source);
    for (const npu_given *given = inputs->given.items; given != NPU_END(inputs->given); given++)
        if (names_dimension(&b, given))
            fix_dimension(&b, given);
    const npu_given **shapes = assign(&b, true), **values = assign(&b, false);
    for (size_t i = 0; i < count; i++) {
        if (shapes[i])
            apply(&b, &b.bindings[i], shapes[i]);
        if (values[i])
            apply(&b, &b.bindings[i], values[i]);
    }
    return b.bindings;
}
