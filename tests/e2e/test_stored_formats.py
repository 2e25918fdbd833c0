"""Files that version 0.1.0 wrote, of `save_convnet`'s model. Every later version must open them."""

import shutil

import numpy as np
import pytest

from small_models import save_convnet
from support import ROOT, assert_float_match, run_onnxruntime

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.mark.parametrize("options", [["--as-compiled"], ["--product", "QC-P"]])
def test_an_earlier_compiled_model_runs_and_is_planned_again(gpnpu, tmp_path, options):
    x = np.random.default_rng(1).normal(size=(1, 3, 16, 16)).astype(np.float32)
    actual = gpnpu.run(FIXTURES / "convnet_v1.elf", [x], *options).outputs[0]
    assert_float_match(actual, run_onnxruntime(save_convnet(tmp_path / "net.onnx"), [x])[0])


def test_an_earlier_store_keeps_its_run_and_takes_more(gpnpu, tmp_path):
    shutil.copy(FIXTURES / "store_v1.db", tmp_path / "gpnpu.db")
    assert gpnpu.json("run", FIXTURES / "convnet_v1.elf")["id"] == 2
    first = gpnpu.json("report", "--run", 1)
    assert first["tag"] == "first"
    assert first["compile"]["network_macs"] == 16 * 16 * 8 * 27 + 14 * 14 * 4 * 72
    assert sum(region["cycles"] for region in first["regions"]) == first["metrics"]["cycles"]
