/* Attend: attention as the passes hand it to lowering, on [batch][head][token][channel]. */
#include <float.h>

#include "compiler/lower/scatter.h"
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

static npu_value *whole(npu_lowering *l, int64_t number)
{
    return npu_value_scalar(l, NPU_I32, (double)number);
}

static npu_value *present(npu_lowering *l, int input, int past, npu_value *used)
{
    npu_value *x = npu_value_share(l, l->inputs[input]);
    if (!l->inputs[past])
        return npu_ops_cast(l, x, NPU_F32);
    x = npu_ops_cast(l, x, l->inputs[past]->type);
    npu_shape shape = l->inputs[past]->shape;
    bool shared = npu_attr_int(l->node, "shared", 0);
    shape.dims[TOKEN] += shared ? 0 : x->shape.dims[TOKEN];
    npu_value *all = npu_value_varying(l, x->type, &shape);
    npu_value_store(l, all,
                    shared ? l->inputs[past]
                           : npu_value_concat(l, (npu_value *[]){l->inputs[past], x}, 2, TOKEN));
    npu_value *places = npu_value_positions(l, x->shape.dims[TOKEN], TOKEN, RANK);
    npu_step_scatter(l, all, npu_value_binary(l, NPU_IR_ADD, places, used), x, TOKEN);
    l->outputs[input] = all;
    return npu_ops_cast(l, all, NPU_F32);
}

static npu_value *multiply(npu_lowering *l, npu_value *a, npu_value *b)
{
    npu_shape groups = a->shape;
    groups.dims[HEAD] /= b->shape.dims[HEAD];
    npu_shape_insert(l->scope, &groups, HEAD, b->shape.dims[HEAD]);
    npu_value *y = npu_ops_matmul(l, npu_value_reshape(l, a, &groups), npu_ops_unsqueeze(l, b, 2));
    return npu_ops_merge_axes(l, y, 1, 3);
}

static npu_value *hide(npu_lowering *l, npu_value *scores, npu_value *a, npu_value *b)
{
    return npu_ops_where(l, npu_ops_compare(l, NPU_IR_LT, a, b),
                         npu_value_scalar(l, NPU_F32, -INFINITY), scores);
}

static npu_term *scaled(npu_lowering *l, npu_term *x)
{
    float cap = npu_attr_float(l->node, "softcap", 0);
    x = FMUL(x, ATTRIBUTE("scale", 1 / sqrtf((float)l->inputs[QUERY]->shape.dims[CHANNEL])));
    return cap > 0 ? FMUL(npu_term_tanh(l, FDIV(x, REAL(cap))), REAL(cap)) : x;
}

static npu_term *shifted_power(npu_lowering *l, npu_term *const *x)
{
    return OP1(FEXP, FSUB(x[0], OP2(FMAX, x[1], REAL(-FLT_MAX))));
}

static npu_term *reciprocal(npu_lowering *l, npu_term *x)
{
    npu_term *y = FDIV(REAL(1), x);
    return npu_attr_int(l->node, "unguarded", 0) ? y : CHOOSE(EQUAL(x, REAL(0)), x, y);
}

static npu_value *lower_attend(npu_lowering *l)
{
    int64_t fresh = l->inputs[KEY]->shape.dims[TOKEN], most = 0;
    if (l->inputs[PAST_KEY])
        most = l->inputs[PAST_KEY]->shape.dims[TOKEN] -
               (npu_attr_int(l->node, "shared", 0) ? fresh : 0);
    npu_value *used = l->inputs[PAST_LENGTH] ? l->inputs[PAST_LENGTH] : whole(l, most);
    used = npu_value_reshape(l, used, &NPU_DIMS(npu_value_count(used), 1, 1, 1));
    used = npu_value_share(l, npu_value_of(l, NPU_I32, &used->shape,
                                           npu_term_at_most(l, used->term, most, "past length")));
    npu_value *keys = present(l, KEY, PAST_KEY, used),
              *values = present(l, VALUE, PAST_VALUE, used);
    npu_value *y =
        multiply(l, npu_ops_cast(l, l->inputs[QUERY], NPU_F32), npu_ops_move_axis(l, keys, 2, 3));
    y = npu_ops_map(l, scaled, y);
    npu_value *mask = l->inputs[MASK];
    if (mask)
        y = mask->type == NPU_BOOL
                ? hide(l, y, mask, whole(l, 1))
                : npu_value_binary(l, NPU_IR_FADD, y, npu_ops_cast(l, mask, NPU_F32));
    npu_value *key = npu_value_positions(l, y->shape.dims[3], 3, RANK);
    npu_value *last = npu_value_binary(l, NPU_IR_ADD, used, whole(l, fresh - 1));
    npu_value *query =
        npu_value_binary(l, NPU_IR_ADD, npu_value_positions(l, y->shape.dims[2], 2, RANK),
                         npu_value_binary(l, NPU_IR_ADD, used, whole(l, fresh - y->shape.dims[2])));
    y = hide(l, y, npu_attr_int(l->node, "causal", 0) ? query : last, key);
    int64_t window = npu_attr_int(l->node, "window", 0);
    if (window > 0)
        y = hide(l, y, npu_value_binary(l, NPU_IR_ADD, key, whole(l, window - 1)), query);
    npu_value *top = npu_value_reduce(l, npu_value_share(l, y), 1U << 3, NPU_IR_FMAX);
    y = npu_value_share(l, npu_ops_apply(l, NPU_F32, shifted_power, y, top, NULL));
    y = npu_value_binary(l, NPU_IR_FMUL, y,
                         npu_ops_map(l, reciprocal, npu_value_reduce(l, y, 1U << 3, NPU_IR_FADD)));
    return npu_ops_cast(l, multiply(l, y, values), npu_result(l)->type);
}

// clang-format off
const npu_operator npu_attend_operators[] = {
    {"gpnpu.Attend", infer_attend, lower_attend, {3, 7, NPU_FLOATS, 1},
     .attributes = "causal kv_precision operands scale shared softcap unguarded window", .traits = NPU_KEEPS_TYPES},
    {0},
};
// clang-format on
