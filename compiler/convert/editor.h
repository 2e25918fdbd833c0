/* Builds the converted graph. */
#ifndef NPU_COMPILER_CONVERT_EDITOR_H
#define NPU_COMPILER_CONVERT_EDITOR_H

#include "compiler/graph/build.h"

enum { NPU_LARGEST_HALF = 65504 };

/* The first with scales by channel, and the first with blocks and 4-bit types. */
enum { NPU_PER_CHANNEL_OPSET = 13, NPU_BLOCKED_OPSET = 21 };

typedef struct {
    npu_scope *scope;
    const npu_graph *from;
    npu_graph *to;
    npu_names tensor_names, node_names; /* that are taken */
} npu_editor;

/* With the old graph's inputs and outputs. Its opset is raised to `opset` if it is below `least`.
 */
npu_editor npu_editor_open(const npu_graph *graph, int64_t least, int64_t opset);

/* STEM_SUFFIX, or another name like it that no tensor has. */
const char *npu_editor_name(npu_editor *editor, const char *stem, const char *suffix);

/* Adds a weight that is named so, and returns the name. */
const char *npu_editor_tensor(npu_editor *editor, const char *stem, const char *suffix,
                              npu_dtype type, npu_shape shape, const void *data);

/* One whose elements are made when they are needed. Returns `name`. */
const char *npu_editor_constant(npu_editor *editor, const char *name, npu_shape shape,
                                npu_ir_constant *elements);

/* Adds a node named STEM_TYPE, and returns `output`. */
const char *npu_editor_node(npu_editor *editor, const char *type, const char *stem,
                            const char *const *inputs, const char *output);

/* These name their result too, as STEM_SUFFIX and after its type. */
const char *npu_editor_step(npu_editor *editor, const char *type, const char *stem,
                            const char *suffix, const char *const *inputs);
const char *npu_editor_cast(npu_editor *editor, const char *stem, const char *input,
                            npu_dtype type);

/* For what changes the graph but shows in no name or small tensor. */
void npu_editor_hash(const npu_editor *editor, const void *bytes, size_t size);

/* A copy to change and then add. It is named by its label, and its tensors are absent. */
npu_node *npu_editor_copy(npu_editor *editor, const npu_node *node);
void npu_editor_set_input(npu_node *copy, size_t index, const char *name);

/* Adds the copy, as one or more nodes that mean the same in the new opset (upgrade.c). `type` is
 * that of its first input. */
void npu_editor_add(npu_editor *editor, const npu_node *node, npu_node *copy, npu_dtype type);

/* A number that float16 holds about as well as it can: an epsilon does not become 0, and a bound
 * beyond its range becomes none. */
float npu_editor_fit_half(float value);

/* In order, with only what the outputs need, and with a hash of its own. */
npu_graph *npu_editor_finish(npu_editor *editor);

#endif
