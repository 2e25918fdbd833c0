/* Built-in models: well-known networks with seeded weights, built in code as ONNX. */
#ifndef NPU_COMPILER_ZOO_ZOO_H
#define NPU_COMPILER_ZOO_ZOO_H

#include "compiler/onnx/import.h"

typedef struct {
    const char *name; /* without "zoo:" */
    const char *description;
} npu_zoo_entry;

/* NULL past the last. */
const npu_zoo_entry *npu_zoo_at(size_t index);

/* As npu_onnx_open, ready for npu_onnx_import. No weight is generated until its bytes are asked
 * for. The name may go on with sizes, as in "bert-base:tokens=64:layers=2". An unknown name throws,
 * with the names that would work. */
npu_onnx_model *npu_zoo_open(npu_scope *scope, const char *name);

/* The bytes of an ONNX file of the same graph and weights, in the scope's arena. */
const void *npu_zoo_serialize(npu_scope *scope, const char *name, size_t *size);

#endif
