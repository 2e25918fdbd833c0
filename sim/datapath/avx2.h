/* What the x86 kernels share. An octet of words is one AVX2 vector. */
#ifndef NPU_SIM_DATAPATH_AVX2_H
#define NPU_SIM_DATAPATH_AVX2_H

#include "sim/datapath/kernels.h"

#if NPU_HOST_X86
#include <immintrin.h>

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

/* Some bytes of each word. */
typedef struct {
    __m256i shift, mask;
} npu_field;

static AVX2_INLINE npu_field npu_field_at(uint32_t byte, uint32_t size)
{
    return (npu_field){_mm256_set1_epi32((int)(8 * byte)),
                       _mm256_set1_epi32((int)(UINT32_MAX >> (32 - 8 * size) << 8 * byte))};
}

static AVX2_INLINE void npu_insert_field(uint32_t *words, npu_field field, __m256i values)
{
    npu_store_octet(words, _mm256_blendv_epi8(npu_load_octet(words),
                                              _mm256_sllv_epi32(values, field.shift), field.mask));
}

/* Which NaN an operation returns depends on the order of its operands and on the host. */
static AVX2_INLINE __m256i npu_canonical_octet(__m256i bits)
{
    __m256 values = _mm256_castsi256_ps(bits);
    return _mm256_blendv_epi8(bits, _mm256_set1_epi32(NPU_CANONICAL_NAN),
                              _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q)));
}

#endif
#endif
