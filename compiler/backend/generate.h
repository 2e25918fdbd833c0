/* Code for one kernel, with a generator for each way of using the array. */
#ifndef NPU_COMPILER_BACKEND_GENERATE_H
#define NPU_COMPILER_BACKEND_GENERATE_H

#include "compiler/backend/kernel.h"

/* A kernel that is continued sets `carry`, and one that continues reads it. */
void npu_generate(npu_emitter *emitter, const npu_kernel *kernel, npu_carry *carry);

/* A little less than the flows, MACs and requantizes that it would issue, found without emitting
 * them. */
double npu_least_issues(const npu_kernel *kernel, const npu_structure *structure);

void npu_generate_contraction(npu_emitter *emitter, const npu_kernel *kernel, npu_carry *carry);
double npu_contraction_issues(const npu_kernel *kernel, const npu_structure *structure);

/* Maps, lookups, and reductions over a small window: each item is one whole result. */
void npu_generate_pointwise(npu_emitter *emitter, const npu_kernel *kernel);
double npu_pointwise_issues(const npu_kernel *kernel, const npu_structure *structure);
/* INFINITY if the window is too large. */
double npu_pointwise_cycles(const npu_kernel *kernel, const npu_structure *structure);

bool npu_reduces_pointwise(const npu_kernel *kernel, const npu_structure *structure);

/* Any reduction: each group has one result, and its lanes share the elements. */
void npu_generate_spread(npu_emitter *emitter, const npu_kernel *kernel, npu_carry *carry);
double npu_spread_issues(const npu_kernel *kernel, const npu_structure *structure);
double npu_spread_cycles(const npu_kernel *kernel, const npu_structure *structure);

/* How a float sum is rounded must not depend on how many others are beside it, so that any number
 * of cores gives the same bits. Its length alone sets its lanes. -1 for an exact reduction. */
int npu_fixed_lane_bits(const npu_ir_op *op, const npu_structure *structure);
/* The lanes take turns with this many elements: a line of the first input, which has that type, if
 * the last reduced dimension runs through whole lines; or else 1. */
int64_t npu_sum_strip(const npu_ir_op *op, npu_dtype type);

/* An op with stages. Its cycles are INFINITY if a row does not fit the LRMs. */
void npu_generate_rows(npu_emitter *emitter, const npu_kernel *kernel);
double npu_rows_issues(const npu_kernel *kernel, const npu_structure *structure);
double npu_rows_cycles(const npu_kernel *kernel, const npu_structure *structure);

/* Copies, gathers and scatters, which flows do alone. */
void npu_generate_move(npu_emitter *emitter, const npu_kernel *given);
double npu_move_issues(const npu_kernel *kernel, const npu_structure *structure);

#endif
