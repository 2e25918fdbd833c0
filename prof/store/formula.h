/* SQL expressions over the columns of `runs`, worked out for records that are in no store. */
#ifndef NPU_PROF_STORE_FORMULA_H
#define NPU_PROF_STORE_FORMULA_H

#include <sqlite3.h>

#include "prof/record/columns.h"

/* It lasts as long as the scope's arena, and is for one thread at a time. */
typedef struct {
    const char *text;                    /* for people */
    NPU_VEC(const npu_column *) columns; /* that it reads */
    bool is_column;                      /* and nothing more */
    bool divides_whole;                  /* counts are integers, as they are in a store */
    sqlite3_stmt *statement;
} npu_formula;

/* A column, a hardware option's name or an expression such as "fps / area_mm2", in which every
 * number is real. Throws for anything else. */
const npu_formula *npu_read_figure(npu_scope *scope, const char *typed);

/* The same for the SQL of a checked condition, or a part of it. NULL if it needs the store. */
const npu_formula *npu_formula_of_sql(npu_scope *scope, const char *sql, const char *text);

/* NaN for null and for text. */
double npu_formula_value(const npu_formula *formula, const npu_record *record);

/* Whether it is just that column. */
bool npu_formula_is(const npu_formula *formula, const char *column);

#endif
