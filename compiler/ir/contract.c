#include "compiler/ir/contract.h"

#include <stdlib.h>

#include "base/low_bit.h"
#include "base/math.h"
#include "compiler/ir/evaluate.h"

/* Lanes are summed in groups of a fixed size, which compilers turn into vector code. */
enum { GROUP = 16 };

/* B is unpacked for a strip of columns, and A for one row at a time, less their zero points.
 * B takes on its block scales, which differs from the device only in rounding. */
typedef struct {
    npu_ir_frame *frame;
    bool is_float; /* the sums are */
    npu_dtype b_type;
    size_t depth; /* products in a sum */
    uint32_t *a;
    npu_ir_lanes *b;
    npu_ir_lanes bias, scale;
} unpacked;

static void load_or_fill(npu_ir_lanes terms, const npu_ir_strip *columns, int input, bool as_float,
                         uint32_t absent)
{
    for (int i = 0; i < NPU_IR_LANES; i++)
        terms[i] = absent;
    if (columns->frame->op->inputs[input].buffer != NPU_IR_NONE)
        npu_ir_load(terms, columns, input, as_float);
}

/* Of elements whose type may be a low-bit one, which the buffer only holds. */
static void load_codes(npu_ir_lanes terms, const npu_ir_strip *columns, int input, npu_dtype type)
{
    const npu_ir_frame *frame = columns->frame;
    bool is_low_bit = npu_dtype_is_low_bit(type), is_float = npu_dtype_is_float(type);
    npu_ir_load(terms, columns, input, is_float && !is_low_bit);
    if (!is_low_bit)
        return;
    size_t place = npu_codes_per_byte(type) > 1 ? (size_t)frame->point[frame->op->rank - 1] : 0;
    int bits = npu_dtype_bits(type);
    for (int i = 0; i < columns->lanes; i++) {
        uint8_t code = npu_packed_code(&(uint8_t){(uint8_t)terms[i]}, bits,
                                       npu_dtype_holder(type) == NPU_I8, place);
        terms[i] =
            is_float ? npu_float_bits(npu_code_to_float(code, type)) : (uint32_t)(int8_t)code;
    }
}

static void unpack_tap(npu_ir_lanes b, const unpacked *u, const npu_ir_strip *columns)
{
    const npu_ir_contraction *contraction = &u->frame->op->contraction;
    npu_ir_lanes table;
    load_codes(b, columns, NPU_IR_B, u->b_type);
    if (!npu_dtype_is_float(u->b_type)) {
        load_or_fill(table, columns, NPU_IR_B_ZERO, false, (uint32_t)contraction->b_zero);
        for (int i = 0; i < columns->lanes; i++)
            b[i] =
                u->is_float ? npu_float_bits((float)(int32_t)(b[i] - table[i])) : b[i] - table[i];
    }
    if (!contraction->scale_type)
        return;
    load_codes(table, columns, NPU_IR_B_SCALE, contraction->scale_type);
    for (int i = 0; i < columns->lanes; i++)
        b[i] = npu_float_bits(npu_bits_float(b[i]) * npu_bits_float(table[i]));
}

static void unpack_columns(unpacked *u, const npu_ir_strip *columns)
{
    load_or_fill(u->bias, columns, NPU_IR_BIAS, u->is_float, 0);
    load_or_fill(u->scale, columns, NPU_IR_SCALE, true,
                 npu_float_bits(u->frame->op->contraction.scale));
    npu_ir_lanes *b = u->b;
    /* In the order in which unpack_row meets the same points. */
    npu_ir_strip taps = npu_ir_first_strip(u->frame, NPU_IR_REDUCED_DIM);
    do {
        for (int tap = 0; tap < taps.lanes; tap++, b++) {
            if (tap)
                u->frame->point[taps.along] += tap;
            unpack_tap(*b, u, columns);
            if (tap)
                u->frame->point[taps.along] -= tap;
        }
    } while (npu_ir_advance(&taps));
}

static void unpack_row(unpacked *u)
{
    uint32_t *a = u->a, zero = (uint32_t)u->frame->op->contraction.a_zero; /* 0 for floats */
    bool is_float = npu_dtype_is_float(npu_ir_input_type(u->frame, NPU_IR_A));
    npu_ir_strip taps = npu_ir_first_strip(u->frame, NPU_IR_REDUCED_DIM);
    do {
        npu_ir_lanes terms;
        npu_ir_load(terms, &taps, NPU_IR_A, is_float);
        for (int i = 0; i < taps.lanes; i++)
            *a++ = u->is_float == is_float ? terms[i] - zero
                                           : npu_float_bits((float)(int32_t)(terms[i] - zero));
    } while (npu_ir_advance(&taps));
}

static void sum_integers(npu_ir_lanes sums, const unpacked *u, int first)
{
    uint32_t group[GROUP] = {0};
    for (size_t k = 0; k < u->depth; k++)
        for (int i = 0; i < GROUP; i++)
            group[i] += u->a[k] * u->b[k][first + i];
    memcpy(&sums[first], group, sizeof group);
}

static void sum_floats(npu_ir_lanes sums, const unpacked *u, int first)
{
    float group[GROUP] = {0};
    for (size_t k = 0; k < u->depth; k++)
        for (int i = 0; i < GROUP; i++)
            group[i] += npu_bits_float(u->a[k]) * npu_bits_float(u->b[k][first + i]);
    memcpy(&sums[first], group, sizeof group);
}

static uint32_t scale_and_clamp(const unpacked *u, uint32_t sum, uint32_t scale)
{
    const npu_ir_contraction *limits = &u->frame->op->contraction;
    float x = (u->is_float ? npu_bits_float(sum) : (float)(int32_t)sum) * npu_bits_float(scale);
    return npu_float_bits(x < limits->min ? limits->min : x > limits->max ? limits->max : x);
}

static void compute_row(const unpacked *u, const npu_ir_strip *columns)
{
    npu_ir_lanes sums = {0};
    bool scaled = npu_ir_output_type(u->frame) != NPU_I32;
    for (int first = 0; first < columns->lanes; first += GROUP)
        (u->is_float ? sum_floats : sum_integers)(sums, u, first);
    for (int i = 0; i < columns->lanes; i++) {
        sums[i] = npu_ir_evaluate(u->is_float ? NPU_IR_FADD : NPU_IR_ADD, sums[i], u->bias[i], 0);
        if (scaled)
            sums[i] = scale_and_clamp(u, sums[i], u->scale[i]);
    }
    npu_ir_store(columns, sums, scaled);
}

static void compute_batch(unpacked *u)
{
    npu_ir_strip columns = npu_ir_first_strip(u->frame, NPU_IR_COLUMN);
    do {
        unpack_columns(u, &columns);
        npu_ir_strip row = npu_ir_first_point(u->frame, NPU_IR_ROW);
        do {
            unpack_row(u);
            compute_row(u, &columns);
        } while (npu_ir_advance(&row));
    } while (npu_ir_advance(&columns));
}

npu_status npu_ir_interpret_contraction(npu_ir_frame *frame, npu_error *err)
{
    unpacked u = {.frame = frame, .depth = 1};
    const npu_ir_contraction *form = &frame->op->contraction;
    u.is_float = npu_dtype_is_float(npu_ir_input_type(frame, NPU_IR_A)) || form->scale_type;
    u.b_type = form->b_type ? form->b_type : npu_ir_input_type(frame, NPU_IR_B);
    for (int d = 0; d < frame->op->rank; d++)
        if (frame->op->role[d] == NPU_IR_REDUCED_DIM)
            u.depth *= (size_t)frame->op->extent[d];
    u.a = calloc(u.depth, sizeof *u.a);
    u.b = calloc(u.depth, sizeof *u.b);
    npu_status status = NPU_OK;
    if (u.a && u.b) {
        npu_ir_strip batch = npu_ir_first_point(frame, NPU_IR_PARALLEL);
        do
            compute_batch(&u);
        while (npu_ir_advance(&batch));
    } else {
        status = npu_fail_memory(err);
    }
    free(u.a);
    free(u.b);
    return status;
}
