/* All that is known of one run. A run produces it and the store gives it back whole, so every
 * report works on either. docs/metrics.md defines the figures. */
#ifndef NPU_PROF_RECORD_RECORD_H
#define NPU_PROF_RECORD_RECORD_H

#include <stdbool.h>

#include "base/scope.h"
#include "base/text.h"
#include "hw/profile.h"
#include "power/power.h"
#include "prof/record/overlap.h"

typedef struct {
    const char **items;
    size_t count;
} npu_strings;

/* Where the cycles and the energy went, in a region or in the whole run. */
typedef struct {
    uint64_t cycles[NPU_CAUSES];
    double energy_mj[NPU_ENERGY_COMPONENTS];
} npu_breakdown;

typedef struct {
    const char *bound;      /* the lowest roof, as docs/metrics.md names them, or "none" */
    uint64_t cycles;        /* that it allows */
    double distance;        /* measured cycles over those; NaN if there is no roof */
    const char *limited_by; /* the cause that took the most cycles */
} npu_roofline;

/* As in hw/bound.h. A run of store 1 has none, and NULL for `by`. */
typedef struct {
    const char *by;
    uint64_t cycles, mac, lanes, ocm_bus, external;
} npu_bound_record;

typedef struct {
    uint64_t index, core;
    const char *name;
    npu_strings nodes;
    const char *precision;
    uint64_t cycles, instructions, macs, ext_rd_bytes, ext_wr_bytes, compulsory_bytes, ocm_bytes;
    uint64_t prefetched_bytes; /* those of ext_rd_bytes that were read before it ran */
    double energy_mj, mac_utilization, precision_utilization;
    npu_breakdown breakdown;
    npu_roofline roofline;
    npu_bound_record bound;
} npu_region_record;

/* Without symbols or lines, the names are "" and the line is 0. */
typedef struct {
    const char *function, *file;
    uint64_t line;
    npu_kernel_counts counts;
} npu_line_record;

typedef struct {
    bool is_output;
    const char *name, *type, *shape;
    const char *note; /* where an input came from, or what an output holds */
} npu_port_record;

typedef struct {
    uint64_t cycles, instructions, ext_rd_bytes, ext_wr_bytes;
    uint64_t idle_cores; /* the last ones, which the plan does not use */
    double latency_ms, fps, energy_mj, power_mw, chip_power_mw, peak_power_mw, fps_per_watt;
    double ext_rd_gbps, ext_wr_gbps, mac_utilization, precision_utilization, area_mm2, supply_volts;
    double system_area_mm2;           /* NaN for a run of store 1 */
    double duty_cycle, duty_power_mw; /* at the target rate; NaN without one */
    bool beyond_voltage_curve;        /* so it is no chip to choose */
    /* Of a generation, and otherwise 0. So are the two rates, without a decode step. */
    double ttft_ms, tokens_per_s, energy_per_token_mj;
    uint64_t kv_bytes;
    /* Of a workload, and otherwise 0 or NaN. */
    double load, deadline_use;
    uint64_t missed_deadlines;
} npu_metrics;

/* What made one new token of each sequence: the prefill, or a decode step. */
typedef struct {
    uint64_t context; /* the tokens that its last query has seen, itself included */
    uint64_t cycles, ext_rd_bytes, ext_wr_bytes;
    double energy_mj;
    uint64_t roofline_cycles;
    bool simulated; /* and not estimated from the steps around it */
} npu_step_record;

typedef struct {
    uint64_t sequence, token;
} npu_token_record;

/* One model of a workload. The figures from `mean_run_ms` on are among the others. */
typedef struct {
    const char *name, *model_path, *precision;
    const char *cores; /* "0,1" */
    double rate, deadline_ms, latency_ms;
    double mean_run_ms, worst_response_ms, missed_share, load, energy_mj, power_mw;
    uint64_t reload_bytes;
} npu_entry_record;

/* What was asked for, beside the model and the hardware. They are fields of gpnpu_options too, and
 * zero is the default of each. */
#define NPU_RUN_SETTINGS                                                                           \
    bool timing_only, disable_prefetch, steady_state, random_weights, as_compiled;                 \
    uint64_t seed;                                                                                 \
    double target_fps;              /* not above 0 for none, and in a record NaN */                \
    const char *power_coefficients; /* those that were overridden, as "KEY=VALUE ..." */

typedef struct {
    NPU_RUN_SETTINGS
} npu_run_settings;

/* An option or an input, as it was given. */
typedef struct {
    const char *key;
    const char *input; /* the name of the one that it is for; or NULL */
    const char *value; /* NULL for data that was in memory */
} npu_option_record;

typedef NPU_VEC(npu_option_record) npu_option_list;

/* Appends a copy. */
void npu_option_add(npu_scope *scope, npu_option_list *list, const char *key, const char *input,
                    const char *value);

typedef struct {
    float power_mw[NPU_ENERGY_COMPONENTS];
    uint64_t ext_rd_bytes, ext_wr_bytes;
} npu_bin;

/* Bin i covers the cycles from i * bin_cycles; the last ends with the run. */
typedef struct {
    npu_span *spans;
    size_t span_count;
    npu_bin *bins;
    size_t bin_count;
    uint64_t bin_cycles;
} npu_timeline;

/* The run simulated again with twice as much of one resource. */
typedef struct {
    const char *resource;
    const char *change; /* "ocm_size 32MB" */
    const char *error;  /* why it cannot be, and then it has no metrics; or NULL */
    npu_metrics metrics;
} npu_what_if;

/* Every string is valid UTF-8. */
typedef struct {
    uint64_t id; /* in the store; 0 if it is in none */
    const char *name, *model, *tag, *precision;
    uint64_t batch_size;
    uint64_t prompt_tokens, new_tokens; /* that a generation was asked for; otherwise 0 */
    const char *variant; /* the shapes and the like that were given and have no column; or NULL */
    const char *model_path, *model_hash, *version, *created;
    const char *point_key; /* the same for runs that must give the same figures */
    const char *error;     /* why a sweep's point failed, and then it has no figures; or NULL */
    npu_strings notices;
    npu_run_settings settings;
    npu_option_list options; /* none for a run of store 1 */

    npu_hw hw;
    const char *product, *process_node, *dram;
    const char *dram_device; /* as npu_hw_dram_text gives it */
    npu_compile_summary compile;
    bool replanned; /* from the IR of a model that was compiled for other hardware */

    npu_metrics metrics;
    npu_breakdown breakdown;
    double area_mm2[NPU_AREA_COMPONENTS];
    npu_roofline roofline;
    npu_bound_record bound;

    npu_region_record *regions;
    size_t region_count;
    npu_port_record *ports;
    size_t port_count;
    npu_line_record *lines; /* of launched kernels */
    size_t line_count;
    npu_step_record *steps; /* of a generation */
    size_t step_count;
    npu_token_record *tokens; /* the new ones, sequence by sequence; none if timing-only */
    size_t token_count;
    npu_entry_record *entries; /* of a workload */
    size_t entry_count;
    const char *lost_details; /* why a point of a sweep cannot be given those; or NULL */
    npu_activity activity;    /* never stored */
    npu_timeline timeline;
    npu_what_if *what_if; /* only where it was asked for; never stored */
    size_t what_if_count;
} npu_record;

static inline bool npu_is_workload(const npu_record *record)
{
    return record->metrics.load > 0;
}

/* What a record is begun from: all that is known before anything is planned. */
typedef struct {
    const char *model_path, *version, *tag;
    const npu_program_info *info; /* its name, hash, precision and batch size */
    const npu_hw *hw;
    const npu_port_record *ports;
    size_t port_count;
    uint64_t data_hash; /* of inputs on which the timing depends; 0 for none */
    uint64_t prompt_tokens, new_tokens;
    npu_run_settings settings;
    npu_option_list options;
} npu_run_identity;

/* These copy what they keep into the scope's arena. */
void npu_record_begin(npu_scope *scope, npu_record *record, const npu_run_identity *identity);
void npu_record_add_notice(npu_scope *scope, npu_record *record, const char *notice);

/* Sets the figures that follow from `record->hw` alone, and gives the milliwatts that the chip and
 * its memory draw when awake and idle. */
double npu_record_chip(npu_record *record, const npu_coefficients *coefficients);

/* Works out every figure. The spans stay the profile's. NULL coefficients are the defaults. */
void npu_record_measure(npu_scope *scope, npu_record *record, const npu_program_info *info,
                        const npu_profile *profile, const npu_coefficients *coefficients);

/* The same for a sum of profiles, whose spans are too coarse to tell what overlapped. */
void npu_record_measure_sum(npu_scope *scope, npu_record *record, const npu_program_info *info,
                            const npu_profile *profile, const npu_overlap *overlaps,
                            const npu_coefficients *coefficients);

/* The roofline of work that does only its regions' MACs, and reads only their compulsory bytes. It
 * has no distance or cause. */
npu_roofline npu_least_roofline(const npu_hw *hw, const npu_region_info *regions, size_t count);

/* As --precision spells it: "int8", "fp32". */
const char *npu_precision_name(npu_dtype type);

/* The widths of weights and activations, if the options name both, and otherwise that. */
const char *npu_run_precision(npu_option_list options, npu_dtype of_macs);

/* "mac", "data_external". */
const char *npu_cause_key(npu_cause cause);

/* As in "int8, batch 1, no prefetch". */
npu_phrase npu_workload_text(const npu_record *record);

#endif
