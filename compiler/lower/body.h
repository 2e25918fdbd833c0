/* Loops and branches, which the control core runs. Only two kinds of value may cross into or out of
 * a body: those that were captured before it began, and variables. */
#ifndef NPU_COMPILER_LOWER_BODY_H
#define NPU_COMPILER_LOWER_BODY_H

#include "compiler/lower/value.h"

struct npu_body {
    npu_body *outer;
    npu_step *begin;
    npu_value *pass;       /* of a loop: an int32 that counts them from 0 */
    npu_value **variables; /* for the caller's use */
};

/* The value, for use inside a body that has not yet begun. */
npu_value *npu_body_capture(npu_lowering *l, npu_value *value);

/* A condition is one bool or int32, or NULL for one that always holds. A branch runs if its own is
 * `wanted`. A loop is skipped unless its own holds. It has at most `passes`, which must not be 1;
 * 0 is no limit. */
void npu_branch_begin(npu_lowering *l, npu_value *condition, bool wanted);
npu_value *npu_loop_begin(npu_lowering *l, npu_value *condition, int32_t passes);

/* A routed loop, as in compiler/ir/body.h. `choice` is a variable, and `again` its next value. */
npu_value *npu_routed_loop_begin(npu_lowering *l, npu_value *choice, int32_t choices,
                                 int32_t passes, int32_t even_passes);

/* Sets the variables to their next values, all at once. A loop then goes on if `again` holds. */
void npu_body_end(npu_lowering *l, npu_value *const *variables, npu_value *const *next, int count,
                  npu_value *again);

/* With that first value, whose layout it takes. It may be read in and after a body. */
npu_value *npu_body_variable(npu_lowering *l, npu_value *first);

/* In a loop: a variable with `rows` on a new first axis, which holds each pass's `row` at `index`,
 * and otherwise zeros. Read it after the loop. */
npu_value *npu_loop_collect(npu_lowering *l, npu_value *row, npu_value *index, int64_t rows);

#endif
