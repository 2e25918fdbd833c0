/* Descriptors as comment lines of a listing. */
#ifndef NPU_ISA_DESCRIPTOR_TEXT_H
#define NPU_ISA_DESCRIPTOR_TEXT_H

#include <stdio.h>

#include "isa/descriptor.h"
#include "isa/insn.h"

/* Decodes at most `count` words as the descriptor of a flow, MAC, requantize or DMA. */
void npu_descriptor_print(FILE *out, npu_op op, const uint32_t *words, size_t count,
                          const npu_structure *structure);

#endif
