#include "compiler/backend/items.h"

#include <math.h>

#include "base/math.h"
#include "compiler/backend/interleave.h"
#include "isa/work.h"

/* Enough to make a loop's five cycles of overhead small. */
enum { UNROLLED_INSTRUCTIONS = NPU_MOST_INTERLEAVED_ITEMS };
/* The control core's cycles to start a tile's flows and loop. */
#define TILE_OVERHEAD 24.0
/* Another order or a larger tile must leave at most this share of the time on the bus. */
#define WORTHWHILE 0.85

npu_item_record npu_item_record_of(const npu_kernel *kernel, unsigned operands, unsigned windowed,
                                   int64_t window)
{
    npu_item_record record = {.operands = operands, .windowed = windowed};
    int widest = 1;
    for (int size = 4; size >= 1; size /= 2) {
        for (int i = 0; i < NPU_OPERANDS; i++) {
            if (!(operands >> i & 1) || npu_dtype_bytes(kernel->operands[i].type) != size)
                continue;
            record.offsets[i] = (int32_t)record.bytes;
            record.bytes += size * (windowed >> i & 1 ? window : 1);
            widest = (int)npu_max(widest, size);
        }
    }
    record.bytes = npu_round_up(npu_max(record.bytes, 1), widest);
    return record;
}

void npu_item_record_select(npu_lane_code *code, const npu_item_record *record, int64_t bytes)
{
    for (int i = 0; i < NPU_OPERANDS; i++) {
        code->offsets[i] = record->offsets[i] + (int32_t)bytes;
        if (record->windowed >> i & 1)
            code->offsets[i] +=
                (int32_t)code->point * npu_dtype_bytes(code->kernel->operands[i].type);
    }
}

static int64_t unrolled_items(int64_t pitch, int64_t length, int64_t strip)
{
    int64_t least = length <= NPU_LONGEST_INTERLEAVED ? NPU_HIDDEN_LATENCY : 1;
    int64_t wanted = npu_ceil_div(npu_max(least, UNROLLED_INSTRUCTIONS / length), strip);
    return npu_max(1, npu_min(wanted, (NPU_MAX_RECORD_BYTES - 1) / pitch));
}

static void emit_items(npu_lane_code *code, int64_t count, int64_t pitch, npu_item_body *body,
                       npu_item_body *last, void *user)
{
    npu_emitter *emitter = code->emitter;
    size_t starts[NPU_MOST_INTERLEAVED_ITEMS + 1], traps = emitter->trap_sites.count;
    int64_t points = count * code->strip;
    int64_t together = code->holds_inputs ? code->strip : NPU_MOST_INTERLEAVED_ITEMS;
    for (int64_t first = 0; first < points;) {
        size_t items = 0, most = emitter->code.count + NPU_MOST_INTERLEAVED_WORDS * 7 / 8;
        npu_lane_load_held(code, first / code->strip * pitch);
        int64_t end = npu_min(points, (first / together + 1) * together);
        /* Long code is interleaved in parts. */
        for (; first < end && emitter->code.count <= most; first++) {
            starts[items] = emitter->code.count;
            code->point = first % code->strip;
            (last && first / code->strip == count - 1 ? last : body)(user,
                                                                     first / code->strip * pitch);
            items += emitter->code.count > starts[items];
        }
        starts[items] = emitter->code.count;
        /* The first element that traps is the one to name. */
        if (emitter->trap_sites.count == traps)
            npu_interleave(&emitter->code, starts, items, NPU_LANE_TEMPORARIES & ~code->reserved,
                           emitter->memo);
    }
}

void npu_emit_item_loop(npu_lane_code *code, int64_t lrm, int64_t count, int64_t pitch,
                        int64_t length, npu_item_body *body, npu_item_body *last, void *user)
{
    npu_emitter *emitter = code->emitter;
    int64_t unroll = unrolled_items(pitch, length, code->strip);
    int64_t rounds = (last ? count - 1 : count) / unroll;
    if (rounds == 1 && count * pitch <= NPU_MAX_RECORD_BYTES)
        rounds = 0;
    npu_emit_constant(emitter, NPU_REG_ITEM, (uint32_t)lrm);
    if (rounds)
        npu_emit_constant(emitter, NPU_REG_ITEMS_END, (uint32_t)(lrm + rounds * unroll * pitch));
    if (!last && code->last_loop.shared && code->last_loop.count == count &&
        code->last_loop.has_idle_pes == code->has_idle_pes) {
        npu_emit_shared_again(emitter, code->last_loop.shared);
        return;
    }
    npu_emit_shared_start(emitter);
    if (rounds) {
        size_t top = emitter->code.count;
        emit_items(code, unroll, pitch, body, NULL, user);
        npu_emit(emitter, (npu_insn){.op = NPU_OP_ADDI,
                                     .rd = NPU_REG_ITEM,
                                     .rs1 = NPU_REG_ITEM,
                                     .imm = (int32_t)(unroll * pitch)});
        npu_emit_branch_back(emitter, NPU_REG_ITEM, NPU_REG_ITEMS_END, top);
    }
    emit_items(code, count - rounds * unroll, pitch, body, last, user);
    uint32_t shared = npu_emit_shared_end(emitter);
    code->last_loop.count = count;
    code->last_loop.has_idle_pes = code->has_idle_pes;
    code->last_loop.shared = last ? 0 : shared;
}

int64_t npu_items_per_tile(int64_t items, int64_t room, double cycles)
{
    /* One tile's worth of the lesser work is not hidden, and every tile has its overhead. */
    int64_t best = (int64_t)sqrt(TILE_OVERHEAD * (double)items / cycles) + 1;
    return npu_ceil_div(items, npu_ceil_div(items, npu_min(best, room)));
}

void npu_flow_add_strip(npu_flow *flow, const npu_kernel *kernel, const npu_operand *operand)
{
    int last = kernel->rank - 1;
    if (last >= 0 && kernel->role[last] == NPU_IN_STRIP &&
        (operand->dims[last].stride || operand->dims[last].guard))
        npu_space_add(&flow->pattern.inner, operand, last, kernel->extent[last], 1);
}

void npu_flow_of_points(npu_flow *flow, const npu_kernel *kernel, const npu_operand *operand,
                        const npu_structure *structure, int64_t repeat, int64_t pitch)
{
    npu_dims points = npu_kernel_dims(kernel, NPU_IR_PARALLEL);
    npu_flow_start(flow, operand, npu_log2((uint64_t)npu_pe_count(structure)));
    flow->pattern.repeat = (uint32_t)repeat;
    flow->pattern.lrm_pitch = (uint32_t)pitch;
    npu_space_add_all(&flow->pattern.lanes, operand, kernel, &points);
    npu_flow_add_strip(flow, kernel, operand);
}

double npu_bus_cycles_per_item(const npu_kernel *kernel, const npu_structure *structure,
                               int64_t repeat)
{
    double cycles = 0;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (!kernel->operands[i].type || (i == 0 && npu_kernel_is_lookup(kernel)))
            continue;
        npu_flow flow;
        npu_flow_of_points(&flow, kernel, &kernel->operands[i], structure, repeat, 0);
        cycles += npu_estimate_flow(&flow.pattern, structure, NULL) / (double)repeat;
    }
    return cycles;
}

/* A mask of the parallel dimensions along which some operand is contiguous. */
static unsigned contiguous_dims(const npu_kernel *kernel)
{
    unsigned mask = 0;
    for (const npu_operand *operand = kernel->operands; operand < kernel->operands + NPU_OPERANDS;
         operand++)
        for (int d = 0; operand->type && d < kernel->rank; d++)
            if (kernel->role[d] == NPU_IR_PARALLEL &&
                operand->dims[d].stride == npu_dtype_bytes(operand->type))
                mask |= 1u << d;
    return mask;
}

int64_t npu_arrange_points(npu_kernel *kernel, const npu_structure *structure, int64_t repeat,
                           int64_t room)
{
    unsigned contiguous = contiguous_dims(kernel);
    if (__builtin_popcount(contiguous) < 2)
        return repeat;
    const npu_kernel given = *kernel;
    int64_t items =
        npu_ceil_div(npu_kernel_dims(kernel, NPU_IR_PARALLEL).points, npu_pe_count(structure));
    int64_t best_repeat = repeat;
    double best = npu_bus_cycles_per_item(kernel, structure, repeat);
    for (int64_t size = repeat; size <= npu_min(room, items); size *= 2) {
        for (int last = 0; last < given.rank; last++) {
            if (!(contiguous >> last & 1))
                continue;
            npu_kernel other = given;
            npu_kernel_put_last(&other, contiguous & ~(1u << last), last);
            double cycles = npu_bus_cycles_per_item(&other, structure, size);
            if (cycles < best * WORTHWHILE) {
                *kernel = other;
                best = cycles;
                best_repeat = size;
            }
        }
    }
    return best_repeat;
}

/* With strips along `d`, and neighbouring PEs along `across`. */
static void try_strips(npu_kernel *best, double *cycles, const npu_kernel *given,
                       const npu_structure *structure, int d, int across, int64_t length)
{
    npu_kernel other = *given;
    npu_kernel_put_last(&other, 1u << d, across);
    if (!npu_kernel_cut_strips(&other, given->rank - 1 - (d != across), length))
        return;
    double own = npu_bus_cycles_per_item(&other, structure, 1) / (double)length;
    if (own < *cycles) {
        *best = other;
        *cycles = own;
    }
}

void npu_arrange_strips(npu_kernel *kernel, const npu_structure *structure, double cycles)
{
    const npu_kernel given = *kernel;
    unsigned contiguous = contiguous_dims(kernel);
    cycles *= WORTHWHILE;
    for (int d = 0; d < given.rank; d++) {
        if (!(contiguous >> d & 1))
            continue;
        /* Side by side, strips of an odd number of lines start in different banks. */
        try_strips(kernel, &cycles, &given, structure, d, d, given.extent[d] % 12 ? 4 : 12);
        int64_t length = NPU_OCM_BANK_BYTES;
        while (length > 4 && given.extent[d] % length)
            length -= 4;
        for (int across = 0; across < given.rank; across++)
            if (across != d && given.extent[across] > 2)
                try_strips(kernel, &cycles, &given, structure, d, across, length);
    }
}
