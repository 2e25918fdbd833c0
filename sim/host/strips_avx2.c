/* Strips with AVX2. The last octet of a line overlaps the one before it. */
#include "sim/host/avx2.h"

#if NPU_HOST_X86

static AVX2_INLINE __m256i load_elements(const uint8_t *bytes, size_t size)
{
    return size == 1   ? _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)bytes))
           : size == 2 ? _mm256_cvtepu16_epi32(npu_load_half(bytes))
                       : npu_load_octet(bytes);
}

static AVX2_INLINE void fill_octet(uint32_t *words, __m256i values, uint32_t byte, uint32_t size)
{
    if (size < 4)
        values = _mm256_blendv_epi8(npu_load_octet(words),
                                    _mm256_sllv_epi32(values, _mm256_set1_epi32((int)(8 * byte))),
                                    npu_byte_mask(byte, size));
    npu_store_octet(words, values);
}

static AVX2_INLINE void drain_octet(uint8_t *bytes, __m256i words, uint32_t byte, size_t size)
{
    if (size == 4) {
        npu_store_octet(bytes, words);
        return;
    }
    words = npu_close_up(words, byte, size);
    __m128i low = _mm256_castsi256_si128(words), high = _mm256_extracti128_si256(words, 1);
    __m128i run = size == 1 ? _mm_unpacklo_epi32(low, high) : _mm_unpacklo_epi64(low, high);
    memcpy(bytes, &run, size == 1 ? NPU_OCTET : sizeof run);
}

static AVX2_INLINE void move_octet(uint32_t *words, uint8_t *bytes, size_t at, uint32_t byte,
                                   uint32_t size, bool drain, bool same)
{
    if (drain)
        drain_octet(bytes + at * size, npu_load_octet(words + at), byte, size);
    else if (same)
        fill_octet(words + at, _mm256_set1_epi32((int)npu_load_word(bytes)), byte, size);
    else
        fill_octet(words + at, load_elements(bytes + at * size, size), byte, size);
}

static AVX2_INLINE void move_lines(npu_strip strip, uint32_t size, bool drain, bool same)
{
    uint32_t *words;
    uint8_t *bytes;
    for (uint32_t count; (count = npu_strip_take(&strip, &words, &bytes));) {
        if (count >= NPU_OCTET) {
            for (size_t at = 0; at < count - NPU_OCTET; at += NPU_OCTET)
                move_octet(words, bytes, at, strip.byte, size, drain, same);
            move_octet(words, bytes, count - NPU_OCTET, strip.byte, size, drain, same);
            continue;
        }
        for (size_t at = 0; at < count; at++) {
            uint8_t *in_word = (uint8_t *)(words + at) + strip.byte;
            uint8_t *in_line = bytes + (same ? 0 : at * size);
            memcpy(drain ? in_line : in_word, drain ? in_word : in_line, size);
        }
    }
}

static AVX2_INLINE void move_sized(const npu_strip *strip, bool drain, bool same)
{
    if (strip->size == 1)
        move_lines(*strip, 1, drain, same);
    else if (strip->size == 2)
        move_lines(*strip, 2, drain, same);
    else
        move_lines(*strip, 4, drain, same);
}

static NPU_TARGET_AVX2 void fill_strip(const npu_strip *strip)
{
    if (strip->same)
        move_sized(strip, false, true);
    else
        move_sized(strip, false, false);
}

static NPU_TARGET_AVX2 void drain_strip(const npu_strip *strip)
{
    move_sized(strip, true, false);
}

void npu_use_avx2_strips(npu_kernels *kernels)
{
    kernels->fill_strip = fill_strip;
    kernels->drain_strip = drain_strip;
}

#endif
