#include "compiler/ir/seeded.h"

#include "base/low_bit.h"
#include "base/math.h"
#include "base/simd.h"

/* Output `index` of the SplitMix64 generator. */
static uint64_t draw(uint64_t seed, uint64_t index)
{
    uint64_t z = seed + (index + 1) * 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

/* Maps each byte onto [low, low + range), four at a time in 16-bit lanes. Rounding to the middle
 * keeps the mean of a symmetric range at zero. */
static uint64_t scale_bytes(uint64_t bits, uint64_t range, uint8_t low)
{
    const uint64_t ones = 0x0001000100010001u, mask = 0xff * ones;
    uint64_t even = ((bits & mask) * range + range / 2 * ones) >> 8 & mask;
    uint64_t odd = ((bits >> 8 & mask) * range + range / 2 * ones) >> 8 & mask;
    return ((even + low * ones) & mask) | ((odd + low * ones) & mask) << 8;
}

/* One draw makes eight elements. */
static void fill_bytes(uint8_t *to, const npu_seeded *values, uint64_t stream, uint64_t first,
                       uint64_t count)
{
    uint64_t range = (uint64_t)(values->high - values->low) + 1;
    uint8_t low = (uint8_t)(int)values->low;
    for (uint64_t at = first, end = first + count; at < end;) {
        uint64_t word = scale_bytes(draw(stream, at / 8), range, low);
        if (at % 8 == 0 && end - at >= 8) {
            memcpy(to + (at - first), &word, 8);
            at += 8;
        } else {
            to[at - first] = (uint8_t)(word >> at % 8 * 8);
            at++;
        }
    }
}

static NPU_ALWAYS_INLINE double unit_of(uint32_t random)
{
    return ((double)random + 0.5) * 0x1p-32;
}

static NPU_ALWAYS_INLINE double real_of(const npu_seeded *values, uint32_t random)
{
    return values->low + unit_of(random) * (values->high - values->low);
}

static inline uint64_t element_bits(const npu_seeded *values, uint32_t random)
{
    double real = real_of(values, random);
    uint64_t bits;
    switch (values->type) {
    case NPU_F32: return npu_float_bits((float)real);
    case NPU_F16: return npu_float_to_f16((float)real);
    case NPU_BF16: return npu_float_to_bf16((float)real);
    case NPU_F64: memcpy(&bits, &real, sizeof bits); return bits;
    default: break;
    }
    if (!npu_dtype_is_low_bit(values->type))
        return (uint64_t)(int64_t)values->low +
               (uint64_t)(unit_of(random) * (values->high - values->low + 1));
    uint8_t code;
    npu_float_to_code(&code, (float)real, values->type);
    return code;
}

/* One draw makes two elements. Inlined for each width. */
static inline void fill_words(uint8_t *to, const npu_seeded *values, uint64_t stream,
                              uint64_t first, uint64_t count, size_t width)
{
    const npu_seeded kept = *values; /* which the stores cannot change */
    for (uint64_t at = first, end = first + count; at < end;) {
        uint64_t pair = draw(stream, at / 2) >> at % 2 * 32;
        do {
            uint64_t bits = element_bits(&kept, (uint32_t)pair);
            memcpy(to + (at - first) * width, &bits, width);
            pair >>= 32;
        } while (++at % 2 && at < end);
    }
}

enum { BATCH = 64 };

/* The same floats, for whole batches from an even element on. */
NPU_VECTORIZED(fill_floats,
               (uint8_t * to, npu_seeded values, uint64_t stream, uint64_t first, uint64_t count),
               (to, values, stream, first, count))
{
    for (uint64_t done = 0; done < count; done += BATCH) {
        uint32_t randoms[BATCH];
        float reals[BATCH];
#pragma GCC unroll 4
        for (size_t i = 0; i < BATCH / 2; i++)
            memcpy(randoms + 2 * i, &(uint64_t){draw(stream, (first + done) / 2 + i)}, 8);
        for (size_t i = 0; i < BATCH; i++)
            reals[i] = (float)real_of(&values, randoms[i]);
        if (values.type == NPU_F32)
            memcpy(to + done * sizeof(float), reals, sizeof reals);
        else
            for (size_t i = 0; i < BATCH; i++)
                memcpy(to + (done + i) * 2,
                       &(uint16_t){(values.type == NPU_F16 ? npu_float_to_f16
                                                           : npu_float_to_bf16)(reals[i])},
                       2);
    }
}

void npu_seeded_fill(void *elements, const npu_seeded *values, int64_t first, int64_t count)
{
    /* Neighbouring seeds must not give shifted copies of one stream. */
    uint64_t stream = draw(values->seed, 0);
    if (first % 2 == 0 &&
        (values->type == NPU_F32 || values->type == NPU_F16 || values->type == NPU_BF16)) {
        int64_t batched = count / BATCH * BATCH;
        fill_floats(elements, *values, stream, first, batched);
        elements = (uint8_t *)elements + batched * npu_dtype_bytes(values->type);
        first += batched;
        count -= batched;
    }
    switch (npu_dtype_bytes(values->type)) {
    case 1:
        if (npu_dtype_is_float(values->type))
            fill_words(elements, values, stream, first, count, 1);
        else
            fill_bytes(elements, values, stream, first, count);
        break;
    case 2: fill_words(elements, values, stream, first, count, 2); break;
    case 4: fill_words(elements, values, stream, first, count, 4); break;
    default: fill_words(elements, values, stream, first, count, 8); break;
    }
}
