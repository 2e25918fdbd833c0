#include "base/math.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/interpret.h"
#include "compiler/ir/print.h"
#include "compiler/ir/serialize.h"
#include "tests/unit/ir_support.h"

/* The sample graph as version 6 stored it. Every later release must read it. */
static const char VERSION_6[] =
    "\6\0\66\5CONST\6FCONST\4LOAD\5FLOAD\7REDUCED\10FREDUCED\3ADD\3SUB\3MUL\3DIV\4DIVU\3REM\4REMU"
    "\3MIN\3MAX\4MINU\4MAXU\3AND\2OR\3XOR\3SHL\3SHR\4SHRU\2LT\3LTU\2EQ\4FADD\4FSUB\4FMUL\4FDIV\4F"
    "MIN\4FMAX\11FCOPYSIGN\3FMA\4FNEG\4FABS\5FSQRT\4FEXP\4FLOG\6FROUND\6FFLOOR\5FCEIL\6FTRUNC\3FL"
    "T\3FLE\3FEQ\6TO_INT\7TO_UINT\7TO_BITS\10FROM_INT\11FROM_UINT\11FROM_BITS\6SELECT\7FSELECT\6s"
    "ample\357\315\253\211gE\43\1\2\11\1x\1\2\100\0\1w\3\3\60\0\1b\3\6\4\0\11convolved\0\3\40\0\6"
    "pooled\0\5\20\0\1i\3\6\6\0\10gathered\0\5\14\0\11scattered\0\5\20\0\1y\2\1\20\0\1\1x\2\0\2"
    "\20\10\0\0\1\1y\13\20\2\10\4\0\0\3\7default\0\0\0\0\0\4conv\1\4conv\3\300\1\0\0\4rest\1\6a"
    "\40\42b\42\33\1\0\0\0\5\2\2\4\20\2\4\3\6\1\10\1\6\0\0\2\20\4\0\4\2\0\0\2\1\2\377\377\5\0\0"
    "\200\1\2\20\10\1\10\2\0\0\2\377\0\2\1\2\2\0\0\3\4\30\0\6\10\0\10\2\0\377\0\2\1\2\2\2\4\0\0\1"
    "\4\2\0\377\0\2\377\377\1\1\5\200\2\0\0\0\200\76\0\0\310\302\0\0HC\0\0\0\0\1\4\3\10\0\4\0\4\1"
    "\10\0\0\2\10\4\0\4\2\0\0\2\1\2\377\1\6\0\0\2\20\4\0\4\2\0\0\4\1\2\0\2\0\16\1\2\0\3\4\0\0\350"
    "\7\6\0\1\3\4\2\6\0\4\0\14\0\0\2\6\4\0\4\2\0\0\2\1\2\2\10\0\371\377\3\2\10\4\0\4\2\0\377\1\2"
    "\12\0\0\1\6\2\0\0\2\377\0\0\4\4\2\6\0\4\0\16\0\371\377\3\2\10\4\0\4\2\0\377\1\2\2\14\0\0\2\6"
    "\4\0\4\2\0\0\2\1\2\12\0\0\1\6\2\4\0\1\377\0\0\0\4\1\20\0\20\0\0\1\20\2\0\0\2\1\16\0\0\1\20\2"
    "\16\0\1\0\3\3\0\1\200\200\200\370\3\34\0\1";

typedef struct {
    uint8_t *bytes;
    size_t size, weight_count;
    npu_ir_weights weights[3];
    npu_ir_graph *graph;
} stored;

static stored store_sample(npu_scope *scope)
{
    npu_ir_graph *graph = sample_graph(scope);
    stored s = {0};
    s.bytes = (uint8_t *)npu_ir_serialize(scope, graph, &s.size);
    for (const npu_ir_buffer *b = graph->buffers.items; s.weight_count < NPU_COUNT(s.weights); b++)
        if (b->constant)
            s.weights[s.weight_count++] = (npu_ir_weights){
                npu_ir_constant_bytes(scope, b->constant), b->count * npu_dtype_bytes(b->type)};
    return s;
}

static void read_back(npu_scope *scope, void *user)
{
    stored *s = user;
    s->graph = npu_ir_deserialize(scope, s->bytes, s->size, s->weights, s->weight_count);
}

static const void *result_of(npu_scope *scope, const npu_ir_graph *graph)
{
    void *data[SAMPLE_BUFFERS] = {[X] = "thirty-two bytes of some pixels."};
    npu_ir_interpret(scope, graph, data);
    return data[Y];
}

static void assert_is_sample(npu_scope *scope, stored *s)
{
    const npu_ir_graph *sample = sample_graph(scope);
    read_back(scope, s);
    ck_assert_str_eq(npu_ir_print(scope, s->graph), npu_ir_print(scope, sample));
    ck_assert_uint_eq(s->graph->hash, sample->hash);
    ck_assert_mem_eq(result_of(scope, s->graph), result_of(scope, sample), 8 * sizeof(float));
}

SCOPED_TEST(a_graph_survives_storage_in_every_version)
{
    stored s = store_sample(scope);
    assert_is_sample(scope, &s);
    s.bytes = (uint8_t *)VERSION_6;
    s.size = sizeof VERSION_6 - 1;
    assert_is_sample(scope, &s);
}

SCOPED_TEST(wrong_weights_versions_and_lengths_are_refused)
{
    stored whole = store_sample(scope), s = whole;
    for (s.size = 0; s.size < whole.size; s.size++)
        assert_throws(scope, read_back, &s, "damaged");
    s.weight_count = 2;
    assert_throws(scope, read_back, &s, "it has 2 constants; its IR needs 3");
    s = whole;
    s.weights[1].size = 4;
    assert_throws(scope, read_back, &s, "'b' has 4 bytes; its IR needs 8");
    s.bytes[0] = NPU_IR_FORMAT_VERSION + 1;
    assert_throws(scope, read_back, &s, "newer gpnpu");
}

/* The notices come first, and zeros are empty ones. */
SCOPED_TEST(a_count_past_the_limit_is_refused_before_its_items_are_read)
{
    static const uint8_t head[] = {NPU_IR_FORMAT_VERSION, 0x81, 0x80, 0x80, 0x02};
    stored s = {.size = 5 << 20};
    s.bytes = memcpy(npu_alloc(scope, s.size, 1), head, sizeof head);
    assert_throws(scope, read_back, &s, "4194305 notices; the limit is 4194304");
}

static bool is_small(const npu_ir_graph *graph)
{
    bool small = true;
    for (size_t i = 0; i < graph->ops.count; i++)
        for (int d = 0; d < graph->ops.items[i].rank; d++)
            small &= graph->ops.items[i].extent[d] < 100;
    return small;
}

static void read_and_use(npu_scope *scope, void *user)
{
    stored *s = user;
    read_back(scope, s);
    npu_ir_print(scope, s->graph);
    if (is_small(s->graph))
        npu_ir_interpret(scope, s->graph, NPU_NEW(scope, void *, s->graph->buffers.count));
}

SCOPED_TEST(damaged_bytes_are_refused_or_safe_to_use)
{
    enum { ROUNDS = 30000 };
    const stored whole = store_sample(scope);
    uint64_t seed = 1;
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        stored s = whole;
        s.bytes = npu_copy(scope, whole.bytes, whole.size, 1);
        for (int left = pick(&seed, 1, 3); left; left--) {
            uint8_t *byte = &s.bytes[pick(&seed, 0, (int)s.size - 1)];
            *byte = (uint8_t)(round % 2 ? pick(&seed, 0, 255) : *byte + pick(&seed, -2, 2));
        }
        npu_arena arena = {0};
        accepted += npu_scope_run(&arena, scope->err, read_and_use, &s) == NPU_OK;
        npu_arena_free(&arena);
    }
    ck_assert(accepted > ROUNDS / 10 && accepted < ROUNDS * 9 / 10);
}

SCOPED_TEST(the_text_reads_as_the_manual_says)
{
    const char *text = npu_ir_print(scope, sample_graph(scope));
    const char *const expected[] = {
        "input \"x\" uint8 8x4 = %0\n",
        "%1 = constant int8[24] \"w\"\n",
        "  contract i0<8 row, i1<2 column, i2<3 reduced, i3<4 reduced\n",
        "    a = %0{8:4, 4:1}[i0+i2-1, i3] pad 0x80\n",
        "    b = %1{2:12, 3:4, 4:1}[i1, i2, i3]\n",
        "nodes \"a \\\"b\\\"\\x1b\"\n",
        "  reduce by max i0<4, i1<2, i2<2 reduced\n",
        "    in0 = %3{8:2, 2:1}[2*i0+i2, i1]\n",
        "    out = %7{4:2, 2:1}[in1, i1]\n",
        "    in0 = %7{8:1}[-i0+7]\n",
        "      t1 = fconst 0.5\n      t2 = fmul t0 t1\n",
    };
    for (size_t i = 0; i < NPU_COUNT(expected); i++)
        ck_assert_msg(strstr(text, expected[i]), "no %s in\n%s", expected[i], text);
}

NPU_RUN_TESTS("ir_format", a_graph_survives_storage_in_every_version,
              wrong_weights_versions_and_lengths_are_refused,
              a_count_past_the_limit_is_refused_before_its_items_are_read,
              damaged_bytes_are_refused_or_safe_to_use, the_text_reads_as_the_manual_says)
