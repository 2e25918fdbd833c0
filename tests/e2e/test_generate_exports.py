"""gpnpu generate on the files that exporters write, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest

import exports
from support import run_onnxruntime

DECODERS = [
    *(
        f"optimum_{name}"
        for name in ["llama", "mistral", "qwen3", "phi3", "gemma2", "gpt2", "opt", "bloom"]
    ),
    *("script_llama", "script_gpt2", "script_mistral"),
    *("dynamo_llama", "dynamo_mistral", "dynamo_gemma2"),
    *("genai_llama", "genai_gemma2"),
]
PROMPT_TOKENS, NEW_TOKENS = 7, 6


def generate(gpnpu, model, prompts, *options):
    """Gives the report, the tokens and the logits."""
    onnx.save(model, gpnpu.folder / "model.onnx")
    words = [f"--prompt-ids={','.join(map(str, prompt))}" for prompt in prompts]
    words += [f"--new-tokens={NEW_TOKENS}", "-o", "out", *options]
    report = gpnpu.json("generate", "model.onnx", *words)
    return report, *(np.load(gpnpu.folder / f"out/output_{i}.npy") for i in range(2))


def logits_without_a_cache(model, prompts, tokens):
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "sliding_window_cache":  # would need room in the past
            attribute.i = 0
    ids = np.concatenate([prompts, tokens[:, :-1]], axis=1)
    return run_onnxruntime(model, exports.inputs_for(model, ids))[0][:, -NEW_TOKENS:]


@pytest.mark.parametrize(("batch", "options"), [(1, ""), (2, "--prefill-chunk 3 --num-cores 2")])
@pytest.mark.parametrize("name", DECODERS)
def test_each_step_has_the_logits_of_onnx_runtime(gpnpu, name, batch, options):
    model, prompts = exports.load(name), exports.some_tokens(batch, PROMPT_TOKENS)
    _, tokens, logits = generate(gpnpu, exports.nameless(model), prompts, *options.split())
    expected = logits_without_a_cache(model, prompts, tokens)
    assert np.abs(logits - expected).max() < 1e-4 * np.abs(expected).max()
    assert np.array_equal(tokens, expected.argmax(2))


@pytest.mark.parametrize("precision", ["fp16", "w8a16", "w8a8"])
@pytest.mark.parametrize("name", ["optimum_llama", "optimum_gpt2", "dynamo_llama", "genai_gemma2"])
def test_a_narrower_precision_stays_near(gpnpu, name, precision):
    model, prompts = exports.load(name), exports.some_tokens(1, PROMPT_TOKENS)
    report, tokens, logits = generate(gpnpu, model, prompts, "--precision", precision)
    expected = logits_without_a_cache(model, prompts, tokens)
    assert report["precision"] == precision
    assert np.linalg.norm(logits - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("config.json", {"max_position_embeddings": 12}),
        ("genai_config.json", {"context_length": 12}),
    ],
)
def test_the_files_beside_it_give_its_end_and_its_positions(gpnpu, tmp_path, file, settings):
    model, prompts = exports.load("optimum_llama"), exports.some_tokens(1, PROMPT_TOKENS)
    whole = generate(gpnpu, model, prompts)[0]["tokens"]
    settings = {**settings, "vocab_size": exports.VOCABULARY, "eos_token_id": whole[1]}
    (tmp_path / file).write_text(json.dumps({"model": settings} if "genai" in file else settings))
    assert generate(gpnpu, model, prompts)[0]["tokens"] == whole[: whole.index(whole[1]) + 1]
    refusal = gpnpu("generate", "model.onnx", "--prompt-tokens", 13, status=2).stderr
    assert "the model has only 12 positions" in refusal


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("optimum_bert", "no cache ports"),
        ("optimum_whisper", "generation cannot fill input 'encoder_hidden_states'"),
    ],
)
def test_what_is_no_decoder_alone_is_refused(gpnpu, tmp_path, name, cause):
    onnx.save(exports.load(name), tmp_path / "model.onnx")
    assert cause in gpnpu("generate", "model.onnx", "--prompt-ids", 1, status=2).stderr
