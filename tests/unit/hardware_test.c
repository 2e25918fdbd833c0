/* Units, the parameter table, and hardware to and from JSON. */
#include "base/math.h"
#include "hw/hw_settings.h"
#include "tests/unit/run_tests.h"
#include "tests/unit/scratch.h"

static npu_error err;

static npu_hw resolved(const npu_hw_settings *settings)
{
    npu_hw hw = npu_hw_default();
    ck_assert_msg(!npu_hw_settings_apply(&hw, settings, &err), "%s", err.message);
    return hw;
}

static npu_status read_json(npu_hw_settings *settings, const char *bytes, size_t size)
{
    const cJSON *tree;
    NPU_TRY(npu_json_parse(&tree, bytes, size, scratch_scope()->arena, &err));
    return npu_hw_settings_read(settings, tree, &err);
}

START_TEST(the_default_is_the_documented_machine)
{
    npu_hw hw = npu_hw_default();
    ck_assert(!npu_hw_validate(&hw, &err));
    ck_assert_str_eq(npu_hw_label(&hw).text, "QC_U_1d7_16MB_4kB_128GBps_128GBps_16_x1");
    ck_assert(hw.structure.ocm_bytes == 16777216 && hw.structure.lrm_bytes == 4096);
    ck_assert(hw.ext_latency_ns == 100 && hw.ext_requests_in_flight == 256);
    ck_assert(hw.process_nm == 3 && hw.temperature_c == 85 && hw.latencies.pipeline_stages == 7);
    /* Each field has one row. */
    ck_assert_uint_eq(npu_hw_parameter_count * sizeof(int64_t), sizeof hw);
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        for (size_t j = 0; j < i; j++)
            ck_assert(npu_hw_parameters[i].offset != npu_hw_parameters[j].offset);
}
END_TEST

START_TEST(every_spelling_gives_one_value)
{
    static const struct {
        const char *key;
        double value;
        const char *spellings[10];
    } cases[] = {
        {"ocm_size",
         16777216,
         {"16MB", "16 MB", "16mb", "16MiB", "16M", "16", " 16384kB ", "16777216B", "16\xC2\xA0MB"}},
        {"ocm-size", 524288, {"0.5", ".5MB", "512k", "512KB"}},
        {"LRM_SIZE", 4096, {"4", "4kB", "4KiB", "4096 bytes"}},
        {"ext_rd_bw",
         128,
         {"128GBps", "128GB/s", "128gbps", "128", "128 GBPS", "128000MBps", "1.28e2", "0.128TB/s"}},
        {"ext_wr_bw", 1.073741824, {"1GiB/s"}},
        {"ext_latency", 100, {"100", "100ns", "0.1us", "0.1 µs"}},
        {"clockFreqGhz", 1.7, {"1.7", "1.7GHz", "1700MHz", "1700 mhz"}},
        {"process_node", 7, {"7", "7nm", "7 NM"}},
        {"voltage", 0.75, {"0.75", "750mV"}},
        {"voltage", 0, {"auto"}},
        {"temperature", -20, {"-20", "-20C", "-20 °C"}},
    };
    for (size_t i = 0; i < NPU_COUNT(cases); i++) {
        for (const char *const *text = cases[i].spellings; *text; text++) {
            npu_hw_settings settings = {0};
            ck_assert_msg(!npu_hw_settings_set(&settings, cases[i].key, *text, &err), "%s",
                          err.message);
            npu_hw hw = resolved(&settings);
            ck_assert_msg(npu_hw_get(&hw, npu_hw_find(cases[i].key)) == cases[i].value, "%s",
                          *text);
        }
    }
}
END_TEST

START_TEST(an_impossible_value_is_named_with_what_would_work)
{
    static const char *const cases[][3] = {
        {"ext_rd_bw", "128Gbps", "128GBps if you mean bytes, or 16GBps"},
        {"ext_rd_bw", "128Gb/s", "says bits"},
        {"ext_rd_bw", "128 gbit/s", "says bits"},
        {"ocm_size", "16Mb", "16MB if you mean bytes, or 2MB"},
        {"ext_rd_bw", "0", "0.001GBps to"},
        {"ext_rd_bw", "inf", "expected a bandwidth"},
        {"ext_rd_bw", "nan", "expected a bandwidth"},
        {"ocm_size", "0x10", "expected a size"},
        {"ocm_size", "", "expected a size"},
        {"ocm_size", "1e300GB", "32kB to 256MB"},
        {"ocm_size", "1048576", "a bare number is in MB"},
        {"ocm_size", "1.2MB", "such as 1229kB"},
        {"clock_freq_ghz", "1,7", "a point for decimals"},
        {"array_size", "24", "4, 8, 16, 32 or 64"},
        {"macs_per_pe", "16MB", "expected a number"},
        {"branch_penalty", "1.5", "a multiple of 1"},
        {"process_node", "9nm", "8nm, 12nm"},
        {"power_gating", "maybe", "on or off"},
        {"product", "QC-X", "QC-N"},
        {"dram", "hbm9", "expected lpddr4-3200"},
        {"ocm_szie", "4", "did you mean 'ocm_size'"},
        {"colour", "4", "the keys are product, dram, array_size"},
    };
    for (size_t i = 0; i < NPU_COUNT(cases); i++) {
        npu_hw_settings settings = {0};
        ck_assert_msg(npu_hw_settings_set(&settings, cases[i][0], cases[i][1], &err), "%s",
                      cases[i][1]);
        ASSERT_HAS(err.message, cases[i][0]);
        ASSERT_HAS(err.message, cases[i][2]);
        ck_assert(!settings.given);
    }
}
END_TEST

START_TEST(only_what_is_given_replaces_the_base)
{
    npu_hw base = npu_hw_default();
    base.structure.ocm_bytes = 512 << 10;
    base.structure.array_size = 4;
    npu_hw_settings settings = {0};
    ck_assert(!npu_hw_settings_set(&settings, "ext_rd_bw", "25.6", &err));
    ck_assert(!npu_hw_settings_apply(&base, &settings, &err));
    ck_assert_str_eq(npu_hw_label(&base).text, "4x4_1d7_512kB_4kB_25d6GBps_128GBps_16_x1");
    ck_assert(!npu_hw_settings_set(&settings, "product", "qc_p", &err));
    ck_assert(!npu_hw_settings_apply(&base, &settings, &err));
    ck_assert_int_eq(base.structure.array_size, 16);
}
END_TEST

static npu_hw changed(npu_hw hw, const char *key, const char *text)
{
    npu_hw_settings settings = {0};
    ck_assert_msg(!npu_hw_settings_set(&settings, key, text, &err), "%s", err.message);
    ck_assert_msg(!npu_hw_settings_apply(&hw, &settings, &err), "%s", err.message);
    return hw;
}

START_TEST(ocm_latency_follows_the_size_unless_it_is_given)
{
    npu_hw small = changed(npu_hw_default(), "ocm_size", "32kB");
    ck_assert_int_eq(small.latencies.ocm_latency, 3);
    ck_assert_int_eq(changed(small, "ocm_size", "16MB").latencies.ocm_latency, 8);
    ck_assert_int_eq(changed(small, "ocm_size", "256MB").latencies.ocm_latency, 21);
    npu_hw slow = changed(changed(small, "ocm_latency", "12"), "ocm_size", "1MB");
    ck_assert_int_eq(slow.latencies.ocm_latency, 12);
    ck_assert_int_eq(changed(slow, "ocm_latency", "auto").latencies.ocm_latency, 4);
}
END_TEST

START_TEST(hbm_comes_in_whole_stacks_unless_channels_are_given)
{
    npu_hw stack = changed(npu_hw_default(), "dram", "hbm3");
    ck_assert_double_eq(stack.ext_rd_gbps, 819.2);
    ck_assert_double_eq(changed(stack, "dram", "hbm2e").ext_rd_gbps, 409.6);
    ck_assert_int_eq(changed(stack, "dram", "lpddr5x-8533").dram_channels, 1);
    ck_assert_int_eq(changed(changed(stack, "dram_channels", "4"), "dram", "hbm2e").dram_channels,
                     4);
}
END_TEST

START_TEST(any_hardware_reads_back_from_its_json_exactly)
{
    unsigned seed = 1;
    for (int round = 0; round < 200; round++) {
        npu_hw hw = npu_hw_default();
        for (size_t i = 0; i < npu_hw_parameter_count; i++) {
            const npu_hw_parameter *parameter = &npu_hw_parameters[i];
            double value = parameter->min +
                           (parameter->max - parameter->min) * rand_r(&seed) / (double)RAND_MAX;
            if (parameter->step != 0)
                value = parameter->step * (double)(int64_t)(value / parameter->step);
            if (parameter->choices)
                value = parameter->choices[round % 3];
            if (npu_hw_uses(&hw, parameter))
                ck_assert_msg(!npu_hw_set(&hw, parameter, value, &err), "%s", err.message);
        }
        hw.ext_gbps *= round % 4 == 1;
        if (round % 4 >= 2) {
            hw.dram = *npu_dram_preset("lpddr5-6400");
            hw.dram.activate_pj += round % 2 / 3.0;
            hw.dram_channels = 1 + round % NPU_MAX_DRAM_CHANNELS;
        }
        hw.ext_rd_gbps = npu_hw_peak_gbps(&hw, false);
        hw.ext_wr_gbps = npu_hw_peak_gbps(&hw, true);
        hw.ext_background_gbps /= 1e5;
        npu_text text = {.scope = scratch_scope()};
        npu_hw_write_json(&(npu_json_writer){.text = &text}, NULL, &hw);
        npu_hw_settings settings = {0};
        ck_assert_msg(!read_json(&settings, text.data, text.size), "%s", err.message);
        npu_hw back = resolved(&settings);
        ck_assert_mem_eq(&back, &hw, sizeof hw);
    }
}
END_TEST

START_TEST(json_is_read_as_people_write_it)
{
    static const char *const files[] = {
        "\xEF\xBB\xBF{\r\n \"Product\": \"QC-N\",\r\n \"OCM Size\": \"2\"\r\n}\r\n",
        "// small\n{\"ocm-size\": 2, /* MB, \"} */ \"array_size\": \"8\", \"voltage\": null,\n}",
        "{\"schema\": 1, \"hw\": {\"product\": \"QC-N\", \"array_size\": 8, \"ocm_size\": 2.0}}",
    };
    for (size_t i = 0; i < 3 * NPU_COUNT(files); i++) {
        const char *text = files[i / 3];
        size_t size = strlen(text), high = i % 3 - 1;
        char wide[256] = {0};
        if (i % 3 && i >= 3) {
            wide[high] = '\xFE';
            wide[1 - high] = '\xFF';
            for (size_t at = 0; at < size; at++)
                wide[2 * at + 3 - high] = text[at];
            text = wide;
            size = 2 * size + 2;
        }
        npu_hw_settings settings = {0};
        ck_assert_msg(!read_json(&settings, text, size), "%s", err.message);
        npu_hw hw = resolved(&settings);
        ck_assert_str_eq(npu_hw_label(&hw).text, "QC_N_1d7_2MB_4kB_128GBps_128GBps_16_x1");
    }
}
END_TEST

START_TEST(utf16_keeps_whole_characters_and_passes_over_halves)
{
    static const char wide[] = "\xFF\xFE\"\0\xE9\0\x3D\xD8\x00\xDE\x3D\xD8z\0\"\0\n";
    const cJSON *text;
    npu_arena arena = {0};
    ck_assert(!npu_json_parse(&text, wide, sizeof wide - 1, &arena, &err));
    ck_assert_str_eq(text->valuestring, "\u00E9\U0001F600z");
    npu_arena_free(&arena);
}
END_TEST

START_TEST(bad_json_is_located_and_changes_nothing)
{
    static const char *const cases[][2] = {
        {"{\n  \"ocm_size\": 4MB\n}", "line 2, column 16"},
        {"{\"ocm_size\": 4} x", "line 1, column 17"},
        {"{\"ocm_size\": 4", "ends too early"},
        {"", "ends too early"},
        {"[1]", "found an array"},
        {"{\"lrm_size\": 2, \"ocm\": 4}", "did you mean 'ocm_size'"},
        {"{\"ocm_size\": 4, \"OCM_SIZE\": 8}", "appears twice"},
        {"{\"lrm_size\": 2, \"ocm_size\": [4]}", "ocm_size is an array"},
        {"{\"product\": \"QC-N\", \"array_size\": 32}", "remove one"},
    };
    for (size_t i = 0; i < NPU_COUNT(cases); i++) {
        npu_hw_settings settings = {0};
        ck_assert_int_eq(read_json(&settings, cases[i][0], strlen(cases[i][0])), NPU_ERR_INVALID);
        ASSERT_HAS(err.message, cases[i][1]);
        ck_assert(!settings.given);
    }
}
END_TEST

NPU_RUN_TESTS("hardware", the_default_is_the_documented_machine, every_spelling_gives_one_value,
              an_impossible_value_is_named_with_what_would_work,
              only_what_is_given_replaces_the_base, ocm_latency_follows_the_size_unless_it_is_given,
              hbm_comes_in_whole_stacks_unless_channels_are_given,
              any_hardware_reads_back_from_its_json_exactly, json_is_read_as_people_write_it,
              utf16_keeps_whole_characters_and_passes_over_halves,
              bad_json_is_located_and_changes_nothing)
