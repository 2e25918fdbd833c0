/* The control core's own instructions. */
#include "sim/check/checker.h"

#include <stdlib.h>

#include "isa/abi.h"
#include "isa/descriptor_codec.h"
#include "sim/arithmetic/operations.h"

npu_checker *npu_checker_create(npu_core *core, const npu_external_shadow *external)
{
    const npu_structure *structure = &core->lanes.structure;
    npu_checker *checker = calloc(1, sizeof *checker);
    if (!checker)
        return NULL;
    checker->core = core;
    checker->external = external;
    checker->rows = calloc((size_t)NPU_TAINT_ROWS * core->lanes.pes, sizeof *checker->rows);
    checker->bits = calloc((size_t)NPU_REGISTERS * core->lanes.pes, sizeof *checker->bits);
    checker->runs = calloc((size_t)structure->lrm_bytes, sizeof *checker->runs);
    if (checker->rows && checker->bits && checker->runs &&
        npu_shadow_init(&checker->ocm, NPU_OCM_WINDOW, (uint64_t)structure->ocm_bytes, false) &&
        npu_shadow_init(&checker->lrm, NPU_LRM_WINDOW,
                        npu_lrm_shadow_pitch(structure) * core->lanes.pes, false))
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
    free(checker->bits);
    free(checker->runs);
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

static void set_result(npu_checker *checker, const npu_insn *insn, npu_tainted_word result)
{
    checker->registers[npu_result_register(insn)] = result;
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

static void check_computation(npu_checker *checker, const npu_insn *insn)
{
    npu_tainted_word sources[3] = {source(checker, insn, 0), source(checker, insn, 1),
                                   source(checker, insn, 2)};
    set_result(checker, insn,
               npu_taint_result(insn, sources, value(checker, insn, 0), value(checker, insn, 1)));
}

static void check_access(npu_checker *checker, const npu_insn *insn)
{
    uint32_t address = value(checker, insn, 0) + npu_access_offset(insn);
    const npu_shadow *shadow = shadow_at(checker, address);
    set_result(checker, insn,
               npu_taint_access(insn, shadow, address - shadow->place, source(checker, insn, 1),
                                checker->core->pc));
}

static npu_status check_system_call(const npu_checker *checker, npu_error *err)
{
    const uint32_t *values = checker->core->registers;
    const npu_tainted_word *words = checker->registers;
    bool writes = values[NPU_A7] == NPU_LINUX_WRITE;
    NPU_TRY(npu_check_use(checker, npu_either(words[NPU_A7].taint, words[NPU_A0].taint),
                          writes ? "the system call" : "the exit status", err));
    if (!writes)
        return NPU_OK;
    NPU_TRY(npu_check_use(checker, npu_either(words[NPU_A1].taint, words[NPU_A2].taint),
                          "the system call", err));
    return npu_check_use(checker, read_bytes(checker, values[NPU_A1], values[NPU_A2]), "the text",
                         err);
}

static npu_status check_array(npu_checker *checker, const npu_insn *insn, npu_error *err)
{
    NPU_TRY(npu_check_use(checker, any_source(checker, insn), "an operand", err));
    uint32_t first = value(checker, insn, 0);
    if (insn->op == NPU_OP_TILE)
        checker->tile = (npu_tile){first, value(checker, insn, 1)};
    if (insn->op == NPU_OP_SCALES)
        checker->scales = first;
    if (insn->op == NPU_OP_LANE_READ && first < checker->core->lanes.pes)
        set_result(checker, insn,
                   npu_tainted(UINT32_MAX, npu_taint_row(checker, (size_t)insn->imm)[first]));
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
        set_result(checker, insn, (npu_tainted_word){0});
        return NPU_OK;
    default: check_computation(checker, insn); return NPU_OK;
    }
}
