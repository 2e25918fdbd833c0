#include <inttypes.h>
#include <string.h>

#include "prof/record/columns.h"
#include "prof/report/report.h"

/* A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text. */
void npu_csv_put_text(npu_text *out, const char *text)
{
    npu_text cell = {.scope = out->scope};
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@", first))
        npu_text_put(&cell, "'");
    npu_put_inert(&cell, text, NPU_STYLE_TEXT);
    const char *next = npu_text_string(&cell);
    bool quoted = strpbrk(next, ",;\"") != NULL;
    npu_text_put(out, quoted ? "\"" : "");
    for (; *next; next++)
        npu_text_repeat(out, *next, *next == '"' ? 2 : 1);
    npu_text_put(out, quoted ? "\"" : "");
}

static void write_field(npu_text *out, const npu_column *column, const void *row)
{
    if (column->type == NPU_COLUMN_TEXT) {
        const char *text = NPU_FIELD(const char *const, row, column);
        npu_csv_put_text(out, text ? text : "");
    } else if (column->type == NPU_COLUMN_STRINGS) {
        npu_csv_put_text(out,
                         npu_strings_json(out->scope, NPU_FIELD(const npu_strings, row, column)));
    } else if (npu_column_is_null(column, row)) {
        return;
    } else if (column->type == NPU_COLUMN_COUNT) {
        npu_text_printf(out, "%" PRIu64, NPU_FIELD(const uint64_t, row, column));
    } else {
        npu_text_put(out, npu_real_text(npu_column_number(column, row)).text);
    }
}

static void write_row(npu_text *out, uint64_t id, const npu_columns *columns, const void *row)
{
    if (id)
        npu_text_printf(out, "%" PRIu64, id);
    for (size_t i = 0; i < columns->count; i++) {
        npu_text_put(out, ",");
        write_field(out, &columns->items[i], row);
    }
    npu_text_put(out, "\n");
}

void npu_report_csv(npu_text *out, const npu_record *const *records, size_t count, bool header,
                    bool regions)
{
    const npu_columns *columns = regions ? &npu_region_columns : &npu_run_columns;
    if (header) {
        npu_text_put(out, regions ? "run_id" : "id");
        for (size_t i = 0; i < columns->count; i++)
            npu_text_printf(out, ",%s", columns->items[i].name);
        npu_text_put(out, "\n");
    }
    for (size_t i = 0; i < count; i++) {
        const npu_record *record = records[i];
        if (!regions && !record->error)
            write_row(out, record->id, columns, record);
        for (size_t j = 0; regions && j < record->region_count; j++)
            write_row(out, record->id, columns, &record->regions[j]);
    }
}
