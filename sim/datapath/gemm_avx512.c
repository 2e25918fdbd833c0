/* Matrix products with AVX-512 and VNNI. A vector is a panel: two octets. */
#include "sim/datapath/avx2.h"

#if NPU_HOST_X86

#define AVX512_INLINE NPU_ALWAYS_INLINE NPU_TARGET_AVX512

enum { TILE_PANELS = NPU_PACKED_OCTETS / 2 };

static NPU_TARGET_AVX512 int32_t sum_stream(const uint8_t *stream, uint32_t count)
{
    __m512i ones = _mm512_set1_epi8(1);
    uint32_t whole = count / 64 * 64;
    __m512i rest = _mm512_maskz_loadu_epi8(((uint64_t)1 << count % 64) - 1, stream + whole);
    __m512i sums = _mm512_dpbusd_epi32(_mm512_setzero_si512(), ones, rest);
    for (uint32_t at = 0; at < whole; at += 64)
        sums = _mm512_dpbusd_epi32(sums, ones, _mm512_loadu_si512(stream + at));
    return _mm512_reduce_add_epi32(sums);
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

static AVX512_INLINE __m512i load_sums(const npu_gemm *gemm, uint32_t *const homes[2], size_t c)
{
    __m512i start = _mm512_set1_epi32((int)gemm->starts[c]);
    if (gemm->clear)
        return start;
    __m512i low = _mm512_castsi256_si512(npu_load_octet(homes[0] + gemm->offsets[c]));
    return _mm512_add_epi32(
        start, _mm512_inserti64x4(low, npu_load_octet(homes[1] + gemm->offsets[c]), 1));
}

static AVX512_INLINE void store_sums(uint32_t *const homes[2], size_t offset, __m512i sums,
                                     npu_form form)
{
    if (form == NPU_FORM_FLOAT) {
        __m512 values = _mm512_castsi512_ps(sums);
        sums = _mm512_mask_set1_epi32(sums, _mm512_cmp_ps_mask(values, values, _CMP_UNORD_Q),
                                      NPU_CANONICAL_NAN);
    }
    /* A last octet that has no partner is both homes, so its own half goes last. */
    npu_store_octet(homes[1] + offset, _mm512_extracti64x4_epi64(sums, 1));
    npu_store_octet(homes[0] + offset, _mm512_castsi512_si256(sums));
}

static AVX512_INLINE void tile(const npu_gemm *gemm, npu_form form, uint32_t first_octet,
                               size_t panels, size_t columns)
{
    uint32_t *homes[2 * TILE_PANELS];
    FOR_UNROLLED (o, 2 * panels)
        homes[o] = gemm->sums[npu_min(first_octet + (int64_t)o, gemm->octets - 1)];
    __m512i sums[NPU_GEMM_COLUMNS][TILE_PANELS];
    FOR_UNROLLED (c, columns)
        FOR_UNROLLED (p, panels)
            sums[c][p] = load_sums(gemm, homes + 2 * p, c);
    const uint32_t *packed = gemm->packed + npu_packed_at(first_octet, gemm->words);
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
    FOR_UNROLLED (c, columns)
        FOR_UNROLLED (p, panels)
            store_sums(homes + 2 * p, gemm->offsets[c], sums[c][p], form);
}

static AVX512_INLINE void tiles(const npu_gemm *gemm, npu_form form, size_t columns)
{
    for (uint32_t octet = 0; octet < gemm->octets;) {
        uint32_t left = (gemm->octets - octet + 1) / 2;
        /* One panel alone would wait for its loads, so four go as two and two. */
        uint32_t panels = left == 4 ? 2 : (uint32_t)npu_min(left, TILE_PANELS);
        if (panels == 3)
            tile(gemm, form, octet, 3, columns);
        else if (panels == 2)
            tile(gemm, form, octet, 2, columns);
        else
            tile(gemm, form, octet, 1, columns);
        octet += 2 * panels;
    }
}

static AVX512_INLINE void gemm_in(const npu_gemm *gemm, npu_form form)
{
    if (gemm->columns > NPU_GEMM_COLUMNS / 2)
        tiles(gemm, form, NPU_GEMM_COLUMNS);
    else
        tiles(gemm, form, NPU_GEMM_COLUMNS / 2);
}

static NPU_TARGET_AVX512 void gemm(const npu_gemm *work)
{
    if (work->form == NPU_FORM_QUAD)
        gemm_in(work, NPU_FORM_QUAD);
    else
        NPU_FOR_FORM(gemm_in, work);
}

void npu_use_avx512(npu_kernels *kernels)
{
    kernels->sum_stream = sum_stream;
    kernels->gemm = gemm;
}

#endif
