#include "debugger/documents.h"

#include <string.h>

#include "base/math.h"
#include "debugger/link.h"
#include "isa/disassemble.h"

#define FILE_NAME "/program.elf"

/* GDB's `struct stat`, whose numbers are big-endian. */
enum { STAT_BYTES = 64, STAT_MODE_AT = 8, STAT_SIZE_END = 36 };

static void describe_registers(npu_text *out)
{
    npu_text_put(out, "<target><architecture>riscv:rv32</architecture><osabi>none</osabi>"
                      "<feature name='org.gnu.gdb.riscv.cpu'>");
    for (uint32_t i = 0; i < NPU_REGISTERS; i++) {
        if (i == NPU_GDB_PC)
            npu_text_put(out, "<reg name='pc' bitsize='32' type='code_ptr'/></feature>"
                              "<feature name='org.gnu.gdb.riscv.fpu'>");
        npu_text_printf(out, "<reg name='%s' bitsize='32' type='%s'/>", npu_register_name(i),
                        i < NPU_GDB_PC ? "int" : "ieee_single");
    }
    npu_text_put(out, "<reg name='fcsr' bitsize='32'/></feature></target>");
}

static void describe_thread(npu_text *out, npu_thread thread)
{
    npu_text_printf(out, "<thread id='%x' name='%s'>%s</thread>", npu_thread_id(thread),
                    npu_thread_name(thread).text, npu_thread_state(thread));
}

static void describe_threads(npu_text *out, npu_core *cores, size_t core_count)
{
    npu_text_put(out, "<threads>");
    for (npu_core *core = cores; core < cores + core_count; core++)
        describe_thread(out, (npu_thread){.core = core});
    for (npu_core *core = cores; core < cores + core_count; core++) {
        for (npu_thread item = {core, true, 0}; item.pe < core->lanes.pes; item.pe++)
            if (npu_thread_find(cores, core_count, npu_thread_id(item)).core)
                describe_thread(out, item);
    }
    npu_text_put(out, "</threads>");
}

/* Escapes may double its size. */
static npu_bytes part_of(npu_bytes whole, uint32_t offset, uint32_t size)
{
    size_t start = (size_t)npu_min(offset, (int64_t)whole.size);
    return (npu_bytes){.data = whole.data + start,
                       .size = (size_t)npu_min(npu_min(size, NPU_PACKET_BYTES / 2 - 16),
                                               (int64_t)(whole.size - start))};
}

static bool take_pair(const char *text, uint32_t *first, uint32_t *second)
{
    return npu_take_number(&text, first) && npu_take_word(&text, ",") &&
           npu_take_number(&text, second) && !*text;
}

static bool answer_file(npu_text *reply, const char *request, npu_bytes file)
{
    npu_text opening = {.scope = reply->scope};
    npu_text_put(&opening, "open:");
    npu_put_hex(&opening, FILE_NAME, strlen(FILE_NAME));
    npu_text_put(&opening, ",0,");
    uint32_t size, offset;
    if (npu_take_word(&request, opening.data)) {
        npu_text_put(reply, "F1");
    } else if (npu_take_word(&request, "open:")) {
        npu_text_put(reply, "F-1,2");
    } else if (npu_take_word(&request, "close:") || npu_take_word(&request, "setfs:")) {
        npu_text_put(reply, "F0");
    } else if (npu_take_word(&request, "fstat:")) {
        uint8_t about[STAT_BYTES] = {[STAT_MODE_AT + 2] = 0x81}; /* a readable, regular file */
        for (int i = 0; i < 8; i++)
            about[STAT_SIZE_END - 1 - i] = (uint8_t)((uint64_t)file.size >> 8 * i);
        npu_text_printf(reply, "F%x;", STAT_BYTES);
        npu_text_append(reply, about, sizeof about);
    } else if (npu_take_word(&request, "pread:1,") && take_pair(request, &size, &offset)) {
        npu_bytes part = part_of(file, offset, size);
        npu_text_printf(reply, "F%zx;", part.size);
        npu_text_append(reply, part.data, part.size);
    }
    return reply->size;
}

bool npu_answer_reading(npu_text *reply, const char *packet, npu_core *cores, size_t core_count,
                        npu_bytes file)
{
    if (npu_take_word(&packet, "vFile:"))
        return file.size && answer_file(reply, packet, file);
    npu_text whole = {.scope = reply->scope};
    if (npu_take_word(&packet, "qXfer:features:read:target.xml:"))
        describe_registers(&whole);
    else if (npu_take_word(&packet, "qXfer:threads:read::"))
        describe_threads(&whole, cores, core_count);
    else if (file.size && npu_take_word(&packet, "qXfer:exec-file:read:"))
        npu_text_put(&whole, FILE_NAME);
    const char *range = strrchr(packet, ':');
    uint32_t offset, size;
    if (!whole.size || !take_pair(range ? range + 1 : packet, &offset, &size))
        return false;
    npu_bytes part =
        part_of((npu_bytes){.data = (uint8_t *)whole.data, .size = whole.size}, offset, size);
    npu_text_put(reply, offset + part.size < whole.size ? "m" : "l");
    npu_text_append(reply, part.data, part.size);
    return true;
}
