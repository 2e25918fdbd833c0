#include "inputs/inputs.h"

#include <string.h>

#include "base/elements.h"
#include "base/file.h"
#include "base/low_bit.h"
#include "base/npy.h"
#include "compiler/frontend/onnx/read.h"
#include "image/decode.h"

gpnpu_status gpnpu_inputs_create(gpnpu_inputs **out, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, NULL, NULL, err);
    return status;
}

void gpnpu_inputs_free(gpnpu_inputs *inputs)
{
    npu_api_destroy(inputs);
}

typedef struct {
    gpnpu_inputs *inputs;
    const char *name;
    const char *text; /* a path or a shape */
    const gpnpu_tensor *tensor;
} addition;

static void keep(npu_scope *scope, const addition *job, npu_given given)
{
    given.tensor.name = job->name ? npu_format(scope, "%s", job->name) : NULL;
    NPU_PUSH(scope, &job->inputs->given, given);
}

npu_tensor npu_tensor_of_view(npu_scope *scope, const gpnpu_tensor *view)
{
    npu_tensor tensor = {.type = (npu_dtype)view->type, .data = (void *)view->data};
    if (!npu_dtype_bytes(tensor.type) || npu_dtype_is_low_bit(tensor.type))
        npu_throw(scope, NPU_ERR_INVALID, "a tensor's type is %d; expected a gpnpu_dtype",
                  (int)view->type);
    if (view->rank > NPU_MAX_RANK)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "a tensor has rank %zu; the limit is %d", view->rank,
                  NPU_MAX_RANK);
    for (; (size_t)tensor.shape.rank < view->rank; tensor.shape.rank++)
        tensor.shape.dims[tensor.shape.rank] = view->dims[tensor.shape.rank];
    int64_t bytes = npu_tensor_bytes(tensor.type, &tensor.shape);
    if (bytes < 0)
        npu_throw(scope, NPU_ERR_INVALID, "a tensor has the impossible shape %s",
                  npu_shape_text(&tensor.shape).text);
    if (bytes && !tensor.data)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a tensor has no data; give only a shape with gpnpu_inputs_add_shape");
    if (!bytes)
        tensor.data = npu_alloc(scope, 0, 1);
    return tensor;
}

static void add_tensor(npu_scope *scope, void *user)
{
    const addition *job = user;
    keep(scope, job,
         (npu_given){NPU_GIVEN_TENSOR, npu_tensor_of_view(scope, job->tensor),
                     .origin = "the given tensor"});
    const npu_shape *shape = &job->inputs->given.items[job->inputs->given.count - 1].tensor.shape;
    npu_option_add(scope, &job->inputs->options, NPU_ARRAY_KEY, job->name,
                   npu_shape_text(shape).text);
}

static bool is_npy_or_image(npu_bytes head)
{
    return npu_is_npy(head) || npu_is_image(head);
}

npu_given npu_read_given(npu_scope *scope, const char *path)
{
    npu_given given = {NPU_GIVEN_TENSOR, .origin = npu_format(scope, "%s", path)};
    if (npu_has_extension(path, ".pb")) {
        given.tensor = npu_onnx_read_tensor(scope, path);
        return given;
    }
    bool is_raw = npu_has_extension(path, ".bin") || npu_has_extension(path, ".raw");
    npu_file_kind kind = {"a tensor file", .may_start = is_raw ? NULL : is_npy_or_image};
    npu_bytes file;
    npu_check(scope, npu_file_map_as(&file, path, kind, scope->arena, scope->err));
    if (npu_is_npy(file) || npu_has_extension(path, ".npy")) {
        npu_check_in(scope, npu_npy_read(&given.tensor, file, scope->arena, scope->err), path);
    } else if (is_raw) {
        given.kind = NPU_GIVEN_RAW;
        given.tensor.data = (void *)file.data;
        given.raw_bytes = file.size;
    } else if (npu_is_image(file) || npu_has_image_extension(path)) {
        given.kind = NPU_GIVEN_IMAGE;
        given.image = npu_image_decode(scope, file, path, NPU_MAX_IMAGE_SIDE);
    } else {
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s: not a tensor file; expected .npy, an ONNX .pb, raw elements in a .bin, PNG "
                  "or JPEG",
                  path);
    }
    return given;
}

static void add_file(npu_scope *scope, void *user)
{
    const addition *job = user;
    keep(scope, job, npu_read_given(scope, job->text));
    npu_sources_add(scope, &job->inputs->sources, "an input", job->text);
    npu_option_add(scope, &job->inputs->options, NPU_INPUT_KEY, job->name, job->text);
}

static void set_option(npu_scope *scope, void *user)
{
    const addition *job = user;
    npu_image_set(scope, &job->inputs->image, job->name, job->text);
    npu_option_add(scope, &job->inputs->options, job->name, NULL, job->text);
}

static void add_shape(npu_scope *scope, void *user)
{
    const addition *job = user;
    npu_given given = {NPU_GIVEN_SHAPE, .origin = "the given shape"};
    npu_check(scope, npu_shape_parse(&given.tensor.shape, job->text, scope->err));
    keep(scope, job, given);
    npu_option_add(scope, &job->inputs->options, NPU_SHAPE_KEY, job->name, job->text);
}

gpnpu_status gpnpu_inputs_add(gpnpu_inputs *inputs, const gpnpu_tensor *tensor, gpnpu_error *err)
{
    addition job = {inputs, tensor->name, .tensor = tensor};
    return npu_api_call(&inputs->arena, add_tensor, &job, err);
}

gpnpu_status gpnpu_inputs_add_file(gpnpu_inputs *inputs, const char *name, const char *path,
                                   gpnpu_error *err)
{
    return npu_api_call(&inputs->arena, add_file, &(addition){inputs, name, path, NULL}, err);
}

gpnpu_status gpnpu_inputs_add_shape(gpnpu_inputs *inputs, const char *name, const char *shape,
                                    gpnpu_error *err)
{
    return npu_api_call(&inputs->arena, add_shape, &(addition){inputs, name, shape, NULL}, err);
}

gpnpu_status gpnpu_inputs_set(gpnpu_inputs *inputs, const char *key, const char *value,
                              gpnpu_error *err)
{
    return npu_api_call(&inputs->arena, set_option, &(addition){inputs, key, value, NULL}, err);
}

gpnpu_tensor npu_tensor_view(const char *name, npu_dtype type, const npu_shape *shape,
                             const void *data)
{
    return (gpnpu_tensor){name, (gpnpu_dtype)type, (size_t)shape->rank, shape->dims, data};
}
