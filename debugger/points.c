#include "debugger/points.h"

#include <string.h>
#include <xxhash.h>

#include "debugger/condition.h"
#include "debugger/link.h"
#include "sim/arithmetic/operations.h"

static bool read_conditions(npu_stop_point *point, const char *text)
{
    npu_take_word(&text, ";");
    for (uint32_t size; npu_take_word(&text, "X"); npu_take_word(&text, ";")) {
        uint8_t *at = point->conditions + point->condition_bytes;
        if (!npu_take_number(&text, &size) || !npu_take_word(&text, ",") ||
            point->condition_bytes + sizeof(uint16_t) + size > NPU_CONDITION_BYTES ||
            !npu_take_hex(&text, at + sizeof(uint16_t), size))
            return false;
        memcpy(at, &(uint16_t){(uint16_t)size}, sizeof(uint16_t));
        point->condition_bytes += sizeof(uint16_t) + size;
    }
    return !*text;
}

bool npu_points_change(npu_stop_points *points, const char *packet, npu_thread owner)
{
    bool inserts = *packet++ == 'Z';
    npu_stop_point point = {.owner = owner};
    if (!npu_take_number(&packet, &point.kind) || !npu_take_word(&packet, ",") ||
        !npu_take_number(&packet, &point.address) || !npu_take_word(&packet, ",") ||
        !npu_take_number(&packet, &point.size) || !read_conditions(&point, packet) ||
        point.kind > NPU_WATCH_BOTH || point.size > NPU_WATCHED_BYTES)
        return false;
    for (npu_stop_point *old = points->items; old < points->items + points->count; old++)
        if (old->kind == point.kind && old->address == point.address && old->size == point.size)
            *old = points->items[--points->count];
    if (inserts && points->count == NPU_MOST_POINTS)
        return false;
    if (inserts)
        points->items[points->count++] = point;
    points->after_transfer = false;
    return true;
}

static bool conditions_hold(const npu_stop_point *point, npu_thread thread)
{
    uint16_t size;
    for (size_t at = 0; at < point->condition_bytes; at += sizeof size + size) {
        memcpy(&size, point->conditions + at, sizeof size);
        if (npu_condition_holds(thread, point->conditions + at + sizeof size, size))
            return true;
    }
    return !point->condition_bytes;
}

/* What the control core tells the array to do is seen only by its effect. */
static bool is_transfer(const npu_insn *insn)
{
    return insn->on_lanes || npu_op_table[insn->op].op_class == NPU_CLASS_ARRAY;
}

static bool is_accessed(const npu_stop_point *point, const npu_insn *insn, npu_thread thread)
{
    npu_immediate form = npu_op_table[insn->op].immediate;
    bool is_atomic = form == NPU_IMM_ORDER;
    bool writes = form == NPU_IMM_STORE || (is_atomic && insn->op != NPU_OP_LR_W);
    bool reads = form != NPU_IMM_STORE && insn->op != NPU_OP_SC_W;
    uint32_t address = 0;
    npu_thread_read_register(thread, insn->rs1, &address);
    address += is_atomic ? 0 : (uint32_t)insn->imm;
    return ((writes && point->kind != NPU_WATCH_READS) ||
            (reads && point->kind != NPU_WATCH_WRITES)) &&
           (address - point->address < point->size ||
            point->address - address < npu_access_bytes(insn->op)) &&
           npu_threads_share(thread, point->owner, point->address);
}

static uint64_t hash_of(const npu_stop_point *point)
{
    uint8_t bytes[NPU_WATCHED_BYTES];
    return XXH3_64bits(bytes, npu_thread_read(point->owner, point->address, bytes, point->size));
}

static bool watches_transfers(const npu_stop_point *point)
{
    return (point->kind == NPU_WATCH_WRITES || point->kind == NPU_WATCH_BOTH) &&
           !point->owner.is_item;
}

static bool meets(const npu_stop_point *point, const npu_insn *insn, npu_thread thread)
{
    return point->kind < NPU_WATCH_WRITES ? conditions_hold(point, thread)
                                          : is_accessed(point, insn, thread);
}

npu_point_hit npu_points_find(npu_stop_points *points, npu_core *core, const npu_insn *insn,
                              npu_thread favourite)
{
    npu_thread first = npu_thread_next_active(core, 0);
    bool after_transfer = points->after_transfer;
    bool accesses = npu_op_table[insn->op].op_class == NPU_CLASS_MEMORY && !is_transfer(insn);
    points->after_transfer = false;
    for (const npu_stop_point *point = points->items; point < points->items + points->count;
         point++) {
        if (after_transfer && watches_transfers(point) && hash_of(point) != point->hash)
            return (npu_point_hit){point, point->owner};
        if (point->kind < NPU_WATCH_WRITES ? point->address != npu_thread_pc(first) : !accesses)
            continue;
        if (favourite.core == core && npu_thread_is_active(favourite) &&
            meets(point, insn, favourite))
            return (npu_point_hit){point, favourite};
        for (npu_thread each = first; each.core; each = npu_thread_next_active(core, each.pe + 1))
            if (meets(point, insn, each))
                return (npu_point_hit){point, each};
    }
    return (npu_point_hit){0};
}

void npu_points_pass(npu_stop_points *points, const npu_insn *insn)
{
    points->after_transfer = is_transfer(insn);
    for (size_t i = 0; i < points->count && points->after_transfer; i++)
        if (watches_transfers(&points->items[i]))
            points->items[i].hash = hash_of(&points->items[i]);
}
