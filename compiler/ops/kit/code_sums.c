#include "compiler/ops/kit/code_sums.h"

#include "base/math.h"
#include "compiler/lower/codes.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/contract.h"
#include "compiler/lower/quantize.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"

enum { SAMPLE, CHANNEL, Y, X, RANK };
/* Lanes do as well with fewer taps or channels. Sums of rows need a further op. */
enum { LEAST_TAPS = 4, MOST_TAPS = 64, LEAST_CHANNELS = 8 };
enum { LEAST_ELEMENTS = 1 << 16, LEAST_WIDTH = 12, MOST_WIDTH = 1 << 10 };
/* The channels that a PE takes, so that a beat uses all of its port. */
enum { PACK = 4 };
enum { USUAL_BANKS = 16, LEAST_BYTES_A_CYCLE = 96 };

static bool is_feature_map(npu_lowering *l, const npu_value *codes)
{
    return codes->shape.rank == RANK && npu_dtype_bytes(codes->type) == 1 &&
           codes->shape.dims[CHANNEL] >= LEAST_CHANNELS &&
           codes->term->view->strides[CHANNEL] == 1 && !npu_value_is_constant(l, codes);
}

static npu_contraction start(npu_value *x, const npu_shape *result)
{
    npu_order order = npu_order_channels_last(RANK);
    return (npu_contraction){.a = {x, .order = order},
                             .b = {.order = npu_order_row_major()},
                             .shape = *result,
                             .order = order,
                             .is_uncounted = true};
}

/* Along an axis of the result, by `step`, and of A, by `stride` times that. */
static int add_loop(npu_lowering *l, npu_contraction *c, int axis, npu_ir_role role, int64_t step,
                    int64_t stride)
{
    int d = npu_step_dim(l, &c->loops, c->shape.dims[axis] / step, role);
    npu_walk_move(&c->walk, d, axis, step);
    npu_walk_move(&c->a.walk, d, axis, step * stride);
    return d;
}

static void add_taps(npu_lowering *l, npu_contraction *c, int axis, int64_t count, int64_t step,
                     int axis_of_b)
{
    int d = npu_step_dim(l, &c->loops, count, NPU_IR_REDUCED_DIM);
    npu_walk_move(&c->a.walk, d, axis, step);
    npu_walk_move(&c->b.walk, d, axis_of_b, 1);
}

npu_value *npu_sum_windows(npu_lowering *l, npu_value *x, const npu_window *window)
{
    npu_quantized q;
    if (x->type != NPU_F32 || !npu_quantized_match(l, &q, x) || !is_feature_map(l, q.codes) ||
        window->first != Y)
        return NULL;
    npu_shape taps = NPU_DIMS(window->axes[Y].kernel, window->axes[X].kernel), shape = x->shape;
    int64_t count = npu_shape_count(&taps);
    if (count < LEAST_TAPS || count > MOST_TAPS)
        return NULL;
    shape.dims[Y] = window->axes[Y].outputs;
    shape.dims[X] = window->axes[X].outputs;
    npu_contraction c = start(x, &shape);
    add_loop(l, &c, SAMPLE, NPU_IR_ROW, 1, 1);
    for (int axis = Y; axis < RANK; axis++) {
        add_loop(l, &c, axis, NPU_IR_ROW, 1, window->axes[axis].stride);
        c.a.walk.origin[axis] = -window->axes[axis].pad_before;
    }
    c.channel_dims = 1U << add_loop(l, &c, CHANNEL, NPU_IR_PARALLEL, 1, 1);
    for (int axis = Y; axis < RANK; axis++)
        add_taps(l, &c, axis, window->axes[axis].kernel, window->axes[axis].dilation, axis - Y);
    int8_t *ones = NPU_NEW(l->scope, int8_t, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        ones[i] = 1;
    c.b.value =
        npu_dequantize(l, npu_value_reshape(l, npu_value_list(l, NPU_I8, count, ones), &taps),
                       npu_value_scalar(l, NPU_F32, 1), NULL);
    return npu_contract(l, &c);
}

/* The PEs take the same pixel of different rows, which may all start in a few banks. */
static bool rows_crowd(const npu_shape *shape)
{
    int64_t starts = USUAL_BANKS / npu_gcd(shape->dims[X], USUAL_BANKS);
    return starts * shape->dims[CHANNEL] < LEAST_BYTES_A_CYCLE;
}

npu_value *npu_sum_rows(npu_lowering *l, npu_value *codes)
{
    if (!is_feature_map(l, codes) || npu_value_count(codes) < LEAST_ELEMENTS ||
        codes->shape.dims[CHANNEL] % PACK)
        return NULL;
    npu_shape shape = codes->shape;
    int64_t width = shape.dims[X];
    if (width < LEAST_WIDTH || width > MOST_WIDTH || rows_crowd(&shape))
        return NULL;
    shape.dims[X] = 1;
    npu_contraction c = start(codes, &shape);
    add_loop(l, &c, SAMPLE, NPU_IR_ROW, 1, 1);
    add_loop(l, &c, Y, NPU_IR_ROW, 1, 1);
    add_loop(l, &c, CHANNEL, NPU_IR_PARALLEL, PACK, 1);
    int column = npu_step_dim(l, &c.loops, PACK, NPU_IR_COLUMN);
    npu_walk_move(&c.walk, column, CHANNEL, 1);
    npu_walk_move(&c.b.walk, column, 0, 1);
    add_taps(l, &c, X, width, 1, 1);
    add_taps(l, &c, CHANNEL, PACK, 1, 2);
    /* Each column has ones for its own channel. */
    int8_t *picks = NPU_NEW(l->scope, int8_t, (size_t)(PACK * width * PACK));
    for (int64_t i = 0; i < PACK * width; i++)
        picks[i * PACK + i / width] = 1;
    c.b.value = npu_value_reshape(l, npu_value_list(l, NPU_I8, PACK * width * PACK, picks),
                                  &NPU_DIMS(PACK, width, PACK));
    return npu_contract_integers(l, &c, npu_value_scalar(l, NPU_I8, 0), NULL);
}
