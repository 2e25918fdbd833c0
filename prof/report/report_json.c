#include <string.h>

#include "base/elements.h"
#include "hw/hw_settings.h"
#include "prof/record/columns.h"
#include "prof/report/kernel_profile.h"
#include "prof/report/report.h"

enum { JSON_SCHEMA = 1 };

static void write_field(npu_json_writer *json, const npu_column *column, const void *row)
{
    const char *key = column->key;
    if (column->type == NPU_COLUMN_TEXT) {
        npu_json_put_string(json, key, NPU_FIELD(const char *const, row, column));
    } else if (column->type == NPU_COLUMN_COUNT) {
        npu_json_put_count(json, key, NPU_FIELD(const uint64_t, row, column));
    } else if (column->type == NPU_COLUMN_REAL) {
        npu_json_put_real(json, key, npu_column_number(column, row));
    } else if (column->type == NPU_COLUMN_FLAG) {
        npu_json_put_bool(json, key, npu_column_number(column, row) != 0);
    } else {
        npu_strings strings = NPU_FIELD(const npu_strings, row, column);
        npu_json_open(json, key, '[');
        for (size_t i = 0; i < strings.count; i++)
            npu_json_put_string(json, NULL, strings.items[i]);
        npu_json_close(json, ']');
    }
}

static bool has_column(const npu_column *column, const void *row)
{
    if (column->of_workload)
        return npu_is_workload(row);
    return !column->of_generation || ((const npu_record *)row)->new_tokens;
}

/* The columns of one group, as an object of that name; those of "" as they are. */
static void write_group(npu_json_writer *json, const char *group, const npu_columns *columns,
                        const void *row)
{
    if (*group)
        npu_json_open(json, group, '{');
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->items[i].group, group) == 0 && has_column(&columns->items[i], row))
            write_field(json, &columns->items[i], row);
    if (*group)
        npu_json_close(json, '}');
}

static void write_explanation(npu_json_writer *json, const npu_columns *columns, const void *row)
{
    write_group(json, "breakdown", columns, row);
    write_group(json, "roofline", columns, row);
    write_group(json, "bound", columns, row);
    write_group(json, "energy_breakdown_mj", columns, row);
}

static void write_ports(npu_json_writer *json, const npu_record *record, bool outputs)
{
    npu_json_open(json, outputs ? "outputs" : "inputs", '[');
    for (size_t i = 0; i < record->port_count; i++) {
        const npu_port_record *port = &record->ports[i];
        if (port->is_output != outputs)
            continue;
        npu_json_open(json, NULL, '{');
        npu_json_put_string(json, "name", port->name);
        npu_json_put_string(json, "type", port->type);
        npu_shape shape = {0};
        npu_error unread;
        npu_json_open(json, "shape", '[');
        if (port->shape && npu_shape_parse(&shape, port->shape, &unread) == NPU_OK)
            for (int d = 0; d < shape.rank; d++)
                npu_json_put_count(json, NULL, (uint64_t)shape.dims[d]);
        npu_json_close(json, ']');
        npu_json_put_string(json, "note", port->note);
        npu_json_close(json, '}');
    }
    npu_json_close(json, ']');
}

static void write_lines(npu_json_writer *json, const char *key, const npu_line_record *rows,
                        size_t count, bool by_line)
{
    npu_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        npu_json_open(json, NULL, '{');
        for (size_t k = 0; k < npu_line_columns.count; k++) {
            const npu_column *column = &npu_line_columns.items[k];
            if (by_line || (strcmp(column->key, "file") != 0 && strcmp(column->key, "line") != 0))
                write_field(json, column, &rows[i]);
        }
        npu_json_close(json, '}');
    }
    npu_json_close(json, ']');
}

static void write_kernel_profile(npu_json_writer *json, const npu_record *record)
{
    size_t count;
    const npu_line_record *functions = npu_record_functions(json->text->scope, record, &count);
    write_lines(json, "functions", functions, count, false);
    write_lines(json, "source_lines", record->lines, record->line_count, true);
}

/* A batch has a list for each sequence. */
static void write_tokens(npu_json_writer *json, const npu_record *record)
{
    const npu_token_record *tokens = record->tokens;
    bool nested = record->batch_size > 1;
    npu_json_open(json, "tokens", '[');
    for (size_t i = 0; i < record->token_count; i++) {
        if (nested && (!i || tokens[i - 1].sequence != tokens[i].sequence))
            npu_json_open(json, NULL, '[');
        npu_json_put_count(json, NULL, tokens[i].token);
        if (nested &&
            (i + 1 == record->token_count || tokens[i + 1].sequence != tokens[i].sequence))
            npu_json_close(json, ']');
    }
    npu_json_close(json, ']');
}

static void write_generation(npu_json_writer *json, const npu_record *record)
{
    if (record->token_count)
        write_tokens(json, record);
    else
        npu_json_put_string(json, "tokens", NULL);
    npu_json_open(json, "steps", '[');
    for (size_t i = 0; i < record->step_count; i++) {
        npu_json_open(json, NULL, '{');
        write_group(json, "", &npu_step_columns, &record->steps[i]);
        npu_json_close(json, '}');
    }
    npu_json_close(json, ']');
}

static void write_entries(npu_json_writer *json, const npu_record *record)
{
    npu_json_open(json, "workload", '[');
    for (size_t i = 0; i < record->entry_count; i++) {
        npu_json_open(json, NULL, '{');
        write_group(json, "", &npu_entry_columns, &record->entries[i]);
        npu_json_close(json, '}');
    }
    npu_json_close(json, ']');
}

static void write_figures(npu_json_writer *json, const npu_record *record)
{
    write_group(json, "compile", &npu_run_columns, record);
    write_group(json, "metrics", &npu_run_columns, record);
    if (record->settings.target_fps > 0)
        write_group(json, "target", &npu_run_columns, record);
    write_explanation(json, &npu_run_columns, record);
    write_group(json, "area_breakdown_mm2", &npu_run_columns, record);
    write_ports(json, record, false);
    write_ports(json, record, true);
    if (record->step_count)
        write_generation(json, record);
    if (record->entry_count)
        write_entries(json, record);
    if (!record->region_count)
        return;
    npu_json_open(json, "regions", '[');
    for (size_t i = 0; i < record->region_count; i++) {
        npu_json_open(json, NULL, '{');
        write_group(json, "", &npu_region_columns, &record->regions[i]);
        write_explanation(json, &npu_region_columns, &record->regions[i]);
        npu_json_close(json, '}');
    }
    npu_json_close(json, ']');
    if (record->line_count)
        write_kernel_profile(json, record);
}

static void write_what_if(npu_json_writer *json, const npu_record *record)
{
    npu_json_open(json, "what_if", '[');
    for (size_t i = 0; i < record->what_if_count; i++) {
        const npu_what_if *outcome = &record->what_if[i];
        npu_json_open(json, NULL, '{');
        npu_json_put_string(json, "resource", outcome->resource);
        npu_json_put_string(json, "change", outcome->change);
        if (outcome->error) {
            npu_json_put_string(json, "error", outcome->error);
        } else {
            npu_json_put_real(json, "speedup", outcome->metrics.fps / record->metrics.fps);
            write_group(
                json, "metrics", &npu_run_columns,
                &(npu_record){.new_tokens = record->new_tokens, .metrics = outcome->metrics});
        }
        npu_json_close(json, '}');
    }
    npu_json_close(json, ']');
}

void npu_report_json_object(npu_json_writer *json, const npu_record *record)
{
    npu_json_open(json, NULL, '{');
    npu_json_put_count(json, "schema", JSON_SCHEMA);
    if (record->id)
        npu_json_put_count(json, "id", record->id);
    else
        npu_json_put_string(json, "id", NULL);
    write_group(json, "", &npu_run_columns, record);
    write_group(json, "options", &npu_run_columns, record);
    npu_hw_write_json(json, "hw", &record->hw);
    if (record->error)
        npu_json_put_string(json, "error", record->error);
    else
        write_figures(json, record);
    if (record->what_if_count)
        write_what_if(json, record);
    npu_json_close(json, '}');
}

void npu_report_json(npu_text *out, const npu_record *const *records, size_t count, bool array)
{
    npu_json_writer json = {.text = out};
    if (array)
        npu_json_open(&json, NULL, '[');
    for (size_t i = 0; i < count; i++)
        npu_report_json_object(&json, records[i]);
    if (array)
        npu_json_close(&json, ']');
}
