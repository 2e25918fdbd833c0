#include "compiler/backend/text.h"

#include <assert.h>
#include <string.h>

#include "isa/abi.h"
#include "isa/encoding.h"

enum { CODE_ROOM_WORDS = 120 << 20 };
enum { BRANCH_REACH = 4096, JUMP_REACH = 1 << 20 };

void npu_append_words(npu_scope *scope, npu_code_words *to, const uint32_t *words, size_t count)
{
    if (!count)
        return;
    while (to->count + count > to->capacity)
        to->items = npu_grow(scope, to->items, &to->capacity, sizeof *to->items);
    memcpy(to->items + to->count, words, count * sizeof *words);
    to->count += count;
}

void npu_put(npu_scope *scope, npu_code_words *code, npu_insn insn)
{
    uint32_t words[2];
    size_t count = npu_insn_encode(words, &insn);
    assert(count);
    npu_check_room(scope, code->count, CODE_ROOM_WORDS);
    for (size_t i = 0; i < count; i++)
        NPU_PUSH(scope, code, words[i]);
}

void npu_put_constant(npu_scope *scope, npu_code_words *code, int reg, uint32_t value)
{
    npu_insn insns[2];
    for (int i = 0, count = npu_load_immediate(insns, (uint8_t)reg, value); i < count; i++)
        npu_put(scope, code, insns[i]);
}

void npu_put_wait(npu_scope *scope, npu_code_words *code, npu_queue_kind queue, uint32_t left)
{
    static const npu_op WAITS[NPU_QUEUES] = {NPU_OP_WAIT_ARRAY, NPU_OP_WAIT_FLOW, NPU_OP_WAIT_LOAD,
                                             NPU_OP_WAIT_STORE};
    npu_put(scope, code, (npu_insn){.op = WAITS[queue], .imm = (int32_t)left});
}

static int32_t distance_back(const npu_code_words *code, size_t target)
{
    return (int32_t)((code->count - target) * sizeof *code->items);
}

void npu_put_jump_back(npu_scope *scope, npu_code_words *code, int link, size_t target)
{
    int32_t offset = -distance_back(code, target);
    if (offset >= -JUMP_REACH) {
        npu_put(scope, code, (npu_insn){.op = NPU_OP_JAL, .rd = link, .imm = offset});
        return;
    }
    int32_t upper = (offset + 2048) & ~0xfff;
    npu_put(scope, code, (npu_insn){.op = NPU_OP_AUIPC, .rd = NPU_REG_SPARE, .imm = upper});
    npu_put(scope, code,
            (npu_insn){.op = NPU_OP_JALR, .rd = link, .rs1 = NPU_REG_SPARE, .imm = offset - upper});
}

void npu_put_branch_back(npu_scope *scope, npu_code_words *code, int rs1, int rs2, size_t target)
{
    int32_t distance = distance_back(code, target);
    if (distance <= BRANCH_REACH) {
        npu_put(scope, code,
                (npu_insn){.op = NPU_OP_BNE, .rs1 = rs1, .rs2 = rs2, .imm = -distance});
        return;
    }
    int32_t past_jump = distance < JUMP_REACH ? 8 : 12;
    npu_put(scope, code, (npu_insn){.op = NPU_OP_BEQ, .rs1 = rs1, .rs2 = rs2, .imm = past_jump});
    npu_put_jump_back(scope, code, 0, target);
}
