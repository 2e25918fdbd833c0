/* Host loops that apply one operation to a register of every PE. */
#ifndef NPU_SIM_ARITHMETIC_LANE_KERNELS_H
#define NPU_SIM_ARITHMETIC_LANE_KERNELS_H

#include "base/simd.h"
#include "isa/insn.h"

/* Kernels work on this many PEs at a time. The smallest array has as many. */
enum { NPU_LANE_BLOCK = 16 };

/* A value for each PE, with a step of NPU_LANE_BLOCK; or one block for all, with a step of 0. */
typedef struct {
    const uint32_t *words;
    size_t step;
} npu_lane_source;

static inline npu_lane_source npu_same_in_all(uint32_t *block, uint32_t value)
{
    for (int i = 0; i < NPU_LANE_BLOCK; i++)
        block[i] = value;
    return (npu_lane_source){block, 0};
}

static inline uint32_t npu_lane_value(npu_lane_source source, uint32_t pe)
{
    return source.words[source.step ? pe : 0];
}

/* What a lane instruction takes from the control core. */
typedef struct {
    uint32_t sources[3];   /* those that it marks as scalar */
    npu_rounding rounding; /* not NPU_DYNAMIC */
} npu_broadcast;

static inline bool npu_lane_is_active(const npu_insn *insn, uint32_t predicate_value)
{
    return !insn->predicate || (predicate_value == 0) == insn->predicate_negated;
}

/* `result` may be one of the sources. `count` is rounded up to whole blocks. */
typedef void npu_lane_kernel(uint32_t *result, const npu_lane_source sources[3], size_t count);

/* Kernels are numbered by instruction, and then by these. A load's sources are the LRM word and the
 * element's bit position in it; fsq's are the float and the zero point, and it gives an integer. */
enum {
    NPU_KERNEL_SELECT = NPU_OPS, /* the first source where the third is not 0, else the second */
    NPU_KERNEL_INSERT_BYTE,      /* into the first source, the second, at the third's bit */
    NPU_KERNEL_INSERT_HALF,
    NPU_KERNEL_EXP_REST, /* the steps of sim/arithmetic/lane_math.h */
    NPU_KERNEL_EXP_SERIES,
    NPU_KERNEL_EXP_SCALE,
    NPU_KERNEL_TO_INT_RTZ,
    NPU_KERNEL_FROUND_RTZ, /* these four are in the order of npu_rounding */
    NPU_KERNEL_FROUND_RDN,
    NPU_KERNEL_FROUND_RUP,
    NPU_KERNEL_FROUND_RMM,
    NPU_KERNELS
};

/* NPU_KERNELS entries, for kernels that npu_host_resolve gave. */
npu_lane_kernel *const *npu_lane_kernels(npu_host_kernels host);

/* NULL where there is none, and npu_softfloat has to do it. */
npu_lane_kernel *npu_lane_kernel_for(npu_lane_kernel *const *kernels, npu_op op,
                                     npu_rounding rounding);

/* A computation's result for `count` PEs, a whole number of blocks. */
void npu_lanes_calculate(npu_lane_kernel *const *kernels, const npu_insn *insn,
                         npu_rounding rounding, uint32_t *result, const npu_lane_source sources[3],
                         size_t count);

#endif
