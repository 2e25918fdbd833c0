"""Workloads, against arithmetic on what each model takes alone."""

import json
import random
from fractions import Fraction

import numpy as np
import pytest

import gpnpu as package
import llamas
from figures import Svg, assert_legible
from gpnpu import device
from small_models import save_convnet
from test_cli_store import query

KWS, AUTOENCODER, VWW = "zoo:tiny-kws", "zoo:tiny-ad", "zoo:tiny-vww"
CHIP = ("--array-size", 8, "--clock-freq-ghz", 1, "--ocm-size", 1, "--ext-rd-bw", 1)


def save(gpnpu, *entries, name="w.json"):
    (gpnpu.folder / name).write_text(json.dumps({"workload": entries}))
    return name


def schedule(gpnpu, entries, *options):
    report = gpnpu.json("run", save(gpnpu, *entries), *CHIP, "--no-db", *options)
    return report["metrics"], report["workload"]


def alone(gpnpu, model, *options):
    return gpnpu.json("run", model, *CHIP, "--timing-only", "--no-db", *options)


def idle_mw(gpnpu, *options):
    return alone(gpnpu, KWS, "--target-fps", 1e-9, *options)["target"]["power_mw"]


def test_load_power_and_responses(gpnpu):
    a, b = (alone(gpnpu, model)["metrics"] for model in (AUTOENCODER, KWS))
    entries = [{"model": AUTOENCODER, "rate": 100}, {"model": KWS, "rate": 50, "deadline_ms": 5}]
    whole, (first, second) = schedule(gpnpu, entries)
    load = (100 * a["latency_ms"] + 50 * b["latency_ms"]) / 1e3
    power = 100 * a["energy_mj"] + 50 * b["energy_mj"] + (1 - load) * idle_mw(gpnpu)
    assert whole["load"] == pytest.approx(load, rel=1e-12)
    assert whole["power_mw"] == pytest.approx(power, rel=1e-6)
    assert whole["peak_power_mw"] == pytest.approx(
        max(a["peak_power_mw"], b["peak_power_mw"]), 1e-5
    )
    assert (whole["missed_deadlines"], whole["fps"]) == (0, pytest.approx(150))
    assert second["worst_response_ms"] == pytest.approx(b["latency_ms"])
    assert first["worst_response_ms"] == pytest.approx(a["latency_ms"] + b["latency_ms"])


@pytest.mark.parametrize("options", [(), ("--num-cores", 2), ("--set", "power_gating=on")])
def test_one_model_draws_what_its_target_rate_does(gpnpu, options):
    target = alone(gpnpu, KWS, "--target-fps", 3, *options)["target"]
    whole, _ = schedule(gpnpu, [{"model": KWS, "rate": 3}], *options)
    assert whole["load"] == pytest.approx(target["duty_cycle"])
    assert whole["power_mw"] == pytest.approx(target["power_mw"], rel=1e-5)


def worst_responses(costs, periods, deadlines, window):
    """Earliest deadline first on one core, job by job."""
    jobs = [(k * p, i) for i, p in enumerate(periods) for k in range(window // p)]
    worst, now = [0] * len(costs), 0
    while jobs:
        now = max(now, min(jobs)[0])
        job = min((j for j in jobs if j[0] <= now), key=lambda j: (j[0] + deadlines[j[1]], j[1]))
        jobs.remove(job)
        now += costs[job[1]]
        worst[job[1]] = max(worst[job[1]], now - job[0])
    return worst


def test_responses_are_those_of_a_plain_scheduler(gpnpu):
    models, rng, missed = (KWS, AUTOENCODER, VWW), random.Random(19), set()
    costs = [alone(gpnpu, model)["metrics"]["cycles"] for model in models]
    for _ in range(12):
        periods = [rng.choice([3, 4, 6, 8, 12]) * 200_000 for _ in models]
        deadlines = [rng.randrange(p // 2, p, 1000) + i for i, p in enumerate(periods)]
        if sum(map(Fraction, costs, periods)) > 1:
            continue
        entries = [
            {"model": model, "rate": 1e9 / period, "deadline_ms": deadline / 1e6}
            for model, period, deadline in zip(models, periods, deadlines, strict=True)
        ]
        whole, each = schedule(gpnpu, entries)
        worst = worst_responses(costs, periods, deadlines, 24 * 200_000)
        assert [round(entry["worst_response_ms"] * 1e6) for entry in each] == worst
        assert whole["missed_deadlines"] == sum(np.greater(worst, deadlines))
        missed.add(whole["missed_deadlines"] > 0)
    assert missed == {False, True}


def test_overload(gpnpu):
    a, b = (alone(gpnpu, model)["metrics"] for model in (AUTOENCODER, KWS))
    rates = 900 / a["latency_ms"], 360 / b["latency_ms"]
    entries = [{"model": AUTOENCODER, "rate": rates[0]}, {"model": KWS, "rate": rates[1]}]
    whole, each = schedule(gpnpu, entries)
    assert (whole["load"], whole["missed_deadlines"]) == (pytest.approx(1.26), 2)
    assert whole["power_mw"] == pytest.approx((0.9 * a["power_mw"] + 0.36 * b["power_mw"]) / 1.26)
    assert [entry["worst_response_ms"] for entry in each] == [None, None]

    entries = [
        {**entries[0], "rate": 2 * rates[0], "cores": [0]},
        {"model": KWS, "rate": 9, "cores": [1]},
    ]
    whole, each = schedule(gpnpu, entries, "--num-cores", 2)
    assert [entry["missed_share"] for entry in each] == [1, 0]


@pytest.mark.parametrize("cores", [[[0], [1]], [[0, 2], [1, 3]], [1, 1]], ids=str)
def test_models_on_their_own_cores_share_external_memory(gpnpu, cores):
    width = 1 if cores[0] == 1 else len(cores[0])
    single = alone(gpnpu, AUTOENCODER, "--num-cores", width)["metrics"]
    entries = [{"model": AUTOENCODER, "rate": 100, "cores": each} for each in cores]
    whole, each = schedule(gpnpu, entries, "--num-cores", 2 * width)
    # Each alone keeps the bus busy, so two take as long as all their bytes do at 1 GBps.
    together_ms = 2 * single["ext_rd_bytes"] / 1e6
    assert [entry["latency_ms"] for entry in each] == [single["latency_ms"]] * 2
    assert [entry["worst_response_ms"] for entry in each] == [pytest.approx(together_ms, 0.03)] * 2
    assert whole["load"] == pytest.approx(100 * together_ms / 1e3, 0.03)
    assert whole["ext_rd_gbps"] == pytest.approx(200 * single["ext_rd_bytes"] / 1e9, 1e-4)


@pytest.mark.parametrize("cores", [[0], [0, 1, 2]], ids=str)
def test_a_model_beside_one_that_needs_no_memory_takes_its_own_time(gpnpu, cores):
    entries = [
        {"model": VWW, "rate": 10, "cores": cores},
        {"model": KWS, "rate": 10, "cores": [3], "steady_state": True},
    ]
    _, (first, _) = schedule(gpnpu, entries, "--num-cores", 4, "--ext-rd-bw", 100)
    assert first["mean_run_ms"] == pytest.approx(first["latency_ms"], rel=2e-3)


def test_jobs_of_a_device_have_the_same_time_and_energy(gpnpu):
    entries = [{"model": m, "rate": 10, "cores": [i]} for i, m in enumerate((AUTOENCODER, VWW))]
    _, each = schedule(gpnpu, entries, "--num-cores", 2)
    hw = package.HWConfig(array_size=8, clock_freq_ghz=1, ocm_size=1, ext_rd_bw=1, num_cores=2)
    context = device.Context(device.Device(hw))
    jobs = [device.AIPUJob(context, device.AIPUModel(context.device, e["model"])) for e in entries]
    for job in jobs:
        job.run(device.Stream(context))
    context.synchronize()
    for job, entry in zip(jobs, each, strict=True):
        assert job.stats.latency_ms == pytest.approx(entry["mean_run_ms"], rel=1e-9)
        assert job.stats.energy_mj == pytest.approx(entry["energy_mj"], rel=1e-9)
        assert entry["mean_run_ms"] > 1.1 * entry["latency_ms"]


@pytest.mark.parametrize(("ocm_kb", "evicts"), [(2048, False), (384, True)])
def test_a_switch_reloads_the_weights_that_it_evicted(gpnpu, ocm_kb, evicts):
    ocm = ("--ocm-size", f"{ocm_kb}kB")
    warm, cold = (alone(gpnpu, AUTOENCODER, *ocm, *more) for more in (["--steady-state"], []))
    kept = cold["metrics"]["ext_rd_bytes"] - warm["metrics"]["ext_rd_bytes"]
    missing = kept - (ocm_kb * 1024 - warm["compile"]["max_ocm_bytes"]) if evicts else 0
    entry = {"model": AUTOENCODER, "rate": 10, "steady_state": True}
    _, each = schedule(gpnpu, [entry, entry], *ocm)
    for figures in each:
        assert figures["reload_bytes"] == pytest.approx(missing, rel=0.01)
        by_hand = warm["metrics"]["latency_ms"] + missing / 1e6
        assert figures["mean_run_ms"] == pytest.approx(by_hand, rel=0.01)


def test_a_generation_is_one_job(gpnpu):
    llamas.save_config(gpnpu.folder / "llm", llamas.config_of("llama"))
    counts = ("--prompt-tokens", 8, "--new-tokens", 4)
    single = gpnpu.json("generate", "llm", *counts, *CHIP, "--timing-only")["metrics"]
    talk = {"model": "llm", "rate": 2, "prompt_tokens": 8, "new_tokens": 4}
    whole, _ = schedule(gpnpu, [talk])
    assert whole["load"] == pytest.approx(2 * single["latency_ms"] / 1e3)
    path = save(gpnpu, talk, {"model": KWS, "rate": 1})
    same, longer = (p["workload"] for p in gpnpu.json("sweep", path, *CHIP, "--new-tokens", "4,12"))
    assert (same[0]["load"], same[1]["latency_ms"]) == (whole["load"], longer[1]["latency_ms"])
    assert longer[0]["load"] > 2 * whole["load"]
    entries = [{**talk, "cores": [0]}, {"model": AUTOENCODER, "rate": 2, "cores": [1]}]
    _, (first, second) = schedule(gpnpu, entries, "--num-cores", 2)
    assert 0 < first["mean_run_ms"] - first["latency_ms"] <= second["latency_ms"]


def test_an_entry_takes_options_with_paths_from_its_own_folder(gpnpu):
    folder = gpnpu.folder / "product"
    folder.mkdir()
    save_convnet(folder / "net.onnx")
    (folder / "directives.json").write_text('{"directives": []}')
    entry = {"model": "net.onnx", "rate": "30", "Deadline-ms": "500us", "precision": "fp16"}
    path = save(
        gpnpu, {**entry, "batch-size": 2, "directives": ["directives.json"]}, name="product/w.json"
    )
    for precision, more in ("fp16", []), ("int8", ["--precision", "int8"]):
        (figures,) = gpnpu.json("run", path, *CHIP, *more)["workload"]
        single = alone(gpnpu, "product/net.onnx", "--precision", precision, "--batch-size", 2)
        assert (figures["latency_ms"], figures["deadline_ms"]) == (
            single["metrics"]["latency_ms"],
            0.5,
        )


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"model": KWS, "rate": 0}, "rate is 0"),
        ({"model": KWS, "rate": -3}, "above 0"),
        ({"model": KWS}, "no 'rate'"),
        ({"rate": 1}, "no 'model'"),
        ({"model": KWS, "rate": 1, "dedline_ms": 2}, "deadline_ms"),
        ({"model": "gone.onnx", "rate": 1}, "gone.onnx"),
        ({"model": "w.json", "rate": 1}, "a workload too"),
        ({"model": KWS, "rate": 1, "cores": [1]}, "--num-cores"),
        ({"model": KWS, "rate": 1, "cores": 0}, "such as [0]"),
        ({"model": KWS, "rate": 1, "cores": [0, 0]}, "twice"),
        ({"model": KWS, "rate": 1, "ocm_size": 4}, "whole workload"),
        ({"model": KWS, "rate": 1, "precision": "int3"}, "int3"),
        (7, "an object"),
    ],
)
def test_a_bad_entry_is_named(gpnpu, entry, words):
    message = gpnpu("run", save(gpnpu, {"model": KWS, "rate": 1}, entry), status=2).stderr
    assert "w.json: entry 2" in message
    assert words in message


@pytest.mark.parametrize(
    "words",
    [
        "compile w.json -o w.elf",
        "compile w.json --emit graph -o -",
        "quantize w.json -o w.onnx",
        "analyze w.json",
        "validate w.json",
        "run w.json --trace w.trace",
        "run w.json --target-fps 3",
        "run w.json --shape 1x3",
        "generate w.json --prompt-tokens 4",
    ],
)
def test_what_needs_one_model_refuses_a_workload(gpnpu, words):
    save(gpnpu, {"model": KWS, "rate": 1})
    assert "workload" in gpnpu(*words.split(), status=2).stderr


def test_it_is_stored_swept_compared_and_drawn(gpnpu):
    path = save(
        gpnpu, {"model": AUTOENCODER, "rate": 1000, "name": "<b>"}, {"model": KWS, "rate": 500}
    )
    report = gpnpu.json("run", path, *CHIP)
    assert gpnpu.json("report") == report
    same, slow = gpnpu.json("sweep", path, *CHIP[:-1], "1,0.1")
    assert (same["id"], slow["metrics"]["missed_deadlines"]) == (report["id"], 2)
    store = gpnpu.folder / "gpnpu.db"
    assert query(store, "SELECT id FROM runs WHERE load > 1") == [{"id": 2}]
    assert len(query(store, "SELECT * FROM workload_models")) == 4
    assert "unbounded" in gpnpu("diff", 1, 2).stdout
    assert "Missed" in gpnpu("report", "--list", "--where", "load < 100%").stdout
    assert "ocm_size 2MB" in gpnpu("report", "--run", 1, "--what-if").stdout
    gpnpu("plot", "--run", 1, "-o", "w.svg")
    assert len(Svg(gpnpu.folder / "w.svg").outlines("running")) == 3
    for kind in "schedule", "combined", "timeline", "per-core", "roofline":
        gpnpu("plot", "--run", 2, "--kind", kind, "-o", "w.pdf")
        assert_legible(gpnpu.folder / "w.pdf")
    hw = package.HWConfig(array_size=8, clock_freq_ghz=1, ocm_size=1, ext_rd_bw=1)
    assert package.run_workload(gpnpu.folder / path, hw).workload == report["workload"]


def test_a_large_generation_keeps_its_layers_beside_another_job(gpnpu):
    sizes = {"hidden_size": 2048, "intermediate_size": 4096, "num_hidden_layers": 12}
    config = {"model_type": "llama", "vocab_size": 64, "num_attention_heads": 16, **sizes}
    llamas.save_config(gpnpu.folder / "llm", {**config, "torch_dtype": "float32"})
    talk = {"model": "llm", "rate": 1, "prompt_tokens": 1, "new_tokens": 1, "cores": [0]}
    path = save(gpnpu, talk, {"model": KWS, "rate": 1, "cores": [1]})
    first, _ = gpnpu.json("run", path, "--num-cores", 2)["workload"]
    assert first["mean_run_ms"] >= first["latency_ms"]
