#include "isa/descriptor_codec.h"

#include "base/math.h"
#include "isa/descriptor_check.h"

typedef enum { FLOW = 1, MAC, REQUANT, DMA, LAUNCH } descriptor_kind;

/* The first has no narrower streams and no scales. */
enum { FIRST_VERSION = 1, VERSION = 2 };

/* A pattern's first word. */
enum {
    ELEMENT_BYTES_AT = 0,
    LANE_BITS_AT = 4,
    RANKS_AT = 8, /* lanes, groups, inner */
    GUARD_COUNT_AT = 20,
    BY_COLUMN = 1 << 24,
    HAS_PAD = 1 << 25,
    HAS_INDEX = 1 << 26,
    PATTERN_BITS = 27,
};

/* A MAC's and a requantize's first word hold types in their low two bytes. */
enum { CLEAR = 1 << 16, ZERO_TABLE = 1 << 17, SCALED = 1 << 18, MAC_BITS = 19 };
enum { SCALE_TYPE_AT = 24 };
enum { FLOAT_SUMS = 1 << 8, BIAS_TABLE = 1 << 9, SCALE_TABLE = 1 << 10, REQUANT_BITS = 11 };

static const char RESERVED_BITS[] = "a reserved bit is set; it must be 0";

/* A value that does not fit becomes one that decoding refuses. */
static uint32_t to_nibble(uint32_t value, uint32_t at)
{
    return (value < 15 ? value : 15) << at;
}

static uint32_t nibble(uint32_t word, uint32_t at)
{
    return word >> at & 15;
}

static uint32_t *put_space(uint32_t *next, const npu_space *space, bool guarded)
{
    uint32_t guards = 0;
    for (uint32_t d = 0; d < space->rank; d++)
        guards |= to_nibble((uint32_t)space->dims[d].guard, 4 * d);
    if (guarded && space->rank)
        *next++ = guards;
    for (uint32_t d = 0; d < space->rank; d++) {
        *next++ = space->dims[d].count;
        *next++ = (uint32_t)space->dims[d].stride;
        if (space->dims[d].guard)
            *next++ = (uint32_t)space->dims[d].step;
    }
    return next;
}

static uint32_t *put_pattern(uint32_t *next, const npu_pattern *pattern)
{
    const npu_space *spaces[] = {&pattern->lanes, &pattern->groups, &pattern->inner};
    bool has_index = pattern->index_limit || pattern->index_stride;
    uint32_t *shape = next++;
    *shape = to_nibble(pattern->element_bytes, ELEMENT_BYTES_AT) |
             to_nibble(pattern->lane_bits, LANE_BITS_AT) |
             to_nibble(pattern->guard_count, GUARD_COUNT_AT) |
             (pattern->by_column ? BY_COLUMN : 0) | (pattern->pad ? HAS_PAD : 0) |
             (has_index ? HAS_INDEX : 0);
    *next++ = pattern->repeat;
    *next++ = pattern->lrm_pitch;
    if (pattern->pad)
        *next++ = pattern->pad;
    if (has_index) {
        *next++ = pattern->index_limit;
        *next++ = (uint32_t)pattern->index_stride;
    }
    for (uint32_t s = 0; s < NPU_COUNT(spaces); s++) {
        *shape |= to_nibble(spaces[s]->rank, RANKS_AT + 4 * s);
        next = put_space(next, spaces[s], pattern->guard_count > 0);
    }
    for (uint32_t g = 0; g < pattern->guard_count; g++) {
        *next++ = (uint32_t)pattern->guards[g].origin;
        *next++ = pattern->guards[g].limit;
    }
    return next;
}

static size_t put_header(uint32_t *words, const uint32_t *end, descriptor_kind kind)
{
    uint32_t length = (uint32_t)(end - words);
    words[0] = length << 16 | VERSION << 8 | kind;
    return length;
}

size_t npu_pattern_encode(uint32_t *words, const npu_pattern *pattern)
{
    return put_header(words, put_pattern(words + 1, pattern), FLOW);
}

size_t npu_mac_encode(uint32_t *words, const npu_mac_descriptor *mac)
{
    uint32_t *next = words + 1;
    *next++ = (uint32_t)mac->lrm_type | (uint32_t)mac->stream_type << 8 | (mac->clear ? CLEAR : 0) |
              (mac->zero_table ? ZERO_TABLE : 0) |
              (mac->scale_type ? SCALED | (uint32_t)mac->scale_type << SCALE_TYPE_AT : 0);
    *next++ = mac->windows;
    *next++ = mac->window_pitch;
    *next++ = mac->columns;
    *next++ = mac->depth;
    *next++ = (uint32_t)mac->lrm_zero;
    *next++ = (uint32_t)mac->stream_zero;
    if (mac->scale_type)
        *next++ = mac->block;
    next = put_pattern(next, &mac->stream);
    if (mac->zero_table)
        next = put_pattern(next, &mac->zeros);
    return put_header(words, mac->scale_type ? put_pattern(next, &mac->scales) : next, MAC);
}

size_t npu_requant_encode(uint32_t *words, const npu_requant_descriptor *requant)
{
    uint32_t *next = words + 1;
    *next++ = (uint32_t)requant->out_type | (requant->float_accumulators ? FLOAT_SUMS : 0) |
              (requant->bias_table ? BIAS_TABLE : 0) | (requant->scale_table ? SCALE_TABLE : 0);
    *next++ = requant->windows;
    *next++ = requant->columns;
    *next++ = npu_float_bits(requant->scale);
    *next++ = (uint32_t)requant->out_zero;
    *next++ = npu_float_bits(requant->min);
    *next++ = npu_float_bits(requant->max);
    next = put_pattern(next, &requant->bias);
    if (requant->scale_table)
        next = put_pattern(next, &requant->scales);
    return put_header(words, next, REQUANT);
}

size_t npu_dma_encode(uint32_t *words, const npu_dma_descriptor *dma)
{
    uint32_t *next = words + 1;
    *next++ = dma->run_bytes;
    *next++ = dma->region;
    int d = 0;
    while (d < NPU_DMA_DIMS && dma->count[d] == 1)
        d++;
    for (; d < NPU_DMA_DIMS; d++) {
        *next++ = dma->count[d];
        *next++ = dma->ext_stride[d];
        *next++ = dma->ocm_stride[d];
    }
    return put_header(words, next, DMA);
}

size_t npu_launch_encode(uint32_t *words, const npu_launch_descriptor *launch)
{
    uint32_t *next = words + 1;
    *next++ = launch->entry;
    *next++ = launch->argument;
    *next++ = launch->local_bytes;
    *next++ = launch->ocm_start;
    *next++ = launch->ocm_bytes;
    *next++ = launch->dims;
    for (uint32_t d = 0; d < launch->dims && d < NPU_RANGE_DIMS; d++) {
        *next++ = launch->global_size[d];
        *next++ = launch->local_size[d];
        *next++ = launch->offset[d];
    }
    for (uint32_t i = 0; i < launch->window_count; i++) {
        const npu_address_window *window = &launch->windows[i];
        *next++ = window->address;
        *next++ = window->size;
        *next++ = (uint32_t)window->external;
        *next++ = (uint32_t)(window->external >> 32);
    }
    return put_header(words, next, LAUNCH);
}

/* After the first problem, every word reads as zero. */
typedef struct {
    const uint32_t *next;
    size_t left;
    const char *problem;
} reader;

static void refuse(reader *in, const char *problem)
{
    if (!in->problem)
        in->problem = problem;
    in->left = 0;
}

static uint32_t take(reader *in)
{
    if (!in->left) {
        refuse(in, "its fields need more words than its header gives");
        return 0;
    }
    in->left--;
    return *in->next++;
}

static uint32_t take_flags(reader *in, int bits)
{
    uint32_t flags = take(in);
    if (flags >> bits)
        refuse(in, RESERVED_BITS);
    return flags;
}

static reader open_descriptor(const uint32_t *words, size_t count, descriptor_kind kind)
{
    if (!count || npu_descriptor_length(words[0]) > count)
        return (reader){.problem = "it runs past the end of memory"};
    if ((words[0] & 0xff) != kind || !npu_descriptor_length(words[0]))
        return (reader){.problem = "its header is not that of a descriptor for this instruction"};
    uint32_t version = words[0] >> 8 & 0xff;
    if (version < FIRST_VERSION || version > VERSION)
        return (reader){.problem = "its version must be 1 or 2"};
    return (reader){.next = words + 1, .left = npu_descriptor_length(words[0]) - 1};
}

static const char *close_descriptor(const reader *in)
{
    return in->left ? "its header gives more words than its fields need" : in->problem;
}

static void take_space(reader *in, npu_space *space, uint32_t rank, bool guarded)
{
    if (rank > NPU_SPACE_DIMS) {
        refuse(in, "an index space must have at most 8 dimensions");
        return;
    }
    space->rank = rank;
    uint32_t guards = guarded && rank ? take(in) : 0;
    for (uint32_t d = 0; d < rank; d++, guards >>= 4) {
        npu_pattern_dim *dim = &space->dims[d];
        dim->count = take(in);
        dim->stride = (int32_t)take(in);
        dim->guard = (int32_t)nibble(guards, 0);
        dim->step = dim->guard ? (int32_t)take(in) : 0;
    }
    if (guards)
        refuse(in, RESERVED_BITS);
}

static void take_pattern(reader *in, npu_pattern *pattern)
{
    npu_space *spaces[] = {&pattern->lanes, &pattern->groups, &pattern->inner};
    uint32_t shape = take_flags(in, PATTERN_BITS);
    if (nibble(shape, GUARD_COUNT_AT) > NPU_PATTERN_GUARDS) {
        refuse(in, "a pattern must have at most 6 guards");
        return;
    }
    pattern->element_bytes = nibble(shape, ELEMENT_BYTES_AT);
    pattern->lane_bits = nibble(shape, LANE_BITS_AT);
    pattern->guard_count = nibble(shape, GUARD_COUNT_AT);
    pattern->by_column = shape & BY_COLUMN;
    pattern->repeat = take(in);
    pattern->lrm_pitch = take(in);
    if (shape & HAS_PAD)
        pattern->pad = take(in);
    if (shape & HAS_INDEX) {
        pattern->index_limit = take(in);
        pattern->index_stride = (int32_t)take(in);
    }
    for (uint32_t s = 0; s < NPU_COUNT(spaces); s++)
        take_space(in, spaces[s], nibble(shape, RANKS_AT + 4 * s), pattern->guard_count > 0);
    for (uint32_t g = 0; g < pattern->guard_count; g++) {
        pattern->guards[g].origin = (int32_t)take(in);
        pattern->guards[g].limit = take(in);
    }
}

const char *npu_pattern_decode(npu_pattern *pattern, const uint32_t *words, size_t count,
                               const npu_structure *structure)
{
    reader in = open_descriptor(words, count, FLOW);
    *pattern = (npu_pattern){0};
    take_pattern(&in, pattern);
    const char *problem = close_descriptor(&in);
    return problem ? problem : npu_flow_check(pattern, structure);
}

static void take_table(reader *in, npu_pattern *table)
{
    *table = (npu_pattern){0};
    take_pattern(in, table);
}

const char *npu_mac_decode(npu_mac_descriptor *mac, const uint32_t *words, size_t count,
                           const npu_structure *structure)
{
    reader in = open_descriptor(words, count, MAC);
    uint32_t flags = take(&in);
    /* Absent tables are left alone, since clearing them would take as long as the rest. */
    memset(mac, 0, offsetof(npu_mac_descriptor, zeros));
    mac->lrm_type = (npu_dtype)(flags & 0xff);
    mac->stream_type = (npu_dtype)(flags >> 8 & 0xff);
    mac->scale_type = (npu_dtype)(flags >> SCALE_TYPE_AT);
    mac->clear = flags & CLEAR;
    mac->zero_table = flags & ZERO_TABLE;
    if (flags % (1u << SCALE_TYPE_AT) >> MAC_BITS || (mac->scale_type && !(flags & SCALED)))
        refuse(&in, RESERVED_BITS);
    if (flags & SCALED && !npu_mac_scales_by(mac->scale_type))
        refuse(&in, "the scales must be fp32, fp16, bf16 or 8-bit floats");
    mac->windows = take(&in);
    mac->window_pitch = take(&in);
    mac->columns = take(&in);
    mac->depth = take(&in);
    mac->lrm_zero = (int32_t)take(&in);
    mac->stream_zero = (int32_t)take(&in);
    mac->block = mac->scale_type ? take(&in) : 0;
    take_pattern(&in, &mac->stream);
    if (mac->zero_table)
        take_table(&in, &mac->zeros);
    if (mac->scale_type)
        take_table(&in, &mac->scales);
    const char *problem = close_descriptor(&in);
    return problem ? problem : npu_mac_check(mac, structure);
}

const char *npu_requant_decode(npu_requant_descriptor *requant, const uint32_t *words, size_t count,
                               const npu_structure *structure)
{
    reader in = open_descriptor(words, count, REQUANT);
    uint32_t flags = take_flags(&in, REQUANT_BITS);
    *requant = (npu_requant_descriptor){.out_type = (npu_dtype)(flags & 0xff),
                                        .float_accumulators = flags & FLOAT_SUMS,
                                        .bias_table = flags & BIAS_TABLE,
                                        .scale_table = flags & SCALE_TABLE};
    requant->windows = take(&in);
    requant->columns = take(&in);
    requant->scale = npu_bits_float(take(&in));
    requant->out_zero = (int32_t)take(&in);
    requant->min = npu_bits_float(take(&in));
    requant->max = npu_bits_float(take(&in));
    take_pattern(&in, &requant->bias);
    if (requant->scale_table)
        take_pattern(&in, &requant->scales);
    const char *problem = close_descriptor(&in);
    return problem ? problem : npu_requant_check(requant, structure);
}

const char *npu_dma_decode(npu_dma_descriptor *dma, const uint32_t *words, size_t count)
{
    reader in = open_descriptor(words, count, DMA);
    *dma = (npu_dma_descriptor){.count = {1, 1, 1}};
    dma->run_bytes = take(&in);
    dma->region = take(&in);
    int64_t rank = npu_min((int64_t)in.left / 3, NPU_DMA_DIMS);
    for (int64_t d = NPU_DMA_DIMS - rank; d < NPU_DMA_DIMS; d++) {
        dma->count[d] = take(&in);
        dma->ext_stride[d] = take(&in);
        dma->ocm_stride[d] = take(&in);
    }
    const char *problem = close_descriptor(&in);
    return problem ? problem : npu_dma_check(dma);
}

const char *npu_launch_decode(npu_launch_descriptor *launch, const uint32_t *words, size_t count,
                              const npu_structure *structure)
{
    reader in = open_descriptor(words, count, LAUNCH);
    *launch = (npu_launch_descriptor){.global_size = {1, 1, 1}, .local_size = {1, 1, 1}};
    launch->entry = take(&in);
    launch->argument = take(&in);
    launch->local_bytes = take(&in);
    launch->ocm_start = take(&in) & NPU_WINDOW_MASK;
    launch->ocm_bytes = take(&in);
    launch->dims = take(&in);
    if (launch->dims < 1 || launch->dims > NPU_RANGE_DIMS)
        refuse(&in, "a range must have 1 to 3 dimensions");
    for (uint32_t d = 0; d < launch->dims && !in.problem; d++) {
        launch->global_size[d] = take(&in);
        launch->local_size[d] = take(&in);
        launch->offset[d] = take(&in);
    }
    while (in.left && launch->window_count < NPU_LAUNCH_WINDOWS) {
        npu_address_window *window = &launch->windows[launch->window_count++];
        window->address = take(&in);
        window->size = take(&in);
        window->external = take(&in);
        window->external |= (uint64_t)take(&in) << 32;
    }
    const char *problem = close_descriptor(&in);
    return problem ? problem : npu_launch_check(launch, structure);
}
