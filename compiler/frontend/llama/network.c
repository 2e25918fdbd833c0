#include "compiler/frontend/llama/network.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "compiler/frontend/llama/parameters.h"
#include "compiler/graph/build.h"

/* The first has Attention, RotaryEmbedding and RMSNormalization. */
enum { OPSET = 23, WINDOW_OPSET = 25, EXPERTS_OPSET = 29 };

#define SMALL_SPREAD 0.1 /* of seeded biases, and of norms' weights */
/* In int8, an activation's codes reach this many deviations. Seeded weights keep that at most 1. */
#define INPUT_RANGE 4.0

/* One of transformers' modules. Its nodes and weights are named after its path. */
typedef struct {
    npu_graph *graph;
    const npu_llama *decoder;
    npu_parameters *parameters;
    const char *path;
} module;

static const char *name_in(module m, const char *name)
{
    return *m.path ? npu_format(m.graph->scope, "%s.%s", m.path, name) : name;
}

static module child(module m, const char *name)
{
    m.path = name_in(m, name);
    return m;
}

static bool has(module m, unsigned trait)
{
    return m.decoder->traits & trait;
}

/* The module's own node, whose result has the module's name too. */
static const char *own_node(module m, const char *op_type, const char *const *inputs)
{
    npu_build_node(m.graph, op_type, m.path, inputs, m.path)->module = m.path;
    return m.path;
}

#define NODE(m, name, op_type, ...) own_node(child(m, name), op_type, NPU_NAMES(__VA_ARGS__))

static const char *real(module m, const char *name, double value)
{
    return npu_build_tensor(m.graph, name_in(m, name), NPU_F32, (npu_shape){0},
                            &(float){(float)value});
}

static const char *integers(module m, const char *name, npu_shape values)
{
    return npu_build_tensor(m.graph, name_in(m, name), NPU_I64, NPU_DIMS(values.rank), values.dims);
}

static const char *reshape(module m, const char *name, const char *x, npu_shape shape)
{
    return NODE(m, name, "Reshape", x, integers(child(m, name), "shape", shape));
}

static const char *add_weight(module m, const char *name, npu_shape shape,
                              npu_ir_constant *elements)
{
    npu_set_weight(npu_graph_edge(m.graph, name), shape, elements);
    return name;
}

static bool is_quantized(module m)
{
    return m.decoder->weight_type == NPU_I8;
}

/* Weights keep their stored type, which widens to float32 exactly. */
static const char *widen(module m, const char *name, const char *x, const char *weight)
{
    if (is_quantized(m) || npu_graph_edge(m.graph, weight)->type == NPU_F32)
        return x;
    x = NODE(m, name, "Cast", x);
    npu_set_int(npu_latest(m.graph), "to", NPU_F32);
    return x;
}

static const char *vector(module m, const char *name, int64_t count, double centre)
{
    npu_wanted_weight p = {name_in(m, name), NPU_DIMS(count), centre, SMALL_SPREAD};
    add_weight(m, p.name, p.shape, npu_parameter_elements(m.parameters, p));
    return widen(child(m, name), "cast", p.name, p.name);
}

/* The last axis is summed. Seeded ones keep the mean square of what they multiply. */
static npu_wanted_weight matrices(const char *name, npu_shape shape)
{
    return (npu_wanted_weight){name, shape, 0, sqrt(3 / (double)shape.dims[shape.rank - 1])};
}

/* Seeded codes, with a scale for each row. */
static const char *dequantized(module m, npu_wanted_weight p)
{
    double step = p.spread / INT8_MAX;
    const char *codes = npu_build_seeded(m.graph, p.name, NPU_I8, p.shape, -INT8_MAX, INT8_MAX);
    const char *scales = npu_build_seeded(m.graph, name_in(m, "weight_scale"), NPU_F32,
                                          NPU_DIMS(p.shape.dims[0]), 0.8 * step, 1.2 * step);
    m.parameters->count += npu_shape_count(&p.shape);
    const char *weight = NODE(m, "dequantize", "DequantizeLinear", codes, scales);
    npu_set_int(npu_latest(m.graph), "axis", 0);
    return weight;
}

/* Products with the same input share its codes. */
static const char *through_codes(module m, const char *x, double deviation)
{
    m.path = x;
    const char *name = name_in(m, "dequantize");
    if (npu_names_find(&m.graph->by_name, name))
        return name;
    const char *scale = real(m, "scale", INPUT_RANGE * deviation / INT8_MAX);
    const char *zero =
        npu_build_tensor(m.graph, name_in(m, "zero_point"), NPU_I8, (npu_shape){0}, NULL);
    x = NODE(m, "quantize", "QuantizeLinear", x, scale, zero);
    return NODE(m, "dequantize", "DequantizeLinear", x, scale, zero);
}

static const char *matrix(module m, int64_t rows, int64_t columns)
{
    npu_wanted_weight p = matrices(name_in(m, "weight"), NPU_DIMS(rows, columns));
    if (is_quantized(m))
        return dequantized(m, p);
    return add_weight(m, p.name, p.shape, npu_parameter_elements(m.parameters, p));
}

static const char *multiply(module m, const char *x, const char *weight)
{
    x = is_quantized(m) ? through_codes(m, x, 1) : x;
    const char *columns = widen(m, "cast", NODE(m, "transpose", "Transpose", weight), weight);
    return own_node(m, "MatMul", NPU_NAMES(x, columns));
}

static const char *linear(module m, const char *x, int64_t outputs, int64_t inputs, bool has_bias)
{
    x = multiply(m, x, matrix(m, outputs, inputs));
    return has_bias ? NODE(m, "add", "Add", x, vector(m, "bias", outputs, 0)) : x;
}

typedef struct {
    const char *name;
    int64_t outputs;
    const char *result;
} projection;

/* Projects `x` several times. Some checkpoints stack the weights, in the module `joined`. */
static void project(module m, const char *x, projection *parts, size_t count, const char *joined,
                    bool has_biases)
{
    int64_t hidden = m.decoder->hidden, rows = 0;
    if (!has(m, NPU_LLAMA_JOINED_WEIGHTS)) {
        for (projection *p = parts; p < parts + count; p++)
            p->result = linear(child(m, p->name), x, p->outputs, hidden, has_biases);
        return;
    }
    for (size_t i = 0; i < count; i++)
        rows += parts[i].outputs;
    npu_ir_constant *all = npu_parameter_elements(
        m.parameters, matrices(name_in(child(m, joined), "weight"), NPU_DIMS(rows, hidden)));
    for (int64_t first = 0; count--; first += parts++->outputs) {
        module own = child(m, parts->name);
        npu_shape shape = NPU_DIMS(parts->outputs, hidden);
        npu_ir_constant *elements = npu_ir_constant_view(m.graph->scope, all, &shape,
                                                         (int64_t[]){hidden, 1}, first * hidden);
        parts->result = multiply(own, x, add_weight(m, name_in(own, "weight"), shape, elements));
    }
}

static const char *normalize(module m, const char *x, int64_t channels)
{
    bool counts_from_1 = has(m, NPU_LLAMA_GEMMA);
    const char *weight = vector(m, "weight", channels, !counts_from_1);
    if (counts_from_1)
        weight = NODE(m, "gain", "Add", weight, real(m, "one", 1));
    x = own_node(m, "RMSNormalization", NPU_NAMES(x, weight));
    npu_set_float(npu_latest(m.graph), "epsilon", (float)m.decoder->epsilon);
    return x;
}

static void declare(module m, const char *name, bool is_input, npu_declaration declared)
{
    if (is_input)
        npu_build_input(m.graph, name, declared.type, declared.shape);
    else
        npu_build_output(m.graph, name, declared.type, declared.shape);
    npu_graph_edge(m.graph, name)->declared =
        npu_copy(m.graph->scope, &declared, 1, sizeof declared);
}

static const char *cache_port(module m, bool is_input, int64_t layer, const char *half)
{
    const char *name = npu_format(m.graph->scope, "%s.%" PRId64 ".%s",
                                  is_input ? "past_key_values" : "present", layer, half);
    const char *rows = is_input ? "past_sequence_length" : "past_sequence_length + sequence_length";
    declare(
        m, name, is_input,
        (npu_declaration){NPU_F32,
                          NPU_DIMS(NPU_OPEN, m.decoder->kv_heads, NPU_OPEN, m.decoder->head_width),
                          {"batch_size", NULL, rows}});
    return name;
}

static const char *size_along(module m, const char *name, const char *x, int64_t axis)
{
    x = NODE(m, name, "Shape", x);
    npu_set_int(npu_latest(m.graph), "start", axis);
    npu_set_int(npu_latest(m.graph), "end", axis + 1);
    return x;
}

/* LongRoPE chooses by the rows that the cache has room for, so that they all turn alike. */
static const char *frequencies(module m)
{
    const npu_rotary *r = &m.decoder->rotary;
    const char *usual = npu_build_tensor(m.graph, name_in(m, "inv_freq"), NPU_F32,
                                         NPU_DIMS(r->pairs), r->frequencies);
    if (!r->long_frequencies)
        return usual;
    const char *stretched = npu_build_tensor(m.graph, name_in(m, "long_inv_freq"), NPU_F32,
                                             NPU_DIMS(r->pairs), r->long_frequencies);
    const char *rows = NODE(m, "rows", "Add", size_along(m, "past", "past_key_values.0.key", 2),
                            size_along(m, "tokens", "input_ids", 1));
    const char *limit = integers(m, "short_positions", NPU_DIMS(r->short_positions));
    return NODE(m, "choice", "Where", NODE(m, "is_long", "Greater", rows, limit), stretched, usual);
}

typedef struct {
    const char *cosines, *sines;
} turns;

/* The device computes them. Tables of all positions would outweigh a small model. */
static turns turns_of_positions(module m)
{
    const char *x = NODE(m, "cast", "Cast", "position_ids");
    npu_set_int(npu_latest(m.graph), "to", NPU_F32);
    x = reshape(m, "positions", x, NPU_DIMS(0, 0, 1));
    x = NODE(m, "angles", "Mul", x, frequencies(m));
    turns t = {NODE(m, "cos", "Cos", x), NULL};
    t.sines = NODE(m, "sin", "Sin", x);
    if (m.decoder->rotary.gain != 1) {
        const char *gain = real(m, "gain", m.decoder->rotary.gain);
        t.cosines = NODE(m, "scaled_cos", "Mul", t.cosines, gain);
        t.sines = NODE(m, "scaled_sin", "Mul", t.sines, gain);
    }
    return t;
}

static const char *rotate(module m, const char *norm, const char *name, const char *x,
                          int64_t heads, turns t)
{
    int64_t width = m.decoder->head_width, turned = 2 * m.decoder->rotary.pairs;
    if (has(m, NPU_LLAMA_HEAD_NORMS)) {
        module own = child(m, norm);
        x = normalize(own, reshape(own, "split", x, NPU_DIMS(0, 0, heads, width)), width);
        x = reshape(own, "merge", x, NPU_DIMS(0, 0, heads * width));
    }
    x = NODE(m, name, "RotaryEmbedding", x, t.cosines, t.sines);
    npu_set_int(npu_latest(m.graph), "num_heads", heads);
    if (turned < width)
        npu_set_int(npu_latest(m.graph), "rotary_embedding_dim", turned);
    return x;
}

static void need_opset(module m, int64_t version)
{
    npu_opset *opset = m.graph->header.opsets.items;
    opset->version = opset->version < version ? version : opset->version;
}

static const char *attention(module m, const char *x, int64_t layer, turns t)
{
    const npu_llama *d = m.decoder;
    int64_t channels = d->heads * d->head_width, kv_channels = d->kv_heads * d->head_width;
    projection qkv[] = {
        {"q_proj", channels, NULL}, {"k_proj", kv_channels, NULL}, {"v_proj", kv_channels, NULL}};
    project(m, x, qkv, 3, "qkv_proj", has(m, NPU_LLAMA_QKV_BIASES));
    const char *query = rotate(m, "q_norm", "q_rotary", qkv[0].result, d->heads, t);
    const char *key = rotate(m, "k_norm", "k_rotary", qkv[1].result, d->kv_heads, t);
    const char *past_key = cache_port(m, true, layer, "key");
    x = NODE(m, "attention", "Attention", query, key, qkv[2].result, "", past_key,
             cache_port(m, true, layer, "value"));
    npu_node *node = npu_latest(m.graph);
    for (int i = 0; i < 2; i++)
        NPU_PUSH(node->scope, &node->outputs,
                 npu_graph_edge(m.graph, cache_port(m, false, layer, i ? "value" : "key")));
    npu_set_int(node, "q_num_heads", d->heads);
    npu_set_int(node, "kv_num_heads", d->kv_heads);
    npu_set_int(node, "is_causal", 1);
    npu_set_float(node, "scale", (float)d->score_scale);
    if (d->score_cap > 0)
        npu_set_float(node, "softcap", (float)d->score_cap);
    if (d->layers[layer].window) {
        npu_set_int(node, "left_window_size", d->layers[layer].window - 1);
        need_opset(m, WINDOW_OPSET);
    }
    if (is_quantized(m))
        through_codes(m, x, d->attended_deviation);
    return linear(child(m, "o_proj"), x, d->hidden, channels, has(m, NPU_LLAMA_OUTPUT_BIAS));
}

static const char *gated(module m, const char *gate, const char *up)
{
    npu_gate kind = m.decoder->gate;
    if (kind == NPU_GATE_SILU)
        gate = NODE(m, "act_fn", "Mul", gate, NODE(m, "sigmoid", "Sigmoid", gate));
    else
        gate = NODE(m, "act_fn", kind == NPU_GATE_RELU ? "Relu" : "Gelu", gate);
    if (kind == NPU_GATE_GELU_TANH)
        npu_set_text(npu_latest(m.graph), "approximate", "tanh");
    return NODE(m, "gated", "Mul", gate, up);
}

static const char *feed_forward(module m, const char *x, int64_t width)
{
    bool has_biases = has(m, NPU_LLAMA_MLP_BIASES);
    projection halves[] = {{"gate_proj", width, NULL}, {"up_proj", width, NULL}};
    project(m, x, halves, 2, "gate_up_proj", has_biases);
    x = gated(m, halves[0].result, halves[1].result);
    return linear(child(m, "down_proj"), x, m.decoder->hidden, width, has_biases);
}

/* Each row of `x` meets the matrices of the experts that it chose. The checkpoint has them stacked
 * as `name`, or each expert's own as one or two `parts`. */
static const char *by_experts(module m, const char *name, const char *const *parts, const char *x,
                              const char *choices, npu_shape shape)
{
    npu_scope *scope = m.graph->scope;
    npu_wanted_weight all = matrices(name_in(m, name), shape);
    npu_ir_constant *elements;
    if (!m.parameters->checkpoint->path || npu_parameters_have(m.parameters, all.name)) {
        elements = npu_parameter_elements(m.parameters, all);
    } else {
        npu_string_list names = {0};
        for (int64_t expert = 0; expert < shape.dims[0]; expert++)
            for (const char *const *part = parts; *part; part++)
                NPU_PUSH(scope, &names,
                         npu_format(scope, "%s.%" PRId64 ".%s.weight", m.path, expert, *part));
        int64_t rows = parts[1] ? shape.dims[1] / 2 : shape.dims[1];
        elements = npu_parameter_joined(m.parameters, all, names.items, names.count,
                                        NPU_DIMS(rows, shape.dims[2]));
    }
    module own = child(m, name);
    const char *weight = add_weight(m, name_in(own, "weight"), shape, elements);
    x = own_node(own, "GroupedMatMul", NPU_NAMES(x, widen(own, "cast", weight, weight), choices));
    npu_set_int(npu_latest(m.graph), "transB", 1);
    need_opset(m, EXPERTS_OPSET);
    return x;
}

/* From [token][channel] to [token][choice][channel]. */
static const char *experts(module m, const char *x, const char *choices)
{
    const npu_llama *d = m.decoder;
    bool numbered = has(m, NPU_LLAMA_NUMBERED_EXPERTS);
    x = by_experts(m, "gate_up_proj",
                   numbered ? NPU_NAMES("w1", "w3") : NPU_NAMES("gate_proj", "up_proj"), x, choices,
                   NPU_DIMS(d->experts, 2 * d->expert_mlp, d->hidden));
    const char *gate = NODE(m, "split", "Split", x), *up = name_in(m, "up");
    npu_node *split = npu_latest(m.graph);
    NPU_PUSH(split->scope, &split->outputs, npu_graph_edge(m.graph, up));
    npu_set_int(split, "axis", 2);
    npu_set_int(split, "num_outputs", 2);
    x = reshape(m, "rows", gated(m, gate, up), NPU_DIMS(-1, d->expert_mlp));
    x = by_experts(m, "down_proj", NPU_NAMES(numbered ? "w2" : "down_proj"), x,
                   reshape(m, "row_choices", choices, NPU_DIMS(-1, 1)),
                   NPU_DIMS(d->experts, d->hidden, d->expert_mlp));
    return reshape(m, "by_token", x, NPU_DIMS(-1, d->chosen_experts, d->hidden));
}

static const char *sum_of_choices(module m, const char *name, const char *x)
{
    return NODE(m, name, "ReduceSum", x, integers(child(m, name), "axes", NPU_DIMS(1)));
}

static const char *mixture(module m, const char *x)
{
    const npu_llama *d = m.decoder;
    const char *rows = reshape(m, "tokens", x, NPU_DIMS(-1, d->hidden));
    const char *y =
        NODE(m, "softmax", "Softmax", linear(child(m, "gate"), rows, d->experts, d->hidden, false));
    const char *shares = NODE(m, "top", "TopK", y, integers(m, "k", NPU_DIMS(d->chosen_experts)));
    const char *choices = name_in(m, "choices");
    NPU_PUSH(m.graph->scope, &npu_latest(m.graph)->outputs, npu_graph_edge(m.graph, choices));
    if (has(m, NPU_LLAMA_SHARES_SUM_TO_1))
        shares = NODE(m, "shares", "Div", shares, sum_of_choices(m, "total", shares));
    shares = reshape(m, "share_column", shares, NPU_DIMS(0, 0, 1));
    y = NODE(m, "weighted", "Mul", experts(child(m, "experts"), rows, choices), shares);
    y = sum_of_choices(m, "sum", y);
    y = NODE(m, "sequences", "Reshape", y, NODE(m, "shape", "Shape", x));
    if (!d->shared_mlp)
        return y;
    const char *shared = feed_forward(child(m, "shared_expert"), x, d->shared_mlp);
    const char *gate = NODE(m, "shared_sigmoid", "Sigmoid",
                            linear(child(m, "shared_expert_gate"), x, 1, d->hidden, false));
    return NODE(m, "add", "Add", y, NODE(m, "shared_gated", "Mul", shared, gate));
}

static const char *mixture_name(module layer)
{
    bool is_newer = npu_parameters_have(layer.parameters, name_in(layer, "mlp.gate.weight"));
    return has(layer, NPU_LLAMA_NUMBERED_EXPERTS) && !is_newer ? "block_sparse_moe" : "mlp";
}

static const char *add_layer(module m, const char *x, int64_t layer, turns t)
{
    const npu_llama *d = m.decoder;
    bool norms_twice = has(m, NPU_LLAMA_GEMMA);
    const char *y = normalize(child(m, "input_layernorm"), x, d->hidden);
    y = attention(child(m, "self_attn"), y, layer, t);
    if (norms_twice)
        y = normalize(child(m, "post_attention_layernorm"), y, d->hidden);
    x = NODE(m, "attention_add", "Add", x, y);
    y = normalize(child(m, norms_twice ? "pre_feedforward_layernorm" : "post_attention_layernorm"),
                  x, d->hidden);
    y = d->layers[layer].has_experts ? mixture(child(m, mixture_name(m)), y)
                                     : feed_forward(child(m, "mlp"), y, d->mlp);
    if (norms_twice)
        y = normalize(child(m, "post_feedforward_layernorm"), y, d->hidden);
    return NODE(m, "mlp_add", "Add", x, y);
}

static const char *embed(module m, const char *table)
{
    const char *x = widen(m, "cast", own_node(m, "Gather", NPU_NAMES(table, "input_ids")), table);
    return has(m, NPU_LLAMA_GEMMA)
               ? NODE(m, "scaled", "Mul", x, real(m, "scale", sqrt((double)m.decoder->hidden)))
               : x;
}

/* A checkpoint that has a head of its own is not tied, whatever the config says. */
static void add_head(module m, const char *x, const char *table)
{
    const npu_llama *d = m.decoder;
    bool is_tied =
        has(m, NPU_LLAMA_TIED_HEAD) && !npu_parameters_have(m.parameters, name_in(m, "weight"));
    x = multiply(m, x, is_tied ? table : matrix(m, d->vocabulary, d->hidden));
    if (d->logit_cap > 0) {
        const char *cap = real(m, "cap", d->logit_cap);
        NODE(m, "capped", "Mul", NODE(m, "tanh", "Tanh", NODE(m, "ratio", "Div", x, cap)), cap);
    }
    npu_latest(m.graph)->outputs.items[0] = npu_graph_edge(m.graph, "logits");
}

static void add_note(npu_graph *graph, const char *key, const char *value)
{
    NPU_PUSH(graph->scope, &graph->header.metadata, key);
    NPU_PUSH(graph->scope, &graph->header.metadata, value);
}

int64_t npu_build_llama(npu_graph *graph, const npu_llama *decoder,
                        const npu_checkpoint *checkpoint)
{
    npu_parameters parameters = {
        graph, checkpoint,
        .seeded_type = decoder->weight_type == NPU_I8 ? NPU_F32 : decoder->weight_type};
    module top = {graph, decoder, &parameters, ""}, model = child(top, "model");
    npu_declaration ids = {
        NPU_I64, NPU_DIMS(NPU_OPEN, NPU_OPEN), {"batch_size", "sequence_length"}};
    declare(top, "input_ids", true, ids);
    declare(top, "position_ids", true, ids);
    declare(top, "logits", false,
            (npu_declaration){NPU_F32,
                              NPU_DIMS(NPU_OPEN, NPU_OPEN, decoder->vocabulary),
                              {"batch_size", "sequence_length"}});
    module embedding = child(model, "embed_tokens");
    const char *table = matrix(embedding, decoder->vocabulary, decoder->hidden);
    const char *x = embed(embedding, table);
    turns t = turns_of_positions(child(model, "rotary_emb"));
    for (int64_t layer = 0; layer < decoder->layer_count; layer++)
        x = add_layer(child(model, npu_format(graph->scope, "layers.%" PRId64, layer)), x, layer,
                      t);
    add_head(child(top, "lm_head"), normalize(child(model, "norm"), x, decoder->hidden), table);
    add_note(graph, "max_position_embeddings",
             npu_format(graph->scope, "%" PRId64, decoder->positions));
    if (is_quantized(top)) {
        add_note(graph, "gpnpu.attention", "int8");
        add_note(graph, "gpnpu.kv_precision", "int8");
    }
    need_opset(top, OPSET);
    return parameters.count;
}
