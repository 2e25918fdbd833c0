"""Every feature once, on a small and a large input that nothing was tuned for. It has no targets.

`{a|b}` in a command is a for the small input and b for the large. A command is gpnpu's, unless it
starts with `./` or `python`.
"""

import json
import re
import shlex
import sys
from functools import partial

import numpy as np
import onnx

from . import networks
from .bench import PROGRAMS, ROOT, SHARED, Bench, CommandError
from .reference import in_r
from .report import Figure, Report

ROUNDS = 1
EXAMPLES = ROOT / "examples"
MODEL, SAMPLE = "{small|large}.onnx", "{small|large}.npy"
STORE = "--db {small|large}.db"  # of one run
GRID = "--db {few|many}.db"  # of a sweep
LATENCIES = "--ocm-size 1,4 --ext-rd-bw 8:40:+8 --ext-latency 10:{10|2000}:+10"
LLAMA = "llama-135m --prompt-tokens {8|700} --new-tokens {2|300}"
HISTOGRAM = "histogram random:{1000|1000000} zeros:256 --global {1000|1000000}"
PICTURE = "shared/images/chelsea.png"


def python(code: str) -> str:
    return f"python -c {shlex.quote(f'import gpnpu, numpy as np; {code}')}"


# What the commands read, made in this order. Each is made only if a command names it.
FILES = {
    "{small|large}.elf": f"compile {MODEL} -o {{small|large}}.elf",
    "{small|large}.trace": f"run {MODEL} --timing-only --trace {{small|large}}.trace",
    "{small|large}.db": f"run {MODEL} --timing-only {STORE}",
    "{few|many}.db": f"sweep small.onnx {LATENCIES} {GRID}",
    "histogram.elf": "cc histogram.cl -o histogram.elf",
}
FEATURES = {
    "Run": f"run {MODEL}",
    "Run, timing-only": f"run {MODEL} --timing-only",
    "Run in int8": f"run {MODEL} --precision int8 --calibration {SAMPLE}",
    "Run in fp16": f"run {MODEL} --precision fp16",
    "Run on four small cores": f"run {MODEL} --product QC-N --num-cores 4 --ocm-size 1MB",
    "Run on HBM": f"run {MODEL} --timing-only --dram hbm3",
    "Run with `--check`": f"run {MODEL} --check",
    "Run on a picture": f"run {MODEL} -i {PICTURE} --image-resize crop:0.875",
    "Run an LSTM": "run {short|long}.onnx",
    "Run TFLite": "run shared/deployed/tflite_{kws_int8|resnet8_float}/model.tflite",
    "Run an exported transformer": "run shared/shapes/{minilm_l6|whisper_tiny_encoder}.onnx"
    " --shape {input_ids=1x24|input_features=1x80x3000} --random-weights --timing-only",
    "Run a custom operator": "run model.onnx --custom-ops custom_op/ops.json --shape batch={1|64}",
    "Run a workload": "run {light|heavy}.json --num-cores 2",
    "Compile": f"compile {MODEL} -o out.elf",
    "Disassemble": "objdump {small|large}.elf",
    "Quantize": f"quantize {MODEL} --calibration {SAMPLE} -o out.onnx",
    "Quantize to 4 bits": f"quantize {MODEL} --precision w4a16 --calibration {SAMPLE} -o out.onnx",
    "Validate": f"validate {MODEL}",
    "Analyze": "analyze {small.onnx|llama-8b --shape sequence_length=1"
    " --shape past_sequence_length=9}",
    "Export from the zoo": "zoo {tiny-kws|vit-b16} -o out.onnx",
    "Record a trace": f"run {MODEL} --timing-only --trace out.trace",
    "Replay": "replay {small|large}.trace --ext-rd-bw 8",
    "Generate, timing-only": f"generate {LLAMA} --precision w4a8 --timing-only",
    "Generate with outputs": "generate zoo:llama-decode:layers={1|4}"
    " --prompt-tokens {8|100} --new-tokens 4",
    "Sweep latencies": f"sweep small.onnx {LATENCIES} --rerun",
    "Sweep structures": f"sweep {MODEL} --array-size 8,32 --macs-per-pe 8,16"
    " --ocm-size 1,8 --rerun",
    "Search": f"sweep {MODEL} --array-size 16,32 --ocm-size 1:8:x2 --clock-freq-ghz 0.4:1.8:+0.2"
    " --ext-bw 4:64:x2 --minimize 'energy_mj * system_area_mm2' --no-db",
    "Fit": "fit chips/measured/{ra8p1|rk3588}.csv --hw chips/base/{ra8p1|rk3588}.json -o chip.json",
    "Report a run": f"report --regions {STORE}",
    "Report what-if": f"report --what-if {STORE}",
    "Report a sweep as JSON": f"report --where 'fps > 0' --json {GRID}",
    "Report a Pareto front": f"report --pareto fps,power_mw,area_mm2 {GRID}",
    "Export for Perfetto": f"report --perfetto out.json {STORE}",
    "Plot a run": f"plot -o out.png {STORE}",
    "Plot a timeline": f"plot -o out.svg --kind timeline {STORE}",
    "Plot a sweep": f"plot -o out.pdf --kind pareto --x power_mw {GRID}",
    "Launch from source": f"launch histogram.cl {HISTOGRAM}",
    "Launch with `--check`": f"launch histogram.elf {HISTOGRAM} --check",
    "C: ten runs": f"./repeat {MODEL} 10",
    "C: pictures on streams": f"./pipeline {PICTURE}",
    "Python: import": python("gpnpu.HWConfig()"),
    "Python: a job": python(
        f"gpnpu.ChimeraJob('{MODEL}').run_inference_harness(compare_ort=False)"
    ),
    "Python: operators": python(
        "from gpnpu import ops; import functools; x = ops.Tensor(np.ones((9, 70), 'f4'));"
        "ops.run_node(functools.reduce(lambda y, _: ops.relu(ops.add(x, y)), range({2|300}), x))"
    ),
    "Python: a sweep": python(
        "gpnpu.sweep('small.onnx', ocm_size=[1, 4], ext_latency='10:{50|5000}:+10')"
    ),
    "Python: a kernel": "python language_kernel.py {4|1000}",
    "Python: jobs on a stream": python(
        "from gpnpu.device import *; c = Context(); s = Stream(c); x = np.load('small.npy');"
        "j = AIPUJob(c, AIPUModel(c.device, 'small.onnx'));"
        "[j.infer(x, s) for _ in range({2|500})]; s.synchronize()"
    ),
    "Python: pictures": python(
        "from gpnpu import media, device; c = device.Context();"
        "p = media.upload(c, np.ones(({48, 64|1080, 1920}, 3), 'u1'), 'rgb');"
        "bytes(media.encode_jpeg(media.resize(p, (300, 200), 'bicubic')));"
        "media.convert(p, 'yuv420').read()"
    ),
}


def forms(command: str) -> list[str]:
    """For the small input and, if that differs, for the large."""
    return list(dict.fromkeys(re.sub(r"{(.*?)\|(.*?)}", side, command) for side in (r"\1", r"\2")))


def words(bench: Bench, command: str) -> list[str]:
    first, *rest = shlex.split(command)
    if first == "python":
        return [sys.executable, *rest]
    return [first, *rest] if first.startswith("./") else [bench.gpnpu, first, *rest]


def write_inputs(bench: Bench) -> None:
    bench.link(*PROGRAMS.iterdir(), *EXAMPLES.iterdir(), ROOT / "chips")
    (bench.folder / "shared").symlink_to(SHARED)
    for name, model in (
        ("small", networks.sensor_classifier()),
        ("large", networks.unet()),
        ("short", networks.recurrent(5, 20)),
        ("long", networks.recurrent(300, 200)),
    ):
        onnx.save(model, bench.folder / f"{name}.onnx")
        shape = [size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim]
        np.save(bench.folder / f"{name}.npy", np.random.default_rng(0).random(shape, np.float32))
    light = [{"model": "small.onnx", "rate": 70, "cores": 1}, {"model": "short.onnx", "rate": 50}]
    heavy = [*light, *({"model": f"{m}.onnx", "rate": 30, "cores": 1} for m in ("large", "long"))]
    for name, entries in ("light", light), ("heavy", heavy):
        (bench.folder / f"{name}.json").write_text(json.dumps({"workload": entries}))
    # An installed package has its bytecode.
    bench.env |= {"PYTHONPYCACHEPREFIX": str(bench.folder), "PYTHONDONTWRITEBYTECODE": ""}
    bench.execute([sys.executable, "-c", "import gpnpu.aipu"])
    bench.execute([sys.executable, "custom_op/make_model.py"])
    for name in ("repeat", "pipeline"):
        library = f"-I{ROOT / 'include'}", f"-L{bench.libraries}", "-lgpnpu"
        bench.execute(["cc", f"{name}.c", "-o", name, *library])


def cell(bench: Bench, report: Report, command: str) -> str:
    if "shared/" in command and not SHARED.is_dir():
        return "needs `GPNPU_SHARED`"
    try:
        ((r, cost),) = in_r(bench, [partial(bench.cost, words(bench, command))])
    except CommandError as error:
        report.note(str(error).strip(), met=False)
        return "**fails**"
    return f"{Figure(r, 'R')}, {Figure(cost.megabytes, 'MB')}"


def measure(bench: Bench, report: Report) -> None:
    features = {name: command for name, command in FEATURES.items() if bench.wants(name)}
    if not features:
        return
    write_inputs(bench)
    for file, command in FILES.items():
        if any(file in feature for feature in features.values()):
            for form in forms(command):
                bench.run(form)
    for name, command in features.items():
        cells = [cell(bench, report, form) for form in forms(command)]
        report.table("Feature", "Small", "Large").rows[name] = [*cells, ""][:2]
