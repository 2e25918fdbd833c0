/* ViT and BERT. */
#include <math.h>

#include "compiler/frontend/zoo/layers.h"
#include "compiler/frontend/zoo/networks.h"
#include "compiler/frontend/zoo/tokens.h"

enum { PATCH = 16, CLASSES = 1000 };

/* Of GELU(x), for a normal x with a deviation of 1. */
#define GELU_MEAN_SQUARE 0.425

static npu_features layer_norm(const npu_transformer_block *b, const char *name, npu_features x)
{
    const char *weight = npu_block_channels(b, npu_qdq_name(b->graph, name, "weight"), 1);
    const char *bias = npu_block_channels(b, npu_qdq_name(b->graph, name, "bias"), 0);
    npu_block_node(b, "LayerNormalization", name, NPU_NAMES(x.name, weight, bias));
    return npu_block_finish(b, x.channels, 1, x.likeness);
}

/* `order` arranges [sample][token][head][channel]. */
static npu_features project_heads(const npu_transformer_block *b, const char *name, npu_features x,
                                  int64_t tokens, npu_shape order)
{
    const npu_zoo_sizes *s = b->sizes;
    x = npu_block_project(b, name, x, s->hidden, 1);
    x.name = npu_block_reshape(b, npu_qdq_name(b->graph, name, "split"), x.name,
                               NPU_DIMS(-1, tokens, s->heads, s->hidden / s->heads));
    x.name = npu_block_transpose(b, npu_qdq_name(b->graph, name, "heads"), x.name, order);
    return x;
}

static npu_features attention(const npu_transformer_block *b, npu_features x, int64_t tokens)
{
    npu_block_need_multiple(b, "hidden", b->sizes->hidden, "heads", b->sizes->heads);
    npu_features queries = project_heads(b, "query", x, tokens, NPU_DIMS(0, 2, 1, 3));
    npu_features keys = project_heads(b, "key", x, tokens, NPU_DIMS(0, 2, 3, 1));
    npu_features values = project_heads(b, "value", x, tokens, NPU_DIMS(0, 2, 1, 3));
    npu_features scores = npu_block_scores(b, "scores", queries.name, keys.name);
    npu_features weights = npu_block_softmax(b, scores.name, tokens);
    npu_block_node(b, "MatMul", "context", NPU_NAMES(weights.name, values.name));
    npu_features heads = npu_block_averages(b, values, tokens);
    heads.name = npu_block_transpose(b, "context_tokens", heads.name, NPU_DIMS(0, 2, 1, 3));
    return npu_block_merge_heads(b, heads);
}

/* As exporters write it before opset 20. */
static npu_features gelu(const npu_transformer_block *b, npu_features x)
{
    const char *y = npu_block_node(b, "Mul", "gelu",
                                   NPU_NAMES(x.name, npu_block_number(b, "gelu_root", sqrt(0.5))));
    y = npu_block_node(b, "Erf", "gelu_erf", NPU_NAMES(y));
    y = npu_block_node(b, "Add", "gelu_add", NPU_NAMES(y, npu_block_number(b, "gelu_one", 1)));
    y = npu_block_node(b, "Mul", "gelu_product", NPU_NAMES(x.name, y));
    npu_block_node(b, "Mul", "gelu_halved", NPU_NAMES(y, npu_block_number(b, "gelu_half", 0.5)));
    /* The mean product of GELU at two correlated normals, as a series in the correlation. */
    double common = 0.08 + x.likeness * (0.25 + 0.095 * x.likeness);
    return npu_block_finish(b, x.channels, GELU_MEAN_SQUARE, common / GELU_MEAN_SQUARE);
}

static npu_features feed_forward(const npu_transformer_block *b, npu_features x)
{
    x = gelu(b, npu_block_project(b, "mlp_up", x, b->sizes->mlp, 1));
    return npu_block_project(b, "mlp_down", x, b->sizes->hidden, NPU_BRANCH_MEAN_SQUARE);
}

/* From [sample][token][channel] to rows. */
static npu_features add_positions(const npu_transformer_block *b, npu_features x, int64_t tokens)
{
    const char *table = npu_build_seeded(b->graph, "positions.weight_quantized", NPU_I8,
                                         NPU_DIMS(tokens, x.channels), -INT8_MAX, INT8_MAX);
    npu_features positions = {
        .channels = x.channels, .scale = (float)(1 / NPU_SEEDED_RMS), .mean_square = 1};
    x = npu_block_add(b, "positions", x, npu_qdq_dequantize(b->graph, table, positions));
    x.name = npu_block_reshape(b, "rows", x.name, NPU_DIMS(-1, x.channels));
    return x;
}

/* A row of zeros stands for the class token, whose embedding is part of its position's. */
static npu_features embed_patches(const npu_transformer_block *b, int64_t patches)
{
    int64_t hidden = b->sizes->hidden;
    npu_qdq_weighted(b->graph, "Conv", "patches", npu_layer_image(b->graph, b->sizes->image),
                     NPU_DIMS(hidden, 3, PATCH, PATCH), 3 * PATCH * PATCH, 1);
    npu_set_dims(npu_latest(b->graph), "strides", NPU_DIMS(PATCH, PATCH));
    /* The patches of a photograph have much in common. */
    npu_features x = npu_block_finish(b, hidden, 1, 0.3);
    x.name = npu_block_reshape(b, "patch_columns", x.name, NPU_DIMS(-1, hidden, patches));
    x.name = npu_block_transpose(b, "patch_rows", x.name, NPU_DIMS(0, 2, 1));
    npu_block_node(b, "Pad", "class_token",
                   NPU_NAMES(x.name, npu_block_list(b, "class_pads", NPU_DIMS(0, 1, 0, 0, 0, 0))));
    return npu_qdq_finish(b->graph, x);
}

void npu_build_vit(npu_graph *graph, const npu_zoo_sizes *sizes)
{
    const npu_transformer_block top = {graph, .sizes = sizes};
    npu_block_need_multiple(&top, "image", sizes->image, "the patch", PATCH);
    int64_t tokens = sizes->image / PATCH * (sizes->image / PATCH) + 1;
    npu_features x = add_positions(&top, embed_patches(&top, tokens - 1), tokens);
    for (int64_t layer = 0; layer < sizes->layers; layer++) {
        npu_transformer_block b = npu_block_layer(&top, layer);
        x = npu_block_add(&b, "attention_add",
                          attention(&b, layer_norm(&b, "attention_norm", x), tokens), x);
        x = npu_block_add(&b, "mlp_add", feed_forward(&b, layer_norm(&b, "mlp_norm", x)), x);
    }
    x.name = npu_block_reshape(&top, "samples", x.name, NPU_DIMS(-1, tokens * sizes->hidden));
    x.name = npu_block_slice(&top, "class_row", x.name, 1, 0, sizes->hidden, 1);
    npu_features logits = npu_qdq_features(CLASSES, 1, 4, false);
    logits.name = "logits";
    npu_block_linear(&top, "head", layer_norm(&top, "norm", x), logits);
    npu_build_output(graph, logits.name, NPU_F32, NPU_DIMS(NPU_OPEN, CLASSES));
}

void npu_build_bert(npu_graph *graph, const npu_zoo_sizes *sizes)
{
    const npu_transformer_block top = {graph, .sizes = sizes};
    npu_features x = add_positions(&top, npu_block_embed(&top, sizes->tokens), sizes->tokens);
    x = layer_norm(&top, "embedding_norm", x);
    for (int64_t layer = 0; layer < sizes->layers; layer++) {
        npu_transformer_block b = npu_block_layer(&top, layer);
        x = layer_norm(&b, "attention_norm",
                       npu_block_add(&b, "attention_add", attention(&b, x, sizes->tokens), x));
        x = layer_norm(&b, "mlp_norm", npu_block_add(&b, "mlp_add", feed_forward(&b, x), x));
    }
    const char *shape =
        npu_block_list(&top, "samples_shape", NPU_DIMS(-1, sizes->tokens, sizes->hidden));
    npu_build_node(graph, "Reshape", "samples", NPU_NAMES(x.name, shape), "last_hidden_state");
    npu_build_output(graph, "last_hidden_state", NPU_F32,
                     NPU_DIMS(NPU_OPEN, sizes->tokens, sizes->hidden));
}
