#include "tests/unit/naive_datapath.h"

#include <math.h>

#include "base/low_bit.h"
#include "base/math.h"

typedef struct {
    bool active, exists;
    int64_t offset;
} element;

/* Returns whether the point is in the space. */
static bool add_point(const npu_space *space, int64_t point, int64_t *offset, int64_t *coordinates)
{
    for (int d = (int)space->rank - 1; d >= 0; d--) {
        npu_pattern_dim dim = space->dims[d];
        *offset += point % dim.count * dim.stride;
        if (dim.guard)
            coordinates[dim.guard - 1] += point % dim.count * dim.step;
        point /= dim.count;
    }
    return point == 0;
}

static element find(const naive_core *core, const npu_pattern *pattern, uint32_t pe, uint32_t j,
                    uint32_t e)
{
    int64_t lanes = 1 << pattern->lane_bits;
    int64_t groups = core->pes / lanes;
    int64_t lane = pattern->by_column ? pe / groups : pe % lanes;
    int64_t group = pattern->by_column ? pe % groups : pe / lanes;
    int64_t coordinates[NPU_PATTERN_GUARDS] = {0};
    element it = {0};
    it.active =
        add_point(&pattern->groups, core->tile.group_start + group, &it.offset, coordinates) &&
        add_point(&pattern->lanes, core->tile.lane_start + j * lanes + lane, &it.offset,
                  coordinates) &&
        add_point(&pattern->inner, e, &it.offset, coordinates);
    it.exists = it.active;
    for (uint32_t g = 0; g < pattern->guard_count; g++) {
        int64_t coordinate = pattern->guards[g].origin + coordinates[g];
        it.exists = it.exists && coordinate >= 0 && coordinate < pattern->guards[g].limit;
    }
    return it;
}

bool naive_active(const naive_core *core, const npu_pattern *pattern, uint32_t pe, uint32_t j)
{
    return find(core, pattern, pe, j, 0).active;
}

#define FOR_EACH_ACTIVE_ITEM(core, pattern, pe, j)                                                 \
    for (uint32_t j = 0; j < (pattern)->repeat; j++)                                               \
        for (uint32_t pe = 0; pe < (core)->pes; pe++)                                              \
            if (naive_active(core, pattern, pe, j))

npu_range naive_range(const naive_core *core, const npu_pattern *pattern)
{
    npu_range range = {INT64_MAX, INT64_MIN};
    FOR_EACH_ACTIVE_ITEM (core, pattern, pe, j) {
        element it;
        for (uint32_t e = 0; (it = find(core, pattern, pe, j, e)).active; e++)
            if (it.exists)
                range = (npu_range){npu_min(range.begin, it.offset),
                                    npu_max(range.end, it.offset + pattern->element_bytes)};
    }
    return range.begin < range.end ? range : (npu_range){0, 0};
}

static uint32_t read_bits(const uint8_t *from, size_t bytes)
{
    uint32_t bits = 0;
    memcpy(&bits, from, bytes);
    return bits;
}

static size_t wrapped(int64_t address)
{
    return (size_t)address % (1u << 28);
}

static uint32_t read_element(const naive_core *core, const npu_pattern *pattern, uint32_t operand,
                             element it)
{
    return it.exists ? read_bits(&core->ocm[wrapped(operand + it.offset)], pattern->element_bytes)
                     : pattern->pad;
}

static void drain_element(naive_core *core, size_t to, const uint8_t *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        core->ocm[to + i] = from[i];
        core->writes[to + i] += core->writes[to + i] < 2;
    }
}

void naive_flow(naive_core *core, const npu_pattern *pattern, naive_flow_operands at)
{
    size_t size = pattern->element_bytes;
    if (at.drain)
        memset(core->writes, 0, sizeof core->writes);
    FOR_EACH_ACTIVE_ITEM (core, pattern, pe, j) {
        int64_t index = at.indexed ? (int32_t)read_bits(&core->lrm[pe][at.indices + 4 * j], 4) : 0;
        element it;
        for (uint32_t e = 0; (it = find(core, pattern, pe, j, e)).active; e++) {
            uint8_t *lrm = &core->lrm[pe][at.lrm + j * pattern->lrm_pitch + e * size];
            it.offset += index * pattern->index_stride;
            it.exists = it.exists && (!at.indexed || (index >= 0 && index < pattern->index_limit));
            if (!at.drain) {
                uint32_t bits = read_element(core, pattern, at.ocm, it);
                memcpy(lrm, &bits, size);
            } else if (it.exists) {
                drain_element(core, wrapped(at.ocm + it.offset), lrm, size);
            }
        }
    }
}

static int64_t as_integer(uint32_t bits, npu_dtype type)
{
    int64_t span = npu_dtype_max(type) - npu_dtype_min(type) + 1;
    int64_t value = bits % span;
    return value > npu_dtype_max(type) ? value - span : value;
}

static float as_float(uint32_t bits, npu_dtype type)
{
    if (npu_dtype_is_low_bit(type))
        return npu_code_to_float((uint8_t)(bits % (1u << npu_dtype_bits(type))), type);
    return type == NPU_F32   ? npu_bits_float(bits)
           : type == NPU_F16 ? npu_f16_to_float((uint16_t)bits)
                             : npu_bf16_to_float((uint16_t)bits);
}

static uint32_t canonical_bits(float value)
{
    return isnan(value) ? 0x7fc00000 : npu_float_bits(value);
}

static uint32_t add_product(const npu_mac_descriptor *mac, uint32_t sum, uint32_t a, uint32_t b,
                            int64_t stream_zero)
{
    if (npu_dtype_is_float(mac->lrm_type))
        return canonical_bits(fmaf(as_float(a, mac->lrm_type),
                                   npu_dtype_is_float(mac->stream_type)
                                       ? as_float(b, mac->stream_type)
                                       : (float)(as_integer(b, mac->stream_type) - stream_zero),
                                   npu_bits_float(sum)));
    return sum + (uint32_t)((as_integer(a, mac->lrm_type) - mac->lrm_zero) *
                            (as_integer(b, mac->stream_type) - stream_zero));
}

static uint32_t add_scaled(const npu_mac_descriptor *mac, uint32_t sum, uint32_t part,
                           uint32_t scale)
{
    float x = npu_dtype_is_float(mac->lrm_type) ? npu_bits_float(part) : (float)(int32_t)part;
    return canonical_bits(fmaf(x, as_float(scale, mac->scale_type), npu_bits_float(sum)));
}

void naive_mac(naive_core *core, const npu_mac_descriptor *mac, naive_mac_operands at)
{
    size_t size = (size_t)npu_dtype_bytes(mac->lrm_type);
    uint32_t block = npu_mac_block(mac), blocks = mac->depth / block;
    uint32_t in_byte = (uint32_t)npu_codes_per_byte(mac->stream_type);
    FOR_EACH_ACTIVE_ITEM (core, &mac->stream, pe, j) {
        for (uint32_t n = 0; n < mac->windows * mac->columns * blocks; n++) {
            uint32_t b = n % blocks, c = n / blocks % mac->columns, w = n / blocks / mac->columns;
            uint32_t *sum = &core->sums[pe][(j * mac->windows + w) * mac->columns + c];
            uint32_t first = at.lrm + j * mac->stream.lrm_pitch + w * mac->window_pitch;
            int64_t zero = mac->stream_zero;
            if (mac->zero_table)
                zero = as_integer(read_element(core, &mac->zeros, at.zeros,
                                               find(core, &mac->zeros, pe, j, c * blocks + b)),
                                  mac->stream_type);
            if (mac->clear && !b)
                *sum = 0;
            uint32_t part = mac->scale_type ? 0 : *sum;
            for (uint32_t k = b * block; k < (b + 1) * block; k++) {
                element it = find(core, &mac->stream, pe, j, (c * mac->depth + k) / in_byte);
                uint32_t code =
                    read_element(core, &mac->stream, at.stream, it) >> k % in_byte * (8 / in_byte);
                part = add_product(mac, part, read_bits(&core->lrm[pe][first + k * size], size),
                                   code, zero);
            }
            *sum = !mac->scale_type
                       ? part
                       : add_scaled(mac, *sum, part,
                                    read_element(core, &mac->scales, at.scales,
                                                 find(core, &mac->scales, pe, j, c * blocks + b)));
        }
    }
}

static uint32_t to_result(const npu_requant_descriptor *requant, float x)
{
    npu_dtype type = requant->out_type;
    if (x < requant->min)
        x = requant->min;
    if (x > requant->max)
        x = requant->max;
    if (npu_dtype_is_float(type))
        return type == NPU_F32   ? canonical_bits(x)
               : type == NPU_F16 ? npu_float_to_f16(x)
                                 : npu_float_to_bf16(x);
    double whole = (double)nearbyintf(x) + requant->out_zero;
    return (uint32_t)(int32_t)fmin(fmax(whole, (double)npu_dtype_min(type)),
                                   (double)npu_dtype_max(type));
}

void naive_requant(naive_core *core, const npu_requant_descriptor *requant, uint32_t biases,
                   uint32_t lrm, uint32_t scales)
{
    size_t size = (size_t)npu_dtype_bytes(requant->out_type);
    uint32_t sums = requant->windows * requant->columns;
    FOR_EACH_ACTIVE_ITEM (core, &requant->bias, pe, j) {
        for (uint32_t n = 0; n < sums; n++) {
            uint32_t c = n % requant->columns;
            uint32_t sum = core->sums[pe][j * sums + n];
            if (requant->bias_table) {
                uint32_t bias = read_element(core, &requant->bias, biases,
                                             find(core, &requant->bias, pe, j, c));
                sum = requant->float_accumulators
                          ? npu_float_bits(npu_bits_float(sum) + npu_bits_float(bias))
                          : sum + bias;
            }
            float scale = requant->scale;
            if (requant->scale_table)
                scale = npu_bits_float(read_element(core, &requant->scales, scales,
                                                    find(core, &requant->scales, pe, j, c)));
            float x = requant->float_accumulators ? npu_bits_float(sum) : (float)(int32_t)sum;
            uint32_t bits = requant->out_type == NPU_I32 ? sum : to_result(requant, x * scale);
            memcpy(&core->lrm[pe][lrm + j * requant->bias.lrm_pitch + n * size], &bits, size);
        }
    }
}

void add_random_dims(uint64_t *seed, npu_space *space, uint32_t points)
{
    for (int tries = 0; tries < 3 && one_in(seed, 2); tries++) {
        uint32_t count = 1 + random_below(seed, 7);
        while (points % count)
            count--;
        space->dims[space->rank++] = (npu_pattern_dim){.count = count};
        points /= count;
    }
    if (points > 1)
        space->dims[space->rank++] = (npu_pattern_dim){.count = points};
}

/* Returns the start of the tile, which is sometimes full and sometimes ragged. */
static uint32_t random_space(uint64_t *seed, npu_space *space, uint32_t capacity)
{
    uint32_t start = one_in(seed, 2) ? 0 : random_below(seed, 9);
    uint32_t points =
        one_in(seed, 2) ? capacity + random_below(seed, 3) : 1 + random_below(seed, capacity);
    add_random_dims(seed, space, start + points);
    return one_in(seed, 100) ? start + points : start;
}

npu_pattern random_layout(uint64_t *seed, uint32_t pes, uint32_t repeat, npu_tile *tile)
{
    npu_pattern pattern = {.lane_bits = random_below(seed, (uint32_t)npu_log2(pes) + 1),
                           .by_column = one_in(seed, 3),
                           .repeat = repeat};
    tile->lane_start = random_space(seed, &pattern.lanes, repeat << pattern.lane_bits);
    tile->group_start = random_space(seed, &pattern.groups, pes >> pattern.lane_bits);
    return pattern;
}

static void add_random_guard(uint64_t *seed, npu_pattern *pattern, npu_pattern_dim *dim)
{
    if (!pattern->guard_count || (pattern->guard_count < NPU_PATTERN_GUARDS && one_in(seed, 2)))
        pattern->guards[pattern->guard_count++] =
            (npu_guard){1 - (int32_t)random_below(seed, 4), 1 + random_below(seed, 2 * dim->count)};
    dim->guard = 1 + (int32_t)random_below(seed, pattern->guard_count);
    dim->step = one_in(seed, 2) ? 1 : (int32_t)random_below(seed, 6) - 2;
    npu_guard *guard = &pattern->guards[dim->guard - 1];
    if (dim->step < 0)
        guard->origin += (int32_t)dim->count;
    if (one_in(seed, 10))
        guard->limit = UINT32_MAX;
}

void add_random_strides(uint64_t *seed, npu_pattern *pattern, npu_space *const *spaces, int count)
{
    bool guarded = one_in(seed, 2);
    int32_t dense = (int32_t)pattern->element_bytes;
    pattern->pad = one_in(seed, 3) ? 0 : random_below(seed, UINT32_MAX);
    for (int s = count - 1; s >= 0; s--) {
        for (int d = (int)spaces[s]->rank - 1; d >= 0; d--) {
            npu_pattern_dim *dim = &spaces[s]->dims[d];
            if (dense * (int64_t)dim->count > NAIVE_OCM / 8)
                dense = (int32_t)pattern->element_bytes;
            if (one_in(seed, 5))
                dense += (int32_t)random_below(seed, 6);
            dim->stride = one_in(seed, 12) ? 0 : one_in(seed, 12) ? -dense : dense;
            dense *= (int32_t)dim->count;
            if (guarded && one_in(seed, 2))
                add_random_guard(seed, pattern, dim);
        }
    }
}
