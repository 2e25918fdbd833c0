/* A user's choices for particular nodes. */
#ifndef NPU_COMPILER_CONVERT_DIRECTIVES_H
#define NPU_COMPILER_CONVERT_DIRECTIVES_H

#include "compiler/onnx/survey.h"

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
    npu_dtype precision;
    bool is_boundary;
    int64_t rows, columns, depth; /* of a tile; 0 for no limit */
    npu_ir_placement placement;
    const char *custom_op;
} npu_directive;

typedef NPU_VEC(npu_directive) npu_directives;

/* Appends those of a JSON file, or none. */
void npu_directives_load(npu_scope *scope, npu_directives *directives, const char *path);

/* "int8", "fp16" or "fp32", and NPU_NO_TYPE for any other word. */
npu_dtype npu_precision_named(const char *name);

/* For one node, the last directive that gives each setting, or NULL. */
typedef struct {
    const npu_directive *by[NPU_SETTINGS];
} npu_choices;

/* One for each node. Throws for a directive that matches none. */
npu_choices *npu_directives_match(npu_scope *scope, const npu_directives *directives,
                                  const npu_survey *survey);

/* Throws, with `reason`, for a directive whose setting is chosen for some nodes and `works` for
 * none of them. */
void npu_directives_require(npu_scope *scope, const npu_survey *survey, const npu_choices *choices,
                            npu_setting setting, const bool *works, const char *reason);

/* The labels of the nodes that nothing later may be fused with. */
const npu_names *npu_directives_boundaries(npu_scope *scope, const npu_survey *survey,
                                           const npu_choices *choices);

/* Gives the imported graph its tile sizes and placements. */
void npu_directives_apply(npu_scope *scope, npu_ir_graph *graph, const npu_survey *survey,
                          const npu_choices *choices);

#endif
