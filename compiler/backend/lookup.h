/* Looking bytes up in a table at the start of every LRM. */
#ifndef NPU_COMPILER_BACKEND_LOOKUP_H
#define NPU_COMPILER_BACKEND_LOOKUP_H

#include "compiler/backend/kernel.h"

enum { NPU_LOOKUP_INSTRUCTIONS = 3 };

void npu_emit_table(npu_emitter *emitter, const npu_operand *table);
/* The index and the result are that many bytes past NPU_REG_ITEM. */
void npu_emit_lookup(npu_emitter *emitter, int32_t index, int32_t result);

#endif
