#include "compiler/ir/evaluate.h"

#include <math.h>

#include "base/math.h"
#include "base/simd.h"

#define SIGN 0x80000000u
#define CANONICAL_NAN 0x7fc00000u

static inline uint32_t result(float value)
{
    return isnan(value) ? CANONICAL_NAN : npu_float_bits(value);
}

/* Of two zeros, the negative one is the lesser. */
static inline uint32_t extreme(float x, float y, bool greatest)
{
    uint32_t a = npu_float_bits(x), b = npu_float_bits(y);
    uint32_t ordered = x == y ? (greatest ? a & b : a | b) : (greatest ? x > y : x < y) ? a : b;
    return isnan(y) ? result(x) : ordered;
}

static uint32_t saturate(float x, double least, double most)
{
    return (uint32_t)(int64_t)(isnan(x) || x > most ? most : x < least ? least : x);
}

bool npu_ir_traps(npu_ir_term_kind kind, uint32_t b, uint32_t c)
{
    return kind == NPU_IR_TRAP ? b >= c : b == 0;
}

static NPU_ALWAYS_INLINE uint32_t value_of(npu_ir_term_kind kind, uint32_t a, uint32_t b,
                                           uint32_t c)
{
    int64_t i = (int32_t)a, j = (int32_t)b;
    float x = npu_bits_float(a), y = npu_bits_float(b);
    switch (kind) {
    case NPU_IR_ADD: return a + b;
    case NPU_IR_SUB: return a - b;
    case NPU_IR_MUL: return a * b;
    case NPU_IR_MULHU: return (uint32_t)((uint64_t)a * b >> 32);
    case NPU_IR_DIV: return j ? (uint32_t)(i / j) : UINT32_MAX;
    case NPU_IR_DIVU: return b ? a / b : UINT32_MAX;
    case NPU_IR_REM: return j ? (uint32_t)(i % j) : a;
    case NPU_IR_REMU: return b ? a % b : a;
    case NPU_IR_MIN: return i < j ? a : b;
    case NPU_IR_MAX: return i > j ? a : b;
    case NPU_IR_MINU: return a < b ? a : b;
    case NPU_IR_MAXU: return a > b ? a : b;
    case NPU_IR_AND: return a & b;
    case NPU_IR_OR: return a | b;
    case NPU_IR_XOR: return a ^ b;
    case NPU_IR_SHL: return a << (b & 31);
    case NPU_IR_SHR: return (uint32_t)(i >> (b & 31));
    case NPU_IR_SHRU: return a >> (b & 31);
    case NPU_IR_LT: return i < j;
    case NPU_IR_LTU: return a < b;
    case NPU_IR_EQ: return a == b;
    case NPU_IR_FADD: return result(x + y);
    case NPU_IR_FSUB: return result(x - y);
    case NPU_IR_FMUL: return result(x * y);
    case NPU_IR_FDIV: return result(x / y);
    case NPU_IR_FMIN: return extreme(x, y, false);
    case NPU_IR_FMAX: return extreme(x, y, true);
    case NPU_IR_FMINM: return isunordered(x, y) ? CANONICAL_NAN : extreme(x, y, false);
    case NPU_IR_FMAXM: return isunordered(x, y) ? CANONICAL_NAN : extreme(x, y, true);
    case NPU_IR_FCOPYSIGN: return (a & ~SIGN) | (b & SIGN);
    case NPU_IR_FMA: return result(fmaf(x, y, npu_bits_float(c)));
    case NPU_IR_FNEG: return a ^ SIGN;
    case NPU_IR_FABS: return a & ~SIGN;
    case NPU_IR_FSQRT: return result(sqrtf(x));
    case NPU_IR_FEXP: return result(expf(x));
    case NPU_IR_FLOG: return result(logf(x));
    case NPU_IR_FROUND: return result(rintf(x));
    case NPU_IR_FFLOOR: return result(floorf(x));
    case NPU_IR_FCEIL: return result(ceilf(x));
    case NPU_IR_FTRUNC: return result(truncf(x));
    case NPU_IR_FLT: return x < y;
    case NPU_IR_FLE: return x <= y;
    case NPU_IR_FEQ: return x == y;
    case NPU_IR_TO_INT: return saturate(x, INT32_MIN, INT32_MAX);
    case NPU_IR_TO_UINT: return saturate(x, 0, UINT32_MAX);
    case NPU_IR_FROM_INT: return npu_float_bits((float)i);
    case NPU_IR_FROM_UINT: return npu_float_bits((float)a);
    case NPU_IR_TRAP:
    case NPU_IR_TO_BITS:
    case NPU_IR_FROM_BITS: return a;
    case NPU_IR_SELECT:
    case NPU_IR_FSELECT: return c ? a : b;
    case NPU_IR_CONST:
    case NPU_IR_FCONST:
    case NPU_IR_LOAD:
    case NPU_IR_FLOAD:
    case NPU_IR_REDUCED:
    case NPU_IR_FREDUCED:
    case NPU_IR_TERM_KINDS: break;
    }
    return 0;
}

uint32_t npu_ir_evaluate(npu_ir_term_kind kind, uint32_t a, uint32_t b, uint32_t c)
{
    return value_of(kind, a, b, c);
}

/* Compilers vectorize a loop of whole groups. */
enum { GROUP = 8 };

NPU_VECTORIZED(evaluate_groups,
               (npu_ir_term_kind kind, uint32_t *restrict values, const uint32_t *a,
                const uint32_t *b, const uint32_t *c, size_t groups),
               (kind, values, a, b, c, groups))
{
    switch (kind) {
#define EACH_LANE(name, operands, takes_float, gives_float)                                        \
    case NPU_IR_##name:                                                                            \
        for (size_t i = 0; i < groups * GROUP; i++)                                                \
            values[i] = value_of(NPU_IR_##name, a[i], b[i], c[i]);                                 \
        break;
        NPU_IR_TERMS(EACH_LANE)
#undef EACH_LANE
    case NPU_IR_TERM_KINDS: break;
    }
}

void npu_ir_evaluate_lanes(npu_ir_term_kind kind, uint32_t *values, const uint32_t *a,
                           const uint32_t *b, const uint32_t *c, int count)
{
    if (count >= GROUP)
        evaluate_groups(kind, values, a, b, c, (size_t)count / GROUP);
    for (int i = count / GROUP * GROUP; i < count; i++)
        values[i] = npu_ir_evaluate(kind, a[i], b[i], c[i]);
}
