#include "object/object.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>

bool npu_is_elf(const void *bytes, size_t size)
{
    return size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0;
}

const uint8_t *npu_object_bytes(const npu_object *object, uint64_t offset, uint64_t size)
{
    return offset <= object->size && size <= object->size - offset ? object->bytes + offset : NULL;
}

const npu_section *npu_object_section(const npu_object *object, const char *name)
{
    for (size_t i = 0; i < object->section_count; i++)
        if (strcmp(object->sections[i].name, name) == 0)
            return &object->sections[i];
    return NULL;
}

void npu_throw_damaged_elf(npu_scope *scope, const char *name, const char *what)
{
    if (errno == ENOMEM)
        npu_throw_memory(scope);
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
        npu_throw_damaged_elf(scope, name, "it ends within its header");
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

static void read_sections(npu_scope *scope, npu_object *object, const char *name)
{
    size_t count = 0, names = 0;
    if (elf_getshdrnum(object->elf, &count) != 0 || count < object->header.e_shnum)
        npu_throw_damaged_elf(scope, name, "its section headers lie outside it");
    elf_getshdrstrndx(object->elf, &names);
    object->sections = NPU_NEW(scope, npu_section, count);
    object->section_count = count;
    for (size_t i = 0; i < count; i++) {
        npu_section *section = &object->sections[i];
        const void *header = elf32_getshdr(elf_getscn(object->elf, i));
        if (!header)
            npu_throw_damaged_elf(scope, name, "its section headers lie outside it");
        memcpy(&section->header, header, sizeof section->header);
        const char *found = elf_strptr(object->elf, names, section->header.sh_name);
        section->name = found ? found : "";
        if (section->header.sh_type == SHT_NOBITS || section->header.sh_type == SHT_NULL)
            continue;
        section->data =
            npu_object_bytes(object, section->header.sh_offset, section->header.sh_size);
        if (!section->data)
            npu_throw_damaged_elf(scope, name, "a section lies outside it");
    }
}

static void read_symbols(npu_scope *scope, npu_object *object, size_t table, const char *name)
{
    const Elf32_Shdr *header = &object->sections[table].header;
    Elf_Data *data = elf_getdata(elf_getscn(object->elf, table), NULL);
    object->symbol_count = header->sh_size / sizeof(Elf32_Sym);
    object->symbols = NPU_NEW(scope, npu_symbol, object->symbol_count);
    for (size_t i = 0; i < object->symbol_count; i++) {
        GElf_Sym raw;
        const char *text = gelf_getsym(data, (int)i, &raw)
                               ? elf_strptr(object->elf, header->sh_link, raw.st_name)
                               : NULL;
        if (!text)
            npu_throw_damaged_elf(scope, name, "a symbol's name lies outside its table");
        if (GELF_ST_TYPE(raw.st_info) == STT_SECTION && raw.st_shndx < object->section_count)
            text = object->sections[raw.st_shndx].name;
        object->symbols[i] = (npu_symbol){.name = text,
                                          .address = (uint32_t)raw.st_value,
                                          .size = (uint32_t)raw.st_size,
                                          .section = raw.st_shndx,
                                          .is_function = GELF_ST_TYPE(raw.st_info) == STT_FUNC,
                                          .is_global = GELF_ST_BIND(raw.st_info) != STB_LOCAL};
    }
}

static void end_elf(void *elf)
{
    elf_end(elf);
}

npu_object npu_object_read(npu_scope *scope, const void *bytes, size_t size, const char *name)
{
    npu_object object = {.bytes = bytes, .size = size};
    errno = 0;
    read_header(scope, &object, name);
    elf_version(EV_CURRENT);
    object.elf = elf_memory((char *)bytes, size);
    if (!npu_arena_defer(scope->arena, end_elf, object.elf))
        npu_throw_memory(scope);
    read_sections(scope, &object, name);
    for (size_t i = 0; i < object.section_count && !object.symbols; i++)
        if (object.sections[i].header.sh_type == SHT_SYMTAB)
            read_symbols(scope, &object, i, name);
    return object;
}
