#include "fit/measurements.h"

#include <string.h>
#include <unistd.h>

#include "base/csv.h"
#include "base/path.h"
#include "remote/client.h"
#include "runs/run.h"
#include "runtime/model/sources.h"

enum { MOST_ROWS = 1000, QUICK_INSTRUCTIONS = 300000 };

static size_t find_column(npu_scope *scope, const npu_csv *csv, const char *path, const char *name,
                          bool needed)
{
    size_t column = npu_csv_column(&csv->header, name);
    npu_suggestion nearest = {.typed = name};
    for (size_t i = 0; i < csv->header.cells.count; i++) {
        const char *heading = csv->header.cells.items[i];
        if (i != column && npu_same_name(heading, name))
            npu_throw(scope, NPU_ERR_INVALID, "%s: the column '%s' appears twice", path, name);
        npu_suggest(&nearest, heading);
    }
    if (column == SIZE_MAX && nearest.best)
        npu_throw(scope, NPU_ERR_INVALID, "%s: found the column '%s'; did you mean '%s'?", path,
                  nearest.best, name);
    if (column == SIZE_MAX && needed)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: there is no column '%s'; expected model, latency_ms and perhaps options",
                  path, name);
    return column;
}

/* A comma is the decimal mark unless it could be that of thousands. Where semicolons part the
 * cells, it never is. */
static double read_latency(npu_scope *scope, const char *place, const char *cell, char delimiter)
{
    char *text = npu_format(scope, "%s", cell), *comma = strchr(text, ',');
    if (comma && delimiter != ';' && text[0] != '0' && strspn(comma + 1, "0123456789") == 3)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: the comma in the latency '%s' is ambiguous; write a point for decimals, and "
                  "nothing for thousands",
                  place, cell);
    if (comma)
        *comma = '.';
    double ms;
    if (npu_quantity_parse(&ms, NPU_QUANTITY_DURATION, text, scope->err) != NPU_OK ||
        !(ms >= 1e-9 && ms <= 1e9))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: latency_ms is '%s'; expected a time above 0, such as 2.5", place, cell);
    return ms;
}

npu_measurements npu_read_measurements(npu_scope *scope, const char *path)
{
    npu_csv csv = npu_csv_load(scope, path, "model");
    size_t model = find_column(scope, &csv, path, "model", true);
    size_t latency = find_column(scope, &csv, path, "latency_ms", true);
    size_t options = find_column(scope, &csv, path, "options", false);
    if (csv.rows.count > MOST_ROWS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s has %zu rows; the limit is %d", path,
                  csv.rows.count, MOST_ROWS);
    npu_measurements table = {NPU_NEW(scope, npu_measured_run, csv.rows.count), csv.rows.count, 0};
    for (size_t i = 0; i < table.count; i++) {
        const char *const *cells = csv.rows.items[i].cells.items;
        npu_measured_run *row = &table.rows[i];
        row->place = npu_format(scope, "%s, line %zu", path, csv.rows.items[i].line);
        row->name = cells[model];
        row->options = options == SIZE_MAX ? "" : cells[options];
        if (!*row->name)
            npu_throw(scope, NPU_ERR_INVALID, "%s: the model is missing", row->place);
        row->latency_ms = read_latency(scope, row->place, cells[latency], csv.delimiter);
        while (strcmp(table.rows[row->first].name, row->name) != 0 ||
               strcmp(table.rows[row->first].options, row->options) != 0)
            row->first++;
        table.distinct += row->first == i;
    }
    return table;
}

/* Beside the table if it is there, and otherwise as typed. */
static const char *model_source(npu_scope *scope, const char *path, const char *name)
{
    const char *beside = npu_path_beside(scope, path, name);
    return access(beside, F_OK) == 0 ? beside : name;
}

typedef struct {
    npu_measured_run *row;
    const char *path;
    const gpnpu_options *caller;
    npu_sources *sources;
} opening;

static void free_row(void *user)
{
    npu_measured_run *row = user;
    npu_recording_free(&row->events.recording);
    npu_arena_free(&row->first_plan.arena);
    gpnpu_model_free(row->model);
}

static void open_row(npu_scope *scope, void *user)
{
    const opening *job = user;
    npu_measured_run *row = job->row;
    row->words = npu_read_run_words(scope, row->options);
    gpnpu_options *options = row->words.options;
    if (options->trace || options->rtl || npu_is_remote(options))
        npu_throw(scope, NPU_ERR_INVALID,
                  "a fit times each row many times here; leave out --trace, --rtl and any server");
    options->timing_only = true;
    gpnpu_options_set_interrupt(options, job->caller->poll, job->caller->poll_user);
    if (!npu_arena_defer(scope->arena, free_row, row))
        npu_throw_memory(scope);
    gpnpu_error err;
    npu_check_call(scope,
                   gpnpu_model_open(&row->model, model_source(scope, job->path, row->name), &err),
                   &err);
    npu_sources_gather(scope, job->sources, row->model, row->words.hw, row->words.inputs, options);
    npu_share_graph(scope, &row->shared, row->model, row->words.inputs, options);
}

void npu_open_measurements(npu_scope *scope, npu_measurements *table, const char *path,
                           const gpnpu_options *caller, npu_sources *sources)
{
    for (size_t i = 0; i < table->count; i++) {
        opening job = {&table->rows[i], path, caller, sources};
        if (job.row->first == i)
            npu_check_in(scope, npu_scope_run(scope->arena, scope->err, open_row, &job),
                         job.row->place);
    }
}

typedef struct {
    npu_measured_run *row;
    npu_hw hw;
    bool plans_anew;
    npu_run_times *times;
    gpnpu_program *program;
} timing_job;

static void free_program(void *program)
{
    npu_arena_free(&((gpnpu_program *)program)->arena);
}

static void make_program(npu_scope *scope, void *user)
{
    const timing_job *job = user;
    npu_measured_run *row = job->row;
    npu_program_make(scope, job->program, row->model, &job->hw, row->words.inputs,
                     row->words.options, &row->shared);
}

static void find_program(npu_scope *scope, timing_job *job)
{
    gpnpu_program *first = job->program = &job->row->first_plan;
    if (first->model) {
        if (!memcmp(&first->hw.structure, &job->hw.structure, sizeof(npu_structure))) {
            const npu_run_words *words = &job->row->words;
            if (job->plans_anew || job->row->is_quick)
                job->program =
                    npu_program_on(scope, first, &job->hw, words->inputs, words->options);
            return;
        }
        job->program = NPU_NEW(scope, gpnpu_program, 1);
        if (!npu_arena_defer(scope->arena, free_program, job->program))
            npu_throw_memory(scope);
    }
    npu_check(scope, npu_scope_run(&job->program->arena, scope->err, make_program, job));
}

static void time_row(npu_scope *scope, void *user)
{
    timing_job *job = user;
    npu_measured_run *row = job->row;
    const npu_run_words *words = &row->words;
    if (words->options->poll && words->options->poll(words->options->poll_user))
        npu_throw(scope, NPU_ERR_INTERRUPTED, "interrupted");
    job->hw = npu_resolve_hardware(scope, words->hw, &job->hw);
    find_program(scope, job);
    npu_record record =
        npu_time_program(scope, job->program, &job->hw, words->inputs, words->options,
                         job->program == &row->first_plan ? &row->events : NULL);
    if (job->program == &row->first_plan)
        row->is_quick = record.metrics.instructions <= QUICK_INSTRUCTIONS;
    double bytes = 0;
    for (size_t i = 0; i < record.region_count; i++)
        bytes += (double)record.regions[i].compulsory_bytes;
    const npu_metrics *metrics = &record.metrics;
    *job->times =
        (npu_run_times){metrics->latency_ms, metrics->latency_ms * metrics->precision_utilization,
                        bytes / npu_hw_peak_gbps(&job->hw, false) / 1e6,
                        record.step_count ? (double)record.step_count : 1};
}

npu_status npu_time_measured_run(npu_run_times *times, npu_measured_run *row, const npu_hw *chip,
                                 bool plans_anew, npu_error *err)
{
    if (npu_scope_run(NULL, err, time_row, &(timing_job){row, *chip, plans_anew, times, NULL}) !=
        NPU_OK)
        return npu_error_context(err, "%s", row->place);
    return NPU_OK;
}
