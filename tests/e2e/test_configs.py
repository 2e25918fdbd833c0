"""A Hugging Face config.json as a model, against transformers' results."""

import json
import os

import numpy as np
import pytest

import llamas
from gpnpu import ChimeraJob

STEP = ("--shape", "sequence_length=1", "--shape", "past_sequence_length=16")


def assert_logits(actual, expected):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() < 1e-4 * np.abs(expected).max()


def prefill(gpnpu, model, name, *options):
    return gpnpu.run(model, llamas.prefill_inputs(llamas.config_of(name)), *options)


def refusal(gpnpu, model, status=2):
    return gpnpu("run", model, *STEP, "--no-db", status=status).stderr


@pytest.mark.parametrize("name", llamas.CASES)
def test_logits_are_those_of_transformers(gpnpu, tmp_path, name):
    """A prefill of all but the last token, and then a step on the cache that it gave."""
    folder = llamas.save(name, tmp_path / name)
    *first, last = llamas.PROMPT
    logits, *caches = gpnpu.run(
        folder, llamas.prefill_inputs(llamas.config_of(name), [first])
    ).outputs
    step = gpnpu.run(
        folder / "config.json", [[[last]], [[len(first)]], *caches], "--product", "QC-N"
    )
    assert_logits(np.concatenate([logits[0], step.outputs[0][0]]), llamas.expected(name)[0])
    assert step.report["name"].startswith(f"{name}_")


def test_batch_on_several_cores(gpnpu, tmp_path):
    folder = llamas.save("mixtral", tmp_path / "model")
    inputs = llamas.prefill_inputs(
        llamas.config_of("mixtral"), [llamas.PROMPT[::-1], llamas.PROMPT]
    )
    logits = gpnpu.run(folder, inputs, "--num-cores", "2").outputs[0]
    assert_logits(logits[1], llamas.expected("mixtral")[0])


def test_shards_behind_the_links_of_the_hub_cache(gpnpu, tmp_path):
    repository = tmp_path / "models--owner--Tiny-1.5B"
    blobs = llamas.save("qwen3", repository / "blobs", shards=3)
    snapshot = repository / "snapshots" / "0123abcd"
    snapshot.mkdir(parents=True)
    for number, file in enumerate(list(blobs.iterdir())):
        file.rename(blobs / f"{number:08x}")
        (snapshot / file.name).symlink_to(f"../../blobs/{number:08x}")
    run = prefill(gpnpu, f"{snapshot}/", "qwen3")
    assert_logits(run.outputs[0][0], llamas.expected("qwen3")[0])
    assert run.report["name"].startswith("Tiny-1.5B_")
    assert "are those of" in str(run.report)


def test_experts_stacked_as_version_5_holds_them(gpnpu, tmp_path):
    config = llamas.config_of("mixtral")
    weights = llamas.weights_of(config)
    for layer in range(2):
        old, new = (f"model.layers.{layer}.{name}" for name in ("block_sparse_moe", "mlp"))
        w1, w2, w3 = (
            np.stack([weights.pop(f"{old}.experts.{e}.w{n}.weight") for e in range(4)])
            for n in (1, 2, 3)
        )
        weights[f"{new}.experts.gate_up_proj"] = np.concatenate([w1, w3], 1)
        weights[f"{new}.experts.down_proj"] = w2
        weights[f"{new}.gate.weight"] = weights.pop(f"{old}.gate.weight")
    (tmp_path / "model.safetensors").write_bytes(llamas.safetensors_bytes(weights))
    logits = prefill(gpnpu, llamas.save_config(tmp_path, config), "mixtral").outputs[0]
    assert_logits(logits[0], llamas.expected("mixtral")[0])


@pytest.mark.parametrize("name", ["llama", "gemma2", "qwen2_moe"])
def test_seeded_weights_keep_the_scale_and_are_named(gpnpu, tmp_path, name):
    changes = {"num_hidden_layers": 12, "final_logit_softcapping": None}
    folder = llamas.save_config(tmp_path / "model", llamas.config_of(name, **changes))
    (folder / "training_args.bin").touch()
    inputs = llamas.prefill_inputs(llamas.config_of(name, **changes))
    run = gpnpu.run(folder, inputs)
    assert all(0.5 < output.std() < 2 for output in run.outputs)
    assert "are seeded" in str(run.report)
    np.testing.assert_array_equal(gpnpu.run(folder, inputs).outputs[0], run.outputs[0])


@pytest.mark.parametrize(
    ("file", "contents", "message"),
    [
        ("pytorch_model.bin", "", "pytorch_model.bin', which is not read; load the model in"),
        ("model-Q4_K_M.gguf", "", "model-Q4_K_M.gguf', which is not read"),
        ("model.onnx", "", "give that file as the model"),
        ("consolidated.safetensors", "", "name them model.safetensors"),
        ("model.safetensors", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("model.safetensors.index.json", '{"weight_map": {"a": "one"}}', "/one' are missing"),
    ],
)
def test_unread_weights_are_not_silently_replaced(gpnpu, tmp_path, file, contents, message):
    folder = llamas.save_config(tmp_path / "model", llamas.config_of("llama"))
    (folder / file).write_text(contents)
    assert message in refusal(gpnpu, folder)
    assert "are seeded" in gpnpu("run", folder, *STEP, "--random-weights").stderr


def test_a_named_config_may_lie_among_other_models(gpnpu, tmp_path):
    (tmp_path / "tiny.json").write_text(json.dumps(llamas.config_of("llama")))
    (tmp_path / "detector.onnx").touch()
    assert "are seeded" in gpnpu("run", "tiny.json", *STEP).stderr
    (tmp_path / "tiny-Q4_K_M.gguf").touch()
    assert "tiny-Q4_K_M.gguf', which is not read" in refusal(gpnpu, tmp_path / "tiny.json")


def edited(change):
    """Gives what rewrites a file with that change to its header."""

    def rewrite(file):
        end = 8 + int.from_bytes(file[:8], "little")
        header = json.loads(file[8:end])
        change(header, header["model.norm.weight"])
        return llamas.with_header(header, file[end:])

    return rewrite


def moved(entry, distance):
    entry["data_offsets"] = [offset + distance for offset in entry["data_offsets"]]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: b"", "not a safetensors file: it is empty"),
        (lambda file: b"<html>Not found</html>", "not a safetensors file"),
        (lambda file: file[:100], "it is truncated: its header takes"),
        (lambda file: file[:-1], "it is truncated: tensor 'model.norm.weight' ends at byte"),
        (lambda file: file + bytes(4), "its last 4 bytes belong to no tensor"),
        (lambda file: file.replace(b":", b";", 1), "its header is damaged"),
        (edited(lambda _, entry: entry.pop("dtype")), "'model.norm.weight' has no 'dtype'"),
        (edited(lambda _, entry: entry.update(shape=[-64])), "has no 'shape'"),
        (edited(lambda _, entry: entry.update(shape=[65])), "not the size of BF16 65"),
        (edited(lambda _, entry: entry.update(shape=[2**40] * 2)), "not the size of BF16"),
        (edited(lambda _, entry: entry.update(shape=[2, 32])), "but the config makes it 64"),
        (edited(lambda _, entry: entry.update(dtype="I16")), "is I16; expected F32, F16 or BF16"),
        (edited(lambda _, entry: entry["data_offsets"].reverse()), "has no 'data_offsets'"),
        (edited(lambda _, entry: moved(entry, -2)), "'model.norm.weight' overlaps tensor"),
        (
            edited(lambda header, _: header.update(other=header.pop("model.norm.weight"))),
            "has no tensor 'model.norm.weight'",
        ),
    ],
)
def test_damaged_weights_are_refused(gpnpu, tmp_path, damage, message):
    file = llamas.save("llama", tmp_path / "model") / "model.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    error = refusal(gpnpu, file.parent)
    assert message in error
    assert "model.safetensors" in error


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "the model_type 'gpt2' is not implemented, only llama, mistral"),
        (
            {"model_type": "mixtral", "architectures": None}
            | {"num_hidden_layers": 129, "num_local_experts": 1024},
            "132096 experts in all; the limit is 131072",
        ),
        ({"model_type": None}, "it has no 'model_type'"),
        ({"architectures": ["LlamaForTokenClassification"]}, "'LlamaForTokenClassification'"),
        ({"quantization_config": {"bits": 4}}, "'quantization_config' is not implemented"),
        ({"attention_sinks": True}, "the field 'attention_sinks' is not implemented for llama"),
        ({"rope_interleaved": True}, "the field 'rope_interleaved'"),
        ({"sliding_window": 8}, "'sliding_window' is 8"),
        ({"partial_rotary_factor": 0.5}, "'partial_rotary_factor' is 0.5"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "'rope_scaling.type' is 'dynamic'"),
        ({"rope_parameters": {"mrope_section": [1]}}, "'rope_parameters.mrope_section'"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "'rope_scaling.factor' is missing"),
        ({"layer_types": ["full_attention", "linear_attention"]}, "holds 'linear_attention'"),
        ({"layer_types": ["full_attention"]}, "'layer_types' has 1 items; expected 2"),
        ({"hidden_act": "xielu"}, "'hidden_act' is 'xielu'"),
        ({"torch_dtype": "int8"}, "'torch_dtype' is 'int8'"),
        ({"hidden_size": None}, "'hidden_size' is missing"),
        ({"vocab_size": 9.5}, "'vocab_size' is 9.5; expected a whole number from 1 to"),
        ({"num_key_value_heads": 3}, "expected a multiple of 'num_key_value_heads'"),
        ({"head_dim": 7}, "7 channels to rotate"),
        ({"eos_token_id": ["</s>"]}, "'eos_token_id' holds '</s>'"),
    ],
)
def test_fields_are_refused_by_name(gpnpu, tmp_path, changes, message):
    folder = llamas.save_config(tmp_path / "model", llamas.config_of("llama") | changes)
    assert message in refusal(gpnpu, folder)


def test_harmless_fields_change_nothing(gpnpu, tmp_path):
    harmless = {
        "_name_or_path": "somewhere",
        "auto_map": {"AutoConfig": "configuration.Config"},
        "attention_dropout": 0.1,
        "eos_token_id": [2, 7],
        "initializer_range": 0.02,
        "is_llama_config": True,
        "pretraining_tp": 2,
        "quantization_config": None,
        "rope_interleaved": False,
        "rope_scaling": None,
        "sliding_window": 8,
        "use_sliding_window": False,
        "transformers.js_config": {"kv_cache_dtype": "float16"},
        "transformers_version": "4.42.3",
        "unsloth_fixed": True,
        "use_cache": True,
    }
    logits = prefill(gpnpu, llamas.save("llama", tmp_path / "m", **harmless), "llama").outputs[0]
    assert_logits(logits[0], llamas.expected("llama")[0])


def test_numbers_may_be_in_quotes(gpnpu, tmp_path):
    folder = llamas.save("mistral", tmp_path / "model")
    llamas.save_config(folder, llamas.config_of("mistral", rope_theta="300.0", sliding_window="5"))
    assert_logits(prefill(gpnpu, folder, "mistral").outputs[0][0], llamas.expected("mistral")[0])


def test_its_files_are_not_overwritten(gpnpu, tmp_path):
    folder = llamas.save("llama", tmp_path / "model", shards=2)
    (folder / "generation_config.json").write_text("{}")
    for file in list(folder.iterdir()):
        before = file.read_bytes()
        gpnpu("compile", folder, *STEP, "-o", file, status=2)
        assert file.read_bytes() == before


def test_other_weights_are_another_model(gpnpu, tmp_path):
    file = llamas.save("llama", tmp_path / "model") / "model.safetensors"

    def model_hash():
        os.utime(file, ns=(0, 0))
        return gpnpu.json("run", file.parent, *STEP, "--timing-only")["model_hash"]

    first = model_hash()
    assert model_hash() == first
    file.write_bytes(file.read_bytes()[:-1000] + bytes(1000))
    assert model_hash() != first


@pytest.mark.parametrize("words", ["analyze", "validate", "sweep --ocm-size 1MB,2MB"])
def test_other_commands_take_it(gpnpu, tmp_path, words):
    name, *options = words.split()
    gpnpu(name, llamas.save("qwen2", tmp_path / "model"), *STEP, *options)


def test_python_job_and_its_onnx_form(tmp_path):
    inputs = llamas.prefill_inputs(llamas.config_of("llama3"))
    job = ChimeraJob(llamas.save("llama3", tmp_path / "model"), precision="fp32")
    for outputs in job.run_inference_harness(inputs), job.run_onnx_inf_session(inputs):
        assert_logits(outputs["logits"][0], llamas.expected("llama3")[0])
