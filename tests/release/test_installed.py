"""An installation in $GPNPU_PREFIX and a wheel in $GPNPU_WHEEL_VENV, whose sources are gone."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import llamas
from serving import Server
from small_models import save_convnet
from support import ROOT, Gpnpu, assert_float_match, run_onnxruntime

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wcast-qual", "-Wundef"]
STRICT += ["-Werror"]
COMPILERS = {
    "gcc": ["-xc", "-std=c99", "-Wstrict-prototypes"],
    "clang": ["-xc", "-std=c11", "-Wstrict-prototypes", "-Wdocumentation"],
    "g++": ["-xc++", "-std=c++11", "-Wold-style-cast"],
    "clang++": ["-xc++", "-std=c++20", "-Wold-style-cast"],
}
CLIENT = r"""
#include <gpnpu.h>
#include <gpnpu_runtime.h>
#include <gpnpu_runtime_media.h>
#include <stdio.h>

int main(void)
{
    gpnpu_model *model;
    gpnpu_program *program;
    gpnpu_run *run;
    double cycles;
    if (gpnpu_model_open(&model, "zoo:resnet18", NULL) ||
        gpnpu_compile(&program, model, NULL, NULL, NULL, NULL) ||
        gpnpu_program_run(&run, program, NULL, NULL, NULL) ||
        gpnpu_run_number(&cycles, run, "cycles", NULL))
        return 1;
    const gpnpu_run *runs[] = {run};
    printf("%.0f\n", cycles);
    return gpnpu_plot_write(NULL, runs, 1, "run.png", NULL) != GPNPU_OK;
}
"""
PREFIX, VENV = (Path(os.environ[name]) for name in ("GPNPU_PREFIX", "GPNPU_WHEEL_VENV"))


@pytest.fixture(params=[PREFIX, VENV], ids=["installed", "wheel"])
def prefix(request):
    return request.param


@pytest.fixture
def gpnpu(prefix, tmp_path):
    return Gpnpu(prefix / "bin/gpnpu", tmp_path)


@pytest.fixture
def output(tmp_path):
    """Runs a program that inherits nothing which could point at a checkout."""

    def run(*words, **variables):
        env = {"PATH": os.environ["PATH"], "HOME": tmp_path, "LC_ALL": "C.UTF-8", **variables}
        return subprocess.check_output(words, cwd=tmp_path, env=env, encoding="utf-8")

    return run


@pytest.fixture
def library_flags(output):
    query = ["pkg-config", "--define-prefix", "--cflags", "--libs", "gpnpu"]
    path = {"PKG_CONFIG_PATH": PREFIX / "lib/pkgconfig"}
    # It escapes each byte of an accent, so the words are split as bytes.
    escaped = subprocess.check_output(query, env={**os.environ, **path}, encoding="latin-1")
    return [os.fsdecode(word.encode("latin-1")) for word in shlex.split(escaped)]


def test_the_command_runs_a_model_and_draws_it(gpnpu, native, tmp_path):
    model = save_convnet(tmp_path / "net.onnx")
    x = np.random.default_rng(0).normal(size=(1, 3, 16, 16)).astype(np.float32)
    run = gpnpu.run(model, [x])
    assert_float_match(run.outputs[0], run_onnxruntime(model, [x])[0])
    assert run.report["metrics"] == native.run(model, [x]).report["metrics"]
    Image.radial_gradient("L").save(tmp_path / "photo.jpg")
    gpnpu("run", model, "-i", "photo.jpg")
    gpnpu("plot", "-o", "run.png", "--size", "800x600")
    assert Image.open(tmp_path / "run.png").size == (800, 600)


def test_the_command_generates(gpnpu, tmp_path):
    folder = llamas.save("llama", tmp_path / "llama")
    prompt = ",".join(map(str, llamas.PROMPT))
    made = gpnpu.json("generate", folder, "--prompt-ids", prompt, "--new-tokens", llamas.NEW_TOKENS)
    assert made["tokens"] == llamas.expected("llama")[1]


def test_the_package_generates(output, tmp_path):
    llamas.save("llama", tmp_path / "llama")
    call = f"generate('llama', {llamas.PROMPT}, new_tokens={llamas.NEW_TOKENS})"
    printed = output(VENV / "bin/python", "-c", f"import gpnpu; print(gpnpu.{call}.tokens)")
    assert printed == f"{llamas.expected('llama')[1]}\n"


def test_the_command_builds_and_launches_kernels(gpnpu, tmp_path):
    (tmp_path / "hello.c").write_text('#include <stdio.h>\nint main() { printf("%d", 6 * 7); }')
    gpnpu("cc", "hello.c", "-o", "hello.elf")
    assert gpnpu("exec", "hello.elf").stdout == "42"
    source = "kernel void root(global float *x) { x[get_global_id(0)] = cbrt(27.0f); }"
    (tmp_path / "root.cl").write_text(source)
    gpnpu("launch", "root.cl", "root", "zeros:64", "--global", 64, "-o", ".")
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), np.full(64, 3), rtol=1e-6)


def test_the_command_serves_over_tls(gpnpu, tmp_path):
    model = save_convnet(tmp_path / "net.onnx")
    (tmp_path / "secret").write_text("0123456789abcdef")
    server = Server(gpnpu, tmp_path / "log", "--secret-file", "secret")
    try:
        remote = gpnpu.run(model, (), server.flag, "--secret-file", "secret")
    finally:
        server.stop()
    np.testing.assert_array_equal(remote.outputs, gpnpu.run(model).outputs)


def test_the_manual_page_and_completion_are_where_they_are_sought(prefix, output):
    path = f"{prefix}/bin:{os.environ['PATH']}"
    assert "--ocm-size SIZE" in output("man", "gpnpu", PATH=path)
    script = (
        "source /usr/share/bash-completion/bash_completion; _completion_loader gpnpu;"
        "COMP_WORDS=(gpnpu swe) COMP_CWORD=1 COMP_LINE='gpnpu swe' COMP_POINT=9;"
        "_gpnpu gpnpu swe gpnpu; echo ${COMPREPLY[*]}"
    )
    assert output("bash", "-c", script, PATH=path, XDG_DATA_DIRS=prefix / "share") == "sweep\n"
    documents = prefix / "share/doc/gpnpu"
    pages = re.findall(r"\((docs/[\w.-]+)", (documents / "README.md").read_text())
    assert pages
    assert all((documents / page).is_file() for page in pages)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_header_stands_alone_under_strict_warnings(compiler, output):
    headers = list((PREFIX / "include").glob("*.h"))
    assert {h.name for h in headers} == {h.name for h in (ROOT / "include").glob("*.h")}
    output(
        compiler, *COMPILERS[compiler], *STRICT, f"-I{PREFIX}/include", "-fsyntax-only", *headers
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang++"])
def test_a_program_links_the_library(compiler, library_flags, native, output, tmp_path):
    (tmp_path / "client.c").write_text(CLIENT)
    output(compiler, *COMPILERS[compiler], *STRICT, "client.c", "-o", "client", *library_flags)
    cycles = native.json("run", "zoo:resnet18", "--timing-only")["metrics"]["cycles"]
    assert output("./client", LD_LIBRARY_PATH=PREFIX / "lib") == f"{cycles}\n"
    assert Image.open(tmp_path / "run.png").format == "PNG"


@pytest.mark.parametrize("name", ["model_job", "operators", "bound_kernel", "device"])
def test_the_package_runs_an_example_without_its_extras(name, output, tmp_path):
    (tmp_path / "example.py").write_text((ROOT / "examples" / f"{name}.py").read_text())
    assert output(VENV / "bin/python", "example.py")


def test_the_package_uses_its_own_library_and_command(output, tmp_path):
    script = (
        "import gpnpu; gpnpu.sweep('zoo:resnet18', ocm_size='8,16', db='gpnpu.db').plot('a.png');"
        "gpnpu.commands.plot(['-o', 'b.png']); print(open('/proc/self/maps').read())"
    )
    maps = output(VENV / "bin/python", "-c", script).splitlines()
    ours = [line for line in maps if re.search(r"gpnpu[\w-]*\.so", line)]
    assert ours
    assert all(str(VENV) in line for line in ours)
    assert all(Image.open(tmp_path / name).format == "PNG" for name in ("a.png", "b.png"))
