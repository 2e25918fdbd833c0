/* Any static RV32 executable as a program, and the names of its addresses. */
#ifndef NPU_ISA_EXECUTABLE_H
#define NPU_ISA_EXECUTABLE_H

#include "base/text.h"
#include "isa/insn.h"
#include "isa/object.h"

/* The executable's segments, symbols, source lines and named regions, and a stack for each core.
 * `name` is the file's, for messages and reports. Of `info`, the hardware is left to the caller. */
npu_program npu_executable_load(npu_scope *scope, const npu_object *object, const char *name);

/* These add segments in their places, and throw if one overlaps another. Each copies all. */
void npu_program_add_segments(npu_scope *scope, npu_program *program, const npu_segment *added,
                              size_t count);
void npu_program_add_segment(npu_scope *scope, npu_program *program, npu_segment segment);

/* Puts argc, argv and an empty environment at the top of each stack, as Linux does. */
void npu_program_add_arguments(npu_scope *scope, npu_program *program, const char *const *words,
                               size_t count);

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
