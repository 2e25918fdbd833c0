#include "object/trap.h"

#include <inttypes.h>

#include "base/math.h"
#include "base/text.h"

static npu_phrase show(npu_shown shown, uint32_t a, uint32_t b)
{
    uint64_t high = (uint64_t)b << 32;
    switch (shown) {
    case NPU_SHOW_SIGNED: return npu_phrase_of("%" PRId32, (int32_t)a);
    case NPU_SHOW_UNSIGNED: return npu_phrase_of("%" PRIu32, a);
    case NPU_SHOW_FLOAT: return npu_phrase_of("%s", npu_real_text(npu_bits_float(a)).text);
    case NPU_SHOW_SIGNED_PAIR:
        return npu_phrase_of("%" PRId64, (int64_t)(high + (uint64_t)(int32_t)a));
    case NPU_SHOW_UNSIGNED_PAIR: return npu_phrase_of("%" PRIu64, high + a);
    default: return (npu_phrase){""};
    }
}

npu_status npu_trap_fail(npu_error *err, const npu_trap *trap, uint32_t a, uint32_t b)
{
    return npu_fail(err, NPU_ERR_FAULT, "%s%s%s", trap->before, show(trap->shown, a, b).text,
                    trap->after);
}

const npu_trap *npu_trap_at(const npu_trap_table *table, uint32_t address)
{
    for (size_t i = 0; i < table->site_count; i++)
        if (table->sites[i].address == address)
            return &table->traps[table->sites[i].trap];
    return NULL;
}

void npu_trap_write(npu_writer *out, const npu_trap *trap)
{
    npu_put_string(out, trap->before);
    npu_put_varint(out, trap->shown);
    npu_put_string(out, trap->after);
}

npu_trap npu_trap_read(npu_reader *in, npu_arena *arena)
{
    npu_trap trap = {.before = npu_get_string(in, arena)};
    trap.shown = (npu_shown)npu_get_bounded(in, NPU_SHOW_NOTHING);
    trap.after = npu_get_string(in, arena);
    return trap;
}

void npu_trap_table_write(npu_writer *out, const npu_trap_table *table)
{
    npu_put_varint(out, table->trap_count);
    for (size_t i = 0; i < table->trap_count; i++)
        npu_trap_write(out, &table->traps[i]);
    npu_put_varint(out, table->site_count);
    for (size_t i = 0; i < table->site_count; i++) {
        npu_put_varint(out, table->sites[i].address);
        npu_put_varint(out, table->sites[i].trap);
    }
}

npu_trap_table npu_trap_table_read(npu_reader *in, npu_arena *arena)
{
    npu_trap_table table = {0};
    npu_trap *traps = npu_get_array(in, &table.trap_count, sizeof *traps, arena);
    for (size_t i = 0; i < table.trap_count && !in->failed; i++)
        traps[i] = npu_trap_read(in, arena);
    npu_trap_site *sites = npu_get_array(in, &table.site_count, sizeof *sites, arena);
    for (size_t i = 0; i < table.site_count && !in->failed; i++) {
        sites[i].address = (uint32_t)npu_get_bounded(in, UINT32_MAX);
        sites[i].trap = (uint32_t)npu_get_bounded(in, UINT32_MAX);
        if (sites[i].trap >= table.trap_count)
            npu_reader_fail(in);
    }
    table.traps = traps;
    table.sites = sites;
    return table;
}
