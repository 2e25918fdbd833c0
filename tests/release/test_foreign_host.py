"""$GPNPU_FOREIGN, a build for another processor, gives the bits and cycles of the native one."""

import os
from pathlib import Path

import numpy as np
import pytest

from chain_steps import STEPS
from chains import Chain
from small_models import save_convnet
from support import ROOT, SHARED, Gpnpu
from test_random_graphs import random_options

QUANTIZED = ["ad01_qdq", "dscnn_kws_qdq", "microkws_qop", "resnet8_qdq", "vww_mobilenetv1_qdq"]
QUANTIZED += ["shufflenetv2_qop"]
KERNEL = """
kernel void mix(global const float *x, global int *y, global char *z)
{
    size_t i = get_global_id(0);
    y[i] = convert_int_sat_rte(x[i] * 4e9f) / ((int)i - 7) + (int)(exp(x[i]) * 1e6f);
    z[i] = (char)y[i] >> (i & 7);
}
"""


@pytest.fixture
def both(native, tmp_path):
    return native, Gpnpu(Path(os.environ["GPNPU_FOREIGN"]), tmp_path)


def figures(report):
    """Power comes from the host's libm, whose last bit may differ."""
    regions = [(r["name"], r["cycles"], r["breakdown"]) for r in report["regions"]]
    return report["compile"], regions, report["metrics"]


def assert_same_figures(ours, theirs):
    *counts, metrics = figures(theirs)
    assert figures(ours) == (*counts, pytest.approx(metrics, rel=1e-12, abs=0))
    assert ours["metrics"]["cycles"] == metrics["cycles"] > 0


def assert_same_run(both, model, inputs=(), *options):
    ours, theirs = (gpnpu.run(model, inputs, *options) for gpnpu in both)
    assert_same_figures(ours.report, theirs.report)
    assert ours.outputs
    for first, second in zip(ours.outputs, theirs.outputs, strict=True):
        np.testing.assert_array_equal(first, second, strict=True)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv2"])
def test_a_zoo_model(both, name):
    assert_same_run(both, f"zoo:{name}")


@pytest.mark.parametrize("name", QUANTIZED)
def test_a_trained_quantized_model(both, name):
    folder = SHARED / "models" / name
    if not folder.is_dir():
        pytest.skip(f"there is no {folder}; set GPNPU_SHARED")
    assert_same_run(both, folder / "model.onnx", (), "-i", folder / "input_0.npy")


@pytest.mark.parametrize("precision", ["int8", "fp16", "fp32"])
@pytest.mark.parametrize("hardware", [["--product=QC-N", "--num-cores=2"], ["--dram=lpddr5-6400"]])
def test_a_converted_model(both, tmp_path, precision, hardware):
    model = save_convnet(tmp_path / "net.onnx")
    assert_same_run(both, model, (), "--precision", precision, *hardware)


@pytest.mark.parametrize("seed", range(len(STEPS)))
def test_each_kind_of_operator(both, seed):
    chain = Chain(seed)
    chain.add(STEPS[seed])
    assert_same_run(both, chain.finish()[0], chain.g.inputs, *random_options(chain))


def test_a_kernel(both, tmp_path):
    (tmp_path / "mix.cl").write_text(KERNEL)
    words = [tmp_path / "mix.cl", "mix", "random:512", "zeros:512", "zeros:512", "--global", 512]
    assert_same_figures(*(gpnpu.json("launch", *words, "-o", ".") for gpnpu in both))
    for name in ("output_0.npy", "output_1.npy"):
        ours, theirs = (np.load(gpnpu.folder / name) for gpnpu in both)
        assert ours.any()
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_files_pass_between_the_hosts(both):
    for gpnpu in both:
        gpnpu("compile", "zoo:resnet18", "-o", "model.elf")
    assert len({(gpnpu.folder / "model.elf").read_bytes() for gpnpu in both}) == 1
    native, foreign = both
    trace = ROOT / "traces/resnet18_4_cores.trace"
    stored = foreign.json("replay", trace, "--db", native.folder / "gpnpu.db")
    assert native.json("report") == stored
    assert_same_figures(native.json("replay", trace), stored)
