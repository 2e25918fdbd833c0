/* The interpreter's unit of work: a few neighbouring points of a loop nest, one to a lane. */
#ifndef NPU_COMPILER_IR_STRIP_H
#define NPU_COMPILER_IR_STRIP_H

#include "compiler/ir/ir.h"

enum { NPU_IR_LANES = 64 };

/* The bits of an element or of a term in each lane. */
typedef uint32_t npu_ir_lanes[NPU_IR_LANES];

/* One op being interpreted. Walks of different roles nest, and share the point. */
typedef struct {
    const npu_ir_op *op;
    npu_scope *scope;
    const npu_trap *traps;
    const npu_ir_buffer *buffers;
    const void *inputs[NPU_IR_MAX_INPUTS];
    void *output;
    int64_t point[NPU_IR_MAX_DIMS];
} npu_ir_frame;

/* The points from the frame's on, along one dimension. */
typedef struct {
    npu_ir_frame *frame;
    npu_ir_role role;
    int along; /* NPU_IR_NONE for a single point */
    int lanes;
} npu_ir_strip;

/* Start a walk over the dimensions of a role, by strips of the longest or point by point. */
npu_ir_strip npu_ir_first_strip(npu_ir_frame *frame, npu_ir_role role);
npu_ir_strip npu_ir_first_point(npu_ir_frame *frame, npu_ir_role role);
/* False after the last, with those dimensions back at 0. */
bool npu_ir_advance(npu_ir_strip *strip);

npu_dtype npu_ir_input_type(const npu_ir_frame *frame, int input);
npu_dtype npu_ir_output_type(const npu_ir_frame *frame);

static inline void npu_ir_fill(npu_ir_lanes lanes, uint32_t bits)
{
    for (int i = 0; i < NPU_IR_LANES; i++)
        lanes[i] = bits;
}

/* total = total KIND other, in the first `count` lanes. */
void npu_ir_combine(npu_ir_lanes total, npu_ir_term_kind kind, const npu_ir_lanes other, int count);

/* Move the bits of elements. `indices` are those of a gather or scatter, or NULL. */
void npu_ir_read(npu_ir_lanes bits, const npu_ir_strip *strip, int input, const uint32_t *indices);
void npu_ir_write(const npu_ir_strip *strip, const npu_ir_lanes bits, const uint32_t *indices);

/* Move terms, converting as ir.h says. Storing overwrites `terms`. */
void npu_ir_load(npu_ir_lanes terms, const npu_ir_strip *strip, int input, bool as_float);
void npu_ir_store(const npu_ir_strip *strip, npu_ir_lanes terms, bool is_float);

#endif
