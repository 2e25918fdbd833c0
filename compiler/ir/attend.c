/* The interpreter's attention, a query at a time. */
#include "compiler/ir/attention.h"

#include <math.h>

#include "base/math.h"
#include "compiler/ir/sums.h"

typedef struct {
    npu_ir_frame *frame;
    int64_t depth, width, length, used;
    float *keys, *values; /* of the current stream: [depth][key] and [key][width] */
    float *sums;
    float *key_scales, *value_scales, *query, *mask, *weights;
} attender;

static bool has(const attender *a, int input)
{
    return a->frame->op->inputs[input].buffer != NPU_IR_NONE;
}

static int64_t *index_of(const attender *a, npu_ir_attention_dim dim)
{
    return &a->frame->point[npu_ir_dim_of(a->frame->op, dim)];
}

/* The first `count` along a dimension, less their zero point; ones if the input is absent. */
static void load(const attender *a, float *to, int input, npu_ir_attention_dim dim, int64_t count)
{
    npu_ir_strip strip = {a->frame, .along = npu_ir_dim_of(a->frame->op, dim)};
    float zero = input < NPU_IR_MASK ? (float)a->frame->op->attention.zeros[input] : 0;
    int64_t *at = index_of(a, dim);
    for (; *at < count; *at += strip.lanes) {
        npu_ir_lanes lanes;
        strip.lanes = (int)npu_min(NPU_IR_LANES, count - *at);
        if (has(a, input))
            npu_ir_load(lanes, &strip, input, true);
        else
            npu_ir_fill(lanes, npu_float_bits(1));
        memcpy(to + *at, lanes, (size_t)strip.lanes * sizeof *to);
        for (int i = 0; zero != 0 && i < strip.lanes; i++)
            to[*at + i] -= zero;
    }
    *at = 0;
}

static void load_rows(const attender *a, float *to, int input, npu_ir_attention_dim outer,
                      int64_t rows, npu_ir_attention_dim inner, int64_t count)
{
    int64_t *at = index_of(a, outer);
    for (; *at < rows; ++*at)
        load(a, to + *at * count, input, inner, count);
    *at = 0;
}

static void load_stream(attender *a)
{
    const npu_ir_frame *frame = a->frame;
    const npu_ir_op *op = frame->op;
    npu_ir_lanes length = {0};
    if (has(a, NPU_IR_LENGTH))
        npu_ir_read(length, &(npu_ir_strip){a->frame, .along = NPU_IR_NONE, .lanes = 1},
                    NPU_IR_LENGTH, NULL);
    if (length[0] > op->attention.most_length)
        npu_check(frame->scope, npu_trap_fail(frame->scope->err, &frame->traps[op->trap - 1],
                                              length[0], length[0]));
    a->length = length[0];
    a->used = npu_ir_extent_of(op, NPU_IR_KEYS) - op->attention.most_length + a->length;
    load_rows(a, a->keys, NPU_IR_KEY, NPU_IR_DEPTH, a->depth, NPU_IR_KEYS, a->used);
    load_rows(a, a->values, NPU_IR_VALUE, NPU_IR_KEYS, a->used, NPU_IR_WIDTH, a->width);
    load(a, a->key_scales, NPU_IR_KEY_SCALE, NPU_IR_KEYS, a->used);
    load(a, a->value_scales, NPU_IR_VALUE_SCALE, NPU_IR_KEYS, a->used);
}

static float masked(const attender *a, float score, int64_t key)
{
    if (!has(a, NPU_IR_MASK))
        return score;
    if (npu_ir_input_type(a->frame, NPU_IR_MASK) != NPU_BOOL)
        return score + a->mask[key];
    return a->mask[key] != 0 ? score : -INFINITY;
}

/* Leaves the weights of the values, and returns what their sum is to be divided by. */
static double weigh(const attender *a, npu_ir_keys seen)
{
    const npu_ir_attention *how = &a->frame->op->attention;
    float query_scale = 1, most = -0x1.fffffep127f;
    load(a, &query_scale, NPU_IR_QUERY_SCALE, NPU_IR_DEPTH, 1);
    load(a, a->query, NPU_IR_QUERY, NPU_IR_DEPTH, a->depth);
    if (has(a, NPU_IR_MASK))
        load(a, a->mask, NPU_IR_MASK, NPU_IR_KEYS, seen.end);
    npu_ir_sum_wide(a->sums, a->query, a->keys + seen.begin, a->depth, seen.end - seen.begin,
                    a->used);
    for (int64_t k = seen.begin; k < seen.end; k++) {
        double score =
            (double)a->sums[k - seen.begin] * how->scale * query_scale * a->key_scales[k];
        score = how->softcap > 0 ? tanh(score / how->softcap) * how->softcap : score;
        a->weights[k] = masked(a, (float)score, k);
        most = a->weights[k] > most ? a->weights[k] : most;
    }
    double total = 0;
    for (int64_t k = seen.begin; k < seen.end; k++) {
        total += a->weights[k] = expf(a->weights[k] - most);
        a->weights[k] *= a->value_scales[k];
    }
    return total == 0 && !how->is_unguarded ? 1 : total;
}

static void attend(const attender *a)
{
    const npu_ir_op *op = a->frame->op;
    npu_ir_keys seen = npu_ir_keys_seen(op, *index_of(a, NPU_IR_QUERIES), a->length);
    double total = weigh(a, seen);
    npu_ir_sum_wide(a->sums, a->weights + seen.begin, a->values + seen.begin * a->width,
                    seen.end - seen.begin, a->width, a->width);
    npu_ir_strip channels = npu_ir_first_strip(a->frame, NPU_IR_COLUMN);
    do {
        const float *sums = a->sums + *index_of(a, NPU_IR_WIDTH);
        npu_ir_lanes results;
        for (int i = 0; i < channels.lanes; i++)
            results[i] = npu_float_bits((float)(sums[i] / total * op->attention.value_scale));
        npu_ir_store(&channels, results, true);
    } while (npu_ir_advance(&channels));
}

static void attend_all(npu_scope *scope, void *user)
{
    npu_ir_frame *frame = user;
    size_t keys = (size_t)npu_ir_extent_of(frame->op, NPU_IR_KEYS);
    attender a = {frame, npu_ir_extent_of(frame->op, NPU_IR_DEPTH),
                  .width = npu_ir_extent_of(frame->op, NPU_IR_WIDTH)};
    a.keys = NPU_NEW(scope, float, keys *(size_t)a.depth + NPU_IR_WIDE_SUMS);
    a.values = NPU_NEW(scope, float, keys *(size_t)a.width + NPU_IR_WIDE_SUMS);
    a.sums = NPU_NEW(scope, float, keys + (size_t)a.width + NPU_IR_WIDE_SUMS);
    a.query = NPU_NEW(scope, float, (size_t)a.depth);
    a.key_scales = NPU_NEW(scope, float, keys);
    a.value_scales = NPU_NEW(scope, float, keys);
    a.mask = NPU_NEW(scope, float, keys);
    a.weights = NPU_NEW(scope, float, keys);
    frame->scope = scope;
    npu_ir_strip stream = npu_ir_first_point(frame, NPU_IR_PARALLEL);
    do {
        load_stream(&a);
        npu_ir_strip row = npu_ir_first_point(frame, NPU_IR_ROW);
        do
            attend(&a);
        while (npu_ir_advance(&row));
    } while (npu_ir_advance(&stream));
}

void npu_ir_interpret_attention(npu_ir_frame *frame)
{
    npu_scope *scope = frame->scope;
    npu_arena scratch = {0};
    npu_status status = npu_scope_run(&scratch, scope->err, attend_all, frame);
    npu_arena_free(&scratch);
    npu_check(scope, status);
}
