/* DFT and STFT, as fast transforms on the MACs. A length is split into small factors, and each is
 * one product with the real form of its DFT matrix, after a map that applies the twiddle factors
 * and transposes. A length with a large prime factor becomes a convolution, as Bluestein has it.
 * Signals here are float32 [outer][inner][time][part], with one part or a real and an imaginary. */
#include "compiler/ir/constant.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { OUTER, INNER, TIME, PART, SIGNAL_RANK };

enum {
    MAX_RADIX = 32,
    MAX_PRIME = 512, /* that is multiplied out */
    MAX_LENGTH = 1 << 28,
    MAX_STAGES = 30,
};

typedef struct {
    int64_t radices[MAX_STAGES];
    int count;
} stages;

/* None if a prime factor is too large. Each prime, from the largest, joins the least radix. */
static stages stages_of(int64_t length)
{
    int64_t primes[MAX_STAGES];
    int found = 0;
    for (int64_t p = 2; p <= MAX_PRIME; p++)
        for (; length % p == 0; length /= p)
            primes[found++] = p;
    for (int count = 1; length == 1; count++) {
        stages s = {.count = count};
        bool fits = true;
        for (int i = 0; i < count; i++)
            s.radices[i] = 1;
        for (int p = found; p-- > 0;) {
            int64_t *least = s.radices;
            for (int i = 1; i < count; i++)
                least = s.radices[i] < *least ? &s.radices[i] : least;
            fits &= *least == 1 || *least * primes[p] <= MAX_RADIX;
            *least *= primes[p];
        }
        if (fits)
            return s;
    }
    return (stages){0};
}

static int64_t convolution_length(int64_t length)
{
    return (int64_t)4 << npu_log2((uint64_t)length - 1);
}

/* The last stage leaves out the frequencies that are not wanted. */
static int64_t stage_outputs(const stages *s, int stage, int64_t wanted)
{
    if (stage + 1 < s->count)
        return s->radices[stage];
    for (int i = 0; i < stage; i++)
        wanted = npu_ceil_div(wanted, s->radices[i]);
    return wanted;
}

static double macs_of(int64_t length, int64_t parts, int64_t wanted)
{
    stages s = stages_of(length);
    if (!s.count) {
        int64_t padded = convolution_length(length);
        return macs_of(padded, 2, padded) + macs_of(padded, 2, wanted);
    }
    double macs = 0;
    for (int i = 0; i < s.count; i++, parts = 2)
        macs += (double)(length * parts * 2 * stage_outputs(&s, i, wanted));
    return macs;
}

/* Of the angle 2 pi * step / steps. Exact at quarter turns. */
static float cosine_at(int64_t step, int64_t steps)
{
    step = (step % steps + steps) % steps;
    step = npu_min(step, steps - step);
    return (float)sin(PI / 2 * (double)(steps - 4 * step) / (double)steps);
}

/* [row][column][from][to]: the matrices that turn a complex number by row * column steps, or for
 * a chirp by the column's square. A negative `sign` turns clockwise. */
typedef struct {
    int64_t rows, columns, steps;
    int sign;
    bool is_chirp;
} rotations;

static void fill_rotations(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    const rotations *r = context;
    float *next = elements;
    for (int64_t i = 0; i < r->rows * r->columns; i++, next += 4) {
        int64_t column = i % r->columns;
        int64_t step = r->sign * (r->is_chirp ? column : i / r->columns) * column % r->steps;
        next[0] = next[3] = cosine_at(step, r->steps);
        next[1] = cosine_at(4 * step - r->steps, 4 * r->steps);
        next[2] = -next[1];
    }
}

static npu_value *rotations_of(npu_lowering *l, rotations r)
{
    npu_shape shape = NPU_DIMS(r.rows, r.columns, 2, 2);
    npu_ir_constant *constant =
        npu_ir_constant_computed(l->scope, NPU_F32, npu_check_shape(l->scope, &shape),
                                 fill_rotations, npu_copy(l->scope, &r, 1, sizeof r));
    return npu_value_constant(l, NULL, &shape, constant);
}

/* As complex numbers, [row][column][part]. */
static npu_value *roots_of_unity(npu_lowering *l, rotations r)
{
    return npu_ops_squeeze(l, npu_value_slice(l, rotations_of(l, r), 2, 0, 1), 1U << 2);
}

static npu_value *part_of(npu_lowering *l, const npu_value *x, int part)
{
    return npu_value_slice(l, x, x->shape.rank - 1, part, 1);
}

static npu_value *times(npu_lowering *l, npu_value *a, npu_value *b)
{
    return npu_value_binary(l, NPU_IR_FMUL, a, b);
}

/* `factor` is a complex constant. */
static npu_value *times_complex(npu_lowering *l, npu_value *x, npu_value *factor)
{
    static const float SIGNS[] = {-1, 1};
    int last = x->shape.rank - 1;
    factor = npu_ops_copy(l, factor);
    if (x->shape.dims[last] == 1)
        return times(l, x, factor);
    npu_value *crossed = times(l, part_of(l, factor, 1), npu_value_list(l, NPU_F32, 2, SIGNS));
    npu_value *real = times(l, npu_value_share(l, x), part_of(l, factor, 0));
    return npu_value_binary(l, NPU_IR_FADD, real,
                            times(l, npu_ops_flip(l, x, 1U << last), crossed));
}

/* Cut or filled with zeros along the time axis. */
static npu_value *with_length(npu_lowering *l, npu_value *x, int64_t length)
{
    npu_shape rest = x->shape;
    rest.dims[TIME] = length - x->shape.dims[TIME];
    if (rest.dims[TIME] <= 0)
        return npu_value_slice(l, x, TIME, 0, length);
    npu_value *parts[] = {x, npu_value_broadcast(l, npu_value_scalar(l, NPU_F32, 0), &rest)};
    return npu_value_concat(l, parts, NPU_COUNT(parts), TIME);
}

/* Transforms the last axis but one into its first `outputs` frequencies. */
static npu_value *multiply_out(npu_lowering *l, npu_value *x, int64_t outputs, int sign)
{
    npu_shape shape = x->shape;
    int axis = shape.rank - 2;
    int64_t radix = shape.dims[axis], parts = shape.dims[axis + 1];
    npu_value *matrix = rotations_of(l, (rotations){radix, outputs, radix, sign, false});
    matrix = npu_ops_move_axis(l, npu_value_slice(l, matrix, 2, 0, parts), 2, 1);
    matrix = npu_value_reshape(l, matrix, &NPU_DIMS(radix * parts, outputs * 2));
    x = npu_value_reshape(l, npu_value_arrange(l, x, npu_order_row_major()),
                          &NPU_DIMS(npu_shape_product(&shape, 0, axis), radix * parts));
    shape.dims[axis] = outputs;
    shape.dims[axis + 1] = 2;
    return npu_value_reshape(l, npu_ops_matmul(l, x, matrix), &shape);
}

/* Between stages, element [signal][j][low][high] is frequency high * lows + low of the samples
 * whose time is j modulo the length of that axis. */
static npu_value *next_stage(npu_lowering *l, npu_value *y, int64_t radix, int64_t outputs,
                             int sign)
{
    const int64_t *dims = y->shape.dims;
    int64_t left = dims[1] / radix, lows = dims[2], highs = dims[3], done = lows * highs;
    y = npu_value_reshape(l, y, &NPU_DIMS(dims[0], radix, left, lows, highs, 2));
    y = npu_value_transpose(l, y, (npu_order){{0, 2, 4, 3, 1, 5}});
    npu_value *twiddles = roots_of_unity(l, (rotations){done, radix, done * radix, sign, false});
    y = times_complex(l, y, npu_value_reshape(l, twiddles, &NPU_DIMS(highs, lows, radix, 2)));
    return npu_ops_merge_axes(l, multiply_out(l, y, outputs, sign), 2, 4);
}

static npu_value *transform(npu_lowering *l, npu_value *x, int64_t wanted, int sign);

/* As nk = (n^2 + k^2 - (k - n)^2) / 2, the sum is a convolution with a chirp. */
static npu_value *transform_by_convolving(npu_lowering *l, npu_value *x, int64_t wanted, int sign)
{
    int64_t length = x->shape.dims[TIME], padded = convolution_length(length);
    npu_value *chirp = roots_of_unity(l, (rotations){1, length, 2 * length, sign, true});
    npu_value *ahead =
        npu_ops_unsqueeze(l, roots_of_unity(l, (rotations){1, length, 2 * length, -sign, true}), 0);
    npu_value *halves[] = {
        with_length(l, ahead, padded - length + 1),
        npu_ops_flip(l, npu_value_slice(l, ahead, TIME, 1, length - 1), 1U << TIME)};
    npu_value *response = transform(l, npu_value_concat(l, halves, 2, TIME), padded, -1);
    response = times(l, response, npu_value_scalar(l, NPU_F32, 1 / (double)padded));
    x = transform(l, with_length(l, times_complex(l, x, chirp), padded), padded, -1);
    x = transform(l, times_complex(l, x, response), wanted, 1);
    return times_complex(l, x, npu_value_slice(l, chirp, 1, 0, wanted));
}

/* The first `wanted` frequencies, not scaled. The forward transform's `sign` is -1. */
static npu_value *transform(npu_lowering *l, npu_value *x, int64_t wanted, int sign)
{
    npu_shape shape = x->shape;
    int64_t length = shape.dims[TIME];
    stages s = stages_of(length);
    if (!s.count)
        return transform_by_convolving(l, x, wanted, sign);
    int64_t radix = s.radices[0];
    npu_value *y = npu_value_reshape(
        l, x,
        &NPU_DIMS(shape.dims[OUTER], shape.dims[INNER], radix, length / radix, shape.dims[PART]));
    y = multiply_out(l, npu_ops_move_axis(l, y, 2, 3), stage_outputs(&s, 0, wanted), sign);
    y = npu_ops_unsqueeze(l, npu_ops_merge_axes(l, y, 0, 2), 2);
    for (int i = 1; i < s.count; i++)
        y = next_stage(l, y, s.radices[i], stage_outputs(&s, i, wanted), sign);
    y = npu_value_arrange(l, npu_ops_move_axis(l, y, 3, 2), npu_order_row_major());
    shape.dims[TIME] = y->shape.dims[2] * y->shape.dims[3];
    shape.dims[PART] = 2;
    return npu_value_slice(l, npu_value_reshape(l, y, &shape), TIME, 0, wanted);
}

static int64_t need_parts(const npu_node *node, int least_rank, int most_rank)
{
    const npu_shape *shape = npu_node_need_rank(node, 0, "its signal", least_rank, most_rank);
    int64_t parts = shape->dims[shape->rank - 1];
    if (parts != 1 && parts != 2)
        NPU_INVALID(node,
                    "its signal has shape %s; the last axis must be 1 if real or 2 if complex",
                    npu_shape_text(shape).text);
    return parts;
}

static int64_t need_length(const npu_node *node, int64_t length)
{
    if (length < 1 || length > MAX_LENGTH)
        NPU_INVALID(node, "it transforms %" PRId64 " samples; expected 1 to %d", length,
                    MAX_LENGTH);
    return length;
}

static void count_macs(npu_node *node, int64_t length, int64_t parts, int64_t wanted)
{
    const npu_shape *out = &node->outputs.items[0]->shape;
    int64_t signals = npu_shape_product(out, 0, out->rank - 1) / wanted;
    node->macs = (uint64_t)fmin((double)signals * macs_of(length, parts, wanted), 0x1p62);
    node->mac_type = NPU_F32;
}

static npu_value *result_of(npu_lowering *l, npu_value *y)
{
    return npu_ops_retype(l, npu_value_reshape(l, y, &npu_result(l)->shape), npu_result(l)->type);
}

typedef struct {
    int axis;
    int64_t length, outputs;
    bool is_inverse, gives_real;
} dft;

static dft dft_of(const npu_node *node)
{
    const npu_shape *shape = npu_input_shape(node, 0);
    int64_t axis = node->opset < 20             ? npu_attr_int(node, "axis", 1)
                   : npu_node_optional(node, 2) ? npu_node_int(node, 2, "axis")
                                                : -2;
    bool is_one_sided = npu_attr_int(node, "onesided", 0);
    dft d = {npu_node_axis(node, axis, shape->rank),
             .is_inverse = npu_attr_int(node, "inverse", 0)};
    if (d.axis == shape->rank - 1)
        NPU_INVALID(node, "its axis is the last, which holds the parts of a complex number");
    d.gives_real = d.is_inverse && is_one_sided;
    d.length = need_length(node, npu_node_optional(node, 1) ? npu_node_int(node, 1, "dft_length")
                                 : d.gives_real             ? 2 * (shape->dims[d.axis] - 1)
                                                            : shape->dims[d.axis]);
    d.outputs = is_one_sided && !d.is_inverse ? d.length / 2 + 1 : d.length;
    return d;
}

static void infer_dft(npu_node *node)
{
    int64_t parts = need_parts(node, 2, NPU_MAX_RANK);
    dft d = dft_of(node);
    npu_shape shape = *npu_input_shape(node, 0);
    shape.dims[d.axis] = d.outputs;
    shape.dims[shape.rank - 1] = d.gives_real ? 1 : 2;
    npu_give_shape(node, shape);
    count_macs(node, d.length, parts, d.outputs);
}

/* Of a real signal's spectrum, the lower half has the same real sums if it counts twice. */
static npu_value *doubled_half(npu_lowering *l, npu_value *x, int64_t length)
{
    x = with_length(l, x, npu_min(x->shape.dims[TIME], length / 2 + 1));
    npu_value *bins = npu_value_positions(l, x->shape.dims[TIME], 0, 2);
    npu_term *is_own_mirror =
        EQUAL(OP2(REM, OP2(SHL, bins->term, WHOLE(1)), WHOLE(length)), WHOLE(0));
    return times(l, x,
                 npu_value_of(l, NPU_F32, &bins->shape, CHOOSE(is_own_mirror, REAL(1), REAL(2))));
}

static npu_value *lower_dft(npu_lowering *l)
{
    dft d = dft_of(l->node);
    npu_value *x = npu_ops_retype(l, l->inputs[0], NPU_F32);
    x = npu_ops_merge_axes(l, npu_ops_merge_axes(l, x, d.axis + 1, x->shape.rank - 1), 0, d.axis);
    x = npu_ops_move_axis(l, x, INNER, TIME);
    if (d.gives_real)
        x = doubled_half(l, x, d.length);
    npu_value *y = transform(l, with_length(l, x, d.length), d.outputs, d.is_inverse ? 1 : -1);
    if (d.is_inverse)
        y = times(l, d.gives_real ? part_of(l, y, 0) : y,
                  npu_value_scalar(l, NPU_F32, 1 / (double)d.length));
    return result_of(l, npu_ops_move_axis(l, y, TIME, INNER));
}

static int64_t frame_length(const npu_node *node)
{
    if (npu_node_optional(node, 3))
        return npu_node_int(node, 3, "frame_length");
    return npu_node_optional(node, 2) ? npu_edge_count(npu_node_input(node, 2))
                                      : npu_input_shape(node, 0)->dims[1];
}

/* A real signal may lack the axis of parts, as ONNX Runtime allows. */
static void infer_stft(npu_node *node)
{
    const npu_shape *signal = npu_input_shape(node, 0);
    int64_t parts = signal->rank == 2 ? 1 : need_parts(node, 3, 3);
    int64_t length = need_length(node, frame_length(node));
    int64_t step = npu_node_int(node, 1, "frame_step");
    if (step < 1 || length > signal->dims[1])
        NPU_INVALID(node,
                    "frames of %" PRId64 " samples, %" PRId64
                    " apart, do not fit a signal of %" PRId64,
                    length, step, signal->dims[1]);
    npu_need_parameter(node, 2, &NPU_DIMS(length), NPU_IR_NONE);
    int64_t bins = npu_attr_int(node, "onesided", 1) ? length / 2 + 1 : length;
    npu_give_shape(node, NPU_DIMS(signal->dims[0], (signal->dims[1] - length) / step + 1, bins, 2));
    count_macs(node, length, parts, bins);
}

static npu_value *lower_stft(npu_lowering *l)
{
    const npu_shape *result = &npu_result(l)->shape;
    npu_value *x = npu_value_align(l, npu_value_share(l, l->inputs[0]), 0, 3);
    npu_shape shape =
        NPU_DIMS(result->dims[OUTER], result->dims[INNER], frame_length(l->node), x->shape.dims[2]);
    npu_walk walk = {.axis = {0, 1, 1, 2},
                     .step = {1, npu_node_int(l->node, 1, "frame_step"), 1, 1}};
    npu_value *frames = npu_ops_retype(l, npu_value_walk(l, x, &shape, &walk), NPU_F32);
    if (l->inputs[2])
        frames = times(l, frames, npu_value_align(l, l->inputs[2], 0, 2));
    return result_of(l, transform(l, frames, result->dims[TIME], -1));
}

// clang-format off
const npu_operator npu_fourier_operators[] = {
    {"DFT", infer_dft, lower_dft, {1, 3, NPU_FLOATS, 1}, .attributes = "axis inverse onesided"},
    {"STFT", infer_stft, lower_stft, {2, 4, NPU_FLOATS, 1}, .attributes = "onesided"},
    {0},
};
// clang-format on
