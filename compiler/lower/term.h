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

/* (a - b) * c, where a is an FLOAD of integer codes, and b and c are loads or constants. It stays
 * whole until it is emitted, so that its consumer can work on the codes. */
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
    npu_bounds bounds;  /* of a pair */
    int32_t node;       /* the first whose arithmetic it holds, or NPU_IR_NONE */
    bool traps_in_tail; /* until npu_value_of spares the unused part of a counted axis */

    /* For traversals. */
    int32_t place;
    uint64_t visit;
} npu_term;

npu_term *npu_term_int(npu_lowering *l, int32_t value);
npu_term *npu_term_float(npu_lowering *l, double value);
npu_term *npu_term_load(npu_lowering *l, const npu_view *view, bool as_float);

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

bool npu_term_is_float(const npu_term *term);
bool npu_term_is_leaf(const npu_term *term);
/* Whether it is an FCONST; if so sets `value`. */
bool npu_term_is_number(const npu_term *term, double *value);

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
