"""What differs from one user to the next, and must change nothing: the form of a .npy file, the
names of folders, and the locale."""

import locale
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

from gpnpu import ChimeraJob, HWConfig
from small_models import save_convnet, save_model
from support import Gpnpu, load_arrays

TYPES = "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"
ODD_NAME = "mes modèles (été) 100% d'ici? #1 & 模型"
KERNEL = "kernel void scale(global float *x, float a) { x[get_global_id(0)] *= a; }"
# Each word with a slash is a path, which is made absolute.
SESSION = """
hw --hw ./hw.json --dram ./dram.json --json
hw --set voltage=0.75 --ext-rd-bw 25.6
hw --clock-freq-ghz 12.5
analyze ./net.onnx
run ./net.onnx -i ./x.npy -o ./out --trace ./net.trace --db ./a.db --hw ./hw.json --regions
run ./net.onnx -i ./photo.png --image-mean 0.5 --image-std 0.25 --db ./a.db --target-fps 29.97 --csv
run ./net.onnx --timing-only --power-coefficients ./power.json --clock-freq-ghz 4.5 --db ./a.db
compile ./net.onnx -o ./net.elf
compile ./net.onnx --emit ir -o -
objdump ./net.elf
run ./net.elf --db ./a.db --markdown
replay ./net.trace --ext-latency 80.5ns --db ./a.db --json
validate ./net.onnx -i ./x.npy --golden ./out --tolerance 0.001 -o ./validation.json
quantize ./net.onnx --calibration ./x.npy -o ./int8.onnx
run ./int8.onnx --no-db
sweep ./net.onnx -j 2 --clock-freq-ghz 0.5:4.5:+2 --no-db --csv
sweep ./net.elf -j 1 --ext-rd-bw 12.8,25.6 --db ./b.db
merge ./b.db --db ./a.db
report --db ./a.db --where clock_freq_ghz>2.25 --csv
report --db ./a.db --run 1 --what-if
report --db ./a.db --run 1 --perfetto ./timeline.json
diff 1 2 --db ./a.db
plot --db ./a.db --run 1 -o ./figure.svg
cc -c ./k.cl -o ./k.o
launch ./k.o scale ./row.npy 2.5 --global 8 -o ./scaled --no-db
launch ./k.cl scale ./row.npy 2.5 --global 8 --no-db
"""
WRITTEN = "out/output_0.npy", "scaled/output_0.npy", "validation.json", "timeline.json"
SET_LOCALE = """
#include <locale.h>
#include <stdlib.h>
__attribute__((constructor)) static void adopt(void)
{
    if (!setlocale(LC_ALL, "") || *localeconv()->decimal_point != ',')
        abort();
    unsetenv("LD_PRELOAD");
}
"""


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("ends", "<>")
def test_every_form_of_npy_file(gpnpu, tmp_path, version, order, ends):
    values = np.random.default_rng(0).integers(0, 400, (2, 3, 1, 5)) / 4
    arrays = {code: values.astype(code) for code in TYPES}
    words = []
    for code, array in arrays.items():
        with (tmp_path / f"{code}.npy").open("wb") as file:
            np.lib.format.write_array(file, array.astype(ends + code, order), (version, 0))
        words += ["-i", f"{code}.npy"]
    nodes = [helper.make_node("Identity", [code], [f"{code} out"]) for code in TYPES]
    ports = [{code + suffix: (code, values.shape) for code in TYPES} for suffix in ("", " out")]
    save_model(tmp_path / "m.onnx", nodes, *ports)
    gpnpu("run", "m.onnx", *words, "-o", ".", "--no-db")
    for ours, theirs in zip(load_arrays(tmp_path, "output"), arrays.values(), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def write_inputs(folder):
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    model = onnx.load(save_convnet(folder / "net.onnx"))
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="les poids é")
    np.save(folder / "x.npy", random.normal(size=(1, 3, 16, 16)))
    np.save(folder / "row.npy", np.arange(8, dtype=np.float32))
    Image.fromarray(random.integers(0, 256, (9, 9, 3), np.uint8)).save(folder / "photo.png")
    (folder / "hw.json").write_text('{"clock_freq_ghz": 1.25, "ext_latency": "90.5ns"}')
    (folder / "dram.json").write_text('{"preset": "ddr4-2400", "pj_per_bit": 6.5}')
    (folder / "power.json").write_text('{"mac_fp32_pj": 1.5}')
    (folder / "k.cl").write_text(KERNEL)


def hold_session(command, folder, **variables):
    """What each command said and wrote, without the folder's name and the time of day."""
    write_inputs(folder)
    gpnpu, results = Gpnpu(command, folder), {}
    for line in SESSION.strip().splitlines():
        words = [folder / word if "/" in word else word for word in line.split()]
        status = 2 if line.endswith("12.5") else 0
        done = gpnpu(*words, status=status, env={"TMPDIR": folder, **variables})
        said = (done.stdout + done.stderr).replace(str(folder), "")
        results[line] = re.sub(r"\d{4}-\d\d-\d\d[T ][\d:.]+Z?", "", said)
    return results | {
        name: (folder / name).read_bytes().replace(bytes(folder), b"") for name in WRITTEN
    }


@pytest.fixture(scope="module")
def plain_session(command, tmp_path_factory):
    return hold_session(command, tmp_path_factory.mktemp("plain"))


def assert_same(session, plain_session):
    for step, expected in plain_session.items():
        assert session[step] == expected, step


def test_paths_with_spaces_and_accents(command, tmp_path, plain_session):
    assert_same(hold_session(command, tmp_path / ODD_NAME), plain_session)


@pytest.mark.unsanitized
def test_a_program_that_has_adopted_a_decimal_comma(
    command, tmp_path, plain_session, decimal_comma
):
    """The command never calls setlocale, so a preloaded library does that for it."""
    (tmp_path / "adopt.c").write_text(SET_LOCALE)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "adopt.c", "-o", "adopt.so"], cwd=tmp_path, check=True
    )
    session = hold_session(command, tmp_path, LD_PRELOAD=tmp_path / "adopt.so", **decimal_comma)
    assert_same(session, plain_session)


def test_python_with_a_decimal_comma(tmp_path, monkeypatch, decimal_comma):
    def infer():
        job = ChimeraJob("net.onnx", hw_config=HWConfig(clock_freq_ghz=1.25, ext_rd_bw=25.6))
        job.compile()
        outputs = job.run_inference_harness(inputs={"x": np.load("x.npy").astype(np.float32)})
        return job.parse_profile_results(), outputs["y"].tolist()

    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCPATH", str(decimal_comma["LOCPATH"]))
    expected, before = infer(), locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, decimal_comma["LC_ALL"])
        assert infer() == expected
        assert locale.str(0.5) == "0,5"
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
