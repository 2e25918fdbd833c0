/* Matrix products with AVX2.
 *
 * Quads use vpmaddubsw, which adds two products in 16 bits and saturates. It is exact for any
 * stream while the two lanes' bytes add up to at most 256, as nearly all do after a ReLU. The few
 * words with a larger pair are split in two that have none. */
#include "sim/host/avx2.h"

#if NPU_HOST_X86

enum { TILE_COLUMNS = 4, MOST_TILE_OCTETS = 4, SAFE_BYTE = 128 };

static NPU_TARGET_AVX2 size_t trim_quads(uint32_t *packed, uint32_t octets, uint32_t words,
                                         npu_excess *excess)
{
    __m256i safe = _mm256_set1_epi8((char)SAFE_BYTE);
    size_t count = 0;
    for (uint32_t octet = 0; octet < octets; octet++) {
        uint32_t *next = packed + npu_packed_at(octet, words);
        for (uint32_t k = 0; k < words; k++, next += NPU_PANEL) {
            __m256i quads = npu_load_octet(next);
            __m256i pairs = _mm256_maddubs_epi16(quads, _mm256_set1_epi8(1));
            if (!_mm256_movemask_epi8(_mm256_cmpgt_epi16(pairs, _mm256_set1_epi16(2 * SAFE_BYTE))))
                continue;
            npu_store_octet(next, _mm256_min_epu8(quads, safe));
            npu_store_octet(excess[count].lanes, _mm256_subs_epu8(quads, safe));
            excess[count].octet = octet;
            excess[count++].word = k;
        }
    }
    return count;
}

static AVX2_INLINE __m256i stream_word(const uint8_t *stream, size_t k)
{
    return _mm256_set1_epi32((int)npu_load_word(stream + 4 * k));
}

static AVX2_INLINE void add_excess(const npu_gemm gemm)
{
    for (size_t i = 0; i < gemm.excess_count; i++) {
        __m256i lanes = npu_load_octet(gemm.excess[i].lanes);
        uint32_t *home = gemm.sums[gemm.excess[i].octet], k = gemm.excess[i].word;
        for (size_t c = 0; c < gemm.columns; c++)
            npu_store_octet(home + gemm.offsets[c],
                            npu_add_products(NPU_FORM_QUAD, npu_load_octet(home + gemm.offsets[c]),
                                             lanes, stream_word(gemm.streams[c], k)));
    }
}

/* What the lanes' zero point takes from each column's sums. */
static AVX2_INLINE __m256i zero_terms(const npu_gemm *gemm)
{
    __m256i ones = _mm256_set1_epi8(1);
    size_t whole = (size_t)(gemm->depth - 1) / sizeof ones * sizeof ones;
    __m256i places = _mm256_setr_epi64x(0x0706050403020100, 0x0f0e0d0c0b0a0908, 0x1716151413121110,
                                        0x1f1e1d1c1b1a1918);
    __m256i rest = _mm256_and_si256(
        ones, _mm256_cmpgt_epi8(_mm256_set1_epi8((char)(gemm->depth - whole)), places));
    __m256i sums[NPU_GEMM_COLUMNS] = {0};
    for (size_t at = 0; at <= whole; at += sizeof ones)
        FOR_UNROLLED (c, NPU_GEMM_COLUMNS)
            sums[c] = npu_add_products(NPU_FORM_QUAD, sums[c], at < whole ? ones : rest,
                                       npu_load_octet(gemm->streams[c] + at));
    __m256i fours[2];
    FOR_UNROLLED (h, 2)
        fours[h] = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[4 * h], sums[4 * h + 1]),
                                     _mm256_hadd_epi32(sums[4 * h + 2], sums[4 * h + 3]));
    __m256i totals = _mm256_add_epi32(_mm256_permute2x128_si256(fours[0], fours[1], 0x20),
                                      _mm256_permute2x128_si256(fours[0], fours[1], 0x31));
    return _mm256_mullo_epi32(totals, _mm256_set1_epi32((int)-gemm->lane_zero));
}

typedef struct {
    const npu_gemm *gemm;
    uint32_t starts[NPU_GEMM_COLUMNS]; /* of each column's sums */
} tile_job;

static AVX2_INLINE void tile(const tile_job *job, npu_form form, uint32_t first_octet,
                             size_t octets, size_t first_column, size_t columns)
{
    const npu_gemm *gemm = job->gemm;
    uint32_t *const *homes = gemm->sums + first_octet;
    const size_t *offsets = gemm->offsets + first_column;
    const uint8_t *const *streams = gemm->streams + first_column;
    /* Integers may be added in any order, so their old sums come last and need not be waited for.
     */
    bool loads_last = form != NPU_FORM_FLOAT && !gemm->clear;
    __m256i sums[NPU_GEMM_COLUMNS][MOST_TILE_OCTETS];
    const uint32_t *packed[MOST_TILE_OCTETS];
    FOR_UNROLLED (o, octets) {
        packed[o] = gemm->packed + npu_packed_at(first_octet + (uint32_t)o, gemm->words);
        FOR_UNROLLED (c, columns)
            sums[c][o] = form == NPU_FORM_FLOAT
                             ? npu_load_sums(homes[o] + offsets[c], gemm->clear)
                             : _mm256_set1_epi32((int)job->starts[first_column + c]);
    }
    size_t k = 0;
    do {
        __m256i lanes[MOST_TILE_OCTETS];
        FOR_UNROLLED (o, octets) {
            lanes[o] = npu_load_octet(packed[o] + k * NPU_PANEL);
            __asm__("" : "+x"(lanes[o])); /* loaded once, and not by each multiply */
        }
        FOR_UNROLLED (c, columns) {
            __m256i b = stream_word(streams[c], k);
            FOR_UNROLLED (o, octets)
                sums[c][o] = npu_add_products(form, sums[c][o], lanes[o], b);
        }
    } while (++k < gemm->words);
    uint32_t *rows[MOST_TILE_OCTETS];
    memcpy(rows, homes, octets * sizeof *rows);
    /* Repeated columns are not stored, or they would be added twice. */
    size_t stored = gemm->columns - first_column;
    FOR_UNROLLED (c, columns) {
        if (c == stored)
            return;
        size_t offset = offsets[c];
        FOR_UNROLLED (o, octets)
            npu_store_sums(rows[o] + offset,
                           loads_last
                               ? _mm256_add_epi32(sums[c][o], npu_load_octet(rows[o] + offset))
                               : sums[c][o],
                           form);
    }
}

/* For one or two columns. */
static AVX2_INLINE void narrow_tiles(const tile_job *job, npu_form form)
{
    uint32_t octet = 0;
    for (; octet + MOST_TILE_OCTETS <= job->gemm->octets; octet += MOST_TILE_OCTETS)
        tile(job, form, octet, MOST_TILE_OCTETS, 0, 2);
    for (; octet < job->gemm->octets; octet++)
        tile(job, form, octet, 1, 0, 2);
}

static AVX2_INLINE void tiles(const tile_job *job, npu_form form)
{
    const npu_gemm *gemm = job->gemm;
    if (gemm->columns <= 2) {
        narrow_tiles(job, form);
        return;
    }
    uint32_t octet = 0;
    /* Floats need no register for their products. Four octets go as two and two. */
    for (; form == NPU_FORM_FLOAT && octet + 3 <= gemm->octets && octet + 4 != gemm->octets;
         octet += 3)
        for (size_t column = 0; column < gemm->columns; column += TILE_COLUMNS)
            tile(job, form, octet, 3, column, TILE_COLUMNS);
    for (; octet + 2 <= gemm->octets; octet += 2)
        for (size_t column = 0; column < gemm->columns; column += TILE_COLUMNS)
            tile(job, form, octet, 2, column, TILE_COLUMNS);
    if (octet < gemm->octets)
        tile(job, form, octet, 1, 0, NPU_GEMM_COLUMNS);
}

static AVX2_INLINE void gemm_in(const npu_gemm *gemm, npu_form form)
{
    tile_job job;
    job.gemm = gemm;
    npu_store_octet(job.starts, form == NPU_FORM_QUAD && gemm->lane_zero ? zero_terms(gemm)
                                                                         : _mm256_setzero_si256());
    tiles(&job, form);
    if (form == NPU_FORM_QUAD && gemm->excess_count)
        add_excess(*gemm);
}

static NPU_TARGET_AVX2 void gemm(const npu_gemm *work)
{
    NPU_FOR_ANY_FORM(gemm_in, work);
}

void npu_use_avx2_gemm(npu_kernels *kernels)
{
    kernels->has_quads = true;
    kernels->trim_quads = trim_quads;
    kernels->gemm = gemm;
}

#endif
