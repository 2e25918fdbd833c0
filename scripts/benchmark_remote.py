#!/usr/bin/env python3
"""Measures a server on loopback against its targets, and exits with 1 if one is missed."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

GPNPU = Path(os.environ.get("GPNPU", Path(__file__).parents[1] / "build" / "gpnpu")).resolve()
ROUNDS, CLIENTS, REQUESTS = 15, 32, 1000
KERNEL = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"


@contextmanager
def server() -> Iterator[tuple[int, str]]:
    """Gives its process id, and the option that uses it."""
    command = [str(GPNPU), "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.pid, f"--remote={process.stdout.readline().split()[-1]}"
        finally:
            process.terminate()


def run(*words: str) -> str:
    """Gives the figures, or nothing if the run failed."""
    command = [str(GPNPU), *words, "--no-db", "--json"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    return "".join(line for line in lines.splitlines() if '"created"' not in line)


def seconds(*words: str) -> float:
    start = time.perf_counter()
    if not run(*words):
        sys.exit(f"gpnpu {' '.join(words)} failed")
    return time.perf_counter() - start


def slowdown(model: str, remote: str) -> float:
    """Of the best wall-clock times, since two processes share a remote run's work."""
    rounds = [(seconds("run", model, remote), seconds("run", model)) for _ in range(ROUNDS)]
    there, here = map(min, zip(*rounds, strict=True))
    return float(there / here)


def held_kb(pid: int) -> int:
    """Its own memory, and that of the programs that it keeps."""
    process = Path(f"/proc/{pid}")
    resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    files = [file for file in (process / "fd").iterdir() if file.is_file()]
    kept = sum(file.stat().st_size for file in files if "memfd" in str(file.readlink()))
    return (resident + kept) // 1024


def load(pid: int, remote: str) -> tuple[int, int]:
    """Gives the requests that were lost or wrong, and the server's growth in kB."""
    Path("twice.cl").write_text(KERNEL)
    subprocess.run([GPNPU, "cc", "-c", "twice.cl", "-o", "twice.o"], check=True)
    launch = "launch", "twice.o", "twice", "random:64", "--global=64", "--product=QC-N"
    expected = run(*launch)
    run(*launch, remote)
    before = held_kb(pid)
    with ThreadPoolExecutor(CLIENTS) as clients:
        answers = list(clients.map(lambda _: run(*launch, remote), range(REQUESTS)))
    return sum(not answer or answer != expected for answer in answers), held_kb(pid) - before


def main() -> int:
    os.environ.pop("GPNPU_RPC_SECRET_FILE", None)
    rows: list[tuple[str, float, float]] = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run([GPNPU, "zoo", "resnet18", "-o", "resnet18.onnx"], check=True)
        for link, secret in ("plain", ""), ("TLS", secrets.token_hex()):
            os.environ["GPNPU_RPC_SECRET"] = secret
            with server() as (pid, remote):
                ratio = slowdown("resnet18.onnx", remote)
                rows.append((f"ResNet-18, cached, {link}: times a local run", ratio, 1.3))
                if secret:
                    lost, growth = load(pid, remote)
                    rows.append((f"Lost of {REQUESTS} requests by {CLIENTS} clients", lost, 0))
                    rows.append(("The server's growth meanwhile, in kB", growth, 256))
    print("| Measure | Found | At most | Met |\n|---|---|---|---|")
    for title, found, most in rows:
        print(f"| {title} | {found:.3g} | {most} | {'yes' if found <= most else 'NO'} |")
    return int(any(found > most for _, found, most in rows))


if __name__ == "__main__":
    sys.exit(main())
