#!/usr/bin/env python3
"""Writes tests/fixtures/exports.tar.xz: tiny seeded transformers, as the real exporters spell them.

It needs `pip install torch 'transformers==4.57.*' optimum-onnx onnxscript`, so it is no part of
CI. Its argument is a second Python, which has onnxruntime-genai and transformers 5.
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import tokenizers
import torch
import transformers as hf
from optimum.exporters.onnx import model_patcher, onnx_export_from_model

ARCHIVE = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "exports.tar.xz"
LAYERS = 2
SIZES: dict[str, Any] = {
    "vocab_size": 48,
    "hidden_size": 16,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "initializer_range": 0.4,
}
LLAMA = SIZES | {"intermediate_size": 8, "num_key_value_heads": 2, "pad_token_id": 0}
WIDE = LLAMA | {"hidden_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
GENAI = WIDE | {"intermediate_size": 32, "max_position_embeddings": 64}
CONFIGS = {
    "llama": hf.LlamaConfig(**LLAMA),
    "mistral": hf.MistralConfig(**LLAMA, sliding_window=5),
    "qwen3": hf.Qwen3Config(**LLAMA, head_dim=4),
    "phi3": hf.Phi3Config(**LLAMA),
    "gemma2": hf.Gemma2Config(
        **LLAMA, head_dim=4, sliding_window=5, query_pre_attn_scalar=4, attn_logit_softcapping=2.0
    ),
    "gpt2": hf.GPT2Config(**SIZES, n_positions=64, n_inner=8),
    "opt": hf.OPTConfig(**SIZES, ffn_dim=8, max_position_embeddings=64, init_std=0.4),
    "bloom": hf.BloomConfig(**SIZES),
    "bert": hf.BertConfig(**SIZES, intermediate_size=8, max_position_embeddings=16),
    "vit": hf.ViTConfig(**SIZES, intermediate_size=8, image_size=16, patch_size=4),
    "t5": hf.T5Config(48, 16, 4, 8, 1, num_heads=4, decoder_start_token_id=0),
    "whisper": hf.WhisperConfig(
        48, 80, 1, 4, 1, 4, 8, 8, d_model=16, max_target_positions=64, pad_token_id=0, init_std=0.3
    ),
    "wide_llama": hf.LlamaConfig(**GENAI),
    "wide_gemma2": hf.Gemma2Config(
        **GENAI, head_dim=16, sliding_window=5, query_pre_attn_scalar=16, attn_logit_softcapping=2.0
    ),
}
DECODER = (hf.AutoModelForCausalLM, "text-generation-with-past", "model.onnx")
ENCODER = (hf.AutoModel, "feature-extraction", "model.onnx")
MERGED = "decoder_model_merged.onnx"
BY_OPTIMUM = [
    ("llama", "sdpa", DECODER),
    ("mistral", "sdpa", DECODER),
    ("qwen3", "sdpa", DECODER),
    ("phi3", "sdpa", DECODER),
    ("gemma2", "eager", DECODER),
    ("gpt2", "eager", DECODER),
    ("opt", "eager", DECODER),
    ("bloom", "eager", DECODER),
    ("bert", "sdpa", ENCODER),
    ("vit", "eager", ENCODER),
    ("t5", "eager", (hf.AutoModelForSeq2SeqLM, "text2text-generation-with-past", MERGED)),
    (
        "whisper",
        "sdpa",
        (hf.AutoModelForSpeechSeq2Seq, "automatic-speech-recognition-with-past", MERGED),
    ),
]
# The exporter, the model, its attention, its inputs besides tokens and cache, and the opset.
BY_TORCH = [
    ("script", "llama", "sdpa", [], 17),
    ("script", "gpt2", "eager", [], 17),
    ("script", "mistral", "eager", ["attention_mask", "cache_position"], 17),
    ("dynamo", "mistral", "sdpa", ["attention_mask"], 18),
    ("dynamo", "gemma2", "eager", ["attention_mask", "position_ids"], 18),
    ("dynamo", "llama", "sdpa", ["attention_mask", "position_ids"], 23),
]
BY_GENAI = [("llama", "int4"), ("gemma2", "fp32")]


def seeded(name: str, attention: str, kind: Any = hf.AutoModelForCausalLM) -> Any:
    torch.manual_seed(0)
    return kind.from_config(CONFIGS[name], attn_implementation=attention).eval()


class WithTensors(torch.nn.Module):  # type: ignore[misc]
    """A decoder whose cache is a list of tensors, as torch.onnx needs it."""

    def __init__(self, model: Any, extras: list[str]) -> None:
        super().__init__()
        self.model, self.extras = model, extras

    def forward(self, ids: Any, extras: list[Any], past: list[Any]) -> tuple[Any, ...]:
        cache = hf.DynamicCache()
        for layer in range(LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        named = dict(zip(self.extras, extras, strict=True))
        logits = self.model(input_ids=ids, past_key_values=cache, use_cache=True, **named).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def export_by_torch(model: Any, extras: list[str], opset: int, dynamo: bool, path: Path) -> None:
    examples = {
        "attention_mask": (torch.ones(2, 10, dtype=torch.long), {0: "batch", 1: "total"}),
        "position_ids": (torch.arange(7, 10).repeat(2, 1), {0: "batch", 1: "new"}),
        "cache_position": (torch.arange(7, 10), {0: "new"}),
    }
    heads = getattr(model.config, "num_key_value_heads", 4)
    past = [torch.randn(2, heads, 7, 4) for _ in range(2 * LAYERS)]
    names = ["input_ids", *extras, *(f"past_{i}" for i in range(len(past)))]
    axes = [{0: "batch", 1: "new"}, *(examples[name][1] for name in extras)]
    axes += [{0: "batch", 2: "past"}] * len(past)
    dims = [dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in axes]
    shapes: dict[str, Any] = {"dynamic_axes": dict(zip(names, axes, strict=True))}
    if dynamo:
        shapes = {"dynamic_shapes": (dims[0], dims[1 : -len(past)], dims[-len(past) :])}
    inputs = (torch.ones(2, 3, dtype=torch.long), [examples[name][0] for name in extras], past)
    module = WithTensors(model, extras).eval()
    torch.onnx.export(
        module, inputs, path, input_names=names, opset_version=opset, dynamo=dynamo, **shapes
    )


def exports(folder: Path, genai_python: str) -> Iterator[tuple[str, Path]]:
    for name, attention, (kind, task, file) in BY_OPTIMUM:
        onnx_export_from_model(
            seeded(name, attention, kind), folder / name, task=task, do_validation=False
        )
        yield f"optimum_{name}", folder / name / file
    # TorchScript cannot trace the masks that transformers makes with vmap.
    masks = hf.masking_utils.ALL_MASK_ATTENTION_FUNCTIONS
    masks.register("sdpa", model_patcher.sdpa_mask_without_vmap)
    masks.register("eager", model_patcher.eager_mask_without_vmap)
    for exporter, name, attention, extras, opset in BY_TORCH:
        path = folder / f"{exporter}_{name}.onnx"
        export_by_torch(seeded(name, attention), extras, opset, exporter == "dynamo", path)
        yield path.stem, path
    for name, precision in BY_GENAI:
        source, target = folder / f"wide_{name}", folder / f"genai_{name}"
        seeded(source.name, "eager").save_pretrained(source)
        vocabulary = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0}, []))
        hf.PreTrainedTokenizerFast(tokenizer_object=vocabulary).save_pretrained(source)
        builder = [genai_python, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
        words = ["-i", str(source), "-o", str(target), "-p", precision, "-c", str(folder / "cache")]
        subprocess.run([*builder, *words], check=True)
        yield target.name, target / "model.onnx"


def without_remarks(graph: Any) -> None:
    """They hold the exporting machine's paths, and are most of the file."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                without_remarks(attribute.g)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(ARCHIVE, "w:xz") as archive:
        for name, path in exports(Path(folder), sys.argv[1]):
            model = onnx.load(path)
            without_remarks(model.graph)
            contents = model.SerializeToString()
            entry = tarfile.TarInfo(f"{name}.onnx")
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))


if __name__ == "__main__":
    main()
