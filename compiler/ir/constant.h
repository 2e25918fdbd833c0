/* Constants whose bytes are made only when someone asks for them. Creating one touches no element.
 * A constant and its bytes live as long as the arena of the scope that created it. */
#ifndef NPU_COMPILER_IR_CONSTANT_H
#define NPU_COMPILER_IR_CONSTANT_H

#include "compiler/ir/ir.h"

/* `bytes` may be unaligned, and must outlive the constant. */
npu_ir_constant *npu_ir_constant_borrow(npu_scope *scope, npu_dtype type, int64_t count,
                                        const void *bytes);

/* A dense row-major tensor of `shape` whose element i is the source's element
 * offset + sum(i[d] * strides[d]). Strides may be zero or negative. Throws if one lies outside. */
npu_ir_constant *npu_ir_constant_view(npu_scope *scope, npu_ir_constant *source,
                                      const npu_shape *shape, const int64_t *strides,
                                      int64_t offset);

/* Uniform in [low, high], which the type must hold, and the same on every host. */
npu_ir_constant *npu_ir_constant_seeded(npu_scope *scope, npu_dtype type, int64_t count,
                                        uint64_t seed, double low, double high);

/* Writes every element, and may throw. `elements` is aligned. */
typedef void npu_ir_constant_fill(npu_scope *scope, void *elements, const void *context);

/* For any other derivation. `context` must outlive the constant. */
npu_ir_constant *npu_ir_constant_computed(npu_scope *scope, npu_dtype type, int64_t count,
                                          npu_ir_constant_fill *fill, const void *context);

/* An equal one that makes its own bytes, so that threads can share `source` and never change it. A
 * view's copy still shares what is viewed. */
npu_ir_constant *npu_ir_constant_copy(npu_scope *scope, const npu_ir_constant *source);

npu_dtype npu_ir_constant_type(const npu_ir_constant *constant);
int64_t npu_ir_constant_count(const npu_ir_constant *constant);
bool npu_ir_constant_is_borrowed(const npu_ir_constant *constant);
/* Whether they are known to be equal without making their bytes. */
bool npu_ir_constant_is_same(const npu_ir_constant *a, const npu_ir_constant *b);
/* The bound on the magnitudes of one that is seeded, or a view of such; else 0. */
double npu_ir_constant_seeded_bound(const npu_ir_constant *constant);
/* The one element that a view repeats, or NULL. */
npu_ir_constant *npu_ir_constant_only_element(const npu_ir_constant *constant);
/* The context of one that `fill` computes, and otherwise NULL. */
const void *npu_ir_constant_context(const npu_ir_constant *constant, npu_ir_constant_fill *fill);

/* One that was made only for the sake of another can give its bytes back, until the next use. */
bool npu_ir_constant_is_made(const npu_ir_constant *constant);
void npu_ir_constant_release(npu_ir_constant *constant);

/* Never NULL, and unaligned if the borrowed bytes were. The first call makes the bytes, and must
 * not race with another. */
const void *npu_ir_constant_bytes(npu_scope *scope, npu_ir_constant *constant);

/* The same, but aligned for the type, at the price of a copy where they were not. */
const void *npu_ir_constant_elements(npu_scope *scope, npu_ir_constant *constant);

#endif
