#include "hw/hw.h"

#include <math.h>
#include <string.h>

#include "base/math.h"

#define KB 1024.0
#define MB (KB * KB)
#define WHOLE(member) offsetof(npu_hw, member), false
#define REAL(member) offsetof(npu_hw, member), true
#define LATENCY(member, initial, min, doc)                                                         \
    {                                                                                              \
#member, NPU_QUANTITY_CYCLES, WHOLE(latencies.member), initial, min, 1024, 1, NULL, doc    \
    }

#define DRAM(member, min, max, doc)                                                                \
    {                                                                                              \
        NPU_DRAM_PREFIX #member, NPU_QUANTITY_COUNT, WHOLE(dram.member), 0, min, max, 1, NULL, doc \
    }
#define DRAM_CLOCKS(member, doc) DRAM(member, 1, 1000000, "Clocks " doc)
#define DRAM_ENERGY(member, max, doc)                                                              \
    {                                                                                              \
        NPU_DRAM_PREFIX #member, NPU_QUANTITY_COUNT, REAL(dram.member), 0, 0.001, max, 0, NULL,    \
            doc                                                                                    \
    }

static const int array_sizes[] = {4, 8, 16, 32, 64, 0};
static const int mac_counts[] = {4, 8, 16, 32, 64, 0};
static const int process_nodes[] = {2, 3, 4, 5, 6, 7, 8, 12, 16, 22, 28, 0};

const npu_hw_parameter npu_hw_parameters[] = {
    {"array_size", NPU_QUANTITY_COUNT, WHOLE(structure.array_size), 32, 4, 64, 1, array_sizes,
     "PEs along each side of the array"},
    {"macs_per_pe", NPU_QUANTITY_COUNT, WHOLE(structure.macs_per_pe), 16, 4, 64, 1, mac_counts,
     "int8 MACs of one PE in a cycle"},
    {"lrm_size", NPU_QUANTITY_SMALL_SIZE, WHOLE(structure.lrm_bytes), 4 * KB, KB, 64 * KB, 256,
     NULL, "Local memory of one PE"},
    {"ocm_size", NPU_QUANTITY_LARGE_SIZE, WHOLE(structure.ocm_bytes), 16 * MB, 32 * KB, 256 * MB,
     KB, NULL, "On-chip memory of one core"},
    {"ext_rd_bw", NPU_QUANTITY_BANDWIDTH, REAL(ext_rd_gbps), 128, 0.001, 100000, 0, NULL,
     "External read bandwidth"},
    {"ext_wr_bw", NPU_QUANTITY_BANDWIDTH, REAL(ext_wr_gbps), 128, 0.001, 100000, 0, NULL,
     "External write bandwidth"},
    {"ext_latency", NPU_QUANTITY_TIME, REAL(ext_latency_ns), 100, 0, 1e6, 0, NULL,
     "Latency of an external request"},
    {"clock_freq_ghz", NPU_QUANTITY_FREQUENCY, REAL(clock_ghz), 1.7, 0.001, 10, 0, NULL,
     "Clock frequency"},
    {"num_cores", NPU_QUANTITY_COUNT, WHOLE(structure.num_cores), 1, 1, NPU_MAX_CORES, 1, NULL,
     "Cores that share external memory"},
    {"process_node", NPU_QUANTITY_LENGTH, WHOLE(process_nm), 3, 2, 28, 1, process_nodes,
     "Process, for power and area"},
    {"voltage", NPU_QUANTITY_VOLTAGE, REAL(voltage), 0, 0.3, 1.5, 0, NULL,
     "Supply voltage; auto follows the clock"},
    {"temperature", NPU_QUANTITY_TEMPERATURE, REAL(temperature_c), 85, -40, 150, 0, NULL,
     "Junction temperature, for leakage"},
    {"ext_requests_in_flight", NPU_QUANTITY_COUNT, WHOLE(ext_requests_in_flight), 256, 1, 65536, 1,
     NULL, "64-byte requests, for each core and direction"},
    {"ext_requests_per_turn", NPU_QUANTITY_COUNT, WHOLE(ext_requests_per_turn), 16, 1, 1024, 1,
     NULL, "Requests that one queue sends before another has its turn"},
    LATENCY(pipeline_stages, 7, 1, "Stages of the control core"),
    LATENCY(branch_penalty, 3, 0, "Cycles lost to a taken branch"),
    LATENCY(load_latency, 2, 1, "Cycles of a load of the control core's own data"),
    LATENCY(ocm_latency, 8, 1, "Cycles of an OCM access; it follows ocm_size unless given"),
    LATENCY(multiply_latency, 3, 1, "Cycles of a scalar multiply"),
    LATENCY(divide_latency, 16, 1, "Cycles of a scalar divide or square root"),
    LATENCY(float_latency, 3, 1, "Cycles of a scalar float operation"),
    LATENCY(pe_divide_cycles, 8, 1, "Cycles of a PE's divide or square root"),
    LATENCY(pe_special_cycles, 4, 1, "Cycles of a PE's exp or log"),
    LATENCY(pe_alu_cycles, 1, 1, "Cycles of a PE's requantize or other arithmetic, but for MACs"),
    {"icache_size", NPU_QUANTITY_SMALL_SIZE, WHOLE(icache_bytes), 256 * KB, 4 * KB, 16 * MB, KB,
     NULL, "Instruction cache of one core"},
    {"icache_prefetch_lines", NPU_QUANTITY_COUNT, WHOLE(icache_prefetch_lines), 16, 0, 63, 1, NULL,
     "64-byte lines that it fetches ahead"},
    {"ext_bw", NPU_QUANTITY_BANDWIDTH, REAL(ext_gbps), 0, 0.001, 100000, 0, NULL,
     "One external bus for both reads and writes"},
    {"ext_background_bw", NPU_QUANTITY_BANDWIDTH, REAL(ext_background_gbps), 0, 0, 100000, 0, NULL,
     "External traffic of the chip's other masters"},
    {"ext_efficiency", NPU_QUANTITY_FRACTION, REAL(ext_efficiency), 1, 0.01, 1, 0, NULL,
     "Share of its peak that external memory sustains"},
    {"driver_time", NPU_QUANTITY_TIME, REAL(driver_ns), 0, 0, 1e9, 0, NULL,
     "Time that the host's driver takes to start a run"},
    {"dispatch_time", NPU_QUANTITY_TIME, REAL(dispatch_ns), 0, 0, 1e8, 0, NULL,
     "Time to start each region"},
    {"power_gating", NPU_QUANTITY_SWITCH, WHOLE(power_gating), 0, 0, 1, 1, NULL,
     "Switches off idle cores and unused units"},
    {"wake_time", NPU_QUANTITY_TIME, REAL(wake_ns), 10000, 100, 1e8, 0, NULL,
     "Time to wake a core that is switched off"},
    {"dram_channels", NPU_QUANTITY_COUNT, WHOLE(dram_channels), 1, 1, NPU_MAX_DRAM_CHANNELS, 1,
     NULL, "Independent channels, each with one rank"},
    DRAM(mtps, 1, 40000, "Million transfers a second"),
    DRAM(bus_bits, 8, 512, "Width of a channel"),
    DRAM(burst_length, 1, 64, "Transfers in a burst"),
    DRAM(burst_clocks, 1, 64, "Clocks of a burst"),
    DRAM(bank_groups, 1, NPU_MAX_DRAM_GROUPS, "Bank groups"),
    DRAM(banks_per_group, 1, NPU_MAX_DRAM_BANKS, "Banks in each"),
    DRAM(row_bytes, 64, 65536, "Bytes in a row, across the channel"),
    DRAM(group_interleave_bytes, 64, 65536, "Consecutive bytes in one bank group"),
    DRAM(channel_interleave_bytes, 64, 65536, "Consecutive bytes in one channel"),
    DRAM(queue_requests, 1, NPU_MAX_DRAM_QUEUE, "Reads, and writes, that a controller holds"),
    DRAM_CLOCKS(cl, "from a read to its data"),
    DRAM_CLOCKS(cwl, "from a write to its data"),
    DRAM_CLOCKS(trcd, "from an activate to a read or write"),
    DRAM_CLOCKS(trp, "from a precharge to an activate"),
    DRAM_CLOCKS(tras, "from an activate to a precharge"),
    DRAM_CLOCKS(trfc, "of a refresh"),
    DRAM_CLOCKS(trefi, "from one refresh to the next"),
    DRAM_CLOCKS(tccd_s, "between bursts"),
    DRAM_CLOCKS(tccd_l, "between bursts in one group"),
    DRAM_CLOCKS(trrd_s, "between activates"),
    DRAM_CLOCKS(trrd_l, "between activates in one group"),
    DRAM_CLOCKS(tfaw, "that hold at most four activates"),
    DRAM_CLOCKS(twr, "from written data to a precharge"),
    DRAM_CLOCKS(trtp, "from a read to a precharge"),
    DRAM_CLOCKS(twtr_s, "from written data to a read"),
    DRAM_CLOCKS(twtr_l, "from written data to a read in its group"),
    DRAM_CLOCKS(trtrs, "from read data to written data"),
    DRAM_ENERGY(pj_per_bit, 1000, "Energy of a bit in a burst"),
    DRAM_ENERGY(activate_pj, 1000000, "Energy to open and close a row"),
    {NPU_DRAM_PREFIX "stacked", NPU_QUANTITY_SWITCH, WHOLE(dram.stacked), 0, 0, 1, 1, NULL,
     "Whether it is a stack in the chip's package, as HBM is"},
};
const size_t npu_hw_parameter_count = NPU_COUNT(npu_hw_parameters);

const npu_hw_parameter *npu_hw_find(const char *key)
{
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        if (npu_same_name(key, npu_hw_parameters[i].key))
            return &npu_hw_parameters[i];
    return NULL;
}

double npu_hw_get(const npu_hw *hw, const npu_hw_parameter *parameter)
{
    const void *field = (const char *)hw + parameter->offset;
    return parameter->is_real ? *(const double *)field : (double)*(const int64_t *)field;
}

static void put(npu_hw *hw, const npu_hw_parameter *parameter, double value)
{
    void *field = (char *)hw + parameter->offset;
    if (parameter->is_real)
        *(double *)field = value;
    else
        *(int64_t *)field = (int64_t)value;
}

npu_hw npu_hw_default(void)
{
    npu_hw hw = {0};
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        put(&hw, &npu_hw_parameters[i], npu_hw_parameters[i].initial);
    return hw;
}

double npu_hw_peak_gbps(const npu_hw *hw, bool write)
{
    if (npu_hw_has_dram(hw))
        return (double)(hw->dram_channels * hw->dram.mtps * hw->dram.bus_bits) / 8000;
    if (hw->ext_gbps != 0)
        return hw->ext_gbps;
    return write ? hw->ext_wr_gbps : hw->ext_rd_gbps;
}

double npu_hw_sustained_gbps(const npu_hw *hw, bool write)
{
    return npu_hw_peak_gbps(hw, write) * hw->ext_efficiency - hw->ext_background_gbps;
}

/* A request and a reply take a cycle each. Between them is CACTI's access time at 22 nm, which is
 * 1.02 ns for 1MB, in cycles of the default clock. */
int64_t npu_ocm_latency_for(int64_t ocm_bytes)
{
    return 2 + (int64_t)ceil(1.02 * pow((double)ocm_bytes / MB, 0.43) * 1.7);
}

bool npu_hw_is_usual(const npu_hw *hw, const npu_hw_parameter *parameter)
{
    if (parameter->offset == offsetof(npu_hw, latencies.ocm_latency))
        return npu_ocm_latency_follows_size(hw);
    return npu_hw_get(hw, parameter) == parameter->initial;
}

bool npu_hw_uses(const npu_hw *hw, const npu_hw_parameter *parameter)
{
    switch (parameter->offset) {
    case offsetof(npu_hw, ext_rd_gbps):
    case offsetof(npu_hw, ext_wr_gbps): return !npu_hw_shares_bus(hw);
    case offsetof(npu_hw, ext_gbps): return !npu_hw_has_dram(hw);
    case offsetof(npu_hw, dram_channels): return npu_hw_has_dram(hw);
    default: return npu_hw_has_dram(hw) || !npu_describes_dram(parameter);
    }
}

/* A default outside the range stands for a value that is worked out, or for a part that is absent.
 * NULL for any other. */
static const char *word_for_default(const npu_hw_parameter *parameter)
{
    if (parameter->initial >= parameter->min)
        return NULL;
    return parameter->quantity == NPU_QUANTITY_VOLTAGE ? "auto" : "none";
}

npu_phrase npu_hw_range_text(const npu_hw_parameter *parameter)
{
    npu_quantity quantity = parameter->quantity;
    const char *word = npu_describes_dram(parameter) ? NULL : word_for_default(parameter);
    if (quantity == NPU_QUANTITY_SWITCH)
        return npu_phrase_of("on or off");
    if (!parameter->choices)
        return npu_phrase_of("%s to %s%s%s", npu_quantity_text(quantity, parameter->min).text,
                             npu_quantity_text(quantity, parameter->max).text, word ? ", or " : "",
                             word ? word : "");
    npu_phrase list = npu_quantity_text(quantity, parameter->choices[0]);
    for (const int *choice = parameter->choices + 1; *choice; choice++)
        list = npu_phrase_of("%s%s%s", list.text, choice[1] ? ", " : " or ",
                             npu_quantity_text(quantity, *choice).text);
    return list;
}

static bool in_range(const npu_hw_parameter *parameter, double value)
{
    if (!parameter->choices)
        return value == parameter->initial || (value >= parameter->min && value <= parameter->max);
    const int *choice = parameter->choices;
    while (*choice && *choice != value)
        choice++;
    return *choice != 0;
}

static npu_status check(const npu_hw_parameter *parameter, double value, npu_error *err)
{
    npu_quantity quantity = parameter->quantity;
    if (!in_range(parameter, value))
        return npu_fail(err, NPU_ERR_INVALID, "%s is %s; expected %s", parameter->key,
                        npu_quantity_text(quantity, value).text, npu_hw_range_text(parameter).text);
    double step = parameter->step;
    if (step != 0 && fmod(value, step) != 0)
        return npu_fail(err, NPU_ERR_INVALID, "%s is %s; expected a multiple of %s, such as %s",
                        parameter->key, npu_quantity_text(quantity, value).text,
                        npu_quantity_text(quantity, step).text,
                        npu_quantity_text(quantity, round(value / step) * step).text);
    return NPU_OK;
}

static npu_status check_dram(const npu_hw *hw, npu_error *err)
{
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        if (npu_describes_dram(parameter) && npu_hw_get(hw, parameter) < parameter->min)
            return npu_fail(err, NPU_ERR_INVALID, "%s is 0 or missing; expected %s", parameter->key,
                            npu_hw_range_text(parameter).text);
    }
    return npu_dram_check(&hw->dram, err);
}

static npu_status check_background(const npu_hw *hw, npu_error *err)
{
    const double least_gbps = 0.0009999; /* the smallest bandwidth, less rounding */
    double peak = fmin(npu_hw_peak_gbps(hw, false), npu_hw_peak_gbps(hw, true));
    peak *= hw->ext_efficiency;
    if (peak - hw->ext_background_gbps >= least_gbps)
        return NPU_OK;
    if (hw->ext_background_gbps == 0)
        return npu_fail(err, NPU_ERR_INVALID,
                        "ext_efficiency is %g, which leaves external memory less than 0.001GBps",
                        hw->ext_efficiency);
    return npu_fail(err, NPU_ERR_INVALID,
                    "ext_background_bw is %s, which leaves nothing of external memory's peak; "
                    "expected less than %s",
                    npu_quantity_text(NPU_QUANTITY_BANDWIDTH, hw->ext_background_gbps).text,
                    npu_quantity_text(NPU_QUANTITY_BANDWIDTH, peak).text);
}

npu_status npu_hw_validate(const npu_hw *hw, npu_error *err)
{
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        NPU_TRY(check(&npu_hw_parameters[i], npu_hw_get(hw, &npu_hw_parameters[i]), err));
    if (npu_hw_has_dram(hw))
        NPU_TRY(check_dram(hw, err));
    return check_background(hw, err);
}

npu_status npu_hw_set(npu_hw *hw, const npu_hw_parameter *parameter, double value, npu_error *err)
{
    NPU_TRY(check(parameter, value, err));
    put(hw, parameter, value);
    return NPU_OK;
}

npu_status npu_hw_set_text(npu_hw *hw, const npu_hw_parameter *parameter, const char *text,
                           npu_error *err)
{
    double value = parameter->initial;
    const char *word = word_for_default(parameter);
    if (!(word && npu_same_name(text, word)) &&
        npu_quantity_parse(&value, parameter->quantity, text, err) != NPU_OK)
        return npu_error_context(err, "%s", parameter->key);
    if (npu_hw_set(hw, parameter, value, err) == NPU_OK)
        return NPU_OK;
    double bare;
    const char *rest = npu_read_real(text, &bare);
    const char *unit = npu_quantity_bare_unit(parameter->quantity);
    if (rest && !*rest && *unit && !parameter->choices) {
        npu_error cause = *err;
        npu_fail(err, cause.status, "%s (a bare number is in %s)", cause.message, unit);
    }
    return err->status;
}

npu_phrase npu_hw_text(const npu_hw *hw, const npu_hw_parameter *parameter)
{
    double value = npu_hw_get(hw, parameter);
    if (word_for_default(parameter) && value == parameter->initial)
        return npu_phrase_of("%s", word_for_default(parameter));
    return npu_quantity_text(parameter->quantity, value);
}

bool npu_same_hardware(const npu_hw *a, const npu_hw *b)
{
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        if (npu_hw_get(a, &npu_hw_parameters[i]) != npu_hw_get(b, &npu_hw_parameters[i]))
            return false;
    return true;
}
