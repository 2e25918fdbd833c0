/* Building the nodes that take the place of one with a body. It is part of inference. */
#ifndef NPU_COMPILER_PASSES_OPENING_H
#define NPU_COMPILER_PASSES_OPENING_H

#include "compiler/passes/compilation.h"

/* Infers the nodes, and appends them or what takes their place. */
typedef void npu_inferrer(npu_compilation *c, npu_nodes *inferred, npu_nodes nodes);

typedef struct {
    npu_compilation *c;
    npu_scope *scope;
    npu_inferrer *infer;
    npu_node *node;
    npu_nodes pending, inferred;
    size_t checked;        /* of those inferred */
    bool has_failed;       /* one of them cannot run */
    const npu_graph *body; /* the one that was last copied */
    npu_edge **weights;    /* its */
    npu_node *enter;       /* of the body that the device is to run, or NULL */
    npu_names captured;    /* of npu_edge: what stands for each outer tensor in that */
} npu_opening;

/* Adds a node, and gives its result. */
npu_edge *npu_opening_add(npu_opening *o, const char *type, npu_edge *const *inputs, size_t count);
#define NPU_ADD(o, type, ...)                                                                      \
    npu_opening_add(o, type, (npu_edge *[]){__VA_ARGS__},                                          \
                    sizeof((npu_edge *[]){__VA_ARGS__}) / sizeof(npu_edge *))

/* Sets an attribute of the result's node, and gives the result. */
npu_edge *npu_opening_with(npu_edge *result, const char *name, int64_t value);

npu_edge *npu_opening_int(const npu_opening *o, int64_t value);
npu_edge *npu_opening_true(npu_opening *o);
npu_edge *npu_opening_reshape(npu_opening *o, npu_edge *x, npu_shape shape);

/* Makes it that output of the node, unless that is absent. */
void npu_opening_give(npu_opening *o, size_t output, npu_edge *result);

/* Adds the nodes of the subgraph of that name, and gives its outputs. */
npu_edges npu_opening_copy(npu_opening *o, const char *name, npu_edge *const *inputs);

/* Infers what has been added. False if any node cannot run. */
bool npu_opening_infer(npu_opening *o);

/* Begins a body for the device (compiler/ops/kit/delimiters.h). Its outputs are those of
 * `o->enter`. */
void npu_opening_enter(npu_opening *o, npu_edge *condition, int64_t passes, npu_edges carried);
/* A tensor from before that, for use inside. Call it before the body is inferred. */
npu_edge *npu_opening_capture(npu_opening *o, npu_edge *outer);
/* Ends it, with a node that takes the number of the pass and then `inputs`. */
npu_node *npu_opening_leave(npu_opening *o, const struct npu_operator *row, npu_edges inputs,
                            size_t outputs);

/* Makes each the producer of its outputs, before the graph is ordered again. */
void npu_nodes_claim_outputs(npu_nodes nodes);

#endif
