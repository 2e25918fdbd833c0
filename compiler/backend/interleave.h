/* Hiding the PEs' latencies: while one item waits for a result, others go on. */
#ifndef NPU_COMPILER_BACKEND_INTERLEAVE_H
#define NPU_COMPILER_BACKEND_INTERLEAVE_H

#include "compiler/backend/memo.h"

/* Code does not depend on the hardware's latencies, so it is ordered for the default ones. This
 * many items at once hide the longest. */
enum { NPU_HIDDEN_LATENCY = 3 };
enum { NPU_MOST_INTERLEAVED_WORDS = 2048, NPU_MOST_INTERLEAVED_ITEMS = 96 };

/* Reorders the end of `code`, where item i is the straight code from word starts[i] up to
 * starts[i + 1]. No item may touch LRM that another writes, or trap. A lane register that an item
 * writes before it reads is its own, and may be exchanged for one of the mask `temporaries`. Items
 * take their turns at any other in order, so a running total adds up as before. */
void npu_interleave(npu_code_words *code, const size_t *starts, size_t items, uint32_t temporaries,
                    npu_memo *memo);

#endif
