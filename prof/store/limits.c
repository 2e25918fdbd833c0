#include "prof/store/limits.h"

#include <math.h>
#include <string.h>

#include "prof/store/condition.h"
#include "prof/store/sql_tokens.h"

/* What a limit that has no amount counts as. */
#define PLAIN_EXCESS 0.5

/* Tokens [first, end). */
typedef struct {
    const npu_sql_token *first, *end;
} phrase;

static phrase phrase_of(npu_scope *scope, const char *text)
{
    size_t count;
    const npu_sql_token *tokens = npu_sql_tokens(scope, text, &count);
    return (phrase){tokens, tokens + count - 1};
}

static const char *text_of(npu_scope *scope, phrase p)
{
    return p.first < p.end
               ? npu_format(scope, "%.*s", (int)(p.end[-1].end - p.first->start), p.first->start)
               : "";
}

/* The first of `words` outside brackets and CASE; or NULL. The AND of a BETWEEN is none. */
static const npu_sql_token *find(phrase p, const char *words)
{
    int depth = 0, betweens = 0;
    for (const npu_sql_token *t = p.first; t < p.end; t++) {
        depth += npu_sql_is(t, " ( CASE ") - npu_sql_is(t, " ) END ");
        if (depth)
            continue;
        if (betweens && npu_sql_is(t, " AND "))
            betweens--;
        else if (npu_sql_is(t, words))
            return t;
        betweens += npu_sql_is(t, " BETWEEN ");
    }
    return NULL;
}

static phrase without_brackets(phrase p)
{
    while (npu_sql_is(p.first, " ( ") && find(p, " ) ") == p.end - 1 &&
           !npu_sql_is(p.first + 1, " SELECT "))
        p = (phrase){p.first + 1, p.end - 1};
    return p;
}

static const npu_formula *side_of(npu_scope *scope, phrase p)
{
    const char *sql = text_of(scope, without_brackets(p));
    return npu_formula_of_sql(scope, sql, sql);
}

static void add_limit(npu_scope *scope, npu_limits *limits, const char *text)
{
    const char *sql = npu_read_condition(scope, text).sql;
    npu_limit limit = {text, .test = npu_formula_of_sql(scope, sql, text)};
    phrase p = phrase_of(scope, sql);
    const npu_sql_token *sign = find(p, " < <= > >= ");
    if (limit.test && sign && !find(p, " OR NOT = == != <> IS IN LIKE GLOB BETWEEN ")) {
        const npu_formula *left = side_of(scope, (phrase){p.first, sign});
        const npu_formula *right = side_of(scope, (phrase){sign + 1, p.end});
        bool left_is_low = npu_sql_is(sign, " < <= ");
        if (left && right) {
            limit.low = left_is_low ? left : right;
            limit.high = left_is_low ? right : left;
        }
    }
    NPU_PUSH(scope, limits, limit);
}

static void add_parts(npu_scope *scope, npu_limits *limits, phrase p)
{
    p = without_brackets(p);
    const npu_sql_token *joint;
    for (; !find(p, " OR ") && (joint = find(p, " AND ")); p = without_brackets(p)) {
        add_parts(scope, limits, (phrase){p.first, joint});
        p.first = joint + 1;
    }
    const npu_sql_token *between = find(p, " OR NOT ") ? NULL : find(p, " BETWEEN ");
    joint = between ? find((phrase){between + 1, p.end}, " AND ") : NULL;
    if (!joint) {
        add_limit(scope, limits, text_of(scope, p));
        return;
    }
    const char *subject = text_of(scope, (phrase){p.first, between});
    add_limit(scope, limits,
              npu_format(scope, "%s >= %s", subject, text_of(scope, (phrase){between + 1, joint})));
    add_limit(scope, limits,
              npu_format(scope, "%s <= %s", subject, text_of(scope, (phrase){joint + 1, p.end})));
}

npu_limits npu_read_limits(npu_scope *scope, const char *where)
{
    npu_limits limits = {0};
    if (!where)
        return limits;
    npu_read_condition(scope, where); /* which refuses one that is nested too deeply */
    add_parts(scope, &limits, phrase_of(scope, where));
    return limits;
}

bool npu_limit_is_met(const npu_limit *limit, const npu_record *record)
{
    return !limit->test || fabs(npu_formula_value(limit->test, record)) > 0;
}

bool npu_limits_are_met(npu_limits limits, const npu_record *record)
{
    for (size_t i = 0; i < limits.count; i++)
        if (!npu_limit_is_met(&limits.items[i], record))
            return false;
    return true;
}

bool npu_limit_is_on_deadlines(const npu_limit *limit)
{
    const npu_formula *test = limit->test;
    if (!test || test->columns.count != 1 ||
        strcmp(test->columns.items[0]->name, "missed_deadlines") != 0)
        return false;
    npu_record trial = {.metrics.load = 1};
    bool allows_none = npu_limit_is_met(limit, &trial);
    trial.metrics.missed_deadlines = 1;
    return allows_none && !npu_limit_is_met(limit, &trial);
}

double npu_limit_excess(const npu_limit *limit, const npu_record *record)
{
    if (npu_is_workload(record) && npu_limit_is_on_deadlines(limit))
        return log(record->metrics.deadline_use);
    double low = limit->low ? npu_formula_value(limit->low, record) : NAN;
    double high = limit->high ? npu_formula_value(limit->high, record) : NAN;
    if (!isfinite(low) || !isfinite(high) || low == high)
        return npu_limit_is_met(limit, record) ? (low == high ? 0 : -PLAIN_EXCESS) : PLAIN_EXCESS;
    return low > 0 && high > 0 ? log(low / high) : (low - high) / (fabs(low) + fabs(high));
}
