/* Builds an ONNX model in memory. Values are known by their names, and strings are borrowed. */
#ifndef NPU_COMPILER_ZOO_BUILDER_H
#define NPU_COMPILER_ZOO_BUILDER_H

#include "compiler/onnx/import.h"

/* Start with `npu_builder builder = {.scope = scope}`. */
typedef struct {
    npu_scope *scope;
    int64_t opset; /* 0 for 17 */
    uint64_t seeds_used;
    NPU_VEC(Onnx__NodeProto *) nodes;
    NPU_VEC(Onnx__TensorProto *) initializers;
    NPU_VEC(Onnx__ValueInfoProto *) inputs, outputs;
} npu_builder;

#define NPU_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `inputs` is from NPU_NAMES. */
void npu_build_node(npu_builder *builder, const char *op_type, const char *name,
                    const char *const *inputs, const char *output);

/* Attributes of the latest node. The list is `count` times one value. */
void npu_build_int(npu_builder *builder, const char *name, int64_t value);
void npu_build_ints(npu_builder *builder, const char *name, int64_t value, size_t count);
void npu_build_list(npu_builder *builder, const char *name, npu_shape values);

void npu_build_text(npu_builder *builder, const char *name, const char *value);
void npu_build_float(npu_builder *builder, const char *name, float value);

/* One whose value the caller fills in. */
Onnx__AttributeProto *npu_build_attribute(npu_builder *builder, const char *name,
                                          Onnx__AttributeProto__AttributeType type);

/* Initializers, which return their name. The first copies `data`, or is zero if that is NULL. The
 * second is uniform in [low, high], and is not generated until it is needed. */
const char *npu_build_tensor(npu_builder *builder, const char *name, npu_dtype type,
                             npu_shape shape, const void *data);
const char *npu_build_seeded(npu_builder *builder, const char *name, npu_dtype type,
                             npu_shape shape, double low, double high);

/* Of any other constant, whose bytes are not made until they are needed either. */
const char *npu_build_constant(npu_builder *builder, const char *name, npu_shape shape,
                               npu_ir_constant *constant);

/* A dimension that is NPU_ONNX_SYMBOLIC is the batch. */
void npu_build_input(npu_builder *builder, const char *name, npu_dtype type, npu_shape shape);
void npu_build_output(npu_builder *builder, const char *name, npu_dtype type, npu_shape shape);

/* An output whose type and shape are left to the importer. */
void npu_build_result(npu_builder *builder, const char *name);

npu_onnx_model *npu_build_model(npu_builder *builder, const char *name, const char *description);

/* Generates the seeded initializers of a built model, and gives the bytes of its file. */
const void *npu_build_file(npu_scope *scope, npu_onnx_model *model, size_t *size);

#endif
