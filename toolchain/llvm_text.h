/* Reading the little of LLVM's IR text that clang makes for kernels' parameters and variables. */
#ifndef NPU_TOOLCHAIN_LLVM_TEXT_H
#define NPU_TOOLCHAIN_LLVM_TEXT_H

#include "toolchain/process.h"

typedef struct {
    npu_scope *scope;
    const char *text;   /* the whole module */
    const char *source; /* for messages */
} npu_llvm_module;

typedef struct {
    int64_t size, align; /* on the device; the size stops at 2^32 */
    const char *end;     /* of its text */
} npu_llvm_type;

/* Throws for IR that is not as expected. */
_Noreturn void npu_llvm_refuse(const npu_llvm_module *module, const char *at);

/* What follows the first `part` of a line; NULL if it has none. */
const char *npu_llvm_after(const char *line, const char *part);

npu_llvm_type npu_llvm_read_type(const npu_llvm_module *module, const char *at);

/* The name after the '@' at `at`, with its quotes if it has any. */
const char *npu_llvm_name(const npu_llvm_module *module, const char *at);

/* The items between the bracket at `open` and its match. Sets *end past that, unless it is NULL. */
npu_words npu_llvm_items(const npu_llvm_module *module, const char *open, const char **end);

/* The values of the metadata `key` of a line, bare: "x", "16". None if it has no such key. */
npu_words npu_llvm_metadata(const npu_llvm_module *module, const char *line, const char *key);

#endif
