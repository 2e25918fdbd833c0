/* Fills and drains with AVX2. Each octet is moved in the fastest way that its offsets allow. */
#include "sim/host/avx2.h"

#if NPU_HOST_X86

enum { ALL = 0xff, NEAR_BYTES = 12 };

typedef struct {
    uint32_t *rows;
    __m256i offsets;
    /* With the sign bit flipped, to compare as signed. */
    __m256i coordinates[NPU_PATTERN_GUARDS], limits[NPU_PATTERN_GUARDS];
    __m256i active, found; /* masks */
    __m256i apart;         /* offsets less the first of their half */
} octet;

/* Where one part of each PE of an octet lies. */
typedef struct {
    uint32_t *row;
    __m256i offsets, exists;
    int existing; /* a bit for each PE */
} octet_part;

static AVX2_INLINE int bits_of(__m256i mask)
{
    return _mm256_movemask_ps(_mm256_castsi256_ps(mask));
}

static AVX2_INLINE uint32_t first_of_half(__m256i words, int half)
{
    return (uint32_t)_mm_cvtsi128_si32(half ? _mm256_extracti128_si256(words, 1)
                                            : _mm256_castsi256_si128(words));
}

static AVX2_INLINE __m256i load_halves(const uint8_t *low, const uint8_t *high)
{
    return _mm256_set_m128i(npu_load_half(high), npu_load_half(low));
}

/* Transposes four words by four, in each half. */
static AVX2_INLINE void transpose(__m256i words[4])
{
    __m256i low01 = _mm256_unpacklo_epi32(words[0], words[1]);
    __m256i high01 = _mm256_unpackhi_epi32(words[0], words[1]);
    __m256i low23 = _mm256_unpacklo_epi32(words[2], words[3]);
    __m256i high23 = _mm256_unpackhi_epi32(words[2], words[3]);
    words[0] = _mm256_unpacklo_epi64(low01, low23);
    words[1] = _mm256_unpackhi_epi64(low01, low23);
    words[2] = _mm256_unpacklo_epi64(high01, high23);
    words[3] = _mm256_unpackhi_epi64(high01, high23);
}

/* Whole words are read, from where that puts the part's bytes in their place. */
static AVX2_INLINE __m256i gather_part(const npu_items *items, const npu_item_part *part,
                                       octet_part at)
{
    __m256i pad = _mm256_set1_epi32((int)items->pad);
    if (!at.existing)
        return pad;
    return _mm256_mask_i32gather_epi32(pad, (const void *)(items->ocm - part->byte), at.offsets,
                                       at.exists, 1);
}

static AVX2_INLINE void store_part(const npu_item_part *part, uint32_t *row, __m256i words,
                                   __m256i active)
{
    __m256i mask = _mm256_and_si256(_mm256_set1_epi32((int)part->mask), active);
    npu_store_octet(row, _mm256_blendv_epi8(npu_load_octet(row), words, mask));
}

static AVX2_INLINE void fill_words(const npu_items *items, const octet *o, uint32_t words,
                                   octet_part at, bool whole)
{
    uint32_t offsets[NPU_OCTET];
    npu_store_octet(offsets, at.offsets);
    /* In place of what does not exist, something that does is read and dropped. */
    if (!whole) {
        __m256i other = _mm256_set1_epi32((int)offsets[__builtin_ctz((unsigned)at.existing)]);
        npu_store_octet(offsets, _mm256_blendv_epi8(other, at.offsets, at.exists));
    }
    __m256i pad = _mm256_set1_epi32((int)items->pad);
    for (size_t k = 0; k < words; k += 4) {
        const uint8_t *base = items->ocm + 4 * k;
        __m256i rows[4];
        FOR_UNROLLED (i, 4)
            rows[i] = load_halves(base + offsets[i], base + offsets[i + 4]);
        transpose(rows);
        FOR_UNROLLED (i, 4) {
            if (i && k + i == words)
                return;
            uint32_t *row = at.row + items->word_rows[k + i];
            if (!whole)
                rows[i] = _mm256_blendv_epi8(
                    _mm256_blendv_epi8(npu_load_octet(row), pad, o->active), rows[i], at.exists);
            npu_store_octet(row, rows[i]);
        }
    }
}

static AVX2_INLINE void pad_words(const npu_items *items, const octet *o, uint32_t words,
                                  uint32_t *row)
{
    __m256i pad = _mm256_set1_epi32((int)items->pad);
    for (size_t k = 0; k < words; k++) {
        uint32_t *next = row + items->word_rows[k];
        npu_store_octet(next, _mm256_blendv_epi8(npu_load_octet(next), pad, o->active));
    }
}

static AVX2_INLINE void drain_singly(const npu_items *items, const npu_item_part *part,
                                     octet_part at, size_t size)
{
    uint32_t offsets[NPU_OCTET];
    npu_store_octet(offsets, at.offsets);
    const uint8_t *bytes = (const uint8_t *)at.row + part->byte;
    FOR_UNROLLED (i, NPU_OCTET)
        if (at.existing >> i & 1)
            memcpy(items->ocm + offsets[i], bytes + 4 * i, size);
}

static AVX2_INLINE void drain_within_word(const npu_items *items, const octet *o,
                                          const npu_item_part *part, octet_part at, size_t size)
{
    int n = (int)size;
    __m256i dense = _mm256_setr_epi32(0, n, 2 * n, 3 * n, 0, n, 2 * n, 3 * n);
    if (at.existing != ALL) {
        drain_singly(items, part, at, size);
    } else if (size == 3 || bits_of(_mm256_cmpeq_epi32(o->apart, dense)) != ALL) {
        at.existing = ALL;
        drain_singly(items, part, at, size);
    } else {
        __m256i words = npu_load_octet(at.row);
        if (size < 4)
            words = npu_close_up(words, part->byte, size);
        __m128i halves[2] = {_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)};
        memcpy(items->ocm + first_of_half(at.offsets, 0), &halves[0], 4 * size);
        memcpy(items->ocm + first_of_half(at.offsets, 1), &halves[1], 4 * size);
    }
}

/* Whether each PE's bytes end before the next one's begin. */
static AVX2_INLINE bool are_in_order(__m256i offsets, uint32_t size)
{
    __m256i next = _mm256_permutevar8x32_epi32(offsets, _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 7));
    __m256i ends = _mm256_add_epi32(offsets, _mm256_set1_epi32((int)size));
    return bits_of(_mm256_cmpgt_epi32(ends, next)) == 1 << 7;
}

/* Writes `count` words of each PE, from word k on. */
static AVX2_INLINE void drain_transposed(const npu_items *items, const uint32_t *offsets,
                                         const uint32_t *row, size_t k, size_t count)
{
    __m256i runs[4];
    FOR_UNROLLED (i, 4)
        runs[i] = npu_load_octet(row + items->word_rows[k + i % count]);
    transpose(runs);
    FOR_UNROLLED (i, NPU_OCTET) {
        __m128i run =
            i < 4 ? _mm256_castsi256_si128(runs[i % 4]) : _mm256_extracti128_si256(runs[i % 4], 1);
        memcpy(items->ocm + offsets[i] + 4 * k, &run, 4 * count);
    }
}

static AVX2_INLINE void drain_words(const npu_items *items, uint32_t words, octet_part at)
{
    uint32_t offsets[NPU_OCTET];
    npu_store_octet(offsets, at.offsets);
    if (at.existing != ALL || (words != 2 && words != 4 && !are_in_order(at.offsets, 4 * words))) {
        for (size_t i = 0; i < NPU_OCTET; i++)
            for (size_t k = 0; k < words && at.existing >> i & 1; k++)
                memcpy(items->ocm + offsets[i] + 4 * k, at.row + items->word_rows[k] + i, 4);
        return;
    }
    size_t k = 0;
    for (; k + 4 <= words; k += 4)
        drain_transposed(items, offsets, at.row, k, 4);
    /* An odd word goes with the one before it. */
    for (; k < words; k += 2)
        drain_transposed(items, offsets, at.row, k + 1 < words ? k : k - 1, 2);
}

static AVX2_INLINE octet_part locate(const octet *o, const npu_item_part *part, uint32_t guards)
{
    octet_part at = {o->rows + part->row,
                     _mm256_add_epi32(o->offsets, _mm256_set1_epi32((int)part->place.offset)),
                     o->found, 0};
    for (size_t g = 0; g < guards; g++) {
        __m256i moved = _mm256_set1_epi32((int)part->place.coordinates[g]);
        at.exists = _mm256_and_si256(
            at.exists,
            _mm256_cmpgt_epi32(o->limits[g], _mm256_add_epi32(o->coordinates[g], moved)));
    }
    at.existing = bits_of(at.exists);
    return at;
}

/* For parts within words, where each half of the octet lies in 16 bytes: shuffles beat gathers. */
static AVX2_INLINE void fill_near(const npu_items *items, const octet *o, uint32_t guards)
{
    __m256i order = _mm256_add_epi32(_mm256_mullo_epi32(o->apart, _mm256_set1_epi32(0x01010101)),
                                     _mm256_set1_epi32(0x03020100));
    uint32_t low = first_of_half(o->offsets, 0), high = first_of_half(o->offsets, 1);
    for (const npu_item_part *part = items->parts; part < items->parts_end; part++) {
        octet_part at = locate(o, part, guards);
        const uint8_t *base = items->ocm - part->byte;
        __m256i words = __builtin_expect(at.existing == ALL, 1)
                            ? _mm256_shuffle_epi8(load_halves(base + (low + part->place.offset),
                                                              base + (high + part->place.offset)),
                                                  order)
                            : gather_part(items, part, at);
        store_part(part, at.row, words, o->active);
    }
}

/* Whether the PEs' parts are of one size, and lie side by side in the OCM. */
static AVX2_INLINE bool is_dense(const npu_items *items, const octet *o, int size)
{
    if (items->part_bytes != (uint32_t)size)
        return false;
    __m256i dense = _mm256_add_epi32(
        _mm256_broadcastd_epi32(_mm256_castsi256_si128(o->offsets)),
        _mm256_setr_epi32(0, size, 2 * size, 3 * size, 4 * size, 5 * size, 6 * size, 7 * size));
    return bits_of(_mm256_cmpeq_epi32(o->offsets, dense)) == ALL;
}

static AVX2_INLINE void move_byte(const npu_items *items, const octet *o, const npu_item_part *part,
                                  bool drain, uint32_t guards)
{
    octet_part at = locate(o, part, guards);
    if (drain) {
        drain_within_word(items, o, part, at, 1);
    } else if (at.existing == ALL) {
        __m128i run = _mm_loadl_epi64((const void *)(items->ocm + first_of_half(at.offsets, 0)));
        store_part(part, at.row,
                   _mm256_slli_epi32(_mm256_cvtepu8_epi32(run), (int)(8 * part->byte)), o->active);
    } else {
        store_part(part, at.row, gather_part(items, part, at), o->active);
    }
}

/* Between the word of each PE that has these four parts, and their four runs of bytes. */
static AVX2_INLINE void move_four_bytes(const npu_items *items, const octet *o,
                                        const npu_item_part *parts, bool drain)
{
    uint32_t first = first_of_half(o->offsets, 0), *row = o->rows + parts->row;
    __m256i turn = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    if (drain) {
        __m256i runs = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(npu_load_octet(row), turn),
                                                   _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        FOR_UNROLLED (i, 4)
            memcpy(items->ocm + (first + parts[i].place.offset), &(int64_t){runs[i]}, NPU_OCTET);
        return;
    }
    __m128i runs[4];
    FOR_UNROLLED (i, 4)
        runs[i] = _mm_loadl_epi64((const void *)(items->ocm + (first + parts[i].place.offset)));
    __m128i low = _mm_unpacklo_epi8(runs[0], runs[1]), high = _mm_unpacklo_epi8(runs[2], runs[3]);
    npu_store_octet(row,
                    _mm256_set_m128i(_mm_unpackhi_epi16(low, high), _mm_unpacklo_epi16(low, high)));
}

static AVX2_INLINE void move_dense_bytes(const npu_items *items, const octet *o, bool drain,
                                         uint32_t guards)
{
    for (const npu_item_part *part = items->parts; part < items->parts_end;) {
        const npu_item_part *end = part + npu_min(4, items->parts_end - part);
        int existing = end == part + 4 ? ALL : 0;
        FOR_UNROLLED (i, 4)
            existing &= existing ? locate(o, part + i, guards).existing : 0;
        if (existing == ALL)
            move_four_bytes(items, o, part, drain);
        else
            for (; part < end; part++)
                move_byte(items, o, part, drain, guards);
        part = end;
    }
}

static AVX2_INLINE void move_dense_words(const npu_items *items, const octet *o, bool drain,
                                         uint32_t guards)
{
    uint32_t first = first_of_half(o->offsets, 0);
    for (const npu_item_part *part = items->parts; part < items->parts_end; part++) {
        octet_part at = locate(o, part, guards);
        bool whole = __builtin_expect(at.existing == ALL, 1);
        if (whole && drain)
            npu_store_octet(items->ocm + (first + part->place.offset), npu_load_octet(at.row));
        else if (whole)
            npu_store_octet(at.row, npu_load_octet(items->ocm + (first + part->place.offset)));
        else if (drain)
            drain_singly(items, part, at, 4);
        else
            store_part(part, at.row, gather_part(items, part, at), o->active);
    }
}

static AVX2_INLINE void fill_octet(const npu_items *items, const octet *o, uint32_t guards)
{
    __m256i nearest = _mm256_min_epu32(o->apart, _mm256_set1_epi32(NEAR_BYTES));
    if (!items->has_long_parts && bits_of(_mm256_cmpeq_epi32(nearest, o->apart)) == ALL) {
        fill_near(items, o, guards);
        return;
    }
    for (const npu_item_part *part = items->parts; part < items->parts_end; part++) {
        octet_part at = locate(o, part, guards);
        if (part->size <= 4)
            store_part(part, at.row, gather_part(items, part, at), o->active);
        else if (at.existing == ALL)
            fill_words(items, o, part->size / 4, at, true);
        else if (at.existing)
            fill_words(items, o, part->size / 4, at, false);
        else
            pad_words(items, o, part->size / 4, at.row);
    }
}

static AVX2_INLINE void drain_octet(const npu_items *items, const octet *o, uint32_t guards)
{
    for (const npu_item_part *part = items->parts; part < items->parts_end; part++) {
        octet_part at = locate(o, part, guards);
        if (part->size == 4)
            drain_within_word(items, o, part, at, 4);
        else if (part->size > 4)
            drain_words(items, part->size / 4, at);
        else if (part->size == 1)
            drain_within_word(items, o, part, at, 1);
        else if (part->size == 2)
            drain_within_word(items, o, part, at, 2);
        else
            drain_within_word(items, o, part, at, 3);
    }
}

typedef struct {
    npu_points of;
    npu_spacing spacing;
    __m256i points;
} axis;

static AVX2_INLINE __m256i field_at(const axis *a, uint32_t pe, size_t row)
{
    return npu_look_up(a->of.values + row + npu_field_of(a->of.field, pe), a->spacing, a->points);
}

static AVX2_INLINE __m256i active_at(const axis *a, uint32_t pe)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(a->of.count - npu_field_of(a->of.field, pe))),
                              a->points);
}

/* `fast` is the axis along which neighbouring PEs lie. */
static AVX2_INLINE void move_octets(const npu_items items, axis fast, axis slow, bool drain,
                                    uint32_t guards)
{
    octet o = {0};
    for (size_t g = 0; g < guards; g++)
        o.limits[g] = _mm256_set1_epi32((int)(items.limits[g] ^ 1u << 31));
    for (uint32_t pe = items.first_pe; pe < items.end_pe; pe += NPU_OCTET) {
        o.rows = items.rows + (pe - items.first_pe);
        o.found = o.active = _mm256_and_si256(active_at(&fast, pe), active_at(&slow, pe));
        if (!bits_of(o.active))
            continue;
        o.offsets = _mm256_add_epi32(field_at(&fast, pe, 0), field_at(&slow, pe, 0));
        if (items.shifts) {
            o.offsets = _mm256_add_epi32(o.offsets, npu_load_octet(items.shifts + pe));
            o.found = npu_load_octet(items.found + pe);
        }
        o.apart = _mm256_sub_epi32(o.offsets, _mm256_shuffle_epi32(o.offsets, 0));
        for (size_t g = 0; g < guards; g++) {
            size_t row = (g + 1) * items.field_pitch;
            o.coordinates[g] = _mm256_xor_si256(
                _mm256_add_epi32(field_at(&fast, pe, row), field_at(&slow, pe, row)),
                _mm256_set1_epi32(INT32_MIN));
        }
        if (is_dense(&items, &o, 4))
            move_dense_words(&items, &o, drain, guards);
        else if (is_dense(&items, &o, 1))
            move_dense_bytes(&items, &o, drain, guards);
        else if (drain)
            drain_octet(&items, &o, guards);
        else
            fill_octet(&items, &o, guards);
    }
}

static AVX2_INLINE void move(const npu_items *items, bool drain, uint32_t guards)
{
    bool along_lanes = npu_spacing_of(items->lanes.field) == NPU_NEXT_POINTS;
    npu_points fast = along_lanes ? items->lanes : items->groups;
    npu_points slow = along_lanes ? items->groups : items->lanes;
    __m256i fast_points = npu_octet_points(fast.field), slow_points = npu_octet_points(slow.field);
    if (npu_spacing_of(fast.field) == NPU_NEXT_POINTS)
        move_octets(*items, (axis){fast, NPU_NEXT_POINTS, fast_points},
                    (axis){slow, NPU_SAME_POINT, slow_points}, drain, guards);
    else
        move_octets(*items, (axis){fast, NPU_ANY_POINTS, fast_points},
                    (axis){slow, NPU_ANY_POINTS, slow_points}, drain, guards);
}

static NPU_TARGET_AVX2 void fill(const npu_items *items)
{
    switch (items->guard_count) {
    case 0: move(items, false, 0); break;
    case 1: move(items, false, 1); break;
    case 2: move(items, false, 2); break;
    default: move(items, false, items->guard_count);
    }
}

static NPU_TARGET_AVX2 void drain(const npu_items *items)
{
    if (items->guard_count)
        move(items, true, items->guard_count);
    else
        move(items, true, 0);
}

void npu_use_avx2_moves(npu_kernels *kernels)
{
    kernels->fill = fill;
    kernels->drain = drain;
}

#endif
