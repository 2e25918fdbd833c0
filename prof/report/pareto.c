#include "prof/report/pareto.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "prof/record/labels.h"
#include "prof/report/namesakes.h"

enum { MOST_GOALS = 32 };

static npu_goal read_goal(npu_scope *scope, const char *item)
{
    bool max = strncmp(item, "max:", 4) == 0, min = strncmp(item, "min:", 4) == 0;
    const char *name = npu_column_meant(scope, max || min ? item + 4 : item);
    const npu_column *column = npu_column_find(&npu_run_columns, name);
    if (!column || column->type == NPU_COLUMN_TEXT)
        npu_throw(scope, NPU_ERR_INVALID,
                  "'%s' is not a figure; expected columns such as fps,area_mm2", name);
    return (npu_goal){column, max || (!min && npu_label_of(name).higher_is_better)};
}

npu_goals npu_read_goals(npu_scope *scope, const char *list)
{
    npu_goals goals = {0};
    for (char *rest = npu_format(scope, "%s", list); rest;) {
        const char *item = strsep(&rest, ",");
        if (goals.count == MOST_GOALS)
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "a front has at most %d columns", MOST_GOALS);
        NPU_PUSH(scope, &goals, read_goal(scope, item + strspn(item, " ")));
    }
    return goals;
}

typedef struct {
    size_t index, goal_count;
    const char *model;
    double *costs; /* less is better in each */
    bool is_beaten;
} candidate;

static int by_costs(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    int order = strcmp(a->model, b->model);
    for (size_t i = 0; i < a->goal_count && !order; i++)
        order = (a->costs[i] > b->costs[i]) - (a->costs[i] < b->costs[i]);
    return order;
}

static bool appraise(npu_scope *scope, candidate *out, const npu_record *record, npu_goals goals)
{
    out->goal_count = goals.count;
    out->model = record->model ? record->model : "";
    out->costs = NPU_NEW(scope, double, goals.count);
    for (size_t i = 0; i < goals.count; i++) {
        double value = npu_column_number(goals.items[i].column, record);
        if (isnan(value))
            return false;
        out->costs[i] = goals.items[i].higher_is_better ? -value : value;
    }
    return !record->error && !record->metrics.beyond_voltage_curve;
}

/* A candidate's part in a contest, in which it may beat those after it, or be beaten, or both. */
typedef struct {
    candidate *who;
    double cost; /* that orders this contest */
    bool attacks, defends;
} entrant;

static int by_cost_attackers_first(const void *first, const void *second)
{
    const entrant *a = first, *b = second;
    return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : b->attacks - a->attacks;
}

static void contest_last_goal(const entrant *entrants, size_t count)
{
    double least = NAN;
    for (const entrant *each = entrants; each < entrants + count; each++) {
        double cost = each->who->costs[each->who->goal_count - 1];
        each->who->is_beaten |= each->defends && least <= cost;
        least = each->attacks ? fmin(least, cost) : least;
    }
}

/* Each attacker is no worse than the defenders after it in the goals before `goal`. Halving
 * spares a long front the comparison of all pairs. `spare` has room
 * for `count` entrants for each goal left. */
static void contest(const entrant *entrants, size_t count, size_t goal, entrant *spare)
{
    if (count < 2)
        return;
    if (goal + 1 >= entrants->who->goal_count) {
        contest_last_goal(entrants, count);
        return;
    }
    size_t half = count / 2, attackers = 0, chosen = 0;
    contest(entrants, half, goal, spare);
    contest(entrants + half, count - half, goal, spare);
    for (size_t i = 0; i < count; i++) {
        const entrant *each = &entrants[i];
        /* Whatever a beaten one beats, its own victor beats too. */
        if (each->who->is_beaten || !(i < half ? each->attacks : each->defends))
            continue;
        spare[chosen++] = (entrant){each->who, each->who->costs[goal], i < half, i >= half};
        attackers += i < half;
    }
    if (attackers == 0 || attackers == chosen)
        return;
    qsort(spare, chosen, sizeof *spare, by_cost_attackers_first);
    contest(spare, chosen, goal + 1, spare + chosen);
}

/* They are sorted, so only an earlier one can beat a later one. Equals share their fate. */
static void judge_model(candidate *sorted, size_t count, entrant *entrants)
{
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (!i || by_costs(&sorted[i - 1], &sorted[i]) != 0)
            entrants[distinct++] = (entrant){&sorted[i], .attacks = true, .defends = true};
    contest(entrants, distinct, 1, entrants + distinct);
    for (size_t i = 1; i < count; i++)
        if (by_costs(&sorted[i - 1], &sorted[i]) == 0)
            sorted[i].is_beaten = sorted[i - 1].is_beaten;
}

bool *npu_pareto_front(npu_scope *scope, const npu_record *const *records, size_t count,
                       npu_goals goals)
{
    records = npu_name_models_apart(scope, records, count);
    candidate *sorted = NPU_NEW(scope, candidate, count);
    size_t sorted_count = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[sorted_count].index = i;
        sorted_count += appraise(scope, &sorted[sorted_count], records[i], goals);
    }
    qsort(sorted, sorted_count, sizeof *sorted, by_costs);
    entrant *entrants = NPU_NEW(scope, entrant, sorted_count * goals.count);
    for (size_t first = 0, past = 0; first < sorted_count; first = past) {
        while (past < sorted_count && strcmp(sorted[first].model, sorted[past].model) == 0)
            past++;
        judge_model(sorted + first, past - first, entrants);
    }
    bool *on_front = NPU_NEW(scope, bool, count);
    for (size_t i = 0; i < sorted_count; i++)
        on_front[sorted[i].index] = !sorted[i].is_beaten;
    return on_front;
}
