/* Following attention's queries, keys and values back to their sources, and to a cache. */
#ifndef NPU_COMPILER_ATTENTION_OPERANDS_H
#define NPU_COMPILER_ATTENTION_OPERANDS_H

#include "compiler/attention/attention.h"

/* `given` is what the products read, and `repeats` how often they broadcast each matrix. Sets the
 * operands and adds their nodes. False if keys and values are shared among the heads differently.
 * Without `takes_cache`, a past stays joined to the new rows. */
bool npu_trace_operands(npu_prover *p, npu_attention *a, npu_edge *const given[NPU_ROLES],
                        const int64_t repeats[NPU_ROLES], bool takes_cache);

/* The graph's input or output that a past or a present is, but for conversions; or NULL. */
npu_edge *npu_past_port(npu_edge *past);
npu_edge *npu_present_port(npu_edge *present);

/* How often the matrices of `from` are repeated in turn to give those of `to`. 0 if they broadcast
 * in another way. */
int64_t npu_matrix_repeats(const npu_shape *from, const npu_shape *to);

#endif
