#include "compiler/directives/directives.h"

#include <math.h>

#include "base/json.h"
#include "base/math.h"

enum { FORMAT_VERSION = 1 };

typedef struct {
    const cJSON *root;
    const char *path;
    npu_directives read;
    size_t current; /* from 1, while a directive is being read */
} reading;

npu_precision npu_precision_named(const char *name)
{
    static const struct {
        const char *name;
        npu_precision precision;
    } precisions[] = {{"int8", {NPU_I8, 0}},  {"fp16", {NPU_F16, 0}},  {"fp32", {NPU_F32, 0}},
                      {"w8a8", {NPU_I8, 8}},  {"w8a16", {NPU_F16, 8}}, {"w4a8", {NPU_I8, 4}},
                      {"w4a16", {NPU_F16, 4}}};
    /* The first three also go by the names of their types. */
    for (size_t i = 0; i < NPU_COUNT(precisions); i++)
        if (npu_same_name(name, precisions[i].name) ||
            npu_same_name(name, npu_dtype_name(precisions[i].precision.activations)))
            return precisions[i].precision;
    return (npu_precision){0};
}

static _Noreturn void refuse(npu_scope *scope, const cJSON *item, const char *expected)
{
    const char *found = cJSON_IsString(item)   ? npu_format(scope, "'%s'", item->valuestring)
                        : cJSON_IsNumber(item) ? npu_format(scope, "%g", item->valuedouble)
                                               : npu_json_kind(item);
    npu_throw(scope, NPU_ERR_INVALID, "'%s' is %s; expected %s", item->string, found, expected);
}

static const char *word_of(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : "";
}

/* Exporters number their nodes, and people then leave the quotes out. */
static const char *read_selector(npu_scope *scope, const cJSON *object, const char *key)
{
    const cJSON *item = npu_json_member(object, key);
    if (cJSON_IsNumber(item))
        return npu_format(scope, "%s", npu_real_text(item->valuedouble).text);
    if (item && !cJSON_IsString(item))
        refuse(scope, item, "a string");
    return item ? item->valuestring : NULL;
}

static void read_precision(npu_scope *scope, npu_directive *directive, const cJSON *item)
{
    directive->precision = npu_precision_named(word_of(item));
    if (!directive->precision.activations)
        refuse(scope, item, NPU_PRECISION_NAMES);
}

static void read_boundary(npu_scope *scope, npu_directive *directive, const cJSON *item)
{
    directive->is_boundary = cJSON_IsTrue(item) || npu_same_name(word_of(item), "true");
    if (!directive->is_boundary && !cJSON_IsFalse(item) && !npu_same_name(word_of(item), "false"))
        refuse(scope, item, "true or false");
}

static int64_t read_extent(npu_scope *scope, const cJSON *item)
{
    double number = 0;
    if (!item)
        return 0;
    npu_check(scope, npu_json_number(&number, item, scope->err));
    if (!(number >= 1 && number <= INT32_MAX && number == floor(number)))
        refuse(scope, item, "a whole number from 1 to 2147483647");
    return (int64_t)number;
}

static void read_tile(npu_scope *scope, npu_directive *directive, const cJSON *item)
{
    static const char *const keys[] = {"rows", "columns", "depth"};
    if (!cJSON_IsObject(item) || !item->child)
        refuse(scope, item, "an object with rows, columns or depth, such as {\"columns\": 64}");
    npu_check(scope, npu_json_check_keys(item, keys, NPU_COUNT(keys), scope->err));
    directive->rows = read_extent(scope, npu_json_member(item, "rows"));
    directive->columns = read_extent(scope, npu_json_member(item, "columns"));
    directive->depth = read_extent(scope, npu_json_member(item, "depth"));
}

static void read_placement(npu_scope *scope, npu_directive *directive, const cJSON *item)
{
    if (npu_same_name(word_of(item), "ocm"))
        directive->placement = NPU_IR_IN_OCM;
    else if (npu_same_name(word_of(item), "external"))
        directive->placement = NPU_IR_EXTERNAL;
    else if (!npu_same_name(word_of(item), "auto"))
        refuse(scope, item, "ocm, external or auto");
}

static void read_custom_op(npu_scope *scope, npu_directive *directive, const cJSON *item)
{
    directive->custom_op = word_of(item);
    if (!*directive->custom_op)
        refuse(scope, item, "the name of an op in the --custom-ops file");
}

static npu_directive read_directive(npu_scope *scope, const cJSON *object)
{
    /* The settings come first, in their enum's order. */
    static const char *const keys[] = {
        "precision", "fusion_boundary", "tile_size", "placement", "custom_op",
        "name",      "pattern",         "type",      "comment"};
    static void (*const readers[NPU_SETTINGS])(npu_scope *, npu_directive *, const cJSON *) = {
        read_precision, read_boundary, read_tile, read_placement, read_custom_op};
    npu_check(scope, npu_json_check_keys(object, keys, NPU_COUNT(keys), scope->err));
    npu_directive directive = {.name = read_selector(scope, object, "name"),
                               .pattern = read_selector(scope, object, "pattern"),
                               .type = read_selector(scope, object, "type")};
    bool sets_any = false;
    for (int setting = 0; setting < NPU_SETTINGS; setting++) {
        const cJSON *item = npu_json_member(object, keys[setting]);
        sets_any |= directive.sets[setting] = item != NULL;
        if (item)
            readers[setting](scope, &directive, item);
    }
    if (!directive.name && !directive.pattern && !directive.type)
        npu_throw(scope, NPU_ERR_INVALID, "it chooses no nodes; give it a name, pattern or type");
    if (!sets_any)
        npu_throw(scope, NPU_ERR_INVALID,
                  "it sets nothing; give it a precision, fusion_boundary, tile_size, placement or "
                  "custom_op");
    return directive;
}

/* The first directive: of a bare list, of a versioned one, or the only one. */
static const cJSON *first_directive(npu_scope *scope, const cJSON *root)
{
    static const char *const keys[] = {"version", "directives", "comment"};
    if (cJSON_IsArray(root))
        return root->child;
    if (npu_json_member(root, "name") || npu_json_member(root, "pattern") ||
        npu_json_member(root, "type"))
        return root;
    npu_check(scope, npu_json_check_keys(root, keys, NPU_COUNT(keys), scope->err));
    const cJSON *version = npu_json_member(root, "version");
    if (read_extent(scope, version) > FORMAT_VERSION)
        refuse(scope, version, "1; the file is for a later gpnpu");
    const cJSON *list = npu_json_member(root, "directives");
    if (!list)
        npu_throw(scope, NPU_ERR_INVALID, "it has no list 'directives'");
    if (!cJSON_IsArray(list))
        refuse(scope, list, "an array");
    return list->child;
}

static void read_file(npu_scope *scope, void *user)
{
    reading *file = user;
    for (const cJSON *item = first_directive(scope, file->root); item; item = item->next) {
        file->current++;
        npu_directive directive = read_directive(scope, item);
        directive.origin = npu_format(scope, "%s: directive %zu", file->path, file->current);
        NPU_PUSH(scope, &file->read, directive);
    }
}

void npu_directives_load(npu_scope *scope, npu_directives *directives, const char *path)
{
    reading file = {.path = path};
    npu_check(scope, npu_json_load(&file.root, path, scope->arena, scope->err));
    if (npu_scope_run(scope->arena, scope->err, read_file, &file) != NPU_OK) {
        if (file.current)
            npu_error_context(scope->err, "directive %zu", file.current);
        npu_check(scope, npu_error_context(scope->err, "%s", path));
    }
    for (size_t i = 0; i < file.read.count; i++)
        NPU_PUSH(scope, directives, file.read.items[i]);
}
