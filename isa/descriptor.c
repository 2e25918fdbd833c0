#include "isa/descriptor.h"

#include "base/math.h"

bool npu_mac_scales_by(npu_dtype scale_type)
{
    return npu_dtype_is_float(scale_type) && scale_type != NPU_F64 && scale_type != NPU_F4_E2M1;
}

/* The LRM's type must hold every element of the stream, less any zero point. */
bool npu_mac_multiplies(npu_dtype lrm_type, npu_dtype stream_type)
{
    int bits = npu_dtype_bits(stream_type), lrm_bits = npu_dtype_bits(lrm_type);
    if (!bits || stream_type == NPU_BOOL || stream_type == NPU_F8_E8M0)
        return false;
    bool is_float = npu_dtype_is_float(stream_type);
    switch (lrm_type) {
    case NPU_F32:
    case NPU_F16:
    case NPU_BF16: return stream_type == lrm_type || bits <= 8 || (is_float && bits < lrm_bits);
    case NPU_I8:
    case NPU_U8:
    case NPU_I16:
    case NPU_U16: return !is_float && bits <= lrm_bits;
    default: return false;
    }
}

/* A power of two in the fastest dimension fills every wave, and keeps work-items in order. */
void npu_launch_choose_local_size(npu_launch_descriptor *launch, int64_t pes)
{
    uint32_t global = launch->global_size[0];
    if (!launch->local_size[0])
        launch->local_size[0] = (uint32_t)npu_min(global & -global, pes);
    for (int d = 1; d < NPU_RANGE_DIMS; d++)
        launch->local_size[d] = (uint32_t)npu_max(launch->local_size[d], 1);
}
