/* The layers of linear-time sequence models, which carry a state from one call to the next. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static npu_value *zeros(npu_lowering *l, npu_dtype type, const npu_shape *shape)
{
    return npu_value_broadcast(l, npu_value_scalar(l, type, 0), shape);
}

static npu_value *times(npu_lowering *l, npu_value *a, npu_value *b)
{
    return npu_value_binary(l, NPU_IR_FMUL, a, b);
}

/* CausalConvWithState */

static npu_shape history_shape(const npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    shape.dims[2] = (npu_input_shape(node, 1)->dims[2] - 1) * npu_attr_int(node, "dilation", 1);
    return shape;
}

static void infer_causal_conv(npu_node *node)
{
    int64_t channels = npu_node_need_rank(node, 0, "its input", 3, 3)->dims[1];
    int64_t taps = npu_node_need_rank(node, 1, "its weight", 3, 3)->dims[2];
    int64_t dilation = npu_attr_int(node, "dilation", 1);
    npu_node_need_shape(node, 1, "its weight", NPU_DIMS(channels, 1, npu_max(taps, 1)));
    if (dilation < 1 || dilation > INT32_MAX / taps)
        NPU_INVALID(node, "'dilation' is %" PRId64 "; expected 1 to %" PRId64, dilation,
                    INT32_MAX / taps);
    if (npu_node_optional(node, 3))
        npu_node_need_shape(node, 3, "input 'past_state'", history_shape(node));
    npu_infer_same(node);
    npu_need_bias(node);
    npu_give(node, 1, npu_input_type(node, 0), history_shape(node));
    npu_count_macs(node, (double)npu_edge_count(npu_node_input(node, 0)) * (double)taps);
}

static npu_term *silu(npu_lowering *l, npu_term *x)
{
    return FMUL(x, npu_term_sigmoid(l, x));
}

static npu_value *lower_causal_conv(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *weights = l->inputs[1];
    npu_shape history = history_shape(l->node);
    npu_value *parts[] = {l->inputs[3] ? l->inputs[3] : zeros(l, x->type, &history), x};
    npu_value *all = npu_value_share(l, npu_value_concat(l, parts, NPU_COUNT(parts), 2));
    l->outputs[1] = npu_value_slice(l, all, 2, x->shape.dims[2], history.dims[2]);
    npu_contraction c = {.channel_dims = 1U << 1,
                         .a = {all, npu_walk_identity(3), npu_order_row_major()},
                         .b = {weights, .order = npu_order_row_major()},
                         .shape = x->shape,
                         .walk = npu_walk_identity(3),
                         .order = npu_order_of(l, x)};
    for (int d = 0; d < 3; d++)
        npu_step_dim(l, &c.loops, x->shape.dims[d], d == 1 ? NPU_IR_PARALLEL : NPU_IR_ROW);
    int tap = npu_step_dim(l, &c.loops, weights->shape.dims[2], NPU_IR_REDUCED_DIM);
    npu_walk_move(&c.a.walk, tap, 2, npu_attr_int(l->node, "dilation", 1));
    npu_walk_move(&c.b.walk, 1, 0, 1);
    npu_walk_move(&c.b.walk, tap, 2, 1);
    npu_value *y = npu_ops_add_bias(l, npu_contract(l, &c), l->inputs[2]);
    return npu_attr_choice(l->node, "activation", "none silu swish") ? npu_ops_map(l, silu, y) : y;
}

/* LinearAttention. Everything is [sample][time][key head][sharer][key][value], with 1 where it does
 * not vary. Those that share a key head are either query heads or states. */

enum { QUERIES, KEYS, VALUES, PAST, DECAY, RATE };
enum { TIME = 1, KEY = 4 };

typedef struct {
    int64_t samples, steps, heads, queries, states, key, value;
} sizes;

static int64_t head_count(const npu_node *node, const char *name, int64_t multiple_of)
{
    npu_attr_need(node, name);
    int64_t count = npu_attr_int(node, name, 0);
    if (count < 1 || count > INT32_MAX || count % multiple_of)
        NPU_INVALID(node, "'%s' is %" PRId64 "; expected a positive multiple of %" PRId64, name,
                    count, multiple_of);
    return count;
}

static sizes sizes_of(const npu_node *node)
{
    const npu_shape *keys = npu_node_need_rank(node, KEYS, "input 'key'", 3, 3);
    sizes s = {keys->dims[0], keys->dims[1], head_count(node, "kv_num_heads", 1), .states = 1};
    s.queries = head_count(node, "q_num_heads", s.heads) / s.heads;
    if (npu_attr_int(node, "v_num_heads", 0)) {
        s.states = head_count(node, "v_num_heads", s.heads) / s.heads;
        if (s.queries > 1)
            NPU_INVALID(node, "with 'v_num_heads', 'q_num_heads' must equal 'kv_num_heads'");
    }
    const npu_shape *values = npu_node_need_rank(node, VALUES, "input 'value'", 3, 3);
    s.key = npu_max(keys->dims[2] / s.heads, 1);
    s.value = npu_max(values->dims[2] / s.heads / s.states, 1);
    return s;
}

/* It has either of two widths, and is given just if the update rule has a use for it. */
static void need_gate(const npu_node *node, sizes s, size_t input, const char *what, bool is_needed,
                      int64_t other_width)
{
    const npu_edge *gate = npu_node_optional(node, input);
    if (is_needed != (gate != NULL))
        NPU_INVALID(node, "its update rule %s %s", is_needed ? "needs" : "has no use for", what);
    if (!gate)
        return;
    bool is_other = gate->shape.rank == 3 && gate->shape.dims[2] == other_width;
    npu_node_need_shape(node, input, what,
                        NPU_DIMS(s.samples, s.steps, is_other ? other_width : s.heads * s.states));
    npu_need_parameter(node, input, &gate->shape, NPU_IR_NONE);
}

static void infer_linear_attention(npu_node *node)
{
    enum { GATED_DELTA, GATED, DELTA };
    sizes s = sizes_of(node);
    int64_t states = s.heads * s.states;
    npu_node_need_shape(node, KEYS, "input 'key'", NPU_DIMS(s.samples, s.steps, s.heads * s.key));
    npu_node_need_shape(node, QUERIES, "input 'query'",
                        NPU_DIMS(s.samples, s.steps, s.heads * s.queries * s.key));
    npu_node_need_shape(node, VALUES, "input 'value'",
                        NPU_DIMS(s.samples, s.steps, states * s.value));
    int rule = npu_attr_choice(node, "update_rule", "gated_delta gated delta linear");
    need_gate(node, s, DECAY, "input 'decay'", rule == GATED_DELTA || rule == GATED,
              states * s.key);
    need_gate(node, s, RATE, "input 'beta'", rule == GATED_DELTA || rule == DELTA, 1);
    npu_shape state = NPU_DIMS(s.samples, states, s.key, s.value);
    bool has_past = npu_node_optional(node, PAST);
    if (has_past)
        npu_node_need_shape(node, PAST, "input 'past_state'", state);
    npu_need_parameter(node, PAST, &state, NPU_IR_NONE);
    npu_dtype type = npu_input_type(node, has_past ? PAST : QUERIES);
    npu_give_shape(node, NPU_DIMS(s.samples, s.steps, states * s.queries * s.value));
    npu_give(node, 1, type, state);
    npu_shape_insert(node->scope, &state, TIME, s.steps);
    if (npu_node_output(node, 2))
        npu_give(node, 2, type, state);
    node->repetitions = s.steps;
}

static npu_value *by_head(npu_lowering *l, npu_value *x, sizes s, int64_t sharers, int64_t key,
                          int64_t value)
{
    int64_t heads = x->shape.dims[2] / (sharers * key * value);
    npu_shape shape = NPU_DIMS(s.samples, s.steps, heads, sharers, key, value);
    return npu_ops_retype(l, npu_value_share(l, npu_value_reshape(l, x, &shape)), NPU_F32);
}

static npu_value *at_step(npu_lowering *l, const npu_value *x, int64_t step)
{
    return npu_value_slice(l, x, TIME, step, 1);
}

static npu_value *read_state(npu_lowering *l, npu_value *state, npu_value *probe)
{
    return npu_value_reduce(l, times(l, state, probe), 1U << KEY, NPU_IR_FADD);
}

static npu_value *next_state(npu_lowering *l, npu_value *state, npu_value *const *x, int64_t step)
{
    npu_value *key = at_step(l, x[KEYS], step), *update = at_step(l, x[VALUES], step);
    if (x[DECAY])
        state = times(l, state, at_step(l, x[DECAY], step));
    if (x[RATE])
        update = times(l, npu_value_binary(l, NPU_IR_FSUB, update, read_state(l, state, key)),
                       at_step(l, x[RATE], step));
    return npu_value_share(l, npu_value_binary(l, NPU_IR_FADD, state, times(l, key, update)));
}

static npu_value *as_output(npu_lowering *l, npu_value *x, size_t output)
{
    const npu_edge *edge = npu_node_output(l->node, output);
    return edge ? npu_ops_retype(l, npu_value_reshape(l, x, &edge->shape), edge->type) : NULL;
}

static npu_value *lower_linear_attention(npu_lowering *l)
{
    sizes s = sizes_of(l->node);
    npu_value **in = l->inputs;
    npu_value *x[RATE + 1] = {by_head(l, in[QUERIES], s, s.queries, s.key, 1),
                              by_head(l, in[KEYS], s, 1, s.key, 1),
                              by_head(l, in[VALUES], s, s.states, 1, s.value)};
    if (in[DECAY])
        x[DECAY] = by_head(l, npu_ops_map(l, npu_term_exp, npu_ops_retype(l, in[DECAY], NPU_F32)),
                           s, s.states, in[DECAY]->shape.dims[2] / s.heads / s.states, 1);
    if (in[RATE])
        x[RATE] = by_head(l, in[RATE], s, in[RATE]->shape.dims[2] > 1 ? s.states : 1, 1, 1);
    npu_shape shape = NPU_DIMS(s.samples, 1, s.heads, s.states, s.key, s.value);
    npu_value *state = in[PAST] ? npu_ops_retype(l, npu_value_reshape(l, in[PAST], &shape), NPU_F32)
                                : zeros(l, NPU_F32, &shape);
    shape.dims[TIME] = s.steps;
    npu_value *states = npu_edge_is_used(npu_node_output(l->node, 2))
                            ? npu_value_varying(l, NPU_F32, &shape)
                            : NULL;
    npu_value *y = npu_value_varying(
        l, NPU_F32, &NPU_DIMS(s.samples, s.steps, s.heads, s.queries * s.states, 1, s.value));
    for (int64_t step = 0; step < s.steps; step++) {
        state = next_state(l, state, x, step);
        npu_value_store(l, at_step(l, y, step), read_state(l, state, at_step(l, x[QUERIES], step)));
        if (states)
            npu_value_store(l, at_step(l, states, step), state);
    }
    l->outputs[1] = as_output(l, state, 1);
    l->outputs[2] = states ? as_output(l, states, 2) : NULL;
    double scale = npu_attr_float(l->node, "scale", 0);
    scale = scale == 0 ? 1 / sqrt((double)s.key) : scale;
    return as_output(l, times(l, y, npu_value_scalar(l, NPU_F32, scale)), 0);
}

// clang-format off
const npu_operator npu_streaming_operators[] = {
    {"CausalConvWithState", infer_causal_conv, lower_causal_conv, {2, 4, NPU_FLOATS, 4},
     .attributes = "activation dilation"},
    {"LinearAttention", infer_linear_attention, lower_linear_attention, {3, 6, NPU_FLOATS, 3},
     .attributes = "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads"},
    {0},
};
// clang-format on
