#include "runtime/model/workload.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/math.h"
#include "base/path.h"
#include "compiler/frontend/llama/read.h"
#include "runtime/model/zoo.h"

#define LIST_KEY "workload"
#define EXAMPLE "{\"model\": \"zoo:resnet18\", \"rate\": 30}"
#define LEAST_RATE 1e-6
#define MOST_RATE 1e9

/* ---- Recognizing one ---- */

typedef struct {
    const char *path;
    bool found;
} probe;

/* A mistyped or missing list still counts, so that its refusal is a workload's. */
static bool is_meant_as_workload(const cJSON *root)
{
    const cJSON *entry = cJSON_IsArray(root) ? root->child : root;
    if (cJSON_IsObject(entry) && npu_json_member(entry, "model") && npu_json_member(entry, "rate"))
        return true;
    for (const cJSON *item = cJSON_IsObject(root) ? root->child : NULL; item; item = item->next) {
        npu_suggestion nearest = {.typed = item->string};
        npu_suggest(&nearest, LIST_KEY);
        if (nearest.best || npu_same_name(item->string, LIST_KEY))
            return true;
    }
    return false;
}

static void look(npu_scope *scope, void *user)
{
    probe *job = user;
    npu_bytes file;
    const cJSON *root;
    npu_check(scope, npu_file_map(&file, job->path, scope->arena, scope->err));
    if (!npu_has_extension(job->path, ".json") && !npu_may_be_config(file))
        return;
    npu_check(scope, npu_json_parse(&root, file.data, file.size, scope->arena, scope->err));
    job->found = is_meant_as_workload(root);
}

bool npu_is_workload_file(npu_scope *scope, const char *path)
{
    struct stat info;
    probe job = {.path = path};
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
        npu_scope_run(NULL, scope->err, look, &job) == NPU_ERR_HOST)
        npu_check(scope, NPU_ERR_HOST);
    return job.found;
}

/* ---- An entry ---- */

typedef struct {
    const char *folder; /* of the file, with its slash */
    const cJSON *object;
    npu_workload_entry *entry;
} reading;

static const char *located(npu_scope *scope, const reading *r, const char *path)
{
    if (path[0] == '/')
        return path;
    char *whole = npu_format(scope, "%s%s", r->folder, path);
    /* As Windows writes it. */
    if (access(whole, F_OK) != 0)
        for (char *slash = whole + strlen(r->folder); (slash = strchr(slash, '\\'));)
            *slash = '/';
    return whole;
}

/* Of [NAME=]VALUE, where either part may hold '=' and the value is a file if `is_file`. */
static const char *split_name(npu_scope *scope, const reading *r, const char **value, bool is_file)
{
    const char *text = *value, *equals = is_file ? strchr(text, '=') : strrchr(text, '=');
    if (!equals || (is_file && access(located(scope, r, text), F_OK) == 0))
        return NULL;
    *value = equals + 1;
    return npu_format(scope, "%.*s", (int)(equals - text), text);
}

static bool is_list_of_numbers(const cJSON *item)
{
    return cJSON_IsArray(item) && cJSON_IsNumber(item->child);
}

/* As it would be typed after the option. */
static const char *value_text(npu_scope *scope, const char *key, const cJSON *item)
{
    if (cJSON_IsString(item))
        return item->valuestring;
    if (cJSON_IsBool(item))
        return cJSON_IsTrue(item) ? "true" : "false";
    if (cJSON_IsNumber(item))
        return npu_format(scope, "%.17g", item->valuedouble);
    if (!is_list_of_numbers(item))
        npu_throw(scope, NPU_ERR_INVALID, "%s is %s; expected a string, a number, true or false",
                  key, npu_json_kind(item));
    npu_text list = {.scope = scope};
    for (const cJSON *each = item->child; each; each = each->next)
        npu_text_printf(&list, "%s%s", list.size ? "," : "", value_text(scope, key, each));
    return list.data;
}

static const char *const INPUT_KEYS[] = {NPU_INPUT_KEY,  NPU_SHAPE_KEY,  "image_resize",
                                         "image_filter", "image_layout", "image_channels",
                                         "image_scale",  "image_mean",   "image_std"};

static void set_option(npu_scope *scope, const reading *r, const char *key, const char *name,
                       const char *value)
{
    gpnpu_inputs *inputs = r->entry->inputs;
    npu_option_role role = npu_option_role_of(key);
    bool is_input = strcmp(key, NPU_INPUT_KEY) == 0, is_shape = strcmp(key, NPU_SHAPE_KEY) == 0;
    bool is_file = is_input || role == NPU_OPTION_CONVERTS_BY_FILE;
    if (!name && (is_file || is_shape))
        name = split_name(scope, r, &value, is_file);
    if (is_file)
        value = located(scope, r, value);
    if (role != NPU_OPTION_UNKNOWN) {
        npu_options_set(scope, &r->entry->options, key,
                        name ? npu_format(scope, "%s=%s", name, value) : value);
        return;
    }
    gpnpu_error cause;
    npu_check_call(scope,
                   is_input   ? gpnpu_inputs_add_file(inputs, name, value, &cause)
                   : is_shape ? gpnpu_inputs_add_shape(inputs, name, value, &cause)
                              : gpnpu_inputs_set(inputs, key, value, &cause),
                   &cause);
}

/* A list gives the option once for each item, and an object once for each NAME=VALUE. */
static void read_option(npu_scope *scope, const reading *r, const char *key, const cJSON *item)
{
    if (!cJSON_IsObject(item) && (!cJSON_IsArray(item) || is_list_of_numbers(item))) {
        set_option(scope, r, key, NULL, value_text(scope, key, item));
        return;
    }
    for (const cJSON *each = item->child; each; each = each->next)
        set_option(scope, r, key, each->string, value_text(scope, key, each));
}

static double read_amount(npu_scope *scope, const cJSON *item, npu_quantity quantity)
{
    double value = item->valuedouble;
    if (cJSON_IsString(item))
        npu_check_in(scope, npu_quantity_parse(&value, quantity, item->valuestring, scope->err),
                     item->string);
    else if (!cJSON_IsNumber(item))
        npu_throw(scope, NPU_ERR_INVALID, "%s is %s; expected a number", item->string,
                  npu_json_kind(item));
    if (!(value > 0 && isfinite(value)))
        npu_throw(scope, NPU_ERR_INVALID, "%s is %g; expected a number above 0", item->string,
                  value);
    return value;
}

static int64_t read_core(npu_scope *scope, const cJSON *item, int least)
{
    double value = NAN;
    if (npu_json_number(&value, item, scope->err) != NPU_OK || value != floor(value) ||
        value < least || value >= NPU_MAX_CORES + least)
        npu_throw(scope, NPU_ERR_INVALID,
                  "cores must be a list of cores from 0 to %d, such as [0] or [2, 3], or how many "
                  "it takes, from 1 to %d",
                  NPU_MAX_CORES - 1, NPU_MAX_CORES);
    return (int64_t)value;
}

static void read_cores(npu_scope *scope, npu_workload_entry *entry, const cJSON *item)
{
    if (!cJSON_IsArray(item) || !item->child) {
        entry->core_count = read_core(scope, item, 1);
        return;
    }
    for (const cJSON *each = item->child; each; each = each->next) {
        int core = (int)read_core(scope, each, 0);
        if (entry->pinned >> core & 1)
            npu_throw(scope, NPU_ERR_INVALID, "cores has %d twice", core);
        entry->pinned |= 1ULL << core;
        entry->core_count++;
    }
}

static const char *read_text(npu_scope *scope, const cJSON *item)
{
    if (!cJSON_IsString(item) || !*item->valuestring)
        npu_throw(scope, NPU_ERR_INVALID, "%s is %s; expected a name", item->string,
                  cJSON_IsString(item) ? "empty" : npu_json_kind(item));
    return item->valuestring;
}

enum { MODEL, RATE, DEADLINE, CORES, NAME, TIMING_ONLY, OWN_KEYS };

static npu_string_list list_keys(npu_scope *scope)
{
    static const char *const own[OWN_KEYS] = {"model", "rate", "deadline_ms",
                                              "cores", "name", "timing_only"};
    npu_string_list keys = {0};
    for (size_t i = 0; i < OWN_KEYS; i++)
        NPU_PUSH(scope, &keys, own[i]);
    for (size_t i = 0; i < NPU_COUNT(INPUT_KEYS); i++)
        NPU_PUSH(scope, &keys, INPUT_KEYS[i]);
    for (size_t i = 0; npu_option_key(i); i++)
        if (npu_option_role_of(npu_option_key(i)) <= NPU_OPTION_STEERS)
            NPU_PUSH(scope, &keys, npu_option_key(i));
    return keys;
}

static void check_keys(npu_scope *scope, const cJSON *object, npu_string_list keys)
{
    for (const cJSON *item = object->child; item; item = item->next) {
        const char *key = item->string;
        bool is_common = npu_hw_find(key) || npu_same_name(key, "product") ||
                         npu_same_name(key, "dram") || npu_same_name(key, "hw");
        for (size_t i = 0; npu_option_key(i); i++)
            is_common |= npu_same_name(key, npu_option_key(i)) &&
                         npu_option_role_of(npu_option_key(i)) > NPU_OPTION_STEERS;
        if (npu_same_name(key, "target_fps") || npu_same_name(key, "fps"))
            npu_throw(scope, NPU_ERR_INVALID, "unknown key '%s'; did you mean 'rate'?", key);
        if (npu_same_name(key, "num_cores"))
            npu_throw(scope, NPU_ERR_INVALID, "'%s' is of the chip; did you mean 'cores'?", key);
        if (is_common && !npu_same_name(key, "timing_only"))
            npu_throw(scope, NPU_ERR_INVALID,
                      "'%s' is for the whole workload, not for one model; give it as an option",
                      key);
    }
    npu_check(scope, npu_json_check_keys(object, keys.items, keys.count, scope->err));
}

static void free_inputs(void *inputs)
{
    gpnpu_inputs_free(inputs);
}

static void read_entry(npu_scope *scope, void *user)
{
    const reading *r = user;
    npu_workload_entry *entry = r->entry;
    if (!cJSON_IsObject(r->object))
        npu_throw(scope, NPU_ERR_INVALID, "found %s; expected an object such as " EXAMPLE,
                  npu_json_kind(r->object));
    npu_string_list keys = list_keys(scope);
    check_keys(scope, r->object, keys);
    gpnpu_error cause;
    npu_check_call(scope, gpnpu_inputs_create(&entry->inputs, &cause), &cause);
    if (!npu_arena_defer(scope->arena, free_inputs, entry->inputs))
        npu_throw_memory(scope);
    for (size_t i = 0; i < keys.count; i++) {
        const cJSON *item = npu_json_member(r->object, keys.items[i]);
        if ((!item || cJSON_IsNull(item)) && i <= RATE)
            npu_throw(scope, NPU_ERR_INVALID, "it has no '%s'; expected an entry such as " EXAMPLE,
                      keys.items[i]);
        if (!item || cJSON_IsNull(item))
            continue;
        switch (i) {
        case MODEL: entry->source = read_text(scope, item); break;
        case RATE: entry->rate = read_amount(scope, item, NPU_QUANTITY_FRAME_RATE); break;
        case DEADLINE: entry->deadline_ms = read_amount(scope, item, NPU_QUANTITY_DURATION); break;
        case CORES: read_cores(scope, entry, item); break;
        case NAME: entry->name = read_text(scope, item); break;
        case TIMING_ONLY:
            if (!npu_read_switch(scope, keys.items[i], value_text(scope, keys.items[i], item)))
                npu_throw(scope, NPU_ERR_INVALID, "a workload is always timing-only");
            break;
        default: read_option(scope, r, keys.items[i], item);
        }
    }
    if (entry->rate < LEAST_RATE || entry->rate > MOST_RATE)
        npu_throw(scope, NPU_ERR_INVALID, "rate is %g; expected from %g to %g runs a second",
                  entry->rate, LEAST_RATE, MOST_RATE);
    if (entry->deadline_ms == 0)
        entry->deadline_ms = 1000 / entry->rate;
    if (!npu_zoo_name(entry->source))
        entry->source = located(scope, r, entry->source);
    if (npu_is_workload_file(scope, entry->source))
        npu_throw(scope, NPU_ERR_INVALID, "it is a workload too; list that one's entries here");
}

/* ---- The file ---- */

static const cJSON *read_list(npu_scope *scope, const char *path)
{
    static const char *const keys[] = {LIST_KEY, "$schema", "description"};
    const cJSON *root;
    npu_check(scope, npu_json_load(&root, path, scope->arena, scope->err));
    bool has_list = cJSON_IsObject(root) && !npu_json_member(root, "rate");
    if (has_list)
        npu_check_in(scope, npu_json_check_keys(root, keys, NPU_COUNT(keys), scope->err), path);
    const cJSON *list = has_list ? npu_json_member(root, LIST_KEY) : NULL;
    if (!list || !cJSON_IsArray(list) || !list->child)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s has no list of models; expected {\"" LIST_KEY "\": [" EXAMPLE "]}", path);
    if (cJSON_GetArraySize(list) > NPU_MOST_ENTRIES)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s has %d entries, and the limit is %d", path,
                  cJSON_GetArraySize(list), NPU_MOST_ENTRIES);
    return list;
}

npu_workload_file *npu_workload_read(npu_scope *scope, const char *path)
{
    const cJSON *list = read_list(scope, path);
    npu_workload_file *workload = NPU_NEW(scope, npu_workload_file, 1);
    workload->name = npu_path_stem(scope, path);
    workload->entries = NPU_NEW(scope, npu_workload_entry, (size_t)cJSON_GetArraySize(list));
    reading r = {.folder = npu_path_folder(scope, path)};
    for (r.object = list->child; r.object; r.object = r.object->next) {
        r.entry = &workload->entries[workload->count++];
        const cJSON *model = cJSON_IsObject(r.object) ? npu_json_member(r.object, "model") : NULL;
        r.entry->label = npu_format(scope, "%s: entry %zu", path, workload->count);
        if (model && cJSON_IsString(model))
            r.entry->label = npu_format(scope, "%s (%s)", r.entry->label, model->valuestring);
        npu_check_in(scope, npu_scope_try(scope, read_entry, &r), r.entry->label);
    }
    return workload;
}

/* ---- Options for all entries ---- */

static bool starts_generation(npu_scope *scope, const npu_option_record *option)
{
    gpnpu_options alone = {0};
    if (npu_option_role_of(option->key) == NPU_OPTION_COMPILES)
        npu_options_set(scope, &alone, option->key, option->value);
    return npu_generates(&alone.generation);
}

gpnpu_options *npu_entry_options(npu_scope *scope, const npu_workload_entry *entry,
                                 const gpnpu_options *common)
{
    gpnpu_options *options = NPU_NEW(scope, gpnpu_options, 1);
    const npu_option_list *own = &entry->options.given;
    for (const npu_option_record *o = own->items; o != NPU_END(*own); o++)
        npu_options_set(scope, options, o->key, o->value);
    bool generates = npu_generates(&options->generation);
    for (const npu_option_record *o = common->given.items; o != NPU_END(common->given); o++)
        if (npu_option_role_of(o->key) <= NPU_OPTION_COMPILES && o->value &&
            (generates || !starts_generation(scope, o)))
            npu_options_set(scope, options, o->key, o->value);
    options->timing_only = true;
    options->generation.keeps_layers = entry->pinned || entry->core_count;
    return options;
}

void npu_workload_check_common(npu_scope *scope, const npu_workload_file *workload,
                               const gpnpu_inputs *inputs, const gpnpu_options *common)
{
    if ((inputs && inputs->options.count) || common->conversion.samples.count ||
        common->arguments.count)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a workload's inputs and shapes belong to its entries, as in {\"model\": "
                  "\"m.onnx\", \"rate\": 30, \"shape\": \"1x3x224x224\"}");
    if (common->target_fps > 0)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a workload's entries have their rates; drop --target-fps");
    bool any_generates = false;
    for (size_t i = 0; i < workload->count; i++)
        any_generates |= npu_generates(&workload->entries[i].options.generation);
    if (npu_generates(&common->generation) && !any_generates)
        npu_throw(scope, NPU_ERR_INVALID,
                  "no entry of the workload generates; give one \"prompt_tokens\" and "
                  "\"new_tokens\"");
}
