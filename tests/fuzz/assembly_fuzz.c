/* Assembly source, as far as it is ours to read: clang assembles what the translator writes. The
 * same bytes are then machine code, whose text the translator must take back. */
#include <string.h>

#include "base/math.h"
#include "hw/hw.h"
#include "isa/descriptor_text.h"
#include "isa/disassemble.h"
#include "isa/encoding.h"
#include "isa/table.h"
#include "isa/translate.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_WORDS = 64 };

typedef struct {
    const uint8_t *data;
    size_t size;
} input;

static size_t line_feeds(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

static void assemble(npu_scope *scope, void *user)
{
    const input *in = user;
    const char *source = memcpy(npu_alloc(scope, in->size + 1, 1), in->data, in->size);
    /* Three lines come before it and one after, and no others, so that diagnostics name the right
     * one. */
    if (line_feeds(npu_translate_assembly(scope, source, "input.s", 1)) != line_feeds(source) + 4)
        abort();
}

static void check_round_trip(npu_scope *scope, const npu_insn *insn, const uint32_t *words,
                             size_t length)
{
    uint32_t again[2];
    if (npu_insn_encode(again, insn) != length || memcmp(again, words, length * sizeof *words) != 0)
        abort();
    if (strstr(npu_translate_assembly(scope, npu_disassemble(insn).text, "", -1), "\n.error"))
        abort();
}

static void disassemble(npu_scope *scope, void *user)
{
    const input *in = user;
    size_t count = (size_t)npu_min((int64_t)(in->size / sizeof(uint32_t)), MOST_WORDS);
    const uint32_t *words = npu_copy(scope, in->data, count, sizeof *words);
    npu_hw hw = npu_hw_default();
    FILE *out = fopen("/dev/null", "w");
    for (size_t at = 0; out && at < count; at++) {
        npu_insn insn;
        size_t length = npu_insn_decode(&insn, words + at, count - at);
        if (!length)
            continue;
        check_round_trip(scope, &insn, words + at, length);
        if (npu_op_table[insn.op].registers & NPU_X3 && at + 1 < count)
            npu_descriptor_print(out, insn.op, words + at + 1, count - at - 1, &hw.structure);
    }
    if (out)
        fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    npu_arena arena = {0};
    npu_error err;
    npu_scope_run(&arena, &err, assemble, &(input){data, size});
    npu_scope_run(&arena, &err, disassemble, &(input){data, size});
    npu_arena_free(&arena);
    return 0;
}
