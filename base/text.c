#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/math.h"

enum { LONGEST_SUGGESTED_NAME = 64 };

/* Makes room for `size` more bytes and a terminator. */
static char *reserve(npu_text *text, size_t size)
{
    if (text->capacity - text->size <= size) {
        size_t capacity = 2 * text->size + size + 32;
        char *larger = npu_alloc(text->scope, capacity, 1);
        if (text->size)
            memcpy(larger, text->data, text->size);
        text->data = larger;
        text->capacity = capacity;
    }
    return text->data + text->size;
}

void npu_text_append(npu_text *text, const void *bytes, size_t size)
{
    memcpy(reserve(text, size), bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void npu_text_put(npu_text *text, const char *string)
{
    npu_text_append(text, string, strlen(string));
}

void npu_text_vprintf(npu_text *text, const char *format, va_list args)
{
    for (size_t length = 0;;) {
        char *end = reserve(text, length);
        size_t room = text->capacity - text->size;
        va_list copy;
        va_copy(copy, args);
        length = npu_vformat(end, room, format, copy);
        va_end(copy);
        if (length < room) {
            text->size += length;
            return;
        }
    }
}

void npu_text_printf(npu_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    npu_text_vprintf(text, format, args);
    va_end(args);
}

void npu_text_repeat(npu_text *text, char character, size_t count)
{
    memset(reserve(text, count), character, count);
    text->size += count;
    text->data[text->size] = '\0';
}

const char *npu_text_string(const npu_text *text)
{
    return text->data ? text->data : "";
}

npu_phrase npu_phrase_of(const char *format, ...)
{
    npu_phrase phrase;
    va_list args;
    va_start(args, format);
    npu_vformat(phrase.text, sizeof phrase.text, format, args);
    va_end(args);
    return phrase;
}

npu_phrase npu_real_text(double value)
{
    for (int digits = 15;; digits++) {
        npu_phrase phrase = npu_phrase_of("%.*g", digits, value);
        double read_back;
        if (digits == 17 || (npu_read_real(phrase.text, &read_back) && read_back == value))
            return phrase;
    }
}

const char *npu_read_real(const char *text, double *value)
{
    char *end;
    locale_t previous = npu_enter_c_locale();
    *value = strtod(text, &end);
    npu_leave_c_locale(previous);
    /* strtod also takes hexadecimal, "inf" and "nan". */
    bool decimal = (size_t)(end - text) <= strspn(text, " \t+-.0123456789eE");
    return end > text && decimal && isfinite(*value) ? end : NULL;
}

int npu_utf8_length(const char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    int length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t point = bytes[0] & (0x7Fu >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3Fu);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point >= least[length] && point <= 0x10FFFF && !surrogate ? length : 0;
}

bool npu_is_control(const char *character)
{
    const unsigned char *bytes = (const unsigned char *)character;
    if (bytes[0] == 0xE2 && bytes[1] == 0x80)
        return bytes[2] >= 0xA8 && bytes[2] <= 0xAE;
    if (bytes[0] == 0xE2 && bytes[1] == 0x81)
        return bytes[2] >= 0xA6 && bytes[2] <= 0xA9;
    return bytes[0] < 0x20 || bytes[0] == 0x7F || (bytes[0] == 0xC2 && bytes[1] < 0xA0);
}

int npu_printable_character(char out[NPU_PRINTABLE_BYTES], const char *text)
{
    int length = npu_utf8_length(text);
    if (length && !npu_is_control(text)) {
        memcpy(out, text, (size_t)length);
        out[length] = '\0';
        return length;
    }
    snprintf(out, NPU_PRINTABLE_BYTES, "\\x%02x", (unsigned char)*text);
    return 1;
}

const char *npu_valid_utf8(npu_scope *scope, const char *string)
{
    npu_text text = {.scope = scope};
    while (*string) {
        size_t valid = 0;
        for (int length; string[valid] &&
                         (length = string[valid] & 0x80 ? npu_utf8_length(string + valid) : 1);)
            valid += (size_t)length;
        npu_text_append(&text, string, valid);
        string += valid;
        if (*string) {
            npu_text_put(&text, "\xEF\xBF\xBD");
            string++;
        }
    }
    return npu_text_string(&text);
}

bool npu_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && npu_same_name(dot, extension);
}

/* The next character of a name that counts, in lower case. */
static char next_letter(const char **name)
{
    while (**name == '-' || **name == '_' || **name == ' ')
        ++*name;
    char letter = **name;
    if (letter)
        ++*name;
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

bool npu_same_name(const char *a, const char *b)
{
    for (;;) {
        char letter = next_letter(&a);
        if (letter != next_letter(&b))
            return false;
        if (!letter)
            return true;
    }
}

static size_t fold_name(char folded[LONGEST_SUGGESTED_NAME + 1], const char *name)
{
    size_t length = 0;
    for (char letter; length < LONGEST_SUGGESTED_NAME && (letter = next_letter(&name));)
        folded[length++] = letter;
    folded[length] = '\0';
    return length;
}

/* Insertions, deletions, substitutions and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[LONGEST_SUGGESTED_NAME + 1][LONGEST_SUGGESTED_NAME + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int64_t least = (int64_t)(i + j);
            if (i && j)
                least = npu_min(npu_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                                cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = npu_min(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a_length][b_length];
}

void npu_suggest(npu_suggestion *suggestion, const char *candidate)
{
    char typed[LONGEST_SUGGESTED_NAME + 1], offered[LONGEST_SUGGESTED_NAME + 1];
    size_t typed_length = fold_name(typed, suggestion->typed);
    size_t offered_length = fold_name(offered, candidate);
    size_t distance = edit_distance(typed, typed_length, offered, offered_length);
    bool part = typed_length >= 3 && offered_length >= 3 &&
                (strstr(offered, typed) || strstr(typed, offered));
    bool near = part || distance <= (typed_length + 2) / 3;
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
