#include "prof/record/labels.h"

#include <string.h>

#include "base/math.h"
#include "base/text.h"

static const npu_label labels[] = {
    {"id", "Run", "", false},
    {"array_size", "Array side", "PEs", false},
    {"macs_per_pe", "MACs a PE", "MACs", false},
    {"num_cores", "Cores", "cores", false},
    {"ocm_bytes", "OCM size", "B", false},
    {"lrm_bytes", "LRM size", "B", false},
    {"ext_rd_bw_gbps", "Read bandwidth", "GB/s", false},
    {"ext_wr_bw_gbps", "Write bandwidth", "GB/s", false},
    {"ext_bw_gbps", "Shared bandwidth", "GB/s", false},
    {"ext_latency_ns", "External latency", "ns", false},
    {"clock_freq_ghz", "Clock", "GHz", false},
    {"process_nm", "Process node", "nm", false},
    {"dram", "DRAM", "", false},
    {"dram_channels", "DRAM channels", "channels", false},
    {"voltage", "Voltage", "V", false},
    {"temperature_c", "Temperature", "°C", false},
    {"latency_ms", "Latency", "ms", false},
    {"fps", "Throughput", "FPS", true},
    {"energy_mj", "Energy", "mJ", false},
    {"power_mw", "Power", "mW", false},
    {"chip_power_mw", "Chip power", "mW", false},
    {"peak_power_mw", "Peak power", "mW", false},
    {"duty_power_mw", "Power at the target rate", "mW", false},
    {"fps_per_watt", "Efficiency", "FPS/W", true},
    {"ext_rd_bytes", "External reads", "B", false},
    {"ext_wr_bytes", "External writes", "B", false},
    {"ext_rd_gbps", "Mean read rate", "GB/s", false},
    {"ext_wr_gbps", "Mean write rate", "GB/s", false},
    {"mac_utilization", "MAC utilization", "%", true},
    {"precision_utilization", "Utilization in own precision", "%", true},
    {"area_mm2", "Area", "mm²", false},
    {"system_area_mm2", "System area", "mm²", false},
    {"driver_time_ns", "Driver time", "ns", false},
    {"dispatch_time_ns", "Dispatch time", "ns", false},
    {"wake_time_ns", "Wake time", "ns", false},
    {"supply_volts", "Supply", "V", false},
    {"target_fps", "Target rate", "FPS", true},
    {"prompt_tokens", "Prompt", "tokens", false},
    {"new_tokens", "Output", "tokens", false},
    {"ttft_ms", "Time to first token", "ms", false},
    {"tokens_per_s", "Decode rate", "tokens/s", true},
    {"energy_per_token_mj", "Energy a token", "mJ", false},
    {"kv_bytes", "Cache size", "B", false},
    {"load", "Load", "%", false},
    {"missed_deadlines", "Models that miss a deadline", "", false},
    {"deadline_use", "Worst response over deadline", "%", false},
};

const npu_column npu_id_column = {"id", "", "id", NPU_COLUMN_COUNT,
                                  .offset = offsetof(npu_record, id)};

bool npu_is_column_name(const char *typed)
{
    for (size_t i = 0; i < npu_run_columns.count; i++)
        if (npu_same_name(typed, npu_run_columns.items[i].name) && *typed != '-')
            return true;
    return (npu_hw_find(typed) && *typed != '-') || !typed[strcspn(typed, "+-*/%(|<>='")];
}

bool npu_is_chip_column(const npu_column *column)
{
    static const char *const figures[] = {"supply_volts", "beyond_voltage_curve"};
    for (size_t i = 0; i < NPU_COUNT(figures); i++)
        if (strcmp(column->name, figures[i]) == 0)
            return true;
    return npu_column_quantity(column) == NPU_QUANTITY_AREA ||
           (strcmp(column->group, "hw") == 0 && strcmp(column->name, "dram_device") != 0);
}

const char *npu_column_meant(npu_scope *scope, const char *typed)
{
    const npu_hw_parameter *option = npu_hw_find(typed);
    npu_suggestion nearest = {.typed = typed};
    for (size_t i = 0; i <= npu_run_columns.count; i++) {
        const npu_column *column = i ? &npu_run_columns.items[i - 1] : &npu_id_column;
        if (column->type == NPU_COLUMN_STRINGS)
            continue;
        if (option ? column->offset == offsetof(npu_record, hw) + option->offset
                   : npu_same_name(typed, column->name))
            return column->name;
        npu_suggest(&nearest, column->name);
    }
    if (nearest.best)
        npu_throw(scope, NPU_ERR_INVALID, "runs have no column '%s'; did you mean '%s'?", typed,
                  nearest.best);
    npu_throw(scope, NPU_ERR_INVALID,
              "runs have no column '%s'; expected one such as fps or ocm_bytes", typed);
}

npu_label npu_label_of(const char *name)
{
    for (size_t i = 0; i < NPU_COUNT(labels); i++)
        if (strcmp(name, labels[i].name) == 0)
            return labels[i];
    return (npu_label){0};
}
