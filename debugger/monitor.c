#include "debugger/monitor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "isa/disassemble.h"

static const char HELP[] =
    "cycle           The cycle that this thread's core has reached\n"
    "region          Its region, and the cycles spent there\n"
    "acc [PE]        A PE's accumulators\n"
    "registers [PE]  A PE's registers\n"
    "pe [PE]         Choose the PE for those, and for a core's addresses from 0xf0000000\n";

static void put_word(npu_text *out, const char *name, uint32_t bits)
{
    float real;
    memcpy(&real, &bits, sizeof real);
    npu_text_printf(out, "%-6s 0x%08x %11d  %g\n", name, bits, (int32_t)bits, (double)real);
}

static const char *describe_pe(npu_scope *scope, npu_core *core, uint32_t pe, bool accumulators)
{
    npu_text out = {.scope = scope};
    npu_text_printf(&out, "PE %u, as bits, integers and floats:\n", pe);
    for (uint32_t i = 0; accumulators && i < NPU_ACCUMULATORS; i++)
        put_word(&out, npu_phrase_of("acc%u", i).text,
                 npu_datapath_accumulator(core->datapath, i)[pe]);
    for (uint32_t i = 1; !accumulators && i < NPU_REGISTERS; i++)
        put_word(&out, npu_register_name(i), npu_lanes_row(&core->lanes, i)[pe]);
    return out.data;
}

const char *npu_monitor(npu_scope *scope, const char *command, npu_thread thread,
                        const npu_timing *timing, uint32_t *shown_pe)
{
    npu_core *core = thread.core;
    npu_progress at = npu_timing_progress(timing, core->number);
    char *operand = npu_format(scope, "%s", command), *end = "";
    const char *word = strsep(&operand, " ");
    unsigned long pe = operand ? strtoul(operand, &end, 10) : thread.pe;
    if (!operand && strcmp(word, "cycle") == 0)
        return npu_format(scope, "core %u is in cycle %" PRId64 "\n", core->number, at.cycle);
    if (!operand && strcmp(word, "region") == 0)
        return npu_format(scope, "core %u is in region '%s', with %" PRIu64 " cycles there\n",
                          core->number, npu_region_name(&core->program->info, at.region),
                          at.region_cycles);
    if (strcmp(word, "acc") != 0 && strcmp(word, "registers") != 0 && strcmp(word, "pe") != 0)
        return HELP;
    if (*end || pe >= core->lanes.pes)
        return npu_format(scope, "there is no PE '%s'; they are 0 to %u\n", operand,
                          core->lanes.pes - 1);
    if (*word != 'p')
        return describe_pe(scope, core, (uint32_t)pe, *word == 'a');
    *shown_pe = (uint32_t)pe;
    return npu_format(scope, "a core shows PE %lu\n", pe);
}
