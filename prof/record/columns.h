/* A record's fields by name. The store, JSON and CSV all derive from these tables. */
#ifndef NPU_PROF_RECORD_COLUMNS_H
#define NPU_PROF_RECORD_COLUMNS_H

#include "base/units.h"
#include "prof/record/record.h"

typedef enum {
    NPU_COLUMN_TEXT,    /* const char *; NULL is null */
    NPU_COLUMN_COUNT,   /* 64 bits, and not negative */
    NPU_COLUMN_REAL,    /* double; NaN is null */
    NPU_COLUMN_FLAG,    /* bool */
    NPU_COLUMN_STRINGS, /* npu_strings; a JSON array where it has to be text */
} npu_column_type;

typedef struct {
    const char *name;  /* in SQL and CSV */
    const char *group; /* the JSON object that holds it, or "" */
    const char *key;   /* in that object */
    npu_column_type type;
    size_t offset;
    bool negated;       /* a flag whose field says the opposite */
    bool of_generation; /* a number that other runs lack, so that 0 is null */
    bool of_workload;   /* one that is null for other runs */
} npu_column;

typedef struct {
    const npu_column *items;
    size_t count;
    size_t row_size;
} npu_columns;

/* Of npu_record, npu_region_record and npu_port_record. The first two are the views' columns in
 * order, after `id` and `run_id`. Scripts rely on the names, so add but never rename. */
extern const npu_columns npu_run_columns, npu_region_columns, npu_port_columns;
/* Of npu_line_record: the view `source_lines`. */
extern const npu_columns npu_line_columns;
/* Of npu_option_record: the view `run_options`. */
extern const npu_columns npu_option_columns;
/* Of npu_step_record and npu_token_record: the views `steps` and `tokens`. */
extern const npu_columns npu_step_columns, npu_token_columns;
/* Of npu_entry_record: the view `workload_models`. */
extern const npu_columns npu_entry_columns;

#define NPU_FIELD(type, row, column) (*(type *)((char *)(row) + (column)->offset))

/* NULL if there is none. */
const npu_column *npu_column_find(const npu_columns *columns, const char *name);

/* What a column of numbers measures, which the end of its name tells. */
npu_quantity npu_column_quantity(const npu_column *column);

/* NaN for text and for null. */
double npu_column_number(const npu_column *column, const void *row);

/* Of a column of numbers. */
bool npu_column_is_null(const npu_column *column, const void *row);

/* A JSON array on one line. */
const char *npu_strings_json(npu_scope *scope, npu_strings strings);

#endif
