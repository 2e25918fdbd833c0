"""scripts/check_includes.py, on small trees."""

import subprocess
import sys

import pytest

from support import ROOT

# The design: all that each folder may include besides itself.
BELOW_RUNTIME = {"base", "hw", "isa", "object", "mem", "sim", "power", "prof", "compiler/ir"}
DESIGN = {
    "base": set(),
    "hw": {"base"},
    "isa": {"base", "hw"},
    "object": {"base", "hw", "isa"},
    "mem": {"base", "hw"},
    "sim": {"base", "hw", "isa", "object", "mem"},
    "power": {"base", "hw"},
    "prof": {"base", "hw", "power"},
    "compiler/ir": {"base", "hw", "isa", "object"},
    "kernels": set(),
    "toolchain": BELOW_RUNTIME - {"mem", "sim"} | {"include"},
    "runtime": BELOW_RUNTIME | {"include", "toolchain"},
    "remote": BELOW_RUNTIME | {"include", "toolchain", "runtime"},
    "explore": BELOW_RUNTIME | {"include", "toolchain", "runtime", "remote"},
    "device": BELOW_RUNTIME | {"include", "toolchain", "runtime"},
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


@pytest.mark.parametrize(
    ("source", "declared", "defined"),
    [
        ("base/a.c", "", ""),
        ("base/more.c", "void npu_a(void);", "void npu_a(void)\n{\n}"),
        ("base/more.c", "const char *npu_a(int x,\n    int y);", "const char *npu_a(int x)\n{\n}"),
        ("base/more.c", "npu_task_fn npu_b, npu_a;", "void npu_b(void)\n{\n}"),
        ("base/more.c", "extern const int npu_a[];", "const int npu_a[] = {1};"),
    ],
)
def test_a_circle_through_any_file_of_a_module_is_found(tmp_path, source, declared, defined):
    files = {"base/a.h": declared, "base/b.h": '#include "base/a.h"', source: defined}
    assert complaints(tmp_path, files) == []
    (complaint,) = complaints(tmp_path, files | {source: f'#include "base/b.h"\n{defined}'})
    assert f"{source}:1 -> base/b.h" in complaint
    assert "base/b.h:1 -> base/a.h" in complaint


def test_a_circle_of_subfolders_is_found_without_one_of_modules(tmp_path):
    files = {"sim/x/top.c": '#include "sim/y/b.h"', "sim/y/b.h": "", "sim/x/a.h": ""}
    assert complaints(tmp_path, files) == []
    (complaint,) = complaints(tmp_path, files | {"sim/y/b.h": '#include "sim/x/a.h"'})
    assert "sim/x/top.c:1 -> sim/y/" in complaint
    assert "sim/y/b.h:1 -> sim/x/" in complaint


def test_a_file_implements_one_header(tmp_path):
    files = {"base/a.h": "", "base/b.h": "int npu_b(void);", "base/a.c": "int npu_b(void)\n{\n}"}
    assert complaints(tmp_path, files) == ["base/a.c: implements base/a.h and base/b.h"]


@pytest.mark.parametrize(
    "definition",
    [
        "typedef struct {\n    int x;\n} NAME;",
        "typedef enum { A, B } NAME;",
        "struct NAME {\n    int x;\n};",
        "typedef const char *NAME;",
        "typedef NPU_VEC(const char *) NAME;",
        "typedef void NAME(int x);",
        "typedef int (*NAME)(void);",
    ],
)
def test_no_two_types_share_a_name(tmp_path, definition):
    shared, own = definition.replace("NAME", "npu_t"), definition.replace("NAME", "job")
    files = {"base/a.h": shared, "base/b.h": "typedef struct npu_t npu_t;"}
    assert complaints(tmp_path, files | {"hw/c.c": own, "hw/d.c": own}) == []
    assert complaints(tmp_path, files | {"hw/c.c": shared}) == [
        "npu_t is a type in base/a.h and hw/c.c"
    ]
