"""A store that others use too."""

import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from test_cli_store import count_whole_runs, query


def without_locks(folder, refusal, within):
    """The environment in which files with `within` in their path cannot be locked."""
    if os.environ.get("GPNPU_SANITIZER"):
        pytest.skip("a sanitizer must be loaded first")
    source, library = Path(__file__).with_name("lockless_host.c"), folder / "lockless.so"
    words = ["-shared", "-fPIC", f"-DREFUSAL={refusal}", f'-DWITHIN="{within}"', "-o", library]
    subprocess.run([*shlex.split(os.environ.get("CC", "cc")), source, *words], check=True)
    return {"LD_PRELOAD": str(library)}


@pytest.fixture
def start(gpnpu):
    with ExitStack() as stack:

        def begin(*words):
            process = subprocess.Popen(
                [*map(str, words)],
                cwd=gpnpu.folder,
                env=gpnpu.env,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield begin


@contextmanager
def holding(path, begin="BEGIN"):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(begin)
        db.execute("SELECT count(*) FROM runs").fetchall()
        yield


def finish(process):
    output, errors = process.communicate(timeout=60)
    assert process.returncode == 0, errors
    return output


def test_equal_sweeps_and_merges_at_once_store_each_point_once(gpnpu, start, net, tmp_path):
    gpnpu("run", net, "--tag", "first")
    gpnpu("run", net, "--tag", "first", "--db", "all.db")
    sweep = [gpnpu.command, "sweep", net, "--ext-latency", "10:109:+1", "-j", 1, "--json"]
    merge = [gpnpu.command, "merge", "gpnpu.db", "--db", "all.db", "--where", "tag IS NULL"]
    for words, store in (sweep, tmp_path / "gpnpu.db"), (merge, tmp_path / "all.db"):
        # Each has seen that the points are missing before any may add them.
        with holding(store, "BEGIN IMMEDIATE"):
            processes = [start(*words) for _ in range(3)]
            for process in processes:
                assert "which is writing to the store" in process.stderr.readline()
        outputs = [finish(process) for process in processes]
        assert count_whole_runs(store) == 101
        if words is sweep:
            assert outputs[0] == outputs[1] == outputs[2]
            assert len({point["id"] for point in json.loads(outputs[0])}) == 100
    gpnpu("sweep", net, "--ext-latency", 10, "--rerun")
    assert count_whole_runs(tmp_path / "gpnpu.db") == 102


def test_a_reader_that_stays_is_named_and_loses_no_run(gpnpu, start, net, tmp_path):
    stores = [tmp_path / "run.db", tmp_path / "sweep.db"]
    for store in stores:
        gpnpu("run", net, "--db", store, "--tag", "first")
    with holding(stores[0]), holding(stores[1]):
        run = start(gpnpu.command, "run", net, "--json", "--db", stores[0])
        grid = ["--ext-latency", "10:209:+1"]
        sweep = start(gpnpu.command, "sweep", net, *grid, "--json", "--db", stores[1])
        (report, said), (points, _) = run.communicate(timeout=60), sweep.communicate(timeout=60)
        for _ in range(3):
            again = gpnpu("run", net, "--db", stores[0], "--tag", "again", status=4)
            assert "waiting for" not in again.stderr
        assert "not added yet" in gpnpu("report", "--db", stores[0]).stderr
    assert run.returncode == sweep.returncode == 4
    assert f"waiting for process {os.getpid()} (" in said
    assert json.loads(report)["id"] is None
    assert len(json.loads(points)) == 200
    for process in [start(gpnpu.command, "report", "--json", "--db", stores[0]) for _ in range(3)]:
        assert json.loads(finish(process))["tag"] == "again"
    assert count_whole_runs(stores[0]) == 5
    assert query(stores[0], "SELECT cycles FROM runs WHERE id = 2") == [
        {"cycles": json.loads(report)["metrics"]["cycles"]}
    ]
    gpnpu("sweep", net, *grid, "--db", stores[1])
    assert count_whole_runs(stores[1]) == 201
    assert not list(tmp_path.glob("*-unmerged"))


PYTHON = {
    "sweep": "gpnpu.sweep('net.onnx', db='gpnpu.db', ocm_size=[1, 2])",
    "store": "gpnpu.profile.Profile(Program(Model.open('net.onnx'), None).run()).store()",
}


@pytest.mark.parametrize("caller", ["run", "sweep", "python sweep", "python store"])
def test_ctrl_c_ends_the_wait(gpnpu, start, net, tmp_path, caller):
    gpnpu("run", net, "--tag", "first")
    words = [gpnpu.command, caller, net]
    if caller.startswith("python"):
        code = f"import gpnpu; from gpnpu._core import Model, Program; {PYTHON[caller.split()[1]]}"
        gpnpu.env["PYTHONPATH"] = os.pathsep.join(sys.path)
        words = [sys.executable, "-c", code]
    with holding(tmp_path / "gpnpu.db", "BEGIN IMMEDIATE"):
        process = start(*words, *(["--tag", "other"] if caller == "sweep" else []))
        assert "waiting for process" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=20)
    assert process.returncode == -signal.SIGINT
    assert count_whole_runs(tmp_path / "gpnpu.db") == 1
    assert len(gpnpu.json("report", "--list")) > 1


@pytest.mark.parametrize("refusal", ["ENOLCK", "ENOSYS"])
def test_a_file_system_without_locks_is_named(gpnpu, net, tmp_path, refusal):
    env = without_locks(tmp_path, refusal, within="gpnpu.db")
    done = gpnpu("run", net, "--json", status=4, env=env)
    assert "no working locks" in done.stderr
    assert json.loads(done.stdout)["metrics"]["cycles"]
    assert "no working locks" in gpnpu("report", status=4, env=env).stderr
