/* A record's figures, and the reports of them. */
#include "prof/report/report.h"

#include "base/json.h"
#include "prof/report/numbers.h"
#include "tests/unit/run_tests.h"
#include "tests/unit/sample_record.h"

static const char awkward[] = "=A1,\"b\"|<i>*\x1b[2J\n\xff\xc2\x9b\xe2\x80\xae\xc3\xa9";

START_TEST(figures_follow_their_definitions)
{
    npu_record record = sample_record("net", NULL);
    const npu_metrics *metrics = &record.metrics;
    ck_assert_str_eq(record.name, "net_QC_U_1_16MB_4kB_64GBps_128GBps_16_x1");
    ck_assert_double_eq_tol(metrics->latency_ms, 0.002, 1e-15);
    ck_assert_double_eq_tol(metrics->fps, 1e6, 1e-6);
    ck_assert_double_eq_tol(metrics->ext_rd_gbps, 23.04, 1e-12);
    ck_assert_double_eq_tol(metrics->mac_utilization, (500 + 90 / 16.0) / 2000, 1e-15);
    ck_assert_double_eq_tol(metrics->precision_utilization, 590 / 2000.0, 1e-15);
    ck_assert_double_eq_tol(metrics->power_mw * 2e-6, metrics->energy_mj, 1e-15);
    ck_assert_double_eq_tol(metrics->fps_per_watt, 2e3 / metrics->energy_mj, 1e-3);
    ck_assert(metrics->chip_power_mw < metrics->power_mw);

    double energy = 0, binned = 0;
    for (size_t i = 0; i < record.region_count; i++)
        energy += record.regions[i].energy_mj;
    for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
        binned += 1e-9 * (record.timeline.bins[0].power_mw[part] * 1024.0 +
                          record.timeline.bins[1].power_mw[part] * 976.0);
    ck_assert_double_eq_tol(energy / metrics->energy_mj, 1, 1e-12);
    ck_assert_double_eq_tol(binned / metrics->energy_mj, 1, 1e-6);
}
END_TEST

static void check_roofline(const npu_roofline *roofline, const char *expected)
{
    ck_assert_str_eq(npu_phrase_of("%s %d %.3g %s", roofline->bound, (int)roofline->cycles,
                                   roofline->distance, roofline->limited_by)
                         .text,
                     expected);
}

START_TEST(the_roofline_names_the_lowest_roof_and_the_largest_cause)
{
    npu_record record = sample_record("net", NULL);
    check_roofline(&record.regions[0].roofline, "none 0 nan scalar");
    check_roofline(&record.regions[1].roofline, "mac 500 2 mac");
    /* A quarter of its load lies under the region before it. */
    ck_assert_uint_eq(record.regions[2].prefetched_bytes, 64 * 180);
    check_roofline(&record.regions[2].roofline, "ext_read 540 1.67 data_external");
    check_roofline(&record.roofline, "ext_read 720 2.78 data_external");
    ck_assert_double_eq_tol(record.regions[2].precision_utilization, 0.1, 1e-15);
}
END_TEST

static void check_printable(const char *text)
{
    for (int length; *text; text += length) {
        length = npu_utf8_length(text);
        ck_assert_msg(length && (*text == '\n' || !npu_is_control(text)), "raw: %.20s", text);
    }
}

START_TEST(names_stay_text_on_a_terminal_and_in_markdown)
{
    npu_record record = sample_record(awkward, awkward);
    for (npu_style style = NPU_STYLE_TEXT; style <= NPU_STYLE_MARKDOWN; style++) {
        npu_text text = {.scope = scratch_scope()};
        npu_report_runs(&text, (const npu_record *[]){&record}, 1, style, true);
        npu_report_list(&text, &(const npu_record *){&record}, 1, style, true);
        check_printable(text.data);
        ASSERT_HAS(text.data,
                   style == NPU_STYLE_TEXT ? "|<i>*\\x1b[2J\\x0a" : "\\|\\<i\\>\\*\\x1b\\[2J\\x0a");
        ASSERT_HAS(text.data, "\xc3\xa9");
    }
    npu_text link = {.scope = scratch_scope()};
    npu_put_inert(&link, "_a_b_ http://x www.y", NPU_STYLE_MARKDOWN);
    ck_assert_str_eq(link.data, "\\_a_b\\_ http\\://x www\\.y");
}
END_TEST

START_TEST(names_stay_text_in_csv)
{
    npu_record record = sample_record(awkward, " @SUM(1)");
    npu_text text = {.scope = scratch_scope()};
    npu_report_csv(&text, &(const npu_record *){&record}, 1, false, false);
    check_printable(text.data);
    ASSERT_HAS(text.data, ",\"'=A1,\"\"b\"\"|");
    ASSERT_HAS(text.data, ",' @SUM(1),");
    ck_assert_ptr_eq(strchr(text.data, '\n'), text.data + text.size - 1);
}
END_TEST

START_TEST(json_keeps_names_and_numbers)
{
    npu_record record = sample_record(awkward, NULL);
    record.metrics.instructions = (UINT64_C(1) << 60) + 1;
    npu_scope *scope = scratch_scope();
    npu_text text = {.scope = scope};
    npu_report_json(&text, &(const npu_record *){&record}, 1, false);
    check_printable(text.data);
    ASSERT_HAS(text.data, "\"instructions\": 1152921504606846977");
    const cJSON *run;
    ck_assert(!npu_json_parse(&run, text.data, text.size, scope->arena, scope->err));
    ck_assert(cJSON_IsNull(npu_json_member(run, "id")));
    ck_assert_str_eq(npu_json_member(run, "model")->valuestring,
                     "=A1,\"b\"|<i>*\x1b[2J\n\xef\xbf\xbd\xc2\x9b\xe2\x80\xae\xc3\xa9");
    ck_assert(npu_json_member(npu_json_member(run, "metrics"), "energy_mj")->valuedouble ==
              record.metrics.energy_mj);
}
END_TEST

START_TEST(a_number_is_kept_or_dropped_whole)
{
    static const char *const numbers[] = {"12.8", "-1,024", "2.5e-05", "25k"};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        const char *number = numbers[i];
        npu_phrase text = npu_phrase_of("aa %s bb %s cc", number, number);
        for (size_t kept = 0; kept < strlen(text.text); kept++) {
            const char *rest = npu_elided(scratch_scope(), text.text, kept, " ");
            ck_assert_uint_le(strlen(rest), kept + 1);
            ck_assert_uint_ge(strlen(rest) + 2 * strlen(number), kept + 1);
            while (*(rest += strspn(rest, "abc "))) {
                ck_assert_int_eq(strncmp(rest, number, strlen(number)), 0);
                rest += strlen(number);
            }
        }
    }
}
END_TEST

START_TEST(tables_align_and_figures_round)
{
    npu_scope *scope = scratch_scope();
    npu_table table = npu_table_new(scope, "lrl", "Name|N|");
    npu_table_cell(&table, "卷积é");
    npu_table_cell(&table, npu_count_text(1002003).text);
    npu_table_cell(&table, npu_shortened(scope, "αβγδεζηθικ", 7));
    npu_text text = {.scope = scope};
    npu_table_write(&text, &table, NPU_STYLE_TEXT);
    ck_assert_str_eq(text.data, "  Name           N\n  卷积é  1,002,003  αβ...ικ\n");
    ck_assert_str_eq(npu_figure_text(0.000123456).text, "0.0001235");
    ck_assert_str_eq(npu_figure_text(9.99999).text, "10.00");
    ck_assert_str_eq(npu_figure_text(12345.6).text, "12,346");
    ck_assert_str_eq(npu_bytes_text(1023).text, "0.999 kB");
}
END_TEST

NPU_RUN_TESTS("report", figures_follow_their_definitions,
              the_roofline_names_the_lowest_roof_and_the_largest_cause,
              names_stay_text_on_a_terminal_and_in_markdown, names_stay_text_in_csv,
              json_keeps_names_and_numbers, a_number_is_kept_or_dropped_whole,
              tables_align_and_figures_round)
