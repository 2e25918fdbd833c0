/* Layers of transformers. Activations are matrices with a row for each token of each sample. */
#ifndef NPU_COMPILER_FRONTEND_ZOO_TOKENS_H
#define NPU_COMPILER_FRONTEND_ZOO_TOKENS_H

#include "compiler/frontend/zoo/qdq.h"
#include "compiler/frontend/zoo/sizes.h"

/* The mean square of a feed-forward branch as it joins a stream that starts at 1. */
#define NPU_BRANCH_MEAN_SQUARE 0.25

/* A place in the network. Its nodes are named PREFIX.NAME. */
typedef struct {
    npu_graph *graph;
    const npu_zoo_sizes *sizes;
    const char *prefix;
} npu_transformer_block;

npu_transformer_block npu_block_layer(const npu_transformer_block *b, int64_t layer);

/* Throws unless one size is a multiple of another. Both are named for the message. */
void npu_block_need_multiple(const npu_transformer_block *b, const char *name, int64_t size,
                             const char *unit_name, int64_t unit);

/* Nodes and constants that are not quantized. All give the name of their result. */
const char *npu_block_node(const npu_transformer_block *b, const char *op_type, const char *name,
                           const char *const *inputs);
const char *npu_block_number(const npu_transformer_block *b, const char *name, double number);
const char *npu_block_list(const npu_transformer_block *b, const char *name, npu_shape values);
/* One for each hidden channel, uniform within 0.1 of `centre`. */
const char *npu_block_channels(const npu_transformer_block *b, const char *name, double centre);
const char *npu_block_reshape(const npu_transformer_block *b, const char *name, const char *x,
                              npu_shape shape);
const char *npu_block_transpose(const npu_transformer_block *b, const char *name, const char *x,
                                npu_shape order);
const char *npu_block_slice(const npu_transformer_block *b, const char *name, const char *x,
                            int64_t axis, int64_t start, int64_t end, int64_t step);

/* Quantizes what the latest node gives. */
npu_features npu_block_finish(const npu_transformer_block *b, int64_t channels, double mean_square,
                              double likeness);

/* Rows of a seeded table, chosen by the graph's input "input_ids". */
npu_features npu_block_embed(const npu_transformer_block *b, int64_t tokens);
/* `y` gives the result's channels and mean square. */
npu_features npu_block_linear(const npu_transformer_block *b, const char *name, npu_features x,
                              npu_features y);
npu_features npu_block_project(const npu_transformer_block *b, const char *name, npu_features x,
                               int64_t channels, double mean_square);
npu_features npu_block_add(const npu_transformer_block *b, const char *name, npu_features x,
                           npu_features y);

/* The scaled products of queries and transposed keys, which both have a mean square of 1. */
npu_features npu_block_scores(const npu_transformer_block *b, const char *name, const char *queries,
                              const char *keys);
npu_features npu_block_softmax(const npu_transformer_block *b, const char *scores, int64_t keys);
/* Quantizes the latest node's averages of `keys` rows of `values`. */
npu_features npu_block_averages(const npu_transformer_block *b, npu_features values, int64_t keys);
/* The projection that ends an attention branch. */
npu_features npu_block_merge_heads(const npu_transformer_block *b, npu_features heads);

#endif
