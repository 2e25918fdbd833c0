#include <gpnpu_device.h>
#include <math.h>

enum { FLOW = 1, MAC, REQUANT, DMA, LAUNCH, VERSION = 2 };

static uint32_t or_one(uint32_t value)
{
    return value ? value : 1;
}

static uint32_t bits_of(float value)
{
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A value that does not fit becomes one that the instruction refuses. */
static uint32_t nibble(uint32_t value, int at)
{
    return (value < 15 ? value : 15) << at;
}

/* Returns its rank. */
static uint32_t put_space(uint32_t **end, const gpnpu_dim *dims, bool guarded)
{
    uint32_t *guards = *end, *next = *end + (guarded && dims->count), moved = 0;
    int rank = 0;
    for (; rank < GPNPU_SPACE_DIMS && dims->count; rank++, dims++) {
        *next++ = dims->count;
        *next++ = (uint32_t)dims->stride;
        if (dims->guard)
            *next++ = (uint32_t)dims->step;
        moved |= nibble(dims->guard, 4 * rank);
    }
    if (guarded && rank)
        *guards = moved;
    *end = next;
    return (uint32_t)rank;
}

static uint32_t *put_pattern(uint32_t *next, const gpnpu_pattern *pattern)
{
    bool indexed = pattern->index_limit || pattern->index_stride;
    uint32_t *first = next++;
    *next++ = or_one(pattern->repeat);
    *next++ = pattern->lrm_pitch;
    if (pattern->pad)
        *next++ = pattern->pad;
    if (indexed) {
        *next++ = pattern->index_limit;
        *next++ = (uint32_t)pattern->index_stride;
    }
    *first = nibble(pattern->element_bytes, 0) | nibble(pattern->lane_bits, 4) |
             nibble(pattern->guard_count, 20) | pattern->by_column << 24 |
             (pattern->pad != 0) << 25 | indexed << 26;
    *first |= put_space(&next, pattern->lanes, pattern->guard_count) << 8;
    *first |= put_space(&next, pattern->groups, pattern->guard_count) << 12;
    *first |= put_space(&next, pattern->inner, pattern->guard_count) << 16;
    for (uint32_t i = 0; i < pattern->guard_count && i < GPNPU_GUARDS; i++) {
        *next++ = (uint32_t)pattern->guards[i].origin;
        *next++ = pattern->guards[i].limit;
    }
    return next;
}

/* Without room, the descriptor is cut short, and the instruction refuses it. */
static __attribute__((noinline)) uint32_t *put_if_room(gpnpu_descriptor *out, uint32_t *next,
                                                       const gpnpu_pattern *pattern)
{
    uint32_t words[6 + 3 * (1 + 3 * GPNPU_SPACE_DIMS) + 2 * GPNPU_GUARDS];
    const uint32_t *limit = out->words + sizeof out->words / sizeof *next;
    return put_pattern(words, pattern) - words <= limit - next ? put_pattern(next, pattern) : next;
}

static const gpnpu_descriptor *finish(gpnpu_descriptor *out, const uint32_t *end, uint32_t kind)
{
    out->words[0] = (uint32_t)(end - out->words) << 16 | VERSION << 8 | kind;
    return out;
}

const gpnpu_descriptor *gpnpu_describe_flow(gpnpu_descriptor *out, const gpnpu_pattern *pattern)
{
    return finish(out, put_pattern(out->words + 1, pattern), FLOW);
}

const gpnpu_descriptor *gpnpu_describe_mac(gpnpu_descriptor *out, const gpnpu_mac_shape *mac)
{
    uint32_t *words = out->words;
    words[1] = mac->lrm_type | mac->stream_type << 8 | mac->clear << 16 | (mac->zeros != 0) << 17;
    words[2] = or_one(mac->windows);
    words[3] = mac->window_pitch;
    words[4] = or_one(mac->columns);
    words[5] = mac->depth;
    words[6] = (uint32_t)mac->lrm_zero;
    words[7] = (uint32_t)mac->stream_zero;
    uint32_t *end = words + 8;
    if (mac->scales) {
        words[1] |= 1u << 18 | (uint32_t)mac->scale_type << 24;
        *end++ = mac->block;
    }
    end = put_pattern(end, mac->stream);
    if (mac->zeros)
        end = put_pattern(end, mac->zeros);
    return finish(out, mac->scales ? put_if_room(out, end, mac->scales) : end, MAC);
}

const gpnpu_descriptor *gpnpu_describe_requant(gpnpu_descriptor *out,
                                               const gpnpu_requant_shape *requant)
{
    uint32_t *words = out->words;
    words[1] = requant->out_type | requant->float_accumulators << 8 | requant->has_bias << 9 |
               (requant->scales != 0) << 10;
    words[2] = or_one(requant->windows);
    words[3] = or_one(requant->columns);
    words[4] = bits_of(requant->scale != 0 ? requant->scale : 1);
    words[5] = (uint32_t)requant->out_zero;
    words[6] = bits_of(requant->clamps ? requant->min : -INFINITY);
    words[7] = bits_of(requant->clamps ? requant->max : INFINITY);
    uint32_t *end = put_pattern(words + 8, requant->bias);
    return finish(out, requant->scales ? put_pattern(end, requant->scales) : end, REQUANT);
}

const gpnpu_descriptor *gpnpu_describe_dma(gpnpu_descriptor *out, const gpnpu_dma_shape *dma)
{
    uint32_t *next = out->words + 1;
    *next++ = dma->run_bytes;
    *next++ = dma->region;
    for (int d = 0; d < GPNPU_DMA_DIMS && dma->dims[d].count; d++) {
        *next++ = dma->dims[d].count;
        *next++ = dma->dims[d].external_stride;
        *next++ = dma->dims[d].ocm_stride;
    }
    return finish(out, next, DMA);
}

void gpnpu_launch(void (*entry)(void *), void *argument, uint32_t items, uint32_t group_items,
                  uint32_t local_bytes)
{
    uint32_t words[] = {0,
                        (uint32_t)entry,
                        (uint32_t)argument,
                        (local_bytes + 15) & ~15U,
                        0,
                        gpnpu_ocm_bytes(),
                        1,
                        items,
                        group_items,
                        0};
    words[0] = LAUNCH | VERSION << 8 | sizeof words / sizeof *words << 16;
    GPNPU_ASM("launch %0, zero, %1", "r"(words), "r"(UINT32_MAX));
}
