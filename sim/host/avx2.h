/* What the x86 kernels share. An octet of words is one AVX2 vector. */
#ifndef NPU_SIM_HOST_AVX2_H
#define NPU_SIM_HOST_AVX2_H

#include "sim/host/kernels.h"

#if NPU_HOST_X86
#include <immintrin.h>

/* Each replaces the kernels that it has a faster version of. */
void npu_use_avx2_moves(npu_kernels *kernels);
void npu_use_avx2_strips(npu_kernels *kernels);
void npu_use_avx2_mac(npu_kernels *kernels);
void npu_use_avx2_gemm(npu_kernels *kernels);
void npu_use_avx2_requant(npu_kernels *kernels);
void npu_use_avx2_vectors(npu_kernels *kernels);
void npu_use_avx512(npu_kernels *kernels);
void npu_use_avx512_vectors(npu_kernels *kernels);

#define AVX2_INLINE NPU_ALWAYS_INLINE NPU_TARGET_AVX2
/* Keeps an array that the loop indexes in registers. */
#define FOR_UNROLLED(i, count) _Pragma("GCC unroll 8") for (size_t i = 0; (i) < (count); (i)++)

static AVX2_INLINE __m128i npu_load_half(const void *from)
{
    return _mm_loadu_si128(from);
}

static AVX2_INLINE __m256i npu_load_octet(const void *from)
{
    return _mm256_loadu_si256(from);
}

static AVX2_INLINE void npu_store_octet(void *to, __m256i words)
{
    _mm256_storeu_si256(to, words);
}

/* Of words whose high halves are 0. */
static AVX2_INLINE __m256 npu_floats_of_halves(__m256i halves)
{
    return _mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
}

/* Some bytes of each word. */
static AVX2_INLINE __m256i npu_byte_mask(uint32_t byte, uint32_t size)
{
    return _mm256_set1_epi32((int)(UINT32_MAX >> (32 - 8 * size) << 8 * byte));
}

/* Gathers the elements of 1 or 2 bytes that words have from `byte` on, at the start of each half.
 */
static AVX2_INLINE __m256i npu_close_up(__m256i words, uint32_t byte, size_t size)
{
    __m256i order = _mm256_set1_epi64x(size == 1 ? 0x0c080400 : 0x0d0c090805040100);
    return _mm256_shuffle_epi8(words, _mm256_add_epi8(order, _mm256_set1_epi8((char)byte)));
}

/* Each PE's lane or group, less that of the first PE of its octet. */
static AVX2_INLINE __m256i npu_octet_points(npu_pe_field field)
{
    return _mm256_and_si256(
        _mm256_srli_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), (int)field.shift),
        _mm256_set1_epi32((int)field.mask));
}

/* Which point each PE of an octet has. */
typedef enum { NPU_SAME_POINT, NPU_NEXT_POINTS, NPU_ANY_POINTS } npu_spacing;

static inline npu_spacing npu_spacing_of(npu_pe_field field)
{
    return field.shift >= 3 || !field.mask               ? NPU_SAME_POINT
           : !field.shift && field.mask >= NPU_OCTET - 1 ? NPU_NEXT_POINTS
                                                         : NPU_ANY_POINTS;
}

/* Each PE's value, from that of the octet's first PE on. */
static AVX2_INLINE __m256i npu_look_up(const uint32_t *values, npu_spacing spacing, __m256i points)
{
    return spacing == NPU_SAME_POINT ? _mm256_set1_epi32((int)*values)
           : spacing == NPU_NEXT_POINTS
               ? npu_load_octet(values)
               : _mm256_permutevar8x32_epi32(npu_load_octet(values), points);
}

/* Which NaN an operation returns depends on the order of its operands and on the host. */
static AVX2_INLINE __m256i npu_canonical_octet(__m256i bits)
{
    __m256 values = _mm256_castsi256_ps(bits);
    return _mm256_blendv_epi8(bits, _mm256_set1_epi32(NPU_CANONICAL_NAN),
                              _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q)));
}

/* In assembly because GCC 12 copies and spills accumulators around the intrinsics. */
static AVX2_INLINE __m256i npu_add_products(npu_form form, __m256i sums, __m256i a, __m256i b)
{
    if (form == NPU_FORM_FLOAT) {
        __asm__("vfmadd231ps %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
        return sums;
    }
    __m256i products = form == NPU_FORM_QUAD
                           ? _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1))
                       : form == NPU_FORM_PAIR ? _mm256_madd_epi16(a, b)
                                               : _mm256_mullo_epi32(a, b);
    __asm__("vpaddd %1, %0, %0" : "+x"(sums) : "x"(products));
    return sums;
}

static AVX2_INLINE __m256i npu_load_sums(const uint32_t *from, bool clear)
{
    return clear ? _mm256_setzero_si256() : npu_load_octet(from);
}

static AVX2_INLINE void npu_store_sums(uint32_t *to, __m256i sums, npu_form form)
{
    npu_store_octet(to, form == NPU_FORM_FLOAT ? npu_canonical_octet(sums) : sums);
}

#endif
#endif
