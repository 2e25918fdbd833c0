"""No output replaces what is read, a store or another output, and none is lost or left behind."""

import json
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from gpnpu import ChimeraJob, InvalidInputError
from small_models import save_convnet
from support import Gpnpu, load_arrays

X = np.random.default_rng(0).normal(size=(1, 3, 16, 16)).astype(np.float32)
KERNELS = """#include "factor.h"
kernel void scale(global float *x) { x[get_global_id(0)] *= FACTOR; }
kernel void spin(global volatile int *x) { while (!x[0]); }
"""
SCALE = "launch k.cl scale --global 4"


def save_copies(path, count):
    """A model with that many outputs."""

    def port(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [4])

    names = [f"y{index}" for index in range(count)]
    nodes = [helper.make_node("Neg", ["x"], [name]) for name in names]
    graph = helper.make_graph(nodes, "copies", [port("x")], [*map(port, names)])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


@pytest.fixture(scope="module")
def files(session_gpnpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    gpnpu = Gpnpu(session_gpnpu.command, folder)
    gpnpu.env = session_gpnpu.env
    model = onnx.load(save_convnet(folder / "net.onnx"))
    onnx.save(
        model, folder / "ext.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    (folder / "golden").mkdir()
    for name in "x.npy", "golden/input_0.npy", "golden/output_0.npy":
        np.save(folder / name, X)
    for name, text in {
        "k.cl": KERNELS,
        "op.cl": '#include "factor.h"\nkernel void f(global const float *x, global float *y) {}',
        "main.c": '#include "factor.h"\nint main(void) { return FACTOR; }',
        "factor.h": "#define FACTOR 2\n",
        "ops.json": json.dumps([{"source": "op.cl", "op_type": "Twice"}]),
        "hw.json": '{"ocm_size": "2MB"}',
        "dram.json": '{"preset": "ddr4-2400"}',
        "directives.json": "[]",
        "power.json": "{}",
    }.items():
        (folder / name).write_text(text)
    gpnpu("run", "net.onnx", "--db=old.db", "--plot=photo.png", "--trace=t.trace", "-o", "out")
    gpnpu("compile", "net.onnx", "-o", "net.elf")
    return folder


@pytest.fixture
def work(files, device, tmp_path):
    """The command, in a copy of those files."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    (tmp_path / "soft").symlink_to("w")
    (tmp_path / "hard").hardlink_to(tmp_path / "x.npy")
    (tmp_path / "ahead").symlink_to("new.svg")
    (tmp_path / "store.svg").hardlink_to(tmp_path / "old.db")
    return device


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compile ext.onnx -o w", "the model's weights"),
        ("compile ext.onnx -o soft", "the model's weights"),
        ("quantize ext.onnx -o w", "the model's weights"),
        ("compile net.onnx -i x.npy -o hard", "an input"),
        ("compile net.onnx --hw hw.json -o hw.json", "a hardware file"),
        ("compile net.onnx --dram dram.json -o dram.json", "a hardware file"),
        ("compile net.onnx --directives directives.json -o directives.json", "the directives"),
        ("compile net.onnx --custom-ops ops.json -o ops.json", "the custom ops"),
        ("compile net.onnx --custom-ops ops.json -o op.cl", "a file of kernels"),
        ("compile net.onnx --custom-ops ops.json -o factor.h", "an included file"),
        ("quantize net.onnx --calibration golden -o golden/input_0.npy", "calibration data"),
        ("quantize net.onnx --calibration x=x.npy -o x.npy", "calibration data"),
        ("validate net.onnx --golden golden -o golden/output_0.npy", "a file that is read"),
        ("run net.onnx --power-coefficients power.json --perfetto power.json", "the power"),
        ("run net.onnx -i photo.png --plot photo.png", "an input"),
        ("sweep net.onnx -i photo.png --ocm-size 1MB,2MB --plot photo.png", "an input"),
        ("replay t.trace --perfetto t.trace", "the model"),
        ("objdump net.elf -o net.elf", "the input"),
        ("cc main.c -o factor.h", "an included file"),
        ("cc -c main.c -MD -MF main.c", "an input"),
        (f"{SCALE} out/output_0.npy -o out", "an argument"),
        (f"{SCALE} zeros:4 --trace factor.h", "an included file"),
        (f"{SCALE} zeros:4 --trace k.cl", "a file of kernels"),
        ("compile net.onnx -o old.db", "a store"),
        ("zoo resnet18 -o old.db", "a store"),
        ("cc main.c -o old.db", "a store"),
        ("validate net.onnx -o old.db", "a store"),
        ("run net.onnx --trace old.db", "a store"),
        ("run net.onnx --trace old.db-journal", "a store"),
        ("plot --db old.db -o store.svg", "a store"),
        ("report --db old.db --perfetto store.svg", "a store"),
        ("run net.onnx --db new.svg --plot ./new.svg", "the store"),
        ("run net.onnx --trace ahead --plot new.svg", "another output"),
        ("run net.onnx -o new/ --trace out/../new/output_0.npy", "another output"),
        ("cc -c main.c ./main.c", "another output"),
    ],
)
def test_nothing_is_replaced(work, tmp_path, line, words):
    before = contents(tmp_path)
    done = work(*line.split(), status=2)
    assert f"would replace {words}" in done.stderr
    assert (done.stdout, contents(tmp_path)) == ("", before)


def test_expected_outputs_are_kept(work, tmp_path):
    def refused(folder):
        before = contents(tmp_path)
        done = work("run", "net.onnx", "-i", "golden/input_0.npy", "-o", folder, status=2)
        assert "may be an expected one" in done.stderr
        assert (done.stdout, contents(tmp_path)) == ("", before)

    refused("golden")
    shutil.copy(tmp_path / "out/output_0.npy", tmp_path / "golden")
    refused("golden")
    np.save(tmp_path / "out/output_7.npy", X)
    refused("out")
    (tmp_path / "out/output_7.npy").rename(tmp_path / "out/output_0.npy")
    refused("out")


def test_a_folder_holds_only_the_latest_outputs(gpnpu, tmp_path):
    (tmp_path / "out").mkdir()
    np.save(tmp_path / "out/input_0.npy", X)
    for seed, count in (0, 3), (0, 3), (1, 300), (2, 1):
        save_copies(tmp_path / "m.onnx", count)
        gpnpu("run", "m.onnx", "--seed", seed, "--no-db", "-o", "out")
        assert len(load_arrays(tmp_path / "out", "output")) == count
    names = sorted(os.listdir(tmp_path / "out"))
    assert names == [".written-by-gpnpu", "input_0.npy", "output_0.npy"]


def test_python_has_the_same_guard(work, tmp_path):
    job = ChimeraJob(
        tmp_path / "ext.onnx", experiment_path=tmp_path, calibration=tmp_path / "photo.png"
    )
    job.run_inference_harness([X], compare_ort=False)
    (tmp_path / f"{job.name}.profile.json").symlink_to("w")
    before = contents(tmp_path)
    for write, words in (
        (lambda: job.convert_to_fxpt_onnx(tmp_path / "w"), "the model's weights"),
        (lambda: job.convert_to_fxpt_onnx(tmp_path / "old.db"), "a store"),
        (lambda: job.profile.plot(tmp_path / "photo.png"), "calibration data"),
        (job.plot_run_statistics, "the model's weights"),
    ):
        with pytest.raises(InvalidInputError, match=f"would replace {words}"):
            write()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("closing_of", ["2>&-", "<&- 2>&-", ">&- 2>&-", "<&- >&- 2>&-"])
def test_closed_streams_do_not_reach_a_file(gpnpu, tmp_path, closing_of):
    save_copies(tmp_path / "m.onnx", 1)
    gpnpu("run", "m.onnx", "--trace=good.trace")
    line = f"{shlex.quote(str(gpnpu.command))} run m.onnx --trace t.trace --log-instructions"
    subprocess.run(["sh", "-c", f"{line} {closing_of}"], cwd=tmp_path, env=gpnpu.env, check=False)
    assert (tmp_path / "t.trace").read_bytes() == (tmp_path / "good.trace").read_bytes()
    assert len(gpnpu.json("report", "--list")) == 2


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_nothing_behind(work, tmp_path, how):
    before = contents(tmp_path)
    line = "launch k.cl spin zeros:4 --global 1 --trace t.trace --heartbeat-period 100000"
    with subprocess.Popen(
        [work.command, *line.split()],
        cwd=tmp_path,
        env={**work.env, "TMPDIR": str(tmp_path)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(how, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline()
        process.send_signal(how)
        process.communicate(timeout=60)
    assert (process.returncode, contents(tmp_path)) == (-how, before)


def into_closed_pipe(gpnpu, line):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        words = [gpnpu.command, *line.split()]
        return subprocess.call(
            words, cwd=gpnpu.folder, env=gpnpu.env, stdout=pipe, stderr=pipe, timeout=60
        )


def test_files_are_written_although_the_reader_has_left(work, tmp_path):
    for line in (
        "run net.onnx --plot a.svg --perfetto a.json --trace a.trace -o a --log-instructions",
        "run net.onnx --heartbeat-period 100",
        "sweep net.onnx --ocm-size 1MB,2MB --plot b.svg",
        "validate net.onnx -o b.json",
    ):
        assert into_closed_pipe(work, line) == 0
    for name in "a.svg", "a.json", "a.trace", "a/output_0.npy", "b.svg", "b.json":
        assert (tmp_path / name).stat().st_size
    with closing(sqlite3.connect(tmp_path / "gpnpu.db")) as store:
        assert store.execute("SELECT count(*) FROM runs").fetchone() == (4,)
    endless = "launch k.cl spin zeros:4 --global 1 --log-instructions"
    assert into_closed_pipe(work, endless) == -signal.SIGPIPE
