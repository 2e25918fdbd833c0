/* RISC-V's single- and half-precision arithmetic, exactly: every rounding mode and flag. */
#ifndef NPU_SIM_ARITHMETIC_SOFTFLOAT_H
#define NPU_SIM_ARITHMETIC_SOFTFLOAT_H

#include "isa/insn.h"

/* As in fflags. */
enum {
    NPU_INEXACT = 1,
    NPU_UNDERFLOW = 2,
    NPU_OVERFLOW = 4,
    NPU_DIVIDE_BY_ZERO = 8,
    NPU_INVALID = 16,
};

typedef struct {
    npu_rounding rounding; /* not NPU_DYNAMIC */
    uint32_t flags;        /* operations add to them */
} npu_float_state;

/* The result of an F or Zfh instruction that rounds or compares, from its source registers. */
uint32_t npu_softfloat(npu_op op, uint32_t a, uint32_t b, uint32_t c, npu_float_state *state);

#endif
