/* The array's assembly syntax as what a stock RISC-V assembler takes. */
#ifndef NPU_ISA_TRANSLATE_H
#define NPU_ISA_TRANSLATE_H

#include "base/scope.h"

/* Lane prefixes and array instructions become `.insn` directives, and mistakes in them `.error`.
 * All else, expressions included, is left to the assembler, and lines keep their numbers. `name` is
 * the file that its diagnostics will name. `file_number` is that file's in the table of lines that
 * the assembler will make, or negative if it will make none. */
const char *npu_translate_assembly(npu_scope *scope, const char *source, const char *name,
                                   int file_number);

#endif
