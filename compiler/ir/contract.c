#include "compiler/ir/contract.h"

#include <stdlib.h>

#include "base/low_bit.h"
#include "base/math.h"
#include "base/simd.h"
#include "compiler/ir/sums.h"

enum {
    GROUP = NPU_IR_TILE_COLUMNS,
    BLOCK_TERMS = 1 << 19, /* of A, which are unpacked once for all columns */
};

/* B is unpacked for a strip of columns, and A for a block of rows, less their zero points.
 * B takes on its block scales, which differs from the device only in rounding. */
typedef struct {
    npu_ir_frame *frame;
    bool is_float; /* the sums are */
    npu_dtype b_type;
    size_t depth; /* products in a sum */
    size_t rows;  /* of a block; whole tiles */
    uint32_t *a;  /* [row][tap] */
    uint32_t *b;  /* [group][tap][lane of the group] */
    npu_ir_lanes bias, scale;
} unpacked;

static void load_or_fill(npu_ir_lanes terms, const npu_ir_strip *columns, int input, bool as_float,
                         uint32_t absent)
{
    npu_ir_fill(terms, absent);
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

static uint32_t *group_of(const unpacked *u, size_t group, size_t tap)
{
    return u->b + (group * u->depth + tap) * GROUP;
}

/* Visits the reduced points one by one, in the order in which unpack_row meets them. */
static void each_tap(unpacked *u, const npu_ir_strip *strip, npu_ir_lanes lanes,
                     void (*visit)(unpacked *, const npu_ir_strip *, size_t, npu_ir_lanes))
{
    size_t count = 0;
    npu_ir_strip taps = npu_ir_first_strip(u->frame, NPU_IR_REDUCED_DIM);
    do {
        for (int tap = 0; tap < taps.lanes; tap++) {
            if (tap)
                u->frame->point[taps.along] += tap;
            visit(u, strip, count++, lanes);
            if (tap)
                u->frame->point[taps.along] -= tap;
        }
    } while (npu_ir_advance(&taps));
}

static void keep_tap(unpacked *u, const npu_ir_strip *columns, size_t tap, npu_ir_lanes b)
{
    unpack_tap(b, u, columns);
    for (size_t g = 0; g * GROUP < (size_t)columns->lanes; g++)
        memcpy(group_of(u, g, tap), b + g * GROUP, sizeof(npu_ir_tile_row));
}

static void unpack_columns(unpacked *u, const npu_ir_strip *columns)
{
    load_or_fill(u->bias, columns, NPU_IR_BIAS, u->is_float, 0);
    load_or_fill(u->scale, columns, NPU_IR_SCALE, true,
                 npu_float_bits(u->frame->op->contraction.scale));
    each_tap(u, columns, (npu_ir_lanes){0}, keep_tap);
}

static void load_a(npu_ir_lanes terms, const unpacked *u, const npu_ir_strip *strip)
{
    uint32_t zero = (uint32_t)u->frame->op->contraction.a_zero;
    bool is_float = npu_dtype_is_float(npu_ir_input_type(u->frame, NPU_IR_A));
    npu_ir_load(terms, strip, NPU_IR_A, is_float);
    for (int i = 0; !is_float && i < strip->lanes; i++)
        terms[i] =
            u->is_float ? npu_float_bits((float)(int32_t)(terms[i] - zero)) : terms[i] - zero;
}

static void unpack_row(const unpacked *u, uint32_t *a)
{
    npu_ir_strip taps = npu_ir_first_strip(u->frame, NPU_IR_REDUCED_DIM);
    do {
        npu_ir_lanes terms;
        load_a(terms, u, &taps);
        memcpy(a, terms, (size_t)taps.lanes * sizeof *a);
        a += taps.lanes;
    } while (npu_ir_advance(&taps));
}

NPU_VECTORIZED(scale_and_clamp, (uint32_t *restrict sums, const unpacked *restrict u, int lanes),
               (sums, u, lanes))
{
    float least = u->frame->op->contraction.min, most = u->frame->op->contraction.max;
    for (int first = 0; first < lanes; first += GROUP) {
        uint32_t *group = sums + first;
        if (!u->is_float)
            for (int i = 0; i < GROUP; i++)
                group[i] = npu_float_bits((float)(int32_t)group[i]);
        for (int i = 0; i < GROUP; i++) {
            float x = npu_bits_float(group[i]) * npu_bits_float(u->scale[first + i]);
            float capped = x > most ? most : x;
            group[i] = npu_float_bits(x < least ? least : capped);
        }
    }
}

static void finish(const unpacked *u, const npu_ir_strip *strip, npu_ir_lanes sums)
{
    bool is_scaled = npu_ir_output_type(u->frame) != NPU_I32;
    npu_ir_combine(sums, u->is_float ? NPU_IR_FADD : NPU_IR_ADD, u->bias, strip->lanes);
    if (is_scaled)
        scale_and_clamp(sums, u, strip->lanes);
    npu_ir_store(strip, sums, is_scaled);
}

/* From the frame's row on, which it leaves after the last. */
static void compute_rows(const unpacked *u, const npu_ir_strip *columns, size_t count)
{
    npu_ir_strip row = npu_ir_first_point(u->frame, NPU_IR_ROW);
    npu_ir_lanes sums[NPU_IR_TILE_ROWS] = {0};
    for (size_t first = 0; first < count; first += NPU_IR_TILE_ROWS) {
        for (size_t g = 0; g * GROUP < (size_t)columns->lanes; g++) {
            npu_ir_tile_row tile[NPU_IR_TILE_ROWS];
            npu_ir_sum_tile(tile, u->a + first * u->depth, group_of(u, g, 0), u->depth,
                            u->is_float);
            for (size_t r = 0; r < NPU_IR_TILE_ROWS; r++)
                memcpy(sums[r] + g * GROUP, tile[r], sizeof *tile);
        }
        for (size_t r = 0; r < NPU_IR_TILE_ROWS && first + r < count; r++) {
            finish(u, columns, sums[r]);
            npu_ir_advance(&row);
        }
    }
}

/* False after the last block. */
static bool compute_block(unpacked *u)
{
    npu_ir_frame *frame = u->frame;
    const npu_ir_frame start = *frame;
    npu_ir_strip row = npu_ir_first_point(frame, NPU_IR_ROW);
    size_t count = 0;
    bool has_more = true;
    for (; has_more && count < u->rows; has_more = npu_ir_advance(&row))
        unpack_row(u, u->a + count++ * u->depth);
    npu_ir_strip columns = npu_ir_first_strip(frame, NPU_IR_COLUMN);
    do {
        for (int d = 0; d < frame->op->rank; d++)
            if (frame->op->role[d] == NPU_IR_ROW)
                frame->point[d] = start.point[d];
        unpack_columns(u, &columns);
        compute_rows(u, &columns, count);
    } while (npu_ir_advance(&columns));
    return has_more;
}

static void add_tap(unpacked *u, const npu_ir_strip *strip, size_t tap, npu_ir_lanes sums)
{
    npu_ir_lanes a = {0}, b = {0};
    load_a(a, u, strip);
    for (size_t g = 0; g * GROUP < (size_t)strip->lanes; g++)
        memcpy(b + g * GROUP, group_of(u, g, tap), sizeof(npu_ir_tile_row));
    npu_ir_combine(a, u->is_float ? NPU_IR_FMUL : NPU_IR_MUL, b, strip->lanes);
    npu_ir_combine(sums, u->is_float ? NPU_IR_FADD : NPU_IR_ADD, a, strip->lanes);
}

/* With one column, as in a depthwise convolution, the lanes go to the batch. */
static void compute_by_batch(unpacked *u)
{
    npu_ir_strip batch = npu_ir_first_strip(u->frame, NPU_IR_PARALLEL);
    do {
        unpack_columns(u, &batch);
        npu_ir_strip row = npu_ir_first_point(u->frame, NPU_IR_ROW);
        do {
            npu_ir_lanes sums = {0};
            each_tap(u, &batch, sums, add_tap);
            finish(u, &batch, sums);
        } while (npu_ir_advance(&row));
    } while (npu_ir_advance(&batch));
}

static void compute_by_column(unpacked *u)
{
    npu_ir_strip batch = npu_ir_first_point(u->frame, NPU_IR_PARALLEL);
    do {
        while (compute_block(u))
            continue;
    } while (npu_ir_advance(&batch));
}

static int64_t points_of(const npu_ir_op *op, npu_ir_role role)
{
    int64_t count = 1;
    for (int d = 0; d < op->rank; d++)
        count *= op->role[d] == role ? op->extent[d] : 1;
    return count;
}

npu_status npu_ir_interpret_contraction(npu_ir_frame *frame, npu_error *err)
{
    const npu_ir_op *op = frame->op;
    int64_t depth = points_of(op, NPU_IR_REDUCED_DIM);
    int64_t rows = npu_min(points_of(op, NPU_IR_ROW), npu_ceil_div(BLOCK_TERMS, depth));
    unpacked u = {.frame = frame,
                  .depth = (size_t)depth,
                  .rows = (size_t)npu_round_up(rows, NPU_IR_TILE_ROWS)};
    const npu_ir_contraction *form = &op->contraction;
    u.is_float = npu_dtype_is_float(npu_ir_input_type(frame, NPU_IR_A)) || form->scale_type;
    u.b_type = form->b_type ? form->b_type : npu_ir_input_type(frame, NPU_IR_B);
    u.a = calloc(u.depth, u.rows * sizeof *u.a);
    u.b = calloc(u.depth, sizeof(npu_ir_lanes));
    npu_status status = u.a && u.b ? NPU_OK : npu_fail_memory(err);
    bool by_batch = points_of(op, NPU_IR_COLUMN) == 1 && points_of(op, NPU_IR_PARALLEL) >= GROUP;
    if (u.a && u.b)
        (by_batch ? compute_by_batch : compute_by_column)(&u);
    free(u.a);
    free(u.b);
    return status;
}
