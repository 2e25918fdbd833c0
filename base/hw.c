#include "base/hw.h"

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

static const int array_sizes[] = {4, 8, 16, 32, 64, 0};
static const int mac_counts[] = {8, 16, 32, 0};
static const int process_nodes[] = {3, 5, 7, 12, 16, 28, 0};

const npu_hw_parameter npu_hw_parameters[] = {
    {"array_size", NPU_QUANTITY_COUNT, WHOLE(structure.array_size), 32, 4, 64, 1, array_sizes,
     "PEs along each side of the array"},
    {"macs_per_pe", NPU_QUANTITY_COUNT, WHOLE(structure.macs_per_pe), 16, 8, 32, 1, mac_counts,
     "int8 MACs of one PE in a cycle"},
    {"lrm_size", NPU_QUANTITY_SMALL_SIZE, WHOLE(structure.lrm_bytes), 4 * KB, KB, 64 * KB, 256,
     NULL, "Local memory of one PE"},
    {"ocm_size", NPU_QUANTITY_LARGE_SIZE, WHOLE(structure.ocm_bytes), 16 * MB, 256 * KB, 256 * MB,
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
    {"process_node", NPU_QUANTITY_LENGTH, WHOLE(process_nm), 3, 3, 28, 1, process_nodes,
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
    LATENCY(ocm_latency, 8, 1, "Cycles of an OCM access"),
    LATENCY(multiply_latency, 3, 1, "Cycles of a scalar multiply"),
    LATENCY(divide_latency, 16, 1, "Cycles of a scalar divide or square root"),
    LATENCY(float_latency, 3, 1, "Cycles of a scalar float operation"),
    LATENCY(pe_divide_cycles, 8, 1, "Cycles of a PE's divide or square root"),
    LATENCY(pe_special_cycles, 4, 1, "Cycles of a PE's exp or log"),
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

/* A default outside the range stands for a value that is worked out. */
static bool may_be_auto(const npu_hw_parameter *parameter)
{
    return parameter->initial < parameter->min;
}

npu_phrase npu_hw_range_text(const npu_hw_parameter *parameter)
{
    npu_quantity quantity = parameter->quantity;
    if (!parameter->choices)
        return npu_phrase_of("%s to %s%s", npu_quantity_text(quantity, parameter->min).text,
                             npu_quantity_text(quantity, parameter->max).text,
                             may_be_auto(parameter) ? ", or auto" : "");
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

npu_status npu_hw_validate(const npu_hw *hw, npu_error *err)
{
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        NPU_TRY(check(&npu_hw_parameters[i], npu_hw_get(hw, &npu_hw_parameters[i]), err));
    return NPU_OK;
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
    bool automatic = may_be_auto(parameter) && npu_same_name(text, "auto");
    if (!automatic && npu_quantity_parse(&value, parameter->quantity, text, err) != NPU_OK)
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
    if (may_be_auto(parameter) && value == parameter->initial)
        return npu_phrase_of("auto");
    return npu_quantity_text(parameter->quantity, value);
}
