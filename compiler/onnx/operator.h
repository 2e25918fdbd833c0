/* The table of operators. Each file of ops/ holds one family's rows and their lowerings. */
#ifndef NPU_COMPILER_ONNX_OPERATOR_H
#define NPU_COMPILER_ONNX_OPERATOR_H

#include <limits.h>

#include "compiler/onnx/term.h"

/* Checks the current node and returns its first output. */
typedef npu_value *npu_lower_fn(npu_lowering *l);

/* An element of the result from those of the inputs. An absent input is NULL. */
typedef npu_term *npu_formula_fn(npu_lowering *l, npu_term *const *x);

typedef npu_term *npu_function_fn(npu_lowering *l, npu_term *x);

/* Over the axes whose bits are set, which stay with size 1. */
typedef npu_value *npu_reducer_fn(npu_lowering *l, npu_value *x, unsigned axes);

/* Sets of types. */
enum {
    NPU_FLOATS = 1 << NPU_F32 | 1 << NPU_F16 | 1 << NPU_BF16 | 1 << NPU_F64,
    NPU_BYTES = 1 << NPU_I8 | 1 << NPU_U8,
    NPU_SIGNED = 1 << NPU_I8 | 1 << NPU_I16 | 1 << NPU_I32 | 1 << NPU_I64,
    NPU_INTEGERS = NPU_SIGNED | 1 << NPU_U8 | 1 << NPU_U16 | 1 << NPU_U32 | 1 << NPU_U64,
    NPU_NUMBERS = NPU_FLOATS | NPU_INTEGERS,
    NPU_ANY_TYPE = NPU_NUMBERS | 1 << NPU_BOOL,
};

enum { NPU_MANY = INT_MAX };

/* A term kind for each class of operand. */
typedef struct {
    uint8_t of_float, of_signed, of_unsigned;
} npu_kinds;

#define NPU_KINDS(f, s, u) .kinds = {NPU_IR_##f, NPU_IR_##s, NPU_IR_##u}

struct npu_operator {
    const char *name; /* "Conv"; outside the default domain, "com.microsoft.QGemm" */
    npu_lower_fn *lower;
    struct {
        int most;
        unsigned types; /* of the first */
        int alike;      /* how many, from the first, have one type */
    } inputs;
    const char *attributes; /* those that it implements, separated by spaces */

    /* For the lowerings that several rows share. */
    struct {
        npu_kinds kinds;
        npu_formula_fn *formula;
        npu_dtype gives; /* the result's type, if not the first input's */
        npu_lower_fn *inner;
        npu_function_fn *function;
        npu_reducer_fn *reducer;
    } with;
};

/* Each family's rows end with a zeroed one. */
#define NPU_OPERATOR_FAMILIES(X)                                                                   \
    X(activation)                                                                                  \
    X(arithmetic)                                                                                  \
    X(attention)                                                                                   \
    X(cast)                                                                                        \
    X(control)                                                                                     \
    X(conv_transpose)                                                                              \
    X(einsum)                                                                                      \
    X(elementwise)                                                                                 \
    X(gather)                                                                                      \
    X(grid_sample)                                                                                 \
    X(integer)                                                                                     \
    X(linear)                                                                                      \
    X(logic)                                                                                       \
    X(loss)                                                                                        \
    X(normalization)                                                                               \
    X(pad)                                                                                         \
    X(pooling)                                                                                     \
    X(position)                                                                                    \
    X(quantized)                                                                                   \
    X(recurrent)                                                                                   \
    X(reduction)                                                                                   \
    X(resize)                                                                                      \
    X(scatter)                                                                                     \
    X(selection)                                                                                   \
    X(shape)                                                                                       \
    X(slice)                                                                                       \
    X(sort)                                                                                        \
    X(source)                                                                                      \
    X(statistics)                                                                                  \
    X(transcendental)                                                                              \
    X(trigonometric)

#define NPU_DECLARE_FAMILY(family) extern const npu_operator npu_##family##_operators[];
NPU_OPERATOR_FAMILIES(NPU_DECLARE_FAMILY)
#undef NPU_DECLARE_FAMILY

/* Gives each node its row, or throws a list of all that have none or have an unknown attribute. */
void npu_operator_resolve_all(npu_lowering *l);

/* The same for one node. Gives NULL, or why it is refused. */
const char *npu_operator_resolve(npu_lowering *l, npu_node *node);

/* As a row would name it. */
const char *npu_operator_name(npu_lowering *l, const Onnx__NodeProto *node);

/* Sets the opset, and checks the current node's inputs against its row. */
void npu_operator_check(npu_lowering *l);

static inline const npu_operator *npu_operator_current(const npu_lowering *l)
{
    return l->nodes.items[l->node].row;
}

npu_ir_term_kind npu_kinds_for(npu_kinds kinds, npu_dtype type);

/* The current row's kind for operands of that type. */
npu_ir_term_kind npu_operator_kind(const npu_lowering *l, npu_dtype type);

#endif
