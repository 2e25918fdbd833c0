/* What the matchers ask of a graph's nodes and tensors. */
#ifndef NPU_COMPILER_ATTENTION_READERS_H
#define NPU_COMPILER_ATTENTION_READERS_H

#include "compiler/attention/element.h"

/* Whether it has one of those types with its ordinary meaning, and may be merged with others. */
bool npu_is_plain(const npu_node *node, const char *types);

/* Whether its result is its first input's numbers, perhaps rounded to another float type. */
bool npu_passes_on(const npu_node *node);

/* The input of a QuantizeLinear whose codes this node makes floats again, or NULL. */
npu_edge *npu_before_codes(const npu_node *node);

/* A consumer that needs only the type and shape is no reader. */
bool npu_reads(const npu_node *node, const npu_edge *tensor);
size_t npu_reader_count(const npu_edge *tensor); /* an output counts as one */
/* NULL unless it has exactly one, which is a node. */
npu_node *npu_only_reader(const npu_edge *tensor);

/* Whether it is one number, known when compiling. */
bool npu_is_number(npu_prover *p, npu_edge *tensor, double *number);

/* The input that a node multiplies by a positive number, or NULL. */
npu_edge *npu_scaled_input(npu_prover *p, const npu_node *node, double *factor);

/* Whether a reshaping leaves the last two axes alone. */
bool npu_keeps_matrices(const npu_node *node);

bool npu_nodes_include(npu_nodes nodes, const npu_node *node);

#endif
