/* The inputs and attributes of the node being lowered. */
#ifndef NPU_COMPILER_ONNX_NODE_H
#define NPU_COMPILER_ONNX_NODE_H

#include "compiler/onnx/operator.h"
#include "compiler/onnx/value.h"

/* Throws if it is absent. */
npu_value *npu_node_input(npu_lowering *l, int index);
/* Throws unless it also has that type. */
npu_value *npu_node_input_like(npu_lowering *l, int index, npu_dtype type);
/* A float scale or bias, which must broadcast to `shape`. Its first axis falls on `axis`, unless
 * that is NPU_IR_NONE. */
npu_value *npu_node_parameter(npu_lowering *l, int index, const npu_shape *shape, int axis);
/* NULL if it is absent. */
npu_value *npu_node_optional(const npu_lowering *l, int index);
/* For an output after the first, which the node may lack. */
void npu_node_set_output(npu_lowering *l, int index, npu_value *value);

/* Throws unless the value's rank is in [least, most]. `what` names it. */
void npu_node_need_rank(npu_lowering *l, const npu_value *value, const char *what, int least,
                        int most);

/* Throws unless the value has that shape. */
void npu_node_need_shape(npu_lowering *l, const npu_value *value, const char *what,
                         const npu_shape *shape);

/* Checks an axis, and counts a negative one from the end. */
int npu_node_axis(npu_lowering *l, int64_t axis, int rank);

typedef struct {
    const int64_t *items; /* NULL if absent */
    int64_t count;
} npu_ints;

/* A bit for each axis. Throws for a repeated one. */
unsigned npu_node_axes(npu_lowering *l, npu_ints axes, int rank);

/* A list that is an attribute in early opsets and a constant input in later ones. */
npu_ints npu_node_ints(npu_lowering *l, const char *attribute, int input);
/* The same, but throws if it is absent. */
npu_ints npu_node_need_ints(npu_lowering *l, const char *attribute, int input);
/* An input that lists dimensions, which are not yet checked. */
npu_shape npu_node_shape(npu_lowering *l, int input);
/* An input of one element that must be known when compiling. */
int64_t npu_node_int(npu_lowering *l, int input, const char *name);
double npu_node_real(npu_lowering *l, int input, const char *name);

/* NULL if absent. Throws if it has another type. */
const Onnx__AttributeProto *npu_attr_find(npu_lowering *l, const char *name,
                                          Onnx__AttributeProto__AttributeType type);
#define NPU_ATTR(l, name, TYPE)                                                                    \
    npu_attr_find(l, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##TYPE)

int64_t npu_attr_int(npu_lowering *l, const char *name, int64_t fallback);
float npu_attr_float(npu_lowering *l, const char *name, float fallback);
npu_ints npu_attr_ints(npu_lowering *l, const char *name);
/* The place of a string among `choices`, which spaces separate. The first is the default. */
int npu_attr_choice(npu_lowering *l, const char *name, const char *choices);

/* The same for any word. NPU_IR_NONE if it is not there. */
int npu_word_index(const char *words, const char *word);

#endif
