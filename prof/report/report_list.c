/* Many runs as one table, with a column for each parameter that is not always its default. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "prof/report/namesakes.h"
#include "prof/report/numbers.h"
#include "prof/report/report.h"

enum { NAME_WIDTH = 32 };

typedef struct {
    npu_scope *scope;
    const npu_record *const *records;
    size_t count;
    NPU_VEC(const npu_hw_parameter *) extras;
    bool with_dram, several_workloads, any_beyond_curve, any_generation;
    bool any_schedule, any_single; /* a workload; a run of one model */
    const char *last_heading;      /* in place of the tags */
    size_t sharing_bus;            /* how many runs have one bus for reads and writes */
} listing;

static const char *const always_shown[] = {"array_size", "ocm_size", "ext_rd_bw", "clock_freq_ghz"};

static bool is_ever_changed(const listing *l, const npu_hw_parameter *parameter)
{
    for (size_t i = 0; i < l->count; i++) {
        const npu_hw *hw = &l->records[i]->hw;
        if (npu_hw_uses(hw, parameter) && !npu_hw_is_usual(hw, parameter))
            return true;
    }
    return false;
}

static bool all_share_bus(const listing *l)
{
    return l->count && l->sharing_bus == l->count;
}

static bool needs_column(const listing *l, const npu_hw_parameter *parameter)
{
    for (size_t i = 0; i < sizeof always_shown / sizeof *always_shown; i++)
        if (strcmp(parameter->key, always_shown[i]) == 0)
            return false;
    if (strcmp(parameter->key, "ext_bw") == 0 && all_share_bus(l))
        return false;
    /* A device's label stands for its parameters. */
    return !npu_describes_dram(parameter) && is_ever_changed(l, parameter);
}

static void choose_columns(listing *l)
{
    npu_phrase workload = {0};
    for (size_t i = 0; i < l->count; i++) {
        if (!l->records[i]->error) {
            npu_phrase each = npu_workload_text(l->records[i]);
            l->several_workloads |= workload.text[0] && strcmp(workload.text, each.text) != 0;
            workload = each;
        }
        l->any_generation |= l->records[i]->new_tokens > 0;
        l->any_schedule |= npu_is_workload(l->records[i]);
        l->any_single |= !l->records[i]->error && !npu_is_workload(l->records[i]);
        l->with_dram |= npu_hw_has_dram(&l->records[i]->hw);
        l->sharing_bus += npu_hw_shares_bus(&l->records[i]->hw);
        l->any_beyond_curve |= l->records[i]->metrics.beyond_voltage_curve;
    }
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        if (needs_column(l, &npu_hw_parameters[i]))
            NPU_PUSH(l->scope, &l->extras, &npu_hw_parameters[i]);
}

static bool shows_rate(const listing *l)
{
    return l->any_single || !l->any_schedule;
}

static npu_table start_table(const listing *l)
{
    npu_text align = {.scope = l->scope}, headings = {.scope = l->scope};
    npu_text_put(&align, l->several_workloads ? "rll" : "rl");
    npu_text_put(&headings, l->several_workloads ? "Run|Model|Workload|" : "Run|Model|");
    npu_text_put(&align, l->with_dram ? "lrrrl" : "lrrr");
    npu_text_printf(&headings, "Array|OCM|%s BW|GHz|%s", all_share_bus(l) ? "Shared" : "Read",
                    l->with_dram ? "dram|" : "");
    for (size_t i = 0; i < l->extras.count; i++) {
        npu_text_put(&align, "r");
        npu_text_printf(&headings, "%s|", l->extras.items[i]->key);
    }
    npu_text_put(&align, l->any_schedule && shows_rate(l) ? "rr" : "");
    npu_text_put(&headings, shows_rate(l) ? "ms|FPS|" : "");
    npu_text_put(&headings, l->any_schedule ? "Load|Missed|" : "");
    npu_text_put(&align, l->any_generation ? "rrrr" : "");
    npu_text_put(&align, l->any_beyond_curve ? "rrrrrrll" : "rrrrrrl");
    npu_text_printf(&headings, "%smW|MAC util|mm2|System mm2|%s%s",
                    l->any_generation ? "First token ms|Tokens/s|mJ/token|Cache|" : "",
                    l->any_beyond_curve ? "Voltage|" : "",
                    l->last_heading ? l->last_heading : "Tag");
    return npu_table_new(l->scope, align.data, headings.data);
}

static void add_hardware(npu_table *table, const listing *l, const npu_record *record)
{
    const npu_hw *hw = &record->hw;
    int64_t size = hw->structure.array_size;
    npu_phrase sides = npu_phrase_of("%" PRId64 "x%" PRId64, size, size);
    npu_table_cell(table, record->product ? record->product : sides.text);
    npu_table_cell(table, npu_hw_text(hw, npu_hw_find("ocm_size")).text);
    npu_table_cellf(table, "%s%s", npu_hw_text(hw, npu_hw_find("ext_rd_bw")).text,
                    npu_hw_shares_bus(hw) && !all_share_bus(l) ? " shared" : "");
    npu_table_cell(table, npu_phrase_of("%g", hw->clock_ghz).text);
    if (l->with_dram)
        npu_table_cell(table, record->dram);
    for (size_t i = 0; i < l->extras.count; i++)
        npu_table_cell(table, npu_hw_text(hw, l->extras.items[i]).text);
}

static void add_generation(npu_table *table, const npu_metrics *metrics)
{
    const double figures[] = {metrics->ttft_ms, metrics->tokens_per_s,
                              metrics->energy_per_token_mj};
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        npu_table_cell(table, figures[i] > 0 ? npu_figure_text(figures[i]).text : NULL);
    npu_table_cell(table,
                   metrics->kv_bytes ? npu_bytes_text((double)metrics->kv_bytes).text : NULL);
}

static void add_row(npu_table *table, const listing *l, const npu_record *record)
{
    const npu_metrics *metrics = &record->metrics;
    bool failed = record->error != NULL;
    npu_table_cell(table, record->id ? npu_phrase_of("%" PRIu64, record->id).text : "-");
    npu_table_cell(table, npu_shortened(l->scope, record->model, NAME_WIDTH));
    if (l->several_workloads)
        npu_table_cell(table, failed ? NULL : npu_workload_text(record).text);
    add_hardware(table, l, record);
    bool scheduled = npu_is_workload(record);
    if (shows_rate(l)) {
        npu_table_cell(table, failed      ? "failed"
                              : scheduled ? NULL
                                          : npu_figure_text(metrics->latency_ms).text);
        npu_table_cell(table, failed || scheduled ? NULL : npu_figure_text(metrics->fps).text);
    }
    if (l->any_schedule) {
        npu_table_cell(table, scheduled                  ? npu_percent_text(metrics->load, 1).text
                              : failed && !shows_rate(l) ? "failed"
                                                         : NULL);
        npu_table_cell(table, scheduled ? npu_count_text(metrics->missed_deadlines).text : NULL);
    }
    if (l->any_generation)
        add_generation(table, metrics);
    npu_table_cell(table, failed ? NULL : npu_figure_text(metrics->power_mw).text);
    npu_table_cell(table, failed ? NULL : npu_percent_text(metrics->mac_utilization, 1).text);
    npu_table_cell(table, failed ? NULL : npu_figure_text(metrics->area_mm2).text);
    bool lacks_system = failed || isnan(metrics->system_area_mm2);
    npu_table_cell(table, lacks_system ? NULL : npu_figure_text(metrics->system_area_mm2).text);
    npu_phrase volts = npu_phrase_of("%.2fV%s", metrics->supply_volts,
                                     metrics->beyond_voltage_curve ? ", beyond the curve" : "");
    if (l->any_beyond_curve)
        npu_table_cell(table, failed ? NULL : volts.text);
    npu_table_cell(table, failed ? record->error : record->tag);
}

static double total_gbps(const npu_hw *hw)
{
    return hw->ext_rd_gbps + (npu_hw_shares_bus(hw) ? 0 : hw->ext_wr_gbps);
}

/* A run of store 1 has no system area, so its cores' area and then its bandwidth stand for that. */
static bool is_better_choice(const npu_record *a, const npu_record *b)
{
    if (a->metrics.beyond_voltage_curve != b->metrics.beyond_voltage_curve)
        return b->metrics.beyond_voltage_curve;
    if (islessgreater(a->metrics.system_area_mm2, b->metrics.system_area_mm2))
        return a->metrics.system_area_mm2 < b->metrics.system_area_mm2;
    if (a->metrics.area_mm2 != b->metrics.area_mm2)
        return a->metrics.area_mm2 < b->metrics.area_mm2;
    double more_gbps = total_gbps(&a->hw) - total_gbps(&b->hw);
    return more_gbps != 0 ? more_gbps < 0 : a->metrics.power_mw < b->metrics.power_mw;
}

typedef struct {
    const npu_record *record;
    size_t place;
} row;

static int by_place(const void *first, const void *second)
{
    const row *a = first, *b = second;
    return (a->place > b->place) - (a->place < b->place);
}

static int by_model(const void *first, const void *second)
{
    const row *a = first, *b = second;
    int order = strcmp(a->record->model, b->record->model);
    return order ? order : by_place(a, b);
}

/* One for each model, in the order in which the models first appear. */
static void write_smallest(npu_text *out, const listing *l, npu_style style)
{
    row *rows = NPU_NEW(l->scope, row, l->count);
    size_t count = 0, models = 0;
    for (size_t i = 0; i < l->count; i++)
        if (!l->records[i]->error && l->records[i]->model)
            rows[count++] = (row){l->records[i], i};
    qsort(rows, count, sizeof *rows, by_model);
    for (size_t i = 0; i < count; i++) {
        if (!models || strcmp(rows[models - 1].record->model, rows[i].record->model) != 0)
            rows[models++] = rows[i];
        else if (is_better_choice(rows[i].record, rows[models - 1].record))
            rows[models - 1].record = rows[i].record;
    }
    qsort(rows, models, sizeof *rows, by_place);
    npu_table table = start_table(l);
    npu_table without = npu_table_new(l->scope, "l", NULL);
    for (size_t i = 0; i < models; i++) {
        if (rows[i].record->metrics.beyond_voltage_curve)
            npu_table_cellf(&without, "%s: each of these points is beyond its voltage curve",
                            rows[i].record->model);
        else
            add_row(&table, l, rows[i].record);
    }
    if (without.cells.count < models)
        npu_table_write_section(out, "The smallest chip", &table, style);
    if (without.cells.count)
        npu_table_write_section(out, "No chip qualifies", &without, style);
}

static listing list_runs(npu_scope *scope, const npu_record *const *records, size_t count)
{
    records = npu_name_devices_apart(scope, npu_name_models_apart(scope, records, count), count);
    listing l = {.scope = scope, .records = records, .count = count};
    choose_columns(&l);
    return l;
}

void npu_report_list(npu_text *out, const npu_record *const *records, size_t count, npu_style style,
                     bool with_smallest)
{
    listing l = list_runs(out->scope, records, count);
    npu_table table = start_table(&l);
    for (size_t i = 0; i < count; i++)
        add_row(&table, &l, l.records[i]);
    npu_table_write(out, &table, style);
    if (with_smallest)
        write_smallest(out, &l, style);
}

void npu_report_remarks(npu_text *out, const char *title, const npu_record *const *records,
                        size_t count, const char *heading, const char *const *remarks,
                        npu_style style)
{
    listing l = list_runs(out->scope, records, count);
    l.last_heading = heading;
    npu_table table = start_table(&l);
    for (size_t i = 0; i < count; i++) {
        add_row(&table, &l, l.records[i]);
        table.cells.count--;
        npu_table_cell(&table, remarks[i]);
    }
    npu_table_write_section(out, title, &table, style);
}
