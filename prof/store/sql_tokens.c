#include "prof/store/sql_tokens.h"

#include <sqlite3.h>
#include <string.h>

#define DIGITS "0123456789"
#define SPACES " \t\r\n\f"

static bool is_among(char character, const char *set)
{
    return character && strchr(set, character);
}

static const char *after_word(const char *next)
{
    while (is_among(*next, DIGITS "_") || (*next & 0x80) ||
           ((*next | 0x20) >= 'a' && (*next | 0x20) <= 'z'))
        next++;
    return next;
}

static const char *after_blanks(const char *next)
{
    for (;;) {
        next += strspn(next, SPACES);
        const char *close = strncmp(next, "/*", 2) == 0 ? strstr(next + 2, "*/") : NULL;
        if (close)
            next = close + 2;
        else if (strncmp(next, "--", 2) == 0)
            next += strcspn(next, "\n");
        else
            return next;
    }
}

static bool starts_name(const char *next)
{
    int length = (int)(after_word(next) - next);
    return length && !is_among(*next, DIGITS) && !sqlite3_keyword_check(next, length);
}

static const char *after_number(const char *next)
{
    if (sqlite3_strnicmp(next, "0x", 2) == 0)
        return after_word(next);
    next += strspn(next, DIGITS ".");
    if (!is_among(*next, "eE"))
        return next;
    const char *exponent = next + 1 + is_among(next[1], "+-");
    return is_among(*exponent, DIGITS) ? exponent + strspn(exponent, DIGITS) : next;
}

/* NULL if the number that ends there has no unit. Before an operand, % is SQL's remainder. */
static const char *after_unit(const char *number_end)
{
    const char *unit = number_end + strspn(number_end, SPACES);
    if (*unit == '%') {
        const char *next = after_blanks(unit + 1);
        return is_among(*next, DIGITS ".('\"`[") || starts_name(next) ? NULL : unit + 1;
    }
    if (!starts_name(unit))
        return NULL;
    const char *end = after_word(unit);
    if (*end != '/')
        return end;
    int length = (int)(after_word(end + 1) - (end + 1));
    return length && sqlite3_strnicmp(end + 1, "sec", length) == 0 ? end + 1 + length : end;
}

/* Two quotes stand for one. */
static void read_quoted(npu_scope *scope, npu_sql_token *token)
{
    char open = *token->start, close = (char)(open == '[' ? ']' : open);
    npu_text text = {.scope = scope};
    const char *next = token->start + 1;
    for (; *next && (*next != close || (open != '[' && next[1] == close)); next++) {
        next += *next == close;
        npu_text_append(&text, next, 1);
    }
    token->end = next + (*next != '\0');
    if (!*next)
        return;
    token->kind = open == '\''  ? NPU_SQL_STRING
                  : open == '"' ? NPU_SQL_DOUBLE_QUOTED
                                : NPU_SQL_NAME;
    token->text = npu_text_string(&text);
}

static size_t symbol_length(const char *start)
{
    static const char *const long_ones[] = {
        "->>", "->", "||", "<=", ">=", "<>", "!=", "==", "<<", ">>"};
    for (size_t i = 0; i < sizeof long_ones / sizeof *long_ones; i++)
        if (strncmp(start, long_ones[i], strlen(long_ones[i])) == 0)
            return strlen(long_ones[i]);
    return 1;
}

static npu_sql_token read_token(npu_scope *scope, const char *start)
{
    npu_sql_token token = {NPU_SQL_SYMBOL, start, start, NULL};
    if (!*start) {
        token.kind = NPU_SQL_END;
    } else if (is_among(*start, "'\"`[")) {
        read_quoted(scope, &token);
    } else if (is_among(start[*start == '.'], DIGITS)) {
        const char *number_end = after_number(start), *unit_end = after_unit(number_end);
        token.kind = unit_end ? NPU_SQL_QUANTITY : NPU_SQL_NUMBER;
        token.end = unit_end ? unit_end : number_end;
    } else if (after_word(start) > start) {
        token.kind = NPU_SQL_WORD;
        token.end = after_word(start);
    } else {
        token.end = start + symbol_length(start);
    }
    if (!token.text)
        token.text = npu_format(scope, "%.*s", (int)(token.end - start), start);
    return token;
}

npu_sql_token *npu_sql_tokens(npu_scope *scope, const char *source, size_t *count)
{
    NPU_VEC(npu_sql_token) tokens = {0};
    npu_sql_token token = {.end = source};
    do {
        token = read_token(scope, after_blanks(token.end));
        NPU_PUSH(scope, &tokens, token);
    } while (token.kind != NPU_SQL_END);
    *count = tokens.count;
    return tokens.items;
}

bool npu_sql_is(const npu_sql_token *token, const char *choices)
{
    if (token->kind != NPU_SQL_WORD && token->kind != NPU_SQL_SYMBOL)
        return false;
    size_t length = strlen(token->text);
    for (; choices[1]; choices = strchr(choices + 1, ' '))
        if (sqlite3_strnicmp(choices + 1, token->text, (int)length) == 0 &&
            choices[1 + length] == ' ')
            return true;
    return false;
}
