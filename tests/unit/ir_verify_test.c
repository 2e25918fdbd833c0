#include "compiler/ir/access.h"
#include "compiler/ir/verify.h"
#include "tests/unit/ir_support.h"

static void verify(npu_scope *scope, void *graph)
{
    npu_ir_verify(scope, graph);
}

/* After `damage` to a fresh sample `g`, the verifier must say `expected`. */
#define REFUSED(damage, expected)                                                                  \
    assert_throws(scope, verify, (g = sample_graph(scope), (damage), g), expected)
#define OP(index) g->ops.items[index]

SCOPED_TEST(each_rule_of_a_graph_is_enforced)
{
    npu_ir_graph *g;
    REFUSED(g->batch_size = 0, "batch size");
    REFUSED(g->buffers.items[POOLED].type = NPU_I64, "buffer 4 ('pooled'): its type");
    REFUSED(g->buffers.items[POOLED].count = NPU_IR_MAX_ELEMENTS + 1, "the limit is");
    REFUSED(g->buffers.items[BIAS].count = 3, "another size");
    REFUSED(g->buffers.items[POOLED].kind = NPU_IR_OUTPUT, "does not list");
    REFUSED(g->inputs.items[0].shape.dims[0] = 7, "input 0: its shape");
    REFUSED(g->outputs.items[0].type = NPU_F16, "nor a wider one");
    REFUSED(g->outputs.items[0].buffer = POOLED, "another kind");
    REFUSED(g->regions.items[0].name = "first", "default");
    REFUSED(OP(CONTRACT_OP).region = 0, "default one");
    REFUSED(OP(GATHER_OP).region = 1, "apart from");
    REFUSED(OP(REDUCE_OP).inputs[0].buffer = Y, "reaches element 15 of a buffer of 8");
    REFUSED(OP(GATHER_OP).inputs[0].buffer = SCATTERED, "no earlier op writes");
    REFUSED(g->ops.count--, "no op writes");
}

SCOPED_TEST(each_rule_of_an_access_is_enforced)
{
    npu_ir_graph *g;
    REFUSED(OP(MAP_OP).extent[0] = 0, "op 4 ('rest'): dimension 0 has extent 0");
    REFUSED(OP(MAP_OP).extent[0] = 9, "writes outside");
    REFUSED(OP(MAP_OP).role[0] = NPU_IR_ROW, "role");
    REFUSED(OP(MAP_OP).output.buffer = X, "writes a constant or an input");
    REFUSED(OP(MAP_OP).inputs[0].buffer = NPU_IR_NONE, "does not exist");
    REFUSED(OP(MAP_OP).inputs[0].buffer = Y, "reads an element that the op writes");
    REFUSED(OP(MAP_OP).inputs[0].offset = 1, "reaches element 8");
    REFUSED(OP(MAP_OP).inputs[0].offset = -1, "starts outside");
    REFUSED(OP(MAP_OP).inputs[0].axes[0].stride = -1, "negative");
    REFUSED(OP(MAP_OP).inputs[0].axes[0].stride = INT64_MAX, "enormous");
    REFUSED(OP(MAP_OP).inputs[0].axes[0].origin = INT64_MIN, "enormous index");
    REFUSED(OP(MAP_OP).inputs[0].axis[0] = 1, "which it lacks");
    REFUSED(OP(REDUCE_OP).role[0] = NPU_IR_REDUCED_DIM, "the output moves with dimension 0");
}

SCOPED_TEST(each_rule_of_a_kind_of_op_is_enforced)
{
    npu_ir_graph *g;
    REFUSED(OP(MAP_OP).result.count = 0, "empty");
    REFUSED(OP(MAP_OP).result.terms[2].operands[1] = 2, "not an earlier term");
    REFUSED(OP(MAP_OP).result.terms[0].kind = NPU_IR_LOAD, "(FMUL) must be a float");
    REFUSED(OP(MAP_OP).result.terms[0].value = 1, "loads input 1");
    REFUSED(OP(MAP_OP).result.terms[0].kind = NPU_IR_FREDUCED, "where there is none");
    REFUSED(OP(MAP_OP).result.terms[2].kind = NPU_IR_FLT, "integer in a float buffer");
    REFUSED(OP(REDUCE_OP).combine = NPU_IR_SUB, "other than a sum");
    REFUSED(OP(REDUCE_OP).combine = NPU_IR_FMAX, "wrong type");
    REFUSED(OP(REDUCE_OP).result.terms[0].kind = NPU_IR_LOAD, "input 0 moves with dimension 2");
    REFUSED(OP(CONTRACT_OP).input_count = 3, "a contraction has 6");
    REFUSED(OP(CONTRACT_OP).inputs[NPU_IR_A].axis[1] = 0, "A moves with dimension 1");
    REFUSED(OP(CONTRACT_OP).role[1] = NPU_IR_ROW, "B moves with dimension 1");
    REFUSED(OP(CONTRACT_OP).inputs[NPU_IR_B].axes[1].origin = 1, "only the first may be");
    REFUSED(OP(CONTRACT_OP).inputs[NPU_IR_BIAS].buffer = WEIGHTS, "bias is int8; expected int32");
    REFUSED(OP(CONTRACT_OP).contraction.a_zero = -1, "zero point");
    REFUSED(OP(CONTRACT_OP).contraction.min = 201, "clamp");
    REFUSED(OP(GATHER_OP).indexed_axis = 1, "moves along the indexed axis");
    REFUSED(OP(SCATTER_OP).output.axes[0].origin = 1, "does not start at 0");
    REFUSED(OP(GATHER_OP).inputs[1].buffer = WEIGHTS, "not int32");
    REFUSED(OP(SCATTER_OP).inputs[0].buffer = CONVOLVED, "differ in type");
}

/* Loads `count` values and a constant, and only then sums them. */
static npu_ir_expr long_sum(npu_scope *scope, int count)
{
    npu_ir_expr expr = {NPU_NEW(scope, npu_ir_term, NPU_IR_MAX_TERMS), 2 * count + 1};
    for (int i = 0; i < count; i++) {
        expr.terms[i].kind = NPU_IR_FLOAD;
        expr.terms[count + 1 + i] = (npu_ir_term){NPU_IR_FADD, .operands = {i, count + i}};
    }
    expr.terms[count].kind = NPU_IR_FCONST;
    return expr;
}

SCOPED_TEST(the_limit_on_live_terms_is_exact)
{
    npu_ir_graph *g = sample_graph(scope);
    OP(MAP_OP).result = long_sum(scope, NPU_IR_MAX_LIVE_TERMS);
    npu_ir_verify(scope, g);
    REFUSED(OP(MAP_OP).result = long_sum(scope, NPU_IR_MAX_LIVE_TERMS + 1), "25 terms live");
}

/* Marks the elements that two dimensions reach in a random tensor, which is never padded. */
static npu_ir_access random_access(bool *reached, const npu_ir_op *op, uint64_t *seed)
{
    npu_ir_access access = dense(0, (npu_shape){2, {12, 12}});
    access.offset = pick(seed, 0, 30);
    for (int d = 0; d < 2; d++) {
        access.axes[d].stride = pick(seed, 0, 9);
        access.step[d] = pick(seed, -2, 2);
        access.axes[d].origin = access.step[d] < 0 ? 11 : 0;
    }
    for (int64_t i = 0; i < op->extent[0] * op->extent[1]; i++) {
        int64_t point[] = {i / op->extent[1], i % op->extent[1]}, at = access.offset;
        for (int d = 0; d < 2; d++)
            at += (access.axes[d].origin + point[d] * access.step[d]) * access.axes[d].stride;
        reached[at] = true;
    }
    return access;
}

START_TEST(overlaps_match_enumeration)
{
    enum { ELEMENTS = 256, ROUNDS = 5000 };
    uint64_t seed = 1;
    int overlaps = 0;
    for (int round = 0; round < ROUNDS; round++) {
        npu_ir_op op = {.rank = 2};
        op.extent[0] = pick(&seed, 1, 6);
        op.extent[1] = pick(&seed, 1, 6);
        bool by_a[ELEMENTS] = {false}, by_b[ELEMENTS] = {false}, shared = false;
        npu_ir_access a = random_access(by_a, &op, &seed), b = random_access(by_b, &op, &seed);
        for (int i = 0; i < ELEMENTS; i++)
            shared |= by_a[i] && by_b[i];
        ck_assert_msg(npu_ir_find_overlap(&op, &a, &b) == shared, "round %d", round);
        overlaps += shared;
    }
    ck_assert(overlaps > ROUNDS / 10 && overlaps < ROUNDS * 9 / 10);
}
END_TEST

NPU_RUN_TESTS("ir_verify", each_rule_of_a_graph_is_enforced, each_rule_of_an_access_is_enforced,
              each_rule_of_a_kind_of_op_is_enforced, the_limit_on_live_terms_is_exact,
              overlaps_match_enumeration)
