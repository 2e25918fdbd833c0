/* Energy from activity counters, and area from the hardware, by the method of docs/power.md. */
#ifndef NPU_POWER_POWER_H
#define NPU_POWER_POWER_H

#include <stdbool.h>

#include "hw/profile.h"
#include "power/coefficients.h"

typedef enum {
    NPU_ENERGY_MAC,
    NPU_ENERGY_ALU,
    NPU_ENERGY_REGISTERS,
    NPU_ENERGY_LRM,
    NPU_ENERGY_LINKS,
    NPU_ENERGY_OCM,
    NPU_ENERGY_CONTROL,
    NPU_ENERGY_EXTERNAL, /* the only one that is not on the chip */
    NPU_ENERGY_CLOCK,
    NPU_ENERGY_LEAKAGE,
    NPU_ENERGY_COMPONENTS
} npu_energy_component;

typedef enum {
    NPU_AREA_MAC,
    NPU_AREA_ALU,
    NPU_AREA_REGISTERS,
    NPU_AREA_LRM,
    NPU_AREA_LINKS,
    NPU_AREA_OCM,
    NPU_AREA_CONTROL,
    NPU_AREA_COMPONENTS
} npu_area_component;

/* Lower-case words, fit for JSON keys and SQL columns: "mac", "registers", "external". */
const char *npu_energy_component_name(npu_energy_component component);

typedef struct {
    double mj[NPU_ENERGY_COMPONENTS];
    double total_mj;
    double chip_mj; /* without external memory */
} npu_energy;

/* Of all cores. */
typedef struct {
    double mm2[NPU_AREA_COMPONENTS];
    double total_mm2;
    double system_mm2; /* with the memory controllers and PHYs */
} npu_area;

/* Of one core. All is 0 without power gating. */
typedef struct {
    double wake_ns, wake_mj;
    double off_fraction, retention_fraction; /* of a part's leakage */
    double array_mw, sram_mw_per_byte;       /* the leakage of its PEs' logic, and of any SRAM */
} npu_gating;

/* The coefficients at one node, voltage, temperature and size. */
typedef struct {
    double voltage;
    bool beyond_curve; /* the node cannot reach this clock or voltage, or not both */
    char warning[256]; /* for the user if the clock or voltage is off the curve; else empty */
    npu_area area;
    double leakage_mw; /* of all cores */
    double standby_mw; /* of external memory and its interface, refresh included */
    double refresh_mw;
    npu_gating gating;
    double clock_ghz;
    int64_t cores;
    double count_pj[NPU_COUNTERS][NPU_ENERGY_COMPONENTS];
    double core_cycle_pj[NPU_ENERGY_COMPONENTS];
} npu_power_model;

/* `hw` must be valid. NULL stands for the default coefficients. */
void npu_power_model_init(npu_power_model *model, const npu_hw *hw,
                          const npu_coefficients *coefficients);

/* `core_cycles` is summed over the cores that `activity` covers. */
npu_energy npu_activity_energy(const npu_power_model *model, const npu_activity *activity,
                               uint64_t core_cycles);

/* A profile's regions sum to its run, and so do its bins. */
npu_energy npu_region_energy(const npu_power_model *model, const npu_region_profile *region);
npu_energy npu_bin_energy(const npu_power_model *model, const npu_profile *profile, size_t bin);
npu_energy npu_run_energy(const npu_power_model *model, const npu_profile *profile);

/* The last bin may be shorter than the others. */
uint64_t npu_bin_cycles(const npu_profile *profile, size_t bin);

/* 0 for no cycles. */
double npu_power_mw(const npu_power_model *model, double energy_mj, uint64_t cycles);

/* That of the costliest bin, external memory included; the average if there are no bins. */
double npu_peak_power_mw(const npu_power_model *model, const npu_profile *profile);

/* With power gating, switches off for a whole run the memory that its program does not reach, and
 * the arrays that do nothing. All cores' cycles then share the leakage that is left. */
void npu_gate_unused(npu_power_model *model, const npu_hw *hw, const npu_compile_summary *uses,
                     const npu_profile *profile);

/* Between runs. A run itself starts awake. */
typedef struct {
    double core_mw;          /* of one core: its leakage, or what is left of that when it is off */
    double external_mw;      /* of external memory, while every core is idle */
    double wake_mj, wake_ns; /* of one core; 0 without power gating */
} npu_idle;

/* A core that is off keeps `retained_ocm_bytes`, such as weights for its next run. */
npu_idle npu_idle_power(const npu_power_model *model, uint64_t retained_ocm_bytes);

/* Running at a given rate. With power gating, the chip is off between runs if that pays. */
typedef struct {
    double duty_cycle; /* above 1 if the rate is out of reach; the power is then that of no pause */
    double power_mw;
    double chip_power_mw;
} npu_duty;

/* `runs_per_second` is the target frame rate over the batch size. */
npu_duty npu_duty_at_rate(const npu_power_model *model, const npu_energy *run, uint64_t cycles,
                          double runs_per_second, uint64_t retained_ocm_bytes);

#endif
