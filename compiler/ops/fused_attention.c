/* ONNX Runtime's attention operators, as products and a Softmax that can be converted one by one.
 * Queries, keys and values are [batch][head][token][channel]. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "compiler/ops/kit/heads.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { QUERY, KEY, VALUE, ROLES };

typedef struct {
    npu_node *node;
    npu_dtype type;
    int64_t heads, width; /* of a query's head */
    int64_t batch, queries, keys, past_keys;
    npu_edge *of[ROLES];
    npu_edge *mask, *bias, *past_key; /* each may be NULL */
} attention;

static attention begin(npu_node *node, npu_dtype type)
{
    const int64_t *x = npu_input_shape(node, 0)->dims;
    npu_attr_need(node, "num_heads");
    return (attention){
        node,        type, npu_attr_int(node, "num_heads", 0), .batch = x[0], .queries = x[1],
        .keys = x[1]};
}

/* From [batch][token][channel]. */
static npu_edge *split_heads(const attention *a, npu_edge *x, int64_t channels)
{
    return npu_part_split_heads(a->node, x, a->heads,
                                npu_head_width(a->node, "num_heads", channels));
}

static void add_past(attention *a, npu_edge *key, npu_edge *value, int64_t count)
{
    a->past_key = key;
    a->past_keys = count;
    a->of[KEY] = npu_part_concat(a->node, key, a->of[KEY], 2);
    a->of[VALUE] = npu_part_concat(a->node, value, a->of[VALUE], 2);
}

static npu_edge *key_places(const attention *a)
{
    npu_edge *zero = npu_part_number(a->node, NPU_I64, 0);
    return npu_part_range(a->node, zero, npu_part_size(a->node, a->of[KEY], 2));
}

/* A list holds where each sample's keys end, and may then hold where they start. */
static npu_edge *keys_within_bounds(const attention *a, bool has_starts)
{
    npu_node *node = a->node;
    npu_edge *places = npu_part_cast(node, key_places(a), NPU_I32);
    npu_edge *bounds =
        NPU_OP(node, "Reshape", a->mask, NPU_LIST(node, 1 + has_starts, -1, 1, 1, 1));
    npu_edge *is_seen = NPU_OP(node, "Less", places, npu_part_pick(node, bounds, 0, 0));
    if (!has_starts)
        return is_seen;
    npu_edge *is_early = NPU_OP(node, "Less", places, npu_part_pick(node, bounds, 0, 1));
    return NPU_OP(node, "And", is_seen, NPU_OP(node, "Not", is_early));
}

/* NULL if the mask hides nothing. */
static npu_edge *seen_keys(const attention *a)
{
    npu_node *node = a->node;
    const npu_shape *shape = &a->mask->shape;
    int64_t keys = a->past_keys + a->keys;
    if (a->mask->type != NPU_I32)
        NPU_INVALID(node, "its mask has type %s; expected int32", npu_dtype_name(a->mask->type));
    if (shape->rank == 1 && (shape->dims[0] == a->batch || shape->dims[0] == 2 * a->batch))
        return keys_within_bounds(a, shape->dims[0] != a->batch);
    /* ONNX Runtime takes one column for a placeholder. */
    if (shape->rank == 2 && shape->dims[1] == 1 && keys != 1)
        return NULL;
    if (!npu_shape_equal(shape, &NPU_DIMS(a->batch, keys)) &&
        !npu_shape_equal(shape, &NPU_DIMS(a->batch, a->queries, keys)))
        NPU_UNSUPPORTED(node,
                        "its mask has shape %s; expected [B], [2B], [B, K] or [B, Q, K], for a "
                        "batch of %" PRId64 ", %" PRId64 " queries and %" PRId64 " keys",
                        npu_shape_text(shape).text, a->batch, a->queries, keys);
    npu_edge *is_seen = NPU_OP(node, "Greater", a->mask, npu_part_number(node, NPU_I32, 0));
    return NPU_OP(node, "Unsqueeze", is_seen,
                  shape->rank == 2 ? NPU_LIST(node, 1, 2) : NPU_LIST(node, 1));
}

/* The last query sees all keys, even if there are more of those than queries. */
static npu_edge *later_keys(const attention *a)
{
    npu_node *node = a->node;
    npu_edge *first =
        a->past_key ? npu_part_size(node, a->past_key, 2) : npu_part_number(node, NPU_I64, 0);
    npu_edge *end = NPU_OP(node, "Add", first, npu_part_size(node, a->of[QUERY], 2));
    npu_edge *places = npu_part_range(node, first, end);
    places = NPU_OP(node, "Unsqueeze", places, NPU_LIST(node, 1));
    npu_edge *last = NPU_OP(node, "Sub", end, npu_part_number(node, NPU_I64, 1));
    npu_edge *is_limited = NPU_OP(node, "Less", places, last);
    return NPU_OP(node, "And", is_limited, NPU_OP(node, "Less", places, key_places(a)));
}

/* What is added to the scores, or NULL. It is finite for a masked key, so a query that sees none
 * still has a result. */
static npu_edge *penalties(const attention *a)
{
    npu_node *node = a->node;
    npu_edge *is_seen = a->mask ? seen_keys(a) : NULL;
    bool is_causal = npu_attr_int(node, "unidirectional", 0);
    if (!is_seen && !is_causal)
        return NULL;
    float masked = npu_attr_float(node, "mask_filter_value", -10000);
    if (a->type != NPU_F32)
        masked = fmaxf(masked, -0x1p15F);
    npu_edge *sum = npu_part_number(node, a->type, 0);
    if (is_seen)
        sum = NPU_OP(node, "Where", is_seen, sum, npu_part_number(node, a->type, masked));
    if (!is_causal)
        return sum;
    /* A later key gets the lowest float. Unless a masked one ties with that, infinity does as well,
     * and fp16 holds it. */
    npu_edge *lowest = npu_part_number(node, a->type, masked == -FLT_MAX ? masked : -INFINITY);
    return NPU_OP(node, "Where", later_keys(a), lowest, sum);
}

static void attend(const attention *a)
{
    npu_node *node = a->node;
    float scale = npu_attr_float(node, "scale", 0);
    scale = scale == 0 ? 1 / sqrtf((float)a->width) : scale;
    npu_edge *penalty = penalties(a);
    npu_edge *y = npu_part_transpose(node, a->of[KEY], NPU_DIMS(0, 1, 3, 2));
    y = NPU_OP(node, "MatMul", a->of[QUERY], y);
    y = NPU_OP(node, "Mul", y, npu_part_number(node, a->type, scale));
    if (a->bias)
        npu_shape_need_broadcast(node->scope, &a->bias->shape,
                                 &NPU_DIMS(a->batch, a->heads, a->queries, a->past_keys + a->keys));
    y = npu_part_add(node, npu_part_add(node, y, a->bias), penalty);
    y = NPU_OP(node, "MatMul", NPU_OP(node, "Softmax", y), a->of[VALUE]);
    npu_part_gives(node, 0, npu_part_merge_heads(node, y));
}

/* Attention and QAttention. The weights of the three projections lie side by side. */
enum { INPUT, WEIGHTS, BIAS };

typedef npu_edge *projection_fn(npu_node *node, int64_t first, int64_t count);

/* An input that is absent, or one number for all columns, stays so. */
static npu_edge *columns(npu_node *node, size_t input, int64_t first, int64_t count)
{
    npu_edge *x = npu_node_optional(node, input);
    return x && npu_edge_count(x) > 1 ? npu_part_slice(node, x, -1, first, count) : x;
}

static void project(attention *a, projection_fn *projection)
{
    npu_node *node = a->node;
    int64_t all = npu_node_need_rank(node, WEIGHTS, "its weight", 2, 2)->dims[1];
    npu_ints given = npu_attr_ints(node, "qkv_hidden_sizes");
    const int64_t *sizes = given.count ? given.items : (const int64_t[]){all / 3, all / 3, all / 3};
    if ((given.count && given.count != ROLES) || sizes[QUERY] != sizes[KEY] || sizes[KEY] < 1 ||
        sizes[KEY] > all || sizes[VALUE] != all - 2 * sizes[KEY])
        NPU_INVALID(node,
                    "its weight's %" PRId64 " columns do not divide into queries, as many keys, "
                    "and values, by 'qkv_hidden_sizes' or else equally",
                    all);
    if (npu_node_optional(node, BIAS))
        npu_node_need_shape(node, BIAS, "its bias", NPU_DIMS(all));
    a->width = npu_head_width(a->node, "num_heads", sizes[QUERY]);
    for (int role = 0; role < ROLES; role++)
        a->of[role] = split_heads(a, projection(node, role * sizes[KEY], sizes[role]), sizes[role]);
}

/* Their past and present hold the keys and then the values, along a first axis. */
static void infer_projected(npu_node *node, npu_dtype type, projection_fn *projection, size_t mask,
                            size_t past, npu_edge *bias)
{
    npu_refuse_attribute(node, "do_rotary");
    npu_refuse_attribute(node, "past_present_share_buffer");
    npu_node_need_rank(node, INPUT, "its input", 3, 3);
    attention a = begin(node, type);
    a.mask = npu_node_optional(node, mask);
    a.bias = bias;
    project(&a, projection);
    if (npu_node_optional(node, past)) {
        int64_t count = npu_node_need_rank(node, past, "input 'past'", 5, 5)->dims[3];
        npu_node_need_shape(node, past, "input 'past'",
                            NPU_DIMS(2, a.batch, a.heads, count, a.width));
        npu_edge *both = npu_node_input_like(node, past, type);
        npu_edge *key = npu_part_pick(node, both, 0, 0);
        add_past(&a, key, npu_part_pick(node, both, 0, 1), count);
    }
    attend(&a);
    if (!npu_node_output(node, 1))
        return;
    npu_edge *first_axis = NPU_LIST(node, 0);
    npu_edge *key = NPU_OP(node, "Unsqueeze", a.of[KEY], first_axis);
    npu_edge *value = NPU_OP(node, "Unsqueeze", a.of[VALUE], first_axis);
    npu_part_gives(node, 1, npu_part_concat(node, key, value, 0));
}

static npu_edge *project_floats(npu_node *node, int64_t first, int64_t count)
{
    npu_edge *y =
        NPU_OP(node, "MatMul", npu_node_input(node, INPUT), columns(node, WEIGHTS, first, count));
    return npu_part_add(node, y, columns(node, BIAS, first, count));
}

static void infer_attention(npu_node *node)
{
    enum { MASK = BIAS + 1, PAST, ATTENTION_BIAS, SHARED_LENGTH };
    npu_refuse_input(node, SHARED_LENGTH, "past_sequence_length");
    infer_projected(node, npu_input_type(node, INPUT), project_floats, MASK, PAST,
                    npu_node_optional(node, ATTENTION_BIAS));
}

enum { INPUT_SCALE = BIAS + 1, WEIGHT_SCALE, CODES_MASK, INPUT_ZERO, WEIGHT_ZERO, CODES_PAST };

static npu_edge *project_codes(npu_node *node, int64_t first, int64_t count)
{
    npu_edge *weights = columns(node, WEIGHTS, first, count);
    npu_edge *scale = columns(node, WEIGHT_SCALE, first, count);
    npu_edge *zero = columns(node, WEIGHT_ZERO, first, count);
    return NPU_OP(node, "com.microsoft.MatMulIntegerToFloat", npu_node_input(node, INPUT), weights,
                  npu_node_input(node, INPUT_SCALE), scale, npu_node_optional(node, INPUT_ZERO),
                  zero, columns(node, BIAS, first, count));
}

static void infer_quantized_attention(npu_node *node)
{
    infer_projected(node, NPU_F32, project_codes, CODES_MASK, CODES_PAST, NULL);
}

/* MultiHeadAttention. */
enum { HEAD_BIAS = ROLES, KEY_MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, INDIRECTION };

/* Its channels are the next of the bias, from `*first`. Keys and values that already have heads
 * are a cache, which has had its bias. A packed input is [batch][token][head][role][channel]. */
static void take_role(attention *a, int role, int64_t *first)
{
    npu_node *node = a->node;
    int input = role;
    while (!npu_node_optional(node, (size_t)input))
        input--;
    const npu_shape *shape =
        npu_node_need_rank(node, (size_t)input, npu_phrase_of("input %d", input).text, 3, 5);
    npu_edge *x = npu_node_input(node, (size_t)input);
    int64_t channels = shape->dims[2];
    bool is_cache = shape->rank == 4, is_packed = shape->rank == 5;
    bool fits = is_packed  ? shape->dims[2] == a->heads && shape->dims[3] == ROLES - input
                : is_cache ? shape->dims[1] == a->heads && role != QUERY && input == role
                           : input == role;
    if (!fits || shape->dims[0] != a->batch)
        NPU_INVALID(node, "input %d has shape %s, which does not fit the others or 'num_heads'",
                    input, npu_shape_text(shape).text);
    if (role == KEY)
        a->keys = shape->dims[is_cache ? 2 : 1];
    if (shape->rank > 3)
        channels = a->heads * shape->dims[shape->rank - 1];
    if (role == QUERY)
        a->width = npu_head_width(a->node, "num_heads", channels);
    if (is_packed) {
        x = npu_part_pick(node, x, 3, role - input);
        x = NPU_OP(node, "Reshape", x, NPU_LIST(node, 0, 0, channels));
    }
    if (!is_cache)
        x = split_heads(a, npu_part_add(node, x, columns(node, HEAD_BIAS, *first, channels)),
                        channels);
    a->of[role] = x;
    *first += channels;
}

static void infer_multi_head_attention(npu_node *node)
{
    npu_refuse_input(node, PAST_LENGTH, "past_sequence_length");
    npu_refuse_input(node, INDIRECTION, "cache_indirection");
    npu_node_need_rank(node, QUERY, "its query", 3, 5);
    attention a = begin(node, npu_input_type(node, QUERY));
    a.mask = npu_node_optional(node, KEY_MASK);
    a.bias = npu_node_optional(node, SCORE_BIAS);
    int64_t channels = 0;
    for (int role = 0; role < ROLES; role++)
        take_role(&a, role, &channels);
    if (npu_node_optional(node, HEAD_BIAS))
        npu_node_need_shape(node, HEAD_BIAS, "its bias", NPU_DIMS(channels));
    if (npu_node_optional(node, PAST_KEY) || npu_node_optional(node, PAST_VALUE))
        add_past(&a, npu_node_input(node, PAST_KEY), npu_node_input(node, PAST_VALUE),
                 npu_node_need_rank(node, PAST_KEY, "input 'past_key'", 4, 4)->dims[2]);
    attend(&a);
    for (size_t role = KEY; role < ROLES; role++)
        if (npu_node_output(node, role))
            npu_part_gives(node, role, NPU_OP(node, "Identity", a.of[role]));
}

/* One position, with no axis for the tokens, is that of the first. */
static npu_edge *token_positions(npu_node *node)
{
    npu_edge *given = npu_node_input_like(node, 1, NPU_I64), *x = npu_node_input(node, 0);
    if (given->shape.rank > 1 || npu_edge_count(given) != 1)
        return given;
    npu_edge *zero = npu_part_number(node, NPU_I64, 0);
    npu_edge *places = npu_part_range(node, zero, npu_part_size(node, x, x->shape.rank - 2));
    return NPU_OP(node, "Unsqueeze", npu_part_add(node, places, given), NPU_LIST(node, 0));
}

static void infer_rotary_embedding(npu_node *node)
{
    npu_refuse_attribute(node, "is_packed_batching");
    if (npu_attr_float(node, "scale", 1) != 1)
        NPU_UNSUPPORTED(node, "attribute 'scale' is supported only as 1");
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 3, 4);
    int64_t pairs = npu_node_need_rank(node, 2, "a cache", 2, 2)->dims[1];
    npu_edge *inputs[] = {npu_node_input(node, 0), npu_node_input(node, 2), npu_node_input(node, 3),
                          token_positions(node)};
    npu_node *part = npu_part_inner(node, inputs, NPU_COUNT(inputs));
    if (x->rank == 3 && pairs && !npu_attr_int(node, "num_heads", 0)) {
        npu_take_attribute(part, "num_heads");
        npu_set_int(part, "num_heads", x->dims[2] / (2 * pairs));
    }
    npu_part_gives(node, 0, npu_part_result(part));
}

#define COMMON "mask_filter_value num_heads scale unidirectional"

// clang-format off
const npu_operator npu_fused_attention_operators[] = {
    {"com.microsoft.Attention", infer_attention, NULL, {2, 7, NPU_FLOATS, 3},
     .attributes = COMMON " do_rotary past_present_share_buffer qkv_hidden_sizes"},
    {"com.microsoft.QAttention", infer_quantized_attention, NULL, {5, 9, NPU_BYTES, 1},
     .attributes = COMMON " do_rotary past_present_share_buffer"},
    {"com.microsoft.MultiHeadAttention", infer_multi_head_attention, NULL, {1, 10, NPU_FLOATS, 4},
     .attributes = COMMON},
    {"com.microsoft.RotaryEmbedding", infer_rotary_embedding, NULL, {4, 4, NPU_FLOATS, 1},
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale", .with.inner = "RotaryEmbedding"},
    {0},
};
// clang-format on
