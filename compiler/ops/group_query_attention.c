/* ONNX Runtime's GroupQueryAttention, as rotations and an Attend. */
#include "compiler/ops/kit/heads.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { QUERY, KEY, VALUE, ROLES };
enum { PAST_KEY = ROLES, PAST_VALUE, LAST_KEYS, TOTAL, COSINES, SINES, POSITIONS, BIAS, SINKS };
enum { KEY_SCALE = SINKS + 1, VALUE_SCALE, QUERY_NORM, KEY_NORM, QUERY_LENGTHS };

typedef struct {
    npu_node *node;
    int64_t batch, tokens, width, heads[ROLES];
    int64_t past_rows, total; /* of the cache as it comes in, and the keys of the longest sample */
    npu_edge *of[ROLES];
    npu_edge *used; /* each sample's rows of the past, as int32; NULL for a first prompt */
} attention;

/* Without keys, the first input holds the heads of all three side by side. */
static void take_heads(attention *a)
{
    npu_node *node = a->node;
    npu_attr_need(node, "num_heads");
    npu_attr_need(node, "kv_num_heads");
    int64_t channels = npu_input_shape(node, QUERY)->dims[2];
    int64_t heads = a->heads[QUERY] = npu_attr_int(node, "num_heads", 0);
    int64_t shared = a->heads[KEY] = a->heads[VALUE] = npu_attr_int(node, "kv_num_heads", 0);
    if (shared < 1 || heads < shared || heads > channels || heads % shared)
        NPU_INVALID(node,
                    "'kv_num_heads' is %" PRId64 "; expected a divisor of 'num_heads', %" PRId64,
                    shared, heads);
    bool is_packed = !npu_node_optional(node, KEY) && !npu_node_optional(node, VALUE);
    int64_t all = is_packed ? heads + 2 * shared : heads, first = 0;
    if (channels % all)
        NPU_INVALID(node, "its query's %" PRId64 " channels do not divide into %" PRId64 " heads",
                    channels, all);
    a->width = channels / all;
    for (int role = 0; role < ROLES; role++) {
        int64_t own = a->heads[role] * a->width;
        if (!is_packed)
            npu_node_need_shape(node, (size_t)role, npu_phrase_of("input %d", role).text,
                                NPU_DIMS(a->batch, a->tokens, own));
        npu_edge *x = is_packed ? npu_part_slice(node, npu_node_input(node, QUERY), 2, first, own)
                                : npu_node_input(node, (size_t)role);
        a->of[role] = npu_part_split_heads(node, x, a->heads[role], a->width);
        first += own;
    }
}

static void read_total(npu_scope *scope, void *user)
{
    (void)scope;
    attention *a = user;
    a->total = npu_node_int(a->node, TOTAL, "total_sequence_length");
}

/* The total decides the size of the present. Where only the device will know it, the present is as
 * long as the file declares, or else has room for the past and the new keys. */
static void take_lengths(attention *a)
{
    npu_node *node = a->node;
    npu_need_type(node, LAST_KEYS, NPU_I32);
    npu_need_type(node, TOTAL, NPU_I32);
    npu_edge *last = npu_node_input(node, LAST_KEYS);
    if (npu_edge_count(last) != a->batch || npu_edge_count(npu_node_input(node, TOTAL)) != 1)
        NPU_INVALID(node,
                    "expected one 'seqlens_k' for each of %" PRId64
                    " samples, and one 'total_sequence_length'",
                    a->batch);
    const npu_edge *present = npu_node_output(node, KEY);
    npu_shape declared;
    bool is_declared = present && npu_edge_declared_shape(present, &declared) &&
                       declared.rank == 4 && declared.dims[2] > 0;
    if (npu_refusal_of(node->scope, read_total, a).status)
        a->total = is_declared ? declared.dims[2] : a->past_rows + a->tokens;
    if (a->total < a->tokens || a->total > INT32_MAX)
        NPU_INVALID(node,
                    "'total_sequence_length' is %" PRId64 "; expected at least its %" PRId64
                    " new tokens",
                    a->total, a->tokens);
    if (a->total == a->tokens)
        return;
    npu_edge *others = npu_part_cast(node, npu_part_whole(node, a->tokens - 1), NPU_I32);
    a->used = NPU_OP(node, "Sub", npu_part_reshape(node, last, NPU_DIMS(a->batch)), others);
}

static void normalize(attention *a, int role, size_t weight, const char *epsilon)
{
    npu_node *node = a->node;
    npu_node_need_shape(node, weight, "a norm's weight", NPU_DIMS(a->width));
    npu_node *part =
        NPU_PART(node, "RMSNormalization", NULL, a->of[role], npu_node_input(node, weight));
    npu_set_float(part, "epsilon",
                  npu_attr_float(node, epsilon, npu_attr_float(node, "qk_norm_epsilon", 1e-6F)));
    a->of[role] = npu_part_result(part);
}

static npu_edge *positions(const attention *a)
{
    npu_node *node = a->node;
    if (npu_node_optional(node, POSITIONS)) {
        npu_node_need_shape(node, POSITIONS, "input 'position_ids'", NPU_DIMS(a->batch, a->tokens));
        return npu_node_input(node, POSITIONS);
    }
    npu_edge *places = npu_part_cast(node, npu_part_places(node, a->tokens), NPU_I32);
    places = npu_part_reshape(node, places, NPU_DIMS(1, a->tokens));
    return npu_part_add(node, places,
                        a->used ? npu_part_reshape(node, a->used, NPU_DIMS(a->batch, 1)) : NULL);
}

static void rotate(attention *a)
{
    npu_node *node = a->node;
    const npu_shape *table = npu_node_need_rank(node, COSINES, "input 'cos_cache'", 2, 2);
    npu_node_need_shape(node, SINES, "input 'sin_cache'", *table);
    npu_edge *places = positions(a);
    npu_edge *cosines = NPU_OP(node, "Gather", npu_node_input(node, COSINES), places);
    npu_edge *sines = NPU_OP(node, "Gather", npu_node_input(node, SINES), places);
    for (int role = QUERY; role <= KEY; role++) {
        npu_node *part = NPU_PART(node, "RotaryEmbedding", NULL, a->of[role], cosines, sines);
        npu_set_int(part, "interleaved", npu_attr_int(node, "rotary_interleaved", 0));
        npu_set_int(part, "rotary_embedding_dim", 2 * table->dims[1]);
        a->of[role] = npu_part_result(part);
    }
}

static npu_edge *take_past(const attention *a, size_t input, const char *what, int64_t rows)
{
    npu_node *node = a->node;
    npu_shape shape = NPU_DIMS(a->batch, a->heads[KEY], a->past_rows, a->width);
    npu_dtype type = npu_input_type(node, QUERY);
    if (npu_node_optional(node, PAST_KEY) || npu_node_optional(node, PAST_VALUE)) {
        npu_node_need_shape(node, input, what, shape);
        return npu_part_lengthen(node, npu_node_input_like(node, input, type), 2,
                                 rows - a->past_rows, 0);
    }
    shape.dims[2] = rows;
    npu_edge *zero = npu_part_number(node, type, 0);
    return NPU_OP(node, "Expand", zero, npu_part_list(node, shape));
}

/* The present has the total's rows, or the past's if those are more: the two are then one buffer.
 */
static npu_node *attend(const attention *a)
{
    npu_node *node = a->node;
    bool is_shared = a->total != a->past_rows + a->tokens;
    int64_t keys = npu_max(a->total, a->past_rows), rows = is_shared ? keys : a->past_rows;
    npu_edge *past_key = take_past(a, PAST_KEY, "input 'past_key'", rows);
    npu_edge *past_value = take_past(a, PAST_VALUE, "input 'past_value'", rows);
    npu_edge *bias = npu_node_optional(node, BIAS), *used = a->used;
    if (bias) {
        int64_t given = npu_node_need_rank(node, BIAS, "input 'attention_bias'", 4, 4)->dims[3];
        bias = npu_part_lengthen(node, npu_node_input_like(node, BIAS, npu_input_type(node, QUERY)),
                                 3, keys - given, 0);
    }
    if (!used && is_shared)
        used = NPU_LIST(node, 0);
    npu_node *part = NPU_PART(node, "gpnpu.Attend", NULL, a->of[QUERY], a->of[KEY], a->of[VALUE],
                              bias, past_key, past_value, used);
    npu_set_int(part, "shared", is_shared);
    return part;
}

static void infer_group_query_attention(npu_node *node)
{
    npu_refuse_input(node, SINKS, "head_sink");
    npu_refuse_input(node, KEY_SCALE, "k_scale");
    npu_refuse_input(node, VALUE_SCALE, "v_scale");
    npu_refuse_input(node, QUERY_LENGTHS, "query_seqlens");
    npu_refuse_attribute(node, "qk_output");
    if (npu_attr_int(node, "smooth_softmax", 0) == 1)
        npu_refuse_attribute(node, "smooth_softmax");
    const int64_t *x = npu_node_need_rank(node, QUERY, "its query", 3, 3)->dims;
    attention a = {node, .batch = x[0], .tokens = x[1]};
    if (npu_node_optional(node, PAST_KEY))
        a.past_rows = npu_node_need_rank(node, PAST_KEY, "input 'past_key'", 4, 4)->dims[2];
    take_heads(&a);
    take_lengths(&a);
    /* Until such a cache is full, its rows are where they would be in any other. */
    if (npu_attr_int(node, "sliding_window_cache", 0) && a.total > a.past_rows)
        NPU_UNSUPPORTED(node,
                        "with 'sliding_window_cache', its %" PRId64
                        " tokens would evict some from a cache of %" PRId64
                        " rows; give the past at least as many, or use 'gpnpu generate'",
                        a.total, a.past_rows);
    if (npu_node_optional(node, QUERY_NORM) || npu_node_optional(node, KEY_NORM)) {
        normalize(&a, QUERY, QUERY_NORM, "q_norm_epsilon");
        normalize(&a, KEY, KEY_NORM, "k_norm_epsilon");
    }
    if (npu_attr_int(node, "do_rotary", 0))
        rotate(&a);
    npu_node *part = attend(&a);
    float scale = npu_attr_float(node, "scale", 0);
    int64_t window = npu_attr_int(node, "local_window_size", -1);
    if (window < -1 || !window)
        NPU_INVALID(node, "'local_window_size' is %" PRId64 "; expected -1, or 1 or more", window);
    npu_set_float(part, "scale", scale == 0 ? 1 / sqrtf((float)a.width) : scale);
    npu_set_float(part, "softcap", npu_attr_float(node, "softcap", 0));
    npu_set_int(part, "causal", npu_attr_int(node, "causal", 1));
    npu_set_int(part, "window", npu_min(npu_max(window, 0), INT32_MAX));
    for (size_t role = KEY; role < ROLES; role++)
        NPU_PUSH(node->scope, &part->outputs, npu_node_output(node, role));
    npu_part_gives(node, 0, npu_part_merge_heads(node, npu_part_result(part)));
}

// clang-format off
const npu_operator npu_group_query_attention_operators[] = {
    {"com.microsoft.GroupQueryAttention", infer_group_query_attention, NULL, {1, 17, NPU_FLOATS, 3},
     .attributes = "causal do_rotary k_norm_epsilon kv_num_heads local_window_size num_heads q_norm_epsilon qk_norm_epsilon "
                   "qk_output rotary_interleaved scale sliding_window_cache smooth_softmax softcap", .traits = NPU_STAYS_WHOLE},
    {0},
};
// clang-format on
