/* A folder of its own, and a scope, for a test. Check runs each test in a fresh process. */
#ifndef NPU_TESTS_SCRATCH_H
#define NPU_TESTS_SCRATCH_H

#include <check.h>
#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scope.h"

#define ASSERT_HAS(text, words)                                                                    \
    ck_assert_msg(strstr(text, words), "no '%s' in: %.900s", words, text)
#define ASSERT_LACKS(text, words)                                                                  \
    ck_assert_msg(!strstr(text, words), "'%s' in: %.900s", words, text)

static char scratch_folder[] = "/tmp/gpnpu-test-XXXXXX";

static inline int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *at)
{
    (void)info, (void)kind, (void)at;
    return remove(path);
}

static inline void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void enter_scratch_folder(void)
{
    ck_assert(mkdtemp(scratch_folder) && chdir(scratch_folder) == 0);
    atexit(remove_scratch_folder);
}

static inline int count_files(void)
{
    DIR *folder = opendir(".");
    int count = 0;
    while (folder && readdir(folder))
        count++;
    ck_assert(folder && closedir(folder) == 0);
    return count - 2;
}

/* For calls that are not expected to throw: one that does crashes the test. */
static inline npu_scope *scratch_scope(void)
{
    static npu_arena arena;
    static npu_error err;
    static npu_scope scope = {.arena = &arena, .err = &err};
    return &scope;
}

static inline npu_bytes file_bytes(const char *path)
{
    npu_scope *scope = scratch_scope();
    npu_bytes file;
    ck_assert_msg(!npu_file_map(&file, path, scope->arena, scope->err), "%s", scope->err->message);
    char *copy = npu_alloc(scope, file.size + 1, 1);
    return (npu_bytes){memcpy(copy, file.data, file.size), file.size};
}

#endif
