#include "isa/object.h"

#include <string.h>

#include "isa/elf.h"

const uint8_t *npu_object_bytes(const npu_object *object, uint64_t offset, uint64_t size)
{
    return offset <= object->size && size <= object->size - offset ? object->bytes + offset : NULL;
}

const char *npu_section_string(const npu_section *section, uint64_t offset)
{
    if (!section || !section->data || offset >= section->header.sh_size)
        return NULL;
    const char *string = (const char *)section->data + offset;
    /* From the end, where a table has its last terminator, so a long string costs nothing. */
    return memrchr(string, '\0', section->header.sh_size - offset) ? string : NULL;
}

const npu_section *npu_object_section(const npu_object *object, const char *name)
{
    for (size_t i = 0; i < object->section_count; i++)
        if (strcmp(object->sections[i].name, name) == 0)
            return &object->sections[i];
    return NULL;
}

static _Noreturn void throw_damaged(npu_scope *scope, const char *name, const char *what)
{
    npu_throw(scope, NPU_ERR_INVALID, "%s: the ELF file is truncated or damaged (%s)", name, what);
}

static const char *machine_name(npu_scope *scope, unsigned machine)
{
    switch (machine) {
    case EM_RISCV: return "RISC-V";
    case EM_386: return "x86";
    case EM_X86_64: return "x86-64";
    case EM_ARM: return "Arm";
    case EM_AARCH64: return "AArch64";
    default: return npu_format(scope, "machine %u", machine);
    }
}

static void read_header(npu_scope *scope, npu_object *object, const char *name)
{
    if (!npu_is_elf(object->bytes, object->size))
        npu_throw(scope, NPU_ERR_INVALID, "%s is not an ELF file; build one with 'gpnpu cc'", name);
    Elf32_Ehdr *header = &object->header;
    if (object->size < sizeof *header)
        throw_damaged(scope, name, "it ends within its header");
    memcpy(header, object->bytes, sizeof *header);
    bool narrow = header->e_ident[EI_CLASS] == ELFCLASS32;
    bool little = header->e_ident[EI_DATA] == ELFDATA2LSB;
    if (!narrow || !little || header->e_machine != EM_RISCV)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "%s is a %d-bit %sELF file for %s; expected 32-bit little-endian RISC-V, as "
            "'gpnpu cc' builds",
            name, narrow ? 32 : 64, little ? "" : "big-endian ",
            machine_name(scope, little ? header->e_machine : __builtin_bswap16(header->e_machine)));
}

static const npu_section *section_at(const npu_object *object, size_t index)
{
    return index < object->section_count ? &object->sections[index] : NULL;
}

static void read_sections(npu_scope *scope, npu_object *object, const char *name)
{
    size_t count = object->header.e_shnum;
    if (count == 0)
        return;
    const uint8_t *table =
        npu_object_bytes(object, object->header.e_shoff, count * sizeof(Elf32_Shdr));
    if (!table || object->header.e_shentsize != sizeof(Elf32_Shdr))
        throw_damaged(scope, name, "its section headers lie outside it");
    object->sections = NPU_NEW(scope, npu_section, count);
    object->section_count = count;
    for (size_t i = 0; i < count; i++) {
        Elf32_Shdr *header = &object->sections[i].header;
        memcpy(header, table + i * sizeof *header, sizeof *header);
        if (header->sh_type == SHT_NOBITS || header->sh_type == SHT_NULL)
            continue;
        object->sections[i].data = npu_object_bytes(object, header->sh_offset, header->sh_size);
        if (!object->sections[i].data)
            throw_damaged(scope, name, "a section lies outside it");
    }
    const npu_section *names = section_at(object, object->header.e_shstrndx);
    for (npu_section *section = object->sections; count--; section++) {
        const char *found = npu_section_string(names, section->header.sh_name);
        section->name = found ? found : "";
    }
}

static void read_symbols(npu_scope *scope, npu_object *object, const npu_section *table,
                         const char *name)
{
    const npu_section *names = section_at(object, table->header.sh_link);
    object->symbol_count = table->header.sh_size / sizeof(Elf32_Sym);
    object->symbols = NPU_NEW(scope, npu_symbol, object->symbol_count);
    for (size_t i = 0; i < object->symbol_count; i++) {
        Elf32_Sym raw;
        memcpy(&raw, table->data + i * sizeof raw, sizeof raw);
        const char *text = npu_section_string(names, raw.st_name);
        if (!text)
            throw_damaged(scope, name, "a symbol's name lies outside its table");
        const npu_section *section = section_at(object, raw.st_shndx);
        bool names_section = section && ELF32_ST_TYPE(raw.st_info) == STT_SECTION;
        object->symbols[i] = (npu_symbol){.name = names_section ? section->name : text,
                                          .address = raw.st_value,
                                          .size = raw.st_size,
                                          .section = raw.st_shndx,
                                          .is_function = ELF32_ST_TYPE(raw.st_info) == STT_FUNC,
                                          .is_global = ELF32_ST_BIND(raw.st_info) != STB_LOCAL};
    }
}

npu_object npu_object_read(npu_scope *scope, const void *bytes, size_t size, const char *name)
{
    npu_object object = {.bytes = bytes, .size = size};
    read_header(scope, &object, name);
    read_sections(scope, &object, name);
    for (size_t i = 0; i < object.section_count && !object.symbols; i++)
        if (object.sections[i].header.sh_type == SHT_SYMTAB)
            read_symbols(scope, &object, &object.sections[i], name);
    return object;
}
