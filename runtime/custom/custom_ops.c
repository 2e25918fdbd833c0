#include "runtime/custom/custom_ops.h"

#include <string.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/json.h"
#include "base/math.h"
#include "base/path.h"
#include "runtime/custom/tiler.h"
#include "toolchain/launch/module.h"

enum { FORMAT_VERSION = 1, IMAGE_BYTES = 4 << 20 };

typedef struct {
    const cJSON *root;
    const char *path;
    npu_custom_ops all;
    npu_sources *sources;
    size_t current; /* from 1, while an op is being read */
} reading;

static _Noreturn void refuse(npu_scope *scope, const char *key, const cJSON *item,
                             const char *expected)
{
    const char *found =
        cJSON_IsString(item) ? npu_format(scope, "'%s'", item->valuestring) : npu_json_kind(item);
    npu_throw(scope, NPU_ERR_INVALID, "'%s' is %s; expected %s", key, found, expected);
}

/* A null counts as absent. */
static const cJSON *member(const cJSON *object, const char *key)
{
    const cJSON *item = npu_json_member(object, key);
    return cJSON_IsNull(item) ? NULL : item;
}

static const char *text_of(npu_scope *scope, const char *key, const cJSON *item)
{
    if (cJSON_IsNumber(item))
        return npu_format(scope, "%s", npu_real_text(item->valuedouble).text);
    if (!cJSON_IsString(item))
        refuse(scope, key, item, "a string or a number");
    return item->valuestring;
}

static const char *read_text(npu_scope *scope, const cJSON *object, const char *key)
{
    return member(object, key) ? text_of(scope, key, member(object, key)) : NULL;
}

/* One item needs no brackets. */
static npu_formulas read_list(npu_scope *scope, const cJSON *object, const char *key, size_t most)
{
    npu_formulas list = {0};
    const cJSON *item = member(object, key);
    if (item && !cJSON_IsArray(item))
        NPU_PUSH(scope, &list, text_of(scope, key, item));
    for (item = item && cJSON_IsArray(item) ? item->child : NULL; item; item = item->next)
        NPU_PUSH(scope, &list, text_of(scope, key, item));
    if (list.count > most)
        npu_throw(scope, NPU_ERR_INVALID, "'%s' has %zu items; expected at most %zu", key,
                  list.count, most);
    return list;
}

static bool names_tensor(const char *text)
{
    return (strncmp(text, "input", strlen("input")) == 0 ||
            strncmp(text, "output", strlen("output")) == 0) &&
           !strpbrk(text, "[+-*/% ");
}

static npu_dtype type_named(const char *name)
{
    static const char *const short_names[NPU_BF16 + 1] = {
        [NPU_F32] = "fp32", [NPU_F16] = "fp16", [NPU_BF16] = "bf16"};
    for (npu_dtype type = NPU_F32; type <= NPU_BF16; type++)
        if (npu_dtype_bytes(type) &&
            (npu_same_name(name, npu_dtype_name(type)) ||
             (short_names[type] && npu_same_name(name, short_names[type]))))
            return type;
    return npu_same_name(name, "float") ? NPU_F32 : NPU_NO_TYPE;
}

static npu_custom_output read_output(npu_scope *scope, const cJSON *object)
{
    static const char *const keys[] = {"shape", "type"};
    npu_check(scope, npu_json_check_keys(object, keys, NPU_COUNT(keys), scope->err));
    const cJSON *shape = member(object, "shape");
    npu_custom_output output = {shape != NULL,
                                .dims = read_list(scope, object, "shape", NPU_MAX_RANK)};
    if (shape && cJSON_IsString(shape) && names_tensor(shape->valuestring))
        output.shape_like = shape->valuestring;
    const char *type = read_text(scope, object, "type");
    if (type && names_tensor(type))
        output.type_like = type;
    else if (type && !(output.type = type_named(type)))
        refuse(scope, "type", member(object, "type"),
               "a type such as float32, float16, int8 or int32, or an input such as input0");
    return output;
}

static void read_outputs(npu_scope *scope, npu_custom_op *op, const cJSON *outputs)
{
    if (outputs && !cJSON_IsArray(outputs))
        NPU_PUSH(scope, &op->outputs, read_output(scope, outputs));
    for (const cJSON *item = outputs && cJSON_IsArray(outputs) ? outputs->child : NULL; item;
         item = item->next)
        NPU_PUSH(scope, &op->outputs, read_output(scope, item));
}

static const npu_parameter *parameter_named(const npu_signature *kernel, const char *name)
{
    for (size_t i = 0; i < kernel->parameter_count; i++)
        if (strcmp(kernel->parameters[i].name, name) == 0)
            return &kernel->parameters[i];
    return NULL;
}

static bool takes_buffer(const npu_parameter *parameter)
{
    return parameter->space == NPU_GLOBAL || parameter->space == NPU_CONSTANT;
}

static void read_arguments(npu_scope *scope, npu_custom_op *op, const cJSON *arguments)
{
    if (arguments && !cJSON_IsObject(arguments))
        refuse(scope, "arguments", arguments, "an object, such as {\"count\": \"input0\"}");
    for (const cJSON *item = arguments ? arguments->child : NULL; item; item = item->next) {
        const npu_parameter *parameter = parameter_named(op->kernel, item->string);
        if (!parameter || takes_buffer(parameter))
            npu_throw(
                scope, NPU_ERR_INVALID,
                "'arguments' gives '%s', but %s has no scalar or local parameter of that name",
                item->string, op->kernel->name);
        if (cJSON_GetObjectItemCaseSensitive(arguments, item->string) != item)
            npu_throw(scope, NPU_ERR_INVALID, "'arguments' gives '%s' twice", item->string);
        NPU_PUSH(scope, &op->arguments,
                 (npu_custom_argument){item->string, text_of(scope, item->string, item)});
    }
}

static void require_pointer(npu_scope *scope, const npu_signature *kernel, const char *name)
{
    const npu_parameter *parameter = parameter_named(kernel, name);
    if (!parameter || !takes_buffer(parameter))
        npu_throw(scope, NPU_ERR_INVALID,
                  "'%s' is given, but %s has no global pointer of that name", name, kernel->name);
}

static void build(npu_scope *scope, npu_custom_op *op, const reading *file, const cJSON *object)
{
    const char *source = read_text(scope, object, "source");
    if (!source)
        npu_throw(scope, NPU_ERR_INVALID,
                  "it has no 'source': an OpenCL C or C file, or its object file");
    uint64_t base = NPU_IR_IMAGE_BASE + file->all.ops.count * IMAGE_BYTES;
    if (base >= NPU_IR_IMAGE_END)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "there may be at most %zu", file->all.ops.count);
    npu_formulas flags = read_list(scope, object, "options", SIZE_MAX);
    const gpnpu_module *module =
        npu_module_link_at(scope, npu_path_beside(scope, file->path, source), flags.items,
                           flags.count, (uint32_t)base);
    npu_sources_join(scope, file->sources, &module->sources);
    const char *entry = read_text(scope, object, "entry");
    op->kernel =
        npu_module_kernel(scope, module, entry || module->kernel_count == 1 ? entry : op->name);
    const npu_program *program = &module->program;
    op->markers = program->markers;
    op->marker_count = program->marker_count;
    op->image = (npu_ir_image){program->segments,     0,
                               program->symbols,      program->lines,
                               program->symbol_count, program->line_count};
    /* The control core's stacks come last, and are not needed. */
    for (const npu_segment *segment = program->segments; segment->address < NPU_STACK_BOTTOM;
         segment++, op->image.segment_count++) {
        if (segment->address + segment->size > base + IMAGE_BYTES)
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "%s has more than %d MB of code and constants; make the constants an input",
                      module->source, IMAGE_BYTES >> 20);
        op->hash = XXH3_64bits_withSeed(segment->data, segment->data_size, op->hash);
    }
}

/* Each kind of kernel has its own keys for how much to run. */
static void read_launch(npu_scope *scope, npu_custom_op *op, const reading *file,
                        const cJSON *object)
{
    const char *library = read_text(scope, object, "tiling_library");
    if (op->kernel->on_control_core && (op->global.count || op->local.count))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s runs on the control core, so it has no 'global' or 'local'; "
                  "expected 'blocks' or 'tiling_library'",
                  op->kernel->name);
    if (!op->kernel->on_control_core && (op->blocks || library))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s runs on the PEs, so it has no 'blocks' or 'tiling_library'; "
                  "expected 'global' and 'local'",
                  op->kernel->name);
    if (!library)
        return;
    if (op->blocks || op->workspace || op->tiling.count)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the tiling library gives 'blocks', 'workspace' and 'tiling'; drop them");
    op->tiler =
        (npu_ir_tiler){npu_run_tiler, .library = npu_path_beside(scope, file->path, library)};
    npu_sources_add(scope, file->sources, "a tiling library", op->tiler.library);
    npu_bytes bytes;
    npu_check(scope, npu_file_map(&bytes, op->tiler.library, scope->arena, scope->err));
    op->hash = XXH3_64bits_withSeed(bytes.data, bytes.size, op->hash);
}

static void read_claims(npu_scope *scope, reading *file, const npu_custom_op *op,
                        const cJSON *object)
{
    npu_custom_claim claim = {
        .type = read_text(scope, object, "op_type"), .op = op->name, .origin = op->origin};
    npu_formulas nodes = read_list(scope, object, "nodes", SIZE_MAX);
    if (claim.type && !nodes.count)
        NPU_PUSH(scope, &file->all.claims, claim);
    for (size_t i = 0; i < nodes.count; i++) {
        claim.pattern = nodes.items[i];
        NPU_PUSH(scope, &file->all.claims, claim);
    }
}

static void read_op(npu_scope *scope, reading *file, const cJSON *object)
{
    static const char *const keys[] = {
        "name",      "op_type", "nodes",  "source",         "entry",  "options",
        "outputs",   "global",  "local",  "workspace",      "tiling", "macs",
        "arguments", "comment", "blocks", "tiling_library", "cores"};
    npu_check(scope, npu_json_check_keys(object, keys, NPU_COUNT(keys), scope->err));
    npu_custom_op op = {
        .origin = npu_format(scope, "%s: custom op %zu", file->path, file->current),
        .name = read_text(scope, object, "name"),
        .global = read_list(scope, object, "global", NPU_RANGE_DIMS),
        .local = read_list(scope, object, "local", NPU_RANGE_DIMS),
        .tiling = read_list(scope, object, "tiling", NPU_IR_MAX_CALL_BYTES / sizeof(int32_t)),
        .workspace = read_text(scope, object, "workspace"),
        .blocks = read_text(scope, object, "blocks"),
        .cores = read_text(scope, object, "cores"),
        .macs = read_text(scope, object, "macs")};
    if (op.local.count && op.local.count != (op.global.count ? op.global.count : 1))
        npu_throw(scope, NPU_ERR_INVALID, "'local' has %zu dimensions, but 'global' has %zu",
                  op.local.count, op.global.count ? op.global.count : 1);
    read_outputs(scope, &op, member(object, "outputs"));
    build(scope, &op, file, object);
    read_launch(scope, &op, file, object);
    read_arguments(scope, &op, member(object, "arguments"));
    if (op.workspace)
        require_pointer(scope, op.kernel, "workspace");
    if (op.tiling.count)
        require_pointer(scope, op.kernel, "tiling");
    op.name = op.name ? op.name : op.kernel->name;
    for (size_t i = 0; i < file->all.ops.count; i++)
        if (strcmp(file->all.ops.items[i].name, op.name) == 0)
            npu_throw(scope, NPU_ERR_INVALID, "'%s' is also the name of %s; give it another 'name'",
                      op.name, file->all.ops.items[i].origin);
    read_claims(scope, file, &op, object);
    NPU_PUSH(scope, &file->all.ops, op);
}

/* The first op: of a bare list, of a versioned one, or the only one. */
static const cJSON *first_op(npu_scope *scope, const cJSON *root)
{
    static const char *const keys[] = {"version", "custom_ops", "comment"};
    if (cJSON_IsArray(root))
        return root->child;
    if (member(root, "source"))
        return root;
    npu_check(scope, npu_json_check_keys(root, keys, NPU_COUNT(keys), scope->err));
    double version = FORMAT_VERSION;
    if (member(root, "version"))
        npu_check(scope, npu_json_number(&version, member(root, "version"), scope->err));
    if (version != FORMAT_VERSION)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "it has version %g, and this gpnpu reads version %d",
                  version, FORMAT_VERSION);
    if (!cJSON_IsArray(member(root, "custom_ops")))
        npu_throw(scope, NPU_ERR_INVALID, "it has no list 'custom_ops'");
    return member(root, "custom_ops")->child;
}

static void read_ops(npu_scope *scope, void *user)
{
    reading *file = user;
    for (const cJSON *item = first_op(scope, file->root); item; item = item->next) {
        file->current++;
        read_op(scope, file, item);
    }
}

void npu_custom_ops_load(npu_scope *scope, npu_custom_ops *all, const char *path,
                         npu_sources *sources)
{
    reading file = {.path = npu_format(scope, "%s", path), .all = *all, .sources = sources};
    npu_sources_add(scope, sources, "the custom ops", path);
    npu_check(scope, npu_json_load(&file.root, path, scope->arena, scope->err));
    npu_status status = npu_scope_run(scope->arena, scope->err, read_ops, &file);
    if (status != NPU_OK && file.current)
        npu_error_context(scope->err, "custom op %zu", file.current);
    npu_check_in(scope, status, path);
    *all = file.all;
}

void npu_custom_ops_claim(npu_scope *scope, npu_custom_ops *all, const char *nodes)
{
    for (char *rest = npu_format(scope, "%s", nodes); rest;) {
        char *op = strsep(&rest, ",");
        op += strspn(op, " ");
        const char *node = strsep(&op, "=");
        if (!*node || (op && !*op))
            npu_throw(scope, NPU_ERR_INVALID,
                      "found '%s'; expected NODE or NODE=OP, with commas between them", nodes);
        NPU_PUSH(scope, &all->claims,
                 (npu_custom_claim){.pattern = node, .op = op, .origin = "ccl_op_nodes"});
    }
}
