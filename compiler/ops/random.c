/* Random numbers, which the PEs compute from each element's position and the node's seed. The
 * generator is Philox 2x32 with 10 rounds, so the numbers depend on nothing of the hardware. */
#include "compiler/ir/body.h"
#include "compiler/lower/body.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { ROUNDS = 10, UNIFORM_BITS = 24, PROBABILITY_BITS = 30 };

#define PHILOX_MULTIPLIER 0xD256D193U
#define PHILOX_KEY_STEP 0x9E3779B9U

typedef struct {
    npu_term *first, *second;
} random_words;

/* Without a seed it is the FNV-1a hash of the node's label, so that nodes differ. */
static uint32_t key_of(npu_node *node)
{
    if (npu_attribute_named(node->attributes, "seed"))
        return npu_node_is(node, "Dropout") ? (uint32_t)npu_attr_int(node, "seed", 0)
                                            : npu_float_bits(npu_attr_float(node, "seed", 0));
    uint32_t hash = 0x811C9DC5U;
    for (const char *c = npu_node_origin(node)->label; *c; c++)
        hash = (hash ^ (uint8_t)*c) * 0x01000193U;
    return hash;
}

static npu_term *position_in(npu_lowering *l, const npu_shape *shape)
{
    npu_term *position = WHOLE(0);
    for (int d = 0; d < shape->rank; d++) {
        npu_value *along = npu_value_positions(l, shape->dims[d], d, shape->rank);
        position =
            OP2(ADD, OP2(MUL, position, WHOLE(shape->dims[d])), npu_value_term(l, along, shape));
    }
    return position;
}

/* The counter's second word, which differs in each pass of the loops around the node. It is in
 * memory, which keeps the numbers from being folded. */
static npu_value *stream_of(npu_lowering *l)
{
    const npu_shape one = {0};
    npu_term *mixed = WHOLE(0);
    for (const npu_body *body = l->body; body; body = body->outer)
        if (npu_ir_is_loop(&body->begin->op))
            mixed = OP2(ADD, OP2(MUL, mixed, WHOLE(PHILOX_KEY_STEP)),
                        npu_value_term(l, body->pass, &one));
    npu_value *stream = npu_value_varying(l, NPU_I32, &one);
    npu_value_store(l, stream, npu_value_of(l, NPU_I32, &one, mixed));
    return stream;
}

static random_words draw(npu_lowering *l, const npu_shape *shape)
{
    random_words w = {position_in(l, shape), npu_value_term(l, stream_of(l), shape)};
    npu_term *multiplier = WHOLE(PHILOX_MULTIPLIER);
    uint32_t key = key_of(l->node);
    for (int round = 0; round < ROUNDS; round++, key += PHILOX_KEY_STEP) {
        npu_term *high = OP2(MULHU, w.first, multiplier), *low = OP2(MUL, w.first, multiplier);
        w = (random_words){OP2(XOR, OP2(XOR, high, WHOLE(key)), w.second), low};
    }
    return w;
}

/* In [0, 1). */
static npu_term *fraction_of(npu_lowering *l, npu_term *word)
{
    return FMUL(OP1(FROM_INT, OP2(SHRU, word, WHOLE(32 - UNIFORM_BITS))),
                REAL(ldexp(1, -UNIFORM_BITS)));
}

static npu_value *result_of(npu_lowering *l, npu_dtype type, npu_term *term)
{
    return npu_ops_cast(l, npu_value_of(l, type, &npu_result(l)->shape, term), npu_result(l)->type);
}

static void give_reals(npu_node *node, npu_dtype fallback, npu_shape shape)
{
    npu_dtype type = npu_attr_type(node, "dtype", fallback);
    if (!npu_dtype_is_float(type))
        NPU_INVALID(node, "its result has type %s; 'dtype' must be a float", npu_dtype_name(type));
    npu_give(node, 0, type, shape);
}

static void infer_random(npu_node *node)
{
    npu_attr_need(node, "shape");
    npu_ints dims = npu_attr_ints(node, "shape");
    npu_shape shape = {0};
    for (int d = 0; d < dims.count; d++)
        npu_shape_insert(node->scope, &shape, d, dims.items[d]);
    give_reals(node, NPU_F32, shape);
}

static void infer_random_like(npu_node *node)
{
    give_reals(node, npu_input_type(node, 0), *npu_input_shape(node, 0));
}

static npu_value *lower_uniform(npu_lowering *l)
{
    double low = npu_attr_float(l->node, "low", 0), high = npu_attr_float(l->node, "high", 1);
    npu_term *fraction = fraction_of(l, draw(l, &npu_result(l)->shape).first);
    return result_of(l, NPU_F32, FMA(fraction, REAL(high - low), REAL(low)));
}

/* By Box and Muller. The sine of half a turn has the distribution of the whole one's. */
static npu_value *lower_normal(npu_lowering *l)
{
    random_words w = draw(l, &npu_result(l)->shape);
    npu_term *chance = FMA(OP1(FROM_UINT, w.first), REAL(0x1p-32), REAL(0x1p-33));
    npu_term *radius = OP1(FSQRT, FMUL(OP1(FLOG, chance), REAL(-2)));
    npu_term *angle = FMUL(OP1(FROM_INT, w.second), REAL(PI * 0x1p-32));
    npu_term *sine = FMUL(angle, POLYNOMIAL(FMUL(angle, angle), 1, -1. / 6, 1. / 120, -1. / 5040,
                                            1. / 362880, -1. / 39916800));
    return result_of(l, NPU_F32,
                     FMA(FMUL(radius, sine), ATTRIBUTE("scale", 1), ATTRIBUTE("mean", 0)));
}

static void infer_bernoulli(npu_node *node)
{
    npu_give(node, 0, npu_attr_type(node, "dtype", npu_input_type(node, 0)),
             *npu_input_shape(node, 0));
}

static npu_value *lower_bernoulli(npu_lowering *l)
{
    npu_value *chance = l->inputs[0];
    npu_term *fraction = fraction_of(l, draw(l, &chance->shape).first);
    return result_of(l, NPU_BOOL, FLT(fraction, npu_value_term(l, chance, &chance->shape)));
}

static void infer_multinomial(npu_node *node)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 2, 2);
    npu_dtype type = npu_attr_type(node, "dtype", NPU_I32);
    if (type != NPU_I32 && type != NPU_I64)
        NPU_INVALID(node, "'dtype' is %s; expected int32 or int64", npu_dtype_name(type));
    if (!x->dims[1])
        NPU_INVALID(node, "it has no class to draw");
    npu_give(node, 0, type, NPU_DIMS(x->dims[0], npu_attr_int(node, "sample_size", 1)));
}

/* The running sums are integers, so a class that cannot be drawn adds exactly nothing. */
static npu_value *running_chances(npu_lowering *l, npu_value *logits)
{
    npu_value *logs = npu_ops_log_softmax(l, logits, 1U << 1);
    npu_term *chance = FMUL(npu_term_exp(l, logs->term), REAL(1 << PROBABILITY_BITS));
    npu_value *whole = npu_value_of(l, NPU_I32, &logs->shape, OP1(TO_INT, OP1(FROUND, chance)));
    return npu_ops_running(l, whole, 1, NPU_IR_ADD, false, false);
}

/* A binary search for the first running sum above a random one. */
static npu_value *lower_multinomial(npu_lowering *l)
{
    const npu_shape *shape = &npu_result(l)->shape;
    int64_t last = l->inputs[0]->shape.dims[1] - 1;
    npu_value *sums = running_chances(l, l->inputs[0]);
    npu_term *total = npu_value_term(l, npu_value_slice(l, sums, 1, last, 1), shape);
    npu_value *drawn = npu_value_share(
        l, npu_value_of(l, NPU_I32, shape, OP2(MULHU, draw(l, shape).first, total)));
    npu_term *found = WHOLE(0);
    for (int64_t step = (int64_t)1 << npu_log2((uint64_t)last | 1); step; step /= 2) {
        npu_term *next = OP2(MIN, OP2(ADD, found, WHOLE(step)), WHOLE(last));
        npu_value *before = npu_ops_gather_elements(
            l, sums, npu_value_of(l, NPU_I32, shape, OP2(SUB, next, WHOLE(1))), 1);
        found = CHOOSE(OP2(LT, drawn->term, before->term), found, next);
        found = npu_value_share(l, npu_value_of(l, NPU_I32, shape, found))->term;
    }
    return result_of(l, NPU_I32, found);
}

static bool is_training(const npu_node *node)
{
    npu_edge *mode = npu_node_optional(node, 2);
    return mode && npu_edge_count(mode) && *npu_edge_reals(mode, "input 'training_mode'") != 0;
}

static void infer_dropout(npu_node *node)
{
    npu_infer_same(node);
    npu_give(node, 1, node->opset < 10 ? npu_input_type(node, 0) : NPU_BOOL,
             *npu_input_shape(node, 0));
    /* An old one's mask is a float of its own. */
    if (node->opset < 10 && npu_node_output(node, 1))
        node->traits &= ~(unsigned)NPU_MOVES;
    if (is_training(node)) {
        npu_need_parameter(node, 1, &NPU_DIMS(1), NPU_IR_NONE);
        node->traits = NPU_DRAWS;
    }
}

static npu_value *drop(npu_lowering *l, npu_value *x, npu_value *ratio)
{
    const npu_shape *shape = &x->shape;
    ratio =
        ratio ? npu_value_reshape(l, ratio, &(npu_shape){0}) : npu_value_scalar(l, NPU_F32, 0.5);
    npu_term *share = npu_value_term(l, ratio, shape);
    npu_value *is_kept =
        npu_value_of(l, NPU_BOOL, shape, OP2(FLE, share, fraction_of(l, draw(l, shape).first)));
    if (npu_edge_is_used(npu_node_output(l->node, 1)))
        l->outputs[1] = npu_value_share(l, is_kept);
    npu_term *kept = FMUL(npu_value_term(l, x, shape), OP1(FROM_INT, is_kept->term));
    return npu_value_of(l, x->type, shape, FDIV(kept, FSUB(REAL(1), share)));
}

static npu_value *lower_dropout(npu_lowering *l)
{
    const npu_edge *mask = npu_node_output(l->node, 1);
    if (l->node->traits & NPU_DRAWS)
        return drop(l, l->inputs[0], l->inputs[1]);
    if (mask)
        l->outputs[1] = npu_value_broadcast(l, npu_value_scalar(l, mask->type, 1), &mask->shape);
    return l->inputs[0];
}

// clang-format off
enum { SOURCE = NPU_DRAWS | NPU_KEEPS_TYPES };

const npu_operator npu_random_operators[] = {
    {"RandomUniform", infer_random, lower_uniform, .attributes = "dtype high low seed shape", SOURCE},
    {"RandomNormal", infer_random, lower_normal, .attributes = "dtype mean scale seed shape", SOURCE},
    {"RandomUniformLike", infer_random_like, lower_uniform, {1, 1, NPU_ANY_TYPE, 1}, "dtype high low seed", SOURCE,
     .described = 1},
    {"RandomNormalLike", infer_random_like, lower_normal, {1, 1, NPU_ANY_TYPE, 1}, "dtype mean scale seed", SOURCE,
     .described = 1},
    {"Bernoulli", infer_bernoulli, lower_bernoulli, {1, 1, NPU_FLOATS, 1}, "dtype seed", .traits = SOURCE},
    {"Multinomial", infer_multinomial, lower_multinomial, {1, 1, NPU_FLOATS, 1}, "dtype sample_size seed",
     .traits = NPU_DRAWS},
    {"Dropout", infer_dropout, lower_dropout, {1, 3, NPU_FLOATS, 1}, "is_test ratio seed", NPU_VIEW, .settings = ~1},
    {0},
};
// clang-format on
