#include "compiler/backend/interleave.h"

#include <assert.h>

#include "base/math.h"
#include "isa/encoding.h"
#include "isa/table.h"

/* One more than the latency, since turns at a running total are uneven. */
enum { MOST_WAYS = NPU_HIDDEN_LATENCY + 1, LOAD_LATENCY = 2, OPERANDS = 5, RESULT = 0 };

/* Registers are numbered as in isa/table.h, and masks have a bit for each. */
typedef struct {
    npu_insn insn;
    uint8_t lane_registers[OPERANDS]; /* the result, three sources and the predicate; or 0 */
    uint8_t latency;
    bool keeps_turn;    /* a later one reads a control-core register that its item has set */
    uint64_t remaining; /* the lane registers of this one and of the rest of its item */
} operation;

/* An item under way, with its own registers. */
typedef struct {
    const operation *next, *end;
    const uint8_t *renamed;
} way;

typedef struct {
    operation operations[NPU_MOST_INTERLEAVED_WORDS];
    size_t first[NPU_MOST_INTERLEAVED_ITEMS + 1]; /* of each item's operations */
    uint64_t own, written, inherited;             /* the last are read before they are written */
    uint8_t renamed[MOST_WAYS][NPU_REGISTERS];
    int ready[NPU_REGISTERS], now;
} interleaving;

static uint64_t bit(int reg)
{
    return 1ULL << reg & ~1ULL;
}

static uint8_t latency_of(const npu_insn *insn)
{
    switch (npu_op_table[insn->op].op_class) {
    case NPU_CLASS_MULTIPLY:
    case NPU_CLASS_FLOAT: return NPU_HIDDEN_LATENCY;
    case NPU_CLASS_MEMORY: return LOAD_LATENCY;
    default: return 1;
    }
}

static bool is_lane_source(const npu_insn *insn, int index)
{
    return insn->on_lanes && !(insn->scalar_sources >> index & 1);
}

static void describe(operation *op)
{
    const npu_insn *insn = &op->insn;
    op->lane_registers[RESULT] = insn->on_lanes ? npu_result_register(insn) : 0;
    for (int i = 0; i < 3; i++)
        op->lane_registers[1 + i] = is_lane_source(insn, i) ? npu_source_register(insn, i) : 0;
    op->lane_registers[OPERANDS - 1] = insn->predicate;
    op->latency = latency_of(insn);
}

static void study_item(interleaving *job, operation *begin, operation *end)
{
    uint64_t defined = 0, scalars_set = 0;
    for (const operation *op = begin; op < end; op++) {
        uint64_t result = bit(op->lane_registers[RESULT]), reads = op->insn.predicate ? result : 0;
        for (int i = 1; i < OPERANDS; i++)
            reads |= bit(op->lane_registers[i]);
        job->inherited |= reads & ~defined;
        defined |= result;
        scalars_set |= op->insn.on_lanes ? 0 : bit(npu_result_register(&op->insn));
    }
    job->written |= defined;
    uint64_t remaining = 0, scalars_live = 0;
    for (operation *op = end; op-- > begin;) {
        for (int i = 0; i < OPERANDS; i++)
            remaining |= bit(op->lane_registers[i]);
        op->remaining = remaining;
        op->keeps_turn = scalars_live & scalars_set;
        if (!op->insn.on_lanes)
            scalars_live &= ~bit(npu_result_register(&op->insn));
        for (int i = 0; i < 3 && scalars_set; i++)
            scalars_live |=
                is_lane_source(&op->insn, i) ? 0 : bit(npu_source_register(&op->insn, i));
    }
}

static void read_items(interleaving *job, const uint32_t *words, const size_t *starts, size_t items)
{
    operation *op = job->operations;
    job->written = job->inherited = 0;
    job->first[0] = 0;
    for (size_t item = 0; item < items; item++) {
        for (size_t at = starts[item]; at < starts[item + 1]; op++) {
            at += npu_insn_decode(&op->insn, words + at, starts[item + 1] - at);
            describe(op);
        }
        job->first[item + 1] = (size_t)(op - job->operations);
        study_item(job, job->operations + job->first[item], op);
    }
    job->own = job->written & ~job->inherited;
}

/* Returns how many ways it found registers for. */
static size_t share_registers(interleaving *job, uint32_t temporaries)
{
    uint64_t unused = temporaries * (1 + (1ULL << NPU_FIRST_FLOAT));
    unused &= ~job->written & ~job->inherited;
    for (size_t w = 0; w < MOST_WAYS; w++) {
        for (int reg = 0; reg < NPU_REGISTERS; reg++)
            job->renamed[w][reg] = (uint8_t)reg;
        for (uint64_t left = w ? job->own : 0; left; left &= left - 1) {
            int reg = __builtin_ctzll(left);
            uint64_t of_its_kind = unused & (uint64_t)UINT32_MAX << (reg & NPU_FIRST_FLOAT);
            if (!of_its_kind)
                return w;
            job->renamed[w][reg] = (uint8_t)__builtin_ctzll(of_its_kind);
            unused &= ~bit(job->renamed[w][reg]);
        }
    }
    return MOST_WAYS;
}

/* What follows the next operation of a way without a break. */
static const operation *end_of_turn(const way *item)
{
    const operation *op = item->next;
    while (op->keeps_turn)
        op++;
    return op + 1;
}

/* The oldest item that can go on soonest. Of the last items, it is the one with the most left, so
 * that none has to end alone. */
static size_t choose(const interleaving *job, const way *ways, size_t count, bool are_last)
{
    size_t best = 0;
    int best_cycle = INT32_MAX;
    uint64_t taken = 0; /* shared registers that older items still need */
    for (size_t w = 0; w < count && (are_last || best_cycle > job->now); w++) {
        int cycle = job->now;
        uint64_t touched = 0;
        for (const operation *op = ways[w].next, *end = end_of_turn(&ways[w]); op < end; op++) {
            for (int i = 0; i < OPERANDS; i++) {
                cycle = (int)npu_max(cycle, job->ready[ways[w].renamed[op->lane_registers[i]]]);
                touched |= bit(op->lane_registers[i]);
            }
        }
        bool is_longer = ways[w].end - ways[w].next > ways[best].end - ways[best].next;
        if (!(touched & taken) && (cycle < best_cycle || (cycle == best_cycle && is_longer))) {
            best = w;
            best_cycle = cycle;
        }
        taken |= ways[w].next->remaining & job->written & ~job->own;
    }
    return best;
}

static uint32_t *put(interleaving *job, uint32_t *words, const operation *op,
                     const uint8_t *renamed)
{
    npu_insn insn = op->insn;
    uint8_t *fields[OPERANDS] = {&insn.rd, &insn.rs1, &insn.rs2, &insn.rs3, &insn.predicate};
    for (int i = 0; i < OPERANDS; i++) {
        uint8_t reg = renamed[op->lane_registers[i]];
        if (reg)
            *fields[i] = reg % NPU_FIRST_FLOAT;
        job->now = (int)npu_max(job->now, job->ready[reg]);
    }
    if (op->lane_registers[RESULT])
        job->ready[renamed[op->lane_registers[RESULT]]] = job->now + op->latency;
    job->now++;
    return words + npu_insn_encode(words, &insn);
}

static way start_item(const interleaving *job, size_t item, const uint8_t *renamed)
{
    return (way){job->operations + job->first[item], job->operations + job->first[item + 1],
                 renamed};
}

/* An item that ends leaves its registers to the next. */
static void merge(interleaving *job, uint32_t *words, size_t items, size_t count)
{
    way ways[MOST_WAYS];
    for (size_t w = 0; w < count; w++)
        ways[w] = start_item(job, w, job->renamed[w]);
    bool takes_turns = job->written & ~job->own;
    for (size_t next = count; count;) {
        size_t w = choose(job, ways, count, next == items && !takes_turns);
        for (const operation *end = end_of_turn(&ways[w]); ways[w].next < end;)
            words = put(job, words, ways[w].next++, ways[w].renamed);
        if (ways[w].next < ways[w].end)
            continue;
        const uint8_t *registers = ways[w].renamed;
        memmove(ways + w, ways + w + 1, (--count - w) * sizeof *ways);
        if (next < items)
            ways[count++] = start_item(job, next++, registers);
    }
}

void npu_interleave(npu_code_words *code, const size_t *starts, size_t items, uint32_t temporaries,
                    npu_memo *memo)
{
    assert(items <= NPU_MOST_INTERLEAVED_ITEMS);
    if (items < 2 || starts[items] - starts[0] > NPU_MOST_INTERLEAVED_WORDS)
        return;
    uint32_t *words = code->items + starts[0],
             facts[1 + NPU_MOST_INTERLEAVED_ITEMS] = {temporaries};
    size_t size = (starts[items] - starts[0]) * sizeof *words;
    for (size_t i = 1; i <= items; i++)
        facts[i] = (uint32_t)(starts[i] - starts[0]);
    uint64_t key = npu_key_with(npu_key_with(NPU_MEMO_INTERLEAVING, words, size), facts,
                                (1 + items) * sizeof *facts);
    if (npu_memo_recall(memo, key, words, size))
        return;
    interleaving job;
    read_items(&job, code->items, starts, items);
    size_t ways = share_registers(&job, temporaries);
    memset(job.ready, 0, sizeof job.ready);
    job.now = 0;
    merge(&job, words, items, (size_t)npu_min((int64_t)ways, (int64_t)items));
    npu_memo_keep(memo, key, words, size);
}
