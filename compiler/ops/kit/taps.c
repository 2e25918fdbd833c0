#include "compiler/ops/kit/taps.h"

#include <inttypes.h>

#include "compiler/lower/constant.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/reduce.h"
#include "compiler/lower/reshape.h"
#include "compiler/ops/kit/axes.h"
#include "compiler/ops/kit/formula.h"
#include "compiler/ops/kit/lookup.h"

enum { MAX_POSITIONS = 1 << 24 };

void npu_need_positions(const npu_node *node)
{
    const npu_shape *input = npu_input_shape(node, 0);
    int64_t positions = npu_shape_product(input, 2, input->rank);
    if (positions < 1 || positions > MAX_POSITIONS)
        NPU_UNSUPPORTED(node, "its input has %" PRId64 " positions; expected 1 to %d", positions,
                        MAX_POSITIONS);
}

npu_taps npu_taps_at(npu_lowering *l, const npu_shape *shape, npu_term *position, npu_term *weight,
                     int64_t size)
{
    npu_term *index = OP1(TO_INT, position);
    npu_term *inside = OP2(LTU, index, WHOLE(size));
    /* An input that is the same everywhere is not gathered, so its border is in the weights too. */
    return (npu_taps){npu_value_of(l, NPU_I32, shape, CHOOSE(inside, index, WHOLE(-1))),
                      npu_value_of(l, NPU_F32, shape, CHOOSE(inside, weight, REAL(0)))};
}

npu_taps npu_taps_linear(npu_lowering *l, npu_value *positions, int64_t size)
{
    static const float SIDES[] = {0, 1};
    npu_shape shape = positions->shape;
    int last = shape.rank - 1;
    npu_shape_insert(l->scope, &shape, last + 1, 2);
    npu_term *x = npu_value_term(l, npu_ops_unsqueeze(l, positions, last + 1), &shape);
    npu_term *pixel =
        FADD(OP1(FFLOOR, x), npu_value_term(l, npu_value_list(l, NPU_F32, 2, SIDES), &shape));
    npu_taps both = npu_taps_at(l, &shape, pixel, FSUB(REAL(1), FABS(FSUB(x, pixel))), size);
    return (npu_taps){npu_ops_merge_axes(l, both.indices, last, last + 2),
                      npu_ops_merge_axes(l, both.weights, last, last + 2)};
}

static npu_term *flat_index(npu_lowering *l, npu_term *const *x)
{
    return CHOOSE(OP2(LT, OP2(OR, x[0], x[1]), WHOLE(0)), WHOLE(-1),
                  OP2(ADD, OP2(MUL, x[0], x[2]), x[1]));
}

npu_taps npu_taps_combine(npu_lowering *l, npu_taps outer, npu_taps inner, int64_t size)
{
    int tap = outer.indices->shape.rank - 1;
    npu_value *indices = npu_ops_apply(
        l, NPU_I32, flat_index, npu_ops_unsqueeze(l, outer.indices, tap + 1),
        npu_ops_unsqueeze(l, inner.indices, tap), npu_value_scalar(l, NPU_I32, (double)size));
    npu_value *weights =
        npu_value_binary(l, NPU_IR_FMUL, npu_ops_unsqueeze(l, outer.weights, tap + 1),
                         npu_ops_unsqueeze(l, inner.weights, tap));
    return (npu_taps){npu_ops_merge_axes(l, indices, tap, tap + 2),
                      npu_ops_merge_axes(l, weights, tap, tap + 2)};
}

npu_value *npu_taps_read(npu_lowering *l, npu_value *x, npu_taps all)
{
    int tap = all.indices->shape.rank - 1;
    npu_value *weights = npu_ops_unsqueeze(l, npu_ops_merge_axes(l, all.weights, 1, tap), 3);
    npu_shape shape = weights->shape, flat = x->shape;
    shape.dims[3] = x->shape.dims[2];
    flat.dims[1] = shape.dims[1] * shape.dims[2];
    npu_value *indices = npu_ops_unsqueeze(l, npu_ops_merge_axes(l, all.indices, 1, tap + 1), 2);
    npu_value *y = npu_ops_gather_elements(l, x, npu_value_broadcast(l, indices, &flat), 1);
    return npu_value_binary(l, NPU_IR_FMUL, npu_value_reshape(l, y, &shape), weights);
}

npu_value *npu_taps_sum(npu_lowering *l, npu_value *x, npu_taps all)
{
    npu_value *y = npu_taps_read(l, x, all);
    if (y->shape.dims[2] > 1)
        y = npu_value_reduce(l, y, 1U << 2, NPU_IR_FADD);
    return npu_ops_squeeze(l, y, 1U << 2);
}
