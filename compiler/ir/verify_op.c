#include <inttypes.h>

#include "base/low_bit.h"
#include "base/math.h"
#include "compiler/ir/access.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/term.h"
#include "compiler/ir/verify.h"
#include "isa/descriptor.h"

typedef struct {
    npu_scope *scope;
    const npu_ir_graph *graph;
    const npu_ir_op *op;
} checker;

#define RULE(c, holds, ...)                                                                        \
    ((holds) ? (void)0 : npu_throw((c)->scope, NPU_ERR_INVALID, __VA_ARGS__))

/* Bit sets of roles. */
enum {
    PARALLEL = 1 << NPU_IR_PARALLEL,
    REDUCED = 1 << NPU_IR_REDUCED_DIM,
    ROW = 1 << NPU_IR_ROW,
    COLUMN = 1 << NPU_IR_COLUMN,
};

static const char *const INPUT_NAMES[NPU_IR_MAX_INPUTS] = {
    "input 0", "input 1", "input 2", "input 3", "input 4", "input 5", "input 6", "input 7"};

static void limit(const checker *c, int64_t found, int64_t most, const char *what)
{
    if (found > most)
        npu_throw(c->scope, NPU_ERR_UNSUPPORTED, "it has %" PRId64 " %s; the limit is %" PRId64,
                  found, what, most);
}

static npu_dtype type_of(const checker *c, const npu_ir_access *access)
{
    return c->graph->buffers.items[access->buffer].type;
}

static void check_loops(const checker *c, unsigned roles)
{
    const npu_ir_op *op = c->op;
    int64_t points = 1, dims[NPU_IR_COLUMN + 1] = {0};
    RULE(c, op->rank >= 0, "its rank is negative");
    limit(c, op->rank, NPU_IR_MAX_DIMS, "dimensions");
    for (int d = 0; d < op->rank; d++) {
        RULE(c, op->extent[d] >= 1, "dimension %d has extent %" PRId64, d, op->extent[d]);
        RULE(c, op->role[d] <= NPU_IR_COLUMN && roles >> op->role[d] & 1,
             "dimension %d has a role that this kind of op lacks", d);
        RULE(c, op->largest_block[d] >= 0 && (op->kind == NPU_IR_CONTRACT || !op->largest_block[d]),
             "dimension %d has an impossible limit on its blocks", d);
        limit(c, op->extent[d], NPU_IR_MAX_ELEMENTS, "points in one dimension");
        if (__builtin_mul_overflow(points, op->extent[d], &points))
            points = INT64_MAX;
        dims[op->role[d] == NPU_IR_COLUMN ? NPU_IR_PARALLEL : op->role[d]] += op->extent[d] > 1;
    }
    limit(c, points, NPU_IR_MAX_POINTS, "points");
    for (size_t role = 0; role < NPU_COUNT(dims); role++)
        limit(c, dims[role], NPU_IR_MAX_DIMS_OF_A_ROLE, "dimensions of one role");
}

static bool is_bounded(int64_t a, int64_t b)
{
    int64_t product;
    return !__builtin_mul_overflow(a, b, &product) && product >= -NPU_IR_MAX_ELEMENTS &&
           product <= NPU_IR_MAX_ELEMENTS;
}

static void check_tensor(const checker *c, const npu_ir_access *access, const char *name)
{
    RULE(c, access->buffer >= 0 && (size_t)access->buffer < c->graph->buffers.count,
         "%s names buffer %d, which does not exist", name, access->buffer);
    RULE(c, access->rank >= 0, "%s has a negative rank", name);
    limit(c, access->rank, NPU_MAX_RANK, "axes in one access");
    int64_t count = c->graph->buffers.items[access->buffer].count, last = access->offset;
    RULE(c, last >= 0 && last <= count, "%s starts outside its buffer", name);
    bool empty = false;
    for (int a = 0; a < access->rank; a++) {
        const npu_ir_axis *axis = &access->axes[a];
        RULE(c,
             axis->size >= 0 && axis->stride >= 0 && is_bounded(axis->size, 1) &&
                 is_bounded(axis->stride, 1) && is_bounded(axis->size, axis->stride),
             "axis %d of %s has a negative or enormous size or stride", a, name);
        last += (axis->size - 1) * axis->stride;
        empty |= axis->size == 0;
    }
    RULE(c, empty || last < count, "%s reaches element %" PRId64 " of a buffer of %" PRId64, name,
         last, count);
}

/* Gives the number of axes on which the access leaves its tensor. */
static int check_access(const checker *c, const npu_ir_access *access, const char *name)
{
    check_tensor(c, access, name);
    for (int d = 0; d < c->op->rank; d++) {
        int a = access->axis[d];
        RULE(c, a >= NPU_IR_NONE && a < access->rank, "%s moves along axis %d, which it lacks",
             name, a);
        RULE(c, a == NPU_IR_NONE || is_bounded(access->step[d], access->axes[a].stride),
             "%s takes an enormous step in dimension %d", name, d);
    }
    int padded = 0;
    for (int a = 0; a < access->rank; a++) {
        npu_ir_range range;
        int64_t stride = npu_max(access->axes[a].stride, 1);
        RULE(c,
             npu_ir_index_range(&range, c->op, access, a) && is_bounded(range.low, stride) &&
                 is_bounded(range.high, stride),
             "%s has an enormous index on axis %d", name, a);
        if (a != npu_ir_indexed_axis(c->op, access))
            padded += range.low < 0 || range.high >= access->axes[a].size;
    }
    limit(c, padded, NPU_IR_MAX_PADDED_AXES, "padded axes in one access");
    return padded;
}

static void check_still(const checker *c, const npu_ir_access *access, const char *name,
                        unsigned roles)
{
    for (int d = 0; d < c->op->rank; d++)
        RULE(c, !(roles >> c->op->role[d] & 1) || !npu_ir_moves(c->op, access, d),
             "%s moves with dimension %d, whose role forbids that", name, d);
}

static void check_operands(const checker *c)
{
    const npu_ir_op *op = c->op;
    RULE(c, !check_access(c, &op->output, "the output"), "it writes outside its output");
    check_still(c, &op->output, "the output", REDUCED);
    npu_ir_buffer_kind written = c->graph->buffers.items[op->output.buffer].kind;
    RULE(c, written == NPU_IR_TEMPORARY || written == NPU_IR_OUTPUT,
         "it writes a constant or an input of the graph");
    RULE(c, op->input_count >= 0, "its number of inputs is negative");
    limit(c, op->input_count, NPU_IR_MAX_INPUTS, "inputs");
    for (int i = 0; i < op->input_count; i++) {
        bool contraction = op->kind == NPU_IR_CONTRACT;
        bool attends = op->kind == NPU_IR_ATTEND;
        bool is_optional = contraction ? i >= NPU_IR_BIAS : attends && i >= NPU_IR_MASK;
        if (is_optional && op->inputs[i].buffer == NPU_IR_NONE)
            continue;
        int padded = check_access(c, &op->inputs[i], INPUT_NAMES[i]);
        RULE(c, !padded || !contraction || i == NPU_IR_A,
             "input %d is padded; in a contraction only the first may be", i);
        RULE(c, !padded || !(attends || op->trap), "input %d is padded", i);
        RULE(c, !npu_ir_find_overlap(op, &op->inputs[i], &op->output),
             "input %d reads an element that the op writes", i);
    }
}

static void check_leaf(const checker *c, const npu_ir_term *term, bool after_reduction)
{
    if (term->kind == NPU_IR_LOAD || term->kind == NPU_IR_FLOAD) {
        RULE(c, term->value < (uint32_t)c->op->input_count,
             "it loads input %" PRIu32 ", which does not exist", term->value);
        const npu_ir_access *input = &c->op->inputs[term->value];
        RULE(c, term->kind == NPU_IR_FLOAD || !npu_dtype_is_float(type_of(c, input)),
             "it loads an integer from input %" PRIu32 ", which is float", term->value);
        if (after_reduction)
            check_still(c, input, INPUT_NAMES[term->value], REDUCED);
    } else if (term->kind == NPU_IR_REDUCED || term->kind == NPU_IR_FREDUCED) {
        RULE(c, after_reduction, "it uses the result of a reduction where there is none");
        RULE(c, npu_ir_term_info(c->op->combine)->gives_float == (term->kind == NPU_IR_FREDUCED),
             "it takes the result of its reduction as the wrong type");
    }
}

static void check_trap(const checker *c, const npu_ir_term *term)
{
    uint32_t trap = npu_ir_trap_of(term);
    RULE(c, trap <= c->graph->traps.count, "it names trap %" PRIu32 ", which does not exist", trap);
    RULE(c, trap ? npu_ir_can_trap(term->kind) : term->kind != NPU_IR_TRAP, "a %s term has %s trap",
         npu_ir_term_info(term->kind)->name, trap ? "a" : "no");
}

/* Gives whether the expression is float. */
static bool check_expr(const checker *c, const npu_ir_expr *expr, bool after_reduction)
{
    RULE(c, expr->count >= 1, "an expression is empty");
    limit(c, expr->count, NPU_IR_MAX_TERMS, "terms in one expression");
    for (int t = 0; t < expr->count; t++) {
        const npu_ir_term *term = &expr->terms[t];
        RULE(c, term->kind < NPU_IR_TERM_KINDS, "term %d has the unknown kind %d", t, term->kind);
        const npu_ir_term_traits *traits = npu_ir_term_info(term->kind);
        for (int i = 0; i < traits->operands; i++) {
            RULE(c, term->operands[i] < t, "operand %d of term %d is not an earlier term", i, t);
            bool takes_float = traits->takes_float && !(term->kind == NPU_IR_FSELECT && i == 2);
            RULE(c,
                 npu_ir_term_info(expr->terms[term->operands[i]].kind)->gives_float == takes_float,
                 "operand %d of term %d (%s) must be %s", i, t, traits->name,
                 takes_float ? "a float" : "an integer");
        }
        check_leaf(c, term, after_reduction);
        check_trap(c, term);
    }
    limit(c, npu_ir_live_terms(expr), NPU_IR_MAX_LIVE_TERMS, "terms live at once");
    return npu_ir_term_info(expr->terms[expr->count - 1].kind)->gives_float;
}

static void check_result(const checker *c)
{
    bool is_float = check_expr(c, &c->op->result, c->op->kind == NPU_IR_REDUCE);
    RULE(c, is_float || !npu_dtype_is_float(type_of(c, &c->op->output)),
         "it stores an integer in a float buffer");
}

static void check_reduction(const checker *c)
{
    static const npu_ir_term_kind COMBINERS[] = {
        NPU_IR_ADD,  NPU_IR_MUL,  NPU_IR_MIN,  NPU_IR_MAX,   NPU_IR_FADD,
        NPU_IR_FMUL, NPU_IR_FMIN, NPU_IR_FMAX, NPU_IR_FMINM, NPU_IR_FMAXM};
    bool known = false;
    for (size_t i = 0; i < NPU_COUNT(COMBINERS); i++)
        known |= c->op->combine == COMBINERS[i];
    RULE(c, known, "it reduces by something other than a sum, product, minimum or maximum");
    const npu_ir_term_traits *combine = npu_ir_term_info(c->op->combine);
    RULE(c, check_expr(c, &c->op->element, false) == combine->takes_float,
         "its elements have the wrong type for %s", combine->name);
    check_result(c);
}

static void check_column_operand(const checker *c, int input, const char *name, npu_dtype type)
{
    const npu_ir_access *access = &c->op->inputs[input];
    if (access->buffer == NPU_IR_NONE)
        return;
    bool by_block = input >= NPU_IR_B_ZERO && c->op->contraction.scale_type;
    check_still(c, access, name, by_block ? ROW : ROW | REDUCED);
    for (int d = 0; d < c->op->rank; d++)
        RULE(c, !npu_ir_is_in_atom(c->op, d) || !npu_ir_moves(c->op, access, d),
             "%s moves within a block", name);
    RULE(c, type_of(c, access) == type, "%s is %s; expected %s", name,
         npu_dtype_name(type_of(c, access)), npu_dtype_name(type));
}

static bool holds(npu_dtype type, int32_t value)
{
    return value >= npu_dtype_min(type) && value <= npu_dtype_max(type);
}

static void check_atom(const checker *c, npu_dtype a, npu_dtype b)
{
    const npu_ir_op *op = c->op;
    int last = op->rank - 1, in_byte = npu_codes_per_byte(b);
    int64_t bytes = npu_dtype_bytes(a);
    RULE(c,
         op->contraction.atom_dims >= (in_byte > 1) &&
             op->contraction.atom_dims <= npu_min(op->rank, 2),
         "its atom has an impossible number of dimensions");
    for (int d = last; npu_ir_is_in_atom(op, d); d--)
        RULE(c,
             op->role[d] == NPU_IR_REDUCED_DIM && (bytes *= op->extent[d]) <= NPU_IR_MAX_ATOM_BYTES,
             "its atom is too large, or not reduced");
    RULE(c,
         in_byte == 1 ||
             (op->extent[last] == in_byte && !npu_ir_moves(op, &op->inputs[NPU_IR_B], last)),
         "its last dimension does not pick among the codes of a byte");
}

static void check_contraction(const checker *c)
{
    const npu_ir_op *op = c->op;
    RULE(c, op->input_count == NPU_IR_CONTRACT_INPUTS, "it has %d inputs; a contraction has %d",
         op->input_count, NPU_IR_CONTRACT_INPUTS);
    check_still(c, &op->inputs[NPU_IR_A], "A", COLUMN);
    check_still(c, &op->inputs[NPU_IR_B], "B", ROW);
    npu_dtype a = type_of(c, &op->inputs[NPU_IR_A]), held = type_of(c, &op->inputs[NPU_IR_B]);
    npu_dtype b = op->contraction.b_type ? op->contraction.b_type : held;
    npu_dtype scales = op->contraction.scale_type;
    bool is_float = npu_dtype_is_float(a) || scales;
    RULE(c, npu_mac_multiplies(a, b) && npu_dtype_holder(b) == held, "it multiplies %s by %s",
         npu_dtype_name(a), npu_dtype_name(b));
    RULE(c, op->inputs[NPU_IR_B_SCALE].buffer == NPU_IR_NONE ? !scales : npu_mac_scales_by(scales),
         "its block scales do not fit their type, %s", npu_dtype_name(scales));
    check_atom(c, a, b);
    RULE(c, !is_float || type_of(c, &op->output) != NPU_I32, "it stores a float sum as int32");
    RULE(c, holds(a, op->contraction.a_zero) && holds(b, op->contraction.b_zero),
         "a zero point is outside its operand's type");
    RULE(c, op->contraction.min <= op->contraction.max, "its clamp is empty");
    check_column_operand(c, NPU_IR_BIAS, "the bias", is_float ? NPU_F32 : NPU_I32);
    check_column_operand(c, NPU_IR_SCALE, "the scale", NPU_F32);
    check_column_operand(c, NPU_IR_B_ZERO, "the zero point of B", held);
    check_column_operand(c, NPU_IR_B_SCALE, "the scale of a block", npu_dtype_holder(scales));
}

static bool is_lookup(const checker *c)
{
    const npu_ir_access *table = &c->op->inputs[0];
    return c->op->kind == NPU_IR_GATHER && npu_dtype_bytes(type_of(c, &c->op->inputs[1])) == 1 &&
           npu_dtype_bytes(type_of(c, table)) == 1 && table->rank == 1 &&
           table->axes[0].size == NPU_IR_LOOKUP_ENTRIES && table->axes[0].stride == 1;
}

static void check_indexed(const checker *c)
{
    const npu_ir_op *op = c->op;
    RULE(c, op->input_count == 2, "it has %d inputs; expected data and indices", op->input_count);
    RULE(c, type_of(c, &op->inputs[0]) == type_of(c, &op->output),
         "its data and its output differ in type");
    RULE(c, type_of(c, &op->inputs[1]) == NPU_I32 || is_lookup(c), "its indices are not int32");
    const npu_ir_access *indexed = op->kind == NPU_IR_GATHER ? &op->inputs[0] : &op->output;
    RULE(c, op->indexed_axis >= 0 && op->indexed_axis < indexed->rank,
         "it indexes axis %d, which does not exist", op->indexed_axis);
    RULE(c, indexed->axes[op->indexed_axis].origin == 0, "the indexed axis does not start at 0");
    for (int d = 0; d < op->rank; d++)
        RULE(c, indexed->axis[d] != op->indexed_axis || !npu_ir_moves(op, indexed, d),
             "dimension %d moves along the indexed axis", d);
    RULE(c,
         !op->trap ||
             (op->kind == NPU_IR_SCATTER && c->graph->buffers.items[op->output.buffer].is_state &&
              c->graph->buffers.items[op->inputs[1].buffer].kind != NPU_IR_CONSTANT &&
              indexed->axes[op->indexed_axis].size <= INT32_MAX),
         "it has a trap, but is no scatter into state at a run-time index");
}

static void check_attention(const checker *c)
{
    npu_ir_verify_attention(c->scope, c->graph, c->op);
}

static void check_call(const checker *c)
{
    RULE(c, c->op->input_count >= 1, "it has no inputs");
}

static void check_control(const checker *c)
{
    const npu_ir_op *op = c->op;
    const npu_ir_buffer *counter = &c->graph->buffers.items[op->output.buffer];
    RULE(c, op->passes >= 0 && op->input_count <= 1, "its passes or its inputs are out of range");
    RULE(c, counter->kind == NPU_IR_TEMPORARY && counter->type == NPU_I32 && counter->count == 1,
         "its output is not a temporary of one int32");
    npu_dtype condition = op->input_count ? type_of(c, op->inputs) : NPU_BOOL;
    RULE(c,
         (condition == NPU_BOOL || condition == NPU_I32) && !(op->input_count && op->inputs->rank),
         "its condition is not one bool or int32");
    RULE(c,
         op->choices ? op->choices > 0 && condition == NPU_I32 && op->passes > 1 && !op->negates &&
                           op->even_passes > 0 && op->even_passes <= op->passes
                     : !op->even_passes,
         "its choices are not those of a loop with an int32 condition");
}

void npu_ir_verify_op(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op)
{
    static const struct {
        unsigned roles;
        void (*check)(const checker *);
    } KINDS[] = {
        [NPU_IR_MAP] = {PARALLEL, check_result},
        [NPU_IR_REDUCE] = {PARALLEL | REDUCED, check_reduction},
        [NPU_IR_CONTRACT] = {PARALLEL | REDUCED | ROW | COLUMN, check_contraction},
        [NPU_IR_GATHER] = {PARALLEL, check_indexed},
        [NPU_IR_SCATTER] = {PARALLEL, check_indexed},
        [NPU_IR_CALL] = {0, check_call},
        [NPU_IR_BEGIN] = {0, check_control},
        [NPU_IR_END] = {0, check_control},
        [NPU_IR_ATTEND] = {PARALLEL | REDUCED | ROW | COLUMN, check_attention},
    };
    const checker c = {scope, graph, op};
    RULE(&c, (size_t)op->kind < NPU_COUNT(KINDS), "its kind, %d, is unknown", (int)op->kind);
    RULE(&c, op->trap <= graph->traps.count, "it names a trap that does not exist");
    check_loops(&c, KINDS[op->kind].roles);
    check_operands(&c);
    KINDS[op->kind].check(&c);
}
