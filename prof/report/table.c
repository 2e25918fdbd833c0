#include "prof/report/table.h"

#include <stdio.h>

#include "base/math.h"

npu_table npu_table_new(npu_scope *scope, const char *align, const char *headings)
{
    npu_table table = {.scope = scope, .align = align, .headless = !headings};
    for (size_t i = 0; headings && align[i]; i++) {
        size_t length = strcspn(headings, "|");
        npu_table_cellf(&table, "%.*s", (int)length, headings);
        headings += length + (headings[length] == '|');
    }
    return table;
}

void npu_table_cell(npu_table *table, const char *text)
{
    const char *copy = text ? npu_copy(table->scope, text, strlen(text) + 1, 1) : "";
    NPU_PUSH(table->scope, &table->cells, copy);
}

void npu_table_cellf(npu_table *table, const char *format, ...)
{
    npu_text text = {.scope = table->scope};
    va_list args;
    va_start(args, format);
    npu_text_vprintf(&text, format, args);
    va_end(args);
    NPU_PUSH(table->scope, &table->cells, npu_text_string(&text));
}

static bool is_letter_or_digit(char character)
{
    return (character >= '0' && character <= '9') ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

/* "://" and "www." would become links by themselves. An underscore within a word is harmless. */
static bool is_markup(const char *text, size_t at)
{
    if (text[at] == '_')
        return !at || !is_letter_or_digit(text[at - 1]) || !is_letter_or_digit(text[at + 1]);
    if (text[at] == '.')
        return at >= 3 && strncasecmp(text + at - 3, "www", 3) == 0;
    return strchr("\\`*[]<>|~&#$!@", text[at]) || strncmp(text + at, "://", 3) == 0;
}

/* How much of the start is ASCII that needs no escape. */
static size_t inert_length(const char *text, npu_style style)
{
    size_t at = 0;
    while (text[at] >= ' ' && text[at] <= '~' &&
           !(style == NPU_STYLE_MARKDOWN && is_markup(text, at)))
        at++;
    return at;
}

void npu_put_inert(npu_text *out, const char *text, npu_style style)
{
    size_t at = inert_length(text, style);
    npu_text_append(out, text, at);
    while (text[at]) {
        char character[NPU_PRINTABLE_BYTES];
        size_t length = (size_t)npu_printable_character(character, text + at);
        if (style == NPU_STYLE_MARKDOWN && is_markup(text, at))
            npu_text_put(out, "\\");
        npu_text_put(out, character);
        at += length;
    }
}

static bool starts_character(char byte)
{
    return (byte & 0xC0) != 0x80;
}

static size_t character_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

/* Terminals give two columns to the ideographs, kana and hangul from U+3000 to U+D7FF. */
static size_t display_width(const char *text)
{
    size_t width = character_count(text);
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        width += *byte >= 0xE3 && *byte <= 0xED;
    return width;
}

static const char *skip_characters(const char *text, size_t count)
{
    for (; *text; text++)
        if (starts_character(*text) && count-- == 0)
            break;
    return text;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Of one such as -1,024.5e-03 or 25k that starts the text; or 0. */
static size_t number_length(const char *text)
{
    const char *end = text + (*text == '-');
    if (!is_digit(*end))
        return 0;
    for (;; end++) {
        if (*end == 'e' && (end[1] == '-' || end[1] == '+') && is_digit(end[2]))
            end++;
        else if (!is_digit(*end) && !(*end && strchr(".,e", *end) && is_digit(end[1])))
            return (size_t)(end - text) + (*end && strchr("kMGTPE", *end));
    }
}

const char *npu_elided(npu_scope *scope, const char *text, size_t kept, const char *mark)
{
    enum { LONGEST_NUMBER = 32 }; /* more digits are an identifier */
    const char *head_end = skip_characters(text, kept / 2);
    const char *tail = skip_characters(text, character_count(text) - (kept + 1) / 2);
    for (const char *at = text; at < tail;) {
        size_t length = number_length(at);
        if (length <= LONGEST_NUMBER && at < head_end && head_end < at + length)
            head_end = at;
        if (length <= LONGEST_NUMBER && tail < at + length)
            tail = at + length;
        at += length ? length : 1;
    }
    return npu_format(scope, "%.*s%s%s", (int)(head_end - text), text, mark, tail);
}

const char *npu_shortened(npu_scope *scope, const char *text, size_t width)
{
    return text && character_count(text) > width ? npu_elided(scope, text, width - 3, "...") : text;
}

static void write_text_row(npu_text *out, const char *const *cells, const char *align,
                           const size_t *widths)
{
    size_t owed = 0; /* spaces, which are left out at the end of the line */
    for (size_t i = 0; align[i]; i++) {
        size_t padding = widths[i] - display_width(cells[i]);
        owed += 2 + (align[i] == 'r' ? padding : 0);
        if (*cells[i]) {
            npu_text_repeat(out, ' ', owed);
            npu_text_put(out, cells[i]);
            owed = 0;
        }
        owed += align[i] == 'r' ? 0 : padding;
    }
    npu_text_put(out, "\n");
}

static void write_markdown_row(npu_text *out, const char *const *cells, const char *align)
{
    for (size_t i = 0; align[i]; i++)
        npu_text_printf(out, "| %s ", cells ? cells[i] : "");
    npu_text_put(out, "|\n");
}

static void write_markdown(npu_text *out, const npu_table *table, const char *const *cells)
{
    size_t columns = strlen(table->align);
    write_markdown_row(out, table->headless ? NULL : cells, table->align);
    for (size_t i = 0; i < columns; i++)
        npu_text_put(out, table->align[i] == 'r' ? "|--:" : "|---");
    npu_text_put(out, "|\n");
    for (size_t i = table->headless ? 0 : columns; i < table->cells.count; i += columns)
        write_markdown_row(out, cells + i, table->align);
}

void npu_table_write(npu_text *out, const npu_table *table, npu_style style)
{
    size_t columns = strlen(table->align), count = table->cells.count;
    const char **cells = npu_copy(table->scope, table->cells.items, count, sizeof *cells);
    size_t *widths = NPU_NEW(table->scope, size_t, columns);
    for (size_t i = 0; i < count; i++) {
        if (cells[i][inert_length(cells[i], style)]) {
            npu_text cell = {.scope = table->scope};
            npu_put_inert(&cell, cells[i], style);
            cells[i] = cell.data;
        }
        size_t width = display_width(cells[i]);
        widths[i % columns] = width > widths[i % columns] ? width : widths[i % columns];
    }
    if (style == NPU_STYLE_MARKDOWN)
        write_markdown(out, table, cells);
    else
        for (size_t i = 0; i < count; i += columns)
            write_text_row(out, cells + i, table->align, widths);
}

void npu_table_write_section(npu_text *out, const char *title, const npu_table *table,
                             npu_style style)
{
    npu_text_printf(out, style == NPU_STYLE_MARKDOWN ? "\n### %s\n\n" : "\n%s\n", title);
    npu_table_write(out, table, style);
}
