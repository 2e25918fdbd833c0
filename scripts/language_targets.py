#!/usr/bin/env python3
"""Prints how near language models come to the roofline, and exits with 1 if a target is missed.

Every figure is simulated, so it is the same on any host.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / "examples" / "llama-135m" / "config.json"
EDGE = "--product QC-P --ocm-size 4MB --ext-bw 25.6 --clock-freq-ghz 1"
HARDWARE = {"default": "", "edge": EDGE}
PRECISIONS = ("fp16", "w8a8", "w8a16", "w4a8", "w4a16")
CONTEXTS = (128, 2048, 8191)
MOST_DISTANCE, MOST_WRITTEN, LEAST_MAC_USE = 1.15, 1_000_000, 0.5

Form = tuple[str, Path, str]


def generate(command: Path, model: Path, options: str) -> Any:
    words = ["generate", str(model), *options.split(), "--timing-only", "--no-db", "--json"]
    done = subprocess.run([command, *words], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"gpnpu {' '.join(map(str, words))}: {done.stderr}")
    return json.loads(done.stdout)


def forms(exports: Path | None) -> Iterator[Form]:
    if exports is None:
        yield "config.json", CONFIG, ""
        yield from ((f"config.json, {p}", CONFIG, f"--precision {p}") for p in ("w8a8", "w4a16"))
        return
    optimum = exports / "smollm2_135m_optimum.onnx"
    yield "optimum", optimum, "--random-weights"
    for precision in PRECISIONS:
        yield f"optimum, {precision}", optimum, f"--random-weights --precision {precision}"
    yield "genai, int4", exports / "smollm2_135m_genai_int4.onnx", "--random-weights"


def decode_row(command: Path, form: Form, hardware: str) -> tuple[str, bool]:
    name, model, options = form
    steps = [
        generate(
            command,
            model,
            f"{options} {HARDWARE[hardware]} --prompt-tokens {context - 1} --new-tokens 2",
        )["steps"][1]
        for context in CONTEXTS
    ]
    distances = [step["cycles"] / step["roofline_cycles"] for step in steps]
    written = max(step["ext_wr_bytes"] for step in steps)
    met = max(distances) <= MOST_DISTANCE and written < MOST_WRITTEN
    cells = [name, hardware, *(f"{d:.2f}" for d in distances), f"{written / 1e3:.0f} kB"]
    return f"| {' | '.join(cells)} | {'yes' if met else 'NO'} |", met


def prefill_line(command: Path, form: Form) -> tuple[str, bool]:
    options = f"{form[2]} --precision w8a8 {EDGE} --prompt-tokens 2048 --new-tokens 1"
    use = generate(command, form[1], options)["metrics"]["mac_utilization"]
    text = f"A prefill of 2,048 tokens in w8a8, on edge, has {use:.1%} MAC use"
    return f"\n{text}; the target is {LEAST_MAC_USE:.0%}.", use >= LEAST_MAC_USE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("GPNPU", ROOT / "build" / "gpnpu")
    parser.add_argument("--gpnpu", type=Path, default=default, help="the command to run")
    parser.add_argument(
        "--exports", type=Path, metavar="DIR", help="of SmolLM2's exports, in place of its config"
    )
    arguments = parser.parse_args()
    command, models = arguments.gpnpu.resolve(), list(forms(arguments.exports))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [pool.submit(decode_row, command, form, hw) for form in models for hw in HARDWARE]
        jobs.append(pool.submit(prefill_line, command, models[0]))
        lines = [job.result() for job in jobs]
    contexts = " | ".join(f"{context:,}" for context in CONTEXTS)
    print(f"| Model | Hardware | {contexts} | Written | Met |\n|---|---|--:|--:|--:|--:|---|")
    print("\n".join(text for text, _ in lines))
    return 0 if all(met for _, met in lines) else 1


if __name__ == "__main__":
    sys.exit(main())
