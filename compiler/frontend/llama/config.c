#include "compiler/frontend/llama/config.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/math.h"
#include "compiler/frontend/llama/rotary.h"

enum { MOST_LAYERS = 1024, MOST_HEADS = 1024, MOST_EXPERTS = 1024, MOST_CHANNELS = 1 << 20 };
enum { MOST_EXPERTS_IN_ALL = 1 << 17 };

/* The layers that have a window, unless layer_types says. */
typedef enum {
    NO_LAYERS,
    ALL_LAYERS,
    LATER_LAYERS, /* from max_window_layers on */
    EVEN_LAYERS,
    EARLY_EVEN_LAYERS, /* before max_window_layers */
} windowed;

/* The fields that only some architectures read. */
enum {
    ATTENTION_BIAS = 1,
    MLP_BIAS = 2,
    WINDOW_SWITCH = 4,
    LAYER_TYPES = 8,
    EXPERTS = 16,
    SPARSE_LAYERS = 32,
    SHARED_EXPERT = 64,
    QWEN_EXPERTS = EXPERTS | SPARSE_LAYERS | WINDOW_SWITCH,
};

/* The numbers are transformers' defaults, which a config need not repeat. */
typedef struct {
    const char *model_type, *class_name;
    unsigned traits, reads;
    windowed windows;
    int64_t window, kv_heads, head_width, positions;
    double epsilon, rotary_base;
    int64_t experts, chosen_experts, expert_mlp;
} architecture;

// clang-format off
static const architecture ARCHITECTURES[] = {
    {"llama", "LlamaForCausalLM", 0, ATTENTION_BIAS | MLP_BIAS,
     NO_LAYERS, 0, 0, 0, 2048, 1e-6, .rotary_base = 1e4},
    {"mistral", "MistralForCausalLM", 0, LAYER_TYPES,
     ALL_LAYERS, 4096, 8, 0, 131072, 1e-6, .rotary_base = 1e4},
    {"qwen2", "Qwen2ForCausalLM", NPU_LLAMA_QKV_BIASES, WINDOW_SWITCH | LAYER_TYPES,
     LATER_LAYERS, 4096, 32, 0, 32768, 1e-6, .rotary_base = 1e4},
    {"qwen3", "Qwen3ForCausalLM", NPU_LLAMA_HEAD_NORMS, ATTENTION_BIAS | WINDOW_SWITCH | LAYER_TYPES,
     LATER_LAYERS, 4096, 32, 128, 32768, 1e-6, .rotary_base = 1e4},
    {"phi3", "Phi3ForCausalLM", NPU_LLAMA_JOINED_WEIGHTS, 0,
     ALL_LAYERS, 0, 0, 0, 4096, 1e-5, .rotary_base = 1e4},
    {"gemma2", "Gemma2ForCausalLM", NPU_LLAMA_GEMMA | NPU_LLAMA_TIED_HEAD, ATTENTION_BIAS | LAYER_TYPES,
     EVEN_LAYERS, 4096, 4, 256, 8192, 1e-6, .rotary_base = 1e4},
    {"mixtral", "MixtralForCausalLM", NPU_LLAMA_NUMBERED_EXPERTS | NPU_LLAMA_SHARES_SUM_TO_1, EXPERTS,
     ALL_LAYERS, 0, 8, 0, 131072, 1e-5, 1e6, 8, 2, 0},
    {"qwen2_moe", "Qwen2MoeForCausalLM", NPU_LLAMA_QKV_BIASES, QWEN_EXPERTS | SHARED_EXPERT | LAYER_TYPES,
     EARLY_EVEN_LAYERS, 4096, 16, 0, 32768, 1e-6, 1e4, 60, 4, 1408},
    {"qwen3_moe", "Qwen3MoeForCausalLM", NPU_LLAMA_HEAD_NORMS, QWEN_EXPERTS | ATTENTION_BIAS,
     ALL_LAYERS, 4096, 4, 0, 32768, 1e-6, 1e4, 128, 8, 768},
};

static const char *const HARMLESS[] = {
    /* Where it came from, and how to load it. */
    "_*", "*_version", "auto_map", "name_or_path", "model_name", "transformers.js_config",
    "unsloth*", "is_llama_config", "tokenizer_*", "processor_class", "custom_pipelines", "license",
    "attn_implementation", "experts_implementation", "use_flash_att*", "flash_attn", "use_cache",
    "cache_implementation", "return_dict", "output_*", "torchscript", "use_bfloat16", "is_decoder",
    "chunk_size_feed_forward", "pretraining_tp", "base_model_?p_plan", "id2label", "label2id",
    "num_labels", "problem_type", "finetuning_task", "task_specific_params", "*_token_id",
    "*_token_ids", "*_token", "padding_side", "comment*", "description", "note*", "remark*",
    /* Training. */
    "*dropout*", "*_pdrop", "initializer_*", "gradient_checkpointing", "router_aux_loss_coef",
    "router_jitter_noise", "loss_type", "max_sequence_length", "max_seq_len*", "seq_length",
    "model_max_length",
    /* Sampling. */
    "do_sample", "temperature", "top_?", "typical_p", "*_penalty", "max_length", "min_length",
    "max_new_tokens", "num_beam*", "num_return_sequences", "early_stopping", "*suppress_tokens",
    "bad_words_ids", "*no_repeat_ngram_size",
    /* Left in published configs, and read by no code of theirs. */
    "sliding_window_size", "max_window_layers", "full_attn_mod", "interpolate_factor",
    NULL,
};
// clang-format on

static const architecture *find_architecture(npu_fields *f)
{
    const char *type = npu_field_text(f, "model_type", NULL);
    if (!type)
        npu_throw(f->scope, NPU_ERR_INVALID,
                  "it has no 'model_type', so it is not a Hugging Face config.json");
    npu_text known = {.scope = f->scope};
    for (size_t i = 0; i < NPU_COUNT(ARCHITECTURES); i++) {
        if (strcmp(type, ARCHITECTURES[i].model_type) == 0)
            return &ARCHITECTURES[i];
        npu_text_printf(&known, "%s%s", i ? ", " : "", ARCHITECTURES[i].model_type);
    }
    npu_throw(f->scope, NPU_ERR_UNSUPPORTED,
              "the model_type '%s' is not implemented, only %s; export the model as ONNX", type,
              known.data);
}

static void check_class(npu_fields *f, const architecture *a)
{
    const cJSON *name;
    cJSON_ArrayForEach(name,
                       npu_field_list(f, "architectures", -1)) if (!cJSON_IsString(name) ||
                                                                   !npu_same_name(name->valuestring,
                                                                                  a->class_name))
        npu_field_refuse(f, NPU_ERR_UNSUPPORTED, "architectures", name,
                         npu_phrase_of("%s, which is implemented", a->class_name).text);
}

static void refuse_quantized(npu_fields *f)
{
    static const char *const KEYS[] = {"quantization_config", "quantization", "compression_config"};
    for (size_t i = 0; i < NPU_COUNT(KEYS); i++)
        if (npu_field(f, KEYS[i]))
            npu_throw(f->scope, NPU_ERR_UNSUPPORTED,
                      "the field '%s' is not implemented; give the float model, with a --precision "
                      "such as w4a16",
                      KEYS[i]);
}

static int64_t size_field(npu_fields *f, const char *key, int64_t fallback)
{
    return npu_field_count(f, key, fallback, 1, MOST_CHANNELS);
}

static void read_sizes(npu_llama *d, npu_fields *f, const architecture *a)
{
    d->layer_count = npu_field_count(f, "num_hidden_layers", NPU_REQUIRED, 1, MOST_LAYERS);
    d->hidden = size_field(f, "hidden_size", NPU_REQUIRED);
    d->mlp = size_field(f, "intermediate_size", a->expert_mlp ? 0 : NPU_REQUIRED);
    d->vocabulary = size_field(f, "vocab_size", NPU_REQUIRED);
    d->positions = npu_field_count(f, "max_position_embeddings", a->positions, 1, INT32_MAX);
    d->heads = npu_field_count(f, "num_attention_heads", NPU_REQUIRED, 1, MOST_HEADS);
    bool shares = a->kv_heads && !npu_field_is_null(f, "num_key_value_heads");
    d->kv_heads =
        npu_field_count(f, "num_key_value_heads", shares ? a->kv_heads : d->heads, 1, MOST_HEADS);
    if (d->heads % d->kv_heads)
        npu_throw(f->scope, NPU_ERR_INVALID,
                  "'num_attention_heads' is %" PRId64
                  "; expected a multiple of 'num_key_value_heads', which is %" PRId64,
                  d->heads, d->kv_heads);
    d->head_width = size_field(f, "head_dim", a->head_width ? a->head_width : d->hidden / d->heads);
}

static void read_trait(npu_llama *d, npu_fields *f, const char *key, unsigned traits)
{
    bool is_on = npu_field_flag(f, key, d->traits & traits);
    d->traits = is_on ? d->traits | traits : d->traits & ~traits;
}

static void read_traits(npu_llama *d, npu_fields *f, const architecture *a)
{
    read_trait(d, f, "tie_word_embeddings", NPU_LLAMA_TIED_HEAD);
    if (a->reads & ATTENTION_BIAS)
        read_trait(d, f, "attention_bias", NPU_LLAMA_QKV_BIASES | NPU_LLAMA_OUTPUT_BIAS);
    else if (d->traits & NPU_LLAMA_QKV_BIASES)
        npu_field(f, "attention_bias"); /* Qwen2 has them whatever this says */
    if (a->reads & MLP_BIAS)
        read_trait(d, f, "mlp_bias", NPU_LLAMA_MLP_BIASES);
    if (a->reads & SHARED_EXPERT)
        read_trait(d, f, "qkv_bias", NPU_LLAMA_QKV_BIASES);
    if (a->reads & SPARSE_LAYERS)
        read_trait(d, f, "norm_topk_prob", NPU_LLAMA_SHARES_SUM_TO_1);
}

static npu_gate read_gate(npu_fields *f, const char *key, const char *usual)
{
    static const struct {
        const char *name;
        npu_gate gate;
    } GATES[] = {{"silu", NPU_GATE_SILU},          {"swish", NPU_GATE_SILU},
                 {"gelu", NPU_GATE_GELU},          {"gelu_pytorch_tanh", NPU_GATE_GELU_TANH},
                 {"gelu_new", NPU_GATE_GELU_TANH}, {"relu", NPU_GATE_RELU}};
    const char *name = npu_field_text(f, key, usual);
    for (size_t i = 0; i < NPU_COUNT(GATES); i++)
        if (strcmp(name, GATES[i].name) == 0)
            return GATES[i].gate;
    npu_field_refuse(f, NPU_ERR_UNSUPPORTED, key, npu_field(f, key),
                     "silu, gelu, gelu_pytorch_tanh, gelu_new or relu, which are implemented");
}

static double read_cap(npu_fields *f, const char *key, double usual)
{
    return npu_field_real(f, key, npu_field_is_null(f, key) ? 0 : usual);
}

static void read_arithmetic(npu_llama *d, npu_fields *f, const architecture *a)
{
    d->epsilon = npu_field_real(f, "rms_norm_eps", a->epsilon);
    if (!(d->traits & NPU_LLAMA_GEMMA)) {
        d->gate = read_gate(f, "hidden_act", "silu");
        d->score_scale = 1 / sqrt((double)d->head_width);
        return;
    }
    npu_field(f, "hidden_act"); /* which Gemma keeps, and does not use */
    d->gate = read_gate(f, "hidden_activation", "gelu_pytorch_tanh");
    d->score_scale = 1 / sqrt(npu_field_real(f, "query_pre_attn_scalar", 256));
    d->score_cap = read_cap(f, "attn_logit_softcapping", 50);
    d->logit_cap = read_cap(f, "final_logit_softcapping", 30);
}

static npu_dtype read_weight_type(npu_fields *f)
{
    static const npu_dtype TYPES[] = {NPU_F32, NPU_F16, NPU_BF16};
    const char *older = npu_field_text(f, "torch_dtype", "float32");
    const char *key = npu_field(f, "dtype") ? "dtype" : "torch_dtype";
    for (size_t i = 0; i < NPU_COUNT(TYPES); i++)
        if (strcmp(npu_field_text(f, key, older), npu_dtype_name(TYPES[i])) == 0)
            return TYPES[i];
    npu_field_refuse(f, NPU_ERR_UNSUPPORTED, key, npu_field(f, key),
                     "float32, float16 or bfloat16");
}

/* 0 for none. A model that was converted to Llama's form may keep one that hides nothing. */
static int64_t read_window(const npu_llama *d, npu_fields *f, const architecture *a)
{
    static const char KEY[] = "sliding_window";
    int64_t window =
        npu_field_count(f, KEY, npu_field_is_null(f, KEY) ? 0 : a->window, 0, INT32_MAX);
    if ((a->reads & WINDOW_SWITCH || a->windows == NO_LAYERS) &&
        !npu_field_flag(f, "use_sliding_window", a->windows == NO_LAYERS))
        return 0;
    if (window && window < d->positions && a->windows == NO_LAYERS)
        npu_field_refuse(f, NPU_ERR_UNSUPPORTED, KEY, npu_field(f, KEY),
                         "null, since llama does not implement windows, as mistral does");
    return window < d->positions ? window : 0;
}

static void read_windows(npu_llama_layer *layers, const npu_llama *d, npu_fields *f,
                         const architecture *a)
{
    int64_t window = read_window(d, f, a);
    int64_t turn = npu_field_count(f, "max_window_layers", 28, 0, INT32_MAX);
    const cJSON *types = npu_field_list(f, "layer_types", d->layer_count);
    const cJSON *type = types ? types->child : NULL;
    for (int64_t i = 0; i < d->layer_count; i++) {
        bool slides = a->windows == ALL_LAYERS || (a->windows == LATER_LAYERS && i >= turn) ||
                      (a->windows == EVEN_LAYERS && i % 2 == 0) ||
                      (a->windows == EARLY_EVEN_LAYERS && i % 2 == 0 && i < turn);
        layers[i].window = slides ? window : 0;
        if (!type)
            continue;
        const char *name = cJSON_IsString(type) ? type->valuestring : "";
        slides = strcmp(name, "sliding_attention") == 0;
        if (!slides && strcmp(name, "full_attention") != 0)
            npu_field_refuse(f, NPU_ERR_UNSUPPORTED, "layer_types", type,
                             "full_attention or sliding_attention, which are implemented");
        if (!(a->reads & LAYER_TYPES) && layers[i].window != (slides ? window : 0))
            npu_field_refuse(f, NPU_ERR_UNSUPPORTED, "layer_types", type,
                             "a window in every layer, as 'sliding_window' has it");
        layers[i].window = slides ? window : 0;
        type = type->next;
    }
}

static void read_experts(npu_llama_layer *layers, npu_llama *d, npu_fields *f,
                         const architecture *a)
{
    bool may_be_dense = a->reads & SPARSE_LAYERS;
    d->experts = npu_field_count(f, "num_experts", a->experts, !may_be_dense, MOST_EXPERTS);
    d->experts = npu_field_count(f, "num_local_experts", d->experts, !may_be_dense, MOST_EXPERTS);
    d->chosen_experts =
        npu_field_count(f, "num_experts_per_tok", a->chosen_experts, 1, MOST_EXPERTS);
    if (d->experts && d->chosen_experts > d->experts)
        npu_throw(f->scope, NPU_ERR_INVALID,
                  "'num_experts_per_tok' is %" PRId64 ", but there are only %" PRId64 " experts",
                  d->chosen_experts, d->experts);
    d->expert_mlp = a->expert_mlp ? size_field(f, "moe_intermediate_size", a->expert_mlp) : d->mlp;
    if (a->reads & SHARED_EXPERT)
        d->shared_mlp =
            npu_field_count(f, "shared_expert_intermediate_size", 5632, 0, MOST_CHANNELS);
    int64_t step = may_be_dense ? size_field(f, "decoder_sparse_step", 1) : 1;
    for (int64_t i = 0; i < d->layer_count; i++)
        layers[i].has_experts = d->experts && (i + 1) % step == 0;
    const cJSON *dense, *list = may_be_dense ? npu_field_list(f, "mlp_only_layers", -1) : NULL;
    cJSON_ArrayForEach(dense, list)
    {
        if (!npu_json_is_count(dense, 0, INT32_MAX))
            npu_field_refuse(f, NPU_ERR_INVALID, "mlp_only_layers", dense, "layers' numbers");
        if (dense->valueint < d->layer_count)
            layers[dense->valueint].has_experts = false;
    }
    int64_t in_all = 0;
    for (int64_t i = 0; i < d->layer_count; i++) {
        if (layers[i].has_experts)
            in_all += d->experts;
        else
            d->mlp = size_field(f, "intermediate_size", NPU_REQUIRED);
    }
    if (in_all > MOST_EXPERTS_IN_ALL)
        npu_throw(f->scope, NPU_ERR_UNSUPPORTED,
                  "its layers have %" PRId64 " experts in all; the limit is %d", in_all,
                  MOST_EXPERTS_IN_ALL);
}

npu_llama npu_config_llama(npu_scope *scope, const cJSON *config)
{
    npu_fields f = npu_fields_of(scope, config);
    const architecture *a = find_architecture(&f);
    check_class(&f, a);
    refuse_quantized(&f);
    npu_llama d = {.traits = a->traits, .weight_type = read_weight_type(&f)};
    read_sizes(&d, &f, a);
    read_traits(&d, &f, a);
    npu_rotary_read(&d, &f, a->model_type, a->rotary_base);
    read_arithmetic(&d, &f, a);
    npu_llama_layer *layers = NPU_NEW(scope, npu_llama_layer, (size_t)d.layer_count);
    read_windows(layers, &d, &f, a);
    if (a->reads & EXPERTS)
        read_experts(layers, &d, &f, a);
    d.layers = layers;
    npu_fields_refuse_rest(&f, a->model_type, HARMLESS);
    return d;
}

const char *npu_config_end_tokens(npu_scope *scope, const cJSON *config)
{
    npu_fields f = npu_fields_of(scope, config);
    const cJSON *ids = npu_field(&f, "eos_token_id");
    bool is_list = cJSON_IsArray(ids);
    npu_text text = {.scope = scope};
    for (const cJSON *id = is_list ? ids->child : ids; id; id = is_list ? id->next : NULL) {
        if (!npu_json_is_count(id, INT32_MIN, INT32_MAX))
            npu_field_refuse(&f, NPU_ERR_INVALID, "eos_token_id", id,
                             "a token, or an array of them");
        if (id->valueint >= 0)
            npu_text_printf(&text, "%s%d", text.size ? "," : "", id->valueint);
    }
    return text.size ? text.data : NULL;
}
