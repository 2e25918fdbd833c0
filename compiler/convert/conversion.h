/* What a conversion will do to each node and tensor. */
#ifndef NPU_COMPILER_CONVERT_CONVERSION_H
#define NPU_COMPILER_CONVERT_CONVERSION_H

#include "compiler/convert/ranges.h"
#include "compiler/convert/structure.h"
#include "compiler/directives/directives.h"

/* How an operator takes part in an int8 graph. */
typedef enum {
    NPU_OPERATOR_FLOAT,
    NPU_OPERATOR_LINEAR,      /* multiplies codes */
    NPU_OPERATOR_MOVING,      /* moves or picks codes, so its result has their scale */
    NPU_OPERATOR_MIXING,      /* reads codes, and its result has a scale of its own */
    NPU_OPERATOR_ELEMENTWISE, /* fuses with its like, so what is between them is not quantized */
    NPU_OPERATOR_EPILOGUE,    /* the same, and it also fuses with a linear operator before it */
} npu_operator_class;

/* A product with a fixed matrix, or a lookup in an embedding, in a model that is made of those. */
typedef struct {
    npu_stored_weight weight;
    npu_dtype activations; /* int8 has a scale for each row, which the device finds */
    int bits;
    int64_t block; /* 0 for a scale a row */
    bool is_lookup;
    bool is_embedding, is_alone; /* a lookup reads its weight; no other node does */
    bool is_normalized;          /* its input */
    bool smooths, rotates;
    bool keeps_codes; /* the file has its weight in those bits already */
} npu_token_plan;

typedef struct {
    npu_dtype precision; /* NPU_NO_TYPE to leave it as it is */
    npu_operator_class kind;
    const npu_node *normalization; /* that is folded into its weights */
    bool is_folded;
    int weight_bits;       /* 0 for those of its precision */
    int64_t weight_block;  /* 0 for a scale a channel */
    npu_token_plan *token; /* in place of all the above; or NULL */
} npu_node_plan;

typedef struct npu_tensor_plan {
    bool is_derived; /* from int8 products or graph inputs, by operators that have an int8 form */
    bool is_in_epilogue;
    bool is_wanted; /* such operators lead from it to an int8 product */
    bool is_quantized;
    bool is_coded_output;          /* its name goes to what is dequantized */
    struct npu_tensor_plan *group; /* leads to the one whose range it shares, or NULL */
    npu_interval range;
    const double *mean_squares; /* of its channels, if calibration has seen them */
} npu_tensor_plan;

/* Zero is the default of each. */
typedef struct {
    npu_precision precision; /* for the nodes that no directive gives one */
    int64_t weight_block;
    bool has_fixed_ranges; /* even a transformer's int8 activations get one range a tensor */
    bool quantizes_outputs;
} npu_conversion_request;

/* Why a node is wider than was asked for, or otherwise needs a notice. */
typedef enum {
    NPU_IS_EMBEDDING,
    NPU_IS_BOTTLENECK,
    NPU_IS_STEM,
    NPU_IS_CONVOLUTION,
    NPU_HAS_NO_BLOCKS,
    NPU_HAS_SMALLER_BLOCKS,
    NPU_IS_QUANTIZED_TWICE,
    NPU_HAS_INTEGER_MACS,
    NPU_WIDER_REASONS
} npu_wider_reason;

typedef struct npu_conversion {
    const npu_graph *graph;
    npu_node_plan *nodes;
    npu_tensor_plan *tensors;
    npu_conversion_request request;
    npu_string_list widened[NPU_WIDER_REASONS]; /* nodes */
    NPU_VEC(const npu_edge *) sources;          /* the tensors whose ranges it needs */
    NPU_VEC(const char *) beyond_half;          /* the nodes whose numbers keep them out of fp16 */
    unsigned assumptions;                       /* a set of npu_ir_assumption */
    uint64_t inputs_hash;                       /* as in the IR */
    bool changes, quantizes;                    /* the second, with fixed ranges */
    bool is_by_token;                           /* see token_plan.h */
    bool narrows_weights;                       /* to a form that opset 13 lacks */
} npu_conversion;

/* The block for a node's weights, whose sums have that depth. Where none divides it, they get 8
 * bits and a scale a channel. */
int64_t npu_conversion_block(npu_conversion *plan, const npu_node *node, int *bits, int64_t depth);

/* False for a result that is folded away. */
static inline bool npu_conversion_keeps(const npu_conversion *plan, const npu_edge *tensor)
{
    return tensor->type && npu_edge_is_defined(tensor) &&
           !(tensor->producer && plan->nodes[tensor->producer->index].normalization);
}

#endif
