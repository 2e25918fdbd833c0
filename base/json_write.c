#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "base/json.h"

static unsigned code_point(const char *character, int length)
{
    unsigned point = (unsigned char)character[0] & (length == 1 ? 0x7Fu : 0x7Fu >> length);
    for (int i = 1; i < length; i++)
        point = point << 6 | (character[i] & 0x3Fu);
    return point;
}

/* How much of the start is ASCII that needs no escape. */
static int plain_length(const char *string)
{
    int at = 0;
    while (at < INT_MAX && string[at] >= ' ' && string[at] <= '~' && string[at] != '"' &&
           string[at] != '\\')
        at++;
    return at;
}

static void put_quoted(npu_text *text, const char *string)
{
    npu_text_put(text, "\"");
    while (*string) {
        int plain = plain_length(string), length = plain ? plain : npu_utf8_length(string);
        if (length == 0)
            npu_text_put(text, "\\ufffd");
        else if (npu_is_control(string))
            npu_text_printf(text, "\\u%04x", code_point(string, length));
        else if (*string == '"' || *string == '\\')
            npu_text_printf(text, "\\%c", *string);
        else
            npu_text_append(text, string, (size_t)length);
        string += length ? length : 1;
    }
    npu_text_put(text, "\"");
}

static void new_line(npu_json_writer *json)
{
    npu_text_put(json->text, "\n");
    npu_text_repeat(json->text, ' ', 2 * (size_t)json->depth);
}

static void begin_item(npu_json_writer *json, const char *key)
{
    if (json->has_items)
        npu_text_put(json->text, ",");
    if (json->depth)
        new_line(json);
    if (key) {
        put_quoted(json->text, key);
        npu_text_put(json->text, ": ");
    }
    json->has_items = true;
}

static void put_literal(npu_json_writer *json, const char *key, const char *literal)
{
    begin_item(json, key);
    npu_text_put(json->text, literal);
}

void npu_json_open(npu_json_writer *json, const char *key, char bracket)
{
    begin_item(json, key);
    npu_text_append(json->text, &bracket, 1);
    json->depth++;
    json->has_items = false;
}

void npu_json_close(npu_json_writer *json, char bracket)
{
    json->depth--;
    if (json->has_items)
        new_line(json);
    npu_text_append(json->text, &bracket, 1);
    json->has_items = true;
    if (!json->depth)
        new_line(json);
}

void npu_json_put_string(npu_json_writer *json, const char *key, const char *value)
{
    begin_item(json, key);
    if (value)
        put_quoted(json->text, value);
    else
        npu_text_put(json->text, "null");
}

void npu_json_put_count(npu_json_writer *json, const char *key, uint64_t value)
{
    put_literal(json, key, npu_phrase_of("%" PRIu64, value).text);
}

void npu_json_put_real(npu_json_writer *json, const char *key, double value)
{
    put_literal(json, key, isfinite(value) ? npu_real_text(value).text : "null");
}

void npu_json_put_bool(npu_json_writer *json, const char *key, bool value)
{
    put_literal(json, key, value ? "true" : "false");
}

void npu_json_put_shape(npu_json_writer *json, const char *key, const npu_shape *shape)
{
    npu_json_open(json, key, '[');
    for (int d = 0; d < shape->rank; d++)
        npu_json_put_count(json, NULL, (uint64_t)shape->dims[d]);
    npu_json_close(json, ']');
}
