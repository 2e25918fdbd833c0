"""Servers, their clients and pools."""

import hashlib
import os
import signal
import socket
import sqlite3
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from gpnpu import (
    ChimeraJob,
    FaultError,
    HostError,
    InvalidInputError,
    __version__,
    aipu,
    bind,
    get_rpc_session,
    rpc,
)
from gpnpu.aipu import script as S
from gpnpu.aipu import testing
from gpnpu.aipu.utils import rand
from launching import Range, launch
from serving import (
    GREETING,
    HOST,
    IMAGE,
    JOB,
    REQUEST,
    Server,
    Tracker,
    exchange,
    message,
)
from small_models import save_convnet
from support import eventually

SECRET = "0123456789abcdef"
X = np.random.default_rng(0).normal(size=(1, 3, 16, 16)).astype(np.float32)
KERNELS = """
kernel void scale(global float *x, float a) { x[get_global_id(0)] *= a; }
kernel void stray(global float *x) { x[100000] = 1; }
kernel void spin(global volatile int *x) { while (!x[0]); }
"""
PLAIN = "--secret-file=none"
# On a fast host the default watchdog would end it within a second.
SPIN = ("launch", "k.cl", "spin", "zeros:4", "--global", 1, "--region-max-cycles", 10**12)


@pytest.fixture(autouse=True)
def _no_inherited_devices(monkeypatch, gpnpu):
    for name in [*os.environ]:
        if name.startswith(("GPNPU_RPC_", "AIPU_TVM_", "CPS_TVM_")):
            monkeypatch.delenv(name)
            gpnpu.env.pop(name, None)


@pytest.fixture
def serve(device, tmp_path):
    """Starts a server, in a folder with net.onnx, k.cl and a secret."""
    save_convnet(tmp_path / "net.onnx")
    (tmp_path / "k.cl").write_text(KERNELS)
    (tmp_path / "secret").write_text(SECRET + "\n")
    (tmp_path / "none").write_text("none\n")
    servers = []

    def start(*options):
        servers.append(Server(device, tmp_path / f"log{len(servers)}", *options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


def assert_same(remote, local):
    assert remote.report | {"created": None} == local.report | {"created": None}
    for ours, theirs in zip(remote.outputs, local.outputs, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def stored(folder, query):
    with closing(sqlite3.connect(folder / "gpnpu.db")) as store:
        return store.execute(query).fetchall()


@pytest.mark.parametrize(
    "options",
    [
        ("--seed=7",),
        ("--num-cores=2", "--product=QC-N", "--dram=lpddr4-3200", "--target-fps=30"),
        ("--precision=int8", "--steady-state", "--check"),
    ],
)
def test_a_remote_run_equals_a_local_one(gpnpu, serve, options):
    remote = gpnpu.run("net.onnx", [], *options, serve().flag)
    assert_same(remote, gpnpu.run("net.onnx", [], *options))


def test_an_overflow_of_fp16_on_a_server_names_its_node(gpnpu, serve, tmp_path):
    flag = serve().flag
    np.save(tmp_path / "x.npy", X * 5000)
    gpnpu("compile", "net.onnx", "--precision=fp16", "-o", "net.elf")
    assert "node 'conv'" in gpnpu("run", "net.elf", "-i", "x.npy", flag, status=3).stderr


def test_runs_over_tls_are_stored_as_local_ones(gpnpu, serve, tmp_path):
    server = serve("--secret-file=secret")
    np.save(tmp_path / "x.npy", X)
    for mode in ("-i", "x.npy"), ("--timing-only",):
        gpnpu("run", "net.onnx", *mode)
        gpnpu("run", "net.onnx", *mode, server.flag, env={"GPNPU_RPC_SECRET": SECRET})
    rows = stored(tmp_path, "SELECT cycles, energy_mj, bytes FROM runs, timeline_data ON id=run_id")
    assert rows == [rows[0]] * 4
    assert server.log().count("uploaded") == 1


def test_kernels_and_their_faults(gpnpu, serve):
    server = serve()
    np.save(gpnpu.folder / "x.npy", X)
    scale = "k.cl", "scale", ["x.npy", np.float32(3)], Range((X.size,))
    remote = launch(gpnpu, *scale, server.flag)
    assert_same(remote, launch(gpnpu, *scale))
    np.testing.assert_array_equal(remote.outputs[0], X * 3)
    stray = "launch", "k.cl", "stray", "zeros:4", "--global", 1
    fault = gpnpu(*stray, status=3).stderr.removeprefix("gpnpu: ")
    assert gpnpu(*stray, server.flag, status=3).stderr.endswith(fault)
    logged = "launch", "k.cl", "scale", "zeros:4", 2, "--global", 4, "--log-instructions"
    assert gpnpu(*logged, server.flag).stderr == gpnpu(*logged).stderr != ""


def test_the_cache_drops_the_least_recently_used(gpnpu, serve):
    server = serve("--cache-size=15MB")
    for product, uploads in ("QC-U", 1), ("QC-U", 1), ("QC-P", 2), ("QC-U", 3):
        gpnpu("run", "zoo:resnet18", "--timing-only", "--product", product, server.flag)
        assert server.log().count("uploaded") == uploads


def test_a_damaged_memo_of_a_hash_is_only_a_miss(gpnpu, serve, tmp_path):
    server, cache = serve(), {"XDG_CACHE_HOME": str(tmp_path / "own")}
    run = "run", "zoo:resnet18", "--timing-only", server.flag
    gpnpu(*run, env=cache)
    (memo,) = tmp_path.glob("own/gpnpu/digests-1/*")
    good = memo.read_bytes()
    memo.write_bytes(bytes(32) + good[32:])
    gpnpu(*run, env=cache)
    assert (memo.read_bytes(), server.log().count("uploaded")) == (good, 1)


def test_secrets_must_agree(gpnpu, serve, tmp_path):
    secure, plain = serve("--secret-file=secret"), serve(PLAIN)
    for server, secret, words in (
        (secure, SECRET.upper(), "another secret"),
        (secure, "", "another secret"),
        (secure, "none", "has a secret, and this end has none"),
        (plain, "", "has no secret"),
        (plain, SECRET, "has no secret"),
        (secure, "short", "at least 16"),
    ):
        done = gpnpu("run", "net.onnx", server.flag, env={"GPNPU_RPC_SECRET": secret}, status=2)
        assert words in done.stderr
    assert not (tmp_path / "gpnpu.db").exists()
    gpnpu("run", "net.onnx", secure.flag, env={"GPNPU_RPC_SECRET_FILE": "secret"})


def test_by_default_a_server_is_for_its_owner_alone(gpnpu, serve, tmp_path, monkeypatch):
    gpnpu.env |= {"XDG_CONFIG_HOME": "", "HOME": str(tmp_path / "home")}
    server, secret = serve(), tmp_path / "home/.config/gpnpu/secret"
    assert (secret.stat().st_mode & 0o777, len(bytes.fromhex(secret.read_text()))) == (0o600, 32)
    assert [*secret.parent.iterdir()] == [secret]
    run = "run", "net.onnx", server.flag
    stranger = {"HOME": str(tmp_path / "stranger")}
    assert "another secret" in gpnpu(*run, env=stranger, status=2).stderr
    assert "has a secret" in gpnpu(*run, PLAIN, env=stranger, status=2).stderr
    assert "no home folder" in gpnpu(*run, env={"HOME": ""}, status=2).stderr
    assert "uploaded" not in server.log()
    gpnpu(*run)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home/.config"))
    get_rpc_session(remote=server.address)
    secret.chmod(0o640)
    assert "open to other users" in gpnpu(*run, status=2).stderr


def test_nothing_goes_beyond_loopback_without_a_secret(gpnpu, serve, tmp_path):
    # The port is taken, so that even a broken guard opens nothing.
    everywhere = f"0.0.0.0:{serve().port}"
    (tmp_path / "empty").write_text("\n")
    listen = "serve", "--listen", everywhere
    assert "needs a shared secret" in gpnpu(*listen, PLAIN, status=2).stderr
    assert "at least 16" in gpnpu(*listen, "--secret-file=empty", status=2).stderr
    assert "in use" in gpnpu(*listen, "--secret-file=secret", status=4).stderr
    done = gpnpu("run", "net.onnx", "--remote", everywhere, PLAIN, status=2)
    assert "needs the shared secret" in done.stderr


def request(image=b"", job_size=0, version=__version__, digest=None):
    digest = digest or hashlib.sha256(image).digest()
    head = bytes([len(version)]) + version.encode() + b"\x02"
    return GREETING + message(REQUEST, head + digest + bytes([len(image), job_size]))


def test_bad_messages_are_refused_and_the_server_goes_on(gpnpu, serve):
    server, image = serve("--stall-limit=1", PLAIN), bytes(64)
    cases = {
        b"GET / HT": "does not speak",
        b"GPNPUR\x09\x00": "speaks version 9",
        GREETING: "did not respond for 1 s",
        GREETING + message(99, b""): "malformed",
        GREETING + message(REQUEST, b"\xff"): "malformed",
        GREETING + struct.pack("<BQ", REQUEST, 2**62): "at most 64",
        request(version="0.0.0"): "the client 0.0.0",
        request(image, digest=bytes(32)) + message(IMAGE, image): "does not match its hash",
        request(image, 3) + message(IMAGE, image) + message(JOB, b"abc"): "the job",
    }
    for data, words in cases.items():
        before = len(server.log())
        said = exchange(server, data)
        assert words in server.log()[before:]
        assert words.encode() in said if data.startswith(GREETING) else said == GREETING
    gpnpu("run", "net.onnx", server.flag, PLAIN)


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        (b"GPNPUR\x02\x00", 2, "speaks version 2"),
        (b"SSH-2.0-", 4, "does not speak"),
        (GREETING + message(77, b"x"), 4, "malformed"),
        (GREETING + struct.pack("<BQ", 2, 2**40), 4, "at most 64"),
        (GREETING + message(2, b"\x00") + message(5, bytes(9)), 4, "malformed"),
    ],
)
@pytest.mark.usefixtures("serve")
def test_bad_answers_are_refused(gpnpu, reply, status, words):
    with socket.create_server((HOST, 0)) as mock, ThreadPoolExecutor(1) as pool:
        flag = f"--remote={HOST}:{mock.getsockname()[1]}"
        done = pool.submit(gpnpu, "run", "net.onnx", flag, PLAIN, status=status)
        mock.settimeout(20)
        with mock.accept()[0] as connection:
            connection.sendall(reply)
            assert words in done.result().stderr


def test_limits(gpnpu, serve, tmp_path):
    server = serve("--time-limit=1", "--size-limit=1MB")
    assert "--time-limit of 1 s" in gpnpu(*SPIN, server.flag, status=3).stderr
    assert "--size-limit is 1" in gpnpu("run", "zoo:resnet18", server.flag, status=4).stderr
    assert not (tmp_path / "gpnpu.db").exists()
    gpnpu("run", "net.onnx", server.flag)


@pytest.mark.unsanitized
def test_the_memory_limit(gpnpu, serve, tmp_path):
    small = serve("--memory-limit=128MB")
    done = gpnpu("run", "net.onnx", "--ocm-size=256MB", small.flag, status=4)
    assert "--memory-limit of 128" in done.stderr
    assert not (tmp_path / "gpnpu.db").exists()


def test_a_busy_server_and_one_that_dies(gpnpu, serve, tmp_path):
    server = serve("--jobs=1")
    with ThreadPoolExecutor(1) as pool:
        spinning = pool.submit(gpnpu, *SPIN, server.flag, status=4)
        eventually(lambda: "uploaded" in server.log())
        busy = gpnpu("run", "net.onnx", server.flag, "--wait=1", status=None)
        server.stop()
        assert "closed the connection" in spinning.result().stderr
    assert (busy.returncode, "was busy for 1 s" in busy.stderr) == (4, True)
    assert not (tmp_path / "gpnpu.db").exists()


def test_a_run_ends_with_its_client(gpnpu, serve):
    server = serve("--jobs=1")
    words = [gpnpu.command, *map(str, SPIN), server.flag]
    with subprocess.Popen(words, cwd=gpnpu.folder, env=gpnpu.env) as client:
        try:
            eventually(lambda: "uploaded" in server.log())
        finally:
            client.kill()
    gpnpu("run", "net.onnx", server.flag, "--wait=20")


def test_options_that_do_not_fit(gpnpu, serve):
    server = serve()
    for options, words in (
        (["--remote", HOST], "expected HOST:PORT"),
        ([server.flag, "--key=a"], "drop one"),
        ([server.flag, "--trace=t.trace"], "trace"),
        (["--key=a"], "GPNPU_RPC_TRACKER_IP"),
        (["--tracker", server.address], "GPNPU_RPC_KEY"),
        (["--wait=3"], "are for a server"),
    ):
        assert words in gpnpu("run", "net.onnx", *options, status=2).stderr
    assert "1 to 256" in gpnpu("serve", "--listen", f"{HOST}:0", "-j0", status=2).stderr


def test_python_jobs_and_kernels(serve, tmp_path):
    server = serve("--secret-file=secret")
    with pytest.raises(InvalidInputError, match="another secret"):
        get_rpc_session(remote=server.address)
    session = get_rpc_session(remote=server.address, secret_file=tmp_path / "secret")
    job = ChimeraJob(tmp_path / "net.onnx")
    local, cycles = job.run_inference_harness([X], compare_ort=False), job.profile["cycles"]
    with pytest.raises(InvalidInputError, match="rpc_sess"):
        job.upload()
    job.rpc_sess = session
    job.compile(upload_on_success=True)
    assert server.log().count("uploaded") == 1
    np.testing.assert_equal(job.run_inference_harness([X], compare_ort=False), local)
    assert (job.profile["cycles"], server.log().count("uploaded")) == (cycles, 1)

    kernel, x = bind(KERNELS, name="scale"), X.copy()
    kernel.rpc_sess = session
    kernel(x, 2.0, global_size=x.size)
    np.testing.assert_array_equal(x, X * 2)
    assert server.log().count("uploaded") == 2
    server.stop()
    with pytest.raises(HostError, match=server.address):
        job.run_inference_harness([X])


@pytest.fixture
def tracker():
    tracker = Tracker()
    tracker.start()
    yield tracker
    tracker.stop()


def test_the_script_of_a_kernel_in_python(serve, tracker, monkeypatch, kernel_cache):
    """As the vendor's page on remote devices has it, with every name that it shows."""
    monkeypatch.setenv("AIPU_TVM_DEVICE_COMPILER", "/absent/aarch64-linux-gnu-g++")
    monkeypatch.setenv("AIPU_TVM_RPC_KEY", "board")
    monkeypatch.setenv("AIPU_TVM_RPC_TRACKER_IP", HOST)
    monkeypatch.setenv("AIPU_TVM_RPC_TRACKER_PORT", str(tracker.port))
    server = serve("--tracker", tracker.address, "--key=board")
    eventually(lambda: "registered" in server.log())
    vectors = S.ptr("i8x32", "global")

    @S.prim_func
    def add(x: vectors, y: vectors, total: vectors):
        total[0] = S.vadd(x[0], y[0])

    ex, cycles = aipu.tir.BuildManager().build(add), set()
    for ex.rpc_sess in [
        None,
        rpc.connect_tracker(HOST, tracker.port).request("board"),
        aipu.utils.get_rpc_session(rpc_key=None, tracker_host=None, tracker_port=None),
    ]:
        x, y, total = rand(32, "int8"), rand(32, "int8"), np.zeros(32, "int8")
        ex(x, y, total)
        testing.assert_allclose(total, x + y)
        cycles.add(ex.perf.cycles)
    assert len(cycles) == 1
    assert "uploaded" in server.log()
    with pytest.raises(FaultError, match=r"test_remote.py:\d+: TEC 0 writes"):
        ex(x, y, total[:8])


def test_a_pool_of_two_servers(gpnpu, serve, tracker, tmp_path, monkeypatch):
    pool = "--tracker", tracker.address, "--key", 'a "b":c'
    servers = [serve(*pool, "--jobs=1", "--secret-file=secret") for _ in range(2)]
    eventually(lambda: all("registered" in server.log() for server in servers))
    run = "run", "net.onnx", "--secret-file=secret"
    with ThreadPoolExecutor(6) as clients:
        list(clients.map(lambda _: gpnpu(*run, *pool), range(12)))
    cycles = gpnpu.json("run", "net.onnx", "--no-db")["metrics"]["cycles"]
    assert stored(tmp_path, "SELECT cycles FROM runs") == [(cycles,)] * 12
    assert [server.log().count("uploaded") for server in servers] == [1, 1]
    done = gpnpu(*run, "--tracker", tracker.address, "--key=other", status=2)
    assert """no server with the key 'other'; it has 'a "b":c'\n""" in done.stderr

    tracker.stop()
    tracker.start()
    eventually(lambda: all(server.log().count("registered") == 2 for server in servers))
    defaults = {
        "AIPU_TVM_RPC_TRACKER_IP": HOST,
        "CPS_TVM_RPC_TRACKER_PORT": str(tracker.port),
        "AIPU_TVM_RPC_KEY": "other",
        "GPNPU_RPC_KEY": pool[3],
    }
    gpnpu(*run, "--remote=tracker", env=defaults)
    monkeypatch.setenv("GPNPU_RPC_SECRET", SECRET)
    job = ChimeraJob(tmp_path / "net.onnx", rpc_sess=get_rpc_session(pool[3], HOST, tracker.port))
    job.run_inference_harness([X], compare_ort=False)
    assert sum(server.log().count("uploaded") for server in servers) == 3
    assert rpc.connect_tracker(HOST, tracker.port).request(pool[3]) == job.rpc_sess


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_a_pool_passes_over_a_stopped_server(gpnpu, serve, tracker, how):
    pool = "--tracker", tracker.address, "--key=a"
    servers = [serve(*pool, "--jobs=3") for _ in range(2)]
    eventually(lambda: all("registered" in server.log() for server in servers))
    servers[0].process.send_signal(how)
    for _ in range(6):
        gpnpu("run", "net.onnx", *pool)

    servers[1].process.send_signal(how)
    start = time.monotonic()
    done = gpnpu("run", "net.onnx", *pool, "--wait=2", status=4)
    assert "no server was free for 2 s" in done.stderr
    assert time.monotonic() - start >= 2
    with ThreadPoolExecutor(1) as clients:
        waiting = clients.submit(gpnpu, "run", "net.onnx", *pool)
        time.sleep(0.5)
        assert not waiting.done()
        serve(*pool)
        waiting.result()
