#include "sim/host/lane_data.h"

#include <math.h>
#include <stdalign.h>

#include "base/half.h"
#include "isa/table.h"
#include "object/program.h"
#include "sim/arithmetic/operations.h"

/* One instruction as it executes. */
typedef struct {
    npu_array_data *storage;
    const npu_lane_order *order;
    const npu_insn *insn;
    npu_lane_source sources[3];
    alignas(64) uint32_t blocks[4][NPU_LANE_BLOCK]; /* for values that all PEs share */
} step;

static uint32_t *row(const npu_array_data *storage, unsigned number)
{
    return npu_lrm_row(&storage->registers, 4 * number);
}

static npu_lane_source each(const uint32_t *words)
{
    return (npu_lane_source){words, NPU_LANE_BLOCK};
}

static void apply(const npu_array_data *storage, unsigned kernel, uint32_t *result,
                  npu_lane_source a, npu_lane_source b, npu_lane_source c)
{
    storage->lane_kernels[kernel](result, (npu_lane_source[]){a, b, c}, storage->lrm.pes);
}

static void copy(const npu_array_data *storage, uint32_t *result, npu_lane_source source)
{
    apply(storage, NPU_OP_FMV_X_W, result, source, source, source);
}

/* The step is not zeroed, which would take as long as the instruction. */
static void begin(step *s, npu_array_data *storage, const npu_lane_order *order)
{
    s->storage = storage;
    s->order = order;
    s->insn = &order->insn;
    for (int i = 0; i < 3; i++)
        s->sources[i] = s->insn->scalar_sources >> i & 1
                            ? npu_same_in_all(s->blocks[i], order->broadcast.sources[i])
                            : each(row(s->storage, npu_source_register(s->insn, i)));
}

/* Where to compute what is meant for `target`. Call commit afterwards. */
static uint32_t *staging(const step *s, uint32_t *target)
{
    return s->insn->predicate ? row(s->storage, NPU_ROW_RESULT) : target;
}

static void commit(const step *s, uint32_t *target)
{
    if (!s->insn->predicate)
        return;
    npu_lane_source choices[2] = {each(row(s->storage, NPU_ROW_RESULT)), each(target)};
    bool negated = s->insn->predicate_negated;
    apply(s->storage, NPU_KERNEL_SELECT, target, choices[negated], choices[!negated],
          each(row(s->storage, s->insn->predicate)));
}

static uint32_t *destination(const step *s)
{
    if (s->insn->op == NPU_OP_ACC_WRITE)
        return npu_array_data_sums(s->storage, (uint32_t)s->insn->imm);
    unsigned number = npu_result_register(s->insn);
    return row(s->storage, number ? number : NPU_ROW_RESULT);
}

/* North is the row before, and west the column before. */
static void shift(const step *s, int rows, int columns, uint32_t *result)
{
    size_t size = (size_t)s->storage->array_size;
    size_t distance = rows ? size : 1;
    size_t run = rows ? s->storage->lrm.pes : size; /* within which values move */
    bool from_later = rows + columns > 0;
    uint32_t *source = row(s->storage, NPU_ROW_FIRST);
    copy(s->storage, source, s->sources[0]);
    for (size_t start = 0; start < s->storage->lrm.pes; start += run) {
        memcpy(result + start + (from_later ? 0 : distance),
               source + start + (from_later ? distance : 0), (run - distance) * sizeof *result);
        memset(result + start + (from_later ? run - distance : 0), 0, distance * sizeof *result);
    }
}

static void split_pairs(uint32_t *restrict even, uint32_t *restrict odd,
                        const uint32_t *restrict pairs)
{
    for (size_t i = 0; i < NPU_LANE_BLOCK; i++) {
        even[i] = pairs[2 * i];
        odd[i] = pairs[2 * i + 1];
    }
}

/* Each level of the tree combines neighbouring results of the level before. */
static void reduce(const step *s, npu_op combine, uint32_t *result)
{
    const npu_array_data *storage = s->storage;
    uint32_t *totals = row(storage, NPU_ROW_VALUE);
    uint32_t *even = row(storage, NPU_ROW_FIRST);
    uint32_t *odd = row(storage, NPU_ROW_SECOND);
    copy(storage, totals, s->sources[0]);
    for (int level = 1; level <= s->insn->imm; level++) {
        size_t count = storage->lrm.pes >> level;
        for (size_t i = 0; i < count; i += NPU_LANE_BLOCK)
            split_pairs(even + i, odd + i, totals + 2 * i);
        storage->lane_kernels[combine](
            totals, (npu_lane_source[]){each(even), each(odd), each(odd)}, count);
    }
    /* A block may run into the next span, which then overwrites it, but not into the next share. */
    uint32_t pe = 0, stride = (uint32_t)npu_min(1 << s->insn->imm, NPU_LANE_BLOCK);
    for (; pe + NPU_LANE_BLOCK <= storage->lrm.pes; pe += stride)
        npu_same_in_all(result + pe, totals[pe >> s->insn->imm]);
    for (; pe < storage->lrm.pes; pe++)
        result[pe] = totals[pe >> s->insn->imm];
}

static void compute(step *s, npu_rounding rounding, uint32_t *result)
{
    const npu_array_data *storage = s->storage;
    switch (s->insn->op) {
    case NPU_OP_LANE_ID:
        for (uint32_t pe = 0; pe < storage->lrm.pes; pe++)
            result[pe] = storage->share * storage->lrm.pes + pe;
        break;
    case NPU_OP_ACC_READ:
        copy(storage, result, each(npu_array_data_sums(storage, (uint32_t)s->insn->imm)));
        break;
    case NPU_OP_ACC_WRITE: copy(storage, result, s->sources[0]); break;
    case NPU_OP_SHIFT_N: shift(s, -1, 0, result); break;
    case NPU_OP_SHIFT_S: shift(s, 1, 0, result); break;
    case NPU_OP_SHIFT_E: shift(s, 0, 1, result); break;
    case NPU_OP_SHIFT_W: shift(s, 0, -1, result); break;
    case NPU_OP_REDUCE_ADD: reduce(s, NPU_OP_ADD, result); break;
    case NPU_OP_REDUCE_MIN: reduce(s, NPU_OP_MIN, result); break;
    case NPU_OP_REDUCE_MAX: reduce(s, NPU_OP_MAX, result); break;
    case NPU_OP_REDUCE_FADD: reduce(s, NPU_OP_FADD_S, result); break;
    case NPU_OP_REDUCE_FMIN: reduce(s, NPU_OP_FMIN_S, result); break;
    case NPU_OP_REDUCE_FMAX: reduce(s, NPU_OP_FMAX_S, result); break;
    case NPU_OP_REDUCE_FMINM: reduce(s, NPU_OP_FMINM_S, result); break;
    case NPU_OP_REDUCE_FMAXM: reduce(s, NPU_OP_FMAXM_S, result); break;
#define FORM(name, plain)                                                                          \
    case NPU_OP_##name:                                                                            \
        apply(storage, NPU_OP_##plain, result, s->sources[0], s->sources[1], s->sources[2]);       \
        break;
        NPU_TRAPPING_FORMS(FORM)
#undef FORM
    default:
        npu_lanes_calculate(storage->lane_kernels, s->insn, rounding, result, s->sources,
                            storage->lrm.pes);
    }
}

static bool is_store(const step *s)
{
    return npu_op_table[s->insn->op].immediate == NPU_IMM_STORE;
}

static void load(const step *s, const uint32_t *words, npu_lane_source bit)
{
    uint32_t *target = destination(s);
    apply(s->storage, s->insn->op, staging(s, target), each(words), bit, bit);
    commit(s, target);
}

static void store(step *s, uint32_t *words, npu_lane_source bit)
{
    const npu_array_data *storage = s->storage;
    npu_op op = s->insn->op;
    npu_lane_source value = s->sources[1];
    if (op == NPU_OP_FSQ_B || op == NPU_OP_FSQ_BU) {
        npu_lane_source zero = npu_same_in_all(s->blocks[2], (uint32_t)s->order->quantize_zero);
        apply(storage, op, row(storage, NPU_ROW_VALUE), value, zero, zero);
        value = each(row(storage, NPU_ROW_VALUE));
    }
    uint32_t bytes = npu_access_bytes(op);
    if (bytes == 4)
        copy(storage, staging(s, words), value);
    else
        apply(storage, bytes == 1 ? NPU_KERNEL_INSERT_BYTE : NPU_KERNEL_INSERT_HALF,
              staging(s, words), each(words), value, bit);
    commit(s, words);
}

/* `words` has each PE's LRM word, and `bit` where the element lies in it. */
static void access_words(step *s, uint32_t *words, npu_lane_source bit)
{
    if (is_store(s))
        store(s, words, bit);
    else
        load(s, words, bit);
}

/* Gives each PE's LRM address. One that is not active takes an active one's. False if none is. */
static bool find_addresses(const step *s, uint32_t *addresses)
{
    const npu_array_data *storage = s->storage;
    const uint32_t *predicates = row(storage, s->insn->predicate);
    uint32_t active = 0;
    while (active < storage->lrm.pes && !npu_lane_is_active(s->insn, predicates[active]))
        active++;
    if (active == storage->lrm.pes)
        return false;
    alignas(64) uint32_t block[NPU_LANE_BLOCK];
    npu_lane_source offset = npu_same_in_all(block, (uint32_t)s->insn->imm);
    apply(storage, NPU_OP_ADD, addresses, s->sources[0], offset, offset);
    npu_lane_source window = npu_same_in_all(block, NPU_WINDOW_MASK);
    apply(storage, NPU_OP_AND, addresses, each(addresses), window, window);
    if (s->insn->predicate) {
        npu_lane_source choices[2] = {each(addresses), npu_same_in_all(block, addresses[active])};
        bool negated = s->insn->predicate_negated;
        apply(storage, NPU_KERNEL_SELECT, addresses, choices[negated], choices[!negated],
              each(predicates));
    }
    return true;
}

/* Combines the words of a row, in any order. */
static uint32_t fold(const npu_array_data *storage, npu_op combine, const uint32_t *words)
{
    uint32_t *totals = row(storage, NPU_ROW_VALUE);
    size_t count = storage->lrm.pes;
    for (; count > NPU_LANE_BLOCK; count /= 2, words = totals)
        storage->lane_kernels[combine](
            totals, (npu_lane_source[]){each(words), each(words + count / 2), each(words)},
            count / 2);
    uint32_t total = words[0];
    for (size_t i = 1; i < count; i++)
        total = combine == NPU_OP_OR     ? total | words[i]
                : combine == NPU_OP_MINU ? (uint32_t)npu_min(total, words[i])
                                         : (uint32_t)npu_max(total, words[i]);
    return total;
}

NPU_VECTORIZED(note_half_overflow, (bool *noted, npu_lane_source singles, uint32_t pes),
               (noted, singles, pes))
{
    uint32_t least = npu_float_bits(NPU_LEAST_INFINITE_HALF), end = npu_float_bits(INFINITY);
    uint32_t any[NPU_LANE_BLOCK] = {0};
    for (uint32_t pe = 0; pe < pes; pe += NPU_LANE_BLOCK, singles.words += singles.step)
        for (int i = 0; i < NPU_LANE_BLOCK; i++)
            any[i] |= (singles.words[i] & INT32_MAX) - least < end - least;
    for (int i = 0; i < NPU_LANE_BLOCK; i++)
        *noted |= any[i];
}

void npu_lane_compute_task(void *storage, const void *order)
{
    step s;
    begin(&s, storage, order);
    if (s.insn->op == NPU_OP_FCVT_H_S)
        note_half_overflow(&s.storage->rounded_to_infinity, s.sources[0], s.storage->lrm.pes);
    uint32_t *target = destination(&s);
    compute(&s, s.order->broadcast.rounding, staging(&s, target));
    commit(&s, target);
}

void npu_lane_trap_task(void *share, const void *order)
{
    npu_array_data *storage = share;
    step s;
    begin(&s, storage, order);
    uint32_t *passes = row(storage, NPU_ROW_FIRST);
    if (s.insn->op == NPU_OP_TRAP_GEU)
        apply(storage, NPU_OP_SLTU, passes, s.sources[1], s.sources[2], s.sources[2]);
    else
        copy(storage, passes, s.sources[1]);
    storage->trap.any = false;
    if (fold(storage, NPU_OP_MINU, passes))
        return;
    const uint32_t *predicates = row(storage, s.insn->predicate);
    for (uint32_t pe = 0; pe < storage->lrm.pes; pe++) {
        if (passes[pe] || !npu_lane_is_active(s.insn, predicates[pe]))
            continue;
        storage->trap = (npu_lane_trap){true, .pe = storage->share * storage->lrm.pes + pe};
        for (int i = 0; i < 3; i++)
            storage->trap.sources[i] = npu_lane_value(s.sources[i], pe);
        return;
    }
}

void npu_lane_row_task(void *storage, const void *order)
{
    step s;
    begin(&s, storage, order);
    uint32_t address = s.order->address;
    npu_lrm_settle(&s.storage->lrm, address, address + 1);
    access_words(&s, npu_lrm_row(&s.storage->lrm, address),
                 npu_same_in_all(s.blocks[3], address % 4 * 8));
}

void npu_lane_address_task(void *share, const void *order)
{
    npu_array_data *storage = share;
    step s;
    begin(&s, storage, order);
    uint32_t *addresses = row(storage, NPU_ROW_ADDRESS);
    storage->addresses.any = find_addresses(&s, addresses);
    if (!storage->addresses.any)
        return;
    storage->addresses.least = fold(storage, NPU_OP_MINU, addresses);
    storage->addresses.most = fold(storage, NPU_OP_MAXU, addresses);
    storage->addresses.bits =
        npu_access_bytes(s.insn->op) > 1 ? fold(storage, NPU_OP_OR, addresses) : 0;
}

/* Each PE reads the LRM of PE `spacing` times its own number. */
static NPU_ALWAYS_INLINE void gather_words(uint32_t *restrict words, uint32_t *restrict bits,
                                           const uint32_t *restrict addresses, const npu_lrm *lrm,
                                           size_t spacing)
{
    for (size_t first = 0; first < lrm->pes; first += NPU_LANE_BLOCK) {
        for (size_t i = 0; i < NPU_LANE_BLOCK; i++)
            bits[first + i] = addresses[first + i] % 4 * 8;
#pragma GCC unroll 16
        for (size_t i = 0; i < NPU_LANE_BLOCK; i++)
            words[first + i] = npu_lrm_row(lrm, addresses[first + i])[(first + i) * spacing];
    }
}

void npu_lane_scattered_task(void *share, const void *order)
{
    npu_array_data *storage = share;
    if (!storage->addresses.any)
        return;
    step s;
    begin(&s, storage, order);
    uint32_t begin = storage->addresses.least;
    uint32_t end = storage->addresses.most + npu_access_bytes(s.insn->op);
    const npu_lrm lrm = storage->lrm;
    const uint32_t *addresses = row(storage, NPU_ROW_ADDRESS);
    uint32_t *words = row(storage, NPU_ROW_FIRST), *bits = row(storage, NPU_ROW_SECOND);
    /* A table that all PEs have is read in the first, where it stays in the host's nearest cache.
     */
    if (!is_store(&s) &&
        npu_lrm_is_multicast(&lrm, begin, end,
                             (npu_multicast){.lanes = 1, .groups = (uint16_t)lrm.pes})) {
        gather_words(words, bits, addresses, &lrm, 0);
    } else {
        npu_lrm_settle(&storage->lrm, begin, end);
        gather_words(words, bits, addresses, &lrm, 1);
    }
    access_words(&s, words, each(bits));
    if (!is_store(&s))
        return;
    /* A PE that is not active writes back what it read. */
    for (uint32_t pe = 0; pe < lrm.pes; pe++)
        npu_lrm_row(&lrm, addresses[pe])[pe] = words[pe];
}
