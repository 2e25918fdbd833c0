/* Which vector instructions of the host the simulator may use. */
#ifndef NPU_SIM_ARITHMETIC_SIMD_H
#define NPU_SIM_ARITHMETIC_SIMD_H

#include <stdbool.h>

#include "base/error.h"

/* A function with one of these attributes may be called once npu_host_resolve has allowed it. */
#if defined(__x86_64__)
#define NPU_HOST_X86 1
#define NPU_TARGET_AVX2 __attribute__((target("avx2,fma,f16c,bmi2")))
#define NPU_TARGET_AVX512                                                                          \
    __attribute__((target("avx2,fma,f16c,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
#else
#define NPU_HOST_X86 0
#endif

/* For a body that is written once and compiled into a function for each target. */
#define NPU_ALWAYS_INLINE inline __attribute__((always_inline))

typedef enum { NPU_HOST_BEST, NPU_HOST_PORTABLE, NPU_HOST_AVX2, NPU_HOST_AVX512 } npu_host_kernels;

bool npu_host_supports(npu_host_kernels kernels);

/* Turns NPU_HOST_BEST into the fastest kernels of this processor, and refuses those it lacks. */
npu_status npu_host_resolve(npu_host_kernels *out, npu_host_kernels wanted, npu_error *err);

#endif
