/* Random sequences of array instructions, on each kind of host, against the naive model. */
#include <math.h>
#include <stdlib.h>

#include "base/low_bit.h"
#include "base/math.h"
#include "base/simd.h"
#include "isa/descriptor_codec.h"
#include "sim/array/datapath.h"
#include "tests/unit/naive_datapath.h"
#include "tests/unit/run_tests.h"

enum { SEEDS = 100, STEPS = 40, SEEDS_WITH_CREW = 30 };

static const npu_host_kernels HOSTS[] = {NPU_HOST_PORTABLE, NPU_HOST_AVX2, NPU_HOST_AVX512,
                                         NPU_HOST_BEST};

typedef struct {
    uint64_t seed;
    int first_seed, step;
    naive_core model;
    npu_structure structure;
    /* A timing-only datapath, then one for each supported host. */
    npu_datapath *timing, *hosts[NPU_COUNT(HOSTS)];
    size_t host_count;
    npu_crew *crew; /* of the last host, or NULL */
    uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];
    npu_error err;
} bench;

/* Check's own assertions cost a system call each, even when they pass. */
#define EXPECT(b, condition)                                                                       \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("seed %d, step %d: %s (last error: %s)", (b)->first_seed, (b)->step,      \
                         #condition, (b)->err.message);                                            \
    } while (0)

#define FOR_EACH_HOST(b, host)                                                                     \
    for (npu_datapath **host = (b)->hosts; host < (b)->hosts + (b)->host_count; host++)

static uint32_t below(bench *b, uint32_t limit)
{
    return random_below(&b->seed, limit);
}

static bool sometimes(bench *b, uint32_t n)
{
    return one_in(&b->seed, n);
}

static npu_lrm *open_lrm(bench *b, npu_datapath *host, uint32_t begin, uint32_t end)
{
    EXPECT(b, npu_datapath_lane_access(host, begin, end, true, &b->err) == NPU_OK);
    npu_datapath_wait(host, NPU_EVENT_WAIT_ARRAY, 0);
    npu_datapath_settle(host, begin, end);
    return npu_datapath_lrm(host);
}

static void copy_lrm_to_hosts(bench *b, uint32_t begin, uint32_t end)
{
    FOR_EACH_HOST (b, host) {
        npu_lrm *lrm = open_lrm(b, *host, begin, end);
        for (uint32_t pe = 0; pe < b->model.pes; pe++)
            for (uint32_t at = begin; at < end; at++)
                *npu_lrm_at(lrm, pe, at) = b->model.lrm[pe][at];
    }
}

static void compare_lrm(bench *b, uint32_t begin, uint32_t end)
{
    FOR_EACH_HOST (b, host) {
        npu_lrm *lrm = open_lrm(b, *host, begin, end);
        for (uint32_t pe = 0; pe < b->model.pes; pe++)
            for (uint32_t at = begin; at < end; at++)
                EXPECT(b, *npu_lrm_at(lrm, pe, at) == b->model.lrm[pe][at]);
    }
}

/* Under some seeds every byte is near 0x3c or 0xbc, so that as any float it is a moderate number.
 * Under others they are as after a ReLU: near the least uint8 or int8, with a rare large pair. */
static void fill_randomly(bench *b, uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] =
            (uint8_t)(b->first_seed % 2 ? below(b, 256) : 0x3a + below(b, 8) + 0x80 * below(b, 2));
    if (b->first_seed % 4 != 3)
        return;
    uint8_t least = b->first_seed % 8 == 3 ? 0 : 0x80;
    for (size_t i = 0; i < count; i += 2) {
        uint8_t high = (sometimes(b, 100) ? 0xc0 : 0) ^ least;
        bytes[i] = high | (bytes[i] & 0x3f);
        bytes[i + 1] = high | (bytes[i + 1] & 0x3f);
    }
}

static bench *start(int seed)
{
    bench *b = calloc(1, sizeof *b);
    b->first_seed = seed;
    b->seed = (uint64_t)seed * 0x9e3779b97f4a7c15u;
    npu_structure structure = {seed % 5 == 0   ? 16
                               : seed % 5 == 1 ? 4
                                               : 8,
                               16, NAIVE_LRM, NAIVE_OCM, 1};
    b->structure = structure;
    b->model.pes = (uint32_t)npu_pe_count(&structure);
    fill_randomly(b, b->model.ocm, NAIVE_OCM);
    fill_randomly(b, (uint8_t *)b->model.lrm, sizeof b->model.lrm);
    npu_machine_options options = {.timing_only = true};
    npu_external_port none = {0};
    EXPECT(b, npu_datapath_create(&b->timing, &structure, &options, none, &b->err) == NPU_OK);
    if (seed < SEEDS_WITH_CREW)
        EXPECT(b, npu_crew_create(&b->crew, 2u << seed / 5 % 2, &b->err) == NPU_OK);
    for (size_t i = 0; i < NPU_COUNT(HOSTS); i++) {
        if (!npu_host_supports(HOSTS[i]))
            continue;
        npu_datapath **host = &b->hosts[b->host_count++];
        options = (npu_machine_options){.host_kernels = HOSTS[i],
                                        .crew = HOSTS[i] == NPU_HOST_BEST ? b->crew : NULL,
                                        .divides_at_once = true};
        EXPECT(b, npu_datapath_create(host, &structure, &options, none, &b->err) == NPU_OK);
        memcpy(npu_datapath_ocm(*host), b->model.ocm, NAIVE_OCM);
    }
    copy_lrm_to_hosts(b, 0, NAIVE_LRM);
    return b;
}

static void finish(bench *b)
{
    compare_lrm(b, 0, NAIVE_LRM);
    FOR_EACH_HOST (b, host) {
        EXPECT(b, memcmp(npu_datapath_ocm(*host), b->model.ocm, NAIVE_OCM) == 0);
        npu_datapath_free(*host);
    }
    npu_datapath_free(b->timing);
    npu_crew_free(b->crew);
    free(b);
}

static npu_event issue_to(bench *b, npu_datapath *datapath, npu_datapath_op *op,
                          const npu_operands *operands, npu_status expected)
{
    npu_event event = {0};
    npu_datapath_tile(datapath, b->model.tile.lane_start, b->model.tile.group_start);
    EXPECT(b, op(datapath, operands, &event, &b->err) == expected);
    npu_datapath_wait(datapath, NPU_EVENT_BARRIER, 0);
    return event;
}

/* A datapath that has seen the instruction must answer for its near neighbours as a new one does.
 */
static void issue_neighbours(bench *b, npu_datapath_op *op, npu_operands operands)
{
    uint64_t seed = b->seed;
    uint32_t scales = 0;
    npu_tile tile = b->model.tile;
    uint32_t *const parts[] = {&operands.rs2, &operands.rs3,    &operands.rs4,
                               &scales,       &tile.lane_start, &tile.group_start};
    for (int i = 0; i < 6; i++) {
        *parts[random_below(&seed, NPU_COUNT(parts))] += 1u << random_below(&seed, 6);
        npu_datapath *both[] = {b->timing, NULL};
        EXPECT(b, !npu_datapath_create(&both[1], &b->structure,
                                       &(npu_machine_options){.timing_only = true},
                                       (npu_external_port){0}, &b->err));
        npu_event events[2] = {0};
        npu_error errors[2] = {0};
        for (int k = 0; k < 2; k++) {
            npu_datapath_tile(both[k], tile.lane_start, tile.group_start);
            npu_datapath_scales(both[k], scales);
            op(both[k], &operands, &events[k], &errors[k]);
            npu_datapath_wait(both[k], NPU_EVENT_BARRIER, 0);
        }
        npu_datapath_free(both[1]);
        EXPECT(b, !strcmp(errors[0].message, errors[1].message));
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): events start as zeros.
        EXPECT(b, !memcmp(&events[0], &events[1], sizeof *events));
    }
}

static void issue(bench *b, npu_datapath_op *op, uint32_t rs2, uint32_t rs3, uint32_t rs4,
                  npu_status expected)
{
    npu_operands operands = {b->words, NPU_COUNT(b->words), rs2, rs3, rs4};
    npu_event timed = issue_to(b, b->timing, op, &operands, expected);
    FOR_EACH_HOST (b, host) {
        npu_event event = issue_to(b, *host, op, &operands, expected);
        EXPECT(b, event.kind == timed.kind && event.dtype == timed.dtype);
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): events start as zeros.
        EXPECT(b, memcmp(&event.work, &timed.work, sizeof event.work) == 0);
    }
    if (b->step % 4 == 0)
        issue_neighbours(b, op, operands);
}

/* An operand that often puts the range against one end of the OCM. */
static uint32_t place(bench *b, npu_range range)
{
    uint32_t room = (uint32_t)(NAIVE_OCM - (range.end - range.begin));
    uint32_t begin = sometimes(b, 3) ? 0 : sometimes(b, 2) ? room : below(b, room);
    return begin - (uint32_t)range.begin + (sometimes(b, 2) ? NPU_OCM_WINDOW : 0);
}

/* Low addresses are the likeliest, so that instructions meet each other's data. */
static uint32_t place_in_lrm(bench *b, uint32_t bytes, uint32_t alignment)
{
    uint32_t room = NAIVE_LRM - bytes;
    uint32_t address = sometimes(b, 8) ? room : below(b, (uint32_t)npu_min(room, 24) + 1);
    alignment = sometimes(b, 2) ? 4 : alignment;
    return address / alignment * alignment;
}

static uint32_t random_pitch(bench *b, uint32_t item_bytes, uint32_t size)
{
    return sometimes(b, 2) ? (uint32_t)npu_round_up(item_bytes, 4)
                           : item_bytes + size * below(b, 3);
}

static void compare_drained(bench *b)
{
    const uint8_t *first = npu_datapath_ocm(b->hosts[0]);
    for (size_t at = 0; at < NAIVE_OCM; at++)
        if (b->model.writes[at] > 1)
            b->model.ocm[at] = first[at];
    FOR_EACH_HOST (b, host) {
        EXPECT(b, memcmp(npu_datapath_ocm(*host), b->model.ocm, NAIVE_OCM) == 0);
    }
}

static uint32_t add_random_indices(bench *b, npu_pattern *pattern, npu_range *range)
{
    uint32_t address = NAIVE_LRM - 4 * pattern->repeat;
    pattern->index_limit = 1 + below(b, 20);
    pattern->index_stride = (int32_t)below(b, 400) - 100;
    int64_t reach = (pattern->index_limit - 1) * (int64_t)pattern->index_stride;
    *range = (npu_range){range->begin + npu_min(reach, 0), range->end + npu_max(reach, 0)};
    for (uint32_t pe = 0; pe < b->model.pes; pe++) {
        for (uint32_t at = address; at < NAIVE_LRM; at += 4) {
            uint32_t index = below(b, pattern->index_limit + 2) - 1;
            memcpy(&b->model.lrm[pe][at], &index, 4);
        }
    }
    copy_lrm_to_hosts(b, address, NAIVE_LRM);
    return address;
}

static void issue_flow(bench *b, npu_pattern *pattern, naive_flow_operands at)
{
    static npu_datapath_op *const ops[2][2] = {{npu_datapath_fill, npu_datapath_fill_indexed},
                                               {npu_datapath_drain, npu_datapath_drain_indexed}};
    npu_range range = naive_range(&b->model, pattern);
    if (at.indexed)
        at.indices = add_random_indices(b, pattern, &range);
    npu_pattern_encode(b->words, pattern);
    npu_datapath_op *op = ops[at.drain][at.indexed];
    if (!at.indexed && range.begin < range.end) {
        issue(b, op, (uint32_t)(-1 - range.begin), at.lrm, 0, NPU_ERR_FAULT);
        issue(b, op, (uint32_t)(NAIVE_OCM + 1 - range.end), at.lrm, 0, NPU_ERR_FAULT);
    }
    at.ocm = place(b, range);
    issue(b, op, at.ocm, at.lrm, at.indices, NPU_OK);
    naive_flow(&b->model, pattern, at);
    if (at.drain)
        compare_drained(b);
}

static void run_flow(bench *b, npu_pattern *pattern, naive_flow_operands at, bool multicast)
{
    npu_space *spaces[] = {&pattern->groups, &pattern->lanes, &pattern->inner};
    uint32_t fastest = multicast + below(b, 3 - multicast);
    npu_space *other = spaces[2];
    spaces[2] = spaces[fastest];
    spaces[fastest] = other;
    add_random_strides(&b->seed, pattern, spaces + multicast, 3 - multicast);
    issue_flow(b, pattern, at);
}

static void random_flow(bench *b)
{
    npu_pattern pattern = random_layout(&b->seed, b->model.pes, 1 + below(b, 4), &b->model.tile);
    uint32_t size = pattern.element_bytes = 1u << below(b, 3);
    uint32_t elements = sometimes(b, 3)   ? 1
                        : sometimes(b, 2) ? 4 + 4 * below(b, 10)
                                          : 1 + below(b, 40);
    add_random_dims(&b->seed, &pattern.inner, elements);
    naive_flow_operands at = {.drain = sometimes(b, 3), .indexed = sometimes(b, 6)};
    pattern.lrm_pitch = at.drain && sometimes(b, 8) ? 0 : random_pitch(b, elements * size, size);
    uint32_t bytes = (pattern.repeat - 1) * pattern.lrm_pitch + elements * size;
    at.lrm = place_in_lrm(b, bytes + (at.indexed ? 4 * pattern.repeat : 0), size);
    run_flow(b, &pattern, at, sometimes(b, 2));
}

/* Whole words, so that neighbouring groups' or lanes' often form runs. */
static void random_flow_of_words(bench *b)
{
    npu_pattern pattern = random_layout(&b->seed, b->model.pes, 1 + below(b, 3), &b->model.tile);
    uint32_t words = 1 + below(b, 5), rows = sometimes(b, 2) ? 1 : 1 + below(b, 4);
    pattern.element_bytes = 4 * words;
    pattern.lrm_pitch = 4 * words * rows;
    add_random_dims(&b->seed, &pattern.inner, rows);
    npu_space *spaces[] = {&pattern.lanes, &pattern.inner, &pattern.groups};
    add_random_strides(&b->seed, &pattern, spaces, 3);
    pattern.element_bytes = 4;
    pattern.inner.dims[pattern.inner.rank++] = (npu_pattern_dim){.count = words, .stride = 4};
    naive_flow_operands at = {.drain = sometimes(b, 2), .lrm = 4 * below(b, 4)};
    issue_flow(b, &pattern, at);
}

/* Neighbouring PEs have neighbouring elements, or all the same ones. */
static void random_dense_flow(bench *b)
{
    npu_pattern pattern = random_layout(&b->seed, b->model.pes, 1 + below(b, 2), &b->model.tile);
    uint32_t size = pattern.element_bytes = sometimes(b, 2) ? 1 : 4, elements = 1 + below(b, 14);
    pattern.lrm_pitch = (uint32_t)npu_round_up(size * elements, 4);
    add_random_dims(&b->seed, &pattern.inner, elements);
    npu_space *spaces[] = {&pattern.inner, &pattern.lanes, &pattern.groups};
    bool is_table = sometimes(b, 4);
    add_random_strides(&b->seed, &pattern, spaces, is_table ? 1 : pattern.by_column ? 3 : 2);
    issue_flow(
        b, &pattern,
        (naive_flow_operands){.drain = !is_table && sometimes(b, 2), .lrm = 4 * below(b, 4)});
}

/* A stream or table with `columns` times `depth` elements. Returns its operand. */
static uint32_t random_broadcast(bench *b, npu_pattern *pattern, uint32_t size, uint32_t columns,
                                 uint32_t depth)
{
    pattern->element_bytes = size;
    if (sometimes(b, 4)) {
        add_random_dims(&b->seed, &pattern->inner, columns * depth);
    } else {
        add_random_dims(&b->seed, &pattern->inner, columns);
        add_random_dims(&b->seed, &pattern->inner, depth);
    }
    npu_space *spaces[] = {&pattern->groups, &pattern->inner, &pattern->groups};
    add_random_strides(&b->seed, pattern, spaces + sometimes(b, 4), 2);
    return place(b, naive_range(&b->model, pattern));
}

static int32_t random_value(bench *b, npu_dtype type)
{
    int64_t span = npu_dtype_max(type) - npu_dtype_min(type) + 1;
    return (int32_t)(npu_dtype_min(type) + (sometimes(b, 2) ? span / 2 : below(b, (uint32_t)span)));
}

/* Accumulators that the instruction leaves unspecified take the model's values. */
static void compare_sums(bench *b, const npu_pattern *layout, uint32_t per_item, bool is_scaled)
{
    for (uint32_t i = 0; i < NPU_ACCUMULATORS; i++) {
        for (uint32_t pe = 0; pe < b->model.pes; pe++) {
            uint32_t j = i / per_item;
            bool specified = j >= layout->repeat || naive_active(&b->model, layout, pe, j);
            specified &= !is_scaled || i < NPU_SCALED_ACCUMULATORS;
            FOR_EACH_HOST (b, host) {
                uint32_t *sum = npu_datapath_accumulator(*host, i) + pe;
                EXPECT(b, !specified || *sum == b->model.sums[pe][i]);
                *sum = b->model.sums[pe][i];
            }
        }
    }
}

static void compare_results(bench *b, const npu_pattern *layout, uint32_t address, uint32_t bytes)
{
    for (uint32_t j = 0; j < layout->repeat; j++, address += layout->lrm_pitch) {
        FOR_EACH_HOST (b, host) {
            npu_lrm *lrm = open_lrm(b, *host, address, address + bytes);
            for (uint32_t pe = 0; pe < b->model.pes; pe++) {
                bool specified = naive_active(&b->model, layout, pe, j);
                for (uint32_t at = address; at < address + bytes; at++) {
                    EXPECT(b, !specified || *npu_lrm_at(lrm, pe, at) == b->model.lrm[pe][at]);
                    *npu_lrm_at(lrm, pe, at) = b->model.lrm[pe][at];
                }
            }
        }
    }
}

/* Overwrites some of the OCM with scales, among them a half, which makes ties. */
static void plant_scales(bench *b, const npu_pattern *table, uint32_t operand)
{
    npu_range range = naive_range(&b->model, table);
    size_t begin = (operand + (uint32_t)range.begin) & NPU_WINDOW_MASK;
    for (int64_t at = 0; at + 4 <= range.end - range.begin; at += 4) {
        float scale = ldexpf(1 + (float)below(b, 3), -(int)below(b, 16));
        memcpy(&b->model.ocm[begin + (size_t)at], &scale, 4);
    }
    FOR_EACH_HOST (b, host) {
        memcpy(npu_datapath_ocm(*host), b->model.ocm, NAIVE_OCM);
    }
}

static void random_requant(bench *b, const npu_mac_descriptor *mac, const npu_pattern *layout)
{
    static const npu_dtype types[] = {NPU_U8,  NPU_I8,  NPU_U16,  NPU_I16,
                                      NPU_F32, NPU_F16, NPU_BF16, NPU_I32};
    bool floats = npu_dtype_is_float(mac->lrm_type) || mac->scale_type;
    npu_requant_descriptor requant = {.float_accumulators = floats,
                                      .windows = mac->windows,
                                      .columns = mac->columns,
                                      .bias = *layout,
                                      .scales = *layout};
    requant.bias_table = sometimes(b, 2);
    requant.scale_table = sometimes(b, 2);
    requant.out_type = types[below(b, NPU_COUNT(types) - floats)];
    requant.scale = ldexpf(1, floats ? (int)below(b, 12) : -(int)below(b, 12));
    requant.out_zero = requant.out_type == NPU_I32 ? 0 : random_value(b, requant.out_type);
    requant.min = sometimes(b, 2) ? -INFINITY : -(float)below(b, 4) * 20.25f;
    requant.max = sometimes(b, 2) ? INFINITY : (float)below(b, 300) - 10;
    uint32_t biases = random_broadcast(b, &requant.bias, 4, mac->columns, 1);
    uint32_t scales = random_broadcast(b, &requant.scales, 4, mac->columns, 1);
    plant_scales(b, &requant.scales, scales);
    uint32_t size = (uint32_t)npu_dtype_bytes(requant.out_type);
    uint32_t bytes = mac->windows * mac->columns * size;
    requant.bias.lrm_pitch = random_pitch(b, bytes, size);
    uint32_t lrm = place_in_lrm(b, layout->repeat * requant.bias.lrm_pitch, size);
    npu_requant_encode(b->words, &requant);
    issue(b, npu_datapath_requant, biases, lrm, scales, NPU_OK);
    naive_requant(&b->model, &requant, biases, lrm, scales);
    compare_results(b, &requant.bias, lrm, bytes);
}

static void choose_types(bench *b, npu_mac_descriptor *mac)
{
    static const npu_dtype pairs[][2] = {
        {NPU_U8, NPU_I8},   {NPU_U8, NPU_I8},   {NPU_U8, NPU_I8},    {NPU_U16, NPU_I16},
        {NPU_F32, NPU_F32}, {NPU_F16, NPU_F16}, {NPU_BF16, NPU_BF16}};
    const npu_dtype *pair = pairs[below(b, NPU_COUNT(pairs))];
    mac->lrm_type = pair[below(b, 2)];
    mac->stream_type = pair[below(b, 2)];
}

static npu_dtype any_type(bench *b)
{
    return (npu_dtype)below(b, NPU_I2 + 1);
}

/* The stream is narrower, or scaled, or both. */
static void choose_widening(bench *b, npu_mac_descriptor *mac)
{
    static const npu_dtype usual[] = {NPU_I8, NPU_U8, NPU_I4, NPU_U4};
    mac->stream_type = usual[below(b, NPU_COUNT(usual))];
    for (bool again = sometimes(b, 2); again;
         again = !npu_mac_multiplies(mac->lrm_type, mac->stream_type))
        mac->stream_type = any_type(b);
    for (bool again = !sometimes(b, 3); again; again = !npu_mac_scales_by(mac->scale_type))
        mac->scale_type = any_type(b);
}

static void choose_depth(bench *b, npu_mac_descriptor *mac)
{
    uint32_t size = (uint32_t)npu_dtype_bytes(mac->lrm_type);
    uint32_t unit = (uint32_t)npu_codes_per_byte(mac->stream_type);
    if (!mac->scale_type) {
        mac->depth = unit * (1 + below(b, (sometimes(b, 4) ? 180 / size : 12) / unit));
        return;
    }
    mac->block = sometimes(b, 2) ? 8u << below(b, 3) : unit * (1 + below(b, 12 / unit));
    mac->depth = mac->block * (1 + below(b, (uint32_t)npu_min(7, 180 / size / mac->block)));
}

static void run_mac(bench *b, npu_mac_descriptor mac)
{
    mac.clear = sometimes(b, 2);
    mac.lrm_zero = random_value(b, mac.lrm_type);
    mac.stream_zero = sometimes(b, 2)             ? random_value(b, mac.stream_type)
                      : mac.stream_type == NPU_U8 ? 128
                                                  : 0;
    mac.zero_table = !npu_dtype_is_float(mac.stream_type) && sometimes(b, 4);
    uint32_t size = (uint32_t)npu_dtype_bytes(mac.lrm_type);
    uint32_t sums = mac.scale_type ? NPU_SCALED_ACCUMULATORS : NPU_ACCUMULATORS;
    npu_pattern layout = random_layout(&b->seed, b->model.pes, 1 + below(b, 4), &b->model.tile);
    mac.windows = sometimes(b, 2) ? 1 : 1 + below(b, 4);
    mac.window_pitch = size * below(b, 4);
    mac.columns = 1 + below(b, (uint32_t)npu_min(11, sums / layout.repeat / mac.windows));
    choose_depth(b, &mac);
    uint32_t bytes = (mac.windows - 1) * mac.window_pitch + mac.depth * size;
    layout.lrm_pitch = random_pitch(b, bytes, size);
    naive_mac_operands at = {.lrm = place_in_lrm(b, layout.repeat * layout.lrm_pitch, size)};
    if (!sometimes(b, 4)) {
        npu_pattern fill = layout;
        fill.element_bytes = size;
        add_random_dims(&b->seed, &fill.inner, bytes / size);
        run_flow(b, &fill, (naive_flow_operands){.lrm = at.lrm}, !sometimes(b, 4));
    }
    mac.stream = mac.zeros = mac.scales = layout;
    uint32_t code = (uint32_t)npu_dtype_bytes(mac.stream_type);
    uint32_t blocks = mac.depth / npu_mac_block(&mac);
    at.stream = random_broadcast(b, &mac.stream, code, mac.columns,
                                 mac.depth / (uint32_t)npu_codes_per_byte(mac.stream_type));
    at.zeros = random_broadcast(b, &mac.zeros, sometimes(b, 2) ? code : 4, mac.columns, blocks);
    if (mac.scale_type)
        at.scales = random_broadcast(b, &mac.scales, (uint32_t)npu_dtype_bytes(mac.scale_type),
                                     mac.columns, blocks);
    npu_datapath_scales(b->timing, at.scales);
    FOR_EACH_HOST (b, host) {
        npu_datapath_scales(*host, at.scales);
    }
    npu_mac_encode(b->words, &mac);
    issue(b, npu_datapath_mac, at.stream, at.lrm, at.zeros, NPU_OK);
    naive_mac(&b->model, &mac, at);
    compare_sums(b, &layout, mac.windows * mac.columns, mac.scale_type);
    if (sometimes(b, 2))
        random_requant(b, &mac, &layout);
}

static void random_mac(bench *b)
{
    npu_mac_descriptor mac = {0};
    choose_types(b, &mac);
    run_mac(b, mac);
}

static void random_widening_mac(bench *b)
{
    npu_mac_descriptor mac = {0};
    choose_types(b, &mac);
    choose_widening(b, &mac);
    run_mac(b, mac);
}

/* Multicasts of one group size, whose words, lanes and groups partly cover one another. */
static void random_multicast(bench *b)
{
    uint32_t lanes = 1u << b->first_seed % 4;
    uint32_t groups = b->model.pes / lanes;
    npu_pattern pattern = {.element_bytes = 1, .lane_bits = (uint32_t)npu_log2(lanes), .repeat = 1};
    b->model.tile = (npu_tile){0};
    add_random_dims(&b->seed, &pattern.lanes, sometimes(b, 2) ? lanes : 1 + below(b, lanes));
    add_random_dims(&b->seed, &pattern.groups, sometimes(b, 2) ? groups : 1 + below(b, groups));
    add_random_dims(&b->seed, &pattern.inner, 1 + below(b, 12));
    run_flow(b, &pattern, (naive_flow_operands){.lrm = below(b, 24)}, true);
}

static void run_seeds(void (*step)(bench *), int seeds)
{
    for (int seed = 0; seed < seeds; seed++) {
        bench *b = start(seed);
        for (b->step = 0; b->step < STEPS; b->step++) {
            step(b);
            /* Looking at the LRM settles its multicasts, so most steps must not. */
            if (sometimes(b, 5))
                compare_lrm(b, below(b, 64), 256);
        }
        finish(b);
    }
}

START_TEST(flows_in_runs_match_the_model)
{
    run_seeds(random_flow_of_words, SEEDS / 5);
    run_seeds(random_dense_flow, SEEDS / 5);
}
END_TEST

START_TEST(flows_match_the_model)
{
    run_seeds(random_flow, SEEDS);
}
END_TEST

START_TEST(overlapping_multicasts_match_the_model)
{
    run_seeds(random_multicast, SEEDS);
}
END_TEST

START_TEST(macs_and_requantizes_match_the_model)
{
    run_seeds(random_mac, SEEDS);
}
END_TEST

START_TEST(narrow_streams_and_block_scales_match_the_model)
{
    run_seeds(random_widening_mac, SEEDS);
}
END_TEST

NPU_RUN_TESTS("datapath_random", flows_in_runs_match_the_model, flows_match_the_model,
              overlapping_multicasts_match_the_model, macs_and_requantizes_match_the_model,
              narrow_streams_and_block_scales_match_the_model)
