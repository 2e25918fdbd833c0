/* From coefficients and hardware to area, voltage and the price of each counter. */
#include <math.h>
#include <stdio.h>

#include "base/math.h"
#include "base/text.h"
#include "power/coefficients.h"
#include "power/interface.h"
#include "power/power.h"
#include "power/premium.h"

enum { PE_REGISTER_BITS = (32 + 32 + NPU_ACCUMULATORS) * 32, SYNTHESIZED_BANKS = 4 };

#define KB 1024.0
#define MB (KB * KB)
#define MM2_PER_UM2 1e-6
#define PJ_PER_BYTE(fj_per_bit) (8e-3 * (fj_per_bit))

/* One core's. */
typedef struct {
    double logic_mm2[NPU_AREA_COMPONENTS];
    double sram_mm2[NPU_AREA_COMPONENTS];
    double sram_bytes;
} floorplan;

static floorplan plan_core(const npu_hw *hw, const npu_coefficients *c)
{
    const npu_structure *structure = &hw->structure;
    double pes = (double)npu_pe_count(structure);
    double placed = NPU_VALUE(c, layout_ratio) * MM2_PER_UM2;
    double logic = placed * NPU_NODE_VALUE(c, hw, logic_area_ratio);
    double byte = placed * 8 * NPU_NODE_VALUE(c, hw, sram_cell_um2);
    double banks = (double)structure->array_size;
    double periphery = NPU_VALUE(c, sram_periphery_kb) * KB; /* of each macro */
    double lrm_bytes = pes * (double)structure->lrm_bytes;
    double ocm_bytes = (double)structure->ocm_bytes;
    double control_bytes = (double)(hw->icache_bytes + npu_descriptor_cache_bytes(hw)) +
                           NPU_VALUE(c, control_sram_kb) * KB;

    floorplan plan = {.sram_bytes = lrm_bytes + ocm_bytes + control_bytes};
    double *mm2 = plan.logic_mm2;
    mm2[NPU_AREA_MAC] = logic * pes * (double)structure->macs_per_pe * NPU_VALUE(c, mac_um2);
    mm2[NPU_AREA_ALU] = logic * pes * (NPU_VALUE(c, alu_um2) + NPU_VALUE(c, special_um2));
    mm2[NPU_AREA_REGISTERS] = logic * pes * PE_REGISTER_BITS * NPU_VALUE(c, register_um2_per_bit);
    mm2[NPU_AREA_LINKS] = logic * pes *
                          (NPU_VALUE(c, link_um2) + NPU_VALUE(c, address_um2) +
                           (banks - SYNTHESIZED_BANKS) * NPU_VALUE(c, pe_um2_per_bank));
    mm2[NPU_AREA_CONTROL] = logic * NPU_VALUE(c, control_um2);
    plan.sram_mm2[NPU_AREA_LRM] =
        byte * (lrm_bytes + pes * periphery) * NPU_VALUE(c, lrm_macro_ratio);
    plan.sram_mm2[NPU_AREA_OCM] =
        byte * (ocm_bytes + banks * periphery) * NPU_VALUE(c, sram_macro_ratio);
    plan.sram_mm2[NPU_AREA_CONTROL] = byte * control_bytes * NPU_VALUE(c, sram_macro_ratio);
    return plan;
}

static void add_premiums(floorplan *plan, npu_premiums premiums)
{
    for (int i = 0; i < NPU_AREA_COMPONENTS; i++) {
        plan->logic_mm2[i] *= premiums.logic;
        plan->sram_mm2[i] *= premiums.sram;
    }
    plan->logic_mm2[NPU_AREA_ALU] *= premiums.alu;
    plan->logic_mm2[NPU_AREA_CONTROL] *= premiums.control;
    plan->sram_mm2[NPU_AREA_OCM] *= premiums.ocm;
}

static npu_area chip_area(const floorplan *plan, int64_t cores)
{
    npu_area area = {0};
    for (int i = 0; i < NPU_AREA_COMPONENTS; i++) {
        area.mm2[i] = (double)cores * (plan->logic_mm2[i] + plan->sram_mm2[i]);
        area.total_mm2 += area.mm2[i];
    }
    return area;
}

static double curve_volts(const npu_hw *hw, const npu_coefficients *c, double ghz)
{
    double clock_ratio = ghz / NPU_NODE_VALUE(c, hw, nominal_ghz);
    return NPU_NODE_VALUE(c, hw, nominal_volts) *
           (1 + NPU_VALUE(c, curve_slope_ratio) * (clock_ratio - 1));
}

/* Differences below the precision of a message are not worth one. */
static bool exceeds(double a, double b)
{
    return a > b + 0.0005;
}

static void choose_voltage(npu_power_model *model, const npu_hw *hw, const npu_coefficients *c)
{
    double nominal_ghz = NPU_NODE_VALUE(c, hw, nominal_ghz);
    double min_ghz = nominal_ghz * NPU_VALUE(c, curve_min_clock_ratio);
    double max_ghz = nominal_ghz * NPU_VALUE(c, curve_max_clock_ratio);
    double needed = curve_volts(hw, c, fmax(hw->clock_ghz, min_ghz));
    double most = curve_volts(hw, c, max_ghz);
    bool given = hw->voltage != 0;
    int nm = (int)hw->process_nm;
    model->voltage = given ? hw->voltage : needed;

    npu_phrase warning = {""};
    if (exceeds(hw->clock_ghz, max_ghz))
        warning =
            npu_phrase_of("%g GHz is beyond the voltage curve of %d nm, which ends at %g GHz; "
                          "power at %.3f V is extrapolated",
                          hw->clock_ghz, nm, max_ghz, model->voltage);
    else if (exceeds(needed, model->voltage))
        warning =
            npu_phrase_of("%g V is below the %.3f V that the curve of %d nm gives for %g GHz; "
                          "such a chip may not work",
                          hw->voltage, needed, nm, hw->clock_ghz);
    else if (exceeds(model->voltage, most))
        warning = npu_phrase_of("%g V is beyond the voltage curve of %d nm, which ends at %.3f V",
                                hw->voltage, nm, most);
    model->beyond_curve = warning.text[0] != '\0';
    if (!model->beyond_curve && !given && exceeds(min_ghz, hw->clock_ghz))
        warning =
            npu_phrase_of("%g GHz is below the voltage curve of %d nm, which starts at %g GHz; "
                          "the voltage stays at %.3f V",
                          hw->clock_ghz, nm, min_ghz, needed);
    snprintf(model->warning, sizeof model->warning, "%s", warning.text);
}

static double core_leakage_mw(const floorplan *plan, const npu_hw *hw, const npu_coefficients *c,
                              double voltage_ratio)
{
    double mw = plan->sram_bytes / MB * NPU_NODE_VALUE(c, hw, sram_leakage_mw_per_mb);
    for (int i = 0; i < NPU_AREA_COMPONENTS; i++)
        mw += plan->logic_mm2[i] * NPU_VALUE(c, logic_leakage_mw_per_mm2);
    return mw * pow(NPU_VALUE(c, leakage_85c_ratio), (hw->temperature_c - 25) / (85 - 25)) *
           pow(voltage_ratio, NPU_VALUE(c, leakage_voltage_exponent));
}

static npu_gating plan_gating(const floorplan *plan, const npu_hw *hw, const npu_coefficients *c,
                              const npu_power_model *model, double voltage_ratio)
{
    floorplan array = *plan;
    array.sram_bytes = array.logic_mm2[NPU_AREA_CONTROL] = 0;
    double farads =
        1e-9 * NPU_VALUE(c, wake_nf_per_mm2) * model->area.total_mm2 / (double)model->cores;
    return (npu_gating){.wake_ns = hw->wake_ns,
                        .wake_mj = 1e3 * farads * model->voltage * model->voltage,
                        .off_fraction = NPU_VALUE(c, off_leakage_fraction),
                        .retention_fraction = NPU_VALUE(c, retention_leakage_fraction),
                        .array_mw = core_leakage_mw(&array, hw, c, voltage_ratio),
                        .sram_mw_per_byte =
                            core_leakage_mw(&(floorplan){.sram_bytes = 1}, hw, c, voltage_ratio)};
}

static void price_logic(npu_power_model *model, const npu_hw *hw, const npu_coefficients *c,
                        double scale)
{
    static const struct {
        npu_counter counter;
        npu_energy_component component;
        int coefficient;
    } operations[] = {
        {NPU_COUNT_MAC_INT8, NPU_ENERGY_MAC, NPU_COEFFICIENT_mac_int8_pj},
        {NPU_COUNT_MAC_INT16, NPU_ENERGY_MAC, NPU_COEFFICIENT_mac_int16_pj},
        {NPU_COUNT_MAC_FP16, NPU_ENERGY_MAC, NPU_COEFFICIENT_mac_fp16_pj},
        {NPU_COUNT_MAC_BF16, NPU_ENERGY_MAC, NPU_COEFFICIENT_mac_bf16_pj},
        {NPU_COUNT_MAC_FP32, NPU_ENERGY_MAC, NPU_COEFFICIENT_mac_fp32_pj},
        {NPU_COUNT_WIDENINGS, NPU_ENERGY_MAC, NPU_COEFFICIENT_widen_pj},
        {NPU_COUNT_SCALINGS, NPU_ENERGY_MAC, NPU_COEFFICIENT_mac_fp32_pj},
        {NPU_COUNT_REQUANTS, NPU_ENERGY_ALU, NPU_COEFFICIENT_requant_pj},
        {NPU_COUNT_LANE_INT, NPU_ENERGY_ALU, NPU_COEFFICIENT_lane_int_pj},
        {NPU_COUNT_LANE_MULTIPLY, NPU_ENERGY_ALU, NPU_COEFFICIENT_lane_multiply_pj},
        {NPU_COUNT_LANE_FLOAT, NPU_ENERGY_ALU, NPU_COEFFICIENT_lane_float_pj},
        {NPU_COUNT_LANE_SPECIAL, NPU_ENERGY_ALU, NPU_COEFFICIENT_lane_special_pj},
        {NPU_COUNT_INSTRUCTIONS, NPU_ENERGY_CONTROL, NPU_COEFFICIENT_instruction_pj},
        {NPU_COUNT_PE_CYCLES, NPU_ENERGY_CONTROL, NPU_COEFFICIENT_pe_control_pj},
    };
    for (size_t i = 0; i < NPU_COUNT(operations); i++)
        model->count_pj[operations[i].counter][operations[i].component] =
            scale * c->value[operations[i].coefficient];
    model->count_pj[NPU_COUNT_REGISTER_BYTES][NPU_ENERGY_REGISTERS] =
        scale * PJ_PER_BYTE(NPU_VALUE(c, register_fj_per_bit));

    /* Every PE pays the gated share in every cycle, and an active one pays the rest. */
    double pe_pj = scale * NPU_VALUE(c, pe_clock_pj);
    double gated_pj = pe_pj * NPU_VALUE(c, gated_clock_fraction);
    model->count_pj[NPU_COUNT_PE_CYCLES][NPU_ENERGY_CLOCK] = pe_pj - gated_pj;
    model->core_cycle_pj[NPU_ENERGY_CLOCK] =
        scale * NPU_VALUE(c, core_clock_pj) + gated_pj * (double)npu_pe_count(&hw->structure);
}

static void price_memory(npu_power_model *model, const npu_hw *hw, const npu_coefficients *c,
                         double sram_scale, double wire_pj_per_byte_mm)
{
    const npu_structure *structure = &hw->structure;
    double lrm_fj =
        NPU_VALUE(c, lrm_4kb_fj_per_bit) * sqrt((double)structure->lrm_bytes / (4 * KB));
    model->count_pj[NPU_COUNT_LRM_BYTES][NPU_ENERGY_LRM] = sram_scale * PJ_PER_BYTE(lrm_fj);

    double bank_kb = (double)structure->ocm_bytes / KB / (double)structure->array_size;
    double bank_fj =
        NPU_VALUE(c, sram_base_fj_per_bit) + NPU_VALUE(c, sram_fj_per_bit_root_kb) * sqrt(bank_kb);
    double half_core_mm = sqrt(model->area.total_mm2 / (double)model->cores) / 2;
    double ocm_pj = sram_scale * PJ_PER_BYTE(bank_fj) + wire_pj_per_byte_mm * half_core_mm;
    model->count_pj[NPU_COUNT_OCM_BYTES][NPU_ENERGY_OCM] = ocm_pj;
    for (int counter = NPU_COUNT_EXT_RD_BYTES; counter <= NPU_COUNT_EXT_WR_BYTES; counter++) {
        model->count_pj[counter][NPU_ENERGY_OCM] = ocm_pj;
        if (!npu_hw_has_dram(hw))
            model->count_pj[counter][NPU_ENERGY_EXTERNAL] = 8 * NPU_VALUE(c, external_pj_per_bit);
    }
    model->count_pj[NPU_COUNT_DRAM_REQUESTS][NPU_ENERGY_EXTERNAL] =
        8 * NPU_EXT_REQUEST_BYTES * hw->dram.pj_per_bit;
    model->count_pj[NPU_COUNT_DRAM_ACTIVATES][NPU_ENERGY_EXTERNAL] = hw->dram.activate_pj;
}

/* A hop or a broadcast operand crosses one PE. A byte of the OCM passes every PE, and one takes it.
 */
static void price_links(npu_power_model *model, const npu_hw *hw, const npu_coefficients *c,
                        double logic_scale, double wire_pj_per_byte_mm)
{
    const double *mm2 = model->area.mm2;
    double arrays_mm2 = mm2[NPU_AREA_MAC] + mm2[NPU_AREA_ALU] + mm2[NPU_AREA_REGISTERS] +
                        mm2[NPU_AREA_LRM] + mm2[NPU_AREA_LINKS];
    double pes = (double)npu_pe_count(&hw->structure);
    double pe_mm = sqrt(arrays_mm2 / (double)model->cores / pes);
    model->count_pj[NPU_COUNT_LINK_BYTES][NPU_ENERGY_LINKS] = wire_pj_per_byte_mm * pe_mm;
    model->count_pj[NPU_COUNT_OCM_BYTES][NPU_ENERGY_LINKS] =
        logic_scale *
        (NPU_VALUE(c, piece_pj_per_byte) + pes * PJ_PER_BYTE(NPU_VALUE(c, crossbar_fj_per_bit)));
}

void npu_power_model_init(npu_power_model *model, const npu_hw *hw,
                          const npu_coefficients *coefficients)
{
    npu_coefficients values = coefficients ? *coefficients : npu_coefficients_default();
    const npu_coefficients *c = &values;
    floorplan plan = plan_core(hw, c);
    add_premiums(&plan, npu_area_premiums(hw, c));
    *model = (npu_power_model){.area = chip_area(&plan, hw->structure.num_cores),
                               .clock_ghz = hw->clock_ghz,
                               .cores = hw->structure.num_cores};
    choose_voltage(model, hw, c);

    double voltage_ratio = model->voltage / NPU_NODE_VALUE(c, hw, nominal_volts);
    double switching = voltage_ratio * voltage_ratio;
    double wire_pj = switching * PJ_PER_BYTE(NPU_VALUE(c, wire_fj_per_bit_mm));
    double logic_scale = switching * NPU_NODE_VALUE(c, hw, logic_energy_ratio);
    price_logic(model, hw, c, logic_scale);
    price_memory(model, hw, c, switching * NPU_NODE_VALUE(c, hw, sram_energy_ratio), wire_pj);
    price_links(model, hw, c, logic_scale, wire_pj);

    double leakage_mw = core_leakage_mw(&plan, hw, c, voltage_ratio);
    model->leakage_mw = leakage_mw * (double)model->cores;
    model->core_cycle_pj[NPU_ENERGY_LEAKAGE] = leakage_mw / hw->clock_ghz; /* mW x ns */
    if (hw->power_gating)
        model->gating = plan_gating(&plan, hw, c, model, voltage_ratio);

    npu_interface interface = npu_interface_of(hw, c);
    model->area.system_mm2 = model->area.total_mm2 + interface.mm2;
    model->standby_mw = interface.standby_mw;
    model->refresh_mw = interface.refresh_mw;
    model->core_cycle_pj[NPU_ENERGY_EXTERNAL] =
        interface.standby_mw / (double)model->cores / hw->clock_ghz;
}
