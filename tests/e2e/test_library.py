"""libgpnpu as it is installed."""

import json
import os
import re
import subprocess

import pytest
from PIL import Image

from gpnpu import device, media
from support import ROOT

CLIENT = r"""
#include <gpnpu.h>
#include <locale.h>
#include <stdio.h>

int main(void)
{
    gpnpu_hw *hw;
    char *text;
    if (!setlocale(LC_ALL, "") || gpnpu_hw_create(&hw, NULL) ||
        gpnpu_hw_load(hw, "hw.json", NULL) || gpnpu_hw_set(hw, "ext_rd_bw", "25.6GBps", NULL) ||
        gpnpu_hw_describe(&text, hw, GPNPU_JSON, NULL))
        return 1;
    printf("[\"%.1f\", %s]", 0.5, text);
    gpnpu_text_free(text);
    gpnpu_hw_free(hw);
    return 0;
}
"""

PLOTTER = r"""
#include <gpnpu.h>
#include <locale.h>

int main(void)
{
    gpnpu_store *store;
    gpnpu_selection *latest;
    size_t count;
    if (!setlocale(LC_ALL, "") || gpnpu_store_open(&store, "gpnpu.db", NULL) ||
        gpnpu_store_select(&latest, store, NULL, 0, NULL, NULL, GPNPU_SELECT_LATEST, NULL))
        return 1;
    const gpnpu_run *const *runs = gpnpu_selection_runs(latest, &count);
    gpnpu_status status = gpnpu_plot_write(NULL, runs, count, "library.svg", NULL);
    gpnpu_selection_free(latest);
    gpnpu_store_close(store);
    return (int)status;
}
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def staged(command, tmp_path_factory):
    """The folder that `make install` filled, and the library's folder within it."""
    if not (command.parent / "libgpnpu.la").exists():
        pytest.skip("the command is not in a build folder")
    root = tmp_path_factory.mktemp("staged")
    output("make", "-s", "-C", command.parent, "install", f"DESTDIR={root}")
    return root, next(root.rglob("libgpnpu.so")).parent


def build_and_run(staged, folder, source, *arguments, **variables):
    root, libraries = staged
    env = {**os.environ, "LD_LIBRARY_PATH": libraries, **variables}
    search = {"PKG_CONFIG_PATH": libraries / "pkgconfig", "PKG_CONFIG_SYSROOT_DIR": root}
    flags = output("pkg-config", "--cflags", "--libs", "gpnpu", env={**env, **search}).split()
    (folder / "client.c").write_text(source)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    output(
        *os.environ.get("CC", "cc").split(), *strict, "client.c", "-o", "client", *flags, cwd=folder
    )
    return output("./client", *arguments, cwd=folder, env=env)


def test_it_exports_its_header_and_nothing_else(staged):
    headers = next(staged[0].rglob("gpnpu.h")).parent.glob("gpnpu*.h")
    header = "".join(path.read_text() for path in headers)
    symbols = output("nm", "-D", "--defined-only", "-j", staged[1] / "libgpnpu.so").split()
    declared = set(re.findall(r"^GPNPU_API [^(]*\b(gpnpu_\w+)\(", header, re.MULTILINE))
    assert set(symbols) == declared - {"gpnpu_tiling"}  # which a user's own library defines


def test_the_pipeline_example_agrees_with_python(staged, tmp_path):
    photo = tmp_path / "photo.jpg"
    Image.radial_gradient("L").convert("RGB").save(photo)
    printed = build_and_run(staged, tmp_path, (ROOT / "examples/pipeline.c").read_text(), photo)
    context = device.Context()
    model = device.AIPUModel(context.device, "zoo:resnet18")
    moments = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    result = media.Pipeline(context, model, *moments, streams=2).run([photo] * 4)
    (scores,) = result.outputs[0].values()
    assert printed == f"class {scores.argmax()}, {result.fps:.0f} FPS\n"


def test_numbers_are_the_same_in_a_decimal_comma_locale(staged, tmp_path, decimal_comma):
    (tmp_path / "hw.json").write_text('{"clock_freq_ghz": 1.25}')
    text = build_and_run(staged, tmp_path, CLIENT, **decimal_comma)
    half, hw = json.loads(text)
    assert (half, hw["clock_freq_ghz"], hw["ext_rd_bw"]) == ("0,5", 1.25, "25.6GBps")


def test_a_moved_installation_draws_the_same_figure(staged, gpnpu, tmp_path, decimal_comma):
    needed = output("ldd", staged[1] / "libgpnpu.so")
    assert "sqlite3" in needed
    assert not re.search("cairo|pango|SDL", needed)
    gpnpu("run", "zoo:resnet18", "--timing-only", "--plot", "built.svg")
    installed = next(staged[0].rglob("bin/gpnpu"))
    output(installed, "plot", "-o", "command.svg", cwd=tmp_path, env=gpnpu.env)
    build_and_run(staged, tmp_path, PLOTTER, **decimal_comma)
    for name in ("command.svg", "library.svg"):
        assert (tmp_path / name).read_text() == (tmp_path / "built.svg").read_text()
