/* MACs with AVX2. Bytes are widened first, because vpmaddubsw saturates. */
#include "base/low_bit.h"
#include "sim/host/avx2.h"

#if NPU_HOST_X86

enum { TILE_COLUMNS = 4 };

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

/* In assembly because GCC 12 copies and spills accumulators around the intrinsics. */
static AVX2_INLINE __m256i step(npu_form form, __m256i sums, __m256i a, __m256i b)
{
    if (form == NPU_FORM_FLOAT) {
        __asm__("vfmadd231ps %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
        return sums;
    }
    __m256i products = form == NPU_FORM_PAIR ? _mm256_madd_epi16(a, b) : _mm256_mullo_epi32(a, b);
    __asm__("vpaddd %1, %0, %0" : "+x"(sums) : "x"(products));
    return sums;
}

static AVX2_INLINE __m256i load_sums(const uint32_t *from, bool clear)
{
    return clear ? _mm256_setzero_si256() : npu_load_octet(from);
}

static AVX2_INLINE void store_sums(uint32_t *to, __m256i sums, npu_form form)
{
    npu_store_octet(to, form == NPU_FORM_FLOAT ? npu_canonical_octet(sums) : sums);
}

static AVX2_INLINE void tile(const npu_gemm *gemm, npu_form form, uint32_t first_octet,
                             size_t octets, uint32_t first_column)
{
    uint32_t *const *homes = gemm->sums + first_octet;
    const size_t *offsets = gemm->offsets + first_column;
    const uint8_t *const *streams = gemm->streams + first_column;
    __m256i sums[TILE_COLUMNS][2];
    FOR_UNROLLED (c, TILE_COLUMNS)
        FOR_UNROLLED (o, octets)
            sums[c][o] = load_sums(homes[o] + offsets[c], gemm->clear);
    const uint32_t *a = gemm->packed + npu_packed_at(first_octet, gemm->words);
    size_t k = 0;
    do {
        __m256i lanes[2] = {npu_load_octet(a), npu_load_octet(a + (octets - 1) * NPU_OCTET)};
        /* Loaded once, and not by each multiply. */
        __asm__("" : "+x"(lanes[0]), "+x"(lanes[1]));
        FOR_UNROLLED (c, TILE_COLUMNS) {
            __m256i b = _mm256_set1_epi32((int)npu_load_word(streams[c] + 4 * k));
            FOR_UNROLLED (o, octets)
                sums[c][o] = step(form, sums[c][o], lanes[o], b);
        }
        a += NPU_PANEL;
    } while (++k < gemm->words);
    FOR_UNROLLED (c, TILE_COLUMNS)
        FOR_UNROLLED (o, octets)
            store_sums(homes[o] + offsets[c], sums[c][o], form);
}

static AVX2_INLINE void gemm_in(const npu_gemm *gemm, npu_form form)
{
    for (uint32_t octet = 0; octet < gemm->octets; octet += 2) {
        for (uint32_t column = 0; column < gemm->columns; column += TILE_COLUMNS) {
            if (octet + 1 < gemm->octets)
                tile(gemm, form, octet, 2, column);
            else
                tile(gemm, form, octet, 1, column);
        }
    }
}

static NPU_TARGET_AVX2 void gemm(const npu_gemm *work)
{
    NPU_FOR_FORM(gemm_in, work);
}

/* A stream's last word is filled out with zeros, so what follows an operand does no harm. */
static AVX2_INLINE void dots_in(const npu_dots dots, npu_form form, npu_dtype type, bool aligned)
{
    const npu_pack_source source = dots.source;
    uint32_t words = dots.packing.words;
    int32_t bias = form == NPU_FORM_PAIR ? sign_bias(type) : 0;
    __m256i flip = _mm256_set1_epi8((char)bias);
    __m256i zeros = form == NPU_FORM_PAIR ? _mm256_set1_epi16((int16_t)(source.zero + bias))
                                          : _mm256_set1_epi32(source.zero);
    for (uint32_t octet = 0; octet < source.octets; octet++) {
        uint32_t *home = dots.sums + (size_t)octet * NPU_OCTET;
        const uint32_t *row = source.first + (size_t)octet * NPU_OCTET;
        const uint32_t *stream =
            dots.streams + npu_packed_at((dots.first_octet + octet) & dots.octet_mask, words);
        const uint32_t *end = stream + (size_t)words * NPU_PANEL;
        __m256i sums = load_sums(home, dots.clear);
        for (; stream < end; row += source.pitch) {
            __m256i operands = unaligned_words(row, source.pitch, aligned ? 0 : source.byte);
            if (form == NPU_FORM_PAIR)
                operands = _mm256_xor_si256(operands, flip);
            bool splits = form != NPU_FORM_FLOAT || type != NPU_F32;
            sums = step(form, sums, splits ? widen(operands, 0, form, type, zeros) : operands,
                        npu_load_octet(stream));
            stream += NPU_PANEL;
            if (!splits || stream == end)
                continue;
            sums = step(form, sums, widen(operands, 1, form, type, zeros), npu_load_octet(stream));
            stream += NPU_PANEL;
        }
        store_sums(home, sums, form);
    }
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
    kernels->gemm = gemm;
    kernels->dots = dots;
}

#endif
