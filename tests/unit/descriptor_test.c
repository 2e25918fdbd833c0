#include "isa/descriptor.h"

#include <math.h>

#include "base/math.h"
#include "isa/descriptor_codec.h"
#include "sim/array/datapath.h"
#include "tests/unit/naive_datapath.h"
#include "tests/unit/run_tests.h"

static const npu_structure STRUCTURE = {4, 16, NAIVE_LRM, NAIVE_OCM, 1};

static const npu_pattern FLOW = {.element_bytes = 2,
                                 .lane_bits = 3,
                                 .by_column = true,
                                 .repeat = 2,
                                 .lrm_pitch = 12,
                                 .pad = 7,
                                 .index_limit = 5,
                                 .index_stride = -6,
                                 .lanes = {2, {{3, 40, 0, 0}, {5, 8, 1, 2}}},
                                 .groups = {1, {{2, -100, 2, -1}}},
                                 .inner = {1, {{3, 2, 1, 1}}},
                                 .guard_count = 2,
                                 .guards = {{-1, 9}, {1, 2}}};

#define BROADCAST(bytes, elements)                                                                 \
    {                                                                                              \
        .element_bytes = (bytes), .lane_bits = 3, .repeat = 2, .lrm_pitch = 24,                    \
        .lanes = {1, {{.count = 11}}}, .groups = {1, {{2, 64, 0, 0}}}, .inner = {                  \
            1,                                                                                     \
            {{elements, bytes, 0, 0}}                                                              \
        }                                                                                          \
    }

static const npu_mac_descriptor MAC = {.lrm_type = NPU_U8,
                                       .stream_type = NPU_I8,
                                       .clear = true,
                                       .zero_table = true,
                                       .windows = 2,
                                       .window_pitch = 3,
                                       .columns = 4,
                                       .depth = 5,
                                       .lrm_zero = 200,
                                       .stream_zero = -7,
                                       .stream = BROADCAST(1, 20),
                                       .zeros = BROADCAST(1, 4)};

static const npu_mac_descriptor SCALED = {.lrm_type = NPU_F32,
                                          .stream_type = NPU_U4,
                                          .scale_type = NPU_F16,
                                          .windows = 1,
                                          .columns = 4,
                                          .depth = 12,
                                          .block = 4,
                                          .stream_zero = 8,
                                          .stream = BROADCAST(1, 24),
                                          .scales = BROADCAST(2, 12)};

static const npu_requant_descriptor REQUANT = {.float_accumulators = true,
                                               .bias_table = true,
                                               .scale_table = true,
                                               .out_type = NPU_I16,
                                               .windows = 2,
                                               .columns = 4,
                                               .scale = 0.5f,
                                               .out_zero = -3,
                                               .min = -1,
                                               .max = 6,
                                               .bias = BROADCAST(4, 4),
                                               .scales = BROADCAST(4, 4)};

static const npu_dma_descriptor DMA = {3, 9, {1, 4, 5}, {0, 100, 20}, {0, 15, 3}};

static uint32_t words[NPU_DESCRIPTOR_MAX_WORDS], again[NPU_DESCRIPTOR_MAX_WORDS];

/* Each encodes and decodes in place, and returns the problem if there is one. */
static const char *through_flow(npu_pattern *flow)
{
    return npu_pattern_decode(flow, words, npu_pattern_encode(words, flow), &STRUCTURE);
}

static const char *through_mac(npu_mac_descriptor *mac)
{
    return npu_mac_decode(mac, words, npu_mac_encode(words, mac), &STRUCTURE);
}

static const char *through_requant(npu_requant_descriptor *requant)
{
    return npu_requant_decode(requant, words, npu_requant_encode(words, requant), &STRUCTURE);
}

static const char *through_dma(npu_dma_descriptor *dma)
{
    return npu_dma_decode(dma, words, npu_dma_encode(words, dma));
}

#define EXPECT_WORDS(actual, ...)                                                                  \
    ck_assert_mem_eq(actual, ((uint32_t[]){__VA_ARGS__}), sizeof((uint32_t[]){__VA_ARGS__}))

/* These words are the stored format, written out from docs/isa.md. */
START_TEST(the_layout_is_the_documented_one)
{
    npu_pattern flow = FLOW;
    ck_assert_ptr_null(through_flow(&flow));
    npu_pattern_encode(again, &flow);
    EXPECT_WORDS(again, 0x00190201, 0x07211232, 2, 12, 7, 5, -6u, 0x10, 3, 40, 5, 8, 2, 0x2, 2,
                 -100u, -1u, 0x1, 3, 2, 1, -1u, 9, 1, 2);

    npu_mac_descriptor mac = MAC;
    ck_assert_ptr_null(through_mac(&mac));
    npu_mac_encode(again, &mac);
    EXPECT_WORDS(again, 0x001a0202, 0x30302, 2, 3, 4, 5, 200, -7u, 0x11131, 2, 24, 11, 0, 2, 64, 20,
                 1, 0x11131, 2, 24, 11, 0, 2, 64, 4, 1);

    again[0] = 0x001a0102; /* as version 1 has it */
    ck_assert_ptr_null(npu_mac_decode(&mac, again, 0x1a, &STRUCTURE));

    mac = SCALED;
    ck_assert_ptr_null(through_mac(&mac));
    npu_mac_encode(again, &mac);
    EXPECT_WORDS(again, 0x001b0202, 0x0a041501, 1, 0, 4, 12, 0, 8, 4, 0x11131, 2, 24, 11, 0, 2, 64,
                 24, 1, 0x11132, 2, 24, 11, 0, 2, 64, 12, 2);

    npu_requant_descriptor requant = REQUANT;
    ck_assert_ptr_null(through_requant(&requant));
    npu_requant_encode(again, &requant);
    EXPECT_WORDS(again, 0x001a0203, 0x705, 2, 4, 0x3f000000, -3u, 0xbf800000, 0x40c00000, 0x11134);

    npu_dma_descriptor dma = DMA;
    ck_assert_ptr_null(through_dma(&dma));
    npu_dma_encode(again, &dma);
    EXPECT_WORDS(again, 0x00090204, 3, 9, 4, 100, 15, 5, 20, 3);
}
END_TEST

static void expect_problem(const char *problem, const char *text)
{
    ck_assert_msg(problem && strstr(problem, text), "wanted '%s', got '%s'", text,
                  problem ? problem : "no problem");
}

#define REFUSES(kind, valid, change, text)                                                         \
    do {                                                                                           \
        __typeof__((void)0, valid) it = valid;                                                     \
        (change);                                                                                  \
        expect_problem(through_##kind(&it), text);                                                 \
    } while (0)

START_TEST(each_limit_of_a_flow_is_named)
{
    REFUSES(flow, FLOW, it.element_bytes = 3, "element_bytes");
    REFUSES(flow, FLOW, it.element_bytes = 17, "element_bytes");
    REFUSES(flow, FLOW, it.lane_bits = 5, "lane_bits");
    REFUSES(flow, FLOW, it.repeat = 0, "repeat");
    REFUSES(flow, FLOW, it.repeat = 65536 / 6 + 1, "at most 65536 bytes");
    REFUSES(flow, FLOW, it.lrm_pitch = 13, "lrm_pitch");
    REFUSES(flow, FLOW, it.lanes.dims[0].count = 0, "count is 0");
    REFUSES(flow, FLOW, it.lanes.dims[0].count = 1 << 30, "2^32 points");
    REFUSES(flow, FLOW, it.lanes.dims[0].stride = INT32_MIN, "stride");
    REFUSES(flow, FLOW, it.index_stride = INT32_MAX, "index_stride");
    REFUSES(flow, FLOW, it.inner.dims[0].guard = 3, "does not have");
    REFUSES(flow, FLOW, it.inner.dims[0].step = 1 << 30, "2^31");
    REFUSES(dma, DMA, it.run_bytes = 0, "run_bytes");
    REFUSES(dma, DMA, it.count[1] = it.count[2] = UINT32_MAX, "2^28");
}
END_TEST

START_TEST(each_limit_of_a_mac_and_a_requantize_is_named)
{
    REFUSES(mac, MAC, it.stream_type = NPU_I16, "whose values");
    REFUSES(mac, MAC, it.stream_type = NPU_F8_E4M3, "whose values");
    REFUSES(mac, SCALED, it.stream_type = NPU_I16, "whose values");
    REFUSES(mac, SCALED, it.stream_zero = 16, "zero point");
    REFUSES(mac, SCALED, it.scale_type = NPU_I8, "the scales must");
    REFUSES(mac, SCALED, it.scale_type = NPU_F32, "their type's size");
    REFUSES(mac, SCALED, it.block = 0, "multiple of block");
    REFUSES(mac, SCALED, it.block = 8, "multiple of block");
    REFUSES(mac, SCALED, it.block = 3, "whole bytes");
    REFUSES(mac, SCALED, it.block = 6, "each block");
    REFUSES(mac, SCALED, it.windows = 5, "at most 32");
    REFUSES(mac, MAC, it.stream.element_bytes = 2, "element_bytes");
    REFUSES(mac, MAC, it.lrm_zero = -1, "zero point");
    REFUSES(mac, MAC, it.windows = 9, "accumulators");
    REFUSES(mac, MAC, it.windows = 1 << 30, "accumulators");
    REFUSES(mac, MAC, it.depth = 6, "columns x depth");
    REFUSES(mac, MAC, it.stream.lanes.dims[0].stride = 1, "zero strides");
    REFUSES(mac, MAC, it.zeros.lane_bits = 2, "the same lane_bits");
    REFUSES(mac, MAC, it.zeros.inner.dims[0].count = 3, "each column");
    REFUSES(requant, REQUANT, it.out_type = NPU_I32, "the result");
    REFUSES(requant, REQUANT, it.out_zero = 40000, "out_zero");
    REFUSES(requant, REQUANT, it.min = NAN, "NaN");
    REFUSES(requant, REQUANT, it.scales.element_bytes = 2, "4-byte");
}
END_TEST

START_TEST(the_header_must_fit_the_words)
{
    npu_pattern flow;
    size_t count = npu_pattern_encode(words, &FLOW);
    expect_problem(npu_pattern_decode(&flow, words, count - 1, &STRUCTURE), "past the end");
    const struct {
        uint32_t at, added;
        const char *text;
    } damage[] = {{0, 1, "header is not"},
                  {0, 1 << 8, "version"},
                  {0, 1 << 16, "more words than its fields"},
                  {0, -(1u << 16), "fields need more"},
                  {1, 1 << 27, "reserved"},
                  {1, 7 << 8, "8 dimensions"},
                  {1, 5 << 20, "6 guards"},
                  {7, 1 << 8, "reserved"}};
    for (size_t i = 0; i < NPU_COUNT(damage); i++) {
        npu_pattern_encode(words, &FLOW);
        words[damage[i].at] += damage[i].added;
        expect_problem(npu_pattern_decode(&flow, words, count + 1, &STRUCTURE), damage[i].text);
    }
}
END_TEST

static bool reach_nothing(void *user, uint64_t address, uint64_t size, bool write, uint8_t **bytes)
{
    (void)user, (void)address, (void)size, (void)write, (void)bytes;
    return false;
}

static uint32_t awkward_word(uint64_t *seed)
{
    uint32_t power = 1u << random_below(seed, 32);
    return one_in(seed, 2) ? random_below(seed, 9)
                           : (one_in(seed, 4) ? -power : power) - random_below(seed, 2);
}

/* This finds most under the sanitizers. */
START_TEST(a_damaged_descriptor_runs_or_faults)
{
    npu_datapath_op *const ops[] = {npu_datapath_fill,         npu_datapath_drain,
                                    npu_datapath_fill_indexed, npu_datapath_drain_indexed,
                                    npu_datapath_mac,          npu_datapath_requant,
                                    npu_datapath_dma_load};
    uint32_t valid[NPU_COUNT(ops)][NPU_DESCRIPTOR_MAX_WORDS];
    for (int i = 0; i < 4; i++)
        npu_pattern_encode(valid[i], &FLOW);
    npu_mac_encode(valid[4], &MAC);
    npu_requant_encode(valid[5], &REQUANT);
    npu_dma_encode(valid[6], &DMA);
    npu_datapath *datapath;
    npu_error err;
    ck_assert(npu_datapath_create(&datapath, &STRUCTURE, &(npu_machine_options){0},
                                  (npu_external_port){reach_nothing, NULL}, &err) == NPU_OK);
    uint64_t seed = 1;
    int outcomes[NPU_ERR_HOST + 1] = {0};
    for (int run = 0; run < 200000; run++) {
        uint32_t op = random_below(&seed, NPU_COUNT(ops));
        size_t count = npu_descriptor_length(valid[op][0]);
        memcpy(words, valid[op], count * sizeof *words);
        do
            words[random_below(&seed, (uint32_t)count)] = awkward_word(&seed);
        while (one_in(&seed, 2));
        npu_datapath_tile(datapath, one_in(&seed, 4) ? awkward_word(&seed) : 0, one_in(&seed, 4));
        npu_operands operands = {words, count, awkward_word(&seed), 4 * random_below(&seed, 256),
                                 0};
        npu_event event;
        outcomes[ops[op](datapath, &operands, &event, &err)]++;
        npu_datapath_wait(datapath, NPU_EVENT_BARRIER, 0);
    }
    npu_datapath_free(datapath);
    ck_assert_int_gt(outcomes[NPU_OK], 20000);
    ck_assert_int_eq(outcomes[NPU_OK] + outcomes[NPU_ERR_FAULT], 200000);
}
END_TEST

NPU_RUN_TESTS("descriptor", the_layout_is_the_documented_one, each_limit_of_a_flow_is_named,
              each_limit_of_a_mac_and_a_requantize_is_named, the_header_must_fit_the_words,
              a_damaged_descriptor_runs_or_faults)
