/* What may stand for each kind of parameter. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/elements.h"
#include "base/file.h"
#include "base/npy.h"
#include "base/units.h"
#include "toolchain/launch/launch.h"

enum { LARGEST_LOCAL = 1 << 28 };

int64_t npu_parameter_pitch(const npu_parameter *parameter)
{
    return parameter->width == 3 ? 4 : parameter->width;
}

/* A struct's or void's are bytes. */
static npu_dtype elements_of(const npu_parameter *parameter)
{
    return parameter->type ? parameter->type : NPU_U8;
}

static npu_argument buffer_of(npu_scope *scope, const npu_parameter *parameter, npu_tensor tensor,
                              const char *origin)
{
    npu_dtype wanted = parameter->type;
    bool flags = tensor.type == NPU_BOOL && npu_dtype_bytes(wanted) == 1;
    if (wanted && tensor.type != wanted && !flags)
        npu_throw(scope, NPU_ERR_INVALID, "%s holds %s; expected %s", origin,
                  npu_dtype_name(tensor.type), npu_dtype_name(wanted));
    int64_t count = npu_shape_count(&tensor.shape);
    if (count % npu_parameter_pitch(parameter))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s has %" PRId64 " elements; expected a multiple of %" PRId64
                  ", which each %s takes",
                  origin, count, npu_parameter_pitch(parameter), parameter->type_name);
    tensor.name = parameter->name;
    return (npu_argument){.buffer = {tensor, origin}};
}

static void store_element(npu_scope *scope, void *to, npu_dtype type, const npu_tensor *tensor,
                          int64_t index)
{
    double value = npu_element_value(tensor->data, tensor->type, index);
    const void *from = (const char *)tensor->data + index * npu_dtype_bytes(tensor->type);
    if (npu_dtype_is_float(type)) {
        if (npu_convert_elements(to, type, &value, NPU_F64, 1) == 1 &&
            isfinite(npu_element_value(to, type, 0)) == isfinite(value))
            return;
    } else if (npu_dtype_is_float(tensor->type)) {
        npu_throw(scope, NPU_ERR_INVALID, "found the float %s; expected an integer",
                  npu_real_text(value).text);
    } else if (npu_convert_elements(to, type, from, tensor->type, 1) == 1) {
        return;
    }
    npu_throw(scope, NPU_ERR_INVALID, "%s is outside the range of %s", npu_real_text(value).text,
              npu_dtype_name(type));
}

static npu_argument value_of(npu_scope *scope, const npu_parameter *parameter, npu_tensor tensor,
                             const char *origin)
{
    int64_t count = npu_shape_count(&tensor.shape);
    int64_t bytes = npu_tensor_bytes(tensor.type, &tensor.shape);
    if (!parameter->type && bytes != parameter->size)
        npu_throw(scope, NPU_ERR_INVALID, "%s has %" PRId64 " bytes; expected the struct's %u",
                  origin, bytes, parameter->size);
    if (!parameter->type)
        return (npu_argument){.value = npu_copy(scope, tensor.data, parameter->size, 1)};
    if (count != parameter->width)
        npu_throw(scope, NPU_ERR_INVALID, "%s has %" PRId64 " element%s; expected %u", origin,
                  count, count == 1 ? "" : "s", parameter->width);
    char *value = npu_alloc(scope, parameter->size, 1);
    for (int64_t i = 0; i < count; i++)
        store_element(scope, value + i * npu_dtype_bytes(parameter->type), parameter->type, &tensor,
                      i);
    return (npu_argument){.value = value};
}

static _Noreturn void throw_not_local(npu_scope *scope, const char *found)
{
    npu_throw(scope, NPU_ERR_INVALID,
              "found %s; expected the bytes of local memory for a work-group, such as local:1024",
              found);
}

npu_argument npu_argument_of_tensor(npu_scope *scope, const npu_parameter *parameter,
                                    npu_tensor tensor, const char *origin)
{
    if (parameter->space == NPU_LOCAL)
        throw_not_local(scope, origin);
    return (parameter->space == NPU_BY_VALUE ? value_of : buffer_of)(scope, parameter, tensor,
                                                                     origin);
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static npu_argument local_of(npu_scope *scope, const char *text)
{
    const char *size = after_prefix(text, "local:");
    double bytes = 0;
    const char *unit = size ? npu_read_real(size, &bytes) : NULL;
    if (unit && *unit)
        npu_check(scope, npu_quantity_parse(&bytes, NPU_QUANTITY_SMALL_SIZE, size, scope->err));
    if (bytes < 1 || bytes > LARGEST_LOCAL || bytes != floor(bytes))
        throw_not_local(scope, npu_format(scope, "'%s'", text));
    return (npu_argument){.local_bytes = (uint32_t)bytes};
}

/* The shape counts vectors, whose elements become one more dimension. */
static npu_tensor made_up(npu_scope *scope, const npu_parameter *parameter, const char *shape,
                          bool zeros)
{
    npu_tensor tensor = {.type = elements_of(parameter)};
    npu_check(scope, npu_shape_parse(&tensor.shape, shape, scope->err));
    if (parameter->width > 1 && tensor.shape.rank == NPU_MAX_RANK)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "vectors may have at most %d dimensions",
                  NPU_MAX_RANK - 1);
    if (parameter->width > 1)
        tensor.shape.dims[tensor.shape.rank++] = npu_parameter_pitch(parameter);
    int64_t bytes = npu_tensor_bytes(tensor.type, &tensor.shape);
    if (bytes < 0 || bytes > UINT32_MAX)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the shape %s does not fit a work-item's 32-bit addresses", shape);
    tensor.data = zeros ? npu_alloc(scope, (size_t)bytes, 1) : NULL;
    return tensor;
}

static bool is_raw(const char *path)
{
    return npu_has_extension(path, ".bin") || npu_has_extension(path, ".raw");
}

static npu_tensor read_file(npu_scope *scope, const npu_parameter *parameter, const char *path)
{
    npu_bytes file;
    npu_file_kind kind = {"a kernel's argument", UINT32_MAX, is_raw(path) ? NULL : npu_is_npy};
    npu_check(scope, npu_file_map_as(&file, path, kind, scope->arena, scope->err));
    npu_tensor tensor = {.type = elements_of(parameter), .data = (void *)file.data};
    size_t element_bytes = (size_t)npu_dtype_bytes(tensor.type);
    if (!is_raw(path) || npu_is_npy(file))
        npu_check_in(scope, npu_npy_read(&tensor, file, scope->arena, scope->err), path);
    else if (file.size % element_bytes == 0)
        tensor.shape = (npu_shape){1, {(int64_t)(file.size / element_bytes)}};
    else
        npu_throw(scope, NPU_ERR_INVALID, "%s has %zu bytes, which is no whole number of %s", path,
                  file.size, npu_dtype_name(tensor.type));
    return tensor;
}

/* Into the widest type of its kind. Gives what follows it, or NULL if there is no such number. */
static const char *read_number(void *to, npu_dtype type, const char *text)
{
    char *end;
    int base = strstr(text, "0x") == text + (*text == '-') ? 16 : 10;
    errno = 0;
    if (type == NPU_F64)
        *(double *)to = strtod(text, &end);
    else if (type == NPU_I64)
        *(int64_t *)to = strtoll(text, &end, base);
    else
        *(uint64_t *)to = strtoull(text, &end, base);
    bool too_large = errno && (type != NPU_F64 || isinf(*(double *)to));
    return end == text || too_large ? NULL : end;
}

static npu_tensor read_numbers(npu_scope *scope, const npu_parameter *parameter, const char *text)
{
    bool real = npu_dtype_is_float(parameter->type);
    npu_tensor tensor = {.type = real                ? NPU_F64
                                 : strchr(text, '-') ? NPU_I64
                                                     : NPU_U64,
                         .shape.rank = 1,
                         .data = npu_alloc(scope, strlen(text) + 1, sizeof(double))};
    for (const char *next = text;; next++) {
        next = read_number((double *)tensor.data + tensor.shape.dims[0]++, tensor.type, next);
        if (!next || (*next && *next != ','))
            npu_throw(scope, NPU_ERR_INVALID, "found '%s'; expected %s that %s can hold%s", text,
                      real ? "a number" : "an integer", npu_dtype_name(parameter->type),
                      parameter->width > 1 ? ", for each element, with commas between" : "");
        if (!*next)
            return tensor;
    }
}

bool npu_argument_names_file(const char *text)
{
    return npu_has_extension(text, ".npy") || is_raw(text) || strchr(text, '/');
}

npu_argument npu_argument_of_text(npu_scope *scope, const npu_parameter *parameter,
                                  const char *text)
{
    if (parameter->space == NPU_LOCAL)
        return local_of(scope, text);
    const char *origin = npu_format(scope, "%s", text);
    if (npu_argument_names_file(text))
        return npu_argument_of_tensor(scope, parameter, read_file(scope, parameter, text), origin);
    if (parameter->space == NPU_BY_VALUE && parameter->type)
        return value_of(scope, parameter, read_numbers(scope, parameter, text),
                        npu_format(scope, "'%s'", text));
    if (parameter->space == NPU_BY_VALUE)
        npu_throw(scope, NPU_ERR_INVALID, "found '%s'; expected a .npy or .bin file of %u bytes",
                  text, parameter->size);
    const char *zeros = after_prefix(text, "zeros:"), *random = after_prefix(text, "random:");
    if (!zeros && !random)
        npu_throw(scope, NPU_ERR_INVALID,
                  "found '%s'; expected a buffer: a .npy or .bin file, zeros:SHAPE or random:SHAPE",
                  text);
    return buffer_of(scope, parameter, made_up(scope, parameter, zeros ? zeros : random, zeros),
                     zeros ? "zeros" : "seeded random");
}
