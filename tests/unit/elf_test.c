/* Compiled models as files and as listings. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "isa/descriptor.h"
#include "isa/descriptor_codec.h"
#include "object/elf.h"
#include "object/elf_layout.h"
#include "object/listing.h"
#include "tests/unit/guest.h"
#include "tests/unit/run_tests.h"

enum { WEIGHT_BYTES = 3 * NPU_ELF_PAGE + 1 };

static const uint32_t code[] = {0x00100513, 0x05d00893, 0x00000073};
static const uint8_t weights[WEIGHT_BYTES] = {1, 2, 3, [WEIGHT_BYTES - 1] = 4};
static npu_segment segments[] = {
    {NPU_SEGMENT_CODE, NPU_TEXT_BASE, sizeof code, code, sizeof code},
    {NPU_SEGMENT_WRITABLE, 0x20013, 100, "abc", 3},
    {NPU_SEGMENT_WRITABLE, NPU_TENSOR_BASE, 5ULL << 30, NULL, 0},
    {NPU_SEGMENT_WEIGHTS, NPU_WEIGHT_BASE, WEIGHT_BYTES, weights, WEIGHT_BYTES},
    {NPU_SEGMENT_WEIGHTS, NPU_WEIGHT_BASE + (6ULL << 30) + 4, 5, weights, 5},
};
static const npu_port ports[] = {
    {"tokens", NPU_I64, NPU_I32, {2, {1, 128}}, .address = NPU_TENSOR_BASE},
    {"score\n\x1b[2J", NPU_F32, NPU_F32, {0, {0}}, .address = NPU_TENSOR_BASE + 512},
};

static npu_program sample(void)
{
    guest *g = guest_new(16);
    npu_program program = g->program;
    guest_free(g);
    program.segments = segments;
    program.segment_count = NPU_COUNT(segments);
    program.inputs = &ports[0];
    program.outputs = &ports[1];
    program.input_count = program.output_count = 1;
    program.prefetch = true;
    program.ir = "the IR";
    program.ir_size = 6;
    return program;
}

typedef struct {
    uint8_t *bytes;
    size_t size, image_bytes, manifest_at;
} sample_file;

static sample_file write_sample(void)
{
    npu_program program = sample();
    npu_error err;
    int fd = memfd_create("sample", 0);
    ck_assert_msg(npu_elf_write(fd, &program, &err) == NPU_OK, "%s", err.message);
    sample_file file = {.size = (size_t)lseek(fd, 0, SEEK_END)};
    file.bytes = mmap(NULL, file.size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    close(fd);
    const uint32_t *words = (const uint32_t *)file.bytes;
    /* e_shoff, e_shnum, and the sh_offset of the section after the two loaded ones. */
    file.image_bytes = words[8] + (words[12] & 0xffff) * 40;
    file.manifest_at = words[words[8] / 4 + 3 * 10 + 4];
    return file;
}

static npu_status read_status(const uint8_t *bytes, size_t size, npu_error *err)
{
    npu_arena arena = {0};
    npu_program program;
    npu_status status = npu_elf_read(&program, bytes, size, &arena, err);
    for (size_t i = 0; status == NPU_OK && i < program.segment_count; i++) {
        const uint8_t *data = program.segments[i].data;
        if (data && (data < bytes || program.segments[i].data_size > (size_t)(bytes + size - data)))
            ck_abort_msg("segment %zu lies outside the file", i);
    }
    npu_arena_free(&arena);
    return status;
}

static void expect_refusal(const uint8_t *bytes, size_t size, npu_status status, const char *words)
{
    npu_error err = {0};
    if (read_status(bytes, size, &err) != status || !strstr(err.message, words))
        ck_abort_msg("%zu bytes gave '%s', not '%s'", size, err.message, words);
}

static void expect_same_port(const npu_port *a, const npu_port *b)
{
    ck_assert_str_eq(a->name, b->name);
    ck_assert(a->type == b->type && a->device_type == b->device_type && a->address == b->address);
    ck_assert_int_eq(a->shape.rank, b->shape.rank);
    ck_assert_mem_eq(a->shape.dims, b->shape.dims, sizeof a->shape.dims);
}

START_TEST(a_program_reads_back_whole_without_touching_its_weights)
{
    sample_file file = write_sample();
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t guarded = npu_round_up((int64_t)npu_payload_start(file.image_bytes), (int64_t)page);
    ck_assert_int_eq(mprotect(file.bytes, file.size, PROT_READ), 0);
    if (guarded < file.size)
        ck_assert_int_eq(mprotect(file.bytes + guarded, file.size - guarded, PROT_NONE), 0);
    npu_arena arena = {0};
    npu_program read;
    npu_error err;
    ck_assert_msg(npu_elf_read(&read, file.bytes, file.size, &arena, &err) == NPU_OK, "%s",
                  err.message);
    mprotect(file.bytes, file.size, PROT_READ);
    ck_assert(read.entry == NPU_TEXT_BASE && read.prefetch && read.ir_size == 6);
    ck_assert_mem_eq(read.ir, "the IR", 6);
    ck_assert_int_eq(read.info.hw.structure.array_size, 16);
    ck_assert_str_eq(read.info.regions[1].name, "layer");
    ck_assert(read.input_count == 1 && read.output_count == 1);
    expect_same_port(read.inputs, &ports[0]);
    expect_same_port(read.outputs, &ports[1]);
    ck_assert_uint_eq(read.segment_count, NPU_COUNT(segments));
    for (size_t i = 0; i < NPU_COUNT(segments); i++) {
        const npu_segment *a = &read.segments[i];
        const npu_segment *b = &segments[i];
        ck_assert(a->kind == b->kind && a->address == b->address && a->size == b->size);
        ck_assert_uint_eq(a->data_size, b->data_size);
        ck_assert(!a->data_size || (memcmp(a->data, b->data, a->data_size) == 0 &&
                                    (uintptr_t)a->data % 64 == a->address % 64));
    }
    npu_arena_free(&arena);
}
END_TEST

START_TEST(foreign_truncated_and_newer_files_are_told_apart)
{
    sample_file file = write_sample();
    expect_refusal((const uint8_t *)"PK\3\4 an archive", 15, NPU_ERR_INVALID, "not an ELF file");
    for (size_t size = 4; size < file.size; size++)
        expect_refusal(file.bytes, size, NPU_ERR_INVALID, "truncated");
    file.bytes[file.manifest_at] = 3;
    expect_refusal(file.bytes, file.size, NPU_ERR_UNSUPPORTED, "format version 3");
    *(char *)memmem(file.bytes, file.size, NPU_MANIFEST_SECTION, 6) = '_';
    expect_refusal(file.bytes, file.size, NPU_ERR_INVALID, "without a readable .gpnpu section");
    file.bytes[32]++;
    expect_refusal(file.bytes, file.size, NPU_ERR_INVALID, "misaligned");
    file.bytes[18] = 62;
    expect_refusal(file.bytes, file.size, NPU_ERR_INVALID, "for machine 62");
}
END_TEST

START_TEST(damage_anywhere_in_the_image_is_refused)
{
    sample_file file = write_sample();
    npu_error err;
    for (size_t at = 0; at < file.image_bytes + NPU_ELF_CHECKSUM_BYTES; at++) {
        file.bytes[at] ^= 1 << at % 8;
        if (read_status(file.bytes, file.size, &err) == NPU_OK)
            ck_abort_msg("damage at byte %zu went unnoticed", at);
        file.bytes[at] ^= 1 << at % 8;
    }
}
END_TEST

START_TEST(a_wrong_manifest_with_a_right_checksum_stays_within_the_file)
{
    sample_file file = write_sample();
    npu_error err;
    uint64_t seed = 1;
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        size_t at = file.manifest_at + guest_random(&seed) % (file.image_bytes - file.manifest_at);
        uint8_t original = file.bytes[at];
        file.bytes[at] = (uint8_t)guest_random(&seed);
        uint64_t checksum = XXH3_64bits(file.bytes, file.image_bytes);
        memcpy(file.bytes + file.image_bytes, &checksum, sizeof checksum);
        refused += read_status(file.bytes, file.size, &err) != NPU_OK;
        file.bytes[at] = original;
    }
    ck_assert(refused > 0 && refused < 20000);
}
END_TEST

START_TEST(a_full_disk_is_the_hosts_failure)
{
    npu_program program = sample();
    npu_error err;
    int fd = open("/dev/full", O_WRONLY);
    ck_assert_int_eq(npu_elf_write(fd, &program, &err), NPU_ERR_HOST);
    close(fd);
}
END_TEST

static char *listing_of(const npu_program *program)
{
    char *text = NULL;
    size_t size = 0;
    npu_error err;
    FILE *out = open_memstream(&text, &size);
    ck_assert_int_eq(npu_listing_write(out, program, &err), NPU_OK);
    fclose(out);
    return text;
}

START_TEST(a_listing_keeps_names_inside_their_comments)
{
    npu_program program = sample();
    char *text = listing_of(&program);
    ck_assert_ptr_nonnull(strstr(text, "int64[1x128] tokens\n"));
    ck_assert_ptr_nonnull(strstr(text, "float32[] score\\x0a\\x1b[2J\n"));
    ck_assert_ptr_nonnull(strstr(text, "# 00010004: 05d00893\n"));
    free(text);
}
END_TEST

START_TEST(a_listing_decodes_a_descriptor_only_where_its_address_is_certain)
{
    guest *g = guest_new(4);
    npu_dma_encode(g->constants, &(npu_dma_descriptor){.run_bytes = 77, .count = {1, 1, 1}});
    guest_set(g, 1, 1);
    EMIT(g, REGION, .rs1 = 1);
    guest_set(g, 2, NPU_DESCRIPTOR_BASE);
    guest_set(g, 3, NPU_DESCRIPTOR_BASE);
    size_t loop = g->size;
    EMIT(g, DMA_LOAD, .rs1 = 2);
    EMIT(g, DMA_STORE, .rs1 = 3);
    guest_repeat(g, loop, 3, 64, 4);
    EMIT(g, BEQ, .rs1 = 5, .imm = 12);
    guest_set(g, 3, NPU_DESCRIPTOR_BASE);
    EMIT(g, DMA_STORE, .rs1 = 3);
    g->code[g->size++] = 0;
    char *text = listing_of(guest_program(g));
    ck_assert_ptr_nonnull(strstr(text, "# region 1: layer\n    region ra"));
    const char *decoded = strstr(text, "run_bytes=77 region=0\n    dma.store gp");
    ck_assert_ptr_nonnull(decoded);
    ck_assert_ptr_null(strstr(decoded + 1, "run_bytes"));
    ck_assert_ptr_nonnull(strstr(text, "    .word 0x00000000\n"));
    free(text);
    guest_free(g);
}
END_TEST

NPU_RUN_TESTS("elf", a_program_reads_back_whole_without_touching_its_weights,
              foreign_truncated_and_newer_files_are_told_apart,
              damage_anywhere_in_the_image_is_refused,
              a_wrong_manifest_with_a_right_checksum_stays_within_the_file,
              a_full_disk_is_the_hosts_failure, a_listing_keeps_names_inside_their_comments,
              a_listing_decodes_a_descriptor_only_where_its_address_is_certain)
