#include <math.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/interpret.h"
#include "compiler/ir/term.h"
#include "compiler/ir/verify.h"
#include "tests/unit/ir_support.h"

static void *random_elements(npu_scope *scope, npu_dtype type, int64_t count, int low, int high)
{
    uint64_t seed = (uint64_t)(count + low);
    return (void *)npu_ir_constant_elements(
        scope, npu_ir_constant_seeded(scope, type, count, seed, low, high));
}

SCOPED_TEST(the_sample_graph_matches_plain_loops)
{
    npu_ir_graph *graph = sample_graph(scope);
    uint8_t *x = random_elements(scope, NPU_U8, 32, 0, 255);
    const int8_t *w = npu_ir_constant_bytes(scope, graph->buffers.items[WEIGHTS].constant);
    void *data[SAMPLE_BUFFERS] = {[X] = x};
    npu_ir_verify(scope, graph);
    npu_ir_interpret(scope, graph, data);

    const int8_t *convolved = data[CONVOLVED];
    const int16_t *pooled = data[POOLED];
    for (int p = 0; p < 8; p++)
        for (int c = 0; c < 2; c++) {
            int sum = c ? -20 : 10;
            for (int k = p == 0; k < 3 - (p == 7); k++)
                for (int i = 0; i < 4; i++)
                    sum += (x[(p + k - 1) * 4 + i] - 128) * w[(c * 3 + k) * 4 + i];
            ck_assert_int_eq(convolved[p * 2 + c], fmin(rint(fmax(sum / 4.0, -100)) - 3, 127));
        }
    for (int i = 0; i < 8; i++)
        ck_assert_int_eq(pooled[i] - 1000,
                         npu_max(convolved[i * 2 - i % 2], convolved[i * 2 - i % 2 + 2]));
    const int16_t gathered[] = {pooled[4], pooled[5], -7, -7, pooled[6], pooled[7]};
    const float y[] = {
        pooled[5] / 2.0f, pooled[4] / 2.0f, pooled[7] / 2.0f, pooled[6] / 2.0f, 0, 0, 0, 0};
    ck_assert_mem_eq(data[GATHERED], gathered, sizeof gathered);
    ck_assert_mem_eq(data[Y], y, sizeof y);
}

static int32_t add_buffer(npu_scope *scope, npu_ir_graph *graph, npu_dtype type, int64_t count)
{
    NPU_PUSH(scope, &graph->buffers, (npu_ir_buffer){.type = type, .count = count});
    return (int32_t)graph->buffers.count - 1;
}

/* Dense over the dimensions listed, of those of `op`. */
static npu_ir_access operand(npu_scope *scope, npu_ir_graph *graph, const npu_ir_op *op,
                             npu_dtype type, const char *dims)
{
    npu_shape shape = {0};
    for (; dims[shape.rank]; shape.rank++)
        shape.dims[shape.rank] = op->extent[dims[shape.rank] - '0'];
    npu_ir_access access = dense(add_buffer(scope, graph, type, npu_shape_count(&shape)), shape);
    for (int d = 0; d < op->rank; d++) {
        const char *found = strchr(dims, '0' + d);
        access.axis[d] = (int8_t)(found ? found - dims : NPU_IR_NONE);
        access.step[d] = 1;
    }
    return access;
}

/* Columns and taps both run past one strip, and the longer tap dimension is not the last. */
static void check_batched_product(npu_scope *scope, npu_dtype type)
{
    enum { BATCH = 2, ROWS = 3, COLUMNS = 70, OUTER = 67, INNER = 2, DEPTH = OUTER * INNER };
    bool is_float = npu_dtype_is_float(type);
    npu_ir_graph graph = {0};
    npu_ir_access inputs[NPU_IR_CONTRACT_INPUTS] = {[NPU_IR_B_SCALE].buffer = NPU_IR_NONE};
    npu_ir_op op = {NPU_IR_CONTRACT,
                    .rank = 5,
                    .extent = {BATCH, ROWS, COLUMNS, OUTER, INNER},
                    .role = {NPU_IR_PARALLEL, NPU_IR_ROW, NPU_IR_COLUMN, NPU_IR_REDUCED_DIM,
                             NPU_IR_REDUCED_DIM},
                    .inputs = inputs,
                    .input_count = NPU_IR_CONTRACT_INPUTS,
                    .contraction = {is_float ? 0 : 5, .min = -INFINITY, .max = INFINITY}};
    const npu_dtype types[] = {type, type, is_float ? NPU_F32 : NPU_I32, NPU_F32, type};
    const char *const dims[] = {"0134", "0342", "2", "2", "2"};
    void *data[NPU_IR_CONTRACT_INPUTS + 1] = {NULL};
    for (int i = 0; i < NPU_IR_B_SCALE - is_float; i++) {
        inputs[i] = operand(scope, &graph, &op, types[i], dims[i]);
        data[i] = random_elements(scope, types[i], graph.buffers.items[i].count, -20 - i, 20);
    }
    inputs[NPU_IR_B_ZERO].buffer = is_float ? NPU_IR_NONE : inputs[NPU_IR_B_ZERO].buffer;
    op.output = operand(scope, &graph, &op, NPU_F32, "012");
    npu_ir_verify_op(scope, &graph, &op);
    npu_ir_interpret_op(scope, &graph, &op, data);
#define AT(input, index) npu_element_value(data[input], types[input], index)
    for (int row = 0; row < BATCH * ROWS; row++)
        for (int c = 0; c < COLUMNS; c++) {
            double sum = AT(NPU_IR_BIAS, c);
            for (int k = 0; k < DEPTH; k++)
                sum += (AT(NPU_IR_A, row * DEPTH + k) - op.contraction.a_zero) *
                       (AT(NPU_IR_B, (row / ROWS * DEPTH + k) * COLUMNS + c) -
                        (is_float ? 0 : AT(NPU_IR_B_ZERO, c)));
            const float *out = data[op.output.buffer];
            ck_assert_double_eq_tol(out[row * COLUMNS + c], sum * AT(NPU_IR_SCALE, c), 0.2);
        }
}

SCOPED_TEST(products_of_each_type_match_plain_loops)
{
    const npu_dtype types[] = {NPU_I8, NPU_I16, NPU_F16, NPU_BF16, NPU_F32};
    for (size_t i = 0; i < NPU_COUNT(types); i++)
        check_batched_product(scope, types[i]);
}

static const void *convert(npu_scope *scope, npu_dtype to, int32_t zero, npu_dtype from,
                           const void *values, int64_t count)
{
    npu_ir_graph graph = {0};
    npu_ir_op op = {NPU_IR_MAP,        .rank = 1,
                    .extent = {count}, .input_count = 1,
                    .out_zero = zero,  .result = {&(npu_ir_term){.kind = NPU_IR_FLOAD}, 1}};
    npu_ir_access input = operand(scope, &graph, &op, from, "0");
    op.inputs = &input;
    op.output = operand(scope, &graph, &op, to, "0");
    void *data[] = {(void *)values, NULL};
    npu_ir_verify_op(scope, &graph, &op);
    npu_ir_interpret_op(scope, &graph, &op, data);
    return data[1];
}

SCOPED_TEST(stores_round_to_even_then_add_the_zero_point_and_saturate)
{
    const float values[] = {0.5f, 1.5f, 2.5f, -1.5f, 300, -INFINITY, NAN};
    const uint8_t expected[] = {3, 5, 5, 1, 255, 0, 0};
    ck_assert_mem_eq(convert(scope, NPU_U8, 3, NPU_F32, values, 7), expected, 7);
    const float *large = convert(scope, NPU_F32, 0, NPU_U32, &(uint32_t){0x80000000u}, 1);
    ck_assert_float_eq(*large, 0x1p31f);
}

SCOPED_TEST(a_lone_load_copies_the_bits_unless_it_converts)
{
    const uint16_t nan_with_payload = 0xfc01;
    ck_assert_mem_eq(convert(scope, NPU_F16, 0, NPU_F16, &nan_with_payload, 1), &nan_with_payload,
                     2);
    ck_assert_mem_eq(convert(scope, NPU_U8, 1, NPU_U8, "a", 1), "b", 1);
}

START_TEST(terms_follow_the_risc_v_manual_at_their_edges)
{
    const uint32_t top = 0x80000000u, all = UINT32_MAX, nan = 0x7fc00000u;
#define F npu_float_bits
    const struct {
        npu_ir_term_kind kind;
        uint32_t a, b, c, expected;
    } cases[] = {
        {NPU_IR_DIV, 7, 0, 0, all},
        {NPU_IR_DIV, top, all, 0, top},
        {NPU_IR_DIV, -7, 2, 0, -3},
        {NPU_IR_DIVU, 7, 0, 0, all},
        {NPU_IR_REM, 7, 0, 0, 7},
        {NPU_IR_REM, top, all, 0, 0},
        {NPU_IR_REM, -7, 2, 0, all},
        {NPU_IR_REMU, 7, 0, 0, 7},
        {NPU_IR_SHL, 1, 33, 0, 2},
        {NPU_IR_SHR, top, 31, 0, all},
        {NPU_IR_SHRU, top, 63, 0, 1},
        {NPU_IR_MIN, all, 1, 0, all},
        {NPU_IR_MINU, all, 1, 0, 1},
        {NPU_IR_LT, all, 0, 0, 1},
        {NPU_IR_LTU, all, 0, 0, 0},
        {NPU_IR_FMIN, nan, F(2), 0, F(2)},
        {NPU_IR_FMAX, F(2), nan, 0, F(2)},
        {NPU_IR_FMIN, 0, top, 0, top},
        {NPU_IR_FMAX, top, 0, 0, 0},
        {NPU_IR_FMAX, all, all, 0, nan},
        {NPU_IR_FDIV, 0, 0, 0, nan},
        {NPU_IR_FSQRT, F(-1), 0, 0, nan},
        {NPU_IR_FEQ, nan, nan, 0, 0},
        {NPU_IR_FLE, top, 0, 0, 1},
        {NPU_IR_FROUND, F(2.5f), 0, 0, F(2)},
        {NPU_IR_FFLOOR, F(-0.5f), 0, 0, F(-1)},
        {NPU_IR_FCOPYSIGN, F(2), top, 0, F(-2)},
        {NPU_IR_FMA, F(1 + 0x1p-23f), F(1 - 0x1p-23f), F(-1), F(-0x1p-46f)},
        {NPU_IR_TO_INT, nan, 0, 0, top - 1},
        {NPU_IR_TO_INT, F(-3e9f), 0, 0, top},
        {NPU_IR_TO_INT, F(-1.9f), 0, 0, all},
        {NPU_IR_TO_UINT, F(-1), 0, 0, 0},
        {NPU_IR_TO_UINT, F(5e9f), 0, 0, all},
        {NPU_IR_FROM_UINT, all, 0, 0, F(0x1p32f)},
        {NPU_IR_SELECT, 1, 2, top, 1},
        {NPU_IR_FSELECT, 1, 2, 0, 2},
    };
    for (size_t i = 0; i < NPU_COUNT(cases); i++)
        ck_assert_msg(npu_ir_evaluate(cases[i].kind, cases[i].a, cases[i].b, cases[i].c) ==
                          cases[i].expected,
                      "case %zu, %s", i, npu_ir_term_info(cases[i].kind)->name);
}
END_TEST

NPU_RUN_TESTS("ir_interpret", the_sample_graph_matches_plain_loops,
              products_of_each_type_match_plain_loops,
              stores_round_to_even_then_add_the_zero_point_and_saturate,
              a_lone_load_copies_the_bits_unless_it_converts,
              terms_follow_the_risc_v_manual_at_their_edges)
