"""What derives from the tables of commands: help's examples, the manual page and completion."""

import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import llamas
from small_models import save_convnet, save_difference, save_model
from support import ROOT, Gpnpu, run_onnxruntime

# These wait for a user or a client.
ONLY_PARSED = ("view", "serve")
SOURCES = {
    "hello.c": "int main(void) { return 0; }",
    "main.c": "int triple(int); int main(void) { return triple(0); }",
    "kernel.s": ".globl triple\ntriple: slli a1, a0, 1\nadd a0, a0, a1\nret\n",
    "kernel.cl": "kernel void fill(global int *x) { x[get_global_id(0)] = TILE; }",
    "saxpy.cl": "kernel void saxpy(global const float *x, global float *y, float a)"
    "{ y[get_global_id(0)] += a * x[get_global_id(0)]; }",
    "blur.cl": "kernel void blur(global const float *x, global float *y)"
    "{ size_t i = get_global_id(1) * 512 + get_global_id(0); y[i] = (x[i] + x[i ^ 1]) / 2; }",
    "ranges.json": json.dumps({name: [-20, 20] for name in "xcry"}),
}


@pytest.fixture(scope="module")
def helps(session_gpnpu):
    """Each command's help by its name, and the overview by the empty name."""
    overview = session_gpnpu("--help").stdout
    names = re.findall(r"^  ([a-z]+) ", overview.partition("Options:")[0], re.MULTILINE)
    assert {"run", "serve"} <= set(names)
    return {"": overview} | {name: session_gpnpu(name, "--help").stdout for name in names}


def examples_in(text):
    return [line.strip() for line in text.partition("\nExamples:\n")[2].splitlines()]


def options_in(text):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", text, re.MULTILINE)


def write_what_the_examples_name(gpnpu):
    folder = gpnpu.folder
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    for name in ("model", "a", "b"):
        model = save_convnet(folder / f"{name}.onnx")
    image = ("f4", [1, 3, "height", "width"])
    nodes = [helper.make_node("Relu", ["input"], ["y"])]
    save_model(folder / "detector.onnx", nodes, {"input": image}, {"y": image})
    x = np.random.default_rng(0).normal(size=(1, 3, 16, 16)).astype(np.float32)
    (folder / "test_data").mkdir()
    np.save(folder / "test_data/output_0.npy", run_onnxruntime(model, [x])[0])
    for name in ("input", "samples", "test_data/input_0"):
        np.save(folder / name, x)
    for name in ("x", "y"):
        np.save(folder / name, np.ones(4096, np.float32))
    shutil.copy(ROOT / "traces/resnet18.trace", folder)
    (folder / "base.json").write_text('{"ext_bw": 4}')
    rows = "".join(f"zoo:tiny-{name},1\n" for name in ("ad", "kws", "vww", "resnet8"))
    (folder / "measured.csv").write_text("model,latency_ms\n" + rows)
    config = llamas.config_of("llama", vocab_size=256, max_position_embeddings=2048)
    llamas.save_config(folder / "llama", config)
    gpnpu("compile", model, "-o", "model.elf")
    gpnpu("cc", "-c", "main.c", "blur.cl")
    for tag in ("baseline", "ocm", "final"):
        gpnpu("sweep", model, "--ocm-size", "1,2", "--tag", tag, "--rerun")
    for name in ("alice", "bob", "gpnpu.shard0of2"):
        gpnpu("run", model, "--tag", "final", "--db", f"{name}.db")


def test_every_example_runs(device, helps):
    write_what_the_examples_name(device)
    env = {**device.env, "PATH": f"{device.command.parent}:{os.environ['PATH']}"}
    for name, text in helps.items():
        assert examples_in(text)
        for example in examples_in(text):
            assert example.startswith(f"gpnpu {name}")
            if name in ONLY_PARSED:
                device(*shlex.split(example)[1:], "--help")
                continue
            shell = ["bash", "-o", "pipefail", "-c", f"less() {{ cat; }}; {example}"]
            done = subprocess.run(shell, cwd=device.folder, env=env, capture_output=True)
            assert done.returncode == 0, (example, done.stderr)


def test_the_manual_page_has_all_of_the_help_and_no_warning(gpnpu, helps):
    if not shutil.which("groff"):
        pytest.skip("needs groff")
    page = gpnpu("--manual").stdout
    groff = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou"]
    done = subprocess.run(groff, input=page, capture_output=True, encoding="utf-8", check=True)
    assert done.stderr == ""
    whole = " ".join(done.stdout.split())
    sections = re.split(r"^   gpnpu (\w+)", done.stdout, flags=re.MULTILINE)
    by_name = dict(zip(["", *sections[1::2]], sections[::2], strict=True))
    assert by_name.keys() == helps.keys()
    for name, text in helps.items():
        assert set(options_in(text)) <= set(re.findall(r"--[\w-]+", by_name[name]))
        assert all(example in by_name[name] for example in examples_in(text))
        for meaning in re.findall(r"^(?: {30}| +-.*?  +)(\S.*)", text, re.MULTILINE):
            assert meaning in whole
    assert all(f"{status} " in whole.partition("EXIT STATUS")[2] for status in range(5))


@pytest.fixture(scope="module")
def shell(command, tmp_path_factory):
    """Types keys into an interactive bash, and gives the words that are then on its line."""
    folder = tmp_path_factory.mktemp("completion")
    (folder / "results").mkdir()
    for name in ("net.onnx", "net.txt", "my café.onnx", "chip.json", "in.npy", "results/a.db"):
        (folder / name).touch()
    env = {"PATH": f"{command.parent}:{os.environ['PATH']}", "HOME": folder, "LC_ALL": "C.UTF-8"}
    env |= {"INPUTRC": os.devnull, "HISTFILE": "", "TERM": "dumb"}

    def type_keys(keys):
        done = subprocess.run(
            ["bash", "--rcfile", ROOT / "cli/bash/gpnpu", "--noprofile", "-i"],
            input=f"{keys}\x01printf '%s\\n' \n",
            cwd=folder,
            env=Gpnpu(command, folder).env | env,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            timeout=60,
        )
        return done.stdout.replace(str(folder), "~").splitlines()

    return type_keys


def offered(shell, line):
    """By readline's key that inserts every completion."""
    return set(shell(f"gpnpu {line}\x1b*")[len(f"gpnpu {line}".split(" ")) - 1 :])


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        ("swe\t", "sweep"),
        ("help qu\t", "help quantize"),
        ("--ve\t", "--version"),
        ("run zoo:inc\t--ocm\t4", "run zoo:inceptionv1 --ocm-size 4"),
        ("run --product qc-p\tne\t", "run --product QC-P net.onnx"),
        ("run --timing-only my\t--json", "run --timing-only 'my café.onnx' --json"),
        ("run my\\ c\t", "run 'my café.onnx'"),
        ("run 'my c\t", "run 'my café.onnx'"),
        ("run ~/ne\t", "run ~/net.onnx"),
        ("run net.onnx --hw=c\t", "run net.onnx --hw=chip.json"),
        ("run net.onnx -i data=i\t", "run net.onnx -i data=in.npy"),
        ("run net.onnx --input=data=i\t", "run net.onnx --input=data=in.npy"),
        ("run net.onnx -o \tx", "run net.onnx -o results/x"),
        ("run net.onnx --tag n\t", "run net.onnx --tag n"),
        ("run --dram=dd\t net.onnx\x02\x02\x02", "run --dram=ddr4-2400 net.onnx"),
        ("run --dra net.onnx" + "\x02" * 9 + "\t", "run --dram net.onnx"),
        ("hw --set bra\t2", "hw --set branch_penalty=2"),
        ("hw --set dram=lpddr5-\t", "hw --set dram=lpddr5-6400"),
        ("sweep --process-node 3nm,28\t", "sweep --process-node 3nm,28nm"),
        ("report --pareto fps,area_mm\t", "report --pareto fps,area_mm2"),
        ("plot --kind ro\t", "plot --kind roofline"),
        ("merge r\t\t", "merge results/a.db"),
        ("zoo vit\t", "zoo vit-b16"),
        ("cc -c net.t\t", "cc -c net.txt"),
        ("nonsense n\t", "nonsense n"),
    ],
)
def test_tab_completes(shell, keys, line):
    assert shell(f"gpnpu {keys}")[1:] == shlex.split(line)


def test_every_command_and_option_is_offered(shell, helps):
    assert offered(shell, "") == helps.keys() - {""}
    for name in helps.keys() - {""}:
        assert offered(shell, f"{name} --") == {"--help", *options_in(helps[name])}


def test_the_values_offered_are_the_librarys(shell, gpnpu):
    assert offered(shell, "zoo ") == {model["name"] for model in gpnpu.json("zoo")}
    assert offered(shell, "hw --set ") == {f"{key}=" for key in gpnpu.json("hw")}
    table = [line.split(" | ") for line in gpnpu("hw", "--markdown").stdout.splitlines()]
    rows = {row[0].strip("| `"): row for row in table}
    for key in ("product", "array_size", "macs_per_pe", "process_node"):
        assert offered(shell, f"hw --{key} ") == set(re.split(", | or ", rows[key][2]))
    presets = rows["dram"][3].strip("| ").split(", ")
    assert offered(shell, "hw --dram ") == {*presets, "none", "chip.json", "results"}


def test_every_word_offered_is_taken(gpnpu, helps):
    save_convnet(gpnpu.folder / "net.onnx")
    gpnpu("sweep", "net.onnx", "--ocm-size", "1,2", "--ext-rd-bw", "1,2")
    Image.radial_gradient("L").resize((3, 3)).save(gpnpu.folder / "photo.png")
    needed = ["--precision=int8", "--image-layout=nchw"]
    # An image fits this shape in either layout.
    model, taken = [save_difference(gpnpu.folder / "cube.onnx", shape=(3, 3, 3)), "-iphoto.png"], 0
    llamas.save_config(gpnpu.folder / "llama", llamas.config_of("llama"))
    decoder = ["llama", "--shape=sequence_length=1", "--shape=past_sequence_length=3"]
    for option in options_in(helps["compile"]):
        if option == "--set" or f"{option}  " in helps["compile"]:
            continue
        for word in gpnpu("--complete", "compile", option, "").stdout.split():
            if not word.startswith("*"):
                subject = decoder if option == "--kv-precision" else [*model, *needed]
                gpnpu("compile", *subject, "-o", "net.elf", option, word)
                taken += 1
    assert taken > 40
    kinds = gpnpu("--complete", "plot", "--kind", "").stdout.split()
    assert kinds == re.findall(r"^  ([a-z-]+)  ", helps["plot"], re.MULTILINE)
    needs = {"context": "decode steps", "schedule": "a workload", "search": "--minimize"}
    for kind in kinds:
        done = gpnpu("plot", "-o", "figure.svg", "--kind", kind, status=2 * (kind in needs))
        assert needs.get(kind, "") in done.stderr
