#include "sim/arithmetic/lane_kernels.h"

#include <stdalign.h>

#include "sim/arithmetic/lane_math.h"
#include "sim/arithmetic/operations.h"
#include "sim/arithmetic/softfloat.h"

static NPU_ALWAYS_INLINE uint32_t insert(uint32_t word, uint32_t value, uint32_t mask, uint32_t bit)
{
    return (word & ~(mask << bit)) | (value & mask) << bit;
}

/* clang-format off */
#define SINGLE(name, value) INSTRUCTION(name, npu_single_result(value))
#define SA npu_bits_float(a)
#define SB npu_bits_float(b)
#define SC npu_bits_float(c)
/* A single has over twice a half's digits, so rounding through it changes nothing in these. */
#define HALF(name, value) INSTRUCTION(name, npu_half_result(value))
#define HA npu_half_source(a)
#define HB npu_half_source(b)
#define INSTRUCTION(name, result) KERNEL(NPU_OP_##name, result)
#define LOAD(name, result) KERNEL(NPU_OP_##name, (a >>= b, result))

#define ALL_KERNELS                                                                                \
    NPU_INTEGER_OPERATIONS(INSTRUCTION)                                                            \
    NPU_FLOAT_MOVES(INSTRUCTION)                                                                   \
    NPU_QUIET_COMPARISONS(INSTRUCTION, S, NPU_SINGLE)                                              \
    NPU_QUIET_COMPARISONS(INSTRUCTION, H, NPU_HALF)                                                \
    NPU_SIGNALING_COMPARISONS(INSTRUCTION, S, NPU_SINGLE)                                          \
    NPU_SIGNALING_COMPARISONS(INSTRUCTION, H, NPU_HALF)                                            \
    NPU_LOADS(LOAD)                                                                                \
    SINGLE(FADD_S, SA + SB)                                                                        \
    SINGLE(FSUB_S, SA - SB)                                                                        \
    SINGLE(FMUL_S, SA * SB)                                                                        \
    SINGLE(FDIV_S, SA / SB)                                                                        \
    SINGLE(FSQRT_S, sqrtf(SA))                                                                     \
    SINGLE(FMADD_S, fmaf(SA, SB, SC))                                                              \
    SINGLE(FMSUB_S, fmaf(SA, SB, -SC))                                                             \
    SINGLE(FNMSUB_S, fmaf(-SA, SB, SC))                                                            \
    SINGLE(FNMADD_S, fmaf(-SA, SB, -SC))                                                           \
    SINGLE(FCVT_S_W, (float)(int32_t)a)                                                            \
    SINGLE(FCVT_S_WU, (float)a)                                                                    \
    SINGLE(FLOG_S, npu_log(SA))                                                                    \
    SINGLE(FROUND_S, nearbyintf(SA))                                                               \
    HALF(FADD_H, HA + HB)                                                                          \
    HALF(FSUB_H, HA - HB)                                                                          \
    HALF(FMUL_H, HA * HB)                                                                          \
    HALF(FDIV_H, HA / HB)                                                                          \
    HALF(FSQRT_H, sqrtf(HA))                                                                       \
    INSTRUCTION(FMINM_S, npu_extreme_or_nan(NPU_SINGLE, a, b, false))                              \
    INSTRUCTION(FMAXM_S, npu_extreme_or_nan(NPU_SINGLE, a, b, true))                               \
    INSTRUCTION(FCVT_W_S, npu_truncate_to_int(nearbyintf(SA)))                                     \
    INSTRUCTION(FSQ_B, npu_round_to_code(SA, (int32_t)b, INT8_MIN, INT8_MAX))                           \
    INSTRUCTION(FSQ_BU, npu_round_to_code(SA, (int32_t)b, 0, UINT8_MAX))                                \
    KERNEL(NPU_KERNEL_SELECT, npu_select(c, a, b))                                                 \
    KERNEL(NPU_KERNEL_INSERT_BYTE, insert(a, b, 0xff, c))                                          \
    KERNEL(NPU_KERNEL_INSERT_HALF, insert(a, b, 0xffff, c))                                        \
    KERNEL(NPU_KERNEL_EXP_REST, npu_float_bits(npu_exp_rest(SA)))                                  \
    KERNEL(NPU_KERNEL_EXP_SERIES, npu_float_bits(npu_exp_series(SA)))                              \
    KERNEL(NPU_KERNEL_EXP_SCALE, npu_single_result(npu_exp_scale(SA, SB)))                         \
    KERNEL(NPU_KERNEL_TO_INT_RTZ, npu_truncate_to_int(SA))                                         \
    KERNEL(NPU_KERNEL_FROUND_RTZ, npu_single_result(truncf(SA)))                                   \
    KERNEL(NPU_KERNEL_FROUND_RDN, npu_single_result(floorf(SA)))                                   \
    KERNEL(NPU_KERNEL_FROUND_RUP, npu_single_result(ceilf(SA)))                                    \
    KERNEL(NPU_KERNEL_FROUND_RMM, npu_single_result(roundf(SA)))

/* x86 has instructions for these. */
#define HALF_CONVERSIONS SINGLE(FCVT_S_H, HA) HALF(FCVT_H_S, SA)

#ifdef __clang__
#define LANES_ARE_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed" /* a few operations have no vector form */
#else
#define LANES_ARE_INDEPENDENT _Pragma("GCC ivdep")
#endif

#define DEFINE_KERNEL(target, function, expression)                                                \
    target static void function(uint32_t *result, const npu_lane_source sources[3], size_t count)  \
    {                                                                                              \
        npu_lane_source x = sources[0], y = sources[1], z = sources[2];                            \
        for (const uint32_t *end = result + count; result < end; result += NPU_LANE_BLOCK) {       \
            LANES_ARE_INDEPENDENT                                                                  \
            for (int i = 0; i < NPU_LANE_BLOCK; i++) {                                             \
                __attribute__((unused)) uint32_t a = x.words[i], b = y.words[i], c = z.words[i];   \
                result[i] = expression;                                                            \
            }                                                                                      \
            x.words += x.step;                                                                     \
            y.words += y.step;                                                                     \
            z.words += z.step;                                                                     \
        }                                                                                          \
    }
/* clang-format on */

/* As one chain of operations for each lane, exp would keep the host waiting for results. */
static void exp_in_steps(npu_lane_kernel *const *kernels, uint32_t *result, npu_lane_source x,
                         size_t count)
{
    enum { CHUNK = 64 * NPU_LANE_BLOCK };
    alignas(64) uint32_t words[CHUNK];
    npu_lane_source step = {words, NPU_LANE_BLOCK};
    for (size_t done = 0; done < count; done += CHUNK) {
        npu_lane_source part = {x.words + done / NPU_LANE_BLOCK * x.step, x.step};
        size_t size = count - done < CHUNK ? count - done : CHUNK;
        kernels[NPU_KERNEL_EXP_REST](words, (npu_lane_source[]){part, part, part}, size);
        kernels[NPU_KERNEL_EXP_SERIES](words, (npu_lane_source[]){step, step, step}, size);
        kernels[NPU_KERNEL_EXP_SCALE](result + done, (npu_lane_source[]){part, step, step}, size);
    }
}

#define DEFINE_EXP(function, host)                                                                 \
    static void function(uint32_t *result, const npu_lane_source sources[3], size_t count)         \
    {                                                                                              \
        exp_in_steps(npu_lane_kernels(host), result, sources[0], count);                           \
    }

#define KERNEL(number, expression) DEFINE_KERNEL(, portable_##number, expression)
ALL_KERNELS
HALF_CONVERSIONS
#undef KERNEL
#define KERNEL(number, expression) [number] = portable_##number,
DEFINE_EXP(portable_exp, NPU_HOST_PORTABLE)
static npu_lane_kernel *const portable_kernels[NPU_KERNELS] = {[NPU_OP_FEXP_S] = portable_exp,
                                                               ALL_KERNELS HALF_CONVERSIONS};
#undef KERNEL

#if NPU_HOST_X86
#include <immintrin.h>

NPU_TARGET_AVX2 static void x86_from_half(uint32_t *result, const npu_lane_source sources[3],
                                          size_t count)
{
    npu_lane_source x = sources[0];
    __m256i low = _mm256_set1_epi32(UINT16_MAX), box = _mm256_set1_epi32((int)npu_box(NPU_HALF, 0));
    __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32((int)npu_canonical_nan(NPU_SINGLE)));
    for (size_t at = 0; at < count; at += NPU_LANE_BLOCK, x.words += x.step) {
        for (size_t i = 0; i < NPU_LANE_BLOCK; i += 8) {
            __m256i words = _mm256_loadu_si256((const void *)(x.words + i));
            __m256i halves = _mm256_and_si256(words, low);
            __m256 values = _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(halves),
                                                             _mm256_extracti128_si256(halves, 1)));
            __m256 boxed =
                _mm256_castsi256_ps(_mm256_cmpeq_epi32(_mm256_and_si256(words, box), box));
            __m256 numbers = _mm256_and_ps(boxed, _mm256_cmp_ps(values, values, _CMP_ORD_Q));
            _mm256_storeu_ps((float *)(result + at + i), _mm256_blendv_ps(nan, values, numbers));
        }
    }
}

NPU_TARGET_AVX2 static void x86_to_half(uint32_t *result, const npu_lane_source sources[3],
                                        size_t count)
{
    npu_lane_source x = sources[0];
    __m256i box = _mm256_set1_epi32((int)npu_box(NPU_HALF, 0));
    __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32((int)npu_canonical_nan(NPU_SINGLE)));
    for (size_t at = 0; at < count; at += NPU_LANE_BLOCK, x.words += x.step) {
        for (size_t i = 0; i < NPU_LANE_BLOCK; i += 8) {
            __m256 values = _mm256_loadu_ps((const float *)(x.words + i));
            values = _mm256_blendv_ps(nan, values, _mm256_cmp_ps(values, values, _CMP_ORD_Q));
            __m256i halves =
                _mm256_cvtepu16_epi32(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
            _mm256_storeu_si256((void *)(result + at + i), _mm256_or_si256(halves, box));
        }
    }
}

#define X86_CONVERSIONS [NPU_OP_FCVT_S_H] = x86_from_half, [NPU_OP_FCVT_H_S] = x86_to_half
#define KERNEL(number, expression)                                                                 \
    DEFINE_KERNEL(NPU_TARGET_AVX2, avx2_##number, expression)                                      \
    DEFINE_KERNEL(NPU_TARGET_AVX512, avx512_##number, expression)
ALL_KERNELS
#undef KERNEL
#define KERNEL(number, expression) [number] = avx2_##number,
DEFINE_EXP(avx2_exp, NPU_HOST_AVX2)
static npu_lane_kernel *const avx2_kernels[NPU_KERNELS] = {
    [NPU_OP_FEXP_S] = avx2_exp, X86_CONVERSIONS, ALL_KERNELS};
#undef KERNEL
#define KERNEL(number, expression) [number] = avx512_##number,
DEFINE_EXP(avx512_exp, NPU_HOST_AVX512)
static npu_lane_kernel *const avx512_kernels[NPU_KERNELS] = {
    [NPU_OP_FEXP_S] = avx512_exp, X86_CONVERSIONS, ALL_KERNELS};
#undef KERNEL
#endif

npu_lane_kernel *const *npu_lane_kernels(npu_host_kernels host)
{
    switch (host) {
#if NPU_HOST_X86
    case NPU_HOST_AVX2: return avx2_kernels;
    case NPU_HOST_AVX512: return avx512_kernels;
#endif
    default: return portable_kernels;
    }
}

npu_lane_kernel *npu_lane_kernel_for(npu_lane_kernel *const *kernels, npu_op op,
                                     npu_rounding rounding)
{
    if (rounding == NPU_RNE || op == NPU_OP_FCVT_S_H)
        return kernels[op];
    if (op == NPU_OP_FROUND_S)
        return kernels[NPU_KERNEL_FROUND_RTZ + (rounding - NPU_RTZ)];
    return op == NPU_OP_FCVT_W_S && rounding == NPU_RTZ ? kernels[NPU_KERNEL_TO_INT_RTZ] : NULL;
}

void npu_lanes_calculate(npu_lane_kernel *const *kernels, const npu_insn *insn,
                         npu_rounding rounding, uint32_t *result, const npu_lane_source sources[3],
                         size_t count)
{
    alignas(64) uint32_t immediate[NPU_LANE_BLOCK];
    npu_op op = npu_register_form(insn->op);
    npu_lane_source used[3] = {sources[0], sources[1], sources[2]};
    if (op != insn->op)
        used[1] = npu_same_in_all(immediate, (uint32_t)insn->imm);
    npu_lane_kernel *kernel = npu_lane_kernel_for(kernels, op, rounding);
    if (kernel) {
        kernel(result, used, count);
        return;
    }
    npu_float_state state = {.rounding = rounding};
    for (uint32_t pe = 0; pe < count; pe++)
        result[pe] = npu_softfloat(op, npu_lane_value(used[0], pe), npu_lane_value(used[1], pe),
                                   npu_lane_value(used[2], pe), &state);
}
