#include "prof/report/kernel_profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "prof/report/numbers.h"

enum { NAME_WIDTH = 36 };

static int compare_places(const void *left, const void *right)
{
    const npu_line_record *a = left, *b = right;
    int order = strcmp(a->function, b->function);
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static int compare_cycles(const void *left, const void *right)
{
    const npu_line_record *a = left, *b = right;
    if (a->counts.cycles == b->counts.cycles)
        return compare_places(a, b);
    return a->counts.cycles > b->counts.cycles ? -1 : 1;
}

static void add_counts(npu_kernel_counts *sum, const npu_kernel_counts *more)
{
    sum->cycles += more->cycles;
    sum->instructions += more->instructions;
    sum->active_items += more->active_items;
    sum->masked_items += more->masked_items;
    sum->conflict_cycles += more->conflict_cycles;
    sum->requests += more->requests;
    sum->excess_requests += more->excess_requests;
}

/* Returns how many rows are left. */
static size_t sum_by_place(npu_line_record *rows, size_t count)
{
    size_t kept = 0;
    qsort(rows, count, sizeof *rows, compare_places);
    for (size_t i = 0; i < count; i++) {
        if (kept && compare_places(&rows[kept - 1], &rows[i]) == 0)
            add_counts(&rows[kept - 1].counts, &rows[i].counts);
        else
            rows[kept++] = rows[i];
    }
    qsort(rows, kept, sizeof *rows, compare_cycles);
    return kept;
}

void npu_record_set_lines(npu_scope *scope, npu_record *record, const npu_line_record *lines,
                          size_t count)
{
    record->lines = npu_copy(scope, lines, count, sizeof *lines);
    record->line_count = sum_by_place(record->lines, count);
    for (npu_line_record *row = record->lines; row < record->lines + record->line_count; row++) {
        row->function = npu_valid_utf8(scope, row->function);
        row->file = npu_valid_utf8(scope, row->file);
    }
}

npu_line_record *npu_record_functions(npu_scope *scope, const npu_record *record, size_t *count)
{
    npu_line_record *rows = NPU_NEW(scope, npu_line_record, record->line_count);
    for (size_t i = 0; i < record->line_count; i++)
        rows[i] = (npu_line_record){npu_or_empty(record->lines[i].function), "", 0,
                                    record->lines[i].counts};
    *count = sum_by_place(rows, record->line_count);
    return rows;
}

static void put_share(npu_table *table, uint64_t part, uint64_t whole)
{
    npu_table_cellf(table, "%.1f%%", whole ? 100.0 * (double)part / (double)whole : 0);
}

static void put_place(npu_table *table, const npu_line_record *row, bool by_line)
{
    const char *function = *npu_or_empty(row->function) ? row->function : "(unknown)";
    const char *file = npu_shortened(table->scope, npu_or_empty(row->file), NAME_WIDTH);
    function = npu_shortened(table->scope, function, NAME_WIDTH);
    if (by_line && row->line)
        npu_table_cellf(table, "%s:%" PRIu64 " %s", file, row->line, function);
    else
        npu_table_cell(table, function);
}

npu_table npu_kernel_table(npu_scope *scope, const npu_line_record *rows, size_t count,
                           size_t shown, bool by_line)
{
    const char *headings =
        npu_format(scope, "%s|Cycles|Share|Instructions|Diverged|Conflicts|Requests|Uncoalesced",
                   by_line ? "Line" : "Function");
    npu_table table = npu_table_new(scope, "lrrrrrrr", headings);
    uint64_t cycles = 0;
    for (size_t i = 0; i < count; i++)
        cycles += rows[i].counts.cycles;
    for (size_t i = 0; i < count && i < shown; i++) {
        const npu_kernel_counts *counts = &rows[i].counts;
        put_place(&table, &rows[i], by_line);
        npu_table_cell(&table, npu_count_text(counts->cycles).text);
        put_share(&table, counts->cycles, cycles);
        npu_table_cell(&table, npu_count_text(counts->instructions).text);
        put_share(&table, counts->masked_items, counts->masked_items + counts->active_items);
        npu_table_cell(&table, npu_count_text(counts->conflict_cycles).text);
        npu_table_cell(&table, npu_count_text(counts->requests).text);
        npu_table_cell(&table, npu_count_text(counts->excess_requests).text);
    }
    return table;
}
