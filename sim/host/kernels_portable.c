/* The plain version of each kernel, which runs on every host. */
#include <math.h>

#include "sim/host/kernels.h"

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

/* Copies a part between a PE's words and `run`, whose words are `run_stride` bytes apart. */
static NPU_ALWAYS_INLINE void move_part(const npu_items *items, uint32_t pe,
                                        const npu_item_part *part, uint8_t *run,
                                        ptrdiff_t run_stride, bool drain)
{
    uint32_t *word = items->rows + part->row + (pe - items->first_pe);
    uint8_t *bytes = (uint8_t *)word + part->byte;
    uint8_t *to = drain ? run : bytes, *from = drain ? bytes : run;
    if (part->size >= 4)
        for (uint32_t k = 0; k < part->size / 4; k++, run += run_stride)
            memcpy(drain ? run : (void *)(word + items->word_rows[k]),
                   drain ? (void *)(word + items->word_rows[k]) : run, 4);
    else if (part->size == 1)
        *to = *from;
    else
        npu_copy_strided(to, 0, from, 0, part->size, 1);
}

static NPU_ALWAYS_INLINE void move_octet(const npu_items *items, uint32_t first_pe, bool drain)
{
    npu_place places[NPU_OCTET];
    bool active[NPU_OCTET];
    for (uint32_t i = 0; i < NPU_OCTET; i++)
        active[i] = npu_item_place(&places[i], items, first_pe + i);
    uint32_t pad = items->pad;
    for (const npu_item_part *part = items->parts; part < items->parts_end; part++) {
        for (uint32_t i = 0, pe = first_pe; i < NPU_OCTET; i++, pe++) {
            if (!active[i])
                continue;
            uint32_t offset = places[i].offset + part->place.offset;
            if ((!items->shifts || items->found[pe]) && npu_part_exists(items, &places[i], part))
                move_part(items, pe, part,
                          items->ocm + (offset + (items->shifts ? items->shifts[pe] : 0)), 4,
                          drain);
            else if (!drain)
                move_part(items, pe, part, (uint8_t *)&pad + part->byte, 0, false);
        }
    }
}

static void fill(const npu_items *shared)
{
    const npu_items items = *shared;
    for (uint32_t pe = items.first_pe; pe < items.end_pe; pe += NPU_OCTET)
        move_octet(&items, pe, false);
}

static void drain(const npu_items *shared)
{
    const npu_items items = *shared;
    for (uint32_t pe = items.first_pe; pe < items.end_pe; pe += NPU_OCTET)
        move_octet(&items, pe, true);
}

static void fill_strip(const npu_strip *shared)
{
    npu_strip strip = *shared;
    uint32_t *words;
    uint8_t *bytes;
    for (uint32_t count; (count = npu_strip_take(&strip, &words, &bytes));)
        npu_copy_strided((uint8_t *)words + strip.byte, 4, bytes, strip.same ? 0 : strip.size,
                         strip.size, count);
}

static void drain_strip(const npu_strip *shared)
{
    npu_strip strip = *shared;
    uint32_t *words;
    uint8_t *bytes;
    for (uint32_t count; (count = npu_strip_take(&strip, &words, &bytes));)
        npu_copy_strided(bytes, strip.size, (uint8_t *)words + strip.byte, 4, strip.size, count);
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

static NPU_ALWAYS_INLINE void dot_octet(const npu_dots *dots, npu_form form, size_t octet)
{
    enum { CHUNK = 64 }; /* elements packed at once: whole words of the LRM, and packed ones */
    uint32_t in_word = form == NPU_FORM_PAIR ? 2 : 1;
    size_t size = (size_t)npu_dtype_bytes(dots->packing.type);
    uint32_t packed[CHUNK * NPU_PANEL];
    npu_packing how = dots->packing;
    npu_pack_source source = dots->source;
    source.octets = 1;
    const uint32_t *streams =
        dots->streams + npu_packed_at((uint32_t)octet % dots->period, dots->packing.words);
    for (size_t k = 0; k < dots->packing.depth; k += CHUNK) {
        how.depth = (uint32_t)npu_min(CHUNK, dots->packing.depth - (uint32_t)k);
        how.words = (uint32_t)npu_ceil_div(how.depth, in_word);
        source.first = dots->source.first + octet * NPU_OCTET + k * size / 4 * source.pitch;
        pack(packed, &how, &source);
        for (size_t c = 0; c < dots->columns; c++)
            add_products(
                form, dots->sums + c * dots->column_pitch + octet * NPU_OCTET, dots->clear && !k,
                packed,
                (const uint8_t *)(streams + c * dots->stream_pitch + k / in_word * NPU_PANEL),
                NPU_PANEL * sizeof(uint32_t), 4, how.words);
    }
}

static NPU_ALWAYS_INLINE void dots_in(const npu_dots *dots, npu_form form)
{
    for (size_t octet = 0; octet < dots->source.octets; octet++)
        if (octet % dots->period < dots->active)
            dot_octet(dots, form, octet);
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
    for (uint32_t i = 0; i < row->count; i++) {
        for (uint32_t pe = 0; pe < row->end_pe; pe++) {
            uint32_t group = npu_field_of(row->group, pe);
            uint32_t bits = requantize(row->how, row->sums[i][pe], row->biases[i][group],
                                       row->scales[i][group]);
            memcpy((uint8_t *)&row->results[pe] + row->byte + i * size, &bits, size);
        }
    }
}

const npu_kernels npu_portable_kernels = {
    .fill = fill,
    .drain = drain,
    .fill_strip = fill_strip,
    .drain_strip = drain_strip,
    .pack = pack,
    .pack_stream = pack_stream,
    .widen = npu_widen_plainly,
    .gemm = gemm,
    .dots = dots,
    .vectors = npu_vectors_plainly,
    .scale = npu_scale_plainly,
    .requant = requant,
};
