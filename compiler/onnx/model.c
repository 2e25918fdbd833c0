/* Reading model and tensor files. */
#include <string.h>

#include "compiler/onnx/inline.h"
#include "compiler/onnx/tensor.h"
#include "compiler/onnx/wire.h"

typedef struct {
    const char *path;
    npu_contents contents;
    npu_onnx_model *model;
    npu_tensor tensor;
} reading;

/* Writers put field 1 first: a model's IR version, or a tensor's dimensions, packed or not. */
static bool starts_with_field_one(npu_bytes head)
{
    return head.data[0] == 0x08 || head.data[0] == 0x0A;
}

static void read_file(npu_scope *scope, reading *file, void (*parse)(npu_scope *, void *))
{
    npu_file_kind kind = {"an ONNX file", .may_start = starts_with_field_one};
    npu_check(scope,
              npu_contents_read(&file->contents, file->path, kind, scope->arena, scope->err));
    if (npu_scope_run(scope->arena, scope->err, parse, file) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "'%s'", file->path));
}

static const char *stem_of(npu_scope *scope, const char *path)
{
    const char *slash = strrchr(path, '/');
    char *stem = npu_format(scope, "%s", slash ? slash + 1 : path);
    char *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = '\0';
    return stem;
}

static const char *what_is_wrong(npu_bytes bytes)
{
    static const char LFS_POINTER[] = "version https://git-lfs";
    if (!bytes.size)
        return "it is empty";
    if (bytes.size >= sizeof LFS_POINTER && !memcmp(bytes.data, LFS_POINTER, strlen(LFS_POINTER)))
        return "it is a Git LFS pointer; fetch the model with 'git lfs pull'";
    return "it is truncated, damaged or of another format";
}

static void parse_model(npu_scope *scope, void *user)
{
    reading *file = user;
    const Onnx__ModelProto *proto =
        npu_onnx_unpack(scope, &onnx__model_proto__descriptor, file->contents);
    if (!proto || !proto->graph)
        npu_throw(scope, NPU_ERR_INVALID, "not an ONNX model: %s",
                  what_is_wrong(file->contents.bytes));
    *file->model = (npu_onnx_model){.proto = npu_inline_functions(scope, proto, NULL),
                                    .nested = proto,
                                    .name = stem_of(scope, file->path),
                                    .path = npu_format(scope, "%s", file->path),
                                    .hash = npu_contents_hash(scope, file->contents, 0)};
}

npu_onnx_model *npu_onnx_open(npu_scope *scope, const char *path)
{
    reading file = {.path = path, .model = NPU_NEW(scope, npu_onnx_model, 1)};
    read_file(scope, &file, parse_model);
    return file.model;
}

npu_onnx_model *npu_onnx_parse(npu_scope *scope, const char *name, const void *bytes, size_t size)
{
    reading file = {name, {.bytes = {bytes, size}}, .model = NPU_NEW(scope, npu_onnx_model, 1)};
    if (npu_scope_run(scope->arena, scope->err, parse_model, &file) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "'%s'", name));
    file.model->path = NULL;
    return file.model;
}

npu_onnx_model *npu_onnx_copy_model(npu_scope *scope, const npu_onnx_model *model)
{
    npu_onnx_model *copy = npu_copy(scope, model, 1, sizeof *model);
    Onnx__ModelProto *proto = npu_copy(scope, model->proto, 1, sizeof *proto);
    proto->graph = npu_copy(scope, proto->graph, 1, sizeof *proto->graph);
    copy->proto = proto;
    return copy;
}

static void parse_tensor(npu_scope *scope, void *user)
{
    reading *file = user;
    const Onnx__TensorProto *proto =
        npu_onnx_unpack(scope, &onnx__tensor_proto__descriptor, file->contents);
    if (!proto || !proto->has_data_type)
        npu_throw(scope, NPU_ERR_INVALID, "not an ONNX tensor: %s",
                  what_is_wrong(file->contents.bytes));
    if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "its data is external; save it in the tensor's file");
    npu_tensor *tensor = &file->tensor;
    *tensor = npu_onnx_describe(scope, proto);
    tensor->data =
        npu_copy(scope, npu_onnx_elements(scope, proto, tensor),
                 (size_t)npu_shape_count(&tensor->shape), (size_t)npu_dtype_bytes(tensor->type));
    if (!*tensor->name)
        tensor->name = NULL;
}

npu_tensor npu_onnx_read_tensor(npu_scope *scope, const char *path)
{
    reading file = {.path = path};
    read_file(scope, &file, parse_tensor);
    return file.tensor;
}
