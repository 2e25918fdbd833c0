/* The control core's own instructions. */
#include "sim/check/checker.h"

#include <stdlib.h>

#include "sim/operations.h"

enum { A0 = 10, A1, A2, A7 = 17, LINUX_WRITE = 64 };

npu_checker *npu_checker_create(npu_core *core, const npu_external_shadow *external)
{
    const npu_structure *structure = &core->lanes.structure;
    npu_checker *checker = calloc(1, sizeof *checker);
    if (!checker)
        return NULL;
    checker->core = core;
    checker->external = external;
    checker->rows = calloc((size_t)NPU_TAINT_ROWS * core->lanes.pes, sizeof *checker->rows);
    if (checker->rows &&
        npu_shadow_init(&checker->ocm, NPU_OCM_WINDOW, (uint64_t)structure->ocm_bytes, false) &&
        npu_shadow_init(&checker->lrm, NPU_LRM_WINDOW,
                        (uint64_t)structure->lrm_bytes * core->lanes.pes, false))
        return checker;
    npu_checker_free(checker);
    return NULL;
}

void npu_checker_free(npu_checker *checker)
{
    if (!checker)
        return;
    npu_shadow_release(&checker->ocm);
    npu_shadow_release(&checker->lrm);
    free(checker->rows);
    free(checker);
}

npu_status npu_check_use(const npu_checker *checker, npu_taint taint, const char *use,
                         npu_error *err)
{
    return taint ? npu_fail_tainted(checker->external->program, taint, use, err) : NPU_OK;
}

static const npu_shadow *shadow_at(const npu_checker *checker, uint32_t address)
{
    uint64_t room;
    return address < NPU_OCM_WINDOW ? npu_external_shadow_at(checker->external, address, &room)
                                    : &checker->ocm;
}

static npu_taint read_bytes(const npu_checker *checker, uint32_t address, uint64_t size)
{
    const npu_shadow *shadow = shadow_at(checker, address);
    return npu_shadow_read(shadow, address - shadow->place,
                           size < shadow->size ? size : shadow->size, checker->core->pc);
}

static void set_result(npu_checker *checker, const npu_insn *insn, uint32_t bits, npu_taint taint)
{
    bool tainted = bits && taint;
    checker->registers[npu_result_register(insn)] =
        (npu_tainted_word){tainted ? bits : 0, tainted ? taint : 0};
    checker->registers[0] = (npu_tainted_word){0};
}

static npu_tainted_word source(const npu_checker *checker, const npu_insn *insn, int index)
{
    return checker->registers[npu_source_register(insn, index)];
}

static uint32_t value(const npu_checker *checker, const npu_insn *insn, int index)
{
    return checker->core->registers[npu_source_register(insn, index)];
}

static npu_taint any_source(const npu_checker *checker, const npu_insn *insn)
{
    npu_taint taint = 0;
    for (int i = 0; i < 4; i++)
        taint = npu_either(taint, source(checker, insn, i).taint);
    return taint;
}

/* `a` and `b` are the operands' tainted bits, and `x` and `y` their values. */
static uint32_t result_bits(npu_op op, uint32_t a, uint32_t b, uint32_t x, uint32_t y)
{
    switch (op) {
    case NPU_OP_AND:
    case NPU_OP_ANDI: return (a | b) & (a | x) & (b | y);
    case NPU_OP_ANDN: return (a | b) & (a | x) & (b | ~y);
    case NPU_OP_OR:
    case NPU_OP_ORI: return (a | b) & (a | ~x) & (b | ~y);
    case NPU_OP_XOR:
    case NPU_OP_XORI:
    case NPU_OP_FMV_X_W:
    case NPU_OP_FMV_W_X: return a | b;
    case NPU_OP_ADD:
    case NPU_OP_ADDI:
    case NPU_OP_SUB: return y || b ? (a | b) | -(a | b) : a; /* a carry goes only up */
    case NPU_OP_SLL:
    case NPU_OP_SLLI: return b ? UINT32_MAX : a << y % 32;
    case NPU_OP_SRL:
    case NPU_OP_SRLI: return b ? UINT32_MAX : a >> y % 32;
    case NPU_OP_SRA:
    case NPU_OP_SRAI: return b ? UINT32_MAX : (uint32_t)((int32_t)a >> y % 32);
    case NPU_OP_SEXT_B: return (uint32_t)(int8_t)a;
    case NPU_OP_SEXT_H: return (uint32_t)(int16_t)a;
    case NPU_OP_ZEXT_H: return a & UINT16_MAX;
    default: return UINT32_MAX;
    }
}

static void check_computation(npu_checker *checker, const npu_insn *insn)
{
    uint32_t second =
        npu_op_table[insn->op].immediate ? (uint32_t)insn->imm : value(checker, insn, 1);
    uint32_t bits = result_bits(insn->op, source(checker, insn, 0).bits,
                                source(checker, insn, 1).bits, value(checker, insn, 0), second);
    set_result(checker, insn, bits, any_source(checker, insn));
}

static void check_access(npu_checker *checker, const npu_insn *insn)
{
    npu_immediate form = npu_op_table[insn->op].immediate;
    bool atomic = form == NPU_IMM_ORDER;
    uint32_t address = value(checker, insn, 0) + (atomic ? 0 : (uint32_t)insn->imm);
    uint32_t size = atomic ? 4 : npu_access_bytes(insn->op);
    const npu_shadow *shadow = shadow_at(checker, address);
    npu_tainted_word stored = source(checker, insn, 1), loaded = {0};
    bool replaces = !atomic || insn->op == NPU_OP_AMOSWAP_W || insn->op == NPU_OP_SC_W;
    for (uint32_t i = 0; i < size; i++) {
        uint64_t offset = address + i - shadow->place;
        npu_taint old = npu_shadow_byte(shadow, offset, checker->core->pc);
        npu_taint fresh = stored.bits >> 8 * i & UINT8_MAX ? stored.taint : 0;
        loaded = (npu_tainted_word){loaded.bits | (old ? 0xffU << 8 * i : 0),
                                    npu_either(loaded.taint, old)};
        if (form != NPU_IMM_LOAD)
            npu_shadow_write(shadow, offset, 1, replaces ? fresh : npu_either(old, fresh));
    }
    bool extends = insn->op == NPU_OP_LB || insn->op == NPU_OP_LH;
    set_result(checker, insn, extends ? UINT32_MAX : loaded.bits,
               insn->op == NPU_OP_SC_W ? 0 : loaded.taint);
}

static npu_status check_system_call(const npu_checker *checker, npu_error *err)
{
    const uint32_t *values = checker->core->registers;
    const npu_tainted_word *words = checker->registers;
    bool writes = values[A7] == LINUX_WRITE;
    NPU_TRY(npu_check_use(checker, npu_either(words[A7].taint, words[A0].taint),
                          writes ? "the system call" : "the exit status", err));
    if (!writes)
        return NPU_OK;
    NPU_TRY(npu_check_use(checker, npu_either(words[A1].taint, words[A2].taint), "the system call",
                          err));
    return npu_check_use(checker, read_bytes(checker, values[A1], values[A2]), "the text", err);
}

static npu_status check_array(npu_checker *checker, const npu_insn *insn, npu_error *err)
{
    NPU_TRY(npu_check_use(checker, any_source(checker, insn), "an operand", err));
    uint32_t first = value(checker, insn, 0);
    if (insn->op == NPU_OP_TILE)
        checker->tile = (npu_tile){first, value(checker, insn, 1)};
    if (insn->op == NPU_OP_LANE_READ && first < checker->core->lanes.pes)
        set_result(checker, insn, UINT32_MAX, npu_taint_row(checker, (size_t)insn->imm)[first]);
    if (!(npu_op_table[insn->op].registers & NPU_X3))
        return NPU_OK;
    npu_operands operands = {.rs2 = value(checker, insn, 1),
                             .rs3 = value(checker, insn, 2),
                             .rs4 = value(checker, insn, 3)};
    NPU_TRY(npu_core_descriptor(checker->core, first, &operands, err));
    NPU_TRY(npu_check_use(
        checker, read_bytes(checker, first, 4 * npu_descriptor_length(operands.descriptor[0])),
        "the descriptor", err));
    return npu_check_bulk(checker, insn->op, &operands, err);
}

npu_status npu_check_instruction(npu_checker *checker, const npu_insn *insn, npu_error *err)
{
    if (insn->on_lanes) {
        npu_check_lanes(checker, insn);
        return NPU_OK;
    }
    if (insn->op == NPU_OP_ECALL)
        return check_system_call(checker, err);
    switch (npu_op_table[insn->op].op_class) {
    case NPU_CLASS_ARRAY: return check_array(checker, insn, err);
    case NPU_CLASS_MEMORY:
        NPU_TRY(npu_check_use(checker, source(checker, insn, 0).taint, "the address", err));
        check_access(checker, insn);
        return NPU_OK;
    case NPU_CLASS_BRANCH:
        NPU_TRY(npu_check_use(checker, any_source(checker, insn), "the branch", err));
        set_result(checker, insn, 0, 0);
        return NPU_OK;
    default: check_computation(checker, insn); return NPU_OK;
    }
}
