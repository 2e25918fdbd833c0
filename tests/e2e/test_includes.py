"""scripts/check_includes.py, on small trees."""

import subprocess
import sys

import pytest

from support import ROOT

# The design: all that each folder may include besides itself.
DESIGN = {
    "base": set(),
    "isa": {"base"},
    "mem": {"base"},
    "sim": {"base", "isa", "mem"},
    "power": {"base"},
    "prof": {"base", "power"},
    "compiler/ir": {"base", "isa"},
    "kernels": set(),
    "runtime": {"base", "isa", "mem", "sim", "power", "prof", "compiler/ir", "include"},
    "include": set(),
    "cli": {"include"},
    "python": {"include"},
}


def complaints(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    checker = [sys.executable, ROOT / "scripts/check_includes.py", *files]
    done = subprocess.run(checker, cwd=root, capture_output=True, text=True)
    assert done.returncode == bool(done.stderr)
    return done.stderr.splitlines()


def test_every_pair_of_folders_is_judged_as_designed(tmp_path):
    text = "".join(f'#include "{folder}/x.h"\n' for folder in DESIGN)
    assert complaints(tmp_path, {f"{folder}/x.c": text for folder in DESIGN}) == [
        f"{folder}/x.c:{line}: {folder} may not include {other}"
        for folder in DESIGN
        for line, other in enumerate(DESIGN, 1)
        if other not in DESIGN[folder] | {folder}
    ]


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ('#include "../sim/core/core.h"', "sim"),
        ('#include "base/../sim/core/core.h"', "sim"),
        ("  #  include<sim/core/core.h>", "sim"),
        ("#include <gpnpu.h>", "include"),
        ("#include <sys/mman.h>", None),
    ],
)
def test_an_include_is_found_however_it_is_spelled(tmp_path, line, target):
    files = {"base/x.c": line, "sim/core/core.h": "", "include/gpnpu.h": ""}
    expected = [f"base/x.c:1: base may not include {target}"] if target else []
    assert complaints(tmp_path, files) == expected


def test_a_new_folder_must_be_in_the_table(tmp_path):
    (complaint,) = complaints(tmp_path, {"compiler/new/x.c": ""})
    assert "not in the table" in complaint
