#include "compiler/frontend/llama/fields.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

npu_fields npu_fields_of(npu_scope *scope, const cJSON *object)
{
    if (object && !cJSON_IsObject(object))
        npu_throw(scope, NPU_ERR_INVALID, "%s is %s; expected a JSON object",
                  object->string ? npu_format(scope, "'%s'", object->string) : "it",
                  npu_json_kind(object));
    const char *key = object ? object->string : NULL;
    return (npu_fields){scope, object, .prefix = key ? npu_format(scope, "%s.", key) : ""};
}

/* Of two with one key the later counts, as in Python. */
static const cJSON *member(const npu_fields *fields, const char *key)
{
    const cJSON *item, *found = NULL;
    cJSON_ArrayForEach(item, fields->object) found = strcmp(item->string, key) == 0 ? item : found;
    return found;
}

const cJSON *npu_field(npu_fields *fields, const char *key)
{
    *npu_names_place(fields->scope, &fields->read, key) = fields;
    const cJSON *item = member(fields, key);
    return cJSON_IsNull(item) ? NULL : item;
}

bool npu_field_is_null(const npu_fields *fields, const char *key)
{
    return cJSON_IsNull(member(fields, key));
}

void npu_field_refuse(const npu_fields *fields, npu_status status, const char *key,
                      const cJSON *value, const char *expected)
{
    npu_scope *scope = fields->scope;
    const char *shown = !value                  ? "missing"
                        : cJSON_IsString(value) ? npu_format(scope, "'%s'", value->valuestring)
                        : cJSON_IsNumber(value)
                            ? npu_format(scope, "%s", npu_real_text(value->valuedouble).text)
                            : npu_json_kind(value);
    npu_throw(scope, status, "'%s%s' %s %s; expected %s", fields->prefix, key,
              value && !value->string ? "holds" : "is", shown, expected);
}

bool npu_json_is_count(const cJSON *item, int64_t least, int64_t most)
{
    return cJSON_IsNumber(item) && item->valuedouble >= (double)least &&
           item->valuedouble <= (double)most && item->valuedouble == floor(item->valuedouble);
}

/* NaN unless it is a number, in quotes or not. */
static double number_of(const cJSON *item)
{
    double value;
    return item && npu_json_number(&value, item, &(npu_error){0}) == NPU_OK ? value : NAN;
}

int64_t npu_field_count(npu_fields *fields, const char *key, int64_t fallback, int64_t least,
                        int64_t most)
{
    const cJSON *item = npu_field(fields, key);
    if (!item && fallback != NPU_REQUIRED)
        return fallback;
    double value = number_of(item);
    if (!(value >= (double)least && value <= (double)most && value == floor(value)))
        npu_field_refuse(
            fields, NPU_ERR_INVALID, key, item,
            npu_phrase_of("a whole number from %" PRId64 " to %" PRId64, least, most).text);
    return (int64_t)value;
}

double npu_field_real(npu_fields *fields, const char *key, double fallback)
{
    const cJSON *item = npu_field(fields, key);
    if (!item && fallback != NPU_REQUIRED)
        return fallback;
    double value = number_of(item);
    if (!(value >= 1e-30 && value <= 1e30))
        npu_field_refuse(fields, NPU_ERR_INVALID, key, item, "a number from 1e-30 to 1e30");
    return value;
}

bool npu_field_flag(npu_fields *fields, const char *key, bool fallback)
{
    const cJSON *item = npu_field(fields, key);
    if (item && !cJSON_IsBool(item) && !npu_json_is_count(item, 0, 1))
        npu_field_refuse(fields, NPU_ERR_INVALID, key, item, "true or false");
    return item ? cJSON_IsTrue(item) || item->valuedouble == 1 : fallback;
}

const char *npu_field_text(npu_fields *fields, const char *key, const char *fallback)
{
    const cJSON *item = npu_field(fields, key);
    if (item && !cJSON_IsString(item))
        npu_field_refuse(fields, NPU_ERR_INVALID, key, item, "a string");
    return item ? item->valuestring : fallback;
}

const cJSON *npu_field_list(npu_fields *fields, const char *key, int64_t count)
{
    const cJSON *item = npu_field(fields, key);
    if (item && !cJSON_IsArray(item))
        npu_field_refuse(fields, NPU_ERR_INVALID, key, item, "an array");
    if (item && count >= 0 && cJSON_GetArraySize(item) != count)
        npu_throw(fields->scope, NPU_ERR_INVALID, "'%s%s' has %d items; expected %" PRId64,
                  fields->prefix, key, cJSON_GetArraySize(item), count);
    return item;
}

static bool is_off(const cJSON *item)
{
    if (cJSON_IsString(item))
        return !*item->valuestring;
    return cJSON_IsNumber(item) ? item->valuedouble == 0 : !cJSON_IsTrue(item) && !item->child;
}

void npu_fields_refuse_rest(const npu_fields *fields, const char *model_type,
                            const char *const *harmless)
{
    const cJSON *item;
    cJSON_ArrayForEach(item, fields->object)
    {
        const char *const *pattern = harmless;
        while (*pattern && fnmatch(*pattern, item->string, 0) != 0)
            pattern++;
        if (!*pattern && !is_off(item) && !npu_names_find(&fields->read, item->string))
            npu_throw(fields->scope, NPU_ERR_UNSUPPORTED,
                      "the field '%s%s' is not implemented for %s; remove it if it does not change "
                      "the network",
                      fields->prefix, item->string, model_type);
    }
}
