#include <math.h>

#include "base/file.h"
#include "base/json.h"
#include "guard/guard.h"
#include "prof/report/numbers.h"
#include "runs/validate/validation.h"

enum { LONGEST_NAME = 48, FIGURE_COLUMNS = 5 };

static bool passes(const npu_comparison *row)
{
    return row->is_unchecked || (!row->mismatch && npu_rule_holds(row->rule, &row->sums));
}

static const npu_comparison *first_divergence(const gpnpu_validation *validation)
{
    for (size_t i = 0; i < validation->rows.count; i++)
        if (!passes(&validation->rows.items[i]))
            return &validation->rows.items[i];
    return NULL;
}

int gpnpu_validation_passed(const gpnpu_validation *validation)
{
    return first_divergence(validation) == NULL;
}

/* NaN where there is nothing to compare, and infinite for a number against none. */
typedef struct {
    double mse, largest_error, cosine;
} figures;

static figures figures_of(const npu_comparison *row)
{
    const npu_difference *sums = &row->sums;
    if (row->mismatch || row->is_unchecked || sums->unlike)
        return (figures){NAN, NAN, NAN};
    return (figures){sums->count ? sums->squared_error / (double)sums->count : 0,
                     sums->largest_error, npu_difference_cosine(sums)};
}

static const char *reason_of(npu_scope *scope, const npu_comparison *row)
{
    if (row->is_unchecked)
        return "its kernel has no reference";
    if (!row->sums.unlike)
        return row->mismatch;
    return npu_format(scope, "%s elements are NaN or infinite on one side only",
                      npu_count_text(row->sums.unlike).text);
}

static void put_row(npu_json_writer *json, const npu_comparison *row)
{
    figures f = figures_of(row);
    npu_json_open(json, NULL, '{');
    npu_json_put_string(json, "region", row->region->name);
    npu_json_open(json, "nodes", '[');
    for (size_t i = 0; i < row->region->node_count; i++)
        npu_json_put_string(json, NULL, row->region->nodes[i]);
    npu_json_close(json, ']');
    npu_json_put_string(json, "tensor", row->tensor);
    npu_json_put_string(json, "data_set", row->data_set);
    npu_json_put_string(json, "type", npu_dtype_name(row->type));
    npu_json_put_count(json, "elements", row->sums.count);
    npu_json_put_real(json, "mse", f.mse);
    npu_json_put_real(json, "max_error", f.largest_error);
    npu_json_put_real(json, "max_expected", row->sums.largest_expected);
    npu_json_put_real(json, "cosine", f.cosine);
    npu_json_put_string(json, "rule", row->is_unchecked ? NULL : npu_rule_text(row->rule).text);
    npu_json_put_bool(json, "checked", !row->is_unchecked);
    if (row->is_unchecked)
        npu_json_put_string(json, "passed", NULL);
    else
        npu_json_put_bool(json, "passed", passes(row));
    npu_json_put_string(json, "reason", reason_of(json->text->scope, row));
    npu_json_close(json, '}');
}

static void write_json(npu_text *text, const gpnpu_validation *validation)
{
    const npu_comparison *first = first_divergence(validation);
    npu_json_writer json = {.text = text};
    npu_json_open(&json, NULL, '{');
    npu_json_put_count(&json, "schema", 1);
    npu_json_put_string(&json, "model", validation->model);
    npu_json_put_string(&json, "golden", validation->golden);
    npu_json_put_bool(&json, "passed", !first);
    npu_json_put_string(&json, "first_divergence", first ? first->region->name : NULL);
    npu_json_open(&json, "comparisons", '[');
    for (size_t i = 0; i < validation->rows.count; i++)
        put_row(&json, &validation->rows.items[i]);
    npu_json_close(&json, ']');
    npu_json_open(&json, "notices", '[');
    for (size_t i = 0; i < validation->notices.count; i++)
        npu_json_put_string(&json, NULL, validation->notices.items[i]);
    npu_json_close(&json, ']');
    npu_json_close(&json, '}');
}

static void write_verdict(npu_text *text, const gpnpu_validation *validation, npu_style style)
{
    const npu_comparison *first = first_divergence(validation);
    npu_text line = {.scope = text->scope};
    size_t unchecked = 0;
    for (size_t i = 0; i < validation->rows.count; i++)
        unchecked += validation->rows.items[i].is_unchecked;
    if (!first && unchecked) {
        npu_text_printf(&line, "Results that match the IR interpreter: %zu. Unchecked: %zu.",
                        validation->rows.count - unchecked, unchecked);
    } else if (!first) {
        npu_text_printf(&line, "All %zu results match %s.", validation->rows.count,
                        validation->golden ? validation->golden : "the IR interpreter");
    } else {
        const char *reason = reason_of(text->scope, first);
        npu_text_printf(&line, "The first region that diverges is '%s'", first->region->name);
        if (first->tensor)
            npu_text_printf(&line, ", at tensor '%s'", first->tensor);
        if (first->data_set)
            npu_text_printf(&line, " of %s", first->data_set);
        npu_text_printf(&line, "%s%s.", reason ? ": " : "", npu_or_empty(reason));
    }
    npu_text_put(text, "\n");
    npu_put_inert(text, line.data, style);
    npu_text_put(text, "\n");
}

static void write_table(npu_text *text, const gpnpu_validation *validation, npu_style style)
{
    npu_table table =
        npu_table_new(text->scope, "lllrrrrll",
                      "Region|Output|Type|Elements|MSE|Largest error|Cosine|Rule|Result");
    for (size_t i = 0; i < validation->rows.count; i++) {
        const npu_comparison *row = &validation->rows.items[i];
        figures f = figures_of(row);
        npu_table_cell(&table, npu_shortened(text->scope, row->region->name, LONGEST_NAME));
        npu_table_cell(&table, npu_shortened(text->scope, npu_or_empty(row->tensor), LONGEST_NAME));
        npu_table_cell(&table, npu_dtype_name(row->type));
        if (row->is_unchecked) {
            for (int column = 0; column < FIGURE_COLUMNS; column++)
                npu_table_cell(&table, NULL);
            npu_table_cell(&table, "unchecked");
            continue;
        }
        npu_table_cell(&table, npu_count_text(row->sums.count).text);
        npu_table_cellf(&table, "%.3g", f.mse);
        npu_table_cellf(&table, "%.3g", f.largest_error);
        npu_table_cellf(&table, "%.6f", f.cosine);
        npu_table_cell(&table, npu_rule_text(row->rule).text);
        npu_table_cell(&table, passes(row) ? "matches" : "DIVERGES");
    }
    npu_table_write(text, &table, style);
    write_verdict(text, validation, style);
}

typedef struct {
    const gpnpu_validation *validation;
    gpnpu_format format;
    const char *path;
} request;

static void write_report(npu_text *text, const void *arguments)
{
    const request *job = arguments;
    if (job->format == GPNPU_JSON)
        write_json(text, job->validation);
    else
        write_table(text, job->validation, npu_api_style(text->scope, job->format));
}

gpnpu_status gpnpu_validation_report(char **text, const gpnpu_validation *validation,
                                     gpnpu_format format, gpnpu_error *err)
{
    return npu_api_text(text, write_report, &(request){validation, format, NULL}, err);
}

static void write_file(npu_scope *scope, void *user)
{
    const request *job = user;
    npu_guard_file(scope, &job->validation->sources, job->path);
    npu_text text = {.scope = scope};
    write_json(&text, job->validation);
    npu_check(scope, npu_file_write(job->path, text.data, text.size, scope->err));
}

gpnpu_status gpnpu_validation_write(const gpnpu_validation *validation, const char *path,
                                    gpnpu_error *err)
{
    return npu_api_call(NULL, write_file, &(request){validation, GPNPU_JSON, path}, err);
}
