"""These tests need what scripts/check_install.sh or scripts/check_aarch64.sh prepares."""

import os
from pathlib import Path

import pytest

from support import Gpnpu


@pytest.fixture
def native(tmp_path):
    """The command of the ordinary build, in a folder of its own."""
    (tmp_path / "native").mkdir()
    return Gpnpu(Path(os.environ["GPNPU"]), tmp_path / "native")
