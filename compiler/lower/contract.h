/* Convolutions and matrix products. */
#ifndef NPU_COMPILER_LOWER_CONTRACT_H
#define NPU_COMPILER_LOWER_CONTRACT_H

#include "compiler/lower/view.h"

typedef struct {
    npu_value *value;
    npu_walk walk;
    npu_order order; /* its best layout, whose last axis is a reduced one */
} npu_factor;

typedef struct {
    npu_ir_op loops; /* only its dimensions, from npu_step_dim */
    /* A bit for each batch or column dimension along which a bias, scale or zero point may vary. */
    unsigned channel_dims;
    npu_factor a, b;    /* of one float type; A is zero outside its shape */
    bool copies_inputs; /* whether a graph input in another layout is worth copying first */
    npu_shape shape;    /* of the result */
    npu_walk walk;
    npu_order order;
    /* The result of the contraction just before, if this one writes another part of it. They have
     * the same channels, and share what they absorb. */
    npu_value *rest_of;
    /* In a routed loop: whether the first dimension, a column one along which the result does not
     * move, is only visited at the loop's choice. B is then a constant. */
    bool is_routed;
    bool is_uncounted; /* it stands for lane work, and its MACs are not the model's */
} npu_contraction;

/* The products in each sum. */
double npu_contraction_depth(const npu_ir_op *op);

/* Replaces the factors by their codes where the MACs can take those, and puts their scales and zero
 * points into the epilogue or the loops' inputs. The last reduced dimension may become several.
 * Returns NULL, or a view of A's scales by which the result has yet to be multiplied. */
npu_value *npu_choose_factors(npu_lowering *l, npu_contraction *c, npu_epilogue *e);

/* Runs on the factors that those give, and in parts if a sum of integers could wrap. */
npu_value *npu_contract(npu_lowering *l, const npu_contraction *contraction);

/* The wrapping int32 sums of factors that are bytes, with the constant `a_zero` of its loops.
 * `b_zero` broadcasts to B, and `bias`, which may be NULL, to the result. Neither need be a
 * constant. */
npu_value *npu_contract_integers(npu_lowering *l, const npu_contraction *contraction,
                                 npu_value *b_zero, npu_value *bias);

#endif
