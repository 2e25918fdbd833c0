#include "prof/report/workload.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "prof/report/numbers.h"

enum { NAME_WIDTH = 32 };

static npu_phrase response_text(double milliseconds)
{
    return isnan(milliseconds) ? npu_phrase_of("unbounded") : npu_figure_text(milliseconds);
}

static void write_entries(npu_text *out, const npu_record *record, npu_style style)
{
    const npu_entry_record *end = record->entries + record->entry_count;
    bool reloads = false, several_cores = record->hw.structure.num_cores > 1;
    for (const npu_entry_record *entry = record->entries; entry < end; entry++)
        reloads |= entry->reload_bytes > 0;
    npu_phrase headings =
        npu_phrase_of("Model|%sRate|Alone ms|Mean ms|Worst response|Deadline|Missed|Load|mW%s",
                      several_cores ? "Cores|" : "", reloads ? "|Reloads" : "");
    npu_table table = npu_table_new(
        out->scope,
        npu_format(out->scope, "l%srrrrrrrr%s", several_cores ? "l" : "", reloads ? "r" : ""),
        headings.text);
    for (const npu_entry_record *entry = record->entries; entry < end; entry++) {
        npu_table_cell(&table,
                       npu_shortened(out->scope, entry->name ? entry->name : "", NAME_WIDTH));
        if (several_cores)
            npu_table_cell(&table, entry->cores);
        npu_table_cellf(&table, "%g/s", entry->rate);
        npu_table_cell(&table, npu_figure_text(entry->latency_ms).text);
        npu_table_cell(&table, npu_figure_text(entry->mean_run_ms).text);
        npu_table_cell(&table, response_text(entry->worst_response_ms).text);
        npu_table_cell(&table, npu_figure_text(entry->deadline_ms).text);
        npu_table_cell(&table, entry->missed_share > 0
                                   ? npu_percent_text(entry->missed_share, 1).text
                                   : "none");
        npu_table_cell(&table, npu_percent_text(entry->load, 1).text);
        npu_table_cell(&table, npu_figure_text(entry->power_mw).text);
        if (reloads)
            npu_table_cell(&table, npu_bytes_text((double)entry->reload_bytes).text);
    }
    npu_table_write_section(out, "Models", &table, style);
}

void npu_report_workload(npu_text *out, const npu_record *record, npu_style style)
{
    const npu_metrics *metrics = &record->metrics;
    write_entries(out, record, style);
    npu_table table = npu_table_new(out->scope, "ll", NULL);
    npu_table_cell(&table, "Load");
    npu_table_cellf(&table, "%s%s%s", npu_percent_text(metrics->load, 1).text,
                    record->hw.structure.num_cores > 1 ? " of the busiest core" : "",
                    metrics->load > 1 ? "; the work does not fit" : "");
    npu_table_cell(&table, "Deadlines");
    if (metrics->missed_deadlines)
        npu_table_cellf(&table, "missed by %" PRIu64 " of %zu models", metrics->missed_deadlines,
                        record->entry_count);
    else
        npu_table_cellf(&table, "all met; the closest response takes %s of its own",
                        npu_percent_text(metrics->deadline_use, 1).text);
    npu_table_cell(&table, "Power");
    npu_table_cellf(&table, "%s mW on average (%s on the chip; peak %s)",
                    npu_figure_text(metrics->power_mw).text,
                    npu_figure_text(metrics->chip_power_mw).text,
                    npu_figure_text(metrics->peak_power_mw).text);
    npu_table_cell(&table, "External memory");
    npu_table_cellf(&table, "%.3g GBps read, %.3g GBps written", metrics->ext_rd_gbps,
                    metrics->ext_wr_gbps);
    npu_table_cell(&table, "Scheduled");
    npu_table_cellf(&table, "%s ms, in which idle cycles count as sync",
                    npu_figure_text((double)metrics->cycles / record->hw.clock_ghz / 1e6).text);
    npu_table_write_section(out, "Results", &table, style);
}

void npu_report_workload_what_if(npu_text *out, const npu_record *record, npu_style style)
{
    const npu_metrics *base = &record->metrics;
    npu_table table = npu_table_new(out->scope, "lrrrrl", "With|Load|Missed|Power|Area|");
    for (size_t i = 0; i < record->what_if_count; i++) {
        const npu_what_if *outcome = &record->what_if[i];
        const npu_metrics *metrics = &outcome->metrics;
        const npu_phrase cells[] = {
            npu_percent_text(metrics->load, 1), npu_count_text(metrics->missed_deadlines),
            npu_change_text(base->power_mw, metrics->power_mw),
            npu_change_text(base->system_area_mm2, metrics->system_area_mm2)};
        npu_table_cell(&table, outcome->change);
        for (size_t j = 0; j < sizeof cells / sizeof *cells; j++)
            npu_table_cell(&table, outcome->error ? "-" : cells[j].text);
        npu_table_cell(&table, outcome->error);
    }
    npu_table_write_section(out, "What if a resource were doubled", &table, style);
}

void npu_report_workload_diff(npu_text *out, const npu_record *a, const npu_record *b,
                              npu_style style)
{
    npu_table table = npu_table_new(
        out->scope, "lrrrrrr", "Model|Worst response A|Worst response B|Load A|Load B|mW A|mW B");
    size_t headings = table.cells.count;
    for (const npu_entry_record *x = a->entries; x && x < a->entries + a->entry_count; x++) {
        for (const npu_entry_record *y = b->entries; y && y < b->entries + b->entry_count; y++) {
            if (!x->name || !y->name || strcmp(x->name, y->name) != 0)
                continue;
            const npu_phrase cells[] = {
                response_text(x->worst_response_ms), response_text(y->worst_response_ms),
                npu_percent_text(x->load, 1),        npu_percent_text(y->load, 1),
                npu_figure_text(x->power_mw),        npu_figure_text(y->power_mw)};
            npu_table_cell(&table, npu_shortened(out->scope, x->name, NAME_WIDTH));
            for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
                npu_table_cell(&table, cells[i].text);
        }
    }
    if (table.cells.count > headings)
        npu_table_write_section(out, "Models", &table, style);
}
