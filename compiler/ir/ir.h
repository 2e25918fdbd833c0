/* The IR: flat buffers, and loop nests that reach them through affine accesses. It knows nothing of
 * the hardware. */
#ifndef NPU_COMPILER_IR_IR_H
#define NPU_COMPILER_IR_IR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"
#include "base/tensor.h"
#include "hw/profile.h"
#include "object/coding.h"
#include "object/state.h"
#include "object/trap.h"

enum {
    NPU_IR_MAX_DIMS = 12,
    NPU_IR_MAX_DIMS_OF_A_ROLE = 7, /* with an extent above 1; batch and column count together */
    NPU_IR_MAX_PADDED_AXES = 4,    /* of one access */
    NPU_IR_MAX_INPUTS = 8,
    NPU_IR_MAX_TERMS = 128,
    NPU_IR_MAX_LIVE_TERMS = 24,  /* at any point of an expression, constants aside */
    NPU_IR_MAX_ATOM_BYTES = 256, /* of A, so that the smallest LRM holds a few */
    NPU_IR_LOOKUP_ENTRIES = 256,
    NPU_IR_MAX_NESTED_LOOPS = 5,
    NPU_IR_NONE = -1,
};

typedef enum { NPU_IR_TEMPORARY, NPU_IR_INPUT, NPU_IR_OUTPUT, NPU_IR_CONSTANT } npu_ir_buffer_kind;

/* How to get a constant's bytes, so that only a run that needs them pays for them. */
typedef struct npu_ir_constant npu_ir_constant;

/* Where a temporary must live. */
typedef enum { NPU_IR_ANYWHERE, NPU_IR_IN_OCM, NPU_IR_EXTERNAL } npu_ir_placement;

typedef struct {
    const char *name;
    npu_ir_buffer_kind kind;
    npu_dtype type; /* at most 32 bits wide */
    int64_t count;  /* elements */
    npu_ir_constant *constant;
    npu_ir_placement placement;
    /* An output that keeps its contents from one call to the next. It needs no port or writer. */
    bool is_state;
    bool is_near;      /* the back end gives it a 32-bit address; not stored */
    bool is_rewritten; /* of a core's copy of the graph: another core may overwrite it */
} npu_ir_buffer;

typedef struct {
    int64_t size;
    int64_t stride; /* in elements; not negative */
    int64_t origin;
} npu_ir_axis;

/* Sees a buffer as a tensor, and says which element each point of a loop nest reaches. On each axis
 * the index is origin + sum(step[d] * i[d]) over the dimensions d that move along it. The element
 * is at offset + sum(index * stride). If an index is outside [0, size), a read gives `pad`. A write
 * is never outside. */
typedef struct {
    int32_t buffer; /* NPU_IR_NONE for an absent operand */
    int32_t rank;
    int64_t offset;
    npu_ir_axis axes[NPU_MAX_RANK];
    int8_t axis[NPU_IR_MAX_DIMS];  /* NPU_IR_NONE where the access does not move */
    int32_t step[NPU_IR_MAX_DIMS]; /* may be negative */
    uint32_t pad;                  /* the bits of an element */
    int64_t choice_stride; /* times a routed loop's choice, is added to `offset`; see body.h */
} npu_ir_access;

/* Terms are 32 bits, float or integer, and mean what the RISC-V instruction does: integers wrap,
 * shifts use 5 bits, x / 0 is -1, and FMIN and FMAX prefer a number to a NaN. A comparison gives
 * the integer 0 or 1. Columns: name, operands, whether they are float, whether the result is. */
// clang-format off
#define NPU_IR_TERMS(X)                                                                            \
    X(CONST, 0, 0, 0)     /* `value` is the bits */                                                \
    X(FCONST, 0, 0, 1)                                                                             \
    X(LOAD, 0, 0, 0)      /* input `value`, of an integer or bool type, extended */                \
    X(FLOAD, 0, 0, 1)     /* input `value`, of any type, converted */                              \
    X(REDUCED, 0, 0, 0)   /* the result of the op's reduction */                                   \
    X(FREDUCED, 0, 0, 1)                                                                           \
    X(ADD, 2, 0, 0) X(SUB, 2, 0, 0) X(MUL, 2, 0, 0) X(DIV, 2, 0, 0) X(DIVU, 2, 0, 0)               \
    X(REM, 2, 0, 0) X(REMU, 2, 0, 0) X(MIN, 2, 0, 0) X(MAX, 2, 0, 0) X(MINU, 2, 0, 0)              \
    X(MAXU, 2, 0, 0) X(AND, 2, 0, 0) X(OR, 2, 0, 0) X(XOR, 2, 0, 0) X(SHL, 2, 0, 0)                \
    X(SHR, 2, 0, 0) X(SHRU, 2, 0, 0) X(LT, 2, 0, 0) X(LTU, 2, 0, 0) X(EQ, 2, 0, 0)                 \
    X(FADD, 2, 1, 1) X(FSUB, 2, 1, 1) X(FMUL, 2, 1, 1) X(FDIV, 2, 1, 1) X(FMIN, 2, 1, 1)           \
    X(FMAX, 2, 1, 1) X(FCOPYSIGN, 2, 1, 1)                                                         \
    X(FMINM, 2, 1, 1) X(FMAXM, 2, 1, 1) /* NaN if either is, as ONNX has it */                     \
    X(FMA, 3, 1, 1)       /* a * b + c, rounded once */                                            \
    X(FNEG, 1, 1, 1) X(FABS, 1, 1, 1) X(FSQRT, 1, 1, 1) X(FEXP, 1, 1, 1) X(FLOG, 1, 1, 1)          \
    X(FROUND, 1, 1, 1)    /* ties to even */                                                       \
    X(FFLOOR, 1, 1, 1) X(FCEIL, 1, 1, 1) X(FTRUNC, 1, 1, 1)                                        \
    X(FLT, 2, 1, 0) X(FLE, 2, 1, 0) X(FEQ, 2, 1, 0)                                                \
    X(TO_INT, 1, 1, 0)    /* towards zero, saturating */                                           \
    X(TO_UINT, 1, 1, 0) X(TO_BITS, 1, 1, 0)                                                        \
    X(FROM_INT, 1, 0, 1) X(FROM_UINT, 1, 0, 1) X(FROM_BITS, 1, 0, 1)                               \
    X(SELECT, 3, 0, 0)    /* a if the integer c is not 0, else b */                                \
    X(FSELECT, 3, 1, 1)   /* the same; c is still an integer */                                    \
    X(TRAP, 3, 0, 0)      /* a; it traps unless b < c, unsigned */                                 \
    X(MULHU, 2, 0, 0)     /* the high word of the unsigned product */
// clang-format on

typedef enum {
#define NPU_IR_TERM_NAME(name, operands, takes_float, gives_float) NPU_IR_##name,
    NPU_IR_TERMS(NPU_IR_TERM_NAME)
#undef NPU_IR_TERM_NAME
        NPU_IR_TERM_KINDS
} npu_ir_term_kind;

/* With operands, `value` is 0 or 1 + the index of one of the graph's traps, which ends the run. A
 * TRAP has one. A division or remainder may, and then traps if its divisor is 0. */
typedef struct {
    uint8_t kind;
    uint8_t operands[3]; /* earlier terms */
    uint32_t value;
} npu_ir_term;

/* The last term is the result. */
typedef struct {
    npu_ir_term *terms;
    int32_t count;
} npu_ir_expr;

typedef enum {
    /* output = result, at each point. A lone load of the output's own type copies the bits, unless
       it turns an integer into a float. */
    NPU_IR_MAP,
    /* `element` is combined over the reduced dimensions, in any order, then output = result. Inputs
     * that `result` loads do not move with those dimensions. Covers windows and axes alike. */
    NPU_IR_REDUCE,
    /* Convolution and matrix product; see npu_ir_contraction. */
    NPU_IR_CONTRACT,
    /* output = inputs[0], with the int32 inputs[1] added to its index on `indexed_axis`. An index
     * that is then out of range reads the pad. That axis has origin 0, and no dimension moves along
     * it. A lookup has 8-bit indices, taken as unsigned, and one table of 256 adjacent bytes. */
    NPU_IR_GATHER,
    /* The reverse: inputs[0] goes to the output, whose `indexed_axis` takes inputs[1]. Out of
     * range, nothing is written. Of two writes to one element either may win. With a `trap`, an
     * index out of range ends the run instead. The output is then state, and the index may be just
     * an offset that is known at run time: an axis that overlaps another. */
    NPU_IR_SCATTER,
    /* A user's kernel reads the whole of each input's buffer and writes the whole of the output's;
     * see call.h. It has no loops. For each further result an op without a `call` follows, which
     * does nothing: it has that result as its output and the first as its input, to order them. */
    NPU_IR_CALL,
    /* The ops between these two are a body, which is repeated or skipped; see body.h. */
    NPU_IR_BEGIN,
    NPU_IR_END,
    /* Attention, with a running softmax; see attention.h. */
    NPU_IR_ATTEND,
} npu_ir_op_kind;

typedef struct npu_ir_call npu_ir_call;

typedef enum {
    NPU_IR_PARALLEL, /* in a contraction a batch dimension, along which any operand may move */
    NPU_IR_REDUCED_DIM,
    NPU_IR_ROW,    /* only A and the output move */
    NPU_IR_COLUMN, /* A does not move */
} npu_ir_role;

/* A contraction's inputs. Those after B are optional and move only with batch and column
 * dimensions, or by block. A is best read with its last reduced dimension contiguous, B with all of
 * them, and the output with its last column dimension. */
enum {
    NPU_IR_A,
    NPU_IR_B,
    NPU_IR_BIAS,
    NPU_IR_SCALE,
    NPU_IR_B_ZERO,
    NPU_IR_B_SCALE,
    NPU_IR_CONTRACT_INPUTS
};

/* sum = Σ (A - a_zero) * (B - b_zero), in wrapping int32 for integer types and in float for float
 * types. A and B have types that a MAC multiplies; only A may be padded.
 * An int32 output is sum + bias. Any other gets clamp(float(sum + bias) * scale, min, max), stored
 * like the result of an expression. The bias has the sum's type, the scales are float32, and the
 * zero points have B's type.
 *
 * The last `atom_dims` dimensions are reduced, and never cut. If B has several codes a byte, the
 * very last picks among them, and B does not move with it. With B_SCALE, they are a block: its own
 * sum is multiplied by the scale, and those are added as floats. That table and B_ZERO then move
 * with the other reduced dimensions too. */
typedef struct {
    int32_t a_zero, b_zero; /* b_zero and scale stand in for an absent input */
    float scale;
    float min, max;
    npu_dtype b_type;     /* a low-bit type that B's bytes pack, or NPU_NO_TYPE */
    npu_dtype scale_type; /* that B_SCALE's elements have; NPU_NO_TYPE without that input */
    int32_t atom_dims;
    /* Of what an epilogue takes, only in the back end; see its epilogues.h. */
    npu_dtype sum_type;
    int32_t sum_zero;
} npu_ir_contraction;

typedef struct {
    float scale, softcap, value_scale; /* a cap of 0 is none */
    int32_t zeros[3];                  /* of the query, key and value */
    /* In which the softmax's weights meet the values. As uint8 they are rounded against the largest
     * of their tile. */
    npu_dtype weight_type;
    int64_t most_length;
    int64_t first;     /* query i stands at key `first` + length + i */
    int64_t window;    /* it sees no key this far behind, or further; 0 for no limit */
    bool is_causal;    /* nor any ahead */
    bool is_unguarded; /* if it sees none at all, it gives NaN and not 0 */
    /* The back end chooses these before it cuts the op, so that every part rounds alike. They are
     * not stored. */
    bool has_one_query;
    uint8_t split_bits;
} npu_ir_attention;

/* Storing an integer keeps its low bits. Storing a float in an integer type gives
 * saturate(round_to_even(x) + out_zero), and for a NaN the lowest value. Ops run in order. Several
 * may each write a part of one buffer, but an op reads no element that it writes. Every extent is
 * at least 1. */
typedef struct {
    npu_ir_op_kind kind;
    int32_t region;
    int32_t rank;
    int64_t extent[NPU_IR_MAX_DIMS];
    uint8_t role[NPU_IR_MAX_DIMS]; /* within a role, the last dimension is walked fastest */
    npu_ir_access output;
    npu_ir_access *inputs;
    int32_t input_count;
    int32_t out_zero;
    npu_ir_expr result;
    npu_ir_expr element;
    npu_ir_term_kind combine; /* ADD, MUL, MIN, MAX, FADD, FMUL, FMIN(M) or FMAX(M) */
    npu_ir_contraction contraction;
    npu_ir_attention attention;
    int32_t indexed_axis;
    uint32_t trap; /* as a term's: of a scatter's index, or of attention's length */
    int64_t largest_block[NPU_IR_MAX_DIMS]; /* of a contraction, in points; 0 for no limit */
    npu_ir_call *call;
    const struct npu_stages *stages; /* only in the back end; see its stages.h */
    int32_t passes;                  /* of a body, at most; 0 for no limit */
    int32_t choices, even_passes;    /* of a routed loop; else 0 */
    bool negates;                    /* its condition holds if the element is 0 */
} npu_ir_op;

/* A graph input or output: the whole of a buffer of that kind, dense and row-major. One of a 64-bit
 * type may have two int32 elements for each of its own: its bits, with the low word first. */
typedef struct {
    const char *name;
    npu_dtype type; /* the graph's, which may be wider than the buffer's */
    npu_shape shape;
    int32_t buffer;
    const void *fixed; /* of an input that decided a shape: its only value, in `type`; else NULL */
    /* An output whose size along one axis depends on data has the largest shape that it can have.
     * The real size is in another output buffer, of one int32. */
    bool is_counted;
    int32_t counted_axis, count_buffer;
    npu_dtype codes; /* the low-bit type that the buffer holds, a byte each; or NPU_NO_TYPE */
    npu_coding coding;
    /* If the buffer is state, the port is only some of it. */
    npu_state_layout layout;
    bool has_scales;
    int32_t scale_buffer;
} npu_ir_port;

/* What the conversion to another precision took on trust. */
typedef enum {
    NPU_IR_HALVES_FIT = 1,    /* no finite number is stored as an infinite float16 */
    NPU_IR_SEEDED_RANGES = 2, /* the int8 ranges, which seeded inputs gave, hold */
    NPU_IR_OWN_RANGES = 4,    /* they hold, though some input had no calibration of its own */
    NPU_IR_SAME_INPUTS = 8,   /* none had, and a run has the inputs that gave them */
} npu_ir_assumption;

typedef struct {
    const char *name;
    uint64_t hash;
    int64_t batch_size;
    NPU_VEC(npu_ir_buffer) buffers;
    NPU_VEC(npu_ir_op) ops;
    NPU_VEC(npu_ir_port) inputs, outputs;
    /* Name, nodes, MACs and precision are set here, and the rest by planning. Region 0 is "default"
     * and has no ops. A region's ops follow one another. */
    NPU_VEC(npu_region_info) regions;
    NPU_VEC(npu_trap) traps;
    /* While this int32 input is below `least`, only the state is wanted, so a call may end before
     * its last product. The back end finds that product's region. None of it is stored. */
    struct {
        int32_t input, least, region;
    } early_end;
    NPU_VEC(const char *) notices; /* for the user, on how it was made */
    unsigned assumptions;          /* a set of npu_ir_assumption */
    uint64_t inputs_hash;          /* of those inputs, under NPU_IR_SAME_INPUTS */
} npu_ir_graph;

#endif
