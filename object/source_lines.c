#include "object/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef NPU_VEC(npu_source_line) source_lines;

/* Without memory libdw would print and exit, and the handler that prevents it takes no argument. */
static _Thread_local npu_scope *reading_scope;

static __attribute__((noreturn)) void throw_memory(void)
{
    npu_throw_memory(reading_scope);
}

static void end_dwarf(void *dwarf)
{
    dwarf_end(dwarf);
}

/* libdw rewrites the header of a section that it decompresses, so it then gets a copy. */
static Elf *elf_for_libdw(npu_scope *scope, const npu_object *object)
{
    for (size_t i = 0; i < object->section_count; i++) {
        const npu_section *section = &object->sections[i];
        if (section->header.sh_flags & SHF_COMPRESSED || strstr(section->name, ".zdebug")) {
            const void *copy = npu_copy(scope, object->bytes, object->size, 1);
            return npu_object_read(scope, copy, object->size, "the program").elf;
        }
    }
    return object->elf;
}

/* The linker leaves the rows of code that it dropped below this. */
static uint32_t lowest_code_address(const npu_object *object)
{
    uint32_t lowest = UINT32_MAX;
    for (size_t i = 0; i < object->section_count; i++) {
        const Elf32_Shdr *header = &object->sections[i].header;
        if (header->sh_flags & SHF_EXECINSTR && header->sh_addr < lowest)
            lowest = header->sh_addr;
    }
    return lowest;
}

/* The end of a sequence has line 0. */
static npu_source_line row_of(Dwarf_Line *line)
{
    Dwarf_Addr address = 0;
    int number = 0;
    bool ends = false;
    dwarf_lineaddr(line, &address);
    dwarf_lineno(line, &number);
    dwarf_lineendsequence(line, &ends);
    const char *path = dwarf_linesrc(line, NULL, NULL);
    return (npu_source_line){(uint32_t)address, ends ? 0 : (uint32_t)number,
                             path ? basename(path) : ""};
}

/* Of several rows at one address, the last counts. */
static void add_unit(npu_scope *scope, source_lines *rows, Dwarf_Lines *lines, size_t count,
                     uint32_t lowest)
{
    for (size_t i = 0, first = rows->count; i < count; i++) {
        npu_source_line row = row_of(dwarf_onesrcline(lines, i));
        if (rows->count > first && rows->items[rows->count - 1].address == row.address)
            rows->count--;
        if (row.address >= lowest)
            NPU_PUSH(scope, rows, row);
    }
}

/* Where one sequence ends and the next starts, the end comes first. */
static int compare_rows(const void *left, const void *right)
{
    const npu_source_line *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* NULL if there is no debug information. */
static Dwarf *open_dwarf(npu_scope *scope, Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return NULL;
    if (!npu_arena_defer(scope->arena, end_dwarf, dwarf))
        npu_throw_memory(scope);
    reading_scope = scope;
    dwarf_new_oom_handler(dwarf, throw_memory);
    dwarf_setalt(dwarf, dwarf); /* so that it opens no file that the program names */
    return dwarf;
}

const uint8_t *npu_opencl_named_as_c(npu_scope *scope, const uint8_t *file, size_t size)
{
    uint8_t *copy = npu_copy(scope, file, size, 1);
    Dwarf *dwarf = open_dwarf(scope, npu_object_read(scope, copy, size, "the program").elf);
    Dwarf_Die unit;
    Dwarf_Attribute language;
    for (Dwarf_CU *at = NULL; dwarf && !dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL);)
        if (dwarf_srclang(&unit) == DW_LANG_OpenCL &&
            dwarf_attr(&unit, DW_AT_language, &language) &&
            dwarf_whatform(&language) == DW_FORM_data2)
            *language.valp = DW_LANG_C99;
    return copy;
}

const npu_source_line *npu_source_lines_read(npu_scope *scope, const npu_object *object,
                                             size_t *count)
{
    *count = 0;
    if (object->header.e_type == ET_REL)
        return NULL;
    source_lines rows = {0};
    Elf *elf = elf_for_libdw(scope, object);
    errno = 0;
    Dwarf *dwarf = open_dwarf(scope, elf);
    if (dwarf) {
        uint32_t lowest = lowest_code_address(object);
        Dwarf_CU *unit = NULL;
        Dwarf_Lines *lines;
        size_t line_count;
        for (Dwarf_Off at = 0;
             dwarf_next_lines(dwarf, at, &at, &unit, NULL, NULL, &lines, &line_count) == 0;)
            add_unit(scope, &rows, lines, line_count, lowest);
    }
    if (errno == ENOMEM)
        npu_throw_memory(scope);
    if (rows.count)
        qsort(rows.items, rows.count, sizeof *rows.items, compare_rows);
    *count = rows.count;
    return rows.items;
}
