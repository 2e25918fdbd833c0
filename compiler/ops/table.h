/* The operators. Each file here holds the rows of one family, and the rules that they name. */
#ifndef NPU_COMPILER_OPS_TABLE_H
#define NPU_COMPILER_OPS_TABLE_H

#include "compiler/lower/operator.h"

/* Each family's rows end with a zeroed one. */
#define NPU_OPERATOR_FAMILIES(X)                                                                   \
    X(activation)                                                                                  \
    X(arithmetic)                                                                                  \
    X(attend)                                                                                      \
    X(attention)                                                                                   \
    X(block_quantized)                                                                             \
    X(cast)                                                                                        \
    X(col2im)                                                                                      \
    X(control)                                                                                     \
    X(conv_transpose)                                                                              \
    X(deform_conv)                                                                                 \
    X(determinant)                                                                                 \
    X(einsum)                                                                                      \
    X(elementwise)                                                                                 \
    X(features)                                                                                    \
    X(fourier)                                                                                     \
    X(fused)                                                                                       \
    X(fused_attention)                                                                             \
    X(fused_norm)                                                                                  \
    X(gather)                                                                                      \
    X(grid_sample)                                                                                 \
    X(group_query_attention)                                                                       \
    X(grouped_matmul)                                                                              \
    X(integer)                                                                                     \
    X(linear)                                                                                      \
    X(logic)                                                                                       \
    X(loss)                                                                                        \
    X(normalization)                                                                               \
    X(packing)                                                                                     \
    X(pad)                                                                                         \
    X(pooling)                                                                                     \
    X(position)                                                                                    \
    X(quantized)                                                                                   \
    X(random)                                                                                      \
    X(recurrent)                                                                                   \
    X(reduction)                                                                                   \
    X(resize)                                                                                      \
    X(roi)                                                                                         \
    X(scatter)                                                                                     \
    X(selection)                                                                                   \
    X(sequence)                                                                                    \
    X(shape)                                                                                       \
    X(slice)                                                                                       \
    X(sort)                                                                                        \
    X(source)                                                                                      \
    X(statistics)                                                                                  \
    X(streaming)                                                                                   \
    X(taper)                                                                                       \
    X(transcendental)                                                                              \
    X(tree_ensemble)                                                                               \
    X(trigonometric)                                                                               \
    X(unique)

#define NPU_DECLARE_FAMILY(family) extern const npu_operator npu_##family##_operators[];
NPU_OPERATOR_FAMILIES(NPU_DECLARE_FAMILY)
#undef NPU_DECLARE_FAMILY

/* How the refusal of a node without a row begins. */
#define NPU_UNKNOWN_OPERATOR "unsupported operator: "

/* NULL if there is none. */
const npu_operator *npu_operator_named(const char *name);

/* The last version of a domain that the rows follow. */
int64_t npu_newest_opset(const char *domain);

/* The row's `inner` operator, with those of the whole's attributes that it has. */
npu_node *npu_part_inner(npu_node *whole, npu_edge *const *inputs, size_t count);

#endif
