/* Finding and running other programs, with no shell. */
#ifndef NPU_TOOLCHAIN_PROCESS_H
#define NPU_TOOLCHAIN_PROCESS_H

#include "base/file.h"
#include "base/scope.h"

typedef NPU_VEC(const char *) npu_words;

void npu_words_add(npu_scope *scope, npu_words *words, const char *const *more, size_t count);
bool npu_words_have(const npu_words *words, const char *word);

#define NPU_WORDS(scope, words, ...)                                                               \
    npu_words_add(scope, words, (const char *const[]){__VA_ARGS__},                                \
                  sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))

/* The path as a word that a tool takes neither for an option nor for a file of options. */
const char *npu_path_word(npu_scope *scope, const char *path);

/* The program that `variable` names, or else `name` on the PATH, or NULL. */
const char *npu_find_program(npu_scope *scope, const char *name, const char *variable);

/* The same for one of LLVM's, which may also be the newest `name-VERSION`. Throws if there is none,
 * naming the Debian package. */
const char *npu_find_tool(npu_scope *scope, const char *name, const char *variable,
                          const char *package);

typedef struct {
    int status; /* as a shell gives it */
    npu_bytes output, errors;
} npu_process_result;

/* Runs it to its end, with no input. */
npu_process_result npu_process_run(npu_scope *scope, const npu_words *command);

/* The same, calling `follow` many times a second. That ends the program by returning false. */
typedef bool npu_process_follower(void *user, int64_t elapsed_ms);
npu_process_result npu_process_follow(npu_scope *scope, const npu_words *command,
                                      npu_process_follower *follow, void *user);

/* Removes the folder at that path, with all in it. */
void npu_remove_folder(void *path);

/* A new private folder, which is removed with all in it when the arena is freed. */
const char *npu_scratch_folder(npu_scope *scope);

#endif
