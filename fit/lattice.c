#include "fit/lattice.h"

#include <math.h>
#include <string.h>

#define LEVEL_RATIO 2.0
#define MS_PER_NS 1e-6
enum { LEVELS_EACH_WAY = 40, LEVELS_BELOW_A_DELAY = 4 };

static double coordinate_of(const npu_fit_axis *axis, double value)
{
    return axis->is_inverse ? 1 / value : value;
}

static double rounded(const npu_hw_parameter *parameter, double value)
{
    if (parameter->step != 0)
        value = round(value / parameter->step) * parameter->step;
    else
        npu_read_real(npu_phrase_of("%.4g", value).text, &value);
    return fmin(fmax(value, parameter->min), parameter->max);
}

double npu_lattice_round(const npu_fit_axis *axis, double at)
{
    return coordinate_of(axis, rounded(axis->parameter, coordinate_of(axis, at)));
}

static void add_level(npu_scope *scope, npu_fit_axis *axis, double value)
{
    double level = coordinate_of(axis, value);
    if (!axis->levels.count || level > axis->levels.items[axis->levels.count - 1])
        NPU_PUSH(scope, &axis->levels, level);
}

/* A delay's first level above 0 must be long enough to show in the shortest run. */
static npu_fit_axis axis_of(npu_scope *scope, const npu_hw_parameter *parameter, double value,
                            double shortest_ms)
{
    npu_quantity quantity = parameter->quantity;
    bool is_delay = quantity == NPU_QUANTITY_TIME || quantity == NPU_QUANTITY_CYCLES;
    npu_fit_axis axis = {parameter, .is_inverse = !is_delay && parameter->min > 0,
                         .is_added = parameter->offset == offsetof(npu_hw, driver_ns)};
    axis.start = coordinate_of(&axis, value);
    double anchor = value != 0                      ? value
                    : quantity == NPU_QUANTITY_TIME ? shortest_ms / MS_PER_NS / 128
                                                    : 1;
    add_level(scope, &axis, axis.is_inverse ? parameter->max : parameter->min);
    int lowest = axis.is_inverse ? -LEVELS_EACH_WAY : value != 0 ? -LEVELS_BELOW_A_DELAY : 0;
    for (int i = lowest; i <= LEVELS_EACH_WAY && !axis.is_added; i++)
        add_level(scope, &axis,
                  rounded(parameter, anchor * pow(LEVEL_RATIO, axis.is_inverse ? -i : i)));
    add_level(scope, &axis, axis.is_inverse ? parameter->min : parameter->max);
    return axis;
}

npu_fit_point npu_lattice_start(const npu_lattice *lattice)
{
    npu_fit_point point = {0};
    for (size_t i = 0; i < lattice->axis_count; i++)
        point.at[i] = lattice->axes[i].start;
    return point;
}

npu_status npu_lattice_hardware(npu_hw *hw, const npu_lattice *lattice, const npu_fit_point *point,
                                npu_error *err)
{
    npu_hw_settings settings = {0};
    for (size_t i = 0; i < lattice->axis_count; i++) {
        const npu_hw_parameter *parameter = lattice->axes[i].parameter;
        double value = rounded(parameter, coordinate_of(&lattice->axes[i], point->at[i]));
        NPU_TRY(npu_hw_settings_set(&settings, parameter->key,
                                    npu_quantity_text(parameter->quantity, value).text, err));
    }
    *hw = lattice->base;
    return npu_hw_settings_apply(hw, &settings, err);
}

static npu_status time_rows(npu_run_times *times, npu_measurements *table, const npu_hw *hw,
                            bool plans_anew, npu_error *err)
{
    for (size_t i = 0; i < table->count; i++) {
        if (table->rows[i].first == i)
            NPU_TRY(npu_time_measured_run(&times[i], &table->rows[i], hw, plans_anew, err));
        times[i] = times[table->rows[i].first];
    }
    return NPU_OK;
}

static const npu_run_times *add_node(npu_lattice *lattice, const npu_fit_point *point,
                                     const npu_run_times *times)
{
    NPU_PUSH(lattice->scope, &lattice->nodes, (npu_lattice_node){*point, times});
    return times;
}

static bool is_same_point(const npu_fit_point *a, const npu_fit_point *b)
{
    bool same = true;
    for (size_t i = 0; i < NPU_MOST_FITTED; i++)
        same &= a->at[i] == b->at[i];
    return same;
}

static const npu_run_times *simulate(npu_lattice *lattice, const npu_fit_point *point,
                                     bool plans_anew)
{
    npu_scope *scope = lattice->scope;
    npu_run_times *times = NPU_NEW(scope, npu_run_times, lattice->table->count);
    npu_hw hw;
    npu_status status = npu_lattice_hardware(&hw, lattice, point, scope->err);
    if (status == NPU_OK)
        status = time_rows(times, lattice->table, &hw, plans_anew, scope->err);
    if (status == NPU_ERR_HOST || status == NPU_ERR_INTERRUPTED)
        npu_check(scope, status);
    return status == NPU_OK ? times : NULL;
}

const npu_run_times *npu_lattice_times(npu_lattice *lattice, const npu_fit_point *point)
{
    return simulate(lattice, point, true);
}

static const npu_run_times *node_at(npu_lattice *lattice, const npu_fit_point *point)
{
    for (size_t i = 0; i < lattice->nodes.count; i++)
        if (is_same_point(&lattice->nodes.items[i].point, point))
            return lattice->nodes.items[i].times;
    return add_node(lattice, point, simulate(lattice, point, false));
}

npu_lattice npu_lattice_of(npu_scope *scope, npu_measurements *table, const npu_hw *base,
                           const npu_hw_parameter *const *parameters, size_t count)
{
    npu_run_times *times = NPU_NEW(scope, npu_run_times, table->count);
    npu_check(scope, time_rows(times, table, base, false, scope->err));
    double shortest_ms = INFINITY;
    for (size_t i = 0; i < table->count; i++)
        shortest_ms = fmin(shortest_ms, times[i].latency_ms);
    npu_lattice lattice = {scope, table, *base, times, .axis_count = count};
    for (size_t i = 0; i < count; i++)
        lattice.axes[i] =
            axis_of(scope, parameters[i], npu_hw_get(base, parameters[i]), shortest_ms);
    npu_fit_point start = npu_lattice_start(&lattice);
    add_node(&lattice, &start, times);
    return lattice;
}

/* Of the cell between levels that holds a point. */
typedef struct {
    double low, high;
    double share; /* of the way between them; negative once that edge has been walked */
} cell_edge;

static cell_edge edge_around(const npu_fit_axis *axis, double at)
{
    const double *level = axis->levels.items;
    while (level + 2 < NPU_END(axis->levels) && level[1] <= at)
        level++;
    return (cell_edge){level[0], level[1], fmax(0, (at - level[0]) / (level[1] - level[0]))};
}

/* Walks from the cell's lowest corner to its highest, first along the edges on which the point has
 * come furthest. Those corners enclose it, and are only one more than the axes. */
bool npu_lattice_estimate(npu_lattice *lattice, const npu_fit_point *point, npu_fit_estimate *rows)
{
    size_t row_count = lattice->table->count;
    cell_edge edges[NPU_MOST_FITTED] = {0};
    npu_fit_point corner = {0};
    for (size_t i = 0; i < lattice->axis_count; i++) {
        edges[i] = edge_around(&lattice->axes[i], point->at[i]);
        corner.at[i] = edges[i].low;
    }
    const npu_run_times *before = node_at(lattice, &corner);
    for (size_t row = 0; before && row < row_count; row++)
        rows[row].ms = before[row].latency_ms;
    for (size_t walked = 0; before && walked < lattice->axis_count; walked++) {
        size_t next = 0;
        for (size_t i = 0; i < lattice->axis_count; i++)
            next = edges[i].share > edges[next].share ? i : next;
        cell_edge *edge = &edges[next];
        bool is_added = lattice->axes[next].is_added;
        corner.at[next] = is_added ? edge->low : edge->high;
        const npu_run_times *after = node_at(lattice, &corner);
        for (size_t row = 0; after && row < row_count; row++) {
            double rise = after[row].latency_ms - before[row].latency_ms;
            rows[row].slope[next] =
                is_added ? MS_PER_NS * after[row].calls : rise / (edge->high - edge->low);
            rows[row].ms += rows[row].slope[next] * (point->at[next] - edge->low);
        }
        edge->share = -1;
        before = after;
    }
    return before != NULL;
}
