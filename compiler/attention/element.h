/* What can be proved of a tensor's elements from the arithmetic that makes them, for all places and
 * all inputs at once. Masks are too large to compute and look at, and some of their operands are
 * known only at run time. */
#ifndef NPU_COMPILER_ATTENTION_ELEMENT_H
#define NPU_COMPILER_ATTENTION_ELEMENT_H

#include "compiler/attention/bounds.h"

/* A decoder is inferred with its cache full. One program serves every shorter one too, so some of
 * its sizes and constants stand for numbers that grow with the rows in use. */
typedef struct {
    int64_t most;                  /* rows that the past can have; 0 if nothing grows */
    const npu_edge *length, *ones; /* the rows in use, and the mask that hides nothing, or NULL */
    /* By how much an axis grows with each row: 0 or 1, or -1 if it is neither. */
    int (*of)(void *user, const npu_edge *tensor, int axis);
    void *user;
} npu_growth;

typedef struct npu_prover npu_prover;

/* `growth` is borrowed, and is NULL outside a decoder. */
npu_prover *npu_prover_new(npu_scope *scope, const npu_growth *growth);

/* The element of a tensor that broadcasts to the scores. */
npu_element npu_prove_at_scores(npu_prover *p, npu_edge *tensor, npu_question *question);

/* Any element at all, or with `index` of 0 or more that one of a list. */
enum { NPU_ANY_INDEX = -1 };
npu_element npu_prove(npu_prover *p, npu_edge *tensor, int64_t index);

/* Where a Slice starts along an axis. It is not linear if the step is not 1. */
npu_element npu_prove_slice_start(npu_prover *p, const npu_node *slice, int axis);

int npu_axis_growth(const npu_prover *p, const npu_edge *tensor, int axis);

/* Whether it is a constant that does not change with the rows in use. */
bool npu_is_steady(npu_prover *p, npu_edge *tensor);

#endif
