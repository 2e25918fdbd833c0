"""A host that runs out of memory, disk or tasks: status 4 and a message, and nothing lost.

Set GPNPU_THOROUGH to a factor, such as 20, to try that many times more points of failure.
"""

import array
import json
import os
import random
import re
import resource
import shlex
import shutil
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from small_models import save_convnet

HERE = Path(__file__).parent
THOROUGH = int(os.environ.get("GPNPU_THOROUGH", "1"))
SMALL = "--product QC-N --ocm-size 1MB"
EARLIER = b"what the user had"
MB = 2**20

# Commands read from ../files, and may replace `out` files and add to gpnpu.db.
COMMANDS = {
    "run": f"run ../files/net.onnx {SMALL} -i ../files/x.npy -o outputs --trace out",
    "run-image": f"run ../files/net.onnx {SMALL} -i ../files/x.png --precision int8 --json --no-db",
    "run-threads": f"run ../files/net.onnx {SMALL} --num-cores 2 --no-db --check",
    "run-elf": "run ../files/net.elf --dram ../files/dram.json --ocm-size 512kB --db new.db",
    "replay": "replay ../files/net.trace --perfetto out",
    "compile": f"compile ../files/net.onnx {SMALL} -o out",
    "sweep": "sweep ../files/net.elf --ext-rd-bw 16,32,128 --where fps>0 -j 1",
    "sweep-unstored": "sweep ../files/net.trace --ext-rd-bw 16,32 --no-db --csv -j 2",
    "report": "report --where id<3 --json",
    "what-if": "report --run 1 --what-if --model ../files/net.elf",
    "diff": "diff",
    "merge": "merge ../files/other.db",
    "delete": "delete --run 3",
    "quantize": "quantize ../files/net.onnx -o out --calibration ../files/x.npy",
    "validate": f"validate ../files/net.onnx {SMALL}",
    "analyze": "analyze ../files/net.onnx",
    "zoo": "zoo mobilenetv2 -o out",
    "hw": "hw --hw ../files/hw.json --json",
    "objdump": "objdump ../files/net.elf",
    "as": "as ../files/stop.s -o out",
    "cc": "cc -c ../files/hello.c -o out",
    "ld": "ld ../files/hello.o -o out",
    "exec": "exec ../files/hello.elf",
    "launch": f"launch ../files/kinds.o ids zeros:512 --global 64 {SMALL} -o outputs --no-db",
}
# The drawing libraries end the process if one allocation fails, so they only meet real limits.
FIGURES = {f"plot-{kind}": f"plot --run 1 -o out.{kind}" for kind in ("png", "svg", "pdf")}
WRITERS = ["run", "run-elf", "replay", "compile", "sweep", "merge", "delete", "quantize", "as"]
REPLACED = ["out", "out.png", "out.svg", "out.pdf"]
OUTPUT_LIST = "outputs/.written-by-gpnpu"


def stored_runs(path):
    """Each run's cycles by its id. The file must be sound, and no run have part of its details."""
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        if not db.execute("SELECT * FROM sqlite_schema").fetchall():
            return {}
        assert not db.execute("PRAGMA foreign_key_check").fetchall()
        assert not db.execute("SELECT error FROM failed_points").fetchall()
        runs = db.execute(
            "SELECT id, cycles, (SELECT sum(cycles) FROM regions WHERE run_id = id), "
            "(SELECT count(*) FROM timeline_data WHERE run_id = id) FROM runs"
        ).fetchall()
    assert all(run[2:] in [(run[1], 1), (None, 0)] for run in runs)
    return {run[0]: run[1] for run in runs}


class Bench:
    """Runs a command in a folder that is the same at each start."""

    def __init__(self, gpnpu, folder):
        self.gpnpu, self.folder = gpnpu, folder
        self.work = folder / "work"
        self.stored = stored_runs(folder / "files" / "gpnpu.db")
        self.expected = {}
        before = folder / "before"
        gpnpu("run", folder / "files" / "net.elf", "--no-db", "--seed=9", "-o", before / "outputs")
        self.earlier = dict.fromkeys(REPLACED, EARLIER) | {
            str(path.relative_to(before)): path.read_bytes() for path in before.glob("outputs/*")
        }

    def start(self, name, limit=None, env=None, stdout=None):
        shutil.rmtree(self.work, ignore_errors=True)
        (self.work / "outputs").mkdir(parents=True)
        shutil.copy(self.folder / "files" / "gpnpu.db", self.work)
        for path, content in self.earlier.items():
            (self.work / path).write_bytes(content)
        # A preexec_fn would fork all of this process.
        prefix = ["prlimit", limit, "--"] if limit else []
        with open(stdout, "wb") if stdout else nullcontext(subprocess.PIPE) as output:
            return subprocess.run(
                [*prefix, self.gpnpu.command, *(COMMANDS | FIGURES)[name].split()],
                cwd=self.work,
                env={**self.gpnpu.env, **(env or {})},
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=60,
                check=False,
            )

    def results(self, done):
        found = {"stdout": re.sub(rb"\d{4}-\d\d-\d\dT[\d:]+Z", b"", done.stdout or b"")}
        for path in self.work.rglob("*"):
            if path.suffix == ".db":
                found[path.name] = stored_runs(path)
        for path in self.work.rglob("*"):
            if path.is_file() and path.suffix != ".db":
                content = path.read_bytes()
                is_dated = content.startswith(b"%PDF") and content.endswith(b"%%EOF\n")
                found[str(path.relative_to(self.work))] = b"PDF" if is_dated else content
        return found

    def attempt(self, name, **how):
        """Gives the status. The command gave its usual results, or else failed and harmed none."""
        if name not in self.expected:
            done = self.start(name)
            assert done.returncode == 0, done.stderr
            self.expected[name] = self.results(done)
        expected = self.expected[name]
        done = self.start(name, **how)
        assert done.returncode in (0, 4), (how, done.returncode, done.stderr)
        found = self.results(done)
        if done.returncode == 0:
            wrong = [key for key in found | expected if found.get(key) != expected.get(key)]
            assert not wrong, (how, done.stderr)
            return 0
        assert b"gpnpu: " in done.stderr, how
        for key in found.keys() - {"stdout", "gpnpu.db", "new.db"}:
            whole = [self.earlier.get(key), expected.get(key)]
            if key == OUTPUT_LIST:  # it has both while the outputs change over
                whole.append(expected[key] + self.earlier[key])
            is_whole = found[key] in whole
            assert is_whole, (how, key)
        assert found.keys() >= self.earlier.keys(), how
        kept = self.stored.items() & expected["gpnpu.db"].items()
        assert found["gpnpu.db"].items() >= kept, how
        return 4

    def refusing(self, kind, first=0, count=0):
        settings = {"SCARCE_KIND": kind, "SCARCE_FIRST": str(first), "SCARCE_COUNT": str(count)}
        return {"LD_PRELOAD": str(self.folder / "scarce_host.so"), **settings}

    def requests(self, name, kind, most):
        """The indices of some of a command's requests, shared among the places that make them."""
        log = self.folder / "requests"
        log.write_bytes(b"")
        self.attempt(name, env={**self.refusing(kind), "SCARCE_LOG": str(log)})
        places = defaultdict(list)
        for index, caller in enumerate(array.array("L", log.read_bytes())):
            places[caller].append(index)
        shuffled = random.Random(0)
        turns = [
            (turn, shuffled.random(), index)
            for indices in places.values()
            for turn, index in enumerate(shuffled.sample(indices, len(indices)))
        ]
        return [index for *_, index in sorted(turns)[: most * THOROUGH]]


@pytest.fixture(scope="module")
def bench(session_gpnpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scarcity")
    files = folder / "files"
    files.mkdir()
    compiler = shlex.split(os.environ.get("CC", "cc"))
    shim = ["-shared", "-fPIC", HERE / "scarce_host.c", "-o", folder / "scarce_host.so", "-ldl"]
    subprocess.run([*compiler, *shim], check=True)
    save_convnet(files / "net.onnx")
    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    Image.fromarray(pixels).save(files / "x.png")
    np.save(files / "x.npy", pixels.reshape(1, 3, 16, 16) / np.float32(255))
    (files / "dram.json").write_text('{"preset": "lpddr4-3200", "trcd": 32}')
    (files / "hw.json").write_text('{"product": "QC-P", "ocm_size": "2MB"}')
    (files / "stop.s").write_text("start: li a7, 93\n ecall\n")
    (files / "hello.c").write_text('#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    elf, trace, store = files / "net.elf", files / "net.trace", files / "gpnpu.db"
    session_gpnpu("compile", files / "net.onnx", *SMALL.split(), "-o", elf)
    session_gpnpu("run", elf, "--trace", trace, "--db", store)
    session_gpnpu("sweep", trace, "--ext-latency", "50,200", "--db", store, "-j", 1)
    session_gpnpu("replay", trace, "--tag", "other", "--db", files / "other.db")
    session_gpnpu("cc", "-c", files / "hello.c", "-o", files / "hello.o")
    session_gpnpu("ld", files / "hello.o", "-o", files / "hello.elf")
    session_gpnpu("cc", "-c", HERE / "kernels" / "kinds.cl", "-o", files / "kinds.o")
    return Bench(session_gpnpu, folder)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", COMMANDS)
def test_an_allocation_fails(bench, name):
    statuses = [
        bench.attempt(name, env=bench.refusing("memory", index, count=10**9 if turn % 3 else 1))
        for turn, index in enumerate(bench.requests(name, "memory", 12), 2)
    ]
    assert 4 in statuses


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", [*WRITERS, "launch", "plot-svg"])
def test_a_write_fails(bench, name):
    statuses = [
        bench.attempt(name, env=bench.refusing("disk", index, count=10**9 if turn % 2 else 1))
        for turn, index in enumerate(bench.requests(name, "disk", 8))
    ]
    assert 4 in statuses


@pytest.mark.unsanitized
def test_fewer_threads_will_do_but_a_tool_must_start(bench):
    assert bench.attempt("run-threads", env=bench.refusing("tasks", 0, 10**9)) == 0
    assert bench.attempt("sweep-unstored", env=bench.refusing("tasks", 1, 10**9)) == 0
    assert bench.attempt("sweep", env=bench.refusing("tasks", 0, 10**9)) == 4


@pytest.fixture(scope="module")
def least_memory(bench):
    """With less, the dynamic linker cannot start the command."""
    return next(
        size
        for size in range(4 * MB, 256 * MB, MB // 4)
        if bench.start("hw", limit=f"--as={size}").returncode in (0, 4)
    )


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", COMMANDS | FIGURES)
def test_the_address_space_runs_out(bench, least_memory, name):
    more = MB / 8
    while bench.attempt(name, limit=f"--as={least_memory + int(more)}") == 4:
        more *= 2 ** (1 / THOROUGH)
        assert more < 4096 * MB


@pytest.mark.unsanitized
@pytest.mark.parametrize("gathers", [False, True])
def test_a_timing_only_run_takes_no_address_space_for_tensors_that_it_skips(gpnpu, gathers):
    """One that gathers computes its indices, and so has a few of its tensors."""
    first = "Gather(table, ids)" if gathers else "Relu(table)"
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]>
        net (float[40000,256] table, int64[64] ids, float[8192,8192] x)
            => (float[N,256] rows, float[8192,8192] y) {{
            rows = {first}
            y = Relu(x)
        }}"""
    )
    onnx.save(model, gpnpu.folder / "net.onnx")
    words = ["run", "net.onnx", "--timing-only", "--no-db", "--json"]
    limited = json.loads(gpnpu(*words, limit=(resource.RLIMIT_AS, 200 * MB)).stdout)
    assert limited["metrics"] == json.loads(gpnpu(*words).stdout)["metrics"]
    assert limited["metrics"]["ext_wr_bytes"] >= 256 * MB
    assert any("gathered" in notice for notice in limited["notices"]) == gathers


@pytest.mark.parametrize("name", [*WRITERS, "zoo", "cc", "ld", *FIGURES])
def test_files_cannot_grow(bench, name):
    size = 100
    while bench.attempt(name, limit=f"--fsize={int(size)}") == 4:
        size *= 8 ** (1 / THOROUGH)
        assert size < 1024 * MB
    assert size > 100


@pytest.mark.parametrize(
    "name", sorted(COMMANDS.keys() - {"compile", "quantize", "zoo", "as", "cc", "ld"})
)
def test_standard_output_is_full(bench, name):
    assert bench.attempt(name, stdout="/dev/full") == 4


@pytest.mark.parametrize("name", ["run", "replay", "compile", "quantize", "zoo", "as"])
def test_an_output_is_full(bench, name):
    words = COMMANDS[name].replace("../files", str(bench.folder / "files")).split()
    words = ["/dev/full" if word == "out" else word for word in words]
    assert "No space left" in bench.gpnpu(*words, status=4).stderr
