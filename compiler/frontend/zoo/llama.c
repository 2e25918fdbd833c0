/* One decode step of a Llama-style model. The cache is an input that the step only reads. The new
 * token's key and value are outputs, and join the attention on their own, so nothing is copied. */
#include <math.h>

#include "compiler/frontend/zoo/networks.h"
#include "compiler/frontend/zoo/tokens.h"

#define ROTARY_BASE 10000.0
/* Of SiLU(x), for a normal x with a deviation of 1. */
#define SILU_MEAN_SQUARE 0.356

static int64_t head_width(const npu_transformer_block *b)
{
    return b->sizes->hidden / b->sizes->heads;
}

static npu_features rms_norm(const npu_transformer_block *outer, const char *name, npu_features x)
{
    npu_transformer_block inner = *outer, *b = &inner;
    inner.prefix = npu_block_name(outer, name);
    const char *y = npu_block_node(b, "Mul", "square", NPU_NAMES(x.name, x.name));
    y = npu_block_node(b, "ReduceMean", "mean", NPU_NAMES(y));
    npu_set_dims(npu_latest(b->graph), "axes", NPU_DIMS(-1));
    y = npu_block_node(b, "Add", "add", NPU_NAMES(y, npu_block_number(b, "epsilon", 1e-5)));
    y = npu_block_node(b, "Sqrt", "root", NPU_NAMES(y));
    y = npu_block_node(b, "Reciprocal", "inverse", NPU_NAMES(y));
    y = npu_block_node(b, "Mul", "normalize", NPU_NAMES(x.name, y));
    npu_block_node(b, "Mul", "scale", NPU_NAMES(y, npu_block_channels(b, "weight", 1)));
    return npu_block_finish(b, x.channels, 1, 0);
}

/* For the position after the cache. The sines are negative for the first half of a head. */
static void add_rotary_tables(const npu_transformer_block *b)
{
    int64_t half = head_width(b) / 2;
    float *cosines = NPU_NEW(b->graph->scope, float, (size_t)half);
    float *sines = NPU_NEW(b->graph->scope, float, (size_t)(2 * half));
    for (int64_t i = 0; i < half; i++) {
        double angle = (double)b->sizes->context * pow(ROTARY_BASE, (double)-i / (double)half);
        cosines[i] = (float)cos(angle);
        sines[half + i] = (float)sin(angle);
        sines[i] = -sines[half + i];
    }
    npu_build_tensor(b->graph, "rotary.cos", NPU_F32, NPU_DIMS(half), cosines);
    npu_build_tensor(b->graph, "rotary.sin", NPU_F32, NPU_DIMS(2, half), sines);
}

/* Projects to [sample][key head][`group` heads][channel], and rotates. Not yet quantized. */
static void project_rotated(const npu_transformer_block *outer, const char *name, npu_features x,
                            int64_t group)
{
    int64_t heads = outer->sizes->kv_heads, width = head_width(outer);
    x = npu_block_project(outer, name, x, heads * group * width, 1);
    npu_transformer_block inner = *outer, *b = &inner;
    inner.prefix = npu_block_name(outer, name);
    const char *halves = npu_block_reshape(b, "halves", x.name, NPU_DIMS(-1, 2, width / 2));
    const char *swapped = npu_block_slice(b, "swapped", halves, 1, 1, -3, -1);
    const char *along = npu_block_node(b, "Mul", "rotary", NPU_NAMES(halves, "rotary.cos"));
    const char *across =
        npu_block_node(b, "Mul", "rotary_across", NPU_NAMES(swapped, "rotary.sin"));
    const char *sum = npu_block_node(b, "Add", "rotary_sum", NPU_NAMES(along, across));
    npu_block_reshape(b, "heads", sum, NPU_DIMS(-1, heads, group, width));
}

/* Adds the ports of one half of the cache, and gives the past. `row` becomes the new one's range.
 */
static const char *open_cache(const npu_transformer_block *b, const char *name, npu_shape past,
                              npu_features *row)
{
    const char *input = npu_block_name(b, npu_qdq_name(b->graph, "past", name));
    *row = npu_qdq_features(b->sizes->kv_heads * head_width(b), 1, 1, false);
    row->codes = npu_block_name(b, npu_qdq_name(b->graph, "new", name));
    npu_build_input(b->graph, input, NPU_I8, past);
    return npu_qdq_dequantize(b->graph, input, *row).name;
}

/* [sample][key head][head of its group][past token, and then the new one] */
static npu_features attention_weights(const npu_transformer_block *b, npu_features x)
{
    const npu_zoo_sizes *s = b->sizes;
    npu_features key;
    const char *past =
        open_cache(b, "key", NPU_DIMS(NPU_OPEN, s->kv_heads, s->context, head_width(b)), &key);
    npu_build_output(b->graph, key.codes, NPU_I8,
                     NPU_DIMS(NPU_OPEN, s->kv_heads, 1, head_width(b)));
    project_rotated(b, "query", x, s->heads / s->kv_heads);
    npu_features queries = npu_block_finish(b, s->hidden, 1, 0);
    project_rotated(b, "key", x, 1);
    key = npu_qdq_finish(b->graph, key);

    past = npu_block_transpose(b, "past_key_columns", past, NPU_DIMS(0, 1, 3, 2));
    key.name = npu_block_transpose(b, "key_column", key.name, NPU_DIMS(0, 1, 3, 2));
    npu_features scores = npu_block_scores(b, "scores", queries.name, past);
    npu_features own = npu_block_scores(b, "own_score", queries.name, key.name);
    const char *all = npu_block_node(b, "Concat", "all_scores", NPU_NAMES(scores.name, own.name));
    npu_set_int(npu_latest(b->graph), "axis", 3);
    return npu_block_softmax(b, all, s->context + 1);
}

static npu_features attention(const npu_transformer_block *b, npu_features x)
{
    const npu_zoo_sizes *s = b->sizes;
    int64_t width = head_width(b);
    npu_features weights = attention_weights(b, x), value;
    const char *past =
        open_cache(b, "value", NPU_DIMS(NPU_OPEN, s->kv_heads, width, s->context), &value);
    npu_build_output(b->graph, value.codes, NPU_I8, NPU_DIMS(NPU_OPEN, s->kv_heads, width, 1));
    x = npu_block_project(b, "value", x, value.channels, 1);
    npu_block_reshape(b, "value_heads", x.name, NPU_DIMS(-1, s->kv_heads, width, 1));
    value = npu_qdq_finish(b->graph, value);

    past = npu_block_transpose(b, "past_value_rows", past, NPU_DIMS(0, 1, 3, 2));
    value.name = npu_block_transpose(b, "value_row", value.name, NPU_DIMS(0, 1, 3, 2));
    const char *of_past = npu_block_slice(b, "past_weights", weights.name, 3, 0, s->context, 1);
    const char *of_own =
        npu_block_slice(b, "own_weight", weights.name, 3, s->context, s->context + 1, 1);
    of_past = npu_block_node(b, "MatMul", "context", NPU_NAMES(of_past, past));
    of_own = npu_block_node(b, "Mul", "own_context", NPU_NAMES(of_own, value.name));
    npu_block_node(b, "Add", "context_sum", NPU_NAMES(of_past, of_own));
    return npu_block_merge_heads(b, npu_block_averages(b, value, s->context + 1));
}

static npu_features feed_forward(const npu_transformer_block *b, npu_features x)
{
    npu_features gate = npu_block_project(b, "mlp_gate", x, b->sizes->mlp, 1);
    npu_features up = npu_block_project(b, "mlp_up", x, b->sizes->mlp, 1);
    const char *y = npu_block_node(b, "Sigmoid", "silu", NPU_NAMES(gate.name));
    y = npu_block_node(b, "Mul", "silu_product", NPU_NAMES(gate.name, y));
    npu_block_node(b, "Mul", "gated", NPU_NAMES(y, up.name));
    x = npu_block_finish(b, b->sizes->mlp, SILU_MEAN_SQUARE, 0);
    return npu_block_project(b, "mlp_down", x, b->sizes->hidden, NPU_BRANCH_MEAN_SQUARE);
}

void npu_build_llama_decode(npu_graph *graph, const npu_zoo_sizes *sizes)
{
    const npu_transformer_block top = {graph, sizes, .has_biases = false};
    npu_block_need_multiple(&top, "hidden", sizes->hidden, "twice heads", 2 * sizes->heads);
    npu_block_need_multiple(&top, "heads", sizes->heads, "kv_heads", sizes->kv_heads);
    npu_features logits = npu_qdq_features(sizes->vocab, 1, 4, false);
    logits.name = "logits";
    npu_build_output(graph, logits.name, NPU_F32, NPU_DIMS(NPU_OPEN, sizes->vocab));
    add_rotary_tables(&top);
    npu_features x = npu_block_embed(&top, 1);
    x.name = npu_block_reshape(&top, "rows", x.name, NPU_DIMS(-1, sizes->hidden));
    for (int64_t layer = 0; layer < sizes->layers; layer++) {
        npu_transformer_block b = npu_block_layer(&top, layer);
        x = npu_block_add(&b, "attention_add", attention(&b, rms_norm(&b, "attention_norm", x)), x);
        x = npu_block_add(&b, "mlp_add", feed_forward(&b, rms_norm(&b, "mlp_norm", x)), x);
    }
    npu_block_linear(&top, "head", rms_norm(&top, "norm", x), logits);
}
