#include "tests/unit/random_graph.h"

#include <math.h>

#include "base/math.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/term.h"

enum { MAX_POINTS = 1500000, MAX_ELEMENTS = 400000, MAX_BUFFERS = 256 };

typedef struct {
    npu_scope *scope;
    npu_ir_graph *graph;
    uint64_t state;
    bool unread[MAX_BUFFERS];
} maker;

#define PICK(m, array) ((array)[below(m, NPU_COUNT(array))])

static const npu_dtype ALL_TYPES[] = {NPU_I8,  NPU_I8,  NPU_U8,  NPU_I16, NPU_U16,
                                      NPU_I32, NPU_F32, NPU_F32, NPU_F16, NPU_BF16};

static int64_t below(maker *m, int64_t bound)
{
    m->state = m->state * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)(m->state >> 33) % npu_max(bound, 1);
}

static bool one_in(maker *m, int64_t odds)
{
    return below(m, odds) == 0;
}

static npu_ir_constant *whole_numbers(npu_scope *scope, npu_dtype type, int64_t count,
                                      uint64_t seed)
{
    if (!npu_dtype_is_float(type))
        return npu_ir_constant_seeded(scope, type, count, seed,
                                      (double)npu_max(npu_dtype_min(type), -300),
                                      (double)npu_min(npu_dtype_max(type), 300));
    const int8_t *whole =
        npu_ir_constant_bytes(scope, npu_ir_constant_seeded(scope, NPU_I8, count, seed, -3, 3));
    void *elements = npu_alloc(scope, (size_t)count, sizeof(float));
    for (int64_t i = 0; i < count; i++) {
        if (type == NPU_F32)
            ((float *)elements)[i] = whole[i];
        else
            ((uint16_t *)elements)[i] =
                type == NPU_F16 ? npu_float_to_f16(whole[i]) : npu_float_to_bf16(whole[i]);
    }
    return npu_ir_constant_borrow(scope, type, count, elements);
}

const void *random_graph_input(npu_scope *scope, const npu_ir_buffer *buffer, uint64_t seed)
{
    return npu_ir_constant_bytes(scope, whole_numbers(scope, buffer->type, buffer->count, seed));
}

static int32_t add_buffer(maker *m, npu_ir_buffer_kind kind, npu_dtype type, int64_t count)
{
    int32_t index = (int32_t)m->graph->buffers.count;
    npu_ir_buffer buffer = {npu_format(m->scope, "b%d", index), kind, type, .count = count};
    npu_ir_port port = {buffer.name, type, {1, {count}}, .buffer = index};
    if (kind == NPU_IR_CONSTANT)
        buffer.constant = whole_numbers(m->scope, type, count, m->state);
    if (kind == NPU_IR_INPUT)
        NPU_PUSH(m->scope, &m->graph->inputs, port);
    if (kind == NPU_IR_OUTPUT)
        NPU_PUSH(m->scope, &m->graph->outputs, port);
    NPU_PUSH(m->scope, &m->graph->buffers, buffer);
    m->unread[index] = kind == NPU_IR_TEMPORARY;
    return index;
}

static npu_ir_access no_access(void)
{
    npu_ir_access access = {.buffer = NPU_IR_NONE};
    memset(access.axis, NPU_IR_NONE, sizeof access.axis);
    return access;
}

static void add_axis(npu_ir_access *access, const npu_ir_op *op, int d)
{
    access->axis[d] = (int8_t)access->rank;
    access->step[d] = 1;
    access->axes[access->rank++].size = op->extent[d];
}

/* One axis for each dimension of these roles, a mask. */
static npu_ir_access over(const npu_ir_op *op, unsigned roles)
{
    npu_ir_access access = no_access();
    for (int d = 0; d < op->rank; d++)
        if (roles >> op->role[d] & 1)
            add_axis(&access, op, d);
    return access;
}

/* Gives the axes strides, usually row-major, and returns the elements that they span. */
static int64_t lay_out(maker *m, npu_ir_access *access, bool gaps)
{
    int first = access->rank && one_in(m, 4) ? (int)below(m, access->rank) : 0;
    int64_t count = 1;
    for (int i = access->rank; i-- > 0;) {
        npu_ir_axis *axis = &access->axes[(first + i) % access->rank];
        if (gaps && one_in(m, 10))
            count += 1 + below(m, 20);
        axis->stride = count;
        count *= axis->size;
    }
    return count;
}

/* Points the access at an earlier result if one is large enough, and else at new data. */
static npu_ir_access any_source(maker *m, npu_ir_access access, npu_dtype type)
{
    int64_t count = lay_out(m, &access, true);
    for (int32_t b = (int32_t)m->graph->buffers.count; b-- > 0;) {
        const npu_ir_buffer *buffer = &m->graph->buffers.items[b];
        if (buffer->type == type && buffer->count >= count && !one_in(m, 4)) {
            access.buffer = b;
            access.offset = one_in(m, 3) ? below(m, buffer->count - count + 1) : 0;
            m->unread[b] = false;
            return access;
        }
    }
    access.buffer = add_buffer(m, one_in(m, 2) ? NPU_IR_INPUT : NPU_IR_CONSTANT, type, count);
    return access;
}

static void reverse(npu_ir_access *access, const npu_ir_op *op, int d)
{
    if (access->axis[d] == NPU_IR_NONE)
        return;
    access->axes[access->axis[d]].origin += access->step[d] * (op->extent[d] - 1);
    access->step[d] *= -1;
}

static void add_output(maker *m, npu_ir_op *op, npu_ir_access access, npu_dtype type)
{
    int64_t count = lay_out(m, &access, false);
    if (op->rank && one_in(m, 10))
        reverse(&access, op, (int)below(m, op->rank));
    access.buffer = add_buffer(m, one_in(m, 5) ? NPU_IR_OUTPUT : NPU_IR_TEMPORARY, type, count);
    op->output = access;
    if (!npu_dtype_is_float(type) && npu_dtype_bytes(type) < 4)
        op->out_zero = (int32_t)below(m, 100);
}

static int add_dim(npu_ir_op *op, npu_ir_role role, int64_t extent)
{
    op->role[op->rank] = (uint8_t)role;
    op->extent[op->rank] = extent;
    return op->rank++;
}

static int64_t any_extent(maker *m)
{
    static const int64_t ROUND[] = {1, 2, 3, 7, 16, 32, 64, 128, 128, 256};
    return one_in(m, 12) ? 1 + below(m, 60000) : one_in(m, 2) ? PICK(m, ROUND) : 1 + below(m, 40);
}

static void shrink(maker *m, npu_ir_op *op, int64_t most)
{
    for (;;) {
        double points = 1;
        for (int d = 0; d < op->rank; d++)
            points *= (double)op->extent[d];
        if (points <= (double)most)
            return;
        int64_t *extent = &op->extent[below(m, op->rank)];
        *extent = npu_ceil_div(*extent, 2);
    }
}

/* Makes `tap` a window along the axis of `d`: strided, dilated and padded at random. */
static void add_window(maker *m, npu_ir_access *access, const npu_ir_op *op, int d, int tap)
{
    npu_ir_axis *axis = &access->axes[access->axis[d]];
    access->axis[tap] = access->axis[d];
    access->step[d] = one_in(m, 3) ? 2 : 1;
    access->step[tap] = one_in(m, 6) ? 2 : 1;
    int64_t span =
        (op->extent[d] - 1) * access->step[d] + (op->extent[tap] - 1) * access->step[tap];
    axis->origin = one_in(m, 2) ? -below(m, 4) : 0;
    axis->size = npu_max(1, span + 1 + axis->origin - (one_in(m, 2) ? below(m, 4) : 0));
}

static uint32_t small_bits(maker *m, npu_dtype type)
{
    float value = (float)below(m, 4);
    return type == NPU_F32    ? npu_float_bits(value)
           : type == NPU_F16  ? npu_float_to_f16(value)
           : type == NPU_BF16 ? npu_float_to_bf16(value)
                              : (uint32_t)value;
}

static void add_epilogue(maker *m, npu_ir_op *op, npu_dtype a, npu_dtype b)
{
    const unsigned columns = 1u << NPU_IR_PARALLEL | 1u << NPU_IR_COLUMN;
    bool is_float = npu_dtype_is_float(a);
    for (int i = NPU_IR_BIAS; i < NPU_IR_CONTRACT_INPUTS; i++) {
        npu_dtype type = i == NPU_IR_B_ZERO ? b : i == NPU_IR_SCALE || is_float ? NPU_F32 : NPU_I32;
        bool absent = i == NPU_IR_B_SCALE || one_in(m, 2) || (is_float && i == NPU_IR_B_ZERO);
        op->inputs[i] = absent ? no_access() : any_source(m, over(op, columns), type);
    }
    npu_dtype out = one_in(m, 2) ? a : PICK(m, ALL_TYPES);
    out = is_float && out == NPU_I32 ? NPU_F32 : out;
    float bound = npu_dtype_is_float(out) ? 8 : INFINITY;
    op->contraction =
        (npu_ir_contraction){.a_zero = is_float ? 0 : (int32_t)below(m, 100),
                             .b_zero = is_float || one_in(m, 2) ? 0 : (int32_t)below(m, 100),
                             .scale = is_float || npu_dtype_is_float(out) ? 1 : 1.0f / 1024,
                             .min = -bound,
                             .max = bound};
    add_output(m, op, over(op, columns | 1u << NPU_IR_ROW), out);
}

static void make_contraction(maker *m, npu_ir_op *op)
{
    static const npu_dtype PAIRS[][2] = {
        {NPU_I8, NPU_I8},   {NPU_I8, NPU_I8},   {NPU_U8, NPU_I8},   {NPU_U8, NPU_U8},
        {NPU_F32, NPU_F32}, {NPU_F16, NPU_F16}, {NPU_I16, NPU_U16}, {NPU_BF16, NPU_BF16}};
    const npu_dtype *types = PICK(m, PAIRS);
    bool depthwise = one_in(m, 4);
    int windows = (int)below(m, 3);
    for (int i = 0; i < npu_max(1, windows); i++)
        add_dim(op, NPU_IR_ROW, any_extent(m));
    int batch = add_dim(op, NPU_IR_PARALLEL, depthwise || one_in(m, 4) ? any_extent(m) : 1);
    add_dim(op, NPU_IR_COLUMN, depthwise ? 1 : any_extent(m));
    int taps = op->rank;
    for (int i = 0; i < windows; i++)
        add_dim(op, NPU_IR_REDUCED_DIM, 1 + below(m, 5));
    int channel = add_dim(op, NPU_IR_REDUCED_DIM, depthwise ? 1 : any_extent(m));
    shrink(m, op, MAX_POINTS);

    npu_ir_access a = over(op, 1u << NPU_IR_ROW);
    add_axis(&a, op, batch);
    add_axis(&a, op, channel);
    for (int i = 0; i < windows; i++)
        add_window(m, &a, op, i, taps + i);
    a.pad = small_bits(m, types[0]);
    op->input_count = NPU_IR_CONTRACT_INPUTS;
    op->inputs[NPU_IR_A] = any_source(m, a, types[0]);
    op->inputs[NPU_IR_B] = any_source(m, over(op, ~(1u << NPU_IR_ROW)), types[1]);
    add_epilogue(m, op, types[0], types[1]);
}

static uint8_t add_term(npu_ir_expr *expr, int kind, int a, int b, int c, uint32_t value)
{
    expr->terms[expr->count] = (npu_ir_term){(uint8_t)kind, {a, b, c}, value};
    return (uint8_t)expr->count++;
}

static bool is_float_term(const npu_ir_expr *expr, int term)
{
    return npu_ir_term_info(expr->terms[term].kind)->gives_float;
}

/* A recent term of the type, or a new constant. */
static uint8_t any_term(maker *m, npu_ir_expr *expr, bool is_float)
{
    for (int t = expr->count; t-- > npu_max(0, expr->count - 8);)
        if (is_float_term(expr, t) == is_float && !one_in(m, 3))
            return (uint8_t)t;
    int64_t value = below(m, 60) - 20;
    return add_term(expr, is_float ? NPU_IR_FCONST : NPU_IR_CONST, 0, 0, 0,
                    is_float ? npu_float_bits((float)value) : (uint32_t)value);
}

static void add_operations(maker *m, npu_ir_expr *expr)
{
    for (int64_t left = one_in(m, 10) ? 25 : below(m, 6); left > 0; left--) {
        int kind = NPU_IR_ADD + (int)below(m, NPU_IR_TERM_KINDS - NPU_IR_ADD);
        const npu_ir_term_traits *traits = npu_ir_term_info(kind);
        /* The first two are only accurate, and the others would show a NaN's or a zero's sign. */
        if (kind == NPU_IR_FEXP || kind == NPU_IR_FLOG || kind == NPU_IR_TO_BITS ||
            kind == NPU_IR_FCOPYSIGN || kind == NPU_IR_FDIV)
            continue;
        if (kind == NPU_IR_TRAP) /* it would end the run */
            continue;
        uint8_t operands[3] = {0};
        for (int k = 0; k < traits->operands; k++)
            operands[k] =
                any_term(m, expr, traits->takes_float && !(kind == NPU_IR_FSELECT && k == 2));
        add_term(expr, kind, operands[0], operands[1], operands[2], 0);
    }
}

/* Ends the expression with a small whole float. */
static void tame(npu_ir_expr *expr)
{
    int last = expr->count - 1;
    if (!is_float_term(expr, last))
        last = add_term(expr, NPU_IR_FROM_INT, last, 0, 0, 0);
    for (int sign = -1; sign <= 1; sign += 2) {
        int bound = add_term(expr, NPU_IR_FCONST, 0, 0, 0, npu_float_bits(8.0f * (float)sign));
        last = add_term(expr, sign < 0 ? NPU_IR_FMAX : NPU_IR_FMIN, last, bound, 0, 0);
    }
    add_term(expr, NPU_IR_FROUND, last, 0, 0, 0);
}

static void load_input(maker *m, npu_ir_op *op, npu_ir_expr *expr, npu_ir_access access)
{
    bool as_float = npu_dtype_is_float(m->graph->buffers.items[access.buffer].type) || one_in(m, 2);
    op->inputs[op->input_count] = access;
    add_term(expr, as_float ? NPU_IR_FLOAD : NPU_IR_LOAD, 0, 0, 0, (uint32_t)op->input_count++);
}

/* Broadcast, strided, reversed or padded at random. */
static npu_ir_access any_view(maker *m, const npu_ir_op *op, unsigned roles, npu_dtype type)
{
    npu_ir_access access = no_access();
    for (int d = 0; d < op->rank; d++) {
        if (!(roles >> op->role[d] & 1) || one_in(m, 6))
            continue;
        add_axis(&access, op, d);
        npu_ir_axis *axis = &access.axes[access.rank - 1];
        if (one_in(m, 10)) {
            access.step[d] = 2;
            axis->size *= 2;
        } else if (one_in(m, 10)) {
            axis->origin = below(m, 9) - 4;
        }
        if (one_in(m, 12))
            reverse(&access, op, d);
    }
    access.pad = small_bits(m, type);
    return any_source(m, access, type);
}

static void finish_result(maker *m, npu_ir_op *op, npu_dtype type)
{
    add_operations(m, &op->result);
    if (npu_dtype_is_float(type))
        tame(&op->result);
    add_output(m, op, over(op, 1u << NPU_IR_PARALLEL), type);
}

static void add_parallel_dims(maker *m, npu_ir_op *op)
{
    for (int64_t left = below(m, 4); left > 0; left--)
        add_dim(op, NPU_IR_PARALLEL, any_extent(m));
}

/* Walks the last result just as it was written, which lets the map work in place. */
static npu_dtype follow_last_op(maker *m, npu_ir_op *op)
{
    const npu_ir_op *last = &m->graph->ops.items[m->graph->ops.count - 1];
    for (int d = 0; d < last->rank && last->role[d] != NPU_IR_REDUCED_DIM; d++)
        add_dim(op, NPU_IR_PARALLEL, last->extent[d]);
    m->unread[last->output.buffer] = false;
    load_input(m, op, &op->result, last->output);
    return m->graph->buffers.items[last->output.buffer].type;
}

static void make_map(maker *m, npu_ir_op *op)
{
    npu_dtype type = PICK(m, ALL_TYPES);
    size_t ops = m->graph->ops.count;
    if (ops && m->graph->ops.items[ops - 1].kind != NPU_IR_SCATTER && one_in(m, 2)) {
        type = follow_last_op(m, op);
    } else {
        add_parallel_dims(m, op);
        shrink(m, op, MAX_ELEMENTS);
        load_input(m, op, &op->result, any_view(m, op, ~0u, type));
    }
    if (one_in(m, 4)) {
        add_output(m, op, over(op, ~0u), type);
        return;
    }
    for (int64_t left = below(m, 3); left > 0; left--)
        load_input(m, op, &op->result, any_view(m, op, ~0u, PICK(m, ALL_TYPES)));
    finish_result(m, op, one_in(m, 2) ? type : PICK(m, ALL_TYPES));
}

static void make_reduction(maker *m, npu_ir_op *op)
{
    static const npu_ir_term_kind COMBINE[] = {NPU_IR_ADD,  NPU_IR_MUL,   NPU_IR_MIN,
                                               NPU_IR_MAX,  NPU_IR_FADD,  NPU_IR_FMIN,
                                               NPU_IR_FMAX, NPU_IR_FMINM, NPU_IR_FMAXM};
    add_parallel_dims(m, op);
    bool window = op->rank && one_in(m, 3);
    int tap = op->rank;
    for (int64_t left = window ? 1 : below(m, 3); left > 0; left--)
        add_dim(op, NPU_IR_REDUCED_DIM, window ? 1 + below(m, 9) : any_extent(m));
    shrink(m, op, MAX_ELEMENTS);
    npu_dtype type = PICK(m, ALL_TYPES);
    if (window) {
        npu_ir_access access = over(op, 1u << NPU_IR_PARALLEL);
        add_window(m, &access, op, 0, tap);
        load_input(m, op, &op->element, any_source(m, access, type));
    }
    if (!window || one_in(m, 3))
        load_input(m, op, &op->element, any_view(m, op, ~0u, type));
    add_operations(m, &op->element);
    op->combine = PICK(m, COMBINE);
    bool is_float = npu_ir_term_info(op->combine)->gives_float;
    if (is_float)
        tame(&op->element);
    else if (is_float_term(&op->element, op->element.count - 1))
        add_term(&op->element, NPU_IR_TO_INT, op->element.count - 1, 0, 0, 0);
    if (one_in(m, 2))
        load_input(m, op, &op->result, any_view(m, op, 1u << NPU_IR_PARALLEL, PICK(m, ALL_TYPES)));
    add_term(&op->result, is_float ? NPU_IR_FREDUCED : NPU_IR_REDUCED, 0, 0, 0, 0);
    finish_result(m, op, PICK(m, ALL_TYPES));
}

static void make_gather(maker *m, npu_ir_op *op)
{
    npu_dtype type = PICK(m, ALL_TYPES);
    add_parallel_dims(m, op);
    int64_t rows = 1 + below(m, one_in(m, 3) ? 100000 : 300);
    shrink(m, op, npu_min(MAX_ELEMENTS / 100, MAX_POINTS / rows));
    npu_ir_access data = no_access();
    data.axes[data.rank++].size = rows;
    for (int d = 0; d < op->rank; d++)
        if (one_in(m, 2))
            add_axis(&data, op, d);
    data.pad = small_bits(m, type);
    op->input_count = 2;
    op->inputs[0] = any_source(m, data, type);
    /* A large table cannot have padded indices. */
    op->inputs[1] =
        rows > 300 ? any_source(m, over(op, one_in(m, 2)), NPU_I32) : any_view(m, op, ~0u, NPU_I32);
    add_output(m, op, over(op, ~0u), type);
}

static npu_ir_op start_op(maker *m, npu_ir_op_kind kind)
{
    npu_region_info region = {.name = npu_format(m->scope, "op%zu", m->graph->ops.count)};
    NPU_PUSH(m->scope, &m->graph->regions, region);
    return (npu_ir_op){.kind = kind,
                       .region = (int32_t)m->graph->regions.count - 1,
                       .inputs = NPU_NEW(m->scope, npu_ir_access, NPU_IR_MAX_INPUTS),
                       .result.terms = NPU_NEW(m->scope, npu_ir_term, NPU_IR_MAX_TERMS),
                       .element.terms = NPU_NEW(m->scope, npu_ir_term, NPU_IR_MAX_TERMS)};
}

/* Changes part of the last result: one element along its first axis, so that no two writes meet. */
static void make_scatter(maker *m, npu_ir_op *op)
{
    const npu_ir_op *last = &m->graph->ops.items[m->graph->ops.count - 1];
    npu_dtype type = m->graph->buffers.items[last->output.buffer].type;
    op->output = last->output;
    memset(op->output.axis, NPU_IR_NONE, sizeof op->output.axis);
    for (int a = 0; a < op->output.rank; a++) {
        op->output.axes[a].origin = 0;
        if (a == 0)
            continue;
        int d = add_dim(op, NPU_IR_PARALLEL, op->output.axes[a].size);
        op->output.axis[d] = (int8_t)a;
        op->output.step[d] = 1;
    }
    op->input_count = 2;
    for (int i = 0; i < 2; i++) {
        op->inputs[i] = over(op, ~0u);
        int64_t count = lay_out(m, &op->inputs[i], true);
        op->inputs[i].buffer = add_buffer(m, NPU_IR_INPUT, i ? NPU_I32 : type, count);
    }
}

/* Padded convolutions, each of the last one's result, with a residual sum now and then: the kind of
 * chain that is tiled across layers, and split into rows among cores. */
static void add_layers(maker *m)
{
    enum { H, W, OUT, KH, KW, IN };
    int64_t height = 20 + below(m, 100);
    int64_t width = 20 + below(m, 60);
    npu_ir_access image = {.buffer = NPU_IR_NONE};
    for (int64_t left = 2 + below(m, 3); left > 0; left--) {
        npu_ir_op op = start_op(m, NPU_IR_CONTRACT);
        int64_t taps = one_in(m, 2) ? 3 : 1;
        add_dim(&op, NPU_IR_ROW, height);
        add_dim(&op, NPU_IR_ROW, width);
        add_dim(&op, NPU_IR_COLUMN, 8);
        add_dim(&op, NPU_IR_REDUCED_DIM, taps);
        add_dim(&op, NPU_IR_REDUCED_DIM, 1);
        add_dim(&op, NPU_IR_REDUCED_DIM, 8);
        const npu_ir_access dense = over(&op, 1u << NPU_IR_ROW | 1u << NPU_IR_COLUMN);
        if (image.buffer == NPU_IR_NONE)
            image = any_source(m, dense, NPU_F32);
        npu_ir_access a = image;
        a.axis[OUT] = NPU_IR_NONE;
        a.axis[KH] = H;
        a.axis[IN] = OUT;
        a.step[KH] = a.step[IN] = 1;
        a.axes[H].origin -= taps / 2;
        op.input_count = NPU_IR_CONTRACT_INPUTS;
        op.inputs[NPU_IR_A] = a;
        op.inputs[NPU_IR_B] = any_source(m, over(&op, ~(1u << NPU_IR_ROW)), NPU_F32);
        for (int i = NPU_IR_BIAS; i < NPU_IR_CONTRACT_INPUTS; i++)
            op.inputs[i] = no_access();
        op.contraction = (npu_ir_contraction){.scale = 1, .min = -8, .max = 8};
        add_output(m, &op, dense, NPU_F32);
        NPU_PUSH(m->scope, &m->graph->ops, op);
        m->unread[image.buffer] = false;
        if (one_in(m, 2)) {
            op = start_op(m, NPU_IR_MAP);
            follow_last_op(m, &op);
            load_input(m, &op, &op.result, image);
            add_term(&op.result, NPU_IR_FADD, 0, 1, 0, 0);
            add_output(m, &op, dense, NPU_F32);
            NPU_PUSH(m->scope, &m->graph->ops, op);
        }
        image = op.output;
    }
}

static void add_random_op(maker *m)
{
    static const npu_ir_op_kind KINDS[] = {NPU_IR_CONTRACT, NPU_IR_CONTRACT, NPU_IR_CONTRACT,
                                           NPU_IR_MAP,      NPU_IR_MAP,      NPU_IR_REDUCE,
                                           NPU_IR_REDUCE,   NPU_IR_GATHER,   NPU_IR_SCATTER};
    static void (*const MAKE[])(maker *, npu_ir_op *) = {[NPU_IR_MAP] = make_map,
                                                         [NPU_IR_REDUCE] = make_reduction,
                                                         [NPU_IR_GATHER] = make_gather,
                                                         [NPU_IR_CONTRACT] = make_contraction,
                                                         [NPU_IR_SCATTER] = make_scatter};
    npu_ir_op_kind kind = PICK(m, KINDS);
    size_t ops = m->graph->ops.count;
    const npu_ir_access *last = ops ? &m->graph->ops.items[ops - 1].output : NULL;
    if (kind == NPU_IR_SCATTER && (!last || !last->rank || last->axes[0].size > 1000))
        kind = NPU_IR_MAP;
    npu_ir_op op = start_op(m, kind);
    MAKE[kind](m, &op);
    NPU_PUSH(m->scope, &m->graph->ops, op);
}

static void copy_out(maker *m, int32_t index)
{
    npu_ir_buffer buffer = m->graph->buffers.items[index];
    npu_ir_op op = start_op(m, NPU_IR_MAP);
    add_dim(&op, NPU_IR_PARALLEL, buffer.count);
    op.output = over(&op, ~0u);
    op.output.axes[0].stride = 1;
    op.output.buffer = index;
    op.inputs[op.input_count++] = op.output;
    add_term(&op.result, npu_dtype_is_float(buffer.type) ? NPU_IR_FLOAD : NPU_IR_LOAD, 0, 0, 0, 0);
    op.output.buffer = add_buffer(m, NPU_IR_OUTPUT, buffer.type, buffer.count);
    NPU_PUSH(m->scope, &m->graph->ops, op);
}

npu_ir_graph *random_graph(npu_scope *scope, uint64_t seed)
{
    maker m = {scope, NPU_NEW(scope, npu_ir_graph, 1), seed * 0x9E3779B97F4A7C15u, {false}};
    *m.graph = (npu_ir_graph){.name = "random", .batch_size = 1};
    NPU_PUSH(scope, &m.graph->regions, (npu_region_info){.name = "default"});
    if (one_in(&m, 5))
        add_layers(&m);
    for (int64_t left = 1 + below(&m, 6); left > 0; left--)
        add_random_op(&m);
    for (int32_t b = 0; b < (int32_t)m.graph->buffers.count; b++)
        if (m.unread[b])
            copy_out(&m, b);
    return m.graph;
}
