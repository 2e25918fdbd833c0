/* What the compiler knows of an operator. The rows themselves are in compiler/ops. */
#ifndef NPU_COMPILER_LOWER_OPERATOR_H
#define NPU_COMPILER_LOWER_OPERATOR_H

#include <limits.h>

#include "compiler/graph/node.h"
#include "compiler/lower/value.h"

/* Checks a node whose inputs are known, and gives its results their types and shapes. It may
 * instead give it parts, or give its result elements. */
typedef void npu_infer_fn(npu_node *node);

/* Returns the current node's first output, and sets any others. */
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
    /* An operator meets these only if its row lists some, or it just moves or describes them. Their
       values have the types that hold them. */
    NPU_LOW_BIT_TYPES = (2 << NPU_I2) - (1 << NPU_F8_E4M3),
};

enum { NPU_MANY = INT_MAX };

/* A term kind for each class of operand. */
typedef struct {
    uint8_t of_float, of_signed, of_unsigned;
} npu_kinds;

#define NPU_KINDS(f, s, u) .with.kinds = {NPU_IR_##f, NPU_IR_##s, NPU_IR_##u}

/* What the passes need to know of an operator. */
enum {
    /* For int8 */
    NPU_PRODUCT = 1 << 0,     /* multiplies its first two inputs on the MACs */
    NPU_KEEPS_RANGE = 1 << 1, /* moves or picks elements, so codes keep their scale */
    NPU_MIXES = 1 << 2,       /* can read codes, and its result has a scale of its own */
    NPU_CHAINS = 1 << 3,      /* is element-wise and cheap, so no codes are made between such */
    NPU_EPILOGUE = 1 << 4,    /* fuses with a product before it, if its other inputs are fixed */
    NPU_COMMUTES = 1 << 5,    /* whichever input that product is */
    NPU_QUANTIZES = 1 << 6,
    NPU_DEQUANTIZES = 1 << 7,
    /* For any precision */
    NPU_KEEPS_TYPES = 1 << 8, /* no conversion changes it */
    NPU_KEEPS_MASKS = 1 << 9, /* a number that stands for infinity comes out as one */
    /* For 64-bit data. An operator with none of these is given 32 bits. */
    NPU_MOVES = 1 << 10,    /* only copies elements or adds zeros, so is lowered for each word */
    NPU_WIDE = 1 << 11,     /* computes on pairs of words */
    NPU_CONVERTS = 1 << 12, /* takes float64 as it is, too */
    /* For layouts */
    NPU_CONVOLVES = 1 << 13,
    /* For folding */
    NPU_DRAWS = 1 << 14, /* random numbers, so its results are never constants */
    /* For conversion */
    NPU_STAYS_WHOLE = 1 << 20, /* although it has products among its parts */

    /* For inference, which puts other nodes in the place of the first two */
    NPU_HAS_BODY = 1 << 17,
    NPU_ON_SEQUENCES = 1 << 18, /* or on optionals; it has parts, or needs none */
    NPU_DELIMITS = 1 << 19,     /* it begins or ends a body */

    NPU_VIEW = NPU_MOVES | NPU_KEEPS_RANGE,
};

/* A set of inputs has a bit for each, or is this. */
enum { NPU_ALL_INPUTS = -1 };

typedef struct npu_operator {
    const char *name;    /* "Conv"; outside the default domain, "com.microsoft.QGemm" */
    npu_infer_fn *infer; /* NULL if it is element-wise: the inputs broadcast */
    npu_lower_fn *lower; /* NULL if `infer` gives it parts or elements */
    struct {
        int least, most;
        unsigned types; /* of the first */
        int alike;      /* how many, from the first, have one type */
    } inputs;
    const char *attributes; /* those that it implements, separated by spaces */
    unsigned traits;

    /* Sets of inputs. */
    int data;      /* not indices or sizes; by default the first if it moves, and otherwise all */
    int described; /* only their types and shapes matter */
    int settings;  /* floats that no conversion changes */

    /* For the rules that several rows share. */
    struct {
        npu_kinds kinds;
        npu_formula_fn *formula;
        npu_dtype gives; /* the result's type, if not the first input's */
        npu_function_fn *function;
        npu_reducer_fn *reducer;
        const char *inner; /* the operator that it is made of */
        const void *settings;
    } with;
} npu_operator;

static inline bool npu_inputs_include(int set, size_t input)
{
    return set == NPU_ALL_INPUTS || (input < 31 && set >> input & 1);
}

static inline bool npu_reads_elements(const npu_node *node, size_t input)
{
    return node->inputs.items[input] && !npu_inputs_include(node->row->described, input);
}

/* The current node's first output, as inference gave it. */
static inline const npu_edge *npu_result(const npu_lowering *l)
{
    return l->node->outputs.items[0];
}

/* Of an element-wise operator's second input, which before opset 7 may broadcast from an axis. */
npu_shape npu_second_shape(const npu_node *node);
npu_value *npu_second_operand(npu_lowering *l);

/* A Reduce operator's axes, as bits. */
unsigned npu_reduced_axes(const npu_node *node);

npu_ir_term_kind npu_kinds_for(npu_kinds kinds, npu_dtype type);

/* The current row's kind for operands of that type. */
npu_ir_term_kind npu_operator_kind(const npu_lowering *l, npu_dtype type);

#endif
