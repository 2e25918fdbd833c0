#include "object/elf.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "hw/program_info.h"
#include "object/elf_layout.h"
#include "object/object.h"
#include "object/program_codec.h"

typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t image_bytes;
    npu_reader manifest;
    uint32_t version;
} model_file;

static npu_status require_size(const model_file *file, uint64_t size, npu_error *err)
{
    if (size <= file->size)
        return NPU_OK;
    return npu_fail(err, NPU_ERR_INVALID,
                    "the ELF file is truncated: it has %zu bytes, and needs at least %" PRIu64,
                    file->size, size);
}

static npu_status fail_damaged(npu_error *err, const char *what)
{
    return npu_fail(err, NPU_ERR_INVALID, "the compiled model is damaged (%s); compile it again",
                    what);
}

static npu_status read_header(model_file *file, uint32_t *entry, npu_error *err)
{
    if (!npu_is_elf(file->bytes, file->size))
        return npu_fail(err, NPU_ERR_INVALID,
                        "not an ELF file; expected a model that 'gpnpu compile' wrote");
    Elf32_Ehdr header;
    NPU_TRY(require_size(file, sizeof header, err));
    memcpy(&header, file->bytes, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS32 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        header.e_machine != EM_RISCV)
        return npu_fail(err, NPU_ERR_INVALID,
                        "a %d-bit ELF file for machine %u; expected a model that 'gpnpu compile' "
                        "wrote, which is 32-bit little-endian RISC-V (%d)",
                        header.e_ident[EI_CLASS] == ELFCLASS32 ? 32 : 64, header.e_machine,
                        EM_RISCV);
    if (header.e_shoff % sizeof(Elf32_Word))
        return fail_damaged(err, "its section headers are misaligned");
    *entry = header.e_entry;
    file->image_bytes = header.e_shoff + (uint64_t)header.e_shnum * sizeof(Elf32_Shdr);
    NPU_TRY(require_size(file, file->image_bytes, err));
    if (file->image_bytes > NPU_ELF_MOST_IMAGE_BYTES)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "apart from its weights it has %" PRIu64 " bytes; the limit is 2GB",
                        file->image_bytes);
    return NPU_OK;
}

static void take_manifest(npu_scope *scope, void *user)
{
    model_file *file = user;
    npu_object object = npu_object_read(scope, file->bytes, file->image_bytes, "the image");
    const npu_section *section = npu_object_section(&object, NPU_MANIFEST_SECTION);
    if (section && section->data)
        file->manifest = npu_reader_of(section->data, section->header.sh_size);
}

static npu_status find_manifest(model_file *file, npu_arena *arena, npu_error *err)
{
    if (npu_scope_run(arena, err, take_manifest, file) == NPU_ERR_HOST)
        return NPU_ERR_HOST;
    if (!file->manifest.next)
        return npu_fail(err, NPU_ERR_INVALID,
                        "a RISC-V ELF file without a readable " NPU_MANIFEST_SECTION
                        " section; expected a model that 'gpnpu compile' wrote");
    return NPU_OK;
}

static npu_status check_integrity(model_file *file, npu_error *err)
{
    uint32_t version = file->version = npu_get_u32(&file->manifest);
    if (version > NPU_ELF_VERSION)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "the compiled model has format version %u, and this gpnpu reads up to %d; "
                        "use a newer gpnpu, or compile it again",
                        version, NPU_ELF_VERSION);
    NPU_TRY(require_size(file, file->image_bytes + NPU_ELF_CHECKSUM_BYTES, err));
    npu_reader checksum = npu_reader_of(file->bytes + file->image_bytes, NPU_ELF_CHECKSUM_BYTES);
    if (npu_get_u64(&checksum) != XXH3_64bits(file->bytes, file->image_bytes))
        return fail_damaged(err, "its checksum is wrong");
    return version ? NPU_OK : fail_damaged(err, "its format version is 0");
}

static npu_status read_segment(model_file *file, npu_segment *segment, uint64_t lowest,
                               npu_error *err)
{
    npu_reader *in = &file->manifest;
    *segment = npu_segment_read(in, lowest);
    uint64_t offset = npu_get_bounded(in, INT64_MAX);
    if (in->failed)
        return fail_damaged(err, "a segment is malformed");
    if (segment->data_size == 0)
        return NPU_OK;
    if (npu_in_payload(segment))
        offset += npu_payload_start(file->image_bytes);
    else if (offset + segment->data_size > file->image_bytes)
        return fail_damaged(err, "a segment lies outside the image");
    NPU_TRY(require_size(file, offset + segment->data_size, err));
    segment->data = file->bytes + offset;
    return NPU_OK;
}

static npu_status read_weight_checks(npu_reader *in, npu_program *program, npu_arena *arena,
                                     npu_error *err)
{
    uint64_t *checksums = npu_arena_alloc(arena, program->segment_count + 1, sizeof *checksums);
    bool *decides = npu_arena_alloc(arena, program->segment_count + 1, sizeof *decides);
    if (!checksums || !decides)
        return npu_fail_memory(err);
    program->weight_checksums = checksums;
    program->deciding_weights = decides;
    for (size_t i = 0; i < program->segment_count; i++) {
        if (program->segments[i].kind != NPU_SEGMENT_WEIGHTS)
            continue;
        *checksums++ = npu_get_u64(in);
        *decides++ = npu_get_u8(in);
    }
    return NPU_OK;
}

static npu_status read_manifest(model_file *file, npu_program *program, npu_arena *arena,
                                npu_error *err)
{
    npu_reader *in = &file->manifest;
    program->prefetch = npu_get_u32(in) & NPU_ELF_PREFETCH;
    NPU_TRY(npu_program_info_read(&program->info, in, arena, err));
    program->segments = npu_get_array(in, &program->segment_count, sizeof(npu_segment), arena);
    uint64_t lowest = 0;
    for (size_t i = 0; i < program->segment_count; i++) {
        NPU_TRY(read_segment(file, &program->segments[i], lowest, err));
        lowest = program->segments[i].address + program->segments[i].size;
    }
    npu_ports_read(in, program, arena);
    npu_reader ir = npu_get_blob(in);
    program->ir = ir.left ? ir.next : NULL;
    program->ir_size = ir.left;
    npu_port_values_read(in, program, arena);
    if (file->version >= 2) {
        program->traps = npu_trap_table_read(in, arena);
        NPU_TRY(read_weight_checks(in, program, arena, err));
        npu_port_forms_read(in, program);
    }
    if (in->out_of_memory)
        return npu_fail_memory(err);
    return in->failed ? fail_damaged(err, "its manifest is malformed") : NPU_OK;
}

npu_status npu_elf_read(npu_program *program, const void *bytes, size_t size, npu_arena *arena,
                        npu_error *err)
{
    *program = (npu_program){0};
    model_file file = {.bytes = bytes, .size = size};
    NPU_TRY(read_header(&file, &program->entry, err));
    NPU_TRY(find_manifest(&file, arena, err));
    NPU_TRY(check_integrity(&file, err));
    return read_manifest(&file, program, arena, err);
}

npu_status npu_elf_check_weights(const npu_program *program, const bool *wanted, npu_error *err)
{
    size_t weight = 0;
    for (size_t i = 0; program->weight_checksums && i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        if (segment->kind != NPU_SEGMENT_WEIGHTS)
            continue;
        if ((!wanted || wanted[weight]) &&
            XXH3_64bits(segment->data, segment->data_size) != program->weight_checksums[weight])
            return fail_damaged(err, "the checksum of its weights is wrong");
        weight++;
    }
    return NPU_OK;
}
