/* Builds the converted graph. */
#ifndef NPU_COMPILER_CONVERT_EDITOR_H
#define NPU_COMPILER_CONVERT_EDITOR_H

#include "compiler/onnx/survey.h"
#include "compiler/zoo/builder.h"

enum { NPU_LARGEST_HALF = 65504 };

typedef struct {
    npu_scope *scope;
    const npu_survey *survey;
    npu_builder builder;
    npu_names tensor_names, node_names; /* that are taken */
    int64_t opset; /* the old model's, of the default domain; the builder has the new one */
} npu_editor;

/* With the old model's inputs, outputs and opset. */
npu_editor npu_editor_open(npu_scope *scope, const npu_survey *survey);

/* STEM_SUFFIX, or another name like it that no tensor has. */
const char *npu_editor_name(npu_editor *editor, const char *stem, const char *suffix);

/* Adds an initializer that is named so, and returns the name. */
const char *npu_editor_tensor(npu_editor *editor, const char *stem, const char *suffix,
                              npu_dtype type, npu_shape shape, const void *data);

/* Adds a node named STEM_TYPE, and returns `output`. */
const char *npu_editor_node(npu_editor *editor, const char *type, const char *stem,
                            const char *const *inputs, const char *output);

/* A copy to change and then add. It is named by its label, and has room for more inputs. */
Onnx__NodeProto *npu_editor_copy(npu_editor *editor, const npu_survey_node *node);
void npu_editor_set_input(Onnx__NodeProto *copy, size_t index, const char *name);

/* Adds the copy, as one or more nodes that mean the same in the new opset (upgrade.c). `type` is
 * that of its first input. */
void npu_editor_add(npu_editor *editor, const npu_survey_node *node, Onnx__NodeProto *copy,
                    npu_dtype type);

/* A number that float16 holds about as well as it can: an epsilon does not become 0, and a bound
 * beyond its range becomes none. */
float npu_editor_fit_half(float value);

/* With only what the outputs need. npu_build_file takes it. */
npu_onnx_model *npu_editor_finish(npu_editor *editor);

#endif
