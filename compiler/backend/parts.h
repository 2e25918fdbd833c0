/* Which core wrote which part of a buffer, and a quick way to find those that an access may meet.
 */
#ifndef NPU_COMPILER_BACKEND_PARTS_H
#define NPU_COMPILER_BACKEND_PARTS_H

#include "compiler/backend/slice.h"

/* An op that is shared out along a dimension, or left to core 0 if that is negative. */
typedef struct {
    const npu_ir_op *op;
    int dim;
} npu_split;

/* Where some parts lie. */
typedef struct {
    npu_range span;
    int64_t period;     /* a stride of the outputs of all their ops; 0 if none is known */
    npu_range residues; /* of those outputs' elements, modulo that */
} npu_reach;

/* One core's part of an op's result, as indices of the split dimension. */
typedef struct {
    npu_split split;
    int core;
    npu_range share;
    npu_range span; /* its elements */
    npu_range sent[NPU_MAX_CORES];
    /* During an exchange: the indices that go out, and the buffer that they pass through. */
    npu_range leaving;
    int32_t through;
    /* A Fenwick tree: part n, from 1, has the reach of the last n & -n parts up to itself. */
    npu_reach reach;
} npu_part;

typedef NPU_VEC(npu_part) npu_parts;

/* Sets its reach. */
void npu_parts_add(npu_scope *scope, npu_parts *parts, npu_part part);

/* The last of the first `count` parts that meets `span`, counted from 1, or 0. If `output` is not
 * NULL, it may pass over those whose ops' outputs are interleaved with that one. */
size_t npu_parts_find(const npu_parts *parts, size_t count, npu_range span,
                      const npu_ir_access *output);

/* As the parts of a concatenation along an inner axis are. */
bool npu_are_interleaved(const npu_ir_access *a, const npu_ir_access *b);

#endif
