/* What a conversion will do to each node and tensor. */
#ifndef NPU_COMPILER_CONVERT_CONVERSION_H
#define NPU_COMPILER_CONVERT_CONVERSION_H

#include "compiler/convert/ranges.h"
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

typedef struct {
    npu_dtype precision; /* NPU_NO_TYPE to leave it as it is */
    npu_operator_class kind;
    const npu_node *normalization; /* that is folded into its weights */
    bool is_folded;
} npu_node_plan;

typedef struct npu_tensor_plan {
    bool is_derived; /* from int8 products or graph inputs, by operators that have an int8 form */
    bool is_in_epilogue;
    bool is_wanted; /* such operators lead from it to an int8 product */
    bool is_quantized;
    struct npu_tensor_plan *group; /* leads to the one whose range it shares, or NULL */
    npu_interval range;
} npu_tensor_plan;

typedef struct npu_conversion {
    const npu_graph *graph;
    npu_node_plan *nodes;
    npu_tensor_plan *tensors;
    NPU_VEC(const npu_edge *) sources; /* the tensors whose ranges it needs */
    NPU_VEC(const char *) beyond_half; /* the nodes whose numbers keep them out of fp16 */
    unsigned assumptions;              /* a set of npu_ir_assumption */
    uint64_t inputs_hash;              /* as in the IR */
    bool changes, quantizes;
} npu_conversion;

/* False for a result that is folded away. */
static inline bool npu_conversion_keeps(const npu_conversion *plan, const npu_edge *tensor)
{
    return tensor->type && npu_edge_is_defined(tensor) &&
           !(tensor->producer && plan->nodes[tensor->producer->index].normalization);
}

#endif
