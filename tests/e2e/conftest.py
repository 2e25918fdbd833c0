"""Fixtures for the end-to-end tests, which drive the built command as a user would."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

pytest.register_assert_rewrite("support")

from graphs import Graph  # noqa: E402
from small_models import save_convnet  # noqa: E402
from support import ROOT, SHARED, Gpnpu, assert_float_match, assert_layer_match, run_onnxruntime  # noqa: E402


def pytest_runtest_setup(item):
    if os.environ.get("GPNPU_SANITIZER") and item.get_closest_marker("unsanitized"):
        pytest.skip("a sanitizer takes memory of its own")


@pytest.fixture(scope="session", autouse=True)
def _own_configuration(tmp_path_factory):
    """So that no test reads or makes the user's secret."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def command():
    path = Path(os.environ.get("GPNPU", ROOT / "build" / "gpnpu")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} does not exist; build it, or set GPNPU to the command", 2)
    return path


@pytest.fixture
def gpnpu(command, tmp_path):
    """The command, with the test's `tmp_path` as its working folder."""
    return Gpnpu(command, tmp_path)


@pytest.fixture(scope="session")
def session_gpnpu(command, tmp_path_factory):
    """The same, for fixtures whose results several tests share."""
    return Gpnpu(command, tmp_path_factory.mktemp("session"))


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's models. A test that uses it is skipped where it is absent."""
    if not (SHARED / "models").is_dir():
        pytest.skip(f"no test models in {SHARED}; set GPNPU_SHARED to their folder")
    return SHARED


@pytest.fixture(scope="session")
def decimal_comma(tmp_path_factory):
    """The environment variables of a locale in which a half is 0,5."""
    if not shutil.which("localedef") or not os.path.exists("/usr/share/i18n/locales/de_DE"):
        pytest.skip("needs Debian's locales")
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE"], check=True)
    return {"LOCPATH": folder, "LC_ALL": "de_DE"}


@pytest.fixture
def net(tmp_path):
    """The path of a small convolutional network."""
    return save_convnet(tmp_path / "net.onnx")


@pytest.fixture
def g():
    """An empty graph to add nodes to."""
    return Graph()


@pytest.fixture
def check(gpnpu, g):
    """Compares the outputs, and gives the report. Codes may be a step apart unless `exact`."""

    def compare(*outputs, exact=False, options=()):
        model = g.model(*outputs)
        run = gpnpu.run(model, g.inputs, "--product", "QC-N", *options)
        for ours, theirs in zip(run.outputs, run_onnxruntime(model, g.inputs), strict=True):
            if theirs.dtype in (np.int8, np.uint8) and not exact:
                assert_layer_match(ours, theirs)
            elif np.issubdtype(theirs.dtype, np.floating) and not exact:
                assert_float_match(ours, theirs)
            else:
                np.testing.assert_array_equal(ours, theirs, strict=True)
        return run.report

    return compare


@pytest.fixture
def device(gpnpu, session_gpnpu):
    """The command with a cache that tests share, so that the device's library is built once."""
    gpnpu.env["XDG_CACHE_HOME"] = session_gpnpu.env["XDG_CACHE_HOME"]
    return gpnpu


@pytest.fixture
def save(tmp_path):
    """Writes model.onnx, and its inputs to the folder `samples`."""

    def save(g, *outputs):
        model = g.model(*outputs)
        onnx.save(onnx.shape_inference.infer_shapes(model), tmp_path / "model.onnx")
        (tmp_path / "samples").mkdir()
        for index, array in enumerate(g.inputs):
            np.save(tmp_path / "samples" / f"input_{index}.npy", array)
        return model

    return save


@pytest.fixture
def kernel_cache(device, monkeypatch):
    """For kernels that this process builds."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(device.env["XDG_CACHE_HOME"]))
