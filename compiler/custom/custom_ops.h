/* Users' kernels, and the nodes that they are for. */
#ifndef NPU_COMPILER_CUSTOM_CUSTOM_OPS_H
#define NPU_COMPILER_CUSTOM_CUSTOM_OPS_H

#include "compiler/graph/graph.h"
#include "compiler/ir/call.h"
#include "object/signature.h"

/* Each item is the text of a number or of a formula; see sizes.h. */
typedef NPU_VEC(const char *) npu_formulas;

/* Where the shape or the type is not given, the node's reference or the file's declaration does. */
typedef struct {
    bool has_shape;
    npu_formulas dims;
    const char *shape_like, *type_like; /* "input0" */
    npu_dtype type;
} npu_custom_output;

typedef struct {
    const char *name, *formula;
} npu_custom_argument;

typedef struct npu_custom_op {
    const char *origin; /* for messages: "FILE: custom op 2" */
    const char *name;
    npu_ir_image image;
    const npu_signature *kernel;
    uint64_t hash; /* of the image */
    NPU_VEC(npu_custom_output) outputs;
    npu_formulas global, local, tiling;
    const char *workspace, *macs, *cores; /* NULL if not given */
    NPU_VEC(npu_custom_argument) arguments;
    /* Only for a control-core kernel. */
    const char *blocks; /* NULL if not given */
    uint32_t markers, marker_count;
    npu_ir_tiler tiler; /* `run` and `library`, or zeros */
} npu_custom_op;

/* Binds the nodes that match all of the first three that are not NULL. */
typedef struct {
    const char *name, *pattern, *type;
    const char
        *op; /* its name; NULL for the one named after the node or its type, or the only one */
    const char *origin;
} npu_custom_claim;

typedef struct npu_custom_ops {
    NPU_VEC(npu_custom_op) ops;
    NPU_VEC(npu_custom_claim) claims; /* the last that matches wins */
} npu_custom_ops;

/* OpenCL C has no bool in memory, and no bfloat16. */
static inline npu_dtype npu_custom_element_type(npu_dtype device_type)
{
    return device_type == NPU_BOOL ? NPU_U8 : device_type == NPU_BF16 ? NPU_U16 : device_type;
}

/* The `ccl_func_name` of a QuadricCustomOp node, or NULL. */
const char *npu_custom_function_name(const npu_node *node);

bool npu_custom_claims(const npu_custom_claim *claim, const npu_node *node);

/* Whether a kernel is for the type Attention as a whole. `all` may be NULL. */
bool npu_custom_claims_attention(const npu_custom_ops *all);

/* NULL if the node has none. Without a claim, an op binds the nodes outside the default domain
 * whose type or `ccl_func_name` is its name. */
const npu_custom_op *npu_custom_find(const npu_custom_ops *all, const npu_node *node);

/* Throws for a claim that matches no node or finds no op, and for an op that binds no node. */
void npu_custom_check_all_used(const npu_custom_ops *all, const npu_graph *graph);

#endif
