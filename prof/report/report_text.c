/* The report for people, as text or Markdown. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "hw/hw_settings.h"
#include "prof/report/kernel_profile.h"
#include "prof/report/numbers.h"
#include "prof/report/repeats.h"
#include "prof/report/report.h"
#include "prof/report/workload.h"

enum {
    COSTLIEST_REGIONS = 10,
    NAME_WIDTH = 32,
    KIND_WIDTH = 48,
    BAR_WIDTH = 20,
    SHOWN_TOKENS = 64
};

typedef struct {
    npu_text *out;
    npu_scope *scope;
    npu_style style;
    const npu_record *record;
} page;

static void write_section(const page *p, const char *title, const npu_table *table)
{
    npu_table_write_section(p->out, title, table, p->style);
}

static npu_phrase bytes_text(uint64_t bytes)
{
    return npu_bytes_text((double)bytes);
}

static npu_phrase macs_text(uint64_t macs)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    double value = (double)macs;
    size_t prefix = 0;
    for (; value >= 999.95; prefix++)
        value /= 1000;
    return npu_phrase_of("%.4g %sMACs", value, prefixes[prefix]);
}

static npu_phrase parameter_text(const npu_hw *hw, const char *key)
{
    return npu_hw_text(hw, npu_hw_find(key));
}

static void write_title(const page *p)
{
    const npu_record *record = p->record;
    npu_text title = {.scope = p->scope};
    if (record->id)
        npu_text_printf(&title, "Run %" PRIu64 ": ", record->id);
    npu_text_put(&title, npu_or_empty(record->name));
    if (record->tag)
        npu_text_printf(&title, " (%s)", record->tag);
    npu_text_put(p->out, p->style == NPU_STYLE_MARKDOWN ? "## " : "");
    npu_put_inert(p->out, npu_text_string(&title), p->style);
    npu_text_put(p->out, "\n");
}

/* Starts a row of a table of labelled lines, and gives the table back for the line. */
static npu_table *line(npu_table *table, const char *label)
{
    npu_table_cell(table, label);
    return table;
}

/* The parameters that have no line of their own, where they are not the default. */
static void add_unusual_parameters(npu_table *table, const npu_hw *hw)
{
    const npu_hw_parameter *bus = npu_hw_find("ext_bw"), *end = npu_hw_find("dram_channels");
    for (const npu_hw_parameter *each = npu_hw_find("temperature"); each < end; each++)
        if (!npu_hw_is_usual(hw, each) && each != bus)
            npu_table_cell(line(table, each->key), npu_hw_text(hw, each).text);
}

static npu_phrase external_text(const npu_hw *hw)
{
    if (npu_hw_has_dram(hw))
        return npu_phrase_of(
            "%s DRAM, %s", npu_dram_name(&hw->dram),
            npu_dram_summary(&hw->dram, hw->dram_channels, npu_hw_peak_gbps(hw, false)).text);
    if (npu_hw_shares_bus(hw))
        return npu_phrase_of("%s shared by reads and writes", parameter_text(hw, "ext_bw").text);
    return npu_phrase_of("%s read, %s write", parameter_text(hw, "ext_rd_bw").text,
                         parameter_text(hw, "ext_wr_bw").text);
}

static void write_hardware(const page *p)
{
    const npu_record *record = p->record;
    const npu_hw *hw = &record->hw;
    const npu_structure *structure = &hw->structure;
    double pes = (double)structure->array_size * (double)structure->array_size;
    double macs = (double)structure->num_cores * pes * (double)structure->macs_per_pe;
    npu_table table = npu_table_new(p->scope, "ll", NULL);
    npu_table_cellf(line(&table, "Array"),
                    "%s%s%" PRId64 " core%s of %" PRId64 "x%" PRId64 " PEs, %" PRId64
                    " MACs a PE, %.3g int8 TOPS",
                    npu_or_empty(record->product), record->product ? ": " : "",
                    structure->num_cores, structure->num_cores == 1 ? "" : "s",
                    structure->array_size, structure->array_size, structure->macs_per_pe,
                    2 * macs * hw->clock_ghz / 1e3);
    npu_table_cellf(line(&table, "Memory"), "%s OCM, %s LRM a PE",
                    parameter_text(hw, "ocm_size").text, parameter_text(hw, "lrm_size").text);
    npu_table_cellf(line(&table, "External"), "%s, %s latency", external_text(hw).text,
                    parameter_text(hw, "ext_latency").text);
    npu_table_cellf(line(&table, "Silicon"), "%s at %.2fV%s, %s, %.3g mm2",
                    parameter_text(hw, "clock_freq_ghz").text, record->metrics.supply_volts,
                    record->metrics.beyond_voltage_curve ? " (beyond the voltage curve)" : "",
                    parameter_text(hw, "process_node").text, record->metrics.area_mm2);
    if (!isnan(record->metrics.system_area_mm2))
        npu_table_cellf(line(&table, "System"), "%.3g mm2, with the memory controllers and PHYs",
                        record->metrics.system_area_mm2);
    add_unusual_parameters(&table, hw);
    write_section(p, "Hardware", &table);
}

static void add_network(npu_table *table, const npu_record *record)
{
    const npu_compile_summary *summary = &record->compile;
    npu_table_cellf(line(table, "Network"), "%s, batch %" PRIu64 ", %s, %s of weights",
                    npu_or_empty(record->precision), record->batch_size,
                    macs_text(summary->network_macs).text, bytes_text(summary->weight_bytes).text);
    npu_table_cellf(line(table, "Uses"), "%s of OCM, %s of LRM%s%s",
                    bytes_text(summary->max_ocm_bytes).text,
                    bytes_text(summary->max_lrm_bytes).text,
                    record->settings.disable_prefetch ? ", no weight prefetch" : "",
                    record->settings.steady_state ? ", weights kept from the last frame" : "");
    npu_table_cellf(line(table, "Spills"), "%s; the least OCM with no spill is %s",
                    summary->max_temp_ext_bytes ? bytes_text(summary->max_temp_ext_bytes).text
                                                : "nothing",
                    bytes_text(summary->min_ocm_bytes).text);
}

static void add_ports(npu_table *table, const npu_port_kind *kind)
{
    const npu_port_record *port = &kind->port;
    npu_phrase count = npu_phrase_of("%zu of ", kind->count);
    npu_table_cellf(line(table, port->is_output ? "Output" : "Input"), "%s: %s%s %s%s%s",
                    npu_or_empty(port->name), kind->count > 1 ? count.text : "",
                    npu_or_empty(port->type), npu_or_empty(port->shape), port->note ? ", " : "",
                    npu_or_empty(port->note));
}

static void write_model(const page *p)
{
    const npu_record *record = p->record;
    const npu_compile_summary *summary = &record->compile;
    npu_table table = npu_table_new(p->scope, "ll", NULL);
    if (record->line_count && !summary->network_macs)
        npu_table_cellf(line(&table, "Uses"), "%s of OCM, %s of LRM",
                        bytes_text(summary->max_ocm_bytes).text,
                        bytes_text(summary->max_lrm_bytes).text);
    else if (!summary->max_ocm_bytes && !summary->weight_bytes)
        npu_table_cellf(line(&table, "Executed"), "%s%s%s", macs_text(summary->network_macs).text,
                        summary->network_macs ? ", most in " : "",
                        summary->network_macs ? npu_or_empty(record->precision) : "");
    else
        add_network(&table, record);
    if (record->replanned)
        npu_table_cell(line(&table, "Plan"), "planned again for this run, from the ELF's IR");
    npu_port_kinds kinds = npu_group_ports(p->scope, record);
    for (const npu_port_kind *kind = kinds.items; kind != NPU_END(kinds); kind++)
        add_ports(&table, kind);
    write_section(p, "Model", &table);
}

static const char *roof_text(const char *bound)
{
    static const char *const texts[][2] = {{"mac", "the MACs"},
                                           {"alu", "the ALUs"},
                                           {"ext_read", "external reads"},
                                           {"ext_write", "external writes"},
                                           {"ext_requests", "the requests in flight"}};
    for (size_t i = 0; bound && i < sizeof texts / sizeof *texts; i++)
        if (strcmp(bound, texts[i][0]) == 0)
            return texts[i][1];
    return npu_or_empty(bound);
}

static void add_utilization(npu_table *table, const npu_metrics *metrics)
{
    npu_phrase of_int8 = npu_percent_text(metrics->mac_utilization, 1);
    npu_phrase of_own = npu_percent_text(metrics->precision_utilization, 1);
    if (strcmp(of_int8.text, of_own.text) == 0)
        npu_table_cell(line(table, "MAC utilization"), of_int8.text);
    else
        npu_table_cellf(line(table, "MAC utilization"),
                        "%s of the int8 peak, %s of the peak in its own precision", of_int8.text,
                        of_own.text);
}

static void add_bound(npu_table *table, const npu_record *record)
{
    const npu_bound_record *bound = &record->bound;
    uint64_t cycles = record->metrics.cycles, idle = record->metrics.idle_cores;
    if (bound->cycles && bound->cycles <= cycles)
        npu_table_cellf(line(table, "Bound"),
                        "no plan beats %s cycles (%s); this one leaves %s more, %s of the run",
                        npu_count_text(bound->cycles).text, npu_or_empty(bound->by),
                        npu_count_text(cycles - bound->cycles).text,
                        npu_percent_text((double)(cycles - bound->cycles), (double)cycles).text);
    if (idle)
        npu_table_cellf(line(table, "Idle cores"),
                        "%" PRIu64 " of %" PRId64 ", which would not make it faster", idle,
                        record->hw.structure.num_cores);
}

static void write_results(const page *p)
{
    const npu_metrics *metrics = &p->record->metrics;
    const npu_roofline *roofline = &p->record->roofline;
    npu_table table = npu_table_new(p->scope, "ll", NULL);
    npu_table_cellf(line(&table, "Latency"), "%s ms (%s cycles, %s instructions)",
                    npu_figure_text(metrics->latency_ms).text, npu_count_text(metrics->cycles).text,
                    npu_count_text(metrics->instructions).text);
    npu_table_cellf(line(&table, "Throughput"), "%s FPS, %s FPS/W",
                    npu_figure_text(metrics->fps).text,
                    npu_figure_text(metrics->fps_per_watt).text);
    npu_table_cellf(line(&table, "Power"), "%s mW (%s on the chip; peak %s)",
                    npu_figure_text(metrics->power_mw).text,
                    npu_figure_text(metrics->chip_power_mw).text,
                    npu_figure_text(metrics->peak_power_mw).text);
    npu_table_cellf(line(&table, "Energy"), "%s mJ", npu_figure_text(metrics->energy_mj).text);
    if (p->record->settings.target_fps > 0)
        npu_table_cellf(
            line(&table, npu_phrase_of("At %g FPS", p->record->settings.target_fps).text),
            "%s duty cycle, %s mW", npu_percent_text(metrics->duty_cycle, 1).text,
            npu_figure_text(metrics->duty_power_mw).text);
    npu_table_cellf(line(&table, "External memory"), "%s read (%.3g GBps), %s written (%.3g GBps)",
                    bytes_text(metrics->ext_rd_bytes).text, metrics->ext_rd_gbps,
                    bytes_text(metrics->ext_wr_bytes).text, metrics->ext_wr_gbps);
    add_utilization(&table, metrics);
    if (roofline->cycles)
        npu_table_cellf(line(&table, "Roofline"), "%.2fx the %s cycles that %s need",
                        roofline->distance, npu_count_text(roofline->cycles).text,
                        roof_text(roofline->bound));
    add_bound(&table, p->record);
    write_section(p, "Results", &table);
}

static void add_decode_steps(npu_table *table, const npu_record *record)
{
    const npu_step_record *first = &record->steps[1],
                          *last = &record->steps[record->step_count - 1];
    double cycles = 0, least = 0;
    for (const npu_step_record *step = first; step <= last; step++) {
        cycles += (double)step->cycles;
        least += (double)step->roofline_cycles;
    }
    npu_table_cellf(line(table, "Decode"), "%s tokens/s, %s mJ a token, %.2fx the roofline",
                    npu_figure_text(record->metrics.tokens_per_s).text,
                    npu_figure_text(record->metrics.energy_per_token_mj).text, cycles / least);
    npu_table_cellf(line(table, "Steps"), "%zu, from %s cycles at a context of %s to %s at %s",
                    record->step_count - 1, npu_count_text(first->cycles).text,
                    npu_count_text(first->context).text, npu_count_text(last->cycles).text,
                    npu_count_text(last->context).text);
}

/* Those of the first sequence. */
static void add_tokens(npu_table *table, const npu_record *record)
{
    npu_text ids = {.scope = table->scope};
    for (size_t i = 0; i < record->token_count && !record->tokens[i].sequence && i <= SHOWN_TOKENS;
         i++)
        if (i < SHOWN_TOKENS)
            npu_text_printf(&ids, "%s%" PRIu64, i ? "," : "", record->tokens[i].token);
        else
            npu_text_put(&ids, ",...");
    npu_table_cell(line(table, record->batch_size > 1 ? "First sequence" : "Tokens"), ids.data);
}

static void write_generation(const page *p)
{
    const npu_record *record = p->record;
    const npu_step_record *prefill = &record->steps[0];
    npu_table table = npu_table_new(p->scope, "ll", NULL);
    npu_table_cellf(line(&table, "First token"), "%s ms for a prompt of %s, %.2fx the roofline",
                    npu_figure_text(record->metrics.ttft_ms).text,
                    npu_count_text(record->prompt_tokens).text,
                    (double)prefill->cycles / (double)prefill->roofline_cycles);
    if (record->step_count > 1)
        add_decode_steps(&table, record);
    npu_table_cell(line(&table, "Cache"), bytes_text(record->metrics.kv_bytes).text);
    if (record->token_count)
        add_tokens(&table, record);
    write_section(p, "Generation", &table);
}

typedef struct {
    const char *name;
    double value;
    const void *item;
} share;

static int by_falling_value(const void *a, const void *b)
{
    const share *first = a, *second = b;
    if (first->value != second->value)
        return first->value < second->value ? 1 : -1;
    return (first->item > second->item) - (first->item < second->item);
}

/* Sorts them, and gives their sum. */
static double rank_shares(share *shares, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += shares[i].value = shares[i].value > 0 ? shares[i].value : 0;
    qsort(shares, count, sizeof *shares, by_falling_value);
    return total;
}

static void add_share(npu_table *table, const share *part, double total)
{
    static const char bar[BAR_WIDTH + 1] = "====================";
    bool shown = part && part->value > 0 && isfinite(total);
    npu_table_cell(table, shown ? part->name : NULL);
    npu_table_cell(table, shown ? npu_percent_text(part->value, total).text : NULL);
    npu_table_cellf(table, "%.*s", shown ? (int)lround(BAR_WIDTH * part->value / total) : 0, bar);
}

static void write_breakdown(const page *p)
{
    const npu_breakdown *breakdown = &p->record->breakdown;
    share causes[NPU_CAUSES], parts[NPU_ENERGY_COMPONENTS];
    for (int i = 0; i < NPU_CAUSES; i++)
        causes[i] = (share){npu_cause_key(i), (double)breakdown->cycles[i], &breakdown->cycles[i]};
    causes[NPU_CAUSE_SYNC].value -=
        (double)(p->record->metrics.idle_cores * p->record->metrics.cycles);
    for (int i = 0; i < NPU_ENERGY_COMPONENTS; i++)
        parts[i] = (share){npu_energy_component_name(i), breakdown->energy_mj[i],
                           &breakdown->energy_mj[i]};
    double cycles = rank_shares(causes, NPU_CAUSES);
    double energy = rank_shares(parts, NPU_ENERGY_COMPONENTS);
    npu_table table = npu_table_new(p->scope, "lrllrl", "Cycles|||Energy||");
    for (int i = 0; i < NPU_ENERGY_COMPONENTS; i++) {
        const share *cause = i < NPU_CAUSES && causes[i].value > 0 ? &causes[i] : NULL;
        if (!cause && parts[i].value == 0)
            break;
        add_share(&table, cause, cycles);
        add_share(&table, &parts[i], energy);
    }
    write_section(p, "Where it goes", &table);
}

/* The cells that follow its name. */
static void add_region(npu_table *table, const npu_region_record *region, double total_cycles,
                       bool with_core)
{
    if (with_core)
        npu_table_cellf(table, "%" PRIu64, region->core);
    npu_table_cell(table, npu_count_text(region->cycles).text);
    npu_table_cell(table, npu_percent_text((double)region->cycles, total_cycles).text);
    npu_table_cell(table,
                   region->macs ? npu_percent_text(region->precision_utilization, 1).text : "-");
    npu_table_cell(table, bytes_text(region->ext_rd_bytes + region->ext_wr_bytes).text);
    npu_phrase ahead = npu_phrase_of("%.0f%%", 100 * (double)region->prefetched_bytes /
                                                   (double)region->ext_rd_bytes);
    npu_table_cell(table, region->ext_rd_bytes ? ahead.text : "-");
    npu_table_cell(table, region->roofline.limited_by);
    if (region->bound.cycles)
        npu_table_cellf(table, "%.1fx %s", (double)region->cycles / (double)region->bound.cycles,
                        npu_or_empty(region->bound.by));
    else
        npu_table_cell(table, "-");
}

static npu_region_kinds each_region(const page *p)
{
    npu_region_kinds all = {0};
    for (size_t i = 0; i < p->record->region_count; i++)
        NPU_PUSH(p->scope, &all, (npu_region_kind){p->record->regions[i], 1});
    return all;
}

static void write_regions(const page *p, bool all)
{
    npu_region_kinds kinds = all ? (npu_region_kinds){0} : npu_group_regions(p->scope, p->record);
    bool grouped = kinds.count > 0, cores = p->record->hw.structure.num_cores > 1;
    kinds = grouped ? kinds : each_region(p);
    uint64_t working = (uint64_t)p->record->hw.structure.num_cores - p->record->metrics.idle_cores;
    while (!all && kinds.count && kinds.items[kinds.count - 1].sum.core >= working)
        kinds.count--;
    size_t count = kinds.count;
    share *ranked = NPU_NEW(p->scope, share, count);
    for (size_t i = 0; i < count; i++)
        ranked[i] = (share){NULL, (double)kinds.items[i].sum.cycles, &kinds.items[i]};
    double total = rank_shares(ranked, count);
    size_t shown = all || count < COSTLIEST_REGIONS ? count : COSTLIEST_REGIONS;
    npu_phrase header =
        npu_phrase_of("Region|%s%sCycles|Share|MAC use|External|Ahead|Limited by|Over bound",
                      grouped ? "Count|" : "", cores ? "Core|" : "");
    const char *align = npu_format(p->scope, "l%.*srrrrrll", grouped + cores, "rr");
    npu_table table = npu_table_new(p->scope, align, header.text);
    bool any_ahead = false;
    for (size_t i = 0; i < shown; i++) {
        const npu_region_kind *kind = all ? &kinds.items[i] : ranked[i].item;
        const char *name = kind->sum.name;
        npu_table_cell(
            &table, all ? name : npu_shortened(p->scope, name, grouped ? KIND_WIDTH : NAME_WIDTH));
        if (grouped)
            npu_table_cellf(&table, "%zu", kind->count);
        add_region(&table, &kind->sum, total, cores);
        any_ahead |= kind->sum.prefetched_bytes > 0;
    }
    npu_phrase title = npu_phrase_of("The %zu costliest %sof %zu regions", shown,
                                     grouped ? "kinds " : "", p->record->region_count);
    write_section(p, shown < p->record->region_count ? title.text : "Regions", &table);
    if (any_ahead)
        npu_text_put(p->out,
                     "\nAhead is the share of a region's reads that earlier regions hid.\n");
}

static void write_what_if(const page *p)
{
    const npu_metrics *base = &p->record->metrics;
    bool decodes = base->tokens_per_s > 0;
    npu_table table = decodes ? npu_table_new(p->scope, "lrrrrrrl",
                                              "With|First token ms|Gain|Tokens/s|Gain|Energy|Area|")
                              : npu_table_new(p->scope, "lrrrrrl", "With|ms|FPS|Gain|Energy|Area|");
    for (size_t i = 0; i < p->record->what_if_count; i++) {
        const npu_what_if *outcome = &p->record->what_if[i];
        const npu_metrics *metrics = &outcome->metrics;
        npu_phrase cells[6], *next = cells;
        *next++ = npu_figure_text(decodes ? metrics->ttft_ms : metrics->latency_ms);
        if (decodes)
            *next++ = npu_change_text(metrics->ttft_ms, base->ttft_ms);
        *next++ = npu_figure_text(decodes ? metrics->tokens_per_s : metrics->fps);
        *next++ = decodes ? npu_change_text(base->tokens_per_s, metrics->tokens_per_s)
                          : npu_change_text(base->fps, metrics->fps);
        *next++ = npu_change_text(base->energy_mj, metrics->energy_mj);
        *next++ = npu_change_text(base->area_mm2, metrics->area_mm2);
        npu_table_cell(&table, outcome->change);
        for (ptrdiff_t j = 0; j < next - cells; j++)
            npu_table_cell(&table, outcome->error ? "-" : cells[j].text);
        npu_table_cell(&table, outcome->error);
    }
    write_section(p, "What if a resource were doubled", &table);
}

static void write_kernel_rows(const page *p, const npu_line_record *rows, size_t count,
                              bool by_line, bool all)
{
    enum { COSTLIEST = 12 };
    size_t shown = all || count < COSTLIEST ? count : COSTLIEST;
    npu_table table = npu_kernel_table(p->scope, rows, count, shown, by_line);
    const char *whole = by_line ? "Source lines" : "Functions";
    npu_phrase part = npu_phrase_of("%s: the %zu costliest of %zu", whole, shown, count);
    write_section(p, shown < count ? part.text : whole, &table);
}

static void write_kernel_profile(const page *p, const npu_record *record, bool all)
{
    size_t count;
    const npu_line_record *functions = npu_record_functions(p->scope, record, &count);
    write_kernel_rows(p, functions, count, false, all);
    if (record->line_count > count || record->lines[0].line)
        write_kernel_rows(p, record->lines, record->line_count, true, all);
}

static void write_run(npu_text *out, const npu_record *record, npu_style style, bool all_regions)
{
    page p = {out, out->scope, style, record};
    write_title(&p);
    if (record->error) {
        npu_table table = npu_table_new(p.scope, "l", NULL);
        npu_table_cell(&table, record->error);
        write_section(&p, "Failed", &table);
        return;
    }
    write_hardware(&p);
    if (npu_is_workload(record)) {
        npu_report_workload(out, record, style);
        write_breakdown(&p);
        if (record->what_if_count)
            npu_report_workload_what_if(out, record, style);
        return;
    }
    write_model(&p);
    if (record->step_count)
        write_generation(&p);
    write_results(&p);
    write_breakdown(&p);
    if (record->region_count)
        write_regions(&p, all_regions);
    if (record->lost_details) {
        npu_table table = npu_table_new(p.scope, "l", NULL);
        npu_table_cellf(&table, "Not stored, and it cannot be simulated again: %s",
                        record->lost_details);
        write_section(&p, "Regions", &table);
    }
    if (record->line_count)
        write_kernel_profile(&p, record, all_regions);
    if (record->what_if_count)
        write_what_if(&p);
}

void npu_report_runs(npu_text *out, const npu_record *const *records, size_t count, npu_style style,
                     bool all_regions)
{
    for (size_t i = 0; i < count; i++) {
        npu_text_put(out, i ? "\n" : "");
        write_run(out, records[i], style, all_regions);
    }
}
