#include "compiler/onnx/narrow.h"

#include <inttypes.h>

#include "base/elements.h"
#include "compiler/onnx/host.h"
#include "compiler/onnx/names.h"

typedef struct {
    npu_ir_constant *wide;
    const char *name;
} narrowing;

npu_dtype npu_narrow_type(npu_dtype type)
{
    return type == NPU_I64 ? NPU_I32 : type == NPU_U64 ? NPU_U32 : type == NPU_F64 ? NPU_F32 : type;
}

void npu_narrow_elements(npu_scope *scope, void *to, const void *from, const npu_ir_buffer *wide)
{
    npu_dtype type = npu_narrow_type(wide->type);
    for (int64_t i = 0; i < wide->count; i++) {
        if (type == NPU_F32) {
            ((float *)to)[i] = (float)npu_element_value(from, wide->type, i);
            continue;
        }
        int64_t value = npu_host_int(wide->type, from, i);
        if (value < npu_dtype_min(type) || value > npu_dtype_max(type))
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "constant '%s' holds %" PRId64 ", but the device computes %s in 32 bits",
                      npu_or_empty(wide->name), value, npu_dtype_name(wide->type));
        npu_host_set_int(type, to, i, value);
    }
}

static void fill_narrow(npu_scope *scope, void *elements, const void *context)
{
    const narrowing *from = context;
    npu_ir_buffer wide = {.name = from->name,
                          .type = npu_ir_constant_type(from->wide),
                          .count = npu_ir_constant_count(from->wide)};
    npu_narrow_elements(scope, elements, npu_ir_constant_bytes(scope, from->wide), &wide);
}

npu_ir_constant *npu_narrow_constant(npu_scope *scope, npu_ir_constant *constant, const char *name)
{
    npu_dtype type = npu_narrow_type(npu_ir_constant_type(constant));
    if (type == npu_ir_constant_type(constant))
        return constant;
    return npu_ir_constant_computed(
        scope, type, npu_ir_constant_count(constant), fill_narrow,
        npu_copy(scope, &(narrowing){constant, name}, 1, sizeof(narrowing)));
}
