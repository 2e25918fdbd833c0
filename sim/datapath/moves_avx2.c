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

static NPU_TARGET_AVX2 void strip_to_words(const npu_strip *strip)
{
    if (strip->count < NPU_OCTET || (strip->stride && strip->stride != strip->size))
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
    if (strip->count < NPU_OCTET || strip->stride != strip->size)
        npu_portable_kernels.strip_to_bytes(strip);
    else if (strip->size == 1)
        extract_octets(strip, 1);
    else if (strip->size == 2)
        extract_octets(strip, 2);
    else
        memcpy(strip->bytes, strip->words, sizeof *strip->words * strip->count);
}

/* Transposes four words from each of eight places into four octets. */
static AVX2_INLINE void transpose(__m256i out[4], const uint8_t *const from[NPU_OCTET], size_t at)
{
    __m256i in[4];
    UNROLLED for (int i = 0; i < 4; i++) in[i] =
        _mm256_set_m128i(npu_load_half(from[i + 4] + at), npu_load_half(from[i] + at));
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
        UNROLLED for (size_t i = 0; i < 4; i++)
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
        UNROLLED for (size_t pe = 0; pe < NPU_OCTET; pe += 4)
        {
            __m256i runs[4];
            transpose(runs, rows, 4 * (at * block.pitch + pe));
            UNROLLED for (size_t i = 0; i < 4; i++)
                npu_store_octet(block.runs[pe + i] + 4 * at, runs[i]);
        }
    }
}

void npu_use_avx2_moves(npu_kernels *kernels)
{
    kernels->strip_to_words = strip_to_words;
    kernels->strip_to_bytes = strip_to_bytes;
    kernels->block_to_rows = block_to_rows;
    kernels->block_to_runs = block_to_runs;
}

#endif
