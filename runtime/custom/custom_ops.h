/* The file that binds nodes to users' kernels. */
#ifndef NPU_RUNTIME_CUSTOM_CUSTOM_OPS_H
#define NPU_RUNTIME_CUSTOM_CUSTOM_OPS_H

#include "compiler/custom/custom_ops.h"
#include "guard/sources.h"

/* Reads a JSON file, builds its kernels, and appends all of its ops or none. */
void npu_custom_ops_load(npu_scope *scope, npu_custom_ops *all, const char *path,
                         npu_sources *sources);

/* Appends a claim for each of "NODE,NODE=OP". */
void npu_custom_ops_claim(npu_scope *scope, npu_custom_ops *all, const char *nodes);

#endif
