/* Lane loads and stores of every element type, at an offset from the LRM address in NPU_REG_ITEM.
 */
#ifndef NPU_COMPILER_BACKEND_LANE_MEMORY_H
#define NPU_COMPILER_BACKEND_LANE_MEMORY_H

#include "compiler/backend/emit.h"

/* This lane register and the next, of both kinds, hold nothing from one call to another. */
enum { NPU_LANE_SCRATCH = 28 };

/* A register of each PE, or of the control core. */
typedef struct {
    uint8_t reg;
    bool scalar;
} npu_register_source;

void npu_emit_on_lanes(npu_emitter *emitter, npu_insn insn, int source_count,
                       const npu_register_source *sources);

void npu_lane_load(npu_emitter *emitter, npu_dtype type, bool as_float, int rd, int32_t offset);

/* For an 8-bit type, `zero` must be the quantize zero point already. */
void npu_lane_store(npu_emitter *emitter, npu_dtype type, bool is_float, npu_register_source value,
                    int32_t zero, int32_t offset);

#endif
