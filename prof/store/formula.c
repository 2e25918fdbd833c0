#include "prof/store/formula.h"

#include <math.h>
#include <string.h>

#include "prof/record/labels.h"
#include "prof/store/condition.h"
#include "prof/store/database.h"
#include "prof/store/rows.h"
#include "prof/store/sql_tokens.h"

static void close_database(void *db)
{
    sqlite3_close_v2(db);
}

static void add_column(npu_scope *scope, npu_formula *formula, const char *name)
{
    for (size_t i = 0; i < formula->columns.count; i++)
        if (sqlite3_stricmp(formula->columns.items[i]->name, name) == 0)
            return;
    for (size_t i = 0; i < npu_run_columns.count; i++)
        if (sqlite3_stricmp(npu_run_columns.items[i].name, name) == 0)
            NPU_PUSH(scope, &formula->columns, &npu_run_columns.items[i]);
}

typedef struct {
    npu_formula *formula;
    const char *sql;
} preparation;

/* The expression reads a row of parameters, which are cast so that text compares as a store's. */
static void prepare(npu_scope *scope, void *user)
{
    const preparation *job = user;
    npu_formula *formula = job->formula;
    size_t count;
    const npu_sql_token *tokens = npu_sql_tokens(scope, job->sql, &count);
    for (size_t i = 0; i < count; i++)
        if (tokens[i].kind == NPU_SQL_WORD || tokens[i].kind == NPU_SQL_NAME)
            add_column(scope, formula, tokens[i].text);
    formula->is_column = count == 2 && formula->columns.count == 1;
    npu_text sql = {.scope = scope};
    npu_text_printf(&sql, "SELECT (%s\n) FROM (SELECT 0", job->sql);
    for (size_t i = 0; i < formula->columns.count; i++) {
        const npu_column *column = formula->columns.items[i];
        npu_text_printf(&sql, ", %s AS %s",
                        column->type == NPU_COLUMN_TEXT ? "CAST(? AS TEXT)" : "?", column->name);
    }
    npu_text_put(&sql, ")");
    sqlite3 *db;
    npu_check(scope, npu_database_open_temporary(&db, scope->err));
    if (!npu_arena_defer(scope->arena, close_database, db))
        npu_throw_memory(scope);
    formula->statement = npu_sql_prepare(scope, db, sql.data);
}

static npu_formula *try_formula(npu_scope *scope, const char *sql, const char *text)
{
    preparation job = {NPU_NEW(scope, npu_formula, 1), sql};
    job.formula->text = text;
    npu_status status = npu_scope_try(scope, prepare, &job);
    if (status == NPU_ERR_HOST)
        npu_check(scope, status);
    return status == NPU_OK ? job.formula : NULL;
}

const npu_formula *npu_formula_of_sql(npu_scope *scope, const char *sql, const char *text)
{
    npu_formula *formula = try_formula(scope, sql, text);
    for (size_t i = 0; formula && i < formula->columns.count; i++)
        if (formula->columns.items[i]->type == NPU_COLUMN_STRINGS)
            return NULL;
    if (formula)
        formula->divides_whole = true;
    return formula;
}

/* So that 1/2 is a half. */
static const char *with_real_numbers(npu_scope *scope, const char *sql)
{
    size_t count;
    const npu_sql_token *tokens = npu_sql_tokens(scope, sql, &count);
    npu_text real = {.scope = scope};
    for (size_t i = 0; i + 1 < count; i++) {
        int length = (int)(tokens[i].end - tokens[i].start);
        bool is_whole = (int)strspn(tokens[i].start, "0123456789") == length;
        npu_text_printf(&real, "%.*s%s%s", length, tokens[i].start, is_whole ? ".0" : "",
                        tokens[i].end == tokens[i + 1].start ? "" : " ");
    }
    return npu_text_string(&real);
}

const npu_formula *npu_read_figure(npu_scope *scope, const char *typed)
{
    static const char test[] = "\n) IS NULL";
    if (npu_is_column_name(typed))
        typed = npu_column_meant(scope, typed);
    npu_condition condition = npu_read_condition(scope, npu_format(scope, "(%s%s", typed, test));
    const char *sql = npu_format(scope, "%.*s", (int)(strlen(condition.sql) - strlen(test) - 1),
                                 condition.sql + 1);
    const npu_formula *formula =
        try_formula(scope, with_real_numbers(scope, sql), npu_format(scope, "%s", typed));
    if (!formula || condition.fault)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "in \"%.200s\": %s; expected a column, or an expression such as \"fps / area_mm2\"",
            typed, formula ? condition.fault : npu_format(scope, "%s", scope->err->message));
    return formula;
}

static void bind_column(const npu_formula *formula, int place, const npu_record *record)
{
    const npu_column *column = formula->columns.items[place];
    double number = npu_column_number(column, record);
    if (column->type == NPU_COLUMN_TEXT)
        sqlite3_bind_text(formula->statement, place + 1,
                          NPU_FIELD(const char *const, record, column), -1, SQLITE_STATIC);
    else if (formula->divides_whole && column->type != NPU_COLUMN_REAL && !isnan(number))
        sqlite3_bind_int64(formula->statement, place + 1, (int64_t)number);
    else
        sqlite3_bind_double(formula->statement, place + 1, number);
}

double npu_formula_value(const npu_formula *formula, const npu_record *record)
{
    if (formula->is_column)
        return npu_column_number(formula->columns.items[0], record);
    for (size_t i = 0; i < formula->columns.count; i++)
        bind_column(formula, (int)i, record);
    int type = sqlite3_step(formula->statement) == SQLITE_ROW
                   ? sqlite3_column_type(formula->statement, 0)
                   : SQLITE_NULL;
    double value = type == SQLITE_INTEGER || type == SQLITE_FLOAT
                       ? sqlite3_column_double(formula->statement, 0)
                       : NAN;
    sqlite3_reset(formula->statement);
    return value;
}

bool npu_formula_is(const npu_formula *formula, const char *column)
{
    return formula && formula->is_column && strcmp(formula->columns.items[0]->name, column) == 0;
}
