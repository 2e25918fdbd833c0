/* The difference between two runs, for people and as JSON. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "prof/record/columns.h"
#include "prof/report/diff.h"
#include "prof/report/numbers.h"
#include "prof/report/workload.h"

enum { MOST_CHANGED = 15, NAME_WIDTH = 28, JSON_SCHEMA = 1 };

static const char *const side_keys[] = {"a", "b"};

static npu_phrase amount_text(double value)
{
    return value == floor(value) && value >= 0 && value < 1e18 ? npu_count_text((uint64_t)value)
                                                               : npu_figure_text(value);
}

static void write_settings(npu_text *out, const npu_diff *diff, npu_style style)
{
    npu_table table = diff->settings.count ? npu_table_new(out->scope, "lll", "Setting|A|B")
                                           : npu_table_new(out->scope, "l", NULL);
    if (!diff->settings.count)
        npu_table_cell(&table, "none");
    for (size_t i = 0; i < diff->settings.count; i++) {
        const npu_changed_setting *change = &diff->settings.items[i];
        npu_table_cell(&table, change->name);
        for (int side = 0; side < 2; side++)
            npu_table_cell(&table, change->values[side] ? change->values[side] : "-");
    }
    npu_table_write_section(out, "Changed settings", &table, style);
}

static void add_figure(npu_table *table, const npu_diff *diff, const char *name)
{
    const npu_column *column = npu_column_find(&npu_run_columns, name);
    double a = npu_column_number(column, diff->runs[0]);
    double b = npu_column_number(column, diff->runs[1]);
    if ((a == 0 && b == 0) || isnan(a) || isnan(b))
        return;
    npu_table_cell(table, name);
    npu_table_cell(table, amount_text(a).text);
    npu_table_cell(table, amount_text(b).text);
    npu_table_cell(table, npu_change_text(a, b).text);
}

static void write_results(npu_text *out, const npu_diff *diff, npu_style style)
{
    static const char *const names[] = {"cycles",
                                        "latency_ms",
                                        "fps",
                                        "energy_mj",
                                        "power_mw",
                                        "fps_per_watt",
                                        "ext_rd_bytes",
                                        "ext_wr_bytes",
                                        "mac_utilization",
                                        "area_mm2",
                                        "system_area_mm2",
                                        "ttft_ms",
                                        "tokens_per_s",
                                        "energy_per_token_mj",
                                        "kv_bytes",
                                        "load",
                                        "missed_deadlines",
                                        "deadline_use"};
    npu_table table = npu_table_new(out->scope, "lrrr", "Figure|A|B|Change");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        add_figure(&table, diff, names[i]);
    npu_table_write_section(out, "Results", &table, style);
    table = npu_table_new(out->scope, "lrrr", "Cause|A|B|Change");
    for (int cause = 0; cause < NPU_CAUSES; cause++)
        add_figure(&table, diff, npu_cause_key(cause));
    npu_table_write_section(out, "Cycles by cause, over all cores", &table, style);
}

static double cycle_change(const npu_stage *stage)
{
    return stage->sides[1].cycles - stage->sides[0].cycles;
}

static int by_falling_change(const void *first, const void *second)
{
    const npu_stage *a = *(const npu_stage *const *)first, *b = *(const npu_stage *const *)second;
    double more = fabs(cycle_change(b)) - fabs(cycle_change(a));
    return more != 0 ? (more > 0) - (more < 0) : (a > b) - (a < b);
}

static const char *regions_text(npu_scope *scope, const npu_stage_side *side, bool whole)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < side->regions.count; i++)
        npu_text_printf(&text, "%s%s", i ? " + " : "", side->regions.items[i]);
    if (!side->regions.count)
        return "-";
    return whole ? text.data : npu_shortened(scope, text.data, NAME_WIDTH);
}

static void add_stage(npu_table *table, const npu_stage *stage, bool whole_names)
{
    for (int i = 0; i < 2; i++)
        npu_table_cell(table, regions_text(table->scope, &stage->sides[i], whole_names));
    for (int i = 0; i < 2; i++)
        npu_table_cell(table, amount_text(round(stage->sides[i].cycles)).text);
    double change = round(cycle_change(stage));
    npu_table_cellf(table, "%s%s",
                    change > 0   ? "+"
                    : change < 0 ? "-"
                                 : "",
                    amount_text(fabs(change)).text);
    for (int i = 0; i < 2; i++)
        npu_table_cell(table, npu_bytes_text((double)stage->sides[i].ext_bytes).text);
}

static void write_stages(npu_text *out, const npu_diff *diff, npu_style style, bool all)
{
    size_t count = diff->stages.count, shown = all || count < MOST_CHANGED ? count : MOST_CHANGED;
    const npu_stage **order = NPU_NEW(out->scope, const npu_stage *, count);
    for (size_t i = 0; i < count; i++)
        order[i] = &diff->stages.items[i];
    if (shown < count)
        qsort(order, count, sizeof(const npu_stage *), by_falling_change);
    npu_table table = npu_table_new(out->scope, "llrrrrr",
                                    "In A|In B|Cycles A|Cycles B|Change|External A|External B");
    for (size_t i = 0; i < shown; i++)
        add_stage(&table, order[i], all);
    npu_phrase title = npu_phrase_of("The %zu most changed of %zu regions", shown, count);
    npu_table_write_section(out, shown < count ? title.text : "Regions", &table, style);
}

void npu_report_diff(npu_text *out, const npu_diff *diff, npu_style style, bool all_stages)
{
    npu_table table = npu_table_new(out->scope, "lll", NULL);
    for (int i = 0; i < 2; i++) {
        const npu_record *run = diff->runs[i];
        npu_table_cell(&table, i ? "B" : "A");
        npu_table_cell(&table, run->id ? npu_phrase_of("run %" PRIu64, run->id).text : NULL);
        npu_table_cell(&table, run->name);
    }
    npu_table_write(out, &table, style);
    write_settings(out, diff, style);
    write_results(out, diff, style);
    npu_report_workload_diff(out, diff->runs[0], diff->runs[1], style);
    write_stages(out, diff, style, all_stages);
}

static void put_names(npu_json_writer *json, const char *key, const char **names, size_t count)
{
    npu_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        npu_json_put_string(json, NULL, names[i]);
    npu_json_close(json, ']');
}

static void put_group(npu_json_writer *json, const npu_diff *diff, const char *group)
{
    npu_json_open(json, group, '{');
    for (size_t i = 0; i < npu_run_columns.count; i++) {
        const npu_column *column = &npu_run_columns.items[i];
        bool generates = diff->runs[0]->new_tokens || diff->runs[1]->new_tokens;
        bool schedules = npu_is_workload(diff->runs[0]) || npu_is_workload(diff->runs[1]);
        if (strcmp(column->group, group) != 0 || (column->of_generation && !generates) ||
            (column->of_workload && !schedules))
            continue;
        npu_json_open(json, column->key, '{');
        for (int side = 0; side < 2; side++)
            npu_json_put_real(json, side_keys[side], npu_column_number(column, diff->runs[side]));
        npu_json_close(json, '}');
    }
    npu_json_close(json, '}');
}

static void put_stage(npu_json_writer *json, const npu_stage *stage)
{
    npu_json_open(json, NULL, '{');
    put_names(json, "nodes", stage->nodes.items, stage->nodes.count);
    for (int i = 0; i < 2; i++) {
        const npu_stage_side *side = &stage->sides[i];
        npu_json_open(json, side_keys[i], '{');
        put_names(json, "regions", side->regions.items, side->regions.count);
        npu_json_put_real(json, "cycles", side->cycles);
        npu_json_put_count(json, "ext_bytes", side->ext_bytes);
        npu_json_put_real(json, "energy_mj", side->energy_mj);
        npu_json_close(json, '}');
    }
    npu_json_close(json, '}');
}

void npu_report_diff_json(npu_text *out, const npu_diff *diff)
{
    npu_json_writer json = {.text = out};
    npu_json_open(&json, NULL, '{');
    npu_json_put_count(&json, "schema", JSON_SCHEMA);
    for (int side = 0; side < 2; side++) {
        const npu_record *run = diff->runs[side];
        npu_json_open(&json, side_keys[side], '{');
        npu_json_put_real(&json, "id", run->id ? (double)run->id : NAN);
        npu_json_put_string(&json, "name", run->name);
        npu_json_close(&json, '}');
    }
    npu_json_open(&json, "settings", '{');
    for (size_t i = 0; i < diff->settings.count; i++) {
        npu_json_open(&json, diff->settings.items[i].name, '{');
        for (int side = 0; side < 2; side++)
            npu_json_put_string(&json, side_keys[side], diff->settings.items[i].values[side]);
        npu_json_close(&json, '}');
    }
    npu_json_close(&json, '}');
    put_group(&json, diff, "metrics");
    put_group(&json, diff, "breakdown");
    npu_json_open(&json, "regions", '[');
    for (size_t i = 0; i < diff->stages.count; i++)
        put_stage(&json, &diff->stages.items[i]);
    npu_json_close(&json, ']');
    npu_json_close(&json, '}');
}
