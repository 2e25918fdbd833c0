/* Rounding adds about the same noise to all the weights that share a scale, and likewise to the
 * activations. The product's error is then least where each channel's weights and activations have
 * the same root mean square. */
#include "compiler/convert/smoothing.h"

#include <math.h>

#include "compiler/graph/node.h"

enum { FLOATS = sizeof(npu_smoothing) / sizeof(float) };

/* Of the mean, added to each size, since a channel that seems idle may not always be. */
#define FLOOR 0.02

typedef struct {
    const double *mean_squares;
    npu_ir_constant *gain, *shift;
    const npu_matrix *matrices;
    size_t count;
} evidence;

typedef struct {
    const evidence *from;
    int64_t depth;
    double *squares; /* of the weights */
    npu_smoothing *result;
} balance;

static void add_squares(const npu_row_strip *strip, void *user)
{
    const balance *b = user;
    for (int64_t k = 0; k < b->depth; k++) {
        float sums[4] = {0};
        for (int r = 0; r < NPU_STRIP_ROWS; r += 4)
            for (int i = 0; i < 4; i++)
                sums[i] += strip->columns[k][r + i] * strip->columns[k][r + i];
        b->squares[k] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
}

static double square_at(npu_scope *scope, npu_ir_constant *vector, int64_t k, double otherwise)
{
    if (!vector)
        return otherwise;
    double value =
        npu_element_value(npu_ir_constant_bytes(scope, vector), npu_ir_constant_type(vector), k);
    return value * value;
}

/* From squares to sizes whose mean is about 1. */
static void to_sizes(double *squares, int64_t count)
{
    double mean = 0;
    for (int64_t k = 0; k < count; k++)
        mean += sqrt(squares[k]) / (double)count;
    for (int64_t k = 0; k < count; k++)
        squares[k] = mean > 0 && isfinite(mean) ? sqrt(squares[k]) / mean + FLOOR : 1;
}

static void fill_smoothing(npu_scope *scope, void *elements, const void *context)
{
    const evidence *from = context;
    int64_t depth = from->matrices->depth;
    balance b = {from, depth, NPU_NEW(scope, double, (size_t)depth), elements};
    for (size_t i = 0; i < from->count; i++)
        npu_matrix_visit(scope, &from->matrices[i], add_squares, &b);
    double *sizes = NPU_NEW(scope, double, (size_t)depth);
    for (int64_t k = 0; k < depth; k++)
        sizes[k] = from->mean_squares
                       ? from->mean_squares[k]
                       : square_at(scope, from->gain, k, 1) + square_at(scope, from->shift, k, 0);
    to_sizes(sizes, depth);
    to_sizes(b.squares, depth);
    for (int64_t k = 0; k < depth; k++)
        b.result[k] =
            (npu_smoothing){(float)sqrt(sizes[k] / b.squares[k]), (float)(sizes[k] * b.squares[k])};
}

static npu_ir_constant *elements_of(const npu_edge *vector)
{
    return vector ? npu_edge_elements((npu_edge *)vector, "a weight") : NULL;
}

npu_ir_constant *npu_smoothing_of(npu_scope *scope, npu_channel_sizes sizes,
                                  const npu_matrix *matrices, size_t count)
{
    evidence from = {sizes.mean_squares, elements_of(sizes.gain), elements_of(sizes.shift),
                     matrices, count};
    return npu_ir_constant_computed(scope, NPU_F32, FLOATS * matrices->depth, fill_smoothing,
                                    npu_copy(scope, &from, 1, sizeof from));
}

typedef struct {
    npu_ir_constant *smoothing;
    float multiplier;
} inversion;

static void fill_inverse(npu_scope *scope, void *elements, const void *context)
{
    const inversion *from = context;
    const npu_smoothing *channels = npu_ir_constant_elements(scope, from->smoothing);
    for (int64_t k = npu_ir_constant_count(from->smoothing) / FLOATS; k-- > 0;)
        ((float *)elements)[k] = from->multiplier / channels[k].factor;
}

npu_ir_constant *npu_smoothing_inverse(npu_scope *scope, npu_ir_constant *smoothing,
                                       float multiplier)
{
    return npu_ir_constant_computed(
        scope, NPU_F32, npu_ir_constant_count(smoothing) / FLOATS, fill_inverse,
        npu_copy(scope, &(inversion){smoothing, multiplier}, 1, sizeof(inversion)));
}
