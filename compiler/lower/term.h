/* Element-wise expressions that are not yet computed: a graph of the IR's terms, whose loads read
 * strided views. All the views of one expression have the same shape, which its value holds. */
#ifndef NPU_COMPILER_LOWER_TERM_H
#define NPU_COMPILER_LOWER_TERM_H

#include "compiler/lower/lowering.h"

typedef struct {
    int32_t storage;
    int64_t offset;
    int64_t strides[NPU_MAX_RANK]; /* in elements; may be zero or negative */
} npu_view;

/* (a - b) * c, where a is an FLOAD of codes (small floats are decoded), and b and c are loads or
 * constants. It stays whole until it is emitted, so that its consumer can work on the codes. */
enum { NPU_TERM_DEQUANTIZE = NPU_IR_TERM_KINDS };

/* The low and the high word of 64 bits; see pair.h. It is never an operand, and never emitted. */
enum { NPU_TERM_PAIR = NPU_TERM_DEQUANTIZE + 1 };

typedef struct {
    double least, most;
} npu_bounds;

typedef struct npu_term {
    int kind;
    uint32_t bits;        /* of a constant; of a term with operands, its trap as the IR has it */
    const npu_view *view; /* of a load */
    struct npu_term *operands[3];
    npu_bounds bounds; /* of a pair */
    int32_t node;      /* the first whose arithmetic it holds, or NPU_IR_NONE */

    /* For traversals. */
    int32_t place;
    uint64_t visit;
} npu_term;

npu_term *npu_term_int(npu_lowering *l, int32_t value);
npu_term *npu_term_float(npu_lowering *l, double value);
npu_term *npu_term_load(npu_lowering *l, const npu_view *view, bool as_float);

/* Exactly that term. No operand is a pair: arithmetic.h takes those too, and simplifies. */
npu_term *npu_term_of(npu_lowering *l, int kind, npu_term *a, npu_term *b, npu_term *c);
/* Gives a new term that can trap its message, which then starts with the current node's name. */
npu_term *npu_term_add_trap(npu_lowering *l, npu_term *term, npu_trap trap);
/* The same for an op. Returns its `trap`. */
uint32_t npu_add_trap(npu_lowering *l, npu_trap trap);
/* For an integer that `what` names. */
npu_trap npu_trap_of_range(npu_lowering *l, const char *what, int64_t least, int64_t most);

/* Either may be NPU_IR_NONE. */
int32_t npu_earlier_origin(int32_t a, int32_t b);

bool npu_term_is_float(const npu_term *term);
bool npu_term_is_leaf(const npu_term *term);
/* Whether it is an FCONST; if so sets `value`. */
bool npu_term_is_number(const npu_term *term, double *value);
bool npu_term_is(const npu_term *term, float value);

/* Each term once, after its operands, with `place` as its index. Good until the next call. */
npu_term_list npu_term_flatten(npu_lowering *l, npu_term *root);

/* An expression as the IR has it. Load i reads views[i]. */
typedef struct {
    npu_ir_term terms[NPU_IR_MAX_TERMS];
    const npu_view *views[NPU_IR_MAX_INPUTS];
    int32_t term_count, view_count;
} npu_term_code;

/* False if it exceeds the IR's limits. */
bool npu_term_encode(npu_lowering *l, npu_term_code *code, npu_term *root, const npu_shape *shape);

#endif
