/* What a conversion needs to know of a model's structure. Nothing here reads a name or a weight. */
#ifndef NPU_COMPILER_CONVERT_STRUCTURE_H
#define NPU_COMPILER_CONVERT_STRUCTURE_H

#include "compiler/graph/graph.h"

/* An attention operator, a Softmax, or a product of two tensors that vary. */
bool npu_may_attend(const npu_node *node);

/* An attention operator, or else a Softmax and such a product. */
bool npu_has_attention(const npu_graph *graph);

bool npu_is_convolution(const npu_node *node);

/* A weight as it is stored, before any Cast or Transpose. */
typedef struct {
    const npu_edge *tensor; /* NULL for none */
    int axis;               /* that a product sums over, or of the channels that a lookup gives */
} npu_stored_weight;

/* That of a float product of rows that vary with a fixed matrix, or with one of a stack of them. */
npu_stored_weight npu_matrix_of(const npu_node *node);

/* That of a Gather whose rows join the model's features, as opposed to a table of rotary angles. */
npu_stored_weight npu_embedding_of(const npu_node *node);

/* Whether the model is made of such products: it has no convolution, or has attention and fewer
 * weights in its convolutions. */
bool npu_is_made_of_matrices(const npu_graph *graph);

/* The vectors by which a normalization ends. The gain is NULL for a tensor that none gives. */
typedef struct {
    const npu_edge *gain, *shift;
} npu_normalized;

npu_normalized npu_normalization_before(const npu_edge *tensor);

#endif
