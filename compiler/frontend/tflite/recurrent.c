/* LSTM, RNN and SVDF. The graph's own LSTM has no bound on its cell, no projection and no codes, so
 * time is unrolled here. The products with the inputs are one, for all steps. */
#include <inttypes.h>

#include "base/math.h"
#include "compiler/frontend/tflite/product.h"

enum { MAX_STEPS = 1 << 12 };
enum { IN, FORGET, CANDIDATE, OUT, GATES };
/* An LSTM's inputs. Most are the first of four, in the order of the gates. */
enum { WEIGHTS = 1, RECURRENCE = 5, PEEPHOLES = 9, BIASES = 12, PROJECTION = 16 };
enum { PROJECTION_BIAS = 17, HIDDEN, CELL, NORMS };
enum { ACTIVATION, CELL_BOUND, PROJECTION_BOUND };

/* With no axis of time there is one step. */
enum { NO_TIME = -1 };

static int64_t count_steps(npu_tflite_op *op, int time)
{
    if (time == NO_TIME)
        return 1;
    const npu_tflite_tensor *x = npu_tflite_input(op, 0);
    npu_tflite_rank(op, 0, 3);
    op->fixes_shapes |= x->signature.dims[time] == NPU_OPEN;
    if (x->shape.dims[time] < 1 || x->shape.dims[time] > MAX_STEPS)
        NPU_UNSUPPORTED(op, "%" PRId64 " steps, not 1 to %d", x->shape.dims[time], MAX_STEPS);
    return x->shape.dims[time];
}

/* Gives the next output, [batch][size], from the step's part of the products with the input. */
typedef npu_edge *step_fn(npu_tflite_op *op, void *state, npu_edge *from_input);

/* The steps are named NAME/step0 and so on. */
static npu_edge *unroll(npu_tflite_op *op, int time, npu_edge *products, step_fn *step, void *state)
{
    if (time == NO_TIME)
        return step(op, state, products);
    const char *name = op->name;
    npu_edges parts = npu_tflite_split(op, products, time, count_steps(op, time), NULL);
    npu_edge **rows = NPU_NEW(op->scope, npu_edge *, parts.count), *axis = LIST(time);
    for (size_t t = 0; t < parts.count; t++) {
        op->name = npu_format(op->scope, "%.150s/step%zu", name, t);
        rows[t] = NODE("Unsqueeze", step(op, state, NODE("Squeeze", parts.items[t], axis)), axis);
    }
    op->name = name;
    return WITH(npu_tflite_node(op, "Concat", rows, parts.count), "axis", time);
}

/* What reads a state later sees what the operator left in it. */
static void leave_in(npu_tflite_tensor *state, npu_edge *value)
{
    if (!state->is_state)
        return;
    state->edge = value;
    state->elements = NULL;
}

static npu_edge *bounded(npu_tflite_op *op, npu_edge *x, double bound)
{
    return bound > 0 ? npu_tflite_clip(op, x, NPU_F32, -bound, bound) : x;
}

typedef struct {
    int first_gate; /* FORGET if the input gate is 1 less that one */
    bool is_asymmetric, is_normalized;
    npu_tflite_dense recurrence, projection;
    npu_edge *peepholes[GATES], *gains[GATES], *biases[GATES];
    npu_tflite_tensor *state, *unprojected; /* what gives those results their codes */
    double cell_bound, sum_bounds[GATES];   /* 0 for none. The latter are before a norm */
    npu_edge *hidden, *cell;                /* as it is stored; as floats */
} lstm;

/* The gates' tensors, one after the other, with a scale for each row. */
static npu_tflite_tensor *stack(npu_tflite_op *op, const lstm *m, size_t inputs)
{
    npu_tflite_tensor *all = NPU_NEW(op->scope, npu_tflite_tensor, 1);
    const npu_tflite_tensor *first = npu_tflite_input(op, inputs + FORGET);
    npu_edge *parts[GATES];
    int count = GATES - m->first_gate;
    int64_t rows = first->shape.dims[0];
    if (!first->elements || rows < 1)
        NPU_UNSUPPORTED(op, "computed weights");
    *all = (npu_tflite_tensor){.type = first->type, .is_written = true};
    all->scale_count = npu_tflite_has_codes(first) ? count * rows : 0;
    float *scales = NPU_NEW(op->scope, float, (size_t)all->scale_count);
    for (int g = 0; g < count; g++) {
        npu_tflite_tensor *part = npu_tflite_input(op, inputs + (size_t)(m->first_gate + g));
        if (!npu_shape_equal(&part->shape, &first->shape) ||
            (all->scale_count && part->scale_count != 1))
            NPU_INVALID(op, "its gates differ in shape, or have no single scale each");
        for (int64_t i = 0; all->scale_count && i < rows; i++)
            scales[g * rows + i] = part->scales[0];
        parts[g] = npu_tflite_stored(op, part);
    }
    all->scales = scales;
    all->zeros = NPU_NEW(op->scope, int64_t, (size_t)all->scale_count);
    all->edge = WITH(npu_tflite_node(op, "Concat", parts, (size_t)count), "axis", 0);
    return all;
}

static npu_edge *gate_sum(npu_tflite_op *op, const lstm *m, const npu_edges sums[2], int gate)
{
    int place = gate - m->first_gate;
    double bound = m->sum_bounds[gate];
    npu_edge *sum = NODE("Add", bounded(op, sums[0].items[place], bound), sums[1].items[place]);
    sum = bounded(op, sum, bound);
    if (m->peepholes[gate])
        sum = bounded(op, NODE("Add", sum, NODE("Mul", m->cell, m->peepholes[gate])), bound);
    if (!m->is_normalized)
        return sum;
    sum = NODE("LayerNormalization", sum, m->gains[gate], m->biases[gate]);
    npu_set_float(npu_latest(op->graph), "epsilon", 1e-8F);
    return sum;
}

static npu_edge *step_lstm(npu_tflite_op *op, void *state, npu_edge *from_input)
{
    lstm *m = state;
    npu_edge *recalled =
        npu_tflite_apply_dense(op, &m->recurrence, npu_tflite_as_real(op, m->hidden, m->state));
    npu_edges sums[2];
    sums[0] = npu_tflite_split(op, from_input, -1, GATES - m->first_gate, NULL);
    sums[1] = npu_tflite_split(op, recalled, -1, GATES - m->first_gate, NULL);
    npu_edge *forget = NODE("Sigmoid", gate_sum(op, m, sums, FORGET));
    npu_edge *in = m->first_gate == IN ? NODE("Sigmoid", gate_sum(op, m, sums, IN))
                                       : NODE("Sub", FLOAT(1), forget);
    npu_edge *candidate =
        npu_tflite_activate(op, gate_sum(op, m, sums, CANDIDATE), NPU_F32, OPTION(ACTIVATION));
    npu_edge *cell = NODE("Add", NODE("Mul", forget, m->cell), NODE("Mul", in, candidate));
    m->cell = bounded(op, cell, m->cell_bound);
    npu_edge *y = NODE("Mul", NODE("Sigmoid", gate_sum(op, m, sums, OUT)),
                       npu_tflite_activate(op, m->cell, NPU_F32, OPTION(ACTIVATION)));
    y = npu_tflite_quantize(op, y, m->unprojected);
    if (m->projection.matrix) {
        y = npu_tflite_apply_dense(op, &m->projection, npu_tflite_as_real(op, y, m->unprojected));
        y = bounded(op, y, npu_flat_float(op->options, PROJECTION_BOUND));
        y = npu_tflite_quantize(op, y, m->state);
    }
    return m->hidden = y;
}

static npu_edge *real_or_null(npu_tflite_op *op, size_t input)
{
    npu_tflite_tensor *tensor = npu_tflite_optional(op, input);
    return tensor ? npu_tflite_real(op, tensor) : NULL;
}

static void read_gates(npu_tflite_op *op, lstm *m)
{
    for (size_t g = (size_t)m->first_gate; g < GATES; g++) {
        if (g != CANDIDATE)
            m->peepholes[g] = real_or_null(op, PEEPHOLES + g - (g == OUT));
        if (!m->is_normalized)
            continue;
        npu_tflite_tensor *bias = npu_tflite_input(op, BIASES + g);
        m->gains[g] = npu_tflite_real(op, npu_tflite_input(op, NORMS + g));
        m->biases[g] = npu_tflite_stored(op, bias);
        if (bias->scale_count)
            m->biases[g] = npu_tflite_dequantize(op, m->biases[g], bias);
    }
}

/* With codes, LiteRT has the gates and the cell in 16 bits. Here they are floats of that range. */
static void read_codes(npu_tflite_op *op, lstm *m)
{
    const npu_tflite_tensor *cell = npu_tflite_input(op, CELL);
    if (op->intermediates.count != GATES + 1 || cell->type != NPU_I16 || !cell->scale_count)
        NPU_UNSUPPORTED(op, "codes, but no 16-bit cell and gates");
    if (OPTION(ACTIVATION) != NPU_TFLITE_TANH)
        NPU_UNSUPPORTED(op, "codes and an activation other than tanh");
    m->unprojected = npu_copy(op->scope, op->intermediates.items[GATES], 1, sizeof *m->unprojected);
    m->unprojected->type = m->state->type;
    if (m->unprojected->scale_count != 1 || m->state->scale_count != 1)
        NPU_INVALID(op, "its hidden state has no single scale");
    /* LiteRT negates the zero point before a projection, which decides where codes saturate. */
    int64_t negated = npu_min(-m->unprojected->zeros[0], INT8_MAX);
    if (npu_tflite_optional(op, PROJECTION))
        m->unprojected->zeros = npu_copy(op->scope, &negated, 1, sizeof negated);
    for (int g = 0; m->is_normalized && g < GATES; g++)
        if (op->intermediates.items[g]->scale_count)
            m->sum_bounds[g] = (double)op->intermediates.items[g]->scales[0] * INT16_MAX;
    double range = (double)cell->scales[0] * INT16_MAX;
    m->cell_bound = m->cell_bound > 0 && m->cell_bound < range ? m->cell_bound : range;
}

static npu_edge *build_lstm(npu_tflite_op *op, int time)
{
    enum { IS_ASYMMETRIC = 4, GATE_RANGE = 8 };
    npu_tflite_tensor *x = npu_tflite_input(op, 0), *cell = npu_tflite_input(op, CELL);
    lstm m = {.first_gate = npu_tflite_optional(op, WEIGHTS + IN) ? IN : FORGET,
              .is_asymmetric = OPTION(IS_ASYMMETRIC),
              .is_normalized = npu_tflite_optional(op, NORMS + FORGET),
              .state = npu_tflite_input(op, HIDDEN),
              .cell_bound = npu_flat_float(op->options, CELL_BOUND)};
    m.unprojected = m.state;
    if (npu_tflite_has_codes(x))
        read_codes(op, &m);
    read_gates(op, &m);
    npu_tflite_tensor *weights = stack(op, &m, WEIGHTS);
    npu_tflite_tensor *bias = m.is_normalized ? NULL : stack(op, &m, BIASES);
    npu_tflite_dense layer = npu_tflite_dense_of(op, x, weights, bias, m.is_asymmetric);
    m.recurrence =
        npu_tflite_dense_of(op, m.state, stack(op, &m, RECURRENCE), NULL, m.is_asymmetric);
    if (npu_tflite_optional(op, PROJECTION))
        m.projection =
            npu_tflite_dense_of(op, m.unprojected, npu_tflite_input(op, PROJECTION),
                                npu_tflite_optional(op, PROJECTION_BIAS), m.is_asymmetric);
    m.hidden = npu_tflite_stored(op, m.state);
    m.cell = npu_tflite_real(op, cell);
    npu_edge *products = npu_tflite_apply_dense(op, &layer, npu_tflite_real(op, x));
    if (npu_tflite_has_codes(x) && !m.is_normalized)
        products = bounded(op, products, GATE_RANGE);
    npu_edge *y = unroll(op, time, products, step_lstm, &m);
    leave_in(m.state, m.hidden);
    leave_in(cell, npu_tflite_quantize(op, m.cell, cell));
    return NODE("Identity", y);
}

static npu_edge *build_lstm_step(npu_tflite_op *op)
{
    enum { KERNEL = 3 };
    if (OPTION(KERNEL))
        NPU_UNSUPPORTED(op, "the basic kernel");
    return build_lstm(op, NO_TIME);
}

static npu_edge *build_lstm_sequence(npu_tflite_op *op)
{
    enum { IS_TIME_FIRST = 3, IS_DIAGONAL = 5 };
    if (OPTION(IS_DIAGONAL))
        NPU_UNSUPPORTED(op, "diagonal recurrent weights");
    return build_lstm(op, !OPTION(IS_TIME_FIRST));
}

typedef struct {
    npu_tflite_dense recurrence;
    int64_t activation;
    npu_edge *hidden;
} rnn;

static npu_edge *step_rnn(npu_tflite_op *op, void *state, npu_edge *from_input)
{
    rnn *m = state;
    npu_edge *sum = NODE("Add", from_input, npu_tflite_apply_dense(op, &m->recurrence, m->hidden));
    return m->hidden = npu_tflite_activate(op, sum, NPU_F32, m->activation);
}

/* `activation` is a field, and the next says whether dynamic ranges are asymmetric. */
static npu_edge *build_rnn(npu_tflite_op *op, int time, int activation)
{
    enum { FROM_INPUT = 1, FROM_STATE, BIAS, STATE };
    npu_tflite_tensor *x = npu_tflite_input(op, 0), *state = npu_tflite_input(op, STATE);
    bool is_asymmetric = OPTION(activation + 1);
    npu_tflite_dense layer = npu_tflite_dense_of(op, x, npu_tflite_input(op, FROM_INPUT),
                                                 npu_tflite_input(op, BIAS), is_asymmetric);
    rnn m = {npu_tflite_dense_of(op, state, npu_tflite_input(op, FROM_STATE), NULL, is_asymmetric),
             OPTION(activation), OPERAND(STATE)};
    npu_edge *y = unroll(op, time, npu_tflite_apply_dense(op, &layer, OPERAND(0)), step_rnn, &m);
    leave_in(state, m.hidden);
    return NODE("Identity", y);
}

static npu_edge *build_rnn_step(npu_tflite_op *op)
{
    return build_rnn(op, NO_TIME, 0);
}

static npu_edge *build_rnn_sequence(npu_tflite_op *op)
{
    return build_rnn(op, !OPTION(0), 1);
}

/* Each filter has a memory of its latest results, and `rank` filters sum theirs to one output. */
static npu_edge *build_svdf(npu_tflite_op *op)
{
    enum { FEATURES = 1, TIME, BIAS, STATE };
    enum { RANK, FUNCTION, IS_ASYMMETRIC };
    npu_tflite_tensor *x = npu_tflite_input(op, 0), *state = npu_tflite_input(op, STATE);
    npu_tflite_tensor *time = npu_tflite_input(op, TIME);
    npu_tflite_rank(op, TIME, 2);
    npu_tflite_dense layer =
        npu_tflite_dense_of(op, x, npu_tflite_input(op, FEATURES), NULL, OPTION(IS_ASYMMETRIC));
    npu_edge *latest =
        npu_tflite_quantize(op, npu_tflite_apply_dense(op, &layer, OPERAND(0)), state);
    npu_edge *memory =
        NODE("Reshape", npu_tflite_stored(op, state), LIST(0, -1, time->shape.dims[1]));
    memory = JOIN(2, NODE("Slice", memory, LIST(1), LIST(INT32_MAX), LIST(2)),
                  NODE("Unsqueeze", latest, LIST(2)));
    npu_edge *kept = NODE("Reshape", memory, LIST(0, -1));
    npu_edge *y = NODE("Mul", npu_tflite_as_real(op, memory, state), npu_tflite_real(op, time));
    y = NODE("Reshape", y, LIST(0, -1, OPTION(RANK) * time->shape.dims[1]));
    y = WITH(NODE("ReduceSum", y, LIST(2)), "keepdims", 0);
    npu_edge *bias = npu_tflite_bias(op, npu_tflite_optional(op, BIAS), state, time);
    y = bias ? NODE("Add", y, bias) : y;
    /* LiteRT's integer kernel takes only RELU, and leaves it to the range of the result. */
    if (!npu_tflite_has_codes(x) || OPTION(FUNCTION) != NPU_TFLITE_RELU)
        y = npu_tflite_activate(op, y, NPU_F32, OPTION(FUNCTION));
    leave_in(state, kept);
    return y;
}

// clang-format off
const npu_tflite_row npu_tflite_recurrent_rows[] = {
    {"LSTM",                         build_lstm_step,     "Identity",  0, 14, "bffbb"},
    {"RNN",                          build_rnn_step,      "Identity",  0, 7,  "bb"},
    {"SVDF",                         build_svdf,          "ReduceSum", NPU_TFLITE_REAL, 6, "ibb"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", build_lstm_sequence, "Concat",    0, 71, "bffbbb"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN",  build_rnn_sequence,  "Concat",    0, 31, "bbb"},
    {0},
};
// clang-format on
