"""Whatever reads the weights of a compiled model verifies them first."""

import numpy as np
import onnx
import pytest

DAMAGED = "bad.elf: the compiled model is damaged (the checksum of its weights is wrong)"


@pytest.fixture
def damage(gpnpu, g, tmp_path):
    """Writes bad.elf, with one bit changed in the table or in the list that picks its rows."""
    table, picks = g.array(9000, 128), g.random.integers(0, 9000, 50).astype(np.int32)
    rows = g.Gather(table, g.Gather(picks, g.input(4, dtype=np.int32)))
    onnx.save(g.model(rows), tmp_path / "model.onnx")
    gpnpu("compile", "model.onnx", "-o", "good.elf")

    def change(name):
        data = bytearray((tmp_path / "good.elf").read_bytes())
        data[data.index({"table": table, "picks": picks}[name].tobytes()) + 40] ^= 1
        (tmp_path / "bad.elf").write_bytes(data)

    return change


@pytest.mark.parametrize(
    "words",
    [
        ["run"],
        ["run", "--as-compiled"],
        ["run", "--product", "QC-N", "--num-cores", 2],
        ["validate"],
        ["compile", "-o", "again.elf"],
        ["compile", "-o", "again.elf", "--product", "QC-N"],
    ],
)
def test_a_changed_weight_is_refused(gpnpu, damage, tmp_path, words):
    damage("table")
    assert DAMAGED in gpnpu(*words, "bad.elf", status=2).stderr
    assert not (tmp_path / "again.elf").exists()
    gpnpu(*words, "good.elf")


@pytest.mark.parametrize("options", [[], ["--product", "QC-N"]])
def test_a_timing_only_run_verifies_only_what_decides_its_timing(gpnpu, damage, options):
    def cycles(name):
        return gpnpu.json("run", name, "--timing-only", *options)["metrics"]["cycles"]

    damage("table")
    assert cycles("bad.elf") == cycles("good.elf")
    damage("picks")
    assert DAMAGED in gpnpu("run", "bad.elf", "--timing-only", *options, status=2).stderr
