/* Hazards, faults and DMA, by hand. Each test runs with data and then timing-only. */
#include "sim/array/datapath.h"

#include "base/math.h"
#include "isa/descriptor.h"
#include "isa/descriptor_codec.h"
#include "sim/array/exact_range.h"
#include "tests/unit/run_tests.h"

enum { LRM = 1024, OCM = 256 << 10, PIECE = 4096 };

static const uint64_t EXTERNAL = 0x500000000;

/* Two pieces of external memory that touch. The second is read-only. */
static uint8_t external[2][PIECE];
static npu_datapath *datapath;
static npu_event event;
static npu_error err;

static bool reach(void *user, uint64_t address, uint64_t size, bool write, uint8_t **bytes)
{
    (void)user;
    uint64_t piece = (address - EXTERNAL) / PIECE;
    if (piece > !write || address % PIECE + size > PIECE)
        return false;
    if (bytes)
        *bytes = &external[piece][address % PIECE];
    return true;
}

static void start_sized(bool timing_only, int64_t lrm_bytes, int64_t ocm_bytes)
{
    npu_datapath_free(datapath);
    npu_structure structure = {4, 16, lrm_bytes, ocm_bytes, 1};
    npu_machine_options options = {.timing_only = timing_only};
    ck_assert(npu_datapath_create(&datapath, &structure, &options, (npu_external_port){reach, NULL},
                                  &err) == NPU_OK);
}

#define IN_BOTH_MODES                                                                              \
    for (int timing_only = 0; timing_only < 2 && (start_sized(timing_only, LRM, OCM), true);       \
         timing_only++)

#define PASSES(call) ck_assert_msg((call) == NPU_OK, "%s", err.message)
#define FAULTS(call, text)                                                                         \
    do {                                                                                           \
        ck_assert((call) == NPU_ERR_FAULT);                                                        \
        ck_assert_msg(strstr(err.message, text), "%s", err.message);                               \
    } while (0)

static uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];

static npu_status issue(npu_datapath_op *op, size_t count, uint32_t rs2, uint32_t rs3, uint32_t rs4)
{
    return op(datapath, &(npu_operands){words, count, rs2, rs3, rs4}, &event, &err);
}

/* A word for each of 16 PEs: 64 bytes of OCM. */
static const npu_pattern WORDS = {
    .element_bytes = 4, .lane_bits = 4, .repeat = 1, .lanes = {1, {{16, 4, 0, 0}}}};

static npu_status fill(uint32_t ocm, uint32_t lrm)
{
    return issue(npu_datapath_fill, npu_pattern_encode(words, &WORDS), ocm, lrm, 0);
}

static npu_status drain(uint32_t ocm, uint32_t lrm)
{
    return issue(npu_datapath_drain, npu_pattern_encode(words, &WORDS), ocm, lrm, 0);
}

static npu_mac_descriptor dot_product(uint32_t depth)
{
    return (npu_mac_descriptor){
        .lrm_type = NPU_U8,
        .stream_type = NPU_I8,
        .windows = 1,
        .columns = 1,
        .depth = depth,
        .stream = {
            .element_bytes = 1, .lane_bits = 4, .repeat = 1, .inner = {1, {{depth, 1, 0, 0}}}}};
}

/* Reads 8 bytes of each. */
static npu_status mac(uint32_t ocm, uint32_t lrm)
{
    npu_mac_descriptor descriptor = dot_product(8);
    return issue(npu_datapath_mac, npu_mac_encode(words, &descriptor), ocm, lrm, 0);
}

/* Reads 4 bytes of each table, and writes 1 of LRM. */
static npu_status requant(uint32_t biases, uint32_t lrm, uint32_t scales)
{
    npu_pattern table = {.element_bytes = 4, .repeat = 1};
    npu_requant_descriptor descriptor = {.bias_table = true,
                                         .scale_table = true,
                                         .out_type = NPU_I8,
                                         .windows = 1,
                                         .columns = 1,
                                         .bias = table,
                                         .scales = table};
    return issue(npu_datapath_requant, npu_requant_encode(words, &descriptor), biases, lrm, scales);
}

static npu_status transfer(npu_datapath_op *op, npu_dma_descriptor dma, uint32_t ocm,
                           uint64_t address)
{
    return issue(op, npu_dma_encode(words, &dma), ocm, (uint32_t)address,
                 (uint32_t)(address >> 32));
}

static const npu_dma_descriptor RUN = {.run_bytes = 64, .count = {1, 1, 1}};

static npu_status load(uint32_t ocm, uint32_t offset)
{
    return transfer(npu_datapath_dma_load, RUN, ocm, EXTERNAL + offset);
}

static npu_status store(uint32_t ocm, uint32_t offset)
{
    return transfer(npu_datapath_dma_store, RUN, ocm, EXTERNAL + offset);
}

static void wait_for(npu_event_kind kind, uint32_t value)
{
    npu_datapath_wait(datapath, kind, value);
}

START_TEST(a_load_conflicts_with_its_own_bytes_only)
{
    IN_BOTH_MODES
    {
        PASSES(load(128, 0));
        PASSES(load(1024, 0));
        PASSES(fill(64, 0));
        PASSES(fill(192, 0));
        FAULTS(fill(65, 0), "fill reads OCM bytes [0x41, 0x81) while an outstanding dma.load "
                            "writes [0x80, 0xc0); it needs `wait.load 1` first");
        FAULTS(drain(191, 0), "`wait.load 1`");
        FAULTS(mac(1024, 64), "`wait.load 0`");
        FAULTS(requant(128, 64, 0), "requant reads OCM");
        FAULTS(requant(0, 64, 128), "requant reads OCM");
        FAULTS(store(128, 512), "dma.store reads OCM");
        FAULTS(npu_datapath_ocm_access(datapath, 191, 1, false, &err), "the control core reads");
        wait_for(NPU_EVENT_WAIT_LOAD, 2);
        FAULTS(fill(128, 0), "hazard");
        wait_for(NPU_EVENT_WAIT_LOAD, 1);
        PASSES(fill(128, 0));
        FAULTS(fill(1024, 0), "hazard");
    }
}
END_TEST

START_TEST(reads_conflict_only_with_writes)
{
    IN_BOTH_MODES
    {
        PASSES(fill(0, 64));
        PASSES(mac(0, 0));
        PASSES(store(0, 0));
        PASSES(npu_datapath_ocm_access(datapath, 0, 4, false, &err));
        FAULTS(npu_datapath_ocm_access(datapath, 0, 4, true, &err), "it needs `wait.array` first");
        wait_for(NPU_EVENT_REGION, 7);
        FAULTS(load(0, 512), "`wait.flow 0`");
        wait_for(NPU_EVENT_WAIT_FLOW, 0);
        FAULTS(load(0, 512), "`wait.store 0`");
        wait_for(NPU_EVENT_WAIT_STORE, 0);
        PASSES(load(0, 512));
    }
}
END_TEST

START_TEST(external_memory_has_hazards_too)
{
    IN_BOTH_MODES
    {
        PASSES(store(0, 64));
        PASSES(load(512, 128));
        FAULTS(load(512, 127), "dma.load reads external");
        FAULTS(store(0, 191), "dma.store writes external");
        FAULTS(npu_datapath_external_access(datapath, EXTERNAL + 64, 1, false, &err), "dma.store");
        PASSES(npu_datapath_external_access(datapath, EXTERNAL + 128, 4, false, &err));
        FAULTS(npu_datapath_external_access(datapath, EXTERNAL + 128, 4, true, &err), "dma.load");
        wait_for(NPU_EVENT_BARRIER, 0);
        FAULTS(npu_datapath_external_access(datapath, EXTERNAL + 126, 4, true, &err), "dma.load");
        wait_for(NPU_EVENT_WAIT_LOAD, 0);
        PASSES(npu_datapath_external_access(datapath, EXTERNAL + 126, 4, true, &err));
    }
}
END_TEST

START_TEST(the_array_and_flows_share_the_lrm)
{
    IN_BOTH_MODES
    {
        PASSES(fill(0, 8));
        PASSES(mac(0, 0));
        FAULTS(mac(0, 1), "mac reads LRM");
        FAULTS(npu_datapath_lane_access(datapath, 11, 12, false, &err), "lane load reads LRM");
        FAULTS(fill(0, 4), "outstanding mac reads");
        PASSES(requant(0, 19, 0));
        PASSES(fill(0, 4));
        FAULTS(drain(512, 16), "outstanding requant writes");
        PASSES(npu_datapath_lane_access(datapath, 32, 33, true, &err));
        PASSES(drain(512, 16));
        FAULTS(drain(512, 32), "outstanding lane store writes");
        wait_for(NPU_EVENT_WAIT_ARRAY, 0);
        PASSES(drain(512, 32));
        FAULTS(requant(0, 32, 0), "outstanding drain reads");
    }
}
END_TEST

START_TEST(a_full_queue_ends_its_oldest_transfer)
{
    IN_BOTH_MODES
    {
        PASSES(fill(0, 0));
        for (int later = 0; later < NPU_FLOW_QUEUE; later++) {
            FAULTS(mac(0, 0), "hazard");
            PASSES(fill(0, 64));
        }
        PASSES(mac(0, 0));
        PASSES(load(512, 0));
        for (int later = 0; later < NPU_DMA_QUEUE; later++) {
            FAULTS(fill(512, 64), "hazard");
            PASSES(load(1024, 0));
        }
        PASSES(fill(512, 64));
    }
}
END_TEST

START_TEST(ranges_end_exactly_at_the_memories)
{
    IN_BOTH_MODES
    {
        PASSES(fill(NPU_OCM_WINDOW + OCM - 64, NPU_LRM_WINDOW + LRM - 4));
        FAULTS(fill(OCM - 63, 0), "reads bytes [0x3ffc1, 0x40001), outside the OCM of 0x40000");
        FAULTS(fill(0, LRM), "outside the LRM of 0x400 bytes");
        FAULTS(fill(0, 2), "not aligned");
        wait_for(NPU_EVENT_BARRIER, 0);
        PASSES(mac(OCM - 8, LRM - 8));
        FAULTS(mac(OCM - 7, 0), "outside the OCM");
        FAULTS(mac(0, LRM - 7), "outside the LRM");
        FAULTS(requant(0, LRM, 0), "outside the LRM");
        FAULTS(requant(0, 0, OCM - 3), "outside the OCM");
        FAULTS(npu_datapath_lane_access(datapath, LRM - 2, LRM + 2, true, &err), "outside the LRM");
        FAULTS(npu_datapath_ocm_access(datapath, OCM - 2, 4, false, &err), "outside the OCM");
        FAULTS(load(OCM - 63, 0), "outside the OCM");
        FAULTS(load(0, 2 * PIECE - 63), "reads external address 0x500002000");
        FAULTS(store(64, PIECE - 63), "0x500001000, where the program has no writable memory");
        FAULTS(transfer(npu_datapath_dma_load, RUN, 0, UINT64_MAX - 8), "external address");
        FAULTS(issue(npu_datapath_mac, npu_pattern_encode(words, &WORDS), 0, 0, 0),
               "invalid descriptor");
    }
}
END_TEST

/* The largest OCM fills the window, so the operand alone cannot say which end it is near. */
START_TEST(a_border_may_lie_past_either_end_of_the_largest_ocm)
{
    start_sized(false, LRM, 1 << 28);
    uint8_t *ocm = npu_datapath_ocm(datapath);
    ocm[0] = 1;
    ocm[(1 << 28) - 1] = 2;
    npu_pattern pattern = {.element_bytes = 1, .repeat = 1, .pad = 9, .guard_count = 1};
    pattern.inner = (npu_space){1, {{2, 1, 1, 1}}};
    for (int32_t origin = -1; origin <= 0; origin++) {
        pattern.guards[0] = (npu_guard){origin, 1};
        PASSES(issue(npu_datapath_fill, npu_pattern_encode(words, &pattern), UINT32_MAX,
                     2 * (uint32_t)(origin + 1), 0));
    }
    ck_assert_uint_eq(*npu_lrm_row(npu_datapath_lrm(datapath), 0), 0x09020109);
}
END_TEST

static int32_t between(uint32_t *state, int32_t least, int32_t most)
{
    *state = *state * 1664525 + 1013904223;
    return least + (int32_t)(*state >> 16) % (most - least + 1);
}

static npu_range enumerate(const npu_pattern *pattern)
{
    npu_range range = {INT64_MAX, INT64_MIN};
    for (int64_t point = 0; point < npu_space_points(&pattern->inner); point++) {
        int64_t offset = 0, rest = point;
        int64_t at[3] = {0, pattern->guards[0].origin, pattern->guards[1].origin};
        for (const npu_pattern_dim *dim = pattern->inner.dims; rest; rest /= dim++->count) {
            offset += rest % dim->count * dim->stride;
            at[dim->guard] += rest % dim->count * dim->step;
        }
        if (at[1] >= 0 && at[1] < pattern->guards[0].limit && at[2] >= 0 &&
            at[2] < pattern->guards[1].limit)
            range = (npu_range){npu_min(range.begin, offset), npu_max(range.end, offset + 2)};
    }
    return range.begin < range.end ? range : (npu_range){0, 0};
}

START_TEST(the_exact_range_is_that_of_the_elements_that_exist)
{
    const npu_structure structure = {4, 16, LRM, OCM, 1};
    for (uint32_t trial = 0, state = 1; trial < 3000; trial++) {
        npu_pattern pattern = {.element_bytes = 2, .repeat = 1, .guard_count = 2};
        pattern.inner.rank = (uint32_t)between(&state, 0, 4);
        for (npu_pattern_dim *dim = pattern.inner.dims; dim < pattern.inner.dims + 4; dim++) {
            dim->count = (uint32_t)between(&state, 1, 6);
            dim->stride = between(&state, -50, 50);
            dim->guard = between(&state, 0, 2);
            dim->step = dim->guard ? between(&state, -3, 3) : 0;
        }
        for (int g = 0; g < 2; g++) {
            pattern.guards[g].origin = between(&state, -3, 6);
            pattern.guards[g].limit = (uint32_t)between(&state, 0, 9);
        }
        npu_coverage coverage = npu_pattern_coverage(&pattern, (npu_tile){0}, &structure);
        npu_range found = npu_exact_range(&pattern, (npu_tile){0}, coverage);
        npu_range expected = enumerate(&pattern);
        ck_assert(found.begin == expected.begin && found.end == expected.end);
    }
}
END_TEST

/* Its 2^34 elements are too many to visit. */
START_TEST(a_huge_stream_that_leaves_the_ocm_faults)
{
    npu_datapath_free(datapath);
    npu_structure structure = {64, 16, 1 << 16, OCM, 1};
    PASSES(npu_datapath_create(&datapath, &structure, &(npu_machine_options){.timing_only = true},
                               (npu_external_port){reach, NULL}, &err));
    npu_mac_descriptor descriptor = dot_product(1 << 16);
    descriptor.columns = 64;
    descriptor.stream = (npu_pattern){.element_bytes = 1, .repeat = 1};
    descriptor.stream.groups = (npu_space){1, {{4096, 1, 0, 0}}};
    descriptor.stream.inner = (npu_space){1, {{1 << 22, 1, 0, 0}}};
    FAULTS(issue(npu_datapath_mac, npu_mac_encode(words, &descriptor), 0, 0, 0),
           "[0x0, 0x400fff), outside the OCM");
}
END_TEST

START_TEST(an_index_faults_only_if_it_leaves_the_ocm)
{
    start_sized(false, LRM, OCM);
    npu_pattern rows = {.element_bytes = 4, .repeat = 1, .index_limit = 1000, .index_stride = 1024};
    size_t count = npu_pattern_encode(words, &rows);
    uint32_t *index = npu_lrm_row(npu_datapath_lrm(datapath), 8);
    *index = 255;
    PASSES(issue(npu_datapath_drain_indexed, count, 1020, 0, 8));
    FAULTS(issue(npu_datapath_drain_indexed, count, 1021, 0, 8), "index 255 of PE 0");
    FAULTS(issue(npu_datapath_fill_indexed, count, 0, 0, LRM), "outside the LRM");
    FAULTS(npu_datapath_lane_access(datapath, 8, 9, true, &err), "drain.indexed reads");
    *index = 1000;
    PASSES(issue(npu_datapath_fill_indexed, count, 0, 0, 8));
}
END_TEST

START_TEST(dma_follows_both_strides_across_pieces)
{
    npu_dma_descriptor dma = {5, 3, {2, 3, 4}, {3000, 1090, 2}, {7, 200, 20}};
    for (size_t i = 0; i < sizeof external; i++)
        external[i / PIECE][i % PIECE] = (uint8_t)(i % 251 + 1);
    start_sized(false, LRM, OCM);
    PASSES(transfer(npu_datapath_dma_load, dma, 16, EXTERNAL + 1));
    ck_assert(event.kind == NPU_EVENT_DMA_LOAD && event.dma.address == EXTERNAL + 1);
    ck_assert(event.dma.run_bytes == 5 && event.dma.region == 3);
    ck_assert(event.dma.count[2] == 4 && event.dma.stride[1] == 1090);
    uint8_t expected[1024] = {0};
    for (uint32_t n = 0; n < 2 * 3 * 4 * 5; n++) {
        uint32_t i = n / 60, j = n / 20 % 3, k = n / 5 % 4, byte = n % 5;
        expected[16 + 7 * i + 200 * j + 20 * k + byte] =
            (uint8_t)((1 + 3000 * i + 1090 * j + 2 * k + byte) % 251 + 1);
    }
    ck_assert_mem_eq(npu_datapath_ocm(datapath), expected, sizeof expected);

    wait_for(NPU_EVENT_WAIT_LOAD, 0);
    dma = (npu_dma_descriptor){2, 0, {1, 1, 2}, {0, 0, 3}, {0, 0, 20}};
    PASSES(transfer(npu_datapath_dma_store, dma, 17, EXTERNAL + 10));
    ck_assert(event.kind == NPU_EVENT_DMA_STORE);
    ck_assert_mem_eq(&external[0][9], ((uint8_t[]){10, 3, 4, 13, 5, 6, 16}), 7);
}
END_TEST

/* Extreme operands over the whole of the largest LRM, by both of the host's routes. */
START_TEST(the_deepest_sum_is_exact)
{
    enum { DEPTH = 1 << 16 };
    for (uint32_t lane_bits = 0; lane_bits <= 4; lane_bits += 4) {
        start_sized(false, DEPTH, OCM);
        memset(npu_datapath_ocm(datapath), 0x80, DEPTH);
        for (uint32_t at = 0; at < DEPTH; at++)
            *npu_lrm_at(npu_datapath_lrm(datapath), 0, at) = 255;
        npu_mac_descriptor descriptor = dot_product(DEPTH);
        descriptor.lrm_zero = 1;
        descriptor.stream.lane_bits = lane_bits;
        PASSES(issue(npu_datapath_mac, npu_mac_encode(words, &descriptor), 0, 0, 0));
        ck_assert_int_eq((int32_t)*npu_datapath_accumulator(datapath, 0), 254 * -128 * DEPTH);
    }
}
END_TEST

NPU_RUN_TESTS("datapath", a_load_conflicts_with_its_own_bytes_only, reads_conflict_only_with_writes,
              external_memory_has_hazards_too, the_array_and_flows_share_the_lrm,
              a_full_queue_ends_its_oldest_transfer, ranges_end_exactly_at_the_memories,
              a_border_may_lie_past_either_end_of_the_largest_ocm,
              the_exact_range_is_that_of_the_elements_that_exist,
              a_huge_stream_that_leaves_the_ocm_faults, an_index_faults_only_if_it_leaves_the_ocm,
              dma_follows_both_strides_across_pieces, the_deepest_sum_is_exact)
