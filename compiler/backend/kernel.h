/* A block of one op with all its operands in the OCM: what the code generators work on. */
#ifndef NPU_COMPILER_BACKEND_KERNEL_H
#define NPU_COMPILER_BACKEND_KERNEL_H

#include "compiler/backend/emit.h"
#include "compiler/backend/slice.h"

typedef struct {
    npu_dtype type; /* NPU_NO_TYPE if absent */
    uint32_t pad;
    int64_t address;                       /* of the element at index zero */
    npu_pattern_dim dims[NPU_IR_MAX_DIMS]; /* without their counts */
    uint32_t guard_count;
    npu_guard guards[NPU_PATTERN_GUARDS];
    uint32_t index_limit; /* these two for the axis that a gather or scatter indexes */
    int32_t index_stride;
} npu_operand;

/* In a kernel, the dimensions of a contraction's atom have a role of their own. So has a strip:
 * neighbouring points that one PE takes together, so that flows move them in whole pieces. */
enum { NPU_IN_ATOM = NPU_IR_COLUMN + 1, NPU_IN_STRIP };

typedef struct {
    const npu_ir_op *op;
    int rank;
    int64_t extent[NPU_IR_MAX_DIMS];
    uint8_t role[NPU_IR_MAX_DIMS];
    npu_operand operands[NPU_OPERANDS];
    /* A reduction that is too long for the OCM spans several kernels. Each is then one tile of the
     * array, and the partial results stay in the PEs between them. */
    bool continues, is_continued;
} npu_kernel;

/* Some of a kernel's dimensions, slowest first. */
typedef struct {
    int count;
    int at[NPU_IR_MAX_DIMS];
    int64_t points;
} npu_dims;

/* How the first kernel of a reduction was laid over the array, for those that continue it. */
typedef struct {
    int lane_bits;
    int64_t repeat, columns;
} npu_carry;

/* Drops dimensions of extent 1, and merges those that every operand walks as one. */
void npu_kernel_simplify(npu_kernel *kernel);

/* Moves the dimensions in the mask after the others, and `last` after those. */
void npu_kernel_put_last(npu_kernel *kernel, unsigned mask, int last);

/* Cuts dimension `d` into strips of `length`, which become a new last dimension. False, with no
 * change, if they do not divide it. */
bool npu_kernel_cut_strips(npu_kernel *kernel, int d, int64_t length);

/* A mask of the operands that move with any of those dimensions. */
unsigned npu_operands_moving(const npu_kernel *kernel, const npu_dims *dims);

npu_dims npu_kernel_dims(const npu_kernel *kernel, int role);

static inline bool npu_kernel_is_partial(const npu_kernel *kernel)
{
    return kernel->continues || kernel->is_continued;
}

static inline bool npu_kernel_is_lookup(const npu_kernel *kernel)
{
    return kernel->op->kind == NPU_IR_GATHER && npu_dtype_bytes(kernel->operands[1].type) == 1;
}

/* Makes sure that a guard stops dimension `d` at `extent`, or else at the operand's own end. */
void npu_operand_bound(npu_operand *operand, int d, int64_t extent);

/* Starts a flow with one item a PE and empty spaces. */
void npu_flow_start(npu_flow *flow, const npu_operand *operand, int lane_bits);
/* Moves the flow's index zero along a dimension. */
void npu_flow_advance(npu_flow *flow, const npu_operand *operand, int d, int64_t index);

/* Appends a dimension that takes `count` strides of `scale` indices each along `d`. */
void npu_space_add(npu_space *space, const npu_operand *operand, int d, int64_t count,
                   int64_t scale);
void npu_space_add_all(npu_space *space, const npu_operand *operand, const npu_kernel *kernel,
                       const npu_dims *dims);

#endif
