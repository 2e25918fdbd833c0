"""Tiny seeded checkpoints of the Llama family, as transformers saves them.

`save(name, folder)` writes one, and `expected(name)` gives what transformers makes of it in
float32. scripts/llama_references.py writes those results again. This module needs only numpy.
"""

import json
import zlib
from pathlib import Path

import numpy as np

REFERENCES = Path(__file__).with_name("llama_references.npz")
PROMPT = [5, 77, 13, 90, 41, 8, 66, 23, 3, 59, 31]
NEW_TOKENS = 12

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 96,
    "max_position_embeddings": 64,
    "pad_token_id": None,
    "eos_token_id": None,
}
LONGROPE = {
    "short_factor": [1 + 0.1 * i for i in range(6)],
    "long_factor": [1 + 1.5 * i for i in range(6)],
}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 32}

# Those with rope_parameters are as version 5 of transformers writes them.
CASES = {
    "llama": {"model_type": "llama", "torch_dtype": "bfloat16", "tie_word_embeddings": True},
    "llama-biases": {
        "model_type": "llama",
        "attention_bias": True,
        "mlp_bias": True,
        "head_dim": 32,
        "hidden_act": "gelu",
        "rope_scaling": {"type": "linear", "factor": 4.0},
    },
    "llama3": {
        "model_type": "llama",
        "dtype": "float16",
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 500.0,
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 32,
        },
    },
    "mistral": {"model_type": "mistral", "sliding_window": 5, "rope_theta": 300.0},
    "qwen2": {
        "model_type": "qwen2",
        "torch_dtype": "bfloat16",
        "use_sliding_window": True,
        "sliding_window": 4,
        "max_window_layers": 1,
        "rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16},
    },
    "qwen3": {
        "model_type": "qwen3",
        "dtype": "bfloat16",
        "head_dim": 32,
        "use_sliding_window": True,
        "sliding_window": 6,
        "layer_types": ["sliding_attention", "full_attention"],
        "rope_parameters": {
            "rope_type": "yarn",
            "rope_theta": 100.0,
            "factor": 2.0,
            "original_max_position_embeddings": 32,
            "beta_fast": 4.0,
            "mscale": 2.0,
            "mscale_all_dim": 0.5,
            "truncate": False,
        },
    },
    "phi3-short": {
        "model_type": "phi3",
        "partial_rotary_factor": 0.75,
        "original_max_position_embeddings": 32,
        "rope_scaling": {"type": "longrope", **LONGROPE},
    },
    "phi3-long": {
        "model_type": "phi3",
        "dtype": "bfloat16",
        "sliding_window": 7,
        "original_max_position_embeddings": 8,
        "rope_parameters": {
            "rope_type": "longrope",
            "rope_theta": 1000.0,
            "partial_rotary_factor": 0.75,
            **LONGROPE,
        },
    },
    "gemma2": {
        "model_type": "gemma2",
        "torch_dtype": "bfloat16",
        "tie_word_embeddings": True,
        "head_dim": 32,
        "query_pre_attn_scalar": 12,
        "sliding_window": 4,
        "attn_logit_softcapping": 2.0,
        "final_logit_softcapping": 0.25,
    },
    "mixtral": {
        "model_type": "mixtral",
        "torch_dtype": "bfloat16",
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
    },
    "qwen2_moe": {
        "model_type": "qwen2_moe",
        **EXPERTS,
        "shared_expert_intermediate_size": 128,
        "mlp_only_layers": [0],
    },
    "qwen3_moe": {
        "model_type": "qwen3_moe",
        "torch_dtype": "float16",
        **EXPERTS,
        "num_hidden_layers": 4,
        "decoder_sparse_step": 2,
        "norm_topk_prob": True,
    },
}


def config_of(name, **changes):
    config = {**SIZES, **CASES[name], **changes}
    architecture = config["model_type"].title().replace("_", "") + "ForCausalLM"
    return {"architectures": [architecture], **config}


def _mlp_shapes(c, width, names=("gate_proj", "up_proj", "down_proj")):
    hidden = c["hidden_size"]
    return dict(zip(names, [(width, hidden), (width, hidden), (hidden, width)], strict=True))


def _inside(module, shapes):
    return {f"{module}.{name}": shape for name, shape in shapes.items()}


def _feed_forward_shapes(c, layer):
    hidden, width = c["hidden_size"], c["intermediate_size"]
    if c["model_type"] == "phi3":
        return {"mlp.gate_up_proj": (2 * width, hidden), "mlp.down_proj": (hidden, width)}
    experts = c.get("num_local_experts", c.get("num_experts"))
    is_dense = layer in c.get("mlp_only_layers", []) or (layer + 1) % c.get(
        "decoder_sparse_step", 1
    )
    if not experts or is_dense:
        return _inside("mlp", _mlp_shapes(c, width))
    is_mixtral = c["model_type"] == "mixtral"
    shapes = {"gate": (experts, hidden)}
    for expert in range(experts):
        own = (
            _mlp_shapes(c, width, ("w1", "w3", "w2"))
            if is_mixtral
            else _mlp_shapes(c, c["moe_intermediate_size"])
        )
        shapes |= _inside(f"experts.{expert}", own)
    if "shared_expert_intermediate_size" in c:
        shapes |= _inside("shared_expert", _mlp_shapes(c, c["shared_expert_intermediate_size"]))
        shapes["shared_expert_gate"] = (1, hidden)
    return _inside("block_sparse_moe" if is_mixtral else "mlp", shapes)


def head_width(c):
    return c.get("head_dim", c["hidden_size"] // c["num_attention_heads"])


def _layer_shapes(c, layer):
    kind, hidden, width = c["model_type"], c["hidden_size"], head_width(c)
    q, kv = c["num_attention_heads"] * width, c["num_key_value_heads"] * width
    attention = {"q_proj": (q, hidden), "k_proj": (kv, hidden), "v_proj": (kv, hidden)}
    biased = list(attention) if kind.startswith("qwen2") else []
    if kind == "phi3":
        attention = {"qkv_proj": (q + 2 * kv, hidden)}
    attention["o_proj"] = (hidden, q)
    biased = [f"self_attn.{name}" for name in (attention if c.get("attention_bias") else biased)]
    if kind.startswith("qwen3"):
        attention |= {"q_norm": (width,), "k_norm": (width,)}
    norms = ["input", "post_attention"]
    norms += ["pre_feedforward", "post_feedforward"] if kind == "gemma2" else []
    mlp = _feed_forward_shapes(c, layer)
    biased += list(mlp) if c.get("mlp_bias") else []
    modules = _inside("self_attn", attention) | mlp | {f"{n}_layernorm": (hidden,) for n in norms}
    return {f"{name}.weight": shape for name, shape in modules.items()} | {
        f"{name}.bias": modules[name][:1] for name in biased
    }


def weights_of(config):
    """By name, in float32. Each element is exact in float16 and in bfloat16."""
    table = (config["vocab_size"], config["hidden_size"])
    shapes = {"model.embed_tokens.weight": table, "model.norm.weight": table[1:]}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = table
    for layer in range(config["num_hidden_layers"]):
        shapes |= _inside(f"model.layers.{layer}", _layer_shapes(config, layer))

    def draw(name, shape):
        codes = np.random.RandomState(zlib.crc32(name.encode())).randint(-127, 128, shape)
        if "norm" in name and config["model_type"] != "gemma2":
            return 1 + codes // 4 / 64
        # A large tied table would only ever repeat the last token.
        is_tied = "embed" in name and config.get("tie_word_embeddings")
        return codes / (8192 if is_tied else 512)

    return {name: draw(name, shape).astype(np.float32) for name, shape in shapes.items()}


def safetensors_bytes(tensors, dtype="float32"):
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, array in sorted(tensors.items()):
        stored = array.view(np.uint16)[..., 1::2] if dtype == "bfloat16" else array.astype(dtype)
        header[name] = {
            "dtype": {"float32": "F32", "float16": "F16", "bfloat16": "BF16"}[dtype],
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + stored.nbytes],
        }
        data += stored.tobytes()
    return with_header(header, data)


def with_header(header, data):
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + data


def save_config(folder, config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    return folder


def save(name, folder, shards=1, **changes):
    """Gives the folder. `changes` replace fields of the config."""
    config = config_of(name, **changes)
    save_config(folder, config)
    weights = weights_of(config)
    dtype = config.get("dtype", config.get("torch_dtype", "float32"))
    if shards == 1:
        (folder / "model.safetensors").write_bytes(safetensors_bytes(weights, dtype))
        return folder
    files = {
        tensor: f"model-{index % shards + 1:05}-of-{shards:05}.safetensors"
        for index, tensor in enumerate(weights)
    }
    for file in set(files.values()):
        own = {tensor: array for tensor, array in weights.items() if files[tensor] == file}
        (folder / file).write_bytes(safetensors_bytes(own, dtype))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return folder


def prefill_inputs(config, ids=(PROMPT,)):
    """The inputs of a plain run from an empty cache, in the graph's order."""
    ids = np.array(ids)
    shape = (len(ids), config["num_key_value_heads"], 0, head_width(config))
    caches = [np.zeros(shape, np.float32)] * (2 * config["num_hidden_layers"])
    return [ids, np.broadcast_to(np.arange(ids.shape[1]), ids.shape).copy(), *caches]


def expected(name):
    """The logits at each position of PROMPT, and the NEW_TOKENS greedy tokens after it."""
    with np.load(REFERENCES) as references:
        return references[f"{name}.logits"], references[f"{name}.tokens"].tolist()
