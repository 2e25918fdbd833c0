/* The plain kernels for a MAC's narrower streams and block scales. */
#include <math.h>

#include "base/low_bit.h"
#include "sim/host/kernels.h"

int32_t npu_stream_integer(const uint8_t *run, npu_dtype type, uint32_t k)
{
    if (!npu_dtype_is_low_bit(type))
        return npu_narrow_integer(run + (type == NPU_U16 || type == NPU_I16 ? 2 * k : k), type);
    return (int8_t)npu_packed_code(run, type == NPU_U4 || type == NPU_I4 ? 4 : 2,
                                   npu_dtype_holder(type) == NPU_I8, k);
}

float npu_stream_float(const uint8_t *run, npu_dtype type, uint32_t k)
{
    switch (type) {
    case NPU_F32: return npu_bits_float(npu_load_word(run + (size_t)4 * k));
    case NPU_F16: return npu_f16_to_float((uint16_t)npu_stream_integer(run, NPU_U16, k));
    case NPU_BF16: return npu_bf16_to_float((uint16_t)npu_stream_integer(run, NPU_U16, k));
    default: return npu_code_to_float(npu_packed_code(run, npu_dtype_bits(type), false, k), type);
    }
}

/* As a float, or as an integer. */
static uint32_t widened(const uint8_t *run, npu_dtype type, uint32_t k, int32_t zero, bool as_float)
{
    if (npu_dtype_is_float(type))
        return npu_float_bits(npu_stream_float(run, type, k));
    int32_t value = npu_stream_integer(run, type, k) - zero;
    return as_float ? npu_float_bits((float)value) : (uint32_t)value;
}

void npu_widen_plainly(uint32_t *packed, const npu_packing *packing, const uint8_t *stream,
                       int32_t zero)
{
    const npu_packing how = *packing;
    size_t size = (size_t)4 / npu_form_elements(how.form);
    packed[how.words - 1] = 0;
    for (uint32_t k = 0; k < how.depth; k++) {
        uint32_t value = widened(stream, how.type, k, zero, how.form == NPU_FORM_FLOAT);
        memcpy((uint8_t *)packed + k * size, &value, size);
    }
}

static uint32_t canonical(float value)
{
    return isnan(value) ? NPU_CANONICAL_NAN : npu_float_bits(value);
}

static uint32_t scaled(uint32_t sum, uint32_t part, bool is_float, float scale)
{
    return canonical(
        fmaf(is_float ? npu_bits_float(part) : (float)(int32_t)part, scale, npu_bits_float(sum)));
}

static uint32_t add_block(const npu_vectors *work, uint32_t column, uint32_t block, uint32_t sum)
{
    const npu_mac_descriptor *mac = work->mac;
    bool is_float = npu_dtype_is_float(mac->lrm_type);
    int32_t zero = npu_block_zero(mac, work->runs[NPU_MAC_ZEROS][column], block);
    uint32_t length = npu_mac_block(mac);
    for (uint32_t k = block * length; k < (block + 1) * length; k++) {
        uint32_t a = work->operand[k];
        uint32_t b =
            widened(work->runs[NPU_MAC_STREAM][column], mac->stream_type, k, zero, is_float);
        sum = is_float ? canonical(fmaf(npu_bits_float(a), npu_bits_float(b), npu_bits_float(sum)))
                       : sum + a * b;
    }
    return sum;
}

void npu_vectors_plainly(npu_vectors *work)
{
    const npu_mac_descriptor *mac = work->mac;
    for (uint32_t c = 0; c < work->columns; c++) {
        if (!mac->scale_type)
            work->sums[c] = add_block(work, c, 0, work->sums[c]);
        for (uint32_t b = 0; mac->scale_type && b < mac->depth / mac->block; b++)
            work->sums[c] =
                scaled(work->sums[c], add_block(work, c, b, 0), npu_dtype_is_float(mac->lrm_type),
                       npu_stream_float(work->runs[NPU_MAC_SCALES][c], mac->scale_type, b));
    }
}

void npu_scale_plainly(const npu_scaling *work)
{
    for (size_t i = 0; i < work->count; i++)
        work->sums[i] = scaled(work->sums[i], work->parts[i], work->is_float, work->scale);
}
