#include "compiler/onnx/weights.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/contents.h"
#include "compiler/ir/constant.h"
#include "compiler/onnx/node.h"
#include "compiler/onnx/tensor.h"

static const char *external_field(const Onnx__TensorProto *proto, const char *key)
{
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (strcmp(npu_or_empty(proto->external_data[i]->key), key) == 0)
            return npu_or_empty(proto->external_data[i]->value);
    return "";
}

static uint64_t external_number(npu_lowering *l, const Onnx__TensorProto *proto, const char *key,
                                uint64_t fallback)
{
    const char *text = external_field(proto, key);
    if (text[strspn(text, "0123456789")] || strlen(text) > 18)
        NPU_INVALID(l, "tensor '%s' has the external %s '%s'; expected a number of bytes",
                    npu_or_empty(proto->name), key, text);
    return *text ? strtoull(text, NULL, 10) : fallback;
}

/* With its final slash. */
static const char *folder_of(npu_scope *scope, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? npu_format(scope, "%.*s", (int)(slash - path + 1), path) : "./";
}

static bool climbs_out(const char *location)
{
    int depth = 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0)
            depth--;
        else if (length != 1 || *part != '.')
            depth++;
        part += length;
    }
    return depth < 0 || *location == '/';
}

static bool is_within(const char *real_path, const char *folder)
{
    char real_folder[PATH_MAX];
    if (!realpath(folder, real_folder))
        return false;
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 &&
           (length == 1 || real_path[length] == '/');
}

/* A model that is itself a link has two folders. Download caches keep both files in the second. */
static bool is_beside_model(npu_lowering *l, const char *real_path)
{
    char real_model[PATH_MAX];
    return is_within(real_path, folder_of(l->scope, l->model->path)) ||
           (realpath(l->model->path, real_model) &&
            is_within(real_path, folder_of(l->scope, real_model)));
}

/* NULL if the file is absent and weights may be made up. */
static const npu_bytes *map_external(npu_lowering *l, const char *tensor, const char *location)
{
    npu_contents *file = npu_names_find(&l->files, location);
    if (file)
        return &file->bytes;
    if (!*location || !l->model->path)
        NPU_INVALID(l, "tensor '%s' is external, but has no file", tensor);
    const char *path = npu_format(l->scope, "%s%s", folder_of(l->scope, l->model->path), location);
    char real_path[PATH_MAX];
    int failure = climbs_out(location) || realpath(path, real_path) ? 0 : errno;
    if (failure == ENOENT && l->options->random_weights)
        return NULL;
    if (failure == ENOENT)
        NPU_INVALID(l,
                    "tensor '%s' is in the external file '%s', which does not exist; put it there, "
                    "or use --random-weights",
                    tensor, path);
    if (failure)
        npu_check(l->scope, npu_fail_file(l->scope->err, failure, "open", path));
    if (climbs_out(location) || !is_beside_model(l, real_path))
        NPU_INVALID(l,
                    "tensor '%s' is in the external file '%s', which is outside the model's "
                    "folder; keep it in that folder or below",
                    tensor, location);
    struct stat info;
    if (stat(real_path, &info) == 0 && !S_ISREG(info.st_mode))
        NPU_INVALID(l, "the external data '%s' of tensor '%s' is not a file", path, tensor);
    file = NPU_NEW(l->scope, npu_contents, 1);
    npu_check(l->scope, npu_contents_read(file, real_path, (npu_file_kind){0}, l->scope->arena,
                                          l->scope->err));
    *npu_names_place(l->scope, &l->files, location) = file;
    NPU_PUSH(l->scope, &l->mapped, file);
    return &file->bytes;
}

void npu_weights_hash_files(npu_lowering *l)
{
    for (size_t i = 0; i < l->mapped.count; i++)
        l->graph->hash = npu_contents_hash(l->scope, *l->mapped.items[i], l->graph->hash);
    l->mapped.count = 0;
}

static const void *external_elements(npu_lowering *l, const Onnx__TensorProto *proto,
                                     const npu_tensor *tensor)
{
    const char *location = external_field(proto, "location");
    const npu_bytes *file = map_external(l, tensor->name, location);
    if (!file)
        return NULL;
    uint64_t size = (uint64_t)(npu_shape_count(&tensor->shape) * npu_dtype_bytes(tensor->type));
    uint64_t offset = external_number(l, proto, "offset", 0);
    uint64_t length = external_number(l, proto, "length", 0);
    if (length && length != size)
        NPU_INVALID(l, "tensor '%s' has %" PRIu64 " external bytes, but its shape takes %" PRIu64,
                    tensor->name, length, size);
    if (offset + size > file->size)
        NPU_INVALID(l, "tensor '%s' ends at byte %" PRIu64 " of '%s', which has only %zu",
                    tensor->name, offset + size, location, file->size);
    return file->data + offset;
}

typedef struct {
    double low, high;
} range;

/* Keeps a layer's output about as large as its input. A ReLU usually follows a convolution. */
static range weight_range(npu_lowering *l, const char *user, const npu_shape *shape)
{
    double fan_in = (double)npu_shape_count(shape) / (double)npu_max(shape->dims[0], 1);
    if (strcmp(user, "MatMul") == 0 || (strcmp(user, "Gemm") == 0 && !npu_attr_int(l, "transB", 0)))
        fan_in = (double)shape->dims[shape->rank - 2];
    double bound = sqrt((strcmp(user, "Conv") == 0 ? 6 : 3) / fmax(fan_in, 1));
    return (range){-bound, bound};
}

static range plausible_range(npu_lowering *l, const npu_tensor *tensor, int position)
{
    const char *user = position == NPU_IR_NONE ? "" : l->nodes.items[l->node].row->name;
    bool quantizes = strstr(user, "uantizeLinear") || strstr(user, "QLinear");
    double least = (double)npu_dtype_min(tensor->type), most = (double)npu_dtype_max(tensor->type);
    if (npu_dtype_bytes(tensor->type) == 1 && tensor->shape.rank > 1)
        return (range){least, most};
    if (tensor->type == NPU_I8 || tensor->type == NPU_U8) /* a zero point */
        return (range){least + 128, least + 128};
    if (tensor->type == NPU_I32 && quantizes) /* a bias */
        return position == 2 ? (range){0, 0} : (range){-1000, 1000};
    if (!npu_dtype_is_float(tensor->type))
        NPU_INVALID(l, "the external file of tensor '%s' is absent, and %s data cannot be made up",
                    tensor->name, npu_dtype_name(tensor->type));
    if (quantizes && position > 0) /* a scale */
        return (range){0.002, 0.004};
    if (strcmp(user, "Mul") == 0 || strcmp(user, "Div") == 0 ||
        (strstr(user, "Normalization") && (position == 1 || position == 4)))
        return (range){0.75, 1.25};
    return tensor->shape.rank > 1 ? weight_range(l, user, &tensor->shape) : (range){-0.1, 0.1};
}

static npu_ir_constant *made_up(npu_lowering *l, const npu_tensor *tensor, int position)
{
    range values = plausible_range(l, tensor, position);
    uint64_t seed = XXH3_64bits_withSeed(tensor->name, strlen(tensor->name), l->options->seed);
    return npu_ir_constant_seeded(l->scope, tensor->type, npu_shape_count(&tensor->shape), seed,
                                  values.low, values.high);
}

npu_value *npu_weights_load(npu_lowering *l, const Onnx__TensorProto *proto, int position)
{
    npu_tensor tensor = npu_onnx_describe(l->scope, proto);
    int64_t count = npu_shape_count(&tensor.shape);
    npu_ir_constant *constant =
        l->model->supply ? l->model->supply(l->scope, proto, l->model->user) : NULL;
    if (!constant) {
        const void *bytes = proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL
                                ? external_elements(l, proto, &tensor)
                                : npu_onnx_elements(l->scope, proto, &tensor);
        constant = bytes ? npu_ir_constant_borrow(l->scope, tensor.type, count, bytes)
                         : made_up(l, &tensor, position);
    }
    if (npu_ir_constant_type(constant) != tensor.type || npu_ir_constant_count(constant) != count)
        NPU_INVALID(l, "the elements supplied for '%s' do not fit its type and shape", tensor.name);
    l->weight_count += (double)count;
    return npu_value_constant(l, *tensor.name ? tensor.name : NULL, &tensor.shape, constant);
}
