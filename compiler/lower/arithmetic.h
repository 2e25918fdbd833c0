/* Operations on terms, which may be words or pairs. */
#ifndef NPU_COMPILER_LOWER_ARITHMETIC_H
#define NPU_COMPILER_LOWER_ARITHMETIC_H

#include "compiler/lower/pair.h"

/* These simplify: identities vanish, and a sum with a product becomes an FMA. */
npu_term *npu_term1(npu_lowering *l, int kind, npu_term *a);
npu_term *npu_term2(npu_lowering *l, int kind, npu_term *a, npu_term *b);
npu_term *npu_term3(npu_lowering *l, int kind, npu_term *a, npu_term *b, npu_term *c);

/* The integer `value`. Unless test < limit as unsigned integers, the run ends with status 3 and the
 * trap's message after the current node's name; `value` and `test` are its a and b. One
 * instruction. Give the term to npu_value_of within the node. Only elements that an output needs
 * are checked. */
npu_term *npu_term_trap(npu_lowering *l, npu_term *value, npu_term *test, npu_term *limit,
                        npu_trap trap);
/* npu_term2 for a division or remainder of integers, which ends the run if the divisor is 0. */
npu_term *npu_term_divide(npu_lowering *l, int kind, npu_term *a, npu_term *b);

/* Brings an integer into the range of an 8- or 16-bit type, as its arithmetic wraps. Does nothing
 * for other types. */
npu_term *npu_term_wrap(npu_lowering *l, npu_term *term, npu_dtype type);

#endif
