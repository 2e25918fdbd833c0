/* Strips and blocks with AVX2. What is left over goes to the portable kernels. */
#include "sim/datapath/avx2.h"

#if NPU_HOST_X86

static AVX2_INLINE void insert_octets(const npu_strip *strip, uint32_t size, bool same)
{
    npu_field field = npu_field_at(strip->byte, size);
    uint32_t *words = strip->words;
    const uint8_t *bytes = strip->bytes;
    __m256i values = _mm256_set1_epi32(same ? (int)npu_load_word(bytes) : 0);
    /* The last octet overlaps the one before it. */
    for (size_t last = strip->count - NPU_OCTET, i = 0;; i += NPU_OCTET) {
        size_t at = i < last ? i : last;
        if (!same)
            values = size == 1   ? _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(bytes + at)))
                     : size == 2 ? _mm256_cvtepu16_epi32(npu_load_half(bytes + 2 * at))
                                 : npu_load_octet(bytes + 4 * at);
        if (size == 4)
            npu_store_octet(words + at, values);
        else
            npu_insert_field(words + at, field, values);
        if (at == last)
            return;
    }
}

static bool is_dense(const npu_strip *strip)
{
    return strip->stride == strip->size && strip->size != 3;
}

static NPU_TARGET_AVX2 void strip_to_words(const npu_strip *strip)
{
    if (strip->count < NPU_OCTET || (strip->stride && !is_dense(strip)))
        npu_portable_kernels.strip_to_words(strip);
    else if (!strip->stride)
        insert_octets(strip, strip->size, true);
    else if (strip->size == 1)
        insert_octets(strip, 1, false);
    else if (strip->size == 2)
        insert_octets(strip, 2, false);
    else
        insert_octets(strip, 4, false);
}

static AVX2_INLINE void extract_octets(const npu_strip *strip, uint32_t size)
{
    /* Gathers the elements of each half at its start. */
    __m256i order =
        _mm256_add_epi8(_mm256_set1_epi8((char)strip->byte),
                        _mm256_set1_epi64x(size == 1 ? 0x0c0804000c080400 : 0x0d0c090805040100));
    const uint32_t *words = strip->words;
    uint8_t *bytes = strip->bytes;
    for (size_t last = strip->count - NPU_OCTET, i = 0;; i += NPU_OCTET) {
        size_t at = i < last ? i : last;
        __m256i halves = _mm256_shuffle_epi8(npu_load_octet(words + at), order);
        __m128i low = _mm256_castsi256_si128(halves);
        __m128i high = _mm256_extracti128_si256(halves, 1);
        if (size == 1)
            _mm_storel_epi64((void *)(bytes + at), _mm_unpacklo_epi32(low, high));
        else
            _mm_storeu_si128((void *)(bytes + 2 * at), _mm_unpacklo_epi64(low, high));
        if (at == last)
            return;
    }
}

static NPU_TARGET_AVX2 void strip_to_bytes(const npu_strip *strip)
{
    if (strip->count < NPU_OCTET || !is_dense(strip))
        npu_portable_kernels.strip_to_bytes(strip);
    else if (strip->size == 1)
        extract_octets(strip, 1);
    else if (strip->size == 2)
        extract_octets(strip, 2);
    else
        memcpy(strip->bytes, strip->words, sizeof *strip->words * strip->count);
}

static NPU_TARGET_AVX2 void weave_to_rows(const npu_weave *shared)
{
    const npu_weave weave = *shared;
    size_t last = weave.count - NPU_PANEL;
    for (size_t k = 0; k < weave.words; k++) {
        const uint8_t *threads[4];
        memcpy(threads, weave.threads + 4 * k, sizeof threads);
        for (size_t i = 0; i < weave.count; i += NPU_PANEL) {
            size_t at = i < last ? i : last;
            __m256i front = _mm256_or_si256(
                _mm256_cvtepu8_epi16(npu_load_half(threads[0] + at)),
                _mm256_slli_epi16(_mm256_cvtepu8_epi16(npu_load_half(threads[1] + at)), 8));
            __m256i back = _mm256_or_si256(
                _mm256_cvtepu8_epi16(npu_load_half(threads[2] + at)),
                _mm256_slli_epi16(_mm256_cvtepu8_epi16(npu_load_half(threads[3] + at)), 8));
            __m256i low = _mm256_unpacklo_epi16(front, back);
            __m256i high = _mm256_unpackhi_epi16(front, back);
            uint32_t *row = weave.rows + k * weave.pitch + at;
            npu_store_octet(row, _mm256_permute2x128_si256(low, high, 0x20));
            npu_store_octet(row + NPU_OCTET, _mm256_permute2x128_si256(low, high, 0x31));
        }
    }
}

/* Sorts an octet's bytes by their place in a word: 0 and 1 in the low half, 2 and 3 in the high. */
static AVX2_INLINE __m256i sort_bytes(const uint32_t *words)
{
    __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm256_permutevar8x32_epi32(
        _mm256_shuffle_epi8(npu_load_octet(words), _mm256_set_m128i(order, order)),
        _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

static NPU_TARGET_AVX2 void weave_to_threads(const npu_weave *shared)
{
    const npu_weave weave = *shared;
    size_t last = weave.count - NPU_PANEL;
    for (size_t k = 0; k < weave.words; k++) {
        uint8_t *threads[4];
        memcpy(threads, weave.threads + 4 * k, sizeof threads);
        for (size_t i = 0; i < weave.count; i += NPU_PANEL) {
            size_t at = i < last ? i : last;
            __m256i first = sort_bytes(weave.rows + k * weave.pitch + at);
            __m256i second = sort_bytes(weave.rows + k * weave.pitch + at + NPU_OCTET);
            _mm256_storeu2_m128i((void *)(threads[2] + at), (void *)(threads[0] + at),
                                 _mm256_unpacklo_epi64(first, second));
            _mm256_storeu2_m128i((void *)(threads[3] + at), (void *)(threads[1] + at),
                                 _mm256_unpackhi_epi64(first, second));
        }
    }
}

/* Transposes four words from each of eight places into four octets. */
static AVX2_INLINE void transpose(__m256i out[4], const uint8_t *const from[NPU_OCTET], size_t at)
{
    __m256i in[4];
    FOR_UNROLLED (i, 4)
        in[i] = _mm256_set_m128i(npu_load_half(from[i + 4] + at), npu_load_half(from[i] + at));
    __m256i low01 = _mm256_unpacklo_epi32(in[0], in[1]);
    __m256i high01 = _mm256_unpackhi_epi32(in[0], in[1]);
    __m256i low23 = _mm256_unpacklo_epi32(in[2], in[3]);
    __m256i high23 = _mm256_unpackhi_epi32(in[2], in[3]);
    out[0] = _mm256_unpacklo_epi64(low01, low23);
    out[1] = _mm256_unpackhi_epi64(low01, low23);
    out[2] = _mm256_unpacklo_epi64(high01, high23);
    out[3] = _mm256_unpackhi_epi64(high01, high23);
}

static NPU_TARGET_AVX2 void block_to_rows(const npu_block *shared)
{
    const npu_block block = *shared;
    if (block.words < 4) {
        npu_portable_kernels.block_to_rows(shared);
        return;
    }
    for (size_t last = block.words - 4, k = 0; k < block.words; k += 4) {
        size_t at = k < last ? k : last;
        __m256i rows[4];
        transpose(rows, (const uint8_t *const *)block.runs, 4 * at);
        FOR_UNROLLED (i, 4)
            npu_store_octet(block.rows + (at + i) * block.pitch, rows[i]);
    }
}

static NPU_TARGET_AVX2 void block_to_runs(const npu_block *shared)
{
    const npu_block block = *shared;
    if (block.words < NPU_OCTET) {
        npu_portable_kernels.block_to_runs(shared);
        return;
    }
    const uint8_t *rows[NPU_OCTET];
    for (size_t i = 0; i < NPU_OCTET; i++)
        rows[i] = (const uint8_t *)(block.rows + i * block.pitch);
    for (size_t last = block.words - NPU_OCTET, k = 0; k < block.words; k += NPU_OCTET) {
        size_t at = k < last ? k : last;
        FOR_UNROLLED (half, 2) {
            __m256i runs[4];
            transpose(runs, rows, 4 * (at * block.pitch + 4 * half));
            FOR_UNROLLED (i, 4)
                npu_store_octet(block.runs[4 * half + i] + 4 * at, runs[i]);
        }
    }
}

void npu_use_avx2_moves(npu_kernels *kernels)
{
    kernels->strip_to_words = strip_to_words;
    kernels->strip_to_bytes = strip_to_bytes;
    kernels->weave_to_rows = weave_to_rows;
    kernels->weave_to_threads = weave_to_threads;
    kernels->block_to_rows = block_to_rows;
    kernels->block_to_runs = block_to_runs;
}

#endif
