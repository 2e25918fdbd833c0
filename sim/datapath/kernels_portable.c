/* The plain version of each kernel, which runs on every host. */
#include <math.h>

#include "sim/datapath/kernels.h"

static NPU_ALWAYS_INLINE void copy_elements(uint8_t *to, ptrdiff_t to_stride, const uint8_t *from,
                                            ptrdiff_t from_stride, size_t size, uint32_t count)
{
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

void npu_copy_strided(uint8_t *to, ptrdiff_t to_stride, const uint8_t *from, ptrdiff_t from_stride,
                      size_t size, uint32_t count)
{
    switch (size) {
    case 1: copy_elements(to, to_stride, from, from_stride, 1, count); break;
    case 2: copy_elements(to, to_stride, from, from_stride, 2, count); break;
    case 3: copy_elements(to, to_stride, from, from_stride, 3, count); break;
    case 4: copy_elements(to, to_stride, from, from_stride, 4, count); break;
    default: copy_elements(to, to_stride, from, from_stride, size, count);
    }
}

static void strip_to_words(const npu_strip *strip)
{
    npu_copy_strided((uint8_t *)strip->words + strip->byte, 4, strip->bytes, strip->stride,
                     strip->size, strip->count);
}

static void strip_to_bytes(const npu_strip *strip)
{
    npu_copy_strided(strip->bytes, strip->stride, (uint8_t *)strip->words + strip->byte, 4,
                     strip->size, strip->count);
}

static uint8_t *woven_bytes(const npu_weave *weave, size_t thread)
{
    return (uint8_t *)(weave->rows + thread / 4 * weave->pitch) + thread % 4;
}

static void weave_to_rows(const npu_weave *weave)
{
    for (uint32_t i = 0; i < 4 * weave->words; i++)
        copy_elements(woven_bytes(weave, i), 4, weave->threads[i], 1, 1, weave->count);
}

static void weave_to_threads(const npu_weave *weave)
{
    for (uint32_t i = 0; i < 4 * weave->words; i++)
        copy_elements(weave->threads[i], 1, woven_bytes(weave, i), 4, 1, weave->count);
}

static void block_to_rows(const npu_block *block)
{
    for (int pe = 0; pe < NPU_OCTET; pe++)
        copy_elements((uint8_t *)(block->rows + pe), 4 * (ptrdiff_t)block->pitch, block->runs[pe],
                      4, 4, block->words);
}

static void block_to_runs(const npu_block *block)
{
    for (int pe = 0; pe < NPU_OCTET; pe++)
        copy_elements(block->runs[pe], 4, (uint8_t *)(block->rows + pe),
                      4 * (ptrdiff_t)block->pitch, 4, block->words);
}

/* An element less its zero point, or the bits of its value as a float. */
static inline uint32_t widen(const uint8_t *element, npu_dtype type, int32_t zero)
{
    if (type == NPU_F32)
        return npu_load_word(element);
    if (type != NPU_F16 && type != NPU_BF16)
        return (uint32_t)(npu_narrow_integer(element, type) - zero);
    uint16_t bits = (uint16_t)npu_narrow_integer(element, NPU_U16);
    return npu_float_bits(type == NPU_F16 ? npu_f16_to_float(bits) : npu_bf16_to_float(bits));
}

static inline void put_element(uint32_t *packed, size_t pitch, npu_form form, uint32_t k,
                               uint32_t value)
{
    if (form != NPU_FORM_PAIR)
        packed[k * pitch] = value;
    else if (k % 2 == 0)
        packed[k / 2 * pitch] = value & 0xffff;
    else
        packed[k / 2 * pitch] |= value << 16;
}

static void pack(uint32_t *packed, const npu_packing *packing, const npu_pack_source *source)
{
    const npu_packing how = *packing;
    uint32_t size = (uint32_t)npu_dtype_bytes(how.type);
    for (uint32_t pe = 0; pe < source->octets * NPU_OCTET; pe++) {
        uint32_t *lane = packed + npu_packed_at(pe / NPU_OCTET, how.words) + pe % NPU_OCTET;
        int32_t zero = source->zeros ? source->zeros[pe] : source->zero;
        for (uint32_t k = 0, byte = source->byte; k < how.depth; k++, byte += size) {
            const uint8_t *word = (const uint8_t *)&source->first[byte / 4 * source->pitch + pe];
            put_element(lane, NPU_PANEL, how.form, k, widen(word + byte % 4, how.type, zero));
        }
    }
}

static void pack_stream(uint32_t *packed, const npu_packing *packing, const uint8_t *stream,
                        int32_t zero)
{
    const npu_packing how = *packing;
    size_t size = (size_t)npu_dtype_bytes(how.type);
    for (uint32_t k = 0; k < how.depth; k++)
        put_element(packed, 1, how.form, k, widen(stream + k * size, how.type, zero));
}

static NPU_ALWAYS_INLINE uint32_t step(npu_form form, uint32_t sum, uint32_t a, uint32_t b)
{
    if (form == NPU_FORM_PAIR)
        return sum + (uint32_t)((int16_t)a * (int16_t)b) +
               (uint32_t)((int16_t)(a >> 16) * (int16_t)(b >> 16));
    if (form == NPU_FORM_INT)
        return sum + a * b;
    float result = fmaf(npu_bits_float(a), npu_bits_float(b), npu_bits_float(sum));
    return isnan(result) ? NPU_CANONICAL_NAN : npu_float_bits(result);
}

/* Word k of a lane's second operand is `k * word_stride + lane * lane_stride` bytes into `b`. */
static NPU_ALWAYS_INLINE void add_products(npu_form form, uint32_t *sums, bool clear,
                                           const uint32_t *a, const uint8_t *b, size_t word_stride,
                                           size_t lane_stride, uint32_t words)
{
    uint32_t totals[NPU_OCTET] = {0};
    if (!clear)
        memcpy(totals, sums, sizeof totals);
    for (uint32_t k = 0; k < words; k++, a += NPU_PANEL, b += word_stride)
        for (size_t lane = 0; lane < NPU_OCTET; lane++)
            totals[lane] = step(form, totals[lane], a[lane], npu_load_word(b + lane * lane_stride));
    memcpy(sums, totals, sizeof totals);
}

static NPU_ALWAYS_INLINE void gemm_in(const npu_gemm *gemm, npu_form form)
{
    for (uint32_t octet = 0; octet < gemm->octets; octet++)
        for (uint32_t c = 0; c < gemm->columns; c++)
            add_products(form, gemm->sums[octet] + gemm->offsets[c], gemm->clear,
                         gemm->packed + npu_packed_at(octet, gemm->words), gemm->streams[c], 4, 0,
                         gemm->words);
}

static void gemm(const npu_gemm *work)
{
    NPU_FOR_FORM(gemm_in, work);
}

static NPU_ALWAYS_INLINE void dots_in(const npu_dots *dots, npu_form form)
{
    for (uint32_t octet = 0; octet < dots->octets; octet++) {
        size_t at = npu_packed_at(octet, dots->words);
        add_products(form, dots->sums + (size_t)octet * NPU_OCTET, dots->clear, dots->left + at,
                     (const uint8_t *)(dots->right + at), NPU_PANEL * sizeof(uint32_t), 4,
                     dots->words);
    }
}

static void dots(const npu_dots *work)
{
    NPU_FOR_FORM(dots_in, work);
}

static uint32_t requantize(const npu_requant_descriptor *how, uint32_t sum, uint32_t bias,
                           uint32_t scale)
{
    if (how->out_type == NPU_I32)
        return sum + bias;
    float x = how->float_accumulators ? npu_bits_float(sum) + npu_bits_float(bias)
                                      : (float)(int32_t)(sum + bias);
    x *= npu_bits_float(scale);
    x = x < how->min ? how->min : x;
    x = x > how->max ? how->max : x;
    switch (how->out_type) {
    case NPU_F32: return isnan(x) ? NPU_CANONICAL_NAN : npu_float_bits(x);
    case NPU_F16: return npu_float_to_f16(x);
    case NPU_BF16: return npu_float_to_bf16(x);
    default: break;
    }
    float lowest = (float)(npu_dtype_min(how->out_type) - how->out_zero);
    float highest = (float)(npu_dtype_max(how->out_type) - how->out_zero);
    x = x > lowest ? x : lowest;
    return (uint32_t)((int32_t)rintf(x < highest ? x : highest) + how->out_zero);
}

static void requant(const npu_requant_row *row)
{
    size_t size = (size_t)npu_dtype_bytes(row->how->out_type);
    for (uint32_t pe = 0; pe < row->octets * NPU_OCTET; pe++) {
        uint32_t group = npu_field_of(row->group, pe);
        uint32_t bits = requantize(row->how, row->sums[pe], row->biases[group], row->scales[group]);
        memcpy((uint8_t *)&row->results[pe] + row->byte, &bits, size);
    }
}

const npu_kernels npu_portable_kernels = {
    .strip_to_words = strip_to_words,
    .strip_to_bytes = strip_to_bytes,
    .weave_to_rows = weave_to_rows,
    .weave_to_threads = weave_to_threads,
    .block_to_rows = block_to_rows,
    .block_to_runs = block_to_runs,
    .pack = pack,
    .pack_stream = pack_stream,
    .gemm = gemm,
    .dots = dots,
    .requant = requant,
};
