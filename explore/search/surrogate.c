#include "explore/search/surrogate.h"

#include <math.h>
#include <string.h>

/* An estimate costs the square of the samples, and a fit their cube. */
enum { MOST_SAMPLES = 256, MOST_FITTED = 56, LEAST_FITTED = 6, FIT_PASSES = 2 };
/* Loops over samples go in such steps, which compilers make into vector instructions. */
enum { STEP = 4 };
/* The kernel's settings, as logarithms. The axes' lengths follow. */
enum { TREND, PECULIARITY, REACH, LENGTHS, SETTINGS = LENGTHS + NPU_MOST_SEARCH_AXES };
#define NOISE 1e-5
#define GROWTH_BETWEEN_FITS 1.35
/* What no estimate is surer than, since rounding in a plan moves a figure so much. */
#define LEAST_DEVIATION 0.001

struct npu_surrogate {
    const npu_search_space *space;
    double settings[SETTINGS];
    double trend, peculiarity, reach, weights[NPU_MOST_SEARCH_AXES]; /* from those */
    double focus;

    size_t count, fitted_count;
    size_t points[MOST_SAMPLES];
    double values[MOST_SAMPLES];
    double places[NPU_PLACE_SIZE][MOST_SAMPLES + STEP];

    size_t first; /* the samples from here on are factorized */
    double factor[MOST_SAMPLES * (MOST_SAMPLES + 1) / 2]; /* Cholesky's, row by row */
    double centre;                                        /* of their warped values */
    double whitened[MOST_SAMPLES];                        /* those, through its inverse */
    double energy;                                        /* the sum of their squares */
};

static double usual_setting(size_t which)
{
    return which == PECULIARITY ? log(0.01) : which >= LENGTHS ? log(1.5) : 0;
}

static void apply_settings(npu_surrogate *s)
{
    s->trend = exp(s->settings[TREND]);
    s->peculiarity = exp(s->settings[PECULIARITY]);
    s->reach = exp(s->settings[REACH]);
    for (size_t i = 0; i < s->space->axis_count; i++)
        s->weights[i] = 3 * exp(-2 * s->settings[LENGTHS + i]);
}

npu_surrogate *npu_surrogate_new(npu_scope *scope, const npu_search_space *space)
{
    npu_surrogate *s = NPU_NEW(scope, npu_surrogate, 1);
    s->space = space;
    for (size_t i = 0; i < SETTINGS; i++)
        s->settings[i] = usual_setting(i);
    apply_settings(s);
    return s;
}

/* A mixture of Matérn 3/2 kernels over their length, which needs no exponential. */
static double similarity(double squared_distance)
{
    double distance = sqrt(squared_distance), u = 8 / (8 + distance), u2 = u * u, u4 = u2 * u2;
    return u4 * u4 * (1 + distance * u);
}

/* Of a place with STEP others, whose coordinates are `stride` apart; but for the programs' term. */
static void covary(double *restrict out, const npu_surrogate *s, const float *place,
                   const double *restrict others, size_t stride)
{
    const npu_search_space *space = s->space;
    double squared[STEP] = {0}, aligned[STEP] = {0};
    for (size_t i = 0; i < space->axis_count + NPU_CHIP_FACTS; i++, others += stride) {
        double here = place[i], weight = i < space->axis_count ? s->weights[i] : 0;
        if (i < space->axis_count && !space->axes[i].is_ordered) {
            for (size_t k = 0; k < STEP; k++) {
                squared[k] += others[k] != here ? weight : 0;
                aligned[k] += others[k] != here ? 0 : 0.25;
            }
            continue;
        }
        for (size_t k = 0; k < STEP; k++) {
            squared[k] += weight * (others[k] - here) * (others[k] - here);
            aligned[k] += (others[k] - 0.5) * (here - 0.5);
        }
    }
    for (size_t k = 0; k < STEP; k++)
        out[k] = similarity(squared[k]) + s->trend * (1 + 4 * aligned[k]);
}

static double prior_variance(const npu_surrogate *s, const float *place)
{
    const npu_search_space *space = s->space;
    double aligned = 0;
    for (size_t i = 0; i < space->axis_count + NPU_CHIP_FACTS; i++)
        aligned += i < space->axis_count && !space->axes[i].is_ordered
                       ? 0.25
                       : (place[i] - 0.5) * (place[i] - 0.5);
    return 1 + s->trend * (1 + 4 * aligned) + s->peculiarity;
}

static double dot(const double *a, const double *b, size_t count)
{
    double sums[STEP] = {0};
    size_t i = 0;
    for (; i + STEP <= count; i += STEP)
        for (size_t k = 0; k < STEP; k++)
            sums[k] += a[i + k] * b[i + k];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* Fills `row` for a point against `count` samples, and gives the variance that they leave. The
 * diagonal of the factor holds reciprocals. */
static double solve_row(const npu_surrogate *s, double *row, size_t point, size_t count)
{
    const float *place = npu_space_place(s->space, point);
    const size_t *plan_of = s->space->plan_of;
    double with[MOST_SAMPLES + STEP];
    for (size_t i = 0; i < count; i += STEP)
        covary(with + i, s, place, &s->places[0][s->first + i], MOST_SAMPLES + STEP);
    const double *factor = s->factor;
    for (size_t i = 0; i < count; factor += ++i) {
        double shared = plan_of[s->points[s->first + i]] == plan_of[point] ? s->peculiarity : 0;
        row[i] = (with[i] + shared - dot(factor, row, i)) * factor[i];
    }
    double variance = prior_variance(s, place) - dot(row, row, count);
    return (variance > 0 ? variance : 0) + NOISE;
}

static double *row_of(npu_surrogate *s, size_t number)
{
    return s->factor + number * (number + 1) / 2;
}

static void add_row(npu_surrogate *s, size_t number)
{
    double *row = row_of(s, number);
    row[number] = 1 / sqrt(solve_row(s, row, s->points[s->first + number], number));
}

/* Values far from the focus are drawn in, lest their great differences hide the small ones near it.
 */
static double warped(const npu_surrogate *s, size_t sample)
{
    return s->reach * asinh((s->values[sample] - s->focus) / s->reach);
}

static void whiten(npu_surrogate *s)
{
    size_t count = s->count - s->first;
    s->centre = s->energy = 0;
    for (size_t i = 0; i < count; i++)
        s->centre += (s->whitened[i] = warped(s, s->first + i)) / (double)count;
    for (size_t i = 0; i < count; i++) {
        const double *row = row_of(s, i);
        s->whitened[i] = (s->whitened[i] - s->centre - dot(row, s->whitened, i)) * row[i];
        s->energy += s->whitened[i] * s->whitened[i];
    }
}

/* Factorizes, and gives the negative logarithm of the settings' probability. */
static double misfit(npu_surrogate *s)
{
    const double prior_deviation = 1.5;
    apply_settings(s);
    size_t count = s->count - s->first;
    double cost = 0;
    for (size_t i = 0; i < count; i++) {
        add_row(s, i);
        cost += log(hypot(1, (s->values[s->first + i] - s->focus) / s->reach) / row_of(s, i)[i]);
    }
    whiten(s);
    for (size_t i = 0; i < LENGTHS + s->space->axis_count; i++)
        cost += 0.5 * pow((s->settings[i] - usual_setting(i)) / prior_deviation, 2);
    return cost + 0.5 * (double)count * log(s->energy / (double)count + 1e-12);
}

static void fit(npu_surrogate *s)
{
    s->first = s->count > MOST_FITTED ? s->count - MOST_FITTED : 0;
    double least = misfit(s);
    for (int pass = 0; pass < FIT_PASSES && s->count >= LEAST_FITTED; pass++) {
        double step = ldexp(1, -pass);
        for (size_t i = 0; i < LENGTHS + s->space->axis_count; i++) {
            double *setting = &s->settings[i], best = *setting, start = best;
            for (int side = 1; side >= -1 && best == start; side -= 2) {
                *setting = start + side * step;
                double cost = misfit(s);
                best = cost < least ? *setting : best;
                least = fmin(least, cost);
            }
            *setting = best;
        }
    }
    s->first = 0;
    misfit(s);
    s->fitted_count = s->count;
}

static void put_sample(npu_surrogate *s, size_t point, double value)
{
    for (size_t i = 0; i < NPU_PLACE_SIZE; i++)
        s->places[i][s->count] = npu_space_place(s->space, point)[i];
    s->points[s->count] = point;
    s->values[s->count++] = value;
}

/* Every other sample of the older half. */
static void forget(npu_surrogate *s)
{
    s->count = s->fitted_count = 0;
    for (size_t i = 0; i < MOST_SAMPLES; i++)
        if (i % 2 || 2 * i >= MOST_SAMPLES)
            put_sample(s, s->points[i], s->values[i]);
}

void npu_surrogate_learn(npu_surrogate *s, size_t point, double value, double focus)
{
    if (s->count == MOST_SAMPLES)
        forget(s);
    put_sample(s, point, value);
    s->focus = focus;
    if ((double)s->count >= GROWTH_BETWEEN_FITS * (double)s->fitted_count) {
        fit(s);
        return;
    }
    add_row(s, s->count - 1);
    whiten(s);
}

npu_estimate npu_surrogate_estimate(const npu_surrogate *s, size_t point)
{
    if (s->count < 2)
        return (npu_estimate){0, 10};
    double row[MOST_SAMPLES];
    double variance = solve_row(s, row, point, s->count) * s->energy / (double)(s->count - 1);
    return (npu_estimate){s->centre + dot(row, s->whitened, s->count),
                          sqrt(variance) + LEAST_DEVIATION};
}
