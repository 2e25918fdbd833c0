"""Sweeps on a real Slurm of one node."""

import contextlib
import json
import os
import re
import signal
import subprocess

import numpy as np
import pytest

from gpnpu import HWConfig, InvalidInputError, sweep
from slurm_cluster import running_cluster
from small_models import save_convnet
from support import wait_for
from test_cli_store import query
from test_store_sharing import without_locks

GRID = ["--array-size", "4,8", "--ext-rd-bw", "1:7:+3"]


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as running:
        yield running


@pytest.fixture
def slurm(cluster, gpnpu, monkeypatch):
    """The cluster, as the only one that the command and the package can reach."""
    for name in [name for name in os.environ if name.startswith(("SLURM", "SBATCH"))]:
        monkeypatch.delenv(name)
        del gpnpu.env[name]
    monkeypatch.setenv("SLURM_CONF", cluster.configuration)
    gpnpu.env["SLURM_CONF"] = cluster.configuration
    return cluster


def rows(points):
    keys = ("model", "hw", "metrics", "regions", "error")
    return [{key: point.get(key) for key in keys} for point in points]


def stored_tags(gpnpu):
    return [row["tag"] for row in query(gpnpu.folder / "gpnpu.db", "SELECT tag FROM runs")]


@pytest.fixture
def start(gpnpu, slurm):
    """Starts a sweep on Slurm, in a process group of its own as a terminal would."""
    with contextlib.ExitStack() as stack:

        def begin(*words):
            process = subprocess.Popen(
                [gpnpu.command, "sweep", "--slurm", *map(str, words)],
                cwd=gpnpu.folder,
                env=gpnpu.env,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield begin


def open_if_read(pipe):
    with contextlib.suppress(OSError):
        return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)


def held_tasks(slurm, name, count):
    assert wait_for(lambda: len(slurm.queue("--name", name)) == count)
    return sorted(slurm.queue("--name", name), key=lambda task: [*map(int, task.split("_"))])


def test_a_killed_shard_is_run_again_and_the_rows_are_those_of_a_local_sweep(
    gpnpu, slurm, start, net
):
    words = [net, "--array-size", "4,8", "--ext-latency", "10:100:+10", "--json"]
    alone = gpnpu("sweep", *words, "--no-db")
    local = json.loads(alone.stdout)
    process = start(*words, "--shards", 3, "--sbatch", "hold", "--sbatch=--job-name=kill")
    first, victim, last = held_tasks(slurm, "kill", 3)
    slurm("scontrol", "release", f"{first},{last}")
    assert wait_for(lambda: slurm.queue("--name", "kill") == [victim])

    # With a pipe in the model's place, the shard cannot finish before it is killed.
    net.rename(gpnpu.folder / "aside")
    os.mkfifo(net)
    slurm("scontrol", "release", victim)
    pipe = wait_for(lambda: open_if_read(net))
    assert pipe
    slurm("scancel", "--batch", "--signal=KILL", victim)
    assert wait_for(lambda: victim not in slurm.queue())
    os.close(pipe)
    (gpnpu.folder / "aside").rename(net)

    (again,) = held_tasks(slurm, "kill", 1)
    assert again != victim
    assert again.endswith("_1")
    slurm("scontrol", "release", again)
    output, errors = process.communicate(timeout=60)
    errors = re.sub(r"gpnpu: note: job \d+ is pending: .*\n", "", errors)
    assert (process.returncode, errors) == (0, alone.stderr)
    assert len(local) == 20
    assert rows(json.loads(output)) == rows(local)
    assert len(stored_tags(gpnpu)) == 20
    assert not list(gpnpu.folder.glob("gpnpu-slurm-*"))


def test_text_stays_text_and_stored_and_failed_points_are_as_in_a_local_sweep(gpnpu, slurm):
    gpnpu.folder /= "a %j 'b'"
    gpnpu.folder.mkdir()
    text = "-$(touch x) `touch x`; '\"\n#SBATCH --hold *"
    save_convnet(gpnpu.folder / f"{text}.onnx")
    words = [f"--tag={text}", "--json", "--ocm-size", "1,2", "--ext-background-bw", "0,9"]
    model = ["--", f"{text}.onnx"]
    local = gpnpu("sweep", *words, "--ext-rd-bw", "8,16", "--no-db", *model)
    gpnpu("sweep", *words, "--ext-rd-bw", 16, *model)
    options = ["--slurm", "--shards", 2, "--sbatch", f"comment={text}", "--ext-rd-bw", "8,16"]
    done = gpnpu("sweep", *words, *options, *model, env={"SQUEUE_STATES": "FAILED"})
    assert rows(json.loads(done.stdout)) == rows(json.loads(local.stdout))
    assert "4 of 8 points were already in the store" in done.stderr
    assert "2 of 8 points failed" in local.stderr
    assert set(local.stderr.splitlines()) <= set(done.stderr.splitlines())
    assert stored_tags(gpnpu) == [text] * 6
    assert {path.name for path in gpnpu.folder.iterdir()} == {"gpnpu.db", f"{text}.onnx"}


def test_ctrl_c_cancels_only_its_own_job_and_keeps_what_is_done(gpnpu, slurm, start, net):
    other = slurm("sbatch", "--parsable", "--hold", "--job-name=gpnpu-sweep", "--wrap=true")
    process = start(net, *GRID, "--shards", 2, "--sbatch", "hold")
    _, first, _ = held_tasks(slurm, "gpnpu-sweep", 3)
    slurm("scontrol", "release", first)
    assert wait_for(lambda: first not in slurm.queue())
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGINT
    assert "interrupted after 3 of 6 points" in errors
    assert slurm.queue() == other
    slurm("scancel", *other)
    assert len(stored_tags(gpnpu)) == 3
    assert not list(gpnpu.folder.glob("gpnpu-slurm-*"))


def test_shards_that_keep_failing_are_reported_with_their_log(gpnpu, slurm, net):
    options = ["--shards=1", "--retries=1", "--sbatch=export=ALL,GPNPU_HOST_KERNELS=odd"]
    errors = gpnpu("sweep", net, "--slurm", *options, status=4).stderr
    (folder,) = gpnpu.folder.glob("gpnpu-slurm-*")
    assert "1 of 1 shards did not finish in 2 tries" in errors
    assert "$GPNPU_HOST_KERNELS" in errors
    assert folder.name in errors


def test_what_sbatch_refuses_is_passed_on(gpnpu, slurm, net):
    errors = gpnpu("sweep", net, "--slurm", "--sbatch", "partition=none", status=2).stderr
    assert "invalid partition" in errors.lower()
    assert not list(gpnpu.folder.glob("gpnpu-slurm-*"))


def test_more_shards_than_an_array_may_have_are_refused_with_the_limit(gpnpu, slurm, net):
    errors = gpnpu("sweep", net, *GRID, "--slurm", "--shards", 6, status=2).stderr
    assert "MaxArraySize is 5; give fewer --shards" in errors
    assert not list(gpnpu.folder.glob("gpnpu-slurm-*"))


def test_a_pending_job_gives_its_reason_and_slurm_has_its_throttle(slurm, start, net):
    process = start(
        net, *GRID, "--shards=2", "--throttle=1", "--sbatch=hold", "--sbatch=job-name=j"
    )
    job = held_tasks(slurm, "j", 2)[0].partition("_")[0]
    assert process.stderr.readline() == f"gpnpu: note: job {job} is pending: JobHeldUser\n"
    assert "ArrayTaskThrottle=1" in slurm("scontrol", "show", "job", job)
    slurm("scontrol", "release", job)
    assert process.communicate(timeout=60)[0].count("net ") == 6
    assert process.returncode == 0


def test_the_shared_folder_needs_no_locks(gpnpu, slurm, net, tmp_path):
    env = without_locks(tmp_path, "ENOLCK", within="gpnpu-slurm-")
    gpnpu("sweep", net, *GRID, "--slurm", "--shards", 2, env=env)
    assert len(stored_tags(gpnpu)) == 6


def test_a_shard_resumes_from_what_it_handed_in(gpnpu, net, tmp_path):
    (tmp_path / "known").write_text("gpnpu-shard 1\n")
    shard = ["sweep", net, "--shard=0/1", "--no-db", "--ext-latency"]
    gpnpu(*shard, "30", env={"GPNPU_SHARD_FOLDER": "."})
    gpnpu(*shard, "20,30", env={"GPNPU_SHARD_FOLDER": "."})
    rows = query(tmp_path / "0.db", "SELECT ext_latency_ns FROM runs ORDER BY id")
    assert [row["ext_latency_ns"] for row in rows] == [30, 20]


def test_python_gives_the_rows_of_a_local_sweep(slurm, net, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((2, 3, 16, 16), np.float32))
    hardware = HWConfig("QC-N", ocm_size=4, num_cores=2, hw_version="B0")
    given = {
        "inputs": {"x": "x.npy"},
        "options": {"disable_prefetch": True, "steady_state": False, "target_fps": 30},
        "ocm_size": [1, 2],
        "product": "QC-P,QC-U",
    }
    points = sweep(net, hardware, slurm=["--time=5"], shards=2, throttle=2, **given)
    assert len(points) == 4
    assert rows(points) == rows(sweep(net, hardware, **given))
    with pytest.raises(InvalidInputError, match="must be files"):
        sweep(net, inputs=[np.load("x.npy")], slurm=True)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--slurm"], 4, "needs sbatch"),
        (["--slurm", "--shard", "0/2"], 2, "--shards, not --shard"),
        (["--slurm", "--shards", "0"], 2, "from 1 to"),
        (["--slurm", "--sbatch", "arr=0-9"], 2, "sbatch's --array"),
        (["--slurm", "--sbatch", "-p short"], 2, "one long option"),
        (["--throttle", "1"], 2, "are for --slurm"),
        (["--retries", "1"], 2, "are for --slurm"),
    ],
)
def test_bad_input_is_refused(gpnpu, net, words, status, message):
    assert message in gpnpu("sweep", net, *words, status=status, env={"PATH": "/none"}).stderr
    assert not list(gpnpu.folder.glob("gpnpu-slurm-*"))
