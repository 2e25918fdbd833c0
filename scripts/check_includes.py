#!/usr/bin/env python3
"""Checks the shape of the C sources. Takes all their paths, from the checkout's root.

Includes point one way: between the folders of the table, between any other folders, and between
modules. A module is a header with the files that define what it declares. No name is that of two
types.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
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
    "compiler/sizes": ["compiler/ops"],
    "compiler/custom": ["compiler/lower"],
    "compiler/directives": ["compiler/graph"],
    "compiler/attention": ["compiler/ops", "compiler/directives"],
    "compiler/convert": ["compiler/lower", "compiler/directives"],
    "compiler/passes": [
        "compiler/attention",
        "compiler/convert",
        "compiler/custom",
        "compiler/sizes",
    ],
    "compiler/backend": ["compiler/ir"],
    "kernels": [],
    "rtl": [],
    PUBLIC: [],
    "image": ["base"],
    "guard": [PUBLIC, "image"],
    "api": ["guard", "prof"],
    "inputs": ["api", "compiler/frontend"],
    "toolchain": ["inputs", "compiler/backend"],
    "debugger": ["sim"],
    "runtime": ["toolchain", "debugger", "rtl", "compiler/passes"],
    "remote": ["runtime"],
    "runs": ["remote"],
    "explore": ["runs"],
    "fit": ["runs"],
    "device": ["runtime"],
    "media": ["device"],
    "cli": [PUBLIC],
    "examples": [PUBLIC],
    "scripts": [PUBLIC],
    "python": [PUBLIC],
    "tests": ["explore", "fit", "media", "cli", "kernels"],
}

# These hold many programs, which may use the same names.
PROGRAMS = {"kernels", "examples", "scripts", "tests"}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
# The sources are formatted, so what has file scope starts a line.
EXTERNAL = r"^(?!static|typedef)[a-z][^;=(){}\n]*?\n?\b(\w+(?:, \w+)*)"
DECLARATION = re.compile(EXTERNAL + r"(?:\([^;{]*|\[[^;=]*)?;", re.M)
DEFINITION = re.compile(EXTERNAL + r"(?:\([^;{]*\n\{|(?:\[[^;=]*)? =)", re.M)
ATTRIBUTE = re.compile(r" __attribute__\(\(.*\)\)")
TYPE = re.compile(
    r"^(?:typedef )?(?:struct|union|enum) (\w+) \{"
    r"|^(?:typedef .*)?\} (\w+);"
    r"|^typedef (?!struct (\w+) \3;)(?:NPU_VEC\(.*\)|(?!NPU_VEC))"
    r"[^;{(]*?(?:\(\*)?(\w+)(?:;|\[|\)?\((?!\*))",
    re.M,
)

# For each node, those that it leads to, with the include that does so.
Graph = dict[Path, dict[Path, str]]


def folder_of(path: Path) -> str | None:
    return next((str(parent) for parent in path.parents if str(parent) in MAY_INCLUDE), None)


def allowed(folder: str) -> set[str]:
    return {folder}.union(*map(allowed, MAY_INCLUDE[folder]))


def includes(source: Path, text: str) -> Iterator[tuple[str, Path]]:
    for number, line in enumerate(text.splitlines(), 1):
        if include := INCLUDE.match(line):
            places = (base / include[1] for base in (source.parent, Path(), Path(PUBLIC)))
            path = next(filter(Path.is_file, places), Path(include[1]))
            yield f"{source}:{number}", path.resolve().relative_to(Path.cwd())


def wrong_folders(sources: dict[Path, str]) -> Iterator[str]:
    for source, text in sources.items():
        folder = folder_of(source)
        if folder is None:
            yield f"{source}: its folder is not in the table of {Path(__file__).name}"
            continue
        for place, path in includes(source, text):
            target = folder_of(path)
            if target and target not in allowed(folder):
                yield f"{place}: {folder} may not include {target}"


def implemented_headers(library: dict[Path, str]) -> dict[Path, set[Path]]:
    declared = {
        name: header
        for header, text in library.items()
        if header.suffix == ".h" and folder_of(header) != PUBLIC
        for names in DECLARATION.findall(text)
        for name in names.split(", ")
    }
    return {
        source: {declared[name] for name in DEFINITION.findall(text) if name in declared}
        | {source.with_suffix(".h")} & library.keys()
        for source, text in library.items()
        if source.suffix == ".c"
    }


def circles(graph: Graph) -> Iterator[str]:
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            steps = pairwise(reversed(error.args[1]))
            yield "a circle of includes: " + ", ".join(graph[a].pop(b) for a, b in steps)


def tangles(library: dict[Path, str]) -> Iterator[str]:
    module_of = {source: source for source in library}
    for source, headers in implemented_headers(library).items():
        if len(headers) > 1:
            yield f"{source}: implements " + " and ".join(map(str, sorted(headers)))
        module_of[source] = min(headers, default=source)
    modules: Graph = defaultdict(dict)
    folders: Graph = defaultdict(dict)
    for source, text in library.items():
        for place, path in includes(source, text):
            if path in library and module_of[source] != module_of[path]:
                modules[module_of[source]][module_of[path]] = f"{place} -> {path}"
            if path in library and source.parent != path.parent:
                folders[source.parent][path.parent] = f"{place} -> {path.parent}/"
    yield from circles(modules)
    yield from circles(folders)


def namesakes(library: dict[Path, str]) -> Iterator[str]:
    """A name without the library's prefix, in a .c file, is that file's own."""
    homes: dict[str, set[Path]] = defaultdict(set)
    for source, text in library.items():
        for match in TYPE.finditer(ATTRIBUTE.sub("", text)):
            name = match[1] or match[2] or match[4]
            if source.suffix == ".h" or name.startswith(("npu_", "gpnpu_")):
                homes[name].add(source)
    for name, files in sorted(homes.items()):
        if len(files) > 1:
            yield f"{name} is a type in " + " and ".join(map(str, sorted(files)))


def main() -> int:
    sources = {Path(name): Path(name).read_text(encoding="utf-8") for name in sys.argv[1:]}
    library = {path: text for path, text in sources.items() if folder_of(path) not in PROGRAMS}
    found = [*wrong_folders(sources), *tangles(library), *namesakes(library)]
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
