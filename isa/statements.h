/* Where the statements of assembly source begin and end. */
#ifndef NPU_ISA_STATEMENTS_H
#define NPU_ISA_STATEMENTS_H

#include "base/text.h"

#define NPU_BLANKS " \t\r"

/* The length of the symbol or mnemonic that starts the text, or 0. */
size_t npu_name_length(const char *text);

/* The length of the blanks, separator, comment or label that start the text, or 0. */
size_t npu_filler_length(const char *text);

/* Copies a statement, with a blank for each comment within it, and returns its length. */
size_t npu_copy_statement(npu_text *copy, const char *text);

#endif
