/* Costs by hand, from the rules of docs/timing.md, and banks and ranges by enumeration.
 */
#include "isa/geometry.h"

#include "base/math.h"
#include "isa/work.h"
#include "tests/unit/naive_datapath.h"
#include "tests/unit/run_tests.h"

static const npu_structure QC_U = {32, 16, 4096, 16 << 20, 1};
static const npu_tile FIRST = {0, 0};

static void expect_work(npu_work work, npu_work expected)
{
    ck_assert_uint_eq(work.steps, expected.steps);
    ck_assert_uint_eq(work.bus_cycles, expected.bus_cycles);
    ck_assert_uint_eq(work.ocm_bytes, expected.ocm_bytes);
    ck_assert_uint_eq(work.active_pes, expected.active_pes);
    ck_assert_uint_eq(work.operations, expected.operations);
    ck_assert_uint_eq(work.lrm_bytes, expected.lrm_bytes);
}

#define WORK(step_count, bus, ocm, pes, operation_count, lrm)                                      \
    ((npu_work){step_count, bus, ocm, pes, operation_count, .lrm_bytes = (lrm)})

static npu_work fill_work(const npu_pattern *pattern, npu_tile tile, bool indexed)
{
    npu_event event;
    npu_flow_work(&event, pattern, false, indexed, &(npu_work_site){&QC_U, .tile = tile});
    return event.work;
}

static npu_work mac_work(const npu_mac_descriptor *mac)
{
    npu_event event;
    npu_mac_work(&event, mac, &(npu_work_site){.structure = &QC_U});
    return event.work;
}

static npu_work requant_work(const npu_requant_descriptor *requant)
{
    npu_event event;
    npu_requant_work(&event, requant, &(npu_work_site){.structure = &QC_U});
    return event.work;
}

static npu_work word_for_each_pe(int32_t stride, bool indexed)
{
    npu_pattern pattern = {
        .element_bytes = 4, .lane_bits = 10, .repeat = 1, .lanes = {1, {{1024, stride, 0, 0}}}};
    return fill_work(&pattern, FIRST, indexed);
}

/* It takes 3 cycles to load a flow, locate an item and request a piece. */
START_TEST(strides_cost_their_bank_conflicts)
{
    expect_work(word_for_each_pe(4, false), WORK(3 + 8, 4096 / 512, 4096, 1024, 0, 4096));
    ck_assert_uint_eq(word_for_each_pe(-4, false).bus_cycles, 9); /* 257 lines */
    ck_assert_uint_eq(word_for_each_pe(16, false).bus_cycles, 1024 / 32);
    ck_assert_uint_eq(word_for_each_pe(64, false).bus_cycles, 1024 / 8);
    ck_assert_uint_eq(word_for_each_pe(512, false).bus_cycles, 1024);
    ck_assert_uint_eq(word_for_each_pe(528, false).bus_cycles, 1024 / 32);
    expect_work(word_for_each_pe(0, false), WORK(3 + 1, 1, 4, 1024, 0, 4096));
    /* Each PE also reads its index, and is served alone. */
    expect_work(word_for_each_pe(0, true), WORK(3 + 2 + 1024, 1024, 4096, 1024, 0, 8192));
}
END_TEST

static npu_point_range random_points(npu_space *space, uint64_t *seed)
{
    *space = (npu_space){.rank = 1 + random_below(seed, 3)};
    for (uint32_t d = 0; d < space->rank; d++) {
        int32_t stride = ((int32_t)random_below(seed, 40) - 8) * (1 << random_below(seed, 8));
        space->dims[d] = (npu_pattern_dim){2 + random_below(seed, 6), .stride = stride};
    }
    return (npu_point_range){space, random_below(seed, 30), 1 + random_below(seed, 24)};
}

static int64_t address_of(const npu_space *space, int64_t point)
{
    int64_t address = 0;
    for (uint32_t d = space->rank - 1; d > 0; point /= space->dims[d--].count)
        address += point % space->dims[d].count * space->dims[d].stride;
    return address + point * space->dims[0].stride;
}

START_TEST(a_beat_takes_the_lines_of_its_busiest_bank)
{
    enum { MIDDLE = 1 << 20 };
    static int asked_in[2 * MIDDLE / 16];
    uint64_t seed = 1;
    for (int run = 1; run < 10000; run++) {
        npu_space lanes, groups;
        npu_point_range a = random_points(&lanes, &seed), b = random_points(&groups, &seed);
        if (run % 16 == 0) /* the largest array, whose rows may take several passes */
            a.count = b.count = 64;
        int64_t address = MIDDLE + random_below(&seed, 99), bytes = 1 + random_below(&seed, 32);
        int64_t banks = 4 << random_below(&seed, 5), lines[64] = {0}, most = 0;
        for (int64_t i = 0; i < a.count * b.count; i++) {
            int64_t at = address + address_of(&lanes, a.first + i % a.count) +
                         address_of(&groups, b.first + i / a.count);
            for (int64_t line = at / 16; line <= (at + bytes - 1) / 16; asked_in[line++] = run)
                most = npu_max(most, lines[line % banks] += asked_in[line] != run);
        }
        if (npu_beat_cycles(a, b, address, bytes, banks) != most)
            ck_abort_msg("run %d", run);
    }
}
END_TEST

/* 500 pixels, as 7 repeats of 64 lanes, for 20 groups. */
static npu_pattern pixels(uint32_t element_bytes, int32_t lane_stride, int32_t group_stride,
                          npu_space inner)
{
    return (npu_pattern){.element_bytes = element_bytes,
                         .lane_bits = 6,
                         .repeat = 7,
                         .lrm_pitch = 100,
                         .lanes = {1, {{500, lane_stride, 0, 0}}},
                         .groups = {1, {{20, group_stride, 0, 0}}},
                         .inner = inner};
}

START_TEST(a_multicast_crosses_the_bus_once)
{
    npu_pattern fill = pixels(1, 64, 0, (npu_space){1, {{64, 1, 0, 0}}});
    /* An item is 4 beats, whose 64 lines lie in 8 banks. */
    expect_work(fill_work(&fill, FIRST, false),
                WORK(4 + 7 * 4 * 8, 7 * 4 * 8, 448 * 64, 1024, 0, 448ull * 16 * 64));
    npu_tile last = {448, 16};
    expect_work(fill_work(&fill, last, false),
                WORK(4 + 4 * 7, 4 * 7, 52 * 64, 52 * 4, 0, 52ull * 4 * 64));
    /* Beats that ask for nothing are still 4 cycles apart, for the LRM's port. */
    expect_work(fill_work(&fill, (npu_tile){500, 0}, false), WORK(4 + 1 + 3 * 4, 4, 0, 0, 0, 0));
    ck_assert_int_eq(npu_flow_lrm_bytes(&fill, npu_pattern_coverage(&fill, FIRST, &QC_U)), 664);
    ck_assert_int_eq(npu_flow_lrm_bytes(&fill, npu_pattern_coverage(&fill, last, &QC_U)), 64);
}
END_TEST

START_TEST(a_mac_takes_a_step_for_each_sum_and_width)
{
    npu_mac_descriptor mac = {
        .lrm_type = NPU_U8, .stream_type = NPU_I8, .windows = 1, .columns = 8, .depth = 100};
    mac.stream = pixels(1, 0, 8 * 112, (npu_space){2, {{8, 112, 0, 0}, {100, 1, 0, 0}}});
    uint64_t macs = 448ull * 16 * 8 * 100;
    /* 128 rows of weights, of 7 lines each. */
    expect_work(mac_work(&mac), WORK(7 * 8 * 7, 128 * 7 / 32, 12800, 1024, macs, macs));
    mac.zero_table = true;
    mac.zeros = pixels(1, 0, 8, (npu_space){1, {{8, 1, 0, 0}}});
    expect_work(mac_work(&mac), WORK(392, 28 + 7, 12928, 1024, macs, macs));
    mac.windows = 3;
    mac.window_pitch = 6;
    ck_assert_int_eq(npu_mac_lrm_bytes(&mac, npu_pattern_coverage(&mac.stream, FIRST, &QC_U)),
                     600 + 12 + 100);
    ck_assert_int_eq(npu_mac_width(NPU_F16, &QC_U), 8);
    ck_assert_int_eq(npu_mac_width(NPU_F32, &QC_U), 1);
}
END_TEST

START_TEST(a_requantize_takes_a_step_for_each_sum)
{
    npu_requant_descriptor requant = {.out_type = NPU_I16, .windows = 1, .columns = 8};
    requant.bias = requant.scales = pixels(4, 0, 32, (npu_space){1, {{8, 4, 0, 0}}});
    uint64_t results = 448ull * 16 * 8;
    expect_work(requant_work(&requant), WORK(56, 1, 0, 1024, results, 2 * results));
    requant.bias_table = requant.scale_table = true;
    expect_work(requant_work(&requant), WORK(56, 2, 1024, 1024, results, 2 * results));
    ck_assert_int_eq(
        npu_requant_lrm_bytes(&requant, npu_pattern_coverage(&requant.bias, FIRST, &QC_U)), 616);
}
END_TEST

START_TEST(spans_and_reductions)
{
    npu_dma_descriptor dma = {5, 0, {2, 3, 4}, {1000, 100, 10}, {0, 20, 5}};
    ck_assert_int_eq(npu_dma_span(&dma, dma.ext_stride), 1235);
    ck_assert_int_eq(npu_dma_span(&dma, dma.ocm_stride), 60);
    ck_assert_int_eq(npu_reduce_cycles(0, &QC_U), 2);
    ck_assert_int_eq(npu_reduce_cycles(3, &QC_U), 14 + 2);
    ck_assert_int_eq(npu_reduce_cycles(10, &QC_U), 124 + 2);
}
END_TEST

START_TEST(a_convolutions_border_is_outside_its_range)
{
    /* 3x3 windows over a 5x6 image of 8 channels, whose operand is the pixel at (-1, -1). */
    npu_pattern windows = {.element_bytes = 1,
                           .lane_bits = 5,
                           .repeat = 1,
                           .lanes = {2, {{5, 48, 1, 1}, {6, 8, 2, 1}}},
                           .inner = {3, {{3, 48, 1, 1}, {3, 8, 2, 1}, {8, 1, 0, 0}}},
                           .guard_count = 2,
                           .guards = {{-1, 5}, {-1, 6}}};
    npu_range range = npu_pattern_ocm_range(&windows, FIRST, false, &QC_U);
    ck_assert(range.begin == 56 && range.end == 56 + 240);
    windows.index_limit = 3;
    windows.index_stride = -1000;
    range = npu_pattern_ocm_range(&windows, FIRST, true, &QC_U);
    ck_assert(range.begin == 56 - 2000 && range.end == 56 + 240);
}
END_TEST

static bool coverage_is_right(const naive_core *core, const npu_pattern *pattern,
                              npu_coverage coverage)
{
    int64_t items = 0, pes = 0, repeats = 0;
    for (uint32_t j = 0; j < pattern->repeat; j++) {
        int64_t active = 0;
        for (uint32_t pe = 0; pe < core->pes; pe++)
            active += naive_active(core, pattern, pe, j);
        items += active;
        pes = npu_max(pes, active);
        repeats += active > 0;
    }
    return items == coverage.items * coverage.groups && pes == coverage.lanes * coverage.groups &&
           repeats == coverage.repeats;
}

START_TEST(coverage_and_ranges_agree_with_enumeration)
{
    static naive_core core = {.pes = 64};
    npu_structure structure = {8, 16, NAIVE_LRM, NAIVE_OCM, 1};
    uint64_t seed = 1;
    for (int run = 0; run < 5000; run++) {
        npu_pattern pattern =
            random_layout(&seed, core.pes, 1 + random_below(&seed, 3), &core.tile);
        pattern.element_bytes = 1u << random_below(&seed, 3);
        add_random_dims(&seed, &pattern.inner, 1 + random_below(&seed, 12));
        add_random_strides(&seed, &pattern,
                           (npu_space *[]){&pattern.groups, &pattern.lanes, &pattern.inner}, 3);
        npu_range exact = naive_range(&core, &pattern);
        npu_range range = npu_pattern_ocm_range(&pattern, core.tile, false, &structure);
        bool holds =
            exact.begin == exact.end || (range.begin <= exact.begin && exact.end <= range.end);
        bool tight = pattern.guard_count || pattern.lanes.rank > 1 || pattern.groups.rank > 1 ||
                     (range.begin == exact.begin && range.end == exact.end);
        npu_coverage coverage = npu_pattern_coverage(&pattern, core.tile, &structure);
        ck_assert_msg(holds && tight && coverage_is_right(&core, &pattern, coverage), "run %d",
                      run);
    }
}
END_TEST

NPU_RUN_TESTS("geometry", a_beat_takes_the_lines_of_its_busiest_bank,
              strides_cost_their_bank_conflicts, a_multicast_crosses_the_bus_once,
              a_mac_takes_a_step_for_each_sum_and_width, a_requantize_takes_a_step_for_each_sum,
              spans_and_reductions, a_convolutions_border_is_outside_its_range,
              coverage_and_ranges_agree_with_enumeration)
