#include "prof/store/condition.h"

#include <ctype.h>
#include <sqlite3.h>
#include <string.h>

#include "prof/record/columns.h"
#include "prof/store/sql_tokens.h"

enum { MOST_DEPTH = 200 };

#define EQUALITIES " = == != <> IS "
#define ORDERINGS " < <= > >= "
#define PATTERNS " LIKE GLOB REGEXP MATCH ESCAPE "
#define ARITHMETIC " + - * / % & | << >> "
#define CLAUSES " , SELECT DISTINCT ALL FROM WHERE HAVING ON BY AS LIMIT OFFSET VALUES EXISTS "
#define TEXT_FUNCTIONS                                                                             \
    " CHAR DATE DATETIME FORMAT GROUP_CONCAT HEX LOWER LTRIM PRINTF QUOTE REPLACE RTRIM STRFTIME " \
    "SUBSTR SUBSTRING TIME TRIM TYPEOF UPPER CONCAT CONCAT_WS "
/* These give one of their arguments, and those take only numbers. */
#define CHOOSING_FUNCTIONS " MIN MAX COALESCE IFNULL NULLIF IIF "
#define NUMBER_FUNCTIONS " ABS ROUND CEIL FLOOR SQRT POW POWER MOD EXP LN LOG LOG2 LOG10 "

/* What has been learnt of a token. */
typedef struct {
    const npu_column *column; /* that it names */
    const char *sql;          /* that takes its place; or NULL */
    bool is_settled;          /* by the comparison that it is in */
} meaning;

typedef struct {
    npu_scope *scope;
    npu_sql_token *tokens;
    meaning *meanings;
    size_t next, depth;
    const char *fault;
} reader;

typedef enum { UNKNOWN, TRUTH, NUMBER, TEXT } value_type;

typedef struct operand {
    value_type type;
    size_t first, end;     /* its tokens, without outer brackets */
    struct operand *parts; /* of a row, such as (model, tag) */
    size_t part_count;
} operand;

static void complain(reader *r, const char *fault)
{
    r->fault = r->fault ? r->fault : fault;
}

static const char *as_typed(const reader *r, operand value)
{
    const char *start = r->tokens[value.first].start;
    const char *end = value.end > value.first ? r->tokens[value.end - 1].end : start;
    return npu_format(r->scope, "%.*s", (int)(end - start), start);
}

static bool at(const reader *r, const char *choices)
{
    return npu_sql_is(&r->tokens[r->next], choices);
}

static bool take(reader *r, const char *choices)
{
    bool found = at(r, choices);
    r->next += found;
    return found;
}

static bool is_only(const reader *r, operand value, npu_sql_token_kind kind)
{
    return value.end == value.first + 1 && r->tokens[value.first].kind == kind;
}

static const npu_column *only_column(const reader *r, operand value)
{
    return value.end == value.first + 1 ? r->meanings[value.first].column : NULL;
}

/* A subquery may name the columns of the other views. */
static const npu_column *column_named(const char *name)
{
    static const npu_column others[] = {{"id", "", .type = NPU_COLUMN_COUNT},
                                        {"run_id", "", .type = NPU_COLUMN_COUNT},
                                        {"error", "", .type = NPU_COLUMN_TEXT}};
    const npu_columns views[] = {
        npu_run_columns,   npu_region_columns,
        npu_line_columns,  npu_option_columns,
        npu_step_columns,  npu_token_columns,
        npu_entry_columns, {others, .count = sizeof others / sizeof *others}};
    for (size_t view = 0; view < sizeof views / sizeof *views; view++)
        for (size_t i = 0; i < views[view].count; i++)
            if (sqlite3_stricmp(views[view].items[i].name, name) == 0)
                return &views[view].items[i];
    return NULL;
}

/* ---- Types ---- */

static bool is_numeric(operand value)
{
    return value.type == NUMBER || value.type == TRUTH;
}

static bool is_quoted(const reader *r, operand value)
{
    return is_only(r, value, NPU_SQL_STRING) ||
           (is_only(r, value, NPU_SQL_DOUBLE_QUOTED) && !only_column(r, value));
}

/* Makes '4MB' mean 4MB, and '500' 500. */
static void unquote_number(reader *r, operand *value)
{
    double number;
    npu_sql_token *token = &r->tokens[value->first];
    if (is_quoted(r, *value) && npu_read_real(token->text, &number)) {
        token->kind = NPU_SQL_QUANTITY;
        value->type = NUMBER;
    }
}

static void need_number(reader *r, operand *value)
{
    unquote_number(r, value);
    if (is_only(r, *value, NPU_SQL_STRING))
        complain(r, npu_format(r->scope, "%s is text; expected a number", as_typed(r, *value)));
}

static void need_text(reader *r, operand *value)
{
    if (is_quoted(r, *value)) {
        r->tokens[value->first].kind = NPU_SQL_STRING;
        value->type = TEXT;
    }
}

/* "fps" alone is what the shell leaves of `fps > 5`, and "2" is the end of `x = 1 OR 2`. */
static void need_truth(reader *r, operand value)
{
    if (value.type == TEXT || value.type == NUMBER)
        complain(r, npu_format(r->scope, "%s is not a condition; compare it with something",
                               as_typed(r, value)));
}

/* As text, "28nm" comes before "7nm". */
static void read_node_as_number(reader *r, operand *node, operand other)
{
    const npu_column *column = only_column(r, *node);
    if (!column || strcmp(column->name, "process_node") != 0 ||
        !(is_numeric(other) || is_quoted(r, other)))
        return;
    r->meanings[node->first] = (meaning){column_named("process_nm"), "process_nm", false};
    node->type = NUMBER;
}

static void fit_to(reader *r, operand *value, operand other, bool is_ordered)
{
    if (is_numeric(other))
        unquote_number(r, value);
    else if (other.type == TEXT && !is_quoted(r, other))
        need_text(r, value);
    /* SQLite turns the 5 of `tag = 5` into text. */
    bool is_label = !is_ordered && only_column(r, *value) && is_only(r, other, NPU_SQL_NUMBER);
    if (value->type == TEXT && is_numeric(other) && !is_label)
        complain(r, npu_format(r->scope, "%s is text, and %s is a number", as_typed(r, *value),
                               as_typed(r, other)));
}

/* Whether it is the start of a time as the store writes one. */
static bool is_date(const char *text)
{
    static const char FORM[] = "0000-00-00T00:00:00Z";
    size_t i = 0;
    for (; text[i] && FORM[i]; i++)
        if (FORM[i] == '0' ? !isdigit((unsigned char)text[i]) : text[i] != FORM[i])
            return false;
    return !text[i] && i >= strlen("0000") && FORM[i] != '0';
}

/* Times are compared as text, so any other form would choose all runs or none. */
static void need_date(reader *r, operand time, operand other)
{
    const npu_column *column = only_column(r, time);
    if (!column || strcmp(column->name, "created") != 0 || !is_quoted(r, other))
        return;
    char *text = npu_format(r->scope, "%s", r->tokens[other.first].text);
    if (strchr(text, ' '))
        *strchr(text, ' ') = 'T';
    r->tokens[other.first].text = text;
    if (!is_date(text))
        complain(r,
                 npu_format(r->scope, "%s is no date; expected '2026-01-31' or '2026-01-31 14:30'",
                            as_typed(r, other)));
}

static void match(reader *r, operand *a, operand *b, bool is_ordered)
{
    need_date(r, *a, *b);
    need_date(r, *b, *a);
    for (size_t i = 0; i < a->part_count && i < b->part_count; i++)
        match(r, &a->parts[i], &b->parts[i], is_ordered);
    read_node_as_number(r, a, *b);
    read_node_as_number(r, b, *a);
    fit_to(r, a, *b, is_ordered);
    fit_to(r, b, *a, is_ordered);
}

/* One more of the values from which CASE, max and the like choose. */
static void add_choice(reader *r, operand *chosen, operand choice)
{
    if (chosen->type != UNKNOWN)
        match(r, chosen, &choice, true);
    if (choice.type != UNKNOWN)
        *chosen = choice;
}

/* ---- Units ---- */

/* To the unit of the columns among tokens `first` up to `end` that it suits. */
static void convert(reader *r, size_t place, size_t first, size_t end)
{
    const char *typed = r->tokens[place].text, *unsuited = NULL;
    const npu_column *suited = NULL;
    npu_error err;
    double value = 0, other;
    bool is_plain = npu_quantity_parse(&value, NPU_QUANTITY_COUNT, typed, &err) == NPU_OK;
    for (size_t i = first; i < end && !is_plain; i++) {
        const npu_column *column = r->meanings[i].column;
        if (!column || r->meanings[i].is_settled)
            continue;
        if (npu_quantity_parse(&other, npu_column_quantity(column), typed, &err) != NPU_OK) {
            unsuited = npu_format(r->scope, "for %s: %s", column->name, err.message);
            continue;
        }
        if (suited && other != value)
            complain(r, npu_format(r->scope, "%s could be in the unit of %s or of %s", typed,
                                   suited->name, column->name));
        suited = column;
        value = other;
    }
    if (!is_plain && !suited)
        complain(r, unsuited ? unsuited
                             : npu_format(r->scope, "%s is compared with no column", typed));
    r->meanings[place].sql = npu_format(r->scope, " %s ", npu_real_text(value).text);
}

/* Ends a comparison, whose columns then say nothing of the units around it. */
static void settle(reader *r, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (r->tokens[i].kind == NPU_SQL_QUANTITY && !r->meanings[i].sql)
            convert(r, i, first, end);
    for (size_t i = first; i < end; i++)
        r->meanings[i].is_settled = true;
}

/* ---- Grammar. It passes over what it does not know, and always moves on. ---- */

static operand read_expression(reader *r);

typedef NPU_VEC(operand) operands;

/* A list or a subquery, after its opening bracket. Gives the values that it lists or selects. */
static operands read_list(reader *r)
{
    operands listed = {0};
    bool is_listing = true;
    while (r->tokens[r->next].kind != NPU_SQL_END && !take(r, " ) ")) {
        bool is_filter = at(r, " WHERE HAVING ON ");
        is_listing &= !at(r, " FROM WHERE AS ");
        if (take(r, CLAUSES) && !is_filter)
            continue;
        operand value = read_expression(r);
        if (is_filter)
            need_truth(r, value);
        else if (is_listing)
            NPU_PUSH(r->scope, &listed, value);
    }
    return listed;
}

static value_type read_call(reader *r, const npu_sql_token *name)
{
    operands arguments = read_list(r);
    if (npu_sql_is(name, " CAST "))
        return npu_sql_is(&r->tokens[r->next - 2], " TEXT CHAR VARCHAR ") ? TEXT : NUMBER;
    if (npu_sql_is(name, " EXISTS LIKE GLOB "))
        return TRUTH;
    bool chooses = npu_sql_is(name, CHOOSING_FUNCTIONS);
    operand chosen = {.type = UNKNOWN};
    for (size_t i = npu_sql_is(name, " IIF "); i < arguments.count; i++) {
        if (chooses)
            add_choice(r, &chosen, arguments.items[i]);
        else if (npu_sql_is(name, NUMBER_FUNCTIONS))
            need_number(r, &arguments.items[i]);
    }
    /* These two also serve as tests: `instr(notices, 'x')`. */
    return chooses                                        ? chosen.type
           : npu_sql_is(name, TEXT_FUNCTIONS)             ? TEXT
           : npu_sql_is(name, " INSTR LENGTH ")           ? TRUTH
           : npu_sql_is(name, " JSON_EXTRACT JSON_TYPE ") ? UNKNOWN
                                                          : NUMBER;
}

static value_type read_case(reader *r)
{
    bool has_subject = !at(r, " WHEN ");
    operand subject = has_subject ? read_expression(r) : (operand){.type = UNKNOWN},
            chosen = {.type = UNKNOWN};
    while (take(r, " WHEN ")) {
        operand test = read_expression(r);
        if (has_subject)
            match(r, &subject, &test, false);
        else
            need_truth(r, test);
        if (take(r, " THEN "))
            add_choice(r, &chosen, read_expression(r));
    }
    if (take(r, " ELSE "))
        add_choice(r, &chosen, read_expression(r));
    take(r, " END ");
    return chosen.type;
}

static operand read_name(reader *r, size_t place)
{
    while (at(r, " . ") && r->tokens[r->next + 1].kind != NPU_SQL_END) {
        place = r->next + 1;
        r->next += 2;
    }
    const npu_column *column = r->meanings[place].column = column_named(r->tokens[place].text);
    value_type type = !column                              ? UNKNOWN
                      : column->type == NPU_COLUMN_FLAG    ? TRUTH
                      : column->type == NPU_COLUMN_TEXT    ? TEXT
                      : column->type == NPU_COLUMN_STRINGS ? TEXT
                                                           : NUMBER;
    return (operand){type, place, .end = r->next};
}

static operand read_primary(reader *r)
{
    size_t first = r->next;
    const npu_sql_token *token = &r->tokens[first];
    if (token->kind == NPU_SQL_END || at(r, " ) "))
        return (operand){UNKNOWN, first, .end = first};
    r->next++;
    value_type type = UNKNOWN;
    if (npu_sql_is(token, " ( ")) {
        operands listed = read_list(r);
        return listed.count == 1 ? listed.items[0]
                                 : (operand){UNKNOWN, first, r->next, listed.items, listed.count};
    }
    if (npu_sql_is(token, " CASE ")) {
        type = read_case(r);
    } else if (token->kind == NPU_SQL_WORD && take(r, " ( ")) {
        type = read_call(r, token);
    } else if (token->kind == NPU_SQL_NUMBER || token->kind == NPU_SQL_QUANTITY) {
        type = NUMBER;
    } else if (token->kind == NPU_SQL_STRING) {
        type = TEXT;
    } else if (token->kind != NPU_SQL_SYMBOL) {
        return read_name(r, first);
    } else if (npu_sql_is(token, " ? $ : @ ")) {
        complain(r, npu_format(r->scope, "%s starts a parameter, which has no value", token->text));
    }
    return (operand){type, first, .end = r->next};
}

static operand read_term(reader *r)
{
    size_t first = r->next;
    while (take(r, " - + ~ "))
        continue;
    bool is_signed = r->next > first;
    operand value = read_primary(r);
    if (take(r, " COLLATE "))
        read_primary(r);
    if (!is_signed)
        return value;
    need_number(r, &value);
    return (operand){NUMBER, first, .end = r->next};
}

static operand read_joined(reader *r)
{
    size_t first = r->next;
    operand value = read_term(r);
    while (at(r, " || -> ->> ")) {
        value_type type = at(r, " ->> ") ? UNKNOWN : TEXT;
        r->next++;
        read_term(r);
        value = (operand){type, first, .end = r->next};
    }
    return value;
}

static operand read_sum(reader *r)
{
    size_t first = r->next;
    operand value = read_joined(r);
    while (take(r, ARITHMETIC)) {
        operand right = read_joined(r);
        need_number(r, &value);
        need_number(r, &right);
        value = (operand){NUMBER, first, .end = r->next};
    }
    return value;
}

static void read_matching(reader *r, operand *left, bool is_ordered)
{
    operand right = read_sum(r);
    match(r, left, &right, is_ordered);
}

/* As in `'fps' > '5'`, which holds for all runs or for none. */
static void refuse_only_text(reader *r, size_t first)
{
    const npu_sql_token *text = NULL;
    for (const npu_sql_token *token = r->tokens + first; token < r->tokens + r->next; token++) {
        if (r->meanings[token - r->tokens].column)
            return;
        if (token->kind == NPU_SQL_STRING && !text && column_named(token->text))
            text = token;
    }
    if (text)
        complain(r,
                 npu_format(r->scope, "'%s' is text; write the column without quotes", text->text));
}

/* What follows `left` in a comparison. False if nothing does. */
static bool read_test(reader *r, operand *left)
{
    if (at(r, " NOT ") && npu_sql_is(&r->tokens[r->next + 1], " BETWEEN IN NULL" PATTERNS))
        r->next++;
    if (take(r, ORDERINGS)) {
        read_matching(r, left, true);
    } else if (take(r, EQUALITIES)) {
        while (take(r, " NOT DISTINCT FROM "))
            continue;
        read_matching(r, left, false);
    } else if (take(r, " BETWEEN ")) {
        read_matching(r, left, true);
        if (take(r, " AND "))
            read_matching(r, left, true);
    } else if (take(r, " IN ")) {
        operands listed = take(r, " ( ") ? read_list(r) : (operands){0};
        for (size_t i = 0; i < listed.count; i++)
            match(r, left, &listed.items[i], false);
    } else if (at(r, PATTERNS)) {
        while (take(r, PATTERNS)) {
            operand pattern = read_sum(r);
            need_text(r, &pattern);
        }
    } else {
        return take(r, " ISNULL NOTNULL NULL ");
    }
    return true;
}

static operand read_comparison(reader *r)
{
    size_t first = r->next;
    operand value = read_sum(r);
    while (read_test(r, &value)) {
        refuse_only_text(r, first);
        settle(r, first, r->next);
        value = (operand){TRUTH, first, .end = r->next};
        if (at(r, ORDERINGS "= == != <> "))
            complain(r, "SQL does not chain comparisons; join them with AND, or use BETWEEN");
    }
    return value;
}

static operand read_expression(reader *r)
{
    if (++r->depth > MOST_DEPTH)
        npu_throw(r->scope, NPU_ERR_INVALID, "the condition is nested too deeply");
    size_t first = r->next;
    operand value;
    bool is_logic = false;
    do {
        while (take(r, " NOT "))
            is_logic = true;
        value = read_comparison(r);
        is_logic |= at(r, " AND OR ");
        if (is_logic)
            need_truth(r, value);
    } while (take(r, " AND OR "));
    r->depth--;
    return is_logic ? (operand){TRUTH, first, .end = r->next} : value;
}

static void put_quoted(npu_text *sql, const char *text, char quote)
{
    npu_text_repeat(sql, quote, 1);
    for (; *text; text++)
        npu_text_repeat(sql, *text, *text == quote ? 2 : 1);
    npu_text_repeat(sql, quote, 1);
}

/* SQLite never takes a name in backticks for text. */
static const char *write_sql(const reader *r, const char *typed)
{
    npu_text sql = {.scope = r->scope};
    for (size_t i = 0;; i++) {
        const npu_sql_token *token = &r->tokens[i];
        npu_text_append(&sql, typed, (size_t)(token->start - typed));
        typed = token->end;
        if (token->kind == NPU_SQL_END)
            return npu_text_string(&sql);
        if (r->meanings[i].sql)
            npu_text_put(&sql, r->meanings[i].sql);
        else if (token->kind == NPU_SQL_DOUBLE_QUOTED || token->kind == NPU_SQL_STRING)
            put_quoted(&sql, token->text, token->kind == NPU_SQL_STRING ? '\'' : '`');
        else
            npu_text_append(&sql, token->start, (size_t)(token->end - token->start));
    }
}

npu_condition npu_read_condition(npu_scope *scope, const char *typed)
{
    size_t count;
    reader r = {scope, .tokens = npu_sql_tokens(scope, typed, &count)};
    r.meanings = NPU_NEW(scope, meaning, count);
    operand whole = read_expression(&r);
    /* "1" is a way to say all. */
    if (!is_only(&r, whole, NPU_SQL_NUMBER))
        need_truth(&r, whole);
    if (r.next + 1 < count)
        complain(&r, npu_format(scope, "cannot check what follows %s", as_typed(&r, whole)));
    settle(&r, 0, count);
    return (npu_condition){write_sql(&r, typed), r.fault};
}
