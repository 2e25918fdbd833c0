#include "explore/search/prospects.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/math.h"
#include "explore/search/surrogate.h"
#include "prof/record/labels.h"

/* Figures are logarithms, so each of these is a share. */
#define TOLERANCE 0.00995      /* by which the answer may fall short of the best */
#define LEAST_GAIN 0.007       /* that is worth a simulation */
#define SMALL_GAIN_WEIGHT 0.2  /* of the chance of a known gain within the tolerance */
#define PROMISED_SLACK 0.00995 /* by which more may be slower */

/* The sum over programs of the best chance that any of their points has. At first it goes on until
 * that is small. The nearer it comes to its share of the grid's cost, the more it accepts. */
#define LEAST_RISK 0.03
#define RISK_AT_BUDGET 1.5
#define BUDGET_SHARE 0.06
/* From this share of the budget on, only a point's chance counts, and not how much it may gain. */
#define SHARE_FOR_GAIN 0.6
#define NEGLIGIBLE_CHANCE 1e-4
/* Estimates from few points can be sure and wrong. So a search that would end with much of its
 * budget left goes on as if they were this many times less sure, and as if more could
 * be that much slower, which with an unlucky plan it is. */
#define DOUBT 3.0
#define DOUBTED_SLACK 0.1
#define SHARE_FOR_DOUBT 0.8
/* The cost of compiling and executing a program, and the least budget, in replays. */
enum { PLAN_COST = 20, LEAST_BUDGET = 400 };
#define COMPILED_BONUS 5.0

/* Up to FEW_POINTS, none is left to an estimate. */
enum { FEW_POINTS = 48, SHORTLIST = 96, NEAREST_TRIES = 8 };

/* The figure, or a limit's excess. Less is better in each. */
typedef struct {
    const npu_limit *limit; /* NULL for the figure */
    float *exact;           /* at each point, if its hardware decides it; otherwise NULL and: */
    npu_surrogate *surrogate;
    float *floor; /* of a measure of time, what the points with more took; or NULL */
    bool by_load; /* whose monotonic part is only the load */
    double slack; /* by which a point has been seen to beat its floor */
    double worst;
} measure;

typedef enum { IMPOSSIBLE, UNFIT, OUTDONE, OPEN, TRIED } point_state;

typedef struct {
    size_t point;
    double chance, score;
} prospect;

struct npu_prospects {
    const npu_search_space *space;
    const npu_search_goal *goal;
    measure *measures; /* the figure's first */
    size_t measure_count;
    bool allows_any_voltage;
    uint8_t *states;
    size_t open_count, tried_count, nearest_tries;
    double spent, budget; /* in replays */
    bool doubts;
    float *plan_chances;
    float *spacing; /* from each point to the nearest that was chosen for the first look */

    size_t best;
    double best_value, best_power_mw;
    prospect *shortlist; /* with room for all points */
    size_t listed, plausible, tried_at_screening;
};

/* ---- Measures ---- */

static bool is_of_chip(const npu_formula *formula)
{
    for (size_t i = 0; i < formula->columns.count; i++)
        if (!npu_is_chip_column(formula->columns.items[i]))
            return false;
    return true;
}

static bool is_time(const npu_formula *formula)
{
    return npu_formula_is(formula, "latency_ms") || npu_formula_is(formula, "ttft_ms") ||
           npu_formula_is(formula, "load") || npu_formula_is(formula, "duty_cycle");
}

static bool is_rate(const npu_formula *formula)
{
    return npu_formula_is(formula, "fps") || npu_formula_is(formula, "tokens_per_s");
}

static bool follows_time(const npu_search_goal *goal, const npu_limit *limit)
{
    if (!limit)
        return (goal->maximizes ? is_rate : is_time)(goal->figure);
    return npu_limit_is_on_deadlines(limit) ||
           (is_time(limit->low) && !limit->high->columns.count) ||
           (is_rate(limit->high) && !limit->low->columns.count);
}

static measure measure_of(npu_scope *scope, const npu_prospects *p, const npu_limit *limit)
{
    size_t count = p->space->point_count;
    measure m = {limit, .slack = PROMISED_SLACK, .worst = -INFINITY};
    if (is_of_chip(limit ? limit->test : p->goal->figure)) {
        m.exact = NPU_NEW(scope, float, count);
        return m;
    }
    m.surrogate = npu_surrogate_new(scope, p->space);
    m.by_load = limit && npu_limit_is_on_deadlines(limit);
    m.floor = follows_time(p->goal, limit) ? NPU_NEW(scope, float, count) : NULL;
    for (size_t i = 0; m.floor && i < count; i++)
        m.floor[i] = -INFINITY;
    return m;
}

/* It is the logarithm, but for a constant, and goes on through 0. */
static double value_of(const npu_prospects *p, const measure *m, const npu_record *record)
{
    if (m->limit)
        return npu_limit_excess(m->limit, record);
    double figure = npu_formula_value(p->goal->figure, record);
    bool is_count =
        p->goal->figure->is_column && p->goal->figure->columns.items[0]->type != NPU_COLUMN_REAL;
    return asinh((p->goal->maximizes ? -figure : figure) * (is_count ? 1 : 1e12));
}

/* A workload's responses may grow on a faster chip, as jobs then meet differently. */
static double time_in(const measure *m, const npu_formula *figure, const npu_record *record,
                      double value)
{
    if (m->limit && isnan(npu_formula_value(m->limit->test, record)))
        return NAN;
    if (!npu_is_workload(record))
        return m->by_load ? NAN : value;
    bool is_load = npu_formula_is(m->limit ? m->limit->low : figure, "load");
    return m->by_load ? log(record->metrics.load) : is_load ? value : NAN;
}

static void raise_floors(const npu_prospects *p, measure *m, size_t known, double time)
{
    /* Where the rule has been seen to fail, it is trusted that much less. */
    const double caution = 1.5;
    m->slack = fmax(m->slack, caution * (m->floor[known] - time));
    for (size_t point = 0; point < p->space->point_count; point++) {
        if (p->states[point] != OPEN && p->states[point] != OUTDONE)
            continue;
        float least = (float)(time - npu_most_speedup(p->space, known, point));
        m->floor[point] = least > m->floor[point] ? least : m->floor[point];
    }
}

npu_prospects *npu_prospects_new(npu_scope *scope, const npu_search_space *space,
                                 const npu_search_goal *goal)
{
    npu_prospects *p = NPU_NEW(scope, npu_prospects, 1);
    *p = (npu_prospects){space,
                         goal,
                         NPU_NEW(scope, measure, goal->limits.count + 1),
                         .states = NPU_NEW(scope, uint8_t, space->point_count),
                         .spacing = NPU_NEW(scope, float, space->point_count),
                         .best = SIZE_MAX,
                         .best_value = INFINITY,
                         .shortlist = NPU_NEW(scope, prospect, space->point_count)};
    p->plan_chances = NPU_NEW(scope, float, space->plan_count);
    p->budget = fmax(LEAST_BUDGET,
                     BUDGET_SHARE * (double)(space->point_count + PLAN_COST * space->plan_count));
    p->measures[p->measure_count++] = measure_of(scope, p, NULL);
    for (const npu_limit *limit = goal->limits.items; limit != NPU_END(goal->limits); limit++) {
        p->measures[p->measure_count++] = measure_of(scope, p, limit);
        for (size_t i = 0; i < limit->test->columns.count; i++)
            p->allows_any_voltage |=
                strcmp(limit->test->columns.items[i]->name, "beyond_voltage_curve") == 0;
    }
    return p;
}

void npu_prospects_describe(npu_prospects *p, size_t point, const npu_record *chip)
{
    bool fits = p->allows_any_voltage || !chip->metrics.beyond_voltage_curve;
    for (measure *m = p->measures; m < p->measures + p->measure_count; m++) {
        if (!m->exact)
            continue;
        double value = value_of(p, m, chip);
        m->exact[point] = (float)value;
        m->worst = fmax(m->worst, value);
        fits &= m->limit ? npu_limit_is_met(m->limit, chip) : !isnan(value);
    }
    p->states[point] = fits ? OPEN : UNFIT;
    p->plausible = p->open_count += fits;
    p->spacing[point] = INFINITY;
}

static void note_if_best(npu_prospects *p, size_t point, const npu_record *record)
{
    double value = value_of(p, p->measures, record), power_mw = record->metrics.power_mw;
    bool is_better =
        value < p->best_value || (value == p->best_value && power_mw < p->best_power_mw);
    if (is_better && npu_limits_are_met(p->goal->limits, record) &&
        (p->allows_any_voltage || !record->metrics.beyond_voltage_curve)) {
        p->best = point;
        p->best_value = value;
        p->best_power_mw = power_mw;
    }
}

void npu_prospects_learn(npu_prospects *p, size_t point, const npu_record *record)
{
    /* It may have been the one that outdid them. */
    for (size_t i = 0; record->error && i < p->space->point_count; i++)
        p->states[i] = p->states[i] == OUTDONE ? OPEN : p->states[i];
    if (record->error)
        return;
    note_if_best(p, point, record);
    for (measure *m = p->measures; m < p->measures + p->measure_count; m++) {
        if (m->exact)
            continue;
        double value = value_of(p, m, record), time = time_in(m, p->goal->figure, record, value);
        if (m->floor && isfinite(time))
            raise_floors(p, m, point, time);
        m->worst = isfinite(value) ? fmax(m->worst, value) : m->worst;
        if (isfinite(m->worst))
            npu_surrogate_learn(m->surrogate, point, isfinite(value) ? value : m->worst,
                                m->limit ? 0 : fmin(p->best_value, m->worst));
    }
}

void npu_prospects_drop_plan(npu_prospects *p, size_t plan)
{
    for (size_t point = 0; point < p->space->point_count; point++)
        if (p->space->plan_of[point] == plan && p->states[point] != TRIED)
            p->states[point] = IMPOSSIBLE;
}

/* ---- Judging a point ---- */

static bool is_ruled_out(const npu_prospects *p, size_t point, bool doubts)
{
    if (p->states[point] != OPEN && !(doubts && p->states[point] == OUTDONE))
        return true;
    const measure *m = p->measures;
    double allowance = doubts ? DOUBTED_SLACK : 0;
    if (m->exact ? m->exact[point] >= (float)p->best_value
                 : m->floor &&
                       m->floor[point] - m->slack - allowance + TOLERANCE >= p->best_value - 1e-5)
        return true;
    while (++m < p->measures + p->measure_count)
        if (m->floor && m->floor[point] > m->slack + allowance)
            return true;
    return false;
}

/* Of a value below 0. Plans change in steps, so the tails are heavier than a Gaussian's. */
static double chance_below(const npu_prospects *p, npu_estimate estimate)
{
    const double outliers = 0.05, outlier_widening = 2.5;
    double z = estimate.mean / (estimate.deviation * (p->doubts ? DOUBT : 1) * M_SQRT2);
    return 0.5 * ((1 - outliers) * erfc(z) + outliers * erfc(z / outlier_widening));
}

/* Its chance to be a better answer, and the gain to expect of it. */
static prospect appraise(const npu_prospects *p, size_t point)
{
    const measure *figure = p->measures;
    prospect found = {point, 1, 1};
    if (p->best != SIZE_MAX && !figure->exact) {
        npu_estimate gap = npu_surrogate_estimate(figure->surrogate, point);
        gap.mean += LEAST_GAIN;
        found.chance = chance_below(p, gap);
        found.score = fmax(-gap.mean, 0) + 0.5 * gap.deviation;
    } else if (figure->exact) {
        found.score = fmin(p->best_value, figure->worst + 1) - figure->exact[point];
    }
    for (const measure *m = figure + 1; m < figure + p->measure_count; m++)
        if (!m->exact && found.chance >= NEGLIGIBLE_CHANCE)
            found.chance *= chance_below(p, npu_surrogate_estimate(m->surrogate, point));
    if (figure->exact && found.score < TOLERANCE)
        found.chance *= SMALL_GAIN_WEIGHT;
    bool is_closing = p->best != SIZE_MAX && p->spent > SHARE_FOR_GAIN * p->budget;
    found.score = found.chance * (is_closing ? 1 : found.score);
    return found;
}

static int by_falling_score(const void *first, const void *second)
{
    const prospect *a = first, *b = second;
    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return (a->point > b->point) - (a->point < b->point);
}

/* Appraises the listed points again, and gives the risk of stopping now. */
static double review(npu_prospects *p, const bool *is_compiled)
{
    size_t kept = 0;
    double risk = 0;
    memset(p->plan_chances, 0, p->space->plan_count * sizeof *p->plan_chances);
    for (size_t i = 0; i < p->listed; i++) {
        if (is_ruled_out(p, p->shortlist[i].point, p->doubts))
            continue;
        prospect each = appraise(p, p->shortlist[i].point);
        each.score *= is_compiled[p->space->plan_of[each.point]] ? COMPILED_BONUS : 1;
        each.chance = p->open_count <= FEW_POINTS ? 1 : each.chance;
        if (each.chance < NEGLIGIBLE_CHANCE)
            continue;
        float *of_plan = &p->plan_chances[p->space->plan_of[each.point]];
        risk += fmax(each.chance - *of_plan, 0);
        *of_plan = fmaxf(*of_plan, (float)each.chance);
        p->shortlist[kept++] = each;
    }
    p->listed = kept;
    qsort(p->shortlist, kept, sizeof *p->shortlist, by_falling_score);
    return risk;
}

/* The same for all points, of which it then lists the most promising. */
static double screen(npu_prospects *p, const bool *is_compiled)
{
    for (p->listed = 0; p->listed < p->space->point_count; p->listed++)
        p->shortlist[p->listed].point = p->listed;
    double risk = review(p, is_compiled);
    p->plausible = p->listed;
    p->listed = p->listed < SHORTLIST ? p->listed : SHORTLIST;
    p->tried_at_screening = p->tried_count;
    return risk;
}

/* ---- Choosing ---- */

static size_t take(npu_prospects *p, size_t point, const bool *is_compiled)
{
    p->spent += 1 + (is_compiled[p->space->plan_of[point]] ? 0 : PLAN_COST);
    p->states[point] = TRIED;
    p->tried_count++;
    return point;
}

/* It is higher for a point that has more of everything. */
static float plenty_of(const npu_search_space *space, size_t point)
{
    const float *place = npu_space_place(space, point);
    float sum = 0;
    for (size_t i = 0; i < space->axis_count; i++)
        sum += space->axes[i].effect == NPU_LESS_IS_FASTER ? -place[i] : place[i];
    return sum;
}

/* If the goal is speed and only the hardware is limited, a point with less than another that fits
 * is of no interest. */
static void drop_lesser_points(npu_prospects *p)
{
    enum { MOST_COMPARED = 512 };
    for (size_t i = 1; i < p->measure_count; i++)
        if (!p->measures[i].exact)
            return;
    if (!p->measures->floor || p->open_count <= FEW_POINTS ||
        (p->goal->has_workload && !npu_formula_is(p->goal->figure, "load")))
        return;
    size_t count = 0, kept = 0;
    for (size_t point = 0; point < p->space->point_count; point++)
        if (p->states[point] == OPEN)
            p->shortlist[count++] = (prospect){point, .score = plenty_of(p->space, point)};
    qsort(p->shortlist, count, sizeof *p->shortlist, by_falling_score);
    for (size_t i = 0; i < count; i++) {
        size_t point = p->shortlist[i].point, k = 0;
        while (k < kept && npu_most_speedup(p->space, p->shortlist[k].point, point) > 0)
            k++;
        if (k < kept)
            p->states[point] = OUTDONE;
        else if (kept < MOST_COMPARED)
            p->shortlist[kept++].point = point;
    }
}

/* For the first look: the point that is farthest from those before, starting with the fastest.
 * Every other one is of a program that is there, if any is left. */
static size_t farthest_point(npu_prospects *p, const bool *is_compiled)
{
    const npu_search_space *space = p->space;
    size_t found = SIZE_MAX;
    float most = -INFINITY;
    for (size_t point = 0; point < space->point_count; point++) {
        if (is_ruled_out(p, point, false))
            continue;
        float merit = p->tried_count ? p->spacing[point] : plenty_of(space, point);
        if (p->tried_count % 2 && is_compiled[space->plan_of[point]])
            merit += NPU_MOST_SEARCH_AXES;
        if (merit > most) {
            most = merit;
            found = point;
        }
    }
    for (size_t point = 0; found != SIZE_MAX && point < space->point_count; point++) {
        float squared = 0;
        for (size_t i = 0; i < space->axis_count; i++) {
            float gap = npu_space_gap(space, i, npu_space_place(space, found),
                                      npu_space_place(space, point));
            squared += gap * gap;
        }
        p->spacing[point] = squared < p->spacing[point] ? squared : p->spacing[point];
    }
    return found;
}

/* For when nothing fits: the point whose worst miss seems least. */
static size_t nearest_point(const npu_prospects *p)
{
    size_t found = SIZE_MAX;
    double least = INFINITY;
    for (size_t point = 0; point < p->space->point_count; point++) {
        if (p->states[point] != OPEN && p->states[point] != UNFIT)
            continue;
        double worst = p->states[point] == UNFIT ? 0 : -INFINITY;
        for (const measure *m = p->measures + 1;
             m < p->measures + p->measure_count && worst < least; m++) {
            npu_estimate excess = m->exact ? (npu_estimate){m->exact[point], 0}
                                           : npu_surrogate_estimate(m->surrogate, point);
            worst = fmax(worst, excess.mean - 0.5 * excess.deviation);
        }
        if (worst < least) {
            least = worst;
            found = point;
        }
    }
    return found;
}

static bool shares_plan(const npu_prospects *p, size_t point, const size_t *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (p->space->plan_of[others[i]] == p->space->plan_of[point])
            return true;
    return false;
}

/* Beyond its budget it goes on for any one point with a fair chance, and ever fewer are. */
static bool is_worth_going_on(const npu_prospects *p, double risk)
{
    const double fair_at_budget = 0.1, always_fair = 0.5;
    if (!p->listed || p->best == SIZE_MAX)
        return risk > LEAST_RISK;
    double spent = p->spent / p->budget, chance = 0;
    for (size_t i = 0; i < p->listed; i++)
        chance = fmax(chance, p->shortlist[i].chance);
    return chance > fmin(always_fair, fair_at_budget * pow(fmax(spent, 1), 4)) ||
           risk > LEAST_RISK * pow(RISK_AT_BUDGET / LEAST_RISK, spent * spent);
}

/* Where only time is limited, the fastest point of that program that is no worse tells more. */
static size_t fastest_alike(const npu_prospects *p, size_t point)
{
    const float *figure = p->measures->exact;
    for (size_t i = 1; i < p->measure_count; i++)
        if (!p->measures[i].exact && !p->measures[i].floor)
            return point;
    for (size_t other = 0; figure && other < p->space->point_count; other++)
        if (p->space->plan_of[other] == p->space->plan_of[point] &&
            figure[other] <= figure[point] && !is_ruled_out(p, other, false) &&
            npu_most_speedup(p->space, other, point) == 0)
            point = other;
    return point;
}

/* The list goes stale as the samples grow, and only all points can show that none is left. */
static bool has_promising_points(npu_prospects *p, const bool *is_compiled)
{
    bool may_doubt = p->spent < SHARE_FOR_DOUBT * p->budget;
    p->doubts &= may_doubt;
    bool is_stale = 3 * p->tried_count > 4 * p->tried_at_screening;
    if (!is_stale && is_worth_going_on(p, 2 * review(p, is_compiled)))
        return true;
    if (is_worth_going_on(p, screen(p, is_compiled)))
        return true;
    if (p->doubts || !may_doubt)
        return false;
    p->doubts = true;
    return is_worth_going_on(p, screen(p, is_compiled));
}

size_t npu_prospects_choose(npu_prospects *p, size_t *points, size_t most, const bool *is_compiled)
{
    size_t count = 0, point;
    if (!p->tried_count)
        drop_lesser_points(p);
    if (p->tried_count < 2 * p->space->axis_count + 2 &&
        (point = farthest_point(p, is_compiled)) != SIZE_MAX) {
        points[0] = take(p, point, is_compiled);
        return 1;
    }
    if (has_promising_points(p, is_compiled))
        for (size_t i = 0; i < p->listed && count < most; i++)
            if (!shares_plan(p, p->shortlist[i].point, points, count))
                points[count++] = take(p, fastest_alike(p, p->shortlist[i].point), is_compiled);
    if (!count && p->best == SIZE_MAX && p->nearest_tries++ < NEAREST_TRIES &&
        (point = nearest_point(p)) != SIZE_MAX)
        points[count++] = take(p, point, is_compiled);
    return count;
}

npu_search_standing npu_prospects_standing(const npu_prospects *p)
{
    double affordable = (double)p->tried_count * fmax(p->budget / fmax(p->spent, 1) - 1, 0.1);
    npu_search_standing standing = {
        p->best, .plausible = (size_t)fmin((double)p->plausible, ceil(affordable))};
    for (size_t point = 0; point < p->space->point_count; point++)
        standing.estimated += !is_ruled_out(p, point, false);
    return standing;
}
