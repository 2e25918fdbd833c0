#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/json.h"

enum { MOST_VALUES = 2000000, MOST_DEPTH = 100 };

static char *after_string(char *quote)
{
    char *next = quote + 1;
    while (*next && *next != '"')
        next += next[0] == '\\' && next[1] ? 2 : 1;
    return *next ? next + 1 : next;
}

/* NULL unless a whole comment starts here. */
static char *after_comment(char *start)
{
    if (strncmp(start, "//", 2) == 0)
        return start + strcspn(start, "\r\n");
    char *end = strncmp(start, "/*", 2) == 0 ? strstr(start + 2, "*/") : NULL;
    return end ? end + 2 : NULL;
}

/* Overwrites them with spaces, so that errors keep their line and column. */
static void blank_comments_and_trailing_commas(char *text)
{
    char *comma = NULL;
    while (*text) {
        char *comment_end = *text == '/' ? after_comment(text) : NULL;
        if (comment_end) {
            for (; text < comment_end; text++)
                *text = *text == '\n' ? '\n' : ' ';
            continue;
        }
        if (text[0] == '/' && text[1] == '*')
            return; /* never closed */
        if (comma && (*text == '}' || *text == ']'))
            *comma = ' ';
        if (!strchr(" \t\r\n", *text))
            comma = *text == ',' ? text : NULL;
        text = *text == '"' ? after_string(text) : text + 1;
    }
}

/* Before the tree is built, which takes many times the memory of its text. */
static npu_status check_limits(char *text, npu_error *err)
{
    int values = 1, depth = 0;
    for (; *text; text = *text == '"' ? after_string(text) : text + 1) {
        bool opens = *text == '[' || *text == '{';
        depth += opens - (*text == ']' || *text == '}');
        values += opens || *text == ',';
        if (depth > MOST_DEPTH)
            return npu_fail(err, NPU_ERR_UNSUPPORTED, "JSON is nested deeper than the limit of %d",
                            MOST_DEPTH);
        if (values > MOST_VALUES)
            return npu_fail(err, NPU_ERR_UNSUPPORTED, "JSON has more values than the limit of %d",
                            MOST_VALUES);
    }
    return NPU_OK;
}

static npu_status fail_syntax(const char *text, const char *place, npu_error *err)
{
    size_t line = 1, column = 1;
    for (const char *at = text; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
    }
    int length = (int)strcspn(place, "\r\n");
    npu_phrase where = *place ? npu_phrase_of("near '%.*s'", length < 24 ? length : 24, place)
                              : npu_phrase_of("it ends too early");
    return npu_fail(err, NPU_ERR_INVALID, "line %zu, column %zu: not valid JSON (%s)", line, column,
                    where.text);
}

static void delete_tree(void *tree)
{
    cJSON_Delete(tree);
}

npu_status npu_json_parse(const cJSON **out, const void *bytes, size_t size, npu_arena *arena,
                          npu_error *err)
{
    if (size > NPU_MOST_JSON_BYTES)
        return npu_fail(err, NPU_ERR_UNSUPPORTED, "JSON of %zu bytes; the limit is %dMB", size,
                        NPU_MOST_JSON_BYTES >> 20);
    char *text;
    NPU_TRY(npu_decode_text(&text, bytes, size, "JSON", arena, err));
    blank_comments_and_trailing_commas(text);
    NPU_TRY(check_limits(text, err));
    const char *end = text;
    locale_t previous = npu_enter_c_locale();
    errno = 0;
    cJSON *tree = cJSON_ParseWithOpts(text, &end, true);
    bool lacks_memory = errno == ENOMEM;
    npu_leave_c_locale(previous);
    if (!tree)
        return lacks_memory ? npu_fail_memory(err) : fail_syntax(text, end, err);
    *out = tree;
    return npu_arena_defer(arena, delete_tree, tree) ? NPU_OK : npu_fail_memory(err);
}

npu_status npu_json_load(const cJSON **out, const char *path, npu_arena *arena, npu_error *err)
{
    npu_bytes file;
    NPU_TRY(npu_file_map_as(&file, path, NPU_JSON_FILE, arena, err));
    if (npu_json_parse(out, file.data, file.size, arena, err) != NPU_OK)
        return npu_error_context(err, "%s", path);
    return NPU_OK;
}

const cJSON *npu_json_member(const cJSON *object, const char *key)
{
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        if (npu_same_name(item->string, key))
            return item;
    return NULL;
}

npu_status npu_fail_unknown_key(npu_error *err, const char *key, const char *const *keys,
                                size_t key_count)
{
    npu_suggestion suggestion = {.typed = key};
    for (size_t i = 0; i < key_count; i++)
        npu_suggest(&suggestion, keys[i]);
    if (suggestion.best)
        return npu_fail(err, NPU_ERR_INVALID, "unknown key '%s'; did you mean '%s'?", key,
                        suggestion.best);
    npu_fail(err, NPU_ERR_INVALID, "unknown key '%s'; the keys are", key);
    for (size_t i = 0; i < key_count; i++) {
        npu_error so_far = *err;
        npu_fail(err, NPU_ERR_INVALID, "%s%s %s", so_far.message, i ? "," : "", keys[i]);
    }
    return NPU_ERR_INVALID;
}

npu_status npu_json_check_keys(const cJSON *object, const char *const *keys, size_t key_count,
                               npu_error *err)
{
    if (!cJSON_IsObject(object))
        return npu_fail(err, NPU_ERR_INVALID, "found %s; expected an object, {\"key\": value}",
                        npu_json_kind(object));
    for (const cJSON *item = object->child; item; item = item->next) {
        size_t key = 0;
        while (key < key_count && !npu_same_name(item->string, keys[key]))
            key++;
        if (key == key_count)
            return npu_fail_unknown_key(err, item->string, keys, key_count);
        if (npu_json_member(object, keys[key]) != item)
            return npu_fail(err, NPU_ERR_INVALID, "the key '%s' appears twice", keys[key]);
    }
    return NPU_OK;
}

npu_status npu_json_number(double *out, const cJSON *item, npu_error *err)
{
    const char *name = item->string ? item->string : "an element";
    if (cJSON_IsNumber(item)) {
        *out = item->valuedouble;
        return isfinite(*out) ? NPU_OK
                              : npu_fail(err, NPU_ERR_INVALID, "%s is too large a number", name);
    }
    if (!cJSON_IsString(item))
        return npu_fail(err, NPU_ERR_INVALID, "%s is %s; expected a number", name,
                        npu_json_kind(item));
    const char *rest = npu_read_real(item->valuestring, out);
    if (!rest || rest[strspn(rest, " \t")])
        return npu_fail(err, NPU_ERR_INVALID, "%s is '%s'; expected a number", name,
                        item->valuestring);
    return NPU_OK;
}

const char *npu_json_kind(const cJSON *item)
{
    if (cJSON_IsObject(item))
        return "an object";
    if (cJSON_IsArray(item))
        return "an array";
    if (cJSON_IsString(item))
        return "a string";
    if (cJSON_IsNumber(item))
        return "a number";
    return cJSON_IsBool(item) ? "true or false" : "null";
}
