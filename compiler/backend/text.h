/* Encoded instructions, appended to a program's text. */
#ifndef NPU_COMPILER_BACKEND_TEXT_H
#define NPU_COMPILER_BACKEND_TEXT_H

#include "base/scope.h"
#include "isa/hazards.h"
#include "isa/insn.h"
#include "object/trap.h"

/* The control core's integer registers, by use. */
enum {
    NPU_REG_CHOICE = 1, /* of a routed loop */
    NPU_REG_RETURN = 2,
    NPU_REG_SPARE = 5, /* for constants that have no register of their own */
    NPU_SPARE_REGS = 3,
    NPU_REG_OPERANDS = 8,
    NPU_OPERAND_REGS = 10,
    NPU_REG_CONSTANTS = 18,
    NPU_CONSTANT_REGS = 10,
    NPU_REG_ITEM = 28,
    NPU_REG_ITEMS_END = 29,
};

typedef NPU_VEC(uint32_t) npu_code_words;
typedef NPU_VEC(npu_trap_site) npu_trap_sites;

static inline bool npu_fits_immediate(uint32_t value)
{
    return value + 2048 < 4096;
}

void npu_append_words(npu_scope *scope, npu_code_words *to, const uint32_t *words, size_t count);

void npu_put(npu_scope *scope, npu_code_words *code, npu_insn insn);
void npu_put_constant(npu_scope *scope, npu_code_words *code, int reg, uint32_t value);
void npu_put_wait(npu_scope *scope, npu_code_words *code, npu_queue_kind queue, uint32_t left);
/* These go back to the word at `target`, and may use the first spare register. A branch does not if
 * its two registers are equal. */
void npu_put_jump_back(npu_scope *scope, npu_code_words *code, int link, size_t target);
void npu_put_branch_back(npu_scope *scope, npu_code_words *code, int rs1, int rs2, size_t target);

/* Refuses a program of which a part has outgrown its addresses. */
static inline void npu_check_room(npu_scope *scope, size_t words, size_t room)
{
    if (words > room)
        npu_throw(
            scope, NPU_ERR_UNSUPPORTED,
            "the program's code does not fit its addresses; a larger array, LRM or OCM needs less");
}

#endif
