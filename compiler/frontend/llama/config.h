/* What a Hugging Face config.json says, as versions 4 and 5 of transformers write it. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_CONFIG_H
#define NPU_COMPILER_FRONTEND_LLAMA_CONFIG_H

#include "base/json.h"
#include "compiler/frontend/llama/llama.h"

/* Throws for an architecture or a field that is not implemented. */
npu_llama npu_config_llama(npu_scope *scope, const cJSON *config);

/* The end tokens of a config.json or generation_config.json, with commas; NULL if it has none. */
const char *npu_config_end_tokens(npu_scope *scope, const cJSON *config);

#endif
