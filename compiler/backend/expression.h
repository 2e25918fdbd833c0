/* Lane instructions for the IR's expressions, on items in the LRM. */
#ifndef NPU_COMPILER_BACKEND_EXPRESSION_H
#define NPU_COMPILER_BACKEND_EXPRESSION_H

#include "compiler/backend/kernel.h"

/* Terms take lane registers 1 to 26, which leaves a margin over NPU_IR_MAX_LIVE_TERMS. */
#define NPU_LANE_TEMPORARIES 0x07fffffeu

/* Lane registers that expressions leave alone. */
enum { NPU_LANE_TOTAL = 31, NPU_LANE_PREDICATE = 30, NPU_LANE_BUSY = 27 };

enum { NPU_FLOAT_CONSTANT_REGS = 29 };

typedef struct {
    npu_emitter *emitter;
    const npu_kernel *kernel;
    /* Where each operand's element is, from the LRM address in NPU_REG_ITEM. */
    int32_t offsets[NPU_OPERANDS];
    /* The points of an item's strip, and which of them is being computed. */
    int64_t strip, point;
    /* The inputs that are in a float or an integer register already, as for a whole strip, and
     * their places in a record. */
    struct {
        uint8_t reg, integer_reg;
        int32_t offset;
    } held[NPU_OPERANDS];
    bool holds_inputs;
    uint8_t total;     /* the register of the reduction's running total */
    uint32_t reserved; /* temporaries that the caller has taken */
    /* The constants in the control core's integer and float registers. */
    uint32_t constants[2][NPU_FLOAT_CONSTANT_REGS];
    int constant_count[2];
    /* The last loop over items, which the next tile is likely to have too. */
    struct {
        int64_t count;
        bool has_idle_pes;
        uint32_t shared;
    } last_loop;
    /* Some PEs have no item, and must not trap on what their LRM holds. NPU_LANE_BUSY says which.
     */
    bool has_idle_pes;
} npu_lane_code;

/* Loads the op's constants. They stay valid to the end of the kernel. */
void npu_lane_code_start(npu_lane_code *code, npu_emitter *emitter, const npu_kernel *kernel);
/* The same for a further op, whose codes have the same zero point. It becomes the current one. */
void npu_lane_code_add(npu_lane_code *code, const npu_kernel *kernel);

/* Gives registers to some of the inputs in the mask, which do not move along a map's strips. */
void npu_lane_hold(npu_lane_code *code, unsigned inputs, const int32_t *offsets);
/* Loads those from the record that is `bytes` past NPU_REG_ITEM. */
void npu_lane_load_held(npu_lane_code *code, int64_t bytes);

/* Sets a lane register to whether the PE is among the first `lanes` of its group. */
void npu_lane_mark_first(npu_emitter *emitter, int rd, int lane_bits, int64_t lanes);
/* Sets NPU_LANE_BUSY in the first `lanes` PEs of each of the first `groups` groups, if the
 * expression can trap and other PEs exist. Returns whether it did. */
bool npu_lane_mark_busy(npu_lane_code *code, const npu_ir_expr *expr, int lane_bits, int64_t lanes,
                        int64_t groups);

/* These work on the register `total`, which starts as NPU_LANE_TOTAL. */
void npu_lane_clear_total(npu_lane_code *code);
/* `predicate` is a lane register or 0. */
void npu_lane_add_element(npu_lane_code *code, int predicate);
void npu_lane_first_element(npu_lane_code *code);
/* With those in the next registers, `count` in all, as a balanced tree. */
void npu_lane_combine_totals(npu_lane_code *code, int count);
void npu_lane_combine_lanes(npu_lane_code *code, int lane_bits);
bool npu_lanes_can_combine(npu_ir_term_kind combine);

/* Also leaves it in `reg`, unless that is 0 or the result is a constant. */
void npu_lane_store_result_from(npu_lane_code *code, int reg);

static inline void npu_lane_store_result(npu_lane_code *code)
{
    npu_lane_store_result_from(code, 0);
}

/* Whether a reduction's last product and its addition are one instruction. */
static inline bool npu_sums_products(const npu_ir_op *op)
{
    return op->combine == NPU_IR_FADD &&
           op->element.terms[op->element.count - 1].kind == NPU_IR_FMUL;
}

/* A mask of the inputs that the expression loads. */
unsigned npu_expr_inputs(const npu_ir_expr *expr);
/* About how many instructions it takes. */
int npu_expr_length(const npu_ir_expr *expr);

#endif
