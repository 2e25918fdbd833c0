/* A Hugging Face config.json as a model. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_READ_H
#define NPU_COMPILER_FRONTEND_LLAMA_READ_H

#include "compiler/graph/graph.h"

/* The config.json in `path`, if that is a folder with one; else `path`. */
const char *npu_config_path(npu_scope *scope, const char *path);

/* Whether a file starts as a JSON object does. No ONNX or TFLite file does. */
bool npu_may_be_config(npu_bytes head);

/* `path` is where its weights and generation_config.json are looked for, or NULL for nowhere. */
npu_graph *npu_config_read(npu_scope *scope, const char *path, npu_bytes file);

#endif
