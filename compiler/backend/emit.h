/* The instruction stream. It pools descriptors, inserts every wait that a hazard needs, and makes
 * loops and routines of what repeats, so the code generators only choose what to do and in which
 * order. */
#ifndef NPU_COMPILER_BACKEND_EMIT_H
#define NPU_COMPILER_BACKEND_EMIT_H

#include "compiler/backend/routine.h"
#include "isa/geometry.h"

/* Buffers in the LRM that take turns, with their addresses in the registers of constants. */
enum { NPU_TURNING_BUFFERS = 5 };

typedef struct npu_memo npu_memo;

/* Zeroed, but for the first three fields, it is ready for use. */
typedef struct {
    npu_scope *scope;
    const npu_structure *structure;
    npu_memo *memo;
    /* An instruction that takes addresses goes to the draft, and so does all that follows it until
     * a junction, a reset or an exit. A place in `code` is therefore only good until the next such
     * instruction, unless it was taken while the draft was empty. */
    npu_code_words code;
    npu_trap_sites trap_sites;
    size_t final_words, final_sites; /* of those two, while there is a draft */
    npu_draft draft;
    size_t run_start; /* the first step of the draft that could still be part of a routine */
    npu_routines routines;
    uint32_t kept_floats; /* registers, from f0, that the kernel's lane code relies on */
    int64_t turning[NPU_TURNING_BUFFERS];
    int turning_count;
    npu_pool descriptors;
    npu_pool variables; /* the first contents of what the control core writes */
    uint32_t exits;
    npu_hazards hazards;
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

typedef struct {
    int64_t stream, lrm, zeros, scales;
} npu_mac_addresses;

void npu_emit_mac(npu_emitter *emitter, const npu_mac_descriptor *mac, npu_tile tile,
                  npu_mac_addresses at);
void npu_emit_requant(npu_emitter *emitter, const npu_requant_descriptor *requant, npu_tile tile,
                      int64_t bias, int64_t lrm, int64_t scales);
/* `op` is NPU_OP_DMA_LOAD or NPU_OP_DMA_STORE. A routed loop's choice times `choice_bytes` is added
 * to `ext`. */
void npu_emit_dma(npu_emitter *emitter, npu_op op, const npu_dma_descriptor *dma, int64_t ocm,
                  uint64_t ext, uint32_t choice_bytes);

/* Keeps the addresses of `count` buffers in registers, and returns their number for
 * npu_emit_turn. If that is called whenever the next one's turn comes, every turn has the same
 * code. The kernel's lane code must have no integer constants. */
int npu_emit_turning_buffers(npu_emitter *emitter, int64_t lrm, int64_t pitch, int count);
void npu_emit_turn(npu_emitter *emitter, int buffers, int count);
/* Around lane code that other tiles may have too, word for word. The end returns a number with
 * which the kernel can emit it again, or 0 if there was none. */
void npu_emit_shared_start(npu_emitter *emitter);
uint32_t npu_emit_shared_end(npu_emitter *emitter);
void npu_emit_shared_again(npu_emitter *emitter, uint32_t shared);
/* Frees the registers that a kernel kept. */
void npu_emit_kernel_end(npu_emitter *emitter);

/* Runs those work-groups of the launch descriptor at that address. */
void npu_emit_launch(npu_emitter *emitter, uint32_t descriptor, uint32_t first_group,
                     uint32_t groups);

/* Only stores the descriptor, and returns its address. */
uint32_t npu_emitter_add_dma(npu_emitter *emitter, const npu_dma_descriptor *dma);

/* Returns the address of words that the current core may write, with these first contents. */
uint32_t npu_emitter_add_variables(npu_emitter *emitter, const uint32_t *words, size_t count);
/* Sets one of them. Unlike other code for that, it can be part of a loop whose values advance. */
void npu_emit_set_variable(npu_emitter *emitter, uint32_t address, uint32_t value);

/* For an instruction that is written by hand: waits for what it conflicts with. With a queue, it is
 * then outstanding there. */
void npu_emit_claim(npu_emitter *emitter, npu_queue_kind queue, const npu_claim *claim);
/* Waits for all but the last `left` loads, even those that were written by hand and not claimed. */
void npu_emit_wait_for_loads(npu_emitter *emitter, uint64_t left);

/* Must precede lane instructions that read and write these bytes of the LRM. */
void npu_emit_lane_claim(npu_emitter *emitter, int64_t lrm, int64_t bytes);
void npu_emit_quantize_zero(npu_emitter *emitter, int32_t zero);
void npu_emit_region(npu_emitter *emitter, uint32_t region);
/* Waits for all outstanding work. */
void npu_emit_settle(npu_emitter *emitter);
/* Around code that the emitter did not write: waits for any work at all, zeroes the tile and the
 * quantize zero point, and forgets what the registers hold. */
void npu_emit_reset(npu_emitter *emitter);
void npu_emit_barrier(npu_emitter *emitter, bool after_loads);
/* Ends a core's code. What follows starts afresh, as another core's. */
enum { NPU_EXIT_WORDS = 3 }; /* if nothing is outstanding */
void npu_emit_exit(npu_emitter *emitter);

#endif
