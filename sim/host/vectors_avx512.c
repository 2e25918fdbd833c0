/* Matrix-vector products with AVX-512. A vector is a panel. */
#include "sim/host/avx2.h"

#if NPU_HOST_X86

#define WIDE_INLINE NPU_ALWAYS_INLINE NPU_TARGET_AVX512

enum { LANES = 16 };

typedef int32_t words __attribute__((vector_size(4 * LANES)));
typedef uint32_t naturals __attribute__((vector_size(4 * LANES)));
typedef float floats __attribute__((vector_size(4 * LANES)));

static WIDE_INLINE floats fused(floats a, floats b, floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

static WIDE_INLINE words add_pairs(words codes, words zeros, words a, words sums)
{
    __m512i b = _mm512_sub_epi16((__m512i)codes, (__m512i)zeros);
    return (words)_mm512_add_epi32((__m512i)sums, _mm512_madd_epi16((__m512i)a, b));
}

static WIDE_INLINE floats from_halves(words halves)
{
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)halves));
}

static WIDE_INLINE words load_pieces(const uint8_t *const *runs, size_t at)
{
    __m512i pieces = _mm512_castsi128_si512(npu_load_half(runs[0] + at));
    pieces = _mm512_inserti32x4(pieces, npu_load_half(runs[4] + at), 1);
    pieces = _mm512_inserti32x4(pieces, npu_load_half(runs[8] + at), 2);
    return (words)_mm512_inserti32x4(pieces, npu_load_half(runs[12] + at), 3);
}

static WIDE_INLINE words unpack_32(words a, words b, bool high)
{
    return (words)(high ? _mm512_unpackhi_epi32((__m512i)a, (__m512i)b)
                        : _mm512_unpacklo_epi32((__m512i)a, (__m512i)b));
}

static WIDE_INLINE words unpack_64(words a, words b, bool high)
{
    return (words)(high ? _mm512_unpackhi_epi64((__m512i)a, (__m512i)b)
                        : _mm512_unpacklo_epi64((__m512i)a, (__m512i)b));
}

#include "sim/host/vectors_x86.h"

static NPU_TARGET_AVX512 void vectors(npu_vectors *work)
{
    multiply_vectors(work);
}

void npu_use_avx512_vectors(npu_kernels *kernels)
{
    kernels->vectors = vectors;
}

#endif
