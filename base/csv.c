#include "base/csv.h"

#include <stdint.h>
#include <string.h>

#include "base/encoding.h"
#include "base/file.h"

enum { MOST_BYTES = 4 << 20, MOST_TITLE_LINES = 100 };

typedef struct {
    npu_scope *scope;
    const char *next;
    size_t line;
    char delimiter;
    bool lacks_quote;
} reader;

static bool ends_line(char letter)
{
    return letter == '\n' || letter == '\r' || !letter;
}

/* Of a space, the no-break one included; or 0. */
static size_t space_bytes(const char *text, char delimiter)
{
    if (*text == ' ' || (*text == '\t' && delimiter != '\t'))
        return 1;
    return strncmp(text, "\xC2\xA0", 2) == 0 ? 2 : 0;
}

static const char *read_cell(reader *r)
{
    npu_text cell = {.scope = r->scope};
    size_t kept = 0;
    while (space_bytes(r->next, r->delimiter))
        r->next += space_bytes(r->next, r->delimiter);
    bool quoted = *r->next == '"';
    r->next += quoted;
    while (quoted ? *r->next : *r->next != r->delimiter && !ends_line(*r->next)) {
        size_t space = space_bytes(r->next, r->delimiter);
        if (space) {
            npu_text_repeat(&cell, ' ', cell.size > 0);
            r->next += space;
        } else if (quoted && *r->next == '"' && *++r->next != '"') {
            quoted = false;
        } else {
            r->line += *r->next == '\n';
            npu_text_append(&cell, r->next++, 1);
            kept = cell.size;
        }
    }
    r->lacks_quote |= quoted;
    return npu_format(r->scope, "%.*s", (int)kept, npu_text_string(&cell));
}

static void pass_line(reader *r)
{
    r->next += strcspn(r->next, "\r\n");
    r->next += *r->next == '\r';
    r->next += *r->next == '\n';
    r->line++;
}

/* Without the empty cells at its end. */
static npu_csv_row read_row(reader *r)
{
    npu_csv_row row = {.line = r->line};
    for (bool more = *r->next != '#'; more; r->next += more) {
        const char *cell = read_cell(r);
        NPU_PUSH(r->scope, &row.cells, cell);
        more = *r->next == r->delimiter;
    }
    while (row.cells.count && !*row.cells.items[row.cells.count - 1])
        row.cells.count--;
    pass_line(r);
    return row;
}

size_t npu_csv_column(const npu_csv_row *header, const char *name)
{
    for (size_t i = 0; i < header->cells.count; i++) {
        npu_phrase cell = npu_phrase_of("%s", header->cells.items[i]);
        for (char *bracket = cell.text; (bracket = strpbrk(bracket, "()[]"));)
            *bracket = ' ';
        if (npu_same_name(cell.text, name))
            return i;
    }
    return SIZE_MAX;
}

static npu_csv_row read_header(reader *r, const char *path, const char *heading)
{
    for (; *r->next && r->line <= MOST_TITLE_LINES; pass_line(r)) {
        for (const char *delimiter = ",;\t"; *delimiter; delimiter++) {
            reader trial = {r->scope, r->next, r->line, *delimiter, false};
            npu_csv_row row = read_row(&trial);
            if (row.cells.count > 1 && npu_csv_column(&row, heading) != SIZE_MAX) {
                *r = trial;
                return row;
            }
        }
    }
    npu_throw(r->scope, NPU_ERR_INVALID,
              "%s: found no header; expected a row of columns' names, among them '%s'", path,
              heading);
}

npu_csv npu_csv_load(npu_scope *scope, const char *path, const char *heading)
{
    npu_bytes file;
    npu_file_kind kind = {"a CSV file", MOST_BYTES, NULL};
    npu_check(scope, npu_file_map_as(&file, path, kind, scope->arena, scope->err));
    char *text;
    npu_check_in(
        scope, npu_decode_text(&text, file.data, file.size, "CSV", scope->arena, scope->err), path);
    reader r = {scope, text, .line = 1};
    npu_csv csv = {.header = read_header(&r, path, heading)};
    csv.delimiter = r.delimiter;
    while (*r.next) {
        npu_csv_row row = read_row(&r);
        if (r.lacks_quote)
            npu_throw(scope, NPU_ERR_INVALID, "%s, line %zu: a quote is never closed", path,
                      row.line);
        if (row.cells.count > csv.header.cells.count)
            npu_throw(scope, NPU_ERR_INVALID,
                      "%s, line %zu: found %zu cells under a header of %zu; put a cell that holds "
                      "'%c' in double quotes",
                      path, row.line, row.cells.count, csv.header.cells.count, csv.delimiter);
        if (!row.cells.count)
            continue;
        while (row.cells.count < csv.header.cells.count)
            NPU_PUSH(scope, &row.cells, "");
        NPU_PUSH(scope, &csv.rows, row);
    }
    return csv;
}
