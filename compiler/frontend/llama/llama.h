/* A language model of the Llama family, in numbers: all that its graph is built from. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_LLAMA_H
#define NPU_COMPILER_FRONTEND_LLAMA_LLAMA_H

#include "base/dtype.h"

typedef enum { NPU_GATE_SILU, NPU_GATE_GELU, NPU_GATE_GELU_TANH, NPU_GATE_RELU } npu_gate;

/* Where an architecture departs from Llama's layers, or from its names for their weights. */
enum {
    NPU_LLAMA_QKV_BIASES = 1,
    NPU_LLAMA_OUTPUT_BIAS = 2,
    NPU_LLAMA_MLP_BIASES = 4,
    NPU_LLAMA_TIED_HEAD = 8,
    NPU_LLAMA_HEAD_NORMS = 16,     /* of each head's query and key */
    NPU_LLAMA_JOINED_WEIGHTS = 32, /* qkv_proj and gate_up_proj */
    /* Scaled embeddings, a norm after each branch too, and norms' weights that count from 1. */
    NPU_LLAMA_GEMMA = 64,
    NPU_LLAMA_NUMBERED_EXPERTS = 128, /* w1, w2 and w3, in block_sparse_moe */
    NPU_LLAMA_SHARES_SUM_TO_1 = 256,  /* those of the chosen experts */
};

typedef struct {
    int64_t pairs;            /* of a head's channels that turn */
    const float *frequencies; /* radians a position, for each pair */
    float gain;               /* of the cosines and sines */
    /* LongRoPE has other frequencies for sequences of more than `short_positions`; else NULL. */
    const float *long_frequencies;
    int64_t short_positions;
} npu_rotary;

typedef struct {
    int64_t window; /* keys that a query sees, its own among them; 0 for all */
    bool has_experts;
} npu_llama_layer;

typedef struct {
    int64_t layer_count, hidden, heads, kv_heads, head_width, mlp, vocabulary, positions;
    const npu_llama_layer *layers;
    unsigned traits;
    npu_gate gate;
    npu_rotary rotary;
    double epsilon, score_scale;
    double score_cap, logit_cap; /* 0 for none */
    int64_t experts, chosen_experts, expert_mlp;
    int64_t shared_mlp;        /* of an expert that every token has; 0 for none */
    npu_dtype weight_type;     /* of seeded weights; int8 also quantizes all products */
    double attended_deviation; /* in int8, of what an attention gives */
} npu_llama;

#endif
