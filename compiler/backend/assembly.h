/* For code of the control core that is written by hand, since what it does is known only at run
 * time. It may use the spare registers. Its jumps are relative, so it can be shared words. */
#ifndef NPU_COMPILER_BACKEND_ASSEMBLY_H
#define NPU_COMPILER_BACKEND_ASSEMBLY_H

#include "compiler/backend/emit.h"

static inline void npu_emit_registers(npu_emitter *emitter, npu_op op, int rd, int rs1, int rs2)
{
    npu_emit(emitter, (npu_insn){op, (uint8_t)rd, (uint8_t)rs1, .rs2 = (uint8_t)rs2});
}

static inline void npu_emit_immediate(npu_emitter *emitter, npu_op op, int rd, int rs1, int64_t imm)
{
    npu_emit(emitter, (npu_insn){op, (uint8_t)rd, (uint8_t)rs1, .imm = (int32_t)imm});
}

/* These may use the last spare register. */
void npu_emit_add(npu_emitter *emitter, int rd, int rs1, int64_t constant);
void npu_emit_multiply(npu_emitter *emitter, int rd, int rs1, int64_t constant);

/* Adds index * bytes to the external address in `low` and the register after it. Neither may be the
 * last spare register. */
void npu_emit_displace(npu_emitter *emitter, int low, int index, uint32_t bytes);

/* Jumps forward if the branch `op` would be taken. Returns its place, to be landed. */
size_t npu_emit_skip(npu_emitter *emitter, npu_op op, int rs1, int rs2);
void npu_land_skip(npu_emitter *emitter, size_t place);

/* Encodes a descriptor whose extents are two registers, and returns its length. Each word must be
 * linear in one of them. That is found by trying values from this one, which is too odd to match
 * another size. */
enum { NPU_PROBED_EXTENT = 20011 };
typedef size_t npu_describe_fn(uint32_t *words, const void *context, const int64_t *extents);

/* Writes those words which vary, and leaves its address in the first spare register. */
void npu_emit_variable_descriptor(npu_emitter *emitter, npu_describe_fn *describe,
                                  const void *context, int first, int second);

#endif
