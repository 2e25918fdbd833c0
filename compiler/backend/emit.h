/* The instruction stream. It pools descriptors, keeps operands in registers and inserts every wait
 * that a hazard needs, so the code generators only choose what to do and in which order. */
#ifndef NPU_COMPILER_BACKEND_EMIT_H
#define NPU_COMPILER_BACKEND_EMIT_H

#include "base/scope.h"
#include "compiler/backend/pool.h"
#include "isa/geometry.h"
#include "isa/hazards.h"
#include "isa/insn.h"
#include "object/trap.h"

/* The control core's integer registers, by use. */
enum {
    NPU_REG_SPARE = 5, /* three, for constants that have no register of their own */
    NPU_REG_OPERANDS = 8,
    NPU_OPERAND_REGS = 10,
    NPU_REG_CONSTANTS = 18,
    NPU_CONSTANT_REGS = 10,
    NPU_REG_ITEM = 28,
    NPU_REG_ITEMS_END = 29,
};

typedef struct {
    uint32_t value;
    uint64_t last_use; /* 0 while it holds nothing */
} npu_operand_register;

/* Zeroed, but for the first two fields, it is ready for use. */
typedef struct {
    npu_scope *scope;
    const npu_structure *structure;
    NPU_VEC(uint32_t) code;
    NPU_VEC(npu_trap_site) trap_sites;
    npu_pool descriptors;
    npu_hazards hazards;
    npu_operand_register operands[NPU_OPERAND_REGS];
    uint64_t operand_uses;
    npu_tile tile;
    int32_t quantize_zero;
    int64_t max_lrm_bytes;
} npu_emitter;

/* A pattern and the OCM address of its element at index zero. */
typedef struct {
    npu_pattern pattern;
    int64_t address;
} npu_flow;

void npu_emit(npu_emitter *emitter, npu_insn insn);
/* Says which of the graph's traps the next instruction takes. */
void npu_emit_trap_site(npu_emitter *emitter, uint32_t trap);
void npu_emit_constant(npu_emitter *emitter, int reg, uint32_t value);
/* Goes back to the word at `target` unless the two registers are equal. */
void npu_emit_branch_back(npu_emitter *emitter, int rs1, int rs2, size_t target);

/* To any word of the code. Returns its own place, so that one that goes forward can be landed
 * later.
 */
enum { NPU_FAR_JUMP_WORDS = 2 };
size_t npu_emit_far_jump(npu_emitter *emitter, size_t target);
void npu_land_far_jump(npu_emitter *emitter, size_t place);
/* Before a jump, and where one lands: settles, and leaves the state that code starts with. */
void npu_emit_junction(npu_emitter *emitter);

void npu_emit_fill(npu_emitter *emitter, const npu_flow *flow, npu_tile tile, int64_t lrm);
void npu_emit_drain(npu_emitter *emitter, const npu_flow *flow, npu_tile tile, int64_t lrm);
/* `op` is NPU_OP_FILL_INDEXED or NPU_OP_DRAIN_INDEXED. */
void npu_emit_indexed(npu_emitter *emitter, npu_op op, const npu_flow *flow, npu_tile tile,
                      int64_t lrm, int64_t indices_lrm);
void npu_emit_mac(npu_emitter *emitter, const npu_mac_descriptor *mac, npu_tile tile,
                  int64_t stream, int64_t lrm, int64_t zeros);
void npu_emit_requant(npu_emitter *emitter, const npu_requant_descriptor *requant, npu_tile tile,
                      int64_t bias, int64_t lrm, int64_t scales);
/* `op` is NPU_OP_DMA_LOAD or NPU_OP_DMA_STORE. */
void npu_emit_dma(npu_emitter *emitter, npu_op op, const npu_dma_descriptor *dma, int64_t ocm,
                  uint64_t ext);

/* Runs all the work-groups of the launch descriptor at that address. */
void npu_emit_launch(npu_emitter *emitter, uint32_t descriptor);

/* Only stores the descriptor, and returns its address. */
uint32_t npu_emitter_add_dma(npu_emitter *emitter, const npu_dma_descriptor *dma);

/* Must precede lane instructions that read and write these bytes of the LRM. */
void npu_emit_lane_claim(npu_emitter *emitter, int64_t lrm, int64_t bytes);
void npu_emit_quantize_zero(npu_emitter *emitter, int32_t zero);
void npu_emit_region(npu_emitter *emitter, uint32_t region);
/* Waits for all outstanding work. */
void npu_emit_settle(npu_emitter *emitter);
/* Around code that the emitter did not write: waits for any work at all, zeroes the tile and the
 * quantize zero point, and forgets what the registers hold. */
void npu_emit_reset(npu_emitter *emitter);
void npu_emit_barrier(npu_emitter *emitter);
/* Ends a core's code. What follows starts afresh, as another core's. */
enum { NPU_EXIT_WORDS = 3 }; /* if nothing is outstanding */
void npu_emit_exit(npu_emitter *emitter);

#endif
