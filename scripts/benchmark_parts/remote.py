"""A server on loopback: what a remote run costs, and whether it bears 32 clients."""

import os
import secrets
import shlex
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from .bench import PROGRAMS, Bench, CommandError
from .report import Figure, Report

ROUNDS = 15
TITLE = "A remote ResNet-18 over a local one: plain, TLS"
CLIENTS, REQUESTS = 32, 1000
MOST_RATIO, MOST_GROWTH_KB = 1.3, 256


@contextmanager
def server(bench: Bench) -> Iterator[tuple[int, str]]:
    """Gives its process id, and the option that uses it."""
    command = [bench.gpnpu, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=bench.env
    ) as process:
        try:
            assert process.stdout
            yield process.pid, f"--remote={process.stdout.readline().split()[-1]}"
        finally:
            process.terminate()


def figures(bench: Bench, arguments: str) -> str:
    """Gives nothing if the run failed."""
    try:
        lines = bench.run(f"{arguments} --no-db --json").splitlines()
    except CommandError:
        return ""
    return "".join(line for line in lines if '"created"' not in line)


def slowdown(bench: Bench, remote: str) -> float:
    """Of the best wall-clock times, since two processes share a remote run's work."""
    trials = [bench.trial(f"run resnet18.onnx --no-db --json {where}") for where in (remote, "")]
    rounds = [[trial().wall_seconds for trial in trials] for _ in range(bench.rounds)]
    there, here = map(min, zip(*rounds, strict=True))
    return float(there / here)


def held_kb(pid: int) -> int:
    """Its own memory, and that of the programs that it keeps."""
    process = Path(f"/proc/{pid}")
    resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    files = [file for file in (process / "fd").iterdir() if file.is_file()]
    kept = sum(file.stat().st_size for file in files if "memfd" in str(file.readlink()))
    return (resident + kept) // 1024


def load(bench: Bench, report: Report, pid: int, remote: str) -> None:
    bench.run(f"cc {shlex.quote(str(PROGRAMS / 'twice.cl'))} -o twice.elf")
    launch = "launch twice.elf twice random:64 --global=64 --product=QC-N"
    expected = figures(bench, launch)
    bench.run(f"{launch} {remote}")
    before = held_kb(pid)
    with ThreadPoolExecutor(CLIENTS) as clients:
        answers = list(clients.map(lambda _: figures(bench, f"{launch} {remote}"), range(REQUESTS)))
    lost = sum(not answer or answer != expected for answer in answers)
    growth = held_kb(pid) - before
    text = f"Of {REQUESTS:,} requests by {CLIENTS} clients a server loses {lost}, and grows by"
    report.note(f"{text} {growth} kB.", met=not lost and growth <= MOST_GROWTH_KB)


def measure(bench: Bench, report: Report) -> None:
    if not bench.wants(TITLE):
        return
    bench.env.pop("GPNPU_RPC_SECRET_FILE", None)
    bench.run("zoo resnet18 -o resnet18.onnx")
    ratios = []
    for secret in ("", secrets.token_hex()):
        bench.env["GPNPU_RPC_SECRET"] = secret
        with server(bench) as (pid, remote):
            ratios.append(Figure(slowdown(bench, remote), "x", MOST_RATIO))
            if secret:
                load(bench, report, pid, remote)
    report.add(TITLE, *ratios)
