/* Builds device code with stock clang and lld. A file's name reaches them as an argument. */
#ifndef NPU_TOOLCHAIN_TOOLCHAIN_H
#define NPU_TOOLCHAIN_TOOLCHAIN_H

#include "base/console.h"
#include "base/text.h"
#include "guard/sources.h"
#include "toolchain/process.h"

typedef enum {
    NPU_SOURCE_NONE, /* an object or an archive */
    NPU_SOURCE_C,
    NPU_SOURCE_OPENCL,
    NPU_SOURCE_ASSEMBLY,
    NPU_SOURCE_ASSEMBLY_WITH_CPP,
} npu_language;

/* By the extension: .c, .cl, .s or .S. */
npu_language npu_language_of(const char *path);

/* It lasts as long as its scope's arena, and so do the files that it makes. */
typedef struct {
    npu_scope *scope;
    npu_words compile_flags, link_flags; /* the caller's, which follow the defaults */
    bool no_library;                     /* link no start-up code and no run-time library */
    bool is_launched;                    /* what is linked never starts at `_start` */
    /* Takes what the tools print. Without it, that is put in the message of a failure. */
    npu_console console;

    const char *clang, *scratch, *device;
    unsigned files_made;
} npu_toolchain;

/* Throws if there is no clang. */
npu_toolchain *npu_toolchain_open(npu_scope *scope);

/* A new path in the scratch folder, which ends with `suffix`. */
const char *npu_toolchain_path(npu_toolchain *tools, const char *suffix);

/* Each gives the path of what it made. A source that does not build is NPU_ERR_INVALID. */
const char *npu_toolchain_preprocess(npu_toolchain *tools, const char *source,
                                     npu_language language);
const char *npu_toolchain_assembly(npu_toolchain *tools, const char *source, npu_language language);
const char *npu_toolchain_object(npu_toolchain *tools, const char *source, npu_language language);

/* Adds the files that the sources have included so far. */
void npu_toolchain_add_headers(const npu_toolchain *tools, npu_sources *sources);

/* Throws "cannot DOING" if the tool fails. */
void npu_toolchain_run(npu_toolchain *tools, const npu_words *command, const char *doing);

#endif
