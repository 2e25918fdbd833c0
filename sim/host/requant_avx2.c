/* Requantizes with AVX2, a whole word of results at a time. */
#include "sim/host/avx2.h"

#if NPU_HOST_X86

typedef struct {
    bool floats; /* the accumulators are */
    __m256 min, max, lowest, highest;
    __m256i zero;
} settings;

static AVX2_INLINE __m256i narrow_floats(__m256 x, npu_dtype type)
{
    __m256i bits = npu_canonical_octet(_mm256_castps_si256(x));
    if (type == NPU_F16)
        return _mm256_cvtepu16_epi32(
            _mm256_cvtps_ph(_mm256_castsi256_ps(bits), _MM_FROUND_TO_NEAREST_INT));
    if (type == NPU_F32)
        return bits;
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    return _mm256_srli_epi32(
        _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff))), 16);
}

/* The result in the low bytes of each word, and zeros above. */
static AVX2_INLINE __m256i requantize(const settings *s, npu_dtype type, __m256i sums,
                                      __m256i biases, __m256i scales)
{
    if (type == NPU_I32)
        return _mm256_add_epi32(sums, biases);
    __m256 x = s->floats ? _mm256_add_ps(_mm256_castsi256_ps(sums), _mm256_castsi256_ps(biases))
                         : _mm256_cvtepi32_ps(_mm256_add_epi32(sums, biases));
    /* These return their second operand if one is NaN, or if the two are equal. */
    x = _mm256_min_ps(s->max, _mm256_max_ps(s->min, _mm256_mul_ps(x, _mm256_castsi256_ps(scales))));
    if (type != NPU_U8 && type != NPU_U16)
        return narrow_floats(x, type);
    x = _mm256_min_ps(_mm256_max_ps(x, s->lowest), s->highest);
    return _mm256_and_si256(_mm256_add_epi32(_mm256_cvtps_epi32(x), s->zero),
                            npu_byte_mask(0, type == NPU_U8 ? 1 : 2));
}

/* An unsigned `type` stands for the signed one too. */
static AVX2_INLINE void requant_to(const npu_requant_row row, npu_dtype type, uint32_t size,
                                   uint32_t count, npu_spacing spacing)
{
    const npu_requant_descriptor *how = row.how;
    settings s = {.floats = how->float_accumulators,
                  .min = _mm256_set1_ps(how->min),
                  .max = _mm256_set1_ps(how->max),
                  .zero = _mm256_set1_epi32(how->out_zero)};
    if (type == NPU_U8 || type == NPU_U16) {
        int32_t values = 1 << 8 * size;
        int32_t lowest = (how->out_type == type ? 0 : -values / 2) - how->out_zero;
        s.lowest = _mm256_set1_ps((float)lowest);
        s.highest = _mm256_set1_ps((float)(lowest + values - 1));
    }
    __m256i points = npu_octet_points(row.group);
    __m256i written = npu_byte_mask(row.byte, count * size);
    for (uint32_t pe = 0; pe < row.end_pe; pe += NPU_OCTET) {
        uint32_t group = npu_field_of(row.group, pe);
        __m256i words = _mm256_setzero_si256();
        FOR_UNROLLED (i, 4 / size) {
            if (i == count)
                break;
            __m256i result = requantize(&s, type, npu_load_octet(row.sums[i] + pe),
                                        npu_look_up(row.biases[i] + group, spacing, points),
                                        npu_look_up(row.scales[i] + group, spacing, points));
            words = _mm256_or_si256(words, _mm256_slli_epi32(result, (int)(8 * size * i)));
        }
        if (count * size < 4)
            words = _mm256_or_si256(_mm256_slli_epi32(words, (int)(8 * row.byte)),
                                    _mm256_andnot_si256(written, npu_load_octet(row.results + pe)));
        npu_store_octet(row.results + pe, words);
    }
}

/* The usual results get a loop for each spacing. */
static AVX2_INLINE void requant_spaced(const npu_requant_row *row, npu_dtype type, uint32_t size,
                                       uint32_t count)
{
    npu_spacing spacing = npu_spacing_of(row->group);
    if (spacing == NPU_SAME_POINT)
        requant_to(*row, type, size, count, NPU_SAME_POINT);
    else if (spacing == NPU_NEXT_POINTS)
        requant_to(*row, type, size, count, NPU_NEXT_POINTS);
    else
        requant_to(*row, type, size, count, NPU_ANY_POINTS);
}

static NPU_TARGET_AVX2 void requant(const npu_requant_row *row)
{
    switch (row->how->out_type) {
    case NPU_F32: requant_spaced(row, NPU_F32, 4, 1); break;
    case NPU_I32: requant_to(*row, NPU_I32, 4, 1, NPU_ANY_POINTS); break;
    case NPU_F16: requant_to(*row, NPU_F16, 2, row->count, NPU_ANY_POINTS); break;
    case NPU_BF16: requant_to(*row, NPU_BF16, 2, row->count, NPU_ANY_POINTS); break;
    case NPU_U16:
    case NPU_I16: requant_to(*row, NPU_U16, 2, row->count, NPU_ANY_POINTS); break;
    default: requant_spaced(row, NPU_U8, 1, row->count);
    }
}

void npu_use_avx2_requant(npu_kernels *kernels)
{
    kernels->requant = requant;
}

#endif
