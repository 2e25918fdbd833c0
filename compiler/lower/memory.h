/* Computing a value into memory, where it is needed there or more than once. */
#ifndef NPU_COMPILER_LOWER_MEMORY_H
#define NPU_COMPILER_LOWER_MEMORY_H

#include "compiler/lower/value.h"

/* These return their argument, changed to an equal value. The first makes it a view, or a
 * pair of views. */
npu_value *npu_value_materialize(npu_lowering *l, npu_value *value);
/* Call before using a value in several steps, so that it is computed once. */
npu_value *npu_value_share(npu_lowering *l, npu_value *value);
npu_value *npu_value_share_as(npu_lowering *l, npu_value *value, npu_order order);
/* Makes it a view, with that layout if it was none. */
npu_value *npu_value_materialize_as(npu_lowering *l, npu_value *value, npu_order order);

/* An equal view that is dense in that order. The copy, if one is needed, is often removed later by
 * having the producer write that way. */
npu_value *npu_value_arrange(npu_lowering *l, npu_value *value, npu_order order);

/* Shares it, if that repeats elements. */
npu_value *npu_value_broadcast(npu_lowering *l, npu_value *value, const npu_shape *shape);

/* Whether using it again costs no more than reading its copy would. */
bool npu_term_is_cheap(const npu_term *term);

#endif
