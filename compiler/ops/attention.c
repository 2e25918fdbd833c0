/* Attention and RotaryEmbedding. Both work on [batch][head][token][channel]. */
#include "compiler/ops/kit/heads.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { PRODUCTS, CAPPED, MASKED, WEIGHTS, STAGES };
enum { SHOWN_STAGE = 3 };

static npu_shape heads_shape(const npu_node *node, int input, const char *attribute)
{
    const npu_shape *x =
        npu_node_need_rank(node, (size_t)input, npu_phrase_of("input %d", input).text, 3, 4);
    if (x->rank == 4)
        return *x;
    int64_t width = npu_head_width(node, attribute, x->dims[2]);
    return NPU_DIMS(x->dims[0], x->dims[2] / width, x->dims[1], width);
}

/* ---- Attention ---- */

typedef struct {
    npu_node *node;
    npu_dtype type;
    npu_edge *of[MASK];     /* keys and values follow those of the past */
    npu_shape shapes[MASK]; /* of those */
    int64_t left, right;    /* how far a query sees to each side, or -1 for no limit */
} attention;

static void take_heads(attention *a, int role, const char *attribute)
{
    npu_shape shape = a->shapes[role] = heads_shape(a->node, role, attribute);
    npu_edge *x = npu_node_input(a->node, (size_t)role);
    a->of[role] =
        x->shape.rank == 4 ? x : npu_part_split_heads(a->node, x, shape.dims[1], shape.dims[3]);
}

/* They are also an output. */
static void take_with_past(attention *a, int role, size_t past)
{
    npu_node *node = a->node;
    take_heads(a, role, "kv_num_heads");
    npu_shape *shape = &a->shapes[role], *queries = &a->shapes[QUERY];
    npu_need_type(node, past, a->type);
    if (npu_node_optional(node, past)) {
        npu_shape fresh = *shape;
        *shape = *npu_node_need_rank(node, past, "its cache", 4, 4);
        npu_shape_join(node->scope, shape, &fresh, 2);
        a->of[role] = npu_part_concat(node, npu_node_input(node, past), a->of[role], 2);
    }
    if (!shape->dims[1] || queries->dims[1] % shape->dims[1] || queries->dims[0] != shape->dims[0])
        NPU_INVALID(node, "the batch and heads of shapes %s and %s do not fit",
                    npu_shape_text(queries).text, npu_shape_text(shape).text);
    if (npu_node_output(node, (size_t)role))
        npu_part_gives(node, (size_t)role, NPU_OP(node, "Identity", a->of[role]));
}

static int64_t window_size(const npu_node *node, const char *attribute)
{
    int64_t size = npu_attr_int(node, attribute, -1);
    if (size < -1)
        NPU_INVALID(node, "'%s' is %" PRId64 "; expected -1 or more", attribute, size);
    return npu_min(size, INT32_MAX - 1);
}

static int64_t past_keys(const attention *a)
{
    const npu_edge *past = npu_node_optional(a->node, PAST_KEY);
    return past ? past->shape.dims[2] : 0;
}

/* The keys that the windows and the counts let each query see, or NULL for all. */
static npu_edge *keys_in_reach(const attention *a)
{
    npu_node *node = a->node;
    int64_t batch = a->shapes[QUERY].dims[0], queries = a->shapes[QUERY].dims[2];
    npu_edge *counts = npu_node_optional(node, KEY_COUNTS), *seen = NULL;
    if (!counts && a->left < 0 && a->right < 0)
        return NULL;
    npu_edge *key = npu_part_places(node, a->shapes[KEY].dims[2]);
    npu_edge *first = npu_part_whole(node, past_keys(a));
    if (counts) {
        npu_node *check = NPU_PART(node, "gpnpu.KeyCount", NULL, counts);
        npu_set_int(check, "most", a->shapes[KEY].dims[2]);
        counts = npu_part_reshape(node, npu_part_result(check), NPU_DIMS(batch, 1, 1, 1));
        seen = NPU_OP(node, "Less", key, counts);
        if (!npu_node_optional(node, PAST_KEY))
            first = NPU_OP(node, "Sub", counts, npu_part_whole(node, queries));
    }
    npu_edge *band = npu_part_band(node, first, queries, a->shapes[KEY].dims[2], a->left, a->right);
    return npu_part_and(node, seen, band);
}

/* A bool, or what is added to the scores; NULL for none. One that is too short hides the remaining
 * keys. */
static npu_edge *whole_mask(const attention *a, bool *is_bool)
{
    npu_node *node = a->node;
    npu_edge *given = npu_node_optional(node, MASK), *seen = keys_in_reach(a);
    *is_bool = !given || given->type == NPU_BOOL;
    if (!given)
        return seen;
    int last = npu_node_need_rank(node, MASK, "its mask", 1, 4)->rank - 1;
    int64_t missing = a->shapes[KEY].dims[2] - given->shape.dims[last];
    bool is_float = npu_dtype_is_float(given->type);
    npu_edge *mask = npu_part_lengthen(node, given, last, missing, is_float ? -INFINITY : 0);
    if (*is_bool)
        return npu_part_and(node, mask, seen);
    if (!is_float && missing > 0) {
        npu_edge *key = npu_part_places(node, a->shapes[KEY].dims[2]);
        npu_edge *end = npu_part_whole(node, given->shape.dims[last]);
        seen = npu_part_and(node, seen, NPU_OP(node, "Less", key, end));
    }
    mask = given->type == a->type ? mask : npu_part_cast(node, mask, a->type);
    return seen ? NPU_OP(node, "Where", seen, mask, npu_part_number(node, a->type, -INFINITY))
                : mask;
}

static float scale_of(const attention *a)
{
    return npu_attr_float(a->node, "scale", 1 / sqrtf((float)a->shapes[QUERY].dims[3]));
}

static npu_edge *attend(attention *a)
{
    npu_node *node = a->node;
    /* Attend's last query sees the last key. */
    bool is_causal = !a->right && !npu_node_optional(node, KEY_COUNTS) &&
                     past_keys(a) + a->shapes[QUERY].dims[2] == a->shapes[KEY].dims[2];
    int64_t window = is_causal ? a->left + 1 : 0;
    if (is_causal)
        a->left = a->right = -1;
    bool is_bool;
    npu_edge *mask = whole_mask(a, &is_bool);
    npu_node *part =
        NPU_PART(node, "gpnpu.Attend", NULL, a->of[QUERY], a->of[KEY], a->of[VALUE], mask);
    npu_set_float(part, "scale", scale_of(a));
    npu_set_float(part, "softcap", npu_attr_float(node, "softcap", 0));
    npu_set_int(part, "causal", is_causal);
    npu_set_int(part, "window", window);
    return npu_part_result(part);
}

/* In float32. Each head of `y` serves a group of those of `x`, and is not copied for them. */
static npu_edge *multiply_grouped(const attention *a, npu_edge *x, npu_edge *y, int64_t inner,
                                  int64_t columns)
{
    npu_node *node = a->node;
    const int64_t *q = a->shapes[QUERY].dims, heads = a->shapes[KEY].dims[1];
    x = npu_part_reshape(node, x, NPU_DIMS(q[0], heads, q[1] / heads * q[2], inner));
    x = npu_part_cast(node, x, NPU_F32);
    x = NPU_OP(node, "MatMul", x, npu_part_cast(node, y, NPU_F32));
    return npu_part_reshape(node, x, NPU_DIMS(q[0], q[1], q[2], columns));
}

/* Step by step, since the scores are wanted too. A query that sees no key gives zeros. */
static npu_edge *attend_showing(const attention *a, int64_t shown)
{
    npu_node *node = a->node;
    int64_t keys = a->shapes[KEY].dims[2];
    float softcap = npu_attr_float(node, "softcap", 0);
    npu_edge *stages[STAGES], *y = npu_part_transpose(node, a->of[KEY], NPU_DIMS(0, 1, 3, 2));
    y = multiply_grouped(a, a->of[QUERY], y, a->shapes[QUERY].dims[3], keys);
    y = stages[PRODUCTS] = NPU_OP(node, "Mul", y, npu_part_number(node, NPU_F32, scale_of(a)));
    if (softcap > 0) {
        npu_edge *cap = npu_part_number(node, NPU_F32, softcap);
        y = NPU_OP(node, "Mul", NPU_OP(node, "Tanh", NPU_OP(node, "Div", y, cap)), cap);
    }
    stages[CAPPED] = y;
    bool is_bool;
    npu_edge *mask = whole_mask(a, &is_bool), *hidden = npu_part_number(node, NPU_F32, -INFINITY);
    if (mask)
        y = is_bool ? NPU_OP(node, "Where", mask, y, hidden)
                    : NPU_OP(node, "Add", y, npu_part_cast(node, mask, NPU_F32));
    stages[MASKED] = y;
    npu_node *most = NPU_PART(node, "ReduceMax", NULL, y);
    npu_set_dims(most, "axes", NPU_DIMS(3));
    npu_edge *is_blind = NPU_OP(node, "Equal", npu_part_result(most), hidden);
    y = NPU_OP(node, "Softmax", y);
    y = stages[WEIGHTS] = NPU_OP(node, "Where", is_blind, npu_part_number(node, NPU_F32, 0), y);
    npu_part_gives(node, SHOWN_STAGE, npu_part_cast(node, stages[shown], a->type));
    y = multiply_grouped(a, y, a->of[VALUE], keys, a->shapes[VALUE].dims[3]);
    return npu_part_cast(node, y, a->type);
}

static void infer_attention(npu_node *node)
{
    int64_t shown = npu_attr_int(node, "qk_matmul_output_mode", PRODUCTS);
    if (shown < 0 || shown >= STAGES)
        NPU_INVALID(node, "'qk_matmul_output_mode' is %" PRId64 "; expected 0 to 3", shown);
    attention a = {node, npu_input_type(node, QUERY),
                   .left = window_size(node, "left_window_size")};
    a.right = npu_attr_int(node, "is_causal", 0) ? 0 : window_size(node, "right_window_size");
    take_heads(&a, QUERY, "q_num_heads");
    take_with_past(&a, KEY, PAST_KEY);
    take_with_past(&a, VALUE, PAST_VALUE);
    npu_need_type(node, KEY_COUNTS, NPU_I64);
    if (npu_node_optional(node, KEY_COUNTS))
        npu_node_need_shape(node, KEY_COUNTS, "input 'nonpad_kv_seqlen'",
                            NPU_DIMS(a.shapes[QUERY].dims[0]));
    bool shows = npu_edge_is_used(npu_node_output(node, SHOWN_STAGE));
    npu_edge *y = shows ? attend_showing(&a, shown) : attend(&a);
    npu_part_gives(node, 0,
                   npu_input_shape(node, QUERY)->rank == 4 ? y : npu_part_merge_heads(node, y));
}

/* Its input, but one that is out of range stops the run. */
static npu_value *lower_key_count(npu_lowering *l)
{
    npu_value *counts = npu_value_share(l, l->inputs[0]);
    int64_t most = npu_attr_int(l->node, "most", 0);
    return npu_value_of(l, counts->type, &counts->shape,
                        npu_term_at_most(l, counts->term, most, "key count"));
}

/* ---- RotaryEmbedding ---- */

/* Splits the last axis. */
static npu_value *split_last(npu_lowering *l, npu_value *x, int64_t outer, int64_t inner)
{
    npu_shape shape = x->shape;
    shape.dims[shape.rank - 1] = outer;
    npu_shape_insert(l->scope, &shape, shape.rank, inner);
    return npu_value_reshape(l, x, &shape);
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
    {"Attention", infer_attention, NULL, {3, 7, NPU_FLOATS, 3},
     .attributes = "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
                   "right_window_size scale softcap softmax_precision", .traits = NPU_STAYS_WHOLE},
    {"gpnpu.KeyCount", npu_infer_same, lower_key_count, {1, 1, 1 << NPU_I64, 1}, .attributes = "most"},
    {"RotaryEmbedding", infer_rotary_embedding, lower_rotary_embedding, {3, 4, NPU_FLOATS, 3},
     .attributes = "interleaved num_heads rotary_embedding_dim"},
    {0},
};
// clang-format on
