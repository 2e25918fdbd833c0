/* Reading a node's inputs and attributes, with the checks that every operator needs. */
#ifndef NPU_COMPILER_GRAPH_NODE_H
#define NPU_COMPILER_GRAPH_NODE_H

#include "compiler/graph/graph.h"

/* Whether its type is one of the words, which spaces separate. */
bool npu_node_is(const npu_node *node, const char *types);

/* As users choose nodes: by all of these that are not NULL. A name or a shell pattern is that of
 * its label or its module. A type may leave the domain out. */
bool npu_node_matches(const npu_node *node, const char *name, const char *pattern,
                      const char *type);

/* The place of a word among others, or NPU_IR_NONE. */
int npu_word_index(const char *words, const char *word);

/* NULL if it is absent. */
static inline npu_edge *npu_node_optional(const npu_node *node, size_t index)
{
    return index < node->inputs.count ? node->inputs.items[index] : NULL;
}

static inline npu_edge *npu_node_output(const npu_node *node, size_t index)
{
    return index < node->outputs.count ? node->outputs.items[index] : NULL;
}

/* Throws if it is absent. */
npu_edge *npu_node_input(const npu_node *node, size_t index);
/* Throws unless it also has that type. */
npu_edge *npu_node_input_like(const npu_node *node, size_t index, npu_dtype type);

static inline const npu_shape *npu_input_shape(const npu_node *node, size_t index)
{
    return &npu_node_input(node, index)->shape;
}

/* These give an input's shape, and throw unless its rank is in [least, most], or it is that shape.
 * `what` names it. */
const npu_shape *npu_node_need_rank(const npu_node *node, size_t input, const char *what, int least,
                                    int most);
void npu_node_need_shape(const npu_node *node, size_t input, const char *what, npu_shape shape);

/* Counts a negative axis from the end, and brings any into 0 to `rank`. */
int npu_clamp_axis(int64_t axis, int rank);

/* Checks an axis, and counts a negative one from the end. */
int npu_node_axis(const npu_node *node, int64_t axis, int rank);
/* The same for the attribute 'axis', in the first input. */
int npu_node_own_axis(const npu_node *node, int64_t fallback);

typedef struct {
    const int64_t *items; /* NULL if absent */
    int64_t count;
} npu_ints;

/* A bit for each axis. Throws for a repeated one. */
unsigned npu_node_axes(const npu_node *node, npu_ints axes, int rank);

/* A tensor's elements, which must be known when compiling. `what` names it if they are not. */
npu_ir_constant *npu_edge_elements(npu_edge *edge, const char *what);
const int64_t *npu_edge_ints(npu_edge *edge, const char *what);
const double *npu_edge_reals(npu_edge *edge, const char *what);

/* A list that is an attribute in early opsets and such an input in later ones. */
npu_ints npu_node_ints(const npu_node *node, const char *attribute, size_t input);
/* The same, but throws if it is absent. */
npu_ints npu_node_need_ints(const npu_node *node, const char *attribute, size_t input);
/* An input that lists dimensions, which are not yet checked. */
npu_shape npu_node_shape(const npu_node *node, size_t input);
/* An input of one element. */
int64_t npu_node_int(const npu_node *node, size_t input, const char *name);
double npu_node_real(const npu_node *node, size_t input, const char *name);

/* NULL if absent. */
npu_attribute *npu_attribute_named(npu_attributes attributes, const char *name);
/* The same, but throws if it is of another kind. */
const npu_attribute *npu_attr_find(const npu_node *node, const char *name, npu_attribute_kind kind);
#define NPU_ATTR(node, name, KIND) npu_attr_find(node, name, NPU_ATTRIBUTE_##KIND)
/* Throws if it is absent. */
void npu_attr_need(const npu_node *node, const char *name);

int64_t npu_attr_int(const npu_node *node, const char *name, int64_t fallback);
float npu_attr_float(const npu_node *node, const char *name, float fallback);
npu_ints npu_attr_ints(const npu_node *node, const char *name);
/* An empty string counts as absent. */
const char *npu_attr_text(const npu_node *node, const char *name, const char *fallback);
/* The place of a string among `choices`, which spaces separate. The first is the default. */
int npu_attr_choice(const npu_node *node, const char *name, const char *choices);
npu_dtype npu_attr_type(const npu_node *node, const char *name, npu_dtype fallback);

/* Numbers and strings, with commas between those of a list. NULL for any other kind. */
const char *npu_attribute_text(npu_scope *scope, const npu_attribute *attribute);

#endif
