"""Fixtures for the end-to-end tests, which drive the built command as a user would."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from graphs import Graph  # noqa: E402
from support import ROOT, SHARED, Gpnpu  # noqa: E402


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


@pytest.fixture
def g():
    """An empty graph to add nodes to."""
    return Graph()
