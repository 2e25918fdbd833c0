/* Matrix-vector products with AVX2. A vector is an octet. */
#include "sim/host/avx2.h"

#if NPU_HOST_X86

#define WIDE_INLINE AVX2_INLINE

enum { LANES = NPU_OCTET };

typedef int32_t words __attribute__((vector_size(4 * LANES)));
typedef uint32_t naturals __attribute__((vector_size(4 * LANES)));
typedef float floats __attribute__((vector_size(4 * LANES)));

static WIDE_INLINE floats fused(floats a, floats b, floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

static WIDE_INLINE words add_pairs(words codes, words zeros, words a, words sums)
{
    __m256i b = _mm256_sub_epi16((__m256i)codes, (__m256i)zeros);
    return (words)_mm256_add_epi32((__m256i)sums, _mm256_madd_epi16((__m256i)a, b));
}

static WIDE_INLINE floats from_halves(words halves)
{
    return npu_floats_of_halves((__m256i)halves);
}

static WIDE_INLINE words load_pieces(const uint8_t *const *runs, size_t at)
{
    return (words)_mm256_set_m128i(npu_load_half(runs[4] + at), npu_load_half(runs[0] + at));
}

static WIDE_INLINE words unpack_32(words a, words b, bool high)
{
    return (words)(high ? _mm256_unpackhi_epi32((__m256i)a, (__m256i)b)
                        : _mm256_unpacklo_epi32((__m256i)a, (__m256i)b));
}

static WIDE_INLINE words unpack_64(words a, words b, bool high)
{
    return (words)(high ? _mm256_unpackhi_epi64((__m256i)a, (__m256i)b)
                        : _mm256_unpacklo_epi64((__m256i)a, (__m256i)b));
}

#include "sim/host/vectors_x86.h"

static NPU_TARGET_AVX2 void vectors(npu_vectors *work)
{
    multiply_vectors(work);
}

void npu_use_avx2_vectors(npu_kernels *kernels)
{
    kernels->vectors = vectors;
}

#endif
