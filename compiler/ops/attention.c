/* Attention and RotaryEmbedding. Both work on [batch][head][token][channel]. */
#include <float.h>

#include "compiler/lower/absorb.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { PRODUCTS, CAPPED, MASKED, WEIGHTS, STAGES };

/* Splits the last axis. */
static npu_value *split_last(npu_lowering *l, npu_value *x, int64_t outer, int64_t inner)
{
    npu_shape shape = x->shape;
    shape.dims[shape.rank - 1] = outer;
    npu_shape_insert(l->scope, &shape, shape.rank, inner);
    return npu_value_reshape(l, x, &shape);
}

static npu_shape heads_shape(const npu_node *node, int input, const char *attribute)
{
    const npu_shape *x =
        npu_node_need_rank(node, (size_t)input, npu_phrase_of("input %d", input).text, 3, 4);
    if (x->rank == 4)
        return *x;
    int64_t heads = npu_attr_int(node, attribute, 0), channels = x->dims[2];
    if (heads < 1 || channels % heads)
        NPU_INVALID(node, "'%s' is %" PRId64 "; expected a divisor of %" PRId64, attribute, heads,
                    channels);
    return NPU_DIMS(x->dims[0], heads, x->dims[1], channels / heads);
}

static npu_value *split_heads(npu_lowering *l, int input, const char *attribute)
{
    npu_value *x = l->inputs[input];
    npu_shape shape = heads_shape(l->node, input, attribute);
    return x->shape.rank == 4
               ? x
               : npu_ops_move_axis(l, split_last(l, x, shape.dims[1], shape.dims[3]), 2, 1);
}

/* To the rank of the first input. */
static npu_value *merge_heads(npu_lowering *l, npu_value *y)
{
    return l->inputs[0]->shape.rank == 4
               ? y
               : npu_ops_merge_axes(l, npu_ops_move_axis(l, y, 1, 2), 2, 4);
}

/* The keys or values, after those of the past. They are also an output. */
static npu_value *with_past(npu_lowering *l, int input, int past)
{
    npu_value *x = split_heads(l, input, "kv_num_heads");
    if (l->inputs[past])
        x = npu_value_concat(l, (npu_value *[]){l->inputs[past], x}, 2, 2);
    l->outputs[input] = npu_value_share(l, x);
    return x;
}

/* Each head of `b` serves a group of those of `a`, and is not copied for them. */
static npu_value *multiply_grouped(npu_lowering *l, npu_value *a, npu_value *b)
{
    npu_shape groups = a->shape;
    int64_t heads = b->shape.dims[1];
    groups.dims[1] /= heads;
    npu_shape_insert(l->scope, &groups, 1, heads);
    npu_value *y = npu_ops_matmul(l, npu_value_reshape(l, a, &groups), npu_ops_unsqueeze(l, b, 2));
    return npu_ops_merge_axes(l, y, 1, 3);
}

static npu_value *whole(npu_lowering *l, int64_t number)
{
    return npu_value_scalar(l, NPU_I32, (double)npu_min(number, INT32_MAX));
}

/* Hides the keys for which a < b. */
static npu_value *hide(npu_lowering *l, npu_value *scores, npu_value *a, npu_value *b)
{
    return npu_ops_where(l, npu_ops_compare(l, NPU_IR_LT, a, b),
                         npu_value_scalar(l, scores->type, -INFINITY), scores);
}

/* A mask that is too short hides the remaining keys. */
static npu_value *apply_mask(npu_lowering *l, npu_value *scores, npu_value *mask)
{
    bool is_bool = mask->type == NPU_BOOL;
    int last = mask->shape.rank - 1;
    npu_shape rest = mask->shape;
    rest.dims[last] = scores->shape.dims[3] - rest.dims[last];
    mask = is_bool ? mask : npu_ops_cast(l, mask, scores->type);
    if (rest.dims[last] > 0) {
        npu_value *hidden = npu_value_scalar(l, mask->type, is_bool ? 0 : -INFINITY);
        mask = npu_value_concat(l, (npu_value *[]){mask, npu_value_broadcast(l, hidden, &rest)}, 2,
                                last);
    }
    mask = npu_value_broadcast(l, mask, &scores->shape);
    return is_bool ? hide(l, scores, mask, whole(l, 1))
                   : npu_value_binary(l, NPU_IR_FADD, scores, mask);
}

/* How far a query sees to one side, or -1 for no limit. */
static int64_t window_size(npu_lowering *l, const char *attribute)
{
    int64_t size = npu_attr_int(l->node, attribute, -1);
    if (size < -1)
        NPU_INVALID(l, "'%s' is %" PRId64 "; expected -1 or more", attribute, size);
    return size;
}

static npu_value *apply_positions(npu_lowering *l, npu_value *scores)
{
    const int64_t *dims = scores->shape.dims;
    npu_value *key = npu_value_positions(l, dims[3], 3, 4), *past = l->inputs[PAST_KEY];
    npu_value *first_query = whole(l, past ? past->shape.dims[2] : 0);
    if (l->inputs[KEY_COUNTS]) {
        npu_value *counts = l->inputs[KEY_COUNTS];
        counts = npu_value_share(l, npu_value_align(l, counts, 0, 4));
        npu_shape both = npu_shape_common(l->scope, &counts->shape, &key->shape);
        npu_term *place = npu_value_term(l, key, &both);
        npu_term *count =
            npu_term_at_most(l, npu_value_term(l, counts, &both), dims[3], "key count");
        scores =
            hide(l, scores, npu_value_of(l, NPU_I32, &both, OP2(SUB, count, place)), whole(l, 1));
        first_query =
            past ? first_query : npu_value_binary(l, NPU_IR_SUB, counts, whole(l, dims[2]));
    }
    npu_value *query =
        npu_value_binary(l, NPU_IR_ADD, npu_value_positions(l, dims[2], 2, 4), first_query);
    int64_t left = window_size(l, "left_window_size");
    int64_t right = npu_attr_int(l->node, "is_causal", 0) ? 0 : window_size(l, "right_window_size");
    /* Broadcast first, so that no table for each pair of positions is stored. */
    key = npu_value_broadcast(l, key, &scores->shape);
    query = npu_value_broadcast(l, query, &scores->shape);
    if (left >= 0)
        scores = hide(l, scores, whole(l, left), npu_value_binary(l, NPU_IR_SUB, query, key));
    if (right >= 0)
        scores = hide(l, scores, whole(l, right), npu_value_binary(l, NPU_IR_SUB, key, query));
    return scores;
}

static npu_term *soft_cap(npu_lowering *l, npu_term *x)
{
    float cap = npu_attr_float(l->node, "softcap", 0);
    return cap > 0 ? FMUL(npu_term_tanh(l, FDIV(x, REAL(cap))), REAL(cap)) : x;
}

static npu_term *shifted_power(npu_lowering *l, npu_term *const *x)
{
    return OP1(FEXP, FSUB(x[0], OP2(FMAX, x[1], REAL(-FLT_MAX))));
}

static npu_term *reciprocal_or_zero(npu_lowering *l, npu_term *x)
{
    return CHOOSE(EQUAL(x, REAL(0)), x, FDIV(REAL(1), x));
}

/* A Softmax that gives zeros to a query that sees no key. */
static npu_value *weigh(npu_lowering *l, npu_value *scores)
{
    npu_value *most = npu_value_reduce(l, npu_value_share(l, scores), 1U << 3, NPU_IR_FMAX);
    npu_value *powers =
        npu_value_share(l, npu_ops_apply(l, NPU_F32, shifted_power, scores, most, NULL));
    npu_value *share =
        npu_ops_map(l, reciprocal_or_zero, npu_value_reduce(l, powers, 1U << 3, NPU_IR_FADD));
    return npu_ops_retype(l, npu_value_binary(l, NPU_IR_FMUL, powers, share), scores->type);
}

/* Gives the keys or values, after those of the past, as an output. */
static npu_shape infer_with_past(npu_node *node, int input, size_t past, const npu_shape *queries)
{
    npu_shape shape = heads_shape(node, input, "kv_num_heads");
    npu_need_type(node, past, npu_input_type(node, 0));
    if (npu_node_optional(node, past)) {
        npu_shape present = shape;
        shape = *npu_node_need_rank(node, past, "its cache", 4, 4);
        npu_shape_join(node->scope, &shape, &present, 2);
    }
    if (!shape.dims[1] || queries->dims[1] % shape.dims[1] || queries->dims[0] != shape.dims[0])
        NPU_INVALID(node, "the batch and heads of shapes %s and %s do not fit",
                    npu_shape_text(queries).text, npu_shape_text(&shape).text);
    npu_give(node, (size_t)input, npu_input_type(node, 0), shape);
    return shape;
}

static void infer_attention(npu_node *node)
{
    int64_t shown = npu_attr_int(node, "qk_matmul_output_mode", PRODUCTS);
    if (shown < 0 || shown >= STAGES)
        NPU_INVALID(node, "'qk_matmul_output_mode' is %" PRId64 "; expected 0 to 3", shown);
    npu_shape queries = heads_shape(node, QUERY, "q_num_heads");
    const int64_t *q = queries.dims;
    int64_t keys = infer_with_past(node, KEY, PAST_KEY, &queries).dims[2];
    int64_t width = infer_with_past(node, VALUE, PAST_VALUE, &queries).dims[3];
    if (npu_node_optional(node, MASK))
        npu_node_need_rank(node, MASK, "its mask", 1, 4);
    npu_need_type(node, KEY_COUNTS, NPU_I64);
    if (npu_node_optional(node, KEY_COUNTS))
        npu_node_need_shape(node, KEY_COUNTS, "input 'nonpad_kv_seqlen'", NPU_DIMS(q[0]));
    npu_shape scores = NPU_DIMS(q[0], q[1], q[2], keys), result = NPU_DIMS(q[0], q[1], q[2], width);
    npu_check_shape(node->scope, &result);
    npu_give_shape(node, npu_input_shape(node, 0)->rank == 4 ? result
                                                             : NPU_DIMS(q[0], q[2], q[1] * width));
    npu_give(node, 3, npu_input_type(node, 0), scores);
    npu_count_macs(node, (double)npu_check_shape(node->scope, &scores) * (double)(q[3] + width));
}

static npu_value *lower_attention(npu_lowering *l)
{
    npu_value *queries = split_heads(l, QUERY, "q_num_heads"), *keys = with_past(l, KEY, PAST_KEY);
    npu_value *values = with_past(l, VALUE, PAST_VALUE), *stages[STAGES];
    double scale = npu_attr_float(l->node, "scale", 1 / sqrtf((float)queries->shape.dims[3]));
    npu_value *y = multiply_grouped(l, queries, npu_ops_move_axis(l, keys, 2, 3));
    y = npu_contract_absorb(
        l, npu_value_binary(l, NPU_IR_FMUL, y, npu_value_scalar(l, y->type, scale)));
    stages[PRODUCTS] = npu_value_share(l, y);
    y = stages[CAPPED] = npu_ops_map(l, soft_cap, y);
    if (l->inputs[MASK])
        y = apply_mask(l, y, l->inputs[MASK]);
    y = stages[MASKED] = apply_positions(l, y);
    y = stages[WEIGHTS] = weigh(l, y);
    l->outputs[3] = stages[npu_attr_int(l->node, "qk_matmul_output_mode", PRODUCTS)];
    return merge_heads(l, multiply_grouped(l, y, values));
}

/* Cosines or sines, as [batch][1][token][1][pair]. */
static npu_value *angles_at(npu_lowering *l, int input, int64_t pairs)
{
    npu_value *table = l->inputs[input], *positions = l->inputs[3];
    if (positions)
        table = npu_ops_gather(
            l, table,
            npu_ops_indices_from_start(l, npu_value_share(l, positions), table->shape.dims[0]), 0);
    if (table->shape.dims[2] != pairs)
        NPU_INVALID(l, "a cache has %" PRId64 " angles for each position; expected %" PRId64,
                    table->shape.dims[2], pairs);
    return npu_ops_unsqueeze(l, npu_ops_unsqueeze(l, table, 1), 3);
}

static npu_value *rotate(npu_lowering *l, npu_value *x)
{
    static const float SIGNS[] = {-1, 1};
    int64_t pairs = x->shape.dims[3] / 2;
    bool is_interleaved = npu_attr_int(l->node, "interleaved", 0);
    x = is_interleaved ? npu_ops_move_axis(l, split_last(l, x, pairs, 2), 4, 3)
                       : split_last(l, x, 2, pairs);
    npu_value *cosines = npu_value_broadcast(l, angles_at(l, 1, pairs), &x->shape);
    npu_value *sines = npu_value_broadcast(l, angles_at(l, 2, pairs), &x->shape);
    npu_value *signs = npu_value_align(l, npu_value_list(l, NPU_F32, 2, SIGNS), 0, 2);
    npu_value *across = npu_value_binary(l, NPU_IR_FMUL, npu_ops_flip(l, x, 1U << 3), signs);
    across = npu_value_binary(l, NPU_IR_FMUL, across, sines);
    npu_value *y =
        npu_value_binary(l, NPU_IR_FADD, npu_value_binary(l, NPU_IR_FMUL, x, cosines), across);
    return npu_ops_merge_axes(l, is_interleaved ? npu_ops_move_axis(l, y, 3, 4) : y, 3, 5);
}

static void infer_rotary_embedding(npu_node *node)
{
    int rank = npu_node_optional(node, 3) ? 2 : 3;
    heads_shape(node, 0, "num_heads");
    npu_node_need_rank(node, 1, "a cache", rank, rank);
    npu_node_need_rank(node, 2, "a cache", rank, rank);
    npu_need_indices(node, 3);
    if (npu_node_optional(node, 3))
        npu_node_need_rank(node, 3, "input 'position_ids'", 2, 2);
    npu_infer_same(node);
}

static npu_value *lower_rotary_embedding(npu_lowering *l)
{
    npu_value *x = npu_value_share(l, split_heads(l, 0, "num_heads"));
    int64_t width = x->shape.dims[3], rotated = npu_attr_int(l->node, "rotary_embedding_dim", 0);
    rotated = rotated ? rotated : width;
    if (rotated < 0 || rotated > width || rotated % 2)
        NPU_INVALID(l, "it rotates %" PRId64 " channels; expected an even number up to %" PRId64,
                    rotated, width);
    npu_value *parts[] = {rotate(l, npu_value_slice(l, x, 3, 0, rotated)),
                          npu_value_slice(l, x, 3, rotated, width - rotated)};
    return merge_heads(l, npu_value_concat(l, parts, rotated < width ? 2 : 1, 3));
}

/* Softmax runs in float32 whatever 'softmax_precision' asks for, as float64 does everywhere. */
// clang-format off
const npu_operator npu_attention_operators[] = {
    {"Attention", infer_attention, lower_attention, {3, 7, NPU_FLOATS, 3},
     .attributes = "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
                   "right_window_size scale softcap softmax_precision"},
    {"RotaryEmbedding", infer_rotary_embedding, lower_rotary_embedding, {3, 4, NPU_FLOATS, 3},
     .attributes = "interleaved num_heads rotary_embedding_dim"},
    {0},
};
// clang-format on
