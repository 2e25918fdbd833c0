#include "compiler/backend/emit.h"

#include <assert.h>

#include "base/math.h"
#include "compiler/backend/encode.h"
#include "compiler/backend/roll.h"
#include "isa/abi.h"
#include "isa/descriptor_codec.h"
#include "object/program.h"

/* What the address map has room for. */
enum { DESCRIPTOR_ROOM_WORDS = 63 << 20, VARIABLE_ROOM_WORDS = 1 << 20 };
/* This bounds the memory that a kernel takes before it is rolled. */
enum { LONGEST_RUN = 1 << 20 };
/* A call and its return take about ten cycles. */
enum { LEAST_SHARED_WORDS = 48, CALL_WORDS = 8 };
enum { LRM_SOURCE = 2 };
enum { JUMP_TARGET = NPU_REG_SPARE + 1 };

void npu_emit(npu_emitter *emitter, npu_insn insn)
{
    npu_put(emitter->scope, &emitter->code, insn);
}

void npu_emit_trap_site(npu_emitter *emitter, uint32_t trap)
{
    uint32_t address = NPU_TEXT_BASE + (uint32_t)(emitter->code.count * sizeof(uint32_t));
    NPU_PUSH(emitter->scope, &emitter->trap_sites, (npu_trap_site){address, trap});
}

void npu_emit_constant(npu_emitter *emitter, int reg, uint32_t value)
{
    npu_put_constant(emitter->scope, &emitter->code, reg, value);
}

void npu_emit_branch_back(npu_emitter *emitter, int rs1, int rs2, size_t target)
{
    npu_put_branch_back(emitter->scope, &emitter->code, rs1, rs2, target);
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

/* Ends the template whose data has been added, and adds a step of it. */
static void add_step(npu_emitter *emitter, npu_template head, const uint32_t *values)
{
    head.kept_floats = emitter->kept_floats;
    npu_draft_add(&emitter->draft, npu_template_finish(&emitter->draft, head), values);
}

/* Moves the words that were emitted since the last step to the draft. */
static void move_words(npu_emitter *emitter, bool shares)
{
    npu_draft *draft = &emitter->draft;
    if (!draft->steps.count) {
        draft->scope = emitter->scope;
        emitter->final_words = emitter->code.count;
        emitter->final_sites = emitter->trap_sites.count;
    }
    uint32_t count = (uint32_t)(emitter->code.count - emitter->final_words);
    if (!count)
        return;
    uint32_t start = NPU_TEXT_BASE + (uint32_t)(emitter->final_words * sizeof(uint32_t));
    npu_template_add(draft, emitter->code.items + emitter->final_words, count);
    for (size_t i = emitter->final_sites; i < emitter->trap_sites.count; i++) {
        npu_trap_site site = emitter->trap_sites.items[i];
        npu_template_add(draft, (uint32_t[]){site.address - start, site.trap}, 2);
    }
    emitter->code.count = emitter->final_words;
    emitter->trap_sites.count = emitter->final_sites;
    npu_template words = {NPU_TEMPLATE_WORDS, count, .size = count};
    if (shares && count >= LEAST_SHARED_WORDS)
        words = (npu_template){NPU_TEMPLATE_SHARED_WORDS, count, .size = CALL_WORDS};
    add_step(emitter, words, NULL);
}

/* Must precede any other step. */
static void draft_words(npu_emitter *emitter)
{
    move_words(emitter, false);
}

static void end_run(npu_emitter *emitter)
{
    npu_roll(&emitter->draft, emitter->run_start);
    npu_gather_routine(&emitter->routines, &emitter->draft, emitter->run_start);
    emitter->run_start = emitter->draft.steps.count;
}

/* Makes the code so far final. */
static void encode_draft(npu_emitter *emitter)
{
    npu_draft *draft = &emitter->draft;
    if (!draft->steps.count)
        return;
    draft_words(emitter);
    end_run(emitter);
    npu_settle_calls(&emitter->routines, draft);
    npu_roll(draft, 0);
    npu_encode_draft(&emitter->code, &emitter->trap_sites, draft, &emitter->routines);
    draft->steps.count = draft->values.count = emitter->run_start = 0;
    emitter->routines = (npu_routines){0};
}

/* Blocks that do the same work differ in what is loaded meanwhile, and in their waits for it. */
static bool parts_routines(npu_op op, const npu_insn_template *how)
{
    return op == NPU_OP_DMA_LOAD || op == NPU_OP_DMA_STORE || op == NPU_OP_REGION ||
           how->waits[NPU_QUEUE_LOAD] || how->waits[NPU_QUEUE_STORE];
}

static void draft_insn(npu_emitter *emitter, npu_op op, npu_insn_template how,
                       const uint32_t *values, uint32_t count)
{
    npu_draft *draft = &emitter->draft;
    draft_words(emitter);
    bool is_apart =
        parts_routines(op, &how) || draft->steps.count - emitter->run_start >= LONGEST_RUN;
    if (is_apart)
        end_run(emitter);
    npu_draft_add(draft, npu_insn_template_of(draft, op, how, count, emitter->kept_floats), values);
    emitter->run_start += is_apart;
}

/* Returns the wait as an npu_insn_template has it. */
static uint8_t plan_wait(npu_emitter *emitter, npu_queue_kind queue, uint32_t left)
{
    if (left >= emitter->hazards.queues[queue].outstanding)
        return 0;
    npu_hazards_wait(&emitter->hazards, queue, left);
    return (uint8_t)(left + 1);
}

static void wait_for(npu_emitter *emitter, npu_queue_kind queue, uint32_t left)
{
    if (plan_wait(emitter, queue, left))
        npu_put_wait(emitter->scope, &emitter->code, queue, left);
}

static npu_insn_template take_claim(npu_emitter *emitter, npu_queue_kind queue,
                                    const npu_claim *claim)
{
    npu_insn_template how = {0};
    for (npu_queue_kind other = 0; other < NPU_QUEUES; other++)
        if (other != queue)
            how.waits[other] =
                plan_wait(emitter, other, npu_hazards_allowed(&emitter->hazards, other, claim));
    npu_hazards_add(&emitter->hazards, queue, claim);
    return how;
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
    draft_insn(emitter, NPU_OP_TILE, (npu_insn_template){0},
               (uint32_t[]){tile.lane_start, tile.group_start}, 2);
    emitter->tile = tile;
}

/* An instruction whose first operand is a descriptor. */
typedef struct {
    npu_op op;
    npu_queue_kind queue;
    npu_claim claim;
    int64_t operands[3];
    uint32_t choice_bytes;
    size_t word_count;
    uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];
} described;

static void issue(npu_emitter *emitter, const described *work)
{
    uint32_t offset =
        npu_pool_add(emitter->scope, &emitter->descriptors, work->words, work->word_count);
    npu_check_room(emitter->scope, emitter->descriptors.words.count, DESCRIPTOR_ROOM_WORDS);
    uint32_t values[] = {NPU_DESCRIPTOR_BASE + offset, (uint32_t)work->operands[0],
                         (uint32_t)work->operands[1], (uint32_t)work->operands[2],
                         work->choice_bytes};
    npu_insn_template how = take_claim(emitter, work->queue, &work->claim);
    for (int i = 0; i < emitter->turning_count; i++) {
        if (emitter->turning[i] == values[LRM_SOURCE]) {
            how.registers[LRM_SOURCE] = (uint8_t)(NPU_REG_CONSTANTS + i);
            values[LRM_SOURCE] = 0;
            break;
        }
    }
    draft_insn(emitter, work->op, how, values, NPU_SOURCES + (work->choice_bytes != 0));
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
                  npu_mac_addresses at)
{
    npu_coverage coverage = npu_pattern_coverage(&mac->stream, tile, emitter->structure);
    described work = {NPU_OP_MAC, NPU_QUEUE_ARRAY, .operands = {at.stream, at.lrm, at.zeros}};
    work.word_count = npu_mac_encode(work.words, mac);
    set_tile(emitter, tile);
    claim_lrm(emitter, &work.claim, false, at.lrm, npu_mac_lrm_bytes(mac, coverage));
    claim_table(emitter, &work.claim, &mac->stream, at.stream);
    if (mac->zero_table)
        claim_table(emitter, &work.claim, &mac->zeros, at.zeros);
    if (mac->scale_type) {
        claim_table(emitter, &work.claim, &mac->scales, at.scales);
        draft_insn(emitter, NPU_OP_SCALES, (npu_insn_template){0}, &(uint32_t){(uint32_t)at.scales},
                   1);
    }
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
                  uint64_t ext, uint32_t choice_bytes)
{
    bool stores = op == NPU_OP_DMA_STORE;
    described work = {op, stores ? NPU_QUEUE_STORE : NPU_QUEUE_LOAD,
                      .operands = {ocm, (uint32_t)ext, (uint32_t)(ext >> 32)},
                      .choice_bytes = choice_bytes};
    work.word_count = npu_dma_encode(work.words, dma);
    claim_bytes(&work.claim, NPU_IN_OCM, !stores, ocm,
                (npu_range){0, npu_dma_span(dma, dma->ocm_stride)});
    claim_bytes(&work.claim, NPU_IN_EXTERNAL, stores, (int64_t)ext,
                (npu_range){0, npu_dma_span(dma, dma->ext_stride)});
    issue(emitter, &work);
}

int npu_emit_turning_buffers(npu_emitter *emitter, int64_t lrm, int64_t pitch, int count)
{
    int first = emitter->turning_count;
    assert(first + count <= NPU_TURNING_BUFFERS);
    emitter->turning_count += count;
    for (int i = 0; i < count; i++) {
        emitter->turning[first + i] = lrm + i * pitch;
        npu_emit_constant(emitter, NPU_REG_CONSTANTS + first + i, (uint32_t)(lrm + i * pitch));
    }
    return first;
}

void npu_emit_turn(npu_emitter *emitter, int buffers, int count)
{
    int64_t *addresses = emitter->turning + buffers, done = addresses[0];
    for (int i = 0; i < count; i++)
        addresses[i] = i + 1 < count ? addresses[i + 1] : done;
    draft_words(emitter);
    npu_template_add(&emitter->draft, &(uint32_t){(uint32_t)(NPU_REG_CONSTANTS + buffers)}, 1);
    add_step(emitter,
             (npu_template){NPU_TEMPLATE_ROTATION, (uint32_t)count, .size = (uint32_t)count + 1},
             NULL);
}

void npu_emit_shared_start(npu_emitter *emitter)
{
    draft_words(emitter);
}

uint32_t npu_emit_shared_end(npu_emitter *emitter)
{
    size_t step = emitter->draft.steps.count;
    move_words(emitter, true);
    return step < emitter->draft.steps.count ? emitter->draft.steps.items[step].template + 1 : 0;
}

void npu_emit_shared_again(npu_emitter *emitter, uint32_t shared)
{
    draft_words(emitter);
    npu_draft_add(&emitter->draft, shared - 1, NULL);
}

void npu_emit_kernel_end(npu_emitter *emitter)
{
    draft_words(emitter);
    emitter->kept_floats = 0;
    emitter->turning_count = 0;
}

void npu_emit_launch(npu_emitter *emitter, uint32_t descriptor, uint32_t first_group,
                     uint32_t groups)
{
    npu_insn_template how = {0};
    for (npu_queue_kind queue = 0; queue < NPU_QUEUES; queue++)
        how.waits[queue] = plan_wait(emitter, queue, 0);
    draft_insn(emitter, NPU_OP_LAUNCH, how, (uint32_t[]){descriptor, first_group, groups}, 3);
}

uint32_t npu_emitter_add_dma(npu_emitter *emitter, const npu_dma_descriptor *dma)
{
    uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];
    size_t count = npu_dma_encode(words, dma);
    return NPU_DESCRIPTOR_BASE + npu_pool_add(emitter->scope, &emitter->descriptors, words, count);
}

uint32_t npu_emitter_add_variables(npu_emitter *emitter, const uint32_t *words, size_t count)
{
    /* A last word keeps those of different cores apart. */
    uint32_t own[NPU_DESCRIPTOR_MAX_WORDS + 1];
    memcpy(own, words, count * sizeof *words);
    own[count] = emitter->exits;
    uint32_t offset = npu_pool_add(emitter->scope, &emitter->variables, own, count + 1);
    npu_check_room(emitter->scope, emitter->variables.words.count, VARIABLE_ROOM_WORDS);
    return NPU_VARIABLE_BASE + offset;
}

void npu_emit_set_variable(npu_emitter *emitter, uint32_t address, uint32_t value)
{
    draft_insn(emitter, NPU_OP_SW, (npu_insn_template){0}, (uint32_t[]){address, value}, 2);
}

void npu_emit_claim(npu_emitter *emitter, npu_queue_kind queue, const npu_claim *claim)
{
    for (npu_queue_kind other = NPU_QUEUES; other-- > 0;)
        if (other != queue)
            wait_for(emitter, other, npu_hazards_allowed(&emitter->hazards, other, claim));
    if (queue != NPU_NO_QUEUE)
        npu_hazards_add(&emitter->hazards, queue, claim);
}

void npu_emit_wait_for_loads(npu_emitter *emitter, uint64_t left)
{
    uint32_t most = (uint32_t)npu_min((int64_t)left, NPU_DMA_QUEUE - 1);
    npu_hazards_wait(&emitter->hazards, NPU_QUEUE_LOAD, most);
    npu_put_wait(emitter->scope, &emitter->code, NPU_QUEUE_LOAD, most);
}

void npu_emit_lane_claim(npu_emitter *emitter, int64_t lrm, int64_t bytes)
{
    npu_claim claim = {0};
    claim_lrm(emitter, &claim, true, lrm, bytes);
    uint8_t wait = take_claim(emitter, NPU_QUEUE_ARRAY, &claim).waits[NPU_QUEUE_FLOW];
    if (wait) /* a DMA does not reach the LRM */
        npu_put_wait(emitter->scope, &emitter->code, NPU_QUEUE_FLOW, wait - 1u);
}

void npu_emit_quantize_zero(npu_emitter *emitter, int32_t zero)
{
    if (zero != emitter->quantize_zero)
        draft_insn(emitter, NPU_OP_QZERO, (npu_insn_template){0}, &(uint32_t){(uint32_t)zero}, 1);
    emitter->quantize_zero = zero;
}

void npu_emit_region(npu_emitter *emitter, uint32_t region)
{
    /* The last drain belongs to the region that ends. */
    npu_insn_template how = {.waits[NPU_QUEUE_FLOW] = plan_wait(emitter, NPU_QUEUE_FLOW, 0)};
    draft_insn(emitter, NPU_OP_REGION, how, &region, 1);
    npu_hazards_wait(&emitter->hazards, NPU_QUEUE_ARRAY, 0);
}

void npu_emit_settle(npu_emitter *emitter)
{
    for (npu_queue_kind queue = 0; queue < NPU_QUEUES; queue++)
        wait_for(emitter, queue, 0);
}

static void forget_registers(npu_emitter *emitter)
{
    encode_draft(emitter);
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
            npu_put_wait(emitter->scope, &emitter->code, queue, 0);
        wait_for(emitter, queue, 0);
    }
    npu_emit(emitter, (npu_insn){.op = NPU_OP_TILE});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_QZERO});
    forget_registers(emitter);
}

void npu_emit_barrier(npu_emitter *emitter, bool after_loads)
{
    if (after_loads)
        wait_for(emitter, NPU_QUEUE_LOAD, 0);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_BARRIER});
    npu_hazards_barrier(&emitter->hazards);
}

void npu_emit_exit(npu_emitter *emitter)
{
    npu_emit_settle(emitter);
    npu_emit_constant(emitter, NPU_A0, 0);
    npu_emit_constant(emitter, NPU_A7, NPU_LINUX_EXIT);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_ECALL});
    emitter->exits++;
    forget_registers(emitter);
}
