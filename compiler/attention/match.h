/* Finding attention by its structure. Nothing here changes the graph. */
#ifndef NPU_COMPILER_ATTENTION_MATCH_H
#define NPU_COMPILER_ATTENTION_MATCH_H

#include "compiler/attention/attention.h"

/* `node` is a Softmax between two products, or an Attend, or else nothing is found.
 * `takes_cache` is as in operands.h. */
bool npu_match_attention(npu_prover *p, npu_node *node, bool takes_cache, npu_attention *a);

#endif
