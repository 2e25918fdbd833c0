/* Matrix products with AVX-512 and VNNI. A vector is a panel: two octets. */
#include "sim/host/avx2.h"

#if NPU_HOST_X86

#define AVX512_INLINE NPU_ALWAYS_INLINE NPU_TARGET_AVX512

enum { TILE_PANELS = NPU_PACKED_OCTETS / 2 };

static AVX512_INLINE __m512i add_interleaved(__m512i a, __m512i b, bool pairs)
{
    return pairs ? _mm512_add_epi32(_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b))
                 : _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
}

/* What the lanes' zero point takes from each column's sums. */
static AVX512_INLINE __m256i zero_terms(const npu_gemm *gemm)
{
    __m512i ones = _mm512_set1_epi8(1);
    size_t whole = (gemm->depth - 1) / 64 * 64;
    __mmask64 rest = UINT64_MAX >> (whole + 64 - gemm->depth);
    __m512i sums[NPU_GEMM_COLUMNS];
    FOR_UNROLLED (c, NPU_GEMM_COLUMNS)
        sums[c] = _mm512_dpbusd_epi32(_mm512_setzero_si512(), ones,
                                      _mm512_maskz_loadu_epi8(rest, gemm->streams[c] + whole));
    for (size_t at = 0; at < whole; at += 64)
        FOR_UNROLLED (c, NPU_GEMM_COLUMNS)
            sums[c] = _mm512_dpbusd_epi32(sums[c], ones, _mm512_loadu_si512(gemm->streams[c] + at));
    __m256i halves[2];
    FOR_UNROLLED (h, 2) {
        __m512i four =
            add_interleaved(add_interleaved(sums[4 * h], sums[4 * h + 1], false),
                            add_interleaved(sums[4 * h + 2], sums[4 * h + 3], false), true);
        halves[h] =
            _mm256_add_epi32(_mm512_castsi512_si256(four), _mm512_extracti64x4_epi64(four, 1));
    }
    __m256i totals = _mm256_add_epi32(_mm256_permute2x128_si256(halves[0], halves[1], 0x20),
                                      _mm256_permute2x128_si256(halves[0], halves[1], 0x31));
    return _mm256_mullo_epi32(totals, _mm256_set1_epi32((int)-gemm->lane_zero));
}

/* In assembly because GCC 12 copies and spills every accumulator around the intrinsics. */
static AVX512_INLINE __m512i step(npu_form form, __m512i sums, __m512i a, __m512i b)
{
    if (form == NPU_FORM_QUAD)
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    else if (form == NPU_FORM_PAIR)
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    else if (form == NPU_FORM_FLOAT)
        __asm__("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    else
        sums = _mm512_add_epi32(sums, _mm512_mullo_epi32(a, b));
    return sums;
}

/* The two octets of a panel are `adjacent` if their sums are one vector. */
static AVX512_INLINE __m512i load_sums(uint32_t *const homes[2], size_t offset, bool adjacent)
{
    if (adjacent)
        return _mm512_loadu_si512(homes[0] + offset);
    return _mm512_inserti64x4(_mm512_castsi256_si512(npu_load_octet(homes[0] + offset)),
                              npu_load_octet(homes[1] + offset), 1);
}

static AVX512_INLINE void store_sums(uint32_t *const homes[2], size_t offset, __m512i sums,
                                     npu_form form, bool adjacent)
{
    if (form == NPU_FORM_FLOAT) {
        __m512 values = _mm512_castsi512_ps(sums);
        sums = _mm512_mask_set1_epi32(sums, _mm512_cmp_ps_mask(values, values, _CMP_UNORD_Q),
                                      NPU_CANONICAL_NAN);
    }
    if (adjacent) {
        _mm512_storeu_si512(homes[0] + offset, sums);
        return;
    }
    /* A last octet that has no partner is both homes, so its own half goes last. */
    npu_store_octet(homes[1] + offset, _mm512_extracti64x4_epi64(sums, 1));
    npu_store_octet(homes[0] + offset, _mm512_castsi512_si256(sums));
}

typedef struct {
    const npu_gemm *gemm;
    const uint32_t *packed;
    uint32_t *homes[2 * TILE_PANELS];
    uint32_t starts[NPU_GEMM_COLUMNS];
} tile_job;

static AVX512_INLINE void tile(const tile_job *job, npu_form form, size_t panels, size_t columns,
                               bool adjacent)
{
    const npu_gemm *gemm = job->gemm;
    /* Integers may be added in any order, so their old sums come last and need not be waited for.
     */
    bool loads_first = form == NPU_FORM_FLOAT && !gemm->clear;
    bool loads_last = form != NPU_FORM_FLOAT && !gemm->clear;
    __m512i sums[NPU_GEMM_COLUMNS][TILE_PANELS];
    FOR_UNROLLED (c, columns)
        FOR_UNROLLED (p, panels)
            sums[c][p] = loads_first ? load_sums(job->homes + 2 * p, gemm->offsets[c], adjacent)
                                     : _mm512_set1_epi32((int)job->starts[c]);
    const uint32_t *packed = job->packed;
    size_t panel_words = (size_t)gemm->words * NPU_PANEL;
    size_t k = 0;
    do {
        __m512i a[TILE_PANELS];
        FOR_UNROLLED (p, panels)
            a[p] = _mm512_load_si512(packed + p * panel_words);
        FOR_UNROLLED (c, columns) {
            __m512i b = _mm512_set1_epi32((int)npu_load_word(gemm->streams[c] + 4 * k));
            FOR_UNROLLED (p, panels)
                sums[c][p] = step(form, sums[c][p], a[p], b);
        }
        packed += NPU_PANEL;
    } while (++k < gemm->words);
    uint32_t *homes[2 * TILE_PANELS];
    memcpy(homes, job->homes, sizeof homes);
    /* Repeated columns are not stored, or they would be added twice. */
    size_t stored = gemm->columns;
    FOR_UNROLLED (c, columns) {
        size_t offset = gemm->offsets[c];
        if (c == stored)
            return;
        FOR_UNROLLED (p, panels) {
            __m512i total = sums[c][p];
            if (loads_last)
                total = _mm512_add_epi32(total, load_sums(homes + 2 * p, offset, adjacent));
            store_sums(homes + 2 * p, offset, total, form, adjacent);
        }
    }
}

static AVX512_INLINE void tile_of(const tile_job *job, npu_form form, uint32_t panels,
                                  size_t columns, bool adjacent)
{
    if (panels == 3)
        tile(job, form, 3, columns, adjacent);
    else if (panels == 2)
        tile(job, form, 2, columns, adjacent);
    else
        tile(job, form, 1, columns, adjacent);
}

static AVX512_INLINE void gemm_in(const npu_gemm *gemm, npu_form form)
{
    tile_job job;
    job.gemm = gemm;
    npu_store_octet(job.starts, form == NPU_FORM_QUAD && gemm->lane_zero ? zero_terms(gemm)
                                                                         : _mm256_setzero_si256());
    for (uint32_t octet = 0, panels; octet < gemm->octets; octet += 2 * panels) {
        uint32_t left = (gemm->octets - octet + 1) / 2;
        /* One panel alone would wait for its loads, so four go as two and two. */
        panels = left == 4 ? 2 : (uint32_t)npu_min(left, TILE_PANELS);
        job.packed = gemm->packed + npu_packed_at(octet, gemm->words);
        bool adjacent = true;
        FOR_UNROLLED (o, 2 * TILE_PANELS) {
            job.homes[o] = gemm->sums[npu_min(octet + (int64_t)o, gemm->octets - 1)];
            if (o % 2 && o / 2 < panels)
                adjacent &= job.homes[o] == job.homes[o - 1] + NPU_OCTET;
        }
        if (gemm->columns <= NPU_GEMM_COLUMNS / 2)
            tile_of(&job, form, panels, NPU_GEMM_COLUMNS / 2, false);
        else if (adjacent)
            tile_of(&job, form, panels, NPU_GEMM_COLUMNS, true);
        else
            tile_of(&job, form, panels, NPU_GEMM_COLUMNS, false);
    }
}

static NPU_TARGET_AVX512 void gemm(const npu_gemm *work)
{
    NPU_FOR_ANY_FORM(gemm_in, work);
}

void npu_use_avx512(npu_kernels *kernels)
{
    kernels->trim_quads = NULL;
    kernels->gemm = gemm;
}

#endif
