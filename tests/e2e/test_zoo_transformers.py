"""The zoo's transformers: small ones against ONNX Runtime, and the figures of the full ones."""

import numpy as np
import onnx
import pytest

from support import run_onnxruntime

SMALL = [
    "vit-b16:layers=3:hidden=96:heads=3:mlp=192:image=96",
    "bert-base:layers=3,hidden=96,heads=3,mlp=192,vocab=500,tokens=40",
    "llama-decode:layers=3:hidden=128:heads=4:kv_heads=2:mlp=352:vocab=500:context=100",
]


def inputs_of(model, seed, batch=1):
    random = np.random.default_rng(seed)

    def draw(tensor):
        shape = [dim.dim_value or batch for dim in tensor.shape.dim]
        if tensor.elem_type == onnx.TensorProto.INT64:
            return random.integers(0, 500, shape)
        return random.normal(0, 1, shape).astype(np.float32)

    return [draw(port.type.tensor_type) for port in model.graph.input]


def written(gpnpu, name):
    gpnpu("zoo", name, "-o", "zoo.onnx")
    return onnx.load(gpnpu.folder / "zoo.onnx")


@pytest.mark.parametrize(("product", "batch"), [("QC-U", 1), ("QC-N", 2)])
@pytest.mark.parametrize("name", SMALL)
def test_matches_onnx_runtime(gpnpu, name, product, batch):
    model = written(gpnpu, name)
    inputs = inputs_of(model, 1, batch)
    run = gpnpu.run(f"zoo:{name}", inputs, "--product", product)
    others = run_onnxruntime(model, inputs_of(model, 2, batch))
    for arrays in zip(run.outputs, run_onnxruntime(model, inputs), others, strict=True):
        ours, expected, unrelated = (array.astype(np.float64) for array in arrays)
        assert ours.shape == expected.shape
        assert np.linalg.norm(ours - expected) < 0.1 * np.linalg.norm(expected)
        assert np.linalg.norm(ours - expected) < np.linalg.norm(unrelated - expected) / 3


@pytest.mark.parametrize("name", SMALL)
def test_activations_neither_saturate_nor_die(gpnpu, name):
    model = written(gpnpu, name)
    onnx.checker.check_model(model, full_check=True)
    layers = [node for node in model.graph.node if node.op_type == "QuantizeLinear"]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in layers)
    for node, codes in zip(layers, run_onnxruntime(model, inputs_of(model, 1, 2)), strict=True):
        assert (codes == 127).mean() < 0.03, node.name
        assert codes.std() > 6, node.name


def encoder_macs(tokens):
    return 12 * tokens * 768 * (4 * 768 + 2 * 3072 + 2 * tokens)


@pytest.mark.parametrize(
    ("name", "macs"),
    [("bert-base", encoder_macs(128)), ("vit-b16", encoder_macs(197) + 768 * (196 * 768 + 1000))],
)
def test_encoder_macs(gpnpu, name, macs):
    assert gpnpu.json("run", f"zoo:{name}", "--timing-only")["compile"]["network_macs"] == macs


def test_decode_step_reads_its_cache_once(gpnpu):
    short, long = (
        gpnpu.json("run", f"zoo:llama-decode:layers=2:context={context}", "--timing-only")
        for context in (1024, 3072)
    )
    assert long["name"].startswith("llama-decode-layers2-context3072_")
    more = long["metrics"]["ext_rd_bytes"] - short["metrics"]["ext_rd_bytes"]
    row = 4 * (64 + 4)  # each head's codes, and their scale
    assert more == pytest.approx(2 * 2 * row * 2048, rel=0.02)
    assert long["metrics"]["ext_wr_bytes"] == 32000 * 4 + 2 * 2 * row


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (
            "bert-base:context=5",
            "no size 'context'; it has layers, hidden, heads, mlp, vocab, tokens",
        ),
        ("resnet18:layers=2", "no size 'layers'; it has none"),
        ("llama-decode:context=2k", "context='2k'; expected a whole number from 1 to"),
        ("llama-decode:context", "context=''"),
        ("llama-decode:kv_heads=3", "heads is 16; expected a multiple of kv_heads, which is 3"),
        ("llama-decode-1b:layers=64", "an ONNX file holds at most 2GB"),
    ],
)
def test_bad_sizes_are_refused(gpnpu, name, message):
    assert message in gpnpu("zoo", name, "-o", "zoo.onnx", status=2).stderr
