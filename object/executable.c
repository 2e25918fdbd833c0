#include "object/executable.h"

#include <errno.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/math.h"
#include "isa/table.h"
#include "object/elf_layout.h"
#include "object/lookup.h"
#include "object/source_lines.h"

#define REGION_SECTION ".gpnpu.regions"
enum { MOST_ARGUMENT_BYTES = 1 << 19 };

/* One use of a region's name in the source. The loader gives it the region's number. */
typedef struct {
    uint32_t number, name;
} region_marker;

static int lowest_first(const void *left, const void *right)
{
    const npu_segment *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

void npu_program_add_segments(npu_scope *scope, npu_program *program, const npu_segment *added,
                              size_t count)
{
    size_t before = program->segment_count, total = before + count;
    npu_segment *all = NPU_NEW(scope, npu_segment, total);
    for (size_t i = 0; i < total; i++)
        all[i] = i < before ? program->segments[i] : added[i - before];
    qsort(all, total, sizeof *all, lowest_first);
    for (size_t i = 1; i < total; i++)
        if (all[i - 1].address + all[i - 1].size > all[i].address)
            npu_throw(scope, NPU_ERR_INVALID,
                      "%s: the segments at 0x%08" PRIx64 " and 0x%08" PRIx64 " overlap",
                      program->info.model_name, all[i - 1].address, all[i].address);
    program->segments = all;
    program->segment_count = total;
}

void npu_program_add_segment(npu_scope *scope, npu_program *program, npu_segment segment)
{
    npu_program_add_segments(scope, program, &segment, 1);
}

static void check_runnable(npu_scope *scope, const Elf32_Ehdr *header, const char *name)
{
    if (header->e_type == ET_REL)
        npu_throw(scope, NPU_ERR_INVALID, "%s is an object file; link it with 'gpnpu ld'", name);
    if (header->e_type != ET_EXEC)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s is not a static executable; link it with -static",
                  name);
    bool compressed = header->e_flags & EF_RISCV_RVC;
    if (compressed || header->e_flags & EF_RISCV_FLOAT_ABI_DOUBLE)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s uses %s, which the control core lacks; build it with 'gpnpu cc', or with "
                  "-march=rv32imaf_zfh_zbb -mabi=ilp32f",
                  name, compressed ? "compressed instructions" : "double-precision registers");
}

static npu_segment read_segment(npu_scope *scope, const npu_object *object, const GElf_Phdr *header,
                                const char *name)
{
    const uint8_t *data = npu_object_bytes(object, header->p_offset, header->p_filesz);
    uint64_t end = header->p_vaddr + header->p_memsz;
    uint32_t address = (uint32_t)header->p_vaddr;
    if ((header->p_filesz && !data) || header->p_filesz > header->p_memsz)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "%s: the ELF file is truncated or damaged (the segment at 0x%08x lies outside it)",
            name, address);
    if (end > NPU_STACK_BOTTOM)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s: the segment at 0x%08x ends above 0x%08x, where the stacks and the on-chip "
                  "memories begin; link it at the default addresses",
                  name, address, NPU_STACK_BOTTOM);
    bool code = header->p_flags & PF_X, writable = header->p_flags & PF_W;
    if (code && writable)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s: the segment at 0x%08x is both code and writable, and code cannot be "
                  "written; link it without -N",
                  name, address);
    npu_segment_kind data_kind = writable ? NPU_SEGMENT_WRITABLE : NPU_SEGMENT_READ_ONLY;
    return (npu_segment){code ? NPU_SEGMENT_CODE : data_kind, address, header->p_memsz, data,
                         header->p_filesz};
}

static void load_segments(npu_scope *scope, npu_program *program, const npu_object *object)
{
    const char *name = program->info.model_name;
    size_t count = object->header.e_phnum;
    if (count > NPU_ELF_MOST_SEGMENTS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s has %zu program headers; the limit is %d", name,
                  count, NPU_ELF_MOST_SEGMENTS);
    NPU_VEC(npu_segment) segments = {0};
    errno = 0;
    for (size_t i = 0; !i || i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(object->elf, (int)i, &header))
            npu_throw_damaged_elf(scope, name, "its program headers are unreadable");
        if (header.p_type == PT_INTERP)
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s needs a dynamic linker; link it with -static",
                      name);
        if (header.p_type == PT_LOAD && header.p_memsz)
            NPU_PUSH(scope, &segments, read_segment(scope, object, &header, name));
    }
    /* The gap below each stack makes an overflow fault. */
    for (uint32_t base = NPU_STACK_BOTTOM; base < NPU_STACK_TOP; base += NPU_STACK_BYTES)
        NPU_PUSH(scope, &segments,
                 (npu_segment){.kind = NPU_SEGMENT_WRITABLE,
                               .address = base + NPU_STACK_GUARD_BYTES,
                               .size = NPU_STACK_BYTES - NPU_STACK_GUARD_BYTES});
    npu_program_add_segments(scope, program, segments.items, segments.count);
}

/* String functions read a whole word at a time, past the last byte. */
static void extend_to_words(npu_program *program)
{
    for (size_t i = 0; i + 1 < program->segment_count; i++) {
        npu_segment *segment = &program->segments[i];
        int64_t end = npu_round_up((int64_t)(segment->address + segment->size), 4);
        segment->size = (uint64_t)npu_min(end, (int64_t)segment[1].address) - segment->address;
    }
}

static _Noreturn void throw_bad_markers(npu_scope *scope, const npu_program *program)
{
    npu_throw(scope, NPU_ERR_INVALID,
              "%s: the section " REGION_SECTION " is damaged, or has more than %d markers",
              program->info.model_name, NPU_MOST_MARKERS);
}

static uint32_t number_region(npu_scope *scope, npu_program *program, npu_region_info *regions,
                              uint32_t name_address)
{
    uint64_t size;
    const char *name = (const char *)npu_program_bytes(program, name_address, &size);
    if (!name || !memchr(name, '\0', size))
        throw_bad_markers(scope, program);
    uint32_t number = 0;
    while (number < program->info.region_count && strcmp(regions[number].name, name) != 0)
        number++;
    if (number == program->info.region_count)
        regions[program->info.region_count++] =
            (npu_region_info){.name = name, .precision = program->info.precision};
    return number;
}

static void number_regions(npu_scope *scope, npu_program *program, const npu_section *section)
{
    size_t count = section ? section->header.sh_size / sizeof(region_marker) : 0;
    uint64_t size = 0;
    if (count)
        npu_program_bytes(program, section->header.sh_addr, &size);
    if (count > NPU_MOST_MARKERS || count * sizeof(region_marker) > size)
        throw_bad_markers(scope, program);
    npu_region_info *regions = NPU_NEW(scope, npu_region_info, count + 1);
    regions[0] = (npu_region_info){.name = "default", .precision = program->info.precision};
    program->info.regions = regions;
    program->info.region_count = 1;
    if (count == 0)
        return;
    npu_segment *segment = npu_program_segment(program, section->header.sh_addr);
    uint8_t *copy = npu_copy(scope, segment->data, segment->data_size, 1);
    uint8_t *next = copy + (section->header.sh_addr - segment->address);
    for (region_marker marker; count--; next += sizeof marker) {
        memcpy(&marker, next, sizeof marker);
        marker.number = number_region(scope, program, regions, marker.name);
        memcpy(next, &marker, sizeof marker);
    }
    segment->data = copy;
    program->markers = section->header.sh_addr;
    program->marker_count = (uint32_t)(section->header.sh_size / NPU_MARKER_BYTES);
}

/* At one address, the symbol that names it best comes last. */
static int compare_symbols(const void *left, const void *right)
{
    const npu_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    int rank = (2 * a->is_function + a->is_global) - (2 * b->is_function + b->is_global);
    return rank ? rank : strcmp(b->name, a->name);
}

static void keep_symbols(npu_scope *scope, npu_program *program, const npu_object *object)
{
    npu_symbol *symbols = NPU_NEW(scope, npu_symbol, object->symbol_count);
    for (size_t i = 0; i < object->symbol_count; i++) {
        const npu_symbol *symbol = &object->symbols[i];
        bool placed = symbol->section && symbol->section < object->section_count &&
                      object->sections[symbol->section].header.sh_flags & SHF_ALLOC;
        /* The assembler's own labels start so. */
        if (placed && *symbol->name && *symbol->name != '.' && *symbol->name != '$')
            symbols[program->symbol_count++] = *symbol;
    }
    qsort(symbols, program->symbol_count, sizeof *symbols, compare_symbols);
    program->symbols = symbols;
}

static bool reads_lanes(const npu_program *program)
{
    const npu_op_info *read = &npu_op_table[NPU_OP_LANE_READ];
    for (size_t i = 0; i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        npu_reader code = npu_reader_of(segment->data, segment->data_size);
        while (segment->kind == NPU_SEGMENT_CODE && code.left)
            if ((npu_get_u32(&code) & read->mask) == read->bits)
                return true;
    }
    return false;
}

npu_program npu_executable_load(npu_scope *scope, const npu_object *object, const char *name)
{
    check_runnable(scope, &object->header, name);
    if (object->size > NPU_ELF_MOST_IMAGE_BYTES)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s has %zu bytes; the limit for an executable is 2GB", name, object->size);
    npu_program program = {.info = {.model_name = name,
                                    .model_hash = XXH3_64bits(object->bytes, object->size),
                                    .precision = NPU_F32,
                                    .batch_size = 1},
                           .entry = object->header.e_entry,
                           .file = object->bytes,
                           .file_bytes = object->size,
                           .stack_top = NPU_STACK_TOP};
    load_segments(scope, &program, object);
    extend_to_words(&program);
    number_regions(scope, &program, npu_object_section(object, REGION_SECTION));
    keep_symbols(scope, &program, object);
    program.data_dependent = reads_lanes(&program);
    program.lines = npu_source_lines_read(scope, object, &program.line_count);
    return program;
}

void npu_program_add_arguments(npu_scope *scope, npu_program *program, const char *const *words,
                               size_t count)
{
    enum { TERMINATORS = 4 }; /* of argv, the environment, and the auxiliary vector's pair */
    size_t table_bytes = (1 + count + TERMINATORS) * sizeof(uint32_t), size = table_bytes;
    for (size_t i = 0; i < count; i++)
        size += strlen(words[i]) + 1;
    if (size > MOST_ARGUMENT_BYTES)
        npu_throw(scope, NPU_ERR_INVALID, "the arguments take %zu bytes; at most %d fit", size,
                  MOST_ARGUMENT_BYTES);
    size = (size_t)npu_round_up((int64_t)size, 4);
    uint32_t *table = npu_alloc(scope, size, 1);
    table[0] = (uint32_t)count;
    char *next = (char *)table + table_bytes;
    for (size_t i = 0; i < count; i++) {
        table[1 + i] = NPU_STACK_TOP + (uint32_t)(next - (char *)table);
        next = stpcpy(next, words[i]) + 1;
    }
    for (uint32_t top = NPU_STACK_TOP; top > NPU_STACK_BOTTOM; top -= NPU_STACK_BYTES)
        npu_program_add_segment(scope, program,
                                (npu_segment){.kind = NPU_SEGMENT_WRITABLE,
                                              .address = top,
                                              .size = size,
                                              .data = table,
                                              .data_size = size});
}
