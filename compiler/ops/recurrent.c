/* RNN, GRU and LSTM. The products with the inputs are one contraction, and time is a loop. */
#include <strings.h>

#include "compiler/lower/absorb.h"
#include "compiler/lower/body.h"
#include "compiler/ops/kit/code_product.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MAX_ACTIVATIONS = 3 };
/* One gather and one scatter serve the steps of a pass. Fewer than two passes are unrolled. */
enum { STEPS_PER_PASS = 4 };
enum { INPUT, WEIGHTS, RECURRENCE, BIASES, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };
/* DynamicQuantizeLSTM has these too, each followed by a zero point. */
enum { WEIGHTS_SCALE = PEEPHOLES + 1, RECURRENCE_SCALE = WEIGHTS_SCALE + 2 };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

typedef enum {
    SIGMOID,
    TANH,
    RELU,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    ELU,
    AFFINE,
    SCALED_TANH,
    HARD_SIGMOID
} activation_kind;

static const struct {
    const char *name;
    int parameters;
    float defaults[2];
} ACTIVATIONS[] = {
    {"Sigmoid", 0, {0}},
    {"Tanh", 0, {0}},
    {"Relu", 0, {0}},
    {"Softsign", 0, {0}},
    {"Softplus", 0, {0}},
    {"LeakyRelu", 1, {0.01F}},
    {"ThresholdedRelu", 1, {1}},
    {"Elu", 1, {1}},
    {"Affine", 2, {1, 0}},
    {"ScaledTanh", 2, {1, 1}},
    {"HardSigmoid", 2, {0.2F, 0.5F}},
};

typedef struct {
    activation_kind kind;
    float parameters[2];
} activation;

/* One direction. Its states are [batch][hidden], and its gates lie side by side on the last axis.
 */
typedef struct {
    npu_lowering *l;
    npu_shape shape;
    npu_value *recurrence, *bias, *peepholes;
    const activation *activations;
    npu_value *hidden, *cell;
    npu_coded_matrix coded; /* the recurrence, if it is quantized */
} layer;

typedef struct {
    int gates, activation_count;
    activation_kind defaults[MAX_ACTIVATIONS];
    void (*step)(layer *, npu_value *from_input);
} network;

static npu_term *activate(npu_lowering *l, const activation *f, npu_term *x)
{
    npu_term *alpha = REAL(f->parameters[0]), *beta = REAL(f->parameters[1]), *zero = REAL(0);
    switch (f->kind) {
    case SIGMOID: return npu_term_sigmoid(l, x);
    case TANH: return npu_term_tanh(l, x);
    case RELU: return OP2(FMAXM, x, zero);
    case SOFTSIGN: return FDIV(x, FADD(FABS(x), REAL(1)));
    case SOFTPLUS: return npu_term_softplus(l, x);
    case LEAKY_RELU: return CHOOSE(FLT(x, zero), FMUL(x, alpha), x);
    case THRESHOLDED_RELU: return CHOOSE(FLT(alpha, x), x, zero);
    case ELU: return CHOOSE(FLT(x, zero), FMUL(npu_term_expm1(l, x), alpha), x);
    case AFFINE: return FMA(x, alpha, beta);
    case SCALED_TANH: return FMUL(npu_term_tanh(l, FMUL(x, beta)), alpha);
    default: return OP2(FMINM, OP2(FMAXM, FMA(x, alpha, beta), zero), REAL(1));
    }
}

static npu_term *gate(const layer *s, int function, npu_term *x)
{
    npu_lowering *l = s->l;
    float limit = npu_attr_float(l->node, "clip", INFINITY);
    if (limit < INFINITY)
        x = OP2(FMINM, OP2(FMAXM, x, REAL(-limit)), REAL(limit));
    return activate(l, &s->activations[function], x);
}

static npu_value *gates_of(const layer *s, npu_value *all, int axis, int first, int count)
{
    int64_t size = s->shape.dims[1];
    return all ? npu_value_slice(s->l, all, axis, first * size, count * size) : NULL;
}

static npu_term *part(const layer *s, npu_value *all, int index)
{
    return npu_value_term(s->l, gates_of(s, all, all->shape.rank - 1, index, 1), &s->shape);
}

static npu_value *state_of(const layer *s, npu_term *term)
{
    return npu_value_of(s->l, s->hidden->type, &s->shape, term);
}

/* x times the transposed weights, plus a bias that may be NULL. */
static npu_value *project(npu_lowering *l, npu_value *x, const npu_value *weights, npu_value *bias)
{
    npu_value *y = npu_ops_matmul(l, x, npu_ops_move_axis(l, weights, 0, 1));
    return npu_value_share(
        l, bias ? npu_contract_absorb(l, npu_value_binary(l, NPU_IR_FADD, y, bias)) : y);
}

static npu_value *recur(const layer *s, npu_value *state, int first, int count)
{
    if (s->coded.codes)
        return npu_value_share(s->l, npu_ops_dynamic_matmul(s->l, state, s->coded, s->bias));
    return project(s->l, state, gates_of(s, s->recurrence, 0, first, count),
                   gates_of(s, s->bias, 0, first, count));
}

static void step_rnn(layer *s, npu_value *x)
{
    npu_lowering *l = s->l;
    s->hidden = state_of(s, gate(s, 0, FADD(x->term, part(s, recur(s, s->hidden, 0, 1), 0))));
}

static void step_gru(layer *s, npu_value *x)
{
    enum { UPDATE, RESET, CANDIDATE };
    npu_lowering *l = s->l;
    bool resets_product = npu_attr_int(l->node, "linear_before_reset", 0);
    npu_value *h = recur(s, s->hidden, 0, resets_product ? 3 : 2);
    npu_term *update = gate(s, 0, FADD(part(s, x, UPDATE), part(s, h, UPDATE)));
    npu_term *reset = gate(s, 0, FADD(part(s, x, RESET), part(s, h, RESET))),
             *past = part(s, s->hidden, 0);
    npu_term *recalled = resets_product
                             ? FMUL(reset, part(s, h, CANDIDATE))
                             : part(s, recur(s, state_of(s, FMUL(reset, past)), CANDIDATE, 1), 0);
    npu_term *candidate = gate(s, 1, FADD(part(s, x, CANDIDATE), recalled));
    s->hidden = state_of(s, FMA(update, FSUB(past, candidate), candidate));
}

static npu_term *lstm_gate(const layer *s, npu_value *sums, int index)
{
    npu_lowering *l = s->l;
    npu_term *sum = part(s, sums, index);
    return gate(s, 0,
                s->peepholes ? FMA(part(s, s->peepholes, index), part(s, s->cell, 0), sum) : sum);
}

static void step_lstm(layer *s, npu_value *x)
{
    enum { IN, OUT, FORGET, CANDIDATE };
    npu_lowering *l = s->l;
    npu_value *sums = npu_value_binary(l, NPU_IR_FADD, x, recur(s, s->hidden, 0, 4));
    npu_term *in = lstm_gate(s, sums, IN);
    npu_term *forget =
        npu_attr_int(l->node, "input_forget", 0) ? FSUB(REAL(1), in) : lstm_gate(s, sums, FORGET);
    npu_term *added = FMUL(in, gate(s, 1, part(s, sums, CANDIDATE)));
    s->cell = npu_value_share(l, state_of(s, FMA(forget, part(s, s->cell, 0), added)));
    npu_term *out = lstm_gate(s, sums, OUT);
    s->hidden = state_of(s, FMUL(out, activate(l, &s->activations[2], part(s, s->cell, 0))));
}

static activation_kind activation_named(npu_lowering *l, npu_bytes name)
{
    for (size_t i = 0; i < NPU_COUNT(ACTIVATIONS); i++)
        if (strcasecmp((const char *)name.data, ACTIVATIONS[i].name) == 0)
            return (activation_kind)i;
    NPU_UNSUPPORTED(l, "activation '%.100s' is not one of ONNX's, such as Sigmoid or Tanh",
                    (const char *)name.data);
}

/* Each takes the next alpha and beta, if it has a use for them. */
static const activation *read_activations(npu_lowering *l, const network *net, int directions)
{
    size_t count = (size_t)net->activation_count * (size_t)directions, used[2] = {0};
    const npu_attribute *names = NPU_ATTR(l->node, "activations", STRINGS);
    const npu_attribute *lists[] = {NPU_ATTR(l->node, "activation_alpha", FLOATS),
                                    NPU_ATTR(l->node, "activation_beta", FLOATS)};
    if (names && names->count < count)
        NPU_INVALID(l, "it lists %zu activations; expected %zu", names->count, count);
    activation *all = NPU_NEW(l->scope, activation, count);
    for (size_t i = 0; i < count; i++) {
        activation_kind kind = names ? activation_named(l, names->strings[i])
                                     : net->defaults[i % (size_t)net->activation_count];
        all[i].kind = kind;
        for (int p = 0; p < 2 && p < ACTIVATIONS[kind].parameters; p++)
            all[i].parameters[p] = lists[p] && used[p] < lists[p]->count
                                       ? lists[p]->floats[used[p]++]
                                       : ACTIVATIONS[kind].defaults[p];
    }
    return all;
}

/* The node, in the layout with time first. */
typedef struct {
    npu_lowering *l;
    const network *net;
    bool is_batch_first;
    int directions;
    int64_t size;
    npu_value *x, *lengths; /* the lengths are a column, or NULL */
} sequence;

/* One direction's part of an input, or NULL if that is absent. */
static npu_value *directed(const sequence *q, int input, int direction)
{
    npu_lowering *l = q->l;
    if (!l->inputs[input])
        return NULL;
    npu_value *all = npu_value_share(l, l->inputs[input]);
    int axis = q->is_batch_first && (input == FIRST_HIDDEN || input == FIRST_CELL);
    return npu_ops_squeeze(l, npu_value_slice(l, all, axis, direction, 1), 1U << axis);
}

static npu_value *first_state(const sequence *q, int input, int direction, const npu_shape *shape)
{
    npu_value *given = directed(q, input, direction);
    return given ? given : npu_value_broadcast(q->l, npu_value_scalar(q->l, q->x->type, 0), shape);
}

/* `now` while the sample's sequence lasts, and `ended` after it. */
static npu_value *until_end(const sequence *q, npu_value *time, npu_value *now, npu_value *ended)
{
    npu_lowering *l = q->l;
    return q->lengths
               ? npu_ops_where(l, npu_ops_compare(l, NPU_IR_LT, time, q->lengths), now, ended)
               : now;
}

static npu_value *whole(npu_lowering *l, int64_t number)
{
    return npu_value_scalar(l, NPU_I32, (double)number);
}

/* Of those steps, the ones that go in a loop. A constant is computed without. */
static int64_t looped_steps(const npu_node *node, int64_t steps)
{
    bool is_constant = true;
    for (size_t i = 0; i < node->inputs.count; i++)
        is_constant &= !node->inputs.items[i] || node->inputs.items[i]->is_constant;
    return is_constant || steps < 2 * STEPS_PER_PASS ? 0 : steps - steps % STEPS_PER_PASS;
}

/* Takes a step for each row of `x`, of which the first is at `start`, and gives their outputs. */
static npu_value *take_steps(const sequence *q, layer *s, npu_value *x, npu_value *start,
                             bool is_reversed)
{
    npu_lowering *l = q->l;
    int64_t count = x->shape.dims[0];
    npu_value **rows = NPU_NEW(l->scope, npu_value *, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        int64_t row = is_reversed ? count - 1 - i : i;
        npu_value *time = npu_value_binary(l, NPU_IR_ADD, start, whole(l, row));
        layer before = *s;
        q->net->step(s, npu_ops_squeeze(l, npu_value_slice(l, x, 0, row, 1), 1));
        s->hidden = npu_value_share(l, until_end(q, time, s->hidden, before.hidden));
        if (s->cell != before.cell)
            s->cell = npu_value_share(l, until_end(q, time, s->cell, before.cell));
        rows[row] =
            npu_ops_unsqueeze(l, until_end(q, time, s->hidden, npu_value_scalar(l, x->type, 0)), 0);
    }
    return npu_value_concat(l, rows, (int)count, 0);
}

/* The same in a loop. */
static npu_value *loop_steps(const sequence *q, layer *s, npu_value *x, int64_t start,
                             bool is_reversed)
{
    npu_lowering *l = q->l;
    npu_shape by_pass = x->shape;
    int64_t passes = by_pass.dims[0] /= STEPS_PER_PASS;
    npu_shape_insert(l->scope, &by_pass, 1, STEPS_PER_PASS);
    x = npu_body_capture(l, npu_value_reshape(l, x, &by_pass));
    int states = q->net->step == step_lstm ? 2 : 1;
    npu_value *variables[] = {npu_body_variable(l, s->hidden), s->cell};
    if (states == 2)
        variables[1] = npu_body_variable(l, s->cell);
    npu_value *place = npu_loop_begin(l, NULL, (int32_t)passes);
    if (is_reversed)
        place = npu_value_share(l, npu_value_binary(l, NPU_IR_SUB, whole(l, passes - 1), place));
    npu_value *time = npu_value_binary(l, NPU_IR_MUL, place, whole(l, STEPS_PER_PASS));
    time = npu_value_binary(l, NPU_IR_ADD, time, whole(l, start));
    s->hidden = variables[0];
    s->cell = variables[1];
    npu_value *y = take_steps(q, s, npu_ops_gather(l, x, place, 0),
                              q->lengths ? npu_value_share(l, time) : time, is_reversed);
    y = npu_loop_collect(l, y, place, npu_edge_is_used(npu_result(l)) ? passes : 0);
    npu_body_end(l, variables, (npu_value *[]){s->hidden, s->cell}, states, NULL);
    s->hidden = variables[0];
    s->cell = variables[1];
    return npu_ops_merge_axes(l, y, 0, 2);
}

/* A constant is loaded anew for each op that reads it. A copy stays in the OCM, if it fits. */
static npu_value *resident(npu_lowering *l, npu_value *weights)
{
    npu_value *copy = npu_value_varying(l, weights->type, &weights->shape);
    npu_value_store(l, copy, weights);
    return copy;
}

static npu_coded_matrix coded_weights(const sequence *q, int input, int scale, int direction)
{
    return (npu_coded_matrix){directed(q, input, direction), directed(q, scale, direction),
                              directed(q, scale + 1, direction), NULL};
}

static bool is_quantized(const npu_node *node)
{
    return node->traits & NPU_KEEPS_TYPES;
}

/* The products with the inputs of all steps. */
static npu_value *project_inputs(const sequence *q, int direction, npu_value *bias)
{
    if (!is_quantized(q->l->node))
        return project(q->l, q->x, directed(q, WEIGHTS, direction), bias);
    npu_coded_matrix weights = coded_weights(q, WEIGHTS, WEIGHTS_SCALE, direction);
    return npu_value_share(q->l, npu_ops_dynamic_matmul(q->l, q->x, weights, bias));
}

/* Sets the three outputs for one direction, each with an axis for it. */
static void run_direction(npu_value *outputs[3], const sequence *q, int direction, bool is_reversed,
                          const activation *activations)
{
    npu_lowering *l = q->l;
    const int64_t *dims = q->x->shape.dims, steps = dims[0];
    int64_t looped = looped_steps(l->node, steps), rest = steps - looped;
    npu_value *biases = directed(q, BIASES, direction);
    layer s = {l, {2, {dims[1], q->size}}, .activations = activations};
    s.recurrence = directed(q, RECURRENCE, direction);
    s.recurrence =
        steps > 2 && !looped && !l->node->is_constant ? resident(l, s.recurrence) : s.recurrence;
    if (is_quantized(l->node)) {
        s.coded = coded_weights(q, RECURRENCE, RECURRENCE_SCALE, direction);
        s.coded.source = s.coded.codes;
        s.coded.codes = s.recurrence;
    }
    s.bias = gates_of(&s, biases, 0, q->net->gates, q->net->gates);
    s.peepholes = directed(q, PEEPHOLES, direction);
    s.hidden = first_state(q, FIRST_HIDDEN, direction, &s.shape);
    s.cell = first_state(q, FIRST_CELL, direction, &s.shape);
    npu_value *x = project_inputs(q, direction, gates_of(&s, biases, 0, 0, q->net->gates));
    /* The steps that do not fill a pass come first. */
    npu_value *parts[2] = {0}, *zero = npu_value_scalar(l, x->type, 0);
    int64_t first = is_reversed ? looped : 0, later = is_reversed ? 0 : rest;
    if (rest)
        parts[is_reversed && looped] =
            take_steps(q, &s, npu_value_slice(l, x, 0, first, rest), whole(l, first), is_reversed);
    if (looped)
        parts[!is_reversed && rest] =
            loop_steps(q, &s, npu_value_slice(l, x, 0, later, looped), later, is_reversed);
    outputs[0] = npu_ops_unsqueeze(l, npu_value_concat(l, parts, parts[1] ? 2 : 1, 0), 1);
    outputs[1] = npu_ops_unsqueeze(l, until_end(q, whole(l, 0), s.hidden, zero), 0);
    outputs[2] = npu_ops_unsqueeze(l, until_end(q, whole(l, 0), s.cell, zero), 0);
}

static int direction_of(const npu_node *node)
{
    return npu_attr_choice(node, "direction", "forward reverse bidirectional");
}

static void need_weights(const npu_node *node, size_t input, npu_shape shape)
{
    npu_need_type(node, input, npu_input_type(node, 0));
    if (npu_node_optional(node, input))
        npu_node_need_shape(node, input, npu_phrase_of("input %zu", input).text, shape);
}

/* Codes are the transpose of the floats that they stand for. */
static void need_matrices(const npu_node *node, size_t input, size_t scale, npu_shape shape)
{
    if (!is_quantized(node)) {
        need_weights(node, input, shape);
        return;
    }
    const int64_t *dims = shape.dims;
    npu_dtype type = npu_input_type(node, input);
    if (!(NPU_BYTES >> type & 1))
        NPU_UNSUPPORTED(node, "input %zu has type %s; expected int8 or uint8", input,
                        npu_dtype_name(type));
    npu_node_need_shape(node, input, npu_phrase_of("input %zu", input).text,
                        NPU_DIMS(dims[0], dims[2], dims[1]));
    shape.rank = npu_input_shape(node, scale)->rank > 1 ? 2 : 1;
    need_weights(node, scale, shape);
    npu_node_input_like(node, scale + 1, type);
    npu_node_need_shape(node, scale + 1, "a zero point", shape);
}

static int64_t hidden_size(const npu_node *node)
{
    return npu_node_need_rank(node, RECURRENCE, "its recurrence weight", 3, 3)
        ->dims[is_quantized(node) ? 1 : 2];
}

static void infer_network(npu_node *node)
{
    const network *net = node->row->with.settings;
    const int64_t *x = npu_node_need_rank(node, INPUT, "its input", 3, 3)->dims;
    int64_t size = hidden_size(node);
    bool is_batch_first = npu_attr_int(node, "layout", 0);
    int64_t steps = x[is_batch_first], batch = x[!is_batch_first], width = net->gates * size;
    int64_t directions = direction_of(node) == BIDIRECTIONAL ? 2 : 1;
    if (npu_attr_int(node, "hidden_size", size) != size)
        NPU_INVALID(node, "'hidden_size' differs from its recurrence weight's, which is %" PRId64,
                    size);
    if (steps < 1 || steps > INT32_MAX)
        NPU_UNSUPPORTED(node, "it has %" PRId64 " steps; expected 1 to %d", steps, INT32_MAX);
    npu_need_type(node, LENGTHS, NPU_I32);
    if (npu_node_optional(node, LENGTHS))
        npu_node_need_shape(node, LENGTHS, "input 'sequence_lens'", NPU_DIMS(batch));
    npu_shape state =
        is_batch_first ? NPU_DIMS(batch, directions, size) : NPU_DIMS(directions, batch, size);
    need_matrices(node, WEIGHTS, WEIGHTS_SCALE, NPU_DIMS(directions, width, x[2]));
    need_matrices(node, RECURRENCE, RECURRENCE_SCALE, NPU_DIMS(directions, width, size));
    need_weights(node, BIASES, NPU_DIMS(directions, 2 * width));
    need_weights(node, FIRST_HIDDEN, state);
    need_weights(node, FIRST_CELL, state);
    need_weights(node, PEEPHOLES, NPU_DIMS(directions, 3 * size));
    npu_give_shape(node, is_batch_first ? NPU_DIMS(batch, steps, directions, size)
                                        : NPU_DIMS(steps, directions, batch, size));
    for (size_t i = 1; i <= (net->step == step_lstm ? 2 : 1); i++)
        npu_give(node, i, npu_input_type(node, 0), state);
    node->repetitions = directions * (steps - looped_steps(node, steps));
    npu_count_macs(node,
                   (double)(directions * steps * batch) * (double)width * (double)(x[2] + size));
    node->mac_type = is_quantized(node) ? NPU_U8 : node->mac_type;
}

static npu_value *lower_network(npu_lowering *l)
{
    const network *net = l->node->row->with.settings;
    int way = direction_of(l->node);
    sequence q = {l, net, npu_attr_int(l->node, "layout", 0), way == BIDIRECTIONAL ? 2 : 1,
                  .size = hidden_size(l->node)};
    q.x = npu_value_share(l, npu_ops_move_axis(l, l->inputs[INPUT], q.is_batch_first, 0));
    if (l->inputs[LENGTHS]) {
        npu_value *given = npu_value_align(l, l->inputs[LENGTHS], 0, 2);
        npu_term *length = npu_term_at_most(l, npu_value_term(l, given, &given->shape),
                                            q.x->shape.dims[0], "sequence length");
        q.lengths = npu_value_share(l, npu_value_of(l, NPU_I32, &given->shape, length));
    }
    const activation *activations = read_activations(l, net, q.directions);
    npu_value *parts[2][3] = {0}, *y = NULL;
    for (int d = 0; d < q.directions; d++, activations += net->activation_count)
        run_direction(parts[d], &q, d, d || way == REVERSE, activations);
    for (int i = net->step == step_lstm ? 2 : 1; i >= 0; i--) {
        int axis = i == 0;
        y = npu_value_concat(l, (npu_value *[]){parts[0][i], parts[1][i]}, q.directions, axis);
        y = q.is_batch_first ? npu_ops_move_axis(l, y, axis + 1, 0) : y;
        l->outputs[i] = y;
    }
    return y;
}

static const network RNN = {1, 1, {TANH}, step_rnn}, GRU = {3, 2, {SIGMOID, TANH}, step_gru},
                     LSTM = {4, 3, {SIGMOID, TANH, TANH}, step_lstm};

#define COMMON                                                                                     \
    "activation_alpha activation_beta activations clip direction hidden_size layout "              \
    "output_sequence"

// clang-format off
const npu_operator npu_recurrent_operators[] = {
    {"RNN", infer_network, lower_network, {3, 6, NPU_FLOATS, 1}, COMMON, .with.settings = &RNN},
    {"GRU", infer_network, lower_network, {3, 6, NPU_FLOATS, 1}, COMMON " linear_before_reset", .with.settings = &GRU},
    {"LSTM", infer_network, lower_network, {3, 8, NPU_FLOATS, 1}, COMMON " input_forget", .with.settings = &LSTM},
    {"com.microsoft.DynamicQuantizeLSTM", infer_network, lower_network, {3, 12, 1 << NPU_F32, 1},
     "activation_alpha activation_beta activations clip direction hidden_size input_forget", NPU_KEEPS_TYPES,
     .with.settings = &LSTM},
    {0},
};
// clang-format on
