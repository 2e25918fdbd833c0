#include "tests/unit/ir_support.h"

#include "base/math.h"
#include "compiler/ir/constant.h"

typedef struct {
    void (*body)(npu_scope *);
} scoped;

static void call(npu_scope *scope, void *test)
{
    ((scoped *)test)->body(scope);
}

void run_in_scope(void (*body)(npu_scope *))
{
    npu_arena arena = {0};
    npu_error err = {0};
    npu_status status = npu_scope_run(&arena, &err, call, &(scoped){body});
    npu_arena_free(&arena);
    ck_assert_msg(status == NPU_OK, "%s", err.message);
}

void assert_throws(npu_scope *scope, void (*body)(npu_scope *, void *), void *user,
                   const char *expected)
{
    npu_error err = {0};
    npu_status status = npu_scope_run(scope->arena, &err, body, user);
    ck_assert_msg(status != NPU_OK && strstr(err.message, expected), "expected '%s', got '%s'",
                  expected, err.message);
}

int pick(uint64_t *seed, int low, int high)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return low + (int)((*seed >> 33) % (uint64_t)(high - low + 1));
}

npu_ir_access dense(int32_t buffer, npu_shape shape)
{
    npu_ir_access access = {.buffer = buffer, .rank = shape.rank};
    memset(access.axis, NPU_IR_NONE, sizeof access.axis);
    for (int64_t a = shape.rank - 1, stride = 1; a >= 0; stride *= shape.dims[a--]) {
        access.axes[a] = (npu_ir_axis){shape.dims[a], stride, 0};
        access.axis[a] = (int8_t)a;
        access.step[a] = 1;
    }
    return access;
}

/* The same, with the axis of each of four dimensions given. */
static npu_ir_access along(int32_t buffer, npu_shape shape, const int8_t axes[4])
{
    npu_ir_access access = dense(buffer, shape);
    for (int d = 0; d < 4; d++) {
        access.axis[d] = axes[d];
        access.step[d] = 1;
    }
    return access;
}

#define SHAPE(...) ((npu_shape){NPU_COUNT(((int[]){__VA_ARGS__})), {__VA_ARGS__}})
#define EXPR(scope, terms)                                                                         \
    ((npu_ir_expr){npu_copy(scope, terms, NPU_COUNT(terms), sizeof *terms), NPU_COUNT(terms)})

static void add_op(npu_scope *scope, npu_ir_graph *graph, npu_ir_op op, const npu_ir_access *inputs)
{
    op.region = op.kind == NPU_IR_CONTRACT ? 1 : 2;
    op.inputs = npu_copy(scope, inputs, (size_t)op.input_count, sizeof *inputs);
    NPU_PUSH(scope, &graph->ops, op);
}

/* convolved[p][c] = clamp((bias[c] + Σ (x[p + k - 1][i] - 128) * weights[c][k][i]) / 4) - 3 */
static void add_convolution(npu_scope *scope, npu_ir_graph *graph)
{
    npu_ir_access inputs[] = {along(X, SHAPE(8, 4), (int8_t[]){0, -1, 0, 1}),
                              along(WEIGHTS, SHAPE(2, 3, 4), (int8_t[]){-1, 0, 1, 2}),
                              along(BIAS, SHAPE(2), (int8_t[]){-1, 0, -1, -1}),
                              {.buffer = NPU_IR_NONE},
                              {.buffer = NPU_IR_NONE},
                              {.buffer = NPU_IR_NONE}};
    inputs[NPU_IR_A].axes[0].origin = -1;
    inputs[NPU_IR_A].pad = 128;
    npu_ir_op op = {NPU_IR_CONTRACT,
                    .rank = 4,
                    .extent = {8, 2, 3, 4},
                    .role = {NPU_IR_ROW, NPU_IR_COLUMN, NPU_IR_REDUCED_DIM, NPU_IR_REDUCED_DIM},
                    .output = dense(CONVOLVED, SHAPE(8, 2)),
                    .input_count = NPU_IR_CONTRACT_INPUTS,
                    .out_zero = -3,
                    .contraction = {.a_zero = 128, .scale = 0.25f, .min = -100, .max = 200}};
    add_op(scope, graph, op, inputs);
}

/* pooled[p][c] = max(convolved[2p][c], convolved[2p + 1][c]) + 1000 */
static void add_pooling(npu_scope *scope, npu_ir_graph *graph)
{
    const npu_ir_term element[] = {{.kind = NPU_IR_LOAD}};
    const npu_ir_term result[] = {
        {.kind = NPU_IR_REDUCED}, {NPU_IR_CONST, .value = 1000}, {NPU_IR_ADD, .operands = {0, 1}}};
    npu_ir_access input = along(CONVOLVED, SHAPE(8, 2), (int8_t[]){0, 1, 0, -1});
    input.step[0] = 2;
    npu_ir_op op = {NPU_IR_REDUCE,
                    .rank = 3,
                    .extent = {4, 2, 2},
                    .role = {[2] = NPU_IR_REDUCED_DIM},
                    .output = dense(POOLED, SHAPE(4, 2)),
                    .input_count = 1,
                    .result = EXPR(scope, result),
                    .element = EXPR(scope, element),
                    .combine = NPU_IR_MAX};
    add_op(scope, graph, op, &input);
}

/* gathered[j] = pooled[indices[j]], or -7; then scattered[indices[2 - j]] = gathered[j] */
static void add_indexing(npu_scope *scope, npu_ir_graph *graph)
{
    npu_ir_access table = along(POOLED, SHAPE(4, 2), (int8_t[]){-1, 1, -1, -1});
    npu_ir_access indices = dense(INDICES, SHAPE(3)), rows = dense(GATHERED, SHAPE(3, 2));
    table.pad = (uint16_t)-7;
    npu_ir_op op = {NPU_IR_GATHER, .rank = 2, .extent = {3, 2}, .output = rows, .input_count = 2};
    add_op(scope, graph, op, (npu_ir_access[]){table, indices});
    op.kind = NPU_IR_SCATTER;
    op.output = table;
    op.output.buffer = SCATTERED;
    indices.axes[0].origin = 2;
    indices.step[0] = -1;
    add_op(scope, graph, op, (npu_ir_access[]){rows, indices});
}

/* y[i] = scattered[7 - i] * 0.5 */
static void add_scaling(npu_scope *scope, npu_ir_graph *graph)
{
    const npu_ir_term result[] = {{.kind = NPU_IR_FLOAD},
                                  {NPU_IR_FCONST, .value = npu_float_bits(0.5f)},
                                  {NPU_IR_FMUL, .operands = {0, 1}}};
    npu_ir_access input = dense(SCATTERED, SHAPE(8));
    input.axes[0].origin = 7;
    input.step[0] = -1;
    npu_ir_op op = {NPU_IR_MAP,       .rank = 1,
                    .extent = {8},    .output = dense(Y, SHAPE(8)),
                    .input_count = 1, .result = EXPR(scope, result)};
    add_op(scope, graph, op, &input);
}

npu_ir_graph *sample_graph(npu_scope *scope)
{
    static const int32_t bias[] = {10, -20}, indices[] = {2, -1, 3};
    static const char *const nodes[] = {"conv", "a \"b\"\x1b"};
    const npu_ir_buffer buffers[SAMPLE_BUFFERS] = {
        {"x", NPU_IR_INPUT, NPU_U8, .count = 32},
        {"w", NPU_IR_CONSTANT, NPU_I8, 24,
         .constant = npu_ir_constant_seeded(scope, NPU_I8, 24, 1, -3, 3)},
        {"b", NPU_IR_CONSTANT, NPU_I32, 2,
         .constant = npu_ir_constant_borrow(scope, NPU_I32, 2, bias)},
        {"convolved", NPU_IR_TEMPORARY, NPU_I8, .count = 16},
        {"pooled", NPU_IR_TEMPORARY, NPU_I16, .count = 8},
        {"i", NPU_IR_CONSTANT, NPU_I32, 3,
         .constant = npu_ir_constant_borrow(scope, NPU_I32, 3, indices)},
        {"gathered", NPU_IR_TEMPORARY, NPU_I16, .count = 6},
        {"scattered", NPU_IR_TEMPORARY, NPU_I16, .count = 8},
        {"y", NPU_IR_OUTPUT, NPU_F32, .count = 8},
    };
    npu_ir_graph *graph = NPU_NEW(scope, npu_ir_graph, 1);
    *graph = (npu_ir_graph){.name = "sample", .hash = 0x0123456789abcdefu, .batch_size = 1};
    for (int i = 0; i < SAMPLE_BUFFERS; i++)
        NPU_PUSH(scope, &graph->buffers, buffers[i]);
    NPU_PUSH(scope, &graph->inputs, (npu_ir_port){"x", NPU_U8, SHAPE(8, 4), .buffer = X});
    NPU_PUSH(scope, &graph->outputs, (npu_ir_port){"y", NPU_F64, SHAPE(4, 2), .buffer = Y});
    NPU_PUSH(scope, &graph->regions, (npu_region_info){.name = "default"});
    NPU_PUSH(scope, &graph->regions, (npu_region_info){"conv", nodes, 1, NPU_I8, .macs = 192});
    NPU_PUSH(scope, &graph->regions, (npu_region_info){"rest", nodes + 1, 1, NPU_F32, .macs = 0});
    add_convolution(scope, graph);
    add_pooling(scope, graph);
    add_indexing(scope, graph);
    add_scaling(scope, graph);
    return graph;
}
