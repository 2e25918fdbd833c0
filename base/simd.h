/* Which vector instructions of the host may be used. */
#ifndef NPU_BASE_SIMD_H
#define NPU_BASE_SIMD_H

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

/* Heads the body of a static void function, which is compiled for AVX2 too. It takes the name, the
 * parameters and the same as arguments. */
#if NPU_HOST_X86
#define NPU_VECTORIZED(name, parameters, arguments)                                                \
    static NPU_ALWAYS_INLINE void name##_body parameters;                                          \
    NPU_TARGET_AVX2 static void name##_avx2 parameters                                             \
    {                                                                                              \
        name##_body arguments;                                                                     \
    }                                                                                              \
    static void name parameters                                                                    \
    {                                                                                              \
        if (npu_host_supports(NPU_HOST_AVX2))                                                      \
            name##_avx2 arguments;                                                                 \
        else                                                                                       \
            name##_body arguments;                                                                 \
    }                                                                                              \
    static NPU_ALWAYS_INLINE void name##_body parameters
#else
#define NPU_VECTORIZED(name, parameters, arguments) static void name parameters
#endif

typedef enum { NPU_HOST_BEST, NPU_HOST_PORTABLE, NPU_HOST_AVX2, NPU_HOST_AVX512 } npu_host_kernels;

bool npu_host_supports(npu_host_kernels kernels);

/* Turns NPU_HOST_BEST into the fastest kernels of this processor, and refuses those it lacks. */
npu_status npu_host_resolve(npu_host_kernels *out, npu_host_kernels wanted, npu_error *err);

#endif
