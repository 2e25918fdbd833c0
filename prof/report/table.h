/* Tables for people, as aligned text or Markdown. Whatever a cell holds stays text. */
#ifndef NPU_PROF_REPORT_TABLE_H
#define NPU_PROF_REPORT_TABLE_H

#include <stdint.h>

#include "base/text.h"

typedef enum { NPU_STYLE_TEXT, NPU_STYLE_MARKDOWN } npu_style;

typedef struct {
    npu_scope *scope;
    const char *align;           /* 'l' or 'r' for each column */
    bool headless;               /* otherwise the first row is the header */
    NPU_VEC(const char *) cells; /* row by row */
} npu_table;

/* The headings are separated by '|', and NULL for none. */
npu_table npu_table_new(npu_scope *scope, const char *align, const char *headings);

/* Adds a copy of the next cell; NULL is empty. */
void npu_table_cell(npu_table *table, const char *text);
void npu_table_cellf(npu_table *table, const char *format, ...) NPU_PRINTF(2, 3);

void npu_table_write(npu_text *out, const npu_table *table, npu_style style);
/* Under a title, after an empty line. */
void npu_table_write_section(npu_text *out, const char *title, const npu_table *table,
                             npu_style style);

/* Spells out control characters and stray bytes, and escapes Markdown's punctuation. */
void npu_put_inert(npu_text *out, const char *text, npu_style style);

/* A well-formed text with `mark` in place of all but at most `kept` of its characters, which are at
 * its ends. A number is kept or dropped whole, since part of one would read as another. */
const char *npu_elided(npu_scope *scope, const char *text, size_t kept, const char *mark);

/* At most `width` characters, with "..." in place of the middle. */
const char *npu_shortened(npu_scope *scope, const char *text, size_t width);

#endif
