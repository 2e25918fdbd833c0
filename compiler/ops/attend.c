/* Attend: attention as the passes hand it to lowering, on [batch][head][token][channel]. */
#include <float.h>

#include "compiler/ir/attention.h"
#include "compiler/lower/state.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, PAST_LENGTH };
enum { BATCH, HEAD, TOKEN, CHANNEL, RANK };

static npu_dtype precision_of(const npu_node *node, const char *attribute, npu_dtype fallback)
{
    static const npu_dtype TYPES[] = {NPU_F32, NPU_F16, NPU_I8};
    if (!npu_attr_text(node, attribute, NULL))
        return fallback == NPU_F64 ? NPU_F32 : fallback;
    return TYPES[npu_attr_choice(node, attribute, "fp32 fp16 int8")];
}

/* Returns the keys or values with those of the past, which are also an output. */
static npu_shape infer_present(npu_node *node, size_t input, size_t past, const char *what)
{
    const npu_shape *fresh = npu_node_need_rank(node, input, what, RANK, RANK);
    if (!npu_node_optional(node, past))
        return *fresh;
    npu_shape shape = *npu_node_need_rank(node, past, "its cache", RANK, RANK);
    npu_shape_join(node->scope, &shape, fresh, TOKEN);
    if (npu_attr_int(node, "shared", 0))
        shape = *npu_input_shape(node, past);
    if (shape.dims[TOKEN] < fresh->dims[TOKEN])
        NPU_INVALID(node, "its cache has %" PRId64 " rows, too few for %" PRId64 " new ones",
                    shape.dims[TOKEN], fresh->dims[TOKEN]);
    npu_give(node, input, npu_input_type(node, past), shape);
    return shape;
}

static void infer_attend(npu_node *node)
{
    for (size_t i = KEY; i <= PAST_VALUE; i++)
        if (npu_node_optional(node, i) && !npu_dtype_is_float(npu_input_type(node, i)) &&
            (i != MASK || npu_input_type(node, i) != NPU_BOOL))
            NPU_INVALID(node, "input %zu is %s; expected floats", i,
                        npu_dtype_name(npu_input_type(node, i)));
    if (!npu_node_optional(node, PAST_KEY) != !npu_node_optional(node, PAST_VALUE))
        NPU_INVALID(node, "it has a cache for only one of its keys and values");
    npu_need_type(node, PAST_VALUE,
                  npu_input_type(node, npu_node_optional(node, PAST_KEY) ? PAST_KEY : KEY));
    const npu_shape *queries = npu_node_need_rank(node, QUERY, "its query", RANK, RANK);
    npu_shape keys = infer_present(node, KEY, PAST_KEY, "its key");
    npu_shape values = infer_present(node, VALUE, PAST_VALUE, "its value");
    const int64_t *q = queries->dims, *k = keys.dims, *v = values.dims;
    if (!k[HEAD] || q[HEAD] % k[HEAD] || q[BATCH] != k[BATCH] || q[CHANNEL] != k[CHANNEL] ||
        memcmp(k, v, CHANNEL * sizeof *k) != 0 ||
        npu_input_shape(node, KEY)->dims[TOKEN] != npu_input_shape(node, VALUE)->dims[TOKEN])
        NPU_INVALID(node, "queries %s, keys %s and values %s do not fit",
                    npu_shape_text(queries).text, npu_shape_text(&keys).text,
                    npu_shape_text(&values).text);
    npu_shape scores = NPU_DIMS(q[BATCH], q[HEAD], q[TOKEN], k[TOKEN]);
    if (npu_node_optional(node, MASK))
        npu_shape_need_broadcast(node->scope, npu_input_shape(node, MASK), &scores);
    npu_need_indices(node, PAST_LENGTH);
    const npu_edge *lengths = npu_node_optional(node, PAST_LENGTH);
    if (lengths && npu_edge_count(lengths) != 1 && npu_edge_count(lengths) != q[BATCH])
        NPU_INVALID(node, "it has %" PRId64 " lengths for a batch of %" PRId64,
                    npu_edge_count(lengths), q[BATCH]);
    npu_give_shape(node, NPU_DIMS(q[BATCH], q[HEAD], q[TOKEN], v[CHANNEL]));
    npu_count_macs(node, (double)q[BATCH] * (double)q[HEAD] * (double)q[TOKEN] * (double)k[TOKEN] *
                             (double)(q[CHANNEL] + v[CHANNEL]));
    node->mac_type = precision_of(node, "operands", npu_input_type(node, QUERY));
}

/* Numbers as a product takes them: floats, or codes with a fixed scale or one for each row. */
typedef struct {
    npu_value *elements, *scales;
    double scale;
    int32_t zero;
} factor;

static npu_term *magnitude(npu_lowering *l, npu_term *x)
{
    return FABS(x);
}

static npu_term *gain_for(npu_lowering *l, npu_term *most)
{
    return FDIV(REAL(INT8_MAX), OP2(FMAXM, most, REAL(NPU_LEAST_ROW_MAGNITUDE)));
}

static npu_term *reciprocal(npu_lowering *l, npu_term *x)
{
    return FDIV(REAL(1), x);
}

/* `order` is the layout that its codes should have. */
static factor quantize_rows(npu_lowering *l, npu_value *x, npu_order order)
{
    x = npu_ops_retype(l, npu_value_share(l, x), NPU_F32);
    npu_value *most =
        npu_value_reduce(l, npu_ops_map(l, magnitude, x), 1U << CHANNEL, NPU_IR_FMAXM);
    npu_value *gains = npu_value_share(l, npu_ops_map(l, gain_for, most));
    npu_value *codes = npu_value_new(l, NPU_I8, &x->shape, order);
    npu_step_map(l, codes, npu_value_binary(l, NPU_IR_FMUL, x, gains), 0);
    return (factor){codes, npu_ops_map(l, reciprocal, gains), .scale = 1};
}

static factor as_rows_of(npu_lowering *l, npu_value *x, npu_dtype type, npu_order order)
{
    return type == NPU_I8 ? quantize_rows(l, x, order)
                          : (factor){npu_ops_cast(l, x, type), .scale = 1};
}

/* Its own layout, if that is contiguous along the axis, or else the nearest that is. */
static npu_order order_along(npu_lowering *l, const npu_value *x, int axis)
{
    npu_order own = npu_order_of(l, x), order = own;
    int count = 0;
    for (int i = 0; i < RANK; i++)
        if (own.axes[i] != axis)
            order.axes[count++] = own.axes[i];
    order.axes[count] = (int8_t)axis;
    return order;
}

/* A view that runs forwards, and is contiguous along the axis unless it `may_repeat` there. */
static npu_value *in_memory(npu_lowering *l, npu_value *x, int axis, bool may_repeat)
{
    npu_order order = order_along(l, x, axis);
    const int64_t *strides = npu_value_materialize_as(l, x, order)->term->view->strides;
    bool serves = x->shape.dims[axis] == 1 || strides[axis] == 1 || (may_repeat && !strides[axis]);
    for (int d = 0; d < RANK; d++)
        serves &= strides[d] >= 0;
    return serves ? x : npu_value_arrange(l, x, order);
}

static factor factor_of(npu_lowering *l, npu_value *x, npu_dtype type, int contiguous_axis)
{
    npu_quantized q;
    bool has_codes =
        type == NPU_I8 && npu_quantized_match(l, &q, x) && npu_dtype_bytes(q.codes->type) == 1;
    factor made = has_codes ? (factor){q.codes, NULL, q.scale, (int32_t)q.zero}
                            : as_rows_of(l, x, type, order_along(l, x, contiguous_axis));
    made.elements = in_memory(l, made.elements, contiguous_axis, false);
    if (made.scales)
        made.scales = in_memory(l, made.scales, TOKEN, false);
    return made;
}

static factor rows_for(npu_lowering *l, const npu_state *cache, npu_value *x)
{
    return npu_value_count(x) ? as_rows_of(l, x, cache->rows->type, npu_order_of(l, cache->rows))
                              : (factor){0};
}

static void write_rows(npu_lowering *l, const npu_state *cache, factor rows, npu_offset offset)
{
    if (rows.elements)
        npu_state_write(l, cache->rows, rows.elements, TOKEN, offset);
    if (rows.scales)
        npu_state_write(l, cache->scales, rows.scales, TOKEN, offset);
}

/* New keys or values, in the form of their cache. */
typedef struct {
    size_t input, past;
    int64_t rows; /* that the cache may hold */
    npu_state *cache;
    factor fresh;
} addition;

/* A MAC takes a column as one run, so values have their rows along the contiguous axis. */
static addition prepare(npu_lowering *l, size_t input, size_t past)
{
    npu_value *old = l->inputs[past], *fresh = l->inputs[input];
    int64_t rows = old->shape.dims[TOKEN] +
                   (npu_attr_int(l->node, "shared", 0) ? 0 : fresh->shape.dims[TOKEN]);
    npu_dtype type = precision_of(l->node, "kv_precision", old->type);
    npu_state_layout layout = {npu_round_up(rows, NPU_EXT_REQUEST_BYTES), TOKEN, input == VALUE};
    npu_state *cache = npu_state_new(l, type, &old->shape, layout, type == NPU_I8);
    return (addition){input, past, rows, cache, rows_for(l, cache, fresh)};
}

/* Gives all that the cache may hold. */
static factor append(npu_lowering *l, const addition *added, npu_offset used)
{
    npu_state *cache = added->cache;
    npu_value *old = l->inputs[added->past];
    int64_t rows = added->rows;
    if (npu_state_can_take(l, added->past))
        npu_state_take(l, cache, added->past, added->input);
    else
        write_rows(l, cache, rows_for(l, cache, old), (npu_offset){0});
    write_rows(l, cache, added->fresh, used);
    factor all = {npu_value_slice(l, cache->rows, TOKEN, 0, rows), .scale = 1};
    npu_value *present = npu_ops_cast(l, all.elements, NPU_F32);
    if (cache->scales) {
        all.scales = npu_value_slice(l, cache->scales, TOKEN, 0, rows);
        present = npu_value_binary(l, NPU_IR_FMUL, present, all.scales);
    }
    l->outputs[added->input] = npu_ops_cast(l, present, old->type);
    return all;
}

static npu_offset rows_in_use(npu_lowering *l)
{
    int64_t most = l->inputs[PAST_KEY] ? l->inputs[PAST_KEY]->shape.dims[TOKEN] : 0;
    if (l->inputs[PAST_KEY] && npu_attr_int(l->node, "shared", 0))
        most -= l->inputs[KEY]->shape.dims[TOKEN];
    return l->inputs[PAST_LENGTH] ? npu_offset_of(l, PAST_LENGTH, most, "past length")
                                  : (npu_offset){.most = most};
}

/* The op's dimensions. Heads that share keys are a group. */
enum { SAMPLES, GROUPS, HEADS, QUERIES, WIDTH, KEYS, DEPTH };

/* Of a value whose last two axes go with `rows` and `columns`. Any axis of size 1 broadcasts. */
static npu_ir_access access_of(npu_lowering *l, const npu_ir_op *op, const npu_value *x, int rows,
                               int columns)
{
    if (!x)
        return (npu_ir_access){.buffer = NPU_IR_NONE};
    const int64_t *dims = x->shape.dims;
    npu_view view = *x->term->view;
    npu_shape shape = x->shape;
    npu_walk walk = {0};
    if (rows == QUERIES && dims[HEAD] > 1) {
        shape.dims[HEAD] = op->extent[GROUPS];
        shape.dims[shape.rank++] = op->extent[HEADS];
        view.strides[RANK] = view.strides[HEAD];
        view.strides[HEAD] *= op->extent[HEADS];
        npu_walk_move(&walk, HEADS, RANK, 1);
    }
    const int moved[RANK] = {SAMPLES, GROUPS, rows, columns};
    for (int a = 0; a < RANK; a++)
        npu_walk_move(&walk, moved[a], a, shape.dims[a] > 1);
    return npu_access_of(l, &view, &shape, &walk);
}

static npu_value *mask_in_memory(npu_lowering *l, int64_t keys)
{
    npu_value *mask = l->inputs[MASK];
    if (!mask)
        return NULL;
    if (mask->type != NPU_BOOL && mask->type != NPU_F16)
        mask = npu_ops_cast(l, mask, NPU_F32);
    npu_shape shape = mask->shape;
    while (shape.rank < RANK)
        npu_shape_insert(l->scope, &shape, 0, 1);
    mask = npu_value_reshape(l, mask, &shape);
    if (shape.dims[CHANNEL] > keys)
        mask = npu_value_slice(l, mask, CHANNEL, 0, keys);
    return in_memory(l, mask, CHANNEL, true);
}

static npu_ir_op loops_of(npu_lowering *l, int64_t keys)
{
    const int64_t *q = l->inputs[QUERY]->shape.dims, *v = l->inputs[VALUE]->shape.dims;
    npu_ir_op op = {.kind = NPU_IR_ATTEND, .input_count = NPU_IR_ATTENTION_INPUTS};
    npu_step_dim(l, &op, q[BATCH], NPU_IR_PARALLEL);
    npu_step_dim(l, &op, v[HEAD], NPU_IR_PARALLEL);
    npu_step_dim(l, &op, q[HEAD] / v[HEAD], NPU_IR_ROW);
    npu_step_dim(l, &op, q[TOKEN], NPU_IR_ROW);
    npu_step_dim(l, &op, v[CHANNEL], NPU_IR_COLUMN);
    npu_step_dim(l, &op, keys, NPU_IR_REDUCED_DIM);
    npu_step_dim(l, &op, q[CHANNEL], NPU_IR_REDUCED_DIM);
    return op;
}

/* The type that was asked for, unless the cache has a wider one. */
static npu_dtype product_type(npu_lowering *l)
{
    npu_dtype type = precision_of(l->node, "operands", l->inputs[QUERY]->type);
    npu_dtype cached = l->inputs[PAST_KEY]
                           ? precision_of(l->node, "kv_precision", l->inputs[PAST_KEY]->type)
                           : type;
    type = npu_dtype_bytes(cached) > npu_dtype_bytes(type) ? cached : type;
    return type == NPU_BF16 || cached == NPU_BF16 ? NPU_F32 : type;
}

/* The op's scale is positive, so any other goes into the queries. */
static factor scaled_queries(npu_lowering *l, npu_dtype type)
{
    npu_value *x = l->inputs[QUERY];
    float scale = npu_attr_float(l->node, "scale", 1 / sqrtf((float)x->shape.dims[CHANNEL]));
    bool is_plain = scale > 0 && isfinite(scale);
    if (!is_plain)
        x = npu_value_binary(l, NPU_IR_FMUL, npu_ops_cast(l, x, NPU_F32),
                             npu_value_scalar(l, NPU_F32, scale));
    factor queries = factor_of(l, x, type, CHANNEL);
    queries.scale *= is_plain ? scale : 1;
    return queries;
}

static npu_value *lower_attend(npu_lowering *l)
{
    const npu_edge *result = npu_result(l);
    npu_dtype type = product_type(l);
    npu_offset used = rows_in_use(l);
    int64_t keys = used.most + l->inputs[KEY]->shape.dims[TOKEN];
    bool attends = keys && npu_edge_count(result);
    /* All three are converted before a cache is written, so that bands can take them together. */
    factor q = attends ? scaled_queries(l, type) : (factor){0}, k, v;
    if (l->inputs[PAST_KEY]) {
        addition new_keys = prepare(l, KEY, PAST_KEY), new_values = prepare(l, VALUE, PAST_VALUE);
        k = append(l, &new_keys, used);
        v = append(l, &new_values, used);
    } else {
        k = factor_of(l, l->inputs[KEY], type, CHANNEL);
        v = factor_of(l, l->inputs[VALUE], type, TOKEN);
    }
    if (!attends)
        return npu_value_broadcast(l, npu_value_scalar(l, result->type, 0), &result->shape);
    npu_ir_op op = loops_of(l, keys);
    int64_t most_length = used.value ? used.most : 0;
    op.trap = used.trap;
    op.attention =
        (npu_ir_attention){.scale = fmaxf((float)(q.scale * k.scale), FLT_MIN),
                           .softcap = fmaxf(npu_attr_float(l->node, "softcap", 0), 0),
                           .value_scale = (float)v.scale,
                           .zeros = {q.zero, k.zero, v.zero},
                           .weight_type = type == NPU_I8 ? NPU_U8 : type,
                           .most_length = most_length,
                           .first = keys - most_length - op.extent[QUERIES],
                           .window = npu_min(npu_max(npu_attr_int(l->node, "window", 0), 0), keys),
                           .is_causal = npu_attr_int(l->node, "causal", 0),
                           .is_unguarded = npu_attr_int(l->node, "unguarded", 0)};
    /* The heads of a token lie side by side, as the product that follows wants them. */
    npu_order by_token = npu_order_row_major();
    by_token.axes[HEAD] = TOKEN;
    by_token.axes[TOKEN] = HEAD;
    npu_value *y = npu_value_new(l, result->type, &result->shape, by_token);
    npu_ir_access inputs[NPU_IR_ATTENTION_INPUTS] = {
        access_of(l, &op, q.elements, QUERIES, DEPTH),
        access_of(l, &op, k.elements, KEYS, DEPTH),
        access_of(l, &op, v.elements, KEYS, WIDTH),
        access_of(l, &op, mask_in_memory(l, keys), QUERIES, KEYS),
        access_of(l, &op, q.scales, QUERIES, DEPTH),
        access_of(l, &op, k.scales, KEYS, DEPTH),
        access_of(l, &op, v.scales, KEYS, WIDTH),
        used.value ? npu_offset_access(l, used) : (npu_ir_access){.buffer = NPU_IR_NONE}};
    op.inputs = npu_copy(l->scope, inputs, NPU_COUNT(inputs), sizeof *inputs);
    op.output = access_of(l, &op, y, QUERIES, WIDTH);
    npu_step *step = npu_step_emit(l, &op);
    if (!step)
        NPU_UNSUPPORTED(l, "its queries have no channels");
    step->macs = npu_ir_attention_macs(&op, most_length);
    return y;
}

// clang-format off
const npu_operator npu_attend_operators[] = {
    {"gpnpu.Attend", infer_attend, lower_attend, {3, 7, NPU_FLOATS, 1},
     .attributes = "causal kv_precision operands scale shared softcap unguarded window", .traits = NPU_KEEPS_TYPES},
    {0},
};
// clang-format on
