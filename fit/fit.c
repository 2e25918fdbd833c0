/* Choosing the parameters, fitting them, and fitting them again without each row. */
#include "fit/fit.h"

#include <string.h>

#include "base/math.h"
#include "fit/roofline.h"
#include "fit/solve.h"
#include "runtime/model/sources.h"

/* One row to leave out, and one so that the others do not determine the parameters exactly. */
enum { SPARE_ROWS = 2 };

/* With few rows, only the first of these. */
static const char *const usual_keys[] = {"dispatch_time", "ext_efficiency", "pe_alu_cycles",
                                         "driver_time"};

typedef struct {
    const char *path, *keys;
    const gpnpu_hw *base;
    const gpnpu_options *options;
    gpnpu_fit *fit;
} fit_request;

static const npu_hw_parameter *find_parameter(npu_scope *scope, const char *key)
{
    const npu_hw_parameter *parameter = npu_hw_find(key);
    if (parameter)
        return parameter;
    const char **keys = NPU_NEW(scope, const char *, npu_hw_parameter_count);
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        keys[i] = npu_hw_parameters[i].key;
    npu_fail_unknown_key(scope->err, key, keys, npu_hw_parameter_count);
    npu_check(scope, npu_error_context(scope->err, "the parameters to fit"));
    return NULL;
}

static void add_parameter(npu_scope *scope, gpnpu_fit *fit, const npu_hw_parameter *parameter)
{
    const char *problem = parameter->choices || parameter->quantity == NPU_QUANTITY_SWITCH
                              ? "takes only a few values; give the chip's own"
                          : parameter->quantity == NPU_QUANTITY_TEMPERATURE ||
                                  parameter->quantity == NPU_QUANTITY_VOLTAGE
                              ? "has no bearing on time"
                          : !npu_hw_uses(&fit->base, parameter)
                              ? "is not used by the base's kind of external memory"
                          : npu_hw_get(&fit->base, parameter) < parameter->min
                              ? "has no value in the base to start from"
                              : NULL;
    if (problem)
        npu_throw(scope, NPU_ERR_INVALID, "cannot fit %s, which %s", parameter->key, problem);
    for (size_t i = 0; i < fit->parameter_count; i++)
        if (fit->parameters[i] == parameter)
            return;
    if (fit->parameter_count == NPU_MOST_FITTED)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "too many parameters to fit; the limit is %d",
                  NPU_MOST_FITTED);
    fit->parameters[fit->parameter_count++] = parameter;
}

static void choose_parameters(npu_scope *scope, const fit_request *job, size_t rows)
{
    gpnpu_fit *fit = job->fit;
    char *rest = npu_format(scope, "%s", job->keys ? job->keys : "");
    for (const char *key; (key = strtok_r(rest, ", ", &rest));)
        add_parameter(scope, fit, find_parameter(scope, key));
    if (job->keys && !fit->parameter_count)
        npu_throw(scope, NPU_ERR_INVALID, "the list of parameters to fit is empty");
    for (size_t i = 0; !job->keys && i < NPU_COUNT(usual_keys) && (!i || i + SPARE_ROWS < rows);
         i++)
        add_parameter(scope, fit, npu_hw_find(usual_keys[i]));
    size_t count = fit->parameter_count;
    if (rows < count + SPARE_ROWS)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "%s: to fit %zu parameter%s takes at least %zu rows that differ in their model or "
            "options, and it has %zu; measure more%s",
            job->path, count, count == 1 ? "" : "s", count + SPARE_ROWS, rows,
            count == 1 ? "" : ", or fit fewer");
}

static void check_rows(npu_scope *scope, const gpnpu_fit *fit, const npu_measurements *table)
{
    for (const npu_measured_run *row = table->rows; row < table->rows + table->count; row++)
        for (size_t i = 0; row->words.hw && i < fit->parameter_count; i++)
            if (npu_hw_settings_give(&row->words.hw->settings, fit->parameters[i]))
                npu_throw(
                    scope, NPU_ERR_INVALID,
                    "%s: the options set %s, which is to be fitted; leave it out of one of them",
                    row->place, fit->parameters[i]->key);
}

static void check_effects(npu_scope *scope, npu_lattice *lattice)
{
    npu_fit_estimate *rows = NPU_NEW(scope, npu_fit_estimate, lattice->table->count);
    npu_fit_point start = npu_lattice_start(lattice);
    if (!npu_lattice_estimate(lattice, &start, rows))
        return;
    for (size_t i = 0; i < lattice->axis_count; i++) {
        bool matters = false;
        for (size_t row = 0; row < lattice->table->count; row++)
            matters |= rows[row].slope[i] != 0;
        if (!matters)
            npu_throw(
                scope, NPU_ERR_INVALID,
                "cannot fit %s, since near the base's value it changes none of these latencies",
                lattice->axes[i].parameter->key);
    }
}

static npu_hw fitted_hardware(npu_scope *scope, npu_lattice *lattice, size_t left_out)
{
    npu_fit_point point = npu_fit_solve(lattice, left_out);
    npu_hw hw;
    npu_check(scope, npu_lattice_hardware(&hw, lattice, &point, scope->err));
    return hw;
}

static double simulated_ms(npu_scope *scope, npu_measured_run *row, const npu_hw *hw)
{
    npu_run_times times;
    npu_check(scope, npu_time_measured_run(&times, row, hw, true, scope->err));
    return times.latency_ms;
}

/* Every reported latency is simulated, and none interpolated. */
static void predict(npu_scope *scope, gpnpu_fit *fit, npu_lattice *lattice, size_t row)
{
    npu_measured_run *measured = &lattice->table->rows[row];
    double *ms = fit->rows[row].predicted_ms;
    if (measured->first != row) {
        memcpy(ms, fit->rows[measured->first].predicted_ms, NPU_PREDICTIONS * sizeof *ms);
        return;
    }
    npu_hw without = fitted_hardware(scope, lattice, row);
    ms[NPU_BY_BASE] = lattice->base_times[row].latency_ms;
    ms[NPU_BY_FIT] = simulated_ms(scope, measured, &fit->hw);
    ms[NPU_BY_OTHER_ROWS] = simulated_ms(scope, measured, &without);
    ms[NPU_BY_ROOFLINE] = npu_held_out_roofline_ms(lattice->table, lattice->base_times, row);
}

static void keep_rows(npu_scope *scope, gpnpu_fit *fit, const npu_measurements *table,
                      const npu_sources *sources)
{
    npu_arena *scratch = scope->arena;
    scope->arena = &fit->arena;
    npu_sources_join(scope, &fit->sources, sources);
    fit->row_count = table->count;
    fit->rows = NPU_NEW(scope, npu_fit_row, table->count);
    for (size_t i = 0; i < table->count; i++) {
        const npu_measured_run *row = &table->rows[i];
        fit->rows[i] =
            (npu_fit_row){npu_valid_utf8(scope, row->name), npu_valid_utf8(scope, row->options),
                          .measured_ms = row->latency_ms};
    }
    scope->arena = scratch;
}

static void conduct(npu_scope *scope, void *user)
{
    const fit_request *job = user;
    gpnpu_fit *fit = job->fit;
    npu_hw defaults = npu_hw_default();
    fit->base = npu_resolve_hardware(scope, job->base, &defaults);
    npu_measurements table = npu_read_measurements(scope, job->path);
    choose_parameters(scope, job, table.distinct);
    npu_sources sources = {0};
    npu_sources_add(scope, &sources, "the measurements", job->path);
    npu_sources_gather(scope, &sources, NULL, job->base, NULL, job->options);
    npu_open_measurements(scope, &table, job->path, job->options, &sources);
    check_rows(scope, fit, &table);
    keep_rows(scope, fit, &table, &sources);

    npu_lattice lattice =
        npu_lattice_of(scope, &table, &fit->base, fit->parameters, fit->parameter_count);
    if (job->keys)
        check_effects(scope, &lattice);
    /* Driver time can stand in for any other delay, and then ruins lighter models. */
    for (size_t i = 0; !job->keys && i < lattice.axis_count; i++)
        lattice.axes[i].is_optional = lattice.axes[i].is_added;
    fit->hw = fitted_hardware(scope, &lattice, SIZE_MAX);
    for (size_t row = 0; row < table.count; row++) {
        npu_report_progress(job->options, "leaving out", row, table.count, "rows");
        predict(scope, fit, &lattice, row);
    }
}

/* The models are needed only meanwhile, so they get an arena of their own. */
static void construct(npu_scope *scope, void *handle, const void *arguments)
{
    fit_request job = *(const fit_request *)arguments;
    job.fit = handle;
    npu_check(scope, npu_scope_run(NULL, scope->err, conduct, &job));
}

gpnpu_status gpnpu_fit_measurements(gpnpu_fit **out, const char *csv_path, const gpnpu_hw *base,
                                    const char *keys, const gpnpu_options *options,
                                    gpnpu_error *err)
{
    fit_request job = {csv_path, keys, base, npu_options_or_default(options), NULL};
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, construct, &job, err);
    return status;
}

void gpnpu_fit_free(gpnpu_fit *fit)
{
    npu_api_destroy(fit);
}
