/* The few instructions that start a launch's kernel. */
#ifndef NPU_TOOLCHAIN_LAUNCH_STARTER_H
#define NPU_TOOLCHAIN_LAUNCH_STARTER_H

#include "base/scope.h"
#include "isa/insn.h"
#include "object/program.h"

/* Above a linked program. Buffers follow, each a gap from the last, so that a stray index faults.
 */
#define NPU_STARTER_BASE 0x3e000000u
#define NPU_LAUNCH_DESCRIPTOR_BASE 0x3e100000u
#define NPU_ARGUMENT_BASE 0x3e200000u
#define NPU_BUFFER_BASE 0x40000000u

/* Start with `npu_starter code = {.scope = scope}`. */
typedef struct {
    npu_scope *scope;
    NPU_VEC(uint32_t) words;
} npu_starter;

void npu_starter_put(npu_starter *code, npu_insn insn);
void npu_starter_constant(npu_starter *code, uint8_t rd, uint32_t value);

/* With status 0. */
enum { NPU_STARTER_EXIT_WORDS = 3 };
void npu_starter_exit(npu_starter *code);

/* Makes it the program's entry. */
void npu_starter_install(const npu_starter *code, npu_program *program);

#endif
