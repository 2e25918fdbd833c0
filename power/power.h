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
} npu_area;

/* The coefficients at one node, voltage, temperature and size. */
typedef struct {
    double voltage;
    bool beyond_curve; /* the node cannot reach this clock or voltage, or not both */
    char warning[256]; /* for the user if the clock or voltage is off the curve; else empty */
    npu_area area;
    double leakage_mw; /* of all cores */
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

/* Running at a given rate, with only leakage between runs. */
typedef struct {
    double duty_cycle; /* above 1 if the rate is out of reach; the power is then that of no pause */
    double power_mw;
    double chip_power_mw;
} npu_duty;

/* `runs_per_second` is the target frame rate over the batch size. */
npu_duty npu_duty_at_rate(const npu_power_model *model, const npu_energy *run, uint64_t cycles,
                          double runs_per_second);

#endif
