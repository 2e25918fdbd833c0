/* The IR as a compiled model stores it: versioned, and without its constants' bytes. */
#ifndef NPU_COMPILER_IR_SERIALIZE_H
#define NPU_COMPILER_IR_SERIALIZE_H

#include "compiler/ir/ir.h"

enum { NPU_IR_FORMAT_VERSION = 7 };

/* The bytes of one constant buffer. `bytes` may be NULL if they will never be asked for. */
typedef struct {
    const void *bytes;
    uint64_t size;
} npu_ir_weights;

/* Of a verified graph. The bytes live in the scope's arena. */
const void *npu_ir_serialize(npu_scope *scope, const npu_ir_graph *graph, size_t *size);

/* Gives a verified graph, or throws. There are weights for each constant buffer that has elements,
 * in the graph's order. The graph borrows their bytes, and nothing else. */
npu_ir_graph *npu_ir_deserialize(npu_scope *scope, const void *bytes, size_t size,
                                 const npu_ir_weights *weights, size_t weight_count);

/* Only the notices and assumptions, in an otherwise empty graph. There are none if the bytes cannot
 * be read. */
npu_ir_graph *npu_ir_read_notices(npu_scope *scope, const void *bytes, size_t size);

#endif
