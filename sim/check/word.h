/* How taint passes through the bits of a register, of the control core or of a work-item. Compiled
 * code packs several fields into one, and copies a struct's padding with its members. */
#ifndef NPU_SIM_CHECK_WORD_H
#define NPU_SIM_CHECK_WORD_H

#include "isa/insn.h"
#include "sim/check/shadow.h"

/* Both are 0 if either is. */
typedef struct {
    uint32_t bits; /* that are tainted */
    npu_taint taint;
} npu_tainted_word;

static inline npu_tainted_word npu_tainted(uint32_t bits, npu_taint taint)
{
    return bits && taint ? (npu_tainted_word){bits, taint} : (npu_tainted_word){0};
}

/* A computation's result. `x` and `y` are the values of its first two sources. */
npu_tainted_word npu_taint_result(const npu_insn *insn, const npu_tainted_word sources[3],
                                  uint32_t x, uint32_t y);

/* Follows a load, store or atomic at `offset` in the shadow, and returns what it loads. */
npu_tainted_word npu_taint_access(const npu_insn *insn, const npu_shadow *shadow, uint64_t offset,
                                  npu_tainted_word stored, uint32_t pc);

#endif
