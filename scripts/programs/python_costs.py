"""Prints what the Python package costs as JSON, for the benchmark's part `python`."""

import ctypes
import gc
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpnpu import ChimeraJob, DisableLogger, _core, device, ops

ROUNDS = 9
IMAGE = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)


def seconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    work()
    return clock() - start


def second_run_compilations() -> float:
    def run() -> int:
        ops.run_graph(ops.Graph(ops.conv(ops.Tensor(IMAGE), np.ones((8, 3, 3, 3)))))
        return ops.cache_info().compilations

    first = run()
    return run() - first


def call_overhead(job: ChimeraJob) -> float:
    """The CPU time of a call outside gpnpu_program_run, as a percentage of that inside."""
    fetch, inside = vars(_core)["fetch"], []

    def timed_fetch(ctype: str, *arguments: object) -> object:
        start = time.process_time()
        result = fetch(ctype, *arguments)
        if ctype == "gpnpu_run *":
            inside.append(time.process_time() - start)
        return result

    vars(_core)["fetch"] = timed_fetch
    whole = [
        seconds(lambda: job.run_inference_harness([IMAGE], compare_ort=False), time.process_time)
        for _ in range(ROUNDS)
    ]
    vars(_core)["fetch"] = fetch
    return 100 * (sum(whole) / sum(inside) - 1)


def batch_speedup(job: ChimeraJob) -> float:
    def batch(threads: int) -> float:
        return seconds(
            lambda: job.run_batch_inference_harness([[IMAGE]] * 8, threads), time.monotonic
        )

    one, two = np.min([(batch(1), batch(2)) for _ in range(3)], axis=0)
    return float(one / two)


def graph_round() -> None:
    """Builds a graph, compiles it, runs it and frees it all."""
    graph = ops.Graph(ops.relu(ops.Tensor(IMAGE[0, 0, 0])))
    ops.run_graph(graph)
    str(graph.perf)
    ops.clear_cache()


def device_round(context: device.Context) -> None:
    """Makes a stream, memory, a job and an event on a lasting device, runs and frees them."""
    stream = device.Stream(context)
    (result,) = context.run_operator("Relu", context.upload(IMAGE[0, 0, 0], stream), stream=stream)
    result.read(stream)
    stream.record().synchronize()


def memory_growth_kb(one_round: Callable[[], None]) -> float:
    def resident_after(rounds: int) -> float:
        for _ in range(rounds):
            one_round()
        # What is free but not yet given back is no leak.
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1024

    settled = resident_after(1000)
    return resident_after(10_000) - settled


def main() -> None:
    with DisableLogger():
        context = device.Context()
        growths = memory_growth_kb(graph_round), memory_growth_kb(lambda: device_round(context))
        job = ChimeraJob("zoo:resnet18")
        job.run_inference_harness([IMAGE], compare_ort=False)
        costs = {
            "compilations": second_run_compilations(),
            "overhead": call_overhead(job),
            "speedup": batch_speedup(job),
            "growth": max(growths),
        }
    print(json.dumps(costs))


if __name__ == "__main__":
    main()
