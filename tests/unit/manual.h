/* Checks the tables of the manual that are generated from the code. */
#ifndef NPU_TESTS_MANUAL_H
#define NPU_TESTS_MANUAL_H

#include <check.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

static inline void assert_page_ends_with(const char *page, void (*print)(FILE *),
                                         const char *program)
{
    char *table = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&table, &size);
    print(out);
    fclose(out);
    npu_arena arena = {0};
    npu_bytes manual;
    npu_error err;
    const char *sources = getenv("srcdir"); /* set by 'make check' */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", sources ? sources : ".", page);
    ck_assert_msg(npu_file_map(&manual, path, &arena, &err) == NPU_OK, "%s", err.message);
    ck_assert_msg(manual.size > size && memcmp(manual.data + manual.size - size, table, size) == 0,
                  "%s must end with the output of 'tests/unit/%s --table'", page, program);
    npu_arena_free(&arena);
    free(table);
}

#endif
