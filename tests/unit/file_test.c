#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/contents.h"
#include "base/text.h"
#include "tests/unit/run_tests.h"
#include "tests/unit/scratch.h"

static npu_error err;

static const char *contents(const char *path)
{
    return (const char *)file_bytes(path).data;
}

START_TEST(empty_files_and_pipes_are_read)
{
    enter_scratch_folder();
    ck_assert(!npu_file_write("empty", NULL, 0, &err));
    ck_assert_uint_eq(file_bytes("empty").size, 0);
    int ends[2];
    ck_assert(pipe(ends) == 0);
    ck_assert(!npu_file_write(npu_phrase_of("/dev/fd/%d", ends[1]).text, "piped", 5, &err));
    close(ends[1]);
    ck_assert_str_eq(contents(npu_phrase_of("/dev/fd/%d", ends[0]).text), "piped");
}
END_TEST

START_TEST(a_wrong_path_is_bad_input_and_a_full_disk_the_hosts_failure)
{
    enter_scratch_folder();
    npu_bytes file;
    npu_arena *arena = scratch_scope()->arena;
    ck_assert_int_eq(npu_file_map(&file, "absent", arena, &err), NPU_ERR_INVALID);
    ASSERT_HAS(err.message, "'absent'");
    ck_assert_int_eq(npu_file_map(&file, ".", arena, &err), NPU_ERR_INVALID);
    ck_assert_int_eq(npu_file_write("absent/file", "x", 1, &err), NPU_ERR_INVALID);
    ck_assert_int_eq(npu_file_write(".", "x", 1, &err), NPU_ERR_INVALID);
    ck_assert_int_eq(npu_file_write("/dev/full", "x", 1, &err), NPU_ERR_HOST);
}
END_TEST

START_TEST(a_failed_or_abandoned_write_keeps_the_old_file_and_leaves_no_other)
{
    enter_scratch_folder();
    ck_assert(!npu_file_write("file", "old", 3, &err));
    npu_output output;
    ck_assert(!npu_output_open(&output, "file", &err));
    fputs("new", output.stream);
    npu_output_abandon(&output);

    static const char large[1 << 17];
    signal(SIGXFSZ, SIG_IGN);
    ck_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 16, 1 << 16}) == 0);
    ck_assert_int_eq(npu_file_write("file", large, sizeof large, &err), NPU_ERR_HOST);
    ck_assert_str_eq(contents("file"), "old");
    ck_assert_int_eq(count_files(), 1);
}
END_TEST

START_TEST(replacing_a_file_keeps_its_link_and_mode)
{
    enter_scratch_folder();
    ck_assert(!npu_make_folder("a/b//c/", &err) && !npu_make_folder("a/b", &err));
    ck_assert(!npu_file_write("a/b/c/file", "old", 3, &err));
    ck_assert(chmod("a/b/c/file", 0600) == 0 && symlink("a/b/c/file", "link") == 0);
    ck_assert(!npu_file_write("link", "new", 3, &err));
    ck_assert_str_eq(contents("a/b/c/file"), "new");
    struct stat info;
    ck_assert(stat("a/b/c/file", &info) == 0 && (info.st_mode & 0777) == 0600);
    ck_assert_int_eq(npu_make_folder("link", &err), NPU_ERR_INVALID);
}
END_TEST

START_TEST(a_large_file_hashes_as_a_whole_and_stays_readable)
{
    enter_scratch_folder();
    npu_scope *scope = scratch_scope();
    size_t size = (65 << 20) + 3;
    uint8_t *bytes = npu_alloc(scope, size, 1);
    for (size_t i = 0; i < size; i += 4099)
        bytes[i] = (uint8_t)(i % 251);
    ck_assert(!npu_file_write("large", bytes, size, &err));
    npu_contents mapped, in_memory = {.bytes = {bytes, size}};
    ck_assert(!npu_contents_read(&mapped, "large", (npu_file_kind){0}, scope->arena, &err));
    ck_assert_uint_eq(npu_contents_hash(scope, mapped, 0), XXH3_64bits(bytes, size));
    uint64_t seeded = XXH3_64bits_withSeed(bytes, size, 7);
    ck_assert_uint_eq(npu_contents_hash(scope, in_memory, 7), seeded);
    ck_assert(memcmp(mapped.bytes.data, bytes, size) == 0);
}
END_TEST

NPU_RUN_TESTS("file", a_large_file_hashes_as_a_whole_and_stays_readable,
              empty_files_and_pipes_are_read,
              a_wrong_path_is_bad_input_and_a_full_disk_the_hosts_failure,
              a_failed_or_abandoned_write_keeps_the_old_file_and_leaves_no_other,
              replacing_a_file_keeps_its_link_and_mode)
