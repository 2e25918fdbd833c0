#include "isa/statements.h"

#include <ctype.h>
#include <string.h>

size_t npu_name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] && strchr("_.$\\", text[length])) ||
           (length && text[length] == '@' && text[length - 1] == '\\'))
        length++;
    return length;
}

static bool is_in_line(char character)
{
    return character && character != '\n';
}

/* Up to a separator or a comment that is not within quotes. */
static size_t statement_length(const char *text)
{
    const char *next = text;
    for (bool quoted = false; is_in_line(*next); next++) {
        if (quoted && *next == '\\' && is_in_line(next[1]))
            next++;
        else if (*next == '"')
            quoted = !quoted;
        else if (!quoted && *next == '\'' && is_in_line(next[1]) && next[2] == '\'')
            next += 2;
        else if (!quoted &&
                 (strchr(";#", *next) || (*next == '/' && next[1] && strchr("*/", next[1]))))
            break;
    }
    return (size_t)(next - text);
}

size_t npu_filler_length(const char *text)
{
    if (strncmp(text, "/*", 2) == 0) {
        const char *end = strstr(text + 2, "*/");
        return end ? (size_t)(end - text) + 2 : strlen(text);
    }
    if (*text == '#' || strncmp(text, "//", 2) == 0)
        return strcspn(text, "\n");
    size_t name = npu_name_length(text);
    return text[name] == ':' ? name + 1 : strspn(text, NPU_BLANKS "\n;");
}

/* The length of a comment that starts the text and ends on its line, or 0. */
static size_t inner_comment_length(const char *text)
{
    if (strncmp(text, "/*", 2) != 0)
        return 0;
    for (const char *next = text + 2; is_in_line(*next); next++)
        if (next[0] == '*' && next[1] == '/')
            return (size_t)(next - text) + 2;
    return 0;
}

size_t npu_copy_statement(npu_text *copy, const char *text)
{
    for (const char *next = text;; npu_text_put(copy, " ")) {
        size_t length = statement_length(next), comment = inner_comment_length(next + length);
        npu_text_append(copy, next, length);
        next += length + comment;
        if (!comment)
            return (size_t)(next - text);
    }
}
