"""Builds the C code for a wheel. GPNPU_BUILD names a configured build folder to use instead."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# These go in the environment's own prefix, where man and bash look.
FOR_READERS = ("share/man/", "share/bash-completion/", "share/doc/")


def run(folder: Path, *command: str | Path) -> None:
    try:
        subprocess.run(command, cwd=folder, check=True)
    except (OSError, subprocess.CalledProcessError) as cause:
        raise SystemExit(
            f"cannot build gpnpu: {cause}\nIt needs the Debian packages, or their equivalents, "
            "that scripts/common.sh lists as build_packages."
        ) from None


def configure(root: Path, scratch: Path) -> Path:
    """In a copy, since configure refuses a source folder that holds a build of its own."""
    source = scratch / "source"
    products = shutil.ignore_patterns(
        ".git", ".venv", "build", "build-*", "*.o", "*.lo", "*.la", "*.cache"
    )
    shutil.copytree(root, source, symlinks=True, ignore=products)
    run(source, "autoreconf", "--install", "--force")
    run(source, "./configure", "--quiet", "--disable-dependency-tracking")
    return source


def install(build: Path, stage: Path) -> Path:
    """Gives the prefix within `stage`."""
    run(build, "make", "-s", f"-j{len(os.sched_getaffinity(0))}")
    run(build, "make", "-s", "install-strip", f"DESTDIR={stage}")
    return next(stage.rglob("bin/gpnpu")).parents[1]


class NativeHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        root, scratch = Path(self.root), Path(self.scratch.name)
        if version == "editable":
            # The package stays in the checkout, and uses the checkout's build.
            run(root, "make", "-s", "-C", os.environ.get("GPNPU_BUILD", "build"))
            return
        reused = os.environ.get("GPNPU_BUILD")
        prefix = install(root / reused if reused else configure(root, scratch), scratch / "stage")
        for path in prefix.rglob("*"):
            # A wheel holds no links, so the library is stored once, under its plain name.
            if not path.is_file() or any(map(path.match, ("*.la", "*.pc", "*.so.*"))):
                continue
            name = str(path.relative_to(prefix))
            if not name.startswith(FOR_READERS):
                build_data["force_include"][str(path)] = f"gpnpu/_prefix/{name}"
            if name.startswith(FOR_READERS) or path.match("lib/gpnpu/*.so"):
                build_data["shared_data"][str(path)] = name
        # The command is the executable itself, so that it starts without Python.
        build_data["shared_scripts"][str(prefix / "bin/gpnpu")] = "gpnpu"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
