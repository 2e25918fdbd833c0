#include "prof/record/columns.h"

#include <math.h>

#include "base/json.h"
#include "base/math.h"

/* ROW is the struct of the table being defined. The member's type gives the column's. */
// clang-format off
#define TYPE_OF(member)                                                                            \
    _Generic(((ROW *)0)->member, const char *: NPU_COLUMN_TEXT, uint64_t: NPU_COLUMN_COUNT,        \
             int64_t: NPU_COLUMN_COUNT, double: NPU_COLUMN_REAL, bool: NPU_COLUMN_FLAG,            \
             npu_strings: NPU_COLUMN_STRINGS)
#define COLUMN(name, group, key, member) {name, group, key, TYPE_OF(member), offsetof(ROW, member), false, false, false}
#define PLAIN(member) COLUMN(#member, "", #member, member)
#define METRIC(member) COLUMN(#member, "metrics", #member, metrics.member)
#define COMPILE(member) COLUMN(#member, "compile", #member, compile.member)
#define SETTING(member) COLUMN(#member, "options", #member, settings.member)
#define NEGATED(name, member) {name, "options", name, NPU_COLUMN_FLAG, offsetof(ROW, settings.member), true, false, false}
#define GENERATION(name, group, member) {name, group, name, TYPE_OF(member), offsetof(ROW, member), false, true, false}
#define WORKLOAD(member) {#member, "metrics", #member, TYPE_OF(metrics.member), offsetof(ROW, metrics.member), false, false, true}
#define HW(name, member) COLUMN(name, "hw", name, member)
#define LATENCY(member) HW(#member, hw.latencies.member)
#define CAUSE(key, cause) COLUMN(key, "breakdown", key, breakdown.cycles[NPU_CAUSE_##cause])
#define ENERGY(key, part)                                                                          \
    COLUMN("energy_" key "_mj", "energy_breakdown_mj", key, breakdown.energy_mj[NPU_ENERGY_##part])
#define AREA(key, part)                                                                            \
    COLUMN("area_" key "_mm2", "area_breakdown_mm2", key, area_mm2[NPU_AREA_##part])

#define EXPLANATION                                                                                \
    CAUSE("mac", MAC), CAUSE("alu", ALU), CAUSE("scalar", SCALAR), CAUSE("data_array", DATA_ARRAY),\
    CAUSE("data_ocm", DATA_OCM), CAUSE("data_external", DATA_EXTERNAL), CAUSE("sync", SYNC),       \
    CAUSE("stall", STALL),                                                                         \
    COLUMN("roofline_bound", "roofline", "bound", roofline.bound),                                 \
    COLUMN("roofline_cycles", "roofline", "cycles", roofline.cycles),                              \
    COLUMN("roofline_distance", "roofline", "distance", roofline.distance),                        \
    COLUMN("limited_by", "roofline", "limited_by", roofline.limited_by),                           \
    ENERGY("mac", MAC), ENERGY("alu", ALU), ENERGY("registers", REGISTERS), ENERGY("lrm", LRM),    \
    ENERGY("links", LINKS), ENERGY("ocm", OCM), ENERGY("control", CONTROL),                        \
    ENERGY("external", EXTERNAL), ENERGY("clock", CLOCK), ENERGY("leakage", LEAKAGE)

#define BOUND_PART(member) COLUMN("bound_" #member, "bound", #member, bound.member)
#define BOUND \
    BOUND_PART(by), BOUND_PART(cycles), BOUND_PART(mac), BOUND_PART(lanes), BOUND_PART(ocm_bus), \
    BOUND_PART(external)

#define ROW npu_record
static const npu_column run_columns[] = {
    PLAIN(name), PLAIN(model), PLAIN(tag), PLAIN(precision), PLAIN(batch_size),

    HW("product", product), HW("array_size", hw.structure.array_size),
    HW("macs_per_pe", hw.structure.macs_per_pe), HW("num_cores", hw.structure.num_cores),
    HW("ocm_bytes", hw.structure.ocm_bytes), HW("lrm_bytes", hw.structure.lrm_bytes),
    HW("ext_rd_bw_gbps", hw.ext_rd_gbps), HW("ext_wr_bw_gbps", hw.ext_wr_gbps),
    HW("ext_latency_ns", hw.ext_latency_ns), HW("clock_freq_ghz", hw.clock_ghz),
    HW("process_node", process_node), HW("dram", dram),

    METRIC(cycles), METRIC(instructions), METRIC(latency_ms), METRIC(fps), METRIC(energy_mj),
    METRIC(power_mw), METRIC(chip_power_mw), METRIC(fps_per_watt), METRIC(ext_rd_bytes),
    METRIC(ext_wr_bytes), METRIC(ext_rd_gbps), METRIC(ext_wr_gbps), METRIC(mac_utilization),
    METRIC(area_mm2), METRIC(precision_utilization), METRIC(peak_power_mw), METRIC(supply_volts),

    COMPILE(network_macs), COMPILE(weight_bytes), COMPILE(max_ocm_bytes), COMPILE(max_lrm_bytes),
    COMPILE(max_temp_ext_bytes), COMPILE(min_ocm_bytes),

    EXPLANATION,

    AREA("mac", MAC), AREA("alu", ALU), AREA("registers", REGISTERS), AREA("lrm", LRM),
    AREA("links", LINKS), AREA("ocm", OCM), AREA("control", CONTROL),

    COLUMN("target_fps", "target", "fps", settings.target_fps),
    COLUMN("duty_cycle", "target", "duty_cycle", metrics.duty_cycle),
    COLUMN("duty_power_mw", "target", "power_mw", metrics.duty_power_mw),

    HW("process_nm", hw.process_nm), HW("voltage", hw.voltage),
    HW("temperature_c", hw.temperature_c), HW("ext_requests_in_flight", hw.ext_requests_in_flight),
    LATENCY(pipeline_stages), LATENCY(branch_penalty), LATENCY(load_latency), LATENCY(ocm_latency),
    LATENCY(multiply_latency), LATENCY(divide_latency), LATENCY(float_latency),
    LATENCY(pe_divide_cycles), LATENCY(pe_special_cycles),

    SETTING(timing_only), NEGATED("prefetch", disable_prefetch), SETTING(steady_state), SETTING(random_weights), SETTING(as_compiled),
    SETTING(seed), SETTING(power_coefficients),

    PLAIN(replanned), PLAIN(notices), PLAIN(model_path), PLAIN(model_hash), PLAIN(version),
    PLAIN(created), PLAIN(point_key),

    HW("ext_requests_per_turn", hw.ext_requests_per_turn),
    HW("icache_bytes", hw.icache_bytes), HW("icache_prefetch_lines", hw.icache_prefetch_lines),
    HW("ext_bw_gbps", hw.ext_gbps), HW("ext_background_bw_gbps", hw.ext_background_gbps),
    HW("dram_channels", hw.dram_channels), HW("dram_device", dram_device),

    METRIC(beyond_voltage_curve),

    GENERATION("prompt_tokens", "", prompt_tokens), GENERATION("new_tokens", "", new_tokens),
    GENERATION("ttft_ms", "metrics", metrics.ttft_ms),
    GENERATION("tokens_per_s", "metrics", metrics.tokens_per_s),
    GENERATION("energy_per_token_mj", "metrics", metrics.energy_per_token_mj),
    GENERATION("kv_bytes", "metrics", metrics.kv_bytes),

    METRIC(system_area_mm2), HW("ext_efficiency", hw.ext_efficiency),
    HW("driver_time_ns", hw.driver_ns), HW("dispatch_time_ns", hw.dispatch_ns),
    HW("power_gating", hw.power_gating), HW("wake_time_ns", hw.wake_ns), LATENCY(pe_alu_cycles),

    WORKLOAD(load), WORKLOAD(missed_deadlines), WORKLOAD(deadline_use), PLAIN(variant),

    METRIC(idle_cores), BOUND,
};
const npu_columns npu_run_columns = {run_columns, NPU_COUNT(run_columns), sizeof(ROW)};
#undef ROW

#define ROW npu_region_record
static const npu_column region_columns[] = {
    COLUMN("region", "", "region", index), PLAIN(name), PLAIN(core), PLAIN(nodes), PLAIN(precision),
    PLAIN(cycles), PLAIN(instructions), PLAIN(macs), PLAIN(ext_rd_bytes), PLAIN(ext_wr_bytes),
    PLAIN(compulsory_bytes), PLAIN(ocm_bytes), PLAIN(energy_mj), PLAIN(mac_utilization),
    PLAIN(precision_utilization),
    EXPLANATION,
    PLAIN(prefetched_bytes), BOUND,
};
const npu_columns npu_region_columns = {region_columns, NPU_COUNT(region_columns), sizeof(ROW)};
#undef ROW

#define ROW npu_port_record
static const npu_column port_columns[] = {
    PLAIN(is_output), PLAIN(name), PLAIN(type), PLAIN(shape), PLAIN(note),
};
const npu_columns npu_port_columns = {port_columns, NPU_COUNT(port_columns), sizeof(ROW)};
#undef ROW

#define ROW npu_option_record
static const npu_column option_columns[] = {PLAIN(key), PLAIN(input), PLAIN(value)};
const npu_columns npu_option_columns = {option_columns, NPU_COUNT(option_columns), sizeof(ROW)};
#undef ROW

#define ROW npu_step_record
static const npu_column step_columns[] = {
    PLAIN(context), PLAIN(cycles), PLAIN(ext_rd_bytes), PLAIN(ext_wr_bytes), PLAIN(energy_mj),
    PLAIN(roofline_cycles), PLAIN(simulated),
};
const npu_columns npu_step_columns = {step_columns, NPU_COUNT(step_columns), sizeof(ROW)};
#undef ROW

#define ROW npu_token_record
static const npu_column token_columns[] = {PLAIN(sequence), PLAIN(token)};
const npu_columns npu_token_columns = {token_columns, NPU_COUNT(token_columns), sizeof(ROW)};
#undef ROW

#define ROW npu_entry_record
static const npu_column entry_columns[] = {
    PLAIN(name), PLAIN(model_path), PLAIN(precision), PLAIN(cores), PLAIN(rate), PLAIN(deadline_ms),
    PLAIN(latency_ms), PLAIN(mean_run_ms), PLAIN(worst_response_ms), PLAIN(missed_share),
    PLAIN(load), PLAIN(energy_mj), PLAIN(power_mw), PLAIN(reload_bytes),
};
const npu_columns npu_entry_columns = {entry_columns, NPU_COUNT(entry_columns), sizeof(ROW)};
#undef ROW

#define ROW npu_line_record
#define KERNEL(member) COLUMN(#member, "", #member, counts.member)
static const npu_column line_columns[] = {
    PLAIN(function), PLAIN(file), PLAIN(line), KERNEL(cycles), KERNEL(instructions),
    KERNEL(active_items), KERNEL(masked_items), KERNEL(conflict_cycles), KERNEL(requests),
    KERNEL(excess_requests),
};
const npu_columns npu_line_columns = {line_columns, NPU_COUNT(line_columns), sizeof(ROW)};
#undef ROW
// clang-format on

const npu_column *npu_column_find(const npu_columns *columns, const char *name)
{
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->items[i].name, name) == 0)
            return &columns->items[i];
    return NULL;
}

npu_quantity npu_column_quantity(const npu_column *column)
{
    static const struct {
        const char *ending;
        npu_quantity quantity;
    } endings[] = {
        {"_bytes", NPU_QUANTITY_LARGE_SIZE},
        {"_gbps", NPU_QUANTITY_BANDWIDTH},
        {"_ns", NPU_QUANTITY_TIME},
        {"_ms", NPU_QUANTITY_DURATION},
        {"_ghz", NPU_QUANTITY_FREQUENCY},
        {"_nm", NPU_QUANTITY_LENGTH},
        {"voltage", NPU_QUANTITY_VOLTAGE},
        {"_volts", NPU_QUANTITY_VOLTAGE},
        {"_c", NPU_QUANTITY_TEMPERATURE},
        {"_mw", NPU_QUANTITY_POWER},
        {"_mj", NPU_QUANTITY_ENERGY},
        {"_mm2", NPU_QUANTITY_AREA},
        {"fps", NPU_QUANTITY_FRAME_RATE},
        {"_utilization", NPU_QUANTITY_FRACTION},
        {"_efficiency", NPU_QUANTITY_FRACTION},
        {"_gating", NPU_QUANTITY_SWITCH},
        {"duty_cycle", NPU_QUANTITY_FRACTION},
        {"load", NPU_QUANTITY_FRACTION},
        {"_use", NPU_QUANTITY_FRACTION},
        {"_share", NPU_QUANTITY_FRACTION},
        {"cycles", NPU_QUANTITY_CYCLES},
        {"_latency", NPU_QUANTITY_CYCLES},
        {"_penalty", NPU_QUANTITY_CYCLES},
    };
    size_t length = strlen(column->name);
    for (size_t i = 0; i < NPU_COUNT(endings); i++) {
        size_t tail = strlen(endings[i].ending);
        if (tail <= length && strcmp(column->name + length - tail, endings[i].ending) == 0)
            return endings[i].quantity;
    }
    return strcmp(column->group, "breakdown") == 0 ? NPU_QUANTITY_CYCLES : NPU_QUANTITY_COUNT;
}

static double field_number(const npu_column *column, const void *row)
{
    switch (column->type) {
    case NPU_COLUMN_COUNT: return (double)NPU_FIELD(const uint64_t, row, column);
    case NPU_COLUMN_REAL: return NPU_FIELD(const double, row, column);
    case NPU_COLUMN_FLAG: return NPU_FIELD(const bool, row, column) != column->negated;
    default: return NAN;
    }
}

double npu_column_number(const npu_column *column, const void *row)
{
    if (column->of_workload && !npu_is_workload(row))
        return NAN;
    double number = field_number(column, row);
    return column->of_generation && number == 0 ? NAN : number;
}

bool npu_column_is_null(const npu_column *column, const void *row)
{
    return isnan(npu_column_number(column, row));
}

const char *npu_strings_json(npu_scope *scope, npu_strings strings)
{
    npu_text text = {.scope = scope};
    npu_json_writer json = {.text = &text};
    npu_text_put(&text, "[");
    for (size_t i = 0; i < strings.count; i++)
        npu_json_put_string(&json, NULL, strings.items[i]);
    npu_text_put(&text, "]");
    return text.data;
}
