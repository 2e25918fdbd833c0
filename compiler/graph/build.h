/* Building a graph. Tensors are known by their names, which are borrowed. Nodes may come in any
 * order, and nothing is checked until the passes run. */
#ifndef NPU_COMPILER_GRAPH_BUILD_H
#define NPU_COMPILER_GRAPH_BUILD_H

#include "compiler/graph/graph.h"

#define NPU_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `inputs` is from NPU_NAMES, with "" for an absent one. Further outputs can be pushed. */
npu_node *npu_build_node(npu_graph *graph, const char *op_type, const char *name,
                         const char *const *inputs, const char *output);

/* The node that was built last. */
static inline npu_node *npu_latest(const npu_graph *graph)
{
    return graph->nodes.items[graph->nodes.count - 1];
}

/* The inputs between the last and this one become absent. */
void npu_set_input(npu_node *node, size_t index, npu_edge *input);

/* These add an attribute, with a copy of the value. The first takes floats or integers. */
void npu_set_numbers(npu_node *node, const char *name, npu_attribute_kind kind, const void *items,
                     size_t count);
void npu_set_int(npu_node *node, const char *name, int64_t value);
void npu_set_float(npu_node *node, const char *name, float value);
void npu_set_dims(npu_node *node, const char *name, npu_shape values);
void npu_set_text(npu_node *node, const char *name, const char *value);

/* Adds an attribute that is the graph itself. */
void npu_set_graph(npu_node *node, const char *name, npu_graph *graph);

/* Removes an attribute, and gives a copy of it. NULL if it is absent. */
const npu_attribute *npu_take_attribute(npu_node *node, const char *name);

/* Makes a tensor a weight. */
void npu_set_weight(npu_edge *edge, npu_shape shape, npu_ir_constant *elements);

/* Weights, which return their name. The first copies `data`, or is zero if that is NULL. The second
 * is uniform in [low, high], and is not generated until it is needed. */
const char *npu_build_tensor(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape,
                             const void *data);
const char *npu_build_seeded(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape,
                             double low, double high);

/* A new weight of int64, named after `stem`. */
npu_edge *npu_build_ints(npu_graph *graph, const char *stem, npu_shape shape,
                         const int64_t *values);

/* A dimension that is NPU_OPEN is the batch. An output may leave its type and shape to inference,
 * with NPU_NO_TYPE. */
void npu_build_input(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape);
void npu_build_output(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape);

/* Adds outputs, after the graph's own. It is then another model, with another hash. */
void npu_graph_add_outputs(npu_graph *graph, npu_string_list names);
void npu_graph_hash_outputs(npu_graph *graph);

/* Of the nodes that gpnpu itself writes. */
enum { NPU_BUILT_OPSET = 17 };

/* For an operator's rule: adds a node to those that `whole` is to be rewritten as. `output` may be
 * NULL for a new tensor. */
npu_node *npu_build_part(npu_node *whole, const char *op_type, npu_edge *const *inputs,
                         size_t count, npu_edge *output);
#define NPU_PART(whole, op_type, output, ...)                                                      \
    npu_build_part(whole, op_type, (npu_edge *[]){__VA_ARGS__},                                    \
                   sizeof((npu_edge *[]){__VA_ARGS__}) / sizeof(npu_edge *), output)

#endif
