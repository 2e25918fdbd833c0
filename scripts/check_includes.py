#!/usr/bin/env python3
"""Checks that includes point one way between folders. Takes paths from the checkout's root."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include"

# A folder may include itself, those listed, and whatever those may.
MAY_INCLUDE: dict[str, list[str]] = {
    "base": [],
    "hw": ["base"],
    "isa": ["hw"],
    "object": ["isa"],
    "mem": ["hw"],
    "sim": ["object", "mem"],
    "power": ["hw"],
    "prof": ["power"],
    "compiler/ir": ["object"],
    "compiler/graph": ["compiler/ir"],
    "compiler/frontend": ["compiler/graph"],
    "compiler/lower": ["compiler/graph"],
    "compiler/ops": ["compiler/lower"],
    "compiler/custom": ["compiler/lower"],
    "compiler/directives": ["compiler/graph"],
    "compiler/convert": ["compiler/lower", "compiler/directives"],
    "compiler/passes": ["compiler/convert", "compiler/custom", "compiler/ops"],
    "compiler/backend": ["compiler/ir"],
    "kernels": [],
    PUBLIC: [],
    "image": ["base"],
    "api": [PUBLIC, "prof", "guard"],
    "guard": ["explore"],
    "inputs": ["runtime", "image"],
    "toolchain": ["runtime"],
    "runtime": [
        "api",
        "inputs",
        "toolchain",
        "remote",
        "sim",
        "compiler/frontend",
        "compiler/passes",
        "compiler/backend",
    ],
    "remote": ["runtime"],
    "explore": ["runtime"],
    "device": ["runtime"],
    "media": ["device"],
    "cli": [PUBLIC],
    "examples": [PUBLIC],
    "scripts": [],
    "python": [PUBLIC],
    "tests": ["media", "cli", "kernels"],
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def folder_of(path: Path) -> str | None:
    return next((str(parent) for parent in path.parents if str(parent) in MAY_INCLUDE), None)


def allowed(folder: str) -> set[str]:
    found = {folder}
    while more := {other for each in found for other in MAY_INCLUDE[each]} - found:
        found |= more
    return found


def included_folder(source: Path, name: str) -> str | None:
    """None for a system header."""
    for base in (source.parent, Path(), Path(PUBLIC)):
        if (base / name).is_file():
            return folder_of((base / name).resolve().relative_to(Path.cwd()))
    return folder_of(Path(name))


def problems(source: Path) -> Iterator[str]:
    folder = folder_of(source)
    if folder is None:
        yield f"{source}: its folder is not in the table of {Path(__file__).name}"
        return
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        include = INCLUDE.match(line)
        target = included_folder(source, include[1]) if include else None
        if target and target not in allowed(folder):
            yield f"{source}:{number}: {folder} may not include {target}"


def main() -> int:
    found = [problem for name in sys.argv[1:] for problem in problems(Path(name))]
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
