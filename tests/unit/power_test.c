/* Energy and area worked out by hand from docs/power.md. */
#include <math.h>
#include <stdlib.h>

#include "base/file.h"
#include "power/power.h"
#include "tests/unit/event_support.h"
#include "tests/unit/run_tests.h"

#define ASSERT_NEAR(found, expected) ck_assert_double_eq_tol(found, expected, 1e-4 * (expected))

/* Where every scale is 1. */
static npu_hw nominal_hw(void)
{
    npu_hw hw = npu_hw_default();
    hw.process_nm = 7;
    hw.clock_ghz = 1.6;
    hw.temperature_c = 25;
    return hw;
}

static npu_power_model model_of(npu_hw hw)
{
    npu_power_model model;
    npu_power_model_init(&model, &hw, NULL);
    return model;
}

/* A billion counts, so that mJ read as pJ a count. */
static npu_energy price(npu_hw hw, npu_counter counter)
{
    npu_power_model model = model_of(hw);
    npu_activity activity = {0};
    activity.count[counter] = 1000000000;
    return npu_activity_energy(&model, &activity, 0);
}

/* At 7 nm, in mm2. Placed logic is 1.3 x 0.059 of its area at 45 nm; a bit is 1.3 x 0.027 um2. */
#define PE_UM2 (16 * 3900 + 28600 + 11900 + 4096 * 8.18 + 9040 + 17600 + 28 * 450)
#define ARRAY_LOGIC (1024 * PE_UM2 * 0.0767e-6)
#define CONTROL_LOGIC (0.407 * 0.0767)
#define MEGABYTE (8 * 1048576 * 0.0351e-6)
#define LRMS (4.6 * 2.1 * MEGABYTE)
#define OCM ((16 + 32 * 0.6 / 1024) * 1.42 * MEGABYTE)
#define CONTROL_MB ((256 + 64 + 18) / 1024.0)
#define CORE (ARRAY_LOGIC + CONTROL_LOGIC + LRMS + OCM + CONTROL_MB * 1.42 * MEGABYTE)

START_TEST(area_is_the_sum_of_its_parts)
{
    npu_hw hw = nominal_hw();
    npu_area area = model_of(hw).area;
    ASSERT_NEAR(area.mm2[NPU_AREA_MAC], 16384 * 3900 * 0.0767e-6);
    ASSERT_NEAR(area.mm2[NPU_AREA_OCM], OCM);
    ASSERT_NEAR(area.total_mm2, CORE);
    hw.structure.num_cores = 4;
    ASSERT_NEAR(model_of(hw).area.total_mm2, 4 * CORE);
    ASSERT_NEAR(model_of(hw).leakage_mw, 4 * model_of(nominal_hw()).leakage_mw);
    ASSERT_NEAR(price(hw, NPU_COUNT_OCM_BYTES).total_mj,
                price(nominal_hw(), NPU_COUNT_OCM_BYTES).total_mj);
}
END_TEST

START_TEST(each_count_has_its_price)
{
    npu_hw hw = nominal_hw();
    double hop = 0.4 * sqrt((ARRAY_LOGIC + LRMS) / 1024);
    double ocm = 0.008 * 4.2 * sqrt(512) + 0.4 * sqrt(CORE) / 2;
    double crossbar = 0.069 + 1024 * 0.008 * 0.31;
    const double expected[NPU_COUNTERS] = {
        [NPU_COUNT_INSTRUCTIONS] = 23,
        [NPU_COUNT_MAC_INT8] = 0.081,
        [NPU_COUNT_MAC_INT16] = 0.24,
        [NPU_COUNT_MAC_FP16] = 1.2,
        [NPU_COUNT_MAC_BF16] = 1.1,
        [NPU_COUNT_MAC_FP32] = 1.3,
        [NPU_COUNT_WIDENINGS] = 0.011,
        [NPU_COUNT_SCALINGS] = 1.3,
        [NPU_COUNT_REQUANTS] = 1.4,
        [NPU_COUNT_LANE_INT] = 0.26,
        [NPU_COUNT_LANE_MULTIPLY] = 0.64,
        [NPU_COUNT_LANE_FLOAT] = 1.1,
        [NPU_COUNT_LANE_SPECIAL] = 8,
        [NPU_COUNT_PE_CYCLES] = 0.2 + 0.95 * 0.19,
        [NPU_COUNT_REGISTER_BYTES] = 0.008 * 8.5,
        [NPU_COUNT_LRM_BYTES] = 0.008 * 6.6,
        [NPU_COUNT_LINK_BYTES] = hop,
        [NPU_COUNT_OCM_BYTES] = ocm + crossbar,
        [NPU_COUNT_EXT_RD_BYTES] = ocm + 56,
        [NPU_COUNT_EXT_WR_BYTES] = ocm + 56,
    };
    for (int counter = 0; counter < NPU_COUNT_DRAM_REQUESTS; counter++)
        ASSERT_NEAR(price(hw, (npu_counter)counter).total_mj, expected[counter]);
    ASSERT_NEAR(price(hw, NPU_COUNT_OCM_BYTES).mj[NPU_ENERGY_LINKS], crossbar);
    ASSERT_NEAR(price(hw, NPU_COUNT_EXT_WR_BYTES).chip_mj, ocm);
    hw.structure.lrm_bytes = 16384;
    ASSERT_NEAR(price(hw, NPU_COUNT_LRM_BYTES).mj[NPU_ENERGY_LRM], 2 * 0.008 * 6.6);
}
END_TEST

START_TEST(an_idle_second_costs_gated_clocks_and_leakage)
{
    npu_hw hw = nominal_hw();
    npu_power_model model = model_of(hw);
    npu_energy idle = npu_activity_energy(&model, &(npu_activity){0}, 1600000000);
    double leakage = (20 + CONTROL_MB) * 0.52 + 11 * (ARRAY_LOGIC + CONTROL_LOGIC);
    ASSERT_NEAR(idle.mj[NPU_ENERGY_CLOCK], 1.6 * (10 + 1024 * 0.05 * 0.19));
    ASSERT_NEAR(idle.mj[NPU_ENERGY_LEAKAGE], leakage);
    hw.temperature_c = 85;
    ASSERT_NEAR(model_of(hw).leakage_mw, 5 * leakage);
}
END_TEST

START_TEST(nodes_scale_as_the_published_mac_energies)
{
    static const struct {
        int nm;
        double volts, pj;
    } nodes[] = {{28, 0.9, 0.215}, {16, 0.8, 0.153}, {12, 0.8, 0.132},
                 {7, 0.75, 0.1},   {5, 0.75, 0.07},  {3, 0.75, 0.051}};
    npu_hw hw = nominal_hw();
    for (int i = 0; i < 6; i++) {
        hw.process_nm = nodes[i].nm;
        hw.voltage = nodes[i].volts;
        ASSERT_NEAR(price(hw, NPU_COUNT_MAC_INT8).mj[NPU_ENERGY_MAC], 0.81 * nodes[i].pj);
    }
}
END_TEST

static void expect_voltage(double ghz, double given, double volts, const char *warning)
{
    npu_hw hw = nominal_hw();
    hw.clock_ghz = ghz;
    hw.voltage = given;
    npu_power_model model = model_of(hw);
    ASSERT_NEAR(model.voltage, volts);
    ASSERT_NEAR(price(hw, NPU_COUNT_LANE_INT).total_mj, 0.26 * pow(volts / 0.75, 2));
    ASSERT_NEAR(price(hw, NPU_COUNT_EXT_RD_BYTES).mj[NPU_ENERGY_EXTERNAL], 56);
    ck_assert_msg(warning ? strstr(model.warning, warning) != NULL : !model.warning[0],
                  "%g GHz: '%s'", ghz, model.warning);
}

START_TEST(voltage_follows_the_clock_and_warns_off_the_curve)
{
    expect_voltage(1.6, 0, 0.75, NULL);
    expect_voltage(0.64, 0, 0.57, NULL);
    expect_voltage(1.92, 0, 0.81, NULL);
    expect_voltage(0.63, 0, 0.57, "stays at 0.570 V");
    expect_voltage(3.2, 0, 1.05, "ends at 1.92 GHz");
    expect_voltage(0.2, 0.8, 0.8, NULL);
    expect_voltage(1.6, 0.7, 0.7, "below the 0.750 V");
    expect_voltage(1.6, 0.9, 0.9, "ends at 0.810 V");
    ck_assert_str_eq(model_of(npu_hw_default()).warning, "");
}
END_TEST

START_TEST(regions_and_bins_sum_to_the_run)
{
    uint64_t seed = 7;
    npu_event events[500];
    random_events(events, 500, &seed);
    npu_hw hw = random_hw(&seed);
    npu_arena arena = {0};
    npu_profile profile = profile_events(&hw, events, 500, &arena);
    npu_power_model model = model_of(hw);
    double run = npu_run_energy(&model, &profile).total_mj, regions = 0, bins = 0;
    for (int r = 0; r < TEST_REGIONS; r++)
        regions += npu_region_energy(&model, &profile.regions[r]).total_mj;
    for (size_t bin = 0; bin < profile.bin_count; bin++)
        bins += npu_bin_energy(&model, &profile, bin).total_mj;
    ck_assert_double_eq_tol(regions, run, 1e-12 * run);
    ck_assert_double_eq_tol(bins, run, 1e-12 * run);
    npu_arena_free(&arena);
}
END_TEST

START_TEST(peak_power_is_that_of_the_costliest_bin)
{
    npu_power_model model = {.clock_ghz = 2, .count_pj = {{1}}};
    npu_activity bins[] = {{{100}}, {{300}}, {{40}}};
    npu_region_profile region = {.activity = {{440}}};
    npu_profile profile = {
        .cycles = 210, .core_count = 1, .region_count = 1, .regions = &region, .bins = bins};
    ASSERT_NEAR(npu_peak_power_mw(&model, &profile), 440 / 105.0);
    profile.bin_count = 3;
    profile.bin_cycles = 100;
    ASSERT_NEAR(npu_peak_power_mw(&model, &profile), 40 / 5.0);
}
END_TEST

START_TEST(a_slower_rate_leaks_between_runs)
{
    npu_power_model model = {.clock_ghz = 2, .cores = 1, .leakage_mw = 100, .standby_mw = 10};
    npu_energy run = {.total_mj = 3, .chip_mj = 2};
    npu_duty duty = npu_duty_at_rate(&model, &run, 2000000, 30, 0);
    ASSERT_NEAR(duty.duty_cycle, 0.03);
    ASSERT_NEAR(duty.power_mw, 90 + 97 + 9.7);
    ASSERT_NEAR(duty.chip_power_mw, 60 + 97);
    duty = npu_duty_at_rate(&model, &run, 2000000, 4000, 0);
    ASSERT_NEAR(duty.duty_cycle, 4);
    ASSERT_NEAR(duty.power_mw, 3000);
}
END_TEST

START_TEST(a_gated_chip_sleeps_between_runs_where_that_pays)
{
    npu_power_model model = {
        .clock_ghz = 2, .cores = 2, .leakage_mw = 100, .standby_mw = 10, .refresh_mw = 1};
    model.gating = (npu_gating){.wake_ns = 1e6,
                                .wake_mj = 0.1,
                                .off_fraction = 0.01,
                                .retention_fraction = 0.3,
                                .sram_mw_per_byte = 0.01};
    ASSERT_NEAR(npu_idle_power(&model, 1000).core_mw, 40 * 0.01 + 10 * 0.3);
    npu_energy run = {.total_mj = 3, .chip_mj = 2};
    /* Of each second, 10 ms run, 10 ms wake and 980 ms sleep. */
    npu_duty duty = npu_duty_at_rate(&model, &run, 2000000, 10, 0);
    ASSERT_NEAR(duty.chip_power_mw, 20 + 2 + 0.01 * 100 + 0.98 * 1);
    ASSERT_NEAR(duty.power_mw - duty.chip_power_mw, 10 + 0.01 * 10 + 0.98 * 1);
    /* 0.5 ms of sleep would save 0.054 mJ, and waking takes 0.2. */
    ASSERT_NEAR(npu_duty_at_rate(&model, &run, 2000000, 400, 0).power_mw, 1200 + 0.6 * 110);
}
END_TEST

START_TEST(gating_switches_off_what_a_run_does_not_use)
{
    npu_hw hw = nominal_hw();
    hw.structure.num_cores = 2;
    hw.power_gating = true;
    npu_power_model model = model_of(hw);
    ASSERT_NEAR(model.area.total_mm2, 2 * 1.04 * CORE);
    ASSERT_NEAR(model.gating.wake_mj, 3e-6 * 1.04 * CORE * 0.75 * 0.75);
    npu_region_profile regions[2] = {0};
    regions[0].activity.count[NPU_COUNT_PE_CYCLES] = 1;
    npu_gate_unused(&model, &hw,
                    &(npu_compile_summary){.max_ocm_bytes = 1 << 20, .max_lrm_bytes = 1024},
                    &(npu_profile){.core_count = 2, .region_count = 1, .regions = regions});
    double off_mw = 2 * (15 + 3) * 0.52 + 11 * 1.04 * ARRAY_LOGIC;
    ASSERT_NEAR(npu_activity_energy(&model, &(npu_activity){0}, 3200000000).mj[NPU_ENERGY_LEAKAGE],
                model.leakage_mw - 0.99 * off_mw);
}
END_TEST

START_TEST(each_channel_costs_area_and_standby_power)
{
    npu_hw hw = nominal_hw();
    hw.dram = *npu_dram_preset("lpddr5-6400");
    npu_power_model one = model_of(hw);
    hw.dram_channels = 3;
    npu_power_model three = model_of(hw);
    ASSERT_NEAR(three.area.system_mm2 - one.area.system_mm2,
                2 * (0.8 + 0.0767 + 64 * 64 * 2.1 * MEGABYTE / 1048576));
    ASSERT_NEAR(npu_activity_energy(&three, &(npu_activity){0}, 1600000000).mj[NPU_ENERGY_EXTERNAL],
                3 * (25.6 + 1));
    hw = nominal_hw();
    hw.ext_gbps = 38.4;
    ASSERT_NEAR(model_of(hw).area.system_mm2, three.area.system_mm2);
}
END_TEST

static void expect_refusal(const char *json, const char *words)
{
    npu_coefficients coefficients = npu_coefficients_default(), before = coefficients;
    npu_error err;
    ck_assert_int_eq(npu_coefficients_override(&coefficients, json, strlen(json), &err),
                     NPU_ERR_INVALID);
    ck_assert_msg(strstr(err.message, words), "%s", err.message);
    ck_assert_mem_eq(&coefficients, &before, sizeof before);
}

START_TEST(bad_overrides_change_nothing)
{
    expect_refusal("{\"mac_int8_pj\": 1, \"mac_int16_pj\": -1}", "mac_int16_pj is -1");
    expect_refusal("{\"mac_int9_pj\": 1}", "mac_int8_pj");
    expect_refusal("{\"nominal_ghz_3nm\": 0}", "nominal_ghz_3nm");
    expect_refusal("{\"mac_int8_pj\": null}", "number");
    expect_refusal("{\"curve_min_clock_ratio\": 2}", "curve_max_clock_ratio");
    expect_refusal("[1]", "object");
}
END_TEST

static bool has_effect(const npu_coefficient *row, int nm)
{
    npu_coefficients coefficients = npu_coefficients_default();
    npu_phrase json =
        npu_phrase_of("{\"%s\": %g}", row->key, row->value != 0 ? row->value * 0.9 : 1);
    npu_error err;
    ck_assert(!npu_coefficients_override(&coefficients, json.text, strlen(json.text), &err));
    npu_hw hw = npu_hw_default();
    hw.process_nm = nm;
    for (int fast = 0; fast < 2; fast++) {
        hw.clock_ghz = fast ? 5 : 0.1;
        if (fast) {
            hw.power_gating = true;
            hw.dram = *npu_dram_preset("hbm3");
            hw.latencies.ocm_latency = hw.latencies.float_latency = 1;
        }
        npu_power_model usual = model_of(hw), changed;
        npu_power_model_init(&changed, &hw, &coefficients);
        if (memcmp((char *)&usual, (char *)&changed, sizeof usual) != 0)
            return true;
    }
    return false;
}

static const char *kind_of_source(const char *source)
{
    return strstr(source, "RTL") == source          ? "RTL"
           : strstr(source, "assumption") == source ? "Assumed"
           : strstr(source, "CACTI")                ? "CACTI"
                                                    : "Published";
}

/* With its default, in the table's row for its kind of source. */
static bool is_listed(npu_bytes page, const npu_coefficient *row)
{
    npu_phrase lead = npu_phrase_of("\n| %s | ", kind_of_source(row->source));
    npu_phrase entry = npu_phrase_of("`%s` %g", row->key, row->value);
    const char *line = memmem(page.data, page.size, lead.text, strlen(lead.text));
    ck_assert_ptr_nonnull(line);
    const char *found = memmem(line, strcspn(line + 1, "\n"), entry.text, strlen(entry.text));
    return found && strchr(", ", found[strlen(entry.text)]);
}

START_TEST(every_coefficient_has_an_effect_and_is_in_the_manual)
{
    const char *folder = getenv("srcdir") ? getenv("srcdir") : ".";
    char path[4096];
    snprintf(path, sizeof path, "%s/docs/power.md", folder);
    npu_arena arena = {0};
    npu_bytes page;
    npu_error err;
    ck_assert_msg(!npu_file_map(&page, path, &arena, &err), "%s", err.message);
    size_t count;
    const npu_coefficient *table = npu_coefficient_table(&count);
    for (const npu_coefficient *row = table; row < table + count; row++) {
        int nm = (int)strtol(strrchr(row->key, '_') + 1, NULL, 10);
        ck_assert_msg(has_effect(row, nm ? nm : 3), "%s is ignored", row->key);
        if (!nm)
            ck_assert_msg(is_listed(page, row), "%s lacks `%s` %g in the row %s", path, row->key,
                          row->value, kind_of_source(row->source));
        if (nm != 28)
            continue;
        npu_phrase line =
            npu_phrase_of("| `%.*s` |", (int)(strrchr(row->key, '_') - row->key), row->key);
        for (int place = 0; place <= npu_node_place(2); place++)
            line = npu_phrase_of("%s %g |", line.text, row[place].value);
        line = npu_phrase_of("%s %s |", line.text, row->source);
        ck_assert_msg(memmem(page.data, page.size, line.text, strlen(line.text)), "%s lacks %s",
                      path, line.text);
    }
    npu_arena_free(&arena);
}
END_TEST

NPU_RUN_TESTS("power", area_is_the_sum_of_its_parts, each_count_has_its_price,
              an_idle_second_costs_gated_clocks_and_leakage,
              nodes_scale_as_the_published_mac_energies,
              voltage_follows_the_clock_and_warns_off_the_curve, regions_and_bins_sum_to_the_run,
              peak_power_is_that_of_the_costliest_bin, a_slower_rate_leaks_between_runs,
              a_gated_chip_sleeps_between_runs_where_that_pays,
              gating_switches_off_what_a_run_does_not_use,
              each_channel_costs_area_and_standby_power, bad_overrides_change_nothing,
              every_coefficient_has_an_effect_and_is_in_the_manual)
