/* Instructions as words. */
#ifndef NPU_ISA_ENCODING_H
#define NPU_ISA_ENCODING_H

#include "isa/insn.h"

/* Returns the words written, 1 or 2, or 0 if an operand does not fit. */
size_t npu_insn_encode(uint32_t words[2], const npu_insn *insn);

/* Returns the words read, 1 or 2, or 0 if they are no instruction. */
size_t npu_insn_decode(npu_insn *insn, const uint32_t *words, size_t count);

#endif
