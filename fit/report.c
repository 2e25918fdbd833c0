/* A fit as a report, and as a hardware file. */
#include <math.h>

#include "base/file.h"
#include "fit/fit.h"
#include "guard/guard.h"
#include "prof/report/numbers.h"

enum { NAME_WIDTH = 60 };

static const struct {
    const char *latency_key, *error_key, *label;
} predictions[NPU_PREDICTIONS] = {
    [NPU_BY_BASE] = {"base_ms", "base_error", "The base"},
    [NPU_BY_FIT] = {"fitted_ms", "fitted_error", "Fitted to all rows"},
    [NPU_BY_OTHER_ROWS] = {"held_out_ms", "held_out_error", "Each row held out"},
    [NPU_BY_ROOFLINE] = {"roofline_held_out_ms", "roofline_held_out_error",
                         "A fitted roofline, each row held out"}};

static double mean_error(const gpnpu_fit *fit, int by)
{
    double sum = 0;
    for (const npu_fit_row *row = fit->rows; row < fit->rows + fit->row_count; row++)
        sum += fabs(row->predicted_ms[by] / row->measured_ms - 1);
    return sum / (double)fit->row_count;
}

static void write_json(npu_text *text, const gpnpu_fit *fit)
{
    npu_json_writer json = {.text = text};
    npu_json_open(&json, NULL, '{');
    npu_json_put_count(&json, "schema", 1);
    for (int by = 0; by < NPU_PREDICTIONS; by++)
        npu_json_put_real(&json, predictions[by].error_key, mean_error(fit, by));
    npu_json_open(&json, "parameters", '{');
    for (size_t i = 0; i < fit->parameter_count; i++)
        npu_json_put_real(&json, fit->parameters[i]->key, npu_hw_get(&fit->hw, fit->parameters[i]));
    npu_json_close(&json, '}');
    npu_json_open(&json, "rows", '[');
    for (const npu_fit_row *row = fit->rows; row < fit->rows + fit->row_count; row++) {
        npu_json_open(&json, NULL, '{');
        npu_json_put_string(&json, "model", row->model);
        npu_json_put_string(&json, "options", row->options);
        npu_json_put_real(&json, "latency_ms", row->measured_ms);
        for (int by = 0; by < NPU_PREDICTIONS; by++)
            npu_json_put_real(&json, predictions[by].latency_key, row->predicted_ms[by]);
        npu_json_close(&json, '}');
    }
    npu_json_close(&json, ']');
    npu_hw_write_json(&json, "hw", &fit->hw);
    npu_json_close(&json, '}');
}

static void write_rows(npu_text *text, const gpnpu_fit *fit, npu_style style)
{
    npu_table table = npu_table_new(text->scope, "lrrrrrl",
                                    "Model|Measured ms|Base|Fitted|Held out|Roofline|Options");
    for (const npu_fit_row *row = fit->rows; row < fit->rows + fit->row_count; row++) {
        npu_table_cell(&table, npu_shortened(text->scope, row->model, NAME_WIDTH));
        npu_table_cell(&table, npu_figure_text(row->measured_ms).text);
        for (int by = 0; by < NPU_PREDICTIONS; by++)
            npu_table_cell(&table, npu_change_text(row->measured_ms, row->predicted_ms[by]).text);
        npu_table_cell(&table, npu_shortened(text->scope, row->options, NAME_WIDTH));
    }
    npu_table_write_section(text, "Simulated against measured latency", &table, style);
}

static void write_tables(npu_text *text, const gpnpu_fit *fit, npu_style style)
{
    npu_table values = npu_table_new(text->scope, "lrr", "Parameter|Base|Fitted");
    for (size_t i = 0; i < fit->parameter_count; i++) {
        npu_table_cell(&values, fit->parameters[i]->key);
        npu_table_cell(&values, npu_hw_text(&fit->base, fit->parameters[i]).text);
        npu_table_cell(&values, npu_hw_text(&fit->hw, fit->parameters[i]).text);
    }
    npu_table_write(text, &values, style);
    write_rows(text, fit, style);
    npu_table errors = npu_table_new(text->scope, "lr", NULL);
    for (int by = 0; by < NPU_PREDICTIONS; by++) {
        npu_table_cell(&errors, predictions[by].label);
        npu_table_cell(&errors, npu_percent_text(mean_error(fit, by), 1).text);
    }
    npu_table_write_section(text, "Mean error", &errors, style);
}

typedef struct {
    const gpnpu_fit *fit;
    gpnpu_format format;
    const char *path;
} fit_output;

static void report(npu_text *text, const void *arguments)
{
    const fit_output *job = arguments;
    if (job->format == GPNPU_JSON)
        write_json(text, job->fit);
    else
        write_tables(text, job->fit, npu_api_style(text->scope, job->format));
}

gpnpu_status gpnpu_fit_report(char **text, const gpnpu_fit *fit, gpnpu_format format,
                              gpnpu_error *err)
{
    return npu_api_text(text, report, &(fit_output){fit, format, NULL}, err);
}

static void write_hardware(npu_scope *scope, void *user)
{
    const fit_output *job = user;
    npu_guard_file(scope, &job->fit->sources, job->path);
    npu_hw hw = job->fit->hw;
    /* So that it still follows the size when the file is the base of a sweep. */
    if (npu_ocm_latency_follows_size(&hw))
        hw.latencies.ocm_latency = NPU_AUTO_LATENCY;
    npu_text text = {.scope = scope};
    npu_hw_write_json(&(npu_json_writer){.text = &text}, NULL, &hw);
    npu_check(scope, npu_file_write(job->path, text.data, text.size, scope->err));
}

gpnpu_status gpnpu_fit_write(const gpnpu_fit *fit, const char *path, gpnpu_error *err)
{
    return npu_api_call(NULL, write_hardware, &(fit_output){fit, GPNPU_JSON, path}, err);
}
