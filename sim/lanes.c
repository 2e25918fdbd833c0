#include "sim/lanes.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/math.h"
#include "isa/geometry.h"
#include "isa/table.h"
#include "sim/operations.h"
#include "sim/softfloat.h"

enum { ROW_RESULT = NPU_REGISTERS, ROW_FIRST, ROW_SECOND, ROW_VALUE, ROW_ADDRESS, ROWS };

/* One instruction as it executes. */
typedef struct {
    npu_lanes *lanes;
    const npu_insn *insn;
    const npu_op_info *info;
    npu_lane_source sources[3];
    alignas(64) uint32_t blocks[4][NPU_LANE_BLOCK]; /* for values that all PEs share */
} step;

npu_status npu_lanes_init(npu_lanes *lanes, const npu_structure *structure,
                          const npu_machine_options *options, npu_datapath *datapath,
                          npu_error *err)
{
    npu_host_kernels host = NPU_HOST_PORTABLE;
    NPU_TRY(npu_host_resolve(&host, options->host_kernels, err));
    *lanes = (npu_lanes){.structure = *structure,
                         .pes = (uint32_t)npu_pe_count(structure),
                         .datapath = datapath,
                         .host = host,
                         .kernels = npu_lane_kernels(host)};
    if (options->timing_only)
        return NPU_OK;
    size_t bytes = ROWS * ((size_t)lanes->pes + NPU_ROW_PADDING) * sizeof(uint32_t);
    lanes->rows = aligned_alloc(64, bytes);
    if (!lanes->rows)
        return npu_fail_memory(err);
    memset(lanes->rows, 0, bytes);
    return NPU_OK;
}

void npu_lanes_release(npu_lanes *lanes)
{
    free(lanes->rows);
    lanes->rows = NULL;
}

static npu_lane_source each(const uint32_t *words)
{
    return (npu_lane_source){words, NPU_LANE_BLOCK};
}

static npu_lane_source shared(uint32_t *block, uint32_t value)
{
    for (int i = 0; i < NPU_LANE_BLOCK; i++)
        block[i] = value;
    return (npu_lane_source){block, 0};
}

static uint32_t value_at(npu_lane_source source, uint32_t pe)
{
    return source.words[source.step ? pe : 0];
}

static void apply(const npu_lanes *lanes, unsigned kernel, uint32_t *result, npu_lane_source a,
                  npu_lane_source b, npu_lane_source c)
{
    lanes->kernels[kernel](result, (npu_lane_source[]){a, b, c}, lanes->pes);
}

static void copy(const npu_lanes *lanes, uint32_t *result, npu_lane_source source)
{
    apply(lanes, NPU_OP_FMV_X_W, result, source, source, source);
}

static void find_sources(step *s, const npu_broadcast *broadcast)
{
    for (int i = 0; i < 3; i++)
        s->sources[i] = s->insn->scalar_sources >> i & 1
                            ? shared(s->blocks[i], broadcast->sources[i])
                            : each(npu_lanes_row(s->lanes, npu_source_register(s->insn, i)));
}

static bool is_active(const step *s, uint32_t pe)
{
    return !s->insn->predicate ||
           (npu_lanes_row(s->lanes, s->insn->predicate)[pe] == 0) == s->insn->predicate_negated;
}

/* Where to compute what is meant for `target`. Call commit afterwards. */
static uint32_t *staging(const step *s, uint32_t *target)
{
    return s->insn->predicate ? npu_lanes_row(s->lanes, ROW_RESULT) : target;
}

static void commit(const step *s, uint32_t *target)
{
    if (!s->insn->predicate)
        return;
    npu_lane_source choices[2] = {each(npu_lanes_row(s->lanes, ROW_RESULT)), each(target)};
    bool negated = s->insn->predicate_negated;
    apply(s->lanes, NPU_KERNEL_SELECT, target, choices[negated], choices[!negated],
          each(npu_lanes_row(s->lanes, s->insn->predicate)));
}

static uint32_t *destination(const step *s)
{
    if (s->insn->op == NPU_OP_ACC_WRITE)
        return npu_datapath_accumulator(s->lanes->datapath, (uint32_t)s->insn->imm);
    unsigned number = npu_result_register(s->insn);
    return npu_lanes_row(s->lanes, number ? number : ROW_RESULT);
}

void npu_lanes_calculate(const npu_lanes *lanes, const npu_insn *insn, npu_rounding rounding,
                         uint32_t *result, const npu_lane_source sources[3], size_t count)
{
    alignas(64) uint32_t immediate[NPU_LANE_BLOCK];
    npu_op op = npu_register_form(insn->op);
    npu_lane_source used[3] = {sources[0], sources[1], sources[2]};
    if (op != insn->op)
        used[1] = shared(immediate, (uint32_t)insn->imm);
    npu_lane_kernel *kernel = npu_lane_kernel_for(lanes->kernels, op, rounding);
    if (kernel) {
        kernel(result, used, count);
        return;
    }
    npu_float_state state = {.rounding = rounding};
    for (uint32_t pe = 0; pe < count; pe++)
        result[pe] = npu_softfloat(op, value_at(used[0], pe), value_at(used[1], pe),
                                   value_at(used[2], pe), &state);
}

/* North is the row before, and west the column before. */
static void shift(const step *s, int rows, int columns, uint32_t *result)
{
    size_t size = (size_t)s->lanes->structure.array_size;
    size_t distance = rows ? size : 1;
    size_t run = rows ? s->lanes->pes : size; /* within which values move */
    bool from_later = rows + columns > 0;
    uint32_t *source = npu_lanes_row(s->lanes, ROW_FIRST);
    copy(s->lanes, source, s->sources[0]);
    for (size_t start = 0; start < s->lanes->pes; start += run) {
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
    const npu_lanes *lanes = s->lanes;
    uint32_t *totals = npu_lanes_row(lanes, ROW_VALUE);
    uint32_t *even = npu_lanes_row(lanes, ROW_FIRST);
    uint32_t *odd = npu_lanes_row(lanes, ROW_SECOND);
    copy(lanes, totals, s->sources[0]);
    for (int level = 1; level <= s->insn->imm; level++) {
        size_t count = lanes->pes >> level;
        for (size_t i = 0; i < count; i += NPU_LANE_BLOCK)
            split_pairs(even + i, odd + i, totals + 2 * i);
        lanes->kernels[combine](totals, (npu_lane_source[]){each(even), each(odd), each(odd)},
                                count);
    }
    /* A block may run into the next span, which then overwrites it, or into the row's padding. */
    uint32_t stride = (uint32_t)npu_min(1 << s->insn->imm, NPU_LANE_BLOCK);
    for (uint32_t pe = 0; pe < lanes->pes; pe += stride)
        shared(result + pe, totals[pe >> s->insn->imm]);
}

static void compute(step *s, npu_rounding rounding, uint32_t *result)
{
    const npu_lanes *lanes = s->lanes;
    switch (s->insn->op) {
    case NPU_OP_LANE_ID:
        for (uint32_t pe = 0; pe < lanes->pes; pe++)
            result[pe] = pe;
        break;
    case NPU_OP_ACC_READ:
        copy(lanes, result,
             each(npu_datapath_accumulator(lanes->datapath, (uint32_t)s->insn->imm)));
        break;
    case NPU_OP_ACC_WRITE: copy(lanes, result, s->sources[0]); break;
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
    default: npu_lanes_calculate(lanes, s->insn, rounding, result, s->sources, lanes->pes);
    }
}

static bool is_store(const step *s)
{
    return s->info->immediate == NPU_IMM_STORE;
}

static void load(const step *s, const uint32_t *words, npu_lane_source bit)
{
    uint32_t *target = destination(s);
    apply(s->lanes, s->insn->op, staging(s, target), each(words), bit, bit);
    commit(s, target);
}

static void store(step *s, uint32_t *words, npu_lane_source bit)
{
    const npu_lanes *lanes = s->lanes;
    npu_op op = s->insn->op;
    npu_lane_source value = s->sources[1];
    if (op == NPU_OP_FSQ_B || op == NPU_OP_FSQ_BU) {
        npu_lane_source zero = shared(s->blocks[2], (uint32_t)lanes->quantize_zero);
        apply(lanes, op, npu_lanes_row(lanes, ROW_VALUE), value, zero, zero);
        value = each(npu_lanes_row(lanes, ROW_VALUE));
    }
    uint32_t bytes = npu_access_bytes(op);
    if (bytes == 4)
        copy(lanes, staging(s, words), value);
    else
        apply(lanes, bytes == 1 ? NPU_KERNEL_INSERT_BYTE : NPU_KERNEL_INSERT_HALF,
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

static uint32_t lrm_address(const step *s, uint32_t base)
{
    return (base + (uint32_t)s->insn->imm) & NPU_WINDOW_MASK;
}

static npu_status check_address(const step *s, uint32_t address, npu_error *err)
{
    uint32_t bytes = npu_access_bytes(s->insn->op);
    if (address & (bytes - 1))
        return npu_fail(err, NPU_ERR_FAULT, "LRM address 0x%x is not aligned to %u bytes", address,
                        bytes);
    if (address >= s->lanes->structure.lrm_bytes)
        return npu_fail(err, NPU_ERR_FAULT, "LRM address 0x%x is outside the %u bytes of LRM",
                        address, (unsigned)s->lanes->structure.lrm_bytes);
    return NPU_OK;
}

/* All PEs use one address, so their words are one row. */
static npu_status access_row(step *s, uint32_t base, npu_error *err)
{
    npu_datapath *datapath = s->lanes->datapath;
    uint32_t address = lrm_address(s, base);
    NPU_TRY(check_address(s, address, err));
    NPU_TRY(npu_datapath_lane_access(datapath, address, address + npu_access_bytes(s->insn->op),
                                     is_store(s), err));
    if (s->lanes->rows)
        access_words(s, npu_lrm_row(npu_datapath_lrm(datapath), address),
                     shared(s->blocks[3], address % 4 * 8));
    return NPU_OK;
}

/* Gives each PE's LRM address. One that is not active takes an active one's. False if none is. */
static bool find_addresses(const step *s, uint32_t *addresses)
{
    const npu_lanes *lanes = s->lanes;
    uint32_t active = 0;
    while (active < lanes->pes && !is_active(s, active))
        active++;
    if (active == lanes->pes)
        return false;
    alignas(64) uint32_t block[NPU_LANE_BLOCK];
    npu_lane_source offset = shared(block, (uint32_t)s->insn->imm);
    apply(lanes, NPU_OP_ADD, addresses, s->sources[0], offset, offset);
    npu_lane_source window = shared(block, NPU_WINDOW_MASK);
    apply(lanes, NPU_OP_AND, addresses, each(addresses), window, window);
    if (s->insn->predicate) {
        npu_lane_source choices[2] = {each(addresses), shared(block, addresses[active])};
        bool negated = s->insn->predicate_negated;
        apply(lanes, NPU_KERNEL_SELECT, addresses, choices[negated], choices[!negated],
              each(npu_lanes_row(lanes, s->insn->predicate)));
    }
    return true;
}

/* Combines the words of a row, in any order. */
static uint32_t fold(const npu_lanes *lanes, npu_op combine, const uint32_t *words)
{
    uint32_t *totals = npu_lanes_row(lanes, ROW_VALUE);
    size_t count = lanes->pes;
    for (; count > NPU_LANE_BLOCK; count /= 2, words = totals)
        lanes->kernels[combine](
            totals, (npu_lane_source[]){each(words), each(words + count / 2), each(words)},
            count / 2);
    uint32_t total = words[0];
    for (size_t i = 1; i < count; i++)
        total = combine == NPU_OP_OR     ? total | words[i]
                : combine == NPU_OP_MINU ? (uint32_t)npu_min(total, words[i])
                                         : (uint32_t)npu_max(total, words[i]);
    return total;
}

static npu_status access_scattered(step *s, npu_error *err)
{
    const npu_lanes *lanes = s->lanes;
    uint32_t *addresses = npu_lanes_row(lanes, ROW_ADDRESS);
    if (!find_addresses(s, addresses))
        return NPU_OK;
    uint32_t bytes = npu_access_bytes(s->insn->op);
    uint32_t last = fold(lanes, NPU_OP_MAXU, addresses);
    if (last >= lanes->structure.lrm_bytes ||
        (bytes > 1 && fold(lanes, NPU_OP_OR, addresses) % bytes))
        for (uint32_t pe = 0; pe < lanes->pes; pe++)
            if (is_active(s, pe) && check_address(s, addresses[pe], err) != NPU_OK)
                return npu_error_context(err, "PE %u", pe);
    NPU_TRY(npu_datapath_lane_access(lanes->datapath, fold(lanes, NPU_OP_MINU, addresses),
                                     last + bytes, is_store(s), err));
    const npu_lrm lrm = *npu_datapath_lrm(lanes->datapath);
    uint32_t *words = npu_lanes_row(lanes, ROW_FIRST);
    uint32_t *bits = npu_lanes_row(lanes, ROW_SECOND);
    for (uint32_t pe = 0; pe < lrm.pes; pe++) {
        words[pe] = npu_lrm_row(&lrm, addresses[pe])[pe];
        bits[pe] = addresses[pe] % 4 * 8;
    }
    access_words(s, words, each(bits));
    /* A PE that is not active writes back what it read. */
    for (uint32_t pe = 0; is_store(s) && pe < lrm.pes; pe++)
        npu_lrm_row(&lrm, addresses[pe])[pe] = words[pe];
    return NPU_OK;
}

static npu_status describe_work(const step *s, npu_work *work, npu_error *err)
{
    const npu_lanes *lanes = s->lanes;
    *work = (npu_work){.steps = 1, .active_pes = lanes->pes, .operations = lanes->pes};
    if (s->info->op_class == NPU_CLASS_MEMORY)
        work->lrm_bytes = (uint64_t)lanes->pes * npu_access_bytes(s->insn->op);
    if (s->info->op_class != NPU_CLASS_LINK || s->info->immediate == NPU_IMM_NONE)
        return NPU_OK;
    int span_bits = s->insn->imm;
    if (lanes->pes >> span_bits == 0)
        return npu_fail(err, NPU_ERR_FAULT, "a reduction over %u PEs, on an array of %u",
                        1U << span_bits, lanes->pes);
    work->steps = (uint32_t)npu_reduce_cycles(span_bits, &lanes->structure);
    /* Each link of a block's spanning tree carries one partial result in, and the total out. */
    work->operations = 2ULL * (lanes->pes - (lanes->pes >> span_bits));
    return NPU_OK;
}

npu_status npu_lanes_execute(npu_lanes *lanes, const npu_insn *insn, const npu_broadcast *broadcast,
                             npu_work *work, npu_error *err)
{
    step s; /* not zeroed: a timing-only run would spend its time on the blocks */
    s.lanes = lanes;
    s.insn = insn;
    s.info = &npu_op_table[insn->op];
    NPU_TRY(describe_work(&s, work, err));
    if (lanes->rows)
        find_sources(&s, broadcast);
    bool memory = s.info->op_class == NPU_CLASS_MEMORY;
    if (memory && insn->scalar_sources & NPU_SCALAR_RS1)
        return access_row(&s, broadcast->sources[0], err);
    if (memory && insn->rs1 == 0)
        return access_row(&s, 0, err);
    npu_datapath_wait(lanes->datapath, NPU_EVENT_WAIT_ARRAY, 0);
    if (!lanes->rows)
        return NPU_OK;
    if (memory)
        return access_scattered(&s, err);
    uint32_t *target = destination(&s);
    compute(&s, broadcast->rounding, staging(&s, target));
    commit(&s, target);
    return NPU_OK;
}

npu_status npu_lanes_read(npu_lanes *lanes, uint32_t pe, uint32_t reg, uint32_t *value,
                          npu_work *work, npu_error *err)
{
    if (pe >= lanes->pes)
        return npu_fail(err, NPU_ERR_FAULT, "there is no PE %u in an array of %u", pe, lanes->pes);
    if (!lanes->rows)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "a timing-only run does not compute the PE register that the program "
                        "reads; run it in full");
    npu_datapath_wait(lanes->datapath, NPU_EVENT_WAIT_ARRAY, 0);
    /* The value hops to PE 0's corner, where the control core is. */
    uint32_t size = (uint32_t)lanes->structure.array_size;
    uint32_t hops = pe / size + pe % size + 1;
    *work = (npu_work){.steps = hops, .active_pes = 1, .operations = hops};
    *value = npu_lanes_row(lanes, reg)[pe];
    return NPU_OK;
}
