/* The weights that lie beside a config.json. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_CHECKPOINT_H
#define NPU_COMPILER_FRONTEND_LLAMA_CHECKPOINT_H

#include "base/names.h"
#include "base/text.h"
#include "compiler/frontend/llama/safetensors.h"

/* A zeroed one has no weights. */
typedef struct {
    const char *path;      /* of the file or the index; NULL if there are no weights */
    npu_names tensors;     /* of npu_safetensor */
    npu_string_list files; /* all that it is made of */
    /* Of the files' headers and times and a sample of their bytes: to read them takes minutes. */
    uint64_t hash;
    const char *obstacle; /* why the weights that are there cannot be read, or NULL */
} npu_checkpoint;

/* Maps the files for as long as the arena lasts. `folder` is empty, or ends with a slash. Weights
 * of another format count only if their name starts with `prefix`. */
npu_checkpoint npu_checkpoint_open(npu_scope *scope, const char *folder, const char *prefix);

/* Adds the tensors of one file. */
void npu_checkpoint_add(npu_scope *scope, npu_checkpoint *checkpoint, const char *path,
                        npu_bytes file);

#endif
