/* A converted model's file keeps its assumptions as metadata. */
#ifndef NPU_COMPILER_CONVERT_ASSUMPTIONS_H
#define NPU_COMPILER_CONVERT_ASSUMPTIONS_H

#include "compiler/graph/graph.h"

/* A set of npu_ir_assumption. */
unsigned npu_graph_assumptions(const npu_graph *graph);

/* That of NPU_IR_SAME_INPUTS. */
uint64_t npu_graph_inputs_hash(const npu_graph *graph);

void npu_graph_assume(npu_graph *graph, unsigned assumptions, uint64_t inputs_hash);

/* Attention keeps its float nodes in the file. These give the form of its two products and the type
 * of its cache, or NPU_NO_TYPE for the nodes' own. */
npu_dtype npu_graph_attention_operands(const npu_graph *graph, const npu_node *attention);
npu_dtype npu_graph_kv_precision(const npu_graph *graph);

/* NPU_NO_TYPE leaves one as it is. */
void npu_graph_set_attention(npu_graph *graph, npu_dtype operands, npu_dtype kv_precision);

/* For only the attention that the node is in. */
void npu_graph_set_attention_at(npu_graph *graph, const npu_node *node, npu_dtype operands);

/* Whether the host converts between the floats of its ports and their codes. */
bool npu_graph_has_quantized_io(const npu_graph *graph);
void npu_graph_set_quantized_io(npu_graph *graph);

#endif
