/* Packing, scaling and dot products with AVX2. */
#include "base/low_bit.h"
#include "sim/host/avx2.h"

#if NPU_HOST_X86

/* What makes a signed element unsigned, when added to it. */
static int32_t sign_bias(npu_dtype type)
{
    return type == NPU_I8 ? 0x80 : type == NPU_I16 ? 0x8000 : 0;
}

/* The four bytes that start `byte` bytes into each word of a row. */
static AVX2_INLINE __m256i unaligned_words(const uint32_t *row, size_t pitch, uint32_t byte)
{
    if (!byte)
        return npu_load_octet(row);
    __m256i low = _mm256_srlv_epi32(npu_load_octet(row), _mm256_set1_epi32((int)(8 * byte)));
    return _mm256_or_si256(low, _mm256_sllv_epi32(npu_load_octet(row + pitch),
                                                  _mm256_set1_epi32((int)(32 - 8 * byte))));
}

/* 16-bit elements, which are the low halves of words, as int32 or floats. */
static AVX2_INLINE __m256i widen_halves(__m256i halves, npu_dtype type, __m256i zeros)
{
    if (type == NPU_F16)
        return _mm256_castps_si256(npu_floats_of_halves(halves));
    __m256i high = _mm256_slli_epi32(halves, 16);
    if (type == NPU_BF16)
        return high;
    return _mm256_sub_epi32(type == NPU_I16 ? _mm256_srai_epi32(high, 16) : halves, zeros);
}

/* Packed word 0 or 1 of the two that an LRM word becomes. Bytes are unsigned by now. */
static AVX2_INLINE __m256i widen(__m256i words, int part, npu_form form, npu_dtype type,
                                 __m256i zeros)
{
    if (form != NPU_FORM_PAIR)
        return widen_halves(part ? _mm256_srli_epi32(words, 16)
                                 : _mm256_and_si256(words, _mm256_set1_epi32(0xffff)),
                            type, zeros);
    __m128i order = _mm_setr_epi8(0, -4, 1, -4, 4, -4, 5, -4, 8, -4, 9, -4, 12, -4, 13, -4);
    order = _mm_add_epi8(order, _mm_set1_epi8((char)(2 * part)));
    return _mm256_sub_epi16(_mm256_shuffle_epi8(words, _mm256_set_m128i(order, order)), zeros);
}

static AVX2_INLINE void pack_in(uint32_t *packed, const npu_packing how,
                                const npu_pack_source source, npu_form form, bool splits)
{
    bool bytes = form == NPU_FORM_QUAD || form == NPU_FORM_PAIR;
    int32_t bias = bytes ? sign_bias(how.type) : 0;
    __m256i flip = _mm256_set1_epi8((char)bias);
    uint32_t spare = form == NPU_FORM_QUAD ? -how.depth % 4 : bytes ? how.depth % 2 * 2 : 0;
    for (uint32_t octet = 0; octet < source.octets; octet++) {
        const uint32_t *row = source.first + (size_t)octet * NPU_OCTET;
        uint32_t *next = packed + npu_packed_at(octet, how.words);
        __m256i zeros = source.zeros ? npu_load_octet(source.zeros + (size_t)octet * NPU_OCTET)
                                     : _mm256_set1_epi32(source.zero);
        if (form == NPU_FORM_PAIR) {
            zeros = _mm256_add_epi32(zeros, _mm256_set1_epi32(bias));
            zeros = _mm256_or_si256(zeros, _mm256_slli_epi32(zeros, 16));
        }
        __m256i last = flip;
        for (uint32_t k = 0; k < how.words; row += source.pitch) {
            __m256i words = _mm256_xor_si256(unaligned_words(row, source.pitch, source.byte), flip);
            last = splits ? widen(words, 0, form, how.type, zeros) : words;
            npu_store_octet(next + (size_t)k++ * NPU_PANEL, last);
            if (!splits || k == how.words)
                continue;
            last = widen(words, 1, form, how.type, zeros);
            npu_store_octet(next + (size_t)k++ * NPU_PANEL, last);
        }
        if (spare)
            npu_store_octet(next + (size_t)(how.words - 1) * NPU_PANEL,
                            _mm256_and_si256(last, npu_byte_mask(0, 4 - spare)));
    }
}

static NPU_TARGET_AVX2 void pack(uint32_t *packed, const npu_packing *how,
                                 const npu_pack_source *source)
{
    if (how->form == NPU_FORM_QUAD)
        pack_in(packed, *how, *source, NPU_FORM_QUAD, false);
    else if (how->form == NPU_FORM_PAIR)
        pack_in(packed, *how, *source, NPU_FORM_PAIR, true);
    else if (how->type == NPU_F32)
        pack_in(packed, *how, *source, NPU_FORM_FLOAT, false);
    else
        pack_in(packed, *how, *source, NPU_FORM_INT, true); /* or 16-bit floats */
}

static NPU_TARGET_AVX2 void pack_stream(uint32_t *packed, const npu_packing *packing,
                                        const uint8_t *stream, int32_t zero)
{
    const npu_packing how = *packing;
    if (how.form == NPU_FORM_QUAD) {
        for (size_t k = 0; k < how.words; k += NPU_OCTET)
            npu_store_octet(packed + k, _mm256_xor_si256(npu_load_octet(stream + 4 * k),
                                                         _mm256_set1_epi8(INT8_MIN)));
    } else if (how.form == NPU_FORM_PAIR) {
        __m128i flip = _mm_set1_epi8((char)sign_bias(how.type));
        __m256i zeros = _mm256_set1_epi16((int16_t)(zero + sign_bias(how.type)));
        for (size_t k = 0; k < how.words; k += NPU_OCTET) {
            __m128i bytes = _mm_xor_si128(npu_load_half(stream + 2 * k), flip);
            npu_store_octet(packed + k, _mm256_sub_epi16(_mm256_cvtepu8_epi16(bytes), zeros));
        }
    } else {
        for (size_t k = 0; k < how.words; k += NPU_OCTET) {
            __m256i halves = _mm256_cvtepu16_epi32(npu_load_half(stream + 2 * k));
            npu_store_octet(packed + k, widen_halves(halves, how.type, _mm256_set1_epi32(zero)));
        }
    }
}

/* Sixteen codes of 8 or 4 bits as bytes, made unsigned. */
static AVX2_INLINE __m128i load_codes(const uint8_t *stream, size_t k, bool nibbles, int32_t bias)
{
    __m128i codes = npu_load_half(stream + (nibbles ? k / 2 : k));
    if (nibbles)
        codes =
            _mm_and_si128(_mm_unpacklo_epi8(codes, _mm_srli_epi16(codes, 4)), _mm_set1_epi8(15));
    return _mm_xor_si128(codes, _mm_set1_epi8((char)bias));
}

static NPU_TARGET_AVX2 void widen_stream(uint32_t *packed, const npu_packing *packing,
                                         const uint8_t *stream, int32_t zero)
{
    const npu_packing how = *packing;
    bool nibbles = how.type == NPU_I4 || how.type == NPU_U4;
    if (!nibbles && how.type != NPU_I8 && how.type != NPU_U8) {
        (npu_dtype_is_low_bit(how.type) ? npu_widen_plainly : pack_stream)(packed, packing, stream,
                                                                           zero);
        return;
    }
    int32_t bias = how.type == NPU_I4 ? 8 : sign_bias(how.type);
    for (size_t k = 0; k < how.depth; k += 2 * (size_t)NPU_OCTET) {
        __m128i codes = load_codes(stream, k, nibbles, bias);
        __m256i values = _mm256_sub_epi16(_mm256_cvtepu8_epi16(codes),
                                          _mm256_set1_epi16((int16_t)(zero + bias)));
        if (how.form == NPU_FORM_QUAD) {
            _mm_storeu_si128((__m128i *)(packed + k / 4),
                             _mm_sub_epi8(codes, _mm_set1_epi8((char)(zero + bias))));
        } else if (how.form == NPU_FORM_PAIR) {
            npu_store_octet(packed + k / 2, values);
        } else {
            FOR_UNROLLED (high, 2) {
                __m256i whole = _mm256_cvtepi16_epi32(high ? _mm256_extracti128_si256(values, 1)
                                                           : _mm256_castsi256_si128(values));
                npu_store_octet(packed + k + high * NPU_OCTET,
                                how.form == NPU_FORM_INT
                                    ? whole
                                    : _mm256_castps_si256(_mm256_cvtepi32_ps(whole)));
            }
        }
    }
}

static NPU_TARGET_AVX2 void scale(const npu_scaling *work)
{
    const npu_scaling how = *work;
    for (size_t i = 0; i < how.count; i += NPU_OCTET) {
        __m256i parts = npu_load_octet(how.parts + i);
        __m256 sums = _mm256_fmadd_ps(
            how.is_float ? _mm256_castsi256_ps(parts) : _mm256_cvtepi32_ps(parts),
            _mm256_set1_ps(how.scale), _mm256_castsi256_ps(npu_load_octet(how.sums + i)));
        npu_store_octet(how.sums + i, npu_canonical_octet(_mm256_castps_si256(sums)));
    }
}

typedef struct {
    npu_form form;
    npu_dtype type;
    bool aligned;
    __m256i flip, zeros;
} dot_form;

/* For `octets` that are `apart` PEs from each other, and so have the same streams. A stream's last
 * word is filled out with zeros, so what follows an operand does no harm. */
static AVX2_INLINE void dot_tile(const npu_dots *dots, dot_form how, const uint32_t *stream,
                                 size_t pe, size_t apart, size_t octets, size_t columns)
{
    enum { MOST_OCTETS = 4 };
    bool splits = how.form != NPU_FORM_FLOAT || how.type != NPU_F32;
    uint32_t *home = dots->sums + pe;
    __m256i sums[NPU_DOT_COLUMNS][MOST_OCTETS];
    FOR_UNROLLED (c, columns)
        FOR_UNROLLED (o, octets)
            sums[c][o] = npu_load_sums(home + c * dots->column_pitch + o * apart, dots->clear);
    const uint32_t *end = stream + (size_t)dots->packing.words * NPU_PANEL;
    for (const uint32_t *row = dots->source.first + pe; stream < end; row += dots->source.pitch) {
        FOR_UNROLLED (part, 1 + (size_t)splits) {
            if (part && stream == end)
                break;
            FOR_UNROLLED (o, octets) {
                __m256i a = unaligned_words(row + o * apart, dots->source.pitch,
                                            how.aligned ? 0 : dots->source.byte);
                if (how.form == NPU_FORM_PAIR)
                    a = _mm256_xor_si256(a, how.flip);
                if (splits)
                    a = widen(a, (int)part, how.form, how.type, how.zeros);
                FOR_UNROLLED (c, columns)
                    sums[c][o] = npu_add_products(how.form, sums[c][o], a,
                                                  npu_load_octet(stream + c * dots->stream_pitch));
            }
            stream += NPU_PANEL;
        }
    }
    FOR_UNROLLED (c, columns)
        FOR_UNROLLED (o, octets)
            npu_store_sums(home + c * dots->column_pitch + o * apart, sums[c][o], how.form);
}

/* Several periods go together, so that a sum need not wait for the one before. */
static AVX2_INLINE void dot_columns(const npu_dots *dots, dot_form how, size_t columns)
{
    size_t together = columns == 1 ? 4 : 2, apart = (size_t)dots->period * NPU_OCTET;
    size_t end = (size_t)dots->source.octets * NPU_OCTET;
    for (size_t first = 0; first < end; first += together * apart) {
        for (uint32_t octet = 0; octet < dots->active; octet++) {
            const uint32_t *stream = dots->streams + npu_packed_at(octet, dots->packing.words);
            size_t pe = first + (size_t)octet * NPU_OCTET;
            if (pe + (together - 1) * apart < end)
                dot_tile(dots, how, stream, pe, apart, together, columns);
            else
                for (; pe < end; pe += apart)
                    dot_tile(dots, how, stream, pe, apart, 1, columns);
        }
    }
}

static AVX2_INLINE void dots_in(npu_dots dots, npu_form form, npu_dtype type, bool aligned)
{
    int32_t bias = form == NPU_FORM_PAIR ? sign_bias(type) : 0;
    dot_form how = {form, type, aligned, _mm256_set1_epi8((char)bias),
                    form == NPU_FORM_PAIR ? _mm256_set1_epi16((int16_t)(dots.source.zero + bias))
                                          : _mm256_set1_epi32(dots.source.zero)};
    if (dots.columns == NPU_DOT_COLUMNS) {
        dot_columns(&dots, how, NPU_DOT_COLUMNS);
        return;
    }
    for (; dots.columns--; dots.streams += dots.stream_pitch, dots.sums += dots.column_pitch)
        dot_columns(&dots, how, 1);
}

static NPU_TARGET_AVX2 void dots(const npu_dots *work)
{
    npu_dtype type = work->packing.type;
    if (type == NPU_F32)
        dots_in(*work, NPU_FORM_FLOAT, NPU_F32, true);
    else if (work->form == NPU_FORM_FLOAT)
        dots_in(*work, NPU_FORM_FLOAT, type == NPU_F16 ? NPU_F16 : NPU_BF16, false);
    else if (work->form == NPU_FORM_INT)
        dots_in(*work, NPU_FORM_INT, type, false);
    else if (work->source.byte)
        dots_in(*work, NPU_FORM_PAIR, type, false);
    else
        dots_in(*work, NPU_FORM_PAIR, type, true);
}

void npu_use_avx2_mac(npu_kernels *kernels)
{
    kernels->pack = pack;
    kernels->pack_stream = pack_stream;
    kernels->widen = widen_stream;
    kernels->scale = scale;
    kernels->dots = dots;
}

#endif
