/* Reading tables that people type or spreadsheets save. */
#ifndef NPU_BASE_CSV_H
#define NPU_BASE_CSV_H

#include "base/text.h"

typedef struct {
    size_t line; /* counted from 1 */
    npu_string_list cells;
} npu_csv_row;

typedef struct {
    char delimiter;
    npu_csv_row header;
    NPU_VEC(npu_csv_row) rows; /* each has as many cells as the header */
} npu_csv;

/* The header is the first row with a cell called `heading`, between commas, semicolons or tabs.
 * Empty rows and those that start with # are passed over, and so are spaces around a cell. */
npu_csv npu_csv_load(npu_scope *scope, const char *path, const char *heading);

/* Names match as in npu_same_name, and brackets do not count. SIZE_MAX if there is none. */
size_t npu_csv_column(const npu_csv_row *header, const char *name);

#endif
