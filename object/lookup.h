/* What a program has at an address, and the address of a name. */
#ifndef NPU_OBJECT_LOOKUP_H
#define NPU_OBJECT_LOOKUP_H

#include "base/text.h"
#include "isa/insn.h"
#include "object/program.h"

/* The one whose given bytes hold `address`, or NULL. */
npu_segment *npu_program_segment(const npu_program *program, uint64_t address);

/* The given bytes of the program at `address`, and in `*size` how many follow. NULL for none. */
const uint8_t *npu_program_bytes(const npu_program *program, uint64_t address, uint64_t *size);

/* False if there is none at `address`. */
bool npu_program_instruction(npu_insn *insn, const npu_program *program, uint32_t address);

/* These give NULL if there is none. A global symbol is preferred. */
const npu_symbol *npu_program_symbol(const npu_program *program, const char *name);
const npu_symbol *npu_program_symbol_at(const npu_program *program, uint32_t address);
const npu_source_line *npu_program_line_at(const npu_program *program, uint32_t address);

/* What is known of a place in the code: "main, demo.c:12", "main" or "". */
npu_phrase npu_program_place(const npu_program *program, uint32_t address);

#endif
