"""The Python package: its base, its sweeps and commands, and its wheel."""

import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import sysconfig
import threading

import pytest

from gpnpu import (
    FreedHandleError,
    HWConfig,
    InvalidInputError,
    __version__,
    _native,
    commands,
    sweep,
)
from gpnpu._core import Model, Program
from small_models import save_convnet
from support import ROOT


def test_hardware_is_what_the_command_resolves(gpnpu, tmp_path):
    config = HWConfig("qc_p", "4 MB", ext_rd_bw=25.6, ext_latency="0.2us", hw_version="B0")
    words = ["--product", "QC-P", "--ocm-size", "4", "--ext-rd-bw", "25.6", "--ext-latency", "200"]
    assert config.to_dict() == gpnpu.json("hw", *words)
    assert (config.array_size, config.ocm_size, config.hw_version) == (16, "4MB", "B0")
    assert pickle.loads(pickle.dumps(config)) == config != config.replace(ocm_size=None)
    (tmp_path / "hw.json").write_text(json.dumps(config.to_dict()))
    assert HWConfig.load(tmp_path / "hw.json", num_cores=2) == config.replace(num_cores=2)
    with pytest.raises(AttributeError, match="replace"):
        config.ocm_size = "8MB"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ocm_sise": 4}, "ocm_size"),
        ({"ext_rd_bw": "128Gbps"}, "bits"),
        ({"macs_per_pe": 7}, "4, 8, 16, 32 or 64"),
        ({"product": "QC-U\0"}, "NUL"),
    ],
)
def test_wrong_hardware_is_refused(keywords, message):
    with pytest.raises(InvalidInputError, match=message):
        HWConfig(**keywords)


def test_a_handle_lasts_as_long_as_what_needs_it():
    freed = []

    def handle(number, *needs):
        pointer = _native.ffi.cast("void *", number)
        return _native.Handle(pointer, lambda _: freed.append(number), *needs)

    parent = handle(1)
    child = handle(2, parent)
    parent.close()
    with pytest.raises(FreedHandleError):
        handle(3, parent)
    assert freed == []
    child.cycle = child
    del child
    gc.collect()
    assert freed == [2, 1]


def test_ctrl_c_stops_a_run_and_other_threads_go_on(tmp_path, request):
    # Tests that were started in the background inherit an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    (tmp_path / "spin.c").write_text('int main(void) { for (;;) __asm__ volatile("nop"); }')
    commands.cc([tmp_path / "spin.c", "-o", tmp_path / "spin.elf"])
    program = Program(Model.open(tmp_path / "spin.elf"), None)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        program.run(region_max_cycles=10**10)


def test_each_command_is_a_function():
    assert {"run", "sweep", "as_", "exec"} <= set(dir(commands))
    assert commands.hw(["--array-size", 8, "--json"]).json()["product"] == "QC-N"
    with pytest.raises(InvalidInputError, match="zoo:resnet18"):
        commands.run(["resnet18"])
    with pytest.raises(InvalidInputError, match="give a list"):
        commands.run("zoo:resnet18")


def test_a_sweep_gives_the_commands_points(gpnpu, tmp_path):
    model, db = save_convnet(tmp_path / "m.onnx"), tmp_path / "points.db"
    values = {"product": ["QC-N", "QC-P"], "ext_rd_bw": "1:4:x2"}
    points = sweep(model, HWConfig(num_cores=2), db=db, **values)
    words = ["--product", "QC-N,QC-P", "--ext-rd-bw", "1:4:x2", "--num-cores", "2", "--no-db"]
    expected = {p["name"]: p["metrics"] for p in gpnpu.json("sweep", model, *words)}
    assert {point["name"]: point["metrics"] for point in points} == expected
    assert len(gpnpu.json("report", "--db", db, "--list")) == len(points) == 6
    assert "QC" in str(points)
    points.plot(tmp_path / "sweep.svg", x="ext_rd_bw_gbps")
    assert "<svg" in (tmp_path / "sweep.svg").read_text()
    assert len(sweep([model], where="array_size = 8", **values)) == 3
    with pytest.raises(InvalidInputError, match="ocm_size"):
        sweep(model, ocm_sise=[1, 2])


@pytest.mark.parametrize("name", ["model_job", "operators", "bound_kernel", "device", "media"])
def test_an_example_runs(name, tmp_path):
    env = {**os.environ, "PYTHONPATH": ROOT / "python"}
    script = ROOT / "examples" / f"{name}.py"
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, env=env)


def test_the_wheel_works_outside_the_checkout(command, tmp_path):
    def output(*words, **variables):
        kept = {name: os.environ.get(name, "") for name in ("PATH", "LSAN_OPTIONS")}
        env = {**kept, "XDG_CACHE_HOME": tmp_path, **variables}
        return subprocess.check_output(words, cwd=tmp_path, env=env, text=True)

    if not (command.parent / "libgpnpu.la").exists():
        pytest.skip("the command is not in a build folder")
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index", "--no-cache-dir"]
    output(*pip, "wheel", *offline, "--no-build-isolation", ROOT, GPNPU_BUILD=command.parent)
    wheel, prefix = next(tmp_path.glob("gpnpu-*.whl")), tmp_path / "prefix"
    output(*pip, "install", *offline, "--ignore-installed", "--prefix", prefix, wheel)
    installed = prefix / "bin/gpnpu"
    assert output(installed, "--version") == f"gpnpu {__version__}\n"
    output(installed, "run", "zoo:resnet18", "--timing-only", "--plot", "command.svg")
    script = (
        "import gpnpu; gpnpu.sweep('zoo:resnet18', ocm_size='8,16').plot('library.svg');"
        "gpnpu.commands.plot(['-o', 'function.svg']); print(gpnpu.__file__)"
    )
    packages = sysconfig.get_path("platlib", vars={"platbase": prefix})
    assert output(sys.executable, "-c", script, PYTHONPATH=packages).startswith(packages)
    assert len(list(tmp_path.glob("*.svg"))) == 3
    assert "Usage: gpnpu cc" in output(prefix / "bin/aipuocc", "-h", PYTHONPATH=packages)
    assert next(prefix.rglob("gpnpu_device.h")).is_file()


def test_heavy_modules_are_imported_only_on_use():
    script = """
import sys, gpnpu
assert "numpy" not in sys.modules
from gpnpu import *
from gpnpu.aipu import get_range, script as S
assert get_range(S.fp16) == (-65504, 65504) and "ml_dtypes" not in sys.modules
assert get_range(S.bf16)[1] == 255 * 2.0**120
assert get_range(S.fp32)[1] == (2**24 - 1) * 2.0**104
"""
    subprocess.run([sys.executable, "-Werror", "-c", script], cwd=ROOT / "python", check=True)
