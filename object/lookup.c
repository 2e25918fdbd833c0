#include "object/lookup.h"

#include <string.h>

#include "base/math.h"
#include "isa/encoding.h"

npu_segment *npu_program_segment(const npu_program *program, uint64_t address)
{
    for (size_t i = 0; i < program->segment_count; i++)
        if (address - program->segments[i].address < program->segments[i].data_size)
            return &program->segments[i];
    return NULL;
}

const uint8_t *npu_program_bytes(const npu_program *program, uint64_t address, uint64_t *size)
{
    const npu_segment *segment = npu_program_segment(program, address);
    *size = segment && segment->data ? segment->address + segment->data_size - address : 0;
    return *size ? (const uint8_t *)segment->data + (address - segment->address) : NULL;
}

bool npu_program_instruction(npu_insn *insn, const npu_program *program, uint32_t address)
{
    uint64_t size;
    const uint8_t *bytes = npu_program_bytes(program, address, &size);
    uint32_t words[2];
    size_t count = (size_t)npu_min((int64_t)(size / sizeof *words), NPU_COUNT(words));
    if (count)
        memcpy(words, bytes, count * sizeof *words);
    return count && npu_insn_decode(insn, words, count);
}

const npu_symbol *npu_program_symbol(const npu_program *program, const char *name)
{
    const npu_symbol *found = NULL;
    for (size_t i = 0; i < program->symbol_count; i++)
        if (strcmp(program->symbols[i].name, name) == 0 && !(found && found->is_global))
            found = &program->symbols[i];
    return found;
}

/* The last of the items, each with its address at `offset`, that does not lie above `address`. */
static const void *last_up_to(const void *items, size_t count, size_t size, size_t offset,
                              uint32_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint32_t *)((const char *)items + middle * size + offset) <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? (const char *)items + (low - 1) * size : NULL;
}

const npu_symbol *npu_program_symbol_at(const npu_program *program, uint32_t address)
{
    const npu_symbol *symbol = last_up_to(program->symbols, program->symbol_count, sizeof *symbol,
                                          offsetof(npu_symbol, address), address);
    if (!symbol)
        return NULL;
    /* A label in assembly has no size, and reaches to the end of its segment. */
    const npu_segment *segment = npu_program_segment(program, address);
    bool within = symbol->size ? address - symbol->address < symbol->size
                               : segment && symbol->address >= segment->address;
    return within ? symbol : NULL;
}

const npu_source_line *npu_program_line_at(const npu_program *program, uint32_t address)
{
    const npu_source_line *row = last_up_to(program->lines, program->line_count, sizeof *row,
                                            offsetof(npu_source_line, address), address);
    return row && row->line ? row : NULL;
}

npu_phrase npu_program_place(const npu_program *program, uint32_t address)
{
    const npu_symbol *symbol = npu_program_symbol_at(program, address);
    const npu_source_line *row = npu_program_line_at(program, address);
    if (!row)
        return npu_phrase_of("%s", symbol ? symbol->name : "");
    return npu_phrase_of("%.90s%s%.90s:%u", symbol ? symbol->name : "", symbol ? ", " : "",
                         row->file, row->line);
}
