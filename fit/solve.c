/* Gauss-Newton steps within the parameters' ranges. */
#include "fit/solve.h"

#include <math.h>

enum { MOST_STEPS = 30, MOST_HALVINGS = 4, SWEEPS = 5000, REFINEMENTS = 6 };
#define FURTHEST_RATIO 4.0 /* of one step, since a rate that hardly matters yet would overshoot */
#define LEAST_GAIN 1e-3
#define CLEAR_GAIN 3.0 /* the factor by which an optional parameter must cut the loss */
#define LEAST_REFINEMENT 0.1

typedef struct {
    npu_lattice *lattice;
    size_t left_out;
    npu_fit_estimate *rows;         /* at the latest point */
    double impact[NPU_MOST_FITTED]; /* of each delay: the most halves of a latency in one unit */
    double *correction_ms;          /* for each row */
    bool is_settled[NPU_MOST_FITTED];
} problem;

/* Near a point, the loss goes as 2 gradient . d + d . curvature . d. */
typedef struct {
    npu_fit_point point;
    double loss, gradient[NPU_MOST_FITTED], curvature[NPU_MOST_FITTED][NPU_MOST_FITTED];
} quadratic;

/* A parameter that the rows hardly bear on would take any value to explain their noise. So halving
 * a rate, or adding a delay that is half of some latency, counts as one more error of the usual
 * size. That leaves exact measurements exact. */
static void prefer_the_base(const problem *p, quadratic *q, double row_count)
{
    double variance = q->loss / row_count;
    for (size_t i = 0; i < p->lattice->axis_count; i++) {
        const npu_fit_axis *axis = &p->lattice->axes[i];
        double at = q->point.at[i];
        double distance =
            axis->is_inverse ? log2(at / axis->start) : (at - axis->start) * p->impact[i];
        double slope = axis->is_inverse ? M_LOG2E / at : p->impact[i];
        q->loss *= exp(distance * distance / row_count);
        q->gradient[i] += variance * distance * slope;
        q->curvature[i][i] += variance * slope * slope;
    }
}

static quadratic quadratic_at(const problem *p, npu_fit_point point)
{
    npu_lattice *lattice = p->lattice;
    quadratic q = {.point = point};
    if (!npu_lattice_estimate(lattice, &point, p->rows))
        return (quadratic){point, .loss = INFINITY};
    double row_count = 0;
    for (size_t row = 0; row < lattice->table->count; row++) {
        if (lattice->table->rows[row].first == p->left_out)
            continue;
        const double *slope = p->rows[row].slope;
        double measured = lattice->table->rows[row].latency_ms,
               error = (p->rows[row].ms + p->correction_ms[row]) / measured - 1;
        row_count++;
        q.loss += error * error;
        for (size_t i = 0; i < lattice->axis_count; i++) {
            q.gradient[i] += error * slope[i] / measured;
            for (size_t j = 0; j < lattice->axis_count; j++)
                q.curvature[i][j] += slope[i] * slope[j] / (measured * measured);
        }
    }
    prefer_the_base(p, &q, row_count);
    return q;
}

/* By one coordinate at a time, which takes ranges and dependent parameters in its stride. */
static npu_fit_point lowest_point(const problem *p, const quadratic *q)
{
    const npu_lattice *lattice = p->lattice;
    npu_fit_point point = q->point;
    for (size_t sweep = 0; sweep < SWEEPS * lattice->axis_count; sweep++) {
        size_t i = sweep % lattice->axis_count;
        const npu_fit_axis *axis = &lattice->axes[i];
        if (q->curvature[i][i] == 0 || p->is_settled[i])
            continue;
        double gradient = q->gradient[i];
        for (size_t j = 0; j < lattice->axis_count; j++)
            gradient += q->curvature[i][j] * (point.at[j] - q->point.at[j]);
        double at = point.at[i] - gradient / q->curvature[i][i];
        if (axis->is_inverse)
            at = fmin(fmax(at, q->point.at[i] / FURTHEST_RATIO), q->point.at[i] * FURTHEST_RATIO);
        point.at[i] =
            fmin(fmax(at, axis->levels.items[0]), axis->levels.items[axis->levels.count - 1]);
    }
    return point;
}

static npu_fit_point descend(const problem *p, npu_fit_point start)
{
    quadratic best = quadratic_at(p, start);
    for (int step = 0; step < MOST_STEPS; step++) {
        quadratic next = quadratic_at(p, lowest_point(p, &best));
        for (int halving = 0; halving < MOST_HALVINGS && next.loss > best.loss; halving++) {
            for (size_t i = 0; i < p->lattice->axis_count; i++)
                next.point.at[i] = (next.point.at[i] + best.point.at[i]) / 2;
            next = quadratic_at(p, next.point);
        }
        bool gains = next.loss < best.loss * (1 - LEAST_GAIN);
        if (next.loss < best.loss)
            best = next;
        if (!gains)
            break;
    }
    return best.point;
}

/* The other parameters then make up for what rounding to whole cycles or bytes changes. */
static npu_fit_point descend_and_round(problem p, npu_fit_point start)
{
    npu_fit_point point = descend(&p, start);
    for (size_t i = 0; i < p.lattice->axis_count; i++) {
        p.is_settled[i] |= p.lattice->axes[i].parameter->step != 0;
        point.at[i] = npu_lattice_round(&p.lattice->axes[i], point.at[i]);
    }
    return descend(&p, point);
}

/* Simulates the point, and corrects the interpolation to agree there. Gives the point's true loss.
 */
static double correct_at(problem *p, npu_fit_point point)
{
    const npu_run_times *times = npu_lattice_times(p->lattice, &point);
    if (!times || !npu_lattice_estimate(p->lattice, &point, p->rows))
        return INFINITY;
    for (size_t row = 0; row < p->lattice->table->count; row++)
        p->correction_ms[row] = times[row].latency_ms - p->rows[row].ms;
    return quadratic_at(p, point).loss;
}

static npu_fit_point refine(problem *p, npu_fit_point best, double *loss_there)
{
    double least = *loss_there = correct_at(p, best);
    npu_fit_point point = best;
    for (int round = 0; round < REFINEMENTS; round++) {
        point = descend_and_round(*p, point);
        double loss = correct_at(p, point);
        if (loss < least) {
            best = point;
            *loss_there = loss;
        }
        if (loss > least * (1 - LEAST_REFINEMENT))
            break;
        least = loss;
    }
    return best;
}

/* Latency is convex between levels, so interpolation draws a whole number towards one. A number of
 * cycles that ends on a level may well be its neighbour. */
static npu_fit_point refine_with_neighbours(problem *p, npu_fit_point point)
{
    const double close_fit = 1e-3; /* the mean square error, above which noise decides instead */
    double least;
    npu_fit_point best = refine(p, point, &least);
    for (size_t i = 0; i < p->lattice->axis_count; i++) {
        const npu_fit_axis *axis = &p->lattice->axes[i];
        if (axis->parameter->quantity != NPU_QUANTITY_CYCLES ||
            least > close_fit * (double)p->lattice->table->count)
            continue;
        p->is_settled[i] = true;
        npu_fit_point centre = best;
        for (int step = -1; step <= 1; step += 2) {
            point = centre;
            point.at[i] = npu_lattice_round(axis, centre.at[i] + step);
            double loss = INFINITY;
            if (point.at[i] != centre.at[i])
                point = refine(p, point, &loss);
            if (loss < least) {
                best = point;
                least = loss;
            }
        }
    }
    return best;
}

npu_fit_point npu_fit_solve(npu_lattice *lattice, size_t left_out)
{
    problem p = {lattice, left_out,
                 .rows = NPU_NEW(lattice->scope, npu_fit_estimate, lattice->table->count)};
    npu_fit_point start = npu_lattice_start(lattice);
    if (!npu_lattice_estimate(lattice, &start, p.rows))
        npu_check(lattice->scope, npu_error_context(lattice->scope->err, "cannot vary the base"));
    for (size_t row = 0; row < lattice->table->count; row++) {
        const npu_measured_run *measured = &lattice->table->rows[row];
        for (size_t i = 0; measured->first != left_out && i < lattice->axis_count; i++)
            p.impact[i] = fmax(p.impact[i], 2 * fabs(p.rows[row].slope[i]) / measured->latency_ms);
    }
    p.correction_ms = NPU_NEW(lattice->scope, double, lattice->table->count);
    problem plain = p;
    for (size_t i = 0; i < lattice->axis_count; i++)
        plain.is_settled[i] = lattice->axes[i].is_optional;
    npu_fit_point point = descend_and_round(plain, start), fuller = descend_and_round(p, start);
    if (CLEAR_GAIN * quadratic_at(&p, fuller).loss < quadratic_at(&p, point).loss)
        point = fuller;
    else
        p = plain;
    return left_out == SIZE_MAX ? refine_with_neighbours(&p, point) : point;
}
