#include "compiler/frontend/zoo/tokens.h"

#include <inttypes.h>
#include <math.h>

/* The largest attention weight that is kept, over the mean one: that of a score of 4 deviations. */
#define WEIGHT_RANGE 32.0

static const char *block_name(const npu_transformer_block *b, const char *name)
{
    return b->prefix ? npu_format(b->graph->scope, "%s.%s", b->prefix, name) : name;
}

npu_transformer_block npu_block_layer(const npu_transformer_block *b, int64_t layer)
{
    npu_transformer_block inner = *b;
    inner.prefix = npu_format(b->graph->scope, "layer%" PRId64, layer);
    return inner;
}

void npu_block_need_multiple(const npu_transformer_block *b, const char *name, int64_t size,
                             const char *unit_name, int64_t unit)
{
    if (size % unit)
        npu_throw(b->graph->scope, NPU_ERR_INVALID,
                  "the zoo model's %s is %" PRId64 "; expected a multiple of %s, which is %" PRId64,
                  name, size, unit_name, unit);
}

const char *npu_block_node(const npu_transformer_block *b, const char *op_type, const char *name,
                           const char *const *inputs)
{
    return npu_qdq_node(b->graph, op_type, block_name(b, name), inputs);
}

const char *npu_block_number(const npu_transformer_block *b, const char *name, double number)
{
    return npu_build_tensor(b->graph, block_name(b, name), NPU_F32, (npu_shape){0},
                            &(float){(float)number});
}

const char *npu_block_list(const npu_transformer_block *b, const char *name, npu_shape values)
{
    return npu_build_tensor(b->graph, block_name(b, name), NPU_I64, NPU_DIMS(values.rank),
                            values.dims);
}

const char *npu_block_channels(const npu_transformer_block *b, const char *name, double centre)
{
    return npu_build_seeded(b->graph, block_name(b, name), NPU_F32, NPU_DIMS(b->sizes->hidden),
                            centre - 0.1, centre + 0.1);
}

const char *npu_block_reshape(const npu_transformer_block *b, const char *name, const char *x,
                              npu_shape shape)
{
    const char *dims = npu_block_list(b, npu_qdq_name(b->graph, name, "shape"), shape);
    return npu_block_node(b, "Reshape", name, NPU_NAMES(x, dims));
}

const char *npu_block_transpose(const npu_transformer_block *b, const char *name, const char *x,
                                npu_shape order)
{
    const char *y = npu_block_node(b, "Transpose", name, NPU_NAMES(x));
    npu_set_dims(npu_latest(b->graph), "perm", order);
    return y;
}

const char *npu_block_slice(const npu_transformer_block *b, const char *name, const char *x,
                            int64_t axis, int64_t start, int64_t end, int64_t step)
{
    static const char *const NAMES[] = {"starts", "ends", "axes", "steps"};
    const int64_t values[] = {start, end, axis, step};
    const char *inputs[6] = {x};
    for (int i = 0; i < 4; i++)
        inputs[1 + i] =
            npu_block_list(b, npu_qdq_name(b->graph, name, NAMES[i]), NPU_DIMS(values[i]));
    return npu_block_node(b, "Slice", name, inputs);
}

npu_features npu_block_finish(const npu_transformer_block *b, int64_t channels, double mean_square,
                              double likeness)
{
    npu_features y = npu_qdq_features(channels, 1, mean_square, false);
    y.likeness = likeness;
    return npu_qdq_finish(b->graph, y);
}

npu_features npu_block_embed(const npu_transformer_block *b, int64_t tokens)
{
    npu_build_input(b->graph, "input_ids", NPU_I64, NPU_DIMS(NPU_OPEN, tokens));
    const char *table =
        npu_build_seeded(b->graph, "embedding.weight_quantized", NPU_I8,
                         NPU_DIMS(b->sizes->vocab, b->sizes->hidden), -INT8_MAX, INT8_MAX);
    const char *rows = npu_block_node(b, "Gather", "embedding", NPU_NAMES(table, "input_ids"));
    npu_features x = {
        .channels = b->sizes->hidden, .scale = (float)(1 / NPU_SEEDED_RMS), .mean_square = 1};
    return npu_qdq_dequantize(b->graph, rows, x);
}

npu_features npu_block_linear(const npu_transformer_block *b, const char *name, npu_features x,
                              npu_features y)
{
    npu_qdq_weighted(b->graph, "Gemm", block_name(b, name), x, NPU_DIMS(y.channels, x.channels),
                     (double)x.channels, y.mean_square);
    npu_set_int(npu_latest(b->graph), "transB", 1);
    y.likeness = x.likeness;
    return y.name ? npu_qdq_quantize(b->graph,
                                     npu_qdq_name(b->graph, block_name(b, name), "output"), y)
                  : npu_qdq_finish(b->graph, y);
}

npu_features npu_block_project(const npu_transformer_block *b, const char *name, npu_features x,
                               int64_t channels, double mean_square)
{
    return npu_block_linear(b, name, x, npu_qdq_features(channels, 1, mean_square, false));
}

npu_features npu_block_add(const npu_transformer_block *b, const char *name, npu_features x,
                           npu_features y)
{
    npu_block_node(b, "Add", name, NPU_NAMES(x.name, y.name));
    double total = x.mean_square + y.mean_square;
    return npu_block_finish(b, x.channels, total,
                            (x.likeness * x.mean_square + y.likeness * y.mean_square) / total);
}

npu_features npu_block_scores(const npu_transformer_block *b, const char *name, const char *queries,
                              const char *keys)
{
    double width = (double)b->sizes->hidden / (double)b->sizes->heads;
    const char *products = npu_block_node(b, "MatMul", name, NPU_NAMES(queries, keys));
    const char *factor =
        npu_block_number(b, npu_qdq_name(b->graph, name, "factor"), 1 / sqrt(width));
    npu_block_node(b, "Mul", npu_qdq_name(b->graph, name, "scaled"), NPU_NAMES(products, factor));
    return npu_block_finish(b, 1, 1, 0);
}

npu_features npu_block_softmax(const npu_transformer_block *b, const char *scores, int64_t keys)
{
    npu_block_node(b, "Softmax", "softmax", NPU_NAMES(scores));
    npu_features weights = {.scale = (float)(fmin(WEIGHT_RANGE / (double)keys, 1) / 255),
                            .rectified = true};
    return npu_qdq_finish(b->graph, weights);
}

/* Averaging keeps what the rows have in common. Of the rest, the weights of scores with a deviation
 * of 1 leave e / keys. */
npu_features npu_block_averages(const npu_transformer_block *b, npu_features values, int64_t keys)
{
    double rest = (1 - values.likeness) * fmin(exp(1) / (double)keys, 1);
    double kept = values.likeness + rest;
    return npu_block_finish(b, b->sizes->hidden, kept * values.mean_square,
                            (values.likeness + rest / exp(1)) / kept);
}

npu_features npu_block_merge_heads(const npu_transformer_block *b, npu_features heads)
{
    heads.name = npu_block_reshape(b, "merge_heads", heads.name, NPU_DIMS(-1, b->sizes->hidden));
    return npu_block_project(b, "attention_out", heads, b->sizes->hidden,
                             NPU_BRANCH_MEAN_SQUARE / 4);
}
