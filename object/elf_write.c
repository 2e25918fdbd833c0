#include "object/elf.h"

#include <errno.h>
#include <inttypes.h>
#include <libelf.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "hw/program_info.h"
#include "object/elf_layout.h"
#include "object/program_codec.h"

enum { MOST_TABLE_BYTES = 64 << 10 }; /* the section headers and their names */
enum { PAYLOAD_ALIGNMENT = 64, RISCV_ATTRIBUTES_TYPE = 0x70000003 };

typedef struct {
    const npu_program *program;
    npu_arena arena;
    uint64_t *offsets; /* of each segment's bytes, in the image or the payload */
    size_t loaded_count;
    uint64_t image_bytes; /* so far */
    npu_writer manifest, attributes, names;
    int image_fd;
    Elf *elf;
} builder;

/* The first offset from `end` on that equals `address` modulo `alignment`. */
static uint64_t congruent_offset(uint64_t end, uint64_t address, uint64_t alignment)
{
    return end + (address - end) % alignment;
}

static npu_status place_segments(builder *b, npu_error *err)
{
    const npu_program *program = b->program;
    b->offsets = npu_arena_alloc(&b->arena, program->segment_count + 1, sizeof *b->offsets);
    if (!b->offsets)
        return npu_fail_memory(err);
    for (size_t i = 0; i < program->segment_count; i++)
        b->loaded_count += !npu_in_payload(&program->segments[i]);
    b->image_bytes = sizeof(Elf32_Ehdr) + b->loaded_count * sizeof(Elf32_Phdr);
    uint64_t payload_bytes = 0;
    for (size_t i = 0; i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        if (segment->data_size && !segment->data)
            return npu_fail(err, NPU_ERR_INVALID,
                            "the segment at 0x%" PRIx64 " was given without its bytes",
                            segment->address);
        bool payload = npu_in_payload(segment);
        uint64_t *end = payload ? &payload_bytes : &b->image_bytes;
        b->offsets[i] =
            congruent_offset(*end, segment->address, payload ? PAYLOAD_ALIGNMENT : NPU_ELF_PAGE);
        *end = b->offsets[i] + segment->data_size;
    }
    return NPU_OK;
}

static void put_weight_checks(npu_writer *out, const npu_program *program)
{
    const bool *decides = program->deciding_weights;
    for (size_t i = 0; i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        if (segment->kind != NPU_SEGMENT_WEIGHTS)
            continue;
        npu_put_u64(out, XXH3_64bits(segment->data, segment->data_size));
        /* A file of version 1 does not say which, so any may. */
        npu_put_u8(out, decides ? *decides++ : program->info.regions[0].decides_timing);
    }
}

/* Version 1 ends before the traps. A reader ignores unknown flags, and further bytes. */
static void put_manifest(builder *b)
{
    const npu_program *program = b->program;
    npu_writer *out = &b->manifest;
    npu_put_u32(out, NPU_ELF_VERSION);
    npu_put_u32(out, program->prefetch ? NPU_ELF_PREFETCH : 0);
    npu_program_info_write(out, &program->info);
    npu_put_varint(out, program->segment_count);
    for (size_t i = 0; i < program->segment_count; i++) {
        npu_segment_write(out, &program->segments[i]);
        npu_put_varint(out, b->offsets[i]);
    }
    npu_ports_write(out, program);
    npu_put_blob(out, program->ir, program->ir_size);
    npu_port_values_write(out, program);
    npu_trap_table_write(out, &program->traps);
    put_weight_checks(out, program);
    npu_port_forms_write(out, program);
}

/* They tell stock tools which standard extensions to decode. */
static void put_attributes(npu_writer *out)
{
    enum { TAG_FILE = 1, TAG_ARCH = 5 };
    static const char vendor[] = "riscv";
    static const char arch[] = "rv32i2p0_m2p0_a2p0_f2p0_zfh1p0_zbb1p0";
    uint32_t file_bytes = 1 + 4 + 1 + sizeof arch;
    npu_put_u8(out, 'A');
    npu_put_u32(out, 4 + sizeof vendor + file_bytes);
    npu_put_bytes(out, vendor, sizeof vendor);
    npu_put_u8(out, TAG_FILE);
    npu_put_u32(out, file_bytes);
    npu_put_u8(out, TAG_ARCH);
    npu_put_bytes(out, arch, sizeof arch);
}

static Elf32_Word add_name(builder *b, const char *name)
{
    size_t offset = b->names.size;
    npu_put_bytes(&b->names, name, strlen(name) + 1);
    return (Elf32_Word)offset;
}

/* The functions that call libelf return false if it fails. */
static bool add_section(builder *b, Elf32_Shdr header, const void *bytes)
{
    elf_errno(); /* clears it */
    Elf_Scn *section = elf_newscn(b->elf);
    if (elf_errno()) /* short of memory, it may still give a section, which has no header */
        return false;
    Elf32_Shdr *stored = elf32_getshdr(section);
    Elf_Data *data = elf_newdata(section);
    if (!stored || !data)
        return false;
    *stored = header;
    stored->sh_addralign = 1;
    *data = (Elf_Data){.d_buf = (void *)bytes,
                       .d_type = ELF_T_BYTE,
                       .d_version = EV_CURRENT,
                       .d_size = header.sh_size,
                       .d_align = 1};
    return true;
}

static bool add_segment(builder *b, const npu_segment *segment, uint64_t offset, Elf32_Phdr *load)
{
    bool code = segment->kind == NPU_SEGMENT_CODE;
    bool writable = segment->kind == NPU_SEGMENT_WRITABLE;
    bool zeros = segment->data_size == 0;
    *load = (Elf32_Phdr){.p_type = PT_LOAD,
                         .p_offset = (Elf32_Off)offset,
                         .p_vaddr = (Elf32_Addr)segment->address,
                         .p_paddr = (Elf32_Addr)segment->address,
                         .p_filesz = (Elf32_Word)segment->data_size,
                         .p_memsz = (Elf32_Word)segment->size,
                         .p_flags = PF_R | (code ? PF_X : 0) | (writable ? PF_W : 0),
                         .p_align = NPU_ELF_PAGE};
    const char *name = code ? ".text" : !writable ? ".rodata" : zeros ? ".bss" : ".data";
    Elf32_Shdr header = {
        .sh_name = add_name(b, name),
        .sh_type = zeros ? SHT_NOBITS : SHT_PROGBITS,
        .sh_flags = SHF_ALLOC | (code ? SHF_EXECINSTR : 0) | (writable ? SHF_WRITE : 0),
        .sh_addr = load->p_vaddr,
        .sh_offset = load->p_offset,
        .sh_size = zeros ? load->p_memsz : load->p_filesz,
    };
    return add_section(b, header, segment->data);
}

static bool append_section(builder *b, const char *name, Elf32_Word type, const npu_writer *bytes)
{
    Elf32_Shdr header = {.sh_name = add_name(b, name), .sh_type = type};
    header.sh_offset = (Elf32_Off)b->image_bytes;
    header.sh_size = (Elf32_Word)bytes->size;
    b->image_bytes += bytes->size;
    return !bytes->failed && add_section(b, header, bytes->data);
}

static bool add_sections(builder *b)
{
    Elf32_Phdr *loads = elf32_newphdr(b->elf, b->loaded_count);
    if (b->loaded_count && !loads)
        return false;
    add_name(b, "");
    for (size_t i = 0; i < b->program->segment_count; i++) {
        const npu_segment *segment = &b->program->segments[i];
        if (!npu_in_payload(segment) && !add_segment(b, segment, b->offsets[i], loads++))
            return false;
    }
    return append_section(b, NPU_MANIFEST_SECTION, SHT_PROGBITS, &b->manifest) &&
           append_section(b, ".riscv.attributes", RISCV_ATTRIBUTES_TYPE, &b->attributes) &&
           append_section(b, ".shstrtab", SHT_STRTAB, &b->names);
}

static bool build_image(builder *b)
{
    elf_version(EV_CURRENT);
    b->elf = elf_begin(b->image_fd, ELF_C_WRITE, NULL);
    Elf32_Ehdr *header = elf32_newehdr(b->elf);
    if (!header || !add_sections(b))
        return false;
    header->e_ident[EI_DATA] = ELFDATA2LSB;
    header->e_type = ET_EXEC;
    header->e_machine = EM_RISCV;
    header->e_version = EV_CURRENT;
    header->e_flags = EF_RISCV_FLOAT_ABI_SINGLE;
    header->e_entry = b->program->entry;
    header->e_phoff = b->loaded_count ? sizeof *header : 0;
    header->e_shoff = (Elf32_Off)npu_round_up((int64_t)b->image_bytes, 4);
    header->e_shstrndx = (Elf32_Half)(b->loaded_count + 3);
    b->image_bytes = header->e_shoff + (header->e_shstrndx + 1) * sizeof(Elf32_Shdr);
    elf_flagelf(b->elf, ELF_C_SET, ELF_F_LAYOUT);
    return elf_update(b->elf, ELF_C_WRITE) == (off_t)b->image_bytes;
}

static npu_status fail_host(npu_error *err)
{
    return npu_fail(err, NPU_ERR_HOST, "cannot write the compiled model: %s", strerror(errno));
}

static npu_status write_all(int fd, const void *bytes, uint64_t size, npu_error *err)
{
    for (uint64_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return fail_host(err);
        done += written > 0 ? (uint64_t)written : 0;
    }
    return NPU_OK;
}

static npu_status write_image(const builder *b, int fd, npu_error *err)
{
    void *image = mmap(NULL, b->image_bytes, PROT_READ, MAP_SHARED, b->image_fd, 0);
    if (image == MAP_FAILED)
        return fail_host(err);
    uint64_t checksum = htole64(XXH3_64bits(image, b->image_bytes));
    npu_status status = write_all(fd, image, b->image_bytes, err);
    munmap(image, b->image_bytes);
    return status == NPU_OK ? write_all(fd, &checksum, sizeof checksum, err) : status;
}

static npu_status write_payload(const builder *b, int fd, npu_error *err)
{
    static const uint8_t zeros[NPU_ELF_PAGE];
    uint64_t position = b->image_bytes + NPU_ELF_CHECKSUM_BYTES;
    for (size_t i = 0; i < b->program->segment_count; i++) {
        const npu_segment *segment = &b->program->segments[i];
        if (!npu_in_payload(segment) || segment->data_size == 0)
            continue;
        uint64_t start = npu_payload_start(b->image_bytes) + b->offsets[i];
        for (; position < start; position += sizeof zeros)
            NPU_TRY(write_all(fd, zeros, npu_min((int64_t)(start - position), sizeof zeros), err));
        NPU_TRY(write_all(fd, segment->data, segment->data_size, err));
        position = start + segment->data_size;
    }
    return NPU_OK;
}

static npu_status write_file(builder *b, int fd, npu_error *err)
{
    NPU_TRY(place_segments(b, err));
    put_manifest(b);
    put_attributes(&b->attributes);
    if (b->loaded_count > NPU_ELF_MOST_SEGMENTS ||
        b->image_bytes + b->manifest.size + MOST_TABLE_BYTES > NPU_ELF_MOST_IMAGE_BYTES)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "apart from its weights, a compiled model can hold 2GB in %d segments",
                        NPU_ELF_MOST_SEGMENTS);
    /* libelf seeks, and the checksum needs its bytes, so it writes to memory first. */
    b->image_fd = memfd_create("gpnpu-elf", MFD_CLOEXEC);
    if (b->image_fd < 0)
        return fail_host(err);
    if (!build_image(b))
        return fail_host(err);
    NPU_TRY(write_image(b, fd, err));
    return write_payload(b, fd, err);
}

npu_status npu_elf_write(int fd, const npu_program *program, npu_error *err)
{
    builder b = {.program = program, .image_fd = -1};
    npu_status status = write_file(&b, fd, err);
    elf_end(b.elf);
    if (b.image_fd >= 0)
        close(b.image_fd);
    npu_writer_free(&b.manifest);
    npu_writer_free(&b.attributes);
    npu_writer_free(&b.names);
    npu_arena_free(&b.arena);
    return status;
}
