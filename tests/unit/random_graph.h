/* Seeded graphs of every kind of op, access and type. Floats stay small whole numbers, so a result
 * does not depend on the order of a sum. */
#ifndef NPU_TESTS_RANDOM_GRAPH_H
#define NPU_TESTS_RANDOM_GRAPH_H

#include "compiler/ir/ir.h"

npu_ir_graph *random_graph(npu_scope *scope, uint64_t seed);

/* Seeded elements for an input of such a graph. */
const void *random_graph_input(npu_scope *scope, const npu_ir_buffer *buffer, uint64_t seed);

#endif
