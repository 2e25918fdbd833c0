#include "compiler/passes/weights.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/elements.h"
#include "base/math.h"
#include "base/path.h"
#include "compiler/graph/node.h"
#include "compiler/ir/packed.h"

/* With its final slash. */
static const char *folder_of(npu_scope *scope, const char *path)
{
    const char *folder = npu_path_folder(scope, path);
    return *folder ? folder : "./";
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
static bool is_beside_model(npu_compilation *c, const char *real_path)
{
    char real_model[PATH_MAX];
    return is_within(real_path, folder_of(c->scope, c->graph->header.path)) ||
           (realpath(c->graph->header.path, real_model) &&
            is_within(real_path, folder_of(c->scope, real_model)));
}

/* NULL if the file is absent and weights may be made up. */
static const npu_bytes *map_external(npu_compilation *c, const char *tensor, const char *location)
{
    npu_contents *file = npu_names_find(&c->files, location);
    if (file)
        return &file->bytes;
    if (!*location || !c->graph->header.path)
        NPU_INVALID(c, "tensor '%s' is external, but has no file", tensor);
    const char *path =
        npu_format(c->scope, "%s%s", folder_of(c->scope, c->graph->header.path), location);
    char real_path[PATH_MAX];
    int failure = climbs_out(location) || realpath(path, real_path) ? 0 : errno;
    if (failure == ENOENT && c->options.random_weights)
        return NULL;
    if (failure == ENOENT)
        NPU_INVALID(c,
                    "tensor '%s' is in the external file '%s', which does not exist; put it there, "
                    "or use --random-weights",
                    tensor, path);
    if (failure)
        npu_check(c->scope, npu_fail_file(c->scope->err, failure, "open", path));
    if (climbs_out(location) || !is_beside_model(c, real_path))
        NPU_INVALID(c,
                    "tensor '%s' is in the external file '%s', which is outside the model's "
                    "folder; keep it in that folder or below",
                    tensor, location);
    struct stat info;
    if (stat(real_path, &info) == 0 && !S_ISREG(info.st_mode))
        NPU_INVALID(c, "the external data '%s' of tensor '%s' is not a file", path, tensor);
    file = NPU_NEW(c->scope, npu_contents, 1);
    npu_check(c->scope, npu_contents_read(file, real_path, (npu_file_kind){0}, c->scope->arena,
                                          c->scope->err));
    *npu_names_place(c->scope, &c->files, location) = file;
    NPU_PUSH(c->scope, &c->mapped, file);
    return &file->bytes;
}

void npu_hash_weights_files(npu_compilation *c)
{
    for (size_t i = 0; i < c->mapped.count; i++)
        c->graph->header.hash =
            npu_contents_hash(c->scope, *c->mapped.items[i], c->graph->header.hash);
    c->mapped.count = 0;
}

static uint64_t byte_count(const npu_compilation *c, const npu_edge *tensor, const char *key,
                           const char *text)
{
    if (text[strspn(text, "0123456789")] || strlen(text) > 18)
        NPU_INVALID(c, "tensor '%s' has the external %s '%s'; expected a number of bytes",
                    tensor->name, key, text);
    return strtoull(text, NULL, 10);
}

static const void *external_elements(npu_compilation *c, const npu_edge *tensor)
{
    const char *location = tensor->file->location;
    const npu_bytes *file = map_external(c, tensor->name, location);
    if (!file)
        return NULL;
    uint64_t size = (uint64_t)npu_packed_bytes(tensor->type, npu_edge_count(tensor));
    uint64_t offset = byte_count(c, tensor, "offset", tensor->file->offset);
    uint64_t length = byte_count(c, tensor, "length", tensor->file->length);
    if (length && length != size)
        NPU_INVALID(c, "tensor '%s' has %" PRIu64 " external bytes, but its shape takes %" PRIu64,
                    tensor->name, length, size);
    if (offset + size > file->size)
        NPU_INVALID(c, "tensor '%s' ends at byte %" PRIu64 " of '%s', which has only %zu",
                    tensor->name, offset + size, location, file->size);
    return file->data + offset;
}

typedef struct {
    double low, high;
} range;

/* Keeps a layer's output about as large as its input. A ReLU usually follows a convolution. */
static range weight_range(const npu_node *user, const npu_shape *shape)
{
    double fan_in = (double)npu_shape_count(shape) / (double)npu_max(shape->dims[0], 1);
    if (npu_node_is(user, "MatMul") ||
        (npu_node_is(user, "Gemm") && !npu_attr_int(user, "transB", 0)))
        fan_in = (double)shape->dims[shape->rank - 2];
    double bound = sqrt((npu_node_is(user, "Conv") ? 6 : 3) / fmax(fan_in, 1));
    return (range){-bound, bound};
}

/* For the scales or the zero points of codes of that width. Zero points are packed if they are
 * uint8, and in the middle of the codes' range. */
static range parameter_range(npu_dtype type, int bits, bool is_scale)
{
    double unit = bits == 4 || bits == 2 ? 0x1p5 / (1 << bits) : 1;
    if (is_scale)
        return (range){0.002 * unit, 0.004 * unit};
    double middle = ceil((double)(npu_dtype_min(type) + npu_dtype_max(type)) / 2);
    if (type == NPU_U8 && bits != 8)
        middle = bits == 4 ? 0x88 : 0xaa;
    return (range){middle, middle};
}

/* The input that has a node's scales, with its zero points next. 0 if it has no low-bit form. */
static size_t scale_position(const npu_node *user)
{
    if (npu_node_is(user, "com.microsoft.MatMulNBits com.microsoft.GatherBlockQuantized"))
        return 2;
    return npu_node_is(user, "DequantizeLinear QuantizeLinear");
}

static int code_bits(const npu_node *user)
{
    const npu_edge *codes = user->inputs.items[npu_node_is(user, "com.microsoft.MatMulNBits")];
    if (scale_position(user) == 2 && codes && codes->type == NPU_U8)
        return (int)npu_attr_int(user, "bits", 4);
    return codes && npu_codes_per_byte(codes->type) > 1 ? npu_dtype_bits(codes->type) : 8;
}

static range plausible_range(const npu_compilation *c, const npu_edge *tensor, const npu_node *user,
                             size_t position)
{
    const char *type = user ? user->type : "";
    bool quantizes = strstr(type, "uantizeLinear") || strstr(type, "QLinear");
    double least = (double)npu_dtype_min(tensor->type), most = (double)npu_dtype_max(tensor->type);
    size_t scales = scale_position(user);
    if (scales && (position == scales || position == scales + 1))
        return parameter_range(tensor->type, code_bits(user), position == scales);
    if (npu_dtype_is_low_bit(tensor->type) && npu_dtype_is_float(tensor->type))
        return tensor->type == NPU_F8_E8M0   ? (range){0.002, 0.004}
               : tensor->type == NPU_F4_E2M1 ? (range){-6, 6}
                                             : (range){-128, 128};
    if (npu_dtype_is_low_bit(tensor->type) ||
        (npu_dtype_bytes(tensor->type) == 1 && tensor->shape.rank > 1))
        return (range){least, most};
    if (tensor->type == NPU_I8 || tensor->type == NPU_U8) /* a zero point */
        return (range){least + 128, least + 128};
    if (tensor->type == NPU_I32 && quantizes) /* a bias */
        return position == 2 ? (range){0, 0} : (range){-1000, 1000};
    if (!npu_dtype_is_float(tensor->type))
        NPU_INVALID(c, "the external file of tensor '%s' is absent, and %s data cannot be made up",
                    tensor->name, npu_dtype_name(tensor->type));
    if (quantizes && position > 0) /* a scale */
        return (range){0.002, 0.004};
    if (npu_node_is(user, "Mul Div") ||
        (strstr(type, "Normalization") && (position == 1 || position == 4)))
        return (range){0.75, 1.25};
    return tensor->shape.rank > 1 ? weight_range(user, &tensor->shape) : (range){-0.1, 0.1};
}

void npu_load_weight(npu_compilation *c, npu_edge *tensor, const npu_node *user, size_t position)
{
    if (tensor->flaw.status)
        npu_throw(c->scope, tensor->flaw.status, "%s", tensor->flaw.message);
    if (!tensor->file || tensor->elements)
        return;
    const void *bytes = external_elements(c, tensor);
    if (bytes) {
        tensor->elements =
            npu_ir_constant_stored(c->scope, tensor->type, npu_edge_count(tensor), bytes);
        return;
    }
    range values = plausible_range(c, tensor, user, position);
    uint64_t seed = XXH3_64bits_withSeed(tensor->name, strlen(tensor->name), c->options.seed);
    npu_dtype type = tensor->type;
    int64_t count = npu_edge_count(tensor);
    /* Any packed byte is codes, so they need not be made one by one. */
    if (npu_codes_per_byte(type) > 1 && values.low < values.high)
        tensor->elements = npu_ir_constant_unpacked(
            c->scope, type, count,
            npu_ir_constant_seeded(c->scope, NPU_U8, npu_packed_bytes(type, count), seed, 0,
                                   UINT8_MAX));
    else
        tensor->elements =
            npu_ir_constant_seeded(c->scope, type, count, seed, values.low, values.high);
}

void npu_load_weights_of(npu_compilation *c, npu_node *node)
{
    for (size_t i = 0; i < node->inputs.count; i++)
        if (node->inputs.items[i])
            npu_load_weight(c, node->inputs.items[i], node, i);
    for (npu_attribute *a = node->attributes.items; a < NPU_END(node->attributes); a++) {
        if (a->kind != NPU_ATTRIBUTE_TENSOR || a->tensor->elements || node->custom)
            continue;
        a->tensor = npu_copy(c->scope, a->tensor, 1, sizeof *a->tensor); /* it was the source's */
        npu_load_weight(c, a->tensor, NULL, 0);
    }
}
