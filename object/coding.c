#include "object/coding.h"

#include <math.h>

#include "base/elements.h"

bool npu_coding_fits(npu_coding coding, npu_dtype type, npu_dtype codes)
{
    return type == NPU_F32 &&
           (codes == NPU_I8 || codes == NPU_U8 || codes == NPU_I16 || codes == NPU_U16) &&
           coding.scale > 0 && isfinite(coding.scale) && coding.zero >= npu_dtype_min(codes) &&
           coding.zero <= (int64_t)npu_dtype_max(codes);
}

void npu_coding_write(npu_writer *out, npu_coding coding)
{
    npu_put_float(out, coding.scale);
    npu_put_u32(out, (uint32_t)coding.zero);
}

npu_coding npu_coding_read(npu_reader *in)
{
    float scale = npu_get_float(in);
    if (!(scale > 0))
        npu_reader_fail(in);
    return (npu_coding){scale, (int32_t)npu_get_u32(in)};
}

void npu_coding_encode(npu_coding coding, void *codes, npu_dtype type, const npu_tensor *values)
{
    float low = (float)(npu_dtype_min(type) - coding.zero);
    float high = (float)((int64_t)npu_dtype_max(type) - coding.zero);
    for (int64_t i = npu_shape_count(&values->shape); i-- > 0;) {
        float steps = (float)npu_element_value(values->data, values->type, i) / coding.scale;
        steps = steps > high ? high : steps > low ? steps : low; /* also for a NaN */
        npu_set_element_integer(codes, type, i, (int64_t)rintf(steps) + coding.zero);
    }
}

void npu_coding_decode(npu_coding coding, float *values, const void *codes, npu_dtype type,
                       int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(npu_element_integer(codes, type, i) - coding.zero) * coding.scale;
}
