/* A constant of a low-bit type has a byte for each element, like any host tensor. Files and the
 * device want its packed form, which is a constant of uint8. */
#ifndef NPU_COMPILER_IR_PACKED_H
#define NPU_COMPILER_IR_PACKED_H

#include "base/low_bit.h"
#include "compiler/ir/constant.h"

/* `packed` has exactly the bytes of `count` elements. */
npu_ir_constant *npu_ir_constant_unpacked(npu_scope *scope, npu_dtype type, int64_t count,
                                          npu_ir_constant *packed);

/* npu_ir_constant_borrow, for elements of any type as a file holds them. */
npu_ir_constant *npu_ir_constant_stored(npu_scope *scope, npu_dtype type, int64_t count,
                                        const void *bytes);

/* What it was unpacked from, or else a lazy copy. Itself, unless it has several elements a byte. */
npu_ir_constant *npu_ir_constant_packed(npu_scope *scope, npu_ir_constant *constant);

/* The values of a constant of low-bit floats: as float16, which holds them, or for NPU_F8_E8M0 as
 * float32. */
npu_ir_constant *npu_ir_constant_decoded(npu_scope *scope, npu_ir_constant *codes);

/* The same bytes under that type, if either its own or that one is a low-bit type. */
npu_ir_constant *npu_ir_constant_held_as(npu_scope *scope, npu_ir_constant *constant,
                                         npu_dtype type);

static inline npu_dtype npu_decoded_type(npu_dtype type)
{
    return type == NPU_F8_E8M0 ? NPU_F32 : NPU_F16;
}

#endif
