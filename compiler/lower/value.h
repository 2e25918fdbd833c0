/* The values that operators take and give. A value is an expression over views, and costs nothing
 * until something needs it in memory. What derives only from constants is folded, and then only if
 * its elements are asked for. */
#ifndef NPU_COMPILER_LOWER_VALUE_H
#define NPU_COMPILER_LOWER_VALUE_H

#include "base/math.h"
#include "compiler/lower/term.h"

struct npu_value {
    npu_dtype type; /* ONNX's, or its holder. 64 bits are a pair, or fit a word: see words.h */
    npu_shape shape;
    npu_term *term;
    npu_value *exact; /* what it was narrowed from, or NULL */
};

npu_value *npu_value_scalar(npu_lowering *l, npu_dtype type, double number);

/* Fresh memory, for npu_value_store or a step to fill, whole or in parts, before it is read. For
 * state that is read and then written further, set its storage's `varies`, or it may be folded. */
npu_value *npu_value_new(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_order order);

/* The same, row-major, and never folded: it is filled when the model runs. */
npu_value *npu_value_varying(npu_lowering *l, npu_dtype type, const npu_shape *shape);

npu_storage *npu_value_storage(const npu_lowering *l, const npu_value *view);
/* That of a constant may be a low-bit type, which the buffer's type only holds. */
npu_dtype npu_stored_type(const npu_storage *storage);
bool npu_value_is_constant(npu_lowering *l, const npu_value *value);

/* The layout of what the value reads. */
npu_order npu_order_of(npu_lowering *l, const npu_value *value);

/* With nothing checked or split. An operator calls npu_value_of. */
npu_value *npu_value_wrap(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_term *term);
/* npu_value_constant, for elements of at most 32 bits. */
npu_value *npu_value_word_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                                   npu_ir_constant *constant);
/* With no name, it keeps its own. */
void npu_storage_make_constant(npu_storage *storage, const char *name, npu_ir_constant *constant);

npu_view npu_dense_view(const npu_shape *shape, npu_order order);
/* Whether it is in memory, with its own type. Its term is then a load. */
bool npu_value_is_view(const npu_lowering *l, const npu_value *value);

static inline int64_t npu_value_count(const npu_value *value)
{
    return npu_shape_count(&value->shape);
}

#endif
