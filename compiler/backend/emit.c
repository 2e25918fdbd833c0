#include "compiler/backend/emit.h"

#include <assert.h>

#include "base/math.h"
#include "isa/abi.h"
#include "isa/descriptor_codec.h"
#include "isa/encoding.h"
#include "object/program.h"

/* What the address map has room for. size_limits.c refuses nearly every larger program sooner. */
enum { CODE_ROOM_WORDS = 120 << 20, DESCRIPTOR_ROOM_WORDS = 63 << 20 };
enum { BRANCH_REACH = 4096, JUMP_TARGET = NPU_REG_SPARE + 1 };

static const npu_op WAITS[NPU_QUEUES] = {NPU_OP_WAIT_ARRAY, NPU_OP_WAIT_FLOW, NPU_OP_WAIT_LOAD,
                                         NPU_OP_WAIT_STORE};

void npu_emit(npu_emitter *emitter, npu_insn insn)
{
    uint32_t words[2];
    size_t count = npu_insn_encode(words, &insn);
    assert(count);
    if (emitter->code.count > CODE_ROOM_WORDS ||
        emitter->descriptors.words.count > DESCRIPTOR_ROOM_WORDS)
        npu_throw(
            emitter->scope, NPU_ERR_UNSUPPORTED,
            "the program's code does not fit its addresses; a larger array, LRM or OCM needs less");
    for (size_t i = 0; i < count; i++)
        NPU_PUSH(emitter->scope, &emitter->code, words[i]);
}

void npu_emit_trap_site(npu_emitter *emitter, uint32_t trap)
{
    uint32_t address = NPU_TEXT_BASE + (uint32_t)(emitter->code.count * sizeof(uint32_t));
    NPU_PUSH(emitter->scope, &emitter->trap_sites, (npu_trap_site){address, trap});
}

static bool fits_immediate(uint32_t value)
{
    return value + 2048 < 4096;
}

static void emit_add(npu_emitter *emitter, int rd, int rs1, uint32_t addend)
{
    npu_emit(emitter, (npu_insn){.op = NPU_OP_ADDI, .rd = rd, .rs1 = rs1, .imm = (int32_t)addend});
}

void npu_emit_constant(npu_emitter *emitter, int reg, uint32_t value)
{
    npu_insn insns[2];
    for (int i = 0, count = npu_load_immediate(insns, (uint8_t)reg, value); i < count; i++)
        npu_emit(emitter, insns[i]);
}

void npu_emit_branch_back(npu_emitter *emitter, int rs1, int rs2, size_t target)
{
    int32_t distance = 4 * (int32_t)(emitter->code.count - target);
    if (distance <= BRANCH_REACH) {
        npu_emit(emitter, (npu_insn){.op = NPU_OP_BNE, .rs1 = rs1, .rs2 = rs2, .imm = -distance});
        return;
    }
    npu_emit(emitter, (npu_insn){.op = NPU_OP_BEQ, .rs1 = rs1, .rs2 = rs2, .imm = 8});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_JAL, .imm = -distance - 4});
}

size_t npu_emit_far_jump(npu_emitter *emitter, size_t target)
{
    int32_t address = (int32_t)(NPU_TEXT_BASE + target * sizeof(uint32_t));
    int32_t upper = (address + 2048) & ~0xfff;
    npu_emit(emitter, (npu_insn){.op = NPU_OP_LUI, .rd = JUMP_TARGET, .imm = upper});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_JALR, .rs1 = JUMP_TARGET, .imm = address - upper});
    return emitter->code.count - NPU_FAR_JUMP_WORDS;
}

void npu_land_far_jump(npu_emitter *emitter, size_t place)
{
    size_t here = emitter->code.count;
    emitter->code.count = place;
    npu_emit_far_jump(emitter, here);
    emitter->code.count = here;
}

/* A register that holds `value`, and keeps it for the next few calls. */
static uint8_t operand(npu_emitter *emitter, uint32_t value)
{
    if (!value)
        return 0;
    npu_operand_register *regs = emitter->operands;
    int oldest = 0;
    int near = -1;
    for (int i = 0; i < NPU_OPERAND_REGS; i++) {
        if (regs[i].last_use && regs[i].value == value) {
            regs[i].last_use = ++emitter->operand_uses;
            return NPU_REG_OPERANDS + i;
        }
        if (regs[i].last_use && fits_immediate(value - regs[i].value))
            near = i;
        if (regs[i].last_use < regs[oldest].last_use)
            oldest = i;
    }
    if (near >= 0 && !fits_immediate(value))
        emit_add(emitter, NPU_REG_OPERANDS + oldest, NPU_REG_OPERANDS + near,
                 value - regs[near].value);
    else
        npu_emit_constant(emitter, NPU_REG_OPERANDS + oldest, value);
    regs[oldest] = (npu_operand_register){value, ++emitter->operand_uses};
    return NPU_REG_OPERANDS + oldest;
}

static void wait_for(npu_emitter *emitter, npu_queue_kind queue, uint32_t left)
{
    if (left >= emitter->hazards.queues[queue].outstanding)
        return;
    npu_emit(emitter, (npu_insn){.op = WAITS[queue], .imm = (int32_t)left});
    npu_hazards_wait(&emitter->hazards, queue, left);
}

/* External memory is waited for first, so that those cycles are not charged to a flow. */
static void take_claim(npu_emitter *emitter, npu_queue_kind queue, const npu_claim *claim)
{
    for (npu_queue_kind other = NPU_QUEUES; other-- > 0;)
        if (other != queue)
            wait_for(emitter, other, npu_hazards_allowed(&emitter->hazards, other, claim));
    npu_hazards_add(&emitter->hazards, queue, claim);
}

static void claim_bytes(npu_claim *claim, npu_memory_kind memory, bool writes, int64_t address,
                        npu_range range)
{
    claim->accesses[claim->count++] = (npu_access){(uint64_t)(address + range.begin),
                                                   (uint64_t)(address + range.end), memory, writes};
}

static void claim_lrm(npu_emitter *emitter, npu_claim *claim, bool writes, int64_t lrm,
                      int64_t bytes)
{
    assert(lrm + bytes <= emitter->structure->lrm_bytes);
    emitter->max_lrm_bytes = npu_max(emitter->max_lrm_bytes, lrm + bytes);
    claim_bytes(claim, NPU_IN_LRM, writes, lrm, (npu_range){0, bytes});
}

static void claim_table(npu_emitter *emitter, npu_claim *claim, const npu_pattern *pattern,
                        int64_t address)
{
    claim_bytes(claim, NPU_IN_OCM, false, address,
                npu_pattern_ocm_range(pattern, emitter->tile, false, emitter->structure));
}

static void set_tile(npu_emitter *emitter, npu_tile tile)
{
    if (tile.lane_start == emitter->tile.lane_start &&
        tile.group_start == emitter->tile.group_start)
        return;
    npu_insn insn = {.op = NPU_OP_TILE};
    insn.rs1 = operand(emitter, tile.lane_start);
    insn.rs2 = operand(emitter, tile.group_start);
    npu_emit(emitter, insn);
    emitter->tile = tile;
}

/* An instruction whose first operand is a descriptor. */
typedef struct {
    npu_op op;
    npu_queue_kind queue;
    npu_claim claim;
    int64_t operands[3];
    size_t word_count;
    uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];
} described;

static void issue(npu_emitter *emitter, const described *work)
{
    uint32_t offset =
        npu_pool_add(emitter->scope, &emitter->descriptors, work->words, work->word_count);
    npu_insn insn = {.op = work->op};
    insn.rs1 = operand(emitter, NPU_DESCRIPTOR_BASE + offset);
    insn.rs2 = operand(emitter, (uint32_t)work->operands[0]);
    insn.rs3 = operand(emitter, (uint32_t)work->operands[1]);
    insn.rs4 = operand(emitter, (uint32_t)work->operands[2]);
    take_claim(emitter, work->queue, &work->claim);
    npu_emit(emitter, insn);
}

void npu_emit_indexed(npu_emitter *emitter, npu_op op, const npu_flow *flow, npu_tile tile,
                      int64_t lrm, int64_t indices_lrm)
{
    bool drains = op == NPU_OP_DRAIN || op == NPU_OP_DRAIN_INDEXED;
    bool indexed = op == NPU_OP_FILL_INDEXED || op == NPU_OP_DRAIN_INDEXED;
    const npu_pattern *pattern = &flow->pattern;
    npu_coverage coverage = npu_pattern_coverage(pattern, tile, emitter->structure);
    described work = {op, NPU_QUEUE_FLOW, .operands = {flow->address, lrm, indices_lrm}};
    work.word_count = npu_pattern_encode(work.words, pattern);
    set_tile(emitter, tile);
    claim_lrm(emitter, &work.claim, !drains, lrm, npu_flow_lrm_bytes(pattern, coverage));
    if (indexed)
        claim_lrm(emitter, &work.claim, false, indices_lrm, 4 * coverage.repeats);
    claim_bytes(&work.claim, NPU_IN_OCM, drains, flow->address,
                npu_pattern_ocm_range(pattern, tile, indexed, emitter->structure));
    issue(emitter, &work);
}

void npu_emit_fill(npu_emitter *emitter, const npu_flow *flow, npu_tile tile, int64_t lrm)
{
    npu_emit_indexed(emitter, NPU_OP_FILL, flow, tile, lrm, 0);
}

void npu_emit_drain(npu_emitter *emitter, const npu_flow *flow, npu_tile tile, int64_t lrm)
{
    npu_emit_indexed(emitter, NPU_OP_DRAIN, flow, tile, lrm, 0);
}

void npu_emit_mac(npu_emitter *emitter, const npu_mac_descriptor *mac, npu_tile tile,
                  int64_t stream, int64_t lrm, int64_t zeros)
{
    npu_coverage coverage = npu_pattern_coverage(&mac->stream, tile, emitter->structure);
    described work = {NPU_OP_MAC, NPU_QUEUE_ARRAY, .operands = {stream, lrm, zeros}};
    work.word_count = npu_mac_encode(work.words, mac);
    set_tile(emitter, tile);
    claim_lrm(emitter, &work.claim, false, lrm, npu_mac_lrm_bytes(mac, coverage));
    claim_table(emitter, &work.claim, &mac->stream, stream);
    if (mac->zero_table)
        claim_table(emitter, &work.claim, &mac->zeros, zeros);
    issue(emitter, &work);
}

void npu_emit_requant(npu_emitter *emitter, const npu_requant_descriptor *requant, npu_tile tile,
                      int64_t bias, int64_t lrm, int64_t scales)
{
    npu_coverage coverage = npu_pattern_coverage(&requant->bias, tile, emitter->structure);
    described work = {NPU_OP_REQUANT, NPU_QUEUE_ARRAY, .operands = {bias, lrm, scales}};
    work.word_count = npu_requant_encode(work.words, requant);
    set_tile(emitter, tile);
    claim_lrm(emitter, &work.claim, true, lrm, npu_requant_lrm_bytes(requant, coverage));
    if (requant->bias_table)
        claim_table(emitter, &work.claim, &requant->bias, bias);
    if (requant->scale_table)
        claim_table(emitter, &work.claim, &requant->scales, scales);
    issue(emitter, &work);
}

void npu_emit_dma(npu_emitter *emitter, npu_op op, const npu_dma_descriptor *dma, int64_t ocm,
                  uint64_t ext)
{
    bool stores = op == NPU_OP_DMA_STORE;
    described work = {op, stores ? NPU_QUEUE_STORE : NPU_QUEUE_LOAD,
                      .operands = {ocm, (uint32_t)ext, (uint32_t)(ext >> 32)}};
    work.word_count = npu_dma_encode(work.words, dma);
    claim_bytes(&work.claim, NPU_IN_OCM, !stores, ocm,
                (npu_range){0, npu_dma_span(dma, dma->ocm_stride)});
    claim_bytes(&work.claim, NPU_IN_EXTERNAL, stores, (int64_t)ext,
                (npu_range){0, npu_dma_span(dma, dma->ext_stride)});
    issue(emitter, &work);
}

void npu_emit_launch(npu_emitter *emitter, uint32_t descriptor)
{
    npu_insn insn = {.op = NPU_OP_LAUNCH};
    insn.rs1 = operand(emitter, descriptor);
    insn.rs3 = operand(emitter, UINT32_MAX);
    npu_emit_settle(emitter);
    npu_emit(emitter, insn);
}

uint32_t npu_emitter_add_dma(npu_emitter *emitter, const npu_dma_descriptor *dma)
{
    uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];
    size_t count = npu_dma_encode(words, dma);
    return NPU_DESCRIPTOR_BASE + npu_pool_add(emitter->scope, &emitter->descriptors, words, count);
}

void npu_emit_lane_claim(npu_emitter *emitter, int64_t lrm, int64_t bytes)
{
    npu_claim claim = {0};
    claim_lrm(emitter, &claim, true, lrm, bytes);
    take_claim(emitter, NPU_QUEUE_ARRAY, &claim);
}

void npu_emit_quantize_zero(npu_emitter *emitter, int32_t zero)
{
    if (zero != emitter->quantize_zero)
        npu_emit(emitter, (npu_insn){.op = NPU_OP_QZERO, .rs1 = operand(emitter, (uint32_t)zero)});
    emitter->quantize_zero = zero;
}

void npu_emit_region(npu_emitter *emitter, uint32_t region)
{
    uint8_t number = operand(emitter, region);
    /* The last drain belongs to the region that ends. */
    wait_for(emitter, NPU_QUEUE_FLOW, 0);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_REGION, .rs1 = number});
    npu_hazards_wait(&emitter->hazards, NPU_QUEUE_ARRAY, 0);
}

void npu_emit_settle(npu_emitter *emitter)
{
    for (npu_queue_kind queue = 0; queue < NPU_QUEUES; queue++)
        wait_for(emitter, queue, 0);
}

static void forget_registers(npu_emitter *emitter)
{
    memset(emitter->operands, 0, sizeof emitter->operands);
    emitter->tile = (npu_tile){0};
    emitter->quantize_zero = 0;
}

void npu_emit_junction(npu_emitter *emitter)
{
    npu_emit_settle(emitter);
    set_tile(emitter, (npu_tile){0});
    npu_emit_quantize_zero(emitter, 0);
    forget_registers(emitter);
}

void npu_emit_reset(npu_emitter *emitter)
{
    for (npu_queue_kind queue = 0; queue < NPU_QUEUES; queue++) {
        if (!emitter->hazards.queues[queue].outstanding)
            npu_emit(emitter, (npu_insn){.op = WAITS[queue]});
        wait_for(emitter, queue, 0);
    }
    npu_emit(emitter, (npu_insn){.op = NPU_OP_TILE});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_QZERO});
    forget_registers(emitter);
}

void npu_emit_barrier(npu_emitter *emitter)
{
    npu_emit(emitter, (npu_insn){.op = NPU_OP_BARRIER});
    npu_hazards_barrier(&emitter->hazards);
}

void npu_emit_exit(npu_emitter *emitter)
{
    npu_emit_settle(emitter);
    npu_emit_constant(emitter, NPU_A0, 0);
    npu_emit_constant(emitter, NPU_A7, NPU_LINUX_EXIT);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_ECALL});
    forget_registers(emitter);
}
