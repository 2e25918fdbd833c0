#include "object/object_listing.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "isa/disassemble.h"
#include "isa/encoding.h"
#include "isa/table.h"
#include "object/listing.h"
#include "object/source_lines.h"

/* In the order in which those of one address are printed. */
typedef enum { NOTE_SYMBOL, NOTE_LINE, NOTE_RELOCATION } note_kind;

/* A comment that goes before the instruction at an address. */
typedef struct {
    uint32_t section, address;
    note_kind kind;
    const char *text;
} note;

typedef struct {
    npu_scope *scope;
    FILE *out;
    const npu_object *object;
    NPU_VEC(note) notes;
    size_t next_note;
} lister;

static bool is_code(const npu_section *section)
{
    return section->data && section->header.sh_size && section->header.sh_flags & SHF_EXECINSTR;
}

static void note_symbols(lister *l)
{
    for (size_t i = 0; i < l->object->symbol_count; i++) {
        const npu_symbol *symbol = &l->object->symbols[i];
        if (*symbol->name && *symbol->name != '.' && *symbol->name != '$')
            NPU_PUSH(l->scope, &l->notes,
                     (note){symbol->section, symbol->address, NOTE_SYMBOL, symbol->name});
    }
}

static uint32_t code_section_at(const npu_object *object, uint32_t address)
{
    for (uint32_t i = 0; i < object->section_count; i++) {
        const npu_section *section = &object->sections[i];
        if (is_code(section) && address - section->header.sh_addr < section->header.sh_size)
            return i;
    }
    return 0;
}

static void note_lines(lister *l)
{
    size_t count;
    const npu_source_line *rows = npu_source_lines_read(l->scope, l->object, &count);
    for (size_t i = 0; i < count; i++) {
        if (!rows[i].line ||
            (i && rows[i].line == rows[i - 1].line && rows[i].file == rows[i - 1].file))
            continue;
        NPU_PUSH(l->scope, &l->notes,
                 (note){code_section_at(l->object, rows[i].address), rows[i].address, NOTE_LINE,
                        npu_format(l->scope, "%.200s:%u", rows[i].file, rows[i].line)});
    }
}

static npu_phrase relocation_name(unsigned type)
{
#define NAMED(name) [R_RISCV_##name] = "R_RISCV_" #name
    static const char *const NAMES[] = {NAMED(32),           NAMED(BRANCH),       NAMED(JAL),
                                        NAMED(CALL),         NAMED(CALL_PLT),     NAMED(PCREL_HI20),
                                        NAMED(PCREL_LO12_I), NAMED(PCREL_LO12_S), NAMED(HI20),
                                        NAMED(LO12_I),       NAMED(LO12_S),       NAMED(RELAX)};
#undef NAMED
    return type < sizeof NAMES / sizeof *NAMES && NAMES[type]
               ? npu_phrase_of("%s", NAMES[type])
               : npu_phrase_of("relocation %u", type);
}

static void note_relocations(lister *l, const npu_section *table)
{
    const npu_object *object = l->object;
    uint32_t target = table->header.sh_info;
    if (target >= object->section_count || !is_code(&object->sections[target]))
        return;
    for (size_t i = 0; i < table->header.sh_size / sizeof(Elf32_Rela); i++) {
        Elf32_Rela entry;
        memcpy(&entry, table->data + i * sizeof entry, sizeof entry);
        size_t symbol = ELF32_R_SYM(entry.r_info);
        const char *text = npu_format(
            l->scope, "%s %.200s%+d", relocation_name(ELF32_R_TYPE(entry.r_info)).text,
            symbol < object->symbol_count ? object->symbols[symbol].name : "?", entry.r_addend);
        NPU_PUSH(l->scope, &l->notes, (note){target, entry.r_offset, NOTE_RELOCATION, text});
    }
}

static int compare_notes(const void *left, const void *right)
{
    const note *a = left, *b = right;
    if (a->section != b->section)
        return a->section < b->section ? -1 : 1;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->text, b->text);
}

/* Those that lie before `end` and have not been printed. */
static void print_notes(lister *l, uint32_t section, uint64_t end)
{
    for (; l->next_note < l->notes.count; l->next_note++) {
        const note *next = &l->notes.items[l->next_note];
        if (next->section > section || (next->section == section && next->address >= end))
            return;
        if (next->section != section)
            continue;
        fputs(next->kind == NOTE_SYMBOL ? "\n# <" : "    # ", l->out);
        npu_listing_name(l->out, next->text);
        fputs(next->kind == NOTE_SYMBOL ? ">:\n" : "\n", l->out);
    }
}

/* Returns the bytes that it took. */
static uint32_t print_item(lister *l, uint32_t index, uint32_t offset)
{
    const npu_section *section = &l->object->sections[index];
    uint32_t left = section->header.sh_size - offset, address = section->header.sh_addr + offset;
    if (left < sizeof(uint32_t)) {
        fprintf(l->out, "    .byte 0x%02x\n", section->data[offset]);
        return 1;
    }
    uint32_t words[2] = {0};
    size_t count = left < sizeof words ? 1 : 2;
    memcpy(words, section->data + offset, count * sizeof *words);
    npu_insn insn;
    uint32_t size = (uint32_t)(npu_insn_decode(&insn, words, count) * sizeof *words);
    print_notes(l, index, (uint64_t)address + (size ? size : sizeof *words));
    if (!size) {
        fprintf(l->out, "    .word 0x%08x%28s # %08x\n", words[0], "", address);
        return sizeof *words;
    }
    fprintf(l->out, "    %-44s # %08x: %08x", npu_disassemble(&insn).text, address, words[0]);
    npu_immediate form = npu_op_table[insn.op].immediate;
    if (insn.on_lanes)
        fprintf(l->out, " %08x", words[1]);
    if (form == NPU_IMM_BRANCH || form == NPU_IMM_JUMP)
        fprintf(l->out, " -> %08x", address + (uint32_t)insn.imm);
    fputc('\n', l->out);
    return size;
}

static void print_section(lister *l, uint32_t index)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    const npu_section *section = &l->object->sections[index];
    if (*section->name && !section->name[strspn(section->name, plain)])
        fprintf(l->out, "\n    .section %s, \"ax\"\n", section->name);
    else
        fprintf(l->out, "\n    .section .text.%u, \"ax\"\n", index);
    for (uint32_t offset = 0; offset < section->header.sh_size && !ferror(l->out);)
        offset += print_item(l, index, offset);
}

void npu_object_listing_write(npu_scope *scope, FILE *out, const npu_object *object)
{
    lister l = {.scope = scope, .out = out, .object = object};
    note_symbols(&l);
    if (object->header.e_type != ET_REL) {
        fprintf(out, "# entry    0x%08x\n", object->header.e_entry);
        note_lines(&l);
    }
    for (size_t i = 0; i < object->section_count; i++) {
        const npu_section *section = &object->sections[i];
        if (section->header.sh_type == SHT_RELA)
            note_relocations(&l, section);
        if (!(section->header.sh_flags & SHF_ALLOC))
            continue;
        fprintf(out, "# section  0x%08x %10u bytes  ", section->header.sh_addr,
                section->header.sh_size);
        npu_listing_name(out, section->name);
        fputc('\n', out);
    }
    if (l.notes.count)
        qsort(l.notes.items, l.notes.count, sizeof *l.notes.items, compare_notes);
    for (uint32_t i = 0; i < object->section_count; i++)
        if (is_code(&object->sections[i]))
            print_section(&l, i);
}
