/* A user's choices for particular nodes. */
#ifndef NPU_COMPILER_DIRECTIVES_DIRECTIVES_H
#define NPU_COMPILER_DIRECTIVES_DIRECTIVES_H

#include "compiler/graph/graph.h"

typedef struct {
    npu_dtype activations;
    int weight_bits; /* 0 if the weights are as wide as the activations */
} npu_precision;

typedef enum {
    NPU_SETS_PRECISION,
    NPU_SETS_BOUNDARY,
    NPU_SETS_TILE,
    NPU_SETS_PLACEMENT,
    NPU_SETS_CUSTOM_OP,
    NPU_SETTINGS
} npu_setting;

typedef struct {
    const char *origin;                /* for messages: "FILE: directive 2" */
    const char *name, *pattern, *type; /* a node must match all that are not NULL */
    bool sets[NPU_SETTINGS];
    npu_precision precision;
    bool is_boundary;
    int64_t rows, columns, depth; /* of a tile; 0 for no limit */
    npu_ir_placement placement;
    const char *custom_op;
} npu_directive;

typedef NPU_VEC(npu_directive) npu_directives;

/* Appends those of a JSON file, or none. */
void npu_directives_load(npu_scope *scope, npu_directives *directives, const char *path);

#define NPU_PRECISION_NAMES "int8, fp16, fp32, w8a8, w8a16, w4a8 or w4a16"

/* Its activations are NPU_NO_TYPE for any word but those. */
npu_precision npu_precision_named(const char *name);

/* For one node, the last directive that gives each setting, or NULL. */
typedef struct npu_choices {
    const npu_directive *by[NPU_SETTINGS];
} npu_choices;

static inline const npu_directive *npu_directive_for(const npu_node *node, npu_setting setting)
{
    return node->choices ? node->choices->by[setting] : NULL;
}

/* Whether nothing later may be fused with the node. */
static inline bool npu_ends_fusion(const npu_node *node)
{
    const npu_directive *directive = npu_directive_for(node, NPU_SETS_BOUNDARY);
    return directive && directive->is_boundary && !node->is_constant;
}

#endif
