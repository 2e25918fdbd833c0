#include "base/simd.h"

bool npu_host_supports(npu_host_kernels kernels)
{
#if NPU_HOST_X86
    /* Every processor with AVX2 and FMA has F16C, which older compilers cannot ask about. */
    if (kernels == NPU_HOST_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
               __builtin_cpu_supports("bmi2");
    if (kernels == NPU_HOST_AVX512)
        return npu_host_supports(NPU_HOST_AVX2) && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
#endif
    return kernels == NPU_HOST_BEST || kernels == NPU_HOST_PORTABLE;
}

npu_status npu_host_resolve(npu_host_kernels *out, npu_host_kernels wanted, npu_error *err)
{
    if (!npu_host_supports(wanted))
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "this processor lacks %s; the portable host kernels run everywhere",
                        wanted == NPU_HOST_AVX2 ? "AVX2" : "AVX-512 with VNNI");
    *out = wanted != NPU_HOST_BEST              ? wanted
           : npu_host_supports(NPU_HOST_AVX512) ? NPU_HOST_AVX512
           : npu_host_supports(NPU_HOST_AVX2)   ? NPU_HOST_AVX2
                                                : NPU_HOST_PORTABLE;
    return NPU_OK;
}
