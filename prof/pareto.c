#include "prof/pareto.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "prof/namesakes.h"
#include "prof/plot/variable.h"

static npu_goal read_goal(npu_scope *scope, const char *item)
{
    bool max = strncmp(item, "max:", 4) == 0, min = strncmp(item, "min:", 4) == 0;
    const char *name = npu_variable_name(scope, max || min ? item + 4 : item);
    const npu_column *column = npu_column_find(&npu_run_columns, name);
    if (!column || column->type == NPU_COLUMN_TEXT)
        npu_throw(scope, NPU_ERR_INVALID,
                  "'%s' is not a figure; expected columns such as fps,area_mm2", name);
    return (npu_goal){column, max || (!min && npu_higher_is_better(name))};
}

npu_goals npu_read_goals(npu_scope *scope, const char *list)
{
    npu_goals goals = {0};
    for (char *rest = npu_format(scope, "%s", list); rest;) {
        const char *item = strsep(&rest, ",");
        NPU_PUSH(scope, &goals, read_goal(scope, item + strspn(item, " ")));
    }
    return goals;
}

typedef struct {
    size_t index, goal_count;
    const char *model;
    double *costs; /* less is better in each */
} candidate;

static int by_costs(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    int order = strcmp(a->model, b->model);
    for (size_t i = 0; i < a->goal_count && !order; i++)
        order = (a->costs[i] > b->costs[i]) - (a->costs[i] < b->costs[i]);
    return order;
}

static bool is_no_worse(const candidate *a, const candidate *b)
{
    for (size_t i = 0; i < a->goal_count; i++)
        if (a->costs[i] > b->costs[i])
            return false;
    return true;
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
    return !record->error;
}

/* In sorted order only an earlier candidate can beat a later one, and then so does one on the
 * front.
 */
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
    bool *on_front = NPU_NEW(scope, bool, count);
    const candidate **front = NPU_NEW(scope, const candidate *, count);
    size_t front_count = 0;
    for (const candidate *each = sorted; each < sorted + sorted_count; each++) {
        if (each > sorted && by_costs(each - 1, each) == 0) {
            on_front[each->index] = on_front[each[-1].index];
            continue;
        }
        if (each > sorted && strcmp(each[-1].model, each->model) != 0)
            front_count = 0;
        /* With two goals, the latest on the front is the best in the second. */
        size_t rival = goals.count <= 2 && front_count ? front_count - 1 : 0;
        while (rival < front_count && !is_no_worse(front[rival], each))
            rival++;
        on_front[each->index] = rival == front_count;
        if (rival == front_count)
            front[front_count++] = each;
    }
    return on_front;
}
